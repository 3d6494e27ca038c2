//! Normalizations. Their statistics are in f32, or in f64 for f64.

use super::Rule::{self, Many, One};
use super::activations::widened;
use super::elementwise::power;
use super::{Node, Tensor};
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::{F32, F64};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "BatchNormalization" => Many(batch),
        "GroupNormalization" => {
            One(|n| widened(n, |x| grouped(n, x, n.count("num_groups")?.into())))
        }
        "InstanceNormalization" => One(|n| widened(n, |x| grouped(n, x, x.size(1)?))),
        "LRN" => One(|n| widened(n, |x| local_response(n, x))),
        "LayerNormalization" => Many(layer),
        "LpNormalization" => One(|n| widened(n, |x| unit_length(n, x))),
        "MeanVarianceNormalization" => One(|n| widened(n, |x| standardized(n, x))),
        // ONNX Runtime put the second in ONNX's own domain.
        "RMSNormalization" | "SimplifiedLayerNormalization" => Many(root_mean_square),
        "com.microsoft.SkipLayerNormalization" => Many(|n| skip(n, true)),
        "com.microsoft.SkipSimplifiedLayerNormalization" => Many(|n| skip(n, false)),
        _ => return None,
    })
}

/// The mean, what is left of `x`, and the variance.
fn moments<'a>(x: Tensor<'a>, axes: &[usize]) -> Result<[Tensor<'a>; 3]> {
    let mean = x.mean(axes)?;
    let centred = x.sub(mean)?;
    Ok([mean, centred, centred.mul(centred)?.mean(axes)?])
}

/// One over the root mean square.
pub fn inverse_size<'a>(x: Tensor<'a>, axes: &[usize], epsilon: f64) -> Result<Tensor<'a>> {
    x.mul(x)?.mean(axes)?.add(epsilon)?.rsqrt()
}

fn affine<'a>(x: Tensor<'a>, scale: Tensor<'a>, bias: Option<Tensor<'a>>) -> Result<Tensor<'a>> {
    let scaled = x.mul(scale.cast(x.element())?)?;
    bias.map_or(Ok(scaled), |bias| scaled.add(bias.cast(x.element())?))
}

/// The first input in the type of the statistics, and the axes that they are over.
fn stashed<'a>(n: &Node<'a>) -> Result<(Tensor<'a>, Vec<usize>)> {
    let x = if n.element("stash_type")? == Some(F64) {
        n.input(0)?.cast(F64)
    } else {
        n.input(0)?.wide()
    }?;
    Ok((x, (n.axis(x, -1)?..x.rank()).collect()))
}

fn layer<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let ((x, axes), kept) = (stashed(n)?, n.element("stash_type")?.unwrap_or(F32));
    let [mean, centred, variance] = moments(x, &axes)?;
    let inverse = variance.add(n.float("epsilon", 1e-5)?)?.rsqrt()?;
    let y = affine(centred.mul(inverse)?, n.input(1)?, n.optional(2))?;
    Ok(vec![y.cast(n.input(0)?.element())?, mean.cast(kept)?, inverse.cast(kept)?])
}

fn root_mean_square<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let ((x, axes), scale) = (stashed(n)?, n.input(1)?);
    let inverse = inverse_size(x, &axes, n.float("epsilon", 1e-5)?)?;
    Ok(vec![affine(x.mul(inverse)?, scale, None)?.cast(scale.element())?, inverse.cast(F32)?])
}

