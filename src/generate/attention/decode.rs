//! Decode attention, which has few queries. Tiles would be empty and nothing is reused, so a
//! workgroup streams the keys past its queries, straight from global memory.
//!
//! A team of threads shares the columns of a key. Each team has a softmax of its own keys, and they
//! are merged at the end.

use super::live::{Blocks, bounds};
use super::parts::Part;
use super::scores::Head;
use super::softmax::{Running, Softmax, number, only_if};
use crate::generate::kernel::{Condition, Kernel};
use crate::generate::memory::Buffer;
use crate::generate::site::Site;
use crate::generate::tile::Tile;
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

/// One thread's view of its queries.
struct Queries<'a> {
    head: Head<'a>,
    softmax: Softmax,
    schedule: &'a Schedule,
    /// The first.
    top: Index,
    team: Index,
    sharer: Index,
    thread: Index,
    part: Part,
    /// The last live key, if the mask bounds them.
    last: Option<Index>,
}

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    let work = &*schedule.work;
    super::name_tensors(k, work);
    let [batches, blocks] = schedule.groups();
    let (group, thread) = k.launch(batches * blocks * schedule.parts, schedule.threads);
    let [batch, block, own_part] =
        group.unflatten(&[batches, blocks, schedule.parts]).try_into().expect("there are three");
    let (team, sharer) = (thread.quotient(schedule.sharers), thread.remainder(schedule.sharers));
    k.define(&[(&batch, "batch"), (&team, "team"), (&sharer, "part")]);
    let (head, softmax) = (Head { work, batch: &batch }, Softmax::of(work, false));
    let (top, part) = (block * schedule.queries, Part { number: own_part, count: schedule.parts });
    let mut own = Queries { head, softmax, schedule, top, team, sharer, thread, part, last: None };
    let in_round = schedule.teams() * schedule.keys;
    let all_rounds = work.keys.ceil_div(in_round);
    let rows = if work.bounds.is_some() { schedule.queries } else { 0 };
    let queries: Vec<Index> = (0..rows).map(|row| own.query(k, &row.into())).collect();
    let Some(ends) = bounds(k, &own.head, &queries, &own.thread) else {
        let live = Blocks::all(all_rounds).unmasked(k, f, &own.head, &own.top, in_round);
        let rounds = own.part.share(k, live, all_rounds);
        return attend(k, f, &own, rounds, None);
    };
    let live = Blocks::between(&ends, in_round);
    let active = own.part.active(k, &live);
    own.last = Some(ends[1].clone());
    let has_keys = [&active - &own.part.number - 1];
    if let Some(test) = k.test(&has_keys) {
        k.mark_as_uniform(test);
    }
    k.when(&has_keys, |k| {
        let rounds = own.part.active_share(k, live, all_rounds, &active);
        attend(k, f, &own, rounds, Some(&active));
    });
}

