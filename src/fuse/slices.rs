//! Splits a GEMV whose result is only sliced, as that of Q, K and V in one weight is. Each slice can then have
//! a tail of its own.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::graph::gemv::{Gemv, point};
use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::operation::Operation;
use crate::graph::{Graph, TensorId, Tensors, build};

const MOST_SLICES: usize = 4;

/// The Maps between the GEMV and its slices.
const MOST_STEPS: usize = 8;

/// Returns the new GEMVs.
pub fn split_sliced_gemvs(graph: &mut Graph) -> HashSet<TensorId> {
    let (readers, pinned) = (graph.readers(), graph.body.pinned());
    let (Graph { tensors, body }, mut all) = (graph, HashSet::new());
    body.rewrite(&mut |block| {
        let own: HashSet<TensorId> = block.steps.iter().filter_map(|it| it.as_nest()).collect();
        let readers_of = |id: TensorId| {
            let all = readers.get(&id).filter(|_| !pinned.contains(&id));
            all.filter(|all| all.iter().all(|it| own.contains(it))).cloned().unwrap_or_default()
        };
        let mut before: HashMap<TensorId, [TensorId; 1]> = HashMap::new();
        for id in block.steps.iter().filter_map(|it| it.as_nest()) {
            let split = split(tensors, id, &readers_of).into_iter().flatten();
            before.extend(split.map(|(slice, gemv)| (slice, [gemv])));
        }
        all.extend(before.values().flatten().copied());
        block.put_before_nests(|id| before.remove(&id));
    });
    all
}

/// Each slice, with its new GEMV.
fn split(
    tensors: &mut Tensors,
    id: TensorId,
    readers_of: &dyn Fn(TensorId) -> Vec<TensorId>,
) -> Option<Vec<(TensorId, TensorId)>> {
    let (nest, mut chain) = (tensors.nest(id), vec![id]);
    Gemv::of(tensors, &nest)?;
    while let [next] = readers_of(chain[chain.len() - 1])[..] {
        let map = Some(tensors.nest(next)).filter(|it| it.is_map() && chain.len() <= MOST_STEPS)?;
        let mut loads = map.loads().filter(|(tensor, _)| chain.contains(tensor));
        loads.all(|(tensor, at)| tensors.is_own_point(&map, tensor, at)).then_some(())?;
        chain.push(next);
    }
    let rows_of = |slice: TensorId| {
        let view = tensors.nest(slice);
        let (source, at) = view.as_view().filter(|it| chain.contains(&it.0))?;
        let own = Index::flatten(&Index::loops(&view.shape), &view.shape);
        let start = (tensors.position(source, at) - own).as_constant()?;
        Some((start, view.count().as_fixed()?, slice))
    };
    let slices = readers_of(chain[chain.len() - 1]).into_iter().map(rows_of);
    let slices = slices.collect::<Option<Vec<_>>>()?.into_iter().sorted().collect_vec();
    let are_apart = slices.iter().tuple_windows().all(|(a, b)| a.0 + a.1 <= b.0);
    (are_apart && (2..=MOST_SLICES).contains(&slices.len())).then_some(())?;

    let piece = |&(start, rows, slice): &(i64, i64, TensorId)| {
        let operation = Operation::reduce(nest.reduced(), nest.reduction()?.combiner);
        let gemv = build(&[rows.into()], operation, |body, at| {
            let column = Index::flatten(&at[1..], nest.reduced());
            body.copy_term(&nest, nest.root(), &point(&nest, &(&at[0] + start), &column))
        });
        Gemv::of(tensors, &gemv)?;
        Some((
            start,
            slice,
            gemv,
            tensors.expanded(&tensors.nest(slice), &|it| chain.contains(&it))?,
        ))
    };
    let pieces: Vec<_> = slices.iter().map(piece).collect::<Option<_>>()?;
    let replace = |(start, slice, gemv, whole): (i64, TensorId, _, Nest)| {
        let gemv = tensors.add_nest(gemv, tensors[id].origins.clone());
        let own = whole.with_loads(|body, tensor, at, element| match tensor == id {
            true => body.load(gemv, vec![tensors.position(id, &at) - start], element),
            false => body.load(tensor, at, element),
        });
        chain[1..].iter().for_each(|&map| tensors.absorb_origins(slice, map));
        tensors.set_nest(slice, own);
        (slice, gemv)
    };
    Some(pieces.into_iter().map(replace).collect())
}
