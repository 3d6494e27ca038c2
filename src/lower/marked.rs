//! The marked regions that `--emit linalg` prints for the operations that are no `linalg.generic`.

use super::Lowering;
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::operation::Kind;
use crate::mlir::Op;
use crate::mlir::read::read_meaning;
use crate::mlir::write::OPERATION;

pub fn is_marked(op: Op) -> bool {
    op.is("scf.execute_region") && op.attr(OPERATION).is_some()
}

pub fn lower(l: &mut Lowering) -> Result<TensorId> {
    let nest = read_meaning(&mut l.reader, l.op)?;
    l.require(nest.operation.kind() != Kind::Attention, "attention is found by fusion alone")?;
    // They would be named after the arguments of the program that was printed.
    l.require(nest.sizes().iter().all(|it| it.is_fixed()), "its sizes must be fixed")?;
    l.try_nest(&nest.shape, nest.operation.clone(), |_, body, loops| {
        Ok(body.copy_term(&nest, nest.root(), loops))
    })
}
