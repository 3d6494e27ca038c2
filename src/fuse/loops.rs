//! Takes out of loops what they need not carry: a value that never changes, and a counter, which
//! becomes `start + step * rounds` in every kernel that uses it. The host counts the rounds.

mod ahead;

use std::collections::{HashMap, HashSet};

use super::simplify::simplify_block;
use crate::error::Result;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::{Factor, Size};
use crate::graph::{Block, Graph, Step, StepKind, TensorId, Tensors, build, condition};
use crate::mlir::Op;
use crate::session::Session;

pub fn simplify_loops<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    if !module.descendants().iter().any(|op| op.is("scf.while")) {
        return Ok(());
    }
    session.rewrite(module, |graph| {
        let (mut registers, Graph { tensors, body }) = (graph.register_count(), graph);
        // Inner loops first, so that what one hands back unchanged is unchanged in the outer too.
        body.rewrite(&mut |block| {
            each_loop(tensors, block, &mut |tensors, step| {
                step.blocks.iter_mut().for_each(|inner| skip_copies(tensors, inner));
                drop_carried(tensors, step, |tensors, step, i| {
                    let (start, Block { args, results, .. }) = (step.operands[i], &step.blocks[1]);
                    let shape = tensors.shape(start);
                    (args[i] == results[i]).then(|| tensors.view(start, Index::loops(shape), shape))
                })
            });
        });
        simplify_block(tensors, body);
        count_rounds(tensors, body, &mut registers);
        simplify_block(tensors, body);
        body.rewrite(&mut |block| skip_copies(tensors, block));
        Ok(())
    })
}

/// Lets the host queue a round of a loop before it has read the condition.
pub fn run_ahead<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    if !module.descendants().iter().any(|op| op.is("scf.while")) {
        return Ok(());
    }
    session.rewrite_if(module, ahead::allow)
}

/// Calls `change` on the block's own loops. The steps that it returns go after the loop.
fn each_loop(
    tensors: &mut Tensors,
    block: &mut Block,
    change: &mut impl FnMut(&mut Tensors, &mut Step) -> Vec<Step>,
) {
    for mut step in std::mem::take(&mut block.steps) {
        let after =
            if step.kind == StepKind::While(None) { change(tensors, &mut step) } else { vec![] };
        block.steps.push(step);
        block.steps.extend(after);
    }
}

/// Outer loops first, so that no step is mistaken for constant because an inner loop counts it.
fn count_rounds(tensors: &mut Tensors, block: &mut Block, registers: &mut usize) {
    each_loop(tensors, block, &mut |tensors, step| {
        let (inside, rounds) = (defined_in(step), Factor::Register(*registers).into());
        let after = drop_carried(tensors, step, |tensors, step, i| {
            counter(tensors, step, i, &inside, rounds)
        });
        if !after.is_empty() {
            step.kind = StepKind::While(Some(*registers));
            *registers += 1;
        }
        after
    });
    for inner in block.steps.iter_mut().flat_map(|step| &mut step.blocks) {
        count_rounds(tensors, inner, registers);
    }
}

/// The tensors that get new values while the step runs.
fn defined_in(step: &Step) -> HashSet<TensorId> {
    let mut found: HashSet<TensorId> = step.blocks.iter().flat_map(|b| b.args.clone()).collect();
    step.blocks.iter().for_each(|block| block.walk(&mut |inner| found.extend(&inner.results)));
    found
}

