//! The translate stage: kernels to the target's code, and the host function to a manifest.

mod manifest;
mod math;
mod pointers;
mod shared_memory;
mod source;
mod spirv;

use std::collections::BTreeMap;
use std::fmt::Write;

use melior::ir::Module;
use tosac_runtime::Bundle;
use tosac_runtime::manifest::Manifest;

use crate::error::{Error, Result};
use crate::mlir::Op;
use crate::pipeline::run_stage;
use crate::session::Session;

pub use math::link_math;
pub use pointers::fix_lengths;
pub use shared_memory::place_shared_memory;

const PTX_FILE: &str = "kernels.ptx";

/// Makes the bundle of a module in the GPU dialect.
pub fn bundle<'c>(session: &Session<'c>, module: &mut Module<'c>) -> Result<Bundle> {
    let language = source::Language::of(session.options.target);
    let file = language.map_or(PTX_FILE.into(), source::Language::kernel_file);
    let (mut manifest, weights) = manifest::read(session, Op::of(module), &file)?;
    let code = match language {
        Some(language) => {
            shared_memory::check_limit(session, Op::of(module))?;
            source::write(language, Op::of(module), &manifest, &weights)?
        }
        None if session.machine.profile.is_some() => {
            run_stage(session, module, "spirv")?;
            spirv::write(session, Op::of(module), &mut manifest)?
        }
        None => ptx(session, module, &manifest)?,
    };
    Bundle::new(manifest, code, weights).map_err(|error| Error::internal(error.to_string()))
}

fn ptx<'c>(
    session: &Session<'c>,
    module: &mut Module<'c>,
    manifest: &Manifest,
) -> Result<BTreeMap<String, Vec<u8>>> {
    run_stage(session, module, "ptx")?;
    let binary = Op::of(module).children_named("gpu.binary").pop();
    let ptx = binary.and_then(|binary| binary.attr("objects")?.list()?.pop()?.gpu_object());
    let ptx = ptx.ok_or_else(|| Error::internal("the PTX pipeline gave no code"))?;
    let text = summary(manifest) + ptx.trim_end_matches('\0');
    Ok(BTreeMap::from([(PTX_FILE.to_owned(), text.into_bytes())]))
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
