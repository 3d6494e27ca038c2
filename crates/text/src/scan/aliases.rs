//! Measures attributes and types as they are with their aliases written out.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::limits::{MAX_EXPANSION, MAX_NESTING};

#[derive(Clone, Copy, Default)]
struct Extent {
    depth: usize,
    length: usize,
}

#[derive(Default)]
pub struct Aliases<'t> {
    defined: HashMap<&'t [u8], Extent>,
    /// The name and the start of the definition that is being read.
    open: Option<(&'t [u8], usize)>,
    /// Since then: the greatest depth, and the length of the aliases that were used.
    extent: Extent,
    /// What all uses so far stand for.
    expansion: usize,
}

impl<'t> Aliases<'t> {
    pub fn begin(&mut self, name: &'t [u8], at: usize) {
        self.end(at);
        (self.open, self.extent) = (Some((name, at)), Extent::default());
    }

    /// A definition lasts until the next one, or the next operation.
    pub fn end(&mut self, at: usize) {
        if let Some((name, start)) = self.open.take() {
            let length = self.extent.length + (at - start);
            self.defined.insert(name, Extent { length, ..self.extent });
        }
    }

    /// Notes a bracket at this depth.
    pub fn reach(&mut self, depth: usize) -> Result<()> {
        self.extent.depth = self.extent.depth.max(depth);
        if depth > MAX_NESTING {
            let message = format!("brackets are nested more than {MAX_NESTING} deep");
            return Err(Error::over_limit(message));
        }
        Ok(())
    }

    /// Notes a use of an alias at this depth.
    pub fn refer(&mut self, name: &[u8], depth: usize) -> Result<()> {
        let Some(&alias) = self.defined.get(name) else { return Ok(()) };
        self.extent.length += alias.length;
        self.expansion += alias.length;
        if self.expansion > MAX_EXPANSION {
            let message = format!("aliases stand for more than {} MiB", MAX_EXPANSION >> 20);
            return Err(Error::over_limit(message));
        }
        let counted = |error: Error| Error::over_limit(error.message + ", with this alias's");
        self.reach(depth + alias.depth).map_err(counted)
    }
}
