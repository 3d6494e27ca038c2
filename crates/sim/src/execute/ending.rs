//! What may be wrong when no warp of a block can go on.

use std::collections::BTreeSet;

use super::block::{Block, Stall};
use super::global::Site;
use super::warp::Warp;
use super::warpgroup::WARPS;
use crate::error::{Error, Result, error};
use crate::launch::coordinates;

impl Block<'_> {
    pub fn check_end(&self, warps: &[Warp]) -> Result<()> {
        self.check_stalls(warps)?;
        self.check_barriers(warps)?;
        self.check_visits(warps.len())?;
        self.check_unfinished(warps)
    }

    fn at(&self, Site { line, thread }: Site, error: Error) -> Error {
        let thread = coordinates(thread.into(), self.grid.launch.block);
        error.at_line(line).by_thread(self.coordinates, thread)
    }

    fn check_stalls(&self, warps: &[Warp]) -> Result<()> {
        let stalls = || warps.iter().filter(|warp| warp.paths.has_sleepers()).flat_map(|w| w.stall);
        // Most warps only wait for one that is stuck, so the likeliest cause is named.
        let Some((site, stall)) = stalls().min_by_key(|&(_, stall)| match stall {
            Stall::Registers => 0,
            Stall::Mbarrier(index) if self.mbarriers[index].lacks_bytes() => 1,
            Stall::Warpgroup => 2,
            Stall::Mbarrier(_) => 3,
            Stall::Cluster => 4,
        }) else {
            return Ok(());
        };
        let cause = match stall {
            Stall::Mbarrier(index) => self.mbarriers[index].describe(),
            Stall::Cluster => "a thread of the cluster never arrives".to_owned(),
            Stall::Registers => "other warps have not given up enough registers".to_owned(),
            Stall::Warpgroup => "another warp of the warpgroup never issues the wgmma".to_owned(),
        };
        let held = warps.iter().filter_map(|warp| self.barriers.holding(warp.index));
        let held = held.map(|(pc, _)| self.grid.kernel.code[pc].line);
        let lines: BTreeSet<u32> = stalls().map(|(site, _)| site.line).chain(held).collect();
        let error = error!(Deadlock, "the wait never ends: {cause}; warps wait at lines {lines:?}");
        Err(self.at(site, error))
    }

    fn check_barriers(&self, warps: &[Warp]) -> Result<()> {
        for warp in warps {
            if let Some((pc, absent)) = self.barriers.holding(warp.index) {
                let fate =
                    if warps[absent].live == 0 { "has exited" } else { "waits at another barrier" };
                let absent = coordinates(warps[absent].thread(0).into(), self.grid.launch.block);
                let error = error!(
                    DivergentBarrier,
                    "the barrier can never complete: thread {absent:?} {fate}"
                );
                return Err(self.locate((0, error), warp, pc));
            }
        }
        Ok(())
    }

    /// Once a block has ended, its shared memory may belong to another.
    fn check_unfinished(&self, warps: &[Warp]) -> Result<()> {
        for (group, warps) in self.warpgroups.iter().zip(warps.chunks(WARPS)) {
            if let Some((pc, member)) = group.skipped() {
                let error = error!(MissingLanes, "only other warps of the warpgroup execute this");
                return Err(self.locate((0, error), &warps[member], pc));
            }
        }
        for warp in warps {
            if let Some(line) = warp.products.unawaited() {
                let error = error!(MmaInFlight, "the warp ends before the wait for this wgmma");
                return Err(self.at(warp.site(1, line), error));
            }
        }
        let loads = self.mbarriers.iter().filter_map(|mbarrier| mbarrier.unawaited_copy());
        match loads.chain(warps.iter().filter_map(Warp::unawaited_store)).next() {
            Some(site) => {
                Err(self
                    .at(site, error!(CopyInFlight, "the block ends before the wait for this copy")))
            }
            None => Ok(()),
        }
    }
}
