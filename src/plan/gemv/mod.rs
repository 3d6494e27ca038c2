//! Schedules of GEMVs. A workgroup streams some rows of the weights past the vector. That, and the weights'
//! scales, it has in shared memory, so it reads next to nothing twice.

mod work;

use std::fmt;
use std::rc::Rc;

use itertools::{Itertools, iproduct};

use super::context::{Context, power_of_two};
use super::cost::{BARRIER_CYCLES, LATENCY, Usage};
use super::function::Function;
use crate::graph::nest::TermId;
use crate::graph::scalar::Element;
use crate::graph::size::{div_ceil, gcd};
use crate::layout::{COLUMN, Layout, ROW};

pub use work::{Matrix, Part, Tail, Work};

/// The weights of one load, however narrow they are.
const MOST_LANES: i64 = 32;

/// The loads that a thread has under way.
const MOST_LOADS: i64 = 12;

/// A vector of more bytes in its sums' type is kept as narrow as it came.
const WIDE_VECTOR_BYTES: i64 = 16 << 10;

/// Workgroups fill the GPU if that makes them read no more than this share beyond the weights.
const CHEAP_OVERHEAD: f64 = 0.07;

/// So many schedules are worth timing.
const TIMED: usize = 6;

#[derive(Clone)]
pub struct Schedule {
    pub work: Rc<Work>,
    /// Whether neighbours in memory are in different rows. Neighbouring threads go the way that memory does.
    pub across_rows: bool,
    /// The rows and the columns of one load.
    pub lanes: [i64; 2],
    /// The threads that share a row, and such teams in a workgroup.
    pub sharers: i64,
    pub teams: i64,
    /// How many rows a thread has, of all matrices together.
    pub height: i64,
    /// It loads so many steps at once.
    pub batch: i64,
    /// The term of the vector that is in shared memory, if that has room, and whether the scales are.
    pub staged_vector: Option<TermId>,
    pub stages_scales: bool,
}

/// The best first. There are none unless the function is GEMVs.
pub fn candidates(cx: Context, f: &Function) -> Vec<Schedule> {
    let Some(work) = Work::of(cx.tensors, f) else { return Vec::new() };
    let (machine, (across_rows, lanes)) = (cx.machine, lanes(cx, &work));
    let steps_of = |sharers: i64| div_ceil(work.columns / lanes[COLUMN], sharers);
    // A shader's compiler takes long over long code.
    let most_weights = if machine.profile.is_some() {
        64
    } else if machine.is_read {
        128
    } else {
        256
    };
    let most_sums = work.parts.iter().map(Part::sums).max().unwrap_or(1);
    let with = |(threads, sharers, height): (i64, i64, i64)| {
        let (teams, loads) = (threads / sharers, height.max(most_sums));
        // Each request must take whole sectors of memory, and most threads must have work.
        let is_one_run = work.columns == lanes[COLUMN];
        let side_by_side = if across_rows || is_one_run { teams } else { sharers };
        let is_busy = sharers * steps_of(sharers) * lanes[COLUMN] * 3 <= work.columns * 4;
        let most = (most_weights / (loads * lanes[ROW] * lanes[COLUMN])).min(MOST_LOADS / loads);
        let is_lean = most >= 1 || height == 1;
        (threads <= machine.max_threads && teams >= 1 && side_by_side >= 2 && is_busy && is_lean)
            .then_some(())?;
        let whole = work.columns / lanes[COLUMN] / sharers;
        let most = most.clamp(1, whole.max(1));
        let batch = (div_ceil(most, 2)..=most).rfind(|it| whole % it == 0).unwrap_or(most);
        let (work, height) = (work.clone(), height * lanes[ROW]);
        let (staged_vector, stages_scales) = (None, false);
        Schedule {
            work,
            across_rows,
            lanes,
            sharers,
            teams,
            height,
            batch,
            staged_vector,
            stages_scales,
        }
        .staging(cx)
    };
    let heights: &[i64] = if across_rows { &[1] } else { &[1, 2, 4, 8] };
    let all =
        iproduct!([128, 256], (0..=8).map(|it| 1 << it), heights.iter().copied()).filter_map(with);
    // What a workgroup reads beside its weights takes the caches from others.
    let cost = |it: &Schedule| it.usage(cx).cycles(machine) * (1.0 + 2.0 * it.overhead(cx));
    let fills = |it: &Schedule| {
        10 * it.all_groups() >= 9 * machine.processors && it.overhead(cx) <= CHEAP_OVERHEAD
    };
    let ranked = all.map(|it| ((!fills(&it), cost(&it) as u64), it)).sorted_by_key(|it| it.0);
    let distinct = ranked.map(|it| it.1).unique_by(Schedule::to_string);
    distinct.take(if cx.is_exhaustive { usize::MAX } else { TIMED }).collect()
}

