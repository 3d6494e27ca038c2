//! `fft2d` and `rfft2d`, as stages of a Stockham FFT along each axis.
//!
//! Before a stage, an axis of `rest * done` elements holds the `done`-point transforms of the
//! `rest` sequences that take every `rest`th input. A stage joins `radix` of them into one.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use super::{Lowering, widen};
use crate::error::Result;
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::{TensorId, TensorType};
use crate::mlir::Attr;

/// More would do more arithmetic, and less would make more passes over memory.
const RADIX: i64 = 16;

/// The real part, and the imaginary one unless it is zero.
type Complex = (TensorId, Option<TensorId>);

pub fn transform(l: &mut Lowering) -> Result<Vec<TensorId>> {
    let (shape, result) = (l.shape(l.inputs[0]), l.result()?);
    let width = if l.inputs.len() == 2 { shape[2] } else { shape[2] / 2 + 1 };
    let fits = l.inputs.iter().all(|&id| l.shape(id) == shape)
        && result.shape == [shape[0], shape[1], width];
    l.require(
        fits && result.element.is_float(),
        "the result's type does not follow from the operands",
    )?;
    l.require(
        shape[1..].iter().all(|&size| (size as u64).is_power_of_two()),
        "its height and width must be powers of two",
    )?;
    let inverse = l.op.attr("inverse").and_then(Attr::flag) == Some(true);

    let mut value = (l.inputs[0], l.inputs.get(1).copied());
    for axis in [2, 1] {
        let mut done = 1;
        while done < shape[axis] {
            let radix = RADIX.min(shape[axis] / done);
            let mut kept = l.shape(value.0);
            if axis == 2 && done * radix == shape[axis] {
                // The other half of a real signal's spectrum is not needed.
                kept[2] = width;
            }
            value = stage(l, value, &kept, axis, [radix, done], inverse)?;
            done *= radix;
        }
    }
    let part = |id: Option<TensorId>| {
        l.map(&result.shape, |l, b, at| {
            let value = id.map(|id| l.load(b, id, at));
            value
                .map(|value| b.convert(value, result.element))
                .unwrap_or_else(|| b.number(result.element, 0))
        })
    };
    [Some(value.0), value.1].into_iter().map(part).collect()
}

fn stage(
    l: &mut Lowering,
    (real, imaginary): Complex,
    shape: &[i64],
    axis: usize,
    [radix, done]: [i64; 2],
    inverse: bool,
) -> Result<Complex> {
    let (points, element) = (radix * done, super::computed(l.element(real)));
    let rest = l.shape(real)[axis] / points;
    let [cosines, sines] = twiddles(l, element, radix, points, inverse);
    let mut part = |factors: [TensorId; 2], join| {
        l.reduce(shape, &[radix], AddF, |l, b, loops| {
            let (sequence, frequency) =
                (loops[axis].quotient(points), loops[axis].remainder(points));
            let mut at: Vec<Index> = loops[..3].to_vec();
            at[axis] = (&loops[3] * rest + sequence) * done + frequency.remainder(done);
            let mut product = |signal: TensorId, factor: TensorId| {
                let value = l.load(b, signal, &at);
                let terms =
                    [widen(b, value), l.load(b, factor, &[loops[3].clone(), frequency.clone()])];
                b.apply(MulF, &terms)
            };
            let (first, second) =
                (product(real, factors[0]), imaginary.map(|signal| product(signal, factors[1])));
            second.map_or(first, |second| b.apply(join, &[first, second]))
        })
    };
    Ok((part([cosines, sines], SubF)?, Some(part([sines, cosines], AddF)?)))
}

/// The real and imaginary parts of `exp(-2 pi i * t * k / points)`, as `[t][k]`.
fn twiddles(
    l: &mut Lowering,
    element: Element,
    radix: i64,
    points: i64,
    inverse: bool,
) -> [TensorId; 2] {
    let ty = TensorType { element, shape: vec![radix, points] };
    // The cosine is the sine a quarter turn later.
    [points, 0].map(|lead| {
        let mut data = Vec::new();
        for position in 0..radix * points {
            let turn = position / points * (position % points) * if inverse { 4 } else { -4 };
            Scalar::float(element, sine(turn + lead, points)).append_to(&mut data);
        }
        let definition = l.session.weights.borrow_mut().define(&ty, Arc::new(data));
        l.reader.tensors.add(ty.clone(), definition, Vec::new())
    })
}

/// The sine of `angle / quarter` quarter turns, exact at whole ones.
fn sine(angle: i64, quarter: i64) -> f64 {
    let rest = angle.rem_euclid(quarter) as f64 / quarter as f64 * FRAC_PI_2;
    [libm::sin(rest), libm::cos(rest), -libm::sin(rest), -libm::cos(rest)]
        [angle.div_euclid(quarter).rem_euclid(4) as usize]
}
