//! Tiles in shared memory, and copies between them and registers.

use super::{OWN, Tile, moved, origin};
use crate::generate::kernel::Kernel;
use crate::generate::memory::Buffer;
use crate::generate::warpgroups::ADDRESSES;
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp;
use crate::layout::shared::{Position, SWIZZLE_LINES, SharedLayout, Skew};
use crate::layout::{COLUMN, Layout, SLICE};
use crate::mlir::Value;

#[derive(Clone, Copy)]
pub struct SharedTile<'c> {
    pub layout: SharedLayout,
    pub buffer: Buffer<'c>,
    /// Of its first byte, for the instructions that take no memref.
    start: Option<Value<'c>>,
}

impl<'c> SharedTile<'c> {
    /// Every access to it is of whole `item`s.
    pub fn new(
        k: &mut Kernel<'_, 'c>,
        name: &'static str,
        layout: SharedLayout,
        item: i64,
    ) -> Self {
        let buffer = k.shared(name, layout.element, layout.count(), item);
        let is_addressed = k.machine.has_tma && layout.skew == Skew::Swizzled;
        SharedTile { layout, buffer, start: is_addressed.then(|| k.shared_address(buffer)) }
    }

    /// Of the start of a panel, in bytes.
    pub fn address(&self, k: &mut Kernel<'_, 'c>, stage: &Index, point: [Index; 2]) -> Index {
        let start = k.register(self.start.expect("TMA's tiles are swizzled"), ADDRESSES.into());
        self.position(k, stage, point) * self.layout.element.bytes() as i64 + start
    }

    pub fn position(&self, k: &mut Kernel<'_, 'c>, stage: &Index, point: [Index; 2]) -> Index {
        let Position { start, piece, keys, piece_length } = self.layout.position(stage, point);
        let key = k.xor(keys.each_ref(), SWIZZLE_LINES.into(), Some("swizzle"));
        start + k.xor([&piece, &key], SWIZZLE_LINES.into(), None) * piece_length
    }

    /// So many elements from `point` on, along memory.
    pub fn read(
        &self,
        k: &mut Kernel<'_, 'c>,
        stage: &Index,
        point: [Index; 2],
        count: i64,
    ) -> Vec<Value<'c>> {
        let position = self.position(k, stage, point);
        k.read(self.buffer, &position, count)
    }

    pub fn write(
        &self,
        k: &mut Kernel<'_, 'c>,
        stage: &Index,
        point: [Index; 2],
        values: &[Value<'c>],
    ) {
        let position = self.position(k, stage, point);
        k.write(self.buffer, &position, values);
    }

    /// A thread's part of the tile, of which `start` is its first element, in vectors of at least so many
    /// `lanes`.
    pub fn load(
        &self,
        k: &mut Kernel<'_, 'c>,
        name: &'static str,
        (stage, start): (&Index, &[Index; 2]),
        layout: Layout,
        lanes: i64,
    ) -> Tile {
        let SharedLayout { element, along, .. } = self.layout;
        let run = layout.run(along, k.vector_width(element));
        let tile = Tile::new(k, name, layout.leading(along, run), element, lanes.max(run));
        tile.each_item(k, |k, first| {
            let read =
                |lane| self.read(k, stage, moved(start, tile.layout.offset(&(first + lane))), run);
            let values: Vec<Value> = (0..tile.lanes).step_by(run as usize).flat_map(read).collect();
            k.set_all(tile.array, first, &values);
        });
        tile
    }

    /// Of a `tile`, the `part` that has this `corner`. Each slice goes to the stage with its number, and
    /// floats are rounded to this one's type.
    pub fn store(
        &self,
        k: &mut Kernel<'_, 'c>,
        tile: &Tile,
        (part, corner): (&Layout, &[Index; 2]),
        thread: &Index,
    ) {
        let (element, stage) = (self.layout.element, &part.origin(thread)[SLICE]);
        let run = part.run(COLUMN, k.vector_width(element));
        let part = part.clone().leading(COLUMN, run);
        let (lanes, start) = (tile.lanes.max(run), origin(k, &part, thread, OWN));
        k.unroll_all(&[part.items(lanes), vec![lanes / run]].concat(), &mut |k, number| {
            let offset = |lane: i64| part.offset(&(number * run + lane));
            let mut values = tile.at(k, (0..run).map(|lane| moved(corner, offset(lane))));
            for value in values.iter_mut().filter(|_| element != tile.element) {
                *value = k.apply(ScalarOp::TruncF, &[*value], element);
            }
            self.write(k, stage, moved(&start, offset(0)), &values);
        });
    }
}
