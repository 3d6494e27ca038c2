//! Floating-point arithmetic.
//!
//! The `.approx` forms give the accurate result, where hardware may be a few ulp away.

use super::decoder::{Decoder, with_word};
use crate::error::Result;
use crate::floats::{Arithmetic, Clamp, Format, NEAREST};
use crate::lanes::{Compute, Reg, map1, map2, map3, scalar};
use crate::types::Type::{self, *};

const FLOATS: &[Type] = &[F16, F16x2, Bf16, Bf16x2, F32, F64];

/// An instruction's type, and whether it flushes subnormal operands and results.
#[derive(Clone, Copy)]
struct Shape {
    ty: Type,
    format: Format,
    ftz: bool,
}

pub(super) fn decode(d: &mut Decoder) -> Result<Compute> {
    let ty = d.ty(match d.name {
        "lg2" | "sin" | "cos" => &[F32],
        "ex2" | "tanh" => &[F16, F16x2, Bf16, Bf16x2, F32],
        "div" | "rcp" | "sqrt" | "rsqrt" | "mad" | "copysign" => &[F32, F64],
        _ => FLOATS,
    })?;
    let format = ty.format().ok_or_else(|| d.unknown())?;
    let may_flush = match format {
        Format::F16 | Format::F32 => !matches!(d.name, "tanh" | "copysign"),
        Format::Bf16 => d.name == "ex2",
        Format::F64 => matches!(d.name, "rcp" | "rsqrt"),
    };
    let shape = Shape { ty, format, ftz: may_flush && d.flag("ftz") };
    d.needs_sm(80, format == Format::Bf16)?;
    d.needs_sm(
        90,
        format == Format::Bf16 && matches!(d.name, "add" | "sub" | "mul" | "ex2" | "tanh"),
    )?;
    let name = d.name;
    match name {
        "add" => arithmetic(d, shape, Arithmetic::Add, 2),
        "sub" => arithmetic(d, shape, Arithmetic::Sub, 2),
        "mul" => arithmetic(d, shape, Arithmetic::Mul, 2),
        "fma" | "mad" => arithmetic(d, shape, Arithmetic::Fma, 3),
        // It multiplies by a reciprocal that underflows to zero for the largest divisors.
        "div" if ty == F32 && d.flag("approx") => {
            Ok(elementwise(operands(d, ty, 2)?, shape, move |[a, b, _]| {
                a * format.flush(1.0 / b, true)
            }))
        }
        "div" => arithmetic(d, shape, Arithmetic::Div, 2),
        "rcp" => arithmetic(d, shape, Arithmetic::Rcp, 1),
        "sqrt" => arithmetic(d, shape, Arithmetic::Sqrt, 1),
        "min" | "max" => extremum(d, shape),
        "abs" | "neg" | "copysign" => sign(d, shape),
        _ => approximation(d, shape),
    }
}

/// Up to three sources. The unused ones repeat the first.
fn operands(d: &mut Decoder, ty: Type, count: usize) -> Result<(Reg, [Reg; 3])> {
    let result = d.result(ty)?;
    let mut sources = [d.source(ty)?; 3];
    for source in &mut sources[1..count] {
        *source = d.source(ty)?;
    }
    Ok((result, sources))
}

/// Applies `f` to each float of a register, and rounds its result to nearest.
fn elementwise(
    operands: (Reg, [Reg; 3]),
    Shape { ty, format, ftz }: Shape,
    f: impl Fn([f64; 3]) -> f64 + Send + Sync + 'static,
) -> Compute {
    let one = move |[a, b, c]: [u64; 3]| {
        let value = |bits| format.flush(format.decode(bits), ftz);
        format.encode(format.flush(f([value(a), value(b), value(c)]), ftz), NEAREST)
    };
    scalar(operands, move |[a, b, c]| {
        let high = if ty.is_packed() { one([a >> 16, b >> 16, c >> 16]) } else { 0 };
        high << 16 | one([a, b, c])
    })
}

