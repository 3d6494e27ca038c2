//! Convolutions, of any rank and with groups.

use super::Rule::{self, Many, One};
use super::activations::{swish, widened};
use super::window::{Window, auto_pad, halves, list, unfolded};
use super::{Node, Tensor};
use crate::builder::Conv;
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::F32;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "CausalConvWithState" => Many(causal),
        "Conv" => {
            One(|n| widened(n, |_| biased(convolve(n, n.input(0)?, n.input(1)?)?, n.optional(2))))
        }
        "ConvTranspose" => One(|n| widened(n, |_| biased(transposed(n)?, n.optional(2)))),
        _ => return None,
    })
}

pub fn biased<'a>(y: Tensor<'a>, bias: Option<Tensor<'a>>) -> Result<Tensor<'a>> {
    bias.map_or(Ok(y), |bias| y.add(bias.wide()?.along(1, y.rank())?))
}

fn groups(n: &Node) -> Result<Size> {
    Ok(if n.has("group") { n.count("group")? } else { 1 }.into())
}

/// With the node's attributes, in a wide type.
pub fn convolve<'a>(n: &Node<'a>, x: Tensor<'a>, weight: Tensor<'a>) -> Result<Tensor<'a>> {
    forward(x, weight, &Window::of(n, x, Some(weight))?, groups(n)?)
}

fn forward<'a>(
    x: Tensor<'a>,
    weight: Tensor<'a>,
    windows: &[Window],
    groups: Size,
) -> Result<Tensor<'a>> {
    x.w.same(x.size(1)?, weight.size(1)? * groups, "its input and weight differ in channels")?;
    let letters = |first: char| (first..).take(windows.len()).collect::<String>();
    let (places, taps) = (letters('一'), letters('亀'));
    let operands = [unfolded(x, windows, 0)?.unflatten(1, groups)?, weight.unflatten(0, groups)?];
    x.w.einsum(&format!("ngc{places}{taps},goc{taps}->ngo{places}"), &operands)?.flatten(1, 3)
}

fn transposed<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut x, mut weight, groups) = (n.input(0)?, n.input(1)?, groups(n)?);
    let (mut windows, auto_pad) = (Window::given(n, x, Some(weight))?, auto_pad(n)?);
    let (rank, added) = (windows.len(), list(n, "output_padding", windows.len(), 0)?);
    let wanted = n.ints("output_shape")?.filter(|it| !it.is_empty());
    ensure!(wanted.as_ref().is_none_or(|it| it.len() >= rank), "its output_shape is too short");
    // From here on the pads are what is cut off the result in which every tap has a place.
    for (axis, (window, &size)) in windows.iter_mut().zip(&x.shape()[2..]).enumerate() {
        let whole = (size - 1) * window.stride + window.span() + added[axis];
        let own = wanted.as_ref().map(|all| Size::Fixed(all[all.len() - rank + axis]));
        if let Some(own) = own.or(auto_pad.starts_with("SAME").then(|| size * window.stride)) {
            let [low, _] = halves((whole - own).max(0), auto_pad);
            window.pads = [low, whole - own - low];
        }
        window.pads[1] = window.pads[1] - added[axis];
    }
    let is_plain = |it: &Window| {
        it.dilation == 1 && it.pads.iter().all(|pad| pad.is_fixed() && pad.fixed() < it.taps)
    };
    if groups == 1
        && rank <= 2
        && windows.iter().all(is_plain)
        && x.wide()?.element() == F32
        && !x.is_empty()
    {
        return without_gaps(x.wide()?, weight.wide()?, &windows);
    }
    for (axis, window) in (2..).zip(&mut windows) {
        let (zero, gap) = (Size::Fixed(0), window.stride - 1);
        x = x.unsqueeze(axis + 1)?.pad(axis + 1, [zero, gap.into()], 0)?.flatten(axis, axis + 2)?;
        let [low, high] = window.pads.map(|cut| -cut + (window.span() - 1));
        *window = Window { pads: [low, high - gap], stride: 1, ..*window };
        weight = weight.reverse(axis)?;
    }
    forward(x, weight.unflatten(0, groups)?.move_axis(1, 2)?.flatten(0, 2)?, &windows, groups)
}

/// TOSA's own operation, which multiplies no zeros between the elements.
fn without_gaps<'a>(x: Tensor<'a>, weight: Tensor<'a>, windows: &[Window]) -> Result<Tensor<'a>> {
    if let [window] = *windows {
        let single = Window { taps: 1, stride: 1, pads: [Size::Fixed(0); 2], ..window };
        return without_gaps(x.unsqueeze(2)?, weight.unsqueeze(2)?, &[single, window])?.squeeze(2);
    }
    let size = |axis: usize| {
        let Window { taps, stride, pads, .. } = windows[axis];
        (x.shape()[2 + axis] - 1) * stride + taps - pads[0] - pads[1]
    };
    let pads: Vec<i64> = windows.iter().flat_map(|it| it.pads.map(|cut| -cut.fixed())).collect();
    let options = Conv::new().pad(&pads).stride(&[windows[0].stride, windows[1].stride]);
    let operands =
        [x.transpose(&[0, 2, 3, 1])?, weight.transpose(&[1, 2, 3, 0])?, x.w.vector(F32, &[0])?];
    let y = x.w.made(F32, vec![x.size(0)?, size(0), size(1), weight.size(1)?], || {
        let [x, weight, bias] = operands.map(Tensor::value);
        operands[0].w.b.transpose_conv2d(x?, weight?, bias?, &options)
    })?;
    y.transpose(&[0, 3, 1, 2])
}

fn causal<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (x, weight) = (n.input(0)?, n.input(1)?);
    let ([batch, channels, length], _) = (x.dimensions()?, weight.dimensions::<3>()?);
    let (taps, dilation) = (weight.fixed_size(2)?, n.int("dilation", 1)?);
    ensure!(
        (1..=i32::MAX.into()).contains(&taps) && dilation > 0,
        "its kernel or dilation is out of range"
    );
    let window = Window { taps, stride: 1, dilation, pads: [Size::Fixed(0); 2], rounds_up: false };
    let kept = [batch, channels, Size::Fixed(window.span() - 1)];
    let past = n.optional(3).map_or_else(|| n.w.full(x.element(), &kept, 0), Ok)?;
    let all = n.w.concat(&[past.conformed(&kept, "its past_state has the wrong shape")?, x], 2)?;
    let y = biased(forward(all, weight, &[window], channels)?, n.optional(2))?;
    let y = if n.choice("activation", &["none", "silu", "swish"])? == "none" {
        y
    } else {
        swish(y, 1.0)?
    };
    Ok(vec![y.cast(x.element())?, all.slice(2, length, kept[2])?])
}
