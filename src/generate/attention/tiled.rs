//! Attention with many queries. A workgroup takes some of them through all blocks of keys that they
//! can see. Values load while the scores are worked out, and the next keys during `p @ v`.

use super::deferred::Rescaling;
use super::live::Blocks;
use super::overlapped::Overlapped;
use super::parts::Part;
use super::scores::{Block, Head};
use super::weigher::Weigher;
use crate::generate::epilogue;
use crate::generate::kernel::Kernel;
use crate::generate::tile::Tile;
use crate::generate::tile::convert::Converter;
use crate::generate::tile::drain::Results;
use crate::generate::tile::load::{Loader, Names, Place};
use crate::generate::tile::mma::{Matrix, Mma, operand_tile};
use crate::generate::tile::pipeline::{Crew, Flow, Job, Pipeline, Steps, Stream};
use crate::generate::tile::shared::SharedTile;
use crate::graph::index::Index;
use crate::graph::size::Size;
use crate::layout::{COLUMN, ROW};
use crate::plan::attention::tiled::{Buffers, Schedule};
use crate::plan::function::Function;
use crate::plan::operand::Operand;

pub(super) const KEYS: i64 = 0;
pub(super) const VALUES: i64 = 1;

pub fn generate<'c>(k: &mut Kernel<'_, 'c>, f: &Function, schedule: &Schedule) {
    let (work, tiling) = (&*schedule.work, schedule.tiling);
    super::name_tensors(k, work);
    let jobs = schedule.groups().iter().product::<Size>() * schedule.parts;
    let crew = Crew::launch(k, tiling, schedule.producers(), jobs, false);
    k.allow_registers(schedule.registers(k.machine));

    let Buffers { query, key, value, weights, exchange } = schedule.buffers(k.machine);
    let mut loader = |operand, layout, tile, next, row| {
        Loader::new(k, &crew, operand, layout, Names { tile, next, row })
    };
    let key = loader(&work.key, key, "key_tile", "next_keys", "column");
    let value =
        loader(&work.value, value, "value_tile", "next_values", "column").spaced(schedule.width);
    let query =
        query.map(|layout| loader(&work.query, layout, "query_tile", "next_queries", "row"));
    let converter = Converter::new(schedule.chaining(k.machine), || {
        operand_tile(k, "weight_tile", tiling, weights)
    });
    let exchange = exchange.map(|layout| SharedTile::new(k, "sums", layout, 1));
    let [qk, pv] = [schedule.scoring(), schedule.weighing()].map(|shape| {
        Mma::new(k, tiling, shape, work.query.element, &crew.thread).with_exchange(exchange)
    });
    let (is_held, steps) =
        (schedule.held_queries(k.machine).is_some(), work.depth.ceil_div(schedule.depth));
    let scoring = Scoring { crew: &crew, mma: qk.named(["q", "k"]), query, key, steps };
    let values = Stream { loader: &value, axis: COLUMN, follows: Some(COLUMN) };
    let pipeline = Pipeline::new(k, &crew, vec![scoring.streams(), vec![values]]);
    if let Some(query) = scoring.query.as_ref().filter(|_| is_held && crew.producers > 0) {
        k.release(query.tile.buffer);
    }
    let pv = pv.named(["p", "v"]).with_outlet(k, &crew);

    let part = Part { number: crew.group.remainder(schedule.parts), count: schedule.parts };
    let locate = |k: &mut Kernel<'_, 'c>, number: &Index| locate(k, f, schedule, number, &part);
    pipeline.run(k, locate, |k, mut flow| {
        let queries = scoring.start(k, &work.query, &mut flow, is_held);
        let (job @ Job { place, .. }, thread) = (&flow.job, &crew.thread);
        let (head, top) = (Head { work, batch: &place.batch }, &place.tile[ROW] * schedule.queries);
        let block =
            Block { head: &head, thread, top, queries: schedule.queries, keys: schedule.keys };
        let weigher = Weigher::new(k, &block, schedule);
        let results = pv.zero_results(k, "acc");
        let running = weigher.start(k, results);
        if tiling.is_on_warpgroups() {
            let (weigher, queries, Scoring { mma: qk, key, .. }) = (&weigher, &queries, &scoring);
            Overlapped { weigher, queries, key, value: &value, qk, pv: &pv }
                .run(k, &flow, &running);
        } else {
            k.comment("For each block of keys: its scores, the softmax so far, and p @ v.");
            flow.each_step(k, 0, &running.arrays(), |k, step| {
                let p = step.consume(k, KEYS, |k, stage| {
                    let scores = scoring.products(k, &queries, place, &step.number, stage);
                    weigher.weigh(k, &running, (&step.number, &scores), Rescaling::Now);
                    converter.apply(k, scores, thread)
                });
                step.consume(k, VALUES, |k, stage| {
                    pv.add_product(k, &p, &value.at(stage), &running.results)
                });
            });
            flow.finish(k);
            let loaders = scoring.query.iter().chain([&scoring.key, &value]);
            loaders.map(|it| it.tile).chain(exchange).for_each(|tile| k.release(tile.buffer));
            converter.release(k);
        }
        let results = vec![Results::Tile(weigher.finish(k, f, (job, &part), running))];
        epilogue::write(k, &part.function(f), &work.epilogue, &pv, place, results);
    });
}

