//! Instructions that the lanes of a warp execute together.

use super::decoder::{Decoder, Width};
use crate::error::Result;
use crate::floats::Format;
use crate::program::{Barrier, Collective, Mma, Op, Shuffle, ShuffleMode, VoteMode};
use crate::types::Space;
use crate::types::Type::*;

pub(super) fn decode(d: &mut Decoder) -> Result<Op> {
    let collective = match d.name {
        "shfl" => shuffle(d),
        "vote" => vote(d),
        "ldmatrix" => load_matrix(d),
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

fn load_matrix(d: &mut Decoder) -> Result<Collective> {
    d.require(&["sync", "aligned", "m8n8", "b16"])?;
    let count = d.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
    let space = d.any_flag(&["shared", "shared::cta"]).then_some(Space::Shared);
    let results = d.results(count, B32, Width::Exact)?;
    Ok(Collective::LoadMatrix {
        address: d.address(space, 16)?,
        results,
        transpose: d.flag("trans"),
    })
}

fn mma(d: &mut Decoder) -> Result<Collective> {
    d.require(&["sync", "aligned", "row", "col"])?;
    let steps = d.choice(&[("m16n8k8", 1), ("m16n8k16", 2)])?;
    d.ty(&[F32])?;
    let input = d.ty(&[F16, Bf16])?;
    d.ty(&[input])?;
    d.ty(&[F32])?;
    d.needs_sm(80, steps == 2 || input == Bf16)?;
    Ok(Collective::Mma(Mma {
        format: if input == F16 { Format::F16 } else { Format::Bf16 },
        d: d.results(4, F32, Width::Exact)?,
        a: d.sources(2 * steps, B32, Width::Exact)?,
        b: d.sources(steps, B32, Width::Exact)?,
        c: d.sources(4, F32, Width::Exact)?,
    }))
}
