//! Tensor types, and the rules about them that several operations share.

use std::fmt;

use super::DYNAMIC;
use crate::Error;
use crate::graph::scalar::ElementExt;
use crate::runtime::ElementType::{
    self, Bf16, F8E4M3FN, F8E5M2, F16, F32, F64, I1, I4, I8, I16, I32, I48, I64, Ui8, Ui16,
};
use crate::runtime::Tensor;

pub(super) const BOOLEAN: &[ElementType] = &[I1];
pub(super) const FLOATS: &[ElementType] = &[F16, Bf16, F32, F64];
pub(super) const INTEGERS: &[ElementType] = &[I8, I16, I32, I64];
pub(super) const WIDE_INTEGERS: &[ElementType] = &[I32, I64];
/// TOSA has no sums or comparisons of narrower integers.
pub(super) const NUMBERS: &[ElementType] = &[I32, I64, F16, Bf16, F32, F64];
pub(super) const NUMBERS_OF_ANY_WIDTH: &[ElementType] = &[I8, I16, I32, I64, F16, Bf16, F32, F64];
/// What the layers of a network take.
pub(super) const ACTIVATIONS: &[ElementType] = &[I8, I16, F16, Bf16, F32, F64];
pub(super) const FP8: &[ElementType] = &[F8E4M3FN, F8E5M2];
/// What products and pools take.
pub(super) const ACTIVATIONS_OR_FP8: &[ElementType] =
    &[I8, I16, F16, Bf16, F32, F64, F8E4M3FN, F8E5M2];

/// A size, if it is known before the program runs. Two of them multiply without overflow.
pub(super) type Size = Option<i128>;

/// A tensor type that MLIR can hold: its sizes are positive, and its bytes fit an `i64`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Shaped {
    pub element: ElementType,
    pub shape: Vec<Size>,
}

impl Shaped {
    #[track_caller]
    pub fn new(element: ElementType, shape: Vec<Size>) -> Result<Self, Error> {
        let ty = Self { element, shape };
        let mut bytes = element.bytes() as i128;
        for &size in ty.shape.iter().flatten() {
            ensure!(size > 0, "{ty} has a dimension of size {size}");
            bytes = bytes.saturating_mul(size);
        }
        ensure!(i64::try_from(bytes).is_ok(), "the size of {ty} overflows");
        Ok(ty)
    }

    /// From a shape as the public API writes it.
    #[track_caller]
    pub fn declared(element: ElementType, shape: &[u64]) -> Result<Self, Error> {
        Self::new(element, shape.iter().map(|&n| (n != DYNAMIC).then_some(n.into())).collect())
    }

    /// The type of a tensor that is to be written into the program.
    #[track_caller]
    pub fn of(tensor: &Tensor) -> Result<Self, Error> {
        if let element @ (I4 | I48) = tensor.element() {
            let (least, most) = element.range();
            let fits = |value: &i64| (least..=most).contains(value);
            ensure!(integers(tensor).iter().all(fits), "a value does not fit in an {element}");
        }
        Self::declared(tensor.element(), tensor.shape())
    }

    /// The shape as the public API writes it.
    pub fn dimensions(&self) -> Vec<u64> {
        self.shape.iter().map(|size| size.map_or(DYNAMIC, |size| size as u64)).collect()
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn element_count(&self) -> Size {
        self.shape.iter().copied().product()
    }

    #[track_caller]
    pub fn require(&self, operation: &str, allowed: &[ElementType]) -> Result<(), Error> {
        let fits = allowed.contains(&self.element);
        ensure!(fits, "{operation} takes elements of {}, not {self}", listed(allowed));
        Ok(())
    }

    #[track_caller]
    pub fn require_same_element(&self, operation: &str, other: &Self) -> Result<(), Error> {
        let same = self.element == other.element;
        ensure!(same, "{operation} of {self} and {other}: the element types differ");
        Ok(())
    }

    #[track_caller]
    pub fn require_rank(&self, operation: &str, rank: usize) -> Result<(), Error> {
        ensure!(self.rank() == rank, "{operation} takes a tensor of rank {rank}, not {self}");
        Ok(())
    }

    #[track_caller]
    pub fn require_axis(&self, operation: &str, axis: usize) -> Result<(), Error> {
        ensure!(axis < self.rank(), "{operation} of {self}: it has no axis {axis}");
        Ok(())
    }

    /// The one size of our dimension `axes[0]` and `other`'s dimension `axes[1]`.
    #[track_caller]
    pub fn common(&self, operation: &str, other: &Self, axes: [usize; 2]) -> Result<Size, Error> {
        let [i, j] = axes;
        ensure!(
            may_be_equal(self.shape[i], other.shape[j]),
            "{operation}: dimension {i} of {self} and dimension {j} of {other} must be equal"
        );
        Ok(self.shape[i].or(other.shape[j]))
    }
}

impl fmt::Display for Shaped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: String = self.shape.iter().map(|&size| spelled(size) + "x").collect();
        write!(f, "tensor<{sizes}{}>", self.element)
    }
}

pub(super) fn spelled(size: Size) -> String {
    size.map_or("?".into(), |size| size.to_string())
}

pub(super) fn may_be_equal(a: Size, b: Size) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

pub(super) fn is_unsigned(element: ElementType) -> bool {
    matches!(element, Ui8 | Ui16)
}

/// Each element of a constant. Floats give their bits without the sign, so zero is still 0.
pub(super) fn integers(tensor: &Tensor) -> Vec<i64> {
    let (element, spare) = (tensor.element(), 64 - 8 * tensor.element().bytes());
    let read = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
        match element {
            Ui8 | Ui16 => bits,
            F16 | Bf16 | F32 | F64 | F8E4M3FN | F8E5M2 => bits & i64::MAX >> spare,
            _ => bits << spare >> spare,
        }
    };
    tensor.bytes().chunks(element.bytes()).map(read).collect()
}

/// The common shape of the operands, by NumPy's rule.
#[track_caller]
pub(super) fn broadcast_shape(operation: &str, operands: &[Shaped]) -> Result<Vec<Size>, Error> {
    let rank = operands.iter().map(Shaped::rank).max().unwrap_or(0);
    let mut common = vec![Some(1); rank];
    for operand in operands {
        for (common, &size) in common.iter_mut().rev().zip(operand.shape.iter().rev()) {
            if *common == Some(1) {
                *common = size;
            } else if size != Some(1) {
                let fits = may_be_equal(*common, size);
                ensure!(fits, "{operation} of {}: they do not broadcast", listed(operands));
                *common = common.or(size);
            }
        }
    }
    Ok(common)
}

pub(super) fn listed(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
