//! The generator of Contract: matmuls, and convolutions as implicit GEMMs, whose operand's indices
//! do the unfolding while its tiles load.

use super::epilogue;
use super::kernel::Kernel;
use super::tile::drain::Results;
use super::tile::load::{Crew, Loader, Names};
use super::tile::mma::Mma;
use super::tile::pipeline::{self, Pipeline, Steps, Stream};
use crate::layout::atom::Side;
use crate::layout::{COLUMN, ROW};
use crate::plan::contract::Schedule;
use crate::plan::function::Function;

/// Workgroups walk down this many tiles before they move across, to share operands in the cache.
const TILE_BAND: i64 = 8;

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    let (work, shape, tiling) = (&*schedule.work, schedule.tile, schedule.tiling);
    let (tiles_m, tiles_n) = (work.m.ceil_div(shape.m), work.n.ceil_div(shape.n));
    let (group, thread) = k.launch(work.batches * tiles_m * tiles_n, pipeline::threads(tiling));
    if schedule.uses_tma() {
        k.allow_registers(255);
    }
    let band = tiles_m.alignment(TILE_BAND);
    let place = group.unflatten(&[work.batches, tiles_m.floor_div(band), tiles_n, band.into()]);
    let (batch, tile) = (&place[0], [&place[1] * band + &place[3], place[2].clone()]);
    k.define(&[(batch, "batch"), (&tile[ROW], "tile_m"), (&tile[COLUMN], "tile_n")]);
    for (operand, name) in [(&work.a, "lhs"), (&work.b, "rhs")] {
        k.tensor_names.extend(operand.tensor.map(|tensor| (tensor, name)));
    }

    let crew = Crew { tiling, thread: &thread, batch };
    let mut loader = |side, names| {
        Loader::new(k, &crew, work.operand(side), schedule.shared_layout(k.machine, side), names)
    };
    let a = loader(Side::A, Names { tile: "a_tile", next: "a_next", row: "row" });
    let b = loader(Side::B, Names { tile: "b_tile", next: "b_next", row: "column" });
    let streams = [(&a, ROW), (&b, COLUMN)].map(|(loader, own)| Stream {
        loader,
        axis: COLUMN,
        line: tile[own].clone(),
    });
    let steps = Steps::along_k(work.k.ceil_div(shape.k));
    let pipeline = Pipeline::new(k, tiling, &thread, steps, vec![streams.into()]);
    let mma = Mma::new(k, tiling, shape, work.a.element, &thread);

    let zeros = mma.zeros(k);
    let c = pipeline.for_each(
        k,
        "Multiply one stage of the tiles while the next ones load.",
        zeros,
        |k, step, c| {
            step.consume(k, 0, |k, stage| mma.accumulate(k, &a.at(stage), &b.at(stage), c))
        },
        |k, c| mma.finish(k, c),
    );
    pipeline.release(k);
    epilogue::write(k, f, &work.epilogue, &mma, (batch, &tile), Results::Accumulators(c));
}
