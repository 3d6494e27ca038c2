//! Tensor types, and the rules about them that several operations share.

use std::fmt;

use super::mistake;
use crate::Error;
use crate::runtime::ElementType::{self, Bf16, F16, F32, F64, I1, I8, I16, I32, I64};
use crate::runtime::manifest::TensorType;

pub(super) const BOOLEAN: &[ElementType] = &[I1];
pub(super) const FLOATS: &[ElementType] = &[F16, Bf16, F32, F64];
/// TOSA has no sums or comparisons of narrower integers.
pub(super) const NUMBERS: &[ElementType] = &[I32, I64, F16, Bf16, F32, F64];
pub(super) const NUMBERS_OF_ANY_WIDTH: &[ElementType] = &[I8, I16, I32, I64, F16, Bf16, F32, F64];

/// A tensor type that MLIR can hold: no dimension is zero, and its size fits an `i64`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Shaped {
    pub element: ElementType,
    pub shape: Vec<u64>,
}

impl Shaped {
    #[track_caller]
    pub fn new(element: ElementType, shape: &[u64]) -> Result<Self, Error> {
        let ty = TensorType::fixed(element, shape);
        match ty.bytes().map(i64::try_from) {
            Some(Ok(0)) => Err(mistake(format!("{ty} has a dimension of size 0"))),
            Some(Ok(_)) => Ok(Self { element, shape: shape.to_vec() }),
            _ => Err(mistake(format!("the size of {ty} overflows"))),
        }
    }

    pub fn element_count(&self) -> u64 {
        self.shape.iter().product()
    }

    #[track_caller]
    pub fn require(&self, operation: &str, allowed: &[ElementType]) -> Result<(), Error> {
        if allowed.contains(&self.element) {
            return Ok(());
        }
        Err(mistake(format!("{operation} takes elements of {}, not {self}", listed(allowed))))
    }

    #[track_caller]
    pub fn require_same_element(&self, operation: &str, other: &Self) -> Result<(), Error> {
        if self.element == other.element {
            return Ok(());
        }
        Err(mistake(format!("{operation} of {self} and {other}: the element types differ")))
    }
}

impl fmt::Display for Shaped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TensorType::fixed(self.element, &self.shape).fmt(f)
    }
}

/// The shape with leading 1s added, up to `rank`.
pub(super) fn padded(shape: &[u64], rank: usize) -> Vec<u64> {
    [&vec![1; rank - shape.len()], shape].concat()
}

/// The common shape of the operands, by NumPy's rule.
#[track_caller]
pub(super) fn broadcast_shape(operation: &str, operands: &[Shaped]) -> Result<Vec<u64>, Error> {
    let rank = operands.iter().map(|ty| ty.shape.len()).max().unwrap_or(0);
    let mut common = vec![1; rank];
    for operand in operands {
        for (common, size) in common.iter_mut().zip(padded(&operand.shape, rank)) {
            if *common == 1 {
                *common = size;
            } else if size != 1 && size != *common {
                let operands = listed(operands);
                return Err(mistake(format!("{operation} of {operands}: they do not broadcast")));
            }
        }
    }
    Ok(common)
}

fn listed(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
