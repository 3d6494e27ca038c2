//! Who has touched each byte of shared memory since the whole block last met at a barrier.

use rustc_hash::FxHashSet;

use super::ordering::{Ordering, Threads};
use super::shared::Access;
use crate::lanes::{ALL_LANES, LANES, members};

/// Without barriers the record would grow forever, so it is condensed beyond these sizes.
const MAX_BATCHES: usize = 1 << 13;
const COMPACT_FROM: usize = 1 << 18;
/// Ends a list. Touch 0 is never used.
const NONE: u32 = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    Write,
}

impl Kind {
    pub fn name(self) -> &'static str {
        if self == Kind::Read { "read" } else { "write" }
    }
}

/// The earlier access of a race.
pub(super) struct Race {
    pub kind: Kind,
    pub by: Threads,
    pub line: u32,
}

/// The reads of one instruction, but for their addresses.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    /// The lanes that give addresses.
    pub by: Threads,
    /// Whether the whole warp receives each lane's data, as in `ldmatrix`.
    pub collective: bool,
    pub bytes: u8,
    pub line: u32,
}

impl Batch {
    #[inline(always)]
    pub fn access(self, lane: usize, address: u64) -> Access {
        let lanes = if self.collective { ALL_LANES } else { 1 << lane };
        Access { address, bytes: self.bytes, by: Threads { lanes, ..self.by }, line: self.line }
    }
}

/// An access to one chunk.
#[derive(Clone, Copy, Default)]
struct Touch {
    by: Threads,
    bytes: u16,
    /// Whether TMA or `wgmma` made it, so that they need no fence after it.
    asynchronous: bool,
    time: u32,
    line: u32,
    /// The next older touch of the same chunk and kind.
    next: u32,
}

#[derive(Clone, Copy, Default)]
struct Chunk {
    /// The newest touch of each kind.
    newest: [u32; 2],
    was_read: bool,
}

pub(super) struct History {
    pub ordering: Ordering,
    chunks: Vec<Chunk>,
    touches: Vec<Touch>,
    /// Reads and their times. They become touches only if a write hits a chunk that was read,
    /// which in most kernels none does before the next barrier.
    batches: Vec<(Batch, u32, [u32; LANES])>,
    compact_at: usize,
    /// For each chunk and kind, a touch from before the last barrier that no proxy fence had
    /// followed. A later fence follows all such touches, so one can stand for them. It is empty for
    /// a kernel that needs no fences.
    unfenced: Vec<[Option<Touch>; 2]>,
}

impl History {
    pub fn new(chunks: usize, needs_fences: bool) -> Self {
        History {
            ordering: Ordering::new(0),
            chunks: vec![Chunk::default(); chunks],
            touches: vec![Touch::default()],
            batches: Vec::new(),
            compact_at: COMPACT_FROM,
            unfenced: vec![[None; 2]; if needs_fences { chunks } else { 0 }],
        }
    }

    pub fn start_block(&mut self, warps: usize) {
        self.ordering = Ordering::new(warps);
        self.unfenced.fill([None; 2]);
        self.clear();
    }

    /// Every thread has passed a barrier, so nothing earlier can race any more.
    pub fn pass_barrier(&mut self) {
        let anyone = Threads { warp: 0, lanes: ALL_LANES };
        for index in 0..self.unfenced.len() {
            for kind in [Kind::Read, Kind::Write] {
                self.unfenced[index][kind as usize] = self.unfenced_touch(index, kind, anyone);
            }
        }
        self.clear();
    }

    /// An ordinary access to the same chunk that no proxy fence separates from this one.
    #[inline(always)]
    pub fn unfenced(&mut self, access: Access, kind: Kind) -> Option<Race> {
        let touch = self.unfenced_touch(access.place().0, kind, access.by)?;
        Some(Race { kind, by: touch.by, line: touch.line })
    }

    /// A TMA load has replaced the chunk, and whoever waits for it needs no fence.
    pub fn forget_unfenced(&mut self, chunk: usize) {
        self.unfenced[chunk] = [None; 2];
    }

    #[inline(always)]
    fn unfenced_touch(&mut self, index: usize, kind: Kind, later: Threads) -> Option<Touch> {
        if kind == Kind::Read && !self.batches.is_empty() {
            self.expand_batches();
        }
        let at = |at: u32| (at != NONE).then(|| self.touches[at as usize]);
        std::iter::successors(at(self.chunks[index].newest[kind as usize]), |touch| at(touch.next))
            .chain(self.unfenced[index][kind as usize])
            .find(|t| !t.asynchronous && !self.ordering.is_fenced(t.by, t.time, later))
    }