/// Of a residual sum, which is its last output.
fn skip<'a>(n: &Node<'a>, centres: bool) -> Result<Vec<Tensor<'a>>> {
    let (element, mut sum) = (n.input(0)?.element(), n.input(0)?.wide()?.add(n.input(1)?.wide()?)?);
    let (shift, bias) =
        if centres { (n.optional(3), n.optional(4)) } else { (None, n.optional(3)) };
    if let Some(bias) = bias {
        sum = sum.add(bias.wide()?)?;
    }
    // Rounded, the sum is stored once and serves both outputs.
    let sum = if n.wants(3) { sum.cast(element)? } else { sum };
    let (x, axes) = (sum.wide()?, [sum.axis(-1)?]);
    let mean =
        if centres { x.mean(&axes)? } else { n.w.full(x.element(), &x.mean(&axes)?.shape(), 0)? };
    let centred = if centres { x.sub(mean)? } else { x };
    let inverse = inverse_size(centred, &axes, n.float("epsilon", 1e-12)?)?;
    let y = affine(centred.mul(inverse)?, n.input(2)?, shift)?;
    Ok(vec![y.cast(element)?, mean.cast(F32)?, inverse.cast(F32)?, sum])
}

fn batch<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (given, momentum) = (n.input(0)?, n.float("momentum", 0.9)?);
    let x = if given.rank() == 1 { given.unsqueeze(1)? } else { given }.wide()?;
    if !n.flag("spatial", true)? {
        unsupported!("statistics for each place")
    }
    let channelwise = |number| n.input(number)?.cast(x.element())?.along(1, x.rank());
    let (mut mean, mut variance, mut running) = (channelwise(3)?, channelwise(4)?, Vec::new());
    if n.flag("training_mode", false)? {
        [mean, _, variance] = moments(x, &Vec::from_iter((0..x.rank()).filter(|&axis| axis != 1)))?;
        for (number, own) in [(3, mean), (4, variance)] {
            let mixed = channelwise(number)?.mul(momentum)?.add(own.mul(1.0 - momentum)?)?;
            running.push(mixed.flatten(0, x.rank())?.cast(n.input(number)?.element())?);
        }
    }
    let inverse = variance.add(n.float("epsilon", 1e-5)?)?.rsqrt()?;
    let y = affine(x.sub(mean)?.mul(inverse)?, channelwise(1)?, Some(channelwise(2)?))?;
    Ok([vec![y.cast(given.element())?.reshape(&given.shape())?], running].concat())
}

fn grouped<'a>(n: &Node<'a>, x: Tensor<'a>, groups: Size) -> Result<Tensor<'a>> {
    n.ignore(&["stash_type"]);
    let parts = x.unflatten(1, groups)?;
    let [_, centred, variance] = moments(parts.flatten(2, parts.rank())?, &[2])?;
    let y = centred.mul(variance.add(n.float("epsilon", 1e-5)?)?.rsqrt()?)?;
    // Before opset 21 a group has one scale.
    let y = if n.opset() < 21 && n.operator() == "GroupNormalization" {
        y
    } else {
        y.reshape(&x.shape())?
    };
    let [scale, bias] = [1, 2].map(|number| n.input(number)?.along(1, y.rank()));
    affine(y, scale?, Some(bias?))?.reshape(&x.shape())
}

fn local_response<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    let size = n.count("size")?;
    let near =
        x.mul(x)?.pad(1, [(size - 1) / 2, size / 2].map(Size::Fixed), 0)?.windows(1, size, 1, 1)?;
    let sums = near.sum(&[x.rank()])?.squeeze(x.rank())?;
    let base = sums.mul(n.float("alpha", 1e-4)? / size as f64)?.add(n.float("bias", 1.0)?)?;
    x.div(power(base, n.w.scalar(x.element(), n.float("beta", 0.75)?)?)?)
}

fn unit_length<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    let axes = [n.axis(x, -1)?];
    let length = match n.int("p", 2)? {
        1 => x.abs()?.sum(&axes)?,
        2 => x.mul(x)?.sum(&axes)?.sqrt()?,
        p => unsupported!("the order {p}"),
    };
    length.equal(0)?.not()?.select(x.div(length)?, 0)
}

fn standardized<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    let axes = x.axes(&n.ints("axes")?.unwrap_or_else(|| vec![0, 2, 3]))?;
    let [_, centred, variance] =
        moments(x, &if axes.is_empty() { (0..x.rank()).collect() } else { axes })?;
    centred.div(variance.sqrt()?.add(n.float("epsilon", 1e-9)?)?)
}
