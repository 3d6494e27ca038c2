//! A SPIR-V module whose structure is sound.

mod check;
mod decode;
mod scalar;

use std::collections::{BTreeMap, HashMap};

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op};

use crate::error::Result;
pub use decode::{MAX_BYTES, is_spirv};
pub use scalar::Scalar;

pub type Id = u32;

/// Every instruction fits the grammar and stands in its section, every id is defined once, and
/// declarations nest to a bounded depth. The rules of types and of control flow are not checked.
pub struct Module {
    /// In this machine's byte order, with the header.
    pub(crate) words: Vec<u32>,
    pub(crate) instructions: Vec<Instruction>,
    /// Where in `instructions` each id is defined.
    definitions: HashMap<Id, usize>,
    names: HashMap<Id, String>,
    /// By target and member, with the first operand if it is a number or a built-in.
    pub(crate) decorations: BTreeMap<(Id, Option<u32>, Decoration), Option<u32>>,
}

impl Module {
    /// Reads either byte order.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let words = decode::words(bytes)?;
        let instructions = decode::instructions(&words)?;
        let mut module = Self {
            definitions: check::definitions(&instructions, words[3])?,
            words,
            instructions,
            names: HashMap::new(),
            decorations: BTreeMap::new(),
        };
        check::structure(&module)?;
        module.read_annotations();
        Ok(module)
    }

    fn read_annotations(&mut self) {
        use Operand::{IdRef, LiteralBit32, LiteralString};
        for instruction in &self.instructions {
            let (key, rest) = match (instruction.class.opcode, &instruction.operands[..]) {
                (Op::Name, [IdRef(id), LiteralString(name)]) if !name.is_empty() => {
                    self.names.entry(*id).or_insert_with(|| name.clone());
                    continue;
                }
                (Op::Decorate, [IdRef(id), Operand::Decoration(kind), rest @ ..]) => {
                    ((*id, None, *kind), rest)
                }
                (
                    Op::MemberDecorate,
                    [IdRef(id), LiteralBit32(member), Operand::Decoration(kind), rest @ ..],
                ) => ((*id, Some(*member), *kind), rest),
                _ => continue,
            };
            let value = match rest {
                [LiteralBit32(value)] => Some(*value),
                [Operand::BuiltIn(built_in)] => Some(*built_in as u32),
                _ => None,
            };
            self.decorations.insert(key, value);
        }
    }

    /// Such as `1.3`.
    pub fn version(&self) -> String {
        let [_, major, minor, _] = self.words[1].to_be_bytes();
        format!("{major}.{minor}")
    }

    /// Greater than every id.
    pub(crate) fn bound(&self) -> Id {
        self.words[3]
    }

    /// The id must occur in the module.
    pub(crate) fn definition(&self, id: Id) -> &Instruction {
        &self.instructions[self.definitions[&id]]
    }

    pub(crate) fn name(&self, id: Id) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    /// An id as a message shows it.
    pub(crate) fn describe(&self, id: Id) -> String {
        self.name(id).map_or_else(|| format!("%{id}"), |name| format!("{name:?}"))
    }

    pub(crate) fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        *self.decorations.get(&(id, None, kind))?
    }

    pub(crate) fn is_decorated(&self, id: Id, kind: Decoration) -> bool {
        self.decorations.contains_key(&(id, None, kind))
    }

    /// What comes before the first function.
    pub(crate) fn globals(&self) -> impl Iterator<Item = &Instruction> {
        self.instructions.iter().take_while(|instruction| instruction.class.opcode != Op::Function)
    }

    pub(crate) fn all(&self, opcode: Op) -> impl Iterator<Item = &Instruction> {
        self.instructions.iter().filter(move |instruction| instruction.class.opcode == opcode)
    }

    /// The instructions of a function.
    pub(crate) fn body(&self, function: Id) -> impl Iterator<Item = &Instruction> {
        let rest = self.instructions[self.definitions[&function]..].iter();
        rest.take_while(|instruction| instruction.class.opcode != Op::FunctionEnd)
    }
}

/// The ids that an instruction refers to, its result's type first.
pub fn uses(instruction: &Instruction) -> impl Iterator<Item = Id> {
    let operands = instruction.operands.iter().filter_map(Operand::id_ref_any);
    instruction.result_type.into_iter().chain(operands)
}
