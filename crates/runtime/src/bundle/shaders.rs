//! What must hold of the kernels' `shader` fields.

use std::collections::{BTreeMap, BTreeSet};

use super::require;
use crate::constants::MAX_WORKGROUP_SIZE;
use crate::manifest::{Constant, ConstantMeaning, Kernel, Shader};
use crate::{ElementType, Error, Manifest};

pub(super) fn check(manifest: &Manifest) -> Result<(), Error> {
    let target = manifest.target.as_str();
    let wanted = ["spirv", "wgsl", "glsl", "hlsl"].contains(&target);
    let (mut ids, mut names) = (BTreeMap::new(), BTreeMap::new());
    let spares: Vec<Kernel> = manifest.kernels.iter().filter_map(Kernel::with_addresses).collect();
    require!(spares.is_empty() || target == "spirv", "{target} code has no device addresses");
    for kernel in manifest.kernels.iter().chain(&spares) {
        let name = &kernel.name;
        let Some(shader) = &kernel.shader else {
            require!(!wanted, "kernel {name} is {target} code, but has no `shader`");
            continue;
        };
        require!(wanted, "kernel {name} is {target} code, but has a `shader`");
        (interface(kernel, shader).and_then(|()| constants(kernel, shader)))
            .map_err(|error| error.context(format!("kernel {name}")))?;
        for Constant { id, name, .. } in &shader.constants {
            require!(*ids.entry(name).or_insert(id) == id, "constant {name} has two ids");
            require!(*names.entry(id).or_insert(name) == name, "constant {id} has two names");
        }
    }
    Ok(())
}

fn interface(kernel: &Kernel, shader: &Shader) -> Result<(), Error> {
    let Shader { entry_point: entry, slots, parameter_block: block, .. } = shader;
    require!(!entry.is_empty() && !entry.contains('\0'), "{entry:?} cannot name an entry point");
    let (bindings, given) = (kernel.bindings.len(), slots.len());
    require!(bindings == given, "it has {bindings} bindings, but {given} slots");
    let mut seen = BTreeSet::new();
    for binding in slots.iter().chain(block).filter_map(|slot| slot.binding) {
        require!(seen.insert(binding), "two slots have binding {binding}");
    }
    match block {
        Some(block) => require!(block.binding.is_some(), "its parameter block has no binding"),
        None => require!(
            kernel.parameters.is_empty() && slots.iter().all(|slot| slot.binding.is_some()),
            "it has parameters or addresses, but no parameter block"
        ),
    }
    let threads = kernel.workgroup_size[0];
    if let Some(size) = shader.subgroup_size {
        require!(
            size.is_power_of_two() && threads.is_multiple_of(size),
            "{threads} threads in x cannot make full subgroups of {size}"
        );
    }
    Ok(())
}

fn constants(kernel: &Kernel, shader: &Shader) -> Result<(), Error> {
    let (threads, mut seen, mut has_threads) = (kernel.workgroup_size[0], BTreeSet::new(), false);
    for Constant { id, name, element, default, meaning } in &shader.constants {
        // A caller's number stands for an id.
        require!(
            !name.is_empty() && name.parse::<u32>().is_err(),
            "{name:?} cannot name a constant"
        );
        require!(seen.insert(id), "two constants have id {id}");
        require!(*element == ElementType::I32, "constant {name} is an {element}, not an i32");
        require!(i32::try_from(*default).is_ok(), "the default of constant {name} is no i32");
        if *meaning == ConstantMeaning::WorkgroupSize {
            require!(!has_threads, "two constants are its workgroup's size");
            require!(
                *default == i64::from(threads) && *default <= MAX_WORKGROUP_SIZE.into(),
                "constant {name} is {default}, and must be its {threads} threads in x, \
                 at most {MAX_WORKGROUP_SIZE}"
            );
            has_threads = true;
        }
    }
    Ok(())
}
