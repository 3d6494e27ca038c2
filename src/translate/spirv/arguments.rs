//! A kernel's arguments: its tensors as bindings or addresses, and its sizes as members of the
//! parameter block or as specialization constants.

use std::collections::{HashMap, HashSet};

use melior::ir::TypeLike;
use rspirv::spirv::{Decoration, Op as Spv, StorageClass};
use tosac_runtime::manifest::{Access, Constant, Kernel, Manifest, Shader, Size, Slot, Step};

use super::buffers::{Buffer, Place};
use super::code::{Code, Val};
use super::constants::needed_for;
use super::module::{T, U32};
use crate::error::{Error, Result};
use crate::generate::NAME;
use crate::graph::scalar::Element;
use crate::mlir::{Attr, Op, Ty, Value};

/// The most that every device lets a binding cover.
const BUFFER_RANGE: u64 = 128 << 20;

const BLOCK: &str = "parameters";

/// How a kernel's tensors are to be declared.
pub struct Interface {
    /// Whether those of dynamic size go by address.
    pub dynamic_is_big: bool,
    /// The bindings to declare writable even if they are only read.
    pub beside_written: HashSet<usize>,
}

/// For each kernel, the bindings that some launch takes from a buffer that it also writes.
pub fn beside_written(manifest: &Manifest) -> Vec<HashSet<usize>> {
    let mut found = vec![HashSet::new(); manifest.kernels.len()];
    for step in manifest.programs().flat_map(Step::all) {
        if let Step::Launch { kernel, operands, .. } = step {
            let pairs = operands.iter().zip(&manifest.kernels[*kernel].bindings);
            let written = pairs.filter(|(_, binding)| binding.access == Access::Write);
            let written: Vec<_> = written.map(|(operand, _)| operand.buffer).collect();
            let shared = (0..operands.len()).filter(|&i| written.contains(&operands[i].buffer));
            found[*kernel].extend(shared);
        }
    }
    found
}

pub struct Arguments<'c> {
    pub buffers: HashMap<Value<'c>, Buffer>,
    pub sizes: Vec<(Value<'c>, Val)>,
    pub shader: Shader,
}

/// Elements in a value that is read or written.
pub fn lanes_of(value: Value) -> u32 {
    if let Some(Ty::Vector(shape, _)) = Ty::describe(value.ty()) { shape[0] as u32 } else { 1 }
}

/// The fewest elements that any access to each buffer moves.
fn narrowest_accesses<'c>(kernel: Op<'c>) -> HashMap<Value<'c>, u32> {
    let mut fewest = HashMap::new();
    for op in kernel.descendants() {
        let (moved, buffer) = match op.name().split_once('.') {
            Some((_, "load")) => (op.result(), op.operand(0)),
            Some((_, "store")) => (op.operand(0), op.operand(1)),
            _ => continue,
        };
        let known = fewest.entry(buffer).or_insert(u32::MAX);
        *known = lanes_of(moved).min(*known);
    }
    fewest
}