fn arithmetic(d: &mut Decoder, shape: Shape, op: Arithmetic, count: usize) -> Result<Compute> {
    let Shape { ty, format, ftz } = shape;
    let half = format.bits() == 16;
    let round = match (d.rounding(""), op) {
        (Some(round), _) if !half || round == NEAREST => round,
        (None, Arithmetic::Add | Arithmetic::Sub | Arithmetic::Mul) => NEAREST,
        (None, Arithmetic::Div) if ty == F32 && d.flag("full") => NEAREST,
        (None, Arithmetic::Rcp | Arithmetic::Sqrt) if d.flag("approx") => NEAREST,
        _ => return Err(d.unknown()),
    };
    let may_saturate =
        matches!(format, Format::F16 | Format::F32) && count > 1 && op != Arithmetic::Div;
    let unit = may_saturate && d.flag("sat");
    let clamp = Clamp { unit, relu: !unit && half && op == Arithmetic::Fma && d.flag("relu") };
    d.needs_sm(80, clamp.relu)?;
    let (result, [a, b, c]) = operands(d, ty, count)?;
    if ty != F32 || round != NEAREST || ftz || unit {
        return Ok(elementwise((result, [a, b, c]), shape, move |values| {
            clamp.apply(op.apply(format, round, values))
        }));
    }
    Ok(match op {
        Arithmetic::Add => map2((result, [a, b]), |a: f32, b: f32| a + b),
        Arithmetic::Sub => map2((result, [a, b]), |a: f32, b: f32| a - b),
        Arithmetic::Mul => map2((result, [a, b]), |a: f32, b: f32| a * b),
        Arithmetic::Div => map2((result, [a, b]), |a: f32, b: f32| a / b),
        Arithmetic::Fma => map3((result, [a, b, c]), f32::mul_add),
        Arithmetic::Rcp => map1((result, [a]), f32::recip),
        Arithmetic::Sqrt => map1((result, [a]), f32::sqrt),
    })
}

fn extremum(d: &mut Decoder, shape: Shape) -> Result<Compute> {
    let keeps_nan = shape.ty != F64 && d.flag("NaN");
    let xor_sign = shape.ty != F64 && d.flag("xorsign");
    if xor_sign {
        d.require(&["abs"])?;
    }
    d.needs_sm(80, keeps_nan || shape.format == Format::F16)?;
    d.needs_sm(86, xor_sign)?;
    let is_max = d.name == "max";
    // Without branches, so that it vectorizes. -0 is less than +0.
    macro_rules! pick {
        ($a:expr, $b:expr) => {{
            let (a, b) = ($a, $b);
            let less = (a < b) | (a == b) & a.is_sign_negative();
            let first =
                if a.is_nan() | b.is_nan() { a.is_nan() == keeps_nan } else { less != is_max };
            if first { a } else { b }
        }};
    }
    let (result, [a, b, c]) = operands(d, shape.ty, 2)?;
    Ok(if xor_sign {
        elementwise((result, [a, b, c]), shape, move |[a, b, _]| {
            let magnitude = pick!(a.abs(), b.abs());
            if a.is_sign_negative() == b.is_sign_negative() { magnitude } else { -magnitude }
        })
    } else if shape.ty == F32 && !shape.ftz {
        map2((result, [a, b]), move |a: f32, b: f32| pick!(a, b))
    } else {
        elementwise((result, [a, b, c]), shape, move |[a, b, _]| pick!(a, b))
    })
}

fn sign(d: &mut Decoder, shape: Shape) -> Result<Compute> {
    let ty = shape.ty;
    let negates = d.name == "neg";
    if shape.ftz {
        return Ok(elementwise(
            operands(d, ty, 1)?,
            shape,
            move |[a, ..]| if negates { -a } else { a.abs() },
        ));
    }
    let signs: u64 = if ty.is_packed() { 0x8000_8000 } else { 1 << (ty.bits() - 1) };
    Ok(with_word!(ty, T => {
        let signs = signs as T;
        if d.name == "copysign" {
            // The sign comes from the first operand, unlike in C.
            map2(d.operands(ty, [ty; 2])?, move |a: T, b: T| a & signs | b & !signs)
        } else {
            map1(d.operands(ty, [ty])?, move |a: T| if negates { a ^ signs } else { a & !signs })
        }
    }))
}

fn approximation(d: &mut Decoder, shape: Shape) -> Result<Compute> {
    d.require(&["approx"])?;
    // libm gives the same bits on every host, which the system's library does not.
    let f: fn(f64) -> f64 = match d.name {
        "rsqrt" => |a| a.sqrt().recip(),
        "ex2" => |a| libm::exp2f(a as f32).into(),
        "lg2" => |a| libm::log2f(a as f32).into(),
        "sin" => |a| libm::sinf(a as f32).into(),
        "cos" => |a| libm::cosf(a as f32).into(),
        _tanh => |a| libm::tanhf(a as f32).into(),
    };
    Ok(elementwise(operands(d, shape.ty, 1)?, shape, move |[a, ..]| f(a)))
}
