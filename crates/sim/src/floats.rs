//! Floats of every format and rounding mode. Values travel as `f64`, which holds them all exactly.

use half::{bf16, f16};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

pub(crate) use rustc_apfloat::Round;

pub(crate) const NEAREST: Round = Round::NearestTiesToEven;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

/// Evaluates `$body` with `$soft` naming the software float type of a format.
macro_rules! with_soft_float {
    ($format:expr, $soft:ident => $body:expr) => {
        with_soft_float!($format, $soft => $body; F16 Half, Bf16 BFloat, F32 Single, F64 Double)
    };
    ($format:expr, $soft:ident => $body:expr; $($name:ident $ty:ty),*) => {
        match $format {
            $(Format::$name => {
                type $soft = $ty;
                $body
            })*
        }
    };
}

impl Format {
    pub fn bits(self) -> u32 {
        match self {
            Format::F16 | Format::Bf16 => 16,
            Format::F32 => 32,
            Format::F64 => 64,
        }
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Format::F16 => f16::from_bits(bits as u16).to_f64_const(),
            Format::Bf16 => f32::from_bits((bits as u32) << 16).into(),
            Format::F32 => f32::from_bits(bits as u32).into(),
            Format::F64 => f64::from_bits(bits),
        }
    }

    /// Rounds once. Every NaN becomes the canonical one.
    #[inline]
    pub fn encode(self, value: f64, round: Round) -> u64 {
        let single = value as f32;
        let exact = f64::from(single) == value;
        match self {
            _ if value.is_nan() => u64::MAX >> (65 - self.bits()),
            Format::F64 => value.to_bits(),
            Format::F32 if exact || round == NEAREST => single.to_bits().into(),
            Format::F16 if exact && round == NEAREST => {
                f16::from_f32_const(single).to_bits().into()
            }
            Format::Bf16 if exact && round == NEAREST => {
                bf16::from_f32_const(single).to_bits().into()
            }
            _ => self.encode_in_software(value, round),
        }
    }

    fn encode_in_software(self, value: f64, round: Round) -> u64 {
        with_soft_float!(self, Soft => narrow::<Soft>(value, round).to_bits() as u64)
    }

    pub fn round_integer(self, number: i128, round: Round) -> f64 {
        if number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
            return self.decode(self.encode(number as i64 as f64, round));
        }
        self.decode(
            with_soft_float!(self, Soft => Soft::from_i128_r(number, round).value.to_bits() as u64),
        )
    }

    #[inline]
    pub fn smallest_normal(self) -> f64 {
        match self {
            Format::F16 => f16::MIN_POSITIVE.to_f64_const(),
            Format::Bf16 | Format::F32 => f32::MIN_POSITIVE.into(),
            Format::F64 => f64::MIN_POSITIVE,
        }
    }

    pub fn largest(self) -> f64 {
        self.decode(with_soft_float!(self, Soft => Soft::largest().to_bits() as u64))
    }

    /// What `.ftz` makes of a value, if `ftz` is set.
    #[inline]
    pub fn flush(self, value: f64, ftz: bool) -> f64 {
        if ftz && value.abs() < self.smallest_normal() { 0f64.copysign(value) } else { value }
    }
}

fn narrow<Soft: Float>(value: f64, round: Round) -> Soft
where
    Double: FloatConvert<Soft>,
{
    Double::from_bits(value.to_bits().into()).convert_r(round, &mut false).value
}

/// The operations that IEEE 754 rounds correctly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Fma,
    Div,
    Rcp,
    Sqrt,
}

impl Arithmetic {
    #[inline]
    pub fn apply(self, format: Format, round: Round, [a, b, c]: [f64; 3]) -> f64 {
        let nearest = match self {
            Arithmetic::Sqrt if round != NEAREST => return directed_sqrt(format, round, a),
            _ if round != NEAREST => return self.apply_in_software(format, round, [a, b, c]),
            Arithmetic::Add => a + b,
            Arithmetic::Sub => a - b,
            Arithmetic::Mul => a * b,
            Arithmetic::Div => a / b,
            Arithmetic::Rcp => 1.0 / a,
            Arithmetic::Sqrt => a.sqrt(),
            Arithmetic::Fma => match format {
                Format::F64 => a.mul_add(b, c),
                Format::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
                _ => return self.apply_in_software(format, round, [a, b, c]),
            },
        };
        // Rounding these twice is harmless when the wider format has over twice the digits.
        match format {
            Format::F64 => nearest,
            _ => format.decode(format.encode((nearest as f32).into(), NEAREST)),
        }
    }

    fn apply_in_software(self, format: Format, round: Round, operands: [f64; 3]) -> f64 {
        format.decode(with_soft_float!(format, Soft => {
            let [a, b, c] = operands.map(|operand| narrow::<Soft>(operand, NEAREST));
            let result = match self {
                Arithmetic::Add => a.add_r(b, round),
                Arithmetic::Sub => a.sub_r(b, round),
                Arithmetic::Mul => a.mul_r(b, round),
                Arithmetic::Fma => a.mul_add_r(b, c, round),
                Arithmetic::Div => a.div_r(b, round),
                Arithmetic::Rcp => narrow::<Soft>(1.0, NEAREST).div_r(a, round),
                Arithmetic::Sqrt => return directed_sqrt(format, round, operands[0]),
            };
            result.value.to_bits() as u64
        }))
    }
}

fn directed_sqrt(format: Format, round: Round, square: f64) -> f64 {
    let mut root = square.sqrt();
    // Scaling keeps the residual from underflowing.
    let scale = if square < 1.0 { 2f64.powi(128) } else { 1.0 };
    let excess = (root * scale).mul_add(root * scale, -(square * scale * scale));
    if round == Round::TowardPositive && excess < 0.0 {
        root = root.next_up();
    } else if round != Round::TowardPositive && excess > 0.0 {
        root = root.next_down();
    }
    format.decode(format.encode(root, round))
}

pub(crate) fn round_to_integral(value: f64, round: Round) -> f64 {
    match round {
        Round::NearestTiesToEven => value.round_ties_even(),
        Round::NearestTiesToAway => value.round(),
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
    }
}

/// The clamps that an instruction may put on its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Clamp {
    /// `.sat`: to [0, 1], and NaN to 0.
    pub unit: bool,
    /// `.relu`: negative values to 0.
    pub relu: bool,
}

impl Clamp {
    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        if self.unit {
            if value > 0.0 { value.min(1.0) } else { 0.0 }
        } else if self.relu && value <= 0.0 {
            0.0
        } else {
            value
        }
    }
}
