//! Gathers and scatters. An index out of range fails the call.

use super::Rule::{self, One};
use super::{Node, Tensor};
use crate::builder::Combiner;
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::I64;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Gather" => One(|n| along_axis(n, Tensor::take)),
        "GatherElements" => One(|n| along_axis(n, Tensor::take_along_axis)),
        "GatherND" => One(gather_nd),
        "ReverseSequence" => One(reverse_sequence),
        "Scatter" | "ScatterElements" => One(scatter_elements),
        "ScatterND" => One(scatter_nd),
        "TensorScatter" => One(tensor_scatter),
        _ => return None,
    })
}

fn along_axis<'a>(
    n: &Node<'a>,
    take: fn(Tensor<'a>, Tensor<'a>, usize) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    let (x, axis) = (n.input(0)?, n.axis(n.input(0)?, 0)?);
    take(x, n.input(1)?.as_indices(x.shape()[axis])?, axis)
}

/// The indices along each axis of `x` from `first` on, which the last axis of `tuples` holds.
fn places<'a>(x: Tensor<'a>, tuples: Tensor<'a>, first: usize) -> Result<Vec<Tensor<'a>>> {
    let (last, count) = (tuples.axis(-1)?, tuples.fixed_size(-1)?);
    ensure!(
        count > 0 && first + count as usize <= x.rank(),
        "its indices do not fit {:?}",
        x.shape()
    );
    (0..count)
        .map(|own| tuples.pick(last, own)?.as_indices(x.shape()[first + own as usize]))
        .collect()
}

fn gather_nd<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, batch) = (n.input(0)?, n.int("batch_dims", 0)?);
    ensure!(batch >= 0, "its batch_dims is negative");
    x.take_nd(&places(x, n.input(1)?, batch as usize)?, batch as usize, batch as usize)
}

fn scatter<'a>(
    n: &Node<'a>,
    x: Tensor<'a>,
    axis: usize,
    indices: Tensor<'a>,
    updates: Tensor<'a>,
) -> Result<Tensor<'a>> {
    let combined = |x: Tensor<'a>, updates: Tensor<'a>, combiner| {
        x.wide()?.update(axis, indices, updates.wide()?, Some(combiner))
    };
    match n.choice("reduction", &["none", "add", "mul", "max", "min", "mean"])? {
        "none" if indices.is_distinct() => x.overwrite(axis, indices, updates),
        "none" => x.update(axis, indices, updates, None),
        "add" => combined(x, updates, Combiner::Add),
        "mul" => combined(x, updates, Combiner::Mul),
        "max" => combined(x, updates, Combiner::Max),
        "min" => combined(x, updates, Combiner::Min),
        _ => {
            let wide = |it: Tensor<'a>| if it.is_float() { it.wide() } else { it.cast(I64) };
            let ones = |it: Tensor<'a>| n.w.full(I64, &it.shape(), 1);
            let sums = combined(wide(x)?, wide(updates)?, Combiner::Add)?;
            let counts = combined(ones(x)?, ones(updates)?, Combiner::Add)?.cast(sums.element())?;
            if x.is_float() { sums } else { sums.sub(sums.modulo(counts)?)? }.div(counts)
        }
    }?
    .cast(x.element())
}

fn scatter_elements<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, axis) = (n.input(0)?, n.axis(n.input(0)?, 0)?);
    let mut indices = n.input(1)?.as_indices(x.shape()[axis])?;
    let mut updates =
        n.input(2)?.conformed(&indices.shape(), "its indices and updates differ in shape")?;
    ensure!(indices.rank() == x.rank(), "its indices must have the tensor's rank");
    // Along the other axes they may be fewer than the elements.
    for (own, (size, whole)) in indices.shape().into_iter().zip(x.shape()).enumerate() {
        if own != axis && !size.is_same_as(whole) {
            n.w.same(size.min(whole), size, "its indices are more than the tensor's elements")?;
            let widths = [Size::Fixed(0), whole - size];
            (indices, updates) = (indices.pad(own, widths, -1)?, updates.pad(own, widths, 0)?);
        }
    }
    scatter(n, x, axis, indices, updates)
}

fn scatter_nd<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, shape) = (n.input(0)?, n.input(0)?.shape());
    let places = places(x, n.input(1)?, 0)?;
    let mut flat = places[0].cast(I64)?;
    for (place, &size) in places.iter().zip(&shape).skip(1) {
        flat = flat.mul(size)?.add(place.cast(I64)?)?;
    }
    let wanted = [&flat.shape(), &shape[places.len()..]].concat();
    let updates = n.input(2)?.conformed(&wanted, "its updates do not fit its indices")?;
    let (rows, updates) = (x.flatten(0, places.len())?, updates.flatten(0, flat.rank())?);
    scatter(n, rows, 0, flat.flatten(0, flat.rank())?, updates)?.reshape(&shape)
}

/// The cache with `new` along `axis`, at `places`: a row for each sequence of the batch.
pub fn written<'a>(
    cache: Tensor<'a>,
    axis: usize,
    places: Tensor<'a>,
    new: Tensor<'a>,
) -> Result<Tensor<'a>> {
    let mut shape = vec![Size::Fixed(1); cache.rank()];
    [shape[0], shape[axis]] = places.dimensions()?;
    cache.overwrite(axis, places.reshape(&shape)?.broadcast(&new.shape())?, new)
}

fn tensor_scatter<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (cache, new, axis) = (n.input(0)?, n.input(1)?, n.axis(n.input(0)?, -2)?);
    ensure!(axis > 0, "its axis is that of the batch");
    let starts = n.optional(2).map_or_else(|| n.w.vector(I64, &[0]), Ok)?;
    let (room, count) = (cache.shape()[axis], new.size(axis as i64)?);
    n.w.same(count.min(room), count, "its update is longer than the cache")?;
    let mut places = starts.unsqueeze(1)?.add(n.w.iota(count)?)?;
    match n.choice("mode", &["linear", "circular"])? {
        "linear" => starts
            .greater_equal(0)?
            .and(starts.less_equal(room - count)?)?
            .assert("the update ends beyond the cache")?,
        _ => places = places.modulo(room)?,
    }
    written(cache, axis, places, new)
}

fn reverse_sequence<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let x = n.input(0)?;
    let [batch, time] = x.axes(&[n.int("batch_axis", 1)?, n.int("time_axis", 0)?])?[..] else {
        unreachable!("it has two")
    };
    let (lengths, places) =
        (n.input(1)?.along(batch, x.rank())?, n.w.iota(x.shape()[time])?.along(time, x.rank())?);
    lengths
        .greater_equal(0)?
        .and(lengths.less_equal(x.shape()[time])?)?
        .assert("a length is out of range")?;
    let source = places.less(lengths)?.select(lengths.sub(1)?.sub(places)?, places)?;
    x.take_along_axis(source.broadcast(&x.shape())?, time)
}
