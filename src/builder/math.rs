//! The elementwise operations that TOSA lacks. Each is one of `arith` or `math` on tensors.

use super::types::{FLOATS, Shaped};
use super::{Builder, Value};
use crate::Error;
use crate::runtime::ElementType::{self, Bf16, F16, F32, F64, I16, I32, I64};

/// Each row is: the method, MLIR's operation.
macro_rules! unary {
    ($(#[$doc:meta] $name:ident: $operation:literal;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, x: Value) -> Result<Value, Error> {
            let ty = self.type_of(x)?;
            ty.require(stringify!($name), FLOATS)?;
            Ok(self.by_name($operation, &[x], ty))
        }
    )*};
}

macro_rules! binary {
    ($(#[$doc:meta] $name:ident: $operation:literal;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, a: Value, b: Value) -> Result<Value, Error> {
            let ([a, b], ty) = self.pair(stringify!($name), a, b, FLOATS)?;
            // Only TOSA's operations broadcast.
            let always = self.scalar(true);
            let operands = [self.select(always, a, b)?, self.select(always, b, a)?];
            Ok(self.by_name($operation, &operands, ty))
        }
    )*};
}

/// # More functions of floats
impl Builder {
    unary! {
        /// The inverse of the cosine.
        acos: "math.acos";
        /// The inverse of the hyperbolic cosine.
        acosh: "math.acosh";
        /// The inverse of the sine.
        asin: "math.asin";
        /// The inverse of the hyperbolic sine.
        asinh: "math.asinh";
        /// The inverse of the tangent.
        atan: "math.atan";
        /// The inverse of the hyperbolic tangent.
        atanh: "math.atanh";
        /// The hyperbolic cosine.
        cosh: "math.cosh";
        /// `e^x - 1`, which is accurate near 0.
        expm1: "math.expm1";
        /// `log(1 + x)`, which is accurate near 0.
        log1p: "math.log1p";
        /// Rounds to the nearest whole number, and a tie to the even one.
        round_even: "math.roundeven";
        /// The hyperbolic sine.
        sinh: "math.sinh";
        /// The square root.
        sqrt: "math.sqrt";
        /// The tangent of radians.
        tan: "math.tan";
        /// Rounds towards zero.
        trunc: "math.trunc";
    }

    binary! {
        /// The angle of the point `(b, a)`.
        atan2: "math.atan2";
        /// The size of `a` with the sign of `b`.
        copysign: "math.copysign";
        /// `a / b`, rounded once.
        div: "arith.divf";
        /// The exact remainder of `a / b`, with the sign of `a`.
        fmod: "arith.remf";
    }

    /// The same bits, as a float or signed integer of the same width.
    #[track_caller]
    pub fn bitcast(&self, x: Value, element: ElementType) -> Result<Value, Error> {
        let (ty, allowed) = (self.type_of(x)?, [I16, I32, I64, F16, Bf16, F32, F64]);
        ty.require("bitcast", &allowed)?;
        let fits = allowed.contains(&element) && element.bytes() == ty.element.bytes();
        ensure!(fits, "bitcast of {ty} cannot give {element}");
        Ok(self.by_name("arith.bitcast", &[x], Shaped { element, ..ty }))
    }

    #[track_caller]
    fn by_name(&self, name: &'static str, operands: &[Value], result: Shaped) -> Value {
        self.operation(operands, result, move |site| {
            site.build(name, site.operands, site.results, &[], None)
        })
    }
}
