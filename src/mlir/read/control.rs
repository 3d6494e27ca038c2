//! Reads loops and branches on tensors. Upstream may have made a branch a `select`, computed on its
//! condition, and dropped from a loop's body and results what only its test needs.

use std::collections::HashMap;

use melior::ir::TypeLike;

use super::scalars::Scalars;
use super::{Reader, read_block, read_body, tensors};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::operation::Operation;
use crate::graph::size::Factor;
use crate::graph::{Block, Definition, Origin, Step, StepKind, TensorId};
use crate::mlir::write::COUNTER;
use crate::mlir::{Attr, Op, Value};

/// The tensor of one element that a loop or branch tests. One that must be computed is added to `steps`.
pub fn condition<'c>(
    reader: &mut Reader<'c>,
    test: Value<'c>,
    steps: &mut Vec<Step>,
) -> Result<TensorId> {
    let mut scalars = Scalars { reader, loops: &[], body: Body::default(), terms: HashMap::new() };
    let root = scalars.term(test).ok_or_else(|| Error::unsupported("this form of condition"))?;
    let nest = scalars.body.finish(root, Vec::new(), Operation::Map);
    if let Some((id, _)) = nest.as_view().filter(|(id, _)| reader.tensors[*id].ty.count() == 1) {
        return Ok(id);
    }
    let id = reader.tensors.add_nest(nest, Vec::new());
    steps.push(Step::nest(id));
    Ok(id)
}

pub fn read_branch<'c>(reader: &mut Reader<'c>, op: Op<'c>, steps: &mut Vec<Step>) -> Result<()> {
    let operands = vec![condition(reader, op.operand(0), steps)?];
    let picks =
        |side: usize| Ok(Block { results: vec![reader.id(op.operand(side))?], ..Block::default() });
    let blocks = match op.is("arith.select") {
        true => [1, 2].into_iter().map(picks).collect::<Result<_>>()?,
        false => op.blocks().into_iter().map(|it| read_block(reader, it)).collect::<Result<_>>()?,
    };
    let results = reader.given(&op.results(), &op.origins())?;
    steps.push(Step { kind: StepKind::If, operands, results, blocks });
    Ok(())
}

pub fn read_loop<'c>(reader: &mut Reader<'c>, op: Op<'c>, steps: &mut Vec<Step>) -> Result<()> {
    let ([test, body], operands) =
        ([0, 1].map(|it| op.blocks()[it]), reader.ids(&tensors(op.operands()))?);
    let counter = op.attr(COUNTER).and_then(Attr::int).map(|number| number as usize);
    for value in [test.args(), body.args(), op.results()]
        .concat()
        .into_iter()
        .filter(|it| it.ty().is_index())
    {
        let counter = counter.ok_or_else(|| {
            Error::unsupported(format!("a loop that carries an index, with no {COUNTER}"))
        })?;
        reader.counters.insert(value, Factor::Register(counter).into());
    }
    let (carried, first) = (tensors(test.args()), read_block(reader, test)?);
    let mut handed_on =
        tensors(test.ops().last().map(|end| end.operands()[1..].to_vec()).unwrap_or_default());
    // The body of a loop that may run ahead gets the condition too.
    let has_flag = handed_on.split_last().is_some_and(|(last, others)| {
        reader.ids.get(last) == first.results.first()
            && (others.contains(last) || !carried.contains(last))
    });
    handed_on.truncate(handed_on.len() - usize::from(has_flag));
    // A tensor for each carried value. Those that the test hands on are the `values`.
    let bind = |reader: &mut Reader<'c>, values: Vec<Value<'c>>, origins: &[Origin]| {
        let like = |&id: &TensorId| {
            reader.tensors.add(reader.tensors[id].ty.clone(), Definition::Given, origins.to_vec())
        };
        let ids: Vec<TensorId> = first.args.iter().map(like).collect();
        for (value, source) in tensors(values).into_iter().zip(&handed_on) {
            let position = carried.iter().position(|it| it == source);
            let position = position.ok_or_else(|| {
                Error::unsupported("a loop whose test hands on more than what it carries")
            })?;
            reader.ids.insert(value, ids[position]);
        }
        Ok::<_, Error>(ids)
    };
    let mut args = bind(reader, body.args(), &[])?;
    args.extend(reader.given(&tensors(body.args())[handed_on.len()..], &[])?);
    let second = Block { args, ..read_body(reader, body)? };
    let results = bind(reader, op.results(), &op.origins())?;
    steps.push(Step {
        kind: StepKind::While(counter),
        operands,
        results,
        blocks: vec![first, second],
    });
    Ok(())
}
