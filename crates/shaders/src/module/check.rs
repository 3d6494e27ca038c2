//! The checks that tell a damaged module from a whole one.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{Capability, Op};

use super::{Id, Module, uses};
use crate::error::{Error, Result, require};

/// One of SPIR-V's universal limits.
const MAX_BOUND: Id = 0x3f_ffff;
/// Keeps the recursion over a type or a constant shallow.
const MAX_DEPTH: usize = 300;

pub fn definitions(instructions: &[Instruction], bound: Id) -> Result<HashMap<Id, usize>> {
    require!(bound <= MAX_BOUND, Limit, "its bound of ids is {bound}, more than {MAX_BOUND}");
    let mut definitions = HashMap::new();
    for (index, instruction) in instructions.iter().enumerate() {
        if let Some(id) = instruction.result_id {
            require!((1..bound).contains(&id), Invalid, "%{id} is outside the bound, {bound}");
            require!(definitions.insert(id, index).is_none(), Invalid, "%{id} is defined twice");
        }
    }
    Ok(definitions)
}

pub fn structure(module: &Module) -> Result<()> {
    layout(module)?;
    module.instructions.iter().try_for_each(|instruction| references(module, instruction))?;
    nesting(module)?;
    require!(module.all(Op::MemoryModel).count() == 1, Invalid, "it needs one memory model");
    let linkage = [Operand::Capability(Capability::Linkage)];
    let is_library = module.all(Op::Capability).any(|declared| declared.operands == linkage);
    let has_entry = module.all(Op::EntryPoint).next().is_some();
    require!(has_entry || is_library, Invalid, "it has no entry point");
    Ok(())
}

/// The parts of a module, in their order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Debug,
    Annotations,
    Declarations,
    Functions,
}

/// For an instruction that only stands outside functions.
fn section(opcode: Op) -> Option<Section> {
    Some(match opcode {
        Op::Capability => Section::Capabilities,
        Op::Extension => Section::Extensions,
        Op::ExtInstImport => Section::Imports,
        Op::MemoryModel => Section::MemoryModel,
        Op::EntryPoint => Section::EntryPoints,
        Op::ExecutionMode | Op::ExecutionModeId => Section::ExecutionModes,
        Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Section::Debug,
        Op::Name | Op::MemberName | Op::ModuleProcessed => Section::Debug,
        _ if opcode.is_annotation() => Section::Annotations,
        _ if opcode.is_type() || opcode.is_constant() => Section::Declarations,
        _ => return None,
    })
}

fn layout(module: &Module) -> Result<()> {
    #[derive(Clone, Copy)]
    enum Place {
        Outside(Section),
        Parameters,
        InBlock,
        AfterBlock,
    }
    use Place::{AfterBlock, InBlock, Outside, Parameters};

    let mut place = Outside(Section::Capabilities);
    for (index, instruction) in module.instructions.iter().enumerate() {
        let opcode = instruction.class.opcode;
        place = match (place, opcode, section(opcode)) {
            (_, Op::Line | Op::NoLine | Op::Nop, _) => place,
            (Outside(now), _, Some(next)) if now <= next => Outside(next),
            (Outside(now), Op::Variable | Op::UntypedVariableKHR | Op::Undef, _)
                if now <= Section::Declarations =>
            {
                Outside(Section::Declarations)
            }
            // Debug information, which has no meaning and may stand nearly anywhere.
            (_, Op::ExtInst | Op::ExtInstWithForwardRefsKHR, _) => place,
            (Outside(_), Op::Function, _) | (Parameters, Op::FunctionParameter, _) => Parameters,
            (Parameters | AfterBlock, Op::Label, _) => InBlock,
            (Parameters | AfterBlock, Op::FunctionEnd, _) => Outside(Section::Functions),
            (InBlock, ..) if is_block_terminator(opcode) => AfterBlock,
            (InBlock, _, None) if !is_frame(opcode) => InBlock,
            _ => {
                let number = index + 1;
                let why = format!("instruction {number}, Op{opcode:?}, is out of place");
                return Err(Error::Invalid(why));
            }
        };
    }
    require!(matches!(place, Outside(_)), Invalid, "it ends inside a function");
    Ok(())
}

fn is_frame(opcode: Op) -> bool {
    matches!(opcode, Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionEnd)
}

fn references(module: &Module, instruction: &Instruction) -> Result<()> {
    let opcode = instruction.class.opcode;
    for id in uses(instruction) {
        let is_defined = module.definitions.contains_key(&id);
        require!(is_defined, Invalid, "an Op{opcode:?} uses %{id}, which is never defined");
    }
    if let Some(ty) = instruction.result_type {
        let is_type = module.definition(ty).class.opcode.is_type();
        require!(is_type, Invalid, "an Op{opcode:?} has the type %{ty}, which is not a type");
    }
    // The kind of some of the ids among its operands: how many come first, and how many they are.
    let (kind, skipped, count) = match opcode {
        Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId => (Op::Function, 0, 1),
        Op::FunctionCall => (Op::Function, 0, 1),
        Op::Function => (Op::TypeFunction, 0, 1),
        Op::ExtInst => (Op::ExtInstImport, 0, 1),
        Op::Branch | Op::SelectionMerge => (Op::Label, 0, 1),
        Op::LoopMerge => (Op::Label, 0, 2),
        Op::BranchConditional | Op::Switch => (Op::Label, 1, usize::MAX),
        _ => return Ok(()),
    };
    for id in instruction.operands.iter().filter_map(Operand::id_ref_any).skip(skipped).take(count)
    {
        let is_right = module.definition(id).class.opcode == kind;
        require!(is_right, Invalid, "an Op{opcode:?} uses %{id}, which is not an Op{kind:?}");
    }
    Ok(())
}

/// Types, constants and variables are made of earlier ones, so none contains itself.
fn nesting(module: &Module) -> Result<()> {
    let mut depths = HashMap::new();
    for instruction in module.globals() {
        let opcode = instruction.class.opcode;
        if opcode == Op::TypeForwardPointer {
            depths.extend(uses(instruction).map(|pointer| (pointer, 0)));
        }
        let Some(id) = instruction.result_id else { continue };
        let mut depth = 0;
        if opcode.is_type() || opcode.is_constant() || opcode == Op::Variable {
            for part in uses(instruction) {
                let early = || Error::Invalid(format!("%{id} uses %{part} before it is defined"));
                depth = depth.max(depths.get(&part).ok_or_else(early)? + 1);
            }
        }
        require!(depth <= MAX_DEPTH, Limit, "%{id} nests more than {MAX_DEPTH} deep");
        depths.insert(id, depth);
    }
    Ok(())
}
