//! A SPIR-V module as it grows. Types, constants and capabilities are declared when first used, so
//! it declares exactly what it uses.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op,
    StorageClass, Word,
};

use crate::target::Profile;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum T {
    Bool,
    /// With no sign.
    Int(u32),
    Signed(u32),
    Float(u32),
    /// A vector of 32-bit integers.
    Words(u32),
    Floats(u32),
    /// Two f16s.
    Halves,
    /// A cooperative matrix of floats of so many bits, its use, and its rows and columns.
    Matrix(u32, u32, [u32; 2]),
}

pub const U32: T = T::Int(32);
pub const F32: T = T::Float(32);

/// In the order that a module has them.
#[derive(Clone, Copy)]
pub enum Section {
    Imports,
    Modes,
    Names,
    Decorations,
    Globals,
    Functions,
}

/// An instruction, the type of its result, and its operands.
type Declaration = (Op, Option<Word>, Vec<u32>);

pub struct Module {
    pub profile: Profile,
    pub entry: Word,
    last_id: Cell<Word>,
    capabilities: RefCell<BTreeSet<Capability>>,
    sections: RefCell<[Vec<Instruction>; 6]>,
    declared: RefCell<HashMap<Declaration, Word>>,
    /// The global variables that the entry point must list.
    interface: RefCell<Vec<Word>>,
    float_widths: RefCell<BTreeSet<u32>>,
}

/// Ids and literals assemble alike.
pub fn instruction(op: Op, ty: Option<Word>, id: Option<Word>, operands: &[u32]) -> Instruction {
    Instruction::new(op, ty, id, operands.iter().copied().map(Operand::LiteralBit32).collect())
}

fn with_text(mut instruction: Instruction, text: &str, rest: &[u32]) -> Instruction {
    instruction.operands.push(Operand::LiteralString(text.into()));
    instruction.operands.extend(rest.iter().copied().map(Operand::LiteralBit32));
    instruction
}

impl Module {
    pub fn new(profile: Profile) -> Module {
        Module {
            profile,
            entry: 1,
            last_id: Cell::new(1),
            capabilities: RefCell::new([Capability::Shader].into()),
            sections: RefCell::default(),
            declared: RefCell::default(),
            interface: RefCell::default(),
            float_widths: RefCell::default(),
        }
    }

    pub fn id(&self) -> Word {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get()
    }

    pub fn add(&self, section: Section, instruction: Instruction) {
        self.sections.borrow_mut()[section as usize].push(instruction);
    }

    pub fn need(&self, capability: Capability) {
        self.capabilities.borrow_mut().insert(capability);
    }

    pub fn name(&self, id: Word, name: &str) {
        self.add(Section::Names, with_text(instruction(Op::Name, None, None, &[id]), name, &[]));
    }

    pub fn decorate(&self, id: Word, decoration: Decoration, values: &[u32]) {
        let operands = [&[id, decoration as u32], values].concat();
        self.add(Section::Decorations, instruction(Op::Decorate, None, None, &operands));
    }

    /// A global that is distinct from any other.
    pub fn global(&self, op: Op, ty: Option<Word>, operands: &[u32]) -> Word {
        let id = self.id();
        self.add(Section::Globals, instruction(op, ty, Some(id), operands));
        id
    }

    /// What `make` gives the first time that it is asked for under this key.
    pub fn once(&self, key: (Op, Option<Word>, &[u32]), make: impl FnOnce() -> Word) -> Word {
        self.known(key).unwrap_or_else(|| {
            let id = make();
            self.declared.borrow_mut().insert((key.0, key.1, key.2.to_vec()), id);
            id
        })
    }

    pub fn known(&self, key: (Op, Option<Word>, &[u32])) -> Option<Word> {
        self.declared.borrow().get(&(key.0, key.1, key.2.to_vec())).copied()
    }

    /// A type or a constant, of which a module has one of each.
    pub fn declare(&self, op: Op, ty: Option<Word>, operands: &[u32]) -> Word {
        self.once((op, ty, operands), || self.global(op, ty, operands))
    }

