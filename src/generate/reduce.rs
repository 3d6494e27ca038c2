//! The reduce generator: reductions of rows, with what comes before and after them. Softmax, the
//! norms, pools and depthwise convolutions are all this.

use std::fmt;

use either::Either;

use super::function::Function;
use super::kernel::{Condition, Kernel};
use super::memory::Buffer;
use super::site::Site;
use super::summand::{Summand, name_of};
use super::window;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;

/// How much code, by `Nest::size`, unrolling a row may make.
const UNROLLED_SIZE_LIMIT: i64 = 4000;

const THREADS: i64 = 128;
const MOST_THREADS: i64 = 512;

#[derive(Clone, Copy)]
struct Schedule {
    /// Whether neighbours in memory are in different rows, as when an outer axis is reduced.
    /// Lanes and neighbouring threads go the way that memory does.
    across_rows: bool,
    width: i64,
    /// Threads that share a row.
    parts: i64,
    /// Such teams in a workgroup.
    teams: i64,
    /// How many times a thread advances along its row.
    steps: Size,
    /// Whether a thread keeps its share in registers, and so reads it once.
    resident: bool,
}

fn power_of_two(at_least: i64) -> i64 {
    (at_least.clamp(1, 1 << 40) as u64).next_power_of_two() as i64
}

