//! The rule of `--expect`.

use tosac::runtime::Tensor;

use super::values::{self, Value};

/// How `got` differs from `want`, if it does.
///
/// Integers must be equal. Floats must have NaN and infinities in the same places, and elsewhere
/// `|got - want| <= tolerance * (|want| + mean|want|)`, with the mean over the finite values.
pub fn difference(got: &Tensor, want: &Tensor, tolerance: f64) -> Option<String> {
    if got.ty() != want.ty() {
        return Some(format!("it is {}, not {}", got.ty(), want.ty()));
    }
    let (count, typical) = (values::count(want), mean_magnitude(want));
    let agrees = |index| match (values::at(got, index), values::at(want, index)) {
        (Value::Float(got), Value::Float(want)) if got.is_finite() && want.is_finite() => {
            (got - want).abs() <= tolerance * want.abs() + tolerance * typical
        }
        (Value::Float(got), Value::Float(want)) if want.is_nan() => got.is_nan(),
        (got, want) => got == want,
    };
    let mut wrong = (0..count).filter(|&index| !agrees(index));
    let first = wrong.next()?;
    let (got, want) = (values::show(got, first), values::show(want, first));
    Some(format!("{} of {count} values; element {first} is {got}, not {want}", 1 + wrong.count()))
}

fn mean_magnitude(tensor: &Tensor) -> f64 {
    // A running mean, since a sum of large f64 values could overflow and let anything pass.
    let (mut mean, mut seen) = (0.0, 0.0);
    for index in 0..values::count(tensor) {
        if let Value::Float(value) = values::at(tensor, index)
            && value.is_finite()
        {
            seen += 1.0;
            mean += (value.abs() - mean) / seen;
        }
    }
    mean
}
