//! Makes a kernel's tensor maps its first arguments. A `gpu.func` cannot have such arguments, so
//! this waits for the LLVM dialect.

use melior::dialect::llvm::r#type::{function, void};

use crate::error::Result;
use crate::generate::{TENSOR_MAP, TENSOR_MAPS};
use crate::graph::scalar::Element;
use crate::mlir::{Attr, Builder, Op};
use crate::session::Session;

pub fn pass_tensor_maps<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let containers = module.children().into_iter().flat_map(Op::children);
    for kernel in containers.flat_map(Op::children).filter(|op| op.attr(TENSOR_MAPS).is_some()) {
        let (b, block) = (Builder::before(session.context, kernel), kernel.blocks()[0]);
        let by_value = b.dictionary(&[
            ("llvm.align", b.int(Element::I64, 64)),
            ("llvm.byval", b.keyword("!llvm.array<128 x i8>")),
            ("nvvm.grid_constant", b.unit()),
        ]);
        let mut maps = kernel.children();
        maps.retain(|op| op.attr(TENSOR_MAP).is_some());
        let mut attributes = vec![by_value; maps.len()];
        attributes.extend(kernel.get("arg_attrs", Attr::list)?.into_iter().map(|each| each.0));
        for (position, map) in maps.into_iter().enumerate() {
            map.result().replace_with(block.insert_arg(position, map.result().ty()));
            map.erase();
        }
        let types: Vec<_> = block.args().iter().map(|arg| arg.ty()).collect();
        kernel
            .set_attr("function_type", b.type_attr(function(void(session.context), &types, false)));
        kernel.set_attr("arg_attrs", b.list(&attributes));
    }
    Ok(())
}
