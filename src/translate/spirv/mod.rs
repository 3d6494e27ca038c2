//! SPIR-V for Vulkan, a module for each kernel, and the shading languages that naga makes of it.
//! MLIR's own conversion cannot express subgroups of any size, tensors read at several widths, device
//! addresses or specialization constants.

mod arguments;
mod buffers;
mod code;
mod constants;
mod division;
mod floats;
mod integers;
mod kernel;
mod module;
mod pairs;
mod scalars;
mod shared;
mod text;
mod threads;

use std::collections::{BTreeMap, HashSet};

use tosac_runtime::manifest::{Kernel, Manifest};

use super::shared_memory::{check_bytes, kernels};
use crate::error::Result;
use crate::mlir::Op;
use crate::options::Target;
use crate::session::Session;

/// The code files, by name. The kernels in `manifest` get their files and what a shader needs.
pub fn write<'c>(
    session: &Session<'c>,
    module: Op<'c>,
    manifest: &mut Manifest,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let (target, constants) = (session.options.target, constants::dimensions(session, manifest)?);
    let functions = module
        .children_named("gpu.module")
        .into_iter()
        .flat_map(|inner| inner.children_named("func.func"));
    let library = functions.map(|function| (function.symbol(), function)).collect();
    let has_addresses = session.machine.profile.is_some_and(|profile| !profile.is_portable);
    let mut files = BTreeMap::new();
    let mut add = |op: Op<'c>, entry: &mut Kernel, beside: HashSet<usize>| -> Result<()> {
        let write = |entry: &mut Kernel, dynamic_is_big| {
            let beside_written =
                if target == Target::Spirv { HashSet::new() } else { beside.clone() };
            let interface = arguments::Interface { dynamic_is_big, beside_written };
            kernel::write(&session.machine, op, entry, &constants, &library, &interface)
        };
        let is_dynamic = entry.bindings.iter().any(|binding| binding.bytes.as_fixed().is_none());
        let addressed = (has_addresses && is_dynamic).then(|| write(&mut entry.clone(), true));
        let words = write(entry, false)?;
        check_bytes(session, entry.shared_bytes.into())?;
        let (name, Some(shader)) = (&entry.name, &mut entry.shader) else { return Ok(()) };
        if let Some(words) = addressed.transpose()? {
            let file = shader.addressed_file.insert(format!("{name}.addressed.spv"));
            files.insert(file.clone(), bytes(&words));
        }
        let (extension, code) = if target == Target::Spirv {
            ("spv", bytes(&words))
        } else {
            let text = text::translate(target, &words, shader)?;
            let text = format!("// {name}: {}. Compiled by tosac.\n{text}", entry.schedule);
            (if target == Target::Glsl { "comp" } else { target.name() }, text.into_bytes())
        };
        entry.file = format!("{name}.{extension}");
        files.insert(entry.file.clone(), code);
        Ok(())
    };
    let beside = arguments::beside_written(manifest);
    for ((op, entry), beside) in kernels(module).into_iter().zip(&mut manifest.kernels).zip(beside)
    {
        add(op, entry, beside).map_err(|error| error.or_at(op.place()))?;
    }
    Ok(files)
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