/// Carried value `i` after so many `rounds`, if each round adds the same to it.
fn counter(
    tensors: &Tensors,
    step: &Step,
    i: usize,
    inside: &HashSet<TensorId>,
    rounds: Size,
) -> Option<Nest> {
    let (start, arg) = (step.operands[i], step.blocks[1].args[i]);
    let (ty, next) = (&tensors[start].ty, tensors.try_nest(step.blocks[1].results[i])?);
    let is_arg = |id| matches!(next.term(id), Term::Load { tensor, .. } if *tensor == arg);
    let amount = match next.term(next.root()) {
        Term::Apply { op: ScalarOp::AddI | ScalarOp::SubI, args } if is_arg(args[0]) => args[1],
        Term::Apply { op: ScalarOp::AddI, args } if is_arg(args[1]) => args[0],
        _ => return None,
    };
    let changes =
        |(id, _)| matches!(next.term(id), Term::Load { tensor, .. } if inside.contains(tensor));
    let fits = ty.count() == 1 && matches!(ty.element, Element::I32 | Element::I64);
    if !fits || !next.is_map() || next.reached_from(amount).into_iter().any(changes) {
        return None;
    }
    Some(build(&ty.shape, Operation::Map, |body, at| {
        let step = body.copy(&next, at, &mut |body, tensor, at, element| match tensor == arg {
            true => body.number(element, 0),
            false => body.load(tensor, at, element),
        });
        let (rounds, start) =
            (body.size(rounds, ty.element), tensors.load(body, start, at.to_vec()));
        let added = body.apply(ScalarOp::MulI, &[rounds, step]);
        body.apply(ScalarOp::AddI, &[added, start])
    }))
}

/// Stops carrying each value for which `formula` gives a nest, and computes that wherever the value
/// was given instead. Returns the steps that do so after the loop.
fn drop_carried(
    tensors: &mut Tensors,
    step: &mut Step,
    formula: impl Fn(&Tensors, &Step, usize) -> Option<Nest>,
) -> Vec<Step> {
    let mut after = Vec::new();
    for i in (0..step.operands.len()).rev() {
        let Some(nest) = formula(tensors, step, i) else { continue };
        step.operands.remove(i);
        step.blocks[1].results.remove(i);
        for block in &mut step.blocks {
            let arg = block.args.remove(i);
            tensors.set_nest(arg, nest.clone());
            block.steps.insert(0, Step::nest(arg));
        }
        let result = step.results.remove(i);
        tensors.set_nest(result, nest);
        after.push(Step::nest(result));
    }
    after
}

/// Where the block needs a whole tensor that only copies another, it takes that one.
fn skip_copies(tensors: &Tensors, block: &mut Block) {
    let operands = block.steps.iter_mut().flat_map(|step| &mut step.operands);
    for id in operands.chain(&mut block.results) {
        while let Some(nest) = tensors.try_nest(*id)
            && let Some((source, at)) = nest.as_view()
            && tensors.shape(source) == nest.shape
            && at == Index::loops(&nest.shape)
        {
            *id = source;
        }
    }
}

/// The conditions that need no kernel. A loop's may read integers that are set before it starts.
pub fn host_conditions(
    graph: &Graph,
    readers: &HashMap<TensorId, Vec<TensorId>>,
) -> HashSet<TensorId> {
    let mut pins: HashMap<TensorId, usize> = graph.body.results.iter().map(|&id| (id, 1)).collect();
    let mut found = HashSet::new();
    graph.body.walk(&mut |step| {
        let yielded = step.blocks.iter().flat_map(|block| &block.results);
        yielded.chain(&step.operands).for_each(|&id| *pins.entry(id).or_default() += 1);
        let (test, inside) = match step.kind {
            StepKind::While(_) if ahead::is_allowed(step) => return,
            StepKind::While(_) => (step.blocks[0].results[0], Some(defined_in(step))),
            StepKind::If => (step.operands[0], None),
            _ => return,
        };
        let mut read = |id: TensorId| {
            let is_ready =
                inside.as_ref().is_some_and(|set| set.contains(&test) && !set.contains(&id));
            (is_ready && graph.tensors[id].ty.count() == 1)
                .then(|| Factor::Register(id.number() + (1 << 30)).into())
        };
        let nest = graph.tensors.try_nest(test);
        found.extend(nest.and_then(|nest| condition::as_size(&nest, &mut read)).map(|_| test));
    });
    found.retain(|id| pins[id] == 1 && !readers.contains_key(id));
    found
}
