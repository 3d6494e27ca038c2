//! Pools, of any rank.

use super::Rule::{self, Many, One};
use super::activations::widened;
use super::elementwise::power;
use super::window::{Window, unfolded};
use super::{Node, Tensor};
use crate::builder::Combiner;
use crate::error::Result;
use crate::formats::onnx::tensor::Number;
use crate::graph::scalar::ElementExt;
use crate::graph::size::Size;
use crate::runtime::ElementType::I64;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "AveragePool" => One(|n| widened(n, |x| average(n, x))),
        "GlobalAveragePool" => One(|n| widened(n, |x| x.mean(&spatial(x)))),
        "GlobalLpPool" => One(|n| widened(n, |x| norm(n, x, |powers| powers.sum(&spatial(x))))),
        "GlobalMaxPool" => One(|n| n.input(0)?.reduce(&spatial(n.input(0)?), Combiner::Max)),
        "LpPool" => {
            One(|n| widened(n, |x| norm(n, x, |powers| summed(powers, &Window::of(n, x, None)?))))
        }
        "MaxPool" => Many(greatest),
        _ => return None,
    })
}

fn spatial(x: Tensor) -> Vec<usize> {
    (2..x.rank()).collect()
}

/// Of an unfolded tensor, over the taps of its `rank` spatial axes.
fn pooled(seen: Tensor, rank: usize, combiner: Combiner) -> Result<Tensor> {
    let taps = Vec::from_iter(seen.rank() - rank..seen.rank());
    seen.reduce(&taps, combiner)?.without(&taps)
}

fn summed<'a>(x: Tensor<'a>, windows: &[Window]) -> Result<Tensor<'a>> {
    pooled(unfolded(x, windows, 0)?, windows.len(), Combiner::Add)
}

fn norm<'a>(
    n: &Node<'a>,
    x: Tensor<'a>,
    sum: impl FnOnce(Tensor<'a>) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    let order = n.int("p", 2)? as f64;
    let to_the = |x: Tensor<'a>, exponent: f64| power(x, n.w.scalar(x.element(), exponent)?);
    to_the(sum(to_the(x.abs()?, order)?)?, 1.0 / order)
}

fn average<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    let (windows, counts_pads) = (Window::of(n, x, None)?, n.flag("count_include_pad", false)?);
    let (sums, mut count) = (summed(x, &windows)?, n.w.scalar(I64, 1)?);
    for (axis, window) in (2..).zip(windows) {
        let ([low, high], size) = (window.pads, x.shape()[axis]);
        let (first, end) =
            if counts_pads { (Size::Fixed(0), low + size + high) } else { (low, low + size) };
        if !window.rounds_up && (counts_pads || (low == 0 && high == 0)) {
            count = count.mul(window.taps)?;
            continue;
        }
        let starts = n.w.iota(sums.shape()[axis])?.mul(window.stride)?;
        let taps_before = |place: Size| {
            starts
                .neg()?
                .add(place + window.dilation - 1)?
                .max(0)?
                .div(window.dilation)?
                .min(window.taps)
        };
        count = count.mul(taps_before(end)?.sub(taps_before(first)?)?.along(axis, x.rank())?)?;
    }
    sums.div(count.cast(x.element())?)
}

fn greatest<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (x, is_by_column) = (n.input(0)?, n.flag("storage_order", false)?);
    let windows = Window::of(n, x, None)?;
    let lowest: Number =
        if x.is_float() { f64::NEG_INFINITY.into() } else { x.element().range().0.into() };
    let seen = unfolded(x, &windows, lowest)?;
    let most = pooled(seen, windows.len(), Combiner::Max)?;
    if !n.wants(1) {
        return Ok(vec![most]);
    }
    let places = unfolded(n.w.iota(x.count())?.reshape(&x.shape())?, &windows, i64::MAX)?;
    let beside = most.reshape(&[most.shape(), vec![Size::Fixed(1); windows.len()]].concat())?;
    let candidates = seen.equal(beside)?.or(seen.is_nan()?)?.select(places, i64::MAX)?;
    let mut first = pooled(candidates, windows.len(), Combiner::Min)?;
    if is_by_column {
        let (mut rest, mut within) = (first, n.w.scalar(I64, 0)?);
        for &size in x.shape()[2..].iter().rev() {
            (within, rest) = (within.mul(size)?.add(rest.modulo(size)?)?, rest.div(size)?);
        }
        first = rest.mul(x.shape()[2..].iter().product::<Size>())?.add(within)?;
    }
    Ok(vec![most, first])
}
