//! Attention's two products, and the tiles that they are made from.
//!
//! Each tile has one buffer. Values load while the scores are worked out, and the next keys while
//! the values are weighed.

use super::schedule::{Schedule, Way, Work};
use crate::generate::contract::multiply::{Multiplier, Rows, Share};
use crate::generate::contract::operand::{Factor, Loader};
use crate::generate::contract::tile::Tile;
use crate::generate::kernel::Kernel;
use crate::generate::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;

pub struct Products<'n, 'c> {
    schedule: Schedule,
    query: Loader<'n, 'c>,
    key: Loader<'n, 'c>,
    value: Loader<'n, 'c>,
    /// Unless the weights stay in registers.
    weights: Option<Tile<'c>>,
    /// For sums whose places only the matrix units know.
    exchange: Option<Buffer<'c>>,
    scoring: Multiplier,
    weighing: Multiplier,
    /// The tiles that a head's depth takes.
    rounds: Size,
    /// The workgroup's tile of queries, and of columns.
    tile: [Index; 2],
    thread: Index,
    threads: i64,
}

impl<'n, 'c> Products<'n, 'c> {
    pub fn new(
        k: &mut Kernel<'_, 'c>,
        schedule: Schedule,
        work: &Work<'_, 'n>,
        (batch, tile): (&Index, [Index; 2]),
        thread: &Index,
    ) -> Self {
        let (forms, threads) = (schedule.forms(k, work), schedule.threads(k.machine));
        let [query, key, value] =
            [(0, "query_tile"), (1, "key_tile"), (2, "value_tile")].map(|(i, name)| {
                let factor = Factor::clone(&work.factors[i]);
                Loader::new(k, name, factor, forms[i], (thread, threads), batch)
            });
        // Its tile may be wider than the workgroup's columns.
        let value = value.stepping(schedule.width);
        let weights = (!matches!(schedule.way, Way::InRegisters(_)))
            .then(|| Tile::new(k, "weight_tile", forms[3]));
        let exchange = matches!(schedule.way, Way::Staged(_))
            .then(|| k.shared("sums", Element::F32, schedule.queries * schedule.pitch(), 1));
        let (depth, step) = (work.sizes[3], if work.on_matrix_units { 16 } else { 4 });
        let used = depth.as_fixed().map_or(schedule.depth, |depth| div_ceil(depth, step) * step);
        let [scoring, weighing] =
            [(schedule.keys, used.min(schedule.depth)), (schedule.width, schedule.keys)].map(
                |(columns, depth)| {
                    Multiplier::new(k, schedule.product(columns, depth), Element::F32, thread)
                },
            );
        let (rounds, thread) = (depth.ceil_div(schedule.depth), thread.clone());
        Products {
            schedule,
            query,
            key,
            value,
            weights,
            exchange,
            scoring,
            weighing,
            rounds,
            tile,
            thread,
            threads,
        }
    }

    /// This thread's part of a block of scores.
    pub fn scores(&self) -> Share {
        if self.exchange.is_some() { self.staged(self.schedule.keys) } else { self.scoring.share() }
    }

    /// This thread's part of the workgroup's results.
    pub fn results(&self) -> Share {
        if self.exchange.is_some() {
            self.staged(self.schedule.width)
        } else {
            self.weighing.share()
        }
    }

    fn staged(&self, columns: i64) -> Share {
        let parts = self.threads / self.schedule.queries;
        let run = |i: i64| (self.thread.remainder(parts) + i * parts) * 4;
        let runs = (0..columns / parts / 4).map(run).collect();
        Share { rows: vec![self.thread.quotient(parts)], runs, run: 4, parts }
    }

    fn has_copies(&self) -> bool {
        [&self.query, &self.key, &self.value].iter().any(|it| it.factor.copy_width.is_some())
    }

    /// Makes all that was loaded visible to all threads.
    fn publish(&self, k: &mut Kernel<'_, 'c>) {
        if self.has_copies() {
            k.commit_copies();
            k.await_copies(0);
        }
        k.barrier();
    }

    fn load(&self, k: &mut Kernel<'_, 'c>, block: &Index, round: &Index) {
        for (loader, tile) in [(&self.query, &self.tile[0]), (&self.key, block)] {
            let held = loader.fetch(k, tile, round, &0.into());
            loader.put(k, &0.into(), &held);
        }
    }

    /// Before the loop, which starts at this block of keys.
    pub fn start(&self, k: &mut Kernel<'_, 'c>, block: &Index) {
        if self.rounds == 1 {
            self.load(k, block, &0.into());
        }
    }

