//! Arithmetic, comparisons, logic and casts.

use super::Rule::{self, One};
use super::{Node, Tensor};
use crate::builder::Builder;
use crate::error::{Error, Result};
use crate::formats::onnx::tensor::Binary;
use crate::graph::scalar::ElementExt;
use crate::runtime::ElementType::{self, *};

macro_rules! unary {
    ($name:ident) => {
        One(|n| n.input(0)?.unary(Builder::$name))
    };
}

macro_rules! binary {
    ($name:ident) => {
        One(|n| n.input(0)?.$name(n.input(1)?))
    };
}

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Abs" => One(|n| n.input(0)?.abs()),
        "Acos" => unary!(acos),
        "Acosh" => unary!(acosh),
        "Add" => binary!(add),
        "And" => binary!(and),
        "Asin" => unary!(asin),
        "Asinh" => unary!(asinh),
        "Atan" => unary!(atan),
        "Atanh" => unary!(atanh),
        "BitCast" => One(bit_cast),
        "BitShift" => One(bit_shift),
        "BitwiseAnd" => One(|n| bitwise(n, Builder::bitwise_and)),
        "BitwiseNot" => One(|n| n.input(0)?.binary(-1, None, Builder::bitwise_xor)),
        "BitwiseOr" => One(|n| bitwise(n, Builder::bitwise_or)),
        "BitwiseXor" => One(|n| bitwise(n, Builder::bitwise_xor)),
        "Cast" => One(|n| cast(n, wanted(n)?)),
        "CastLike" => One(|n| cast(n, n.input(1)?.element())),
        "Ceil" => One(|n| n.input(0)?.ceil()),
        "Clip" => One(clip),
        "Cos" => unary!(cos),
        "Cosh" => unary!(cosh),
        "Div" => binary!(div),
        "Equal" => binary!(equal),
        "Erf" => unary!(erf),
        "Exp" => unary!(exp),
        "Expm1" => unary!(expm1),
        "Floor" => One(|n| n.input(0)?.floor()),
        "Greater" => binary!(greater),
        "GreaterOrEqual" => binary!(greater_equal),
        "IsInf" => One(is_infinite),
        "IsNaN" => One(|n| n.input(0)?.wide()?.is_nan()),
        "Less" => binary!(less),
        "LessOrEqual" => binary!(less_equal),
        "Log" => unary!(log),
        "Log1p" => unary!(log1p),
        "Max" => One(|n| n.inputs(1)?.into_iter().try_fold(n.input(0)?, Tensor::max)),
        "Mean" => One(|n| total(n)?.div(n.inputs(0)?.len() as i64)?.cast(n.input(0)?.element())),
        "Min" => One(|n| n.inputs(1)?.into_iter().try_fold(n.input(0)?, Tensor::min)),
        "Mod" => One(modulo),
        "Mul" => binary!(mul),
        "Neg" => One(|n| n.input(0)?.neg()),
        "Not" => One(|n| n.input(0)?.not()),
        "Or" => binary!(or),
        "Pow" => One(|n| power(n.input(0)?, n.input(1)?)),
        "Reciprocal" => One(|n| n.input(0)?.reciprocal()),
        "Round" => One(|n| n.input(0)?.round_even()),
        "Sign" => One(sign),
        "Sin" => unary!(sin),
        "Sinh" => unary!(sinh),
        "Sqrt" => One(|n| n.input(0)?.sqrt()),
        "Sub" => binary!(sub),
        "Sum" => One(|n| total(n)?.cast(n.input(0)?.element())),
        "Tan" => unary!(tan),
        "Where" => One(|n| n.input(0)?.select(n.input(1)?, n.input(2)?)),
        "Xor" => binary!(xor),
        _ => return None,
    })
}

fn bitwise<'a>(n: &Node<'a>, build: Binary) -> Result<Tensor<'a>> {
    n.input(0)?.binary(n.input(1)?, None, build)
}

fn total<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    n.inputs(1)?.into_iter().try_fold(n.input(0)?.wide()?, |sum, x| sum.add(x.wide()?))
}

fn wanted(n: &Node) -> Result<ElementType> {
    n.element("to")?.ok_or_else(|| Error::invalid("it needs the type to convert to"))
}

fn cast<'a>(n: &Node<'a>, to: ElementType) -> Result<Tensor<'a>> {
    // It is for casts to this type alone.
    n.ignore(&["round_mode"]);
    if to == F8E8M0FNU {
        unsupported!("a cast to {to}")
    }
    let x = n.input(0)?;
    if to == I4 { x.cast(I32)?.cast(to) } else { narrowed(x, to, n.flag("saturate", true)?) }
}

