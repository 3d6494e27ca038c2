//! The state of a warp, and the loop that executes it.

use super::block::{Block, Stall};
use super::copies::Copies;
use super::global::Site;
use super::ordering::Threads;
use super::paths::Paths;
use super::products::Products;
use super::tma::Stores;
use super::{Fault, Grid, stopped};
use crate::error::{Error, Result, error};
use crate::lanes::{ALL_LANES, LANES, Mask, Registers, Row, accelerated, members, per_lane};
use crate::launch::{coordinates, volume};
use crate::program::{AsyncOp, Initial, Instruction, OWN_ADDRESS_BITS, Op};

/// A block that executes more warp instructions than this is taken to loop forever.
const MAX_INSTRUCTIONS: u64 = if cfg!(test) { 1 << 16 } else { 1 << 31 };

pub(super) struct Warp {
    pub index: u8,
    /// The lanes that exist. The last warp of a block may lack some.
    pub lanes: Mask,
    /// The lanes that have not exited.
    pub live: Mask,
    pub registers: Registers,
    pub paths: Paths,
    pub copies: Copies,
    pub stores: Stores,
    pub products: Products,
    /// What `setmaxnreg` last gave each lane.
    pub register_count: u32,
    /// How often each lane has passed the barrier of the cluster.
    pub cluster_waits: [u32; LANES],
    /// Where and why lanes last went to sleep.
    pub stall: Option<(Site, Stall)>,
    /// The local memory of each lane in turn.
    pub local: Vec<u8>,
    /// `%tid.x`, `%tid.y` and `%tid.z`.
    threads: [[u32; LANES]; 3],
}

impl Warp {
    pub fn new(grid: &Grid, index: usize) -> Self {
        let first = (index * LANES) as u64;
        let count = (volume(grid.launch.block) - first).min(LANES as u64);
        Warp {
            index: index as u8,
            lanes: ALL_LANES >> (LANES as u64 - count),
            live: 0,
            registers: Registers(vec![Row::default(); grid.kernel.rows]),
            paths: Paths::default(),
            copies: Copies::default(),
            stores: Stores::default(),
            products: Products::default(),
            register_count: 0,
            cluster_waits: [0; LANES],
            stall: None,
            local: vec![0; LANES * grid.kernel.local.end as usize],
            threads: [0, 1, 2].map(|axis| {
                per_lane(|lane| coordinates(first + lane as u64, grid.launch.block)[axis])
            }),
        }
    }

    /// Registers start as zero, so that reading an undefined one gives the same in every run.
    pub fn start_block(&mut self, Grid { kernel, launch, .. }: &Grid, block: [u32; 3]) {
        self.live = self.lanes;
        self.paths.clear();
        self.paths.add(0, self.lanes);
        self.copies.clear();
        (self.stores, self.products, self.cluster_waits) = Default::default();
        self.register_count = kernel.max_registers.unwrap_or(0);
        self.local.fill(0);
        self.registers.0.fill(Row::default());
        for &(row, initial) in &kernel.initial {
            self.registers.0[row as usize].0 = match initial {
                Initial::Constant(value) => [value; LANES],
                Initial::DynamicShared(offset) => {
                    let rank = (block[0] % kernel.cluster) << OWN_ADDRESS_BITS;
                    [offset.wrapping_add(kernel.dynamic_start() as u32 + rank); LANES]
                }
                Initial::DynamicSharedBytes => [launch.dynamic_shared_bytes; LANES],
                Initial::Thread(axis) => self.threads[axis],
                Initial::BlockSize(axis) => [launch.block[axis]; LANES],
                Initial::Block(axis) => [block[axis]; LANES],
                Initial::GridSize(axis) => [launch.grid[axis]; LANES],
                Initial::ClusterRank => [block[0] % kernel.cluster; LANES],
                Initial::Lane => per_lane(|lane| lane as u32),
                Initial::Warp => [self.index.into(); LANES],
                Initial::LaneMask([below, at, above]) => per_lane(|lane| {
                    let own: Mask = 1 << lane;
                    let pick = |wanted, lanes| if wanted { lanes } else { 0 };
                    pick(below, own - 1) | pick(at, own) | pick(above, !(own | (own - 1)))
                }),
            };
        }
    }

    #[inline(always)]
    pub fn threads(&self, lanes: Mask) -> Threads {
        Threads { warp: self.index, lanes }
    }

    /// An instruction as the first of some lanes executes it.
    pub fn site(&self, lanes: Mask, line: u32) -> Site {
        Site { line, thread: self.thread(first_lane(lanes)) }
    }

    /// The index of a lane's thread in its block.
    #[inline(always)]
    pub fn thread(&self, lane: usize) -> u32 {
        u32::from(self.index) * LANES as u32 + lane as u32
    }
}

pub(super) fn first_lane(lanes: Mask) -> usize {
    lanes.trailing_zeros() as usize
}

