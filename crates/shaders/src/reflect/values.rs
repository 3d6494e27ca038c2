//! The values of scalar and vector constants, after specialization.
//!
//! spirq computes these too, but not comparisons, selections, 64-bit arithmetic or the parts of a
//! vector, and glslang sizes an array by the last whenever it uses `gl_WorkGroupSize`.

use std::collections::{BTreeMap, HashMap};

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op};

use crate::error::{Error, Result, require};
use crate::module::{Id, Module, Scalar};

/// The longest vector in SPIR-V.
const MAX_LANES: usize = 16;

/// A scalar, or one part of a vector.
#[derive(Clone, Copy)]
pub struct Lane {
    pub ty: Scalar,
    pub bits: u64,
    /// The specialization constant that it is a copy of.
    pub spec_id: Option<u32>,
}

pub struct Values(HashMap<Id, Vec<Lane>>);

impl Values {
    /// Each of `given` is a specialization constant's name or id, and its value.
    pub fn new(module: &Module, given: &[(String, String)]) -> Result<Self> {
        let chosen = choose(module, given)?;
        let mut values = Self(HashMap::new());
        for instruction in module.globals().filter(|global| global.class.opcode.is_constant()) {
            let lanes = values.evaluate(module, instruction, &chosen);
            let lanes = lanes.filter(|lanes| lanes.len() <= MAX_LANES);
            values.0.extend(instruction.result_id.zip(lanes));
        }
        Ok(values)
    }

    /// `None` if it is undefined, as after a division by zero, or needs an array or a structure.
    pub fn get(&self, id: Id) -> Option<&[Lane]> {
        self.0.get(&id).map(Vec::as_slice)
    }

    pub fn scalar(&self, id: Id) -> Option<Lane> {
        if let [lane] = self.get(id)? { Some(*lane) } else { None }
    }

    fn evaluate(
        &self,
        module: &Module,
        constant: &Instruction,
        chosen: &BTreeMap<u32, u64>,
    ) -> Option<Vec<Lane>> {
        let declared = module.definition(constant.result_type?);
        let (element, length) = match (declared.class.opcode, &declared.operands[..]) {
            (Op::TypeVector, &[Operand::IdRef(element), Operand::LiteralBit32(length)]) => {
                (element, MAX_LANES.min(length as usize))
            }
            _ => (constant.result_type?, 1),
        };
        let ty = Scalar::of(module, element)?;
        let ids = || constant.operands.iter().filter_map(Operand::id_ref_any);
        let bits = match (constant.class.opcode, &constant.operands[..]) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => 1,
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => 0,
            (Op::Constant | Op::SpecConstant, &[Operand::LiteralBit32(bits)]) => bits.into(),
            (Op::Constant | Op::SpecConstant, &[Operand::LiteralBit64(bits)]) => bits,
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                return ids().map(|id| self.scalar(id)).collect();
            }
            (Op::SpecConstantOp, [Operand::LiteralSpecConstantOpInteger(opcode), rest @ ..]) => {
                let inputs: Vec<_> = ids().map(|id| self.get(id)).collect::<Option<_>>()?;
                let indices: Vec<_> = rest.iter().filter_map(index).collect();
                return operate(*opcode, ty, length, &inputs, &indices);
            }
            _ => return None,
        };
        let spec_id = spec_id(module, constant);
        let bits = spec_id.and_then(|id| chosen.get(&id).copied()).unwrap_or(bits);
        Some(vec![Lane { ty, bits: ty.truncate(bits), spec_id }; length])
    }
}

fn index(operand: &Operand) -> Option<usize> {
    if let Operand::LiteralBit32(index) = operand { Some(*index as usize) } else { None }
}

pub fn spec_id(module: &Module, constant: &Instruction) -> Option<u32> {
    match constant.class.opcode {
        Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
            module.decoration(constant.result_id?, Decoration::SpecId)
        }
        _ => None,
    }
}

