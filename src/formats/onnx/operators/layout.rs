//! Operators that move elements by their places alone.

use itertools::{Itertools, izip};

use super::Rule::{self, Many, One};
use super::{Node, Tensor};
use crate::error::{Error, Result};
use crate::formats::onnx::tensor::ENDLESS;
use crate::graph::size::Size;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "CenterCropPad" => One(center_crop_pad),
        "Concat" => One(concat),
        "DepthToSpace" => One(depth_to_space),
        "Expand" => One(|n| n.input(0)?.broadcast(&n.input(1)?.sizes("shape")?)),
        "Flatten" => One(flatten),
        "Pad" => One(pad),
        "Reshape" => One(reshape),
        "Slice" => One(slice),
        "SpaceToDepth" => One(space_to_depth),
        "Split" => Many(split),
        "Squeeze" => One(squeeze),
        "Tile" => One(tile),
        "Transpose" => One(transpose),
        "Unsqueeze" => One(unsqueeze),
        _ => return None,
    })
}

fn needed<T>(given: Option<T>, name: &str) -> Result<T> {
    given.ok_or_else(|| Error::invalid(format!("it needs its {name}")))
}

/// Those that are given, or else the first `count`.
pub fn axes_or_first(x: Tensor, given: Option<Vec<i64>>, count: usize) -> Result<Vec<usize>> {
    x.axes(&given.unwrap_or_else(|| (0..count as i64).collect()))
}

fn concat<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let mut parts = n.inputs(0)?;
    let rank = needed(parts.iter().map(|it| it.rank()).max(), "inputs")?;
    // PyTorch joins an empty vector to a tensor of any rank.
    parts.retain(|it| it.rank() == rank || !it.is_empty());
    ensure!(n.has("axis"), "it needs an axis");
    n.w.concat(&parts, n.axis(parts[0], 0)?)
}

fn flatten<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, given) = (n.input(0)?, n.int("axis", 1)?);
    let axis = if given == x.rank() as i64 { x.rank() } else { x.axis(given)? };
    x.flatten(axis, x.rank())?.flatten(0, axis)
}

fn reshape<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, mut shape) = (n.input(0)?, n.input(1)?.sizes("shape")?);
    if !n.flag("allowzero", false)? {
        for (axis, size) in shape.iter_mut().enumerate().filter(|it| *it.1 == 0) {
            *size = x.size(axis as i64)?;
        }
    }
    n.w.check(&shape.iter().copied().filter(|size| *size != -1).collect_vec())?;
    if let Ok(open) = shape.iter().positions(|size| *size == -1).exactly_one() {
        let others = [&shape[..open], &shape[open + 1..]].concat();
        ensure!(!others.contains(&Size::Fixed(0)), "the -1 of {shape:?} has no one value");
        shape[open] = quotient(&x.shape(), &others);
    }
    x.reshape(&shape)
}

/// Of two shapes' counts. A size that is a sum, such as the past plus the length, cancels as a whole.
fn quotient(whole: &[Size], part: &[Size]) -> Size {
    let [count, by] = [whole, part].map(|it| it.iter().product::<Size>());
    let factored = |shape: &[Size]| shape.iter().map(|it| it.to_dimension()).product::<Size>();
    let by_factors = || Some(factored(whole).divided(factored(part))?.length().plain());
    count.divided(by).or_else(by_factors).unwrap_or_else(|| count.floor_div(by))
}

fn squeeze<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let x = n.input(0)?;
    let axes = match n.numbers(1, "axes")? {
        Some(axes) => x.axes(&axes)?,
        None if x.shape().iter().all(|it| it.is_fixed() || it.is_at_least(2)) => {
            x.shape().iter().positions(|size| *size == 1).collect()
        }
        None => unsupported!(
            "no axes for the dynamic shape {:?}, on which its rank would depend",
            x.shape()
        ),
    };
    axes.into_iter().sorted().rev().try_fold(x, Tensor::squeeze)
}

fn unsqueeze<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, axes) = (n.input(0)?, needed(n.numbers(1, "axes")?, "axes")?);
    let (rank, mut shape) = ((x.rank() + axes.len()) as i64, x.shape());
    let places =
        axes.iter().map(|&axis| if axis < 0 { axis + rank } else { axis }).sorted().collect_vec();
    let fits = places.iter().all_unique() && places.iter().all(|it| (0..rank).contains(it));
    ensure!(fits, "{axes:?} are not distinct axes of a tensor of rank {rank}");
    places.into_iter().for_each(|axis| shape.insert(axis as usize, Size::Fixed(1)));
    x.reshape(&shape)
}

fn transpose<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let x = n.input(0)?;
    x.transpose(&x.axes(&n.ints("perm")?.unwrap_or_else(|| (0..x.rank() as i64).rev().collect()))?)
}

fn tile<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut x, repeats) = (n.input(0)?, n.input(1)?.sizes("repeats")?);
    ensure!(repeats.len() == x.rank(), "it needs one of its repeats for each axis");
    for (axis, &times) in repeats.iter().enumerate().filter(|it| *it.1 != 1) {
        x = x.unsqueeze(axis)?.repeat(axis, times)?.flatten(axis, axis + 2)?;
    }
    Ok(x)
}

fn split<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (x, count) = (n.input(0)?, n.proto.outputs.len() as i64);
    let (axis, mut start) = (n.axis(x, 0)?, Size::Fixed(0));
    ensure!(count > 0 && n.int("num_outputs", count)? == count, "its number of outputs is wrong");
    let (whole, each) = (x.shape()[axis], x.shape()[axis].ceil_div(count));
    let even = || {
        (0..count).map(|part| if part + 1 < count { each } else { whole - each * part }).collect()
    };
    let sizes: Vec<Size> = n.sizes(1, "split")?.filter(|it| !it.is_empty()).unwrap_or_else(even);
    n.w.same(sizes.iter().sum(), whole, "its parts do not add up to the axis")?;
    let part = |size: Size| {
        start = start + size;
        x.slice(axis, start - size, size)
    };
    sizes.into_iter().map(part).collect()
}