    fn clear(&mut self) {
        self.chunks.fill(Chunk::default());
        self.touches.truncate(1);
        self.batches.clear();
        self.compact_at = COMPACT_FROM;
    }

    /// Returns whether the chunk has been written, so that the read needs [`Self::check_read`].
    #[inline(always)]
    pub fn mark_read(&mut self, chunk: usize) -> bool {
        let chunk = &mut self.chunks[chunk];
        chunk.was_read = true;
        chunk.newest[Kind::Write as usize] != NONE
    }

    #[inline(always)]
    pub fn record_reads(&mut self, batch: Batch, addresses: [u32; LANES]) {
        self.batches.push((batch, self.ordering.now, addresses));
        if self.batches.len() == MAX_BATCHES {
            self.expand_batches();
        }
    }

    #[inline(always)]
    pub fn record_write(&mut self, access: Access) {
        self.record(access, Kind::Write, self.ordering.now);
    }

    pub fn record_read(&mut self, access: Access) {
        self.mark_read(access.place().0);
        self.record(access, Kind::Read, self.ordering.now);
    }

    pub fn record_async_read(&mut self, access: Access) {
        self.record_read(access);
        let newest = self.touches.len() - 1;
        self.touches[newest].asynchronous = true;
    }

    pub fn check_read(&mut self, access: Access) -> Result<(), Race> {
        self.check(access, Kind::Read, Kind::Write)
    }

    #[inline(always)]
    pub fn check_write(&mut self, access: Access) -> Result<(), Race> {
        let chunk = self.chunks[access.place().0];
        if chunk.newest[Kind::Write as usize] != NONE {
            self.check(access, Kind::Write, Kind::Write)?;
        }
        if chunk.was_read {
            self.expand_batches();
            self.check(access, Kind::Write, Kind::Read)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, access: Access, kind: Kind, time: u32) {
        if self.touches.len() >= self.compact_at {
            self.compact();
        }
        let (index, bytes) = access.place();
        let next = std::mem::replace(
            &mut self.chunks[index].newest[kind as usize],
            self.touches.len() as u32,
        );
        let Access { by, line, .. } = access;
        self.touches.push(Touch { by, bytes, asynchronous: false, time, line, next });
    }

    fn expand_batches(&mut self) {
        let mut batches = std::mem::take(&mut self.batches);
        for (batch, time, addresses) in batches.drain(..) {
            for lane in members(batch.by.lanes) {
                self.record(batch.access(lane, addresses[lane].into()), Kind::Read, time);
            }
        }
        self.batches = batches;
    }

    /// Checks an access of one kind against the earlier touches of another.
    fn check(&mut self, access: Access, kind: Kind, earlier: Kind) -> Result<(), Race> {
        let (index, bytes) = access.place();
        let newest = &mut self.chunks[index].newest[earlier as usize];
        let (mut newer, mut at) = (NONE, *newest);
        while at != NONE {
            let touch = self.touches[at as usize];
            if touch.bytes & bytes != 0 && !self.ordering.is_before(touch.by, touch.time, access.by)
            {
                return Err(Race { kind: earlier, by: touch.by, line: touch.line });
            }
            // A touch that this write covers is dropped: what would race with it races with the write.
            if kind == Kind::Read || touch.bytes & !bytes != 0 {
                newer = at;
            } else if newer == NONE {
                *newest = touch.next;
            } else {
                self.touches[newer as usize].next = touch.next;
            }
            at = touch.next;
        }
        Ok(())
    }

    /// Of equal touches, the newest is the last to be ordered, so only it stays.
    #[cold]
    fn compact(&mut self) {
        let mut kept = vec![Touch::default()];
        let mut seen = FxHashSet::default();
        for newest in self
            .chunks
            .iter_mut()
            .flat_map(|chunk| &mut chunk.newest)
            .filter(|newest| **newest != NONE)
        {
            seen.clear();
            let mut at = std::mem::replace(newest, kept.len() as u32);
            while at != NONE {
                let touch = self.touches[at as usize];
                if seen.insert((touch.by, touch.bytes, touch.asynchronous)) {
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
}