/// Goes through these rounds of keys. If not all parts have any, so many are `active`.
fn attend(
    k: &mut Kernel,
    f: &Function,
    own: &Queries,
    Blocks { first, count: rounds }: Blocks,
    active: Option<&Index>,
) {
    let Queries { schedule, softmax, part, thread, head: Head { batch, .. }, .. } = own;
    let &Work { keys, depth, width, .. } = own.head.work;
    let (rows, lanes, sharers) =
        (schedule.queries, schedule.lanes, Team::new(schedule.layout(), thread));
    let staged = own.last.as_ref().map(|_| own.staged(k));
    let held = own.load(k, "q", (rows, depth), |k, row, columns| match staged {
        Some(buffer) => k.read(buffer, &(row * depth + &columns[0]), lanes),
        None => {
            let query = own.query(k, row);
            own.head.query(k, &query, columns)
        }
    });
    let results = Tile::plain(k, "acc", [rows, own.runs(width) * lanes], F32, lanes).cleared(k);
    let running = softmax.start(k, results, F32);
    let all_rounds = keys.ceil_div(schedule.teams() * schedule.keys);
    k.comment("Each team takes some keys a round: their scores, the softmax so far, their values.");
    k.change_in_rounds((&rounds, all_rounds), &running.arrays(), |k, round| {
        let (round, _) = k.clamp(round + first, all_rounds);
        // Past the last key, the last one stands in.
        let key = |k: &mut Kernel, i: &Index| {
            let number = (&round * schedule.keys + i) * schedule.teams() + &own.team;
            let (key, exists) = k.clamp(number.clone(), keys);
            k.name(&key, "key_number");
            (key, own.last.as_ref().map_or(exists, |last| vec![last - number]))
        };
        let mask =
            |exists: &Condition| if own.last.is_some() { exists.clone() } else { Vec::new() };
        // Zeros for a key that does not exist, since an infinite stand-in would make NaN of no weight.
        let values = own.load(k, "v", (schedule.keys, width), |k, i, columns| {
            let ((key, exists), zero) = (key(k, i), number(k, 0.0));
            own.head
                .value(k, &key, columns, &mask(&exists))
                .into_iter()
                .map(|it| only_if(k, &exists, it, zero))
                .collect()
        });
        let scores = Tile::plain(k, "scores", [rows, schedule.keys], F32, 1);
        k.unroll(schedule.keys, |k, i| {
            let key = key(k, i);
            let elements = own.load(k, "k", (1, depth), |k, _, columns| {
                own.head.key(k, &key.0, columns, &mask(&key.1))
            });
            k.unroll(rows, |k, row| {
                let score = own.score(k, &sharers, (row, &key), [&held, &elements]);
                k.set(scores.array, &(row * schedule.keys + i), score);
            });
        });
        running.advance(k, &scores, &Team::alone());
        scores.each(k, |k, weighted| {
            let ([row, i], weight) = (&weighted.number, k.get(scores.array, &weighted.register));
            running.add(k, (row, weight), 1, |k, cells| {
                values.at(k, [[i.clone(), cells[0].number[1].clone()]].into_iter())
            });
        });
    });

    let storing = part.function(f);
    own.merge(k, &running, thread, |k, [row, column], merged| {
        part.add_sinks(k, &own.head, &|_| row.clone(), &merged);
        if part.count != 1 {
            k.when(&[&column * -1], |k| {
                let statistics = [merged.maxima, merged.totals].map(|it| k.get(it, &0.into()));
                part.report(k, f, [batch, &row], statistics);
                if let Some(active) = active {
                    let at = k.tensors.position(f.results[2], &[(*batch).clone(), row.clone()]);
                    let active = k.index(active);
                    k.when(&[&part.number * -1], |k| k.store(f.results[2], &[at], &[active]));
                }
            });
        }
        let (mut site, result) =
            (Site::new([vec![(*batch).clone(), row, column]]), merged.finish(k));
        site.members.insert(f.members[0].0, vec![k.get(result.array, &0.into())]);
        storing.store(k, &mut site, 3, &[]);
    });
}

