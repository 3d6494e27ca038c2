//! The operations of `arith` and `math` on values that kernels compute. A 16-bit float is held as
//! an f32, and rounded after each operation.

use super::elementwise::{absolute, divide, shift, to_int};
use super::{computed, functions, integers, minifloat, narrow, widen};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::mlir::{Affine, Attr, Op, Value, declared};

/// Computes a result of the given type from the operands.
type Formula = fn(&mut Body, &[TermId], Element) -> TermId;

/// The operations whose result fits the type of their operands.
const EXACT: [&str; 13] = [
    "arith.negf",
    "arith.select",
    "arith.maximumf",
    "arith.minimumf",
    "arith.maxnumf",
    "arith.minnumf",
    "math.absf",
    "math.copysign",
    "math.floor",
    "math.ceil",
    "math.trunc",
    "math.round",
    "math.roundeven",
];

/// The operations that are not one scalar operation as they stand.
fn formula(name: &str) -> Option<Formula> {
    Some(match name {
        "arith.index_cast" => |b, x, to| b.convert(x[0], to),
        "arith.index_castui" => |b, x, to| match b.element(x[0]).bits() < to.bits() {
            true => b.apply_as(ExtUI, x, to),
            false => b.convert(x[0], to),
        },
        "arith.extf" | "arith.truncf" => |b, x, to| b.convert(x[0], to),
        "arith.sitofp" => |b, x, to| b.apply_as(SIToFP, x, computed(to)),
        "arith.uitofp" => |b, x, to| b.apply_as(UIToFP, x, computed(to)),
        "arith.fptosi" => |b, x, to| {
            let whole = to_int(b, x[0], if to.bits() > 32 { to } else { Element::I32 });
            b.convert(whole, to)
        },
        "arith.fptoui" => to_unsigned,
        "arith.shli" => |b, x, _| shift(b, Shl, x[0], x[1]),
        "arith.shrsi" => |b, x, _| shift(b, ShrSI, x[0], x[1]),
        "arith.shrui" => |b, x, _| shift(b, ShrUI, x[0], x[1]),
        "arith.divsi" => |b, x, _| divide(b, x[0], x[1]),
        "arith.remsi" => |b, x, _| remainder(b, x[0], x[1]),
        "arith.floordivsi" => |b, x, _| divide_toward(b, x[0], x[1], -1),
        "arith.ceildivsi" => |b, x, _| divide_toward(b, x[0], x[1], 1),
        "arith.divui" => |b, x, _| divide_unsigned(b, DivUI, x[0], x[1]),
        "arith.remui" => |b, x, _| divide_unsigned(b, RemUI, x[0], x[1]),
        "math.absi" => |b, x, _| absolute(b, x[0]),
        "arith.ceildivui" => |b, x, to| {
            let (quotient, rest) =
                (divide_unsigned(b, DivUI, x[0], x[1]), divide_unsigned(b, RemUI, x[0], x[1]));
            let one = b.number(to, 1);
            let more = b.apply(MinUI, &[rest, one]);
            b.apply(AddI, &[quotient, more])
        },
        "math.clampf" => |b, x, _| {
            let below = b.apply(Minimum, &[x[0], x[2]]);
            b.apply(Maximum, &[below, x[1]])
        },
        "math.ctpop" => |b, x, _| integers::count_ones(b, x[0]),
        "math.cttz" => |b, x, _| integers::trailing_zeros(b, x[0]),
        "math.fpowi" => whole_power,
        "math.ipowi" => |b, x, _| integers::power(b, x[0], x[1]),
        _ => return None,
    })
}

pub const WITH_TWO_RESULTS: [&str; 4] =
    ["arith.addui_extended", "arith.mulsi_extended", "arith.mului_extended", "math.sincos"];

pub fn handles(name: &str) -> bool {
    formula(name).is_some()
        || WITH_TWO_RESULTS.contains(&name)
        || functions::function(name).is_some()
        || ScalarOp::from_spelling(name, None).is_some()
        || matches!(
            name,
            "arith.cmpi"
                | "arith.cmpf"
                | "affine.apply"
                | "affine.min"
                | "affine.max"
                | "math.isnormal"
        )
}

