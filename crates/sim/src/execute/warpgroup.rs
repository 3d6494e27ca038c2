//! Instructions that four warps execute together. Each runs on its own, and all must agree.

use std::collections::VecDeque;

use super::block::{Block, Stall};
use super::warp::Warp;
use super::wgmma::{Operands, operands};
use crate::error::{Result, error};
use crate::lanes::{LANES, accelerated};
use crate::launch::volume;
use crate::program::WarpgroupOp;

pub(super) const WARPS: usize = 4;

#[derive(Default)]
pub(super) struct Warpgroup {
    /// How many warpgroup instructions each warp has executed.
    positions: [usize; WARPS],
    /// The instructions that some warps have executed, and others not yet.
    open: VecDeque<(usize, Operands)>,
}

impl Warpgroup {
    fn slowest(&self) -> usize {
        self.positions.into_iter().fold(usize::MAX, usize::min)
    }

    /// The first instruction that some warp has not executed, and that warp.
    pub fn skipped(&self) -> Option<(usize, usize)> {
        let warp = self.positions.iter().position(|&position| position == self.slowest())?;
        Some((self.open.front()?.0, warp))
    }
}

impl Block<'_> {
    /// Why the warp cannot execute the instruction yet, if it cannot.
    pub fn warpgroup_stall(&self, warp: &Warp, op: &WarpgroupOp) -> Option<Stall> {
        match *op {
            WarpgroupOp::Wait { keep } => {
                let slowest = self.warpgroups[usize::from(warp.index) / WARPS].slowest();
                (slowest < warp.products.awaited_position(keep)).then_some(Stall::Warpgroup)
            }
            WarpgroupOp::SetRegisters { grows: true, count } => {
                (count > warp.register_count + self.spare_registers).then_some(Stall::Registers)
            }
            _ => None,
        }
    }

    #[inline(never)]
    pub fn warpgroup(&mut self, warp: &mut Warp, op: &WarpgroupOp, pc: usize) -> Result<()> {
        self.changes += 1;
        let line = self.grid.kernel.code[pc].line;
        let operands = match op {
            WarpgroupOp::Mma(op) => operands(&warp.registers, op)?,
            _ => Operands::default(),
        };
        let position = self.follow(warp, pc, operands)?;
        match *op {
            WarpgroupOp::Mma(ref op) => {
                warp.products.claim_registers(op, line)?;
                let reads = accelerated(
                    #[inline(always)]
                    || self.multiply_async(warp, op, operands, pc),
                )?;
                warp.products.start(line, position, reads);
            }
            WarpgroupOp::Fence => warp.products.fence(),
            WarpgroupOp::Commit => warp.products.commit(),
            WarpgroupOp::Wait { keep } => warp.products.wait(warp.index, keep, &mut self.shared),
            WarpgroupOp::SetRegisters { grows, count } => {
                let held = std::mem::replace(&mut warp.register_count, count);
                if count != held && grows != (count > held) {
                    let verb = if grows { "raise" } else { "lower" };
                    return Err(error!(Invalid, "cannot {verb} {held} registers to {count}"));
                }
                self.spare_registers = self.spare_registers + held - count;
            }
        }
        Ok(())
    }

    /// Checks that the warp does what the others of its group have done. Returns its position.
    fn follow(&mut self, warp: &Warp, pc: usize, operands: Operands) -> Result<usize> {
        let (index, member) = (usize::from(warp.index) / WARPS, usize::from(warp.index) % WARPS);
        if ((index + 1) * WARPS * LANES) as u64 > volume(self.grid.launch.block) {
            return Err(error!(MissingLanes, "the block ends inside warpgroup {index}"));
        }
        let group = &mut self.warpgroups[index];
        let slowest = group.slowest();
        match group.open.get(group.positions[member] - slowest) {
            None => group.open.push_back((pc, operands)),
            Some(&(other, _)) if other != pc => {
                let line = self.grid.kernel.code[other].line;
                return Err(error!(
                    MissingLanes,
                    "another warp of the warpgroup executes line {line} in place of this one"
                ));
            }
            Some(&(_, other)) if other != operands => {
                return Err(error!(
                    Invalid,
                    "the warps of a warpgroup give wgmma different descriptors or scales"
                ));
            }
            Some(_) => {}
        }
        group.positions[member] += 1;
        if group.slowest() > slowest {
            group.open.pop_front();
        }
        Ok(group.positions[member])
    }
}
