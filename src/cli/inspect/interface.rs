//! What each kernel of a bundle takes, in the same terms for every target.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};
use tosac::runtime::manifest::{Access, Buffer, Constant, ConstantMeaning, Kernel, Manifest, Step};
use tosac::runtime::{Bundle, Tensor};

use super::registers::Counts;
use super::text::{join, kernel_heading, or_dash, section};

pub struct Interface<'a> {
    kernel: &'a Kernel,
    /// One for each of the kernel's bindings.
    bindings: Vec<Place>,
    parameter_block: Option<Place>,
    /// The weights that its launches give it, with their numbers and names.
    weights: Vec<(usize, &'a str, &'a Tensor)>,
    registers: Option<u32>,
}

/// How the code receives a buffer.
struct Place {
    name: Option<String>,
    binding: Option<u32>,
    address_space: &'static str,
}

/// One entry of a parameter block.
pub struct Parameter {
    pub offset: u64,
    pub bytes: u64,
    ty: &'static str,
    value: String,
}

pub fn of_kernels<'a>(bundle: &'a Bundle, registers: &Counts) -> Vec<Interface<'a>> {
    let manifest = bundle.manifest();
    let mut weights = vec![BTreeSet::new(); manifest.kernels.len()];
    find_weights(manifest, &mut weights);
    let mut files = BTreeMap::new();
    let mut interfaces = Vec::new();
    for (kernel, weights) in manifest.kernels.iter().zip(weights) {
        let (bindings, parameter_block) = shader_places(kernel).unwrap_or_else(|| {
            let read = || argument_names(&bundle.code()[&kernel.file]);
            let names = files.entry(&kernel.file).or_insert_with(read).get(kernel.name.as_str());
            argument_places(&manifest.target, kernel, names.map_or(&[], Vec::as_slice))
        });
        let weight = |at: usize| (at, manifest.weights[at].as_str(), &bundle.weights()[at]);
        let weights = weights.into_iter().map(weight).collect();
        let registers = registers.get(&kernel.name).copied();
        interfaces.push(Interface { kernel, bindings, parameter_block, weights, registers });
    }
    interfaces
}

fn find_weights(manifest: &Manifest, by_kernel: &mut [BTreeSet<usize>]) {
    for step in manifest.programs().flat_map(Step::all) {
        let Step::Launch { kernel, operands, .. } = step else { continue };
        for operand in operands {
            if let Buffer::Weight(index) = operand.buffer {
                by_kernel[*kernel].insert(index);
            }
        }
    }
}

fn shader_places(kernel: &Kernel) -> Option<(Vec<Place>, Option<Place>)> {
    let shader = kernel.shader.as_ref()?;
    let slots = shader.slots.iter().map(|slot| Place {
        name: Some(slot.name.clone()),
        binding: slot.binding,
        address_space: if slot.binding.is_some() { "storage" } else { "physical_storage" },
    });
    let block = shader.parameter_block.as_ref().map(|slot| Place {
        name: Some(slot.name.clone()),
        binding: slot.binding,
        address_space: "uniform",
    });
    Some((slots.take(kernel.bindings.len()).collect(), block))
}

/// For a kernel that is a function with arguments, which are numbered by their position.
fn argument_places(target: &str, kernel: &Kernel, names: &[&str]) -> (Vec<Place>, Option<Place>) {
    let place = |index: usize, address_space| Place {
        name: names.get(index).map(|name| name.to_string()),
        binding: Some(index as u32),
        address_space,
    };
    let count = kernel.bindings.len();
    let (tensors, block) = match target {
        "metal" => ("device", place(count, "constant")),
        // In PTX each parameter is an argument of its own.
        "ptx" => ("global", Place { name: None, ..place(count, "parameter") }),
        _ => ("global", place(count, "parameter")),
    };
    let bindings = (0..count).map(|index| place(index, tensors)).collect();
    (bindings, (!kernel.parameters.is_empty()).then_some(block))
}

/// By function. The manifest has no names for arguments, but our PTX and source both write one on
/// each line, after a line that ends in the function's name and a parenthesis.
fn argument_names(code: &[u8]) -> HashMap<&str, Vec<&str>> {
    fn last_word(text: &str) -> &str {
        text.rsplit([' ', '\t', '*']).next().unwrap_or(text)
    }
    let mut functions = HashMap::new();
    let mut lines = str::from_utf8(code).unwrap_or_default().lines();
    while let Some(line) = lines.next() {
        let Some(head) = line.strip_suffix('(') else { continue };
        let mut names = Vec::new();
        for line in lines.by_ref() {
            let argument = line.split("//").next().unwrap_or(line).trim_end();
            let declaration = argument.split("[[").next().unwrap_or(argument);
            names.push(last_word(declaration.trim_end_matches([',', ')', '{', ' '])));
            if !argument.ends_with(',') {
                break;
            }
        }
        functions.entry(last_word(head)).or_insert(names);
    }
    functions
}

