//! What ONNX Runtime's quantizers write in place of an operator between its `DequantizeLinear`s and its
//! `QuantizeLinear`.

use super::Rule::{self, One};
use super::quantized::{by_range, rounded};
use super::{Node, Tensor};
use crate::error::Result;
use crate::runtime::ElementType::F32;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name.strip_prefix("com.microsoft.")? {
        "DynamicQuantizeMatMul" => One(|n| {
            let [x, scale, zero] = by_range(n.input(0)?)?;
            let sums = less(x, Some(zero))?.matmul(less(n.input(1)?, n.optional(3))?)?;
            biased(sums.cast(F32)?.mul(scale.mul(n.input(2)?)?)?, n.optional(4))
        }),
        "MatMulIntegerToFloat" => One(|n| {
            let [a, b] = [0, 1].map(|side| less(n.input(side)?, n.optional(4 + side)));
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

fn less<'a>(x: Tensor<'a>, zero: Option<Tensor<'a>>) -> Result<Tensor<'a>> {
    zero.map_or(x.wide(), |zero| x.wide()?.sub(zero.wide()?))
}

fn biased<'a>(x: Tensor<'a>, bias: Option<Tensor<'a>>) -> Result<Tensor<'a>> {
    bias.map_or(Ok(x), |bias| x.add(bias.wide()?))
}

/// Of the inputs from `first` on: a tensor, its scale and its zero point.
fn real<'a>(n: &Node<'a>, first: usize) -> Result<Tensor<'a>> {
    let zero = n.optional(first + 2).map(|it| it.reshape(&[])).transpose()?;
    less(n.input(first)?, zero)?.cast(F32)?.mul(n.input(first + 1)?.reshape(&[])?)
}

/// By the inputs from `first` on: a scale and a zero point.
fn quantized<'a>(n: &Node<'a>, x: Tensor<'a>, first: usize) -> Result<Tensor<'a>> {
    let zero = n.optional(first + 1).map_or_else(|| n.w.scalar(n.input(0)?.element(), 0), Ok)?;
    rounded(x.div(n.input(first)?.reshape(&[])?)?, zero.reshape(&[])?, false)
}

fn gemm<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let side = |first: usize, name: &str| {
        let x = n.input(first)?;
        less(if n.flag(name, false)? { x.turned()? } else { x }, n.optional(first + 2))
    };
    let sums = biased(side(0, "transA")?.matmul(side(3, "transB")?)?, n.optional(6))?;
    let y = sums.cast(F32)?.mul(n.input(1)?.mul(n.input(4)?)?.mul(n.float("alpha", 1.0)?)?)?;
    if n.optional(7).is_some() { quantized(n, y, 7) } else { Ok(y) }
}
