//! The values of large constants, which stay out of the IR.

use std::collections::HashMap;

use crate::graph::{Definition, TensorType};

/// A tensor's elements: dense, row-major, little-endian, a byte for each `i1`. Clones share them,
/// and they may be a part of a mapped file.
pub type Bytes = bytes::Bytes;

/// Constants of up to this many elements stand in the IR, where people can read them.
pub const LITERAL_LIMIT: i64 = 16;

/// A weight's type and a few of its bytes, so that a large one need not be hashed.
type Sample = (TensorType, Vec<u8>);

/// Weights by the name of their `ml_program.global`.
#[derive(Default)]
pub struct Weights {
    by_name: HashMap<String, Option<Bytes>>,

    by_sample: HashMap<Sample, Vec<(String, Bytes)>>,
    /// Whether several entry functions use them. None may then make itself a copy in another layout.
    pub are_shared: bool,
}

impl Weights {
    pub fn get(&self, name: &str) -> Option<Bytes> {
        self.by_name.get(name).cloned().flatten()
    }

    /// Gives values to a name that the program already uses.
    pub fn adopt(&mut self, name: &str, data: Bytes) {
        self.by_name.insert(name.to_owned(), Some(data));
    }

    /// Keeps a name that the program already uses from being given to a weight.
    pub fn reserve(&mut self, name: &str) {
        self.by_name.entry(name.to_owned()).or_default();
    }

    /// The name of the weight with this type and these values, new unless there is an equal one.
    pub fn intern(&mut self, ty: &TensorType, data: Bytes) -> String {
        let sample = data.iter().step_by(data.len() / 256 * 2 + 1).copied().collect();
        let similar = self.by_sample.entry((ty.clone(), sample)).or_default();
        // Comparing a weight with itself would read all of it.
        let is_equal = |known: &Bytes| std::ptr::eq(&known[..], &data[..]) || *known == data;
        if let Some((name, _)) = similar.iter().find(|(_, known)| is_equal(known)) {
            return name.clone();
        }
        let mut names = (self.by_name.len()..).map(|number| format!("weight{number}"));
        let name = names.find(|name| !self.by_name.contains_key(name)).expect("names are endless");
        similar.push((name.clone(), data.clone()));
        self.by_name.insert(name.clone(), Some(data));
        name
    }

    /// A literal or a weight, by size.
    pub fn define(&mut self, ty: &TensorType, data: Bytes) -> Definition {
        if ty.count().fixed() <= LITERAL_LIMIT {
            Definition::Literal(data)
        } else {
            Definition::Weight(self.intern(ty, data))
        }
    }
}
