//! Takes a block of queries from products to weights, and at last to its results.

use super::deferred::{Deferred, Rescale};
use super::fallback::Fallback;
use super::parts::Part;
use super::scores::{Block, columns_within};
use super::softmax::{Running, Softmax};
use crate::generate::kernel::Kernel;
use crate::generate::tile::pipeline::Job;
use crate::generate::tile::reduce::Team;
use crate::generate::tile::{Rows, Tile, coordinates};
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::Element::F32;
use crate::layout::{COLUMN, Layout, ROW};
use crate::mlir::Value;
use crate::plan::attention::tiled::Schedule;
use crate::plan::function::Function;

pub struct Weigher<'a, 'c> {
    block: &'a Block<'a>,
    schedule: &'a Schedule,
    softmax: Softmax,
    deferred: Option<Deferred>,
    /// The term of the scores that the softmax takes.
    score: TermId,
    /// Of the results.
    pub layout: Layout,
    team: Team<'c>,
}

impl<'a, 'c> Weigher<'a, 'c> {
    pub fn new(k: &Kernel, block: &'a Block<'a>, schedule: &'a Schedule) -> Self {
        let (work, tiling) = (&*schedule.work, schedule.tiling);
        let (is_mma, layout) =
            (!tiling.atom.is_scalar(), tiling.results([schedule.queries, schedule.width]));
        let scaled = (is_mma && k.machine.votes).then(|| work.scaled_score());
        Weigher {
            block,
            schedule,
            softmax: Softmax::of(work, is_mma),
            deferred: scaled
                .map(|it| Deferred { element: work.nest.terms[it.term].1, scale: it.scale }),
            score: scaled.map_or(work.parts.score, |it| it.term),
            team: Team::new(layout.clone(), block.thread),
            layout,
        }
    }

    pub fn start(&self, k: &mut Kernel<'_, 'c>) -> Running<'c> {
        let [rows, columns] = [ROW, COLUMN].map(|axis| self.layout.offsets_along(axis).len());
        match self.deferred {
            Some(it) => it.start(k, self.softmax, rows, columns),
            None => self.softmax.start(k, rows, columns),
        }
    }

    pub fn resume(&self, values: &[Value<'c>]) -> Running<'c> {
        self.softmax.resume(values, self.layout.offsets_along(ROW).len())
    }

    pub fn tile(&self, rows: Rows<'c>) -> Tile<'c> {
        Tile { layout: self.layout.clone(), element: F32, rows }
    }

    /// From the `products` with the block of keys that has this `number`. The results may be left to rescale.
    pub fn weights(
        &self,
        k: &mut Kernel<'_, 'c>,
        running: &mut Running<'c>,
        number: &Index,
        products: Tile<'c>,
    ) -> (Tile<'c>, Option<Rescale<'c>>) {
        let layout = products.layout.clone();
        let scores = self.block.scores(k, number, products, self.score);
        let (rows, rescale) = match self.deferred {
            Some(it) => {
                let (rows, rescale) = it.advance(k, running, &scores, &self.team);
                (rows, Some(rescale))
            }
            None => (running.advance(k, &scores, &self.team), None),
        };
        (Tile { layout, element: F32, rows }, rescale)
    }

    /// The results, after the last block of the `job`.
    pub fn finish(
        &self,
        k: &mut Kernel<'_, 'c>,
        f: &Function,
        (job, part): (&Job, &Part),
        mut running: Running<'c>,
    ) -> Tile<'c> {
        let (Block { head, thread, top, .. }, schedule) = (self.block, self.schedule);
        let (work, has_fallback) = (head.work, Fallback::is_needed(head.work, self.softmax));
        running.gather(k, &self.team);
        let goes_on = has_fallback || part.count != 1 || work.parts.sink.is_some();
        if let Some(deferred) = self.deferred.filter(|_| goes_on) {
            deferred.settle(k, &mut running);
        }
        let rows: Vec<Index> =
            coordinates(&self.layout, thread, ROW).into_iter().map(|row| top + row).collect();
        let left = &job.place.tile[COLUMN] * schedule.width;
        if has_fallback {
            let columns = columns_within(k, &self.layout, thread, &left, work.width);
            let keys = if part.count == 1 {
                (0.into(), work.keys.into())
            } else {
                let first = &job.steps.first * schedule.keys;
                let end = k.clamp(&first + &job.steps.count * schedule.keys, work.keys + 1).0;
                (first.clone(), end - first)
            };
            running = Fallback { head, rows: rows.clone(), columns, keys }.run(k, running);
        }
        part.add_sinks(k, head, &rows, &mut running);
        let is_first = (left + &self.layout.origin(thread)[COLUMN]) * -1;
        for (i, row) in rows.into_iter().enumerate().filter(|_| part.count != 1) {
            let (row, exists) = k.clamp(row, work.queries);
            k.when(&[exists, vec![is_first.clone()]].concat(), |k| {
                part.report(k, f, [head.batch, &row], [running.maxima[i], running.totals[i]]);
            });
        }
        self.tile(running.finish(k))
    }
}
