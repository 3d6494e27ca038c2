//! The ranges of an address space that a kernel may read.

use crate::Arg;
use crate::error::{Error, Result, error};
use crate::layout::Layout;
use crate::memory::{Allocation, Memory};
use crate::program::Table;
use crate::types::Space;

pub(super) struct Regions<'a> {
    space: Space,
    list: Vec<Region<'a>>,
}

pub(super) struct Region<'a> {
    name: String,
    pub start: u64,
    pub data: &'a [u8],
    pub writable: bool,
    /// Whether the kernel may write any of it, perhaps through another argument.
    pub changes: bool,
    /// Its allocation, unless all of the region has been written.
    pub partly_written: Option<&'a Allocation>,
}

impl<'a> Region<'a> {
    fn constant(name: &str, start: u64, data: &'a [u8]) -> Self {
        Region {
            name: name.to_owned(),
            start,
            data,
            writable: false,
            changes: false,
            partly_written: None,
        }
    }

    fn end(&self) -> u64 {
        self.start + self.data.len() as u64
    }

    #[inline(always)]
    pub fn holds(&self, address: u64, bytes: usize) -> bool {
        address.wrapping_sub(self.start).saturating_add(bytes as u64) <= self.data.len() as u64
    }

    /// An access, as a message names it.
    pub fn describe(&self, address: u64, bytes: usize) -> String {
        let offset = address.wrapping_sub(self.start) as i64;
        format!("{bytes} bytes at offset {offset} of {} ({} bytes)", self.name, self.data.len())
    }
}

impl<'a> Regions<'a> {
    pub fn global(memory: &'a Memory, args: &[Arg], tables: &'a [Table]) -> Result<Self> {
        let mut list = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            let Some((address, bytes @ 1.., writable)) = arg.buffer() else { continue };
            let found = memory.find(address, bytes);
            let (allocation, range) =
                found.map_err(|cause| error!(OutOfBounds, "argument {index}: {cause}"))?;
            list.push(Region {
                name: format!("argument {index}"),
                start: address,
                data: &allocation.data[range.clone()],
                writable,
                changes: writable,
                partly_written: allocation.first_unwritten(range).map(|_| allocation),
            });
        }
        let writable: Vec<_> =
            list.iter().filter(|region| region.writable).map(|r| r.start..r.end()).collect();
        for region in &mut list {
            region.changes =
                writable.iter().any(|range| range.start < region.end() && region.start < range.end);
        }
        list.extend(tables_in(Space::Global, tables));
        Ok(Regions { space: Space::Global, list })
    }

    pub fn constants(tables: &'a [Table]) -> Self {
        Regions { space: Space::Const, list: tables_in(Space::Const, tables).collect() }
    }

    pub fn parameters(layout: &Layout, values: &'a [Vec<u8>]) -> Self {
        let list = layout
            .slots
            .iter()
            .zip(values)
            .map(|(slot, value)| Region::constant(&slot.name, slot.address, value));
        Regions { space: Space::Param, list: list.collect() }
    }

    pub fn readable(&self, address: u64, bytes: usize) -> Result<&Region<'a>> {
        self.list
            .iter()
            .find(|region| region.holds(address, bytes))
            .ok_or_else(|| self.outside("read", address, bytes))
    }

    pub fn writable(&self, address: u64, bytes: usize) -> Result<&Region<'a>> {
        let holders = || self.list.iter().filter(|region| region.holds(address, bytes));
        holders().find(|region| region.writable).ok_or_else(|| match holders().next() {
            Some(region) => {
                error!(ReadOnly, "write of {}, which is read-only", region.describe(address, bytes))
            }
            None => self.outside("write", address, bytes),
        })
    }

    #[cold]
    fn outside(&self, verb: &str, address: u64, bytes: usize) -> Error {
        let space = self.space.name();
        let distance = |region: &&Region| {
            region.start.saturating_sub(address).max(address.saturating_sub(region.end()))
        };
        match self.list.iter().min_by_key(distance).filter(|region| distance(region) < 1 << 32) {
            Some(near) => error!(
                OutOfBounds,
                "out-of-bounds {space} {verb} of {}",
                near.describe(address, bytes)
            ),
            None => {
                error!(OutOfBounds, "out-of-bounds {space} {verb} of {bytes} bytes at {address:#x}")
            }
        }
    }
}

fn tables_in(space: Space, tables: &[Table]) -> impl Iterator<Item = Region<'_>> {
    let tables = tables.iter().filter(move |table| table.space == space);
    tables.map(|table| Region::constant(&table.name, table.address, &table.data))
}
