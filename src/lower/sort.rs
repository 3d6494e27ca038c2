//! Sort, and top-k.

use super::custom::Options;
use super::{Lowering, widen};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::operation::{Operation, Sort};
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::mlir::declared;

/// Every operand, in the order of the first. One more result is where each element came from.
pub fn sort(l: &mut Lowering, options: &Options) -> Result<Vec<TensorId>> {
    let (axis, mut shape) = (options.axis, l.common_shape(l.inputs.len())?);
    let sort = Sort { axis, length: shape[axis], is_descending: options.has("descending") };
    if let Some(k) = options.value("k=") {
        let k = k
            .parse::<i32>()
            .ok()
            .filter(|&k| k > 0)
            .ok_or_else(|| l.invalid("'k=' must give a positive number"))?;
        l.demand(sort.length - i64::from(k), "k is more than the axis has")?;
        shape[axis] = i64::from(k).into();
    }
    let mut wanted: Vec<_> = l.inputs.iter().map(|&id| (Some(id), l.element(id))).collect();
    if let Some(indices) = l.op.results().get(wanted.len()) {
        let element = declared(indices.ty())?.element;
        l.require(
            matches!(element, Element::I32 | Element::I64),
            "its indices must be i32 or i64",
        )?;
        wanted.push((None, element));
    }
    let lower = |(operand, element): (Option<TensorId>, Element)| {
        l.try_nest(&shape, Operation::Sort(sort), |l, b, loops| {
            let mut at = loops.to_vec();
            at.swap_remove(axis);
            let key = l.load(b, l.inputs[0], &at);
            let key = match b.element(key) {
                own if own.is_float() || own.bits() >= 32 => widen(b, key),
                own if own == Element::I1 || l.is_unsigned(0) => {
                    b.apply_as(ScalarOp::ExtUI, &[key], Element::I32)
                }
                _ => b.convert(key, Element::I32),
            };
            let value = match operand {
                Some(id) => l.load(b, id, &at),
                None => b.position(at[axis].clone()),
            };
            let value = b.convert(value, element);
            Ok(b.tuple(vec![key, value], element))
        })
    };
    wanted.into_iter().map(lower).collect()
}
