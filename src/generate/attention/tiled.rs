//! Attention with many queries. A workgroup takes some of them through all blocks of keys that they
//! can see. Values load while the scores are worked out, and the next keys during `p @ v`.

use super::fallback::Fallback;
use super::scores::{Block, Head, columns_within};
use super::softmax::Softmax;
use crate::generate::epilogue;
use crate::generate::kernel::Kernel;
use crate::generate::tile::convert::Converter;
use crate::generate::tile::drain::Results;
use crate::generate::tile::load::{Crew, Loader, Names};
use crate::generate::tile::mma::{Mma, operand_tile};
use crate::generate::tile::pipeline::{Pipeline, Step, Steps, Stream};
use crate::generate::tile::reduce::Team;
use crate::generate::tile::shared::SharedTile;
use crate::generate::tile::{Tile, coordinates};
use crate::graph::index::Index;
use crate::graph::scalar::Element::F32;
use crate::graph::size::Size;
use crate::layout::{COLUMN, ROW};
use crate::plan::attention::{Buffers, Schedule};
use crate::plan::function::Function;

const KEYS: i64 = 0;
const VALUES: i64 = 1;

pub fn generate<'c>(k: &mut Kernel<'_, 'c>, f: &Function, schedule: &Schedule) {
    let (work, tiling) = (&*schedule.work, schedule.tiling);
    super::name_tensors(k, work);
    let (batch, tile, thread) = launch(k, schedule);
    let (head, top) = (Head { work, batch: &batch }, &tile[ROW] * schedule.queries);
    let block =
        Block { head: &head, thread: &thread, top, queries: schedule.queries, keys: schedule.keys };

    let Buffers { query, key, value, weights, exchange } = schedule.buffers(k.machine);
    let crew = Crew { tiling, thread: &thread, batch: &batch };
    let query = Loader::new(
        k,
        &crew,
        &work.query,
        query,
        Names { tile: "query_tile", next: "next_queries", row: "row" },
    );
    let key = Loader::new(
        k,
        &crew,
        &work.key,
        key,
        Names { tile: "key_tile", next: "next_keys", row: "column" },
    );
    let names = Names { tile: "value_tile", next: "next_values", row: "column" };
    let value = Loader::new(k, &crew, &work.value, value, names).spaced(schedule.width);
    let converter = Converter::new(schedule.chaining(k.machine), || {
        operand_tile(k, "weight_tile", tiling, weights)
    });
    let exchange = exchange.map(|layout| SharedTile::new(k, "sums", layout, 1));
    let [qk, pv] = [schedule.scoring(), schedule.weighing()].map(|shape| {
        Mma::new(k, tiling, shape, work.query.element, &thread).with_exchange(exchange)
    });
    let scoring = Scoring {
        mma: qk,
        query,
        key,
        tile: &tile[ROW],
        steps: work.depth.ceil_div(schedule.depth),
    };

    let end = work.keys.ceil_div(schedule.keys);
    let (first, count) = block.live_keys(k, end);
    let steps = Steps { first, count, end, names: ["key_block", "next_key_block"] };
    let values = Stream { loader: &value, axis: COLUMN, line: tile[COLUMN].clone() };
    let mut pipeline =
        Pipeline::new(k, tiling, &thread, steps, vec![scoring.streams(), vec![values]]);
    scoring.start(k, &mut pipeline);

    let (softmax, layout) = (
        Softmax::of(work, !tiling.atom.is_scalar()),
        tiling.results([schedule.queries, schedule.width]),
    );
    let [rows, columns] = [ROW, COLUMN].map(|axis| layout.offsets_along(axis).len());
    let team = Team::new(layout.clone(), &thread);
    let results = |rows| Tile { layout: layout.clone(), element: F32, rows };
    let start = softmax.start(k, rows, columns).into_values();
    let comment = "For each block of keys: its scores, the softmax so far, and p @ v.";
    let each_block = |k: &mut Kernel<'_, 'c>, step: &Step<'_, 'c>, running: Vec<_>| {
        let mut running = softmax.resume(&running, rows);
        let products = step.consume(k, KEYS, |k, stage| scoring.products(k, &step.number, stage));
        let layout = products.layout.clone();
        let scores = block.scores(k, &step.number, products);
        let weights = Tile { layout, element: F32, rows: running.advance(k, &scores, &team) };
        let (p, sums) = (converter.apply(k, weights, &thread), results(running.results));
        running.results = step
            .consume(k, VALUES, |k, stage| pv.multiply(k, &p, &value.at(stage), Some(sums)))
            .rows;
        running.into_values()
    };
    let running = pipeline.for_each(k, comment, start, each_block, |_, running| running);
    let tiles = [scoring.query.tile, scoring.key.tile, value.tile];
    tiles.into_iter().chain(exchange).for_each(|tile| k.release(tile.buffer));
    converter.release(k);

    let mut running = softmax.resume(&running, rows);
    running.gather(k, &team);
    if Fallback::is_needed(work, softmax) {
        let rows =
            coordinates(&layout, &thread, ROW).into_iter().map(|row| &block.top + row).collect();
        let columns =
            columns_within(k, &layout, &thread, &(&tile[COLUMN] * schedule.width), work.width);
        running = Fallback { head: &head, rows, columns }.run(k, running);
    }
    let results = Results::Tile(results(running.finish(k)));
    epilogue::write(k, f, &work.epilogue, &pv, (&batch, &tile), results);
}

