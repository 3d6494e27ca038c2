//! What a SPIR-V module asks of a device. Drivers check none of it, and may crash instead.

use std::collections::{BTreeMap, BTreeSet};

use super::fault;
use crate::Error;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_ENTRY_POINT: u32 = 15;
const OP_EXECUTION_MODE: u32 = 16;
const OP_CAPABILITY: u32 = 17;
const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_TYPE_VECTOR: u32 = 23;
const OP_TYPE_ARRAY: u32 = 28;
const OP_TYPE_STRUCT: u32 = 30;
const OP_TYPE_POINTER: u32 = 32;
const OP_CONSTANT: u32 = 43;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_FUNCTION_END: u32 = 56;
const OP_VARIABLE: u32 = 59;
const OP_DECORATE: u32 = 71;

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

impl Needs {
    /// `module` starts with a whole header.
    pub fn of(module: &[u32]) -> Result<Self, Error> {
        let damaged = || fault("the SPIR-V module is cut short or damaged");
        let mut needs = Self { minor_version: module[1] >> 8 & 0xff, ..Self::default() };
        // By id: a constant's value, a type's bytes, or the bytes that a pointer points to.
        let mut numbers = BTreeMap::new();
        let (mut rest, mut opcode) = (&module[HEADER_WORDS..], 0);
        while let Some(first) = rest.first() {
            let length = (first >> 16) as usize;
            let operands = rest.get(1..length).ok_or_else(damaged)?;
            (rest, opcode) = (&rest[length..], first & 0xffff);
            needs.note(opcode, operands, &numbers);
            numbers.extend(number(opcode, operands, &numbers));
        }
        if opcode == OP_FUNCTION_END { Ok(needs) } else { Err(damaged()) }
    }

    fn note(&mut self, opcode: u32, operands: &[u32], numbers: &BTreeMap<u32, u64>) {
        match (opcode, operands) {
            (OP_CAPABILITY, &[capability]) => self.features.extend(feature(capability)),
            (OP_EXECUTION_MODE, &[_, mode @ 4459..=4463, width]) => {
                let control = FLOAT_CONTROLS[mode as usize - 4459];
                self.features.insert(format!("shader{control}Float{width}"));
            }
            (OP_ENTRY_POINT, [MODEL_COMPUTE, _, name @ ..]) => {
                let bytes = name.iter().flat_map(|word| word.to_le_bytes());
                let name: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
                self.entry_points.push(String::from_utf8_lossy(&name).into_owned());
            }
            (OP_DECORATE, &[_, DECORATION_BINDING, binding]) => {
                self.bindings.insert(binding);
            }
            (OP_VARIABLE, [pointer, _, STORAGE_WORKGROUP, ..]) => {
                let bytes = numbers.get(pointer).copied().unwrap_or(0);
                self.shared_bytes = self.shared_bytes.saturating_add(bytes);
            }
            _ => {}
        }
    }
}

fn number(opcode: u32, operands: &[u32], numbers: &BTreeMap<u32, u64>) -> Option<(u32, u64)> {
    let of = |id: &u32| numbers.get(id).copied().unwrap_or(0);
    Some(match (opcode, operands) {
        (OP_CONSTANT | OP_SPEC_CONSTANT, &[_, id, value, ..]) => (id, value.into()),
        (OP_TYPE_BOOL, &[id]) => (id, 4),
        (OP_TYPE_INT | OP_TYPE_FLOAT, &[id, bits, ..]) => (id, (bits / 8).into()),
        (OP_TYPE_VECTOR, &[id, element, count]) => (id, of(&element).saturating_mul(count.into())),
        (OP_TYPE_ARRAY, &[id, element, count]) => (id, of(&element).saturating_mul(of(&count))),
        (OP_TYPE_STRUCT, [id, members @ ..]) => {
            (*id, members.iter().map(of).fold(0, u64::saturating_add))
        }
        (OP_TYPE_POINTER, &[id, _, pointee]) => (id, of(&pointee)),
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
