//! Checks that a bundle's SPIR-V, as spirq reads it, is what its manifest describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tosac::runtime::Bundle;
use tosac::runtime::manifest::{Access, Constant, ConstantMeaning, Kernel, Shader, Slot};
use tosac_shaders::Module;
use tosac_shaders::disassemble::printable;
use tosac_shaders::reflect::{self, Resource, reflect};

use super::interface::parameters;
use super::text::{join, or_dash};
use crate::cli::{Failure, spirv};

pub fn check(bundle: &Bundle, dir: &Path) -> Result<(), Failure> {
    let kernels = &bundle.manifest().kernels;
    let spares: Vec<Kernel> = kernels.iter().filter_map(Kernel::with_addresses).collect();
    for kernel in kernels.iter().chain(&spares) {
        let path = dir.join(&kernel.file);
        let reflection = Module::parse(&bundle.code()[&kernel.file])
            .and_then(|module| reflect(&module, &[]))
            .map_err(|error| spirv::refused(path.display(), error))?;
        let mut differences = Differences(Vec::new());
        differences.kernel(kernel, &reflection.kernels);
        if !differences.0.is_empty() {
            let start = format!("kernel {} disagrees with the manifest", printable(&kernel.name));
            let why = differences.0.iter().fold(start, |all, it| all + "\n  " + &printable(it));
            return Err(spirv::refused(path.display(), why));
        }
    }
    Ok(())
}

struct Differences(Vec<String>);

impl Differences {
    fn compare(&mut self, what: &str, listed: impl ToString, found: impl ToString) {
        let (listed, found) = (listed.to_string(), found.to_string());
        if listed != found {
            self.0.push(format!("{what}: the manifest has {listed}, and the module {found}"));
        }
    }

    fn kernel(&mut self, kernel: &Kernel, entries: &[reflect::Kernel]) {
        let Some(shader) = &kernel.shader else {
            return self.0.push("the manifest does not describe its shader".into());
        };
        let Some(entry) = entries.iter().find(|entry| entry.name == shader.entry_point) else {
            let names = join(entries.iter().map(|entry| format!("{:?}", entry.name)));
            return self.compare("entry point", format!("{:?}", shader.entry_point), names);
        };
        let axes = |[x, y, z]: [u32; 3]| format!("{x}x{y}x{z}");
        self.compare("workgroup size", axes(kernel.workgroup_size), axes(entry.workgroup_size));
        self.compare("shared bytes", kernel.shared_bytes, entry.shared_bytes);
        self.compare("blocks of push constants", 0, entry.push_constants.len());
        self.bindings(kernel, shader, entry);
        self.constants(&shader.constants, entry);
    }

    fn bindings(&mut self, kernel: &Kernel, shader: &Shader, entry: &reflect::Kernel) {
        let (slots, count) = (shader.slots.len(), kernel.bindings.len());
        if slots != count {
            self.0.push(format!("the manifest has {slots} slots for {count} bindings"));
        }
        let mut unclaimed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for variable in &entry.bindings {
            let place = variable.descriptor.as_ref().map(|it| (it.set, it.binding));
            unclaimed.entry(place.unwrap_or_default()).or_default().push(variable);
        }

        for (slot, binding) in shader.slots.iter().zip(&kernel.bindings) {
            let Some(number) = slot.binding else { continue };
            let aliases = unclaimed.remove(&(0, number)).unwrap_or_default();
            self.slot(slot, "storage_buffer", &aliases);
            // A written buffer may be read too, to change part of a word.
            let is_written = aliases.iter().any(|alias| alias.access != reflect::Access::Read);
            let word = |is_written| if is_written { "write" } else { "read" };
            if !aliases.is_empty() {
                let what = format!("access to binding {number}");
                self.compare(&what, word(binding.access == Access::Write), word(is_written));
            }
        }

        let bytes: u64 = parameters(kernel).iter().map(|parameter| parameter.bytes).sum();
        match &shader.parameter_block {
            Some(slot @ Slot { binding: Some(number), .. }) => {
                let aliases = unclaimed.remove(&(0, *number)).unwrap_or_default();
                self.slot(slot, "uniform_buffer", &aliases);
                for block in aliases {
                    self.compare("bytes in the parameter block", bytes, or_dash(block.bytes));
                }
            }
            _ if bytes > 0 => self.0.push("the manifest binds no block for the parameters".into()),
            _ => {}
        }

        for ((set, number), aliases) in unclaimed {
            self.compare(&format!("binding {number} of set {set}"), "nothing", names(&aliases));
        }
    }

    /// Several variables may view one buffer as different types.
    fn slot(&mut self, slot: &Slot, kind: &str, aliases: &[&Resource]) {
        let what = format!("binding {}", or_dash(slot.binding));
        if !aliases.iter().any(|alias| alias.name.as_ref() == Some(&slot.name)) {
            self.compare(&what, format!("{:?}", slot.name), names(aliases));
        }
        for descriptor in aliases.iter().flat_map(|alias| &alias.descriptor) {
            self.compare(&format!("kind of {what}"), kind, descriptor.kind);
            self.compare(&format!("descriptors in {what}"), 1, or_dash(descriptor.count));
        }
    }

    fn constants(&mut self, listed: &[Constant], entry: &reflect::Kernel) {
        let found = &entry.specialization_constants;
        let ids: BTreeSet<u32> =
            listed.iter().map(|it| it.id).chain(found.iter().map(|it| it.id)).collect();
        for id in ids {
            let listed = listed.iter().filter(|it| it.id == id);
            let listed = listed.map(|it| format!("{}: {} = {}", it.name, it.element, it.default));
            // The manifest's integers have no sign, and GLSL's workgroup size is unsigned.
            let found = found.iter().filter(|it| it.id == id).map(|it| {
                format!(
                    "{}: {} = {}",
                    or_dash(it.name.as_ref()),
                    it.ty.replace('u', "i"),
                    it.default
                )
            });
            self.compare(&format!("constant {id}"), or_nothing(listed), or_nothing(found));
        }
        let threads = listed.iter().find(|it| it.meaning == ConstantMeaning::WorkgroupSize);
        let axes = |ids: [Option<u32>; 3]| format!("({})", join(ids.into_iter().map(or_dash)));
        self.compare(
            "constants of the workgroup's axes",
            axes([threads.map(|constant| constant.id), None, None]),
            axes(entry.workgroup_size_ids),
        );
    }
}

fn names(variables: &[&Resource]) -> String {
    or_nothing(variables.iter().map(|it| format!("{:?}", it.name.as_deref().unwrap_or_default())))
}

fn or_nothing(items: impl Iterator<Item = String>) -> String {
    Some(join(items)).filter(|text| !text.is_empty()).unwrap_or("nothing".into())
}
