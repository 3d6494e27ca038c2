//! Splits a concatenation into its pieces, so that each can be written in place by the kernel that
//! makes its values.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::graph::index::{Index, shifted};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::size::Size;
use crate::graph::{Graph, Step, TensorId, Tensors, build};

const MOST_PIECES: usize = 16;

/// Where a tensor lies in the whole.
#[derive(Clone, Copy)]
pub struct Piece {
    pub whole: TensorId,
    pub axis: usize,
    pub start: i64,
    /// How many pieces the whole has.
    pub count: usize,
}

/// Each whole is left as the concatenation of its new pieces.
pub fn split(graph: &mut Graph) -> HashMap<TensorId, Piece> {
    let (Graph { tensors, body }, mut all) = (graph, HashMap::new());
    body.rewrite(&mut |block| {
        let mut computed = HashSet::new();
        for step in std::mem::take(&mut block.steps) {
            match step.as_nest().map(|id| (id, split_one(tensors, id, &computed))) {
                Some((_, Some(pieces))) => {
                    block.steps.extend(pieces.iter().map(|&(id, _)| Step::nest(id)));
                    all.extend(pieces);
                }
                Some((id, None)) => drop(computed.insert(id)),
                None => {}
            }
            block.steps.push(step);
        }
    });
    all
}

fn split_one(
    tensors: &mut Tensors,
    whole: TensorId,
    computed: &HashSet<TensorId>,
) -> Option<Vec<(TensorId, Piece)>> {
    let nest = Some(tensors.nest(whole)).filter(|nest| nest.is_map())?;
    let Term::Choose { when, .. } = nest.term(nest.root()) else { return None };
    let (axis, _) = when[0].as_cut()?;
    let extent = nest.shape[axis].as_fixed()?;
    let mut cuts = BTreeSet::from([0, extent]);
    find_cuts(&nest, nest.root(), axis, &mut cuts);
    let cuts: Vec<i64> = cuts.range(0..=extent).copied().collect();
    (3..=MOST_PIECES + 1).contains(&cuts.len()).then_some(())?;

    let piece = |ends: &[i64]| {
        let mut shape = nest.shape.clone();
        shape[axis] = (ends[1] - ends[0]).into();
        build(&shape, Operation::Map, |body, at| {
            body.copy_term(&nest, nest.root(), &shifted(at, axis, ends[0]))
        })
    };
    let pieces: Vec<Nest> = cuts.windows(2).map(piece).collect();
    let follows_a_kernel = |piece: &&Nest| {
        piece.accesses().iter().any(|access| {
            computed.contains(&access.tensor)
                && access.guards.is_empty()
                && tensors[access.tensor].ty.count() == piece.shape.iter().product::<Size>()
        })
    };
    // The concatenation was a kernel too. Padding is better left to that.
    let is_worth = pieces.iter().filter(follows_a_kernel).count() + 1 >= pieces.len();
    (is_worth && pieces.iter().all(|piece| piece.loads().next().is_some())).then_some(())?;

    let (origins, count) = (tensors[whole].origins.clone(), pieces.len());
    let ids: Vec<TensorId> =
        pieces.into_iter().map(|it| tensors.add_nest(it, origins.clone())).collect();
    let joined = build(&nest.shape, Operation::Map, |body, at| {
        let mut value = None;
        for (&id, &start) in ids.iter().zip(&cuts) {
            let own = body.load(id, shifted(at, axis, -start), nest.element());
            value =
                Some(value.map_or(own, |before| body.choose(vec![&at[axis] - start], own, before)));
        }
        value.expect("there are pieces")
    });
    tensors.set_nest(whole, joined);
    Some(
        ids.into_iter()
            .zip(cuts)
            .map(|(id, start)| (id, Piece { whole, axis, start, count }))
            .collect(),
    )
}

fn find_cuts(nest: &Nest, term: TermId, axis: usize, cuts: &mut BTreeSet<i64>) {
    let Term::Choose { when, then, otherwise } = nest.term(term) else { return };
    let before = cuts.len();
    cuts.extend(when.iter().filter_map(Index::as_cut).filter(|cut| cut.0 == axis).map(|cut| cut.1));
    if cuts.len() > before {
        [*then, *otherwise].into_iter().for_each(|side| find_cuts(nest, side, axis, cuts));
    }
}
