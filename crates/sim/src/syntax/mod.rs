//! PTX text as a flat tree. Nothing here knows an instruction.

mod lexer;
mod operands;
mod parser;

pub(crate) use parser::parse;

use crate::target::Target;
use crate::types::{Space, Type};

pub(crate) struct Source<'a> {
    pub target: Target,
    pub variables: Vec<Variable<'a>>,
    pub entries: Vec<Entry<'a>>,
}

#[derive(Default)]
pub(crate) struct Entry<'a> {
    pub name: &'a str,
    pub line: u32,
    pub parameters: Vec<Variable<'a>>,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
    pub max_registers: Option<u32>,
    /// How many blocks must fit a multiprocessor.
    pub min_blocks: Option<u32>,
    /// The scope around each `{ }` scope. Scope 0 is the body.
    pub parents: Vec<Option<usize>>,
    pub declarations: Vec<Declaration<'a>>,
    pub statements: Vec<Statement<'a>>,
}

pub(crate) struct Variable<'a> {
    pub name: &'a str,
    pub line: u32,
    pub space: Space,
    pub align: u64,
    /// `None` for dynamic shared memory.
    pub bytes: Option<u64>,
    /// The first bytes. The rest are zero.
    pub initial: Vec<u8>,
}

pub(crate) struct Declaration<'a> {
    pub name: &'a str,
    pub line: u32,
    pub scope: usize,
    pub meaning: Meaning<'a>,
}

pub(crate) enum Meaning<'a> {
    Register(Type),
    /// `%r<count>`
    Registers(Type, u64),
    Variable(Variable<'a>),
    /// The index of the next statement.
    Label(usize),
    BranchTargets(Vec<&'a str>),
}

pub(crate) struct Statement<'a> {
    pub line: u32,
    pub scope: usize,
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug)]
pub(crate) enum Operand<'a> {
    Name(&'a str),
    /// `!p`
    Not(&'a str),
    /// `variable+4`
    Offset(&'a str, u64),
    Literal(Literal),
    /// `[base+offset]`
    Address(Option<&'a str>, u64),
    /// `[map, {x, y}]`
    Tensor(Option<&'a str>, u64, Vec<Operand<'a>>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `p|q`
    Pair(Box<[Operand<'a>; 2]>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Literal {
    Integer(u64),
    Single(u32),
    Double(u64),
}

impl Literal {
    /// Its bits as a value of `ty`, if it can be one.
    pub fn bits(self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (Literal::Integer(value), Type::Pred) => Some((value != 0).into()),
            (Literal::Integer(value), _) if ty.format().is_none() => Some(ty.extend(value)),
            (Literal::Single(bits), Type::F32 | Type::B32) => Some(bits.into()),
            (Literal::Single(bits), Type::F64) => Some(f64::from(f32::from_bits(bits)).to_bits()),
            (Literal::Double(bits), Type::F64 | Type::B64) => Some(bits),
            (Literal::Double(bits), Type::F32) => {
                Some((f64::from_bits(bits) as f32).to_bits().into())
            }
            _ => None,
        }
    }
}
