//! Copies of boxes between tensors and shared memory.

use super::access::{addresses, shared_addresses};
use super::block::Block;
use super::cluster::Request;
use super::global::Site;
use super::ordering::Threads;
use super::proxy::Reader;
use super::shared::{Access, CHUNK, Shared};
use super::warp::Warp;
use super::{Fault, Item};
use crate::error::{Result, error};
use crate::lanes::{LANES, Mask, Reg, members};
use crate::program::{Address, TensorCopy};
use crate::types::Space;
use crate::{Arg, ErrorKind, TensorMap};

/// A warp's TMA stores in flight. Each lane has groups of its own.
#[derive(Default)]
pub(super) struct Stores {
    in_flight: Vec<Store>,
    committed: [u32; LANES],
}

struct Store {
    lane: usize,
    group: u32,
    line: u32,
    reads: Vec<u64>,
}

impl Stores {
    pub fn commit(&mut self, lanes: Mask) {
        members(lanes).for_each(|lane| self.committed[lane] += 1);
    }
}

impl Warp {
    /// Finishes all but the newest `keep` committed groups.
    pub fn wait_for_stores(&mut self, lanes: Mask, keep: u32, shared: &mut Shared) {
        let warp = self.threads(0);
        let Stores { in_flight, committed } = &mut self.stores;
        let is_done = |&mut Store { lane, group, .. }: &mut Store| {
            lanes >> lane & 1 == 1 && committed[lane] - group > keep
        };
        for Store { lane, line, reads, .. } in in_flight.extract_if(.., is_done) {
            shared.finish_reads(&reads, Threads { lanes: 1 << lane, ..warp }, line);
        }
    }

    pub fn unawaited_store(&self) -> Option<Site> {
        self.stores.in_flight.first().map(|store| self.site(1 << store.lane, store.line))
    }
}

/// One lane's copy.
#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    map: &'a TensorMap,
    corner: [i64; 5],
    /// The first chunk of the tile.
    pub tile: Access,
    site: Site,
}

impl Transfer<'_> {
    /// Each chunk of the tile, with its global address and the count of its bytes in bounds.
    fn chunks(&self) -> impl Iterator<Item = (Access, u64, usize)> {
        let linear = (self.tile.address..).step_by(CHUNK);
        self.map.pieces(self.corner).zip(linear).map(|((global, bytes), address)| {
            (Access { address: self.map.swizzle.apply(address), ..self.tile }, global, bytes)
        })
    }
}

