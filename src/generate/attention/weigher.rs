//! Takes a block of queries from products to weights, and at last to its results.

use super::deferred::{Deferred, Rescale, Rescaling};
use super::fallback::Fallback;
use super::parts::Part;
use super::scores::Block;
use super::softmax::{Running, Softmax};
use crate::generate::kernel::Kernel;
use crate::generate::tile::pipeline::Job;
use crate::generate::tile::reduce::Team;
use crate::generate::tile::{OWN, Tile, origin};
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::Element::F32;
use crate::graph::scalar::ElementExt;
use crate::layout::COLUMN;
use crate::plan::attention::tiled::Schedule;
use crate::plan::function::Function;

pub struct Weigher<'a, 'c> {
    block: &'a Block<'a>,
    schedule: &'a Schedule,
    softmax: Softmax,
    deferred: Option<Deferred>,
    /// The term of the scores that the softmax takes.
    score: TermId,
    team: Team<'c>,
}

impl<'a, 'c> Weigher<'a, 'c> {
    pub fn new(k: &Kernel, block: &'a Block<'a>, schedule: &'a Schedule) -> Self {
        let (work, tiling) = (&*schedule.work, schedule.tiling);
        let layout = tiling.results([schedule.queries, schedule.width]);
        let rounds_weights = work.query.element.is_half();
        let scaled = (rounds_weights && k.machine.votes).then(|| work.scaled_score());
        Weigher {
            block,
            schedule,
            softmax: Softmax::of(work, rounds_weights),
            deferred: scaled
                .map(|it| Deferred { element: work.nest.terms[it.term].1, scale: it.scale }),
            score: scaled.map_or(work.parts.score, |it| it.term),
            team: Team::new(layout, block.thread),
        }
    }

    /// From `results` that are zeros.
    pub fn start(&self, k: &mut Kernel<'_, 'c>, results: Tile) -> Running {
        let running = self.softmax.start(k, results, self.deferred.map_or(F32, |it| it.element));
        Running { shifts: self.deferred.and_then(|it| it.first_shifts(k, &running)), ..running }
    }

    /// Makes weights of the `products` with the block of keys that has this `number`.
    pub fn weigh(
        &self,
        k: &mut Kernel<'_, 'c>,
        running: &Running,
        (number, products): (&Index, &Tile),
        rescaling: Rescaling,
    ) -> Option<Rescale<'c>> {
        let scores = self.block.scores(k, number, products, self.score);
        let Some(deferred) = self.deferred else {
            running.advance(k, products, &self.team);
            return None;
        };
        deferred.advance(k, running, (&scores, products), &self.team, rescaling)
    }

    /// The results, after the last block of the `job`.
    pub fn finish(
        &self,
        k: &mut Kernel<'_, 'c>,
        f: &Function,
        (job, part): (&Job, &Part),
        mut running: Running,
    ) -> Tile {
        let (Block { head, thread, top, .. }, schedule) = (self.block, self.schedule);
        let (work, has_fallback) = (head.work, Fallback::is_needed(head.work, self.softmax));
        running.gather(k, &self.team);
        let goes_on = has_fallback || part.count != 1 || work.parts.sink.is_some();
        if let Some(deferred) = self.deferred.filter(|_| goes_on) {
            deferred.settle(k, &running);
        }
        let (results, [first_row, first_column]) =
            (running.results.clone(), origin(k, &running.results.layout, thread, OWN));
        let query = |row: &Index| top + &first_row + results.row_offset(row);
        let left = &job.place.tile[COLUMN] * schedule.width + first_column;
        if has_fallback {
            let keys = if part.count == 1 {
                (0.into(), work.keys.into())
            } else {
                let first = &job.steps.first * schedule.keys;
                let end = k.clamp(&first + &job.steps.count * schedule.keys, work.keys + 1).0;
                (first.clone(), end - first)
            };
            running = Fallback { head, query: &query, left: &left, keys }.run(k, running);
        }
        part.add_sinks(k, head, &query, &running);
        k.unroll(if part.count == 1 { 0 } else { running.rows() }, |k, row| {
            let (query, exists) = k.clamp(query(row), work.queries);
            k.when(&[exists, vec![&left * -1]].concat(), |k| {
                let statistics = [running.maxima, running.totals].map(|it| k.get(it, row));
                part.report(k, f, [head.batch, &query], statistics);
            });
        });
        running.finish(k)
    }
}
