//! A tile of results leaves through shared memory, a slab of rows at a time. That makes every access
//! after it wide and coalesced whatever layout it had, and puts the code for those in one loop.

use super::Tile;
use super::mma::{Accumulators, Mma};
use super::shared::SharedTile;
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::warpgroups::WARP;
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
    /// Of each of the results.
    pub values: Vec<Vec<Value<'c>>>,
}

impl<'c> Mma<'c> {
    /// Hands out the results in runs of `width`. The next thread's is along the axis `next`.
    pub fn drain(
        &self,
        k: &mut Kernel<'_, 'c>,
        results: Vec<Results<'c>>,
        (width, next): (i64, usize),
        visit: impl Fn(&mut Kernel<'_, 'c>, Run<'c>),
    ) {
        if let Some(outlet) = &self.outlet {
            let tile = |results| match results {
                Results::Accumulators(all) => self.to_tile(k, &all),
                Results::Tile(tile) => tile,
            };
            let tiles: Vec<Tile> = results.into_iter().map(tile).collect();
            return self.drain_by_warps(k, outlet, &tiles, (width, next), visit);
        }
        let (tiling, element, layout) =
            (self.tiling, self.element, self.tiling.slab(self.element, self.shape.n));
        let item = if k.machine.async_copy || !tiling.atom.is_scalar() { 1 } else { 4 };
        let (slab, slabs) =
            (SharedTile::new(k, "result_tile", layout, item), self.shape.m / tiling.slab_rows());
        let (unit, threads) = (width.max(item), tiling.threads());
        let raster = Raster { shape: layout.shape, along: COLUMN, unit, next, threads };
        let store = |k: &mut Kernel<'_, 'c>, results: &Results<'c>, number: usize| match results {
            Results::Accumulators(all) => {
                let count = all.len() / slabs as usize;
                self.store_slab(k, &slab, &all[number * count..][..count]);
            }
            Results::Tile(all) => {
                let rows = all.rows.chunks(all.rows.len() / slabs as usize).nth(number);
                let rows = rows.unwrap_or_default().to_vec();
                slab.store(
                    k,
                    &Tile { layout: tiling.results(layout.shape), element, rows },
                    &self.thread,
                );
            }
        };
        let place = |k: &mut Kernel<'_, 'c>, step: &Index| {
            let (run, exists) = k.clamp(step * threads + &self.thread, raster.runs().into());
            (raster.start(&run), exists)
        };
        let get = |k: &mut Kernel<'_, 'c>, step: &Index| {
            let (start, _) = place(k, step);
            let mut values = slab.read(k, &0.into(), start.clone(), unit);
            let add = if element.is_float() { ScalarOp::AddF } else { ScalarOp::AddI };
            for slice in 1..tiling.slices {
                let more = slab.read(k, &slice.into(), start.clone(), unit);
                for (value, more) in values.iter_mut().zip(more) {
                    *value = k.apply(add, &[*value, more], element);
                }
            }
            values
        };

        k.comment(
            "Results leave through shared memory, so that the accesses after them are coalesced.",
        );
        k.repeat(slabs, |k, number| {
            k.name(&number, "slab");
            let put = |k: &mut Kernel<'_, 'c>, results: &Results<'c>| {
                k.barrier();
                for each in 0..slabs {
                    k.when_equal(&number, each, |k| store(k, results, each as usize));
                }
                k.barrier();
            };
            in_turn(k, &results, raster.steps(), put, get, |k, step, all| {
                let ([row, column], exists) = place(k, step);
                for offset in (0..unit).step_by(width as usize) {
                    let start = [&number * tiling.slab_rows() + &row, &column + offset];
                    let values =
                        all.iter().map(|it| it[offset as usize..][..width as usize].to_vec());
                    visit(k, Run { start, exists: exists.clone(), values: values.collect() });
                }
            });
        });
    }

    /// Each warp has whole rows, and passes them through its own part of the `outlet`.
    fn drain_by_warps(
        &self,
        k: &mut Kernel<'_, 'c>,
        outlet: &SharedTile<'c>,
        tiles: &[Tile<'c>],
        (unit, next): (i64, usize),
        visit: impl Fn(&mut Kernel<'_, 'c>, Run<'c>),
    ) {
        let ([rows, columns], element) = (outlet.layout.shape, self.element);
        let (layout, pieces) = (self.tiling.results([rows, columns]), self.shape.n / columns);
        let shape = [rows * WARP / self.tiling.threads(), columns];
        let raster = Raster { shape, along: COLUMN, unit, next, threads: WARP };
        let place = |step: &Index| {
            let [row, column] = raster.start(&(step * WARP + self.thread.remainder(WARP)));
            [self.thread.quotient(WARP) * shape[ROW] + row, column]
        };
        let get =
            |k: &mut Kernel<'_, 'c>, step: &Index| outlet.read(k, &0.into(), place(step), unit);
        k.repeat(pieces, |k, number| {
            let put = |k: &mut Kernel<'_, 'c>, tile: &Tile<'c>| {
                k.warp_barrier();
                for each in 0..pieces {
                    k.when_equal(&number, each, |k| {
                        let registers = tile.registers(&layout, each * columns);
                        outlet.store(
                            k,
                            &Tile::new(layout.clone(), element, &registers),
                            &self.thread,
                        );
                    });
                }
                k.warp_barrier();
            };
            in_turn(k, tiles, raster.steps(), put, get, |k, step, values| {
                let [row, column] = place(step);
                visit(
                    k,
                    Run { start: [row, &number * columns + column], exists: Vec::new(), values },
                );
            });
        });
    }
}

/// Passes each of the `results` through the same memory, and visits what each of so many `steps` gets of
/// them all. Meanwhile the earlier ones wait in registers, which takes an unrolled loop.
fn in_turn<'c, R>(
    k: &mut Kernel<'_, 'c>,
    results: &[R],
    steps: i64,
    put: impl Fn(&mut Kernel<'_, 'c>, &R),
    get: impl Fn(&mut Kernel<'_, 'c>, &Index) -> Vec<Value<'c>>,
    visit: impl Fn(&mut Kernel<'_, 'c>, &Index, Vec<Vec<Value<'c>>>),
) {
    if let [only] = results {
        put(k, only);
        return k.repeat(steps, |k, step| {
            let values = get(k, &step);
            visit(k, &step, vec![values]);
        });
    }
    let mut held = vec![Vec::new(); steps as usize];
    for results in results {
        put(k, results);
        (0..).zip(&mut held).for_each(|(step, all)| all.push(get(k, &Index::from(step))));
    }
    (0..).zip(held).for_each(|(step, values)| visit(k, &Index::from(step), values));
}