/// Whether the widest loads run across the rows, and their rows and columns.
fn lanes(cx: Context, work: &Work) -> (bool, [i64; 2]) {
    let widest = |matrix: &Matrix, axis: usize, most: i64| {
        let vector = cx.machine.vector_width(cx.tensors[matrix.tensor].ty.element);
        let counts = (0..=most.ilog2()).rev().map(|it| 1 << it);
        let mut spans = counts.filter_map(|count| Some((count, matrix.span(axis, count)?)));
        spans.find(|&(count, span)| span <= vector.min(count)).unwrap_or((1, 1))
    };
    let least = |axis: usize, most: i64| work.matrices().map(|it| widest(it, axis, most)).min();
    let (columns, span) = least(COLUMN, MOST_LANES).unwrap_or((1, 1));
    let rows = least(ROW, MOST_LANES / columns).filter(|_| span == 1).map_or(1, |it| it.0);
    (rows > 1, [rows, columns])
}

impl Schedule {
    pub fn threads(&self) -> i64 {
        self.sharers * self.teams
    }

    pub fn layout(&self) -> Layout {
        match self.across_rows {
            true => Layout::single().spread(ROW, self.teams).spread(COLUMN, self.sharers),
            false => Layout::single().spread(COLUMN, self.sharers).spread(ROW, self.teams),
        }
    }

    /// A thread's units of a part.
    pub fn units(&self, part: &Part) -> i64 {
        let wanted = if self.across_rows { self.height } else { self.height / part.sums() };
        gcd(power_of_two(wanted + 1) / 2, part.units)
    }

    pub fn groups(&self, part: &Part) -> i64 {
        div_ceil(part.units, self.teams * self.units(part))
    }

    pub fn all_groups(&self) -> i64 {
        self.work.parts.iter().map(|it| self.groups(it)).sum()
    }

