//! The operations on values of type `!tosa.shape`. They work on sizes, and so leave no code.

use super::Lowering;
use super::dimensions::manageable;
use crate::error::Result;
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::{Size, sizes};
use crate::mlir::{Attr, Dense};

const OUT_OF_RANGE: &str = "its operands must be constants in its range";

/// The least first and second operand that have a result, and the result.
type Formula = ([Option<i64>; 2], fn(Size, Size) -> Size);

fn formula(name: &str) -> Option<Formula> {
    let (any, division, logarithm) = ([None; 2], [Some(0), Some(1)], [Some(1), None]);
    Some(match name {
        "add_shape" => (any, |a, b| a + b),
        "sub_shape" => (any, |a, b| a - b),
        "mul_shape" => (any, |a, b| a * b),
        "max_shape" => (any, |a, b| a.max(b)),
        "min_shape" => (any, |a, b| a.min(b)),
        "div_floor_shape" => (division, |a, b| a.floor_div(divisor(b))),
        "div_ceil_shape" => (division, |a, b| a.ceil_div(divisor(b))),
        "mod_shape" => (division, |a, b| a.modulo(divisor(b))),
        "exp2_shape" => ([Some(0), None], |a, _| a.min(62).exp2()),
        "log2_floor_shape" => (logarithm, |a, _| a.log2_floor()),
        "log2_ceil_shape" => (logarithm, |a, _| a.log2_ceil()),
        _ => return None,
    })
}

/// As one product, which cancels.
fn divisor(size: Size) -> Size {
    size.to_dimension().length()
}

pub fn handles(name: &str) -> bool {
    name.strip_prefix("tosa.").is_some_and(|name| {
        matches!(name, "const_shape" | "dim" | "concat_shape" | "slice_shape")
            || formula(name).is_some()
    })
}

impl Lowering<'_, '_> {
    /// The value of the current operation, which is one that [`handles`] knows.
    pub(super) fn evaluate_shape(&mut self) -> Result<Vec<Size>> {
        let operands = self.op.operands();
        let operands: Vec<Vec<Size>> =
            operands.iter().filter_map(|value| self.shapes.get(value)).cloned().collect();
        let values = match self.name().as_str() {
            "const_shape" => self.op.attr("values").and_then(constant).map(|values| sizes(&values)),
            "dim" => Some(vec![self.shape(self.inputs[0])[self.axis("axis")?].length()]),
            "concat_shape" => Some(operands.concat()),
            "slice_shape" => self.slice_of(&operands[0]),
            name => {
                let formula = formula(name).expect("it is handled");
                let pairs = operands[0].iter().zip(&operands[operands.len() - 1]);
                Some(
                    pairs
                        .map(|(&a, &b)| self.shape_formula(formula, [a, b]))
                        .collect::<Result<_>>()?,
                )
            }
        };
        let is_short = |values: &Vec<Size>| values.len() <= MAX_LENGTH as usize;
        values.filter(is_short).ok_or_else(|| self.invalid(OUT_OF_RANGE))
    }

    fn shape_formula(&mut self, (least, formula): Formula, operands: [Size; 2]) -> Result<Size> {
        for (operand, least) in operands.into_iter().zip(least) {
            least.into_iter().try_for_each(|least| self.demand(operand - least, OUT_OF_RANGE))?;
        }
        // Sizes saturate where they would overflow.
        let is_exact = |size: Size| size.terms().iter().all(|term| term.1.unsigned_abs() < 1 << 62);
        let result = manageable(formula(operands[0], operands[1]))?;
        self.require(operands.into_iter().chain([result]).all(is_exact), OUT_OF_RANGE)?;
        Ok(result)
    }

    fn slice_of(&self, shape: &[Size]) -> Option<Vec<Size>> {
        let [start, size] = [0, 1]
            .map(|operand| usize::try_from(self.size(self.inputs[operand])?.as_fixed()?).ok());
        shape.get(start?..)?.get(..size?).map(<[Size]>::to_vec)
    }

    /// The values of an operand of shape type, of which there must be `length`.
    pub(super) fn shape_operand(&self, operand: usize, length: Option<usize>) -> Result<Vec<Size>> {
        let fits = |values: &&Vec<Size>| {
            length.is_none_or(|length| values.len() == length)
                && values.iter().all(|value| i32::try_from(value.constant_part()).is_ok())
        };
        (self.shapes.get(&self.op.operand(operand)).filter(fits).cloned())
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
