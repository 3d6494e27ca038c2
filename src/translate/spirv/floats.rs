//! Float arithmetic. An f16 or a bf16 is held as the f32 of the same value, and rounded by its bits,
//! since Vulkan lets a device round its own conversions either way.

use rspirv::spirv::{BuiltIn, GlslStd450Op as Glsl, Op};

use super::code::{Code, Val};
use super::module::{F32, T, U32};
use super::threads::built_in;
use crate::error::{Error, Result};
use crate::graph::scalar::Element;
use crate::graph::scalar::ScalarOp::{self, *};

const MAGNITUDE: u64 = 0x7fff_ffff;
const INFINITY: u64 = 0x7f80_0000;
const NAN: u32 = 0x7fc0_0000;

impl Code {
    pub fn float(&self, ty: T, value: f64) -> Result<Val> {
        let bits = (value as f32).to_bits();
        match ty {
            T::Float(64) => Ok(self.constant(ty, value.to_bits())),
            // WGSL has no such literals, and refuses a constant expression that makes one. naga
            // prints the greatest f32 rounded up, which browsers refuse too.
            _ if u64::from(bits) & MAGNITUDE >= INFINITY - 1 && self.module.profile.is_portable => {
                self.call("float_from_bits", &[self.number(bits)], |x| Ok(self.cast(x[0], F32)))
            }
            _ => Ok(self.constant(ty, bits.into())),
        }
    }

    pub fn bits(&self, x: Val) -> Val {
        self.cast(x, T::Int(if x.ty == F32 { 32 } else { 64 }))
    }

    fn is_nan(&self, x: Val) -> Val {
        match self.module.profile.is_portable {
            true => self.above(self.and(self.bits(x), MAGNITUDE), INFINITY),
            false => self.op(Op::IsNan, T::Bool, &[x]),
        }
    }

    pub fn floating(&self, op: ScalarOp, x: &[Val]) -> Result<Val> {
        let (a, b) = (x[0], x[x.len() - 1]);
        Ok(match op {
            AddF => self.add_floats(a, b),
            SubF => self.sub_floats(a, b),
            MulF if self.is_zero(b) => self.times_zero(a, b)?,
            MulF if self.is_zero(a) => self.times_zero(b, a)?,
            MulF => self.mul_floats(a, b),
            DivF => self.quotient(a, b)?,
            NegF => self.op(Op::FNegate, a.ty, x),
            AbsF => self.function(Glsl::FAbs, x),
            Fma if self.is_zero(a) || self.is_zero(x[1]) => {
                self.add_floats(self.floating(MulF, &x[..2])?, b)
            }
            Fma => self.function(Glsl::Fma, x),
            Sqrt => self.square_root(a)?,
            Floor => self.function(Glsl::Floor, x),
            Ceil => self.function(Glsl::Ceil, x),
            RoundEven => self.function(Glsl::RoundEven, x),
            NeF if a == b => self.is_nan(a),
            EqF if a == b => self.op(Op::LogicalNot, T::Bool, &[self.is_nan(a)]),
            EqF => self.compare(Op::FOrdEqual, a, b),
            NeF => self.compare(Op::FUnordNotEqual, a, b),
            GtF => self.compare(Op::FOrdGreaterThan, a, b),
            GeF => self.compare(Op::FOrdGreaterThanEqual, a, b),
            Minimum | Maximum | MinNum | MaxNum => self.extreme(op, a, b)?,
            _ => return Err(Error::internal(format!("{op:?} on floats has no SPIR-V"))),
        })
    }

    pub fn add_floats(&self, a: Val, b: Val) -> Val {
        self.rounded(self.binary(Op::FAdd, a, b), self.is_in_library.get())
    }

    pub fn sub_floats(&self, a: Val, b: Val) -> Val {
        self.rounded(self.binary(Op::FSub, a, b), self.is_in_library.get())
    }

    pub fn mul_floats(&self, a: Val, b: Val) -> Val {
        self.rounded(self.binary(Op::FMul, a, b), true)
    }

    /// naga drops `NoContraction`, and WGSL has nothing like it. No compiler can fuse or reorder
    /// through a zero that it does not know of: the grid has one layer.
    fn rounded(&self, x: Val, matters: bool) -> Val {
        if !matters || !self.module.profile.is_translated {
            return x;
        }
        let hide = |x: &[Val]| {
            let zero = built_in(self, BuiltIn::WorkgroupId, Some(2));
            Ok(self.cast(self.or(self.bits(x[0]), zero), F32))
        };
        self.call("rounded", &[x], hide).unwrap_or(x)
    }

    fn is_zero(&self, x: Val) -> bool {
        let zeros: &[&[u32]] = &[&[0], &[1 << 31], &[0, 0], &[0, 1 << 31]];
        let ty = Some(self.module.ty(x.ty));
        zeros.iter().any(|bits| self.module.known((Op::Constant, ty, bits)) == Some(x.id))
    }

    /// Some drivers take a product with a constant zero for zero, whatever they are told.
    fn times_zero(&self, x: Val, zero: Val) -> Result<Val> {
        let exponent = if x.ty == F32 { INFINITY } else { f64::INFINITY.to_bits() };
        let is_special = self.equal(self.and(self.bits(x), exponent), exponent);
        let signed = self.copy_sign(zero, self.cast(self.xor(self.bits(x), self.bits(zero)), x.ty));
        Ok(self.select(is_special, self.float(x.ty, f64::NAN)?, signed))
    }

