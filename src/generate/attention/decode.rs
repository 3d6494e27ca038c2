//! Decode attention, which has few queries. Tiles would be empty and nothing is reused, so a
//! workgroup streams all keys past one query, straight from global memory.
//!
//! A team of threads shares the columns of a key. Each team has a softmax of its own keys, and they
//! are merged at the end.

use super::scores::Head;
use super::softmax::{Softmax, number, only_if};
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::site::Site;
use crate::generate::tile::reduce::{Simple, Team};
use crate::graph::index::Index;
use crate::graph::scalar::Element::F32;
use crate::graph::scalar::ScalarOp;
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;
use crate::plan::attention::Work;
use crate::plan::decode::Schedule;
use crate::plan::function::Function;

/// A thread's run of the columns of a key or a value, and the condition that they exist.
struct Run {
    columns: Vec<Index>,
    exists: Condition,
}

/// One thread's view of its query.
struct Query<'a> {
    head: Head<'a>,
    softmax: Softmax,
    schedule: &'a Schedule,
    row: Index,
    team: Index,
    part: Index,
}

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    let work @ &Work { batches, queries, keys, depth, width, .. } = &*schedule.work;
    super::name_tensors(k, work);
    let (group, thread) = k.launch(batches * queries, schedule.threads);
    let (batch, row) = (group.quotient(queries), group.remainder(queries));
    let (team, part) = (thread.quotient(schedule.parts), thread.remainder(schedule.parts));
    k.define(&[(&batch, "batch"), (&team, "team"), (&part, "part")]);
    let (softmax, sharers) = (Softmax::of(work, false), Team::new(schedule.layout(), &thread));
    let query = Query { head: Head { work, batch: &batch }, softmax, schedule, row, team, part };
    let [deep, wide] = [depth, width].map(|extent| query.runs(k, extent));

    let start = softmax.start(k, 1, wide.len() * schedule.lanes as usize).into_values();
    k.comment("Each team takes some keys a round: their scores, the softmax so far, their values.");
    let rounds = keys.ceil_div(schedule.teams() * schedule.keys);
    let running = k.fold(rounds, start, |k, round, running| {
        let mut running = softmax.resume(&running, 1);
        let key = |i: i64| (&round * schedule.keys + i) * schedule.teams() + &query.team;
        // Past the last key, the last one stands in.
        let own: Vec<_> = (0..schedule.keys).map(|i| k.clamp(key(i), keys)).collect();
        let values: Vec<_> = own.iter().map(|key| query.value(k, &wide, key)).collect();
        let scores = own.iter().map(|key| query.score(k, &sharers, &deep, key)).collect();
        let weights = running.advance(k, &vec![scores], &Team::alone());
        for (&weight, value) in weights[0].iter().zip(values) {
            running.add(k, 0, weight, &value);
        }
        running.into_values()
    });

    query.merge(k, &running, &wide, (&thread, width), |k, column, sum| {
        let mut site = Site::new([vec![batch.clone(), query.row.clone(), column]]);
        site.members.insert(f.members[0].0, vec![sum]);
        f.store(k, &mut site, 3, &[]);
    });
}

impl Query<'_> {
    fn runs(&self, k: &mut Kernel, extent: Size) -> Vec<Run> {
        let Schedule { parts, lanes, .. } = *self.schedule;
        let units = extent.floor_div(lanes);
        let run = |step: i64| {
            let (unit, exists) = k.clamp(&self.part + step * parts, units);
            Run { columns: (0..lanes).map(|lane| &unit * lanes + lane).collect(), exists }
        };
        (0..units.ceil_div(parts).fixed()).map(run).collect()
    }

    /// The same in every thread of the team.
    fn score<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        team: &Team<'c>,
        runs: &[Run],
        (key, exists): &(Index, Condition),
    ) -> Value<'c> {
        let (attention, mut sum) = (self.head.work.attention, number(k, 0.0));
        for run in runs {
            let at: Vec<_> = run.columns.iter().map(|column| (&self.row, column)).collect();
            let factors = self.head.factors(k, key, &at).into_iter();
            let new = factors.fold(sum, |sum, [query, key]| k.multiply_add(query, key, sum, F32));
            sum = only_if(k, &run.exists, new, sum);
        }
        let product = team.reduce(k, sum, Simple(ScalarOp::AddF, F32));
        let score = self.head.scores(k, &[(&self.row, key)], vec![product])[0];
        let [outside, nothing] =
            [attention.outside.as_float(), f64::NEG_INFINITY].map(|it| number(k, it));
        let score = only_if(k, &attention.band.tests(&self.row, key), score, outside);
        only_if(k, exists, score, nothing)
    }

    /// Zeros for a key that does not exist, since an infinite stand-in would make NaN of no weight.
    fn value<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        runs: &[Run],
        (key, exists): &(Index, Condition),
    ) -> Vec<Value<'c>> {
        let columns: Vec<Index> = runs.iter().flat_map(|run| run.columns.clone()).collect();
        let (elements, zero) = (self.head.value(k, key, &columns), number(k, 0.0));
        elements.into_iter().map(|element| only_if(k, exists, element, zero)).collect()
    }

    /// Merges the teams' maxima, totals and sums, and hands each column's result to one thread.
    fn merge<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        running: &[Value<'c>],
        runs: &[Run],
        (thread, width): (&Index, Size),
        store: impl Fn(&mut Kernel<'_, 'c>, Index, Value<'c>),
    ) {
        let (&Schedule { threads, lanes, .. }, teams) = (self.schedule, self.schedule.teams());
        let (softmax, own) = running.split_at(2);
        let softmaxes = k.shared("softmaxes", F32, 2 * teams, 1);
        let sums = k.shared("sums", F32, teams * width.fixed(), 1);
        k.when(&[&self.part * -1], |k| {
            for (slot, &value) in (0..).zip(softmax) {
                k.write(softmaxes, &(&self.team + slot * teams), &[value]);
            }
        });
        for (run, own) in runs.iter().zip(own.chunks(lanes as usize)) {
            k.when(&run.exists, |k| {
                for (column, &sum) in run.columns.iter().zip(own) {
                    k.write(sums, &(&self.team * width + column), &[sum]);
                }
            });
        }
        k.comment("Merge the softmaxes of the teams.");
        k.barrier();
        k.repeat(div_ceil(width.fixed(), threads), |k, step| {
            let (column, exists) = k.clamp(step * threads + thread, width);
            k.name(&column, "column");
            k.when(&exists, |k| {
                let start = self.softmax.start(k, 1, 1).into_values();
                let merged = k.fold(teams, start, |k, team, merged| {
                    let places = [(softmaxes, team.clone()), (softmaxes, &team + teams)];
                    let places = places.into_iter().chain([(sums, &team * width + &column)]);
                    let other: Vec<_> =
                        places.flat_map(|(from, at)| k.read(from, &at, 1)).collect();
                    let mut merged = self.softmax.resume(&merged, 1);
                    merged.absorb(k, &self.softmax.resume(&other, 1));
                    merged.into_values()
                });
                let results = self.softmax.resume(&merged, 1).finish(k);
                store(k, column.clone(), results[0][0]);
            });
        });
    }
}
