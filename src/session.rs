//! What the passes of one compilation share besides the IR.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use melior::Context;

use crate::error::{Diagnostic, Result};
use crate::graph::Graph;
use crate::graph::weights::Weights;
use crate::lifted::Lifted;
use crate::mlir::read::{entry, read_function};
use crate::mlir::write::replace_entry;
use crate::mlir::{Builder, Op};
use crate::options::Options;
use crate::target::Machine;
use crate::tuning::{Choice, Tuning};

pub struct Session<'c> {
    pub context: &'c Context,
    pub options: &'c Options,
    pub machine: Machine,
    pub lifted: &'c Lifted,
    pub weights: RefCell<Weights>,
    /// Which entry function is being compiled, if each is in its turn.
    pub entry: Cell<Option<usize>>,
    /// The schedules to generate: those of the options, unless others are being tried.
    pub tuning: RefCell<Tuning>,
    /// What each kernel's generator had to choose from.
    pub choices: RefCell<Vec<Choice>>,
    pub clock: &'c Clock,
    pub notes: RefCell<Vec<Diagnostic>>,
}

/// Times the stages, and tells [`Options::on_stage`] of each.
pub struct Clock {
    starts: RefCell<Vec<(&'static str, Instant)>>,
    on_stage: Option<fn(&'static str)>,
}

impl Clock {
    pub fn new(options: &Options) -> Clock {
        Clock { starts: RefCell::default(), on_stage: options.on_stage }
    }

    /// Ends the stage before.
    pub fn begin(&self, stage: &'static str) {
        self.starts.borrow_mut().push((stage, Instant::now()));
        self.on_stage.inspect(|tell| tell(stage));
    }

    pub fn timings(&self) -> Vec<(&'static str, Duration)> {
        let starts = self.starts.borrow();
        let ends = starts.iter().skip(1).map(|(_, start)| *start).chain([Instant::now()]);
        // A stage comes once for each entry.
        let mut sums: Vec<(&'static str, Duration)> = Vec::new();
        for (&(stage, start), end) in starts.iter().zip(ends) {
            match sums.iter_mut().find(|(known, _)| *known == stage) {
                Some((_, sum)) => *sum += end - start,
                None => sums.push((stage, end - start)),
            }
        }
        sums
    }
}

impl<'c> Session<'c> {
    /// After the kernels are generated: whether the options' tuning file was for them.
    pub fn check_tuning(&self) -> Result<()> {
        let machine = [self.options.target.name(), &self.machine.arch];
        let note = self.options.tuning.check(machine, &self.choices.borrow())?;
        self.notes.borrow_mut().extend(note);
        Ok(())
    }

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
