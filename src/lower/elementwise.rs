//! Operations whose every result element comes from the operands' elements at the same place.

use super::{Lowering, by_type, minifloat, narrow, quantized, widen};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::mlir::Attr;

/// Computes an element from those of the operands, with 16-bit floats widened.
type Formula = fn(&Lowering, &mut Body, &[TermId]) -> TermId;

pub fn formula(name: &str) -> Option<Formula> {
    Some(match name {
        "add" => |_, b, x| either(b, AddF, AddI, x),
        "sub" => |_, b, x| either(b, SubF, SubI, x),
        "mul" => multiply,
        "intdiv" => |_, b, x| divide(b, x[0], x[1]),
        "maximum" => |l, b, x| b.apply(l.extreme(true, b.element(x[0])), x),
        "minimum" => |l, b, x| b.apply(l.extreme(false, b.element(x[0])), x),
        "clamp" => clamp,
        "abs" => |_, b, x| absolute(b, x[0]),
        "negate" => negate,
        "equal" => |_, b, x| either(b, EqF, EqI, x),
        "greater" => |_, b, x| ordered(b, GtF, GtI, x),
        "greater_equal" => |_, b, x| ordered(b, GeF, GeI, x),
        "select" => |_, b, x| b.apply(Select, x),
        "cast" => cast,
        "bitwise_and" | "logical_and" => |_, b, x| b.apply(And, x),
        "bitwise_or" | "logical_or" => |_, b, x| b.apply(Or, x),
        "bitwise_xor" | "logical_xor" => |_, b, x| b.apply(Xor, x),
        "bitwise_not" | "logical_not" => |_, b, x| b.apply_number(Xor, x[0], -1),
        "logical_left_shift" => |_, b, x| shift(b, Shl, x[0], x[1]),
        "logical_right_shift" => |_, b, x| shift(b, ShrUI, x[0], x[1]),
        "arithmetic_right_shift" => arithmetic_shift,
        "clz" => |_, b, x| b.apply(Ctlz, x),
        "ceil" => |_, b, x| b.apply(Ceil, x),
        "floor" => |_, b, x| b.apply(Floor, x),
        "exp" => |_, b, x| b.apply(Exp, x),
        "log" => |_, b, x| b.apply(Log, x),
        "pow" => |_, b, x| b.apply(Pow, x),
        "tanh" => |_, b, x| b.apply(Tanh, x),
        "erf" => |_, b, x| b.apply(Erf, x),
        "sin" => |_, b, x| b.apply(Sin, x),
        "cos" => |_, b, x| b.apply(Cos, x),
        "reciprocal" => |_, b, x| reciprocal(b, x[0]),
        "rsqrt" => |_, b, x| {
            let root = b.apply(Sqrt, x);
            reciprocal(b, root)
        },
        "sigmoid" => |_, b, x| {
            let negated = b.apply(NegF, x);
            let power = b.apply(Exp, &[negated]);
            let sum = b.apply_number(AddF, power, 1);
            reciprocal(b, sum)
        },
        _ => return None,
    })
}

pub fn lower(l: &mut Lowering) -> Result<TensorId> {
    let formula = formula(&l.name()).expect("the rule was chosen by this name");
    let (element, inputs) = (l.result_element()?, l.inputs.clone());
    // A shift or a zero point takes no part in broadcasting.
    let extra = match l.name().as_str() {
        "mul" => 1,
        "negate" => 2,
        _ => 0,
    };
    let (operands, extras) = inputs.split_at(inputs.len() - extra);
    l.single(extras, "a shift or a zero point must be one value")?;
    let shape = l.broadcast_shape(operands)?;
    l.require(
        operands.iter().all(|&id| l.shape(id).len() == shape.len()),
        "its operands differ in rank",
    )?;
    // These two take 16-bit floats as they are.
    let moves = matches!(l.name().as_str(), "select" | "cast");
    l.map(&shape, |l, body, at| {
        let mut load = |&id: &TensorId| {
            let value = l.broadcast(body, id, at);
            if moves { value } else { widen(body, value) }
        };
        let operands: Vec<TermId> = l.inputs.iter().map(&mut load).collect();
        let value = formula(l, body, &operands);
        if element.is_half() { body.convert(value, element) } else { value }
    })
}

fn result_element(l: &Lowering) -> Element {
    l.result_element().expect("lower has read the result's type")
}

fn either(b: &mut Body, float: ScalarOp, int: ScalarOp, x: &[TermId]) -> TermId {
    b.apply(by_type(b.element(x[0]), float, int), x)
}

/// MLIR's signed comparisons take true for -1, so booleans change places.
fn ordered(b: &mut Body, float: ScalarOp, int: ScalarOp, x: &[TermId]) -> TermId {
    either(b, float, int, &if b.element(x[0]) == Element::I1 { [x[1], x[0]] } else { [x[0], x[1]] })
}

fn reciprocal(b: &mut Body, x: TermId) -> TermId {
    let one = b.number(b.element(x), 1);
    b.apply(DivF, &[one, x])
}

fn minus(b: &mut Body, x: TermId) -> TermId {
    let zero = b.number(b.element(x), 0);
    b.apply(SubI, &[zero, x])
}

pub fn absolute(b: &mut Body, x: TermId) -> TermId {
    if b.element(x).is_float() {
        return b.apply(AbsF, &[x]);
    }
    let negated = minus(b, x);
    b.apply(MaxSI, &[x, negated])
}

