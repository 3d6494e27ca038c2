//! Writes the members of a Reduce out as terms of one body.

use std::collections::HashMap;

use super::function::Function;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, TermId};

/// Members' values at one point, each computed once.
pub struct Inliner<'a> {
    f: &'a Function,
    point: Vec<Index>,
    /// The members that are loaded instead, each from a tensor that has its rows.
    loaded: &'a HashMap<TensorId, TensorId>,
    known: HashMap<TensorId, TermId>,
}

impl<'a> Inliner<'a> {
    pub fn new(
        f: &'a Function,
        point: Vec<Index>,
        loaded: &'a HashMap<TensorId, TensorId>,
    ) -> Self {
        Inliner { f, point, loaded, known: HashMap::new() }
    }

    /// Gives a member this value.
    pub fn assume(&mut self, id: TensorId, value: TermId) {
        self.known.insert(id, value);
    }

    pub fn root(&mut self, body: &mut Body, nest: &Nest) -> TermId {
        body.copy(nest, &self.point.clone(), &mut |body, tensor, at, element| match self
            .f
            .nest(tensor)
        {
            Some(_) => self.member(body, tensor),
            None => body.load(tensor, at, element),
        })
    }

    pub fn member(&mut self, body: &mut Body, id: TensorId) -> TermId {
        let nest = self.f.nest(id).expect("it is a member");
        let value = match (self.known.get(&id), self.loaded.get(&id)) {
            (Some(&known), _) => known,
            (_, Some(&from)) => body.load(from, vec![self.point[0].clone()], nest.element()),
            _ => self.root(body, nest),
        };
        self.known.insert(id, value);
        value
    }
}
