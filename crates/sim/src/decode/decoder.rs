//! Hands out one statement's modifiers and operands, checking their types.

use super::names::{Names, Symbol};
use crate::error::{Error, Result, error};
use crate::floats::Round;
use crate::lanes::{Predicate, Reg};
use crate::program::{Address, Initial, OWN_ADDRESS_BITS};
use crate::syntax::{Literal, Operand, Statement};
use crate::tensor_map::MAP_ALIGNMENT;
use crate::types::{Space, Type};

/// How a register's width must relate to the instruction's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Width {
    Exact,
    /// Loads, stores and conversions may keep a value in a wider register.
    AtLeast,
}

pub(super) struct Decoder<'a, 'n> {
    /// The opcode without its modifiers.
    pub name: &'a str,
    pub names: &'n mut Names<'a>,
    statement: &'a Statement<'a>,
    modifiers: Vec<&'a str>,
    operands: &'a [Operand<'a>],
    /// The row of each register that has been named.
    rows: Vec<u32>,
}

impl<'a, 'n> Decoder<'a, 'n> {
    pub fn new(statement: &'a Statement<'a>, names: &'n mut Names<'a>) -> Self {
        let mut parts = statement.opcode.split('.');
        let name = parts.next().unwrap_or_default();
        Decoder {
            name,
            names,
            statement,
            modifiers: parts.collect(),
            operands: &statement.operands,
            rows: Vec::new(),
        }
    }

    /// Returns the rows of the registers that the statement names.
    pub fn finish(self) -> Result<Vec<u32>> {
        if let Some(modifier) = self.modifiers.first() {
            return Err(error!(
                Unsupported,
                "unknown modifier .{modifier} in {}", self.statement.opcode
            ));
        }
        if self.operands.is_empty() {
            Ok(self.rows)
        } else {
            Err(self.invalid("has too many operands"))
        }
    }

    pub fn unknown(&self) -> Error {
        error!(Unsupported, "unknown instruction {}", self.statement.opcode)
    }

    pub fn invalid(&self, problem: &str) -> Error {
        error!(Invalid, "{} {problem}", self.statement.opcode)
    }

    /// Refuses the instruction on targets before `sm`, if `condition` holds.
    pub fn needs_sm(&self, sm: u32, condition: bool) -> Result<()> {
        let target = self.names.target.sm;
        if condition && target < sm {
            return Err(error!(
                NotOnTarget,
                "{} needs sm_{sm}, and the target is sm_{target}", self.statement.opcode
            ));
        }
        Ok(())
    }

    pub fn needs_sm_90a(&self) -> Result<()> {
        if self.names.target.specific {
            return Ok(());
        }
        let (opcode, target) = (self.statement.opcode, self.names.target.sm);
        Err(error!(NotOnTarget, "{opcode} needs sm_90a, and the target is sm_{target}"))
    }

