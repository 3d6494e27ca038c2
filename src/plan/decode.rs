//! Schedules of decode attention, in which a workgroup streams all keys past one query.

use std::fmt;
use std::rc::Rc;

use super::attention::Work;
use super::context::Context;
use super::cost::{Usage, tiles};
use crate::graph::attention::Band;
use crate::graph::size::div_ceil;
use crate::layout::atom::FMA;
use crate::layout::{COLUMN, Layout, ROW};

/// With more, tiles save more loads than they waste.
const MOST_QUERIES: i64 = 4;

/// How many elements of keys a thread loads in a step. They are all on their way at once.
const IN_FLIGHT: i64 = 32;

#[derive(Clone)]
pub struct Schedule {
    pub work: Rc<Work>,
    pub threads: i64,
    /// The threads of a team, which shares a key, and the columns that each takes at a time.
    pub parts: i64,
    pub lanes: i64,
    /// The keys of a team in one step.
    pub keys: i64,
    /// Of an element of a key, as it is stored.
    bytes: i64,
}

/// The best first. There are none unless a key and a value each lie along memory.
pub fn candidates(cx: Context, work: &Rc<Work>) -> Vec<Schedule> {
    let (machine, &Work { batches, queries, keys, depth, width, ref key, .. }) =
        (cx.machine, &**work);
    // The heads of GQA count as queries here, and would fill only a few tiles.
    let are_few_heads = queries.is_at_most(64)
        && (batches * queries).is_at_most(machine.processors)
        && keys.is_at_least(2048)
        && work.attention.band == Band::default();
    let suits = (cx.guess.of(queries) <= MOST_QUERIES || are_few_heads)
        && key.along == COLUMN
        && work.value.along == ROW;
    let Some((deep, wide)) = depth.as_fixed().zip(width.as_fixed()).filter(|_| suits) else {
        return Vec::new();
    };
    let stored = key.tensor.map_or(key.element, |tensor| cx.tensors[tensor].ty.element);
    let lanes = width.alignment(depth.alignment(machine.vector_width(stored).min(8)));
    let units = (deep.max(wide) / lanes) as u64;
    let parts = (units.next_power_of_two() as i64).min(machine.subgroup_size).min(32);
    let (share, keys) = (div_ceil(deep.max(wide), parts * lanes) * lanes, cx.guess.of(keys));
    let with = |threads: i64| {
        let keys = (IN_FLIGHT / share).min(div_ceil(keys, threads / parts)).clamp(1, 4);
        Schedule { work: work.clone(), threads, parts, lanes, keys, bytes: stored.bytes() as i64 }
    };
    // A shader may shuffle through a word for each thread, and buffers are aligned.
    let fits = |it: &Schedule| {
        let bytes = 4 * it.teams() * (wide + 2) + 4 * it.threads + 512;
        it.threads <= machine.max_threads && bytes <= machine.max_shared_bytes
    };
    let mut all: Vec<_> = [64, 128, 256, 512].into_iter().map(with).filter(fits).collect();
    // Each team gets a step's keys or more, and few workgroups are made big.
    let is_few = cx.guess.of(batches * queries) <= machine.processors;
    let wanted = (keys / 4 * parts).min(if is_few { 512 } else { 256 });
    all.sort_by_key(|it| (it.threads - wanted).abs());
    all
}

impl Schedule {
    pub fn teams(&self) -> i64 {
        self.threads / self.parts
    }

    /// Of a key for each team, and a run of its columns for each thread.
    pub fn layout(&self) -> Layout {
        let key = Layout::single().repeated(COLUMN, self.lanes).spread(COLUMN, self.parts);
        key.spread(ROW, self.teams())
    }

    pub fn usage(&self, cx: Context) -> Usage {
        let (work, keys) = (&self.work, self.teams() * self.keys);
        let elements = (keys * cx.guess.of(work.depth + work.width)) as f64;
        Usage {
            groups: cx.guess.of(work.batches * work.queries) as f64,
            steps: tiles([cx.guess.of(work.keys)], [keys]),
            in_flight: 1.0,
            arithmetic_cycles: elements / FMA.rate,
            bytes: elements * self.bytes as f64,
            ..Usage::default()
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (teams, Schedule { parts, keys, .. }) = (self.teams(), self);
        write!(f, "attention, one query by {teams}x{keys} keys, {parts} threads a key")
    }
}
