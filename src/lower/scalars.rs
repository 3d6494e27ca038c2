//! The `arith` and `tensor` operations that steer SCF. A scalar is a tensor of rank 0, and an
//! `index` is an i64.

use super::elementwise::{divide, shift};
use super::{Lowering, Rule};
use crate::error::{Error, Result};
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::mlir::Attr;

pub fn rule(name: &str) -> Option<Rule> {
    match name {
        "tensor.extract" => Some(extract),
        "tensor.from_elements" | "tensor.splat" => Some(spread),
        "arith.index_cast" | "arith.remsi" | "arith.cmpi" | "arith.cmpf" => Some(arithmetic),
        // Its result is undefined out of range, and could become an index.
        "arith.fptosi" => None,
        _ if name.starts_with("arith.") => {
            ScalarOp::from_spelling(name, None).map(|_| arithmetic as Rule)
        }
        _ => None,
    }
}

fn extract(l: &mut Lowering) -> Result<TensorId> {
    l.map(&[], |l, b, _| {
        let index = |(&position, size): (&TensorId, i64)| {
            let position = l.load(b, position, &[]);
            b.index(position, size)
        };
        let at: Vec<Index> = l.inputs[1..].iter().zip(l.shape(l.inputs[0])).map(index).collect();
        l.load(b, l.inputs[0], &at)
    })
}

fn spread(l: &mut Lowering) -> Result<TensorId> {
    let [value] = l.inputs[..] else {
        return Err(Error::unsupported(format!("'{}' of more than one value", l.op.name())));
    };
    l.map(&l.result()?.shape, |l, b, _| l.load(b, value, &[]))
}

fn arithmetic(l: &mut Lowering) -> Result<TensorId> {
    let (name, result) = (l.op.name(), l.result()?);
    // "Less" is "greater" with the operands exchanged.
    let (op, exchanged) = match (name.as_str(), l.op.attr("predicate").and_then(Attr::int)) {
        ("arith.cmpi", Some(2)) => (Some(GtI), true),
        ("arith.cmpi", Some(3)) => (Some(GeI), true),
        ("arith.cmpf", Some(4)) => (Some(GtF), true),
        ("arith.cmpf", Some(5)) => (Some(GeF), true),
        (name, predicate) => (ScalarOp::from_spelling(name, predicate), false),
    };
    if op.is_none() && name.starts_with("arith.cmp") {
        return Err(Error::unsupported(format!("this predicate of '{name}'")));
    }
    l.map(&result.shape, |l, b, at| {
        let mut x: Vec<TermId> = l.inputs.iter().map(|&id| l.broadcast(b, id, at)).collect();
        if exchanged {
            x.reverse();
        }
        match op {
            Some(DivSI) => divide(b, x[0], x[1]),
            Some(op @ (Shl | ShrSI | ShrUI)) => shift(b, op, x[0], x[1]),
            Some(op) => b.apply_as(op, &x, result.element),
            None if name == "arith.index_cast" => b.convert(x[0], result.element),
            None => {
                let quotient = divide(b, x[0], x[1]);
                let whole = b.apply(MulI, &[quotient, x[1]]);
                b.apply(SubI, &[x[0], whole])
            }
        }
    })
}