/// The bits of each given value, by the id of its specialization constant.
fn choose(module: &Module, given: &[(String, String)]) -> Result<BTreeMap<u32, u64>> {
    let describe = |constant: &Instruction| {
        let ty = Scalar::of(module, constant.result_type?)?;
        Some((spec_id(module, constant)?, module.name(constant.result_id?), ty))
    };
    let mut known: Vec<_> = module.globals().filter_map(describe).collect();
    known.sort_by_key(|(id, name, _)| (*id, name.is_none()));

    let mut chosen = BTreeMap::new();
    for (key, text) in given {
        let number = key.parse().ok();
        let is_meant =
            |id, name| if number.is_some() { number == Some(id) } else { name == Some(&**key) };
        let mut meant = known.iter().filter(|(id, name, _)| is_meant(*id, *name));
        let Some(&(id, _, ty)) = meant.next() else {
            known.dedup_by_key(|(id, ..)| *id);
            let label = |&(id, name, _): &(u32, Option<&str>, _)| match name {
                Some(name) => format!("{} (id {id})", name.escape_debug()),
                None => format!("id {id}"),
            };
            let list = known.iter().map(label).collect::<Vec<_>>().join(", ");
            let list = if list.is_empty() { "none" } else { &list };
            let why = format!("there is no specialization constant {key}; the module has {list}");
            return Err(Error::Constant(why));
        };
        let is_unique = meant.all(|other| other.0 == id);
        require!(is_unique, Constant, "several constants are named {key}; give the id of one");
        let unfit = || Error::Constant(format!("constant {key} is {ty}, and cannot be {text:?}"));
        let bits = ty.parse(text).ok_or_else(unfit)?;
        require!(chosen.insert(id, bits).is_none(), Constant, "constant {key} is given twice");
    }
    Ok(chosen)
}

fn operate(
    opcode: Op,
    ty: Scalar,
    length: usize,
    inputs: &[&[Lane]],
    indices: &[usize],
) -> Option<Vec<Lane>> {
    match (opcode, inputs, indices) {
        (Op::CompositeExtract, [vector], [index]) => Some(vec![*vector.get(*index)?]),
        (Op::CompositeInsert, [[lane], vector], [index]) => {
            let mut lanes = vector.to_vec();
            *lanes.get_mut(*index)? = *lane;
            Some(lanes)
        }
        (Op::VectorShuffle, [first, second], _) => {
            indices.iter().map(|index| first.iter().chain(*second).nth(*index).copied()).collect()
        }
        _ => {
            let lane = |index: usize| {
                // The condition of a selection may be one scalar for all lanes.
                let pick = |input: &&[Lane]| input.get(index).or(input.first()).copied();
                let operands: Vec<Lane> = inputs.iter().map(pick).collect::<Option<_>>()?;
                Some(Lane { ty, bits: ty.truncate(arithmetic(opcode, &operands)?), spec_id: None })
            };
            (0..length).map(lane).collect()
        }
    }
}

/// The operations on integers and booleans that a shader's constants may use.
fn arithmetic(opcode: Op, operands: &[Lane]) -> Option<u64> {
    let signed = |lane: &Lane| lane.ty.sign_extend(lane.bits);
    let (a, b) = match (opcode, operands) {
        (Op::UConvert, [a]) => return Some(a.bits),
        (Op::SConvert, [a]) => return Some(signed(a) as u64),
        (Op::SNegate, [a]) => return Some(a.bits.wrapping_neg()),
        (Op::Not | Op::LogicalNot, [a]) => return Some(!a.bits),
        (Op::Select, [test, a, b]) => return Some(if test.bits != 0 { a.bits } else { b.bits }),
        (_, [a, b]) => (a, b),
        _ => return None,
    };
    let (x, y, signed_x, signed_y) = (a.bits, b.bits, signed(a), signed(b));
    let shift = (y < a.ty.width().into()).then_some(y);
    Some(match opcode {
        Op::IAdd => x.wrapping_add(y),
        Op::ISub => x.wrapping_sub(y),
        Op::IMul => x.wrapping_mul(y),
        Op::UDiv => x.checked_div(y)?,
        Op::UMod => x.checked_rem(y)?,
        Op::SDiv => signed_x.checked_div(signed_y)? as u64,
        Op::SRem => signed_x.checked_rem(signed_y)? as u64,
        Op::SMod => match signed_x.checked_rem(signed_y)? {
            rest if rest != 0 && (rest < 0) != (signed_y < 0) => (rest + signed_y) as u64,
            rest => rest as u64,
        },
        Op::ShiftLeftLogical => x << shift?,
        Op::ShiftRightLogical => x >> shift?,
        Op::ShiftRightArithmetic => (signed_x >> shift?) as u64,
        Op::BitwiseAnd | Op::LogicalAnd => x & y,
        Op::BitwiseOr | Op::LogicalOr => x | y,
        Op::BitwiseXor => x ^ y,
        Op::IEqual | Op::LogicalEqual => (x == y).into(),
        Op::INotEqual | Op::LogicalNotEqual => (x != y).into(),
        Op::ULessThan => (x < y).into(),
        Op::ULessThanEqual => (x <= y).into(),
        Op::UGreaterThan => (x > y).into(),
        Op::UGreaterThanEqual => (x >= y).into(),
        Op::SLessThan => (signed_x < signed_y).into(),
        Op::SLessThanEqual => (signed_x <= signed_y).into(),
        Op::SGreaterThan => (signed_x > signed_y).into(),
        Op::SGreaterThanEqual => (signed_x >= signed_y).into(),
        _ => return None,
    })
}
