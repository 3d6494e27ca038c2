//! The operations that say where elements go, and not where they come from.

use super::custom::Options;
use super::dimensions::MISFIT;
use super::{Lowering, widen};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::operation::{Operation, Repeats, Update};
use crate::graph::scalar::Element;

pub fn scatter(l: &mut Lowering) -> Result<TensorId> {
    l.check_indices(l.inputs[1], l.dimensions::<3>(0)?[1])?;
    updated(l, 1, Repeats::Absent, true, &[0, 1])
}

/// Indices of rank 1 go along the axis, as in `index_add`. Any others have the updates' shape, or 1
/// where they repeat.
pub fn update(l: &mut Lowering, options: &Options) -> Result<Vec<TensorId>> {
    l.require(l.inputs.len() == 3, "an update takes a tensor, indices and updates")?;
    let repeats = l.named_combiner(options)?.map_or(Repeats::LastWins, Repeats::Combined);
    let is_unique = options.has("unique");
    l.require(!is_unique || repeats == Repeats::LastWins, "'unique' goes with no combiner")?;
    let axes = match l.shape(l.inputs[1]).len() {
        1 => vec![options.axis],
        _ => (0..l.shape(l.inputs[0]).len()).collect(),
    };
    Ok(vec![updated(l, options.axis, repeats, is_unique, &axes)?])
}

impl Lowering<'_, '_> {
    /// A block's result. One that reshapes an update is made again here, at the block's end: only
    /// after all other readers can it take the update's memory.
    pub(super) fn reshaped_last(&mut self, result: TensorId) -> TensorId {
        let (tensors, mut source) = (self.tensors(), result);
        while let Some(inner) = tensors.try_nest(source).and_then(|it| Some(it.as_view()?.0)) {
            source = inner;
        }
        let is_update =
            tensors.try_nest(source).is_some_and(|it| matches!(it.operation, Operation::Update(_)));
        if source == result
            || !is_update
            || tensors[source].ty.count() != tensors[result].ty.count()
        {
            return result;
        }
        let shape = self.shape(result);
        let view = tensors.view(result, Index::loops(&shape), &shape);
        let origins = tensors[result].origins.clone();
        let outer = std::mem::replace(&mut self.origins, origins);
        let last = self.add_unchecked(view);
        self.origins = outer;
        last
    }
}

/// The indices run along these `axes` of the updates.
fn updated(
    l: &mut Lowering,
    axis: usize,
    mut repeats: Repeats,
    is_unique: bool,
    axes: &[usize],
) -> Result<TensorId> {
    let [old, indices, updates] = [0, 1, 2].map(|operand| l.inputs[operand]);
    l.require(
        matches!(l.element(indices), Element::I32 | Element::I64),
        "its indices must be i32 or i64",
    )?;
    l.require(
        l.element(updates) == l.element(old),
        "its updates must have the tensor's element type",
    )?;
    let (shape, given, listed) = (l.shape(old), l.shape(updates), l.shape(indices));
    l.require(given.len() == shape.len() && listed.len() == axes.len(), MISFIT)?;
    let (count, mut domain) = (given[axis], shape.clone());
    domain[axis] = count;
    l.same_shape(&domain, &given, MISFIT)?;
    for (&own, &size) in axes.iter().zip(&listed) {
        let may_repeat = own != axis && repeats != Repeats::Absent;
        let size = if may_repeat { l.broadcast_size(domain[own], size)? } else { size };
        l.same(domain[own], size, MISFIT)?;
    }
    if (is_unique || count == 1) && repeats == Repeats::LastWins {
        repeats = Repeats::Absent;
    }
    l.try_nest(&shape, Operation::Update(Update { axis, count, repeats }), |l, b, loops| {
        let mut at = loops.to_vec();
        at.swap_remove(axis);
        let index =
            l.broadcast(b, indices, &axes.iter().map(|&own| at[own].clone()).collect::<Vec<_>>());
        let mut update = l.load(b, updates, &at);
        if let Repeats::Combined(_) = repeats {
            update = widen(b, update);
        }
        let parts = vec![l.load(b, old, &loops[..shape.len()]), index, update];
        Ok(b.tuple(parts, l.element(old)))
    })
}
