//! Tensors and nests with their sizes spelled another way, which shows more about them.

use std::rc::Rc;

use super::attention::Attention;
use super::index::{Atom, Index};
use super::nest::{Nest, Term};
use super::operation::Operation;
use super::size::Size;
use super::{Definition, Tensors};

/// Gives a size of the same value.
pub type Spelling<'a> = &'a dyn Fn(Size) -> Size;

impl Index {
    pub fn respelled(&self, new: Spelling) -> Index {
        let term = |(atom, scale): &(Atom, Size)| {
            let atom = match atom {
                Atom::Var(var, extent) => Index::var(*var, new(*extent)),
                Atom::Quotient(of, by) => of.respelled(new).quotient(new(*by)),
                Atom::Remainder(of, by) => of.respelled(new).remainder(new(*by)),
            };
            atom * new(*scale)
        };
        self.terms().iter().map(term).fold(new(self.offset()).into(), |sum: Index, it| sum + it)
    }
}

impl Nest {
    /// Of a Map, a Reduce, a Contract or an Attention.
    pub fn respelled(&self, new: Spelling) -> Nest {
        let mut nest = self.clone();
        nest.shape.iter_mut().for_each(|size| *size = new(*size));
        let inner: Vec<Size> = self.reduced().iter().map(|&size| new(size)).collect();
        nest.operation = match &self.operation {
            Operation::Contract(it) => Operation::reduce(&inner, it.reduction.combiner),
            Operation::Attention(it) => {
                Operation::Attention(Attention { extents: it.extents.map(new), ..*it })
            }
            other => other.over(&inner),
        };
        for (term, _) in &mut nest.terms {
            let indices = match term {
                Term::Position(index) => std::slice::from_mut(index),
                Term::Load { at: indices, .. } | Term::Choose { when: indices, .. } => indices,
                _ => continue,
            };
            indices.iter_mut().for_each(|index| *index = index.respelled(new));
        }
        nest.rebuilt()
    }
}

impl Tensors {
    pub fn respelled(&self, new: Spelling) -> Tensors {
        let mut tensors = self.clone();
        for tensor in &mut tensors.0 {
            tensor.ty.shape.iter_mut().for_each(|size| *size = new(*size));
            if let Definition::Nest(nest) = &mut tensor.definition {
                *nest = Rc::new(nest.respelled(new));
            }
        }
        tensors
    }
}
