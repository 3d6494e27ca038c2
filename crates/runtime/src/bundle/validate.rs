//! What must hold of a bundle. The executor relies on it and checks none of it again.
//!
//! Dynamic sizes pass here. They are checked by the same code once a call has fixed them.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Bundle, MANIFEST_FILE, WEIGHTS_FILE, invalid, require};
use crate::device::tensor_map::FixedMap;
use crate::manifest::{
    Access, BUFFER_ALIGNMENT, Buffer, Condition, FORMAT_VERSION, Kernel, LoopKind, Operand, Size,
    Step,
};
use crate::{ElementType, Error, Manifest};

/// A loop costs three levels of JSON, and the reader stops at 128.
const MAX_NESTING: usize = 32;

pub(super) fn bundle(bundle: &Bundle) -> Result<(), Error> {
    let manifest = &bundle.manifest;
    format_version(manifest.format_version)?;
    bundle.code.keys().try_for_each(|name| file_name(name))?;
    weight_names(&manifest.weights)?;
    let (named, given) = (manifest.weights.len(), bundle.weights.len());
    require!(named == given, "the manifest names {named} weights, but there are {given}");
    let spares: Vec<Kernel> = manifest.kernels.iter().filter_map(Kernel::with_addresses).collect();
    for Kernel { name, file, workgroup_size, .. } in manifest.kernels.iter().chain(&spares) {
        require!(!name.is_empty() && !name.contains('\0'), "{name:?} cannot name a kernel");
        require!(bundle.code.contains_key(file), "kernel {name} is in {file:?}, which is missing");
        require!(!workgroup_size.contains(&0), "kernel {name} has an empty workgroup");
    }
    super::shaders::check(manifest)?;
    let weights: Vec<u64> =
        bundle.weights.iter().map(|weight| weight.bytes().len() as u64).collect();
    if manifest.other_entries.is_empty() {
        return entry(manifest, &weights);
    }
    let (mut names, mut taken) = (BTreeSet::new(), vec![false; manifest.kernels.len()]);
    for own in manifest.each_entry() {
        let name = &own.entry;
        require!(names.insert(name.clone()), "two entries are called @{name}");
        entry(&own, &weights).map_err(|error| error.context(format!("@{name}")))?;
        // A device keeps each kernel ready for the sizes of one entry's last call.
        for (index, _) in own.launched_kernels().into_iter().enumerate().filter(|it| it.1) {
            let was_taken = std::mem::replace(&mut taken[index], true);
            require!(!was_taken, "two entries launch kernel {}", own.kernels[index].name);
        }
    }
    for name in manifest.state.iter().filter_map(|variable| variable.entry.as_ref()) {
        require!(names.contains(name), "a variable belongs to @{name}, which is no entry");
    }
    Ok(())
}

fn entry(manifest: &Manifest, weights: &[u64]) -> Result<(), Error> {
    memory(manifest, weights)?;
    if manifest.is_dynamic() {
        return Ok(());
    }
    let shapes: Vec<_> = manifest.inputs.iter().filter_map(|ty| ty.dimensions()).collect();
    memory(&manifest.for_shapes(&shapes)?, weights)
}

/// Checks that the host program stays inside its buffers. `weights` has the size of each.
pub(crate) fn memory(manifest: &Manifest, weights: &[u64]) -> Result<(), Error> {
    for ty in manifest.inputs.iter().chain(&manifest.outputs) {
        require!(ty.dimensions().is_none() || ty.bytes().is_some(), "the size of {ty} overflows");
    }
    for (index, state) in manifest.state.iter().enumerate() {
        let bytes = state.bytes.as_fixed();
        require!(bytes.is_some(), "variable {index} has no fixed size");
        require!(
            state.assertions.is_empty() || bytes == Some(4),
            "variable {index} has assertions, but is no i32"
        );
        require!(
            state.initial.is_none_or(|weight| weights.get(weight).copied() == bytes),
            "variable {index} starts as no weight of its size"
        );
    }
    for (kernel, is_launched) in manifest.kernels.iter().zip(manifest.launched_kernels()) {
        require!(
            kernel.tensor_maps.is_empty() || ["ptx", "cuda"].contains(&manifest.target.as_str()),
            "kernel {} has tensor maps, but is not PTX or CUDA",
            kernel.name
        );
        if is_launched && !manifest.is_dynamic() {
            FixedMap::all(kernel)?;
        }
    }
    Memory { manifest, weights }.steps(&manifest.program, 0)
}

pub(super) fn format_version(version: u32) -> Result<(), Error> {
    require!(
        version <= FORMAT_VERSION,
        "its format is version {version}, which is newer than this tosac's version \
         {FORMAT_VERSION}; update tosac, or compile the program again"
    );
    require!(version > 0, "its format is version 0, and the first is version 1");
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

struct Memory<'a> {
    manifest: &'a Manifest,
    weights: &'a [u64],
}

