//! Reductions along an axis, and over the windows of a pool.

use super::contraction::Window;
use super::quantized::{apply_scale, saturate};
use super::{Lowering, accumulated, by_type, computed, widen};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::sizes;

/// Converts to the type of the operation's result.
pub fn finish(l: &mut Lowering, wide: TensorId) -> Result<TensorId> {
    let element = l.result_element()?;
    if l.element(wide) == element {
        return Ok(wide);
    }
    l.map(&l.shape(wide), |l, b, at| {
        let value = l.load(b, wide, at);
        l.as_result(b, value)
    })
}

/// Combines what `value` makes of each element along the axis and its loop indices.
fn along_axis(
    l: &mut Lowering,
    combiner: ScalarOp,
    value: impl FnOnce(&Lowering, &mut Body, TermId, &[Index]) -> TermId,
) -> Result<TensorId> {
    along(l, l.inputs[0], l.axis("axis")?, combiner, value)
}

fn along(
    l: &mut Lowering,
    input: TensorId,
    axis: usize,
    combiner: ScalarOp,
    value: impl FnOnce(&Lowering, &mut Body, TermId, &[Index]) -> TermId,
) -> Result<TensorId> {
    let mut shape = l.shape(input);
    let length = std::mem::replace(&mut shape[axis], 1.into());
    l.reduce(&shape, &[length], combiner, |l, b, loops| {
        let mut at = loops.to_vec();
        at.swap_remove(axis);
        let element = l.load(b, input, &at);
        let element = widen(b, element);
        value(l, b, element, loops)
    })
}

pub fn reduce(l: &mut Lowering) -> Result<TensorId> {
    let element = l.element(l.inputs[0]);
    let combiner = match l.name().as_str() {
        "reduce_all" => And,
        "reduce_any" => Or,
        "reduce_max" => l.extreme(true, element),
        "reduce_min" => l.extreme(false, element),
        "reduce_product" => by_type(element, MulF, MulI),
        _ => by_type(element, AddF, AddI),
    };
    let reduced = along_axis(l, combiner, |_, _, value, _| value)?;
    finish(l, reduced)
}

/// `linalg.softmax`.
pub fn softmax(l: &mut Lowering) -> Result<TensorId> {
    let (input, axis) = (l.inputs[0], l.axis("dimension")?);
    let (shape, row) =
        (l.shape(input), |at: &[Index]| [&at[..axis], &[0.into()], &at[axis + 1..]].concat());
    let greatest = along(l, input, axis, Maximum, |_, _, value, _| value)?;
    let powers = l.map(&shape, |l, b, at| {
        let value = l.load(b, input, at);
        let sides = [widen(b, value), l.load(b, greatest, &row(at))];
        let shifted = b.apply(SubF, &sides);
        b.apply(Exp, &[shifted])
    })?;
    let (total, element) =
        (along(l, powers, axis, AddF, |_, _, value, _| value)?, l.result_element()?);
    l.map(&shape, |l, b, at| {
        let sides = [l.load(b, powers, at), l.load(b, total, &row(at))];
        let share = b.apply(DivF, &sides);
        b.convert(share, element)
    })
}

/// The greatest value, then the first place that has it. The two fuse into one kernel.
pub fn argmax(l: &mut Lowering) -> Result<TensorId> {
    let (element, length) = (l.element(l.inputs[0]), l.shape(l.inputs[0])[l.axis("axis")?]);
    l.demand(length - 1, "an empty axis has no greatest element")?;
    let greatest = along_axis(l, l.extreme(true, element), |_, _, value, _| value)?;
    let first = along_axis(l, MinSI, |l, b, value, loops| {
        let (position, row) = loops.split_last().expect("there is a reduced loop");
        let greatest = l.load(b, greatest, row);
        let mut found = b.apply(by_type(element, EqF, EqI), &[value, greatest]);
        if element.is_float() {
            let nans = [value, greatest].map(|x| b.apply(NeF, &[x, x]));
            let both_nan = b.apply(And, &nans);
            found = b.apply(Or, &[found, both_nan]);
        }
        let (position, never) =
            (b.position(position.clone()), b.number(Element::I32, i32::MAX.into()));
        b.apply(Select, &[found, position, never])
    })?;
    let mut shape = l.shape(first);
    shape.remove(l.axis("axis")?);
    let first = super::layout::reshaped(l, first, &shape)?;
    finish(l, first)
}

fn window(l: &mut Lowering) -> Result<Window> {
    l.dimensions::<4>(0)?;
    Window::of(l, &sizes(&l.ints("kernel")?))
}

/// Combines what `value` makes of each element of a window. Padding takes no part.
fn pool(
    l: &mut Lowering,
    combiner: ScalarOp,
    value: impl FnOnce(&Lowering, &mut Body, TermId) -> TermId,
) -> Result<TensorId> {
    let (input, window) = (l.inputs[0], window(l)?);
    l.reduce(&window.result_shape(l.shape(input)[3]), &window.kernel, combiner, |l, b, loops| {
        let (at, inside) = window.source(&loops[0], &loops[1..3], &loops[4..], &loops[3]);
        let element = l.load(b, input, &at);
        let value = value(l, b, element);
        let nothing = combiner.identity(b.element(value)).expect("pools use combiners");
        let nothing = b.constant(nothing);
        b.choose(inside, value, nothing)
    })
}

pub fn max_pool(l: &mut Lowering) -> Result<TensorId> {
    let combiner = l.extreme(true, computed(l.element(l.inputs[0])));
    let pooled = pool(l, combiner, |_, b, value| widen(b, value))?;
    finish(l, pooled)
}

pub fn average_pool(l: &mut Lowering) -> Result<TensorId> {
    let (element, wide) = (l.result_element()?, accumulated(l.element(l.inputs[0])));
    let (input_zero, output_zero) = (l.inputs[1], l.inputs[2]);
    l.single(&[input_zero, output_zero], "a zero point must be one value")?;
    let sums = pool(l, by_type(wide, AddF, AddI), |l, b, value| {
        super::contraction::centred(l, b, value, input_zero, wide)
    })?;
    let window = window(l)?;
    l.map(&l.shape(sums), |l, b, at| {
        let covered = [0, 1].map(|axis| window.covered(b, axis, &at[1 + axis]));
        let (sum, count) = (l.load(b, sums, at), b.apply(MulI, &covered));
        if wide.is_float() {
            let count = b.apply_as(SIToFP, &[count], wide);
            let mean = b.apply(DivF, &[sum, count]);
            return l.as_result(b, mean);
        }
        let (multiplier, by) = reciprocal_scale(b, count);
        let (mean, zero) =
            (apply_scale(b, sum, multiplier, by, false), l.only_value(b, output_zero));
        let zero = b.convert(zero, Element::I32);
        let moved = b.apply(AddI, &[mean, zero]);
        saturate(b, moved, element)
    })
}

/// The multiplier and shift that TOSA divides by `count` with.
fn reciprocal_scale(b: &mut Body, count: TermId) -> (TermId, TermId) {
    let below = b.apply_number(SubI, count, 1);
    let (zeros, width) = (b.apply(Ctlz, &[below]), b.number(Element::I32, 32));
    let bits = b.apply(SubI, &[width, zeros]);
    let [bits, count] = [bits, count].map(|term| b.convert(term, Element::I64));
    let one = b.number(Element::I64, (1 << 30) + 1);
    let numerator = b.apply(Shl, &[one, bits]);
    (b.apply(DivSI, &[numerator, count]), b.apply_number(AddI, bits, 30))
}
