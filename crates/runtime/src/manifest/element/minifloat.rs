//! The floats of 8 bits or fewer, as the Open Compute Project defines them.

use super::ElementType;

/// How a float of 8 bits or fewer keeps its value in a byte, which is called its *code*.
///
/// ```
/// let format = tosac_runtime::ElementType::F8E4M3FN.minifloat().unwrap();
/// assert_eq!(format.decode(format.encode(3.3)), 3.25);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Minifloat {
    /// The bits of the exponent.
    pub exponent_bits: u32,
    /// The bits after the binary point.
    pub mantissa_bits: u32,
    /// The code of the greatest finite value.
    pub greatest: u8,
    /// The code of positive infinity, if there is one.
    pub infinity: Option<u8>,
    /// A code of NaN, if there is one.
    pub nan: Option<u8>,
}

impl ElementType {
    /// The format, if this is a float of 8 bits or fewer.
    pub fn minifloat(self) -> Option<Minifloat> {
        let (exponent_bits, mantissa_bits, greatest, infinity, nan) = match self {
            Self::F8E4M3FN => (4, 3, 0x7e, None, Some(0x7f)),
            Self::F8E5M2 => (5, 2, 0x7b, Some(0x7c), Some(0x7f)),
            Self::F8E8M0FNU => (8, 0, 0xfe, None, Some(0xff)),
            Self::F4E2M1FN => (2, 1, 0x7, None, None),
            _ => return None,
        };
        Some(Minifloat { exponent_bits, mantissa_bits, greatest, infinity, nan })
    }
}

impl Minifloat {
    /// The sign's bit in a code. It is 0 for E8M0, which has no sign, no zero and no subnormals.
    pub fn sign(self) -> u8 {
        1u8.checked_shl(self.exponent_bits + self.mantissa_bits).unwrap_or(0)
    }

    /// What the exponent's bits hold for a value of 1.
    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The code for what is too great: infinity, or else NaN, or else the greatest value.
    pub fn overflow(self) -> u8 {
        self.infinity.or(self.nan).unwrap_or(self.greatest)
    }

    /// The exact value of a code.
    pub fn decode(self, code: u8) -> f32 {
        let (magnitude, unit) = (code & self.sign().wrapping_sub(1), 1 << self.mantissa_bits);
        let (exponent, mantissa) = (i32::from(magnitude / unit), magnitude % unit);
        let value = match exponent {
            _ if Some(magnitude) == self.infinity => f64::INFINITY,
            _ if magnitude > self.greatest => f64::NAN,
            0 if self.sign() != 0 => f64::from(mantissa) * self.step(1),
            _ => f64::from(unit + mantissa) * self.step(exponent),
        };
        (if code & self.sign() == 0 { value } else { -value }) as f32
    }

    /// The code of the nearest value, with ties to even, as `tosa.cast` gives it.
    pub fn encode(self, value: f32) -> u8 {
        let (bits, sign) = (value.abs().to_bits(), self.sign());
        let code = if value.is_nan() {
            self.nan.unwrap_or(self.greatest)
        } else if sign == 0 {
            ((bits + (1 << 22) - u32::from(bits < 1 << 23)) >> 23) as u8
        } else {
            let exponent = ((bits >> 23) as i32 - 127 + self.bias()).max(1);
            let steps = (f64::from(value.abs()) / self.step(exponent)).round_ties_even();
            let code = f64::from((exponent - 1) << self.mantissa_bits) + steps;
            code.min(self.overflow().into()) as u8
        };
        if value.is_sign_negative() { code | sign } else { code }
    }

    /// The distance between the values that have these bits for an exponent.
    fn step(self, exponent: i32) -> f64 {
        2f64.powi(exponent - self.bias() - self.mantissa_bits as i32)
    }
}