fn slice<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let mut x = n.input(0)?;
    let (starts, ends) =
        (needed(n.sizes(1, "starts")?, "starts")?, needed(n.sizes(2, "ends")?, "ends")?);
    let axes = axes_or_first(x, n.numbers(3, "axes")?, starts.len())?;
    let steps = n.numbers(4, "steps")?.unwrap_or_else(|| vec![1; starts.len()]);
    ensure!(
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3],
        "its lists differ in length"
    );
    for (axis, start, end, step) in izip!(axes, starts, ends, steps) {
        ensure!(step != 0, "its step is 0");
        let whole = x.shape()[axis];
        // With `[-1:]` or `[1:]` a model counts on an element, and then its sizes are simple. A call
        // that has none is refused.
        let size = if start.is_fixed() && end.is_fixed() { whole.to_dimension() } else { whole };
        let [start, end] = [start, end].map(|place| from_start(place, size));
        let [first, last, unclamped] = match step {
            1.. => [start.max(0).min(size), end.max(0).min(size), end - start],
            _ => [
                size - 1 - start.max(0).min(size - 1),
                size - 1 - end.max(-1).min(size - 1),
                start - end,
            ],
        };
        let [first, count, unclamped] =
            [first, (last - first).max(0), unclamped].map(|it| it.plain().length());
        n.w.note_unclamped(count, unclamped);
        x = if step < 0 { x.reverse(axis)? } else { x };
        x = x
            .slice(axis, if count == 0 { count } else { first }, count)?
            .stepped(axis, step.saturating_abs().min(ENDLESS))?;
    }
    Ok(x)
}

/// A place that counts from the end if it is negative.
fn from_start(place: Size, size: Size) -> Size {
    match place {
        Size::Fixed(ENDLESS..) if !size.is_fixed() => size,
        Size::Fixed(place) if place <= -ENDLESS && !size.is_fixed() => Size::Fixed(-1),
        Size::Fixed(..0) => place + size,
        _ if place.is_at_least(0) => place,
        _ => place + size * (-place - 1).truth(),
    }
}

fn pad<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut x, pads) = (n.input(0)?, needed(n.sizes(1, "pads")?, "pads")?);
    let axes = axes_or_first(x, n.numbers(3, "axes")?, x.rank())?;
    ensure!(pads.len() == 2 * axes.len(), "it needs two of its pads for each axis");
    ensure!(pads.iter().all(|it| it.magnitude().1 < ENDLESS as u64), "its pads are out of range");
    let mode = n.choice("mode", &["constant", "reflect", "edge", "wrap"])?;
    let given = n.optional(2).filter(|it| !it.is_empty());
    let fill = given.map_or_else(|| n.w.scalar(x.element(), n.float("value", 0.0)?), Ok)?;
    for (&axis, &low, &high) in izip!(&axes, &pads, &pads[axes.len()..]) {
        if mode == "constant" {
            x = x.pad(axis, [low, high], fill)?;
            continue;
        }
        x = x.pad(axis, [low.min(0), high.min(0)], fill)?;
        let (size, low, high) = (x.shape()[axis], low.max(0), high.max(0));
        if low == 0 && high == 0 {
            continue;
        }
        let places = n.w.iota(low + size + high)?.sub(low)?;
        let source = match mode {
            "edge" => places.clamp(0, size - 1)?,
            "wrap" => places.modulo(size)?,
            _ => places.add(size - 1)?.modulo((size * 2 - 2).max(1))?.sub(size - 1)?.abs()?,
        };
        x = x.take(source, axis)?;
    }
    Ok(x)
}

fn center_crop_pad<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut x, shape) = (n.input(0)?, n.input(1)?.sizes("shape")?);
    let axes = axes_or_first(x, n.ints("axes")?, x.rank())?;
    ensure!(axes.len() == shape.len(), "its shape needs a size for each axis");
    for (axis, size) in axes.into_iter().zip(shape) {
        let more = size - x.shape()[axis];
        let low = more.max(0).floor_div(2) - (-more).max(0).floor_div(2);
        x = x.pad(axis, [low, more - low], 0)?;
    }
    Ok(x)
}

fn depth_to_space<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, block) = (n.input(0)?, Size::Fixed(n.count("blocksize")?));
    let [batch, depth, height, width] = x.dimensions()?;
    let channels = depth.floor_div(block * block);
    let blocks = match n.choice("mode", &["DCR", "CRD"])? {
        "DCR" => x
            .reshape(&[batch, block, block, channels, height, width])?
            .transpose(&[0, 3, 4, 1, 5, 2]),
        _ => x
            .reshape(&[batch, channels, block, block, height, width])?
            .transpose(&[0, 1, 4, 2, 5, 3]),
    };
    blocks?.reshape(&[batch, channels, height * block, width * block])
}

fn space_to_depth<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, block) = (n.input(0)?, Size::Fixed(n.count("blocksize")?));
    let [batch, channels, height, width] = x.dimensions()?;
    let (height, width) = (height.floor_div(block), width.floor_div(block));
    let order = if n.choice("mode", &["DCR", "CRD"])? == "DCR" {
        [0, 3, 5, 1, 2, 4]
    } else {
        [0, 1, 3, 5, 2, 4]
    };
    let blocks = x.reshape(&[batch, channels, height, block, width, block])?.transpose(&order)?;
    blocks.reshape(&[batch, channels * block * block, height, width])
}
