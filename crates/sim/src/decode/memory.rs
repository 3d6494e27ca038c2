//! Loads, stores and asynchronous copies.

use super::decoder::{Decoder, Width};
use super::names::Symbol;
use super::tma;
use crate::error::Result;
use crate::program::{Address, MemoryOp, Op, SourceSize};
use crate::syntax::Operand;
use crate::types::Space;
use crate::types::Type::{self, *};

const STORABLE: &[Type] = &[B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];

pub(super) fn load(d: &mut Decoder) -> Result<Op> {
    let space = d.space();
    let cached = d.name == "ldu" || space == Some(Space::Global) && d.flag("nc");
    d.any_flag(&["ca", "cg", "cs", "lu", "cv"]);
    prefetch_hint(d)?;
    let (count, ty) = shape(d)?;
    let values = d.results(count, ty, Width::AtLeast)?;
    let address = d.address(space, count * ty.bytes())?;
    cache_policy(d)?;
    Ok(Op::Memory(Box::new(MemoryOp::Load { address, values, cached })))
}

pub(super) fn store(d: &mut Decoder) -> Result<Op> {
    let space = d.space();
    if matches!(space, Some(Space::Const | Space::Param)) {
        return Err(d.unknown());
    }
    d.any_flag(&["wb", "cg", "cs", "wt"]);
    let (count, ty) = shape(d)?;
    let address = d.address(space, count * ty.bytes())?;
    let values = d.sources(count, ty, Width::AtLeast)?;
    cache_policy(d)?;
    Ok(Op::Memory(Box::new(MemoryOp::Store { address, values })))
}

/// The count and type of the values that a lane moves.
fn shape(d: &mut Decoder) -> Result<(usize, Type)> {
    // `.volatile` orders nothing, so it excuses no race.
    d.any_flag(&["weak", "volatile"]);
    d.any_flag(&[
        "L1::evict_normal",
        "L1::evict_unchanged",
        "L1::evict_first",
        "L1::evict_last",
        "L1::no_allocate",
    ]);
    let count = d.option(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let ty = d.ty(STORABLE)?;
    d.needs_sm(100, count == 8 || count * ty.bytes() > 16)?;
    Ok((count, ty))
}

fn prefetch_hint(d: &mut Decoder) -> Result<()> {
    let bytes = d.option(&[("L2::64B", 64), ("L2::128B", 128), ("L2::256B", 256)]);
    d.needs_sm(80, bytes == Some(256))
}

pub(super) fn cache_policy(d: &mut Decoder) -> Result<()> {
    if d.flag("L2::cache_hint") {
        d.needs_sm(80, true)?;
        d.source(B64)?;
    }
    Ok(())
}

pub(super) fn copy_async(d: &mut Decoder) -> Result<Op> {
    d.require(&["async"])?;
    if d.flag("bulk") {
        return tma::bulk(d);
    }
    d.needs_sm(80, true)?;
    let op = if d.flag("commit_group") {
        MemoryOp::CommitCopies
    } else if d.flag("wait_all") {
        MemoryOp::WaitCopies { keep: None }
    } else if d.flag("wait_group") {
        MemoryOp::WaitCopies { keep: Some(d.count()?) }
    } else {
        copy(d)?
    };
    Ok(Op::Memory(Box::new(op)))
}

fn copy(d: &mut Decoder) -> Result<MemoryOp> {
    let sizes = d.choice::<&[u64]>(&[("ca", &[4, 8, 16]), ("cg", &[16])])?;
    if (d.space(), d.space()) != (Some(Space::Shared), Some(Space::Global)) {
        return Err(d.unknown());
    }
    prefetch_hint(d)?;
    let has_policy = d.flag("L2::cache_hint");
    let (to, from) = (d.address(Some(Space::Shared), 0)?, d.address(Some(Space::Global), 0)?);
    let size = d.integer()?;
    if !sizes.contains(&size) {
        return Err(d.invalid(&format!("cannot copy {size} bytes")));
    }
    let source_size = match d.remaining() {
        rest if rest.len() <= usize::from(has_policy) => {
            SourceSize::Bytes(d.names.constant(size, U32)?)
        }
        [Operand::Name(name), ..] if matches!(d.symbol(name)?, Symbol::Register(reg) if reg.ty == Pred) => {
            SourceSize::ZeroIf(d.predicate()?)
        }
        _ => SourceSize::Bytes(d.source(U32)?),
    };
    if has_policy {
        d.source(B64)?;
    }
    let bytes = size as usize;
    Ok(MemoryOp::CopyAsync {
        to: Address { bytes, ..to },
        from: Address { bytes, ..from },
        source_size,
    })
}
