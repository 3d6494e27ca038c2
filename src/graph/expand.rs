//! Writes the Maps that a nest loads out in its own body.

use std::collections::HashMap;

use super::body::Body;
use super::index::Index;
use super::nest::{Nest, TermId};
use super::{TensorId, Tensors};

/// So many Maps are written out in one nest. Code may double with each.
const MOST_COPIES: usize = 128;

struct Expander<'a> {
    tensors: &'a Tensors,
    is_inlined: &'a dyn Fn(TensorId) -> bool,
    known: HashMap<(TensorId, Vec<Index>), TermId>,
    copies: usize,
}

impl Expander<'_> {
    fn load(&mut self, body: &mut Body, tensor: TensorId, at: Vec<Index>) -> TermId {
        let is_wanted = self.copies <= MOST_COPIES && (self.is_inlined)(tensor);
        let Some(map) = self.tensors.try_nest(tensor).filter(|it| is_wanted && it.is_map()) else {
            return self.tensors.load(body, tensor, at);
        };
        if let Some(&value) = self.known.get(&(tensor, at.clone())) {
            return value;
        }
        self.copies += 1;
        let value = body.copy(&map, &at, &mut |body, tensor, at, _| self.load(body, tensor, at));
        self.known.insert((tensor, at), value);
        value
    }
}

impl Tensors {
    /// `nest` with no load of a Map that `is_inlined`, unless that takes too many copies.
    pub fn expanded(&self, nest: &Nest, is_inlined: &dyn Fn(TensorId) -> bool) -> Option<Nest> {
        let mut expander = Expander { tensors: self, is_inlined, known: HashMap::new(), copies: 0 };
        let nest = nest.with_loads(|body, tensor, at, _| expander.load(body, tensor, at));
        (expander.copies <= MOST_COPIES).then_some(nest)
    }

    /// Whether `at` is the point of a Map of this `nest`'s shape, in a tensor with as many elements.
    pub fn is_own_point(&self, nest: &Nest, tensor: TensorId, at: &[Index]) -> bool {
        self[tensor].ty.count() == nest.count()
            && self.position(tensor, at) == Index::flatten(&Index::loops(&nest.shape), &nest.shape)
    }
}
