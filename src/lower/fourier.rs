//! `fft2d` and `rfft2d`, as stages of a Stockham FFT along each axis.
//!
//! Before a stage, an axis of `rest * done` elements holds the `done`-point transforms of the
//! `rest` sequences that take every `rest`th input. A stage joins `radix` of them into one.
//! An axis of dynamic length is one stage, whose work grows with the square of that length.

use std::f64::consts::{FRAC_PI_2, TAU};

use super::dimensions::MISFIT;
use super::{Lowering, widen};
use crate::error::Result;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::size::{Size, sizes};
use crate::graph::{TensorId, TensorType};
use crate::mlir::Attr;

/// More would do more arithmetic, and less would make more passes over memory.
const RADIX: i64 = 16;

/// The real part, and the imaginary one unless it is zero.
type Complex = (TensorId, Option<TensorId>);

pub fn transform(l: &mut Lowering) -> Result<Vec<TensorId>> {
    let (mut shape, element) = (l.dimensions::<3>(0)?.to_vec(), l.result_element()?);
    let mut result = shape.clone();
    match l.inputs.get(1) {
        Some(&imaginary) => {
            shape = l.same_shape(&shape, &l.shape(imaginary), MISFIT)?;
            result = shape.clone();
        }
        None => result[2] = l.extent(shape[2].length().floor_div(2) + 1)?,
    }
    l.require(element.is_float(), "the result's type does not follow from the operands")?;
    for size in shape[1..].iter().map(|size| size.length()) {
        const OTHERWISE: &str = "its height and width must be powers of two";
        l.demand(size - 1, OTHERWISE)?;
        l.demand(size.log2_floor().exp2() - size, OTHERWISE)?;
    }
    let inverse = l.op.attr("inverse").and_then(Attr::flag) == Some(true);

    let mut value = (l.inputs[0], l.inputs.get(1).copied());
    for axis in [2, 1] {
        let mut done = Size::Fixed(1);
        while done != shape[axis] {
            let left = shape[axis].floor_div(done);
            let radix = if left.is_fixed() { left.min(RADIX) } else { left };
            let mut kept = [&shape[..2], &result[2..]].concat();
            if axis == 2 && done * radix != shape[axis] {
                // Only the last stage can leave out half of a real signal's spectrum.
                kept[2] = shape[2];
            }
            value = stage(l, value, &kept, axis, [shape[axis], radix, done], inverse)?;
            done = done * radix;
        }
    }
    let part = |id: Option<TensorId>| {
        l.map(&result, |l, b, at| {
            let value = id.map(|id| l.load(b, id, at));
            value.map(|value| b.convert(value, element)).unwrap_or_else(|| b.number(element, 0))
        })
    };
    [Some(value.0), value.1].into_iter().map(part).collect()
}

fn stage(
    l: &mut Lowering,
    (real, imaginary): Complex,
    shape: &[Size],
    axis: usize,
    [length, radix, done]: [Size; 3],
    inverse: bool,
) -> Result<Complex> {
    let (points, element) = (radix * done, super::computed(l.element(real)));
    let rest = length.floor_div(points);
    let tables =
        points.as_fixed().map(|points| twiddles(l, element, radix.fixed(), points, inverse));
    let mut part = |swapped: bool, join| {
        l.reduce(shape, &[radix], AddF, |l, b, loops| {
            let (sequence, frequency) = match rest == 1 {
                true => (Index::from(0), loops[axis].clone()),
                false => (loops[axis].quotient(points), loops[axis].remainder(points)),
            };
            let mut at: Vec<Index> = loops[..3].to_vec();
            at[axis] = (&loops[3] * rest + sequence) * done + frequency.remainder(done);
            let turn = [loops[3].clone(), frequency];
            let mut factors = match tables {
                Some(tables) => tables.map(|table| l.load(b, table, &turn)),
                None => computed_twiddle(b, element, turn, points, inverse),
            };
            if swapped {
                factors.reverse();
            }
            let mut product = |signal: TensorId, factor: TermId| {
                let value = l.load(b, signal, &at);
                let value = widen(b, value);
                b.apply(MulF, &[value, factor])
            };
            let (first, second) =
                (product(real, factors[0]), imaginary.map(|signal| product(signal, factors[1])));
            second.map_or(first, |second| b.apply(join, &[first, second]))
        })
    };
    Ok((part(false, SubF)?, Some(part(true, AddF)?)))
}

/// One of [`twiddles`], for a number of points that is known only at run time.
fn computed_twiddle(
    b: &mut Body,
    element: Element,
    turn: [Index; 2],
    points: Size,
    inverse: bool,
) -> [TermId; 2] {
    // The product may wrap, since only its low bits count. Angles run from -pi to pi.
    let [mask, half] = [points - 1, points.floor_div(2)].map(|size| b.size(size, Element::I32));
    let factors = turn.map(|index| b.position(index));
    let mut steps = b.apply(MulI, &factors);
    for (op, operand) in [(AddI, half), (And, mask), (SubI, half)] {
        steps = b.apply(op, &[steps, operand]);
    }
    let parts =
        [steps, b.size(points, Element::I32)].map(|part| b.apply_as(SIToFP, &[part], element));
    let whole = b.constant(Scalar::float(element, if inverse { TAU } else { -TAU }));
    let fraction = b.apply(DivF, &parts);
    let angle = b.apply(MulF, &[fraction, whole]);
    [Cos, Sin].map(|op| b.apply(op, &[angle]))
}

/// The real and imaginary parts of `exp(-2 pi i * t * k / points)`, as `[t][k]`.
fn twiddles(
    l: &mut Lowering,
    element: Element,
    radix: i64,
    points: i64,
    inverse: bool,
) -> [TensorId; 2] {
    let ty = TensorType { element, shape: sizes(&[radix, points]) };
    // The cosine is the sine a quarter turn later.
    [points, 0].map(|lead| {
        let mut data = Vec::new();
        for position in 0..radix * points {
            let turn = position / points * (position % points) * if inverse { 4 } else { -4 };
            Scalar::float(element, sine(turn + lead, points)).append_to(&mut data);
        }
        let definition = l.session.weights.borrow_mut().define(&ty, data.into());
        l.reader.tensors.add(ty.clone(), definition, Vec::new())
    })
}

/// The sine of `angle / quarter` quarter turns, exact at whole ones.
fn sine(angle: i64, quarter: i64) -> f64 {
    let rest = angle.rem_euclid(quarter) as f64 / quarter as f64 * FRAC_PI_2;
    [libm::sin(rest), libm::cos(rest), -libm::sin(rest), -libm::cos(rest)]
        [angle.div_euclid(quarter).rem_euclid(4) as usize]
}
