//! Conversions of the floats of 8 bits or fewer. Kernels hold such a value as its code, in an i8.

use crate::graph::body::Body;
use crate::graph::nest::TermId;
use crate::graph::scalar::Element::{
    self, Bf16, F8E4M3FN, F8E5M2, F8E8M0FNU, F16, F32, I8, I16, I32,
};
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{ElementExt, Scalar};

const MANTISSA_BITS: i64 = 23;
const INFINITY: i64 = 0x7f80_0000;

/// The 16-bit type that holds every value of this one.
pub fn holder(element: Element) -> Element {
    if element == F8E8M0FNU { Bf16 } else { F16 }
}

/// A code's value as a float of type `to`. One that is wider than the [`holder`] is widened from
/// that, so that a product of two is seen to suit tensor cores.
pub fn decode(b: &mut Body, code: TermId, from: Element, to: Element) -> TermId {
    let value = to_f32(b, code, from);
    let half = b.convert(value, if to.is_half() { to } else { holder(from) });
    b.convert(half, to)
}

/// A code's value, in the fewest operations.
pub fn to_f32(b: &mut Body, code: TermId, from: Element) -> TermId {
    let code = b.apply_as(if from == F8E8M0FNU { ExtUI } else { ExtSI }, &[code], I16);
    let bits = match from {
        F8E5M2 => b.apply_number(Shl, code, 8),
        F8E4M3FN => {
            let raised = b.apply_number(Shl, code, 7);
            let bits = b.apply_number(And, raised, 0xbf80);
            // Only NaN carries into the exponent's top bit, which makes it an f16's NaN.
            let next = b.apply_number(AddI, bits, 0x80);
            let carry = b.apply_number(And, next, 0x4000);
            b.apply(Or, &[bits, carry])
        }
        F8E8M0FNU => {
            // The least code is a subnormal and the greatest a NaN, and one bit makes both.
            let (bits, next) = (b.apply_number(Shl, code, 7), b.apply_number(AddI, code, 1));
            let inner = b.apply_number(And, next, 0xfe);
            let choices = [b.apply_number(EqI, inner, 0), b.apply_number(Or, bits, 0x40), bits];
            b.apply(Select, &choices)
        }
        _ => {
            let raised = b.apply_number(Shl, code, 12);
            let spread = b.apply_number(ShrSI, raised, 3);
            b.apply_number(And, spread, 0x8e00)
        }
    };
    let half = b.apply_as(Bitcast, &[bits], holder(from));
    let value = b.convert(half, F32);
    // The exponent is still biased as the code's.
    let factor = match from {
        F8E5M2 | F8E8M0FNU => 1,
        F8E4M3FN => 1 << 8,
        _ => 1 << 14,
    };
    b.apply_number(MulF, value, factor)
}

/// The code of the value nearest to a float, with ties to even.
pub fn encode(b: &mut Body, value: TermId, to: Element) -> TermId {
    let format = to.minifloat().expect("the caller has seen the type");
    let bits = bits_rounded_to_odd(b, value);
    let magnitude = b.apply_number(And, bits, i32::MAX.into());
    if to == F8E8M0FNU {
        let code = exponent_of_nearest_power(b, magnitude);
        return b.convert(code, I8);
    }
    let (dropped, bias) = (MANTISSA_BITS - i64::from(format.mantissa_bits), format.bias());
    let rebias = i64::from(127 - bias) << MANTISSA_BITS;

    let kept = b.apply_number(ShrUI, magnitude, dropped);
    let odd = b.apply_number(And, kept, 1);
    let nudged = b.apply_number(AddI, magnitude, (1 << (dropped - 1)) - 1 - rebias);
    let nudged = b.apply(AddI, &[nudged, odd]);
    let normal = b.apply_number(ShrUI, nudged, dropped);
    let normal = b.apply_number(MinSI, normal, format.overflow().into());

    let least_normal = rebias + (1 << MANTISSA_BITS);
    let small = b.apply_number(MinSI, magnitude, least_normal);
    let small = b.apply_as(Bitcast, &[small], F32);
    let steps = b.apply_number(MulF, small, 1 << (bias - 1 + format.mantissa_bits as i32));
    let steps = b.apply(RoundEven, &[steps]);
    let choices =
        [b.apply_number(GeI, magnitude, least_normal), normal, b.apply_as(FPToSI, &[steps], I32)];
    let mut code = b.apply(Select, &choices);

    if let Some(nan) = format.nan.filter(|&nan| nan != format.overflow()) {
        let choices = [b.apply_number(GtI, magnitude, INFINITY), b.number(I32, nan.into()), code];
        code = b.apply(Select, &choices);
    }
    let sign = b.apply_number(ShrUI, bits, (31 - format.sign().ilog2()).into());
    let sign = b.apply_number(And, sign, format.sign().into());
    let code = b.apply(Or, &[code, sign]);
    b.convert(code, I8)
}

