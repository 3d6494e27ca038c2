//! Gives reductions shapes that suit a GPU.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::error::Result;
use crate::graph::attention::Attention;
use crate::graph::body::Body;
use crate::graph::contraction::Contraction;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Reduction, Term, TermId};
use crate::graph::size::{Size, div_ceil};
use crate::graph::{Graph, TensorId, Tensors, build};
use crate::mlir::Op;
use crate::session::Session;

/// Shorter rows are done sooner than a second kernel could start.
const LONG_ROW: i64 = 1 << 16;
const SHORTEST_PART: i64 = 8192;

/// Likewise for the depth of a contraction, which a workgroup shares among slices of its threads.
const LONG_DEPTH: i64 = 1 << 14;
const SHORTEST_DEPTH: i64 = 1024;

pub fn reshape_reductions<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite(module, |graph| {
        merge_axes(graph);
        let Graph { tensors, body } = graph;
        let processors = session.machine.processors;
        body.rewrite(&mut |block| {
            block.put_before_nests(|id| {
                let parts = split(tensors, id, processors);
                parts.or_else(|| split_depth(tensors, id, processors)).map(|parts| [parts])
            })
        });
        Ok(())
    })
}

fn copy(body: &mut Body, nest: &Nest, point: &[Index]) -> TermId {
    body.copy(nest, point, &mut |body, tensor, at, element| body.load(tensor, at, element))
}

/// TOSA reduces one axis at a time. A sum of sums becomes one sum over both.
fn merge_axes(graph: &mut Graph) {
    let (nests, tensors) = (graph.body.nests(), &mut graph.tensors);
    let mut uses: HashMap<TensorId, usize> =
        graph.body.pinned().into_iter().map(|id| (id, 1)).collect();
    for &id in &nests {
        tensors.nest(id).loads().for_each(|(tensor, _)| *uses.entry(tensor).or_default() += 1);
    }
    for id in nests {
        let outer = tensors.nest(id);
        let (Some(reduction), [(Term::Load { tensor, at }, _)]) =
            (&outer.reduction, &outer.terms[..])
        else {
            continue;
        };
        let Some(inner) = tensors.try_nest(*tensor) else { continue };
        let same_kind =
            inner.reduction.as_ref().is_some_and(|inner| inner.combiner == reduction.combiner);
        let reads_once =
            outer.extents().iter().product::<Size>().is_at_most(tensors[*tensor].ty.count());
        if !same_kind || !reads_once || uses[tensor] != 1 || Contraction::of(&inner).is_some() {
            continue;
        }
        let extents = [outer.reduced(), inner.reduced()].concat();
        let merged =
            build(&outer.shape, Some(Reduction { extents, ..*reduction }), |body, loops| {
                copy(body, &inner, &[at, &loops[outer.extents().len()..]].concat())
            });
        tensors.absorb_origins(id, *tensor);
        tensors.set_nest(id, in_memory_order(tensors, &merged));
    }
}

/// Orders the reduced loops so that the last one walks along memory.
fn in_memory_order(tensors: &Tensors, nest: &Nest) -> Nest {
    let (Some((tensor, at)), Some(reduction)) = (nest.loads().next(), &nest.reduction) else {
        return nest.clone();
    };
    let (position, rank) = (tensors.position(tensor, at), nest.shape.len());
    let mut order: Vec<usize> = (0..reduction.extents.len()).collect();
    order.sort_by_key(|&axis| Reverse(position.stride(rank + axis)));
    let extents = order.iter().map(|&axis| reduction.extents[axis]).collect();
    build(&nest.shape, Some(Reduction { extents, ..*reduction }), |body, loops| {
        let mut point = loops.to_vec();
        for (new, old) in order.iter().enumerate() {
            point[rank + old] = loops[rank + new].clone();
        }
        copy(body, nest, &point)
    })
}

