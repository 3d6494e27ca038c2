//! A warp's `cp.async` copies in flight. Each lane has groups of its own.

use super::shared::{Access, Shared};
use crate::lanes::{LANES, Mask, members};

#[derive(Default)]
pub(super) struct Copies {
    /// Each with the number of its group.
    in_flight: Vec<(Access, u32)>,
    committed: [u32; LANES],
}

impl Copies {
    pub fn clear(&mut self) {
        self.in_flight.clear();
        self.committed = [0; LANES];
    }

    #[inline(always)]
    pub fn start(&mut self, access: Access, lane: usize) {
        self.in_flight.push((access, self.committed[lane]));
    }

    pub fn commit(&mut self, lanes: Mask) {
        members(lanes).for_each(|lane| self.committed[lane] += 1);
    }

    /// Finishes all but the newest `keep` committed groups.
    pub fn wait(&mut self, lanes: Mask, keep: u32, shared: &mut Shared) {
        self.in_flight.retain(|&(access, group)| {
            let lane = access.by.lanes.trailing_zeros() as usize % LANES;
            let done = access.by.lanes & lanes != 0 && self.committed[lane] - group > keep;
            if done {
                shared.finish_copy(access);
            }
            !done
        });
    }
}
