//! The modules that spirt is not given: those it cannot read, or only with too much memory.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::Op;

use crate::module::{Module, uses};

/// It would call these malformed.
const UNKNOWN: [Op; 4] =
    [Op::SpecConstantOp, Op::ExecutionModeId, Op::DecorateId, Op::DecorationGroup];

/// Each instruction costs it some kilobytes.
const MAX_WORDS: usize = 1 << 19;
const MAX_BLOCKS: usize = 5000;
/// It passes a value along each branch between the block that makes it and those that use it.
const MAX_PASSED_VALUES: usize = 4 << 20;
/// It repeats a name at each use, a file's name at each instruction, and indents for each branch.
const MAX_REPEATED_BYTES: usize = 256 << 20;

/// The error says what is in the way.
pub fn check(module: &Module) -> Result<(), String> {
    if let Some(opcode) = UNKNOWN.iter().find(|opcode| module.all(**opcode).next().is_some()) {
        return Err(format!("spirt does not read Op{opcode:?}"));
    }
    let ids = module.instructions.iter().flat_map(|instruction| instruction.result_id);
    let names = ids.flat_map(|id| module.name(id));
    // It writes names as they are, so one could pass for several lines.
    if names.clone().any(|name| name.contains(char::is_control)) {
        return Err("a name has control characters".into());
    }
    let files = module.all(Op::Line).flat_map(|line| {
        let file = module.definition(line.operands[0].unwrap_id_ref());
        (file.class.opcode == Op::String).then(|| file.operands[0].unwrap_literal_string())
    });
    let longest = names.chain(files).map(str::len).max().unwrap_or(0);
    let blocks = module.all(Op::Label).count() + module.all(Op::Function).count();
    let is_small = module.words.len() <= MAX_WORDS
        && blocks <= MAX_BLOCKS
        && passed_values(module) <= MAX_PASSED_VALUES
        && (longest + blocks).saturating_mul(module.words.len()) <= MAX_REPEATED_BYTES;
    if is_small { Ok(()) } else { Err("the module is too large for spirt".into()) }
}

/// At most: each value that leaves its block, along each branch of its function.
fn passed_values(module: &Module) -> usize {
    let in_function = |function| {
        let (mut homes, mut leaving) = (HashMap::new(), HashSet::new());
        let (mut block, mut branches) = (0, 0_usize);
        for instruction in module.body(function) {
            if instruction.class.opcode == Op::Label {
                block += 1;
            } else {
                homes.extend(instruction.result_id.map(|id| (id, block)));
            }
        }
        block = 0;
        for instruction in module.body(function) {
            block += usize::from(instruction.class.opcode == Op::Label);
            for id in uses(instruction) {
                branches += usize::from(module.definition(id).class.opcode == Op::Label);
                leaving.extend(homes.get(&id).is_some_and(|home| *home != block).then_some(id));
            }
        }
        branches.saturating_mul(leaving.len())
    };
    let functions = module.all(Op::Function).flat_map(|function| function.result_id);
    functions.map(in_function).fold(0, usize::saturating_add)
}
