//! Several entry functions in one manifest. Its own fields describe one, and it lists the others.

use serde::{Deserialize, Serialize};

use super::{Manifest, Requirement, Size, Step, TensorType};
use crate::{Error, ErrorKind};

/// What a manifest has for each entry. Kernels, weights and variables are in the manifest alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Entry {
    pub entry: String,
    pub inputs: Vec<TensorType>,
    pub outputs: Vec<TensorType>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub narrowed: Vec<String>,
    #[serde(default)]
    pub requirements: Vec<Requirement>,
    pub workspace_bytes: Size,
    pub program: Vec<Step>,
}

impl Manifest {
    /// The names of all entry functions. The first is [`entry`](Self::entry), which the other
    /// fields describe.
    pub fn entries(&self) -> Vec<&str> {
        let others = self.other_entries.iter().map(|other| other.entry.as_str());
        [self.entry.as_str()].into_iter().chain(others).collect()
    }

    /// The manifest that describes the entry function `name`, and has that one first.
    pub fn with_entry(&self, name: &str) -> Result<Manifest, Error> {
        let Some(position) = self.entries().iter().position(|own| *own == name) else {
            let known = self.entries().join(", @");
            let message = format!("no entry is called @{name}; the bundle has @{known}");
            return Err(Error::new(ErrorKind::Usage, message));
        };
        Ok(self.with_first(position))
    }

    /// A manifest for each entry, in their order.
    #[doc(hidden)]
    pub fn each_entry(&self) -> impl Iterator<Item = Manifest> {
        (0..=self.other_entries.len()).map(|position| self.with_first(position))
    }

    /// The host program of each entry.
    #[doc(hidden)]
    pub fn programs(&self) -> impl Iterator<Item = &[Step]> {
        let others = self.other_entries.iter().map(|other| &other.program[..]);
        [&self.program[..]].into_iter().chain(others)
    }

    /// The variable that keeps the number of this entry's failed assertion.
    #[doc(hidden)]
    pub fn failure_variable(&self) -> Option<usize> {
        self.state.iter().position(|variable| {
            !variable.assertions.is_empty()
                && variable.entry.as_ref().is_none_or(|entry| *entry == self.entry)
        })
    }

    fn with_first(&self, position: usize) -> Manifest {
        let mut turned = self.clone();
        if let Some(position) = position.checked_sub(1) {
            let mut other = turned.other_entries.remove(position);
            std::mem::swap(&mut turned.entry, &mut other.entry);
            std::mem::swap(&mut turned.inputs, &mut other.inputs);
            std::mem::swap(&mut turned.outputs, &mut other.outputs);
            std::mem::swap(&mut turned.input_names, &mut other.input_names);
            std::mem::swap(&mut turned.output_names, &mut other.output_names);
            std::mem::swap(&mut turned.narrowed, &mut other.narrowed);
            std::mem::swap(&mut turned.requirements, &mut other.requirements);
            std::mem::swap(&mut turned.workspace_bytes, &mut other.workspace_bytes);
            std::mem::swap(&mut turned.program, &mut other.program);
            turned.other_entries.insert(0, other);
        }
        turned
    }
}
