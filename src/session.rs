//! What the passes of one compilation share besides the IR.

use std::cell::RefCell;

use melior::Context;

use crate::error::{Diagnostic, Result};
use crate::graph::Graph;
use crate::graph::read::{entry, read_function};
use crate::graph::write::replace_entry;
use crate::import::scan::Lifted;
use crate::mlir::{Builder, Op};
use crate::options::Options;
use crate::target::Machine;
use crate::weights::Weights;

pub struct Session<'c> {
    pub context: &'c Context,
    pub options: &'c Options,
    pub machine: Machine,
    pub lifted: &'c Lifted,
    pub weights: RefCell<Weights>,
    pub notes: RefCell<Vec<Diagnostic>>,
}

impl<'c> Session<'c> {
    /// Runs `change` on the entry function as a graph, and writes it back.
    pub fn rewrite(
        &self,
        module: Op<'c>,
        change: impl FnOnce(&mut Graph) -> Result<()>,
    ) -> Result<()> {
        let function = entry(module)?;
        let mut graph = read_function(function)?;
        graph.prune();
        change(&mut graph)?;
        replace_entry(Builder::before(self.context, function), module, function, graph);
        Ok(())
    }
}
