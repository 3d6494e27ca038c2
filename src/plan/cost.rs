//! The cost model: the cycles of a launch, on the processor that gets the most workgroups.
//!
//! It only ranks schedules and plans. Its constants are of the order of an A100's, and are not measured.

use crate::target::Machine;

const LAUNCH_CYCLES: f64 = 5000.0;

/// For a processor that loads from the second-level cache.
const CYCLES_PER_BYTE: f64 = 3.0 / 64.0;

/// From asking for memory to having it.
const LATENCY: f64 = 600.0;

/// A wait for a tile that has only one stage.
const STALL_CYCLES: f64 = 96.0;

/// What a schedule asks of the machine.
#[derive(Default)]
pub struct Usage {
    pub groups: f64,
    /// Of a workgroup's main loop, one after the other, and how many have loads under way at once.
    pub steps: f64,
    pub in_flight: f64,
    /// In each step.
    pub arithmetic_cycles: f64,
    pub bytes: f64,
    pub stalls: f64,
    /// For each workgroup, outside that loop.
    pub other_cycles: f64,
}

impl Usage {
    pub fn cycles(&self, machine: &Machine) -> f64 {
        let turns = (self.groups / machine.processors as f64).ceil();
        let step =
            self.arithmetic_cycles + self.bytes * CYCLES_PER_BYTE + self.stalls * STALL_CYCLES;
        let waiting = self.steps * LATENCY / self.in_flight.max(1.0);
        (LAUNCH_CYCLES + turns * (self.steps * step + self.other_cycles) + waiting).round()
    }
}

/// How many tiles cover these extents.
pub fn tiles<const N: usize>(extents: [i64; N], tile: [i64; N]) -> f64 {
    extents.iter().zip(tile).map(|(&extent, side)| (extent as f64 / side as f64).ceil()).product()
}
