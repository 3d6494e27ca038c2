//! What a case's operations give, one after another, and how far a right result may be from that.

use tosac::runtime::ElementType::{F16, F32};

use super::case::{Case, greatest, rounded};
use crate::facts::epsilon;

/// TOSA lets what is less be flushed to zero.
const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

/// A score that is so far below another has no weight, even beside the greatest value.
const FAR: f64 = 200.0;

/// The least and the greatest that a score may be, in whatever order its products are summed.
#[derive(Clone, Copy)]
struct Score {
    low: f64,
    high: f64,
    /// Whether the type's lowest value was added, which may hide it.
    may_be_hidden: bool,
}

enum Row {
    /// The operations overflow, or leave open which keys count.
    Unknown,
    Hidden,
    /// Some mean of the values, by weights that depend on rounding.
    Mean,
    /// The weights, and their error relative to themselves.
    Weighed(Vec<f64>, f64),
}

/// Returns the number of rows whose weights are known.
pub fn check(case: &Case, results: &[f64]) -> Result<usize, String> {
    let [heads, queries] = [0, 1].map(|axis| case.query.shape[axis] as usize);
    let [shared, keys, width] = [0, 1, 2].map(|axis| case.value.shape[axis] as usize);
    if results.len() != heads * queries * width {
        return Err(format!("the result has {} elements", results.len()));
    }
    let (element, mut known) = (case.value.element, 0);
    // Matrix units take 16-bit weights. Small ones are coarse in f16, unless they are scaled up.
    let rounding = if element == F32 { 0.0 } else { epsilon(element) };
    let least_weight = match (case.weights, element) {
        (F16, _) => 2f64.powi(-24),
        (_, F16) => 2f64.powi(-38),
        _ => 4.0 * LEAST_NORMAL,
    };
    let least = if element == F16 { 2f64.powi(-24) } else { 4.0 * keys as f64 * LEAST_NORMAL };
    for (number, results) in results.chunks(width).enumerate() {
        let head = number / queries / (heads / shared);
        let scores: Vec<Score> =
            (0..keys).map(|key| score(case, number, head * keys + key)).collect();
        let row = Row::of(&scores);
        known += usize::from(matches!(row, Row::Hidden | Row::Weighed(..)));
        for (column, &got) in results.iter().enumerate() {
            let values = case.value.values[head * keys * width + column..].iter().step_by(width);
            let values = values.take(keys);
            let (wanted, allowed) = match &row {
                Row::Unknown => continue,
                Row::Hidden => (if case.zeroes_hidden_rows { 0.0 } else { f64::NAN }, 0.0),
                Row::Mean => (0.0, 1.1 * values.fold(least, |most, it| it.abs().max(most))),
                Row::Weighed(weights, error) => {
                    let error = error + 2.0 * rounding;
                    weights.iter().zip(values).fold((0.0, least), |(sum, allowed), (weight, it)| {
                        (sum + weight * it, allowed + (weight * error + least_weight) * it.abs())
                    })
                }
            };
            if !((got - wanted).abs() <= allowed || (got.is_nan() && wanted.is_nan())) {
                return Err(format!(
                    "column {column} of row {number} is {got:e}, not {wanted:e} within {allowed:e}"
                ));
            }
        }
    }
    Ok(known)
}

/// `query` and `key` count the rows of all heads.
fn score(case: &Case, query: usize, key: usize) -> Score {
    let (depth, [query_scale, key_scale]) = (case.depth(), case.factor_scales);
    let sides = case.query.values[query * depth..].iter().zip(&case.key.values[key * depth..]);
    let terms = sides.take(depth).map(|(query, key)| {
        rounded(case.factors, query * query_scale) * rounded(case.factors, key * key_scale)
    });
    let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), it| (sum + it, size + it.abs()));
    let is_exact = case.factor_scales.iter().all(|scale| scale.abs().log2().fract() == 0.0);
    let error = if is_exact { 0.0 } else { (depth + 4) as f64 * 2.0 * epsilon(F32) * size };
    let mut ends = match size + error <= greatest(F32) {
        true => [sum - error, sum + error],
        false => [f64::NAN; 2],
    };

    // Each step keeps or reverses the order of scores.
    let round = |score| rounded(case.scores, score);
    ends = ends.map(|score| round(round(score) * case.score_scale));
    if case.score_scale < 0.0 {
        ends.reverse();
    }
    let (row, key) = (query % case.query.shape[1] as usize, key % case.key.shape[1] as usize);
    let mut may_be_hidden = false;
    for mask in case.masks.iter().filter(|mask| !mask.shows(row, key)) {
        ends = ends.map(|score| if mask.is_added { round(score + mask.level) } else { mask.level });
        may_be_hidden = mask.is_added && (may_be_hidden || mask.level == -greatest(case.scores));
        may_be_hidden &= case.masks.iter().all(|mask| mask.is_constant);
    }
    Score { low: ends[0], high: ends[1], may_be_hidden }
}

impl Row {
    fn of(scores: &[Score]) -> Row {
        if scores.iter().any(|it| it.low.is_nan() || it.high.is_nan() || it.high == f64::INFINITY) {
            return Row::Unknown;
        }
        if scores.iter().all(|it| it.high == f64::NEG_INFINITY) {
            return Row::Hidden;
        }
        let maximum = scores.iter().fold(f64::NEG_INFINITY, |most, it| it.low.max(most));
        let near: Vec<&Score> = scores.iter().filter(|it| it.high >= maximum - FAR).collect();
        // A row in which the lowest value hides every key is no band, so it is weighed as written.
        let is_open = |it: &&Score| it.may_be_hidden && !scores.iter().all(|it| it.may_be_hidden);
        if maximum == f64::NEG_INFINITY || near.iter().any(is_open) {
            return Row::Unknown;
        }
        let doubt = near.iter().fold(0.0, |most, it| (it.high - it.low).max(most));
        let doubt = if near.len() == 1 { 0.0 } else { doubt };
        if doubt > 0.05 {
            return Row::Mean;
        }
        let powers: Vec<f64> = scores.iter().map(|it| (it.low - maximum).exp()).collect();
        let total: f64 = powers.iter().sum();
        // An exponential's error grows with its argument, and a sum's with its length.
        let error = 2.2 * doubt + (scores.len() + 1024) as f64 * epsilon(F32);
        Row::Weighed(powers.iter().map(|power| power / total).collect(), error)
    }
}