/// A cast which, if it `saturates`, takes what is too great for an fp8 to its greatest value.
pub fn narrowed(x: Tensor, to: ElementType, saturates: bool) -> Result<Tensor> {
    let most = match to {
        F8E4M3FN if saturates => 448.0,
        F8E5M2 if saturates => 57344.0,
        _ => return x.cast(to),
    };
    x.cast(if x.element() == F64 { F64 } else { F32 })?.clamp(-most, most)?.cast(to)
}

fn bit_cast<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, to) = (n.input(0)?, wanted(n)?);
    ensure!(x.element().bytes() == to.bytes(), "{} and {to} differ in width", x.element());
    if [x.element(), to].iter().any(|it| it.is_narrow() || *it == I1) {
        unsupported!("the bits of {} as {to}", x.element())
    }
    match x.is_float() || to.is_float() {
        true => x
            .cast(x.element().signless())?
            .mapped(to.signless(), |b, x| b.bitcast(x, to.signless()))?
            .cast(to),
        false => x.cast(to),
    }
}

fn bit_shift<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    ensure!(n.has("direction"), "it needs a direction");
    let (element, is_left) =
        (n.input(0)?.element(), n.choice("direction", &["LEFT", "RIGHT"])? == "LEFT");
    let (x, by) = (n.input(0)?.wide()?, n.input(1)?.wide()?);
    let is_within = by.greater_equal(0)?.and(by.less(i64::from(element.bits()))?)?;
    if is_left {
        return is_within
            .select(x.binary(by, None, Builder::logical_left_shift)?, 0)?
            .cast(element);
    }
    let by = is_within.select(by, i64::from(x.element().bits()) - 1)?;
    x.binary(by, None, |b, x, by| b.arithmetic_right_shift(x, by, false))?.cast(element)
}

fn clip<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let mut x = n.input(0)?;
    for (number, name) in [(1, "min"), (2, "max")] {
        let bound = match n.optional(number) {
            Some(bound) => bound.reshape(&[])?,
            None if n.has(name) => n.w.scalar(x.element(), n.float(name, 0.0)?)?,
            None => continue,
        };
        x = if number == 1 { x.max(bound) } else { x.min(bound) }?;
    }
    Ok(x)
}

fn is_infinite<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let x = n.input(0)?.wide()?;
    let side = |name, value: f64| x.equal(if n.flag(name, true)? { value } else { f64::NAN });
    side("detect_negative", f64::NEG_INFINITY)?.or(side("detect_positive", f64::INFINITY)?)
}

fn sign<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let x = n.input(0)?;
    let [less, more] = [-1, 1].map(|value: i64| n.w.scalar(x.element(), value));
    x.greater(0)?.select(more?, x.less(0)?.select(less?, x)?)
}

fn modulo<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, by, truncates) = (n.input(0)?, n.input(1)?, n.flag("fmod", false)?);
    if !x.is_float() {
        return if truncates { x.sub(x.div(by)?.mul(by)?) } else { x.modulo(by) };
    }
    let rest = x.binary(by, None, Builder::fmod)?;
    if truncates {
        return Ok(rest);
    }
    let differs = rest.less(0)?.xor(by.less(0)?)?.and(rest.equal(0)?.not()?)?;
    differs.select(rest.add(by)?, rest)?.binary(by, None, Builder::copysign)
}

pub fn power<'a>(x: Tensor<'a>, exponent: Tensor<'a>) -> Result<Tensor<'a>> {
    let element = x.element();
    let real = |wide| x.cast(wide)?.pow(exponent.cast(wide)?)?.cast(element);
    if x.is_float() {
        return real(x.wide()?.element());
    }
    // A float's power may fall just short of a whole number. Beyond 63 only those of 0, 1 and -1 fit.
    let whole = exponent.cast(element)?;
    let is_small = exponent
        .greater_equal(0)?
        .and(exponent.less(64)?)?
        .and(whole.cast(exponent.element())?.equal(exponent)?)?;
    let (mut product, mut square) = (x.w.scalar(element, 1)?, x);
    for bit in 0..6 {
        let is_set = whole.div(1i64 << bit)?.modulo(2)?.equal(1)?;
        (product, square) = (is_set.select(product.mul(square)?, product)?, square.mul(square)?);
    }
    match is_small.as_fixed() {
        Some(1) => Ok(product),
        _ => is_small.select(product, real(F64)?),
    }
}
