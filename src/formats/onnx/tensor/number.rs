//! An element that is known but for the dynamic dimensions, and arithmetic on such.

use crate::graph::scalar::{ElementExt, Scalar};
use crate::graph::size::{Ratio, Size};
use crate::runtime::ElementType::{self, F32, F64, I1, I32, I64};
use crate::runtime::Tensor;

/// No dimension reaches this, so an exporter writes a number beyond it for "to the end".
pub const ENDLESS: i64 = i32::MAX as i64;

#[derive(Clone, Copy)]
pub enum Number {
    /// An integer, or a boolean as 0 or 1.
    Whole(Size),
    Real(f64),
    /// A float that depends on a dynamic size.
    Ratio(Ratio),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    /// Of integers, it rounds towards zero.
    Div,
    Min,
    Max,
    Equal,
    Greater,
    GreaterEqual,
}

impl Number {
    /// The elements of a tensor that has at most `most`.
    pub fn all_of(tensor: &Tensor, most: i64) -> Option<Vec<Number>> {
        let (element, count) = (tensor.element(), tensor.bytes().len() / tensor.element().bytes());
        let read = |place| {
            let value = Scalar::read(element, tensor.bytes(), place);
            if element.is_float() {
                Number::Real(value.as_float())
            } else {
                wrapped(element, value.as_int())
            }
        };
        (count as i64 <= most && (count == 0 || !element.is_narrow()))
            .then(|| (0..count).map(read).collect())
    }

    /// A tensor of these, unless one is dynamic.
    pub fn stored(element: ElementType, shape: &[Size], numbers: &[Number]) -> Option<Tensor> {
        let mut bytes = Vec::new();
        for number in numbers {
            match *number {
                Number::Real(value) => Scalar::float(element, value).append_to(&mut bytes),
                other => Scalar::int(element, other.as_size()?.as_fixed()?).append_to(&mut bytes),
            }
        }
        let shape =
            shape.iter().map(|size| Some(size.as_fixed()? as u64)).collect::<Option<_>>()?;
        Tensor::new(element, shape, bytes).ok()
    }

    pub fn as_size(self) -> Option<Size> {
        if let Number::Whole(size) = self { Some(size) } else { None }
    }

    pub fn as_real(self) -> Option<f64> {
        match self {
            Number::Real(value) => Some(value),
            other => Some(other.as_size()?.as_fixed()? as f64),
        }
    }

    /// As ONNX's `Cast`, if the outcome can be followed.
    pub fn cast(self, to: ElementType) -> Option<Number> {
        let is_moderate = |size: Size| {
            size.complexity() <= 64
                && size.terms().iter().all(|it| it.1.unsigned_abs() < ENDLESS as u64)
        };
        Some(match self {
            Number::Real(value) if to.is_float() => {
                Number::Real(Scalar::float(to, value).as_float())
            }
            Number::Real(value) if to == I1 => i64::from(value != 0.0).into(),
            // As on the device, it saturates.
            Number::Real(value) => (value as i64).clamp(to.range().0, to.range().1).into(),
            Number::Whole(Size::Fixed(value)) if to == F32 => Number::Real((value as f32).into()),
            Number::Whole(Size::Fixed(value)) if to.is_float() => {
                Number::Real(value as f64).cast(to)?
            }
            Number::Whole(Size::Fixed(value)) if to == I1 => i64::from(value != 0).into(),
            Number::Whole(Size::Fixed(value)) => wrapped(to, value),
            Number::Whole(size) | Number::Ratio(Ratio { size, .. }) if !is_moderate(size) => {
                return None;
            }
            Number::Whole(size) if to == I1 && size.is_at_least(0) => size.min(1).into(),
            Number::Whole(_) if matches!(to, I32 | I64) => self,
            Number::Whole(size) if matches!(to, F32 | F64) => Number::Ratio(size.into()),
            Number::Ratio(Ratio { size: Size::Fixed(value), by }) => {
                Number::Real(value as f64 / by as f64).cast(to)?
            }
            Number::Ratio(..) if matches!(to, F32 | F64) => self,
            Number::Ratio(ratio) if matches!(to, I32 | I64) => ratio.whole().into(),
            _ => return None,
        })
    }

    /// Rounds a float down, or up.
    pub fn rounded(self, is_up: bool) -> Option<Number> {
        Some(match self {
            Number::Real(value) => Number::Real(if is_up { value.ceil() } else { value.floor() }),
            Number::Ratio(it) => Number::Ratio(if is_up { it.ceil() } else { it.floor() }.into()),
            Number::Whole(_) => return None,
        })
    }

