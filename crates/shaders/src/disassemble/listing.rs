//! One line an instruction, in the usual assembly notation, by rspirv's grammar.

use std::collections::HashMap;

use rspirv::binary::Disassemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::grammar::ext_inst_table;
use rspirv::spirv::Op;

use super::{Disassembly, Kind, Link};
use crate::module::{Id, Module, Scalar};

/// Of a name as part of an id. Its `OpName` shows the whole.
const MAX_NAME_CHARS: usize = 48;

pub fn list(module: &Module, why: &str) -> Disassembly {
    let mut lister = Lister { module, labels: labels(module), out: Disassembly::default() };
    let heading = format!("; SPIR-V {}, as a plain listing since {why}", module.version());
    lister.out.push(Kind::Comment, &heading, None);
    lister.plain("\n");
    let mut is_inside = false;
    for instruction in &module.instructions {
        match instruction.class.opcode {
            Op::Function => lister.plain("\n"),
            Op::Label => is_inside = true,
            Op::FunctionEnd => is_inside = false,
            _ if is_inside => lister.plain("  "),
            _ => {}
        }
        lister.instruction(instruction);
    }
    lister.out
}

/// `name` where that is a plain word and no other id has it, and otherwise `name.12`.
fn labels(module: &Module) -> HashMap<Id, String> {
    let ids = module.instructions.iter().flat_map(|instruction| instruction.result_id);
    let named: Vec<_> = ids.filter_map(|id| Some((id, module.name(id)?))).collect();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    named.iter().for_each(|(_, name)| *counts.entry(name).or_default() += 1);
    let label = |&(id, name): &(Id, &str)| {
        let letter = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let word: String = name.chars().take(MAX_NAME_CHARS).map(letter).collect();
        let is_enough = word == name && counts[name] == 1 && name.parse::<Id>().is_err();
        (id, if is_enough { word } else { format!("{word}.{id}") })
    };
    named.iter().map(label).collect()
}

struct Lister<'a> {
    module: &'a Module,
    labels: HashMap<Id, String>,
    out: Disassembly,
}

impl Lister<'_> {
    fn plain(&mut self, text: &str) {
        self.out.push(Kind::Plain, text, None);
    }

    fn id(&mut self, id: Id, is_definition: bool) {
        let anchor = self.labels.get(&id).cloned().unwrap_or_else(|| id.to_string());
        self.out.push(Kind::Id, &format!("%{anchor}"), Some(Link { anchor, is_definition }));
    }

    fn instruction(&mut self, instruction: &Instruction) {
        if let Some(id) = instruction.result_id {
            self.id(id, true);
            self.plain(" = ");
        }
        self.out.push(Kind::Opcode, &format!("Op{}", instruction.class.opname), None);
        let ty = instruction.result_type.map(Operand::IdRef);
        for operand in ty.iter().chain(&instruction.operands) {
            self.plain(" ");
            if let Some(id) = operand.id_ref_any() {
                self.id(id, false);
            } else {
                let (kind, text) = self.literal(instruction, operand);
                self.out.push(kind, &text, None);
            }
        }
        self.plain("\n");
    }

    fn literal(&self, instruction: &Instruction, operand: &Operand) -> (Kind, String) {
        let number = |bits: u64| {
            let is_value = matches!(instruction.class.opcode, Op::Constant | Op::SpecConstant);
            let ty = instruction.result_type.filter(|_| is_value);
            let ty = ty.and_then(|ty| Scalar::of(self.module, ty));
            (Kind::Number, ty.map_or_else(|| bits.to_string(), |ty| ty.text(bits)))
        };
        match operand {
            Operand::LiteralBit32(bits) => number((*bits).into()),
            Operand::LiteralBit64(bits) => number(*bits),
            Operand::LiteralString(text) => (Kind::Text, format!("{text:?}")),
            Operand::LiteralExtInstInteger(opcode) => match self.extended(instruction, *opcode) {
                Some(name) => (Kind::Opcode, name.into()),
                None => number((*opcode).into()),
            },
            _ => (Kind::Enumerant, operand.disassemble()),
        }
    }

    /// The name of an instruction from an imported set.
    fn extended(&self, instruction: &Instruction, opcode: u32) -> Option<&'static str> {
        let set = self.module.definition(instruction.operands.first()?.id_ref_any()?);
        let [Operand::LiteralString(name)] = &set.operands[..] else { return None };
        Some(ext_inst_table(name)?.lookup_opcode(opcode)?.opname)
    }
}