impl Memory<'_> {
    fn steps(&self, program: &[Step], depth: usize) -> Result<(), Error> {
        require!(depth <= MAX_NESTING, "loops and branches nest more than {MAX_NESTING} deep");
        for step in program {
            if let Step::While { before, body, kind: LoopKind::RunsAhead, .. } = step {
                let waits = Step::all(before).chain(Step::all(body)).any(Step::waits);
                require!(!waits, "a loop that runs ahead has a step that the host waits for");
            }
            match step {
                Step::Launch { kernel, grid, operands } => {
                    let Some(kernel) = self.manifest.kernels.get(*kernel) else {
                        return Err(invalid(format!("there is no kernel {kernel} to launch")));
                    };
                    let fits = grid.iter().filter_map(Size::as_fixed).all(|n| n <= u32::MAX.into());
                    require!(fits, "the grid of {} does not fit in 32 bits", kernel.name);
                    self.launch(kernel, operands)?;
                }
                Step::Copy { from, to, bytes } => {
                    self.copy(from, to, bytes).map_err(|error| error.context("a copy"))?;
                }
                Step::Read { from, element, .. } => self.scalar(from, *element)?,
                Step::While { before: first, condition, body: second, .. }
                | Step::If { condition, then: first, otherwise: second } => {
                    if let Condition::Flag(flag) = condition {
                        self.scalar(flag, ElementType::I1)?;
                    }
                    self.steps(first, depth + 1)?;
                    self.steps(second, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn scalar(&self, from: &Operand, element: ElementType) -> Result<(), Error> {
        let range = self.range(from, &Size::Fixed(element.bytes() as u64), 1, Access::Read);
        range.map(drop).map_err(|error| error.context("a condition"))
    }

    fn launch(&self, kernel: &Kernel, operands: &[Operand]) -> Result<(), Error> {
        let (name, taken, given) = (&kernel.name, kernel.bindings.len(), operands.len());
        require!(
            taken == given,
            "{name} has {taken} bindings, but is launched with {given} operands"
        );
        for (index, (operand, binding)) in operands.iter().zip(&kernel.bindings).enumerate() {
            self.range(operand, &binding.bytes, binding.element.bytes() as u64, binding.access)
                .map_err(|error| error.context(format!("operand {index} of {name}")))?;
        }
        Ok(())
    }

    fn copy(&self, from: &Operand, to: &Operand, bytes: &Size) -> Result<(), Error> {
        let read = self.range(from, bytes, 1, Access::Read)?;
        let Some((read, written)) = read.zip(self.range(to, bytes, 1, Access::Write)?) else {
            return Ok(());
        };
        let apart =
            from.buffer != to.buffer || read.end <= written.start || written.end <= read.start;
        require!(apart, "bytes {read:?} and {written:?} of {} overlap", to.buffer);
        Ok(())
    }

    /// The bytes of its buffer that an operand covers, unless that is dynamic.
    fn range(
        &self,
        operand: &Operand,
        bytes: &Size,
        alignment: u64,
        access: Access,
    ) -> Result<Option<Range<u64>>, Error> {
        let buffer = operand.buffer;
        let size = self.bytes(buffer).ok_or_else(|| invalid(format!("there is no {buffer}")))?;
        let writable = matches!(buffer, Buffer::Output(_) | Buffer::State(_) | Buffer::Workspace);
        require!(writable || access == Access::Read, "{buffer} must not be written");
        let (Some(start), Some(bytes), Some(size)) =
            (operand.offset.as_fixed(), bytes.as_fixed(), size)
        else {
            return Ok(None);
        };
        let alignment = if buffer == Buffer::Workspace { BUFFER_ALIGNMENT } else { alignment };
        require!(
            start.is_multiple_of(alignment),
            "offset {start} in {buffer} is not a multiple of {alignment}"
        );
        require!(
            start <= size && bytes <= size - start,
            "{bytes} bytes at offset {start} reach past the {size} bytes of {buffer}"
        );
        Ok(Some(start..start + bytes))
    }

    /// If there is such a buffer: its size, unless that is dynamic.
    fn bytes(&self, buffer: Buffer) -> Option<Option<u64>> {
        Some(match buffer {
            Buffer::Input(index) => self.manifest.inputs.get(index)?.bytes(),
            Buffer::Output(index) => self.manifest.outputs.get(index)?.bytes(),
            Buffer::Weight(index) => Some(*self.weights.get(index)?),
            Buffer::State(index) => self.manifest.state.get(index)?.bytes.as_fixed(),
            Buffer::Workspace => self.manifest.workspace_bytes.as_fixed(),
        })
    }
}
