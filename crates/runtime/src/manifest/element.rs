//! The types of elements.

mod minifloat;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use minifloat::Minifloat;

/// An element type. Tensors are dense, row-major and little-endian; an `i1` is a byte, 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ElementType {
    /// A boolean, stored as a byte.
    I1,
    /// A signed integer of 8 bits.
    I8,
    /// A signed integer of 16 bits.
    I16,
    /// A signed integer of 32 bits.
    I32,
    /// A signed integer of 48 bits, stored as an `i64`.
    I48,
    /// A signed integer of 64 bits.
    I64,
    /// An unsigned integer of 8 bits.
    Ui8,
    /// An unsigned integer of 16 bits.
    Ui16,
    /// IEEE 754's half precision.
    F16,
    /// bfloat16: the upper half of an `f32`.
    Bf16,
    /// IEEE 754's single precision.
    F32,
    /// IEEE 754's double precision.
    F64,
    /// A signed integer of 4 bits, stored as an `i8`.
    I4,
    /// fp8 with 4 bits of exponent. It has NaN, but no infinity.
    #[serde(rename = "f8E4M3FN")]
    F8E4M3FN,
    /// fp8 with 5 bits of exponent: the upper half of an `f16`.
    #[serde(rename = "f8E5M2")]
    F8E5M2,
    /// A power of two or NaN: the scale of a block of values.
    #[serde(rename = "f8E8M0FNU")]
    F8E8M0FNU,
    /// fp4, stored in the lower half of a byte. It is always finite.
    #[serde(rename = "f4E2M1FN")]
    F4E2M1FN,
}

impl ElementType {
    /// The size of one element in memory.
    pub fn bytes(self) -> usize {
        match self {
            Self::I1 | Self::I4 | Self::I8 | Self::Ui8 => 1,
            Self::F8E4M3FN | Self::F8E5M2 | Self::F8E8M0FNU | Self::F4E2M1FN => 1,
            Self::I16 | Self::Ui16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I48 | Self::I64 | Self::F64 => 8,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::I1 => "i1",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I48 => "i48",
            Self::I64 => "i64",
            Self::Ui8 => "ui8",
            Self::Ui16 => "ui16",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::I4 => "i4",
            Self::F8E4M3FN => "f8E4M3FN",
            Self::F8E5M2 => "f8E5M2",
            Self::F8E8M0FNU => "f8E8M0FNU",
            Self::F4E2M1FN => "f4E2M1FN",
        })
    }
}
