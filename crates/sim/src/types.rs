//! The types of PTX operands.

use crate::floats::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    Tf32,
    F32,
    F64,
}

use Type::*;

impl Type {
    pub fn from_name(name: &str) -> Option<Type> {
        Some(match name {
            "pred" => Pred,
            "b8" => B8,
            "b16" => B16,
            "b32" => B32,
            "b64" => B64,
            "u8" => U8,
            "u16" => U16,
            "u32" => U32,
            "u64" => U64,
            "s8" => S8,
            "s16" => S16,
            "s32" => S32,
            "s64" => S64,
            "f16" => F16,
            "f16x2" => F16x2,
            "bf16" => Bf16,
            "bf16x2" => Bf16x2,
            "tf32" => Tf32,
            "f32" => F32,
            "f64" => F64,
            _ => return None,
        })
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Pred => 1,
            B8 | U8 | S8 => 8,
            B16 | U16 | S16 | F16 | Bf16 => 16,
            B32 | U32 | S32 | F16x2 | Bf16x2 | Tf32 | F32 => 32,
            B64 | U64 | S64 | F64 => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, S8 | S16 | S32 | S64)
    }

    /// Whether a value is two 16-bit floats.
    pub fn is_packed(self) -> bool {
        matches!(self, F16x2 | Bf16x2)
    }

    /// The format of a float, or of each half of a packed one.
    pub fn format(self) -> Option<Format> {
        match self {
            F16 | F16x2 => Some(Format::F16),
            Bf16 | Bf16x2 => Some(Format::Bf16),
            F32 => Some(Format::F32),
            F64 => Some(Format::F64),
            _ => None,
        }
    }

    /// The low bits of `value` that this type holds, sign- or zero-extended.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            ((value << spare) as i64 >> spare) as u64
        } else {
            value << spare >> spare
        }
    }

    /// An extended value as the integer it stands for.
    pub fn number(self, value: u64) -> i128 {
        if self.is_signed() { (value as i64).into() } else { value.into() }
    }

    /// The value of this integer type that is nearest to `number`.
    pub fn saturate(self, number: i128) -> u64 {
        let end = 1i128 << (self.bits() - u32::from(self.is_signed()));
        number.clamp(if self.is_signed() { -end } else { 0 }, end - 1) as u64
    }
}

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl Space {
    pub const ALL: [Space; 5] =
        [Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param];
    const WINDOW_BITS: u32 = 56;

    pub fn name(self) -> &'static str {
        ["global", "shared", "local", "const", "param"][self as usize]
    }

    /// The generic address of this space's address zero.
    pub fn window(self) -> u64 {
        (self as u64) << Self::WINDOW_BITS
    }

    pub fn of_generic(address: u64) -> Space {
        *Self::ALL.get((address >> Self::WINDOW_BITS) as usize).unwrap_or(&Space::Global)
    }
}
