//! Operations of `arith` and `math`, by the types that MLIR gives them.

use rspirv::spirv::{GlslStd450Op, Op as Spv};

use super::code::{Code, Val};
use super::module::{F32, T, U32};
use crate::error::{Error, Result};
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt};
use crate::mlir::{Attr, Op, Ty, Value};

/// Marks a `math.fma` of the math library that must not round its product.
const FUSED: &str = "tosac.fused";

/// Marks its `arith.subf`s that take a rounding constant away again.
const WHOLE: &str = "tosac.whole";

/// The type of a scalar or of a vector's lanes. An `index` holds an i32.
pub fn element_of(value: Value) -> Element {
    match Ty::describe(value.ty()) {
        Some(Ty::Scalar(element) | Ty::Vector(_, element) | Ty::Matrix(element, ..)) => element,
        _ => Element::I32,
    }
}

pub fn cannot_write(what: impl std::fmt::Display) -> Error {
    Error::internal(format!("{what} cannot be written as SPIR-V"))
}

impl Code {
    /// The type that holds an element.
    pub fn holder(&self, element: Element) -> T {
        match element {
            Element::I1 => T::Bool,
            Element::I48 | Element::I64 => self.long(),
            Element::F64 => T::Float(64),
            _ if element.is_float() => F32,
            _ => U32,
        }
    }

    /// The results of an operation on scalars.
    pub fn scalar(&self, op: Op, x: &[Val]) -> Result<Vec<Val>> {
        let (name, to) = (op.name(), element_of(op.result()));
        let unknown = || cannot_write(format_args!("'{name}'"));
        let from = op.operands().first().map_or(to, |&first| element_of(first));
        let predicate = op.attr("predicate").and_then(Attr::int);
        Ok(vec![match (name.as_str(), x) {
            ("arith.constant", []) => match op.get("value", Attr::scalar)? {
                value if to.is_float() => self.float(self.holder(to), value.as_float())?,
                value => self.constant(self.holder(to), value.as_int() as u64),
            },
            ("arith.index_cast", &[x]) => x,
            ("arith.bitcast", &[x]) if from.is_half() => {
                self.wrapped(self.half_to_bits(x, from), 16)
            }
            ("arith.bitcast", &[x]) if to.is_half() => self.half_from_bits(x, to),
            ("arith.bitcast", &[x]) => self.cast(x, self.holder(to)),
            ("arith.mului_extended", &[a, b]) => {
                return Ok(vec![self.mul(a, b), self.high_product(a, b)?]);
            }
            ("arith.addui_extended", &[a, b]) => {
                let sum = self.add(a, b);
                return Ok(vec![sum, self.below(sum, a)]);
            }
            ("arith.cmpf", &[a, b]) if predicate == Some(4) => self.floating(GtF, &[b, a])?,
            ("math.copysign", &[size, sign]) => self.copy_sign(size, sign),
            ("math.exp2", [_]) => self.function(GlslStd450Op::Exp2, x),
            ("math.fma", &[a, b, c]) if op.attr(FUSED).is_some() => self.fused([a, b, c]),
            ("arith.subf", &[a, b]) if op.attr(WHOLE).is_some() => self.whole_difference(a, b),
            (_, [_, ..]) => self.apply(
                ScalarOp::from_spelling(&name, predicate).ok_or_else(unknown)?,
                x,
                from,
                to,
            )?,
            _ => return Err(unknown()),
        }])
    }

    fn apply(&self, op: ScalarOp, x: &[Val], from: Element, to: Element) -> Result<Val> {
        let (a, b, is_portable) = (x[0], x[x.len() - 1], self.module.profile.is_portable);
        let signed = |bits: u32| T::Signed(if bits > 32 { 64 } else { 32 });
        match op {
            Select => Ok(self.select(a, x[1], b)),
            ExtF if to == Element::F32 => Ok(a),
            ExtF | TruncF => self.converted(a, to),
            ExtSI | ExtUI | TruncI => Ok(self.resized(a, [from.bits(), to.bits()], op != ExtUI)),
            SIToFP | UIToFP => {
                let whole = self.extended(a, from.bits(), op == SIToFP);
                let value = match op {
                    _ if whole.ty == T::Words(2) => self.pair_to_float(whole, op == SIToFP)?,
                    SIToFP => self.op(
                        Spv::ConvertSToF,
                        self.holder(to),
                        &[self.cast(whole, signed(from.bits()))],
                    ),
                    _ => self.op(Spv::ConvertUToF, self.holder(to), &[whole]),
                };
                self.converted(value, to)
            }
            FPToSI if to.bits() > 32 && is_portable => self.float_to_pair(a),
            FPToSI => {
                let whole = self.op(Spv::ConvertFToS, signed(to.bits()), &[a]);
                Ok(self.wrapped(
                    self.cast(whole, if to.bits() > 32 { self.long() } else { U32 }),
                    to.bits(),
                ))
            }
            _ if from.is_half() => Err(cannot_write(format_args!("{op:?} on {from}"))),
            _ if from.is_float() => self.floating(op, x),
            _ => self.integer(op, [a, b], from.bits()),
        }
    }
}