/// The workgroup's batch and its tile of the result, and the thread's number.
fn launch(k: &mut Kernel, schedule: &Schedule) -> (Index, [Index; 2], Index) {
    let (work, threads) = (&schedule.work, schedule.tiling.threads());
    let tiles = [
        work.batches,
        work.queries.ceil_div(schedule.queries),
        work.width.ceil_div(schedule.width),
    ];
    let (group, thread) = k.launch(tiles.iter().product(), threads);
    // The scores, each mask or bias that they load, and the results.
    let held =
        schedule.queries * ((1 + work.score_loads()) * schedule.keys + schedule.width) / threads;
    k.allow_registers(held + if schedule.tiling.atom.is_scalar() { 96 } else { 128 });
    let [batch, mut down, across] = group.unflatten(&tiles).try_into().expect("there are three");
    if work.attention.band.greatest.is_some() {
        // The last queries see the most keys, so they go first.
        down = Index::from(tiles[1] - 1) - down;
    }
    k.define(&[(&batch, "batch"), (&down, "query_block")]);
    (batch, [down, across], thread)
}

/// `q @ k`. If a head fits the tiles, the queries stay and the keys are a stream. If not, each block of
/// keys has a loop over the head.
struct Scoring<'a, 'c> {
    mma: Mma<'c>,
    query: Loader<'a, 'c>,
    key: Loader<'a, 'c>,
    /// The number of the block of queries.
    tile: &'a Index,
    /// The tiles that a head takes.
    steps: Size,
}

impl<'c> Scoring<'_, 'c> {
    fn streams(&self) -> Vec<Stream<'_, 'c>> {
        (self.steps == 1)
            .then(|| Stream { loader: &self.key, axis: ROW, line: 0.into() })
            .into_iter()
            .collect()
    }

    fn start(&self, k: &mut Kernel<'_, 'c>, pipeline: &mut Pipeline<'_, 'c>) {
        if self.steps == 1 {
            pipeline.preload(k, &self.query, &[self.tile.clone(), 0.into()]);
        }
    }

    fn products(&self, k: &mut Kernel<'_, 'c>, block: &Index, stage: &Index) -> Tile<'c> {
        let (mma, q, keys) = (&self.mma, self.query.at(&0.into()), self.key.at(stage));
        if self.steps == 1 {
            return mma.multiply(k, &q, &keys, None);
        }
        let streams = [(&self.query, self.tile), (&self.key, block)].map(|(loader, line)| Stream {
            loader,
            axis: COLUMN,
            line: line.clone(),
        });
        let pipeline = Pipeline::new(
            k,
            mma.tiling,
            &mma.thread,
            Steps::along_k(self.steps),
            vec![streams.into()],
        );
        let zeros = mma.zeros(k);
        let sums = pipeline.for_each(
            k,
            "A head is deeper than the tiles.",
            zeros,
            |k, step, c| step.consume(k, 0, |k, _| mma.accumulate(k, &q, &keys, c)),
            |k, c| mma.finish(k, c),
        );
        mma.to_tile(k, &sums)
    }
}
