//! Reads an operation from the marked region that `write_meaning` gives.

use super::sweep::read_sweeps;
use super::{Reader, read_block};
use crate::error::{Error, Result};
use crate::graph::attention::{Attention, Band, Weighting};
use crate::graph::nest::Nest;
use crate::graph::operation::Kind;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::{Block, Tensors};
use crate::mlir::write::OPERATION;
use crate::mlir::{Attr, Op, describe_element};

pub fn read_meaning<'c>(reader: &mut Reader<'c>, op: Op<'c>) -> Result<Nest> {
    let malformed = || Error::unsupported("this form of scf.execute_region");
    let (Some(mark), &[block], &[_]) = (op.attr(OPERATION), &op.blocks()[..], &op.results()[..])
    else {
        return Err(malformed());
    };
    let name = mark.field("name").and_then(Attr::string).ok_or_else(malformed)?;
    let nest = if name == Kind::Attention.name() {
        let block = read_block(reader, block)?;
        attention(&reader.tensors, &block, mark)
    } else {
        read_sweeps(reader, block, &name, mark)
    };
    nest.ok_or_else(malformed)
}

fn attention(tensors: &Tensors, block: &Block, mark: Attr) -> Option<Nest> {
    let [least, greatest] = ["least", "greatest"].map(|name| mark.field(name)?.int());
    let element = describe_element(mark.field("weights")?.as_type()?).filter(|it| it.is_float())?;
    let zeroes_hidden_rows = mark.field("zeroes_hidden_rows").is_some();
    let attention = Attention {
        extents: Default::default(),
        band: Band { least, greatest },
        outside: mark.field("outside")?.scalar().filter(|it| it.element == Element::F32)?,
        weighting: Weighting { zeroes_hidden_rows, element },
    };
    attention.recover(tensors, &block.nests())
}