    fn extreme(&self, op: ScalarOp, a: Val, b: Val) -> Result<Val> {
        let (name, function) = match op {
            Minimum => ("min_or_nan", Glsl::FMin),
            Maximum => ("max_or_nan", Glsl::FMax),
            MinNum => ("min_of_numbers", Glsl::FMin),
            _ => ("max_of_numbers", Glsl::FMax),
        };
        self.call(&format!("{name}{}", if a.ty == F32 { "" } else { "_f64" }), &[a, b], |x| {
            let [if_first, if_second] =
                if matches!(op, Minimum | Maximum) { [x[0], x[1]] } else { [x[1], x[0]] };
            let rest = self.select(self.is_nan(x[1]), if_second, self.function(function, x));
            Ok(self.select(self.is_nan(x[0]), if_first, rest))
        })
    }

    pub fn copy_sign(&self, size: Val, sign: Val) -> Val {
        let top = 1 << if size.ty == F32 { 31 } else { 63 };
        self.cast(
            self.or(self.and(self.bits(size), top - 1), self.and(self.bits(sign), top)),
            size.ty,
        )
    }

    /// `a * b + c` where the sum cancels, so that the product's rounding would be all of the error.
    /// Vulkan does not promise that its `Fma` is fused. This is Dekker's product.
    pub fn fused(&self, [a, b, c]: [Val; 3]) -> Val {
        let mask = if a.ty == F32 { 0xffff_f000 } else { 0xffff_ffff_f800_0000 };
        let split = |x: Val| {
            let high = self.cast(self.and(self.bits(x), mask), x.ty);
            (high, self.sub_floats(x, high))
        };
        let (product, (a_high, a_low), (b_high, b_low)) =
            (self.mul_floats(a, b), split(a), split(b));
        let first = self.sub_floats(self.mul_floats(a_high, b_high), product);
        let parts = [(a_high, b_low), (a_low, b_high), (a_low, b_low)].into_iter();
        let error = parts.fold(first, |sum, (x, y)| self.add_floats(sum, self.mul_floats(x, y)));
        self.add_floats(self.add_floats(product, c), error)
    }

    /// `a - b` for floats whose last bits count ones. A compiler could cancel the rounding that made them.
    pub fn whole_difference(&self, a: Val, b: Val) -> Val {
        let difference = self.cast(self.sub(self.bits(a), self.bits(b)), T::Signed(32));
        self.op(Op::ConvertSToF, F32, &[difference])
    }

    /// Rounds to the nearest value of type `to`, ties to even.
    pub fn converted(&self, x: Val, to: Element) -> Result<Val> {
        match (x.ty, to) {
            (F32, Element::F32) | (T::Float(64), Element::F64) => Ok(x),
            (F32, Element::F64) => Ok(self.op(Op::FConvert, T::Float(64), &[x])),
            (_, Element::F32) => Ok(self.op(Op::FConvert, F32, &[x])),
            (F32, Element::F16) => self.call("round_to_f16", &[x], |x| self.round_to_f16(x[0])),
            (F32, _) => self.call("round_to_bf16", &[x], |x| {
                let rounded = self.rounded_bits(self.bits(x[0]), 16);
                Ok(self.cast(self.select(self.is_nan(x[0]), self.number(NAN), rounded), F32))
            }),
            _ => self.converted(self.round_to_odd(x), to),
        }
    }

    fn rounded_bits(&self, bits: Val, dropped: u64) -> Val {
        let nudge = self.add(self.and(self.shr(bits, dropped), 1), (1 << (dropped - 1)) - 1);
        self.and(self.add(bits, nudge), u64::MAX << dropped)
    }

    fn round_to_f16(&self, x: Val) -> Result<Val> {
        let (smallest_normal, greatest, step) = (0x3880_0000, 0x477f_e000, 2f64.powi(-24));
        let size = self.and(self.bits(x), MAGNITUDE);
        let steps = self.mul_floats(self.cast(size, F32), self.float(F32, 1.0 / step)?);
        let small =
            self.mul_floats(self.function(Glsl::RoundEven, &[steps]), self.float(F32, step)?);
        let normal = self.rounded_bits(size, 13);
        let normal =
            self.select(self.above(normal, greatest), self.constant(U32, INFINITY), normal);
        let rounded = self.select(self.below(size, smallest_normal), self.bits(small), normal);
        let rounded = self.select(self.above(size, INFINITY), self.number(NAN), rounded);
        Ok(self.copy_sign(self.cast(rounded, F32), x))
    }

    /// An f64 as an f32 that keeps in its last bit whether any were lost, for a second rounding.
    fn round_to_odd(&self, x: Val) -> Val {
        let near = self.op(Op::FConvert, F32, &[x]);
        let [back, size] =
            [self.op(Op::FConvert, x.ty, &[near]), x].map(|x| self.function(Glsl::FAbs, &[x]));
        let went_up = self.extended(self.compare(Op::FOrdGreaterThan, back, size), 1, false);
        let is_inexact = self.extended(self.compare(Op::FOrdNotEqual, back, size), 1, false);
        self.cast(self.or(self.sub(self.bits(near), went_up), is_inexact), F32)
    }

    /// The 16 bits of an f16 or a bf16, in the lower half of a word.
    pub fn half_to_bits(&self, x: Val, element: Element) -> Val {
        match element {
            Element::F16 => self.function_to(
                Glsl::PackHalf2x16,
                U32,
                &[self.vector(&[x, self.constant(F32, 0)])],
            ),
            _ => self.shr(self.bits(x), 16),
        }
    }

    /// The f16 or bf16 in the lower half of a word.
    pub fn half_from_bits(&self, word: Val, element: Element) -> Val {
        match element {
            Element::F16 => {
                self.lane(self.function_to(Glsl::UnpackHalf2x16, T::Floats(2), &[word]), 0)
            }
            _ => self.cast(self.shl(word, 16), F32),
        }
    }
}
