//! Barriers in shared memory.
//!
//! Warps run here in one order, and on hardware in any. So each arrival, copy and wait must belong
//! to the same phase in every order that the kernel's synchronization allows.

use super::Fault;
use super::access::shared_addresses;
use super::block::{Block, Stall};
use super::global::Site;
use super::ordering::{Knowledge, Ordering, Threads};
use super::shared::Access;
use super::warp::{Warp, first_lane};
use crate::error::{Error, Result, error};
use crate::lanes::{LANES, Mask, Reg, members, per_lane};
use crate::program::{Address, MbarrierOp, Phase};

/// Of arrivals and of bytes.
const MAX_COUNT: u64 = (1 << 20) - 1;

/// An instruction that some threads executed.
#[derive(Clone, Copy)]
struct Event {
    by: Threads,
    time: u32,
    line: u32,
}

#[derive(Default)]
pub(super) struct Mbarrier {
    /// Its place among the block's mbarriers, which a new one at the same address inherits.
    index: usize,
    address: u64,
    valid: bool,
    arrivals: u64,
    /// The number of the current phase.
    phase: u64,
    pending: u64,
    expected_bytes: u64,
    copied_bytes: u64,
    /// The bytes of the last phase.
    former_bytes: u64,
    /// When the last phase ended, and the one before. Zero for one that never was.
    ends: [u32; 2],
    /// All that arrivals have brought, and all that they had brought when the last phase ended.
    released: Knowledge,
    published: Knowledge,
    /// Each warp's newest wait for the last phase.
    waits: Vec<Event>,
    /// The `expect_tx` of the current phase that came without an arrival.
    expectations: Vec<Event>,
    /// The newest copy and its time, until a wait has seen it end.
    unawaited: Option<(Site, u32)>,
}

impl Mbarrier {
    /// Whether it has all its arrivals, and waits only for bytes.
    pub fn lacks_bytes(&self) -> bool {
        self.pending == 0
    }

    pub fn describe(&self) -> String {
        let Mbarrier { phase, pending, arrivals, expected_bytes, copied_bytes, .. } = self;
        format!(
            "phase {phase} of the mbarrier lacks {pending} of {arrivals} arrivals, \
            expects {expected_bytes} bytes and is sent {copied_bytes}"
        )
    }

    pub fn unawaited_copy(&self) -> Option<Site> {
        self.unawaited.map(|(site, _)| site)
    }

    /// What is not known to follow the last phase might have been a part of it.
    fn check_phase_is_open(&self, ordering: &Ordering, by: Threads, what: &str) -> Result<()> {
        if ordering.saw_phase_end(by, self.index, self.ends[0]) {
            return Ok(());
        }
        Err(error!(
            BadMbarrier,
            "{what} is one too many for phase {} of the mbarrier, which has its {} arrivals and {} \
            bytes, and no wait puts it in the next phase",
            self.phase - 1,
            self.arrivals,
            self.former_bytes
        ))
    }

    fn expect(&mut self, bytes: u64) -> Result<()> {
        self.expected_bytes += bytes;
        if self.pending == 0 {
            return Err(error!(BadMbarrier, "expect_tx follows the last arrival of its phase"));
        } else if self.expected_bytes > MAX_COUNT {
            return Err(error!(OverLimit, "an mbarrier can expect at most {MAX_COUNT} bytes"));
        }
        Ok(())
    }

    fn arrive(&mut self, ordering: &mut Ordering, by: Threads, count: u64) -> Result<()> {
        if count > self.pending {
            return Err(error!(BadMbarrier, "{count} arrivals are too many: {}", self.describe()));
        }
        self.pending -= count;
        ordering.release(by, &mut self.released);
        self.end_phase_if_complete(ordering)
    }

    /// Counts the bytes of a TMA load.
    pub fn receive(
        &mut self,
        ordering: &mut Ordering,
        by: Threads,
        site: Site,
        bytes: u64,
    ) -> Result<()> {
        self.check_phase_is_open(ordering, by, "the copy")?;
        self.copied_bytes += bytes;
        self.unawaited = Some((site, ordering.now));
        ordering.signal(by, &mut self.released);
        self.end_phase_if_complete(ordering)
    }

