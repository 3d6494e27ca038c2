//! Refuses a constant index that is outside its tensor. An exporter that writes one has lost the meaning
//! of a negative index, and no result would be the model's.

use super::Lowering;
use crate::error::Result;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::scalar::Scalar;
use crate::graph::size::{Size, sizes};
use crate::graph::{TensorId, operation::Operation};

/// How many elements are worked out for one tensor of indices, and how deep.
const EFFORT: usize = 1 << 12;
const DEPTH: usize = 32;

fn points(shape: &[Size]) -> Option<impl Iterator<Item = Vec<Index>> + use<>> {
    let shape: Vec<i64> = shape.iter().map(|size| size.as_fixed()).collect::<Option<_>>()?;
    Some(
        (0..shape.iter().product())
            .map(move |place: i64| Index::from(place).unflatten(&sizes(&shape))),
    )
}

impl Lowering<'_, '_> {
    /// Of an operation that every call runs.
    pub(super) fn check_index(&self, index: i64, size: Size) -> Result<()> {
        let is_outside = index < 0 || (size.is_fixed() && size.is_at_most(index));
        let otherwise = format!("the index {index} is outside an axis of {size:?} elements");
        self.require(!is_outside || !self.is_always_reached, &otherwise)
    }

    /// Those of the tensor's elements that follow from constants alone.
    pub(super) fn check_indices(&self, indices: TensorId, size: Size) -> Result<()> {
        let mut effort = EFFORT;
        let known = points(&self.shape(indices)).into_iter().flatten();
        let mut known = known.map_while(|at| self.evaluate(indices, &at, &mut effort, DEPTH));
        known.try_for_each(|index| self.check_index(index.as_int(), size))
    }

    fn evaluate(
        &self,
        id: TensorId,
        at: &[Index],
        effort: &mut usize,
        depth: usize,
    ) -> Option<Scalar> {
        let (tensors, depth) = (self.tensors(), depth.checked_sub(1)?);
        *effort = effort.checked_sub(1)?;
        let Some(nest) = tensors.try_nest(id) else {
            let (ty, data) = (&tensors[id].ty, tensors.data(id, &self.session.weights.borrow())?);
            let place = Index::flatten(at, &ty.shape)
                .as_constant()
                .filter(|it| (0..ty.count().fixed()).contains(it))?;
            return Some(Scalar::read(ty.element, &data, place as usize));
        };
        let mut value = |point: Vec<Index>| {
            *effort = effort.checked_sub(1)?;
            let mut body = Body::default();
            let root =
                body.copy(&nest, &[at, &point].concat(), &mut |body, id, at, element| match self
                    .evaluate(id, &at, effort, depth)
                {
                    Some(value) => body.constant(value),
                    None => body.load(id, at, element),
                });
            body.as_constant(root)
        };
        if matches!(nest.operation, Operation::Map) {
            return value(Vec::new());
        }
        let (combiner, element) = (nest.reduction()?.combiner, tensors[id].ty.element);
        let combine = |sum, point| Some(combiner.evaluate(element, &[sum, value(point)?]));
        points(nest.reduced())?.try_fold(combiner.identity(element)?, combine)
    }
}
