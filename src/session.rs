//! What the passes of one compilation share besides the IR.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use melior::Context;

use crate::error::{Diagnostic, Result};
use crate::graph::Graph;
use crate::graph::read::{entry, read_function};
use crate::graph::write::replace_entry;
use crate::import::scan::Lifted;
use crate::mlir::{Builder, Op};
use crate::options::Options;
use crate::target::Machine;
use crate::tune::Choice;
use crate::weights::Weights;

pub struct Session<'c> {
    pub context: &'c Context,
    pub options: &'c Options,
    pub machine: Machine,
    pub lifted: &'c Lifted,
    pub weights: RefCell<Weights>,
    /// What each kernel's generator had to choose from.
    pub choices: RefCell<Vec<Choice>>,
    pub clock: RefCell<Clock>,
    pub notes: RefCell<Vec<Diagnostic>>,
}

/// Times the stages.
pub struct Clock {
    last: Instant,
    pub laps: Vec<(&'static str, Duration)>,
}

impl Clock {
    pub fn start() -> Clock {
        Clock { last: Instant::now(), laps: Vec::new() }
    }

    /// Ends the stage of this name.
    pub fn lap(&mut self, stage: &'static str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        self.laps.push((stage, self.last - start));
    }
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

    /// Likewise, but only if `change` says that it changed something.
    pub fn rewrite_if(
        &self,
        module: Op<'c>,
        change: impl FnOnce(&mut Graph) -> bool,
    ) -> Result<()> {
        let function = entry(module)?;
        let mut graph = read_function(function)?;
        graph.prune();
        if change(&mut graph) {
            replace_entry(Builder::before(self.context, function), module, function, graph);
        }
        Ok(())
    }
}
