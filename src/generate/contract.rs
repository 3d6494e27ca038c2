//! The generator of Contract: matmuls, and convolutions as implicit GEMMs, whose operand's indices
//! do the unfolding while its tiles load.

use super::epilogue;
use super::kernel::Kernel;
use super::tile::drain::Results;
use super::tile::load::{Loader, Names, Place};
use super::tile::mma::Mma;
use super::tile::pipeline::{Crew, Job, Pipeline, Steps, Stream};
use crate::graph::index::Index;
use crate::layout::atom::{Family, Side};
use crate::layout::{COLUMN, ROW};
use crate::plan::contract::Schedule;
use crate::plan::function::Function;

pub fn generate<'c>(k: &mut Kernel<'_, 'c>, f: &Function, schedule: &Schedule) {
    let (work, shape, tiling) = (&*schedule.work, schedule.tile, schedule.tiling);
    // A cluster takes tiles one above the other. The last may lie past the result.
    let (cluster, in_cluster) = (schedule.cluster, schedule.cluster * shape.m);
    let tiles = [work.m.ceil_div(in_cluster), work.n.ceil_div(shape.n)];
    let (in_batch, producers) = (tiles[ROW] * tiles[COLUMN], schedule.producers());
    let crew = Crew::launch(
        k,
        tiling,
        producers,
        work.batches * in_batch * cluster,
        schedule.is_persistent,
    )
    .in_clusters(k, cluster);
    if matches!(tiling.atom.family, Family::Wgmma | Family::Mfma) {
        k.allow_registers(schedule.registers());
    } else if tiling.atom.is_scalar() && !work.is_async() {
        k.allow_registers(schedule.registers() + schedule.prefetched());
    }
    for (operand, name) in
        [(&work.a, "lhs")].into_iter().chain(work.b.iter().zip(["rhs", "rhs2", "rhs3"]))
    {
        k.tensor_names.extend(operand.tensor.map(|tensor| (tensor, name)));
    }

    let mut loader = |operand, side, names| {
        Loader::new(k, &crew, operand, schedule.shared_layout(k.machine, operand, side), names)
    };
    let a = loader(&work.a, Side::A, Names { tile: "a_tile", next: "a_next", row: "row" });
    let names = Names { tile: "b_tile", next: "b_next", row: "column" };
    let b: Vec<Loader> = work.b.iter().map(|it| loader(it, Side::B, names).shared()).collect();
    let streams = [(&a, ROW)].into_iter().chain(b.iter().map(|it| (it, COLUMN)));
    let streams = streams.map(|(loader, own)| Stream { loader, axis: COLUMN, follows: Some(own) });
    let mma = Mma::new(k, tiling, shape, work.a.element, &crew.thread).with_outlet(k, &crew);
    let pipeline = Pipeline::new(k, &crew, vec![streams.collect()]).prefetching();

    let locate = |k: &mut Kernel<'_, 'c>, number: &Index| {
        let [batch, within, rank] = number
            .unflatten(&[work.batches, in_batch, cluster.into()])
            .try_into()
            .expect("there are three");
        let [row, column] = k.in_bands(&within, tiles);
        let batch = k.place_named(&batch, "batch");
        let tile =
            [k.place_named(&(row * cluster + rank), "tile_m"), k.place_named(&column, "tile_n")];
        Job { place: Place { batch, tile }, steps: Steps::along_k(work.k.ceil_div(shape.k)) }
    };
    pipeline.run(k, locate, |k, flow| {
        let c: Vec<_> = b.iter().map(|_| mma.zeros(k, "acc")).collect();
        let arrays: Vec<_> = c.iter().map(|it| it.array).collect();
        flow.start(k);
        k.comment("Multiply one stage of the tiles while the next ones load.");
        flow.each_step(k, 0, &arrays, |k, step| {
            step.consume(k, 0, |k, stage| {
                let b: Vec<_> = b.iter().map(|it| it.at(stage)).collect();
                mma.accumulate(k, &a.at(stage), &b.iter().zip(&c).collect::<Vec<_>>());
            });
        });
        mma.finish(k, &arrays);
        flow.finish(k);
        pipeline.release(k);
        let results = c.into_iter().map(Results::Accumulators);
        epilogue::write(k, f, &work.epilogue, &mma, &flow.job.place, results.collect());
    });
}
