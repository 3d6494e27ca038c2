//! A block's shared memory, with a record of who has touched each byte since the last barrier.

use rustc_hash::FxHashSet;

use super::ordering::{Ordering, Threads};
use super::{Grid, Item, byte_mask, fetch, put};
use crate::error::{Error, Result, error};
use crate::lanes::members;
use crate::launch::coordinates;

/// No aligned access crosses a chunk.
const CHUNK: usize = 16;
/// Without barriers the touches would pile up, so repeated ones are dropped beyond this many.
const COMPACT_FROM: usize = 1 << 18;
/// Ends a list. Touch 0 is never used.
const NONE: u32 = 0;
const READS: usize = 0;
const WRITES: usize = 1;

/// Each field has a bit for each byte.
#[derive(Clone, Copy, Default)]
struct Chunk {
    valid: u16,
    /// Written, and not the destination of a copy in flight.
    readable: u16,
    in_flight: u16,
}

/// An access to one chunk.
#[derive(Clone, Copy)]
struct Touch {
    by: Threads,
    bytes: u16,
    time: u32,
    line: u32,
    /// The next older touch of the same chunk and kind.
    next: u32,
}

/// One access by one lane, or by all lanes for `ldmatrix`.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub address: u64,
    pub bytes: usize,
    pub by: Threads,
    pub line: u32,
}

impl Access {
    #[inline(always)]
    fn place(&self) -> (usize, u16) {
        (self.address as usize / CHUNK, byte_mask::<CHUNK>(self.address, self.bytes) as u16)
    }
}

pub(super) struct Shared<'a> {
    grid: &'a Grid<'a>,
    data: Vec<u8>,
    chunks: Vec<Chunk>,
    /// For each chunk, its newest read and its newest write.
    newest: Vec<[u32; 2]>,
    touches: Vec<Touch>,
    compact_at: usize,
    pub ordering: Ordering,
}