    pub fn ty(&self, ty: T) -> Word {
        match ty {
            T::Int(64) | T::Signed(64) => self.need(Capability::Int64),
            T::Float(16) => self.need(Capability::Float16),
            T::Float(64) => self.need(Capability::Float64),
            T::Matrix(..) => self.need(Capability::CooperativeMatrixKHR),
            _ => {}
        }
        if let T::Float(bits @ 32..) = ty {
            self.float_widths.borrow_mut().insert(bits);
        }
        let (op, operands) = match ty {
            T::Bool => (Op::TypeBool, Vec::new()),
            T::Int(bits) => (Op::TypeInt, vec![bits, 0]),
            T::Signed(bits) => (Op::TypeInt, vec![bits, 1]),
            T::Float(bits) => (Op::TypeFloat, vec![bits]),
            T::Words(count) => (Op::TypeVector, vec![self.ty(U32), count]),
            T::Floats(count) => (Op::TypeVector, vec![self.ty(F32), count]),
            T::Halves => (Op::TypeVector, vec![self.ty(T::Float(16)), 2]),
            T::Matrix(bits, role, [rows, columns]) => {
                let numbers = [rspirv::spirv::Scope::Subgroup as u32, rows, columns, role];
                let numbers = numbers.map(|number| self.number(number));
                (Op::TypeCooperativeMatrixKHR, [&[self.ty(T::Float(bits))], &numbers[..]].concat())
            }
        };
        self.declare(op, None, &operands)
    }

    pub fn number(&self, value: u32) -> Word {
        self.declare(Op::Constant, Some(self.ty(U32)), &[value])
    }

    pub fn pointer(&self, class: StorageClass, to: Word) -> Word {
        self.declare(Op::TypePointer, None, &[class as u32, to])
    }

    /// A structure in a buffer, of members with their names, types and offsets.
    pub fn block(&self, name: &str, members: &[(&str, Word, u32)]) -> Word {
        let types: Vec<Word> = members.iter().map(|member| member.1).collect();
        let id = self.global(Op::TypeStruct, None, &types);
        self.name(id, name);
        self.decorate(id, Decoration::Block, &[]);
        for (number, &(name, _, offset)) in (0..).zip(members) {
            let named = instruction(Op::MemberName, None, None, &[id, number]);
            self.add(Section::Names, with_text(named, name, &[]));
            let operands = [id, number, Decoration::Offset as u32, offset];
            self.add(Section::Decorations, instruction(Op::MemberDecorate, None, None, &operands));
        }
        id
    }

    pub fn variable(&self, name: &str, class: StorageClass, ty: Word) -> Word {
        let id = self.global(Op::Variable, Some(self.pointer(class, ty)), &[class as u32]);
        self.name(id, name);
        if class == StorageClass::Input || self.profile.minor_version >= 4 {
            self.interface.borrow_mut().push(id);
        }
        id
    }

    /// The instruction set `GLSL.std.450`.
    pub fn functions(&self) -> Word {
        self.once((Op::ExtInstImport, None, &[]), || {
            let id = self.id();
            let import = instruction(Op::ExtInstImport, None, Some(id), &[]);
            self.add(Section::Imports, with_text(import, "GLSL.std.450", &[]));
            id
        })
    }

    pub fn mode(&self, mode: ExecutionMode, values: &[u32]) {
        let operands = [&[self.entry, mode as u32], values].concat();
        self.add(Section::Modes, instruction(Op::ExecutionMode, None, None, &operands));
    }

    /// Matrices bring Vulkan's memory model with them.
    pub fn finish(&self, name: &str, has_matrices: bool) -> Vec<u32> {
        for bits in self.float_widths.take().into_iter().filter(|_| !self.profile.is_portable) {
            self.need(Capability::SignedZeroInfNanPreserve);
            self.mode(ExecutionMode::SignedZeroInfNanPreserve, &[bits]);
        }
        let (mut capabilities, mut start) = (self.capabilities.take(), Vec::new());
        capabilities.extend(has_matrices.then_some(Capability::VulkanMemoryModel));
        start.extend(
            capabilities
                .iter()
                .map(|&each| instruction(Op::Capability, None, None, &[each as u32])),
        );
        let extension = instruction(Op::Extension, None, None, &[]);
        start.extend(has_matrices.then(|| with_text(extension, "SPV_KHR_cooperative_matrix", &[])));

        let [imports, rest @ ..] = self.sections.take();
        start.extend(imports);
        let addressing = match capabilities.contains(&Capability::PhysicalStorageBufferAddresses) {
            true => AddressingModel::PhysicalStorageBuffer64,
            false => AddressingModel::Logical,
        };
        let memory = if has_matrices { MemoryModel::Vulkan } else { MemoryModel::GLSL450 };
        start.push(instruction(Op::MemoryModel, None, None, &[addressing as u32, memory as u32]));
        let entry = [ExecutionModel::GLCompute as u32, self.entry];
        start.push(with_text(
            instruction(Op::EntryPoint, None, None, &entry),
            name,
            &self.interface.take(),
        ));

        let mut header = ModuleHeader::new(self.id());
        header.set_version(1, self.profile.minor_version);
        let mut words = header.assemble();
        start.iter().chain(rest.iter().flatten()).for_each(|each| each.assemble_into(&mut words));
        words
    }
}
