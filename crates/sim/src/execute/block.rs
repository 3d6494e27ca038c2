//! Runs the warps of a block, each until it has to wait.

use super::Grid;
use super::barrier::Barriers;
use super::cluster::Link;
use super::counting::Tally;
use super::global::Global;
use super::mbarrier::Mbarrier;
use super::shared::Shared;
use super::warp::Warp;
use super::warpgroup::{WARPS, Warpgroup};
use crate::error::Result;
use crate::lanes::LANES;
use crate::launch::{coordinates, volume};

/// What a warp waits for, apart from a barrier.
#[derive(Clone, Copy)]
pub(super) enum Stall {
    Mbarrier(usize),
    /// The other warps' part of a `wgmma`.
    Warpgroup,
    Registers,
    Cluster,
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
    pub link: Link<'a>,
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
            link: Link::default(),
            spare_registers: 0,
            changes: 0,
            instructions: 0,
            tally: Tally::new(grid),
        };
        Worker { block, warps: (0..warps).map(|index| Warp::new(grid, index)).collect() }
    }

    pub fn start(&mut self, index: u64) {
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
        block.link = Link::default();
        warps.iter_mut().for_each(|warp| warp.start_block(block.grid, block.coordinates));
    }

    /// Gives each warp a turn. Says whether all that ran went to sleep, if any did run.
    pub fn round(&mut self) -> Result<Option<bool>> {
        let (Worker { block, warps }, mut is_idle) = (self, None);
        for warp in warps.iter_mut() {
            if warp.live != 0 && block.barriers.holding(warp.index).is_none() {
                block.run_warp(warp)?;
                *is_idle.get_or_insert(true) &= warp.paths.has_sleepers();
            }
        }
        Ok(is_idle)
    }

    pub fn end(&mut self) -> Result<()> {
        self.block.check_end(&self.warps)?;
        self.block.tally.instructions += self.block.instructions;
        Ok(())
    }
}
