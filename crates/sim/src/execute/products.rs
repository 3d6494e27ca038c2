//! A warp's `wgmma` operations in flight, and the registers that they hold.

use std::collections::VecDeque;

use super::ordering::Threads;
use super::shared::Shared;
use crate::error::{Result, error};
use crate::program::{Left, Wgmma};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    #[default]
    Ordinary,
    /// Part of A.
    Factor,
    /// One of this many accumulators, at this place among them.
    Sum(usize, usize),
}

/// The last use of a register.
#[derive(Clone, Copy, Default)]
struct Use {
    role: Role,
    line: u32,
    /// How many fences, and how many commits, came before it.
    fences: u32,
    group: u32,
}

struct Product {
    group: u32,
    line: u32,
    /// How many warpgroup instructions the warp had executed with this one.
    position: usize,
    reads: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Products {
    in_flight: VecDeque<Product>,
    /// By row. It grows as needed.
    uses: Vec<Use>,
    fences: u32,
    committed: u32,
    /// The groups before this one have been waited for.
    finished: u32,
}

impl Products {
    pub fn fence(&mut self) {
        self.fences += 1;
    }

    pub fn commit(&mut self) {
        self.committed += 1;
    }

    /// Notes that an instruction other than `wgmma` reads or writes these rows.
    #[inline(never)]
    pub fn touch(&mut self, rows: &[u32], line: u32) -> Result<()> {
        rows.iter().try_for_each(|&row| self.use_row(row, Role::Ordinary, line))
    }

    pub fn claim_registers(&mut self, op: &Wgmma, line: u32) -> Result<()> {
        if self.fences == 0 {
            return Err(error!(MissingFence, "no wgmma.fence precedes the warp's first wgmma"));
        }
        if let Left::Registers(regs) = &op.a {
            regs.iter().try_for_each(|reg| self.use_row(reg.row, Role::Factor, line))?;
        }
        let mut sums = op.sums.iter().enumerate();
        sums.try_for_each(|(at, reg)| self.use_row(reg.row, Role::Sum(op.sums.len(), at), line))
    }

    fn use_row(&mut self, row: u32, role: Role, line: u32) -> Result<()> {
        let row = row as usize;
        self.uses.resize(self.uses.len().max(row + 1), Use::default());
        let new = Use { role, line, fences: self.fences, group: self.committed };
        let last = std::mem::replace(&mut self.uses[row], new);
        let line = last.line;
        match (last.role, role) {
            (last, role) if last == role => Ok(()),
            (Role::Factor, _) | (Role::Sum(..), Role::Ordinary | Role::Factor)
                if last.group >= self.finished =>
            {
                Err(error!(
                    MmaInFlight,
                    "a register of the wgmma at line {line} is used before the wait for it"
                ))
            }
            (_, Role::Factor | Role::Sum(..)) if last.fences == self.fences => Err(error!(
                MissingFence,
                "no wgmma.fence follows line {line}, which uses a register of this wgmma"
            )),
            _ => Ok(()),
        }
    }

    pub fn start(&mut self, line: u32, position: usize, reads: Vec<u64>) {
        self.in_flight.push_back(Product { group: self.committed, line, position, reads });
    }

    /// The position of the newest operation that a wait would finish, or zero.
    pub fn awaited_position(&self, keep: u32) -> usize {
        let awaited = self.in_flight.iter().rfind(|product| self.committed - product.group > keep);
        awaited.map_or(0, |product| product.position)
    }

    /// Finishes all but the newest `keep` committed groups.
    pub fn wait(&mut self, warp: u8, keep: u32, shared: &mut Shared) {
        self.finished = self.finished.max(self.committed.saturating_sub(keep));
        while let Some(done) = self.in_flight.pop_front_if(|product| product.group < self.finished)
        {
            shared.finish_reads(&done.reads, Threads { warp, lanes: 0 }, done.line);
        }
    }

    /// The line of an operation in flight.
    pub fn unawaited(&self) -> Option<u32> {
        self.in_flight.front().map(|product| product.line)
    }
}
