//! What ONNX Runtime's quantizers write in place of an operator between its `DequantizeLinear`s and its
//! `QuantizeLinear`.

use super::Rule::{self, One};
use super::activations::biased;
use super::quantized::{by_range, centred, of_rows, rounded};
use super::{Node, Tensor};
use crate::error::Result;
use crate::runtime::ElementType::F32;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name.strip_prefix("com.microsoft.")? {
        "DynamicQuantizeMatMul" => One(|n| {
            let [x, scale, zero] = by_range(n.input(0)?)?;
            let sums = x.wide()?.sub(zero.wide()?)?.matmul(centred(n, [1, 3], Ok)?)?;
            biased(sums.cast(F32)?.mul(scale.mul(n.input(2)?)?)?, n.optional(4))
        }),
        "MatMulIntegerToFloat" => One(|n| {
            let [a, b] = [0, 1].map(|side| centred(n, [side, 4 + side], Ok));
            let scale = n.input(2)?.wide()?.mul(n.input(3)?.wide()?)?;
            let y = biased(a?.matmul(b?)?.cast(F32)?.mul(scale)?, n.optional(6))?;
            y.cast(n.input(2)?.element())
        }),
        "QGemm" => One(gemm),
        "QLinearAdd" => One(|n| quantized(n, real(n, 0)?.add(real(n, 3)?)?, 6)),
        "QLinearConcat" => One(|n| {
            let parts = (2..n.proto.inputs.len()).step_by(3).map(|first| real(n, first));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            quantized(n, n.w.concat(&parts, n.axis(n.input(2)?, 0)?)?, 0)
        }),
        "QLinearGlobalAveragePool" => One(|n| {
            let (x, is_last) = (real(n, 0)?, usize::from(n.flag("channels_last", false)?));
            let axes = Vec::from_iter(2 - is_last..x.rank().saturating_sub(is_last));
            quantized(n, x.mean(&axes)?, 3)
        }),
        "QLinearLeakyRelu" => One(|n| {
            let x = real(n, 0)?;
            quantized(n, x.less(0)?.select(x.mul(n.float("alpha", 0.01)?)?, x)?, 3)
        }),
        "QLinearMul" => One(|n| quantized(n, real(n, 0)?.mul(real(n, 3)?)?, 6)),
        "QLinearSigmoid" => One(|n| quantized(n, real(n, 0)?.sigmoid()?, 3)),
        _ => return None,
    })
}

/// Of the inputs from `first` on: a tensor, its scale and its zero point.
fn real<'a>(n: &Node<'a>, first: usize) -> Result<Tensor<'a>> {
    centred(n, [first, first + 2], |it| it.reshape(&[]))?
        .cast(F32)?
        .mul(n.input(first + 1)?.reshape(&[])?)
}

/// By the inputs from `first` on: a scale and a zero point.
fn quantized<'a>(n: &Node<'a>, x: Tensor<'a>, first: usize) -> Result<Tensor<'a>> {
    let zero = n.optional(first + 1).map_or_else(|| n.w.scalar(n.input(0)?.element(), 0), Ok)?;
    rounded(x.div(n.input(first)?.reshape(&[])?)?, zero.reshape(&[])?, false)
}

fn gemm<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let side = |first: usize, name: &str| {
        // A zero point for each column goes by the turned operand's.
        match n.flag(name, false)? {
            true => centred(n, [first, first + 2], of_rows)?.turned(),
            false => centred(n, [first, first + 2], Ok),
        }
    };
    let sums = biased(side(0, "transA")?.matmul(side(3, "transB")?)?, n.optional(6))?;
    let y = sums.cast(F32)?.mul(n.input(1)?.mul(n.input(4)?)?.mul(n.float("alpha", 1.0)?)?)?;
    if n.optional(7).is_some() { quantized(n, y, 7) } else { Ok(y) }
}
