//! The part of a module that spirq is given: its resources, their types, and its constants.
//!
//! spirq stops at the first instruction that it does not know, such as a cooperative matrix type,
//! and follows calls and pointers without looking for cycles. It needs none of those.

use std::collections::HashMap;

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, ExecutionModel, Op, StorageClass};

use super::values::{Values, spec_id};
use crate::error::{Error, Result, require};
use crate::module::{Id, Module, Scalar, uses};

/// spirq copies a type wherever it is used, so a short module could fill the memory.
const MAX_EXPANDED_BYTES: usize = 64 << 20;
const TYPE_BYTES: usize = 100;

const DECORATIONS: [Decoration; 12] = [
    Decoration::ArrayStride,
    Decoration::Binding,
    Decoration::Block,
    Decoration::BufferBlock,
    Decoration::ColMajor,
    Decoration::DescriptorSet,
    Decoration::MatrixStride,
    Decoration::NonReadable,
    Decoration::NonWritable,
    Decoration::Offset,
    Decoration::RowMajor,
    Decoration::SpecId,
];

/// Whether the instruction declares a variable in memory that the pipeline provides.
pub fn is_resource(instruction: &Instruction) -> bool {
    matches!(instruction.class.opcode, Op::Variable | Op::UntypedVariableKHR)
        && is_visible(instruction.operands[0].unwrap_storage_class())
}

fn is_visible(class: StorageClass) -> bool {
    use StorageClass::{PhysicalStorageBuffer, PushConstant, StorageBuffer};
    use StorageClass::{Uniform, UniformConstant, Workgroup};
    [PhysicalStorageBuffer, PushConstant, StorageBuffer, Uniform, UniformConstant, Workgroup]
        .contains(&class)
}

/// A module with one empty entry point, in which every array has its specialized length. Each
/// variable is named by its id, which spirq would not tell otherwise. `copies` is how often the
/// caller will copy what spirq finds.
pub fn declarations(module: &Module, values: &Values, copies: usize) -> Result<Vec<u32>> {
    let has_groups = module.all(Op::DecorationGroup).next().is_some();
    require!(!has_groups, Unsupported, "it has decoration groups, which are deprecated");
    let (entry, length_type) = (module.bound(), module.bound() + 1);
    let mut next_id = length_type + 1;
    let mut names = Vec::new();
    let mut name_bytes: HashMap<Id, usize> = HashMap::new();
    for instruction in module.all(Op::Name).chain(module.all(Op::MemberName)) {
        let id = instruction.operands[0].unwrap_id_ref();
        *name_bytes.entry(id).or_default() += instruction.assemble().len() * 4;
        if module.definition(id).class.opcode != Op::Variable {
            instruction.assemble_into(&mut names);
        }
    }

    let mut decorations = decorations(module);
    let mut globals = encode(Op::TypeInt, &[length_type, 32, 0]);
    // The expanded size of each id that is kept.
    let mut kept: HashMap<Id, usize> = HashMap::new();
    let mut total = name_bytes.values().sum::<usize>().saturating_mul(copies);
    for instruction in module.globals() {
        let opcode = instruction.class.opcode;
        if opcode == Op::TypeForwardPointer {
            kept.extend(uses(instruction).map(|pointer| (pointer, TYPE_BYTES)));
            instruction.assemble_into(&mut globals);
        }
        let Some(id) = instruction.result_id.filter(|id| is_readable(module, *id)) else {
            continue;
        };
        let count = if matches!(opcode, Op::TypeArray | Op::Variable) { 1 } else { usize::MAX };
        let parts = uses(instruction).take(count).map(|part| kept.get(&part));
        let Some(parts) = parts.sum::<Option<usize>>() else { continue };
        let bytes = TYPE_BYTES + parts + name_bytes.get(&id).unwrap_or(&0);
        total += if opcode.is_type() { bytes } else { bytes.saturating_mul(copies) };
        require!(total <= MAX_EXPANDED_BYTES, Limit, "its types are too large to list");

        if opcode == Op::TypeArray {
            let Some(length) = length(values, instruction)? else { continue };
            let element = instruction.operands[0].unwrap_id_ref();
            globals.extend(encode(Op::Constant, &[length_type, next_id, length]));
            globals.extend(encode(opcode, &[id, element, next_id]));
            next_id += 1;
        } else {
            instruction.assemble_into(&mut globals);
        }
        if opcode == Op::Variable {
            let operands = vec![Operand::IdRef(id), id.to_string().into()];
            Instruction::new(Op::Name, None, None, operands).assemble_into(&mut names);
        }
        // spirq finds storage buffers of the old kind only in arrays that have a length.
        let is_old_buffer = |element| module.is_decorated(element, Decoration::BufferBlock);
        if opcode == Op::TypeRuntimeArray && uses(instruction).any(is_old_buffer) {
            decorations.extend(encode(Op::Decorate, &[id, Decoration::BufferBlock as u32]));
        }
        kept.insert(id, bytes);
    }

    let header = [module.words[0], module.words[1], 0, next_id, 0];
    let entry = encode(Op::EntryPoint, &[ExecutionModel::GLCompute as u32, entry, 0]);
    Ok([&header[..], &entry, &names, &decorations, &globals].concat())
}

/// Whether spirq can read the definition, and the report may need it.
fn is_readable(module: &Module, id: Id) -> bool {
    let definition = module.definition(id);
    match definition.class.opcode {
        Op::TypeBool | Op::TypeInt | Op::TypeFloat => Scalar::of(module, id).is_some(),
        Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray => true,
        Op::TypeStruct | Op::TypeAccelerationStructureKHR => true,
        Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => true,
        Op::TypePointer => is_visible(definition.operands[0].unwrap_storage_class()),
        Op::Variable => is_resource(definition),
        _ => spec_id(module, definition).is_some(),
    }
}

fn decorations(module: &Module) -> Vec<u32> {
    let mut words = Vec::new();
    for (&(id, member, kind), &value) in &module.decorations {
        // spirq has no word for a buffer of which only the length may be asked.
        let is_neither = kind == Decoration::NonReadable
            && module.decorations.contains_key(&(id, member, Decoration::NonWritable));
        if DECORATIONS.contains(&kind) && !is_neither {
            let operands = [Some(id), member, Some(kind as u32), value];
            let opcode = if member.is_some() { Op::MemberDecorate } else { Op::Decorate };
            words.extend(encode(opcode, &operands.into_iter().flatten().collect::<Vec<_>>()));
        }
    }
    words
}

/// `None` if it cannot be computed, which matters only if a resource has the type.
fn length(values: &Values, array: &Instruction) -> Result<Option<u32>> {
    let Some(lane) = values.scalar(array.operands[1].unwrap_id_ref()) else { return Ok(None) };
    let length = lane.ty.integer(lane.bits);
    require!(length > 0, Invalid, "an array has {length} elements");
    let too_long = |_| Error::Limit(format!("an array has {length} elements"));
    u32::try_from(length).map(Some).map_err(too_long)
}

fn encode(opcode: Op, operands: &[u32]) -> Vec<u32> {
    [&[((operands.len() as u32 + 1) << 16) | opcode as u32], operands].concat()
}
