//! Instructions that the lanes of a warp execute together.

use super::decoder::{Decoder, Width};
use crate::error::Result;
use crate::floats::Format;
use crate::program::{Barrier, Collective, Factors, Mma, Op, Shuffle, ShuffleMode, VoteMode};
use crate::types::Space;
use crate::types::Type::*;

pub(super) fn decode(d: &mut Decoder) -> Result<Op> {
    let collective = match d.name {
        "shfl" => shuffle(d),
        "vote" => vote(d),
        "elect" => elect(d),
        "ldmatrix" | "stmatrix" => move_matrix(d),
        "mma" => mma(d),
        _ => barrier(d),
    };
    Ok(Op::Collective(Box::new(collective?)))
}

fn shuffle(d: &mut Decoder) -> Result<Collective> {
    use ShuffleMode::*;
    d.require(&["sync", "b32"])?;
    let mode = d.choice(&[("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)])?;
    let (result, in_range) = d.result_and_predicate(B32)?;
    let [value, lane, bounds, members] =
        [d.source(B32)?, d.source(B32)?, d.source(B32)?, d.source(B32)?];
    Ok(Collective::Shuffle(Shuffle { mode, result, in_range, value, lane, bounds, members }))
}

fn vote(d: &mut Decoder) -> Result<Collective> {
    use VoteMode::*;
    d.require(&["sync"])?;
    let mode = d.choice(&[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)])?;
    let ty = d.ty(if mode == Ballot { &[B32] } else { &[Pred] })?;
    Ok(Collective::Vote {
        mode,
        result: d.result(ty)?,
        predicate: d.predicate()?,
        members: d.source(B32)?,
    })
}

fn barrier(d: &mut Decoder) -> Result<Collective> {
    if d.name == "bar" && d.flag("warp") {
        d.require(&["sync"])?;
        return Ok(Collective::WarpBarrier { members: d.source(B32)? });
    }
    d.flag("cta");
    let waits = d.choice(&[("sync", true), ("arrive", false)])?;
    let aligned = d.name == "bar" || d.flag("aligned");
    let id = d.source(U32)?;
    let threads = if waits && d.remaining().is_empty() { None } else { Some(d.source(U32)?) };
    Ok(Collective::Barrier(Barrier { id, threads, aligned, waits }))
}

fn elect(d: &mut Decoder) -> Result<Collective> {
    d.require(&["sync"])?;
    d.needs_sm(90, true)?;
    let (leader, Some(elected)) = d.result_and_predicate(B32)? else {
        return Err(d.invalid("needs a predicate for its result"));
    };
    Ok(Collective::Elect { leader, elected, members: d.source(B32)? })
}

fn move_matrix(d: &mut Decoder) -> Result<Collective> {
    d.require(&["sync", "aligned", "m8n8", "b16"])?;
    let count = d.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
    let space = d.any_flag(&["shared", "shared::cta"]).then_some(Space::Shared);
    let transpose = d.flag("trans");
    if d.name == "stmatrix" {
        d.needs_sm(90, true)?;
        let address = d.address(space, 16)?;
        let values = d.sources(count, B32, Width::Exact)?;
        return Ok(Collective::StoreMatrix { address, values, transpose });
    }
    let results = d.results(count, B32, Width::Exact)?;
    Ok(Collective::LoadMatrix { address: d.address(space, 16)?, results, transpose })
}

fn mma(d: &mut Decoder) -> Result<Collective> {
    d.require(&["sync", "aligned", "row", "col"])?;
    let depth = d.choice(&[("m16n8k4", 4), ("m16n8k8", 8), ("m16n8k16", 16), ("m16n8k32", 32)])?;
    let sum = d.ty(&[F32, S32])?;
    let a = d.ty(if sum == F32 { &[F16, Bf16, Tf32] } else { &[S8, U8] })?;
    let b = if sum == F32 { d.ty(&[a])? } else { d.ty(&[S8, U8])? };
    d.ty(&[sum])?;
    let steps = depth * a.bytes() / 16;
    if !(1..=2).contains(&steps) {
        return Err(d.unknown());
    }
    d.needs_sm(80, (a, depth) != (F16, 8))?;
    let factors = match a {
        F16 => Factors::Half(Format::F16),
        Bf16 => Factors::Half(Format::Bf16),
        Tf32 => Factors::Tf32,
        _ => Factors::Bytes { a_signed: a == S8, b_signed: b == S8, saturate: d.flag("satfinite") },
    };
    Ok(Collective::Mma(Mma {
        factors,
        d: d.results(4, sum, Width::Exact)?,
        a: d.sources(2 * steps, B32, Width::Exact)?,
        b: d.sources(steps, B32, Width::Exact)?,
        c: d.sources(4, sum, Width::Exact)?,
    }))
}