impl<'a> Block<'a> {
    pub fn tensor_map(
        &self,
        warp: &Warp,
        address: &Address,
        lane: usize,
    ) -> Result<&'a TensorMap, Fault> {
        let window = if address.space.is_none() { Space::Param.window() } else { 0 };
        let address = addresses(&warp.registers, address, 1 << lane)?[lane];
        let slots = self.grid.kernel.parameters.slots.iter();
        match slots.zip(self.grid.launch.args).find(|(slot, _)| window + slot.address == address) {
            Some((_, Arg::TensorMap { map, .. })) => Ok(map),
            _ => Err((lane, error!(Invalid, "no tensor map argument is at {address:#x}"))),
        }
    }

    fn transfer(
        &self,
        warp: &Warp,
        copy: &TensorCopy,
        pc: usize,
        lane: usize,
    ) -> Result<Transfer<'a>, Fault> {
        let map = self.tensor_map(warp, &copy.map, lane)?;
        let address = shared_addresses(&warp.registers, &copy.tile, 1 << lane)?[lane];
        let mut corner = [0; 5];
        for (coordinate, reg) in corner.iter_mut().zip(&copy.corner) {
            *coordinate = (warp.registers.row(reg.row)[lane] as i32).into();
        }
        let (given, rank, period) = (copy.corner.len(), map.sizes.len(), map.swizzle.period());
        let start = corner[0] * i64::from(map.element_bytes);
        let error = if given != rank {
            error!(Invalid, "the copy has {given} dimensions, and its tensor map {rank}")
        } else if !address.is_multiple_of(period) {
            error!(Misaligned, "the tile at {address:#x} needs {period}-byte alignment to swizzle")
        } else if start % CHUNK as i64 != 0 {
            error!(Misaligned, "the box starts at byte {start} of a row, not at a multiple of 16")
        } else {
            let line = self.grid.kernel.code[pc].line;
            let tile = Access { address, bytes: CHUNK as u8, by: warp.threads(1 << lane), line };
            return Ok(Transfer { map, corner, tile, site: warp.site(1 << lane, line) });
        };
        Err((lane, error))
    }

    pub fn load_boxes(
        &mut self,
        warp: &Warp,
        copy: &TensorCopy,
        (mbarrier, multicast): (&Address, Option<Reg>),
        pc: usize,
        lanes: Mask,
    ) -> Result<(), Fault> {
        let mbarriers = shared_addresses(&warp.registers, mbarrier, lanes)?;
        for lane in members(lanes) {
            let transfer = self.transfer(warp, copy, pc, lane)?;
            let done = match multicast {
                None => self.load_box(&transfer, mbarriers[lane]),
                Some(mask) => {
                    members(warp.registers.row(mask.row)[lane] & 0xffff).try_for_each(|to| {
                        self.send(warp, 1 << lane, pc, to, Request::Load(transfer, mbarriers[lane]))
                    })
                }
            };
            done.map_err(|error| (lane, error))?;
            self.tally.tensor_copy(pc, transfer.map.pieces(transfer.corner), false);
        }
        self.tally.executed(pc);
        self.changes += 1;
        Ok(())
    }

    pub fn load_box(&mut self, transfer: &Transfer, mbarrier: u64) -> Result<()> {
        let &Transfer { map, tile, site, .. } = transfer;
        let index = self.find_mbarrier(Access { address: mbarrier, bytes: 8, ..tile })?;
        for (chunk, global, bytes) in transfer.chunks() {
            let mut item = 0;
            if bytes > 0 {
                self.global.read(global, bytes, true, site, &mut item).map_err(|error| {
                    if error.kind() != ErrorKind::Race {
                        return error;
                    }
                    error!(Unsupported, "a TMA load of what its block wrote cannot be checked")
                })?;
                item &= Item::MAX >> (8 * (CHUNK - bytes));
            }
            self.shared.start_load(chunk, item, index)?;
        }
        let ordering = &mut self.shared.history.ordering;
        self.mbarriers[index].receive(ordering, tile.by, site, map.box_bytes())
    }

    pub fn store_boxes(
        &mut self,
        warp: &mut Warp,
        copy: &TensorCopy,
        pc: usize,
        lanes: Mask,
    ) -> Result<(), Fault> {
        for lane in members(lanes) {
            let transfer = self.transfer(warp, copy, pc, lane)?;
            let reads = self.store_box(&transfer).map_err(|error| (lane, error))?;
            let (group, line) = (warp.stores.committed[lane], transfer.site.line);
            warp.stores.in_flight.push(Store { lane, group, line, reads });
            self.tally.tensor_copy(pc, transfer.map.pieces(transfer.corner), true);
        }
        self.tally.executed(pc);
        Ok(())
    }

    /// Returns the chunks that it reads.
    fn store_box(&mut self, transfer: &Transfer) -> Result<Vec<u64>> {
        if let Some(coordinate) = transfer.corner.iter().find(|&&coordinate| coordinate < 0) {
            return Err(error!(OutOfBounds, "a TMA store cannot start at index {coordinate}"));
        }
        let mut reads = Vec::new();
        for (chunk, global, bytes) in transfer.chunks() {
            self.shared.check_bounds(chunk, "read")?;
            if bytes > 0 {
                let access = Access { bytes: bytes as u8, ..chunk };
                let item = self.shared.start_read(access, Reader::TmaStore)?;
                self.global.write(global, bytes, item, transfer.site)?;
                reads.push(chunk.address);
            }
        }
        Ok(reads)
    }
}
