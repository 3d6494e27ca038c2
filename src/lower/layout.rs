//! Operations that move elements without changing them.

use super::Lowering;
use crate::error::Result;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::{StepKind, TensorId};

/// A longer concat is done in rounds, so that no kernel needs too many buffers.
const CONCAT_FAN_IN: usize = 16;

/// The result's element at an index is the first operand's at `source(index, operand's shape)`.
fn view(l: &mut Lowering, source: impl FnOnce(&[Index], &[i64]) -> Vec<Index>) -> Result<TensorId> {
    let input = l.inputs[0];
    l.map(&l.result()?.shape, |l, body, at| l.load(body, input, &source(at, &l.shape(input))))
}

/// The rank of the first operand, which the result must share.
fn same_rank(l: &Lowering) -> Result<usize> {
    let rank = l.shape(l.inputs[0]).len();
    l.require(l.result()?.shape.len() == rank, "its result must have its operand's rank")?;
    Ok(rank)
}

/// Checks the result against `size(axis, operand's size)`.
fn require_shape(l: &Lowering, size: impl Fn(usize, i64) -> i64) -> Result<()> {
    let sizes = l.shape(l.inputs[0]).into_iter().enumerate().map(|(axis, old)| size(axis, old));
    l.require(sizes.eq(l.result()?.shape), "the result's type does not follow from the operands")
}

pub fn reshape(l: &mut Lowering) -> Result<TensorId> {
    let result = l.result()?;
    l.require(
        result.count() == l.tensors()[l.inputs[0]].ty.count(),
        "it cannot change the number of elements",
    )?;
    view(l, |at, shape| Index::flatten(at, &result.shape).unflatten(shape))
}

pub fn transpose(l: &mut Lowering) -> Result<TensorId> {
    let perms = l.ints("perms")?;
    let positions =
        (0..same_rank(l)? as i64).map(|axis| perms.iter().position(|&from| from == axis));
    let positions: Vec<usize> = positions.flatten().collect();
    l.require(positions.len() == same_rank(l)?, "perms is not a permutation")?;
    view(l, |at, _| positions.iter().map(|&position| at[position].clone()).collect())
}

pub fn slice(l: &mut Lowering) -> Result<TensorId> {
    let (start, size) = (l.shape_operand(1, same_rank(l)?)?, l.shape_operand(2, same_rank(l)?)?);
    // A size of -1 takes the rest.
    require_shape(
        l,
        |axis, whole| if size[axis] == -1 { whole - start[axis] } else { size[axis] },
    )?;
    view(l, |at, _| at.iter().zip(start).map(|(index, start)| index + start).collect())
}

pub fn reverse(l: &mut Lowering) -> Result<TensorId> {
    same_rank(l)?;
    let axis = l.axis()?;
    view(l, |at, shape| {
        let mut at = at.to_vec();
        at[axis] = Index::from(shape[axis] - 1) - &at[axis];
        at
    })
}

pub fn tile(l: &mut Lowering) -> Result<TensorId> {
    let multiples = l.shape_operand(1, same_rank(l)?)?;
    require_shape(l, |axis, size| size * multiples[axis])?;
    view(l, |at, shape| at.iter().zip(shape).map(|(index, &size)| index.remainder(size)).collect())
}

/// Indices that are all at least zero where `at` is inside `shape`.
pub fn inside(at: &[Index], shape: &[i64]) -> Vec<Index> {
    at.iter()
        .zip(shape)
        .flat_map(|(index, size)| [index.clone(), Index::from(size - 1) - index])
        .collect()
}

pub fn pad(l: &mut Lowering) -> Result<TensorId> {
    let padding = l.shape_operand(1, 2 * same_rank(l)?)?;
    require_shape(l, |axis, size| padding[2 * axis] + size + padding[2 * axis + 1])?;
    let (input, fill) = (l.inputs[0], l.inputs[1]);
    l.map(&l.result()?.shape, |l, body, at| {
        let at: Vec<Index> =
            at.iter().zip(padding.chunks(2)).map(|(index, pad)| index - pad[0]).collect();
        let (value, fill) = (l.load(body, input, &at), l.only_value(body, fill));
        body.choose(inside(&at, &l.shape(input)), value, fill)
    })
}

pub fn concat(l: &mut Lowering) -> Result<TensorId> {
    let (axis, mut parts) = (l.axis()?, l.inputs.clone());
    let result = l.result()?.shape;
    let others = |shape: &[i64]| {
        (shape.get(..axis).map(<[i64]>::to_vec), shape.get(axis + 1..).map(<[i64]>::to_vec))
    };
    l.require(
        parts.iter().all(|&part| others(&l.shape(part)) == others(&result)),
        "its operands differ outside the axis",
    )?;
    loop {
        let mut joined = Vec::new();
        for group in parts.chunks(CONCAT_FAN_IN) {
            let mut shape = result.clone();
            shape[axis] = group.iter().map(|&part| l.shape(part)[axis]).sum();
            joined.push(l.map(&shape, |l, body, at| pick(l, body, group, axis, at.to_vec()))?);
        }
        if let [whole] = joined[..] {
            return Ok(whole);
        }
        parts = joined;
    }
}

/// Finds the part that holds `at` by halving.
fn pick(
    l: &Lowering,
    body: &mut Body,
    parts: &[TensorId],
    axis: usize,
    mut at: Vec<Index>,
) -> TermId {
    if let [part] = parts {
        return l.load(body, *part, &at);
    }
    let (first, second) = parts.split_at(parts.len() / 2);
    let early = pick(l, body, first, axis, at.clone());
    at[axis] = &at[axis] - first.iter().map(|&part| l.shape(part)[axis]).sum::<i64>();
    let late = pick(l, body, second, axis, at.clone());
    body.choose(vec![at[axis].clone()], late, early)
}

pub fn gather(l: &mut Lowering) -> Result<TensorId> {
    let (values, indices) = (l.inputs[0], l.inputs[1]);
    l.map(&l.result()?.shape, |l, body, at| {
        let row = l.load(body, indices, &at[..2]);
        let row = body.index(row, l.shape(values)[1]);
        l.load(body, values, &[at[0].clone(), row, at[2].clone()])
    })
}

/// The one operation that is not a nest: it says where elements go, not where they come from.
pub fn scatter(l: &mut Lowering) -> Result<TensorId> {
    let (values, indices, updates) =
        (l.shape(l.inputs[0]), l.shape(l.inputs[1]), l.shape(l.inputs[2]));
    let fits = updates == [values[0], indices[1], values[2]] && indices[0] == values[0];
    l.require(fits, "the shapes of its operands and result do not fit together")?;
    let operands = l.inputs.clone();
    let results = l.fresh_like(&operands[..1]);
    Ok(l.push(StepKind::Scatter, operands, results, Vec::new())[0])
}
