//! Decides the comparisons that the ranges of their operands settle. So the check of a table's index, which a
//! few bits of a weight make, does not read all weights in every call.

use std::collections::HashMap;

use super::nibbles::Nibbles;
use crate::graph::nest::Term;
use crate::graph::operation::Operation;
use crate::graph::range::{Range, ranges};
use crate::graph::scalar::ScalarOp::{And, MaxSI, MaxUI, MinSI, MinUI, Or};
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::{Graph, TensorId, build};

/// Whether there were any.
pub fn decide_comparisons(graph: &mut Graph, nibbles: &Nibbles) -> bool {
    let (mut stored, mut changed) = (HashMap::<TensorId, Range>::new(), false);
    for id in graph.body.nests() {
        let nest = graph.tensors.nest(id);
        let known = ranges(&nest, |tensor| stored.get(&tensor).copied().or(nibbles.range(tensor)));
        let root = known[nest.root()].filter(|_| !nest.element().is_float());
        let decided = |term: usize| {
            let is_test =
                nest.terms[term].1 == Element::I1 && !matches!(nest.term(term), Term::Tuple(_));
            known[term]
                .filter(|_| is_test && !matches!(nest.term(term), Term::Constant(_)))?
                .as_single()
        };
        let picks_one = nest.reduction().is_some_and(|it| {
            matches!(it.combiner, And | Or | MinSI | MaxSI | MinUI | MaxUI)
                && it.extents.iter().all(|it| it.as_fixed().is_some_and(|it| it > 0))
        });
        let single = root.and_then(Range::as_single).filter(|_| picks_one);
        if let Some(value) = single {
            let splat =
                build(&nest.shape, Operation::Map, |body, _| body.number(nest.element(), value));
            graph.tensors.set_nest(id, splat);
        } else if (0..nest.terms.len()).any(|term| decided(term).is_some()) {
            let new = nest.with_terms(|body, old, new| {
                decided(old).map_or(new, |value| body.number(Element::I1, value))
            });
            graph.tensors.set_nest(id, new);
            changed = true;
        }
        changed |= single.is_some();
        stored.extend(root.filter(|_| nest.is_map() || single.is_some()).map(|it| (id, it)));
    }
    changed
}
