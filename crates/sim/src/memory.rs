//! Global memory as the host sees it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::{Result, error};

/// The unit in which hardware moves global memory, and in which written bytes are tracked.
pub(crate) const SECTOR: usize = 32;

/// Above 32 bits, so that a truncated pointer is out of bounds.
const FIRST_ADDRESS: u64 = 1 << 40;
const END_ADDRESS: u64 = 1 << 56;
const ALIGNMENT: u64 = 256;
const GUARD_GAP: u64 = 1 << 16;

/// The device's global memory. It knows which bytes have been written.
#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    /// Addresses are never reused, so a use after `free` is always caught.
    used: u64,
}

pub(crate) struct Allocation {
    pub address: u64,
    pub data: Vec<u8>,
    /// A word for each sector, a bit for each byte.
    pub written: Vec<u32>,
}

impl Memory {
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the address, a multiple of 256, of `bytes` bytes that count as never written.
    pub fn alloc(&mut self, bytes: u64) -> Result<u64> {
        let too_large = || error!(OverLimit, "out of memory: cannot allocate {bytes} bytes");
        let address = FIRST_ADDRESS + self.used;
        if address.saturating_add(bytes) > END_ADDRESS {
            return Err(too_large());
        }
        let length = usize::try_from(bytes).map_err(|_| too_large())?;
        let data = bytemuck::allocation::try_zeroed_vec(length).map_err(|()| too_large())?;
        let written = bytemuck::allocation::try_zeroed_vec(length.div_ceil(SECTOR))
            .map_err(|()| too_large())?;
        self.allocations.insert(address, Allocation { address, data, written });
        self.used += bytes.next_multiple_of(ALIGNMENT) + GUARD_GAP;
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result<()> {
        match self.allocations.remove(&address) {
            Some(_) => Ok(()),
            None => Err(error!(Invalid, "cannot free {address:#x}: no allocation starts there")),
        }
    }

    pub fn write(&mut self, address: u64, data: &[u8]) -> Result<()> {
        let (allocation, range) = self.find_mut(address, data.len() as u64)?;
        allocation.data[range.clone()].copy_from_slice(data);
        sectors(range).for_each(|(sector, bytes)| allocation.written[sector] |= bytes);
        Ok(())
    }

    /// Fails if any of the bytes was never written.
    pub fn read(&self, address: u64, data: &mut [u8]) -> Result<()> {
        data.copy_from_slice(self.written_bytes(address, data.len() as u64)?);
        Ok(())
    }

    /// The ranges may overlap. Fails if any source byte was never written.
    pub fn copy(&mut self, from: u64, to: u64, bytes: u64) -> Result<()> {
        let data = self.written_bytes(from, bytes)?.to_vec();
        self.write(to, &data)
    }

    /// Marks bytes as never written, so that a read of their stale contents is caught.
    pub fn forget(&mut self, address: u64, bytes: u64) -> Result<()> {
        let (allocation, range) = self.find_mut(address, bytes)?;
        sectors(range).for_each(|(sector, bytes)| allocation.written[sector] &= !bytes);
        Ok(())
    }

    fn written_bytes(&self, address: u64, bytes: u64) -> Result<&[u8]> {
        let (allocation, range) = self.find(address, bytes)?;
        match allocation.first_unwritten(range.clone()) {
            None => Ok(&allocation.data[range]),
            Some(at) => {
                let at = at - range.start;
                Err(error!(
                    NeverWritten,
                    "byte {at} of the {bytes} read at {address:#x} was never written"
                ))
            }
        }
    }

    /// The allocation that holds all of a range, and the range's place in it.
    pub(crate) fn find(&self, address: u64, bytes: u64) -> Result<(&Allocation, Range<usize>)> {
        let nearest = self.allocations.range(..=address).next_back();
        nearest
            .and_then(|(_, allocation)| Some((allocation, allocation.range(address, bytes)?)))
            .ok_or_else(|| outside(address, bytes))
    }

    pub(crate) fn find_mut(
        &mut self,
        address: u64,
        bytes: u64,
    ) -> Result<(&mut Allocation, Range<usize>)> {
        let nearest = self.allocations.range_mut(..=address).next_back();
        nearest
            .and_then(|(_, allocation)| {
                allocation.range(address, bytes).map(|range| (allocation, range))
            })
            .ok_or_else(|| outside(address, bytes))
    }
}

fn outside(address: u64, bytes: u64) -> crate::Error {
    error!(OutOfBounds, "the {bytes} bytes at {address:#x} are not inside one allocation")
}

impl Allocation {
    fn range(&self, address: u64, bytes: u64) -> Option<Range<usize>> {
        let start = address - self.address;
        let end = start.checked_add(bytes)?;
        (end <= self.data.len() as u64).then_some(start as usize..end as usize)
    }

    pub fn first_unwritten(&self, range: Range<usize>) -> Option<usize> {
        sectors(range).find_map(|(sector, bytes)| {
            let missing = bytes & !self.written[sector];
            (missing != 0).then(|| sector * SECTOR + missing.trailing_zeros() as usize)
        })
    }
}

/// Each sector that a range of bytes touches, with a bit for each byte touched.
fn sectors(range: Range<usize>) -> impl Iterator<Item = (usize, u32)> {
    (range.start / SECTOR..range.end.div_ceil(SECTOR)).map(move |sector| {
        let below =
            |end: usize| ((1u64 << end.saturating_sub(sector * SECTOR).min(SECTOR)) - 1) as u32;
        (sector, below(range.end) & !below(range.start))
    })
}
