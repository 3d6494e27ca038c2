//! Runs the warps of a block, each until it meets a barrier.

use super::Grid;
use super::barrier::Barriers;
use super::counting::Tally;
use super::global::Global;
use super::shared::Shared;
use super::warp::Warp;
use crate::error::{Result, error};
use crate::lanes::LANES;
use crate::launch::{coordinates, volume};

/// What the warps of a block share.
pub(super) struct Block<'a> {
    pub grid: &'a Grid<'a>,
    pub coordinates: [u32; 3],
    pub global: Global<'a>,
    pub shared: Shared<'a>,
    pub barriers: Barriers,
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
        block.barriers = Barriers::new(warps.len());
        warps.iter_mut().for_each(|warp| warp.start_block(block.grid, block.coordinates));

        let mut progress = true;
        while std::mem::take(&mut progress) {
            for warp in warps.iter_mut() {
                if warp.paths.first().is_some() && block.barriers.holding(warp.index).is_none() {
                    block.run_warp(warp)?;
                    progress = true;
                }
            }
        }
        for warp in warps.iter() {
            if let Some((pc, absent)) = block.barriers.holding(warp.index) {
                let fate =
                    if warps[absent].live == 0 { "has exited" } else { "waits at another barrier" };
                let absent = coordinates(warps[absent].thread(0).into(), block.grid.launch.block);
                let error = error!(
                    DivergentBarrier,
                    "the barrier can never complete: thread {absent:?} {fate}"
                );
                return Err(block.locate((0, error), warp, pc));
            }
        }
        block.tally.instructions += block.instructions;
        Ok(())
    }
}