fn multiply(l: &Lowering, b: &mut Body, x: &[TermId]) -> TermId {
    let element = result_element(l);
    if element.is_float() {
        return b.apply(MulF, &x[..2]);
    }
    let unshifted = b.as_constant(x[2]).is_some_and(|shift| shift.as_int() == 0);
    let wide = if unshifted { element } else { Element::I64 };
    let [left, right, by] = [x[0], x[1], x[2]].map(|value| b.convert(value, wide));
    let product = b.apply(MulI, &[left, right]);
    let rounded = quantized::rounding_shift(b, product, by);
    b.convert(rounded, element)
}

/// Never divides by 0, nor the least integer by -1, both of which are undefined in MLIR.
pub fn divide(b: &mut Body, x: TermId, by: TermId) -> TermId {
    let (is_zero, is_minus_one) = (b.apply_number(EqI, by, 0), b.apply_number(EqI, by, -1));
    let (special, one) = (b.apply(Or, &[is_zero, is_minus_one]), b.number(b.element(by), 1));
    let safe = b.apply(Select, &[special, one, by]);
    let (quotient, negated) = (b.apply(DivSI, &[x, safe]), minus(b, x));
    b.apply(Select, &[is_minus_one, negated, quotient])
}

/// The amount is masked, because a shift by the type's width or more is undefined in MLIR.
pub fn shift(b: &mut Body, op: ScalarOp, x: TermId, by: TermId) -> TermId {
    let by = b.apply_number(And, by, i64::from(b.element(x).bits()) - 1);
    b.apply(op, &[x, by])
}

fn arithmetic_shift(l: &Lowering, b: &mut Body, x: &[TermId]) -> TermId {
    let shifted = shift(b, ShrSI, x[0], x[1]);
    if l.op.attr("round").and_then(Attr::flag) != Some(true) {
        return shifted;
    }
    // The last bit shifted out, or 0 if there is none.
    let doubled = b.apply_number(Shl, x[0], 1);
    let last = shift(b, ShrSI, doubled, x[1]);
    let last = b.apply_number(And, last, 1);
    b.apply(AddI, &[shifted, last])
}

fn clamp(l: &Lowering, b: &mut Body, x: &[TermId]) -> TermId {
    let element = b.element(x[0]);
    let mut value = x[0];
    for (bound, greatest) in [("min_val", true), ("max_val", false)] {
        let bound = l.op.attr(bound).and_then(Attr::scalar).expect("MLIR verifies the bounds");
        let bound = b.constant(bound);
        let bound = b.convert(bound, element);
        value = b.apply(l.extreme(greatest, element), &[value, bound]);
    }
    value
}

fn negate(_: &Lowering, b: &mut Body, x: &[TermId]) -> TermId {
    let element = b.element(x[0]);
    if element.is_float() {
        return b.apply(NegF, &x[..1]);
    }
    if element.bits() >= 32 {
        return minus(b, x[0]);
    }
    let [value, input_zero, output_zero] =
        [x[0], x[1], x[2]].map(|value| b.convert(value, Element::I32));
    let negated = b.apply(SubI, &[input_zero, value]);
    let moved = b.apply(AddI, &[negated, output_zero]);
    quantized::saturate(b, moved, element)
}

fn cast(l: &Lowering, b: &mut Body, x: &[TermId]) -> TermId {
    let [from, to] = [l.op.operand(0), l.op.result()]
        .map(|value| narrow::element_of(value).expect("lower has read the types"));
    let value = match from.minifloat() {
        _ if from == to => return x[0],
        Some(_) if to.is_float() => return minifloat::decode(b, x[0], from, to),
        Some(_) => minifloat::to_f32(b, x[0], from),
        None => x[0],
    };
    let (unsigned, is_float) =
        (from == Element::I1 || l.is_unsigned(0), b.element(value).is_float());
    match to.minifloat() {
        Some(_) => {
            let wide = if is_float { value } else { cast_to(b, value, unsigned, Element::F32) };
            minifloat::encode(b, wide, to)
        }
        None if to == Element::I4 && !is_float => {
            let byte = cast_to(b, value, unsigned, Element::I8);
            narrow::to_i4(b, byte)
        }
        None => cast_to(b, value, unsigned, to),
    }
}

/// A float saturates at the range of the `declared` type. A 16-bit float may come widened.
fn cast_to(b: &mut Body, value: TermId, unsigned: bool, declared: Element) -> TermId {
    let (from, to, x) = (b.element(value), declared.signless(), &[value]);
    match (from.is_float(), to.is_float()) {
        _ if from == to => x[0],
        (is_float, _) if to == Element::I1 => {
            let value = widen(b, x[0]);
            b.apply_number(if is_float { NeF } else { NeI }, value, 0)
        }
        (false, false) if unsigned && to.bits() > from.bits() => b.apply_as(ExtUI, x, to),
        (true, true) | (false, false) => b.convert(x[0], to),
        (false, true) => b.apply_as(if unsigned { UIToFP } else { SIToFP }, x, super::computed(to)),
        (true, false) => {
            let wide = widen(b, x[0]);
            let rounded = b.apply(RoundEven, &[wide]);
            to_int(b, rounded, declared)
        }
    }
}

/// Drops the fraction of an f32 or f64, and saturates.
pub fn to_int(b: &mut Body, x: TermId, to: Element) -> TermId {
    let (least, most) = to.range();
    let int = if to.bits() > 32 { Element::I64 } else { Element::I32 };
    let raised = b.apply_number(MaxNum, x, least);
    // `most + 1` is a power of two, so every float type holds it; `most` itself may round up.
    let limit = b.constant(Scalar::float(b.element(x), most as f64 + 1.0));
    let (too_big, most) = (b.apply(GeF, &[raised, limit]), b.number(int, most));
    let converted = b.apply_as(FPToSI, &[raised], int);
    let saturated = b.apply(Select, &[too_big, most, converted]);
    b.convert(saturated, to.signless())
}
