//! Gives addresses to the variables of one state space.

use crate::error::{Result, error};
use crate::syntax::Variable;

/// The least distance between two variables, so that an overrun hits neither.
const GAP: u64 = 256;
/// More than any real kernel has. It bounds the memory that the gaps take.
const MAX_VARIABLES: usize = 8192;

pub(crate) struct Layout {
    /// In the order of their addresses.
    pub slots: Vec<Slot>,
    /// The bytes that the variables take on hardware, packed.
    pub bytes: u64,
    pub end: u64,
    limit: u64,
}

pub(crate) struct Slot {
    pub name: String,
    pub address: u64,
    pub bytes: u64,
}

impl Layout {
    pub fn new(start: u64, limit: u64) -> Self {
        Layout { slots: Vec::new(), bytes: 0, end: start, limit }
    }

    pub fn place(&mut self, variable: &Variable) -> Result<u64> {
        let (space, limit, align) = (variable.space.name(), self.limit, variable.align);
        let bytes = variable.bytes.unwrap_or(0);
        self.bytes = self.bytes.next_multiple_of(align).saturating_add(bytes.max(1));
        if self.bytes > limit || self.slots.len() == MAX_VARIABLES {
            let (count, total) = (self.slots.len() + 1, self.bytes);
            let error = error!(
                OverLimit,
                "{count} {space} variables take {total} bytes, and the limit is {limit} bytes or {MAX_VARIABLES} variables"
            );
            return Err(error.at_line(variable.line));
        }
        // An odd multiple of the alignment, so that code which assumes more is caught.
        let address = (self.end + GAP).next_multiple_of(2 * align) + align;
        self.slots.push(Slot { name: variable.name.to_owned(), address, bytes });
        self.end = address + bytes;
        Ok(address)
    }

    /// The first multiple of 1024 that is clear of the variables.
    pub fn next_kibibyte(&self) -> u64 {
        (self.end + GAP).next_multiple_of(1024)
    }

    pub fn holds(&self, address: u64, bytes: usize) -> bool {
        let after = self.slots.partition_point(|slot| slot.address <= address);
        self.slots[..after]
            .last()
            .is_some_and(|slot| (address - slot.address).saturating_add(bytes as u64) <= slot.bytes)
    }
}
