//! A block's shared memory, and which of its bytes may be read or written.

use super::access::Addresses;
use super::history::{Batch, History, Race};
use super::ordering::Threads;
use super::proxy::Uses;
use super::{Fault, Grid, Item, byte_mask, fetch, put};
use crate::error::{Error, Result, error};
use crate::lanes::{LANES, members, per_lane};
use crate::launch::coordinates;

/// No aligned access crosses a chunk.
pub(super) const CHUNK: usize = 16;

/// Each field has a bit for each byte.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub(super) struct Chunk {
    valid: u16,
    /// Written, and not the destination of a copy in flight.
    pub readable: u16,
    in_flight: u16,
    mbarrier: u16,
}

impl Chunk {
    /// The bytes that no load or store may touch for now.
    #[inline(always)]
    fn reserved(self) -> u16 {
        self.in_flight | self.mbarrier
    }
}

/// One access by one lane, or by all lanes for a row of `ldmatrix`.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub address: u64,
    pub bytes: u8,
    pub by: Threads,
    pub line: u32,
}

impl Access {
    /// Its chunk, and its bytes in that.
    #[inline(always)]
    pub fn place(&self) -> (usize, u16) {
        (self.address as usize / CHUNK, byte_mask::<CHUNK>(self.address, self.bytes.into()) as u16)
    }
}

pub(super) struct Shared<'a> {
    grid: &'a Grid<'a>,
    pub data: Vec<u8>,
    pub chunks: Vec<Chunk>,
    /// For each chunk, or empty for a kernel without TMA and `wgmma`.
    pub uses: Vec<Uses>,
    pub history: History,
}

