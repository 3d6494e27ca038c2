//! Reductions, softmax, scans and sorts.

use std::f64::consts::LN_2;

use super::Rule::{self, Many, One};
use super::activations::widened;
use super::{Node, Tensor};
use crate::builder::{Combiner, Order, Scan};
use crate::error::Result;
use crate::runtime::ElementType::{F64, I32, I64};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "ArgMax" | "ArgMin" => One(place_of_extreme),
        "CumProd" => One(|n| scan(n, Combiner::Mul)),
        "CumSum" => One(|n| scan(n, Combiner::Add)),
        "Hardmax" => One(|n| normalize(n, hardmax)),
        "LogCumSumExp" => One(|n| widened(n, |x| running_log_sum(x, n.axis(x, 0)?))),
        "LogSoftmax" => One(|n| normalize(n, log_softmax)),
        "ReduceL1" => One(|n| reduce(n, |x, axes| x.abs()?.sum(axes))),
        "ReduceL2" => One(|n| reduce(n, |x, axes| real(x.mul(x)?.sum(axes)?)?.sqrt())),
        "ReduceLogSum" => One(|n| reduce(n, |x, axes| real(x.sum(axes)?)?.log())),
        "ReduceLogSumExp" => One(|n| reduce(n, |x, axes| log_sum(real(x)?, axes))),
        "ReduceMax" => One(|n| reduce_as_it_is(n, |x, axes| x.reduce(axes, Combiner::Max))),
        "ReduceMean" => {
            One(|n| reduce(n, |x, axes| if x.is_float() { x } else { x.cast(I64)? }.mean(axes)))
        }
        "ReduceMin" => One(|n| reduce_as_it_is(n, |x, axes| x.reduce(axes, Combiner::Min))),
        "ReduceProd" => One(|n| reduce(n, |x, axes| x.reduce(axes, Combiner::Mul))),
        "ReduceSum" => One(|n| reduce(n, |x, axes| x.sum(axes))),
        "ReduceSumSquare" => One(|n| reduce(n, |x, axes| x.mul(x)?.sum(axes))),
        "Softmax" => One(|n| normalize(n, Tensor::softmax)),
        "TopK" => Many(top_k),
        _ => return None,
    })
}

fn real(x: Tensor) -> Result<Tensor> {
    if x.is_float() { Ok(x) } else { x.cast(F64) }
}

fn reduce<'a>(
    n: &Node<'a>,
    formula: fn(Tensor<'a>, &[usize]) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    reduce_as_it_is(n, |x, axes| formula(x.wide()?, axes)?.cast(x.element()))
}

fn reduce_as_it_is<'a>(
    n: &Node<'a>,
    formula: impl Fn(Tensor<'a>, &[usize]) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    let (x, keeps) = (n.input(0)?, n.flag("keepdims", true)?);
    let mut axes = x.axes(&n.numbers(1, "axes")?.unwrap_or_default())?;
    if !n.flag("noop_with_empty_axes", false)? && axes.is_empty() {
        axes.extend(0..x.rank());
    }
    formula(x, &axes)?.without(if keeps { &[] } else { &axes })
}

fn log_sum<'a>(x: Tensor<'a>, axes: &[usize]) -> Result<Tensor<'a>> {
    let most = x.reduce(axes, Combiner::Max)?;
    let shift = most.abs()?.less(f64::INFINITY)?.select(most, 0)?;
    x.sub(shift)?.exp()?.sum(axes)?.log()?.add(shift)
}

/// Before opset 13, all axes from the given one on count as one.
fn normalize<'a>(
    n: &Node<'a>,
    formula: fn(Tensor<'a>, usize) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    widened(n, |x| {
        if n.opset() >= 13 {
            return formula(x, n.axis(x, -1)?);
        }
        let axis = n.axis(x, 1)?;
        formula(x.flatten(axis, x.rank())?, axis)?.reshape(&x.shape())
    })
}

