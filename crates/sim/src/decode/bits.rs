//! Logic, shifts and bit fields.

use super::decoder::{Decoder, with_integer, with_word};
use crate::error::Result;
use crate::lanes::{Compute, map1, map2, map3, scalar};
use crate::types::Type::{self, *};

const LOGICAL: &[Type] = &[Pred, B16, B32, B64];
const WORDS: &[Type] = &[B32, B64];
const FIELDS: &[Type] = &[U32, U64, S32, S64];

pub(super) fn decode(d: &mut Decoder) -> Result<Compute> {
    let ty = d.ty(match d.name {
        "and" | "or" | "xor" | "not" => LOGICAL,
        "shl" => &[B16, B32, B64],
        "shr" => &[B16, B32, B64, U16, U32, U64, S16, S32, S64],
        "bfi" | "clz" | "popc" | "brev" => WORDS,
        "bfe" | "bfind" => FIELDS,
        "szext" => &[U32, S32],
        _ => &[B32],
    })?;
    let bits = ty.bits();
    Ok(match d.name {
        "and" => with_word!(ty, T => map2(d.operands(ty, [ty; 2])?, |a: T, b: T| a & b)),
        "or" => with_word!(ty, T => map2(d.operands(ty, [ty; 2])?, |a: T, b: T| a | b)),
        "xor" => with_word!(ty, T => map2(d.operands(ty, [ty; 2])?, |a: T, b: T| a ^ b)),
        "not" => with_word!(ty, T => map1(d.operands(ty, [ty])?, |a: T| !a)),
        // A shift by the width or more shifts everything out.
        "shl" => with_word!(ty, T => map2(d.operands(ty, [ty, U32])?, T::unbounded_shl)),
        "shr" => with_integer!(ty, T => map2(d.operands(ty, [ty, U32])?, T::unbounded_shr)),
        "shf" => {
            let left = d.choice(&[("l", true), ("r", false)])?;
            let amount = amount(d)?;
            scalar(d.operands(ty, [ty; 3])?, move |[low, high, shift]| {
                let both = high << 32 | low;
                if left { both << amount(shift) >> 32 } else { both >> amount(shift) }
            })
        }
        "lop3" => {
            let operands = d.operands(ty, [ty; 3])?;
            let table = d.integer()?;
            map3(operands, move |a: u32, b: u32, c: u32| {
                let agrees = |value: u32, bit: u32| if bit == 0 { !value } else { value };
                let rows = (0..8).filter(|row| table >> row & 1 == 1);
                rows.fold(0, |result, row| {
                    result | agrees(a, row & 4) & agrees(b, row & 2) & agrees(c, row & 1)
                })
            })
        }
        "prmt" => permute(d)?,
        "bfe" => scalar(d.operands(ty, [ty, U32, U32])?, move |[a, start, length]| {
            // `a` is extended, so bits past its end already repeat its sign.
            field(ty, (ty.number(a) >> (start & 0xff).min(64)) as u64, length & 0xff)
        }),
        "bfi" => scalar(d.operands(ty, [ty, ty, U32, U32])?, |[value, into, start, length]| {
            let start = start as u32 & 0xff;
            let mask = low_bits(length & 0xff).unbounded_shl(start);
            into & !mask | value.unbounded_shl(start) & mask
        }),
        "bfind" => {
            let as_shift = d.flag("shiftamt");
            scalar(d.operands(U32, [ty])?, move |[a]| {
                let position = (if ty.number(a) < 0 { !a } else { a }).checked_ilog2();
                position
                    .map_or(
                        u32::MAX,
                        |position| if as_shift { bits - 1 - position } else { position },
                    )
                    .into()
            })
        }
        "clz" => {
            scalar(d.operands(U32, [ty])?, move |[a]| (a.leading_zeros() - (64 - bits)).into())
        }
        "popc" => scalar(d.operands(U32, [ty])?, |[a]| a.count_ones().into()),
        "brev" => scalar(d.operands(ty, [ty])?, move |[a]| a.reverse_bits() >> (64 - bits)),
        "szext" => {
            let amount = amount(d)?;
            scalar(d.operands(ty, [ty, U32])?, move |[a, length]| field(ty, a, amount(length)))
        }
        _bmsk => {
            let amount = amount(d)?;
            scalar(d.operands(ty, [ty; 2])?, move |[start, length]| {
                low_bits(amount(length)) << amount(start)
            })
        }
    })
}

/// Limits a count of bits as `.clamp` or `.wrap` says.
fn amount(d: &mut Decoder) -> Result<impl Fn(u64) -> u64 + use<>> {
    let clamps = d.choice(&[("clamp", true), ("wrap", false)])?;
    Ok(move |count: u64| if clamps { count.min(32) } else { count % 32 })
}

fn low_bits(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// The low `length` bits of `value`, extended by the sign rule of `ty`.
fn field(ty: Type, value: u64, length: u64) -> u64 {
    let negative = ty.is_signed() && length > 0 && value >> (length - 1).min(63) & 1 == 1;
    if negative { value | !low_bits(length) } else { value & low_bits(length) }
}

fn permute(d: &mut Decoder) -> Result<Compute> {
    // Each mode is a table of four ordinary selectors.
    let mode: Option<[u64; 4]> = d.option(&[
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ]);
    let operands = d.operands(B32, [B32; 3])?;
    Ok(match mode {
        None => map3(operands, select_bytes),
        Some(table) => scalar(operands, move |[low, high, index]| {
            select_bytes(low as u32, high as u32, table[index as usize % 4] as u32).into()
        }),
    })
}

#[inline(always)]
fn select_bytes(low: u32, high: u32, selectors: u32) -> u32 {
    let byte = |position: u32| {
        let selector = selectors >> (4 * position);
        let byte = (if selector & 4 == 0 { low } else { high }) >> (8 * (selector & 3)) & 0xff;
        (if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * position)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}