impl Queries<'_> {
    /// Of a row. Past the last query, that one stands in.
    fn query(&self, k: &mut Kernel, row: &Index) -> Index {
        k.clamp(&self.top + row, self.head.work.queries).0
    }

    /// The queries in shared memory. Beside few live keys, it would cost much if each team loaded them.
    fn staged<'c>(&self, k: &mut Kernel<'_, 'c>) -> Buffer<'c> {
        let (&Schedule { queries, lanes, threads, .. }, depth) =
            (self.schedule, self.head.work.depth.fixed());
        let buffer = k.shared("queries", F32, queries * depth, lanes.min(k.vector_width(F32)));
        k.repeat(div_ceil(queries * depth / lanes, threads), |k, step| {
            let (run, exists) =
                k.clamp(step * threads + &self.thread, (queries * depth / lanes).into());
            k.when(&exists, |k| {
                let (at, query) = (
                    run.remainder(depth / lanes) * lanes,
                    self.query(k, &run.quotient(depth / lanes)),
                );
                let values =
                    self.head.query(k, &query, &Vec::from_iter((0..lanes).map(|lane| &at + lane)));
                k.write(buffer, &(&run * lanes), &values);
            });
        });
        k.barrier();
        buffer
    }

    /// How many runs of columns a thread has.
    fn runs(&self, extent: Size) -> i64 {
        extent.floor_div(self.schedule.lanes).ceil_div(self.schedule.sharers).fixed()
    }

    fn run(&self, k: &mut Kernel, extent: Size, step: &Index) -> Run {
        let Schedule { sharers, lanes, .. } = *self.schedule;
        let (unit, exists) = k.clamp(step * sharers + &self.sharer, extent.floor_div(lanes));
        Run { columns: (0..lanes).map(|lane| &unit * lanes + lane).collect(), exists }
    }

    /// The thread's runs of so many `lines` with this `extent`, as `elements` gives them.
    fn load<'a, 'c>(
        &self,
        k: &mut Kernel<'a, 'c>,
        name: &'static str,
        (lines, extent): (i64, Size),
        elements: impl Fn(&mut Kernel<'a, 'c>, &Index, &[Index]) -> Vec<Value<'c>>,
    ) -> Tile {
        let (runs, lanes) = (self.runs(extent), self.schedule.lanes);
        let tile = Tile::plain(k, name, [lines, runs * lanes], F32, lanes);
        tile.each_item(k, |k, first| {
            let at = first.quotient(lanes).unflatten(&[lines, runs]);
            let run = self.run(k, extent, &at[1]);
            let values = elements(k, &at[0], &run.columns);
            k.set_all(tile.array, first, &values);
        });
        tile
    }

    /// The same in every thread of the team.
    fn score<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        team: &Team<'c>,
        (row, (key, exists)): (&Index, &(Index, Condition)),
        [queries, of_key]: [&Tile; 2],
    ) -> Value<'c> {
        let (Work { attention, depth, .. }, lanes) = (self.head.work, self.schedule.lanes);
        let (zero, only) = (number(k, 0.0), &Index::from(0));
        let sum = k.variable("sum", F32, zero);
        k.unroll(self.runs(*depth), |k, step| {
            let (run, before) = (self.run(k, *depth, step), k.get(sum, only));
            k.unroll(lanes, |k, lane| {
                let column = step * lanes + lane;
                let factors = [
                    k.get(queries.array, &(row * queries.counts()[1] + &column)),
                    k.get(of_key.array, &column),
                ];
                k.change(sum, only, |k, sum| k.multiply_add(factors[0], factors[1], sum, F32));
            });
            if !run.exists.is_empty() {
                k.change(sum, only, |k, new| only_if(k, &run.exists, new, before));
            }
        });
        let (sum, query) = (k.get(sum, only), self.query(k, row));
        let product = team.reduce(k, sum, Simple(ScalarOp::AddF, F32));
        let score = self.head.scores(k, &[(&query, key)], vec![product])[0];
        let [outside, nothing] =
            [attention.outside.as_float(), f64::NEG_INFINITY].map(|it| number(k, it));
        let score = only_if(k, &attention.band.tests(&query, key), score, outside);
        only_if(k, exists, score, nothing)
    }

    /// Merges the teams' maxima, totals and sums, and hands those of each row and column to one thread.
    fn merge<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        running: &Running,
        thread: &Index,
        store: impl Fn(&mut Kernel<'_, 'c>, [Index; 2], Running),
    ) {
        let (&Schedule { threads, lanes, queries, .. }, teams) =
            (self.schedule, self.schedule.teams());
        let (width, slots) = (self.head.work.width.fixed(), queries * teams);
        let softmaxes = k.shared("softmaxes", F32, 2 * slots, 1);
        let sums = k.shared("sums", F32, slots * width, 1);
        k.unroll(queries, |k, row| {
            let slot = row * teams + &self.team;
            k.when(&[&self.sharer * -1], |k| {
                for (own, start) in [(running.maxima, 0), (running.totals, slots)] {
                    let value = k.get(own, row);
                    k.write(softmaxes, &(&slot + start), &[value]);
                }
            });
            k.unroll(self.runs(width.into()), |k, step| {
                let run = self.run(k, width.into(), step);
                k.when(&run.exists, |k| {
                    k.unroll(lanes, |k, lane| {
                        let own =
                            running.results.at(k, [[row.clone(), step * lanes + lane]].into_iter());
                        k.write(sums, &(&slot * width + &run.columns[0] + lane), &own);
                    });
                });
            });
        });
        k.comment("Merge the softmaxes of the teams.");
        k.barrier();
        k.repeat(div_ceil(queries * width, threads), |k, step| {
            let (number, exists) = k.clamp(step * threads + thread, (queries * width).into());
            let (row, column) = (number.quotient(width), number.remainder(width));
            let (query, is_query) = k.clamp(&self.top + &row, self.head.work.queries);
            k.name(&column, "column");
            k.when(&[exists, is_query].concat(), |k| {
                let result = Tile::plain(k, "merged", [1, 1], F32, 1).cleared(k);
                let merged = self.softmax.start(k, result, F32);
                k.change_in_rounds((&teams.into(), teams.into()), &merged.arrays(), |k, team| {
                    let slot = &row * teams + team;
                    let places = [
                        (softmaxes, slot.clone()),
                        (softmaxes, &slot + slots),
                        (sums, &slot * width + &column),
                    ];
                    let other = places.map(|(from, at)| k.read(from, &at, 1)[0]);
                    merged.absorb(k, other);
                });
                store(k, [query, column.clone()], merged);
            });
        });
    }
}
