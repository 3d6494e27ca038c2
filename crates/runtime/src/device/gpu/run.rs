//! A run: launches and copies that follow each other with no wait between them, as plain data.

use std::ops::Range;

use super::driver::{DeviceCopy, EncodedMap};

/// `A` is a launch's arguments, or where they are kept.
#[derive(Clone, PartialEq)]
pub enum Command<A> {
    Launch { kernel: usize, grid: [u32; 3], arguments: A },
    Copy(DeviceCopy),
}

/// It holds every address and size, so equal runs do the same work.
#[derive(Clone, Default, PartialEq)]
pub struct Run {
    /// Of all launches. They come first because they are the quickest to compare.
    arguments: Vec<u8>,
    commands: Vec<Command<Range<usize>>>,
}

impl Run {
    pub fn launch(
        &mut self,
        kernel: usize,
        grid: [u32; 3],
        tensor_maps: &[EncodedMap],
        addresses: impl Iterator<Item = u64>,
        parameters: &[i32],
    ) {
        let start = self.arguments.len();
        self.arguments.extend(tensor_maps.iter().flat_map(|map| map.0));
        addresses.for_each(|address| self.arguments.extend(address.to_le_bytes()));
        // Separate `i32`s and one struct of them lie alike after the pointers.
        parameters.iter().for_each(|value| self.arguments.extend(value.to_le_bytes()));
        self.commands.push(Command::Launch {
            kernel,
            grid,
            arguments: start..self.arguments.len(),
        });
    }

    pub fn copy(&mut self, copy: DeviceCopy) {
        self.commands.push(Command::Copy(copy));
    }

    /// Keeps the memory for the next run.
    pub fn clear(&mut self) {
        self.arguments.clear();
        self.commands.clear();
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn commands(&self) -> impl Iterator<Item = Command<&[u8]>> {
        self.commands.iter().map(|command| match *command {
            Command::Launch { kernel, grid, ref arguments } => {
                Command::Launch { kernel, grid, arguments: &self.arguments[arguments.clone()] }
            }
            Command::Copy(copy) => Command::Copy(copy),
        })
    }

    /// Whether the two differ only in the arguments of at most `launches` launches.
    pub fn is_near(&self, other: &Self, launches: usize) -> bool {
        self.commands == other.commands && self.changes_from(other).nth(launches).is_none()
    }

    /// The commands that differ from those in the same places of `old`, with their places.
    pub fn changes_from<'a>(
        &'a self,
        old: &'a Self,
    ) -> impl Iterator<Item = (usize, Command<&'a [u8]>)> {
        let pairs = self.commands().zip(old.commands()).enumerate();
        pairs.filter(|(_, (new, old))| new != old).map(|(place, (new, _))| (place, new))
    }
}
