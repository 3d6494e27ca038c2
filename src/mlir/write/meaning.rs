//! Writes an operation that is no `linalg.generic` as a marked `scf.execute_region` around its plain
//! meaning. Stock MLIR accepts that, and `no_inline` keeps upstream's passes from dissolving it.

use super::{Values, write_block};
use crate::graph::Tensors;
use crate::graph::meaning::Meaning;
use crate::graph::nest::Nest;
use crate::graph::operation::Operation;
use crate::graph::scalar::Element;
use crate::mlir::{Builder, Op, Sizes};

/// The mark: a dictionary of the operation's name, and of what its meaning does not show plainly.
pub const OPERATION: &str = "tosac.operation";

pub fn write_meaning<'c>(
    b: Builder<'c>,
    tensors: &Tensors,
    nest: &Nest,
    values: &Values<'c>,
    sizes: &Sizes<'c>,
) -> Op<'c> {
    let mut fields = vec![("name", b.string(nest.operation.kind().name()))];
    if let Operation::Attention(it) = nest.operation {
        let ends = [("least", it.band.least), ("greatest", it.band.greatest)].into_iter();
        fields.extend(ends.filter_map(|(name, end)| Some((name, b.int(Element::I64, end?)))));
        fields.push(("outside", b.scalar_attr(it.outside)));
        fields.push(("weights", b.type_attr(b.ty(it.weighting.element))));
        fields.extend(it.weighting.zeroes_hidden_rows.then(|| ("zeroes_hidden_rows", b.unit())));
    }
    let Meaning { graph, operands } = Meaning::of(tensors, nest);
    let op = (b.op("scf.execute_region").attr("no_inline", b.unit()))
        .attr(OPERATION, b.dictionary(&fields))
        .results(&[b.ty(&graph.tensors[graph.body.results[0]].ty)])
        .block(&[])
        .finish();
    let given = graph.body.args.iter().copied().zip(operands.iter().map(|id| values[id]));
    let (b, mut values) = (b.inside(op, 0), given.collect());
    b.yield_values(&write_block(b, &graph.tensors, &graph.body, &mut values, &mut sizes.clone()));
    op
}
