//! The rule of `--expect`.

use tosac::runtime::Tensor;

use super::values::{self, Value};

/// Masks are at least this big. Those of one kind are within `MASK_SPREAD` of each other, and the
/// least kind is `MASK_GAP` above the rest.
const LEAST_MASK: f64 = 1e3;
const MASK_SPREAD: f64 = 4.0;
const MASK_GAP: f64 = 20.0;

/// An outlier is above 1, and above this many times the lower quartile.
const OUTLIER: f64 = 1e3;

/// How `got` differs from `want`, if it does.
///
/// Integers must be equal. Floats must have NaN and infinities in the same places, and elsewhere
/// `|got - want| <= tolerance * (|want| + typical)`, where that is the [`typical_magnitude`].
pub fn difference(got: &Tensor, want: &Tensor, tolerance: f64) -> Option<String> {
    if got.ty() != want.ty() {
        return Some(format!("it is {}, not {}", got.ty(), want.ty()));
    }
    let (count, typical) = (values::count(want), typical_magnitude(want));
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

/// The mean magnitude of the finite values, without masks and outliers, which would let any other
/// value pass. `scripts/tosac_tools/cases.py` has the same rule.
fn typical_magnitude(tensor: &Tensor) -> f64 {
    let magnitude = |index| match values::at(tensor, index) {
        Value::Float(value) if value.is_finite() => Some(value.abs()),
        _ => None,
    };
    let mut all: Vec<f64> = (0..values::count(tensor)).filter_map(magnitude).collect();
    all.sort_unstable_by(f64::total_cmp);
    let up_to = |limit: f64| &all[..all.partition_point(|&each| each <= limit)];

    // A row may be nearly all mask, so masks are known by their size and not by their number.
    let (mut kept, mut rest) = (&all[..], &all[..]);
    while let Some(&top) = rest.last().filter(|&&top| top >= LEAST_MASK) {
        rest = up_to(top / MASK_SPREAD);
        // Large values that run on into smaller ones are data.
        let Some(&next) = rest.last().filter(|&&next| 2.0 * next < all[rest.len()]) else { break };
        if next <= top / MASK_GAP {
            kept = rest;
        }
    }
    let nonzero = &kept[up_to(0.0).len()..];
    if let Some(quartile) = nonzero.get((nonzero.len() + 2) / 4) {
        kept = &kept[..kept.partition_point(|&each| each <= (OUTLIER * quartile).max(1.0))];
    }
    // A sum of large f64 values could overflow, and let anything pass.
    kept.iter().map(|each| each / kept.len() as f64).sum()
}
