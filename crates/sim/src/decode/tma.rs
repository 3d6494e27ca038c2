//! Copies of boxes between tensors and shared memory.

use super::decoder::Decoder;
use super::memory::cache_policy;
use crate::error::Result;
use crate::program::{AsyncOp, Op, TensorCopy};
use crate::tensor_map::MAP_ALIGNMENT;
use crate::types::{Space, Type};

const TILE_ALIGNMENT: usize = 128;

/// What follows `cp.async.bulk`.
pub(super) fn bulk(d: &mut Decoder) -> Result<Op> {
    d.needs_sm(90, true)?;
    let op = if d.flag("commit_group") {
        AsyncOp::CommitStores
    } else if d.flag("wait_group") {
        // Only the reads of shared memory are tracked, and both forms wait for them.
        d.flag("read");
        AsyncOp::WaitStores { keep: d.count()? }
    } else {
        copy(d)?
    };
    Ok(Op::Async(Box::new(op)))
}

fn copy(d: &mut Decoder) -> Result<AsyncOp> {
    d.require(&["tensor"])?;
    d.flag("tile");
    let rank = d.choice(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)])?;
    let shared = Some(Space::Shared);
    // Only a multicast may reach another block.
    let op = if d.choice(&[("shared::cluster", true), ("shared::cta", true), ("global", false)])? {
        d.require(&["global", "mbarrier::complete_tx::bytes"])?;
        let tile = d.address(shared, TILE_ALIGNMENT)?;
        let (map, corner) = d.tensor(rank)?;
        let mbarrier = d.address(shared, 8)?;
        let multicast = d.flag("multicast::cluster").then(|| d.source(Type::B16)).transpose()?;
        AsyncOp::Load { copy: TensorCopy { tile, map, corner }, mbarrier, multicast }
    } else {
        d.require(&["shared::cta", "bulk_group"])?;
        let (map, corner) = d.tensor(rank)?;
        AsyncOp::Store(TensorCopy { tile: d.address(shared, TILE_ALIGNMENT)?, map, corner })
    };
    cache_policy(d)?;
    Ok(op)
}

pub(super) fn prefetch(d: &mut Decoder) -> Result<Op> {
    d.require(&["tensormap"])?;
    d.needs_sm(90, true)?;
    let space = d.flag("param").then_some(Space::Param);
    Ok(Op::Async(Box::new(AsyncOp::PrefetchMap(d.address(space, MAP_ALIGNMENT as usize)?))))
}
