//! Evaluates operations on constants at compile time, unless that would make weights bigger.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::evaluate::{evaluate, is_reshape};
use crate::error::Result;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, Scalar};
use crate::graph::weights::{Bytes, Weights};
use crate::graph::{Definition, Graph, TensorId, TensorType, Tensors, build};
use crate::mlir::Op;
use crate::session::Session;

/// Terms times points that one nest may take. More is left to the device.
const WORK_LIMIT: i64 = 1 << 28;

/// Masks and index tables are folded though they outgrow their inputs: from this many bytes...
const SMALL_SOURCE: i64 = 64 << 10;
/// ...to this many.
const GROWN_LIMIT: i64 = 4 << 20;

/// How big a value on the way to a folded one may grow.
const SCRATCH_LIMIT: i64 = 64 << 20;

/// What all nests together may take: so much work and so many bytes, and so many more of each for
/// a byte of weights.
const BUDGET: [(i64, i64); 2] = [(WORK_LIMIT, 32), (512 << 20, 8)];

pub fn fold_constants<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite(module, |graph| {
        fold(graph, &mut session.weights.borrow_mut());
        Ok(())
    })
}

fn inputs(nest: &Nest) -> BTreeSet<TensorId> {
    nest.loads().map(|(tensor, _)| tensor).collect()
}

pub fn fold(graph: &mut Graph, weights: &mut Weights) {
    let (nests, tensors) = (graph.body.nests(), &mut graph.tensors);
    let mut values: HashMap<TensorId, Bytes> =
        tensors.ids().filter_map(|id| Some((id, tensors.data(id, weights)?))).collect();

    // For every constant, the bytes of stored data that it comes from.
    let mut stored: HashMap<TensorId, i64> =
        values.keys().map(|&id| (id, tensors[id].ty.bytes().typical())).collect();
    let weight_bytes: i64 = stored.values().sum();
    let mut budget = BUDGET.map(|(base, factor)| base + factor * weight_bytes);
    // Constants that hold only stored values, and whether some are repeated or widened in them.
    let mut copies: HashMap<TensorId, bool> = values.keys().map(|&id| (id, false)).collect();
    let mut wanted = graph.body.pinned();
    for &id in &nests {
        let (nest, bytes) = (tensors.nest(id), tensors[id].ty.bytes().typical());
        let source: Option<i64> = inputs(&nest).iter().map(|input| stored.get(input)).sum();
        let copied: Option<Vec<bool>> =
            inputs(&nest).iter().map(|input| copies.get(input).copied()).collect();
        if let Some(spread) = copied.filter(|_| only_moves(&nest)) {
            copies.insert(
                id,
                spread.contains(&true) || (only_spreads(&nest) && source < Some(bytes)),
            );
        }
        let work = work(&nest);
        let source = source.filter(|_| nest.is_map() || nest.reduction().is_some());
        let source = source.filter(|_| nest.sizes().iter().all(|size| size.is_fixed()));
        match source.filter(|source| work <= WORK_LIMIT && bytes <= SCRATCH_LIMIT.max(4 * source)) {
            Some(source) => drop(stored.insert(id, source.min(bytes))),
            None => wanted.extend(inputs(&nest)),
        }
    }

    // Walking back from what the device needs, choose what to store and what to leave to it.
    let (mut folded, mut rearranged, mut needed) = (Vec::new(), Vec::new(), HashSet::new());
    for &id in nests.iter().rev().filter(|id| stored.contains_key(id)) {
        if wanted.contains(&id) {
            let (nest, bytes) = (tensors.nest(id), tensors[id].ty.bytes().typical());
            let may_grow = copies.get(&id) != Some(&true)
                && !only_spreads(&nest)
                && stored[&id] <= SMALL_SOURCE
                && bytes <= GROWN_LIMIT;
            if nest.as_splat().is_none()
                && !is_reshape(tensors, &nest)
                && (bytes <= stored[&id] || may_grow)
            {
                folded.push(id);
                needed.insert(id);
            } else if let Some(compact) = rearranged_before_spreading(tensors, id) {
                folded.push(compact);
                rearranged.push((id, compact, nest));
                needed.extend(inputs(&tensors.nest(compact)));
            } else {
                wanted.extend(inputs(&nest));
            }
        }
        if needed.contains(&id) {
            needed.extend(inputs(&tensors.nest(id)));
        }
    }

    // A rearranged source is new, so it is not among the nests; its one input is.
    for &id in nests.iter().filter(|id| needed.contains(id)) {
        compute(tensors, id, &mut values, &mut budget);
    }
    for &id in folded.iter().rev() {
        compute(tensors, id, &mut values, &mut budget);
        if let Some(data) = values.get(&id) {
            tensors[id].definition = definition(&tensors[id].ty, data.clone(), weights);
        }
    }
    // A rearranged source has no step to compute it, if it is a splat or was beyond the budget.
    for (id, compact, original) in rearranged {
        let nest = match values.contains_key(&compact) {
            true => tensors.nest(id).with_loads(|body, from, at, _| tensors.load(body, from, at)),
            false => Nest::clone(&original),
        };
        tensors.set_nest(id, nest);
    }
}

