//! Branches and exits.

use super::decoder::Decoder;
use super::names::Symbol;
use crate::error::Result;
use crate::program::Op;
use crate::syntax::Operand;
use crate::types::Type;

pub(super) fn decode(d: &mut Decoder) -> Result<Op> {
    // A promise that all lanes agree. They are followed one by one all the same.
    let _uniform = matches!(d.name, "bra" | "brx" | "ret") && d.flag("uni");
    match d.name {
        "bra" => {
            let target = name(d)?;
            Ok(Op::Branch(label(d, target)?))
        }
        "brx" => {
            d.require(&["idx"])?;
            let index = d.source(Type::U32)?;
            let table = name(d)?;
            let Symbol::BranchTargets(targets) = d.symbol(table)? else {
                return Err(d.invalid("needs a list of .branchtargets"));
            };
            Ok(Op::BranchTable(
                index,
                targets.iter().map(|target| label(d, target)).collect::<Result<_>>()?,
            ))
        }
        "trap" | "brkpt" => Ok(Op::Trap),
        _ => Ok(Op::Exit),
    }
}

fn name<'a>(d: &mut Decoder<'a, '_>) -> Result<&'a str> {
    match d.operand()? {
        Operand::Name(name) => Ok(name),
        _ => Err(d.invalid("needs a label")),
    }
}

fn label<'a>(d: &mut Decoder<'a, '_>, name: &'a str) -> Result<usize> {
    match d.symbol(name)? {
        Symbol::Label(statement) => Ok(statement),
        _ => Err(d.invalid(&format!("needs a label where it has {name}"))),
    }
}
