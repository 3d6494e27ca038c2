//! Writes an operation that is no `linalg.generic` as a marked `scf.execute_region` around its plain
//! meaning. Stock MLIR accepts that, and `no_inline` keeps upstream's passes from dissolving it.

use super::nest::write_sweep;
use super::{Values, write_step};
use crate::graph::Tensors;
use crate::graph::meaning::Meaning;
use crate::graph::nest::Nest;
use crate::graph::operation::{Operation, Repeats};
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
    fields.extend(nest.operation.axis().map(|axis| ("axis", b.int(Element::I64, axis as i64))));
    fields.extend(match nest.operation {
        Operation::Sort(it) if it.is_descending => Some(("descending", b.unit())),
        Operation::Update(it) => match it.repeats {
            Repeats::Absent => Some(("unique", b.unit())),
            Repeats::LastWins => None,
            Repeats::Combined(op) => Some(("combiner", b.string(op.spelling().0))),
        },
        _ => None,
    });
    let Meaning { graph, sweeps, operands } = Meaning::of(tensors, nest);
    let op = (b.op("scf.execute_region").attr("no_inline", b.unit()))
        .attr(OPERATION, b.dictionary(&fields))
        .results(&[b.ty(&graph.tensors[graph.body.results[0]].ty)])
        .block(&[])
        .finish();
    let given = graph.body.args.iter().copied().zip(operands.iter().map(|id| values[id]));
    let (b, mut values, mut sizes): (_, Values, _) =
        (b.inside(op, 0), given.collect(), sizes.clone());
    for step in &graph.body.steps {
        let results = write_step(b.locate(&[]), &graph.tensors, step, &mut values, &mut sizes);
        values.extend(step.results.iter().copied().zip(results));
    }
    for sweep in &sweeps {
        let results = write_sweep(b, &graph.tensors, sweep, &values, &sizes).results();
        values.extend(sweep.results.iter().copied().zip(results));
    }
    b.yield_values(&[values[&graph.body.results[0]]]);
    op
}
