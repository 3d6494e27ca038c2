//! Lays a kernel's shared buffers out in one block, whose size the launch gives. CUDA allows more
//! than 48 KiB only that way, and buffers that are not live together can overlap.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::generate::Arena;
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::mlir::{Builder, Memref, Op};
use crate::session::Session;

/// A whole line of banks, so that generators know which bank an element is in.
const ALIGNMENT: i64 = 128;

/// A global with no size and no value, which PTX calls `.extern .shared`. The one that
/// `gpu.dynamic_shared_memory` makes in MLIR 22 is internal, and so gets a fixed size of one byte.
const BLOCK: &str = "tosac_shared";
const BLOCK_TYPE: Memref =
    Memref { element: Element::I8, width: 1, length: Size::Fixed(0), shared: true };

pub fn kernels(module: Op) -> Vec<Op> {
    module
        .children_named("gpu.module")
        .into_iter()
        .flat_map(|inner| inner.children_named("gpu.func"))
        .collect()
}

/// Each shared buffer with its type and offset, and the bytes needed in all.
pub fn layout(kernel: Op) -> (Vec<(Op, Memref, i64)>, i64) {
    let (mut arena, mut offsets, mut placed) = (Arena::new(ALIGNMENT), HashMap::new(), Vec::new());
    for op in kernel.children() {
        if op.is("memref.alloc")
            && let Some(ty) = Memref::describe(op.result().ty(), || None).filter(|ty| ty.shared)
        {
            let offset = arena.take(ty.bytes().fixed());
            offsets.insert(op.result(), offset);
            placed.push((op, ty, offset));
        } else if op.is("memref.dealloc")
            && let Some(&offset) = offsets.get(&op.operand(0))
        {
            arena.give_back(offset);
        }
    }
    (placed, arena.size)
}

pub fn check_bytes(session: &Session, bytes: i64) -> Result<()> {
    let (arch, machine) = (&session.machine.arch, &session.machine);
    let tuned = machine.own_shared_bytes.filter(|_| !session.options.tuning.is_empty());
    let limit = tuned.unwrap_or(machine.max_shared_bytes);
    let message = format!("a kernel needs {bytes} bytes of shared memory, and {arch} has {limit}");
    if bytes > limit { Err(Error::over_limit(message)) } else { Ok(()) }
}

pub fn check_limit(session: &Session, module: Op) -> Result<()> {
    kernels(module).into_iter().try_for_each(|kernel| {
        check_bytes(session, layout(kernel).1).map_err(|error| error.or_at(kernel.place()))
    })
}

pub fn place_shared_memory<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    check_limit(session, module)?;
    if let Some(&first) = kernels(module).iter().find(|&&kernel| layout(kernel).1 > 0) {
        let b = Builder::before(session.context, first);
        // A swizzle repeats after eight lines of banks.
        let alignment = if session.machine.has_tma { 8 * ALIGNMENT } else { ALIGNMENT };
        (b.op("memref.global").attr("sym_name", b.string(BLOCK)))
            .attr("type", b.type_attr(b.ty(BLOCK_TYPE)))
            .attr("alignment", b.int(Element::I64, alignment))
            .finish();
    }
    for kernel in kernels(module) {
        let (placed, _) = layout(kernel);
        let Some((first, ..)) = placed.first() else { continue };
        let b = Builder::before(session.context, *first);
        let block = b.op("memref.get_global").attr("name", b.symbol(BLOCK)).value(BLOCK_TYPE);
        kernel.children_named("memref.dealloc").into_iter().for_each(Op::erase);
        for (op, ty, offset) in placed {
            let b = Builder::before(session.context, op);
            op.result()
                .replace_with(b.op("memref.view").operands(&[block, b.index(offset)]).value(ty));
            op.erase();
        }
    }
    Ok(())
}
