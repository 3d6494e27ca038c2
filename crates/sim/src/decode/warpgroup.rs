//! Instructions that four warps execute together.

use super::decoder::{Decoder, Width};
use crate::error::{Result, error};
use crate::floats::Format;
use crate::program::{Collective, Left, Op, SharedMatrix, WarpgroupOp, Wgmma};
use crate::syntax::Operand;
use crate::types::Type::*;

pub(super) fn decode(d: &mut Decoder) -> Result<Op> {
    d.needs_sm_90a()?;
    d.require(&["sync", "aligned"])?;
    let op = if d.name == "setmaxnreg" {
        set_registers(d)?
    } else if d.flag("fence") {
        WarpgroupOp::Fence
    } else if d.flag("commit_group") {
        WarpgroupOp::Commit
    } else if d.flag("wait_group") {
        WarpgroupOp::Wait { keep: d.count()? }
    } else {
        WarpgroupOp::Mma(mma(d)?)
    };
    Ok(Op::Collective(Box::new(Collective::Warpgroup(op))))
}

fn set_registers(d: &mut Decoder) -> Result<WarpgroupOp> {
    d.require(&["u32"])?;
    let grows = d.choice(&[("inc", true), ("dec", false)])?;
    let count = d.count()?;
    if !(24..=256).contains(&count) || !count.is_multiple_of(8) {
        return Err(d.invalid("needs a multiple of 8 from 24 to 256"));
    }
    if d.names.kernel.max_registers.is_none() {
        return Err(error!(
            Invalid,
            "setmaxnreg needs .maxnreg, or .minnctapersm and a block size, for its first count"
        ));
    }
    Ok(WarpgroupOp::SetRegisters { grows, count })
}

fn mma(d: &mut Decoder) -> Result<Wgmma> {
    d.require(&["mma_async"])?;
    let columns = d.take(|modifier| {
        let columns: usize = modifier.strip_prefix("m64n")?.strip_suffix("k16")?.parse().ok()?;
        ((8..=256).contains(&columns) && columns.is_multiple_of(8)).then_some(columns)
    });
    let columns = columns.ok_or_else(|| d.unknown())?;
    d.ty(&[F32])?;
    let input = d.ty(&[F16, Bf16])?;
    d.ty(&[input])?;
    let sums = d.results(columns / 2, F32, Width::Exact)?;
    let mut a = match d.remaining() {
        [Operand::Vector(_), ..] => Left::Registers(d.sources(4, B32, Width::Exact)?),
        _ => Left::Shared(SharedMatrix { descriptor: d.source(B64)?, transposed: false }),
    };
    let descriptor = d.source(B64)?;
    let accumulates = d.predicate()?;
    let negates = switch(d, 1, -1)? != switch(d, 1, -1)?;
    if let Left::Shared(a) = &mut a {
        a.transposed = switch(d, 0, 1)?;
    }
    let b = SharedMatrix { descriptor, transposed: switch(d, 0, 1)? };
    let format = if input == F16 { Format::F16 } else { Format::Bf16 };
    Ok(Wgmma { format, sums, a, b, accumulates, negates })
}

fn switch(d: &mut Decoder, off: i64, on: i64) -> Result<bool> {
    match d.integer()? as i64 {
        value if value == off || value == on => Ok(value == on),
        value => Err(d.invalid(&format!("needs {off} or {on} where it has {value}"))),
    }
}