pub fn log_softmax(x: Tensor, axis: usize) -> Result<Tensor> {
    let shifted = x.shifted(axis)?;
    // The greatest's 1 is kept out of the sum, in which it would drown small terms.
    let is_greatest = shifted.equal(0)?;
    let others = is_greatest.not()?.select(shifted.exp()?, 0)?.sum(&[axis])?;
    let ties = is_greatest.cast(x.element())?.sum(&[axis])?.sub(1)?;
    shifted.sub(others.add(ties)?.log1p()?)
}

fn hardmax(x: Tensor, axis: usize) -> Result<Tensor> {
    let places = x.w.iota(x.shape()[axis])?.along(axis, x.rank())?;
    places.equal(first_greatest(x, axis)?.unsqueeze(axis)?)?.cast(x.element())
}

fn first_greatest(x: Tensor, axis: usize) -> Result<Tensor> {
    let mut shape = x.shape();
    shape.remove(axis);
    x.w.made(I32, shape, || x.w.b.argmax(x.value()?, axis))?.cast(I64)
}

fn place_of_extreme<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let mut x = n.input(0)?.wide()?;
    let (axis, keeps) = (n.axis(x, 0)?, n.flag("keepdims", true)?);
    if n.operator() == "ArgMin" {
        // The least integer has no negative.
        x = if x.is_float() { x.neg()? } else { x.neg()?.sub(1)? };
    }
    let place = match n.flag("select_last_index", false)? {
        true => first_greatest(x.reverse(axis)?, axis)?.neg()?.add(x.shape()[axis] - 1)?,
        false => first_greatest(x, axis)?,
    };
    if keeps { place.unsqueeze(axis) } else { Ok(place) }
}

fn scan<'a>(n: &Node<'a>, combiner: Combiner) -> Result<Tensor<'a>> {
    let options =
        Scan::new().exclusive(n.flag("exclusive", false)?).reverse(n.flag("reverse", false)?);
    let given = n.numbers(1, "axis")?.unwrap_or_default();
    ensure!(given.len() == 1, "it needs one axis");
    widened(n, |x| {
        x.mapped(x.element(), |b, value| b.scan(value, x.axis(given[0])?, combiner, &options))
    })
}

fn running_log_sum(x: Tensor, axis: usize) -> Result<Tensor> {
    let (w, element) = (x.w, x.element());
    let combined = |a, b| {
        let (a, b) =
            (w.made(element, Vec::new(), || Ok(a))?, w.made(element, Vec::new(), || Ok(b))?);
        let sum = a.max(b)?.add(a.sub(b)?.abs()?.neg()?.exp()?.log1p()?)?;
        // Equal infinities have no difference.
        a.equal(b)?.select(a.add(LN_2)?, sum)?.value()
    };
    x.mapped(element, |b, x| {
        let identity = w.scalar(element, f64::NEG_INFINITY)?.value()?;
        Ok(b.scan_by([x], [identity], axis, &Scan::new(), |_, [a], [b]| Ok([combined(a, b)?]))?[0])
    })
}

fn top_k<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    n.ignore(&["sorted"]);
    let (w, given) = (n.w, n.input(0)?);
    let (x, axis) = (if given.is_float() { given } else { given.wide()? }, n.axis(given, -1)?);
    let order = if n.flag("largest", true)? { Order::Descending } else { Order::Ascending };
    let count = match n.optional(1) {
        Some(k) => k.reshape(&[])?.sizes("k")?[0],
        None => n.count("k")?.into(),
    };
    let mut shape = x.shape();
    let [values, places] = match count.as_fixed().filter(|&k| k > 0 && !x.is_empty()) {
        Some(k) => {
            shape[axis] = count;
            w.b.topk(x.value()?, k as u64, axis, order)?
        }
        None => w.b.sort(x.value()?, axis, order)?,
    };
    let result = |value, own, element| {
        w.made(own, shape.clone(), || Ok(value))?.slice(axis, 0, count)?.cast(element)
    };
    Ok(vec![result(values, x.element(), given.element())?, result(places, I32, I64)?])
}