/// Reads the arguments at the start of the kernel. The sizes that `constants` decide leave `entry`.
pub fn read<'c>(
    c: &Code,
    kernel: Op<'c>,
    entry: &mut Kernel,
    constants: &[Constant],
    interface: &Interface,
) -> Result<Arguments<'c>> {
    let is_portable = c.module.profile.is_portable;
    let name = |attributes: Attr| attributes.field(NAME).and_then(Attr::string);
    let all = kernel.blocks()[0]
        .args()
        .into_iter()
        .zip(kernel.get("arg_attrs", Attr::list)?.into_iter().map(name));
    let (tensors, scalars): (Vec<_>, Vec<_>) = all.partition(|(arg, _)| arg.ty().is_mem_ref());

    let (mut slots, mut members) = (Vec::new(), Vec::new());
    for (number, ((_, name), binding)) in (0..).zip(tensors.iter().zip(&entry.bindings)) {
        // A page asks for the limits that it needs.
        let is_big = !c.module.profile.is_for_web
            && binding
                .bytes
                .as_fixed()
                .map_or(interface.dynamic_is_big, |bytes| bytes > BUFFER_RANGE);
        if is_big && is_portable {
            let message = "a tensor of more than 128 MiB needs device addresses, which the profile vulkan1.1 does not have";
            return Err(Error::over_limit(message));
        }
        let name = name.clone().unwrap_or(format!("buffer{number}"));
        let is_writable =
            binding.access == Access::Write || interface.beside_written.contains(&slots.len());
        members.extend(is_big.then(|| (format!("{name}_address"), T::Words(2))));
        slots.push(Slot { name, binding: (!is_big).then_some(number), is_writable });
    }
    let (mut sizes, mut passed, mut used) = (Vec::new(), Vec::new(), Vec::new());
    for ((arg, name), size) in scalars.into_iter().zip(std::mem::take(&mut entry.parameters)) {
        if let Some(needed) = needed_for(&size, constants) {
            used.extend(needed.into_iter().map(|constant| constant.id));
            sizes.push((arg, c.op(Spv::UConvert, U32, &[c.size(&size, constants)?])));
            continue;
        }
        let name = match size {
            Size::Dimension { input, axis } => format!("arg{input}_dim{axis}"),
            _ => format!("{}{}", name.as_deref().unwrap_or("size"), passed.len()),
        };
        members.push((name, U32));
        passed.push(arg);
        entry.parameters.push(size);
    }

    let block = Slot { name: BLOCK.into(), binding: Some(slots.len() as u32), is_writable: false };
    let mut values = parameter_block(c, slots.len() as u32, &members).into_iter();
    let (narrowest, mut buffers) = (narrowest_accesses(kernel), HashMap::new());
    for (((arg, _), binding), slot) in tensors.into_iter().zip(&entry.bindings).zip(&slots) {
        let address = || values.next().map(|pair| Place::Address(c.cast(pair, T::Int(64))));
        let words = narrowest
            .get(&arg)
            .filter(|_| is_portable)
            .map(|lanes| lanes * binding.element.bytes() as u32 / 4);
        let buffer = slot.binding.map(Place::Binding).or_else(address).map(|place| Buffer {
            name: slot.name.clone(),
            element: binding.element,
            is_written: slot.is_writable,
            place,
            most_words: words.unwrap_or(4).clamp(1, 4),
            is_of_f16: c.module.profile.has_f16
                && binding.element == Element::F16
                && words == Some(0),
        });
        buffers.extend(buffer.map(|buffer| (arg, buffer)));
    }
    sizes.extend(passed.into_iter().zip(values));
    let shader = Shader {
        entry_point: entry.name.clone(),
        slots,
        parameter_block: (!members.is_empty()).then_some(block),
        constants: constants
            .iter()
            .filter(|constant| used.contains(&constant.id))
            .cloned()
            .collect(),
        subgroup_size: None,
        addressed_file: None,
    };
    Ok(Arguments { buffers, sizes, shader })
}

/// Declares the block, unless it is empty, and loads its members.
fn parameter_block(c: &Code, binding: u32, members: &[(String, T)]) -> Vec<Val> {
    if members.is_empty() {
        return Vec::new();
    }
    let (m, mut laid_out, mut offset) = (&c.module, Vec::new(), 0);
    for (name, ty) in members {
        laid_out.push((name.as_str(), m.ty(*ty), offset));
        offset += if *ty == U32 { 4 } else { 8 };
    }
    let block = m.variable(BLOCK, StorageClass::Uniform, m.block("parameter_block", &laid_out));
    m.decorate(block, Decoration::DescriptorSet, &[0]);
    m.decorate(block, Decoration::Binding, &[binding]);
    let load = |(number, (_, ty)): (u32, &(String, T))| {
        let pointer = m.pointer(StorageClass::Uniform, m.ty(*ty));
        c.value(Spv::Load, *ty, &[c.raw(Spv::AccessChain, pointer, &[block, m.number(number)])])
    };
    (0..).zip(members).map(load).collect()
}
