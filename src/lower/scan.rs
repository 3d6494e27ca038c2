//! The operations with a combiner: a scan, and a reduction of several values.

use super::custom::Options;
use super::{Lowering, widen};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::combiner::Combiner;
use crate::graph::index::{Index, shifted};
use crate::graph::nest::TermId;
use crate::graph::operation::{Aggregate, Operation, Scan};

/// The element of each value.
fn values(l: &Lowering, b: &mut Body, combiner: &Combiner, at: &[Index]) -> Vec<TermId> {
    let value = |&id: &TensorId| {
        let element = l.load(b, id, at);
        widen(b, element)
    };
    l.inputs[..combiner.identity.len()].iter().map(value).collect()
}

/// Value number `result` in its own type. `source` moves an index to that of `wide`.
fn finish(
    l: &mut Lowering,
    wide: TensorId,
    result: usize,
    source: impl Fn(&[Index]) -> Vec<Index>,
) -> Result<TensorId> {
    let (shape, element) = (l.shape(wide), l.element(l.inputs[result]));
    if element == l.element(wide) && source(&Index::loops(&shape)) == Index::loops(&shape) {
        return Ok(wide);
    }
    l.map(&shape, |l, b, at| {
        let value = l.load(b, wide, &source(at));
        b.convert(value, element)
    })
}

pub fn reduce(l: &mut Lowering, options: &Options) -> Result<Vec<TensorId>> {
    let (combiner, axis) = (l.combiner(options)?, options.axis);
    let mut shape = l.common_shape(combiner.identity.len())?;
    let extents = vec![std::mem::replace(&mut shape[axis], 1.into())];
    let lower = |(result, element)| {
        let operation = Aggregate { extents: extents.clone(), combiner: combiner.clone(), result };
        let wide = l.try_nest(&shape, Operation::Aggregate(operation), |l, b, loops| {
            let mut at = loops.to_vec();
            at.swap_remove(axis);
            let values = values(l, b, &combiner, &at);
            Ok(b.tuple(values, element))
        })?;
        finish(l, wide, result, <[Index]>::to_vec)
    };
    combiner.elements().into_iter().enumerate().map(lower).collect()
}

/// An exclusive scan loads each element's neighbour, and a reverse one goes between two reversals.
pub fn scan(l: &mut Lowering, options: &Options) -> Result<Vec<TensorId>> {
    let (combiner, axis) = (l.combiner(options)?, options.axis);
    let (shape, delay) =
        (l.common_shape(combiner.identity.len())?, i64::from(options.has("exclusive")));
    let turned = |at: &[Index]| {
        let mut at = at.to_vec();
        if options.has("reverse") {
            at[axis] = Index::from(shape[axis] - 1) - &at[axis];
        }
        at
    };
    let mut lower = |(result, element)| {
        let operation = Scan { axis, combiner: combiner.clone(), result };
        l.try_nest(&shape, Operation::Scan(operation), |l, b, loops| {
            let at = shifted(loops, axis, -delay);
            let values = values(l, b, &combiner, &turned(&at)).into_iter().zip(&combiner.identity);
            let or_identity = |(value, &identity)| {
                let identity = b.constant(identity);
                b.choose(vec![at[axis].clone()], value, identity)
            };
            let values = values.map(or_identity).collect();
            Ok(b.tuple(values, element))
        })
    };
    let wide =
        combiner.elements().into_iter().enumerate().map(&mut lower).collect::<Result<Vec<_>>>()?;
    wide.into_iter().enumerate().map(|(result, wide)| finish(l, wide, result, turned)).collect()
}
