//! The scatter generator. The host has copied the old values to the result; a thread writes one
//! vector of the updates over them.

use super::kernel::{INDEX, Kernel};
use crate::graph::index::Index;
use crate::graph::scalar::{ElementExt, ScalarOp};
use crate::plan::function::Function;

const THREADS: i64 = 256;

pub fn generate(k: &mut Kernel, f: &Function, width: i64) {
    let (tensors, indices, updates, result) = (k.tensors, f.args[1], f.args[2], f.results[0]);
    let (ty, rows) = (&tensors[updates].ty, tensors.shape(result)[1]);
    let threads = THREADS.min(k.machine.max_threads);
    let id = k.launch_threads(ty.count().ceil_div(width * threads), threads);
    let (unit, inside) = k.clamp(id, ty.count().floor_div(width));
    k.when(&inside, |k| {
        let lanes = |first: Index| (0..width).map(|lane| &first + lane).collect::<Vec<Index>>();
        let (at, element) = ((&unit * width).unflatten(&ty.shape), tensors[indices].ty.element);
        let given = k.load(indices, &[tensors.position(indices, &at[..2])], &Vec::new())[0];
        // A row that does not exist becomes number `rows`, and is not written.
        let mut limit = k.index(&rows.into());
        if element.bits() > INDEX.bits() {
            limit = k.apply(ScalarOp::ExtSI, &[limit], element);
        }
        let mut row = k.apply(ScalarOp::MinUI, &[given, limit], element);
        if element != INDEX {
            row = k.apply(ScalarOp::TruncI, &[row], INDEX);
        }
        let row = k.register(row, rows + 1);
        let (row, exists) = k.clamp(row, rows);
        let values = k.load(updates, &lanes(&unit * width), &Vec::new());
        let positions = lanes(tensors.position(result, &[at[0].clone(), row, at[2].clone()]));
        k.when(&exists, |k| k.store(result, &positions, &values));
    });
}
