//! Decode attention, which has few queries. Tiles would be empty and nothing is reused, so a
//! workgroup streams the keys past its queries, straight from global memory.
//!
//! A team of threads shares the columns of a key. Each team has a softmax of its own keys, and they
//! are merged at the end.

use itertools::izip;

use super::live::Blocks;
use super::parts::Part;
use super::scores::Head;
use super::softmax::{Running, Softmax, number, only_if};
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::site::Site;
use crate::generate::tile::reduce::{Simple, Team};
use crate::graph::index::Index;
use crate::graph::scalar::Element::F32;
use crate::graph::scalar::ScalarOp;
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;
use crate::plan::attention::Work;
use crate::plan::attention::decode::Schedule;
use crate::plan::function::Function;

/// A thread's run of the columns of a key or a value, and the condition that they exist.
struct Run {
    columns: Vec<Index>,
    exists: Condition,
}

/// The elements of each run.
type Runs<'c> = Vec<Vec<Value<'c>>>;

/// One thread's view of its queries.
struct Queries<'a> {
    head: Head<'a>,
    softmax: Softmax,
    schedule: &'a Schedule,
    /// The first, and each one. Past the last query, that one stands in.
    top: Index,
    rows: Vec<Index>,
    team: Index,
    sharer: Index,
}

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    let work @ &Work { queries, keys, depth, width, .. } = &*schedule.work;
    super::name_tensors(k, work);
    let [batches, blocks] = schedule.groups();
    let (group, thread) = k.launch(batches * blocks * schedule.parts, schedule.threads);
    let [batch, block, number] =
        group.unflatten(&[batches, blocks, schedule.parts]).try_into().expect("there are three");
    let (team, sharer) = (thread.quotient(schedule.sharers), thread.remainder(schedule.sharers));
    k.define(&[(&batch, "batch"), (&team, "team"), (&sharer, "part")]);
    let (softmax, sharers) = (Softmax::of(work, false), Team::new(schedule.layout(), &thread));
    let (top, part) = (block * schedule.queries, Part { number, count: schedule.parts });
    let rows: Vec<Index> = (0..schedule.queries).map(|i| k.clamp(&top + i, queries).0).collect();
    let (count, head) = (rows.len(), Head { work, batch: &batch });
    let own = Queries { head, softmax, schedule, top, rows, team, sharer };
    let [deep, wide] = [depth, width].map(|extent| own.runs(k, extent));

    let mut of_row = |row| deep.iter().map(|run| own.head.query(k, row, &run.columns)).collect();
    let held: Vec<Runs> = own.rows.iter().map(&mut of_row).collect();
    let start = softmax.start(k, count, wide.len() * schedule.lanes as usize).into_values();
    let in_round = schedule.teams() * schedule.keys;
    let all_rounds = keys.ceil_div(in_round);
    let live = Blocks::all(all_rounds).unmasked(k, f, &own.head, &own.top, in_round);
    let Blocks { first, count: rounds } = part.share(k, live, all_rounds);
    k.comment("Each team takes some keys a round: their scores, the softmax so far, their values.");
    let running = k.fold_some(&rounds, all_rounds, start, |k, round, running| {
        let (mut running, round) =
            (softmax.resume(&running, count), k.clamp(round + first, all_rounds).0);
        let key = |i: i64| (&round * schedule.keys + i) * schedule.teams() + &own.team;
        // Past the last key, the last one stands in.
        let keys: Vec<_> = (0..schedule.keys).map(|i| k.clamp(key(i), keys)).collect();
        let values: Vec<_> = keys.iter().map(|key| own.value(k, &wide, key)).collect();
        let mut scores = vec![Vec::new(); count];
        for key in &keys {
            let elements = deep.iter().map(|run| own.head.key(k, &key.0, &run.columns)).collect();
            for ((row, query), scores) in own.rows.iter().zip(&held).zip(&mut scores) {
                scores.push(own.score(k, &sharers, &deep, (row, key), [query, &elements]));
            }
        }
        for (row, weights) in running.advance(k, &scores, &Team::alone()).into_iter().enumerate() {
            weights
                .into_iter()
                .zip(&values)
                .for_each(|(weight, value)| running.add(k, row, weight, value));
        }
        running.into_values()
    });

    let storing = part.function(f);
    own.merge(
        k,
        softmax.resume(&running, count),
        &wide,
        &thread,
        |k, [row, column], mut merged| {
            part.add_sinks(k, &own.head, std::slice::from_ref(&row), &mut merged);
            if part.count != 1 {
                let statistics = [merged.maxima[0], merged.totals[0]];
                k.when(&[&column * -1], |k| part.report(k, f, [&batch, &row], statistics));
            }
            let mut site = Site::new([vec![batch.clone(), row, column]]);
            site.members.insert(f.members[0].0, merged.finish(k).concat());
            storing.store(k, &mut site, 3, &[]);
        },
    );
}

