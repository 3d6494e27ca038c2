//! The translate stage: kernels to the target's code, and the host function to a manifest.

mod manifest;
mod math;
mod pointers;
mod ptx;
mod shared_memory;
mod source;
mod spirv;
mod tensor_maps;

use melior::ir::Module;
use tosac_runtime::Bundle;

use crate::error::{Error, Result};
use crate::mlir::Op;
use crate::pipeline::run_stage;
use crate::session::Session;

pub use math::link_math;
pub use pointers::fix_lengths;
pub use ptx::split_kernels;
pub use shared_memory::place_shared_memory;
pub use tensor_maps::pass_tensor_maps;

/// Makes the bundle of a module in the GPU dialect.
pub fn bundle<'c>(session: &Session<'c>, module: &mut Module<'c>) -> Result<Bundle> {
    let language = source::Language::of(session.options.target);
    let file = language.map_or(ptx::FILE.into(), source::Language::kernel_file);
    let (mut manifest, weights) = manifest::read(session, Op::of(module), &file)?;
    let code = match language {
        Some(language) => {
            shared_memory::check_limit(session, Op::of(module))?;
            source::write(
                language,
                session.machine.subgroup_size,
                Op::of(module),
                &manifest,
                &weights,
            )?
        }
        None if session.machine.profile.is_some() => {
            run_stage(session, module, "spirv")?;
            spirv::write(session, Op::of(module), &mut manifest)?
        }
        None => ptx::write(session, module, &manifest)?,
    };
    Bundle::new(manifest, code, weights).map_err(|error| Error::internal(error.to_string()))
}