/// The tile of the result, and the blocks of keys, of the workgroup with this `number`.
fn locate(k: &mut Kernel, f: &Function, schedule: &Schedule, number: &Index, part: &Part) -> Job {
    let (work, [batches, blocks, slices]) = (&*schedule.work, schedule.groups());
    let number = number.quotient(part.count);
    let (across, rest) = (number.remainder(slices), number.quotient(slices));
    let (batch, down) = if work.attention.band.greatest.is_some() {
        // The last queries see the most keys, so those of several heads go first.
        let [batch, down] = k.in_bands(&rest, [batches, blocks]);
        (batch, Index::from(blocks - 1) - down)
    } else {
        let place = rest.unflatten(&[batches, blocks]);
        (place[0].clone(), place[1].clone())
    };
    let (batch, down) = (k.place_named(&batch, "batch"), k.place_named(&down, "query_block"));
    let end = work.keys.ceil_div(schedule.keys);
    let (head, top) = (Head { work, batch: &batch }, &down * schedule.queries);
    let live = Blocks::in_band(k, &head, &top, [schedule.queries, schedule.keys]);
    let live = live.unmasked(k, f, &head, &top, schedule.keys);
    let Blocks { first, count } = part.share(k, live, end);
    let steps = Steps { first, count, end, names: ["key_block", "next_key_block"] };
    Job { place: Place { batch, tile: [down, across] }, steps }
}

/// `q @ k`. If a head fits the tiles, the queries stay and the keys are a stream. If not, each block of
/// keys has a loop over the head.
struct Scoring<'a, 'c> {
    crew: &'a Crew,
    mma: Mma<'c>,
    query: Option<Loader<'a, 'c>>,
    key: Loader<'a, 'c>,
    /// The tiles that a head takes.
    steps: Size,
}

impl<'c> Scoring<'_, 'c> {
    fn streams(&self) -> Vec<Stream<'_, 'c>> {
        Vec::from_iter((self.steps == 1).then_some(Stream {
            loader: &self.key,
            axis: ROW,
            follows: None,
        }))
    }

    /// Starts the flow, and gives the queries, which may be `held` in registers.
    fn start(
        &self,
        k: &mut Kernel<'_, 'c>,
        operand: &Operand,
        flow: &mut Flow<'_, 'c>,
        is_held: bool,
    ) -> Matrix<'c> {
        let Some(query) = &self.query else {
            let Place { batch, tile } = &flow.job.place;
            let held = self.mma.hold_directly(k, operand, batch, &tile[ROW] * self.mma.shape.m);
            flow.start(k);
            return Matrix::Fragments(held);
        };
        let (queries, has_producers) = (query.at(&0.into()), self.crew.producers > 0);
        if self.steps == 1 {
            flow.preload(k, query, [flow.job.place.tile[ROW].clone(), 0.into()]);
        }
        flow.start(k);
        if is_held || has_producers {
            flow.await_preload(k);
        }
        if !is_held {
            return queries;
        }
        let held = self.mma.hold(k, &queries);
        if has_producers {
            // The results leave through the same memory.
            k.barrier_among(self.crew.tiling.threads());
        }
        Matrix::Fragments(held)
    }

    /// Of the `queries` at a `place`, with the `block` of keys in this `stage`.
    fn products(
        &self,
        k: &mut Kernel<'_, 'c>,
        queries: &Matrix<'c>,
        place: &Place,
        block: &Index,
        stage: &Index,
    ) -> Tile {
        let (mma, keys) = (&self.mma, self.key.at(stage));
        let Some(query) = self.query.as_ref().filter(|_| self.steps != 1) else {
            return mma.multiply(k, "scores", queries, &keys);
        };
        let streams = [(query, ROW), (&self.key, COLUMN)].map(|(loader, own)| Stream {
            loader,
            axis: COLUMN,
            follows: Some(own),
        });
        let pipeline = Pipeline::new(k, self.crew, vec![streams.into()]);
        let place =
            Place { batch: place.batch.clone(), tile: [place.tile[ROW].clone(), block.clone()] };
        let (flow, sums) = (
            pipeline.flow(Job { place, steps: Steps::along_k(self.steps) }),
            mma.zeros(k, "scores"),
        );
        k.comment("A head is deeper than the tiles.");
        flow.each_step(k, 0, &[sums.array], |k, step| {
            step.consume(k, 0, |k, _| mma.accumulate(k, queries, &[(&keys, &sums)]));
        });
        mma.to_results(k, sums)
    }
}
