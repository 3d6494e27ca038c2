//! Counts memory traffic as hardware would serve it.

use super::Grid;
use super::access::Addresses;
use crate::lanes::{LANES, Mask, members};
use crate::memory::SECTOR;
use crate::program::Kernel;
use crate::{Counters, LineProfile, Profile};

const BANKS: usize = 32;
const BANK_BYTES: usize = 4;

pub(super) struct Tally {
    pub instructions: u64,
    /// The executions and the counters of each instruction. Empty if no profile is wanted.
    lines: Vec<(u64, Counters)>,
}

impl Tally {
    pub fn new(grid: &Grid) -> Self {
        let count = if grid.launch.profile { grid.kernel.code.len() } else { 0 };
        Tally { instructions: 0, lines: vec![Default::default(); count] }
    }

    #[inline(always)]
    pub fn executed(&mut self, pc: usize) {
        if let Some((executions, _)) = self.lines.get_mut(pc) {
            *executions += 1;
        }
    }

    #[inline(always)]
    pub fn global_read(
        &mut self,
        pc: usize,
        addresses: &Addresses,
        lanes: Mask,
        bytes: impl Fn(usize) -> usize,
    ) {
        if let Some((_, counters)) = self.lines.get_mut(pc) {
            counters.global_bytes_read += global_request(counters, addresses, lanes, &bytes);
        }
    }

    #[inline(always)]
    pub fn global_write(&mut self, pc: usize, addresses: &Addresses, lanes: Mask, bytes: usize) {
        if let Some((_, counters)) = self.lines.get_mut(pc) {
            counters.global_bytes_written += global_request(counters, addresses, lanes, &|_| bytes);
        }
    }

    #[inline(always)]
    pub fn shared(&mut self, pc: usize, addresses: &Addresses, lanes: Mask, bytes: usize) {
        if let Some((_, counters)) = self.lines.get_mut(pc) {
            counters.shared_accesses += 1;
            counters.bank_conflicts += bank_conflicts(addresses, lanes, bytes);
        }
    }

    /// Tiles that TMA or `wgmma` moves whole. Their layouts have no bank conflicts.
    pub fn shared_tiles(&mut self, pc: usize, count: u64) {
        if let Some((_, counters)) = self.lines.get_mut(pc) {
            counters.shared_accesses += count;
        }
    }

    /// A box is one request. `pieces` are its addresses and sizes in global memory.
    pub fn tensor_copy(
        &mut self,
        pc: usize,
        pieces: impl Iterator<Item = (u64, usize)>,
        stores: bool,
    ) {
        let Some((_, counters)) = self.lines.get_mut(pc) else { return };
        let (mut total, mut last) = (0, None);
        for (address, bytes) in pieces.filter(|&(_, bytes)| bytes > 0) {
            let sector = Some(address / SECTOR as u64);
            counters.global_sectors += u64::from(std::mem::replace(&mut last, sector) != sector);
            total += bytes as u64;
        }
        counters.global_bytes_read += if stores { 0 } else { total };
        counters.global_bytes_written += if stores { total } else { 0 };
        counters.global_requests += u64::from(total > 0);
        counters.global_sectors_minimum += total.div_ceil(SECTOR as u64);
        self.shared_tiles(pc, 1);
    }
}

/// Counts the sectors of a request, and returns the bytes that its lanes ask for.
fn global_request(
    counters: &mut Counters,
    addresses: &Addresses,
    lanes: Mask,
    bytes: &dyn Fn(usize) -> usize,
) -> u64 {
    let mut buffer = [(0, 0); LANES];
    let ranges = &mut buffer[..lanes.count_ones() as usize];
    for (range, lane) in ranges.iter_mut().zip(members(lanes)) {
        *range = (addresses[lane], bytes(lane) as u64);
    }
    ranges.sort_unstable();
    // Accesses are aligned, so two of them start together or do not overlap.
    let distinct: u64 = ranges.chunk_by(|a, b| a.0 == b.0).map(|same| same[same.len() - 1].1).sum();
    let sector = SECTOR as u64;
    counters.global_requests += u64::from(lanes != 0);
    counters.global_sectors += ranges.chunk_by(|a, b| a.0 / sector == b.0 / sector).count() as u64;
    counters.global_sectors_minimum += distinct.div_ceil(sector);
    ranges.iter().map(|range| range.1).sum()
}

/// A phase serves as many lanes as ask for 128 bytes. It takes a wavefront for each different
/// word that its lanes want from one bank.
fn bank_conflicts(addresses: &Addresses, lanes: Mask, bytes: usize) -> u64 {
    // A wide access fills an aligned group of banks, which then acts as one wide bank.
    let width = bytes.max(BANK_BYTES);
    let banks = BANKS * BANK_BYTES / width;
    let phase_conflicts = |first: usize| {
        let phase = lanes & Mask::MAX >> (LANES - banks) << first;
        let word = |lane: usize| addresses[lane] >> width.ilog2();
        // For each bank, a lane for each of the words wanted from it.
        let mut askers: [Mask; BANKS] = [0; BANKS];
        for lane in members(phase) {
            let askers = &mut askers[word(lane) as usize & (banks - 1)];
            if members(*askers).all(|other| word(other) != word(lane)) {
                *askers |= 1 << lane;
            }
        }
        u64::from(askers[..banks].iter().map(|askers| askers.count_ones()).fold(1, u32::max) - 1)
    };
    (0..LANES).step_by(banks).map(phase_conflicts).sum()
}

pub(super) fn profile(kernel: &Kernel, tallies: &[Tally]) -> Profile {
    let mut profile = Profile {
        warp_instructions: tallies.iter().map(|tally| tally.instructions).sum(),
        ..Profile::default()
    };
    for (pc, instruction) in kernel.code.iter().enumerate() {
        let (mut executions, mut counters) = (0, Counters::default());
        for &(count, part) in tallies.iter().filter_map(|tally| tally.lines.get(pc)) {
            executions += count;
            counters += part;
        }
        if counters != Counters::default() {
            let (line, opcode, in_main_loop) =
                (instruction.line, instruction.opcode.to_string(), instruction.in_main_loop);
            profile.lines.push(LineProfile { line, opcode, executions, in_main_loop, counters });
            profile.totals += counters;
        }
    }
    profile.lines.sort_by_key(|line| line.line);
    profile
}
