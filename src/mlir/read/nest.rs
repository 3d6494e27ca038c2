//! Reads a `linalg.generic` of the form that `write_nest` gives.

use std::collections::HashMap;

use super::scalars::Scalars;
use super::{Reader, signless_type};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::{Scalar, ScalarOp};
use crate::graph::size::Size;
use crate::mlir::Op;

pub fn read_nest<'c>(reader: &Reader<'c>, op: Op<'c>) -> Result<Nest> {
    try_read(reader, op).ok_or_else(|| Error::unsupported("this form of linalg.generic"))
}

fn try_read<'c>(reader: &Reader<'c>, op: Op<'c>) -> Option<Nest> {
    let [result] = op.results()[..] else { return None };
    op.is("linalg.generic").then_some(())?;
    let ty = signless_type(result).ok()?;
    let (operands, maps) = (op.operands(), op.attr("indexing_maps")?.list()?);
    let (rank, loop_count) = (ty.shape.len(), op.attr("iterator_types")?.list()?.len());

    let mut extents = vec![Size::Fixed(1); loop_count];
    for (operand, map) in operands.iter().zip(&maps) {
        let axes = map.plain_dimensions(loop_count)?;
        for (axis, size) in axes.into_iter().zip(signless_type(*operand).ok()?.shape) {
            axis.into_iter().for_each(|axis| extents[axis] = size);
        }
    }
    if maps.last()?.plain_dimensions(loop_count)? != (0..rank).map(Some).collect::<Vec<_>>() {
        return None;
    }

    let block = op.blocks()[0];
    let (args, yielded) = (block.args(), block.ops().last()?.operand(0));
    let loops = Index::loops(&extents);
    let mut scalars =
        Scalars { reader, loops: &loops, body: Body::default(), terms: HashMap::new() };
    for ((operand, map), arg) in operands.iter().zip(&maps).zip(&args).take(args.len() - 1) {
        // An operand that only gives a window its shape has no tensor.
        if let Ok(tensor) = reader.id(*operand) {
            let element = reader.tensors[tensor].ty.element;
            let load = scalars.body.load(tensor, map.affine_map(&loops)?, element);
            scalars.terms.insert(*arg, load);
        }
    }

    if loop_count == rank {
        let root = scalars.term(yielded)?;
        return Some(scalars.body.finish(root, ty.shape, Operation::Map));
    }
    let start = reader.tensors.try_nest(reader.id(*operands.last()?).ok()?)?.as_splat()?;
    let (sum, step) = (*args.last()?, yielded.defining_op().filter(|it| block.ops().contains(it)));
    let (combiner, value) = match step.map(|it| (it.name(), it.operands())) {
        Some((name, operands)) if name == "arith.subi" && operands[0] == sum => {
            let value = scalars.term(operands[1])?;
            (ScalarOp::AddI, scalars.body.apply_number(ScalarOp::MulI, value, -1))
        }
        Some((name, operands)) => match operands[..] {
            [own, value] | [value, own] if own == sum => {
                (ScalarOp::from_spelling(&name, None)?, scalars.term(value)?)
            }
            _ => return None,
        },
        // Upstream folds away a step that changes nothing, or that always gives the same.
        None => {
            let root = if yielded == sum {
                scalars.body.constant(start)
            } else {
                scalars.term(yielded)?
            };
            let nest = scalars.body.finish(root, ty.shape, Operation::Map);
            return nest.as_splat().map(|_| nest);
        }
    };
    let operation = Operation::reduce(&extents[rank..], combiner);
    (start == combiner.identity(ty.element)?)
        .then(|| scalars.body.finish(value, ty.shape, operation))
}

/// The body of a sweep at its first point, where even a scan's combines.
pub fn read_combiner<'c>(
    reader: &Reader<'c>,
    op: Op<'c>,
    identity: Vec<Scalar>,
) -> Option<Combiner> {
    let (block, count) = (op.blocks()[0], op.attr("iterator_types")?.list()?.len());
    let (loops, mut is_read) = (vec![Index::from(0); count], false);
    let combiner = Combiner::new(identity, |body, earlier, later| {
        let terms = block.args().into_iter().zip([later, earlier].concat()).collect();
        let mut scalars = Scalars { reader, loops: &loops, body: std::mem::take(body), terms };
        let yielded = block.ops().last().map(|end| end.operands()).unwrap_or_default();
        let results: Option<Vec<TermId>> = yielded.into_iter().map(|it| scalars.term(it)).collect();
        (*body, is_read) = (scalars.body, results.is_some());
        results.unwrap_or_default()
    });
    (is_read && combiner.is_well_formed()).then_some(combiner)
}
