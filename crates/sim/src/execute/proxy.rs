//! Shared memory as TMA and `wgmma` use it: through the async proxy, and over a stretch of time.
//!
//! Data moves when an instruction is issued. From then until its wait, any access that could tell
//! the difference is an error.

use super::history::{Kind, Race};
use super::ordering::Threads;
use super::shared::{Access, CHUNK, Shared};
use super::{Item, fetch, put};
use crate::error::{Error, Result, error};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Reader {
    #[default]
    Wgmma,
    TmaStore,
}

/// The asynchronous uses of one chunk.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    load: Option<Load>,
    /// The reads in flight, and the newest of them with its line.
    reads: u32,
    newest_read: (Reader, u32),
}

/// The last TMA load of a chunk. It is over for those who have seen a later phase end.
#[derive(Clone, Copy)]
struct Load {
    mbarrier: usize,
    time: u32,
    line: u32,
}

impl Shared<'_> {
    /// Whoever touches a chunk must have waited for the TMA load of it.
    #[inline(always)]
    pub fn check_loaded(&self, access: Access, verb: &str) -> Result<()> {
        match self.uses[access.place().0].load {
            Some(Load { mbarrier, time, line })
                if !self.history.ordering.saw_phase_end(access.by, mbarrier, time + 1) =>
            {
                Err(error!(
                    CopyInFlight,
                    "shared {verb} of {} before the mbarrier wait for the TMA load at line {line}",
                    self.describe(access)
                ))
            }
            _ => Ok(()),
        }
    }

    /// Whoever writes a chunk must also have waited for those who read it.
    #[inline(never)]
    pub fn check_idle(&self, access: Access) -> Result<()> {
        let Uses { reads, newest_read: (reader, line), .. } = self.uses[access.place().0];
        if reads == 0 {
            return self.check_loaded(access, "write");
        }
        let start = format!("shared write of {} before the wait for the", self.describe(access));
        Err(match reader {
            Reader::Wgmma => error!(MmaInFlight, "{start} wgmma at line {line}, which reads them"),
            Reader::TmaStore => {
                error!(CopyInFlight, "{start} TMA store at line {line}, which reads them")
            }
        })
    }

    /// Nobody may write the chunk before [`Self::finish_reads`].
    #[inline(always)]
    pub fn start_read(&mut self, access: Access, reader: Reader) -> Result<Item> {
        self.check_readable(access)?;
        self.check_loaded(access, "read")?;
        self.history.check_read(access).map_err(|race| self.race(access, "read", race))?;
        if let Some(write) = self.history.unfenced(access, Kind::Write) {
            return Err(self.missing_fence(access, "read", write));
        }
        let uses = &mut self.uses[access.place().0];
        uses.reads += 1;
        uses.newest_read = (reader, access.line);
        Ok(fetch(&self.data, access.address as usize))
    }

    /// To other threads, these are reads that `by` makes as it waits.
    pub fn finish_reads(&mut self, addresses: &[u64], by: Threads, line: u32) {
        for &address in addresses {
            let access = Access { address, bytes: CHUNK as u8, by, line };
            self.uses[access.place().0].reads -= 1;
            self.history.record_async_read(access);
        }
    }

    /// Writes a whole chunk for a TMA load.
    pub fn start_load(&mut self, access: Access, item: Item, mbarrier: usize) -> Result<()> {
        self.check_bounds(access, "write")?;
        // A race is the better explanation, but the check for one forgets the earlier accesses.
        let unfenced = self.history.unfenced(access, Kind::Write);
        let unfenced = unfenced.or_else(|| self.history.unfenced(access, Kind::Read));
        self.check_writable(access)?;
        if let Some(earlier) = unfenced {
            return Err(self.missing_fence(access, "write", earlier));
        }
        let (index, bytes) = access.place();
        put(&mut self.data, access.address as usize, item, CHUNK);
        self.chunks[index].readable = bytes;
        self.history.forget_unfenced(index);
        let time = self.history.ordering.now;
        self.uses[index].load = Some(Load { mbarrier, time, line: access.line });
        Ok(())
    }

    #[cold]
    fn missing_fence(&self, access: Access, verb: &str, Race { kind, line, .. }: Race) -> Error {
        error!(
            MissingFence,
            "asynchronous shared {verb} of {} with no fence.proxy.async after the {} at line {line}",
            self.describe(access),
            kind.name()
        )
    }
}
