//! Brings lanes together at a collective instruction, and executes shuffles and votes.

use super::block::Block;
use super::paths::Path;
use super::warp::{Warp, first_lane};
use super::{Fault, matrix};
use crate::error::error;
use crate::lanes::{ALL_LANES, LANES, Mask, Reg, Registers, members, per_lane};
use crate::program::{Barrier, Collective, Op, Shuffle, ShuffleMode, VoteMode};

/// The lanes that must be present before those in `here` can go on.
fn needed(warp: &Warp, op: &Collective, here: Mask) -> Mask {
    match op {
        Collective::Shuffle(Shuffle { members: masks, .. })
        | Collective::Vote { members: masks, .. }
        | Collective::Elect { members: masks, .. }
        | Collective::WarpBarrier { members: masks } => {
            let masks = warp.registers.row(masks.row);
            members(here).fold(here, |needed, lane| needed | masks[lane]) & warp.live
        }
        Collective::Barrier(_) => warp.lanes,
        Collective::LoadMatrix { .. }
        | Collective::StoreMatrix { .. }
        | Collective::Mma(_)
        | Collective::Warpgroup(_) => ALL_LANES,
    }
}

/// Whether lanes at two different instructions count as having met.
fn meets(op: &Collective, other: &Op) -> bool {
    let Op::Collective(other) = other else { return false };
    match (op, &**other) {
        (Collective::WarpBarrier { .. }, Collective::WarpBarrier { .. }) => true,
        (
            Collective::Barrier(a @ Barrier { aligned: false, .. }),
            Collective::Barrier(b @ Barrier { aligned: false, .. }),
        ) => a.id.row == b.id.row && a.waits == b.waits,
        _ => false,
    }
}

impl Block<'_> {
    /// Parks lanes at a collective instruction, and executes it if they were the last ones needed.
    /// Returns whether the warp gives way.
    pub fn gather(
        &mut self,
        warp: &mut Warp,
        op: &Collective,
        pc: usize,
        lanes: Mask,
    ) -> Result<bool, Fault> {
        let here = warp.paths.park(pc, lanes);
        let needed = needed(warp, op, here);
        let present =
            here | warp.paths.parked_lanes(|other| meets(op, &self.grid.kernel.code[other].op));
        if needed & !present != 0 {
            return Ok(false);
        }
        if let Collective::Warpgroup(op) = op
            && let Some(stall) = self.warpgroup_stall(warp, op)
        {
            warp.stall = Some((warp.site(here, self.grid.kernel.code[pc].line), stall));
            warp.paths.sleep(pc, here);
            // It is counted when it is tried again.
            self.instructions -= 1;
            return Ok(true);
        }
        self.collective(warp, op, pc, here)?;
        warp.paths.advance(needed);
        Ok(op.blocks_warp())
    }

    /// Says why a parked path can never go on.
    #[cold]
    pub fn missing_lanes(&self, warp: &Warp, stuck: Path) -> Fault {
        let instruction = &self.grid.kernel.code[stuck.pc];
        let Op::Collective(op) = &instruction.op else {
            unreachable!("lanes park only at collective instructions")
        };
        let missing = needed(warp, op, stuck.lanes) & !stuck.lanes;
        let message =
            format!("{} is not reached by lanes {missing:#010x} of the warp", instruction.opcode);
        let error = match **op {
            Collective::Barrier(_) | Collective::WarpBarrier { .. } => {
                error!(DivergentBarrier, "{message}")
            }
            _ => error!(MissingLanes, "{message}"),
        };
        (first_lane(stuck.lanes), error)
    }

    /// Executes an instruction at which all the lanes that it needs are present.
    #[inline(always)]
    pub fn collective(
        &mut self,
        warp: &mut Warp,
        op: &Collective,
        pc: usize,
        lanes: Mask,
    ) -> Result<(), Fault> {
        match op {
            Collective::Shuffle(op) => shuffle(&mut warp.registers, op, lanes)?,
            Collective::Vote { mode, result, predicate, members } => {
                let masks = member_masks(&warp.registers, *members, lanes)?;
                let holds = warp.registers.test(*predicate);
                let votes = per_lane(|lane| {
                    let voters = masks[lane] & lanes;
                    let yes = holds & voters;
                    match mode {
                        VoteMode::All => (yes == voters).into(),
                        VoteMode::Any => (yes != 0).into(),
                        VoteMode::Uniform => (yes == 0 || yes == voters).into(),
                        VoteMode::Ballot => yes,
                    }
                });
                warp.registers.set_row(result.row, votes, lanes);
            }
            Collective::WarpBarrier { members: masks } => {
                let masks = member_masks(&warp.registers, *masks, lanes)?;
                let mut left = lanes;
                while left != 0 {
                    let group = masks[first_lane(left)];
                    self.shared.history.ordering.meet(warp.threads(group));
                    left &= !group;
                }
            }
            Collective::Barrier(barrier) => self.arrive(warp, barrier, pc, first_lane(lanes))?,
            Collective::LoadMatrix { address, results, transpose } => {
                self.load_matrix(warp, address, results, *transpose, pc)?
            }
            Collective::StoreMatrix { address, values, transpose } => {
                self.store_matrix(warp, address, values, *transpose, pc)?
            }
            Collective::Mma(op) => matrix::multiply(&mut warp.registers, op),
            Collective::Elect { leader, elected, members } => {
                let masks = member_masks(&warp.registers, *members, lanes)?;
                // PTX does not say which lane wins. The last exposes code that counts on the first.
                let leaders = per_lane(|lane| (masks[lane] & lanes | 1).ilog2());
                warp.registers.set_row(leader.row, leaders, lanes);
                let wins = per_lane(|lane| (leaders[lane] == lane as u32).into());
                warp.registers.set_row(elected.row, wins, lanes);
            }
            Collective::Warpgroup(op) => {
                self.warpgroup(warp, op, pc).map_err(|error| (0, error))?
            }
        }
        Ok(())
    }
}

