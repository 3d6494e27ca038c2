//! What reaches the other blocks of a cluster.

use super::decoder::Decoder;
use crate::error::Result;
use crate::lanes::{Compute, map2};
use crate::program::{Address, AsyncOp, OWN_ADDRESS_BITS, Op};
use crate::syntax::Operand;
use crate::types::Space;
use crate::types::Type::*;

pub(super) fn barrier(d: &mut Decoder) -> Result<Op> {
    d.needs_sm(90, true)?;
    d.require(&["cluster"])?;
    d.flag("aligned");
    let op = if d.choice(&[("arrive", true), ("wait", false)])? {
        // A relaxed one follows a fence, and here stands for that too.
        d.any_flag(&["release", "relaxed"]);
        AsyncOp::ClusterArrive
    } else {
        d.flag("acquire");
        AsyncOp::ClusterWait
    };
    Ok(Op::Async(Box::new(op)))
}

pub(super) fn map_address(d: &mut Decoder) -> Result<Compute> {
    d.needs_sm(90, true)?;
    d.require(&["shared::cluster", "u32"])?;
    Ok(map2(d.operands(U32, [U32, U32])?, |address: u32, rank: u32| {
        (address % (1 << OWN_ADDRESS_BITS)) | rank.min(255) << OWN_ADDRESS_BITS
    }))
}

/// What follows `mbarrier.arrive.shared::cluster`.
pub(super) fn arrive(d: &mut Decoder) -> Result<Op> {
    d.needs_sm(90, true)?;
    d.flag("release");
    d.any_flag(&["cta", "cluster"]);
    if !matches!(d.operand()?, Operand::Name("_")) {
        return Err(d.invalid("cannot return the state of another block's mbarrier"));
    }
    let address = Address { rank_bits: 0, ..d.address(Some(Space::Shared), 8)? };
    Ok(Op::Async(Box::new(AsyncOp::RemoteArrive(address))))
}
