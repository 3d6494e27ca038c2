//! Schedules of Scan. A team of threads goes along a row a tile at a time, and carries the total on.
//!
//! A few long rows are cut into chunks. One launch finds each chunk's total. In a second, each team
//! combines the totals before its chunk, and scans on from there. No workgroup waits for another.

use std::fmt;

use super::context::{Context, Guess, power_of_two};
use super::cost::{BARRIER_CYCLES, Usage, tiles};
use super::function::Function;
use super::map::bytes_per_point;
use super::rows::Rows;
use super::split::Stage;
use crate::graph::combiner::Combiner;
use crate::graph::size::{Size, div_ceil};
use crate::graph::{Definition, TensorId, TensorType, Tensors};
use crate::target::Machine;

const THREADS: i64 = 128;
const MOST_THREADS: i64 = 256;

/// Every thread reads the total of each subgroup that shares its row.
const MOST_SUBGROUPS: i64 = 8;

/// How much code, by `Nest::size`, a thread's elements of a tile may make.
const UNROLLED_SIZE_LIMIT: i64 = 4000;

#[derive(Clone)]
pub struct Schedule {
    /// Whether neighbours in memory are in different rows. Lanes and neighbouring threads go that way.
    pub across_rows: bool,
    pub width: i64,
    /// A thread's neighbouring columns of a tile.
    pub depth: i64,
    /// Threads that share a row, and such teams in a workgroup.
    pub parts: i64,
    pub teams: i64,
    /// Tiles in a chunk, and chunks in a row.
    pub steps: Size,
    pub chunks: Size,
    pub pass: Pass,
}

/// Totals are a tensor of chunks by rows for each of the combiner's values.
#[derive(Clone)]
pub enum Pass {
    Whole,
    FindsTotals(Vec<TensorId>),
    StartsFromTotals(Vec<TensorId>),
}

pub fn combiner(f: &Function) -> &Combiner {
    f.main().operation.combined().expect("it is a scan").0
}

/// At most `width` rows for each of so many threads, so that their values fit shared memory.
pub fn rows_that_fit(cx: Context, combiner: &Combiner, threads: i64, mut width: i64) -> i64 {
    // A shader may hold any element in a word, and shuffles through one more.
    let bytes: usize = combiner.elements().iter().map(|it| it.bytes().max(4)).sum();
    while width > 1 && threads * (width * bytes as i64 + 4) > cx.machine.max_shared_bytes {
        width /= 2;
    }
    width
}

impl Schedule {
    pub fn whole(cx: Context, f: &Function) -> Schedule {
        let (rows, subgroup) = (Rows::of(f.main()), cx.machine.subgroup_size);
        let most = MOST_THREADS.min(cx.machine.max_threads).min(MOST_SUBGROUPS * subgroup);
        let size = f.members.iter().map(|(_, nest)| nest.size()).sum::<usize>()
            + 2 * combiner(f).body.size();
        let unrolled = (power_of_two(UNROLLED_SIZE_LIMIT / size as i64 + 1) / 2).max(1);
        let widest = f.width(cx.machine, cx.tensors, &f.members).min(8).min(unrolled);
        let (across_rows, guessed) = (rows.neighbours() != 1, cx.guess.of(rows.length));
        let length = if rows.length.is_fixed() { guessed } else { guessed.max(256) };

        let (width, depth, parts, units);
        if across_rows {
            width =
                rows.neighbours().alignment(rows_that_fit(cx, combiner(f), most, widest.min(4)));
            (units, depth) = (
                cx.guess.of(rows.count()) / width,
                (unrolled / width).min(4).min(power_of_two(length)),
            );
            let side_by_side = power_of_two(cx.guess.of(rows.neighbours()) / width).min(subgroup);
            let wanted =
                div_ceil(cx.machine.processors * 512, units.max(1)).min(div_ceil(length, depth));
            parts = power_of_two(wanted).min(most / side_by_side);
        } else {
            (width, units) = (rows.length.alignment(widest), cx.guess.of(rows.count()));
            // One access a thread keeps a subgroup's accesses side by side.
            depth = unrolled.min(4).min(power_of_two(length)).max(width);
            // With many rows, a subgroup for each needs no shared memory.
            let most = if units >= 32 * cx.machine.processors { subgroup } else { most };
            parts = power_of_two(div_ceil(length, depth)).min(most);
        }
        let threads = if across_rows { (parts * subgroup).max(THREADS) } else { THREADS };
        let teams =
            (threads.min(most) / parts).min(power_of_two(units)).max(div_ceil(subgroup, parts));
        let steps = rows.length.ceil_div(parts * depth);
        Schedule {
            across_rows,
            width,
            depth,
            parts,
            teams,
            steps,
            chunks: 1.into(),
            pass: Pass::Whole,
        }
    }

