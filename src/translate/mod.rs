//! The translate stage: kernels to the target's code, and the host function to a manifest.

mod c_family;
mod link;
mod manifest;
mod math;
mod pointers;
mod ptx;
mod shared_memory;
mod spirv;
mod tensor_maps;
mod web;

use melior::ir::Module;
use tosac_runtime::Bundle;

use crate::error::{Error, Result};
use crate::mlir::Op;
use crate::options::Target;
use crate::session::Session;

pub use math::link_math;
pub use pointers::fix_lengths;
pub use ptx::split_kernels;
pub use shared_memory::place_shared_memory;
pub use tensor_maps::pass_tensor_maps;

/// Runs one of the pipelines by name. They are made of this stage's passes, among others.
type RunStage = for<'c> fn(&Session<'c>, &mut Module<'c>, &str) -> Result<()>;

/// Makes the bundle of a module in the GPU dialect. The `others` are those of further entries.
pub fn bundle<'c>(
    session: &Session<'c>,
    module: &mut Module<'c>,
    others: &[Module<'c>],
    run_stage: RunStage,
) -> Result<Bundle> {
    let language = c_family::Language::of(session.options.target);
    let file = language.map_or(ptx::FILE.into(), c_family::Language::kernel_file);
    let (mut manifest, weights) = link::link(session, module, others, &file)?;
    let code = match language {
        Some(language) => {
            shared_memory::check_limit(session, Op::of(module))?;
            c_family::write(
                language,
                session.machine.subgroup_size,
                Op::of(module),
                &manifest,
                &weights,
            )?
        }
        None if session.machine.profile.is_some() => {
            run_stage(session, module, "spirv")?;
            let mut files = spirv::write(session, Op::of(module), &mut manifest)?;
            if session.options.target == Target::Wgsl {
                web::complete(&mut manifest, &weights, &mut files)?;
            }
            files
        }
        None => ptx::write(session, module, &manifest, run_stage)?,
    };
    Bundle::new(manifest, code, weights).map_err(|error| Error::internal(error.to_string()))
}