impl Block<'_> {
    /// Runs a warp until it has exited or gives way to the others.
    pub fn run_warp(&mut self, warp: &mut Warp) -> Result<()> {
        warp.paths.wake();
        while let Some((path, limit)) = warp.paths.take_next() {
            let (mut pc, lanes) = (path.pc, path.lanes);
            let gives_way = accelerated(
                #[inline(always)]
                || self.run_path(warp, &mut pc, lanes, limit),
            );
            if gives_way.map_err(|fault| self.locate(fault, warp, pc))? {
                return Ok(());
            }
        }
        match warp.paths.first().filter(|_| !warp.paths.has_sleepers()) {
            Some(stuck) => Err(self.locate(self.missing_lanes(warp, stuck), warp, stuck.pc)),
            None => Ok(()),
        }
    }

    #[cold]
    pub fn locate(&self, (lane, error): Fault, warp: &Warp, pc: usize) -> Error {
        let thread = coordinates(warp.thread(lane).into(), self.grid.launch.block);
        error.at_line(self.grid.kernel.code[pc].line).by_thread(self.coordinates, thread)
    }

    /// Runs some lanes until they split, wait or reach `limit`, and leaves them in the warp's
    /// paths. Returns whether the warp gives way.
    #[inline(always)]
    fn run_path(
        &mut self,
        warp: &mut Warp,
        pc: &mut usize,
        lanes: Mask,
        limit: usize,
    ) -> Result<bool, Fault> {
        let code = &self.grid.kernel.code[..];
        while *pc < limit {
            let Instruction { op, guard, opcode, watched, line, .. } = &code[*pc];
            let in_text = !opcode.is_empty();
            self.instructions += u64::from(in_text);
            let active = match guard {
                Some(guard) => lanes & warp.registers.test(*guard),
                None => lanes,
            };
            if !watched.is_empty() && active != 0 {
                warp.products.touch(watched, *line).map_err(|error| (first_lane(active), error))?;
            }
            match op {
                _ if active == 0 => {}
                Op::Compute(compute) => compute(&mut warp.registers, active),
                Op::Memory(op) => self.access(warp, op, *pc, active)?,
                Op::Collective(op) if active == ALL_LANES && !op.blocks_warp() => {
                    self.collective(warp, op, *pc, active)?
                }
                Op::Collective(op) => {
                    warp.paths.add(*pc + 1, lanes & !active);
                    return self.gather(warp, op, *pc, active);
                }
                Op::Async(op) => {
                    let failed = self.access_async(warp, op, *pc, active)?;
                    if failed != 0 {
                        // A wait for an mbarrier returns false, and the kernel asks again.
                        let goes_on = !matches!(**op, AsyncOp::ClusterWait);
                        warp.paths.sleep(*pc + usize::from(goes_on), failed);
                        warp.paths.add(*pc + 1, lanes & !failed);
                        return Ok(false);
                    }
                }
                Op::Branch(_) | Op::BranchTable(..)
                    if in_text && self.instructions > MAX_INSTRUCTIONS =>
                {
                    let error = error!(
                        OverLimit,
                        "the block has not ended after {MAX_INSTRUCTIONS} warp instructions"
                    );
                    return Err((first_lane(active), error));
                }
                Op::Branch(_) | Op::BranchTable(..) if self.grid.must_stop() => {
                    return Err((first_lane(active), stopped()));
                }
                Op::Branch(target) if active == lanes => {
                    *pc = *target;
                    continue;
                }
                Op::Branch(target) => {
                    warp.paths.add(*target, active);
                    warp.paths.add(*pc + 1, lanes & !active);
                    return Ok(false);
                }
                Op::BranchTable(index, targets) => {
                    for lane in members(active) {
                        let (index, count) = (warp.registers.row(index.row)[lane], targets.len());
                        let beyond = || {
                            (lane, error!(OutOfBounds, "brx.idx takes target {index} of {count}"))
                        };
                        warp.paths.add(*targets.get(index as usize).ok_or_else(beyond)?, 1 << lane);
                    }
                    warp.paths.add(*pc + 1, lanes & !active);
                    return Ok(false);
                }
                Op::Exit => {
                    warp.live &= !active;
                    warp.paths.unpark();
                    warp.paths.add(*pc + 1, lanes & !active);
                    return Ok(false);
                }
                Op::Trap => {
                    return Err((first_lane(active), error!(Trap, "the kernel executed trap")));
                }
            }
            *pc += 1;
        }
        warp.paths.add(*pc, lanes);
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use crate::{ErrorKind, Launch, Memory, Module};

    #[test]
    fn an_endless_loop_is_an_error() {
        let count = |step: u32| {
            let module = Module::parse(&format!(
                ".version 8.0 .target sm_80 .address_size 64
                .entry count() {{ .reg .pred %p; .reg .b32 %r; mov.b32 %r, 0;
                again: add.u32 %r, %r, {step}; setp.lt.u32 %p, %r, 1000; @%p bra again; }}"
            ))?;
            let (grid, block) = ([1; 3], [1; 3]);
            let launch = Launch {
                kernel: "count",
                grid,
                block,
                dynamic_shared_bytes: 0,
                args: &[],
                profile: false,
            };
            module.launch(&mut Memory::new(), &launch)
        };
        assert_eq!(count(1).unwrap().warp_instructions, 3001);
        let error = count(0).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::OverLimit, Some(3)));
    }
}