/// As in PyTorch and ml_dtypes, a tie goes up, and so does all between the two least powers.
fn exponent_of_nearest_power(b: &mut Body, magnitude: TermId) -> TermId {
    let half = 1 << (MANTISSA_BITS - 1);
    let is_normal = b.apply_number(GeI, magnitude, 1 << MANTISSA_BITS);
    let choices = [is_normal, b.number(I32, half), b.number(I32, half - 1)];
    let (nudge, finite) = (b.apply(Select, &choices), b.apply_number(MinSI, magnitude, INFINITY));
    let nudged = b.apply(AddI, &[finite, nudge]);
    b.apply_number(ShrUI, nudged, MANTISSA_BITS)
}

/// The bits of an f32 that rounds to fewer as `value` does: the last says whether an f64 lost any.
fn bits_rounded_to_odd(b: &mut Body, value: TermId) -> TermId {
    let near = b.convert(value, F32);
    let bits = b.apply_as(Bitcast, &[near], I32);
    if b.element(value) != Element::F64 {
        return bits;
    }
    let sizes = [b.convert(near, Element::F64), value].map(|x| b.apply(AbsF, &[x]));
    let [went_up, is_inexact] = [GtF, NeF].map(|test| {
        let holds = b.apply(test, &sizes);
        b.apply_as(ExtUI, &[holds], I32)
    });
    let toward_zero = b.apply(SubI, &[bits, went_up]);
    b.apply(Or, &[toward_zero, is_inexact])
}

/// The E8M0 code of the least power of two by which a block's values must be divided, so that none
/// rounds past the greatest of type `to`. `greatest` is the bits of their greatest magnitude.
pub fn block_scale(b: &mut Body, greatest: TermId, to: Element) -> TermId {
    let format = to.minifloat().expect("the caller has seen the type");
    let [below, top] = [format.greatest - 1, format.greatest].map(|code| format.decode(code));
    // The first f32 that rounds past the top. The tie does so from an odd code.
    let limit = (top + (top - below) / 2.0).to_bits() + u32::from(format.greatest & 1 == 0);
    let excess = b.apply_number(SubI, greatest, limit.into());
    let exponent = b.apply_number(ShrSI, excess, MANTISSA_BITS);
    let code = b.apply_number(AddI, exponent, 128);
    let is_special = b.apply_number(GeI, greatest, INFINITY);
    let choices = [is_special, b.number(I32, 0xff), b.apply_number(MaxSI, code, 0)];
    let code = b.apply(Select, &choices);
    b.convert(code, I8)
}

/// One over a scale that [`block_scale`] gave.
pub fn reciprocal_of_scale(b: &mut Body, code: TermId) -> TermId {
    let (code, top) = (b.apply_as(ExtUI, &[code], I32), b.number(I32, 0xfe));
    let exponent = b.apply(SubI, &[top, code]);
    let bits = b.apply_number(Shl, exponent, MANTISSA_BITS);
    let nan = b.constant(Scalar::float(F32, f64::NAN));
    let choices = [b.apply_number(EqI, code, 0xff), nan, b.apply_as(Bitcast, &[bits], F32)];
    b.apply(Select, &choices)
}
