//! `cvt`.

use half::{bf16, f16};

use super::decoder::{Decoder, Width};
use crate::error::Result;
use crate::floats::{Clamp, Format, NEAREST, Round, round_to_integral};
use crate::lanes::{Compute, Reg, accelerated, map1, scalar};
use crate::types::Type::{self, *};

const SOURCES: &[Type] = &[U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64];

pub(super) fn decode(d: &mut Decoder) -> Result<Compute> {
    let to = d.ty(&[SOURCES, &[F16x2, Bf16x2, Tf32]].concat())?;
    let from = d.ty(if to.is_packed() || to == Tf32 { &[F32] } else { SOURCES })?;
    let has_bf16 = from == Bf16 || to.format() == Some(Format::Bf16);
    d.needs_sm(80, has_bf16 || to.is_packed() || to == Tf32)?;
    d.needs_sm(90, has_bf16 && from != F32 && to != F32)?;
    let operands = (d.results(1, to, Width::AtLeast)?[0], [d.sources(1, from, Width::AtLeast)?[0]]);
    match (from.format(), to.format()) {
        _ if to == Tf32 => to_tf32(d, operands),
        (None, None) => Ok(between_integers(d, operands)),
        (None, Some(format)) => integer_to_float(d, operands, format),
        (Some(format), None) => float_to_integer(d, operands, format),
        (Some(from), Some(to)) => between_floats(d, operands, from, to),
    }
}

fn between_integers(d: &mut Decoder, (result, [source]): (Reg, [Reg; 1])) -> Compute {
    if d.flag("sat") {
        return scalar((result, [source]), move |[a]| result.ty.saturate(source.ty.number(a)));
    }
    Box::new(move |registers, lanes| {
        accelerated(
            #[inline(always)]
            || registers.set_extended(result, registers.get_extended(source), lanes),
        )
    })
}

fn integer_to_float(
    d: &mut Decoder,
    operands @ (result, [source]): (Reg, [Reg; 1]),
    format: Format,
) -> Result<Compute> {
    let round = d.rounding("").ok_or_else(|| d.unknown())?;
    // No integer becomes a subnormal number, so there is nothing to flush.
    let _ftz = format == Format::F32 && d.flag("ftz");
    let clamp = Clamp { unit: d.flag("sat"), relu: false };
    let plain = format == Format::F32 && round == NEAREST && !clamp.unit && !result.wide;
    Ok(match source.ty {
        S32 if plain => map1(operands, |a: i32| a as f32),
        U32 if plain => map1(operands, |a: u32| a as f32),
        from => scalar(operands, move |[a]| {
            format.encode(clamp.apply(format.round_integer(from.number(a), round)), NEAREST)
        }),
    })
}

fn float_to_integer(d: &mut Decoder, operands: (Reg, [Reg; 1]), format: Format) -> Result<Compute> {
    let round = d.rounding("i").ok_or_else(|| d.unknown())?;
    let ftz = format == Format::F32 && d.flag("ftz");
    // It saturates with or without the modifier.
    d.flag("sat");
    let to = operands.0.ty;
    let for_nan = if format == Format::F64 || to.bits() == 64 { 1 << (to.bits() - 1) } else { 0 };
    Ok(scalar(operands, move |[a]| {
        let value = round_to_integral(format.flush(format.decode(a), ftz), round);
        if value.is_nan() { for_nan } else { to.saturate(value as i128) }
    }))
}

fn between_floats(
    d: &mut Decoder,
    (result, [source]): (Reg, [Reg; 1]),
    from: Format,
    to: Format,
) -> Result<Compute> {
    let integral = if from == to { d.rounding("i") } else { None };
    let round = match from.bits().cmp(&to.bits()) {
        std::cmp::Ordering::Greater => d.rounding("").ok_or_else(|| d.unknown())?,
        std::cmp::Ordering::Equal if from != to => d.rounding("").unwrap_or(NEAREST),
        _ => NEAREST,
    };
    let ftz = (from == Format::F32 || to == Format::F32) && d.flag("ftz");
    let to_half = from == Format::F32 && to.bits() == 16;
    let clamp =
        Clamp { unit: to != Format::Bf16 && d.flag("sat"), relu: to_half && d.flag("relu") };
    let largest = if to_half && d.flag("satfinite") { to.largest() } else { f64::INFINITY };
    d.needs_sm(80, clamp.relu)?;
    d.needs_sm(90, ftz && from == Format::Bf16)?;

    let plain = round == NEAREST
        && !ftz
        && clamp == Clamp::default()
        && largest.is_infinite()
        && !result.wide;
    let operands = (result, [source]);
    let convert = move |bits: u64| {
        let value = from.flush(from.decode(bits), ftz && from == Format::F32);
        let value = integral.map_or(value, |round| round_to_integral(value, round));
        let bits = to.encode(clamp.apply(value).clamp(-largest, largest), round);
        if ftz && to == Format::F32 {
            to.encode(to.flush(to.decode(bits), true), NEAREST)
        } else {
            bits
        }
    };
    const HALF_NAN: u16 = 0x7fff;
    Ok(match (source.ty, result.ty) {
        (_, F16x2 | Bf16x2) => {
            scalar((result, [source, d.source(F32)?]), move |[a, b]| convert(a) << 16 | convert(b))
        }
        (F16, F32) if plain => map1(operands, |a: u16| f16::from_bits(a).to_f32_const()),
        (Bf16, F32) if plain => map1(operands, |a: u32| a << 16),
        (F32, F16) if plain => {
            map1(
                operands,
                |a: f32| if a.is_nan() { HALF_NAN } else { f16::from_f32_const(a).to_bits() },
            )
        }
        (F32, Bf16) if plain => {
            map1(
                operands,
                |a: f32| if a.is_nan() { HALF_NAN } else { bf16::from_f32_const(a).to_bits() },
            )
        }
        _ => scalar(operands, move |[a]| convert(a)),
    })
}

/// A tf32 is an f32 whose low 13 bits are zero.
fn to_tf32(d: &mut Decoder, operands: (Reg, [Reg; 1])) -> Result<Compute> {
    const DROPPED: u64 = 0x1fff;
    const SIGN: u64 = 1 << 31;
    let round =
        d.choice(&[("rna", Round::NearestTiesToAway), ("rn", NEAREST), ("rz", Round::TowardZero)])?;
    let away = round == Round::NearestTiesToAway;
    d.needs_sm(90, !away)?;
    let relu = !away && d.flag("relu");
    let largest =
        u64::from(if away && d.flag("satfinite") { f32::MAX } else { f32::INFINITY }.to_bits());
    Ok(scalar(operands, move |[a]| {
        let bias = match round {
            Round::NearestTiesToAway => DROPPED / 2 + 1,
            Round::NearestTiesToEven => DROPPED / 2 + (a >> 13 & 1),
            _ => 0,
        };
        match Format::F32.decode(a) {
            value if value.is_nan() => !SIGN & !DROPPED,
            _ if relu && a & SIGN != 0 => 0,
            _ => a & SIGN | ((a & !SIGN) + bias).min(largest) & !DROPPED,
        }
    }))
}
