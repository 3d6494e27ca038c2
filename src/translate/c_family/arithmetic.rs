//! `arith` and `math` as expressions. MLIR's integers wrap and have no sign, while C's signed ones
//! must not overflow and its narrow ones are promoted. All of that is made explicit here.

use super::tree::{Expr, INT, Kind, Scalar, Type, UINT};
use crate::graph::scalar::ScalarOp::{self, *};

/// What is known of an integer operation's operands and result.
#[derive(Clone, Copy, Default)]
pub struct Promises {
    pub no_overflow: bool,
    pub not_negative: bool,
}

/// The expression, and a name for its value. `None` if there is no such operation on these types.
pub fn apply(
    op: ScalarOp,
    x: Vec<Expr>,
    to: Scalar,
    promises: Promises,
) -> Option<(Expr, &'static str)> {
    let (a, b) = (x.first()?.clone(), x.last()?.clone());
    Some(match (op, a.scalar()) {
        (Select, _) => (a.select(x.get(1)?.clone(), b), "chosen"),
        (ExtF, _) => (widened(a).cast(to), "wide"),
        (TruncF, _) => (narrowed(a, to), "narrow"),
        (TruncI, _) if to == Scalar::Bool => {
            (nonzero(bitwise("&", a.clone(), Expr::int(a.scalar(), 1))), "flag")
        }
        (TruncI, _) => (a.cast(to), "narrow"),
        (ExtSI | SIToFP, _) => (extended(a, true).cast(to), "wide"),
        (ExtUI | UIToFP, _) => (extended(a, false).cast(to), "wide"),
        (_, Scalar::Bool) if let Some(value) = logic(op, &a, &b) => {
            (value, if promises.not_negative { "inside" } else { "condition" })
        }
        (_, Scalar::Bool | Scalar::Int { .. }) => integer(op, a, b, promises)?,
        (FPToSI, Scalar::F32 | Scalar::F64) => {
            let (name, whole) = if to.bits() > 32 { ("to_i64", to) } else { ("to_int", INT) };
            (Expr::call(name, whole, x).cast(to), "whole")
        }
        (_, Scalar::F32 | Scalar::F64) => float(op, x)?,
        _ => return None,
    })
}

pub fn constant(scalar: Scalar, value: f64) -> Expr {
    let special = |name| Expr::call(name, Scalar::F32, Vec::new()).cast(scalar);
    match scalar {
        Scalar::F16 | Scalar::Bf16 => narrowed(constant(Scalar::F32, value), scalar),
        _ if value.is_nan() => special("not_a_number"),
        _ if value == f64::INFINITY => special("infinity"),
        _ if value == f64::NEG_INFINITY => special("infinity").prefix("-"),
        _ => Expr::new(scalar, Kind::Float(value), Vec::new()),
    }
}

fn widened(x: Expr) -> Expr {
    match x.scalar() {
        Scalar::F16 => Expr::call("f16_to_float", Scalar::F32, vec![x]),
        Scalar::Bf16 => Expr::call("bf16_to_float", Scalar::F32, vec![x]),
        _ => x,
    }
}

fn narrowed(x: Expr, to: Scalar) -> Expr {
    let name = match to {
        Scalar::F16 => "to_f16",
        Scalar::Bf16 => "to_bf16",
        _ => return x.cast(to),
    };
    let x = if x.scalar() == Scalar::F64 {
        Expr::call("round_to_odd", Scalar::F32, vec![x])
    } else {
        x
    };
    Expr::call(name, to, vec![x])
}

/// The value with or without a sign, in at least 32 bits. As a signed number, true is -1.
fn extended(x: Expr, signed: bool) -> Expr {
    match x.scalar() {
        Scalar::Bool if signed => x.cast(INT).prefix("-"),
        own if own.bits() < 32 => x.cast(own.signed(signed)).cast(INT),
        own => x.cast(own.signed(signed)),
    }
}

