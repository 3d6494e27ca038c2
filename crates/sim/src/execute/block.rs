//! Runs the warps of a block, each until it has to wait.

use super::Grid;
use super::barrier::Barriers;
use super::counting::Tally;
use super::global::Global;
use super::mbarrier::Mbarrier;
use super::shared::Shared;
use super::warp::Warp;
use super::warpgroup::{WARPS, Warpgroup};
use crate::error::Result;
use crate::lanes::LANES;
use crate::launch::{coordinates, volume};

/// A loop that polls may give up and do something else, so it gets this many turns in which
/// nothing changes before it counts as stuck.
const MAX_IDLE_ROUNDS: u32 = 1 << 12;

/// What a warp waits for, apart from a barrier.
#[derive(Clone, Copy)]
pub(super) enum Stall {
    Mbarrier(usize),
    /// The other warps' part of a `wgmma`.
    Warpgroup,
    Registers,
}

/// What the warps of a block share.
pub(super) struct Block<'a> {
    pub grid: &'a Grid<'a>,
    pub coordinates: [u32; 3],
    pub global: Global<'a>,
    pub shared: Shared<'a>,
    pub barriers: Barriers,
    pub mbarriers: Vec<Mbarrier>,
    pub warpgroups: Vec<Warpgroup>,
    /// What `setmaxnreg` has freed, in registers for each lane of one warp.
    pub spare_registers: u32,
    /// Goes up with everything that may end a [`Stall`].
    pub changes: u64,
    /// Warp instructions of this block.
    pub instructions: u64,
    /// Of all blocks so far.
    pub tally: Tally,
}

/// Runs blocks one after another, reusing their memory.
pub(super) struct Worker<'a> {
    pub block: Block<'a>,
    warps: Vec<Warp>,
}

impl<'a> Worker<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        let warps = (volume(grid.launch.block) as usize).div_ceil(LANES);
        let block = Block {
            grid,
            coordinates: [0; 3],
            global: Global::new(&grid.global),
            shared: Shared::new(grid),
            barriers: Barriers::new(warps),
            mbarriers: Vec::new(),
            warpgroups: Vec::new(),
            spare_registers: 0,
            changes: 0,
            instructions: 0,
            tally: Tally::new(grid),
        };
        Worker { block, warps: (0..warps).map(|index| Warp::new(grid, index)).collect() }
    }

    pub fn run(&mut self, index: u64) -> Result<()> {
        let Worker { block, warps } = self;
        block.coordinates = coordinates(index, block.grid.launch.grid);
        block.instructions = 0;
        block.global.start_block(index);
        block.shared.start_block(warps.len());
        block.barriers.start_block();
        block.mbarriers.clear();
        block.warpgroups.clear();
        block.warpgroups.resize_with(warps.len().div_ceil(WARPS), Warpgroup::default);
        block.spare_registers = 0;
        warps.iter_mut().for_each(|warp| warp.start_block(block.grid, block.coordinates));

        let (mut ran, mut idle_rounds) = (true, 0);
        while std::mem::take(&mut ran) && idle_rounds < MAX_IDLE_ROUNDS {
            let (changes, mut idle) = (block.changes, true);
            for warp in warps.iter_mut() {
                if warp.live != 0 && block.barriers.holding(warp.index).is_none() {
                    block.run_warp(warp)?;
                    ran = true;
                    idle &= warp.paths.has_sleepers();
                }
            }
            idle_rounds = if idle && changes == block.changes { idle_rounds + 1 } else { 0 };
        }
        block.check_end(warps)?;
        block.tally.instructions += block.instructions;
        Ok(())
    }
}
