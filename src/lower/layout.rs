//! Operations that move elements without changing them.

use super::Lowering;
use super::dimensions::MISFIT;
use crate::error::{Error, Result};
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{TermId, inside};
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::Size;
use crate::mlir::{Op, Value, declared};

/// A longer concat is done in rounds, so that no kernel needs too many buffers.
const CONCAT_FAN_IN: usize = 16;

/// A result of `shape` whose element at an index is the first operand's at `source(index)`.
fn view(
    l: &mut Lowering,
    shape: &[Size],
    source: impl FnOnce(&[Index]) -> Vec<Index>,
) -> Result<TensorId> {
    l.map(shape, |l, body, at| l.load(body, l.inputs[0], &source(at)))
}

/// Other tools leave it between equal types, and between an unsigned type and its bits.
pub const CONVERSION: &str = "builtin.unrealized_conversion_cast";

pub fn check_conversion(op: Op) -> Result<()> {
    let bits = |values: Vec<Value>| match values[..] {
        [only] => declared(only.ty()).ok().map(|ty| match ty.element {
            Element::Ui8 | Element::Ui16 => (ty.element.signless(), ty.shape),
            element => (element, ty.shape),
        }),
        _ => None,
    };
    let is_tensor = |value: Value| value.ty().to_string().starts_with("tensor");
    match bits(op.operands()).zip(bits(op.results())) {
        Some((from, to)) if from == to && is_tensor(op.operand(0)) == is_tensor(op.result()) => {
            Ok(())
        }
        _ => Err(Error::unsupported(format!("a '{CONVERSION}' that changes more than a sign"))),
    }
}

pub fn identity(l: &mut Lowering) -> Result<TensorId> {
    Ok(l.inputs[0])
}

/// The elements of a tensor, in their order, under another shape.
pub fn reshaped(l: &mut Lowering, input: TensorId, shape: &[Size]) -> Result<TensorId> {
    let old = l.shape(input);
    l.same(
        shape.iter().product(),
        old.iter().product(),
        "it cannot change the number of elements",
    )?;
    l.map(shape, |l, body, at| l.load(body, input, &Index::flatten(at, shape).unflatten(&old)))
}

pub fn reshape(l: &mut Lowering) -> Result<TensorId> {
    let (input, given) = (l.inputs[0], l.shape_operand(1, None)?);
    let others = l.extents(given.iter().copied().filter(|size| *size != -1))?;
    l.require(given.len() - others.len() <= 1, "only one size may be -1")?;
    let (count, known) = (l.tensors()[input].ty.count(), others.iter().product::<Size>());
    let rest = count.divided(known).filter(|_| known != 0);
    if rest.is_none() && others.len() < given.len() {
        l.demand(known - 1, "its -1 cannot be inferred where its other sizes have no elements")?;
    }
    let rest = rest.unwrap_or_else(|| count.length().floor_div(known.length()));
    let shape = l.extents(given.into_iter().map(|size| if size == -1 { rest } else { size }))?;
    reshaped(l, input, &shape)
}

pub fn transpose(l: &mut Lowering) -> Result<TensorId> {
    let (perms, old) = (l.ints("perms")?, l.shape(l.inputs[0]));
    let positions = (0..old.len() as i64).map(|axis| perms.iter().position(|&from| from == axis));
    let positions: Vec<usize> = positions.flatten().collect();
    l.require([positions.len(), perms.len()] == [old.len(); 2], "perms is not a permutation")?;
    let shape: Vec<Size> = perms.iter().map(|&from| old[from as usize]).collect();
    view(l, &shape, |at| positions.iter().map(|&position| at[position].clone()).collect())
}

pub fn slice(l: &mut Lowering) -> Result<TensorId> {
    let whole = l.shape(l.inputs[0]);
    let rank = Some(whole.len());
    let (start, size) = (l.shape_operand(1, rank)?, l.shape_operand(2, rank)?);
    // A size of -1 takes the rest.
    let length =
        |axis: usize| if size[axis] == -1 { whole[axis] - start[axis] } else { size[axis] };
    let shape = l.extents((0..whole.len()).map(length))?;
    for axis in 0..whole.len() {
        l.demand(start[axis], MISFIT)?;
        l.demand(whole[axis] - start[axis] - shape[axis], MISFIT)?;
    }
    view(l, &shape, |at| at.iter().zip(start).map(|(index, start)| index + start).collect())
}