    fn end_phase_if_complete(&mut self, ordering: &mut Ordering) -> Result<()> {
        if self.pending > 0 || self.copied_bytes < self.expected_bytes {
            return Ok(());
        } else if self.copied_bytes > self.expected_bytes {
            return Err(error!(BadMbarrier, "too many bytes are copied: {}", self.describe()));
        }
        let known = &self.released;
        if let Some(late) = self.expectations.drain(..).find(|e| !known.done.covers(e.by, e.time)) {
            let line = late.line;
            return Err(error!(Race, "the phase may end before the expect_tx at line {line}"));
        }
        if let Some(late) = self.waits.drain(..).find(|e| !known.has_passed(e.by.warp, e.time)) {
            return Err(error!(
                Race,
                "the phase may end before warp {} has waited at line {} for the one before, \
                which it would then miss",
                late.by.warp,
                late.line
            ));
        }
        self.ends = [ordering.tick(), self.ends[0]];
        self.released.end_phase(self.index, self.ends[0]);
        self.published.clone_from(&self.released);
        self.former_bytes = self.expected_bytes;
        (self.pending, self.expected_bytes, self.copied_bytes) = (self.arrivals, 0, 0);
        self.phase += 1;
        Ok(())
    }

    /// Whether the phase that a wait names by `value` has ended.
    fn has_ended(&self, phase: Phase, value: u64) -> Result<bool> {
        match phase {
            // Compilers extend a one-bit parity to all ones.
            Phase::Parity(_) if matches!(value, 0 | 1 | 0xffff_ffff) => {
                Ok(value % 2 != self.phase % 2)
            }
            Phase::Parity(_) => Err(error!(BadMbarrier, "the parity {value} is not 0 or 1")),
            Phase::State(_) => match self.phase.wrapping_sub(!value) {
                age @ (0 | 1) => Ok(age == 1),
                _ => Err(error!(BadMbarrier, "the state is not of the current or the last phase")),
            },
        }
    }

    fn pass(&mut self, ordering: &mut Ordering, wait: Event) -> Result<()> {
        if !ordering.saw_phase_end(wait.by, self.index, self.ends[1]) {
            return Err(error!(
                Race,
                "the wait for phase {} may pass early, since nothing shows that phase {} has ended",
                self.phase - 1,
                self.phase - 2
            ));
        }
        self.waits.retain(|other| other.by.warp != wait.by.warp);
        self.waits.push(wait);
        self.unawaited.take_if(|&mut (_, time)| time < self.ends[0]);
        ordering.acquire(wait.by, &self.published);
        Ok(())
    }
}

