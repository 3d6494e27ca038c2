//! Attention with few queries, as in decoding. Tiles would be empty and nothing is reused, so a
//! workgroup streams all keys past one query, straight from global memory.
//!
//! A team of threads shares the columns of a key. Each team has a softmax of its own keys, and they
//! are merged at the end.

use std::fmt;

use super::schedule::Work;
use super::softmax::{Softmax, across_threads, number, only_if};
use crate::generate::function::Function;
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::site::Site;
use crate::generate::summand::Summand;
use crate::graph::attention::{Attention, Band};
use crate::graph::contraction::Contraction;
use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::scalar::Element::F32;
use crate::graph::scalar::ScalarOp;
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;

/// With more, tiles save more loads than they waste.
const MOST_QUERIES: i64 = 4;

/// How many elements of keys a thread loads in a round. They are all on their way at once.
const IN_FLIGHT: i64 = 32;

#[derive(Clone, Copy)]
pub struct Schedule {
    threads: i64,
    /// The threads of a team, and the columns that each takes at a time.
    parts: i64,
    lanes: i64,
    /// The keys of a team in one round.
    keys: i64,
}

impl Schedule {
    /// The best first. There are none unless a key and a value each lie along memory.
    pub fn candidates(k: &Kernel, work: &Work, band: Band) -> Vec<Schedule> {
        let ([batches, queries, keys, depth, width], [_, key, value]) = (work.sizes, work.factors);
        // Heads that share their keys count as queries here, and would fill only a few tiles.
        let are_few_heads = queries.is_at_most(64)
            && (batches * queries).is_at_most(k.machine.processors)
            && keys.is_at_least(2048)
            && band == Band::default();
        let suits = (queries.is_at_most(MOST_QUERIES) || are_few_heads)
            && key.along_depth
            && !value.along_depth;
        let Some((deep, wide)) = depth.as_fixed().zip(width.as_fixed()).filter(|_| suits) else {
            return Vec::new();
        };
        let stored = key.tensor.map_or(key.element, |tensor| k.tensors[tensor].ty.element);
        let lanes = width.alignment(depth.alignment(k.vector_width(stored).min(8)));
        let units = (deep.max(wide) / lanes) as u64;
        let parts = (units.next_power_of_two() as i64).min(k.machine.subgroup_size).min(32);
        let share = div_ceil(deep.max(wide), parts * lanes) * lanes;
        let with = |threads: i64| {
            let most = div_ceil(keys.typical(), threads / parts);
            Schedule { threads, parts, lanes, keys: (IN_FLIGHT / share).min(most).clamp(1, 4) }
        };
        // A shader may shuffle through a word for each thread, and buffers are aligned.
        let fits = |it: &Schedule| {
            let bytes = 4 * it.teams() * (wide + 2) + 4 * it.threads + 512;
            it.threads <= k.machine.max_threads && bytes <= k.machine.max_shared_bytes
        };
        let mut all: Vec<_> = [64, 128, 256, 512].into_iter().map(with).filter(fits).collect();
        // Each team gets a round's keys or more, and few workgroups are made big.
        let is_few = (batches * queries).typical() <= k.machine.processors;
        let wanted = (keys.typical() / 4 * parts).min(if is_few { 512 } else { 256 });
        all.sort_by_key(|it| (it.threads - wanted).abs());
        all
    }

    fn teams(&self) -> i64 {
        self.threads / self.parts
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (teams, Schedule { parts, keys, .. }) = (self.teams(), self);
        write!(f, "attention, one query by {teams}x{keys} keys, {parts} threads a key")
    }
}

/// A thread's run of the columns of a key or a value, and the condition that they exist.
struct Run {
    columns: Vec<Index>,
    exists: Condition,
}

/// One thread's view of its query.
struct Query<'a> {
    attention: &'a Attention,
    softmax: Softmax,
    schedule: Schedule,
    batch: Index,
    row: Index,
    team: Index,
    part: Index,
}

