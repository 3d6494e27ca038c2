//! Tensors that are empty in every call. No nest loads from one, or has an empty loop to reduce over.

use crate::graph::nest::Nest;
use crate::graph::{TensorId, Tensors};

/// The nest's loads of empty tensors must be under guards, which then never hold.
pub fn without_empty_tensors(tensors: &Tensors, nest: Nest) -> Nest {
    let is_empty = |id: TensorId| tensors[id].ty.count() == 0;
    let nest = if nest.extents().contains(&0.into()) { nest.of_nothing() } else { nest };
    if !nest.loads().any(|(tensor, _)| is_empty(tensor)) {
        return nest;
    }
    nest.with_loads(|body, tensor, at, element| match is_empty(tensor) {
        true => body.number(element, 0),
        false => body.load(tensor, at, element),
    })
}