fn nonzero(x: Expr) -> Expr {
    let x = extended(x, true);
    let zero = Expr::int(x.scalar(), 0);
    x.infix("!=", zero)
}

fn logic(op: ScalarOp, a: &Expr, b: &Expr) -> Option<Expr> {
    let operator = match op {
        Xor if b.as_int() == Some(1) => return Some(a.clone().prefix("!")),
        And | MulI => "&&",
        Or => "||",
        Xor | AddI | SubI | NeI => "!=",
        EqI => "==",
        _ => return None,
    };
    Some(a.clone().infix(operator, b.clone()))
}

fn bitwise(operator: &'static str, a: Expr, b: Expr) -> Expr {
    let signed = a.scalar() == a.scalar().signed(true);
    extended(a, signed).infix(operator, extended(b, signed))
}

/// The bits that the value needs at most, as a signed number.
fn width(x: &Expr) -> u32 {
    let is_signed = |x: &Expr| matches!(x.scalar(), Scalar::Int { signed: true, .. });
    let known = match (&x.kind, &x.operands[..]) {
        _ if !is_signed(x) => 64,
        (Kind::Int(value), []) => 65 - (value ^ (value >> 63)).leading_zeros(),
        (Kind::Cast, [from]) if is_signed(from) => width(from),
        (Kind::Cast, [from]) if matches!(from.scalar(), Scalar::Int { .. }) => {
            from.scalar().bits() + 1
        }
        _ => 64,
    };
    known.min(x.scalar().bits())
}

fn integer(op: ScalarOp, a: Expr, b: Expr, promises: Promises) -> Option<(Expr, &'static str)> {
    let own = a.scalar().signed(true);
    let both = |signed: bool| [a.clone(), b.clone()].map(|x| extended(x, signed));
    let infix = |operator, signed| {
        let [a, b] = both(signed);
        a.infix(operator, b)
    };
    let call = |name, signed| Expr::call(name, both(signed)[0].ty.clone(), both(signed).into());
    let needed = if op == MulI { width(&a) + width(&b) } else { width(&a).max(width(&b)) + 1 };
    let (is_safe, is_index) =
        (promises.no_overflow || needed <= own.bits().max(32), promises.not_negative);
    let power = b.as_int().filter(|n| is_index && *n > 0 && n.count_ones() == 1);
    let (value, name) = match op {
        AddI if promises.no_overflow => (sum(a.clone(), b.clone()), "offset"),
        AddI => (infix("+", is_safe), "sum"),
        SubI if let Some(n @ -0xffff..0) = b.as_int().filter(|_| own.bits() >= 32) => {
            return integer(AddI, a, Expr::int(own, -n), promises);
        }
        SubI => (infix("-", is_safe || is_index), if is_index { "rest" } else { "difference" }),
        MulI if promises.no_overflow => (infix("*", true), "offset"),
        MulI => (infix("*", is_safe || is_index), "product"),
        DivUI if let Some(n) = power => {
            (a.clone().infix(">>", Expr::int(INT, n.ilog2().into())), "part")
        }
        RemUI if let Some(n) = power => {
            (a.clone().infix("&", Expr::int(a.scalar(), n - 1)), "rest")
        }
        DivSI | DivUI => (infix("/", op == DivSI || is_index), "part"),
        RemUI => (infix("%", is_index), "rest"),
        And => (bitwise("&", a, b), "bits"),
        Or => (bitwise("|", a, b), "bits"),
        Xor => (bitwise("^", a, b), if is_index { "piece" } else { "bits" }),
        Shl | ShrSI | ShrUI => {
            let [value, _] = both(op == ShrSI);
            let value =
                if op == Shl { value.clone().cast(value.scalar().signed(false)) } else { value };
            (
                value.infix(if op == Shl { "<<" } else { ">>" }, extended(b, true).cast(INT)),
                "shifted",
            )
        }
        MinSI | MinUI => (call("min", op == MinSI || is_index), "least"),
        MaxSI | MaxUI => (call("max", op == MaxSI), "greatest"),
        Ctlz if own.bits() == 64 => {
            (Expr::call("leading_zeros_64", INT, vec![a.cast(own.signed(false))]), "zeros")
        }
        Ctlz => {
            let zeros = Expr::call("leading_zeros", INT, vec![extended(a, false).cast(UINT)]);
            (sum(zeros, Expr::int(INT, i64::from(own.bits()) - 32)), "zeros")
        }
        EqI | NeI => return Some((infix(if op == EqI { "==" } else { "!=" }, true), "condition")),
        GtI | GeI => {
            return Some((
                ordered(op == GtI, both(true)),
                if is_index { "inside" } else { "condition" },
            ));
        }
        _ => return None,
    };
    let value = match own {
        Scalar::Bool => nonzero(bitwise("&", value.cast(INT), Expr::int(INT, 1))),
        _ if value.scalar().bits() != own.bits() => value.cast(own),
        _ => value,
    };
    Some((value, name))
}

