//! Leaves weights as they are stored, by moving what makes a factor of them into its product.
//!
//! That is the unpacking and scaling of narrow weights, and the transposes of those that must not be copied.

use std::collections::{HashMap, HashSet};

use super::comparisons::decide_comparisons;
use super::nibbles::{Nibbles, with_fast_conversions};
use super::slices::split_sliced_gemvs;
use crate::error::Result;
use crate::graph::contraction::factors;
use crate::graph::gemv::ROOMY;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Kind;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::weights::Weights;
use crate::graph::{Definition, Graph, TensorId, Tensors};
use crate::mlir::Op;
use crate::session::Session;

/// Copies of more weights than this take too much of a compile's time and memory.
const MOST_COPIED_BYTES: i64 = 1 << 30;

/// A smaller factor is as well stored wide.
pub const FEWEST_ELEMENTS: i64 = 1 << 10;

const MOST_MAPS: usize = 48;
const SIZE_LIMIT: usize = 160;

pub fn unpack_weights<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite_if(module, |graph| {
        let weights = &mut *session.weights.borrow_mut();
        let nibbles = Nibbles::find(&graph.tensors, weights);
        let mut changed = decide_comparisons(graph, &nibbles);
        let slices = match session.machine.max_tensors >= ROOMY {
            true => split_sliced_gemvs(graph),
            false => HashSet::new(),
        };
        let (kept, mut unpacking) = (kept(graph, weights), Vec::new());
        for id in graph.body.nests() {
            let (tensors, mut inlined) = (&mut graph.tensors, HashSet::new());
            let (nest, mut unpacks) = (tensors.nest(id), false);
            for factor in matrices(tensors, &nest) {
                let Some(chain) = Chain::of(tensors, factor) else { continue };
                let is_kept = |source: TensorId| kept.contains(&source) || slices.contains(&id);
                let is_narrow = chain.is_narrow(tensors, factor);
                if is_narrow || chain.only_moves(tensors).is_some_and(is_kept) {
                    inlined.extend(chain.maps);
                }
                unpacks |= is_narrow;
            }
            let new =
                (!inlined.is_empty()).then(|| tensors.expanded(&nest, &|it| inlined.contains(&it)));
            if let Some(new) = new.flatten().filter(|it| it.size() <= SIZE_LIMIT) {
                inlined.into_iter().for_each(|map| tensors.absorb_origins(id, map));
                tensors.set_nest(id, new);
                unpacking.extend(unpacks.then_some(id));
                changed = true;
            }
        }
        if !unpacking.is_empty() {
            graph.prune();
            nibbles.pack(graph, weights, &unpacking);
        }
        // A shader's compiler may reorder floats.
        for &id in unpacking.iter().filter(|_| session.machine.profile.is_none()) {
            let nest = with_fast_conversions(&graph.tensors.nest(id));
            graph.tensors.set_nest(id, nest);
        }
        changed || !slices.is_empty()
    })
}

/// The weights of which there must be no copy in another layout. An embedding that is also a
/// product's factor is one.
pub fn kept(graph: &Graph, weights: &Weights) -> HashSet<TensorId> {
    let Graph { tensors, body } = graph;
    let is_weight = |id: &TensorId| matches!(tensors[*id].definition, Definition::Weight(_));
    let all: HashSet<TensorId> = tensors.ids().filter(is_weight).collect();
    let bytes: i64 = all.iter().map(|&id| tensors[id].ty.bytes().typical()).sum();
    if weights.are_shared || bytes > MOST_COPIED_BYTES {
        return all;
    }
    let tables = body.nests().into_iter().flat_map(|id| gathered(&tensors.nest(id)));
    let source = |id| Chain::of(tensors, id).and_then(|it| it.only_moves(tensors)).unwrap_or(id);
    tables.map(source).filter(is_weight).collect()
}

fn gathered(nest: &Nest) -> Vec<TensorId> {
    nest.loads().filter(|(_, at)| at.iter().any(Index::is_computed)).map(|it| it.0).collect()
}

/// The tensors that may be weights: a gather's table, a matmul's right factor, or its greater one.
fn matrices(tensors: &Tensors, nest: &Nest) -> Vec<TensorId> {
    let Some(sides) = factors(nest).filter(|_| nest.reduced().len() == 1) else {
        return if nest.is_map() { gathered(nest) } else { Vec::new() };
    };
    let loaded = |side: TermId| {
        nest.reached_from(side).into_iter().find_map(|(id, _)| match nest.term(id) {
            Term::Load { tensor, .. } => Some(*tensor),
            _ => None,
        })
    };
    let ([left, right], count) =
        (sides.map(loaded), |id: TensorId| tensors[id].ty.count().typical());
    let left = left.filter(|&it| right.is_none_or(|right| count(it) >= count(right)));
    left.into_iter().chain(right).collect()
}

/// All the Maps that lead to a tensor, and what they start from.
struct Chain {
    maps: Vec<TensorId>,
    sources: HashMap<TensorId, i64>,
}

impl Chain {
    fn of(tensors: &Tensors, end: TensorId) -> Option<Chain> {
        let (mut chain, mut pending) = (Chain { maps: vec![], sources: HashMap::new() }, vec![end]);
        while let Some(id) = pending.pop() {
            match tensors.try_nest(id).filter(|it| it.is_map()) {
                Some(_) if chain.maps.contains(&id) => {}
                Some(nest) => {
                    chain.maps.push(id);
                    pending.extend(nest.loads().map(|it| it.0));
                }
                None => drop(chain.sources.insert(id, tensors[id].ty.bytes().typical())),
            }
            (chain.maps.len() <= MOST_MAPS).then_some(())?;
        }
        (!chain.maps.is_empty()).then_some(chain)
    }

    /// Whether stored integers give the `end` its values, and take less room.
    fn is_narrow(&self, tensors: &Tensors, end: TensorId) -> bool {
        let Some((&most, &bytes)) = self.sources.iter().max_by_key(|&(&id, &bytes)| (bytes, id))
        else {
            return false;
        };
        let (element, ty) = (tensors[most].ty.element, &tensors[end].ty);
        let is_stored = tensors.try_nest(most).is_none_or(|it| it.operation.kind() == Kind::Update);
        is_stored
            && !element.is_float()
            && element != Element::I1
            && (FEWEST_ELEMENTS..=4 * bytes).contains(&ty.count().typical())
            && self.sources.values().sum::<i64>() < ty.bytes().typical()
    }

    /// The one weight that it only rearranges, and perhaps widens.
    fn only_moves(&self, tensors: &Tensors) -> Option<TensorId> {
        let moves = |(term, _): &(Term, Element)| match term {
            Term::Apply { op, .. } => op.widens(),
            other => matches!(other, Term::Load { .. }),
        };
        let source = *self.sources.keys().next().filter(|_| self.sources.len() == 1)?;
        let is_weight = matches!(tensors[source].definition, Definition::Weight(_));
        (is_weight && self.maps.iter().all(|&id| tensors.nest(id).terms.iter().all(moves)))
            .then_some(source)
    }
}
