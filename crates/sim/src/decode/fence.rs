//! Memory fences.

use super::decoder::Decoder;
use crate::error::Result;
use crate::program::{AsyncOp, Op};

pub(super) fn decode(d: &mut Decoder) -> Result<Op> {
    if d.name == "membar" {
        d.choice(&[("cta", ()), ("gl", ()), ("sys", ())])?;
    } else if d.flag("proxy") {
        d.require(&["async"])?;
        d.needs_sm(90, true)?;
        if d.any_flag(&["shared::cta", "shared::cluster"]) || !d.flag("global") {
            return Ok(Op::Async(Box::new(AsyncOp::ProxyFence)));
        }
    } else if d.flag("mbarrier_init") {
        d.require(&["release", "cluster"])?;
        d.needs_sm(90, true)?;
    } else {
        d.any_flag(&["sc", "acq_rel"]);
        let sm = d.choice(&[("cta", 70), ("gpu", 70), ("sys", 70), ("cluster", 90)])?;
        d.needs_sm(sm, true)?;
    }
    // These order only what atomics or other blocks could observe, so they excuse no race here.
    Ok(Op::Compute(Box::new(|_, _| {})))
}

/// A launch here starts only when the one before has ended.
pub(super) fn grid_dependency(d: &mut Decoder) -> Result<Op> {
    d.needs_sm(90, true)?;
    d.choice(&[("wait", ()), ("launch_dependents", ())])?;
    Ok(Op::Compute(Box::new(|_, _| {})))
}
