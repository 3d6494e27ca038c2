//! The sixteen barriers of a block.

use super::Fault;
use super::block::Block;
use super::ordering::{Knowledge, MAX_WARPS, Threads};
use super::warp::Warp;
use crate::error::error;
use crate::lanes::{ALL_LANES, LANES, members};
use crate::program::Barrier;

const BARRIERS: usize = 16;

/// A set of warps, a bit for each.
type Warps = u32;

#[derive(Default)]
struct State {
    arrived: Warps,
    waiting: Warps,
    /// How many warps complete it.
    expected: u32,
    /// The instruction that every warp must use, if it is aligned and for the whole block.
    only_at: Option<usize>,
    known: Knowledge,
}

pub(super) struct Barriers {
    all: Warps,
    states: [State; BARRIERS],
    /// Where each warp last arrived.
    pcs: [usize; MAX_WARPS],
}

impl Barriers {
    pub fn new(warps: usize) -> Self {
        Barriers {
            all: Warps::MAX >> (MAX_WARPS - warps),
            states: Default::default(),
            pcs: Default::default(),
        }
    }

    pub fn start_block(&mut self) {
        self.states.iter_mut().for_each(|state| (state.arrived, state.waiting) = (0, 0));
    }

    /// If a warp is waiting: its instruction, and a warp that is not waiting with it.
    pub fn holding(&self, warp: u8) -> Option<(usize, usize)> {
        let state = self.states.iter().find(|state| state.waiting >> warp & 1 == 1)?;
        Some((self.pcs[usize::from(warp)], members(self.all & !state.arrived).next().unwrap_or(0)))
    }
}

impl Block<'_> {
    /// All lanes of the warp have reached the barrier.
    pub fn arrive(
        &mut self,
        warp: &Warp,
        barrier: &Barrier,
        pc: usize,
        lane: usize,
    ) -> Result<(), Fault> {
        let all = self.barriers.all;
        let id = warp.registers.row(barrier.id.row)[lane];
        let most = all.count_ones() * LANES as u32;
        let threads = barrier.threads.map_or(most, |threads| warp.registers.row(threads.row)[lane]);
        if !threads.is_multiple_of(LANES as u32) || !(1..=most).contains(&threads) {
            return Err((
                lane,
                error!(
                    Invalid,
                    "a barrier of {threads} threads is not for whole warps of this block"
                ),
            ));
        }
        let Some(state) = self.barriers.states.get_mut(id as usize) else {
            return Err((
                lane,
                error!(Invalid, "there is no barrier {id}: a block has {BARRIERS}"),
            ));
        };
        let expected = threads / LANES as u32;
        let only_at = (barrier.aligned && barrier.threads.is_none()).then_some(pc);
        let own: Warps = 1 << warp.index;
        if state.arrived == 0 {
            *state = State { expected, only_at, ..State::default() };
        } else if state.arrived & own != 0 {
            return Err((
                lane,
                error!(
                    DivergentBarrier,
                    "the warp arrives at barrier {id} again before it completes"
                ),
            ));
        } else if (state.expected, state.only_at) != (expected, only_at) {
            let other = self.barriers.pcs[state.arrived.trailing_zeros() as usize];
            let line = self.grid.kernel.code[other].line;
            return Err((
                lane,
                error!(
                    DivergentBarrier,
                    "other threads are at a different barrier, at line {line}"
                ),
            ));
        }
        self.barriers.pcs[usize::from(warp.index)] = pc;
        state.arrived |= own;
        state.waiting |= if barrier.waits { own } else { 0 };
        let ordering = &mut self.shared.history.ordering;
        ordering.meet(warp.threads(ALL_LANES));
        ordering.release(warp.threads(ALL_LANES), &mut state.known);
        if state.arrived.count_ones() == expected {
            for waiter in members(state.waiting) {
                ordering.acquire(Threads { warp: waiter as u8, lanes: ALL_LANES }, &state.known);
            }
            // Another block may still race with what came before.
            if state.waiting == all && self.grid.kernel.cluster == 1 {
                self.shared.history.pass_barrier();
            }
            (state.arrived, state.waiting) = (0, 0);
        }
        Ok(())
    }
}