/// `f` starts with the second product, whose factors `weighing` has.
pub fn generate(
    k: &mut Kernel,
    f: &Function,
    attention: &Attention,
    weighing: &Contraction,
    softmax: Softmax,
    schedule: Schedule,
) {
    let (first, (result, last)) = (k.tensors.nest(attention.inner[0]), &f.members[0]);
    let [batches, queries, width, keys] = weighing.sizes();
    let (group, thread) = k.launch(batches * queries, schedule.threads);
    let (batch, row) = (group.quotient(queries), group.remainder(queries));
    let (team, part) = (thread.quotient(schedule.parts), thread.remainder(schedule.parts));
    k.define(&[(&batch, "batch"), (&team, "team"), (&part, "part")]);
    let query = Query { attention, softmax, schedule, batch, row, team, part };
    let [deep, wide] = [first.reduced()[0], width].map(|extent| query.runs(k, extent));

    let start = softmax.start(k, 1, wide.len() * schedule.lanes as usize).into_values();
    k.comment("Each team takes some keys a round: their scores, the softmax so far, their values.");
    let rounds = keys.ceil_div(schedule.teams() * schedule.keys);
    let running = k.fold(rounds, start, |k, round, running| {
        let mut running = softmax.resume(&running, 1);
        let key = |i: i64| (&round * schedule.keys + i) * schedule.teams() + &query.team;
        // Past the last key, the last one stands in.
        let own: Vec<_> = (0..schedule.keys).map(|i| k.clamp(key(i), keys)).collect();
        let values: Vec<_> =
            own.iter().map(|key| query.value(k, (last, weighing), &wide, key)).collect();
        let scores = own.iter().map(|key| query.score(k, &first, &deep, key)).collect();
        let weights = running.advance(k, &vec![scores], 1);
        for (&weight, value) in weights[0].iter().zip(values) {
            running.add(k, 0, weight, &value);
        }
        running.into_values()
    });

    query.merge(k, &running, &wide, (&thread, width), |k, column, sum| {
        let mut site = Site::new([vec![query.batch.clone(), query.row.clone(), column]]);
        site.members.insert(*result, vec![sum]);
        f.store(k, &mut site, 3, &[]);
    });
}

impl Query<'_> {
    fn runs(&self, k: &mut Kernel, extent: Size) -> Vec<Run> {
        let Schedule { parts, lanes, .. } = self.schedule;
        let units = extent.floor_div(lanes);
        let run = |step: i64| {
            let (unit, exists) = k.clamp(&self.part + step * parts, units);
            Run { columns: (0..lanes).map(|lane| &unit * lanes + lane).collect(), exists }
        };
        (0..units.ceil_div(parts).fixed()).map(run).collect()
    }

    fn point(&self, last: &[&Index]) -> Vec<Index> {
        [&self.batch, &self.row].iter().chain(last).copied().cloned().collect()
    }

    /// The same in every thread of the team.
    fn score<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        products: &Nest,
        runs: &[Run],
        (key, exists): &(Index, Condition),
    ) -> Value<'c> {
        let (summand, Attention { inner, score, band, outside, .. }) =
            (Summand::of(products), self.attention);
        let mut sum = summand.identity(k);
        for run in runs {
            let site = Site::new(run.columns.iter().map(|column| self.point(&[key, column])));
            let factors = summand.factors(k, &site);
            let new =
                (0..run.columns.len()).fold(sum, |sum, lane| summand.add(k, sum, &factors, lane));
            sum = only_if(k, &run.exists, new, sum);
        }
        let mut site = Site::new([self.point(&[key])]);
        let sum = across_threads(k, sum, ScalarOp::AddF, self.schedule.parts);
        site.members.insert(inner[0], vec![sum]);
        let score = site.evaluate(k, &k.tensors.nest(inner[1]), *score)[0];
        let [outside, nothing] = [*outside, f64::NEG_INFINITY].map(|it| number(k, it));
        let score = only_if(k, &band.tests(&self.row, key), score, outside);
        only_if(k, exists, score, nothing)
    }

    /// Zeros for a key that does not exist, since an infinite stand-in would make NaN of no weight.
    fn value<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        (nest, weighing): (&Nest, &Contraction),
        runs: &[Run],
        (key, exists): &(Index, Condition),
    ) -> Vec<Value<'c>> {
        let columns = runs.iter().flat_map(|run| &run.columns);
        let site = Site::new(columns.map(|column| self.point(&[column, key])));
        let (elements, zero) = (site.evaluate(k, nest, weighing.right), k.zeros(F32, 1)[0]);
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
        let (Schedule { threads, lanes, .. }, teams) = (self.schedule, self.schedule.teams());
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