/// Each lane's `membermask`, which must name the lane, and only lanes that agree with it.
#[inline(always)]
fn member_masks(registers: &Registers, masks: Reg, lanes: Mask) -> Result<[Mask; LANES], Fault> {
    let masks = *registers.row(masks.row);
    if masks == [ALL_LANES; LANES] {
        return Ok(masks);
    }
    for lane in members(lanes) {
        let mask = masks[lane];
        if mask >> lane & 1 == 0 {
            return Err((
                lane,
                error!(MissingLanes, "lane {lane} is not in its own member mask {mask:#010x}"),
            ));
        }
        if let Some(other) = members(mask & lanes).find(|&other| masks[other] != mask) {
            return Err((
                lane,
                error!(
                    MissingLanes,
                    "lane {other} is in the member mask {mask:#010x}, but gives another"
                ),
            ));
        }
    }
    Ok(masks)
}

#[inline(always)]
fn shuffle(registers: &mut Registers, op: &Shuffle, lanes: Mask) -> Result<(), Fault> {
    let masks = member_masks(registers, op.members, lanes)?;
    let [values, operands, bounds] =
        [op.value, op.lane, op.bounds].map(|reg| registers.row(reg.row));
    let operand = |lane: usize| operands[lane] as i32 & 31;
    let segment = |lane: usize| bounds[lane] as i32 >> 8 & 31;
    let start = |lane: usize| lane as i32 & segment(lane);
    let bound = |lane: usize| start(lane) | bounds[lane] as i32 & 31 & !segment(lane);
    let wanted = match op.mode {
        ShuffleMode::Up => per_lane(|lane| lane as i32 - operand(lane)),
        ShuffleMode::Down => per_lane(|lane| lane as i32 + operand(lane)),
        ShuffleMode::Butterfly => per_lane(|lane| lane as i32 ^ operand(lane)),
        ShuffleMode::Index => per_lane(|lane| start(lane) | operand(lane) & !segment(lane)),
    };
    let in_range = match op.mode {
        ShuffleMode::Up => per_lane(|lane| u32::from(wanted[lane] >= bound(lane))),
        _ => per_lane(|lane| u32::from(wanted[lane] <= bound(lane))),
    };
    let sources =
        per_lane(|lane| if in_range[lane] == 1 { wanted[lane] as u32 } else { lane as u32 });
    if masks.iter().fold(lanes, |common, mask| common & mask) != ALL_LANES
        && let Some(lane) =
            members(lanes).find(|&lane| (masks[lane] & lanes) >> sources[lane] & 1 == 0)
    {
        let source = sources[lane];
        return Err((
            lane,
            error!(MissingLanes, "shfl reads lane {source}, which takes no part in it"),
        ));
    }
    let results = per_lane(|lane| values[sources[lane] as usize % LANES]);
    registers.set_row(op.result.row, results, lanes);
    if let Some(predicate) = op.in_range {
        registers.set_row(predicate.row, in_range, lanes);
    }
    Ok(())
}
