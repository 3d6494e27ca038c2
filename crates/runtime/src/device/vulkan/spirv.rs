//! What a SPIR-V module asks of a device. Drivers check none of it, and may crash instead.

use std::collections::{BTreeMap, BTreeSet};

use spirv::Op;

use super::fault;
use crate::Error;

const MAGIC: u32 = 0x0723_0203;
pub const HEADER_WORDS: usize = 5;

const MODEL_COMPUTE: u32 = 5;
const STORAGE_WORKGROUP: u32 = 4;
const DECORATION_BINDING: u32 = 33;

/// The execution modes from 4459 on. Their capabilities are from 4464 on.
const FLOAT_CONTROLS: [&str; 5] = [
    "DenormPreserve",
    "DenormFlushToZero",
    "SignedZeroInfNanPreserve",
    "RoundingModeRTE",
    "RoundingModeRTZ",
];

#[derive(Default)]
pub struct Needs {
    /// The 5 of SPIR-V 1.5.
    pub minor_version: u32,
    /// Features and properties, as the Vulkan specification names them.
    pub features: BTreeSet<String>,
    pub entry_points: Vec<String>,
    pub bindings: BTreeSet<u32>,
    /// Without padding, and with the defaults of specialization constants.
    pub shared_bytes: u64,
}

pub fn words(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    let (words, rest) = bytes.as_chunks();
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    if !rest.is_empty() || words.len() < HEADER_WORDS || words[0] != MAGIC {
        return Err(fault("it is not a SPIR-V module"));
    }
    Ok(words)
}

pub fn damaged() -> Error {
    fault("the SPIR-V module is cut short or damaged")
}

/// Each one's opcode and operands. `module` starts with a whole header.
pub fn instructions(module: &[u32]) -> Result<Vec<(u32, &[u32])>, Error> {
    let (mut rest, mut all) = (&module[HEADER_WORDS..], Vec::new());
    while let Some(first) = rest.first() {
        let length = (first >> 16) as usize;
        all.push((first & 0xffff, rest.get(1..length).ok_or_else(damaged)?));
        rest = &rest[length..];
    }
    let is_whole = all.last().is_some_and(|last| last.0 == Op::FunctionEnd as u32);
    if is_whole { Ok(all) } else { Err(damaged()) }
}

impl Needs {
    /// `module` starts with a whole header.
    pub fn of(module: &[u32]) -> Result<Self, Error> {
        let mut needs = Self { minor_version: module[1] >> 8 & 0xff, ..Self::default() };
        // By id: a constant's value, a type's bytes, or the bytes that a pointer points to.
        let mut numbers = BTreeMap::new();
        for (opcode, operands) in instructions(module)? {
            let Some(opcode) = Op::from_u32(opcode) else { continue };
            needs.note(opcode, operands, &numbers);
            numbers.extend(number(opcode, operands, &numbers));
        }
        Ok(needs)
    }

    fn note(&mut self, opcode: Op, operands: &[u32], numbers: &BTreeMap<u32, u64>) {
        match (opcode, operands) {
            (Op::Capability, &[capability]) => self.features.extend(feature(capability)),
            (Op::ExecutionMode, &[_, mode @ 4459..=4463, width]) => {
                let control = FLOAT_CONTROLS[mode as usize - 4459];
                self.features.insert(format!("shader{control}Float{width}"));
            }
            (Op::EntryPoint, [MODEL_COMPUTE, _, name @ ..]) => {
                let bytes = name.iter().flat_map(|word| word.to_le_bytes());
                let name: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
                self.entry_points.push(String::from_utf8_lossy(&name).into_owned());
            }
            (Op::Decorate, &[_, DECORATION_BINDING, binding]) => {
                self.bindings.insert(binding);
            }
            (Op::Variable, [pointer, _, STORAGE_WORKGROUP, ..]) => {
                let bytes = numbers.get(pointer).copied().unwrap_or(0);
                self.shared_bytes = self.shared_bytes.saturating_add(bytes);
            }
            _ => {}
        }
    }
}

fn number(opcode: Op, operands: &[u32], numbers: &BTreeMap<u32, u64>) -> Option<(u32, u64)> {
    let of = |id: &u32| numbers.get(id).copied().unwrap_or(0);
    Some(match (opcode, operands) {
        (Op::Constant | Op::SpecConstant, &[_, id, value, ..]) => (id, value.into()),
        (Op::TypeBool, &[id]) => (id, 4),
        (Op::TypeInt | Op::TypeFloat, &[id, bits, ..]) => (id, (bits / 8).into()),
        (Op::TypeVector, &[id, element, count]) => (id, of(&element).saturating_mul(count.into())),
        (Op::TypeArray, &[id, element, count]) => (id, of(&element).saturating_mul(of(&count))),
        (Op::TypeStruct, [id, members @ ..]) => {
            (*id, members.iter().map(of).fold(0, u64::saturating_add))
        }
        (Op::TypePointer, &[id, _, pointee]) => (id, of(&pointee)),
        _ => return None,
    })
}

/// What a capability needs, from the table in the specification's appendix on SPIR-V.
fn feature(capability: u32) -> Option<String> {
    let name = match capability {
        // Matrix and Shader are always there. Float controls are checked with their widths.
        0 | 1 | 4464..=4468 => return None,
        9 => "shaderFloat16",
        10 => "shaderFloat64",
        11 => "shaderInt64",
        12 => "shaderBufferInt64Atomics",
        22 => "shaderInt16",
        39 => "shaderInt8",
        61 => "VK_SUBGROUP_FEATURE_BASIC_BIT",
        62 => "VK_SUBGROUP_FEATURE_VOTE_BIT",
        63 => "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT",
        64 => "VK_SUBGROUP_FEATURE_BALLOT_BIT",
        65 => "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
        66 => "VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT",
        67 => "VK_SUBGROUP_FEATURE_CLUSTERED_BIT",
        68 => "VK_SUBGROUP_FEATURE_QUAD_BIT",
        4433 => "storageBuffer16BitAccess",
        4434 => "uniformAndStorageBuffer16BitAccess",
        4441 => "variablePointersStorageBuffer",
        4442 => "variablePointers",
        4448 => "storageBuffer8BitAccess",
        4449 => "uniformAndStorageBuffer8BitAccess",
        5345 => "vulkanMemoryModel",
        5346 => "vulkanMemoryModelDeviceScope",
        5347 => "bufferDeviceAddress",
        6016..=6019 => "shaderIntegerDotProduct",
        6022 => "cooperativeMatrix",
        _ => return Some(format!("SPIR-V capability {capability}")),
    };
    Some(name.into())
}