    /// The rows of a thread.
    pub fn lanes(&self) -> i64 {
        if self.across_rows { self.width } else { 1 }
    }

    pub fn tile(&self) -> i64 {
        self.parts * self.depth
    }

    pub fn usage(&self, cx: Context, f: &Function) -> Usage {
        let (rows, height) = (Rows::of(f.main()), self.teams * self.lanes());
        let [count, length, chunks, steps] =
            [rows.count(), rows.length, self.chunks, self.steps].map(|it| cx.guess.of(it));
        let before = if let Pass::StartsFromTotals(_) = self.pass {
            tiles([chunks], [self.tile()])
        } else {
            0.0
        };
        Usage {
            groups: tiles([count], [height]) * chunks as f64,
            steps: steps as f64 + before,
            bytes: (height * self.tile()) as f64
                * bytes_per_point(cx, f, &f.members, count as f64 * length as f64),
            held_cycles: 4.0 * BARRIER_CYCLES,
            ..Usage::default()
        }
    }
}

/// The two launches, if there are too few rows to fill the machine.
pub fn split(
    machine: &Machine,
    tensors: &mut Tensors,
    guess: Guess,
    f: &Function,
) -> Option<Vec<Stage>> {
    let (whole, rows) =
        (Schedule::whole(Context::new(machine, tensors, guess), f), Rows::of(f.main()));
    let groups = div_ceil(guess.of(rows.count()), whole.teams * whole.lanes());
    // With no more chunks than a chunk has elements, reading their totals at most doubles the work.
    let wanted = div_ceil(8 * machine.processors, groups).min(guess.of(rows.length).isqrt());
    (wanted > 1 && guess.of(whole.steps) > 1).then_some(())?;
    let steps = rows.length.ceil_div(wanted * whole.tile()).extent();
    let chunks = rows.length.ceil_div(steps * whole.tile()).extent();
    let scratch = |element| {
        tensors.add(
            TensorType { element, shape: vec![chunks, rows.count()] },
            Definition::Given,
            Vec::new(),
        )
    };
    let totals: Vec<TensorId> = combiner(f).elements().into_iter().map(scratch).collect();

    let first = Function {
        results: totals.clone(),
        ..Function::new(tensors, &[f.members[0].0], Vec::new())
    };
    let second = Function { args: [&f.args[..], &totals].concat(), ..f.clone() };
    let with = |pass: Pass| super::Schedule::Scan(Schedule { steps, chunks, pass, ..whole });
    let stages = vec![
        Stage::new("_totals", first).with(with(Pass::FindsTotals(totals.clone()))),
        Stage::new("_chunks", second).with(with(Pass::StartsFromTotals(totals))),
    ];
    stages.iter().all(|stage| stage.fits(machine)).then_some(stages)
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { parts, width, depth, .. } = self;
        let direction = if self.across_rows { "across" } else { "along" };
        let (plural, pass) = (
            if *parts == 1 { "" } else { "s" },
            match self.pass {
                Pass::Whole => "",
                Pass::FindsTotals(_) => ", totals of chunks",
                Pass::StartsFromTotals(_) => ", from the totals of chunks",
            },
        );
        write!(
            f,
            "scan, {parts} thread{plural} a row, {depth} deep, {width} wide {direction} rows{pass}"
        )
    }
}
