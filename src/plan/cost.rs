//! The cost model: the cycles of a launch, on the processor that gets the most workgroups.
//!
//! It only ranks schedules and plans. Its constants are of the order of an H100's, and are not measured.

use crate::graph::size::div_ceil;
use crate::layout::atom::{Atom, Family, Shape};
use crate::layout::tiling::Tiling;
use crate::target::{Machine, Processor};

pub const LAUNCH_CYCLES: f64 = 3500.0;

/// What a processor moves in a cycle: of shared memory, from the second-level cache, and as its share
/// of the GPU's memory.
const SHARED_BYTES: f64 = 128.0;
const CACHE_BYTES: f64 = 64.0;
const MEMORY_BYTES: f64 = 13.0;

/// So much of an idle processor's share of memory is lost to the others.
const IDLE_LOSS: f64 = 0.4;

/// From asking for memory to having it, while all processors ask.
pub const LATENCY: f64 = 1500.0;

/// A processor has so many, each with its own subgroups and its own unit for MMAs.
const PARTITIONS: f64 = 4.0;

/// A subgroup starts an instruction in so many cycles.
const ISSUE_CYCLES: f64 = 2.0;

/// A barrier.
pub const BARRIER_CYCLES: f64 = 40.0;

const MOST_THREADS: i64 = 2048;

/// Units overlap their work, but not perfectly. Their times combine as a norm of this order.
const OVERLAP: f64 = 2.4;

/// What a schedule asks of the machine.
#[derive(Clone, Copy)]
pub struct Usage {
    pub groups: f64,
    /// Of a workgroup, and of each thread.
    pub threads: i64,
    pub shared_bytes: i64,
    pub registers: i64,
    /// Of a workgroup's main loop, one after the other, and how many have loads under way at once.
    pub steps: f64,
    pub in_flight: f64,
    /// In each step, for all subgroups together.
    pub mma_cycles: f64,
    pub instructions: f64,
    pub shared_traffic: f64,
    pub bytes: f64,
    /// In each step, how long a subgroup is held up, at barriers and by MMAs.
    pub held_cycles: f64,
    /// For each workgroup, outside that loop.
    pub other_cycles: f64,
    /// Of the whole launch: what no cache can save.
    pub memory_bytes: f64,
}

impl Default for Usage {
    fn default() -> Usage {
        Usage {
            groups: 1.0,
            threads: 256,
            shared_bytes: 0,
            registers: 32,
            steps: 1.0,
            in_flight: 1.0,
            mma_cycles: 0.0,
            instructions: 0.0,
            shared_traffic: 0.0,
            bytes: 0.0,
            held_cycles: 0.0,
            other_cycles: 0.0,
            memory_bytes: 0.0,
        }
    }
}

impl Usage {
    /// What a step takes to multiply a `tile`, of whose operands it reads so many bytes of shared memory.
    pub fn of_product(tiling: Tiling, tile: Shape, read: f64) -> Usage {
        let (products, Atom { shape, rate, .. }) = ((tile.m * tile.n * tile.k) as f64, tiling.atom);
        let (subgroups, cycles) =
            (tiling.threads() as f64 / tiling.lanes.clamp(32, 64) as f64, products / rate);
        let (mma_cycles, instructions, shared_traffic, held_cycles) = match tiling.atom.family {
            // Neighbours read the same, which halves the traffic.
            Family::Fma => (0.0, products / 32.0 + read / 512.0, read / 4.0, 0.0),
            Family::Wgmma => {
                (cycles, (tiling.threads() / 8 * (tile.k / shape.k)) as f64, read, 0.0)
            }
            _ => {
                let count = products / (shape.m * shape.n * shape.k) as f64;
                (cycles, count + read / 512.0, read, cycles * PARTITIONS / subgroups)
            }
        };
        Usage { mma_cycles, instructions, shared_traffic, held_cycles, ..Usage::default() }
    }

    /// How many workgroups a processor holds at once.
    pub fn resident(&self, machine: &Machine) -> i64 {
        let Processor { registers, reserved_bytes, .. } = machine.processor;
        let shared = machine.own_shared_bytes.unwrap_or(machine.max_shared_bytes) + reserved_bytes;
        let threads = MOST_THREADS.min(registers / (div_ceil(self.registers.min(255), 8) * 8));
        (threads / self.threads)
            .min(shared / (self.shared_bytes + reserved_bytes).max(1))
            .clamp(1, 32)
    }

    pub fn cycles(&self, machine: &Machine) -> f64 {
        let processors = machine.processors as f64;
        let turns = (self.groups / processors).ceil();
        let waves = (turns / self.resident(machine) as f64).max(1.0);
        let (steps, subgroups) = (turns * self.steps, div_ceil(self.threads, 32) as f64);
        let alone = self.instructions / subgroups * ISSUE_CYCLES + self.held_cycles;
        let issue = (steps * self.instructions / machine.processor.issue_rate)
            .max(waves * self.steps * alone);
        let idle = (1.0 - self.groups / processors).max(0.0);
        let memory = [
            self.memory_bytes / processors / MEMORY_BYTES * (1.0 + IDLE_LOSS * idle),
            steps * self.bytes / CACHE_BYTES,
            waves * (self.steps / self.in_flight).max(1.0) * LATENCY,
        ];
        let shared = steps * self.shared_traffic / SHARED_BYTES;
        let busy =
            norm(&[steps * self.mma_cycles, issue, shared, norm(&memory, 2.0 * OVERLAP)], OVERLAP);
        (LAUNCH_CYCLES + busy + waves * self.other_cycles).round()
    }
}

/// How many tiles cover these extents.
pub fn tiles<const N: usize>(extents: [i64; N], tile: [i64; N]) -> f64 {
    extents.iter().zip(tile).map(|(&extent, side)| (extent as f64 / side as f64).ceil()).product()
}

/// The cheapest first.
pub fn ranked<T>(machine: &Machine, all: Vec<T>, usage: impl Fn(&T) -> Usage) -> Vec<T> {
    let mut costed: Vec<_> = all.into_iter().map(|it| (usage(&it).cycles(machine), it)).collect();
    costed.sort_by(|a, b| a.0.total_cmp(&b.0));
    costed.into_iter().map(|(_, it)| it).collect()
}

fn norm(times: &[f64], order: f64) -> f64 {
    times.iter().map(|it| it.powf(order)).sum::<f64>().powf(order.recip())
}