impl Schedule {
    /// The heuristic's, with its threads for a row doubled or halved `more` times.
    fn choose(k: &Kernel, f: &Function, [rows, columns]: [Size; 2], more: i32) -> Schedule {
        let nudged = |parts: i64| if more < 0 { (parts >> -more).max(1) } else { parts << more };
        let mut wide = f.members.clone();
        wide.retain(|(_, nest)| nest.extents().len() == 2);
        // Each load votes with its size. A sliding window runs along memory both ways, and
        // coalesces across rows.
        let vote = |(tensor, at): (TensorId, &[Index])| {
            let runs_along = |axis: usize| k.tensors.position(tensor, at).stride(axis).abs() == 1;
            k.tensors[tensor].ty.count().typical().min(1 << 40)
                * if runs_along(0) { 1 } else { -i64::from(runs_along(1)) }
        };
        let (across_rows, width) = (f.loads(&wide).map(vote).sum::<i64>() > 0, f.width(k, &wide));
        let unrolled =
            UNROLLED_SIZE_LIMIT / wide.iter().map(|(_, nest)| nest.size() as i64).sum::<i64>();
        let (subgroup, most) = (k.machine.subgroup_size, MOST_THREADS.min(k.machine.max_threads));
        let length =
            if columns.is_fixed() { columns.typical() } else { columns.typical().max(256) };
        if across_rows {
            let width = rows.alignment(width.min(8));
            let units = rows.typical() / width;
            let wanted = div_ceil(k.machine.processors * 512, units).min(length / 16);
            let most = most / power_of_two(units).min(8);
            let parts = nudged(power_of_two(wanted).min(most)).min(most).min(power_of_two(length));
            let teams =
                (THREADS / parts).max(8).min(power_of_two(units)).max(div_ceil(subgroup, parts));
            let steps = columns.ceil_div(parts);
            return Schedule {
                across_rows,
                width,
                parts,
                teams,
                steps,
                resident: steps.is_at_most(32.min(unrolled.min(80) / width)) && steps.is_fixed(),
            };
        }
        let width = columns.alignment(width);
        let (units, rows) = (length / width, rows.typical());
        // With many rows each thread can take more, and a subgroup needs no shared memory.
        let share = if rows >= 8 * k.machine.processors { (32 / width).min(8) } else { 2 };
        let parts = power_of_two(div_ceil(units, share)).max(power_of_two(units).min(8)).min(most);
        let parts = nudged(parts).min(most).min(power_of_two(units));
        let teams = (THREADS / parts).min(power_of_two(rows)).max(div_ceil(subgroup, parts));
        let steps = columns.ceil_div(width * parts);
        Schedule {
            across_rows,
            width,
            parts,
            teams,
            steps,
            resident: steps.is_at_most(unrolled.min(32) / width) && steps.is_fixed(),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.across_rows { "across" } else { "along" };
        let plural = if self.parts == 1 { "" } else { "s" };
        let kept = if self.resident { "in registers" } else { "streamed" };
        write!(
            f,
            "reduce, {} thread{plural} a row, {} wide {direction} rows, {kept}",
            self.parts, self.width
        )
    }
}

/// Returns the schedule, for people.
pub fn generate(k: &mut Kernel, f: &Function, rows: Size, columns: Size) -> String {
    let teams = [0, 1, -1, 2, -2].map(|more| Schedule::choose(k, f, [rows, columns], more));
    let windows = window::Schedule::candidates(k, f, rows, columns);
    // A row that needs several threads has too few neighbours to give one thread several.
    let first = windows.first().filter(|it| it.is_good && teams[0].parts == 1).copied();
    let candidates = (first.into_iter().map(Either::Left))
        .chain(teams.map(Either::Right))
        .chain(windows.into_iter().map(Either::Left));
    let shape = k.pick(candidates.collect());
    match shape {
        Either::Right(schedule) => in_teams(k, f, schedule, [rows, columns]),
        Either::Left(schedule) => window::generate(k, f, schedule, [rows, columns]),
    }
    shape.to_string()
}

fn in_teams(k: &mut Kernel, f: &Function, schedule: Schedule, [rows, columns]: [Size; 2]) {
    let Schedule { across_rows, width, parts, teams, .. } = schedule;
    let row_lanes = if across_rows { width } else { 1 };
    let (group, thread) = k.launch(rows.ceil_div(row_lanes * teams), teams * parts);
    let (team, part) = match across_rows {
        true => (thread.remainder(teams), thread.quotient(teams)),
        false => (thread.quotient(parts), thread.remainder(parts)),
    };
    // Threads past the last row stay, for the shuffles and barriers.
    let (unit, mask) = k.clamp(group * teams + &team, rows.floor_div(row_lanes));
    k.define(&[(&team, "team"), (&part, "part"), (&unit, "row")]);
    let row = Site { mask, ..Site::new((0..row_lanes).map(|lane| vec![&unit * row_lanes + lane])) };
    let mut rows =
        Rows { f, schedule, columns, team, part, row, resident: Vec::new(), exchange: None };
    if schedule.resident {
        rows.resident = (0..schedule.steps.fixed()).map(|step| rows.site(k, step.into())).collect();
    }

    for (id, nest) in f.members.iter().filter(|(_, nest)| nest.shape.len() == 1) {
        match &nest.reduction {
            Some(_) => {
                let values = rows.reduce(k, nest);
                rows.row.members.insert(*id, values);
            }
            None => f.compute(k, &mut rows.row, *id),
        }
    }
    let first_of_team = [&rows.row.mask[..], &[&rows.part * -1]].concat();
    f.store(k, &mut rows.row, 1, &first_of_team);
    if f.stores.iter().any(|store| k.tensors.shape(store.member).len() == 2) {
        rows.sweep(k, Vec::new(), |k, site, _, _| {
            f.store(k, site, 2, &site.mask.clone());
            Vec::new()
        });
    }
}

/// One thread's view of its rows.
struct Rows<'f, 'c> {
    f: &'f Function,
    schedule: Schedule,
    columns: Size,
    team: Index,
    part: Index,
    /// Holds the values that are one to a row.
    row: Site<'c>,
    /// The thread's sites, each with the condition that its column exists.
    resident: Vec<(Site<'c>, Condition)>,
    /// The shared memory of the reduction before.
    exchange: Option<Buffer<'c>>,
}

impl<'c> Rows<'_, 'c> {
    fn site(&self, k: &mut Kernel<'_, 'c>, step: Index) -> (Site<'c>, Condition) {
        let lanes = if self.schedule.across_rows { 1 } else { self.schedule.width };
        let (unit, inside) =
            k.clamp(step * self.schedule.parts + &self.part, self.columns.floor_div(lanes));
        k.name(&unit, "column");
        let unit = &unit;
        let points =
            self.row.points.iter().flat_map(|row| {
                (0..lanes).map(move |lane| vec![row[0].clone(), unit * lanes + lane])
            });
        (Site { mask: [&self.row.mask[..], &inside].concat(), ..Site::new(points) }, inside)
    }