fn work(nest: &Nest) -> i64 {
    nest.extents().iter().fold(nest.terms.len() as i64, |work, &n| work.saturating_mul(n.typical()))
}

/// What is beyond the budget stays a nest, for the device, and so does all that depends on it.
fn compute(
    tensors: &Tensors,
    id: TensorId,
    values: &mut HashMap<TensorId, Bytes>,
    budget: &mut [i64; 2],
) {
    if values.contains_key(&id) {
        return;
    }
    let nest = tensors.nest(id);
    let left = match is_reshape(tensors, &nest) {
        true => *budget,
        false => [budget[0] - work(&nest), budget[1] - tensors[id].ty.bytes().typical()],
    };
    if left.iter().all(|&left| left >= 0) && inputs(&nest).iter().all(|id| values.contains_key(id))
    {
        *budget = left;
        values.insert(id, evaluate(tensors, &nest, values));
    }
}

fn definition(ty: &TensorType, data: Bytes, weights: &mut Weights) -> Definition {
    let size = ty.element.bytes();
    if data[size..] != data[..data.len() - size] {
        return weights.define(ty, data);
    }
    let value = Scalar::read(ty.element, &data, 0);
    Definition::Nest(build(&ty.shape, Operation::Map, |body, _| body.constant(value)).into())
}

/// Whether it does no arithmetic but for widening casts.
fn only_moves(nest: &Nest) -> bool {
    let moves = |(term, element): &(Term, Element)| match term {
        Term::Apply { args, .. } => {
            args.len() == 1 && nest.terms[args[0]].1.bytes() < element.bytes()
        }
        _ => true,
    };
    nest.is_map() && nest.terms.iter().all(moves)
}

/// Whether all it does is load one element and perhaps widen it.
fn only_spreads(nest: &Nest) -> bool {
    only_moves(nest)
        && matches!(nest.term(0), Term::Load { .. })
        && nest.terms[1..].iter().all(|(term, _)| matches!(term, Term::Apply { .. }))
}

/// If `id` transposes or slices a widened constant, makes it widen a new, rearranged one instead,
/// and returns that.
fn rearranged_before_spreading(tensors: &mut Tensors, id: TensorId) -> Option<TensorId> {
    let mut nest = Nest::clone(&tensors.nest(id));
    let source =
        |nest: &Nest| nest.loads().next().map(|(tensor, _)| tensor).filter(|_| only_spreads(nest));
    while let Some(inner) =
        tensors.try_nest(source(&nest)?).filter(|inner| only_spreads(inner) && nest.size() < 32)
    {
        nest = nest.with_loads(|body, _, at, _| {
            body.copy(&inner, &at, &mut |body, tensor, at, element| body.load(tensor, at, element))
        });
    }
    let (base, at) = nest.loads().next()?;
    let view = tensors.view(base, at.to_vec(), &nest.shape);
    if tensors[id].ty.count().fixed() > tensors[base].ty.count().fixed()
        || is_reshape(tensors, &view)
    {
        return None;
    }
    let compact = tensors.add_nest(view, Vec::new());
    let whole = Index::loops(&nest.shape);
    tensors.set_nest(
        id,
        nest.with_loads(|body, _, _, element| body.load(compact, whole.clone(), element)),
    );
    Some(compact)
}