    /// Of a matrix, those that several threads would load.
    pub fn scales<'m>(&self, matrix: &'m Matrix) -> impl Iterator<Item = (TermId, i64)> + use<'m> {
        let (columns, is_staged) = (self.lanes[COLUMN], self.stages_scales);
        matrix
            .scales
            .iter()
            .copied()
            .filter(move |it| is_staged && it.1 > columns && it.1 % columns == 0)
    }

    /// With as much in shared memory as fits, unless not even its sums do.
    fn staging(self, cx: Context) -> Option<Schedule> {
        let Work { vector, columns, .. } = &*self.work;
        let is_short = columns * vector.element().bytes() as i64 <= WIDE_VECTOR_BYTES;
        let term = if is_short { vector.root() } else { self.work.narrow_vector() };
        let choices = [(Some(term), true), (Some(term), false), (None, true), (None, false)];
        let with = |(staged_vector, stages_scales)| Schedule {
            staged_vector,
            stages_scales,
            ..self.clone()
        };
        choices.into_iter().map(with).find(|it| it.shared_bytes(cx) <= cx.machine.max_shared_bytes)
    }

    /// A shader may hold any element in a word, and shuffle through a word for each thread.
    fn shared_bytes(&self, cx: Context) -> i64 {
        let least = if cx.machine.profile.is_some() { 4 } else { 1 };
        let buffer = |element: Element, count: i64| count * element.bytes().max(least) as i64 + 128;
        let Work { vector, columns, parts, tables, scalars } = &*self.work;
        let of_part = |part: &Part| {
            let rows = self.teams * self.units(part) * part.twins.count();
            let tiles = part.matrices.iter().flat_map(|matrix| {
                self.scales(matrix)
                    .map(|(term, group)| buffer(matrix.nest.terms[term].1, rows * columns / group))
            });
            tiles.sum::<i64>()
                + buffer(Element::F32, rows * part.matrices.len() as i64 * self.subgroups(cx))
        };
        let table = |&id: &_| buffer(cx.tensors[id].ty.element, cx.tensors[id].ty.count().fixed());
        self.staged_vector.map_or(0, |it| buffer(vector.terms[it].1, *columns))
            + parts.iter().map(of_part).sum::<i64>()
            + tables.iter().map(table).sum::<i64>()
            + scalars.len() as i64 * buffer(Element::F64, self.threads() / cx.machine.subgroup_size)
            + buffer(Element::F64, self.threads())
    }

    /// How many subgroups share a row.
    fn subgroups(&self, cx: Context) -> i64 {
        let spread = if self.across_rows { self.threads() } else { self.sharers };
        div_ceil(spread, cx.machine.subgroup_size).min(self.sharers)
    }

    fn weight_bytes(&self, cx: Context) -> f64 {
        let bytes = |it: &Matrix| {
            let element = cx.tensors[it.tensor].ty.element.bytes() as f64;
            let packed =
                (0..2).map(|axis| it.span(axis, self.lanes[axis]).unwrap_or(self.lanes[axis]));
            let share =
                packed.product::<i64>() as f64 / (self.lanes[ROW] * self.lanes[COLUMN]) as f64;
            it.nest.count().fixed() as f64 * element * share
        };
        self.work.matrices().map(bytes).sum()
    }

    /// The bytes of vectors and scales that are read again, for each of the weights.
    fn overhead(&self, cx: Context) -> f64 {
        let (vector, groups) = (&self.work.vector, self.all_groups());
        let readers = if self.staged_vector.is_some() { 1 } else { self.teams };
        let repeats_scales =
            !self.stages_scales && self.work.matrices().any(|it| !it.scales.is_empty());
        let loaded =
            cx.bytes(vector.loads().map(|it| it.0).unique()).min(16.0 * self.work.columns as f64);
        (groups * readers) as f64 * loaded / self.weight_bytes(cx)
            + if repeats_scales { 0.1 } else { 0.0 }
    }

    pub fn usage(&self, cx: Context) -> Usage {
        let Work { columns, parts, scalars, .. } = &*self.work;
        let groups = self.all_groups() as f64;
        let steps = div_ceil(columns / self.lanes[COLUMN], self.sharers) as f64;
        let sums = parts.iter().map(|it| self.units(it) * it.sums()).max().unwrap_or(1);
        let size = self.work.matrices().map(|it| it.nest.terms.len()).max().unwrap_or(1) as f64;
        let in_step = (self.lanes[COLUMN] as f64) * (sums as f64 * (0.5 + size / 2.0) + 0.5) + 8.0;
        let merging = (sums * 2 * i64::from(self.sharers.min(32).ilog2()) + 60) as f64;
        let reductions = scalars.iter().filter(|it| !it.1.is_map()).count() as f64;
        let (bytes, subgroups) = (self.weight_bytes(cx), (self.threads() / 32) as f64);
        Usage {
            groups,
            threads: self.threads(),
            shared_bytes: self.shared_bytes(cx),
            registers: 32 + sums + 4 * self.batch * sums / self.lanes[ROW],
            steps,
            in_flight: self.batch as f64,
            instructions: subgroups * (in_step + merging / steps),
            shared_traffic: (self.threads() * self.lanes[COLUMN] * 4) as f64,
            bytes: bytes * (1.0 + self.overhead(cx)) / groups / steps,
            other_cycles: LATENCY / 2.0 + (2.0 + reductions) * BARRIER_CYCLES,
            memory_bytes: bytes,
            ..Usage::default()
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { sharers, teams, height, lanes, across_rows, .. } = self;
        let (width, direction) =
            (lanes[ROW] * lanes[COLUMN], if *across_rows { "across" } else { "along" });
        write!(
            f,
            "reduce, GEMV of {teams}x{height} rows, {sharers} threads a row, {width} wide {direction} rows"
        )
    }
}