/// A sum that cannot overflow, written as a difference where a person would.
fn sum(a: Expr, b: Expr) -> Expr {
    let (a, b) = (extended(a, true), extended(b, true));
    match (&b.kind, &b.operands[..]) {
        (Kind::Infix("*"), [x, scale]) if scale.as_int() == Some(-1) => a.infix("-", x.clone()),
        _ => a.offset(b),
    }
}

/// `a > b` or `a >= b`, with a constant on the right.
fn ordered(strict: bool, [a, b]: [Expr; 2]) -> Expr {
    match a.as_int() {
        Some(0) if !strict && b.kind == Kind::Infix("&") && b.operands[1].as_int() > Some(0) => {
            b.infix("==", a)
        }
        Some(n) if !strict && n < i32::MAX.into() => b.infix("<", Expr::int(a.scalar(), n + 1)),
        Some(_) => b.infix(if strict { "<" } else { "<=" }, a),
        None => a.infix(if strict { ">" } else { ">=" }, b),
    }
}

fn float(op: ScalarOp, mut x: Vec<Expr>) -> Option<(Expr, &'static str)> {
    let ty: Type = x[0].ty.clone();
    let (operator, name) = match op {
        NegF => return Some((x.pop()?.prefix("-"), "negated")),
        AddF => ("+", "sum"),
        SubF => ("-", "difference"),
        MulF => ("*", "product"),
        DivF => ("/", "ratio"),
        EqF => ("==", "condition"),
        NeF => ("!=", "condition"),
        GtF => (">", "condition"),
        GeF => (">=", "condition"),
        _ => {
            let (single, double, name) = function(op)?;
            return Some((
                Expr::call(if ty.scalar() == Scalar::F32 { single } else { double }, ty, x),
                name,
            ));
        }
    };
    let right = x.pop()?;
    Some((x.pop()?.infix(operator, right), name))
}

/// For `float`, for `double`, and a name for the result.
fn function(op: ScalarOp) -> Option<(&'static str, &'static str, &'static str)> {
    Some(match op {
        Minimum => ("min_or_nan", "min_or_nan", "least"),
        Maximum => ("max_or_nan", "max_or_nan", "greatest"),
        MinNum => ("fminf", "fmin", "least"),
        MaxNum => ("fmaxf", "fmax", "greatest"),
        AbsF => ("fabsf", "fabs", "magnitude"),
        Fma => ("fmaf", "fma", "sum"),
        Sqrt => ("sqrtf", "sqrt", "root"),
        Floor => ("floorf", "floor", "rounded"),
        Ceil => ("ceilf", "ceil", "rounded"),
        RoundEven => ("rintf", "rint", "rounded"),
        Exp => ("expf", "exp", "exponential"),
        Log => ("logf", "log", "logarithm"),
        Pow => ("powf", "pow", "power"),
        Tanh => ("tanhf", "tanh", "activation"),
        Erf => ("erff", "erf", "activation"),
        Sin => ("sinf", "sin", "sine"),
        Cos => ("cosf", "cos", "cosine"),
        _ => return None,
    })
}
