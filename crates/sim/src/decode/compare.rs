//! Comparisons.

use super::decoder::{Decoder, with_integer};
use crate::error::Result;
use crate::floats::{Format, NEAREST};
use crate::lanes::{Compute, Reg, map2, scalar, scalar_many, sequence};
use crate::types::Type::{self, *};

const COMPARABLE: &[Type] =
    &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F16, F16x2, Bf16, Bf16x2, F32, F64];

// A comparison is the set of outcomes for which it holds.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

#[inline(always)]
fn holds<T: PartialOrd>(outcomes: u32, a: T, b: T) -> u32 {
    let outcome = u32::from(a < b) * LESS + u32::from(a == b) * EQUAL + u32::from(a > b) * GREATER;
    ((if outcome == 0 { UNORDERED } else { outcome }) & outcomes != 0).into()
}

/// `set` and `setp`.
pub(super) fn decode(d: &mut Decoder) -> Result<Compute> {
    let result_ty = if d.name == "set" {
        d.ty(&[U16, S16, U32, S32, F16, F16x2, Bf16, Bf16x2, F32])?
    } else {
        Pred
    };
    let ty = d.ty(COMPARABLE)?;
    if result_ty != Pred
        && result_ty.is_packed() != ty.is_packed()
        && !matches!(result_ty, U32 | S32)
    {
        return Err(d.unknown());
    }
    d.needs_sm(90, [ty, result_ty].iter().any(|ty| ty.format() == Some(Format::Bf16)))?;
    let outcomes = outcomes(d, ty)?;
    let ftz = matches!(ty, F16 | F16x2 | F32) && d.flag("ftz");
    let combine = d.option::<fn(u64, u64) -> u64>(&[
        ("and", |a, b| a & b),
        ("or", |a, b| a | b),
        ("xor", |a, b| a ^ b),
    ]);
    let (result, second) = d.result_and_predicate(result_ty)?;
    let sources = [d.source(ty)?, d.source(ty)?];
    if result_ty == Pred && second.is_none() && combine.is_none() {
        return Ok(comparison(result, sources, outcomes, ftz));
    }

    let compared = d.names.scratch(U32);
    let other = combine.map(|_| d.predicate()).transpose()?;
    let negated = u64::from(other.is_some_and(|other| other.negated));
    let truth = result_ty.format().map_or(u64::MAX, |format| format.encode(1.0, NEAREST));
    let finish = move |[compared, other, ..]: [u64; 4]| {
        // The second result is the upper half's, or else the complement of the first.
        let bits = [compared, if ty.is_packed() { compared >> 1 } else { !compared }];
        let [low, high] = bits
            .map(|bit| (combine.map_or(bit, |combine| combine(bit, other ^ negated)) & 1) * truth);
        if ty.is_packed() && result_ty != Pred {
            [high << 16 | low & 0xffff, 0]
        } else {
            [low, high]
        }
    };
    let results: Vec<Reg> = [result].into_iter().chain(second).collect();
    let inputs = [compared, other.map_or(compared, |other| other.reg)];
    Ok(sequence(vec![
        comparison(compared, sources, outcomes, ftz),
        scalar_many(&results, &inputs, Box::new(finish)),
    ]))
}

fn outcomes(d: &mut Decoder, ty: Type) -> Result<u32> {
    let ordered = [
        ("eq", EQUAL),
        ("ne", LESS | GREATER),
        ("lt", LESS),
        ("le", LESS | EQUAL),
        ("gt", GREATER),
        ("ge", GREATER | EQUAL),
    ];
    let unsigned = [("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL)];
    let float = [
        ("equ", UNORDERED | EQUAL),
        ("neu", UNORDERED | LESS | GREATER),
        ("ltu", UNORDERED | LESS),
        ("leu", UNORDERED | LESS | EQUAL),
        ("gtu", UNORDERED | GREATER),
        ("geu", UNORDERED | GREATER | EQUAL),
        ("num", LESS | EQUAL | GREATER),
        ("nan", UNORDERED),
    ];
    match ty {
        B16 | B32 | B64 => d.choice(&ordered[..2]),
        S16 | S32 | S64 => d.choice(&ordered),
        U16 | U32 | U64 => d.option(&unsigned).map_or_else(|| d.choice(&ordered), Ok),
        _ => d.option(&float).map_or_else(|| d.choice(&ordered), Ok),
    }
}

/// Gives a bit for each value in a register.
fn comparison(result: Reg, sources: [Reg; 2], outcomes: u32, ftz: bool) -> Compute {
    let ty = sources[0].ty;
    match ty.format() {
        None => {
            with_integer!(ty, T => map2((result, sources), move |a: T, b: T| holds(outcomes, a, b)))
        }
        Some(Format::F32) if !ftz => {
            map2((result, sources), move |a: f32, b: f32| holds(outcomes, a, b))
        }
        Some(format) => scalar((result, sources), move |[a, b]| {
            let value = |bits| format.flush(format.decode(bits), ftz);
            let high =
                if ty.is_packed() { holds(outcomes, value(a >> 16), value(b >> 16)) } else { 0 };
            (high << 1 | holds(outcomes, value(a), value(b))).into()
        }),
    }
}

/// `testp`.
pub(super) fn classify(d: &mut Decoder) -> Result<Compute> {
    // Each takes the magnitude and the smallest normal number. Zero counts as normal.
    let test = d.choice::<fn(f64, f64) -> bool>(&[
        ("finite", |a, _| a.is_finite()),
        ("infinite", |a, _| a.is_infinite()),
        ("number", |a, _| !a.is_nan()),
        ("notanumber", |a, _| a.is_nan()),
        ("normal", |a, smallest| a == 0.0 || a.is_finite() && a >= smallest),
        ("subnormal", |a, smallest| a != 0.0 && a < smallest),
    ])?;
    let ty = d.ty(&[F32, F64])?;
    let format = if ty == F32 { Format::F32 } else { Format::F64 };
    Ok(scalar(d.operands(Pred, [ty])?, move |[a]| {
        test(format.decode(a).abs(), format.smallest_normal()).into()
    }))
}
