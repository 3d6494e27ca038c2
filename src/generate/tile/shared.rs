//! Tiles in shared memory, and copies between them and registers.

use super::Tile;
use crate::generate::kernel::{INDEX, Kernel};
use crate::generate::memory::Buffer;
use crate::generate::warpgroups::ADDRESSES;
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp;
use crate::layout::shared::{Position, SWIZZLE_LINES, SharedLayout, Skew};
use crate::layout::{COLUMN, Layout, ROW, SLICE};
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
        let Position { start, piece, line, piece_length } = self.layout.position(stage, point);
        if line.as_constant() == Some(0) {
            return start + piece * piece_length;
        }
        let sides = [k.index(&piece), k.index(&line)];
        let moved = k.apply(ScalarOp::Xor, &sides, INDEX);
        start + k.register(moved, SWIZZLE_LINES.into()) * piece_length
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

    /// A thread's part of the tile, of which `origin` is its first element.
    pub fn load(
        &self,
        k: &mut Kernel<'_, 'c>,
        stage: &Index,
        layout: Layout,
        origin: [&Index; 2],
    ) -> Tile<'c> {
        let SharedLayout { element, along, .. } = self.layout;
        let (run, mut lines) = (layout.run(along, k.vector_width(element)), Vec::new());
        for line in layout.offsets_along(1 - along) {
            let read = |place: i64| {
                let offset = if along == COLUMN { [line, place] } else { [place, line] };
                self.read(k, stage, [ROW, COLUMN].map(|axis| origin[axis] + offset[axis]), run)
            };
            let starts = layout.offsets_along(along).into_iter().step_by(run as usize);
            lines.push(starts.flat_map(read).collect::<Vec<_>>());
        }
        let crosswise = |place: usize| lines.iter().map(|line| line[place]).collect();
        let rows =
            if along == COLUMN { lines } else { (0..lines[0].len()).map(crosswise).collect() };
        Tile { layout, element, rows }
    }

    /// Each slice of `tile` goes to the stage with its number. Floats are rounded to this one's type.
    pub fn store(&self, k: &mut Kernel<'_, 'c>, tile: &Tile<'c>, thread: &Index) {
        let (layout, element) = (&tile.layout, self.layout.element);
        let (origin, run) =
            (layout.origin(thread), layout.run(COLUMN, k.vector_width(element)) as usize);
        let columns = layout.offsets_along(COLUMN);
        for (row, values) in layout.offsets_along(ROW).into_iter().zip(&tile.rows) {
            for (columns, values) in columns.chunks(run).zip(values.chunks(run)) {
                let mut values = values.to_vec();
                for value in values.iter_mut().filter(|_| element != tile.element) {
                    *value = k.apply(ScalarOp::TruncF, &[*value], element);
                }
                self.write(
                    k,
                    &origin[SLICE],
                    [&origin[ROW] + row, &origin[COLUMN] + columns[0]],
                    &values,
                );
            }
        }
    }
}