impl Queries<'_> {
    fn runs(&self, k: &mut Kernel, extent: Size) -> Vec<Run> {
        let Schedule { sharers, lanes, .. } = *self.schedule;
        let units = extent.floor_div(lanes);
        let run = |step: i64| {
            let (unit, exists) = k.clamp(&self.sharer + step * sharers, units);
            Run { columns: (0..lanes).map(|lane| &unit * lanes + lane).collect(), exists }
        };
        (0..units.ceil_div(sharers).fixed()).map(run).collect()
    }

    /// The same in every thread of the team.
    fn score<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        team: &Team<'c>,
        runs: &[Run],
        (row, (key, exists)): (&Index, &(Index, Condition)),
        [of_query, of_key]: [&Runs<'c>; 2],
    ) -> Value<'c> {
        let (attention, mut sum) = (self.head.work.attention, number(k, 0.0));
        for (run, of_query, of_key) in izip!(runs, of_query, of_key) {
            let factors = of_query.iter().zip(of_key);
            let new = factors.fold(sum, |sum, (&query, &key)| k.multiply_add(query, key, sum, F32));
            sum = only_if(k, &run.exists, new, sum);
        }
        let product = team.reduce(k, sum, Simple(ScalarOp::AddF, F32));
        let score = self.head.scores(k, &[(row, key)], vec![product])[0];
        let [outside, nothing] =
            [attention.outside.as_float(), f64::NEG_INFINITY].map(|it| number(k, it));
        let score = only_if(k, &attention.band.tests(row, key), score, outside);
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

    /// Merges the teams' maxima, totals and sums, and hands those of each row and column to one thread.
    fn merge<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        running: Running<'c>,
        runs: &[Run],
        thread: &Index,
        store: impl Fn(&mut Kernel<'_, 'c>, [Index; 2], Running<'c>),
    ) {
        let (&Schedule { threads, lanes, queries, .. }, teams) =
            (self.schedule, self.schedule.teams());
        let (width, slots) = (self.head.work.width.fixed(), queries * teams);
        let softmaxes = k.shared("softmaxes", F32, 2 * slots, 1);
        let sums = k.shared("sums", F32, slots * width, 1);
        for (row, own) in running.results.iter().enumerate() {
            let slot = &self.team + row as i64 * teams;
            k.when(&[&self.sharer * -1], |k| {
                k.write(softmaxes, &slot, &[running.maxima[row]]);
                k.write(softmaxes, &(&slot + slots), &[running.totals[row]]);
            });
            for (run, own) in runs.iter().zip(own.chunks(lanes as usize)) {
                k.when(&run.exists, |k| {
                    for (column, &sum) in run.columns.iter().zip(own) {
                        k.write(sums, &(&slot * width + column), &[sum]);
                    }
                });
            }
        }
        k.comment("Merge the softmaxes of the teams.");
        k.barrier();
        k.repeat(div_ceil(queries * width, threads), |k, step| {
            let (number, exists) = k.clamp(step * threads + thread, (queries * width).into());
            let (row, column) = (number.quotient(width), number.remainder(width));
            let (query, is_query) = k.clamp(&self.top + &row, self.head.work.queries);
            k.name(&column, "column");
            k.when(&[exists, is_query].concat(), |k| {
                let start = self.softmax.start(k, 1, 1).into_values();
                let merged = k.fold(teams, start, |k, team, merged| {
                    let slot = &row * teams + team;
                    let places = [
                        (softmaxes, slot.clone()),
                        (softmaxes, &slot + slots),
                        (sums, &slot * width + &column),
                    ];
                    let other: Vec<_> =
                        places.iter().flat_map(|(from, at)| k.read(*from, at, 1)).collect();
                    let mut merged = self.softmax.resume(&merged, 1);
                    merged.absorb(k, &self.softmax.resume(&other, 1));
                    merged.into_values()
                });
                store(k, [query, column.clone()], self.softmax.resume(&merged, 1));
            });
        });
    }
}
