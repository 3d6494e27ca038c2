//! What a launch did to memory.
//!
//! `tosac-runtime` exports [`Counters`] and [`LineProfile`], so they may gain fields but lose nothing.

use std::ops::AddAssign;

use serde::Serialize;

/// The counters of one launch. It dereferences to its totals: `profile.global_bytes_read`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Profile {
    #[serde(flatten)]
    pub totals: Counters,
    /// Instructions executed, each counted once for a warp.
    pub warp_instructions: u64,
    /// Each executed instruction that touched global or shared memory, in the order of the text.
    pub lines: Vec<LineProfile>,
}

/// The counters of one memory instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LineProfile {
    /// Where it stands in the PTX, counted from 1.
    pub line: u32,
    /// With its modifiers: `ld.shared.v4.b32`.
    pub opcode: String,
    /// How often a warp executed it with at least one lane active.
    pub executions: u64,
    /// Whether it lies in a loop that also holds an `mma`, `wgmma` or `fma`.
    pub in_main_loop: bool,
    /// Summed over its executions.
    #[serde(flatten)]
    pub counters: Counters,
}

/// Counts of accesses to global and shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counters {
    /// Bytes that active lanes asked for. A `cp.async` counts its source size, and a TMA copy the
    /// part of its box that is in bounds.
    pub global_bytes_read: u64,
    /// Bytes that active lanes wrote.
    pub global_bytes_written: u64,
    /// Warp-wide accesses to global memory. A TMA copy is one.
    pub global_requests: u64,
    /// The 32-byte sectors that each request touched, summed.
    pub global_sectors: u64,
    /// The sectors that would have held each request's distinct bytes, summed.
    pub global_sectors_minimum: u64,
    /// Warp-wide accesses to shared memory, by any instruction. A TMA copy is one, and so is each
    /// shared operand of a warp's `wgmma`. A failed wait on an mbarrier is none.
    pub shared_accesses: u64,
    /// Wavefronts beyond the one that each phase of an access needs. A phase is the warp for accesses
    /// up to 32 bits, half of it for 64, a quarter for 128, and one 8x8 matrix for `ldmatrix` and
    /// `stmatrix`. TMA and `wgmma` have none.
    pub bank_conflicts: u64,
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.global_bytes_read += other.global_bytes_read;
        self.global_bytes_written += other.global_bytes_written;
        self.global_requests += other.global_requests;
        self.global_sectors += other.global_sectors;
        self.global_sectors_minimum += other.global_sectors_minimum;
        self.shared_accesses += other.shared_accesses;
        self.bank_conflicts += other.bank_conflicts;
    }
}

impl std::ops::Deref for Profile {
    type Target = Counters;

    fn deref(&self) -> &Counters {
        &self.totals
    }
}
