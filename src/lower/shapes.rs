//! The operations on values of type `!tosa.shape`. Shapes are static, so these leave no code.

use super::Lowering;
use crate::error::Result;
use crate::graph::Definition;
use crate::graph::scalar::{Element, Scalar};
use crate::mlir::{Attr, Dense, Value};

/// One dimension from those of the operands; `None` where TOSA gives it no value.
type Formula = fn(i64, i64) -> Option<i64>;

fn formula(name: &str) -> Option<Formula> {
    Some(match name {
        "add_shape" => i64::checked_add,
        "sub_shape" => i64::checked_sub,
        "mul_shape" => i64::checked_mul,
        "max_shape" => |a, b| Some(a.max(b)),
        "min_shape" => |a, b| Some(a.min(b)),
        "div_floor_shape" => |a, b| (a >= 0 && b > 0).then(|| a / b),
        "div_ceil_shape" => |a, b| (a >= 0 && b > 0).then(|| a / b + i64::from(a % b != 0)),
        "mod_shape" => |a, b| (a >= 0 && b > 0).then(|| a % b),
        "exp2_shape" => |a, _| (0..63).contains(&a).then(|| 1 << a),
        "log2_floor_shape" => |a, _| a.checked_ilog2().map(i64::from),
        "log2_ceil_shape" => |a, _| (a > 0).then(|| (a as u64).next_power_of_two().ilog2().into()),
        _ => return None,
    })
}

pub fn handles(name: &str) -> bool {
    name.strip_prefix("tosa.").is_some_and(|name| {
        matches!(name, "const_shape" | "dim" | "concat_shape" | "slice_shape")
            || formula(name).is_some()
    })
}

impl<'c> Lowering<'_, 'c> {
    /// The value of the current operation, which is one that [`handles`] knows.
    pub(super) fn evaluate_shape(&self) -> Result<Vec<i64>> {
        let operands: Vec<&[i64]> = self
            .op
            .operands()
            .iter()
            .filter_map(|value| self.shapes.get(value))
            .map(Vec::as_slice)
            .collect();
        let values = match self.name().as_str() {
            "const_shape" => self.op.attr("values").and_then(constant),
            "dim" => Some(vec![self.shape(self.inputs[0])[self.axis()?]]),
            "concat_shape" => Some(operands.concat()),
            "slice_shape" => self.slice_of(operands[0]),
            name => {
                let (formula, last) =
                    (formula(name).expect("it is handled"), operands[operands.len() - 1]);
                operands[0].iter().zip(last).map(|(&a, &b)| formula(a, b)).collect()
            }
        };
        values.ok_or_else(|| self.invalid("its operands must be constants in its range"))
    }

    fn slice_of(&self, shape: &[i64]) -> Option<Vec<i64>> {
        let [start, size] = [0, 1].map(|operand| {
            let tensor = &self.tensors()[self.inputs[operand]];
            let Definition::Nest(nest) = &tensor.definition else { return None };
            usize::try_from(nest.as_splat()?.as_int()).ok()
        });
        shape.get(start?..)?.get(..size?).map(<[i64]>::to_vec)
    }

    /// The `length` values of an operand of shape type.
    pub(super) fn shape_operand(&self, operand: usize, length: usize) -> Result<Vec<i64>> {
        let value: Value = self.op.operands()[operand];
        let fits = |values: &&Vec<i64>| {
            values.len() == length && values.iter().all(|&value| i32::try_from(value).is_ok())
        };
        self.shapes
            .get(&value)
            .filter(fits)
            .cloned()
            .ok_or_else(|| self.invalid("a shape operand has the wrong length or range"))
    }
}

/// No shape has more dimensions, and a splat of more is not spelled out.
const MAX_LENGTH: i64 = 1024;

pub fn constant(values: Attr) -> Option<Vec<i64>> {
    let length = values.element_count().filter(|length| *length <= MAX_LENGTH)? as usize;
    Some(match values.dense() {
        Some(Dense::Splat(value)) => vec![value.as_int(); length],
        Some(Dense::Bytes(data)) => {
            (0..length).map(|i| Scalar::read(Element::I64, &data, i).as_int()).collect()
        }
        _ => return (length == 0).then(Vec::new),
    })
}