impl<'a> Shared<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        let slots = &grid.kernel.shared.slots;
        let start = grid.kernel.shared.dynamic_start();
        let end = start + u64::from(grid.launch.dynamic_shared_bytes);
        let mut chunks = vec![Chunk::default(); (end as usize).div_ceil(CHUNK)];
        for byte in
            slots.iter().flat_map(|slot| slot.address..slot.address + slot.bytes).chain(start..end)
        {
            chunks[byte as usize / CHUNK].valid |= byte_mask::<CHUNK>(byte, 1) as u16;
        }
        Shared {
            grid,
            data: vec![0; (chunks.len() + 1) * CHUNK],
            newest: vec![[NONE; 2]; chunks.len()],
            chunks,
            touches: vec![Touch {
                by: Threads { warp: 0, lanes: 0 },
                bytes: 0,
                time: 0,
                line: 0,
                next: NONE,
            }],
            compact_at: COMPACT_FROM,
            ordering: Ordering::new(0),
        }
    }

    pub fn start_block(&mut self, warps: usize) {
        self.chunks
            .iter_mut()
            .for_each(|chunk| *chunk = Chunk { valid: chunk.valid, ..Chunk::default() });
        self.ordering = Ordering::new(warps);
        self.settle();
    }

    /// Forgets all touches, because every thread has passed a barrier.
    pub fn settle(&mut self) {
        if self.touches.len() > 1 {
            self.touches.truncate(1);
            self.newest.fill([NONE; 2]);
        }
        self.compact_at = COMPACT_FROM;
    }

    pub fn check_bounds(&self, access: Access, verb: &str) -> Result<()> {
        let (index, bytes) = access.place();
        if self.chunks.get(index).is_some_and(|chunk| bytes & !chunk.valid == 0) {
            return Ok(());
        }
        Err(error!(OutOfBounds, "out-of-bounds shared {verb} of {}", self.describe(access)))
    }

    #[inline(always)]
    pub fn read(&mut self, access: Access) -> Result<Item> {
        let (index, bytes) = access.place();
        if self.chunks.get(index).is_none_or(|chunk| bytes & !chunk.readable != 0) {
            return Err(self.unreadable(access));
        }
        if self.newest[index][WRITES] != NONE {
            self.check_order(access, READS, WRITES)?;
        }
        self.record(access, READS);
        Ok(fetch(&self.data, access.address as usize))
    }

    #[inline(always)]
    pub fn write(&mut self, access: Access, item: &Item) -> Result<()> {
        self.overwrite(access, item)?;
        self.publish(access);
        Ok(())
    }

    /// The bytes change now, but nobody may touch them before [`Self::finish_copy`].
    #[inline(always)]
    pub fn start_copy(&mut self, access: Access, item: &Item) -> Result<()> {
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
    fn overwrite(&mut self, access: Access, item: &Item) -> Result<()> {
        let (index, bytes) = access.place();
        if self.chunks.get(index).is_none_or(|chunk| bytes & (!chunk.valid | chunk.in_flight) != 0)
        {
            self.check_bounds(access, "write")?;
            return Err(self.in_flight(access, "write"));
        }
        for kind in [WRITES, READS] {
            if self.newest[index][kind] != NONE {
                self.check_order(access, WRITES, kind)?;
            }
        }
        put(&mut self.data, access.address as usize, item, access.bytes);
        Ok(())
    }

    #[inline(always)]
    fn publish(&mut self, access: Access) {
        let (index, bytes) = access.place();
        self.chunks[index].readable |= bytes;
        self.record(access, WRITES);
    }

    #[inline(always)]
    fn record(&mut self, access: Access, kind: usize) {
        let (index, bytes) = access.place();
        let next = std::mem::replace(&mut self.newest[index][kind], self.touches.len() as u32);
        self.touches.push(Touch {
            by: access.by,
            bytes,
            time: self.ordering.now,
            line: access.line,
            next,
        });
    }

    /// Checks an access of one kind against the earlier touches of another.
    fn check_order(&mut self, access: Access, kind: usize, earlier_kind: usize) -> Result<()> {
        let (index, bytes) = access.place();
        let mut newer = NONE;
        let mut at = self.newest[index][earlier_kind];
        while at != NONE {
            let touch = self.touches[at as usize];
            if touch.bytes & bytes != 0 && !self.ordering.is_before(touch.by, touch.time, access.by)
            {
                return Err(self.race(access, kind, touch, earlier_kind));
            }
            // Whatever would race with a touch that this write covers races with the write.
            if kind == READS || touch.bytes & !bytes != 0 {
                newer = at;
            } else if newer == NONE {
                self.newest[index][earlier_kind] = touch.next;
            } else {
                self.touches[newer as usize].next = touch.next;
            }
            at = touch.next;
        }
        Ok(())
    }

    /// Bounds the record. Of equal touches, the newest is the last to be ordered, so it stays.
    #[inline(always)]
    pub fn tidy(&mut self) {
        if self.touches.len() >= self.compact_at {
            self.compact();
        }
    }

    #[cold]
    fn compact(&mut self) {
        let mut kept = vec![self.touches[0]];
        let mut seen = FxHashSet::default();
        for newest in self.newest.iter_mut().flatten().filter(|newest| **newest != NONE) {
            seen.clear();
            let mut at = std::mem::replace(newest, kept.len() as u32);
            while at != NONE {
                let touch = self.touches[at as usize];
                if seen.insert((touch.by, touch.bytes)) {
                    kept.push(Touch { next: kept.len() as u32 + 1, ..touch });
                }
                at = touch.next;
            }
            let oldest = kept.len() - 1;
            kept[oldest].next = NONE;
        }
        self.compact_at = COMPACT_FROM.max(4 * kept.len());
        self.touches = kept;
    }

    #[cold]
    fn unreadable(&self, access: Access) -> Error {
        let (index, bytes) = access.place();
        match self.check_bounds(access, "read") {
            Err(error) => error,
            Ok(()) if bytes & self.chunks[index].in_flight != 0 => self.in_flight(access, "read"),
            Ok(()) => error!(
                NeverWritten,
                "shared read of {}, which were never written",
                self.describe(access)
            ),
        }
    }

    #[cold]
    fn in_flight(&self, access: Access, verb: &str) -> Error {
        error!(
            CopyInFlight,
            "shared {verb} of {} before the wait for a cp.async to them",
            self.describe(access)
        )
    }

    #[cold]
    fn race(&self, access: Access, kind: usize, earlier: Touch, earlier_kind: usize) -> Error {
        let lane = members(earlier.by.lanes & !access.by.lanes)
            .chain(members(earlier.by.lanes))
            .next()
            .unwrap_or(0);
        let thread =
            coordinates(u64::from(earlier.by.warp) * 32 + lane as u64, self.grid.launch.block);
        let (verb, earlier_verb) = (["read", "write"][kind], ["read", "write"][earlier_kind]);
        let (access, line) = (self.describe(access), earlier.line);
        error!(
            Race,
            "shared {verb} of {access} races with the {earlier_verb} by thread {thread:?} at line {line}: no barrier is between them"
        )
    }

    /// Names the nearest variable.
    fn describe(&self, Access { address, bytes, .. }: Access) -> String {
        let layout = &self.grid.kernel.shared;
        let dynamic = (
            "dynamic shared memory",
            layout.dynamic_start(),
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
