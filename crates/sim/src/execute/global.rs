//! Global memory as a block sees it: the memory at the launch, under a log of its own writes.

use rustc_hash::FxHashMap;

use super::regions::{Region, Regions};
use super::{Item, byte_mask, fetch, put};
use crate::error::{Result, error};
use crate::lanes::members;
use crate::launch::coordinates;
use crate::memory::SECTOR;
use crate::{Launch, Memory};

/// An instruction and the thread that executes it.
#[derive(Clone, Copy, Default)]
pub(super) struct Site {
    pub line: u32,
    pub thread: u32,
}

/// What one block did to one sector that the kernel may write.
pub(super) struct Sector {
    address: u64,
    block: u64,
    data: [u8; SECTOR],
    written: Use,
    read: Use,
}

#[derive(Clone, Copy, Default)]
struct Use {
    bytes: u32,
    first: Site,
}

impl Use {
    #[inline(always)]
    fn add(&mut self, bytes: u32, site: Site) {
        if self.bytes == 0 {
            self.first = site;
        }
        self.bytes |= bytes;
    }
}

pub(super) struct Global<'a> {
    regions: &'a Regions<'a>,
    /// Lanes mostly stay in the region, and in the sector, of the lane before.
    last_region: Option<&'a Region<'a>>,
    last_sector: Option<(u64, usize)>,
    block: u64,
    /// Where the log has each sector of the current block.
    positions: FxHashMap<u64, usize>,
    pub log: Vec<Sector>,
}

impl<'a> Global<'a> {
    pub fn new(regions: &'a Regions<'a>) -> Self {
        Global {
            regions,
            last_region: None,
            last_sector: None,
            block: 0,
            positions: FxHashMap::default(),
            log: Vec::new(),
        }
    }

    pub fn start_block(&mut self, block: u64) {
        self.block = block;
        self.positions.clear();
        // Regions overlap, so a remembered one could change which of them a message names.
        self.last_region = None;
        self.last_sector = None;
    }

    /// The access must lie in one sector.
    #[inline(always)]
    pub fn read(
        &mut self,
        address: u64,
        bytes: usize,
        cached: bool,
        site: Site,
        item: &mut Item,
    ) -> Result<()> {
        let region = match self.last_region {
            Some(region) if region.holds(address, bytes) => region,
            _ => *self.last_region.insert(self.regions.readable(address, bytes)?),
        };
        *item = fetch(region.data, (address - region.start) as usize);
        if region.changes || region.partly_written.is_some() {
            return self.read_with_checks(region, item, address, bytes, cached, site);
        }
        Ok(())
    }

    fn read_with_checks(
        &mut self,
        region: &Region,
        item: &mut Item,
        address: u64,
        bytes: usize,
        cached: bool,
        site: Site,
    ) -> Result<()> {
        let mut wanted = byte_mask::<SECTOR>(address, bytes);
        if region.changes {
            let sector = self.sector(address);
            sector.read.add(wanted, site);
            let own = wanted & sector.written.bytes;
            if cached && own != 0 {
                let (access, line) = (region.describe(address, bytes), sector.written.first.line);
                return Err(error!(
                    Race,
                    "ld.global.nc of {access} may miss what line {line} wrote there"
                ));
            }
            for byte in members(own) {
                let shift = 8 * (byte - address as usize % SECTOR);
                *item = *item & !(0xff << shift) | Item::from(sector.data[byte]) << shift;
            }
            wanted &= !own;
        }
        if let Some(allocation) = region.partly_written
            && wanted & !allocation.written[(address - allocation.address) as usize / SECTOR] != 0
        {
            return Err(error!(
                NeverWritten,
                "global read of {}, which were never written",
                region.describe(address, bytes)
            ));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write(&mut self, address: u64, bytes: usize, item: Item, site: Site) -> Result<()> {
        if !self.last_region.is_some_and(|region| region.writable && region.holds(address, bytes)) {
            self.last_region = Some(self.regions.writable(address, bytes)?);
        }
        let sector = self.sector(address);
        sector.written.add(byte_mask::<SECTOR>(address, bytes), site);
        put(&mut sector.data, address as usize % SECTOR, item, bytes);
        Ok(())
    }

    #[inline(always)]
    fn sector(&mut self, address: u64) -> &mut Sector {
        let address = address - address % SECTOR as u64;
        let position = match self.last_sector {
            Some((last, position)) if last == address => position,
            _ => *self.positions.entry(address).or_insert_with(|| {
                let (written, read) = Default::default();
                self.log.push(Sector {
                    address,
                    block: self.block,
                    data: [0; SECTOR],
                    written,
                    read,
                });
                self.log.len() - 1
            }),
        };
        self.last_sector = Some((address, position));
        &mut self.log[position]
    }
}

/// Applies the writes of all blocks, unless one block wrote a byte that another one used.
pub(super) fn commit(logs: &[Vec<Sector>], memory: &mut Memory, launch: &Launch) -> Result<()> {
    let mut sectors: Vec<(u64, &Sector)> =
        logs.iter().flatten().map(|sector| (sector.address, sector)).collect();
    sectors.sort_by_key(|&(address, _)| address);
    for same in sectors.chunk_by_mut(|a, b| a.0 == b.0).filter(|same| same.len() > 1) {
        same.sort_unstable_by_key(|(_, sector)| sector.block);
        let (mut written, mut used) = (0, 0);
        for (index, (_, sector)) in same.iter().enumerate() {
            if sector.written.bytes & used | sector.read.bytes & written != 0 {
                same[..index]
                    .iter()
                    .try_for_each(|(_, earlier)| check_pair(earlier, sector, launch))?;
            }
            written |= sector.written.bytes;
            used |= sector.written.bytes | sector.read.bytes;
        }
    }
    for (address, sector) in sectors {
        let bytes = sector.written.bytes;
        let (allocation, range) = memory.find_mut(address, 0)?;
        allocation.written[range.start / SECTOR] |= bytes;
        let data = &mut allocation.data[range.start..];
        if bytes == u32::MAX {
            data[..SECTOR].copy_from_slice(&sector.data);
        } else {
            members(bytes).for_each(|byte| data[byte] = sector.data[byte]);
        }
    }
    Ok(())
}

fn check_pair(earlier: &Sector, later: &Sector, launch: &Launch) -> Result<()> {
    let race = |verb: &str, own: Use, other_verb: &str, other: Use| -> Result<()> {
        let shared = own.bytes & other.bytes;
        if shared == 0 {
            return Ok(());
        }
        let address = later.address + u64::from(shared.trailing_zeros());
        let (block, line) = (coordinates(earlier.block, launch.grid), other.first.line);
        let error = error!(
            Race,
            "{verb} global memory at {address:#x}, which block {block:?} {other_verb} at line {line}"
        );
        let thread = coordinates(own.first.thread.into(), launch.block);
        Err(error.at_line(own.first.line).by_thread(coordinates(later.block, launch.grid), thread))
    };
    race("writes", later.written, "writes", earlier.written)?;
    race("reads", later.read, "writes", earlier.written)?;
    race("writes", later.written, "reads", earlier.read)
}
