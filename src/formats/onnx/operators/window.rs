//! Where the windows of a convolution or pool lie.

use super::{Node, Tensor};
use crate::error::Result;
use crate::formats::onnx::tensor::Operand;
use crate::graph::size::Size;

/// Of one spatial axis.
#[derive(Clone, Copy)]
pub struct Window {
    pub taps: i64,
    pub stride: i64,
    pub dilation: i64,
    pub pads: [Size; 2],
    /// Whether a last window may reach past the padding.
    pub rounds_up: bool,
}

/// An attribute with `count` numbers that are at least `least`, which is also their default.
pub fn list(n: &Node, name: &str, count: usize, least: i64) -> Result<Vec<i64>> {
    let given = n.ints(name)?.filter(|it| !it.is_empty()).unwrap_or_else(|| vec![least; count]);
    let fits = given.len() == count && given.iter().all(|&it| it >= least);
    ensure!(fits, "its {name} must be {count} numbers of at least {least}");
    Ok(given)
}

/// The padding before and after, where the odd one goes after if `auto_pad` is `SAME_UPPER`.
pub fn halves(total: Size, auto_pad: &str) -> [Size; 2] {
    let less = total.floor_div(2);
    if auto_pad == "SAME_UPPER" { [less, total - less] } else { [total - less, less] }
}

pub fn auto_pad(n: &Node) -> Result<&'static str> {
    n.choice("auto_pad", &["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""])
}

impl Window {
    /// As the attributes say, but for `auto_pad`. A convolution has its weight's `taps`.
    pub fn given(n: &Node, x: Tensor, weight: Option<Tensor>) -> Result<Vec<Window>> {
        ensure!(x.rank() > 2, "its input needs a batch, channels and a spatial axis");
        let rank = x.rank() - 2;
        let taps = match weight {
            Some(weight) => {
                ensure!(weight.rank() == x.rank(), "its input and weight differ in rank");
                let taps: Vec<i64> = (2..x.rank() as i64)
                    .map(|axis| weight.fixed_size(axis))
                    .collect::<Result<_>>()?;
                let fits = taps.iter().all(|&it| (1..=i32::MAX.into()).contains(&it));
                ensure!(
                    fits && n.ints("kernel_shape")?.is_none_or(|it| it == taps),
                    "its kernel_shape is not the weight's"
                );
                taps
            }
            None => {
                ensure!(n.has("kernel_shape"), "it needs a kernel_shape");
                list(n, "kernel_shape", rank, 1)?
            }
        };
        let (strides, dilations) = (list(n, "strides", rank, 1)?, list(n, "dilations", rank, 1)?);
        let pads = list(n, "pads", 2 * rank, 0)?;
        let window = |axis: usize| Window {
            taps: taps[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            pads: [pads[axis], pads[rank + axis]].map(Size::Fixed),
            rounds_up: false,
        };
        Ok((0..rank).map(window).collect())
    }

    pub fn of(n: &Node, x: Tensor, weight: Option<Tensor>) -> Result<Vec<Window>> {
        let (mut windows, auto_pad) = (Window::given(n, x, weight)?, auto_pad(n)?);
        let rounds_up = weight.is_none() && n.flag("ceil_mode", false)?;
        for (window, &size) in windows.iter_mut().zip(&x.shape()[2..]) {
            let reach = (size.ceil_div(window.stride) - 1) * window.stride + window.span();
            match auto_pad {
                "SAME_UPPER" | "SAME_LOWER" => {
                    window.pads = halves((reach - size).max(0), auto_pad)
                }
                "VALID" => window.pads = [Size::Fixed(0); 2],
                _ => window.rounds_up = rounds_up && window.stride > 1,
            }
        }
        Ok(windows)
    }

    pub fn span(self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }
}

/// `[batch, channels, places..., taps...]`.
pub fn unfolded<'a>(
    mut x: Tensor<'a>,
    windows: &[Window],
    fill: impl Operand<'a>,
) -> Result<Tensor<'a>> {
    let shape = x.shape();
    for (axis, window) in (2..).zip(windows) {
        let beyond = if window.rounds_up { window.stride - 1 } else { 0 };
        x = x.pad(axis, [window.pads[0], window.pads[1] + beyond], fill)?;
    }
    for (axis, window) in (2..).zip(windows) {
        x = x.windows(axis, window.taps, window.stride, window.dilation)?;
        if window.rounds_up {
            // None starts in the padding after the input.
            x = x.slice(
                axis,
                0,
                x.shape()[axis].min((shape[axis] + window.pads[0]).ceil_div(window.stride)),
            )?;
        }
    }
    Ok(x)
}
