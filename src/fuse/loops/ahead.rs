//! Lets the host queue a loop's next round before it has read the condition from the device.
//!
//! A round that follows a false condition must then change nothing. So the body gets the condition as
//! one more argument, which is also the mark of such a loop. An Update writes nowhere unless it holds,
//! and any other carried value is chosen by it. The host takes the round back from the counter.

use std::collections::BTreeSet;

use super::host_conditions;
use crate::graph::body::Body;
use crate::graph::index::{Index, compose};
use crate::graph::nest::{Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::{Block, Definition, Graph, Step, StepKind, TensorId, Tensors, build};

/// Choosing between a new value and the old one reads the old one, which costs little up to here.
const MOST_CHOSEN_BYTES: i64 = 1 << 20;
/// It also rewrites all of a tensor of which a round changes only a part.
const MOST_PATCHED_BYTES: i64 = 256;
const INDEX_SIZE_LIMIT: usize = 256;

pub fn is_allowed(step: &Step) -> bool {
    step.blocks[1].args.len() > step.operands.len()
}

/// Changes each loop whose condition is computed on the device, where that costs next to nothing.
/// Says whether there was any.
pub fn allow(graph: &mut Graph) -> bool {
    let (on_host, mut changed) = (host_conditions(graph, &graph.readers()), false);
    let Graph { tensors, body } = graph;
    body.rewrite(&mut |block| {
        for step in block.steps.iter_mut().filter(|it| matches!(it.kind, StepKind::While(_))) {
            // On values that the program never meant to compute, an inner loop might not end.
            let is_straight = |block: &Block| block.steps.iter().all(|it| it.blocks.is_empty());
            if !is_allowed(step)
                && step.blocks.iter().all(is_straight)
                && !on_host.contains(&step.blocks[0].results[0])
                && let Some(guards) = Guards::of(tensors, &step.blocks[1])
            {
                guards.apply(tensors, step);
                changed = true;
            }
        }
    });
    changed
}

#[derive(Default)]
struct Guards {
    updates: BTreeSet<TensorId>,
    /// By their positions among the carried values.
    chosen: Vec<usize>,
}

impl Guards {
    fn of(tensors: &Tensors, body: &Block) -> Option<Guards> {
        let mut guards = Guards::default();
        for (position, (&old, &new)) in body.args.iter().zip(&body.results).enumerate() {
            let most_bytes = match change(tensors, old, new) {
                Change::Updates(updates) => {
                    guards.updates.extend(updates);
                    continue;
                }
                Change::Part => MOST_PATCHED_BYTES,
                Change::Whole => MOST_CHOSEN_BYTES,
            };
            (tensors[old].ty.bytes().typical() <= most_bytes).then_some(())?;
            guards.chosen.push(position);
        }
        Some(guards)
    }

    fn apply(self, tensors: &mut Tensors, step: &mut Step) {
        let test = step.blocks[0].results[0];
        let carried = step.blocks[0].args.iter().position(|&arg| arg == test);
        let (ty, body) = (tensors[test].ty.clone(), &mut step.blocks[1]);
        let (at, flag) =
            (vec![Index::from(0); ty.shape.len()], tensors.add(ty, Definition::Given, Vec::new()));
        body.args.push(flag);
        // A condition that is carried anyway needs no copy.
        let flag = carried.map_or(flag, |position| body.args[position]);
        let guarded = |b: &mut Body, then: TermId, otherwise: TermId| {
            let holds = b.load(flag, at.clone(), Element::I1);
            b.apply(ScalarOp::Select, &[holds, then, otherwise])
        };
        for id in self.updates {
            let nest = tensors.nest(id);
            let new = build(&nest.shape, nest.operation.clone(), |b, at| {
                let [old, index, update] = nest.named_parts().map(|it| b.copy_term(&nest, it, at));
                let nowhere = b.number(b.element(index), -1);
                let index = guarded(b, index, nowhere);
                b.tuple(vec![old, index, update], nest.element())
            });
            tensors.set_nest(id, new);
        }
        for position in self.chosen {
            let (old, new) = (body.args[position], body.results[position]);
            let nest = build(tensors.shape(old), Operation::Map, |b, at| {
                let [new, old] = [new, old].map(|id| tensors.load(b, id, at.to_vec()));
                guarded(b, new, old)
            });
            body.results[position] = tensors.add_nest(nest, tensors[new].origins.clone());
            body.steps.push(Step::nest(body.results[position]));
        }
    }
}

/// How a round makes a carried tensor's next value.
enum Change {
    /// If these write nothing, it is the old one.
    Updates(Vec<TensorId>),
    /// In some other way that may leave most of its memory alone.
    Part,
    Whole,
}

fn change(tensors: &Tensors, old: TensorId, new: TensorId) -> Change {
    let everywhere = Index::loops(tensors.shape(old));
    let (mut id, mut at, mut updates) = (new, everywhere.clone(), Vec::new());
    while id != old {
        let Some(nest) = tensors.try_nest(id) else { break };
        let kept = match nest.operation {
            Operation::Map => nest.root(),
            Operation::Update(_) => {
                updates.push(id);
                nest.parts()[0]
            }
            _ => break,
        };
        let is_plain = |index: &Index| !index.is_computed() && index.size() <= INDEX_SIZE_LIMIT;
        match nest.term(kept) {
            Term::Load { tensor, at: inner } if inner.iter().chain(&at).all(is_plain) => {
                (id, at) = (*tensor, compose(inner, &at));
            }
            Term::Choose { otherwise, .. }
                if matches!(nest.term(*otherwise), Term::Load { tensor, .. }
                    if tensors[*tensor].ty.count() == tensors[old].ty.count()) =>
            {
                return Change::Part;
            }
            _ => break,
        }
    }
    if id == old && tensors.position(old, &at) == tensors.position(old, &everywhere) {
        return Change::Updates(updates);
    }
    if updates.is_empty() { Change::Whole } else { Change::Part }
}
