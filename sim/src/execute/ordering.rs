//! Which accesses of a block's threads happen before which, as vector clocks over its warps.

use crate::lanes::{ALL_LANES, Mask};

pub(super) const MAX_WARPS: usize = 32;

/// For each warp, the time before which its accesses are known to be done.
pub(super) type Clock = [u32; MAX_WARPS];

/// Some lanes of a warp.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Threads {
    pub warp: u8,
    pub lanes: Mask,
}

pub(super) struct Ordering {
    /// Goes up at each synchronization.
    pub now: u32,
    clocks: Vec<Clock>,
    /// When some, but not all, lanes of a warp last met.
    meetings: Vec<(Threads, u32)>,
}

pub(super) fn join(clock: &mut Clock, other: &Clock) {
    clock.iter_mut().zip(other).for_each(|(time, other)| *time = (*time).max(*other));
}

impl Ordering {
    pub fn new(warps: usize) -> Self {
        Ordering { now: 0, clocks: vec![Clock::default(); warps], meetings: Vec::new() }
    }

    /// Whether what `earlier` did at `time` is sure to be done before what `later` does now.
    #[inline(always)]
    pub fn is_before(&self, earlier: Threads, time: u32, later: Threads) -> bool {
        if time < self.clocks[usize::from(later.warp)][usize::from(earlier.warp) % MAX_WARPS] {
            return true;
        }
        let lanes = earlier.lanes | later.lanes;
        let met = |&(met, when): &(Threads, u32)| {
            met.warp == later.warp && time < when && lanes & !met.lanes == 0
        };
        earlier.warp == later.warp && (lanes.is_power_of_two() || self.meetings.iter().any(met))
    }

    /// `bar.warp.sync`.
    pub fn meet(&mut self, threads: Threads) {
        self.now += 1;
        self.meetings
            .retain(|(met, _)| met.warp != threads.warp || met.lanes & !threads.lanes != 0);
        if threads.lanes == ALL_LANES {
            self.clocks[usize::from(threads.warp)][usize::from(threads.warp)] = self.now;
        } else {
            self.meetings.push((threads, self.now));
        }
    }

    /// Adds to `clock` all that a warp has done or has seen done.
    pub fn release(&mut self, warp: u8, clock: &mut Clock) {
        self.meet(Threads { warp, lanes: ALL_LANES });
        join(clock, &self.clocks[usize::from(warp)]);
    }

    pub fn acquire(&mut self, warp: usize, clock: &Clock) {
        join(&mut self.clocks[warp], clock);
    }
}
