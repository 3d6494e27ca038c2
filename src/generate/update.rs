//! The generator of an Update whose indices do not repeat. The result already has the old values, and a
//! thread writes one vector of the updates over them.

use super::kernel::{Condition, INDEX, Kernel};
use super::site::Site;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::Size;
use crate::mlir::Value;
use crate::plan::function::Function;
use crate::plan::update::{Schedule, THREADS, domain, operation};

pub fn generate(k: &mut Kernel, f: &Function, Schedule { width }: Schedule) {
    let (nest, result) = (f.main(), f.results[0]);
    let (axis, [_, index, update], domain) =
        (operation(nest).axis, nest.named_parts(), domain(nest));
    let (count, rows, threads) =
        (domain.iter().product::<Size>(), nest.shape[axis], THREADS.min(k.machine.max_threads));
    let id = k.launch_threads(count.ceil_div(width * threads), threads);
    let (unit, inside) = k.clamp(id, count.floor_div(width));
    k.when(&inside, |k| {
        let points: Vec<Vec<Index>> =
            (0..width).map(|lane| (&unit * width + lane).unflatten(&domain)).collect();
        let site = |points: &[Vec<Index>]| {
            Site::new(points.iter().map(|point| operation(nest).loops_at(point)))
        };
        let (given, element) =
            (site(&points[..1]).evaluate(k, nest, index)[0], nest.terms[index].1);
        let (row, exists) = row_of(k, given, element, rows);
        let values = site(&points).evaluate(k, nest, update);
        let position = |mut point: Vec<Index>| {
            point[axis] = row.clone();
            k.tensors.position(result, &point)
        };
        let positions: Vec<Index> = points.into_iter().map(position).collect();
        k.when(&exists, |k| k.store(result, &positions, &values));
    });
}

/// The row that an index names, and the condition that there is one.
pub fn row_of<'c>(
    k: &mut Kernel<'_, 'c>,
    given: Value<'c>,
    element: Element,
    rows: Size,
) -> (Index, Condition) {
    // A row that does not exist becomes number `rows`.
    let mut limit = k.index(&rows.into());
    if element != INDEX {
        limit = k.apply(ScalarOp::ExtSI, &[limit], element);
    }
    let mut row = k.apply(ScalarOp::MinUI, &[given, limit], element);
    if element != INDEX {
        row = k.apply(ScalarOp::TruncI, &[row], INDEX);
    }
    let row = k.register(row, rows + 1);
    k.clamp(row, rows)
}
