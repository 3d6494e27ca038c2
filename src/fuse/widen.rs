//! Lets a reduction over a dynamic row share its kernel with what follows, where that is broadcast
//! against another dynamic row, as a norm is against its gain.
//!
//! The row may turn out to be a single element, and the result longer. So the reduction, and the maps
//! around it, are made as long as the result. The reduction ignores the columns that are new.

use std::collections::HashMap;

use crate::error::Result;
use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::Size;
use crate::graph::{Graph, TensorId, Tensors, build};
use crate::mlir::Op;
use crate::session::Session;

pub fn widen_reductions<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite_if(module, |graph| {
        let lengths = lengths(graph);
        let nests = graph.body.nests().into_iter().filter(|_| !lengths.is_empty());
        let new: Vec<_> = nests.map(|id| (id, widened(&graph.tensors, id, &lengths))).collect();
        for (id, nest) in new {
            graph.tensors[id].ty.shape.clone_from(&nest.shape);
            graph.tensors.set_nest(id, nest);
        }
        !lengths.is_empty()
    })
}

/// The extent of a map's last loop, or of a reduction's only inner one.
fn row(nest: &Nest) -> Option<Size> {
    match &nest.operation {
        Operation::Map => nest.shape.last().copied(),
        Operation::Reduce(it) if it.extents.len() == 1 => Some(it.extents[0]),
        _ => None,
    }
}

/// The new length of each nest's row.
fn lengths(graph: &Graph) -> HashMap<TensorId, Size> {
    let (tensors, readers, pinned) = (&graph.tensors, graph.readers(), graph.body.pinned());
    // The broadcast length of the nests that need a value, if they agree. Where that is 0, none does.
    let mut wanted: HashMap<TensorId, Size> = HashMap::new();
    let mut lengths = HashMap::new();
    for id in graph.body.nests().into_iter().rev() {
        let nest = tensors.nest(id);
        let Some(own) = row(&nest) else { continue };
        let mut of_readers =
            readers.get(&id).into_iter().flatten().map(|it| wanted.get(it).copied());
        let common =
            of_readers.next().flatten().filter(|&first| of_readers.all(|it| it == Some(first)));
        if let Some(length) = common.filter(|_| !pinned.contains(&id)) {
            wanted.insert(id, length);
            if own != length && own.broadcast_from().is_subset(&length.broadcast_from()) {
                lengths.insert(id, length);
            }
        } else if nest.is_map() && own.broadcast_from().len() > 1 {
            wanted.insert(id, own);
        }
    }
    let is_reduced =
        |length: &Size| lengths.iter().any(|(&id, it)| it == length && !tensors.nest(id).is_map());
    lengths.iter().filter(|(_, length)| is_reduced(length)).map(|(&id, &it)| (id, it)).collect()
}

fn widened(tensors: &Tensors, id: TensorId, lengths: &HashMap<TensorId, Size>) -> Nest {
    let nest = tensors.nest(id);
    let Some(old) = row(&nest) else { return Nest::clone(&nest) };
    let (length, mut shape) = (lengths.get(&id).copied().unwrap_or(old), nest.shape.clone());
    if nest.is_map() {
        shape.splice(shape.len() - 1.., [length]);
    }
    build(&shape, nest.operation.over(&[length]), |body, loops| {
        let (mut point, column) = (loops.to_vec(), &loops[loops.len() - 1]);
        point[loops.len() - 1] = column.remainder(old);
        let value = body.copy(&nest, &point, &mut |body, tensor, mut at, element| {
            let is_wide = lengths.get(&tensor) == Some(&length) && tensors.nest(tensor).is_map();
            if let Some((last, &own)) = at.last_mut().zip(tensors.shape(tensor).last())
                && is_wide
                && *last == column.remainder(own)
            {
                last.clone_from(column);
            }
            body.load(tensor, at, element)
        });
        let identity = nest.reduction().and_then(|it| it.combiner.identity(nest.element()));
        let Some(identity) = identity.map(|it| body.constant(it)) else { return value };
        // A choice of the value itself would make its loads conditional, which keeps kernels apart.
        let [yes, no] = [1, 0].map(|it| body.number(Element::I1, it));
        let is_old = body.choose(vec![Index::from(old - 1) - column], yes, no);
        body.apply(ScalarOp::Select, &[is_old, value, identity])
    })
}
