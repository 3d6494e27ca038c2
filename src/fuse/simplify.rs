//! Dissolves what costs nothing to recompute into every user, and computes equal nests once.

use std::collections::HashMap;
use std::rc::Rc;

use crate::error::Result;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term};
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::{Block, TensorId, Tensors};
use crate::mlir::Op;
use crate::session::Session;

/// Reshapes between transposes may not simplify, and their indices then double with each.
const FREE_SIZE_LIMIT: usize = 24;

pub fn simplify<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite(module, |graph| {
        simplify_block(&mut graph.tensors, &graph.body);
        Ok(())
    })
}

/// Layout changes, padding, widening casts, the casts that turn i64 indices into i32, and
/// arithmetic on single integers, such as counters.
fn is_free(nest: &Nest) -> bool {
    let free = |(term, _): &(Term, _)| match term {
        Term::Apply { op: ScalarOp::TruncI, args } => nest.terms[args[0]].1 == Element::I64,
        Term::Apply { op, .. } => op.widens(),
        _ => true,
    };
    let is_scalar = nest.shape.iter().all(|size| *size == 1)
        && nest
            .terms
            .iter()
            .all(|(_, element)| matches!(element, Element::I1 | Element::I32 | Element::I64));
    nest.is_map()
        && (is_scalar || (nest.loads().count() <= 1 && nest.terms.iter().all(free)))
        && nest.size() <= FREE_SIZE_LIMIT
}

pub fn simplify_block(tensors: &mut Tensors, block: &Block) {
    let mut computed: HashMap<Rc<Nest>, TensorId> = HashMap::new();
    for step in &block.steps {
        step.blocks.iter().for_each(|inner| simplify_block(tensors, inner));
        let Some(id) = step.as_nest() else { continue };
        let mut absorbed = Vec::new();
        let nest = tensors.nest(id).with_loads(|body, tensor, at, _| {
            let Some(producer) = tensors.try_nest(tensor).filter(|nest| is_free(nest)) else {
                return tensors.load(body, tensor, at);
            };
            absorbed.push(tensor);
            body.copy(&producer, &at, &mut |body, tensor, at, _| tensors.load(body, tensor, at))
        });
        absorbed.into_iter().for_each(|other| tensors.absorb_origins(id, other));
        tensors.set_nest(id, nest);
        let nest = tensors.nest(id);
        if !is_free(&nest) {
            let first = *computed.entry(nest.clone()).or_insert(id);
            if first != id {
                tensors.set_nest(id, tensors.view(first, Index::loops(&nest.shape), &nest.shape));
            }
        }
    }
}
