//! A reduction of linalg whose body is no known combiner. Nothing says that it is associative, so it takes
//! its elements one after another, a few in each launch.

use super::linalg::Operation;
use super::{Lowering, widen};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::operation;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::Size;

/// The steps in one launch.
const UNROLLED: i64 = 16;

/// Loops that all outputs share.
pub struct Loops<'a> {
    pub count: usize,
    /// For each axis of the outputs, the loop that runs along it.
    pub kept: &'a [Option<usize>],
    pub reduced: &'a [usize],
    pub shape: &'a [Size],
    pub window: &'a [Size],
}

pub fn lower<'c>(
    l: &mut Lowering<'_, 'c>,
    operation: &Operation<'_, 'c>,
    loops: &Loops,
) -> Result<Vec<TensorId>> {
    let (start, total) =
        (l.inputs[operation.first..].to_vec(), loops.window.iter().product::<Size>());
    if let Size::Fixed(steps @ ..=UNROLLED) = total {
        return stepped(l, operation, loops, &start, None, steps);
    }
    l.demand(-total.length() + (i64::from(i32::MAX) - UNROLLED), "it reduces too many elements")?;
    let zero = l.map(&[], |_, b, _| b.number(Element::I32, 0))?;
    let test = |l: &mut Lowering<'_, 'c>, carried: &[TensorId]| {
        l.map(&[], |l, b, _| {
            let sides = [b.size(total.length(), Element::I32), l.load(b, carried[0], &[])];
            b.apply(ScalarOp::GtI, &sides)
        })
    };
    let round = |l: &mut Lowering<'_, 'c>, carried: &[TensorId]| {
        l.demands.entered.extend(loops.window);
        let held = stepped(l, operation, loops, &carried[1..], Some(carried[0]), UNROLLED)?;
        l.demands.entered.truncate(l.demands.entered.len() - loops.window.len());
        let next = l.map(&[], |l, b, _| {
            let done = l.load(b, carried[0], &[]);
            b.apply_number(ScalarOp::AddI, done, UNROLLED)
        })?;
        Ok([vec![next], held].concat())
    };
    Ok(l.repeat([vec![zero], start].concat(), test, round)?.split_off(1))
}

/// What the outputs hold after so many more steps, from the one that `done` counts. Steps past the last
/// change nothing.
fn stepped<'c>(
    l: &mut Lowering<'_, 'c>,
    operation: &Operation<'_, 'c>,
    loops: &Loops,
    held: &[TensorId],
    done: Option<TensorId>,
    steps: i64,
) -> Result<Vec<TensorId>> {
    let total: Size = loops.window.iter().product();
    let output = |number: usize| {
        l.try_nest(loops.shape, operation::Operation::Map, |l, b, at| {
            let mut values: Vec<_> = held.iter().map(|&id| l.load(b, id, at)).collect();
            for step in 0..steps {
                let place = done
                    .map(|id| l.load(b, id, &[]))
                    .map(|done| b.apply_number(ScalarOp::AddI, done, step));
                let within = place
                    .map_or(Index::from(step), |place| b.index(place, total))
                    .unflatten(loops.window);
                let mut point = vec![Index::from(0); loops.count];
                let axes =
                    loops.kept.iter().copied().chain(loops.reduced.iter().copied().map(Some));
                for (axis, index) in axes.zip(at.iter().chain(&within)) {
                    axis.into_iter().for_each(|axis| point[axis] = index.clone());
                }
                let mut next = operation.step(l, b, &point, &values)?;
                if let Some(place) = place {
                    let sides = [b.size(total, Element::I32), place];
                    let is_live = b.apply(ScalarOp::GtI, &sides);
                    for (new, &old) in next.iter_mut().zip(&values) {
                        let old = widen(b, old);
                        *new = b.apply(ScalarOp::Select, &[is_live, *new, old]);
                    }
                }
                values = next;
            }
            Ok(b.convert(values[number], l.element(held[number])))
        })
    };
    (0..held.len()).map(output).collect()
}
