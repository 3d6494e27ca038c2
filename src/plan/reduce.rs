//! Schedules of Reduce in which a team of threads shares each row.

use std::fmt;

use super::context::{Context, power_of_two};
use super::cost::{Usage, tiles};
use super::function::{Function, Member};
use super::map::bytes_per_point;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::size::{Size, div_ceil};
use crate::layout::{COLUMN, Layout, ROW};

/// How much code, by `Nest::size`, unrolling a row may make.
const UNROLLED_SIZE_LIMIT: i64 = 4000;

const THREADS: i64 = 128;
const MOST_THREADS: i64 = 512;

#[derive(Clone, Copy)]
pub struct Schedule {
    /// Whether neighbours in memory are in different rows, as when an outer axis is reduced.
    /// Lanes and neighbouring threads go the way that memory does.
    pub across_rows: bool,
    pub width: i64,
    /// Threads that share a row.
    pub parts: i64,
    /// Such teams in a workgroup.
    pub teams: i64,
    /// How many times a thread advances along its row.
    pub steps: Size,
    /// Whether a thread keeps its share in registers, and so reads it once.
    pub resident: bool,
}

/// Rows and columns.
pub fn domain(f: &Function) -> [Size; 2] {
    [f.main().shape[0], f.main().reduced()[0]]
}

/// The members that have a value for each column.
fn wide(f: &Function) -> Vec<Member> {
    let maps = f.members.iter().filter(|(_, nest)| nest.is_map() && nest.shape.len() == 2);
    maps.chain(f.operations()).cloned().collect()
}

/// So few rows for a thread, of at most `width`, that its values fit shared memory.
fn fitting(cx: Context, f: &Function, width: i64) -> i64 {
    let combiners = f.members.iter().filter_map(|(_, nest)| nest.operation.combined());
    let threads = MOST_THREADS.min(cx.machine.max_threads);
    combiners.fold(width, |width, (combiner, _)| {
        super::scan::rows_that_fit(cx, combiner, threads, width)
    })
}

/// Whether neighbours in memory are in different rows.
pub fn runs_across(cx: Context, f: &Function) -> bool {
    // Each load votes with its size. A sliding window runs along memory both ways, and
    // coalesces across rows.
    let vote = |(tensor, at): (TensorId, &[Index])| {
        let runs_along = |axis: usize| cx.tensors.position(tensor, at).stride(axis).abs() == 1;
        cx.guess.of(cx.tensors[tensor].ty.count()).min(1 << 40)
            * if runs_along(0) { 1 } else { -i64::from(runs_along(1)) }
    };
    f.loads(&wide(f)).map(vote).sum::<i64>() > 0
}

pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
    [0, 1, -1, 2, -2].map(|more| Schedule::choose(cx, f, more)).into()
}

impl Schedule {
    /// The heuristic's, with its threads for a row doubled or halved `more` times.
    pub(super) fn choose(cx: Context, f: &Function, more: i32) -> Schedule {
        let nudged = |parts: i64| if more < 0 { (parts >> -more).max(1) } else { parts << more };
        let ([rows, columns], wide) = (domain(f), wide(f));
        let across_rows = runs_across(cx, f);
        let width = f.width(cx.machine, cx.tensors, &wide);
        let size = |(_, nest): &Member| {
            nest.size() + nest.operation.combined().map_or(0, |it| it.0.body.size())
        };
        let unrolled = UNROLLED_SIZE_LIMIT / wide.iter().map(size).sum::<usize>() as i64;
        let width = if across_rows { fitting(cx, f, width) } else { width };
        let (subgroup, most) = (cx.machine.subgroup_size, MOST_THREADS.min(cx.machine.max_threads));
        let length =
            if columns.is_fixed() { cx.guess.of(columns) } else { cx.guess.of(columns).max(256) };
        if across_rows {
            let width = rows.alignment(width.min(8));
            let units = (cx.guess.of(rows) / width).max(1);
            let wanted = div_ceil(cx.machine.processors * 512, units).min(length / 16);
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
        let (units, rows) = (length / width, cx.guess.of(rows));
        // With many rows each thread can take more, and a subgroup needs no shared memory.
        let share = if rows >= 8 * cx.machine.processors { (32 / width).min(8) } else { 2 };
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

    /// The steps that an Aggregate takes at once. Compilers do not unroll a loop with so much arithmetic,
    /// and among whole steps a combiner's counts are constants.
    pub fn batch(&self) -> i64 {
        if self.resident || self.across_rows || self.steps.is_at_most(4) {
            1
        } else {
            (4 / self.width).max(1)
        }
    }

    /// Of a workgroup's points in one step.
    pub fn layout(&self) -> Layout {
        let (single, Schedule { width, parts, teams, .. }) = (Layout::single(), *self);
        match self.across_rows {
            true => single.repeated(ROW, width).spread(ROW, teams).spread(COLUMN, parts),
            false => single.repeated(COLUMN, width).spread(COLUMN, parts).spread(ROW, teams),
        }
    }

    pub fn usage(&self, cx: Context, f: &Function) -> Usage {
        let ([rows, columns], tile) =
            (domain(f).map(|size| cx.guess.of(size)), self.layout().shape);
        let reductions = f.operations().count();
        let passes = if self.resident { 1.0 } else { reductions as f64 };
        let per_point = bytes_per_point(cx, f, &wide(f), rows as f64 * columns as f64);
        let [subgroups, sharing] =
            [self.teams * self.parts, self.parts].map(|it| div_ceil(it, cx.machine.subgroup_size));
        Usage {
            groups: tiles([rows], [tile[ROW]]),
            steps: passes * tiles([columns], [tile[COLUMN]]),
            // Compilers unroll the loop about so far.
            in_flight: 4.0,
            bytes: (tile[ROW] * tile[COLUMN]) as f64 * per_point,
            // Every subgroup shuffles, and then reads the partial results of all others.
            other_cycles: (reductions as i64 * subgroups * (10 + sharing / 2)) as f64,
            ..Usage::default()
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
