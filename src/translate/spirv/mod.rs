//! SPIR-V for Vulkan, a module for each kernel, and the shading languages that naga makes of it.
//! MLIR's own conversion cannot express subgroups of any size, tensors read at several widths, device
//! addresses or specialization constants.

mod arguments;
mod buffers;
mod code;
mod constants;
mod floats;
mod integers;
mod kernel;
mod module;
mod pairs;
mod scalars;
mod shared;
mod text;
mod threads;

use std::collections::BTreeMap;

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
    let file = |(op, entry): (Op<'c>, &mut Kernel)| -> Result<(String, Vec<u8>)> {
        let words = kernel::write(&session.machine, op, entry, &constants, &library)?;
        check_bytes(session, entry.shared_bytes.into())?;
        let (extension, code) = match (target, &mut entry.shader) {
            (Target::Spirv, _) | (_, None) => {
                ("spv", words.into_iter().flat_map(u32::to_le_bytes).collect())
            }
            (_, Some(shader)) => {
                let text = text::translate(target, &words, shader)?;
                let extension = if target == Target::Glsl { "comp" } else { target.name() };
                (
                    extension,
                    format!("// {}: {}. Compiled by tosac.\n{text}", entry.name, entry.schedule)
                        .into_bytes(),
                )
            }
        };
        entry.file = format!("{}.{extension}", entry.name);
        Ok((entry.file.clone(), code))
    };
    let each = kernels(module).into_iter().zip(&mut manifest.kernels);
    each.map(|(op, entry)| file((op, entry)).map_err(|error| error.or_at(op.place()))).collect()
}