/// The addresses of tensors that have no binding, and then the sizes.
pub fn parameters(kernel: &Kernel) -> Vec<Parameter> {
    let slots = kernel.shader.iter().flat_map(|shader| &shader.slots);
    let addresses = slots.filter(|slot| slot.binding.is_none());
    let addresses = addresses.map(|slot| (8, "u64", format!("address of {}", slot.name)));
    let sizes = kernel.parameters.iter().map(|size| (4, "i32", size.to_string()));
    let mut end = 0;
    let place = |(bytes, ty, value)| {
        end += bytes;
        Parameter { offset: end - bytes, bytes, ty, value }
    };
    addresses.chain(sizes).map(place).collect()
}

impl Interface<'_> {
    fn specialization_constants(&self) -> &[Constant] {
        self.kernel.shader.as_ref().map_or(&[], |shader| &shader.constants)
    }

    fn block_bytes(&self) -> u64 {
        parameters(self.kernel).iter().map(|parameter| parameter.bytes).sum()
    }

    /// Adds to the kernel's entry in the manifest.
    pub fn add_to_json(&self, entry: &mut Value) {
        for (index, place) in self.bindings.iter().enumerate() {
            place.add_to_json(&mut entry["bindings"][index]);
        }
        let block = |place: &Place| {
            let member = |Parameter { offset, bytes, ty, value }| json!({"offset": offset, "bytes": bytes, "type": ty, "value": value});
            let members: Value = parameters(self.kernel).into_iter().map(member).collect();
            let mut block = json!({"bytes": self.block_bytes(), "members": members});
            place.add_to_json(&mut block);
            block
        };
        let weight = |&(index, name, tensor): &(usize, &str, &Tensor)| json!({"weight": index, "name": name, "element": tensor.element(), "shape": tensor.shape()});
        entry["parameter_block"] = self.parameter_block.as_ref().map(block).into();
        entry["constants"] = self.weights.iter().map(weight).collect();
        entry["specialization_constants"] = json!(self.specialization_constants());
        entry["registers"] = self.registers.into();
    }

    pub fn as_text(&self) -> String {
        let Kernel { name, workgroup_size, shared_bytes, shader, .. } = self.kernel;
        let subgroup_size = shader.as_ref().and_then(|shader| shader.subgroup_size);
        let heading = [
            Some(kernel_heading(name, *workgroup_size, (*shared_bytes).into())),
            subgroup_size.map(|size| format!("subgroups of {size}")),
            self.registers.map(|count| format!("{count} registers")),
        ];
        let tensors = self.bindings.iter().zip(&self.kernel.bindings).map(|(place, binding)| {
            let access = if binding.access == Access::Read { "read" } else { "write" };
            place.row(binding.element.to_string(), binding.bytes.to_string(), access)
        });
        let block = self.parameter_block.iter();
        let block =
            block.map(|it| it.row("parameters".into(), self.block_bytes().to_string(), "read"));
        let parameters = parameters(self.kernel).into_iter();
        let parameters = parameters.map(|it| [it.value, it.ty.into(), it.offset.to_string()]);
        let weights = self.weights.iter().map(|(index, name, tensor)| {
            let sizes =
                tensor.shape().iter().fold(String::new(), |all, size| format!("{all}{size}x"));
            let ty = format!("tensor<{sizes}{}>", tensor.element());
            [format!("weight{index}"), name.to_string(), ty]
        });
        [
            join(heading.into_iter().flatten()) + "\n",
            section(
                ["binding", "name", "type", "bytes", "access", "address space"],
                tensors.chain(block),
            ),
            section(["parameter", "type", "offset"], parameters),
            section(
                ["specialization constant", "id", "type", "default", "meaning"],
                self.specialization_constants().iter().map(constant_row),
            ),
            section(["constant", "stored as", "type"], weights),
        ]
        .concat()
    }
}

fn constant_row(Constant { id, name, element, default, meaning }: &Constant) -> [String; 5] {
    let meaning = match meaning {
        ConstantMeaning::WorkgroupSize => "threads in x".into(),
        ConstantMeaning::Size(size) => size.to_string(),
    };
    [name.clone(), id.to_string(), element.to_string(), default.to_string(), meaning]
}

impl Place {
    fn add_to_json(&self, entry: &mut Value) {
        entry["name"] = json!(self.name);
        entry["binding"] = self.binding.into();
        entry["address_space"] = self.address_space.into();
    }

    fn row(&self, ty: String, bytes: String, access: &str) -> [String; 6] {
        let (binding, name) = (or_dash(self.binding), or_dash(self.name.as_ref()));
        [binding, name, ty, bytes, access.into(), self.address_space.into()]
    }
}