/// The operation's result of this number.
pub fn apply(b: &mut Body, op: Op, x: &[TermId], result: usize) -> Result<TermId> {
    let (name, to) = (op.name(), declared(op.results()[result].ty())?.element);
    let is_i48 = |value: Value| declared(value.ty()).is_ok_and(|ty| ty.element == Element::I48);
    if op.operands().into_iter().chain(op.results()).any(is_i48) {
        return Err(Error::unsupported(format!("'{name}' on i48")));
    }
    if op.attr("roundingmode").and_then(Attr::int).is_some_and(|mode| mode != 0) {
        return Err(Error::unsupported(format!(
            "'{name}' that does not round to the nearest even"
        )));
    }
    match narrow::used_by(op) {
        Some(narrow) if WITH_TWO_RESULTS.contains(&name.as_str()) => {
            Err(Error::unsupported(format!("'{name}' on {narrow}; extend it first")))
        }
        _ if name == "math.sincos" => {
            let value = b.apply([Sin, Cos][result], x);
            Ok(rounded(b, value, to))
        }
        _ if name == "arith.addui_extended" => Ok(integers::carried_sum(b, x[0], x[1])[result]),
        _ if name.ends_with("i_extended") => {
            Ok(integers::wide_product(b, x[0], x[1], name.contains("mulsi"))[result])
        }
        Some(_) if name != "arith.select" => apply_to_narrow(b, op, x, to),
        _ => apply_as(b, op, x, to.signless()),
    }
}

/// A narrow float is held as its code, so each operation decodes and encodes.
fn apply_to_narrow(b: &mut Body, op: Op, x: &[TermId], to: Element) -> Result<TermId> {
    let (name, from) = (op.name(), declared(op.operand(0).ty())?.element);
    let has_i4 = op.operands().into_iter().any(|it| narrow::element_of(it) == Some(Element::I4));
    let mut x = x.to_vec();
    match name.as_str() {
        "arith.bitcast" if to == Element::I4 => return Ok(narrow::to_i4(b, x[0])),
        "arith.bitcast" if to.bits() == 4 => return Ok(b.apply_number(And, x[0], 0xf)),
        "arith.bitcast" => return Ok(x[0]),
        "arith.extf" if to.is_float() => return Ok(minifloat::decode(b, x[0], from, to)),
        "arith.extui" | "arith.uitofp" | "arith.index_castui" if has_i4 => {
            x[0] = b.apply_number(And, x[0], 0xf)
        }
        "arith.extsi" | "arith.extui" | "arith.trunci" | "arith.index_cast" | "arith.cmpi"
        | "arith.sitofp" | "arith.fptosi" | "arith.fptoui" => {}
        _ if has_i4 || to == Element::I4 => {
            return Err(Error::unsupported(format!("'{name}' on i4; extend it first")));
        }
        _ => {}
    }
    for (value, operand) in x.iter_mut().zip(op.operands()) {
        if let Some(from) = narrow::element_of(operand).filter(|it| it.minifloat().is_some()) {
            *value = minifloat::to_f32(b, *value, from);
        }
    }
    let wide = if to.minifloat().is_some() { Element::F32 } else { to.signless() };
    // An f64 must be rounded only once.
    let is_done = name == "arith.truncf" || (name.contains("ext") && b.element(x[0]) == wide);
    let value = match name.as_str() {
        _ if is_done => x[0],
        "arith.trunci" => b.convert(x[0], wide),
        _ => apply_as(b, op, &x, wide)?,
    };
    Ok(match to.minifloat() {
        Some(_) => minifloat::encode(b, value, to),
        None if to == Element::I4 => narrow::to_i4(b, value),
        None => value,
    })
}

fn apply_as(b: &mut Body, op: Op, x: &[TermId], to: Element) -> Result<TermId> {
    let name = op.name();
    let value = match (formula(&name), ScalarOp::from_spelling(&name, None)) {
        (_, Some(Bitcast)) => {
            bitcast(b, x[0], declared(op.operand(0).ty())?.element.signless(), to)
        }
        (Some(formula), _) => formula(b, x, to),
        (_, Some(scalar)) => b.apply_as(scalar, x, computed(to)),
        _ if let Some(function) = functions::function(&name) => functions::apply(function, b, x),
        _ if name.starts_with("affine.") => {
            op.get("map", |map| affine(b, map, x, name == "affine.max"))?
        }
        _ if name == "math.isnormal" => is_normal(b, x[0], declared(op.operand(0).ty())?.element)?,
        _ if name.starts_with("arith.cmp") => {
            b.compare(op.get("predicate", Attr::int)?, x[0], x[1])
        }
        _ => return Err(Error::unsupported(format!("operation '{name}' here"))),
    };
    Ok(if to.is_half() && !EXACT.contains(&name.as_str()) { rounded(b, value, to) } else { value })
}

fn bitcast(b: &mut Body, x: TermId, from: Element, to: Element) -> TermId {
    let mut bits = b.convert(x, from);
    if from.is_float() {
        let whole = [Element::I16, Element::I32, Element::I64][from.bits() as usize / 32];
        bits = b.apply_as(Bitcast, &[bits], whole);
    }
    if to.is_float() { b.apply_as(Bitcast, &[bits], to) } else { bits }
}

