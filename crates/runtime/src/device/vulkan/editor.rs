//! Adds instructions to a SPIR-V module.

use spirv::Op;

use super::spirv::{HEADER_WORDS, damaged, instructions};
use crate::Error;

pub struct Editor {
    header: Vec<u32>,
    /// Each one's opcode and operands.
    instructions: Vec<(u32, Vec<u32>)>,
}

/// As operands, with the zero that ends it.
pub fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// The place of an instruction's section, among those before the functions.
fn section(opcode: u32) -> u32 {
    use Op::*;
    match Op::from_u32(opcode) {
        Some(Capability) => 0,
        Some(Extension) => 1,
        Some(ExtInstImport | MemoryModel | EntryPoint) => 2,
        Some(ExecutionMode | ExecutionModeId) => 3,
        Some(String | SourceExtension | Source | SourceContinued) => 4,
        Some(Name | MemberName | ModuleProcessed) => 5,
        Some(Decorate | MemberDecorate | DecorateId | DecorateString | MemberDecorateString) => 6,
        Some(Function) => 8,
        _ => 7,
    }
}

impl Editor {
    /// `module` starts with a whole header.
    pub fn new(module: &[u32]) -> Result<Self, Error> {
        let all = instructions(module)?.into_iter();
        Ok(Self {
            header: module[..HEADER_WORDS].to_vec(),
            instructions: all.map(|(opcode, operands)| (opcode, operands.to_vec())).collect(),
        })
    }

    /// The 5 of SPIR-V 1.5.
    pub fn minor_version(&self) -> u32 {
        self.header[1] >> 8 & 0xff
    }

    pub fn raise_minor_version(&mut self, least: u32) {
        self.header[1] = self.header[1].max(1 << 16 | least << 8);
    }

    pub fn id(&mut self) -> u32 {
        let id = self.header[3];
        self.header[3] = id.saturating_add(1);
        id
    }

    /// The operands of each instruction of this kind.
    pub fn all(&mut self, op: Op) -> impl Iterator<Item = &mut Vec<u32>> {
        self.instructions.iter_mut().filter(move |it| it.0 == op as u32).map(|it| &mut it.1)
    }

    /// The operands that declare the compute entry point with this name.
    pub fn entry_point(&mut self, name: &str) -> Result<&mut Vec<u32>, Error> {
        let (model, name) = (spirv::ExecutionModel::GLCompute as u32, string(name));
        let is_it = |it: &[u32]| matches!(it, [first, _, rest @ ..] if *first == model && rest.starts_with(&name));
        self.all(Op::EntryPoint).find(|it| is_it(it)).ok_or_else(damaged)
    }

    /// Puts an instruction at the end of its section, before the functions, unless it is there.
    pub fn declare(&mut self, op: Op, operands: &[u32]) {
        if self.all(op).all(|it| it != operands) {
            let before =
                self.instructions.iter().take_while(|it| section(it.0) <= section(op as u32));
            self.instructions.insert(before.count(), (op as u32, operands.to_vec()));
        }
    }

    /// A type that is distinct from any other.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        self.declare(op, &[&[id], operands].concat());
        id
    }

    /// A scalar type, which a module may declare only once.
    pub fn scalar_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        let known = self.all(op).find(|it| it.get(1..) == Some(operands)).map(|it| it[0]);
        known.unwrap_or_else(|| self.new_type(op, operands))
    }

    /// Puts an instruction at the very end.
    pub fn append(&mut self, op: Op, operands: &[u32]) {
        self.instructions.push((op as u32, operands.to_vec()));
    }

    pub fn finish(self) -> Vec<u32> {
        let mut words = self.header;
        for (opcode, operands) in self.instructions {
            words.push((operands.len() as u32 + 1) << 16 | opcode);
            words.extend(operands);
        }
        words
    }
}