    /// The products of the queries with a block of keys. Its values are in place after [`Self::weigh`]'s
    /// barrier.
    pub fn score(&self, k: &mut Kernel<'_, 'c>, block: &Index) -> Rows<'c> {
        let (zero, tiles) = (&Index::from(0), [&self.query.tile, &self.key.tile]);
        let mut sums = self.scoring.zeros(k);
        if self.rounds == 1 {
            self.publish(k);
        } else {
            sums = k.fold(self.rounds, sums, |k, round, sums| {
                k.barrier();
                self.load(k, block, &round);
                self.publish(k);
                self.scoring.round(k, tiles, zero, sums)
            });
        }
        let held = self.value.fetch(k, &self.tile[1], block, zero);
        if self.rounds == 1 {
            sums = self.scoring.round(k, tiles, zero, sums);
        }
        self.value.put(k, zero, &held);
        self.rows(k, &self.scoring, &sums, self.schedule.keys)
    }

    fn rows(
        &self,
        k: &mut Kernel<'_, 'c>,
        of: &Multiplier,
        sums: &[Value<'c>],
        columns: i64,
    ) -> Rows<'c> {
        let Some(exchange) = self.exchange else { return of.to_rows(k, sums) };
        let (share, pitch) = (self.staged(columns), self.schedule.pitch());
        of.store(k, exchange, pitch, sums, 0);
        k.barrier();
        let read = |run: &Index| k.read(exchange, &(&share.rows[0] * pitch + run), share.run);
        vec![share.runs.iter().flat_map(read).collect()]
    }

    /// Adds the weighed values to `results`, and loads the `next` block of keys where it `exists`.
    pub fn weigh(
        &self,
        k: &mut Kernel<'_, 'c>,
        weights: &Rows<'c>,
        results: Rows<'c>,
        (next, exists): (&Index, &[Index]),
    ) -> Rows<'c> {
        let (zero, share) = (&Index::from(0), self.scores());
        for (tile, (row, weights)) in self
            .weights
            .iter()
            .flat_map(|tile| share.rows.iter().zip(weights).map(move |it| (tile, it)))
        {
            let element = tile.form.element;
            for (run, weights) in share.runs.iter().zip(weights.chunks(share.run as usize)) {
                let mut weights = weights.to_vec();
                for weight in weights.iter_mut().filter(|_| element != Element::F32) {
                    *weight = k.apply(ScalarOp::TruncF, &[*weight], element);
                }
                k.write(tile.buffer, &tile.position(zero, row.clone(), run.clone()), &weights);
            }
        }
        self.publish(k);
        let held = (self.rounds == 1).then(|| {
            k.or_zeros(exists, self.key.factor.element, self.key.held(), |k| {
                self.key.fetch(k, next, zero, zero)
            })
        });
        let sums = match self.exchange {
            Some(_) => self.weighing.zeros(k),
            None => self.weighing.to_sums(k, &results),
        };
        let sums = match &self.weights {
            Some(tile) => self.weighing.round(k, [tile, &self.value.tile], zero, sums),
            None => self.weighing.round_from_rows(k, weights, &self.value.tile, sums),
        };
        if let Some(held) = held.filter(|held| !held.is_empty()) {
            k.when(exists, |k| self.key.put(k, zero, &held));
        }
        let mut rows = self.rows(k, &self.weighing, &sums, self.schedule.width);
        for (new, &old) in rows[0].iter_mut().zip(&results[0]).filter(|_| self.exchange.is_some()) {
            *new = k.apply(ScalarOp::AddF, &[old, *new], Element::F32);
        }
        rows
    }

    pub fn release(&self, k: &mut Kernel<'_, 'c>) {
        let tiles = [&self.query.tile, &self.key.tile, &self.value.tile];
        let buffers = tiles.into_iter().chain(&self.weights).map(|tile| tile.buffer);
        buffers.chain(self.exchange).for_each(|buffer| k.release(buffer));
    }

    pub fn slabs(&self) -> i64 {
        self.weighing.slabs()
    }

    /// Writes this thread's results in a slab to shared memory, in rows `pitch` apart.
    pub fn store(
        &self,
        k: &mut Kernel<'_, 'c>,
        to: Buffer<'c>,
        pitch: i64,
        results: &Rows<'c>,
        slab: i64,
    ) {
        if self.exchange.is_none() {
            let sums = self.weighing.to_sums(k, results);
            return self.weighing.store(k, to, pitch, &sums, slab);
        }
        let share = self.staged(self.schedule.width);
        for (run, values) in share.runs.iter().zip(results[0].chunks(share.run as usize)) {
            k.write(to, &(&share.rows[0] * pitch + run), values);
        }
    }
}
