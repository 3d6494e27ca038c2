//! Integer arithmetic.

use super::decoder::{Decoder, with_integer, with_word};
use crate::error::Result;
use crate::lanes::{Compute, Reg, map1, map2, map3, scalar, scalar_many};
use crate::types::Type::{self, *};

const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];

pub(super) fn decode(d: &mut Decoder) -> Result<Compute> {
    let name = d.name;
    if name == "dp4a" {
        return dot_product(d);
    }
    if let Some(ty) = d.option(&[("u16x2", U16), ("s16x2", S16)]) {
        return packed(d, ty);
    }
    let ty = d.ty(if matches!(name, "abs" | "neg") { &[S16, S32, S64] } else { INTEGERS })?;
    let carries_out =
        matches!(name, "add" | "sub" | "mad" | "addc" | "subc" | "madc") && d.flag("cc");
    if carries_out || name.ends_with('c') {
        return with_carry(d, ty, carries_out);
    }
    Ok(match name {
        "add" | "sub" if ty == S32 && d.flag("sat") => {
            let sign = if name == "add" { 1 } else { -1 };
            scalar(d.operands(ty, [ty; 2])?, move |[a, b]| {
                ty.saturate(ty.number(a) + sign * ty.number(b))
            })
        }
        "min" | "max" if ty == S32 && d.flag("relu") => {
            d.needs_sm(90, true)?;
            let pick = if name == "min" { i64::min } else { i64::max };
            scalar(d.operands(ty, [ty; 2])?, move |[a, b]| pick(a as i64, b as i64).max(0) as u64)
        }
        "add" => with_word!(ty, T => map2(d.operands(ty, [ty; 2])?, T::wrapping_add)),
        "sub" => with_word!(ty, T => map2(d.operands(ty, [ty; 2])?, T::wrapping_sub)),
        "neg" => with_word!(ty, T => map1(d.operands(ty, [ty])?, T::wrapping_neg)),
        "abs" => scalar(d.operands(ty, [ty])?, |[a]| (a as i64).unsigned_abs()),
        "min" => with_integer!(ty, T => map2(d.operands(ty, [ty; 2])?, T::min)),
        "max" => with_integer!(ty, T => map2(d.operands(ty, [ty; 2])?, T::max)),
        // Division by zero does not trap, and its result is unspecified.
        "div" => with_integer!(ty, T => map2(d.operands(ty, [ty; 2])?, |a: T, b: T| {
            if b == 0 { !0 } else { a.wrapping_div(b) }
        })),
        "rem" => with_integer!(ty, T => map2(d.operands(ty, [ty; 2])?, |a: T, b: T| {
            if b == 0 { !0 } else { a.wrapping_rem(b) }
        })),
        "sad" => scalar(d.operands(ty, [ty; 3])?, move |[a, b, c]| {
            c.wrapping_add(ty.number(a).abs_diff(ty.number(b)) as u64)
        }),
        _ => multiply(d, ty)?,
    })
}

/// `mul` and `mad`. A `mul` adds zero.
fn multiply(d: &mut Decoder, ty: Type) -> Result<Compute> {
    #[derive(Clone, Copy)]
    enum Part {
        Low,
        High,
        Wide,
    }
    let part = d.choice(&[("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)])?;
    let result = match (part, ty) {
        (Part::Wide, U16) => U32,
        (Part::Wide, S16) => S32,
        (Part::Wide, U32) => U64,
        (Part::Wide, S32) => S64,
        (Part::Wide, _) => return Err(d.unknown()),
        _ => ty,
    };
    let (result, [a, b]) = d.operands(result, [ty; 2])?;
    let c = if d.name == "mad" { d.source(result.ty)? } else { d.names.constant(0, result.ty)? };
    let operands = (result, [a, b, c]);
    Ok(match (part, ty) {
        (Part::Low, _) => {
            with_word!(ty, T => map3(operands, |a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c)))
        }
        (Part::Wide, U32) => {
            map3(operands, |a: u32, b: u32, c: u64| c.wrapping_add(u64::from(a) * u64::from(b)))
        }
        (Part::Wide, S32) => {
            map3(operands, |a: i32, b: i32, c: i64| c.wrapping_add(i64::from(a) * i64::from(b)))
        }
        (Part::Wide, _) => scalar(operands, |[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
        (Part::High, U32) => map3(operands, |a: u32, b: u32, c: u32| {
            c.wrapping_add(((u64::from(a) * u64::from(b)) >> 32) as u32)
        }),
        (Part::High, S32) => map3(operands, |a: i32, b: i32, c: i32| {
            c.wrapping_add(((i64::from(a) * i64::from(b)) >> 32) as i32)
        }),
        (Part::High, _) => {
            scalar(operands, move |[a, b, c]| product_bits(ty, a, b, ty.bits()).wrapping_add(c))
        }
    })
}

/// The bits of the whole product from bit `shift` up.
fn product_bits(ty: Type, a: u64, b: u64, shift: u32) -> u64 {
    (ty.number(a).wrapping_mul(ty.number(b)) >> shift) as u64
}

/// The instructions that read or write the carry flag.
fn with_carry(d: &mut Decoder, ty: Type, carries_out: bool) -> Result<Compute> {
    let carry = d.names.carry;
    let carry_in = if d.name.ends_with('c') { carry } else { d.names.constant(0, Pred)? };
    let subtracts = d.name.starts_with("sub");
    let product_shift = if d.name.starts_with("mad") {
        Some(d.choice(&[("lo", 0), ("hi", ty.bits())])?)
    } else {
        None
    };
    let (result, [a, b]) = d.operands(ty, [ty; 2])?;
    let c = if product_shift.is_some() { d.source(ty)? } else { b };
    let results: &[Reg] = if carries_out { &[result, carry] } else { &[result] };
    let unsigned = move |value: u64| i128::from(value & u64::MAX >> (64 - ty.bits()));
    let f = move |[a, b, c, carry]: [u64; 4]| {
        let left = unsigned(product_shift.map_or(a, |shift| product_bits(ty, a, b, shift)));
        let right = unsigned(c) + i128::from(carry);
        let total = if subtracts { left - right } else { left + right };
        [total as u64, (total >> ty.bits() != 0).into()]
    };
    Ok(scalar_many(results, &[a, b, c, carry_in], Box::new(f)))
}

/// Two 16-bit integers of type `half` in each register.
fn packed(d: &mut Decoder, half: Type) -> Result<Compute> {
    d.needs_sm(90, true)?;
    let f: fn(i64, i64) -> i64 = match d.name {
        "add" => i64::wrapping_add,
        "min" => i64::min,
        "max" => i64::max,
        _ => return Err(d.unknown()),
    };
    let floor = if d.name != "add" && half == S16 && d.flag("relu") { 0 } else { i64::MIN };
    Ok(scalar(d.operands(B32, [B32; 2])?, move |[a, b]| {
        let at = |shift: u32| {
            f(half.extend(a >> shift) as i64, half.extend(b >> shift) as i64).max(floor) as u64
        };
        at(16) << 16 | at(0) & 0xffff
    }))
}

fn dot_product(d: &mut Decoder) -> Result<Compute> {
    let mut byte_type = || d.ty(&[U32, S32]).map(|ty| if ty == S32 { S8 } else { U8 });
    let (left, right) = (byte_type()?, byte_type()?);
    Ok(scalar(d.operands(B32, [B32; 3])?, move |[a, b, c]| {
        let products = [0, 8, 16, 24]
            .map(|shift| left.extend(a >> shift).wrapping_mul(right.extend(b >> shift)));
        products.into_iter().fold(c, u64::wrapping_add)
    }))
}