    /// Takes the first modifier that has a meaning.
    pub fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, value) =
            modifiers.find_map(|(index, modifier)| Some((index, meaning(modifier)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    /// Leaves the modifier there.
    pub fn has(&self, name: &str) -> bool {
        self.modifiers.contains(&name)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.any_flag(&[name])
    }

    /// Takes at most one of these.
    pub fn any_flag(&mut self, names: &[&str]) -> bool {
        self.take(|modifier| names.contains(&modifier).then_some(())).is_some()
    }

    pub fn require(&mut self, names: &[&str]) -> Result<()> {
        if names.iter().all(|name| self.flag(name)) { Ok(()) } else { Err(self.unknown()) }
    }

    pub fn option<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|modifier| {
            choices.iter().find(|choice| choice.0 == modifier).map(|choice| choice.1)
        })
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.option(choices).ok_or_else(|| self.unknown())
    }

    /// `.rn`, `.rz`, `.rm` or `.rp`, followed by `suffix`.
    pub fn rounding(&mut self, suffix: &str) -> Option<Round> {
        self.take(|modifier| match modifier.strip_suffix(suffix)? {
            "rn" => Some(Round::NearestTiesToEven),
            "rz" => Some(Round::TowardZero),
            "rm" => Some(Round::TowardNegative),
            "rp" => Some(Round::TowardPositive),
            _ => None,
        })
    }

    pub fn space(&mut self) -> Option<Space> {
        self.take(|modifier| match modifier {
            "shared::cta" => Some(Space::Shared),
            "param::entry" => Some(Space::Param),
            _ => Space::ALL.into_iter().find(|space| space.name() == modifier),
        })
    }

    /// The next type among the modifiers, which must be one of `allowed`.
    pub fn ty(&mut self, allowed: &[Type]) -> Result<Type> {
        self.take(Type::from_name).filter(|ty| allowed.contains(ty)).ok_or_else(|| self.unknown())
    }

    pub fn has_float_type(&self) -> bool {
        self.modifiers
            .iter()
            .any(|modifier| Type::from_name(modifier).and_then(Type::format).is_some())
    }

    pub fn remaining(&self) -> &'a [Operand<'a>] {
        self.operands
    }

    pub fn operand(&mut self) -> Result<&'a Operand<'a>> {
        self.operands.split_off_first().ok_or_else(|| self.invalid("has too few operands"))
    }

    pub fn symbol(&mut self, name: &'a str) -> Result<Symbol<'a>> {
        let symbol = self.names.find(name, self.statement.scope)?;
        if let Symbol::Register(reg) = symbol {
            self.rows.push(reg.row);
        }
        Ok(symbol)
    }

    /// The result and the sources of an ordinary instruction.
    pub fn operands<const N: usize>(
        &mut self,
        result: Type,
        sources: [Type; N],
    ) -> Result<(Reg, [Reg; N])> {
        let result = self.result(result)?;
        let mut regs = [result; N];
        for (reg, ty) in regs.iter_mut().zip(sources) {
            *reg = self.source(ty)?;
        }
        Ok((result, regs))
    }

    pub fn result(&mut self, ty: Type) -> Result<Reg> {
        let operand = self.operand()?;
        self.result_of(operand, ty, Width::Exact)
    }

    /// `d` or `d|p`.
    pub fn result_and_predicate(&mut self, ty: Type) -> Result<(Reg, Option<Reg>)> {
        match self.operand()? {
            Operand::Pair(pair) => {
                let predicate = self.result_of(&pair[1], Type::Pred, Width::Exact)?;
                Ok((self.result_of(&pair[0], ty, Width::Exact)?, Some(predicate)))
            }
            single => Ok((self.result_of(single, ty, Width::Exact)?, None)),
        }
    }

    pub fn source(&mut self, ty: Type) -> Result<Reg> {
        let operand = self.operand()?;
        self.source_of(operand, ty, Width::Exact)
    }

    pub fn results(&mut self, count: usize, ty: Type, width: Width) -> Result<Vec<Reg>> {
        self.elements(count)?.iter().map(|element| self.result_of(element, ty, width)).collect()
    }

    pub fn sources(&mut self, count: usize, ty: Type, width: Width) -> Result<Vec<Reg>> {
        self.elements(count)?.iter().map(|element| self.source_of(element, ty, width)).collect()
    }

    pub fn predicate(&mut self) -> Result<Predicate> {
        let operand = self.operand()?;
        self.predicate_of(operand)
    }

    pub fn predicate_of(&mut self, operand: &Operand<'a>) -> Result<Predicate> {
        let (operand, negated) = match operand {
            Operand::Not(name) => (&Operand::Name(name), true),
            _ => (operand, false),
        };
        Ok(Predicate { reg: self.source_of(operand, Type::Pred, Width::Exact)?, negated })
    }

    pub fn integer(&mut self) -> Result<u64> {
        match self.operand()? {
            Operand::Literal(Literal::Integer(value)) => Ok(*value),
            _ => Err(self.invalid("needs an integer constant")),
        }
    }

    pub fn count(&mut self) -> Result<u32> {
        self.integer()?.try_into().map_err(|_| self.invalid("has a count out of range"))
    }

    pub fn address(&mut self, space: Option<Space>, bytes: usize) -> Result<Address> {
        let &Operand::Address(name, offset) = self.operand()? else {
            return Err(self.invalid("needs an address in brackets"));
        };
        self.address_of(name, offset, space, bytes)
    }

    /// The generic address of a tensor map, and coordinates in its tensor.
    pub fn tensor(&mut self, rank: usize) -> Result<(Address, Vec<Reg>)> {
        match self.operand()? {
            Operand::Tensor(name, offset, corner) if corner.len() == rank => {
                let map = self.address_of(*name, *offset, None, MAP_ALIGNMENT as usize)?;
                let corner = corner.iter().map(|at| self.source_of(at, Type::S32, Width::Exact));
                Ok((map, corner.collect::<Result<_>>()?))
            }
            _ => Err(self.invalid(&format!("needs a tensor map and {rank} coordinates"))),
        }
    }

    fn address_of(
        &mut self,
        name: Option<&'a str>,
        mut offset: u64,
        space: Option<Space>,
        bytes: usize,
    ) -> Result<Address> {
        let Some(name) = name else {
            return Ok(Address {
                space,
                base: self.names.constant(0, Type::U64)?,
                offset,
                rank_bits: 0,
                bytes,
            });
        };
        let (home, base) = match self.symbol(name)? {
            Symbol::Register(reg) if reg.ty.bits() >= 32 => {
                (None, Reg { ty: if reg.wide { Type::U64 } else { Type::U32 }, ..reg })
            }
            Symbol::Variable(home, address) => {
                (Some(home), self.names.constant(address, Type::U64)?)
            }
            Symbol::DynamicShared => {
                (Some(Space::Shared), self.names.fixed(Initial::DynamicShared(0), 0, Type::U64)?)
            }
            _ => return Err(self.invalid(&format!("cannot use {name} as an address"))),
        };
        match (home, space) {
            (Some(home), None) => offset = offset.wrapping_add(home.window()),
            (Some(home), Some(space)) if home != space => {
                return Err(
                    self.invalid(&format!("cannot reach the {} variable {name}", home.name()))
                );
            }
            _ => {}
        }
        let has_rank = space == Some(Space::Shared) && self.names.kernel.cluster > 1;
        let rank_bits = if has_rank { 7 << OWN_ADDRESS_BITS } else { 0 };
        Ok(Address { space, base, offset, rank_bits, bytes })
    }

    fn elements(&mut self, count: usize) -> Result<&'a [Operand<'a>]> {
        let elements = match self.operand()? {
            Operand::Vector(elements) => elements,
            single => std::slice::from_ref(single),
        };
        if elements.len() == count {
            Ok(elements)
        } else {
            Err(self.invalid(&format!("needs a vector of {count}")))
        }
    }

    fn result_of(&mut self, operand: &Operand<'a>, ty: Type, width: Width) -> Result<Reg> {
        match *operand {
            Operand::Name("_") => Ok(self.names.scratch(ty)),
            Operand::Name(name) => match self.symbol(name)? {
                Symbol::Register(reg) => self.view(name, reg, ty, width),
                _ => Err(self.invalid(&format!("cannot write to {name}"))),
            },
            _ => Err(self.invalid("needs a register for its result")),
        }
    }

    fn source_of(&mut self, operand: &Operand<'a>, ty: Type, width: Width) -> Result<Reg> {
        let (name, offset) = match *operand {
            Operand::Name(name) => (name, 0),
            Operand::Offset(name, offset) => (name, offset),
            Operand::Literal(literal) => {
                let bits = literal
                    .bits(ty)
                    .ok_or_else(|| self.invalid("has a constant of the wrong type"))?;
                return self.names.constant(bits, ty);
            }
            _ => return Err(self.invalid("needs a register or a constant")),
        };
        match self.symbol(name)? {
            Symbol::Register(reg) if offset == 0 => self.view(name, reg, ty, width),
            Symbol::Special(special) if offset == 0 => self.names.fixed(special, 0, ty),
            Symbol::Variable(_, address) => self.names.constant(address.wrapping_add(offset), ty),
            Symbol::DynamicShared => self.names.fixed(Initial::DynamicShared(offset as u32), 0, ty),
            _ => Err(self.invalid(&format!("cannot read {name}"))),
        }
    }

    fn view(&self, name: &str, reg: Reg, ty: Type, width: Width) -> Result<Reg> {
        let (has, needs) = (reg.ty.bits(), ty.bits());
        if has == needs || width == Width::AtLeast && has > needs {
            Ok(Reg { ty, ..reg })
        } else {
            Err(self.invalid(&format!("needs {needs} bits where {name} has {has}")))
        }
    }
}

/// Evaluates `$body` with `$int` naming the Rust integer for a PTX type of 16 to 64 bits.
macro_rules! with_integer {
    ($ty:expr, $int:ident => $body:expr) => {
        with_integer!($ty, $int => $body; (16, false) u16, (16, true) i16, (32, false) u32, (32, true) i32, (_, false) u64, (_, true) i64)
    };
    ($ty:expr, $int:ident => $body:expr; $($shape:tt $rust:ty),*) => {
        match ($ty.bits(), $ty.is_signed()) {
            $($shape => {
                type $int = $rust;
                $body
            })*
        }
    };
}

/// Like `with_integer`, for operations whose low bits depend on neither sign nor high bits.
macro_rules! with_word {
    ($ty:expr, $int:ident => $body:expr) => {
        if $ty.bits() == 64 {
            type $int = u64;
            $body
        } else {
            type $int = u32;
            $body
        }
    };
}
pub(super) use {with_integer, with_word};
