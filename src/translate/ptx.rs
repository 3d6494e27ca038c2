//! PTX. Each kernel goes through LLVM in a module of its own, so that all cores can work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Write;

use melior::ir::Module;
use tosac_runtime::manifest::Manifest;

use super::RunStage;
use crate::error::{Error, Result};
use crate::mlir::{Attr, Builder, Op};
use crate::session::Session;

pub const FILE: &str = "kernels.ptx";

/// Leaves nothing but a `builtin.module` for each kernel, with what the kernel uses.
pub fn split_kernels<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let (old, b) = (module.children(), Builder::at_end(session.context, module.blocks()[0]));
    for container in module.children_named("gpu.module") {
        let symbols: HashMap<String, Op> =
            container.children().into_iter().map(|op| (op.symbol(), op)).collect();
        for kernel in container.children_named("gpu.func") {
            let b = b.inside(b.op("builtin.module").block(&[]).finish(), 0);
            let own = b.op("gpu.module").attr("sym_name", b.string(&container.symbol()));
            let own = own.block(&[]).finish().blocks()[0];
            let (mut pending, mut copied) = (vec![kernel], BTreeSet::new());
            while let Some(op) = pending.pop() {
                op.copy_to(own);
                let uses = op.descendants().into_iter();
                let names = uses.filter_map(|op| op.attr("callee").or(op.attr("name")));
                let new = names.filter_map(Attr::string).filter(|name| copied.insert(name.clone()));
                pending.extend(new.filter_map(|name| symbols.get(&name)));
            }
        }
    }
    module.remove_attr("gpu.container_module");
    old.into_iter().for_each(Op::erase);
    Ok(())
}

pub fn write<'c>(
    session: &Session<'c>,
    module: &mut Module<'c>,
    manifest: &Manifest,
    run_stage: RunStage,
) -> Result<BTreeMap<String, Vec<u8>>> {
    // Only upstream's passes are nested, so only they run on other threads.
    session.context.enable_multi_threading(manifest.kernels.len() > 1);
    let outcome = run_stage(session, module, "ptx");
    session.context.enable_multi_threading(false);
    outcome?;

    let (mut text, mut declared) = (summary(manifest), HashSet::new());
    for (number, part) in Op::of(module).children().into_iter().enumerate() {
        let binary = part.children_named("gpu.binary").pop();
        let ptx = binary.and_then(|binary| binary.attr("objects")?.list()?.pop()?.gpu_object());
        let ptx = ptx.ok_or_else(|| Error::internal("the PTX pipeline gave no code"))?;
        let body = ptx.split_once(".address_size 64\n").filter(|_| number > 0);
        for line in body.map_or(&*ptx, |(_, body)| body).trim_end_matches('\0').lines() {
            if !line.starts_with(".extern") || declared.insert(line.to_owned()) {
                text.extend([line, "\n"]);
            }
        }
    }
    if manifest.kernels.is_empty() {
        let (isa, arch) = (session.machine.isa_version, &session.machine.arch);
        let _ =
            write!(text, ".version {}.{}\n.target {arch}\n.address_size 64\n", isa / 10, isa % 10);
    }
    Ok(BTreeMap::from([(FILE.to_owned(), text.into_bytes())]))
}

/// A comment that says what each kernel is and how to launch it.
fn summary(manifest: &Manifest) -> String {
    let mut text = format!("// Compiled by tosac for {}.\n", manifest.arch);
    for kernel in &manifest.kernels {
        let (name, threads, shared) = (&kernel.name, kernel.workgroup_size[0], kernel.shared_bytes);
        let _ = writeln!(
            text,
            "// {name}: {}; {threads} threads, {shared} bytes of dynamic shared memory",
            kernel.schedule
        );
    }
    text
}
