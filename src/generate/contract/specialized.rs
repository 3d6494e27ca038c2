//! The main loop on Hopper. One thread has tensor copies bring the tiles, two warpgroups multiply
//! them, and for each stage one barrier says that it is full and another that it is free.

use std::fmt;

use super::schedule::{self, Units, Work};
use crate::generate::kernel::Kernel;
use crate::generate::memory::Buffer;
use crate::generate::warpgroups::{PANEL_BYTES, PANEL_SIDE, Panels, TensorMap};
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;
use crate::target::Machine;

/// Each has 16 rows of the tile. One more brings the tiles.
const WARPS: i64 = 8;
const ROWS: i64 = 16 * WARPS;
const WARP: i64 = 32;

#[derive(Clone, Copy)]
pub struct Schedule {
    columns: i64,
    stages: i64,
}

impl Schedule {
    /// The heuristic's choice, and then what else is worth timing.
    pub fn candidates(machine: &Machine, work: Work) -> Vec<Schedule> {
        let [batches, rows, columns, depth] = work.sizes;
        let cost = |it: &Schedule| {
            let counts = [batches, div_ceil(rows, ROWS), div_ceil(columns, it.columns)];
            let groups = counts.into_iter().fold(1, i64::saturating_mul).min(1 << 40);
            div_ceil(groups, machine.processors) * (it.columns + 64)
        };
        let shapes = [(256, 4), (128, 4), (128, 3), (64, 4)];
        let mut all: Vec<Schedule> =
            shapes.map(|(columns, stages)| Schedule { columns, stages }).into();
        all.sort_by_key(cost);
        if rows.min(columns).min(depth) < PANEL_SIDE { Vec::new() } else { all }
    }

    /// What the epilogue needs to know.
    pub fn as_plain(self) -> schedule::Schedule {
        let (tile, units) = ([ROWS, self.columns], Units::Matrix([WARPS + 1, 1]));
        schedule::Schedule { tile, depth: PANEL_SIDE, stages: self.stages, units, slices: 1 }
    }

    /// The sums of the threads that multiply. `maps` also say whether each runs along the depth.
    pub fn main_loop<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        maps: &[(TensorMap, bool); 2],
        (batch, tile, thread): (&Index, &[Index; 2], &Index),
        rounds: Size,
    ) -> Vec<Value<'c>> {
        let (stages, panels) = (self.stages, [ROWS, self.columns].map(|side| side / PANEL_SIDE));
        let (element, stage_bytes) =
            (k.tensors[maps[0].0.tensor].ty.element, (panels[0] + panels[1]) * PANEL_BYTES);
        // First, so that it is aligned as the swizzle needs. It has room for the results, which
        // would else come after the barriers.
        let bytes = (stages * stage_bytes).max(4 * ROWS * (self.columns + 8));
        let memory = k.shared("tiles", element, bytes / 2, 1);
        let barriers = k.shared("barriers", Element::I64, 2 * stages, 1);
        let [tiles, barriers] = [memory, barriers].map(|buffer| k.shared_address(buffer));
        let full = |round: &Index| round.remainder(stages) * 8 + &barriers;
        let free = |round: &Index| full(round) + 8 * stages;
        let panel = |round: &Index, number: Index| {
            round.remainder(stages) * stage_bytes + number * PANEL_BYTES + &tiles
        };
        let handles = maps.each_ref().map(|(map, _)| k.tensor_map(map));

        k.when(&[thread * -1], |k| {
            for stage in (0..stages).map(Index::from) {
                k.start_barrier(&full(&stage), 1);
                k.start_barrier(&free(&stage), WARPS);
            }
            k.publish_barriers();
        });
        k.barrier();

        let bring = |k: &mut Kernel<'_, 'c>, round: Index, nothing| {
            k.await_phase(&free(&round), &(round.quotient(stages) + 1));
            k.expect_bytes(&full(&round), stage_bytes);
            for (side, (map, along_depth)) in maps.iter().enumerate() {
                let batch = if map.sizes[2] == 1 { 0.into() } else { batch.clone() };
                for number in 0..panels[side] {
                    let across = (&tile[side] * panels[side] + number) * PANEL_SIDE;
                    let mut at = [across, &round * PANEL_SIDE, batch.clone()];
                    at[..2].rotate_left(usize::from(*along_depth));
                    let to = panel(&round, (side as i64 * panels[0] + number).into());
                    k.copy_panel(&to, handles[side], &at, &full(&round));
                }
            }
            nothing
        };
        let multiply = |k: &mut Kernel<'_, 'c>, round: Index, sums: Vec<Value<'c>>| {
            k.await_phase(&full(&round), &round.quotient(stages));
            let starts = [thread.quotient(4 * WARP), panels[0].into()];
            let factors = [0, 1].map(|side| Panels {
                start: panel(&round, starts[side].clone()),
                along_depth: maps[side].1,
            });
            let sums = k.multiply_panels(factors, element, &sums);
            // This warp is now done with the round before.
            let is_due = [thread.remainder(WARP) * -1, &round - 1];
            k.when(&is_due, |k| k.arrive(&free(&(&round + (stages - 1)))));
            sums
        };
        let count = self.columns as usize / 2;
        let sums = k.choose(
            &multiplies(thread),
            &vec![Element::F32; count],
            |k| {
                let zeros = k.zeros(Element::F32, count);
                let sums = k.fold(rounds, zeros, multiply);
                k.await_products(&sums)
            },
            |k| {
                k.when_equal(thread, WARPS * WARP, |k| drop(k.fold(rounds, Vec::new(), bring)));
                k.zeros(Element::F32, count)
            },
        );
        k.release(memory);
        sums
    }
}

fn multiplies(thread: &Index) -> [Index; 1] {
    [Index::from(WARPS * WARP - 1) - thread]
}

/// A warp's sums lie as a row of `mma.sync`'s blocks do.
pub fn store<'c>(
    k: &mut Kernel<'_, 'c>,
    to: Buffer<'c>,
    pitch: i64,
    sums: &[Value<'c>],
    thread: &Index,
) {
    k.when(&multiplies(thread), |k| {
        for (column, block) in (0..).step_by(16).zip(sums.chunks(8)) {
            let corner = thread.quotient(WARP) * (16 * pitch) + column;
            k.store_block(to, &corner, pitch, &thread.remainder(WARP), block);
        }
    });
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { columns, stages } = self;
        write!(
            f,
            "contract, {ROWS}x{columns}x{PANEL_SIDE} tiles, {stages} stages, tensor copies and warpgroups"
        )
    }
}
