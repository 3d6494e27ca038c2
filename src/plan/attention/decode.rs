//! Schedules of decode attention, in which a workgroup streams keys past a few queries.

use std::fmt;
use std::rc::Rc;

use itertools::iproduct;

use super::{Extents, Work};
use crate::graph::size::{Size, div_ceil};
use crate::layout::{COLUMN, Layout, ROW};
use crate::plan::context::{Context, power_of_two};
use crate::plan::cost::{Usage, tiles};
use crate::target::Machine;

/// With more, tiles save more loads than they waste. A tuning file may know better.
const MOST_QUERIES: i64 = 8;

/// The elements of queries and results that a thread may hold.
const HELD: i64 = 64;

/// How many elements of keys a thread loads in a step. They are all on their way at once.
const IN_FLIGHT: i64 = 32;

#[derive(Clone)]
pub struct Schedule {
    pub work: Rc<Work>,
    pub threads: i64,
    /// Of a workgroup.
    pub queries: i64,
    /// The threads of a team, which shares a key, and the columns that each takes at a time.
    pub sharers: i64,
    pub lanes: i64,
    /// The keys of a team in one step.
    pub keys: i64,
    /// So many workgroups share the keys: see `flash.rs`.
    pub parts: Size,
    /// Of an element of a key, as it is stored.
    bytes: i64,
}

/// In no order. There are none unless a key and a value each lie along memory.
pub fn all(cx: Context, work: &Rc<Work>) -> Vec<Schedule> {
    let (machine, &Work { queries, keys, depth, width, ref key, .. }) = (cx.machine, &**work);
    let (queries, keys) = (cx.guess.of(queries), cx.guess.of(keys));
    let suits = (cx.is_exhaustive || queries <= MOST_QUERIES)
        && key.along == COLUMN
        && work.value.along == ROW;
    let Some((deep, wide)) = depth.as_fixed().zip(width.as_fixed()).filter(|_| suits) else {
        return Vec::new();
    };
    let stored = key.tensor.map_or(key.element, |tensor| cx.tensors[tensor].ty.element);
    let lanes = width.alignment(depth.alignment(machine.vector_width(stored).min(8)));
    let sharers = power_of_two(deep.max(wide) / lanes).min(machine.subgroup_size).min(32);
    let share = div_ceil(deep.max(wide), sharers * lanes) * lanes;
    let with = |(threads, queries): (i64, i64)| {
        let keys = (IN_FLIGHT / share).min(div_ceil(keys, threads / sharers)).clamp(1, 4);
        let (work, bytes) = (work.clone(), stored.bytes() as i64);
        Schedule { work, threads, queries, sharers, lanes, keys, parts: 1.into(), bytes }
    };
    let fits =
        |&count: &i64| count == 1 || (count <= power_of_two(queries) && 2 * count * share <= HELD);
    iproduct!([64, 128, 256, 512], [1, 2, 4, 8].into_iter().filter(fits)).map(with).collect()
}

impl Schedule {
    pub fn teams(&self) -> i64 {
        self.threads / self.sharers
    }

    /// Of a key for each team, and a run of its columns for each thread.
    pub fn layout(&self) -> Layout {
        let key = Layout::single().repeated(COLUMN, self.lanes).spread(COLUMN, self.sharers);
        key.spread(ROW, self.teams())
    }

    /// The workgroups of each part.
    pub fn groups(&self) -> [Size; 2] {
        [self.work.batches, self.work.queries.ceil_div(self.queries)]
    }

    /// A shader may shuffle through a word for each thread, and buffers are aligned.
    fn shared_bytes(&self) -> i64 {
        let staged = self
            .work
            .bounds
            .as_ref()
            .map_or(0, |_| 4 * self.queries * self.work.depth.fixed() + 256);
        4 * self.teams() * self.queries * (self.work.width.fixed() + 2)
            + 4 * self.threads
            + 512
            + staged
    }

    pub fn fits(&self, machine: &Machine) -> bool {
        let has_registers = self.queries == 1 || self.threads <= 256;
        self.threads <= machine.max_threads
            && self.shared_bytes() <= machine.max_shared_bytes
            && has_registers
    }

    pub fn usage(&self, extents: &Extents, parts: i64) -> Usage {
        let (keys, length) = (self.teams() * self.keys, extents.depth + extents.width);
        let share = div_ceil(length, self.sharers);
        let per_query = share + 2 * i64::from(self.sharers.ilog2()) + 12;
        let per_step =
            self.keys * (share + 8 + self.queries * per_query) + self.queries * (share + 16);
        let merged = div_ceil(self.queries * extents.width, self.threads) * self.teams();
        Usage {
            groups: tiles([extents.batches, extents.queries], [1, self.queries]) * parts as f64,
            threads: self.threads,
            shared_bytes: self.shared_bytes(),
            registers: 24 + IN_FLIGHT + self.queries * share,
            steps: (tiles([extents.keys], [keys]) / parts as f64).ceil(),
            instructions: (per_step * self.threads / 32) as f64,
            bytes: (keys * length * self.bytes) as f64,
            other_cycles: (200 + 40 * merged) as f64,
            memory_bytes: extents.memory_bytes,
            ..Usage::default()
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (teams, Schedule { sharers, keys, .. }) = (self.teams(), self);
        match self.queries {
            1 => write!(f, "attention, one query"),
            queries => write!(f, "attention, {queries} queries"),
        }?;
        write!(f, " by {teams}x{keys} keys, {sharers} threads a key")?;
        if self.parts != 1 { write!(f, ", keys split") } else { Ok(()) }
    }
}