pub fn reverse(l: &mut Lowering) -> Result<TensorId> {
    let (axis, shape) = (l.axis("axis")?, l.shape(l.inputs[0]));
    view(l, &shape, |at| {
        let mut at = at.to_vec();
        at[axis] = Index::from(shape[axis] - 1) - &at[axis];
        at
    })
}

pub fn tile(l: &mut Lowering) -> Result<TensorId> {
    let old = l.shape(l.inputs[0]);
    let multiples = l.shape_operand(1, Some(old.len()))?;
    let shape: Vec<Size> =
        l.extents(multiples)?.into_iter().zip(&old).map(|(a, b)| a * b).collect();
    view(l, &shape, |at| at.iter().zip(old).map(|(index, size)| index.remainder(size)).collect())
}

pub fn pad(l: &mut Lowering) -> Result<TensorId> {
    let (input, fill) = (l.inputs[0], l.inputs[1]);
    let padding = l.shape_operand(1, Some(2 * l.shape(input).len()))?;
    padding.iter().try_for_each(|&pad| l.demand(pad, "its padding must not be negative"))?;
    l.single(&[fill], "it pads with one value")?;
    let padded = l.shape(input).into_iter().zip(padding.chunks(2));
    let shape = l.extents(padded.map(|(size, pad)| pad[0] + size + pad[1]))?;
    l.map(&shape, |l, body, at| {
        let at: Vec<Index> =
            at.iter().zip(padding.chunks(2)).map(|(index, pad)| index - pad[0]).collect();
        let (value, fill) = (l.load(body, input, &at), l.only_value(body, fill));
        body.choose(inside(&at, &l.shape(input)), value, fill)
    })
}

pub fn concat(l: &mut Lowering) -> Result<TensorId> {
    l.require(!l.inputs.is_empty(), "it needs an operand")?;
    let axis = l.axis(if l.op.is("tosa.concat") { "axis" } else { "dim" })?;
    joined(l, l.inputs.clone(), axis)
}

/// One or more tensors, end to end along one of their axes.
pub fn joined(l: &mut Lowering, mut parts: Vec<TensorId>, axis: usize) -> Result<TensorId> {
    let mut shape = l.shape(parts[0]);
    for &part in &parts {
        let own = l.shape(part);
        shape[axis] = own.get(axis).copied().unwrap_or_default();
        shape = l.same_shape(&shape, &own, "its operands differ outside the axis")?;
    }
    if parts.iter().any(|&part| l.shape(part)[axis] != 0) {
        parts.retain(|&part| l.shape(part)[axis] != 0);
    }
    loop {
        let mut joined = Vec::new();
        for group in parts.chunks(CONCAT_FAN_IN.min(l.session.machine.max_tensors - 1)) {
            shape[axis] = l.extent(group.iter().map(|&part| l.shape(part)[axis]).sum())?;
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
    let before: Size = first.iter().map(|&part| at[axis].beside(l.shape(part)[axis])).sum();
    at[axis] = &at[axis] - before;
    let late = pick(l, body, second, axis, at.clone());
    body.choose(vec![at[axis].clone()], late, early)
}

pub fn gather(l: &mut Lowering) -> Result<TensorId> {
    let ([batch, rows, channels], [other, wanted]) = (l.dimensions(0)?, l.dimensions(1)?);
    l.check_indices(l.inputs[1], rows)?;
    let shape = [l.same(batch, other, MISFIT)?, wanted, channels];
    l.map(&shape, |l, body, at| {
        let row = l.load(body, l.inputs[1], &at[..2]);
        let row = body.index(row, rows);
        l.load(body, l.inputs[0], &[at[0].clone(), row, at[2].clone()])
    })
}