/// A few long rows would leave most of the GPU idle. Makes `id` combine partial results, and
/// returns the tensor of those.
fn split(tensors: &mut Tensors, id: TensorId, processors: i64) -> Option<TensorId> {
    let nest = tensors.nest(id);
    let combiner = nest.reduction.as_ref()?.combiner;
    let (rows, length) = (tensors[id].ty.count(), nest.reduced().iter().product::<Size>());
    // A single row of unknown length may be all the data that there is.
    let is_long = length.typical() >= LONG_ROW || (rows == 1 && !length.is_fixed());
    if !is_long || 2 * rows.typical() > processors || Contraction::of(&nest).is_some() {
        return None;
    }
    let wanted = div_ceil(8 * processors, rows.typical());
    let part = (length.ceil_div(wanted * 1024).max(SHORTEST_PART / 1024) * 1024).extent();
    let (parts, identity) = (length.ceil_div(part).extent(), combiner.identity(nest.element())?);
    let over = |extent: Size| Some(Reduction { extents: vec![extent], combiner });
    let rank = nest.shape.len();

    let partial = build(&[&[parts], &nest.shape[..]].concat(), over(part), |body, loops| {
        let column = &loops[0] * part + &loops[rank + 1];
        let value =
            copy(body, &nest, &[&loops[1..=rank], &column.unflatten(nest.reduced())].concat());
        let nothing = body.constant(identity);
        body.choose(vec![Index::from(length - 1) - column], value, nothing)
    });
    Some(combine(tensors, id, partial))
}

/// Likewise for a contraction with a few tiles and a very long depth.
fn split_depth(tensors: &mut Tensors, id: TensorId, processors: i64) -> Option<TensorId> {
    let nest = tensors.nest(id);
    let contraction = Contraction::of(&nest).filter(|_| Attention::of(tensors, id).is_none())?;
    let [batches, rows, columns, depth] = contraction.sizes();
    let tiles = (batches * rows.ceil_div(32) * columns.ceil_div(32)).typical();
    let depth = depth.as_fixed().filter(|&depth| depth >= LONG_DEPTH && tiles <= processors / 4)?;
    let part = div_ceil(depth, processors / tiles * 256).max(SHORTEST_DEPTH / 256) * 256;
    let (rank, parts) = (nest.shape.len(), div_ceil(depth, part));
    let reduction = Reduction { extents: vec![part.into()], ..*nest.reduction.as_ref()? };
    let Term::Apply { op, .. } = *nest.term(nest.root()) else { return None };
    let sides = contraction.narrow_factors(&nest).unwrap_or([contraction.left, contraction.right]);

    let partial =
        build(&[&[parts.into()], &nest.shape[..]].concat(), Some(reduction), |body, loops| {
            let deep = &loops[0] * part + &loops[rank + 1];
            let point = [&loops[1..=rank], &deep.unflatten(nest.reduced())].concat();
            let sides = sides.map(|side| {
                let value = body.copy_term(&nest, side, &point);
                let nothing = body.number(body.element(value), 0);
                let value = body.choose(vec![Index::from(depth - 1) - &deep], value, nothing);
                body.convert(value, nest.element())
            });
            body.apply(op, &sides)
        });
    Some(combine(tensors, id, partial))
}

/// Makes `id` reduce the first axis of `partial`, and returns the tensor of that.
fn combine(tensors: &mut Tensors, id: TensorId, partial: Nest) -> TensorId {
    let (shape, element) = (tensors.shape(id).to_vec(), partial.element());
    let over =
        partial.reduction.clone().map(|it| Reduction { extents: vec![partial.shape[0]], ..it });
    let (partial, rank) = (tensors.add_nest(partial, tensors[id].origins.clone()), shape.len());
    let whole = build(&shape, over, |body, loops| {
        body.load(partial, [&loops[rank..], &loops[..rank]].concat(), element)
    });
    tensors.set_nest(id, whole);
    partial
}
