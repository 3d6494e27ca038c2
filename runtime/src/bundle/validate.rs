//! What must hold of a bundle. The executor relies on it and checks none of it again.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Bundle, MANIFEST_FILE, WEIGHTS_FILE, invalid, require};
use crate::Error;
use crate::manifest::{Access, BUFFER_ALIGNMENT, Buffer, FORMAT_VERSION, Kernel, Operand, Step};

/// A loop costs three levels of JSON, and the reader stops at 128.
const MAX_NESTING: usize = 32;

pub(super) fn bundle(bundle: &Bundle) -> Result<(), Error> {
    let manifest = &bundle.manifest;
    format_version(manifest.format_version)?;
    bundle.code.keys().try_for_each(|name| file_name(name))?;
    weight_names(&manifest.weights)?;
    let (named, given) = (manifest.weights.len(), bundle.weights.len());
    require!(named == given, "the manifest names {named} weights, but there are {given}");
    for ty in manifest.inputs.iter().chain(&manifest.outputs) {
        require!(ty.bytes().is_some(), "the size of {ty} overflows");
    }
    for (index, state) in manifest.state.iter().enumerate() {
        let fits =
            |weight| buffer_bytes(bundle, Buffer::Weight(weight)) == Some(state.bytes.value());
        require!(
            state.initial.is_none_or(fits),
            "variable {index} starts as no weight of its size"
        );
    }
    for Kernel { name, file, workgroup_size, .. } in &manifest.kernels {
        require!(!name.is_empty() && !name.contains('\0'), "{name:?} cannot name a kernel");
        require!(bundle.code.contains_key(file), "kernel {name} is in {file:?}, which is missing");
        require!(!workgroup_size.contains(&0), "kernel {name} has an empty workgroup");
    }
    steps(bundle, &manifest.program, 0)
}

pub(super) fn format_version(version: u32) -> Result<(), Error> {
    require!(
        version == FORMAT_VERSION,
        "its format is version {version}, and this tosac reads version {FORMAT_VERSION}"
    );
    Ok(())
}

/// A code file's name must not lead out of the folder on any system, nor clash with the other files.
pub(super) fn file_name(name: &str) -> Result<(), Error> {
    let plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let taken = [MANIFEST_FILE, WEIGHTS_FILE].iter().any(|own| own.eq_ignore_ascii_case(name));
    require!(
        !name.is_empty() && !name.starts_with('.') && name.chars().all(plain) && !taken,
        "{name:?} cannot name a code file"
    );
    Ok(())
}

pub(super) fn weight_names(names: &[String]) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    for name in names {
        // safetensors keeps this key for itself.
        require!(name != "__metadata__", "{name:?} cannot name a weight");
        require!(seen.insert(name), "two weights are named {name:?}");
    }
    Ok(())
}

fn steps(bundle: &Bundle, program: &[Step], depth: usize) -> Result<(), Error> {
    require!(depth <= MAX_NESTING, "loops and branches nest more than {MAX_NESTING} deep");
    for step in program {
        match step {
            Step::Launch { kernel, grid, operands } => {
                let Some(kernel) = bundle.manifest.kernels.get(*kernel) else {
                    return Err(invalid(format!("there is no kernel {kernel} to launch")));
                };
                let fits = grid.iter().all(|size| u32::try_from(size.value()).is_ok());
                require!(fits, "the grid of {} does not fit in 32 bits", kernel.name);
                launch(bundle, kernel, operands)?;
            }
            Step::Copy { from, to, bytes } => {
                copy(bundle, from, to, bytes.value()).map_err(|error| error.context("a copy"))?;
            }
            Step::While { before: first, condition, body: second }
            | Step::If { condition, then: first, otherwise: second } => {
                range(bundle, condition, 1, 1, Access::Read)
                    .map_err(|error| error.context("a condition"))?;
                steps(bundle, first, depth + 1)?;
                steps(bundle, second, depth + 1)?;
            }
        }
    }
    Ok(())
}

fn launch(bundle: &Bundle, kernel: &Kernel, operands: &[Operand]) -> Result<(), Error> {
    let (name, taken, given) = (&kernel.name, kernel.bindings.len(), operands.len());
    require!(taken == given, "{name} has {taken} bindings, but is launched with {given} operands");
    for (index, (operand, binding)) in operands.iter().zip(&kernel.bindings).enumerate() {
        let alignment = binding.element.bytes() as u64;
        range(bundle, operand, binding.bytes.value(), alignment, binding.access)
            .map_err(|error| error.context(format!("operand {index} of {name}")))?;
    }
    Ok(())
}

fn copy(bundle: &Bundle, from: &Operand, to: &Operand, bytes: u64) -> Result<(), Error> {
    let read = range(bundle, from, bytes, 1, Access::Read)?;
    let written = range(bundle, to, bytes, 1, Access::Write)?;
    let apart = from.buffer != to.buffer || read.end <= written.start || written.end <= read.start;
    require!(apart, "bytes {read:?} and {written:?} of {} overlap", to.buffer);
    Ok(())
}

/// The bytes of its buffer that an operand covers.
fn range(
    bundle: &Bundle,
    operand: &Operand,
    bytes: u64,
    alignment: u64,
    access: Access,
) -> Result<Range<u64>, Error> {
    let (buffer, start) = (operand.buffer, operand.offset.value());
    let size =
        buffer_bytes(bundle, buffer).ok_or_else(|| invalid(format!("there is no {buffer}")))?;
    let writable = matches!(buffer, Buffer::Output(_) | Buffer::State(_) | Buffer::Workspace);
    require!(writable || access == Access::Read, "{buffer} must not be written");
    let alignment = if buffer == Buffer::Workspace { BUFFER_ALIGNMENT } else { alignment };
    require!(
        start.is_multiple_of(alignment),
        "offset {start} in {buffer} is not a multiple of {alignment}"
    );
    require!(
        start <= size && bytes <= size - start,
        "{bytes} bytes at offset {start} reach past the {size} bytes of {buffer}"
    );
    Ok(start..start + bytes)
}

fn buffer_bytes(bundle: &Bundle, buffer: Buffer) -> Option<u64> {
    match buffer {
        Buffer::Input(index) => bundle.manifest.inputs.get(index)?.bytes(),
        Buffer::Output(index) => bundle.manifest.outputs.get(index)?.bytes(),
        Buffer::Weight(index) => Some(bundle.weights.get(index)?.bytes().len() as u64),
        Buffer::State(index) => Some(bundle.manifest.state.get(index)?.bytes.value()),
        Buffer::Workspace => Some(bundle.manifest.workspace_bytes.value()),
    }
}