fn is_normal(b: &mut Body, x: TermId, declared: Element) -> Result<TermId> {
    let least = match declared {
        Element::F16 => 2f64.powi(-14),
        Element::Bf16 | Element::F32 => f32::MIN_POSITIVE.into(),
        Element::F64 => f64::MIN_POSITIVE,
        narrow => return Err(Error::unsupported(format!("'math.isnormal' on {narrow}"))),
    };
    let [least, infinity] =
        [least, f64::INFINITY].map(|it| b.constant(Scalar::float(b.element(x), it)));
    let size = b.apply(AbsF, &[x]);
    let tests = [b.apply(GeF, &[size, least]), b.apply(GtF, &[infinity, size])];
    Ok(b.apply(And, &tests))
}

/// The least or `greatest` result of an affine map.
fn affine(b: &mut Body, map: Attr, x: &[TermId], greatest: bool) -> Option<TermId> {
    let results = map.fold_affine(&mut |part| {
        Some(match part {
            Affine::Constant(value) => b.number(Element::I64, value),
            Affine::Operand(position) => *x.get(position)?,
            Affine::Add(left, right) => b.apply(AddI, &[left, right]),
            Affine::Multiply(left, right) => b.apply(MulI, &[left, right]),
            Affine::FloorDiv(value, by) => divide_toward(b, value, by, -1),
            Affine::CeilDiv(value, by) => divide_toward(b, value, by, 1),
            Affine::Modulo(value, by) => {
                let quotient = divide_toward(b, value, by, -1);
                let whole = b.apply(MulI, &[quotient, by]);
                b.apply(SubI, &[value, whole])
            }
        })
    })?;
    results
        .into_iter()
        .reduce(|left, right| b.apply(if greatest { MaxSI } else { MinSI }, &[left, right]))
}

fn rounded(b: &mut Body, x: TermId, to: Element) -> TermId {
    let exact = b.convert(x, to);
    widen(b, exact)
}

/// The upper half of 64 bits converts once it is moved down by 2^64.
fn to_unsigned(b: &mut Body, x: &[TermId], to: Element) -> TermId {
    let [half, whole] =
        [63, 64].map(|bits| b.constant(Scalar::float(b.element(x[0]), 2f64.powi(bits))));
    let choices = [b.apply(GeF, &[x[0], half]), b.apply(SubF, &[x[0], whole]), x[0]];
    let signed = b.apply(Select, &choices);
    let wide = to_int(b, signed, Element::I64);
    b.convert(wide, to)
}

/// A big odd power is even as a float, so the sign comes from a factor of its own.
fn whole_power(b: &mut Body, x: &[TermId], to: Element) -> TermId {
    let power = b.apply_as(SIToFP, &x[1..], computed(to));
    let result = b.apply(Pow, &[x[0], power]);
    if b.as_constant(x[1]).is_some_and(|power| power.as_int().unsigned_abs() < 1 << 24) {
        return result;
    }
    let bit = b.apply_number(And, x[1], 1);
    let copy_sign = functions::function("math.copysign").expect("it is listed");
    let choices =
        [b.apply_number(NeI, bit, 0), functions::apply(copy_sign, b, &[result, x[0]]), result];
    b.apply(Select, &choices)
}

fn not(b: &mut Body, x: TermId) -> TermId {
    b.apply_number(Xor, x, -1)
}

fn remainder(b: &mut Body, x: TermId, by: TermId) -> TermId {
    let quotient = divide(b, x, by);
    let whole = b.apply(MulI, &[quotient, by]);
    b.apply(SubI, &[x, whole])
}

/// Rounds down if `direction` is -1, and up if it is 1.
fn divide_toward(b: &mut Body, x: TermId, by: TermId, direction: i64) -> TermId {
    let (quotient, rest, signs) = (divide(b, x, by), remainder(b, x, by), b.apply(Xor, &[x, by]));
    let (inexact, positive) = (b.apply_number(NeI, rest, 0), b.apply_number(GeI, signs, 0));
    let falls_short = if direction > 0 { positive } else { not(b, positive) };
    let (moves, moved) =
        (b.apply(And, &[inexact, falls_short]), b.apply_number(AddI, quotient, direction));
    b.apply(Select, &[moves, moved, quotient])
}

fn divide_unsigned(b: &mut Body, op: ScalarOp, x: TermId, by: TermId) -> TermId {
    let safe = b.apply_number(MaxUI, by, 1);
    b.apply(op, &[x, safe])
}
