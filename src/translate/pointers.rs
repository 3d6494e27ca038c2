//! MLIR passes a memref as a bare pointer only if its length is fixed. No kernel asks a memref for
//! its length, so a dynamic one is given the greatest that a tensor can have.

use melior::ir::Type;
use tosac_text::limits::MAX_ELEMENTS;

use super::shared_memory::kernels;
use crate::error::Result;
use crate::mlir::{Builder, Memref, Op};
use crate::session::Session;

pub fn fix_lengths<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let longest = |ty: Type| {
        let is_dynamic = Memref::describe(ty, || None).is_none();
        Memref::describe(ty, || Some(MAX_ELEMENTS.into())).filter(|_| is_dynamic)
    };
    for kernel in kernels(module) {
        let (b, args) = (Builder::before(session.context, kernel), kernel.blocks()[0].args());
        for arg in &args {
            longest(arg.ty()).into_iter().for_each(|ty| arg.set_type(b.ty(ty)));
        }
        let types: Vec<Type> = args.iter().map(|arg| arg.ty()).collect();
        kernel.set_attr("function_type", b.function_type(&types, &[]));
    }
    let host = module.children_named("func.func").into_iter().flat_map(Op::descendants);
    for operand in
        host.filter(|op| op.is("gpu.launch_func")).flat_map(Op::operands).collect::<Vec<_>>()
    {
        if let Some((ty, view)) = longest(operand.ty()).zip(operand.defining_op())
            && view.is("memref.view")
        {
            let fixed = Builder::before(session.context, view).op("memref.view");
            operand.replace_with(fixed.operands(&view.operands()[..2]).value(ty));
        }
    }
    Ok(())
}