impl Block<'_> {
    /// Returns the lanes whose wait has failed.
    pub fn mbarrier(
        &mut self,
        warp: &mut Warp,
        address: &Address,
        op: &MbarrierOp,
        pc: usize,
        lanes: Mask,
    ) -> Result<Mask, Fault> {
        let addresses = shared_addresses(&warp.registers, address, lanes)?;
        let phases = match *op {
            MbarrierOp::Wait { phase: Phase::Parity(reg) | Phase::State(reg), .. } => {
                warp.registers.get_extended(reg)
            }
            _ => [0; LANES],
        };
        let (mut left, mut failed) = (lanes, 0);
        while left != 0 {
            // Lanes that do the same to one mbarrier do it together.
            let lane = first_lane(left);
            let key = |lane: usize| (addresses[lane], phases[lane]);
            let same = members(left).filter(|&other| key(other) == key(lane));
            let by = warp.threads(same.fold(0, |lanes, lane| lanes | 1 << lane));
            let line = self.grid.kernel.code[pc].line;
            let access = Access { address: addresses[lane], bytes: 8, by, line };
            let passed = self.use_mbarrier(warp, op, access, phases[lane]);
            failed |= if passed.map_err(|error| (lane, error))? { 0 } else { by.lanes };
            left &= !by.lanes;
        }
        if let MbarrierOp::Wait { done, .. } = op {
            warp.registers.set_row(done.row, per_lane(|lane| !failed >> lane & 1), lanes);
        }
        if failed != lanes {
            self.tally.executed(pc);
            self.tally.shared(pc, &addresses, lanes, 8);
        }
        Ok(failed)
    }

    /// The index of the mbarrier that an access names.
    pub fn find_mbarrier(&mut self, access: Access) -> Result<usize> {
        let index = self.mbarriers.iter().position(|m| m.valid && m.address == access.address);
        let index = index.ok_or_else(|| self.no_mbarrier(access))?;
        self.shared.use_mbarrier(access)?;
        Ok(index)
    }

    /// One that came through the cluster.
    pub fn take_arrival(&mut self, access: Access) -> Result<()> {
        let index = self.find_mbarrier(access)?;
        let (mbarrier, ordering) = (&mut self.mbarriers[index], &mut self.shared.history.ordering);
        mbarrier.check_phase_is_open(ordering, access.by, "the arrival")?;
        mbarrier.arrive(ordering, access.by, 1)
    }

    fn no_mbarrier(&self, access: Access) -> Error {
        self.shared.check_bounds(access, "read").err().unwrap_or_else(|| {
            error!(BadMbarrier, "no mbarrier is initialized in {}", self.shared.describe(access))
        })
    }

    fn initialize(&mut self, access: Access, arrivals: u64) -> Result<()> {
        if access.by.lanes.count_ones() > 1 {
            return Err(error!(Race, "several threads initialize one mbarrier"));
        }
        self.shared.create_mbarrier(access)?;
        let (address, count) = (access.address, self.mbarriers.len());
        let index = self.mbarriers.iter().position(|m| m.address == address).unwrap_or(count);
        self.mbarriers.resize_with(count.max(index + 1), Mbarrier::default);
        let (valid, pending) = (true, arrivals);
        self.mbarriers[index] =
            Mbarrier { index, address, valid, arrivals, pending, ..Mbarrier::default() };
        Ok(())
    }

    /// Returns false for a wait that fails.
    fn use_mbarrier(
        &mut self,
        warp: &mut Warp,
        op: &MbarrierOp,
        access: Access,
        phase_value: u64,
    ) -> Result<bool> {
        let by = access.by;
        let values = |reg: Reg| {
            let row = *warp.registers.row(reg.row);
            members(by.lanes).map(move |lane| u64::from(row[lane]))
        };
        if let MbarrierOp::Init { count } | MbarrierOp::Arrive { count, .. } = *op
            && let Some(count) = values(count).find(|count| !(1..=MAX_COUNT).contains(count))
        {
            return Err(error!(BadMbarrier, "the count {count} is not from 1 to {MAX_COUNT}"));
        }
        if let MbarrierOp::Init { count } = *op {
            self.initialize(access, values(count).sum())?;
        }
        let index = self.find_mbarrier(access)?;
        let (mbarrier, ordering) = (&mut self.mbarriers[index], &mut self.shared.history.ordering);
        let event = Event { by, time: ordering.now, line: access.line };
        match *op {
            MbarrierOp::Init { .. } => {}
            MbarrierOp::Invalidate => {
                if mbarrier.unawaited.is_some() {
                    return Err(error!(
                        CopyInFlight,
                        "the mbarrier is invalidated before the wait for a TMA load"
                    ));
                }
                mbarrier.valid = false;
                self.shared.destroy_mbarrier(access)?;
            }
            MbarrierOp::Expect { bytes } => {
                mbarrier.check_phase_is_open(ordering, by, "the expect_tx")?;
                mbarrier.expect(values(bytes).sum())?;
                mbarrier.expectations.push(event);
            }
            MbarrierOp::Arrive { state, count, bytes } => {
                mbarrier.check_phase_is_open(ordering, by, "the arrival")?;
                if let Some(bytes) = bytes {
                    mbarrier.expect(values(bytes).sum())?;
                }
                // Inverted, so that a register that no arrival wrote is no state.
                let phase = !mbarrier.phase;
                mbarrier.arrive(ordering, by, values(count).sum())?;
                warp.registers.set(state, [phase; LANES], by.lanes);
            }
            MbarrierOp::Wait { phase, .. } => {
                if !mbarrier.has_ended(phase, phase_value)? {
                    warp.stall = Some((warp.site(by.lanes, access.line), Stall::Mbarrier(index)));
                    return Ok(false);
                }
                mbarrier.pass(ordering, event)?;
                return Ok(true);
            }
        }
        self.changes += 1;
        Ok(true)
    }
}
