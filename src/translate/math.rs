//! Replaces math functions by calls into `mlir/math.mlir`, so that the code needs no vendor library.

use std::collections::{BTreeSet, HashMap};

use melior::ir::Module;

use crate::error::{Error, Result};
use crate::mlir::{Attr, Builder, Op};
use crate::session::Session;

const LIBRARY: &str = include_str!("../../mlir/math.mlir");

/// A target's functions replace the library's of the same names.
const PTX_PRIMITIVES: &str = include_str!("../../mlir/ptx-primitives.mlir");
const SPIRV_PRIMITIVES: &str = include_str!("../../mlir/spirv-primitives.mlir");

const FUNCTIONS: [&str; 7] = ["exp", "log", "powf", "tanh", "erf", "sin", "cos"];

/// Each is an instruction or a few. `convert-gpu-to-nvvm` would call CUDA's libdevice for them, and
/// refuses the LLVM dialect's own operations for them too.
const INTRINSICS: [(&str, &str); 9] = [
    ("math.absf", "llvm.fabs"),
    ("math.ceil", "llvm.ceil"),
    ("math.copysign", "llvm.copysign"),
    ("math.floor", "llvm.floor"),
    ("math.fma", "llvm.fma"),
    ("math.roundeven", "llvm.roundeven"),
    ("math.sqrt", "llvm.sqrt"),
    ("arith.maxnumf", "llvm.maxnum"),
    ("arith.minnumf", "llvm.minnum"),
];

pub fn link_math<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    for container in module.children_named("gpu.module") {
        if session.machine.profile.is_some() {
            link_library(session, container, SPIRV_PRIMITIVES)?;
            continue;
        }
        link_library(session, container, PTX_PRIMITIVES)?;
        for op in container.descendants() {
            if let Some((_, intrinsic)) = INTRINSICS.iter().find(|(name, _)| op.is(name)) {
                let b = Builder::before(session.context, op);
                let call = (b.op("llvm.call_intrinsic").operand_groups(&[&op.operands(), &[]]))
                    .attr("intrin", b.string(intrinsic))
                    .attr("op_bundle_sizes", b.i32_array(&[]))
                    .results(&[op.result().ty()]);
                op.result().replace_with(call.finish().result());
                op.erase();
            }
        }
    }
    Ok(())
}

fn link_library<'c>(session: &Session<'c>, container: Op<'c>, primitives: &str) -> Result<()> {
    let mut wanted = Vec::new();
    for op in container.descendants() {
        let name = match op.name().strip_prefix("math.") {
            Some("exp2") if primitives == PTX_PRIMITIVES => Some("tosac_approx_exp2".into()),
            Some(name) if FUNCTIONS.contains(&name) => {
                Some(format!("tosac_{name}_{}", op.result().ty()))
            }
            _ => None,
        };
        if let Some(name) = name {
            let (b, ty) = (Builder::before(session.context, op), op.result().ty());
            let call = b
                .op("func.call")
                .attr("callee", b.symbol(&name))
                .operands(&op.operands())
                .results(&[ty])
                .finish();
            wanted.push((name, op.place()));
            op.result().replace_with(call.result());
            op.erase();
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }

    let files = [LIBRARY, primitives]
        .map(|text| Module::parse(session.context, text).expect("the math library parses"));
    let functions = files.iter().flat_map(|file| Op::of(file).children());
    let functions = functions.filter(|function| !function.children().is_empty());
    let library: HashMap<String, Op> =
        functions.map(|function| (function.symbol(), function)).collect();
    let (b, mut linked) =
        (Builder::at_end(session.context, container.blocks()[0]), BTreeSet::new());
    while let Some((name, place)) = wanted.pop() {
        if !linked.insert(name.clone()) {
            continue;
        }
        let function = library
            .get(&name)
            .ok_or_else(|| Error::unsupported(format!("the math function {name}")).or_at(place))?;
        let callees = function
            .descendants()
            .into_iter()
            .filter_map(|op| op.attr("callee").and_then(Attr::string));
        wanted.extend(callees.map(|callee| (callee, None)));
        function.set_attr("llvm.linkage", b.keyword("#llvm.linkage<internal>"));
        function.set_attr("passthrough", b.list(&[b.string("alwaysinline")]));
        function.copy_to(b.block());
    }
    Ok(())
}
