//! Tensors that are empty in every call. No nest loads from one, or has an empty loop to reduce over.

use crate::graph::nest::Nest;
use crate::graph::operation::Operation;
use crate::graph::scalar::Scalar;
use crate::graph::{TensorId, Tensors, build};

/// The nest's loads of empty tensors must be under guards, which then never hold.
pub fn without_empty_tensors(tensors: &Tensors, nest: Nest) -> Nest {
    let is_empty = |id: TensorId| tensors[id].ty.count() == 0;
    if nest.extents().contains(&0.into()) {
        let identity = nest.reduction().and_then(|it| it.combiner.identity(nest.element()));
        let value = identity.unwrap_or(Scalar::number(nest.element(), 0));
        return build(&nest.shape, Operation::Map, |body, _| body.constant(value));
    }
    if !nest.loads().any(|(tensor, _)| is_empty(tensor)) {
        return nest;
    }
    nest.with_loads(|body, tensor, at, element| match is_empty(tensor) {
        true => body.number(element, 0),
        false => body.load(tensor, at, element),
    })
}
