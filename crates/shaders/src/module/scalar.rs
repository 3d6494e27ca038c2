//! Scalar types, and their values as bits and as text.

use std::fmt;

use half::f16;
use rspirv::dr::Operand::LiteralBit32;
use rspirv::spirv::Op;

use super::{Id, Module};

/// A type with its width in bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Bool,
    Signed(u32),
    Unsigned(u32),
    Float(u32),
}

impl Scalar {
    /// `None` for any other type, and for floats that are not IEEE's.
    pub fn of(module: &Module, ty: Id) -> Option<Self> {
        let definition = module.definition(ty);
        Some(match (definition.class.opcode, &definition.operands[..]) {
            (Op::TypeBool, _) => Self::Bool,
            (Op::TypeInt, &[LiteralBit32(width @ (8 | 16 | 32 | 64)), LiteralBit32(sign)]) => {
                if sign == 0 {
                    Self::Unsigned(width)
                } else {
                    Self::Signed(width)
                }
            }
            (Op::TypeFloat, &[LiteralBit32(width @ (16 | 32 | 64))]) => Self::Float(width),
            _ => return None,
        })
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Signed(width) | Self::Unsigned(width) | Self::Float(width) => width,
        }
    }

    pub fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.width()))
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.width();
        ((bits << unused) as i64) >> unused
    }

    /// The bits of a value, unless the type cannot hold it.
    pub fn parse(self, text: &str) -> Option<u64> {
        if let Self::Float(width) = self {
            let wide: f64 = text.parse().ok()?;
            let (bits, is_finite) = match width {
                16 => (f16::from_f64(wide).to_bits().into(), f16::from_f64(wide).is_finite()),
                32 => ((wide as f32).to_bits().into(), (wide as f32).is_finite()),
                _ => (wide.to_bits(), wide.is_finite()),
            };
            // Only `inf` and `nan` have no digit.
            return (is_finite || !text.contains(|c: char| c.is_ascii_digit())).then_some(bits);
        }
        let number: i128 = match (self, text) {
            (Self::Bool, "true") => 1,
            (Self::Bool, "false") => 0,
            _ => text.parse().ok()?,
        };
        let bits = self.truncate(number as u64);
        (self.integer(bits) == number).then_some(bits)
    }

    pub fn integer(self, bits: u64) -> i128 {
        match self {
            Self::Signed(_) => self.sign_extend(bits).into(),
            _ => self.truncate(bits).into(),
        }
    }

    pub fn text(self, bits: u64) -> String {
        match self {
            Self::Bool => (bits != 0).to_string(),
            Self::Float(16) => format!("{:?}", f16::from_bits(bits as u16).to_f32()),
            Self::Float(32) => format!("{:?}", f32::from_bits(bits as u32)),
            Self::Float(_) => format!("{:?}", f64::from_bits(bits)),
            _ => self.integer(bits).to_string(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Signed(width) => write!(f, "i{width}"),
            Self::Unsigned(width) => write!(f, "u{width}"),
            Self::Float(width) => write!(f, "f{width}"),
        }
    }
}
