//! A case as exporters write it.

use tosac::Error;
use tosac::builder::{Builder, DYNAMIC, Value};
use tosac::runtime::ElementType::F32;

use super::case::Case;
use crate::array::Array;

/// The text and its inputs.
pub fn of(case: &Case) -> Result<(String, Vec<Array>), Error> {
    let (b, mut inputs) = (Builder::new(), Vec::new());
    let number = |element, value| {
        b.constant(&Array { element, shape: Vec::new(), values: vec![value] }.tensor())
    };
    let scaled = |x: Value, element, scale: f64| {
        let x = b.cast(x, element)?;
        if scale == 1.0 { Ok(x) } else { b.mul(x, number(element, scale)?) }
    };
    let mut heads = |array: &Array| {
        let [count, positions, width] = [0, 1, 2].map(|axis| array.shape[axis]);
        let (declared, all) =
            (if case.is_dynamic { DYNAMIC } else { positions }, case.query.shape[0]);
        inputs.push(array.clone());
        let x = b.argument(array.element, &[count, declared, width])?;
        if count == all {
            return Ok(x);
        }
        let x = b.tile(b.reshape(x, &[count, 1, positions, width])?, &[1, all / count, 1, 1])?;
        b.reshape(x, &[all, positions, width])
    };
    let (query, key, value) = (heads(&case.query)?, heads(&case.key)?, heads(&case.value)?);
    let query = scaled(query, case.factors, case.factor_scales[0])?;
    let key = scaled(b.transpose(key, &[0, 2, 1])?, case.factors, case.factor_scales[1])?;
    let mut scores = scaled(b.matmul(query, key)?, case.scores, case.score_scale)?;

    for mask in &case.masks {
        let mut array = mask.shown.clone();
        if mask.is_added {
            array.element = case.scores;
            array.values.iter_mut().for_each(|it| *it = if *it == 0.0 { mask.level } else { 0.0 });
        }
        let given = if mask.is_constant {
            b.constant(&array.tensor())?
        } else {
            inputs.push(array.clone());
            b.argument(array.element, &array.shape)?
        };
        scores = match mask.is_added {
            true => b.add(scores, given)?,
            false => b.select(given, scores, number(case.scores, mask.level)?)?,
        };
    }

    let scores = b.cast(scores, F32)?;
    let powers = b.exp(b.sub(scores, b.reduce_max(scores, 2)?)?)?;
    let mut weights = b.mul(powers, b.reciprocal(b.reduce_sum(powers, 2)?)?)?;
    if case.zeroes_hidden_rows {
        let is_hidden = b.reduce_all(b.equal(scores, number(F32, f64::NEG_INFINITY)?)?, 2)?;
        weights = b.select(is_hidden, number(F32, 0.0)?, weights)?;
    }
    let result = b.matmul(b.cast(weights, case.weights)?, b.cast(value, case.weights)?)?;
    let result = b.cast(result, case.value.element)?;
    Ok((b.finish(&[result])?.to_string(), inputs))
}
