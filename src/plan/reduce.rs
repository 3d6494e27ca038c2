//! Schedules of Reduce in which a team of threads shares each row.

use std::fmt;

use super::context::{Context, power_of_two};
use super::cost::{BARRIER_CYCLES, Usage, tiles};
use super::function::{Function, Member};
use super::map::bytes_per_point;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::operation::Kind;
use crate::graph::scalar::ElementExt;
use crate::graph::size::{Size, div_ceil};
use crate::layout::{COLUMN, Layout, ROW};

/// How much code, by `Nest::size`, unrolling a row may make.
const UNROLLED_SIZE_LIMIT: i64 = 4000;

const THREADS: i64 = 128;
const MOST_THREADS: i64 = 512;

/// A thread that streams its row loads so many steps at once that a processor waits for these bytes,
/// unless that would make more code than this.
const BYTES_IN_FLIGHT: i64 = 48 << 10;
const BATCH_SIZE_LIMIT: i64 = 384;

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
    /// Otherwise it loads so many steps at once.
    pub batch: i64,
}

/// Rows and columns.
pub fn domain(f: &Function) -> [Size; 2] {
    [f.main().shape[0], f.main().reduced()[0]]
}

/// Whether each member runs over those, or only the rows, and reads the others at its own point.
pub fn is_rows(f: &Function) -> bool {
    let ([rows], [columns]) = (&f.main().shape[..], f.main().reduced()) else { return false };
    f.members.iter().all(|(_, nest)| {
        let (extents, loops) = (nest.extents(), Index::loops(&nest.extents()));
        let mut members = nest.loads().filter(|(id, _)| f.nest(*id).is_some());
        (extents == [*rows, *columns] || extents == [*rows])
            && matches!(nest.operation.kind(), Kind::Map | Kind::Reduce)
            && members.all(|(_, at)| loops.starts_with(at))
    }) && (f
        .members
        .iter()
        .filter(|(_, nest)| !nest.is_map())
        .all(|(_, nest)| nest.shape.len() == 1))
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
        let (position, may_be_packed) =
            (cx.tensors.position(tensor, at), !cx.tensors[tensor].ty.element.is_float());
        let step = if may_be_packed { Index::pace } else { Index::stride };
        let runs_along = |axis: usize| step(&position, axis).abs() == 1;
        cx.guess.of(cx.tensors[tensor].ty.count()).min(1 << 40)
            * if runs_along(0) { 1 } else { -i64::from(runs_along(1)) }
    };
    f.loads(&wide(f)).map(vote).sum::<i64>() > 0
}

/// How often a row that is streamed is gone through.
fn passes(cx: Context, f: &Function) -> usize {
    let stores = f.stores.iter().any(|it| cx.tensors.shape(it.member).len() == 2);
    f.operations().count() + usize::from(stores)
}

pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
    let nudges = [0, 1, -1, 2, -2, 3, -3].into_iter().take(if cx.is_exhaustive { 7 } else { 5 });
    let across_rows = runs_across(cx, f);
    nudges.map(|more| Schedule::choose(cx, f, across_rows, more)).collect()
}

