//! Merges reductions over several axes.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::error::Result;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::size::Size;
use crate::graph::{Graph, TensorId, Tensors, build};
use crate::mlir::Op;
use crate::session::Session;

pub fn reshape_reductions<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite(module, |graph| {
        merge_axes(graph);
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
            (outer.reduction(), &outer.terms[..])
        else {
            continue;
        };
        let Some(inner) = tensors.try_nest(*tensor) else { continue };
        let same_kind =
            matches!(&inner.operation, Operation::Reduce(it) if it.combiner == reduction.combiner);
        let reads_once =
            outer.extents().iter().product::<Size>().is_at_most(tensors[*tensor].ty.count());
        if !same_kind || !reads_once || uses[tensor] != 1 {
            continue;
        }
        let extents = [outer.reduced(), inner.reduced()].concat();
        let merged =
            build(&outer.shape, Operation::reduce(&extents, reduction.combiner), |body, loops| {
                copy(body, &inner, &[at, &loops[outer.extents().len()..]].concat())
            });
        tensors.absorb_origins(id, *tensor);
        tensors.set_nest(id, in_memory_order(tensors, &merged));
    }
}

/// Orders the reduced loops so that the last one walks along memory.
fn in_memory_order(tensors: &Tensors, nest: &Nest) -> Nest {
    let (Some((tensor, at)), Some(reduction)) = (nest.loads().next(), nest.reduction()) else {
        return nest.clone();
    };
    let (position, rank) = (tensors.position(tensor, at), nest.shape.len());
    let mut order: Vec<usize> = (0..reduction.extents.len()).collect();
    order.sort_by_key(|&axis| Reverse(position.stride(rank + axis)));
    let extents: Vec<Size> = order.iter().map(|&axis| reduction.extents[axis]).collect();
    build(&nest.shape, Operation::reduce(&extents, reduction.combiner), |body, loops| {
        let mut point = loops.to_vec();
        for (new, old) in order.iter().enumerate() {
            point[rank + old] = loops[rank + new].clone();
        }
        copy(body, nest, &point)
    })
}
