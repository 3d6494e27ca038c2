//! Moves between registers.

use super::decoder::{Decoder, Width, with_word};
use crate::error::Result;
use crate::lanes::{Compute, LANES, Reg, map1, map2, map3, scalar, sequence};
use crate::syntax::Operand;
use crate::types::Type::{self, *};

const MOVABLE: &[Type] = &[Pred, B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];

pub(super) fn mov(d: &mut Decoder) -> Result<Compute> {
    let ty = d.ty(MOVABLE)?;
    match d.remaining() {
        [Operand::Vector(parts), _] => unpack(d, ty, parts.len()),
        [_, Operand::Vector(parts)] => pack(d, ty, parts.len()),
        _ => Ok(with_word!(ty, T => map1(d.operands(ty, [ty])?, |a: T| a))),
    }
}

fn part_type(d: &Decoder, whole: Type, count: usize) -> Result<Type> {
    match (whole, count) {
        (B16, 2) | (B32, 4) => Ok(B8),
        (B32, 2) | (B64, 4) => Ok(B16),
        (B64, 2) => Ok(B32),
        _ => Err(d.invalid(&format!("cannot be split into {count} parts"))),
    }
}

fn pack(d: &mut Decoder, ty: Type, count: usize) -> Result<Compute> {
    let part = part_type(d, ty, count)?;
    let bits = part.bits();
    let result = d.result(ty)?;
    let parts = d.sources(count, part, Width::Exact)?;
    Ok(match parts[..] {
        [a, b, c, d] => scalar((result, [a, b, c, d]), move |[a, b, c, d]| {
            ((d << bits | c) << bits | b) << bits | a
        }),
        _ => with_word!(ty, T => map2((result, [parts[0], parts[1]]), move |low: u32, high: u32| {
            (high as T) << bits | (low & u32::MAX >> (32 - bits)) as T
        })),
    })
}

fn unpack(d: &mut Decoder, ty: Type, count: usize) -> Result<Compute> {
    let part = part_type(d, ty, count)?;
    let parts = d.results(count, part, Width::Exact)?;
    let whole = d.source(ty)?;
    let steps =
        parts.into_iter().zip((0u32..).step_by(part.bits() as usize)).map(|(part, start)| {
            let word = Reg { row: whole.row + start / 32, ..whole };
            map1((part, [word]), move |word: u32| word >> (start % 32))
        });
    Ok(sequence(steps.collect()))
}

pub(super) fn select(d: &mut Decoder) -> Result<Compute> {
    let ty = d.ty(&MOVABLE[1..])?;
    let operands = d.operands(ty, [ty, ty, Pred])?;
    Ok(
        with_word!(ty, T => map3(operands, |a: T, b: T, first: u32| if first & 1 == 1 { a } else { b })),
    )
}

pub(super) fn convert_address(d: &mut Decoder) -> Result<Compute> {
    let window = d.space().ok_or_else(|| d.unknown())?.window();
    let shift = if d.flag("to") { window.wrapping_neg() } else { window };
    let ty = d.ty(&[U64])?;
    Ok(map1(d.operands(ty, [ty])?, move |address: u64| address.wrapping_add(shift)))
}

pub(super) fn active_mask(d: &mut Decoder) -> Result<Compute> {
    let ty = d.ty(&[B32])?;
    let result = d.result(ty)?;
    Ok(Box::new(move |registers, lanes| registers.set_row(result.row, [lanes; LANES], lanes)))
}