impl<'a> Shared<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        let slots = &grid.kernel.shared.slots;
        let start = grid.kernel.dynamic_start();
        let end = start + u64::from(grid.launch.dynamic_shared_bytes);
        let mut chunks = vec![Chunk::default(); (end as usize).div_ceil(CHUNK)];
        for byte in
            slots.iter().flat_map(|slot| slot.address..slot.address + slot.bytes).chain(start..end)
        {
            chunks[byte as usize / CHUNK].valid |= byte_mask::<CHUNK>(byte, 1) as u16;
        }
        let asynchronous = grid.kernel.uses_async_proxy;
        Shared {
            grid,
            data: vec![0; (chunks.len() + 1) * CHUNK],
            uses: vec![Uses::default(); if asynchronous { chunks.len() } else { 0 }],
            history: History::new(chunks.len(), asynchronous),
            chunks,
        }
    }

    pub fn start_block(&mut self, warps: usize) {
        self.chunks
            .iter_mut()
            .for_each(|chunk| *chunk = Chunk { valid: chunk.valid, ..Chunk::default() });
        self.uses.fill(Uses::default());
        self.history.start_block(warps);
    }

    pub fn check_bounds(&self, access: Access, verb: &str) -> Result<()> {
        let (index, bytes) = access.place();
        if self.chunks.get(index).is_some_and(|chunk| bytes & !chunk.valid == 0) {
            return Ok(());
        }
        Err(error!(OutOfBounds, "out-of-bounds shared {verb} of {}", self.describe(access)))
    }

    #[inline(always)]
    pub fn check_readable(&self, access: Access) -> Result<()> {
        let (index, bytes) = access.place();
        match self.chunks.get(index) {
            Some(chunk) if bytes & !chunk.readable == 0 => Ok(()),
            _ => Err(self.unreadable(access)),
        }
    }

    /// The hottest code of a matmul, so it serves a whole warp and leaves what it can for later.
    /// Out of line, its loop keeps everything in registers.
    #[inline(never)]
    pub fn read(
        &mut self,
        addresses: &Addresses,
        batch: Batch,
        items: &mut [Item; LANES],
    ) -> Result<(), Fault> {
        let (chunks, data) = (&self.chunks[..], &self.data[..]);
        let mut after_write = false;
        for lane in members(batch.by.lanes) {
            let access = batch.access(lane, addresses[lane]);
            let (index, bytes) = access.place();
            if chunks.get(index).is_none_or(|chunk| bytes & !chunk.readable != 0) {
                return Err((lane, self.unreadable(access)));
            }
            after_write |= self.history.mark_read(index);
            items[lane] = fetch(data, access.address as usize);
        }
        if !self.uses.is_empty() {
            for lane in members(batch.by.lanes) {
                let access = batch.access(lane, addresses[lane]);
                self.check_loaded(access, "read").map_err(|error| (lane, error))?;
            }
        }
        if after_write {
            for lane in members(batch.by.lanes) {
                let access = batch.access(lane, addresses[lane]);
                self.history
                    .check_read(access)
                    .map_err(|race| (lane, self.race(access, "read", race)))?;
            }
        }
        self.history.record_reads(batch, per_lane(|lane| addresses[lane] as u32));
        Ok(())
    }

    #[inline(always)]
    pub fn write(&mut self, access: Access, item: Item) -> Result<()> {
        self.overwrite(access, item)?;
        self.publish(access);
        Ok(())
    }

    /// The bytes change now, but nobody may touch them before [`Self::finish_copy`].
    #[inline(always)]
    pub fn start_copy(&mut self, access: Access, item: Item) -> Result<()> {
        self.overwrite(access, item)?;
        let (index, bytes) = access.place();
        self.chunks[index].readable &= !bytes;
        self.chunks[index].in_flight |= bytes;
        Ok(())
    }

    /// To other threads, a copy is a write that its thread makes as it waits.
    #[inline(always)]
    pub fn finish_copy(&mut self, access: Access) {
        let (index, bytes) = access.place();
        self.chunks[index].in_flight &= !bytes;
        self.publish(access);
    }

    #[inline(always)]
    pub fn check_writable(&mut self, access: Access) -> Result<()> {
        let (index, bytes) = access.place();
        if self.chunks.get(index).is_none_or(|chunk| bytes & (!chunk.valid | chunk.reserved()) != 0)
        {
            self.check_bounds(access, "write")?;
            return Err(self.reserved(access, "write"));
        }
        if !self.uses.is_empty() {
            self.check_idle(access)?;
        }
        self.history.check_write(access).map_err(|race| self.race(access, "write", race))
    }

    #[inline(always)]
    fn overwrite(&mut self, access: Access, item: Item) -> Result<()> {
        self.check_writable(access)?;
        put(&mut self.data, access.address as usize, item, access.bytes.into());
        Ok(())
    }

    /// To the race checker this is a write, each use of the mbarrier a read, and its end a write.
    pub fn create_mbarrier(&mut self, access: Access) -> Result<()> {
        self.write(access, 0)?;
        let (index, bytes) = access.place();
        self.chunks[index].readable &= !bytes;
        self.chunks[index].mbarrier |= bytes;
        Ok(())
    }

    pub fn use_mbarrier(&mut self, access: Access) -> Result<()> {
        self.history.check_read(access).map_err(|race| self.race(access, "read", race))?;
        self.history.record_read(access);
        Ok(())
    }

    pub fn destroy_mbarrier(&mut self, access: Access) -> Result<()> {
        let (index, bytes) = access.place();
        self.chunks[index].mbarrier &= !bytes;
        self.check_writable(access)?;
        self.history.record_write(access);
        Ok(())
    }

    #[inline(always)]
    fn publish(&mut self, access: Access) {
        let (index, bytes) = access.place();
        self.chunks[index].readable |= bytes;
        self.history.record_write(access);
    }

    #[cold]
    fn unreadable(&self, access: Access) -> Error {
        let (index, bytes) = access.place();
        match self.check_bounds(access, "read") {
            Err(error) => error,
            Ok(()) if bytes & self.chunks[index].reserved() != 0 => self.reserved(access, "read"),
            Ok(()) => error!(
                NeverWritten,
                "shared read of {}, which were never written",
                self.describe(access)
            ),
        }
    }

    #[cold]
    fn reserved(&self, access: Access, verb: &str) -> Error {
        let (index, bytes) = access.place();
        if bytes & self.chunks[index].mbarrier != 0 {
            let access = self.describe(access);
            return error!(BadMbarrier, "shared {verb} of {access}, which hold a valid mbarrier");
        }
        error!(
            CopyInFlight,
            "shared {verb} of {} before the wait for a cp.async to them",
            self.describe(access)
        )
    }

    #[cold]
    pub fn race(&self, access: Access, verb: &str, Race { kind, by, line }: Race) -> Error {
        let lane =
            members(by.lanes & !access.by.lanes).chain(members(by.lanes)).next().unwrap_or(0);
        let thread =
            coordinates((usize::from(by.warp) * LANES + lane) as u64, self.grid.launch.block);
        let (access, earlier) = (self.describe(access), kind.name());
        error!(
            Race,
            "shared {verb} of {access} races with the {earlier} by thread {thread:?} at line {line}: \
            no barrier is between them"
        )
    }

    /// Names the nearest variable.
    pub fn describe(&self, Access { address, bytes, .. }: Access) -> String {
        let layout = &self.grid.kernel.shared;
        let dynamic = (
            "dynamic shared memory",
            self.grid.kernel.dynamic_start(),
            self.grid.launch.dynamic_shared_bytes.into(),
        );
        let variables = layout
            .slots
            .iter()
            .map(|slot| (slot.name.as_str(), slot.address, slot.bytes))
            .chain([dynamic]);
        let distance = |&(_, start, size): &(&str, u64, u64)| {
            start.saturating_sub(address).max(address.saturating_sub(start + size))
        };
        let (name, start, size) = variables.min_by_key(distance).unwrap_or(dynamic);
        format!(
            "{bytes} bytes at offset {} of {name} ({size} bytes)",
            address.wrapping_sub(start) as i64
        )
    }
}