impl Schedule {
    /// The heuristic's, with its threads for a row doubled or halved `more` times.
    pub(super) fn choose(cx: Context, f: &Function, across_rows: bool, more: i32) -> Schedule {
        let nudged = |parts: i64| if more < 0 { (parts >> -more).max(1) } else { parts << more };
        let ([rows, columns], wide) = (domain(f), wide(f));
        let width = f.width(cx.machine, cx.tensors, &wide);
        let size = |(_, nest): &Member| {
            nest.size() + nest.operation.combined().map_or(0, |it| it.0.body.size())
        };
        let (size, widest) = (wide.iter().map(size).sum::<usize>() as i64, width);
        let unrolled = UNROLLED_SIZE_LIMIT / size;
        let width = if across_rows { fitting(cx, f, width) } else { width };
        let (subgroup, most) = (cx.machine.subgroup_size, MOST_THREADS.min(cx.machine.max_threads));
        let bound = cx.guess.bound(columns);
        let length = bound.unwrap_or(cx.guess.of(columns).max(256));
        let bound = bound.filter(|_| columns.is_fixed() || passes(cx, f) > 1);
        // A guard may bound a dynamic row, which then has as many steps as the longest.
        let with = |width: i64, parts: i64, teams: i64, most_held: i64, may_batch: bool| {
            let in_step = if across_rows { parts } else { parts * width };
            let held = bound.map(|it| div_ceil(it, in_step)).filter(|&it| it <= most_held);
            let threads = cx.guess.of(rows).saturating_mul(in_step) / width / cx.machine.processors;
            let bytes =
                cx.machine.vector_bytes * width / widest * threads.clamp(MOST_THREADS, 1536);
            let small = if may_batch { BATCH_SIZE_LIMIT / size / width } else { 1 };
            let batch = div_ceil(BYTES_IN_FLIGHT, bytes.max(1))
                .min(small)
                .min(length / in_step)
                .clamp(1, 8);
            Schedule {
                across_rows,
                width,
                parts,
                teams: teams.max(div_ceil(subgroup, parts)),
                steps: held.map_or(columns.ceil_div(in_step), Size::from),
                resident: held.is_some(),
                batch: 1 << batch.ilog2(),
            }
        };
        if across_rows {
            let width = rows.alignment(width.min(8));
            let units = (cx.guess.of(rows) / width).max(1);
            // A thread takes 16 columns or more, unless so few threads would only wait for memory.
            let share = if units * length < 2048 * cx.machine.processors { 4 } else { 16 };
            let wanted = div_ceil(cx.machine.processors * 512, units).min(length / share);
            // Narrower workgroups fill the GPU, as long as they take whole lines of its memory.
            let is_narrow = units < 8 * cx.machine.processors && width > 1 && length >= 1024;
            let side_by_side = if is_narrow { 4 } else { 8 };
            let most = most / power_of_two(units).min(side_by_side);
            let parts = nudged(power_of_two(wanted).min(most)).min(most).min(power_of_two(length));
            let teams = (THREADS / parts).max(side_by_side).min(power_of_two(units));
            let is_plain = f.operations().all(|(_, nest)| nest.reduction().is_some());
            return with(width, parts, teams, 32.min(unrolled.min(80) / width), is_plain);
        }
        let width = columns.alignment(width);
        let (units, rows) = (length / width, cx.guess.of(rows));
        // With many rows each thread can take more, and a subgroup needs no shared memory.
        let share = if rows >= 8 * cx.machine.processors { (32 / width).min(8) } else { 2 };
        let parts = power_of_two(div_ceil(units, share)).max(power_of_two(units).min(8)).min(most);
        let parts = nudged(parts).min(most).min(power_of_two(units));
        let teams = (THREADS / parts).min(power_of_two(rows));
        with(width, parts, teams, unrolled.min(32) / width, true)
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
        let (reductions, wide, threads) =
            (f.operations().count(), wide(f), self.teams * self.parts);
        let (passes, steps, at_once) = match self.resident {
            true => (1.0, self.steps.fixed() as f64, self.steps.fixed()),
            false => {
                let steps = tiles([columns], [tile[COLUMN]]);
                let batch = if steps < self.batch as f64 { 1 } else { self.batch };
                (passes(cx, f) as f64, steps, batch)
            }
        };
        let (points, per_step) = (rows as f64 * columns as f64, (tile[ROW] * tile[COLUMN]) as f64);
        let per_point = bytes_per_point(cx, f, &wide, points);
        let loads = f.loads(&wide).count() as f64;
        let size = wide.iter().map(|(_, nest)| nest.size()).sum::<usize>() as f64;
        let [subgroups, sharing] = [threads, self.parts].map(|it| div_ceil(it, 32));
        // Every subgroup shuffles, and then reads the partial results of all others.
        let lanes = if self.across_rows { self.width } else { 1 };
        let merging = (reductions as i64 * lanes * (10 + 2 * sharing) + 20) as f64;
        let again = (passes - 1.0) / 2.0;
        Usage {
            groups: tiles([rows], [tile[ROW]]),
            threads,
            registers: 24 + at_once * self.width,
            steps: passes * steps,
            in_flight: at_once as f64,
            instructions: (per_step * size * (1.0 + again) / 64.0
                + subgroups as f64 * merging / steps)
                / passes
                + subgroups as f64 * (4.0 + 4.0 * loads),
            bytes: per_step * per_point * (1.0 + again) / passes,
            other_cycles: if sharing > 1 { reductions as f64 * BARRIER_CYCLES } else { 0.0 },
            // Some of what is read again has left the caches.
            memory_bytes: cx
                .bytes(f.args.iter().chain(&f.results).copied())
                .min(points * per_point)
                * (1.0 + again / 2.0),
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
