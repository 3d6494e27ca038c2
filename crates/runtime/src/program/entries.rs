//! Going from one entry function of a loaded program to another.

use std::mem::swap;

use super::{NOTHING, Program};
use crate::device::Span;
use crate::{Error, Manifest};

/// What a program keeps of an entry that is not selected, so that going back plans nothing again.
pub(super) struct Parked {
    manifest: Manifest,
    planned: Manifest,
    shapes: Vec<Vec<u64>>,
    pub is_planned: bool,
    own_inputs: Vec<Span>,
    own_outputs: Vec<Span>,
}

impl Program {
    /// Makes all later calls run the entry function `name`, which [`manifest`](Self::manifest) then
    /// describes. All entries have the same weights and variables.
    ///
    /// ```no_run
    /// # fn both(program: &mut tosac_runtime::Program, prompt: &[tosac_runtime::Tensor])
    /// # -> Result<(), tosac_runtime::Error> {
    /// let token = program.select("prefill")?.run(prompt)?;
    /// let next = program.select("decode")?.run(&token)?;
    /// # Ok(()) }
    /// ```
    pub fn select(&mut self, name: &str) -> Result<&mut Self, Error> {
        if self.manifest.entry == name {
            return Ok(self);
        }
        if !self.parked.iter().any(|other| other.manifest.entry == name) {
            let manifest = self.manifest.with_entry(name)?;
            self.parked.push(Parked {
                planned: manifest.clone(),
                shapes: Vec::new(),
                is_planned: false,
                own_inputs: vec![NOTHING; manifest.inputs.len()],
                own_outputs: vec![NOTHING; manifest.outputs.len()],
                manifest,
            });
        }
        let other = self.parked.iter_mut().find(|other| other.manifest.entry == name);
        let other = other.expect("it was parked above");
        swap(&mut self.manifest, &mut other.manifest);
        swap(&mut self.plan.manifest, &mut other.planned);
        swap(&mut self.plan.shapes, &mut other.shapes);
        swap(&mut self.is_planned, &mut other.is_planned);
        swap(&mut self.own_inputs, &mut other.own_inputs);
        swap(&mut self.own_outputs, &mut other.own_outputs);
        self.plan.inputs.clone_from(&self.own_inputs);
        self.plan.outputs.clone_from(&self.own_outputs);
        Ok(self)
    }
}
