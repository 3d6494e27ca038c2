//! A tile of results leaves through shared memory, a slab of rows at a time. That makes every access
//! after it wide and coalesced whatever layout it had, and puts the code for those in one loop.

use super::Tile;
use super::mma::{Accumulators, Mma};
use super::pipeline::{self, is_consumer};
use super::shared::SharedTile;
use crate::generate::kernel::{Condition, Kernel};
use crate::graph::index::Index;
use crate::graph::scalar::{ElementExt, ScalarOp};
use crate::layout::copy::Raster;
use crate::layout::{COLUMN, ROW};
use crate::mlir::Value;

pub enum Results<'c> {
    Accumulators(Accumulators<'c>),
    Tile(Tile<'c>),
}

/// Neighbouring columns of a tile, which a thread has where `exists` holds.
pub struct Run<'c> {
    pub start: [Index; 2],
    pub exists: Condition,
    pub values: Vec<Value<'c>>,
}

impl<'c> Mma<'c> {
    /// Hands out the results in runs of `width`. The next thread's is along the axis `next`.
    pub fn drain(
        &self,
        k: &mut Kernel<'_, 'c>,
        results: Results<'c>,
        (width, next): (i64, usize),
        visit: impl Fn(&mut Kernel<'_, 'c>, Run<'c>),
    ) {
        let (tiling, element, layout) =
            (self.tiling, self.element, self.tiling.slab(self.element, self.shape.n));
        let item = if k.machine.async_copy || !tiling.atom.is_scalar() { 1 } else { 4 };
        let (slab, slabs) =
            (SharedTile::new(k, "result_tile", layout, item), self.shape.m / tiling.slab_rows());
        let (unit, threads) = (width.max(item), pipeline::threads(tiling));
        let raster = Raster { shape: layout.shape, along: COLUMN, unit, next, threads };
        let put = |k: &mut Kernel<'_, 'c>, number: usize| match &results {
            Results::Accumulators(all) => {
                let count = all.len() / slabs as usize;
                self.store_slab(k, &slab, &all[number * count..][..count]);
            }
            Results::Tile(all) => {
                let rows = all
                    .rows
                    .chunks(all.rows.len() / slabs as usize)
                    .nth(number)
                    .unwrap_or_default();
                let part =
                    Tile { layout: tiling.results(layout.shape), element, rows: rows.to_vec() };
                slab.store(k, &part, &self.thread);
            }
        };

        k.comment(
            "Results leave through shared memory, so that the accesses after them are coalesced.",
        );
        k.repeat(slabs, |k, number| {
            k.name(&number, "slab");
            k.barrier();
            k.when(&is_consumer(tiling, &self.thread), |k| {
                (0..slabs).for_each(|each| k.when_equal(&number, each, |k| put(k, each as usize)));
            });
            k.barrier();
            k.repeat(raster.steps(), |k, step| {
                let (run, exists) = k.clamp(step * threads + &self.thread, raster.runs().into());
                let start = raster.start(&run);
                let mut values = slab.read(k, &0.into(), start.clone(), unit);
                let add = if element.is_float() { ScalarOp::AddF } else { ScalarOp::AddI };
                for slice in 1..tiling.slices {
                    let more = slab.read(k, &slice.into(), start.clone(), unit);
                    for (value, more) in values.iter_mut().zip(more) {
                        *value = k.apply(add, &[*value, more], element);
                    }
                }
                for (offset, values) in
                    (0..).step_by(width as usize).zip(values.chunks(width as usize))
                {
                    let start =
                        [&number * tiling.slab_rows() + &start[ROW], &start[COLUMN] + offset];
                    visit(k, Run { start, exists: exists.clone(), values: values.to_vec() });
                }
            });
        });
    }
}