    /// Visits the thread's share of its rows, carrying values along.
    fn sweep(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        mut carried: Vec<Value<'c>>,
        visit: impl Fn(&mut Kernel<'_, 'c>, &mut Site<'c>, &Condition, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let width = self.schedule.width as usize;
        let spread = |values: &Vec<Value<'c>>| values.iter().copied().cycle().take(width).collect();
        let known: Vec<_> =
            self.row.members.iter().map(|(id, values)| (*id, spread(values))).collect();
        if !self.schedule.resident {
            return k.fold(self.schedule.steps, carried, |k, step, carried| {
                let (mut site, inside) = self.site(k, step);
                site.members.extend(known);
                visit(k, &mut site, &inside, carried)
            });
        }
        for (site, inside) in &mut self.resident {
            site.members.extend(known.iter().cloned());
            carried = visit(k, site, inside, carried);
        }
        carried
    }

    /// The reduction of each of the thread's rows, known to every thread of the team.
    fn reduce(&mut self, k: &mut Kernel<'_, 'c>, nest: &Nest) -> Vec<Value<'c>> {
        let (f, element, summand) = (self.f, nest.element(), Summand::of(nest));
        let (combiner, identity) = (summand.combiner, summand.identity(k));
        let partial =
            self.sweep(k, vec![identity; self.row.points.len()], |k, site, inside, before| {
                f.prepare(k, site, nest);
                let factors = summand.factors(k, site);
                let mut after = before.clone();
                for lane in 0..site.points.len() {
                    let sum = &mut after[lane % before.len()];
                    let new = summand.add(k, *sum, &factors, lane);
                    let is_final = inside.is_empty() || site.points.len() > before.len();
                    *sum = if is_final { k.update(*sum, new, name_of(combiner)) } else { new };
                }
                let Some(test) = k.test(inside) else { return after };
                after
                    .iter()
                    .zip(before)
                    .map(|(&new, old)| {
                        let chosen = k.apply(ScalarOp::Select, &[test, new, old], element);
                        k.update(old, chosen, name_of(combiner))
                    })
                    .collect()
            });
        self.combine(k, partial, combiner, element)
    }

    /// Combines a team's values: by shuffles within a subgroup, then through shared memory.
    fn combine(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        mut values: Vec<Value<'c>>,
        combiner: ScalarOp,
        element: Element,
    ) -> Vec<Value<'c>> {
        let Schedule { across_rows, parts, teams, .. } = self.schedule;
        let stride = if across_rows { teams } else { 1 };
        let together = (k.machine.subgroup_size / stride).clamp(1, parts);
        for bit in 0..together.ilog2() {
            for value in &mut values {
                let other = k.shuffle(*value, element, stride << bit);
                let both = k.apply(combiner, &[*value, other], element);
                *value = k.update(*value, both, name_of(combiner));
            }
        }
        let (subgroups, lanes) = (parts / together, values.len() as i64);
        if subgroups == 1 {
            return values;
        }

        let buffer = k.shared("partials", element, lanes * subgroups * teams, 1);
        let slot = |lane: i64, subgroup: Index| (subgroup + lane * subgroups) * teams + &self.team;
        k.when(&[self.part.remainder(together) * -1], |k| {
            for (lane, &value) in (0..).zip(&values) {
                k.write(buffer, &slot(lane, self.part.quotient(together)), &[value]);
            }
        });
        k.comment("Combine the partial results of the subgroups that share a row.");
        k.barrier();
        if let Some(previous) = self.exchange.replace(buffer) {
            k.release(previous);
        }
        let total = |lane: i64| {
            let first = k.read(buffer, &slot(lane, 0.into()), 1)[0];
            k.name_value(first, name_of(combiner));
            (1..subgroups).fold(first, |total, subgroup| {
                let other = k.read(buffer, &slot(lane, subgroup.into()), 1)[0];
                k.name_value(other, "other");
                let both = k.apply(combiner, &[total, other], element);
                k.update(total, both, name_of(combiner))
            })
        };
        (0..lanes).map(total).collect()
    }
}
