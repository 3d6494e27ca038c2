//! Division and square roots. A driver's may be 2.5 ulp off, so that `floor(6 / 3)` is 1, and in f64 it
//! need be no better than in f32. Newton's method on the exact residual corrects it.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::code::{Code, Val};
use super::module::F32;
use crate::error::Result;

/// A step falls a little short, so that it never moves a result that is correctly rounded.
const STEP: f64 = 1.0 - 1.0 / (1 << 20) as f64;

/// What differs between f32 and f64.
struct Format {
    suffix: &'static str,
    /// The greatest exponent.
    top: i32,
    /// Bits of precision.
    digits: i32,
    steps: usize,
}

impl Format {
    fn of(x: Val) -> Format {
        match x.ty {
            F32 => Format { suffix: "", top: 127, digits: 24, steps: 1 },
            _ => Format { suffix: "_f64", top: 1023, digits: 53, steps: 2 },
        }
    }
}

impl Code {
    pub fn quotient(&self, x: Val, y: Val) -> Result<Val> {
        // The library's f32 functions allow for the driver's error.
        if x.ty == F32 && self.is_in_library.get() {
            return Ok(self.binary(Op::FDiv, x, y));
        }
        let Format { suffix, top, digits, steps } = Format::of(x);
        self.call_exact(&format!("divide{suffix}"), &[x, y], |x| {
            let ty = x[0].ty;
            // Drivers multiply by the reciprocal, which must be a normal number.
            let [up, down] = [digits, -digits].map(|by| self.float(ty, 2f64.powi(by)));
            let small = self.is_below(x[1], 2 * digits - top);
            let scale = self.select(small, up?, self.float(ty, 1.0)?);
            let scale = self.select(self.is_below(x[1], top - digits), scale, down?);
            let [x, y] = [x[0], x[1]].map(|it| self.mul_floats(it, scale));

            let rough = self.binary(Op::FDiv, x, y);
            let slope = self.binary(Op::FDiv, self.float(ty, STEP)?, y);
            let fine = (0..steps).fold(rough, |q, _| self.newton_step([q, y, x], slope));
            Ok(self.select(self.both(self.is_moderate(x), self.is_moderate(rough)), fine, rough))
        })
    }

    pub fn square_root(&self, x: Val) -> Result<Val> {
        let Format { suffix, steps, .. } = Format::of(x);
        self.call_exact(&format!("square_root{suffix}"), &[x], |x| {
            let rough = self.function(Glsl::Sqrt, x);
            let slope = self.binary(Op::FDiv, self.float(rough.ty, STEP / 2.0)?, rough);
            let fine =
                (0..steps).fold(rough, |root, _| self.newton_step([root, root, x[0]], slope));
            Ok(self.select(self.is_moderate(x[0]), fine, rough))
        })
    }

    /// Moves `guess` toward the value for which `guess * factor` is `product`.
    fn newton_step(&self, [guess, factor, product]: [Val; 3], slope: Val) -> Val {
        let excess = self.fused([guess, factor, self.op(Op::FNegate, product.ty, &[product])]);
        self.sub_floats(guess, self.mul_floats(excess, slope))
    }

    /// Whether its size is below two to this power. That of NaN is not.
    fn is_below(&self, x: Val, exponent: i32) -> Val {
        let Format { top, digits, .. } = Format::of(x);
        let magnitude = ((2 * top as u64 + 2) << (digits - 1)) - 1;
        self.below(self.and(self.bits(x), magnitude), ((exponent + top) as u64) << (digits - 1))
    }

    /// Whether no part of a residual of this size overflows or is subnormal.
    fn is_moderate(&self, x: Val) -> Val {
        let Format { top, digits, .. } = Format::of(x);
        let is_tiny = self.is_below(x, 2 * digits + 2 - top);
        self.both(self.op(Op::LogicalNot, is_tiny.ty, &[is_tiny]), self.is_below(x, top))
    }

    /// As [`Code::call`], for a function whose sums too must be rounded as written.
    fn call_exact(
        &self,
        name: &str,
        x: &[Val],
        body: impl FnOnce(&[Val]) -> Result<Val>,
    ) -> Result<Val> {
        let outer = self.is_in_library.replace(true);
        let value = self.call(name, x, body);
        self.is_in_library.set(outer);
        value
    }
}