    pub fn with(self, operation: Operation, other: Number) -> Option<Number> {
        match (self, other) {
            (Number::Whole(Size::Fixed(a)), Number::Whole(Size::Fixed(b))) => {
                fixed(operation, a, b).map(Into::into)
            }
            (Number::Whole(a), Number::Whole(b)) => dynamic(operation, a, b).map(Into::into),
            (Number::Real(a), Number::Real(b)) => real(operation, a, b),
            _ => ratio(operation, self.as_ratio()?, other.as_ratio()?),
        }
    }

    fn as_ratio(self) -> Option<Ratio> {
        match self {
            Number::Ratio(ratio) => Some(ratio),
            Number::Real(value) => Ratio::of_real(value),
            Number::Whole(_) => None,
        }
    }
}

fn wrapped(element: ElementType, value: i64) -> Number {
    let value = Scalar::int(element, value);
    if element.range().0 == 0 { value.as_unsigned() as i64 } else { value.as_int() }.into()
}

fn fixed(operation: Operation, a: i64, b: i64) -> Option<i64> {
    Some(match operation {
        Operation::Add => a.wrapping_add(b),
        Operation::Sub => a.wrapping_sub(b),
        Operation::Mul => a.wrapping_mul(b),
        Operation::Div => a.checked_div(b)?,
        Operation::Min => a.min(b),
        Operation::Max => a.max(b),
        Operation::Equal => (a == b).into(),
        Operation::Greater => (a > b).into(),
        Operation::GreaterEqual => (a >= b).into(),
    })
}

fn dynamic(operation: Operation, a: Size, b: Size) -> Option<Size> {
    let endless = |size: Size| size.as_fixed().filter(|it| it.unsigned_abs() >= 1 << 62);
    if endless(a).or(endless(b)).is_some() {
        let [x, y] = [a, b].map(|size| endless(size).unwrap_or(0));
        return match operation {
            Operation::Min | Operation::Max => {
                Some(if (x < y) == (operation == Operation::Min) { a } else { b })
            }
            Operation::Equal | Operation::Greater | Operation::GreaterEqual => {
                fixed(operation, x, y).map(Size::Fixed)
            }
            _ => None,
        };
    }
    Some(match operation {
        Operation::Add => a + b,
        Operation::Sub => a - b,
        Operation::Mul => a * b,
        Operation::Div if !b.is_at_least(0) || b == 0 => return None,
        Operation::Div => {
            a.divided(b).unwrap_or_else(|| a.max(0).floor_div(b) - (-a).max(0).floor_div(b))
        }
        Operation::Min => a.min(b),
        Operation::Max => a.max(b),
        Operation::Equal => a.equals(b).truth(),
        Operation::Greater => (a - b - 1).truth(),
        Operation::GreaterEqual => (a - b).truth(),
    })
}

fn real(operation: Operation, a: f64, b: f64) -> Option<Number> {
    Some(match operation {
        Operation::Add => Number::Real(a + b),
        Operation::Sub => Number::Real(a - b),
        Operation::Mul => Number::Real(a * b),
        Operation::Div => Number::Real(a / b),
        Operation::Min | Operation::Max if a.to_bits() == b.to_bits() => Number::Real(a),
        // NaNs and the signs of zeros are left to the compiler.
        Operation::Min | Operation::Max if a.is_nan() || b.is_nan() || a == b => return None,
        Operation::Min => Number::Real(a.min(b)),
        Operation::Max => Number::Real(a.max(b)),
        Operation::Equal => i64::from(a == b).into(),
        Operation::Greater => i64::from(a > b).into(),
        Operation::GreaterEqual => i64::from(a >= b).into(),
    })
}

fn ratio(operation: Operation, a: Ratio, b: Ratio) -> Option<Number> {
    match operation {
        Operation::Add => a.plus(b),
        Operation::Sub => a.minus(b),
        Operation::Mul => a.times(b),
        Operation::Div => a.over(b),
        Operation::Min | Operation::Max => {
            let excess = a.minus(b)?;
            b.plus(Ratio { size: dynamic(operation, excess.size, 0.into())?, ..excess })
        }
        _ => return dynamic(operation, a.minus(b)?.size, 0.into()).map(Into::into),
    }
    .map(Number::Ratio)
}

impl From<Size> for Number {
    fn from(size: Size) -> Self {
        Number::Whole(size)
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Number::Whole(Size::Fixed(value))
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Number::Real(value)
    }
}
