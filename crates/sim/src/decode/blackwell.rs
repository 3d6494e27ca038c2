//! The floating-point arithmetic that `sm_100` adds: on pairs of f32, and on 16-bit operands into f32.

use super::decoder::Decoder;
use crate::error::Result;
use crate::floats::{Arithmetic, Clamp, Format, NEAREST, Round};
use crate::lanes::{Compute, scalar};
use crate::types::Type::{self, *};

/// Whether the types of an `add`, `sub`, `mul` or `fma` are those of this family.
pub(super) fn has_its_types(d: &Decoder) -> bool {
    d.has("f32x2") || d.has("f32") && (d.has("f16") || d.has("bf16"))
}

pub(super) fn decode(d: &mut Decoder) -> Result<Compute> {
    d.needs_sm(100, true)?;
    let op = match d.name {
        "add" => Arithmetic::Add,
        "sub" => Arithmetic::Sub,
        "mul" => Arithmetic::Mul,
        _fma => Arithmetic::Fma,
    };
    let round = d.rounding("").or((op != Arithmetic::Fma).then_some(NEAREST));
    let round = round.ok_or_else(|| d.unknown())?;
    if d.flag("f32x2") { pairs(d, op, round) } else { mixed(d, op, round) }
}

fn pairs(d: &mut Decoder, op: Arithmetic, round: Round) -> Result<Compute> {
    let (format, ftz) = (Format::F32, d.flag("ftz"));
    let (result, [a, b]) = d.operands(B64, [B64; 2])?;
    let c = if op == Arithmetic::Fma { d.source(B64)? } else { b };
    Ok(scalar((result, [a, b, c]), move |words| {
        let half = |shift: u32| {
            let value = |word: u64| format.flush(format.decode(word >> shift & 0xffff_ffff), ftz);
            let exact = op.apply(format, round, words.map(value));
            format.encode(format.flush(exact, ftz), NEAREST) << shift
        };
        half(0) | half(32)
    }))
}

/// Every operand but the last has 16 bits.
fn mixed(d: &mut Decoder, op: Arithmetic, round: Round) -> Result<Compute> {
    d.ty(&[F32])?;
    let narrow = d.ty(if op == Arithmetic::Mul { &[] } else { &[F16, Bf16] })?;
    let clamp = Clamp { unit: d.flag("sat"), relu: false };
    let types = [narrow, if op == Arithmetic::Fma { narrow } else { F32 }, F32];
    let (result, [a, b]) = d.operands(F32, [types[0], types[1]])?;
    let c = if op == Arithmetic::Fma { d.source(F32)? } else { b };
    let formats = types.map(|ty: Type| ty.format().expect("each is a float"));
    Ok(scalar((result, [a, b, c]), move |bits| {
        let values = std::array::from_fn(|index| formats[index].decode(bits[index]));
        Format::F32.encode(clamp.apply(op.apply(Format::F32, round, values)), NEAREST)
    }))
}
