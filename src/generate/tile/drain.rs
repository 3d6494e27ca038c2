//! A tile of results leaves through shared memory, a slab of rows at a time. That makes every access
//! after it wide and coalesced whatever layout it had, and puts the code for those in one loop.

use super::mma::Mma;
use super::shared::SharedTile;
use super::{Tile, moved};
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::warpgroups::WARP;
use crate::graph::index::Index;
use crate::graph::scalar::{ElementExt, ScalarOp};
use crate::layout::copy::Raster;
use crate::layout::{COLUMN, ROW};
use crate::mlir::Value;

pub enum Results {
    Accumulators(Tile),
    /// In the layout in which threads work on them.
    Tile(Tile),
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
        results: Vec<Results>,
        (width, next): (i64, usize),
        visit: impl Fn(&mut Kernel<'_, 'c>, Run<'c>),
    ) {
        if let Some(outlet) = &self.outlet {
            let tile = |(Results::Accumulators(tile) | Results::Tile(tile))| tile;
            let tiles: Vec<Tile> = results.into_iter().map(tile).collect();
            return self.drain_by_warps(k, outlet, &tiles, (width, next), visit);
        }
        let (tiling, element) = (self.tiling, self.element);
        let layout = tiling.piece_of_slab(element, self.shape.n, k.machine.max_shared_bytes);
        let counts = [self.shape.m / layout.shape[ROW], self.shape.n / layout.shape[COLUMN]];
        let corner = |number: &Index| {
            let place = number.unflatten(&counts);
            [ROW, COLUMN].map(|axis| &place[axis] * layout.shape[axis])
        };
        let item = if k.machine.async_copy || !tiling.atom.is_scalar() { 1 } else { 4 };
        let (slab, slabs) =
            (SharedTile::new(k, "result_tile", layout, item), counts[ROW] * counts[COLUMN]);
        let (unit, threads) = (width.max(item), tiling.threads());
        let raster = Raster { shape: layout.shape, along: COLUMN, unit, next, threads };
        let store = |k: &mut Kernel<'_, 'c>, results: &Results, corner: &[Index; 2]| match results {
            Results::Accumulators(all) => {
                self.store_sums(k, &slab, all, layout.shape[COLUMN], corner)
            }
            Results::Tile(all) => {
                slab.store(k, all, (&tiling.results(layout.shape), corner), &self.thread)
            }
        };
        let place = |k: &mut Kernel<'_, 'c>, step: &Index| {
            let (run, exists) = k.clamp(step * threads + &self.thread, raster.runs().into());
            let [row, column] = raster.start(&run);
            ([k.named(&row, "slab_row"), k.named(&column, "slab_run")], exists)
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
            let put = |k: &mut Kernel<'_, 'c>, results: &Results| {
                k.barrier();
                k.unroll(slabs, |k, each| {
                    k.when_equal(&number, each, |k| store(k, results, &corner(each)))
                });
                k.barrier();
            };
            in_turn(k, &results, raster.steps(), put, get, |k, step, all| {
                let ([row, column], exists) = place(k, step);
                for offset in (0..unit).step_by(width as usize) {
                    let start = moved(&corner(&number), [row.clone(), &column + offset]);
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
        tiles: &[Tile],
        (unit, next): (i64, usize),
        visit: impl Fn(&mut Kernel<'_, 'c>, Run<'c>),
    ) {
        let [rows, columns] = outlet.layout.shape;
        let (layout, pieces) = (self.tiling.results([rows, columns]), self.shape.n / columns);
        let shape = [rows * WARP / self.tiling.threads(), columns];
        let raster = Raster { shape, along: COLUMN, unit, next, threads: WARP };
        let place = |k: &mut Kernel<'_, 'c>, step: &Index| {
            let [row, column] = raster.start(&(step * WARP + self.thread.remainder(WARP)));
            [
                k.named(&(self.thread.quotient(WARP) * shape[ROW] + row), "slab_row"),
                k.named(&column, "slab_run"),
            ]
        };
        let get = |k: &mut Kernel<'_, 'c>, step: &Index| {
            let start = place(k, step);
            outlet.read(k, &0.into(), start, unit)
        };
        k.comment(
            "Each warp passes its results through shared memory, so that its stores are coalesced.",
        );
        k.repeat(pieces, |k, number| {
            k.name(&number, "piece");
            let put = |k: &mut Kernel<'_, 'c>, tile: &Tile| {
                k.warp_barrier();
                k.unroll(pieces, |k, each| {
                    let corner = [0.into(), each * columns];
                    k.when_equal(&number, each, |k| {
                        outlet.store(k, tile, (&layout, &corner), &self.thread)
                    });
                });
                k.warp_barrier();
            };
            in_turn(k, tiles, raster.steps(), put, get, |k, step, values| {
                let [row, column] = place(k, step);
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
