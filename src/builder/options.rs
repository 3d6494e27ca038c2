//! The parameters of operations that have many. Fields are private, so that more can be added.

use super::Value;
use crate::runtime::ElementType;

/// What a comparison with NaN gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NanMode {
    /// NaN wins.
    #[default]
    Propagate,
    /// The other value wins.
    Ignore,
}

/// How `rescale` rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rounding {
    /// Once, with halves going up.
    #[default]
    Single,
    /// Twice when the shift is over 31, as TensorFlow Lite does. It needs an `i32` multiplier.
    Double,
    /// In any way that is about as accurate as floating point.
    Inexact,
}

/// How `resize` samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResizeMode {
    /// The nearest element.
    Nearest,
    /// A weighted sum of the four nearest. That of integers is not divided by the numerators.
    Bilinear,
}

/// How a scan or an update combines two elements. On `i1` a sum is an or, and a product an and.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combiner {
    /// Their sum.
    Add,
    /// Their product.
    Mul,
    /// The smaller, or NaN if either is.
    Min,
    /// The larger, or NaN if either is.
    Max,
}

/// Which way a sort goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The smallest first, and NaN last.
    Ascending,
    /// NaN first, and then the largest.
    Descending,
}

/// Each row is a setter. Its field is `None` until it is called.
macro_rules! options {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $given:ty => $kept:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $(pub(super) $field: Option<$kept>,)*
        }

        impl $name {
            /// The defaults.
            pub fn new() -> Self {
                Self::default()
            }
            $(
                $(#[$field_doc])*
                #[must_use]
                pub fn $field(mut self, $field: $given) -> Self {
                    self.$field = Some($field.into());
                    self
                }
            )*
        }
    };
}

options! {
    /// The parameters of a convolution.
    Conv {
        /// Before and after each spatial dimension; by default 0. `transpose_conv2d` pads its
        /// result, and crops it by a negative amount.
        pad: &[i64] => Vec<i64>,
        /// For each spatial dimension; by default 1.
        stride: &[i64] => Vec<i64>,
        /// For each spatial dimension; by default 1. `transpose_conv2d` has none.
        dilation: &[i64] => Vec<i64>,
        /// The zero point of an `i8` input.
        input_zp: Value => Value,
        /// The zero point of an `i8` weight.
        weight_zp: Value => Value,
        /// The type of the sums. Only `f16` has a choice: `f32`, the default, or `f16`.
        accumulator: ElementType => ElementType,
        /// Asks for TOSA's tighter bound on errors, which rules out fast transforms.
        local_bound: bool => bool,
    }
}

options! {
    /// The parameters of [`matmul_with`](super::Builder::matmul_with).
    Matmul {
        /// The zero point of an `i8` left operand.
        a_zp: Value => Value,
        /// The zero point of an `i8` right operand.
        b_zp: Value => Value,
        /// The type of the result. `f16` may have `f16` in place of `f32`, and fp8 the reverse.
        accumulator: ElementType => ElementType,
    }
}

options! {
    /// The parameters of [`avg_pool2d`](super::Builder::avg_pool2d).
    AvgPool {
        /// Top, bottom, left and right; by default 0.
        pad: &[i64] => Vec<i64>,
        /// Down and across; by default 1.
        stride: &[i64] => Vec<i64>,
        /// The zero point of an `i8` input.
        input_zp: Value => Value,
        /// The zero point of an `i8` result.
        output_zp: Value => Value,
        /// The type of the sums. Only `f16` has a choice: `f32`, the default, or `f16`.
        accumulator: ElementType => ElementType,
    }
}

options! {
    /// The parameters of [`max_pool2d`](super::Builder::max_pool2d).
    MaxPool {
        /// Top, bottom, left and right; by default 0.
        pad: &[i64] => Vec<i64>,
        /// Down and across; by default 1.
        stride: &[i64] => Vec<i64>,
        /// By default NaN propagates.
        nan_mode: NanMode => NanMode,
    }
}

options! {
    /// The parameters of [`rescale`](super::Builder::rescale).
    Rescale {
        /// The input's zero point: any for 8 bits, 32768 for 16 unsigned bits, and otherwise 0.
        input_zp: Value => Value,
        /// The result's zero point, likewise.
        output_zp: Value => Value,
        /// By default [`Rounding::Single`].
        rounding: Rounding => Rounding,
        /// Reads an `i8` or `i16` as unsigned. A `ui8` or `ui16` always is.
        input_unsigned: bool => bool,
        /// Writes an `i8` or `i16` as unsigned. A `ui8` or `ui16` always is.
        output_unsigned: bool => bool,
    }
}

options! {
    /// The parameters of [`resize`](super::Builder::resize), in units of one over the numerator.
    Resize {
        /// Where the first sample lies, down and across; by default 0.
        offset: &[i64] => Vec<i64>,
        /// How far the last sample lies past the last element, down and across; by default 0.
        border: &[i64] => Vec<i64>,
    }
}

options! {
    /// The parameters of a Fourier transform.
    Fft {
        /// Transforms back, without dividing by the size. `rfft2d` cannot.
        inverse: bool => bool,
        /// Asks for TOSA's tighter bound on errors.
        local_bound: bool => bool,
    }
}

options! {
    /// The parameters of [`scan`](super::Builder::scan) and [`scan_by`](super::Builder::scan_by).
    Scan {
        /// Leaves each element itself out, so that the first result is the identity.
        exclusive: bool => bool,
        /// Starts at the end of the axis, whose last element is then the earliest.
        reverse: bool => bool,
    }
}
