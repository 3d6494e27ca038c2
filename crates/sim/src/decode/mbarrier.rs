//! Barriers in shared memory.

use super::decoder::Decoder;
use crate::error::Result;
use crate::program::{Address, AsyncOp, MbarrierOp, Op, Phase};
use crate::types::Space;
use crate::types::Type::*;

pub(super) fn decode(d: &mut Decoder) -> Result<Op> {
    d.needs_sm(80, true)?;
    d.require(&["b64"])?;
    let (address, op) = if d.flag("init") {
        (address(d)?, MbarrierOp::Init { count: d.source(U32)? })
    } else if d.flag("inval") {
        (address(d)?, MbarrierOp::Invalidate)
    } else if d.flag("arrive") {
        if d.flag("shared::cluster") {
            return super::cluster::arrive(d);
        }
        arrive(d)?
    } else if d.flag("expect_tx") {
        d.needs_sm(90, true)?;
        semantics(d, "relaxed")?;
        (address(d)?, MbarrierOp::Expect { bytes: d.source(U32)? })
    } else {
        wait(d)?
    };
    Ok(Op::Async(Box::new(AsyncOp::Mbarrier(address, op))))
}

fn address(d: &mut Decoder) -> Result<Address> {
    let space = d.any_flag(&["shared", "shared::cta"]).then_some(Space::Shared);
    d.address(space, 8)
}

/// Takes the instruction's default semantics, if they are spelled out.
fn semantics(d: &mut Decoder, default: &str) -> Result<()> {
    d.flag(default);
    let sm = d.option(&[("cta", 80), ("cluster", 90)]);
    d.needs_sm(90, sm == Some(90))
}

fn arrive(d: &mut Decoder) -> Result<(Address, MbarrierOp)> {
    semantics(d, "release")?;
    let (state, address) = (d.result(B64)?, address(d)?);
    d.needs_sm(90, !d.remaining().is_empty())?;
    let bytes = if d.flag("expect_tx") { Some(d.source(U32)?) } else { None };
    let count = if bytes.is_some() || d.remaining().is_empty() {
        d.names.constant(1, U32)?
    } else {
        d.source(U32)?
    };
    Ok((address, MbarrierOp::Arrive { state, count, bytes }))
}

fn wait(d: &mut Decoder) -> Result<(Address, MbarrierOp)> {
    let suspends = d.choice(&[("try_wait", true), ("test_wait", false)])?;
    d.needs_sm(90, suspends)?;
    semantics(d, "acquire")?;
    let (done, address) = (d.result(Pred)?, address(d)?);
    let phase =
        if d.flag("parity") { Phase::Parity(d.source(U32)?) } else { Phase::State(d.source(B64)?) };
    if suspends && !d.remaining().is_empty() {
        let _time_limit = d.source(U32)?;
    }
    Ok((address, MbarrierOp::Wait { done, phase }))
}
