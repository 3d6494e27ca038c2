//! Activations. Each is computed in a wide type, and rounded once.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::Rule::{self, One};
use super::{Node, Tensor};
use crate::error::Result;
use crate::runtime::ElementType::F64;

/// Of the operand, alpha and beta.
pub type Formula = for<'a> fn(Tensor<'a>, f64, f64) -> Result<Tensor<'a>>;

/// With the defaults of as many of alpha and beta as it has.
pub fn activation(name: &str) -> Option<(Formula, &'static [f64])> {
    let plain = |formula: Formula| (formula, &[][..]);
    Some(match name {
        "Celu" => (|x, alpha, _| x.max(0)?.add(x.div(alpha)?.expm1()?.mul(alpha)?.min(0)?), &[1.0]),
        "Elu" => (|x, alpha, _| x.less(0)?.select(x.expm1()?.mul(alpha)?, x), &[1.0]),
        "HardSigmoid" => (|x, alpha, beta| x.mul(alpha)?.add(beta)?.clamp(0, 1), &[0.2, 0.5]),
        "HardSwish" => plain(|x, _, _| x.mul(x.div(6)?.add(0.5)?.clamp(0, 1)?)),
        "LeakyRelu" => (|x, alpha, _| x.less(0)?.select(x.mul(alpha)?, x), &[0.01]),
        "Mish" => plain(|x, _, _| x.mul(softplus(x)?.tanh()?)),
        "Relu" => plain(|x, _, _| x.max(0)),
        "Sigmoid" => plain(|x, _, _| x.sigmoid()),
        "Softplus" => plain(|x, _, _| softplus(x)),
        "Softsign" => plain(|x, _, _| x.div(x.abs()?.add(1)?)),
        "Swish" => (|x, alpha, _| swish(x, alpha), &[1.0]),
        "Tanh" => plain(|x, _, _| x.tanh()),
        "ThresholdedRelu" => (|x, alpha, _| x.greater(alpha)?.select(x, 0), &[1.0]),
        _ => return None,
    })
}

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        _ if activation(name).is_some() => One(listed),
        "GeGLU" => One(|n| widened(n, |x| approximated_gelu(n, x)?.mul(n.input(1)?.wide()?))),
        "Gelu" => One(|n| widened(n, |x| approximated_gelu(n, x))),
        "PRelu" => One(|n| widened(n, |x| x.less(0)?.select(x.mul(n.input(1)?.wide()?)?, x))),
        "Selu" => One(|n| widened(n, |x| selu(n, x))),
        "Shrink" => One(|n| widened(n, |x| shrink(n, x))),
        "SwiGLU" => {
            One(|n| widened(n, |x| swish(x, n.float("alpha", 1.0)?)?.mul(n.input(1)?.wide()?)))
        }
        "com.microsoft.BiasGelu" => One(|n| widened(n, |x| gelu(biased(x, n.optional(1))?))),
        "com.microsoft.FastGelu" => One(|n| widened(n, |x| tanh_gelu(biased(x, n.optional(1))?))),
        "com.microsoft.Gelu" => One(|n| widened(n, gelu)),
        "com.microsoft.QuickGelu" => One(|n| widened(n, |x| swish(x, n.float("alpha", 1.702)?))),
        _ => return None,
    })
}

/// `formula` of the first input in a wide type, in that input's own.
pub fn widened<'a>(
    n: &Node<'a>,
    formula: impl FnOnce(Tensor<'a>) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    let x = n.input(0)?;
    formula(x.wide()?)?.cast(x.element())
}

fn listed<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (formula, defaults) = activation(n.operator()).expect("the rule was chosen by this name");
    let given = |number: usize, name| defaults.get(number).map_or(Ok(0.0), |&it| n.float(name, it));
    widened(n, |x| formula(x, given(0, "alpha")?, given(1, "beta")?))
}

fn softplus(x: Tensor) -> Result<Tensor> {
    x.max(0)?.add(x.abs()?.neg()?.exp()?.log1p()?)
}

pub fn swish(x: Tensor, alpha: f64) -> Result<Tensor> {
    x.mul(if alpha == 1.0 { x } else { x.mul(alpha)? }.sigmoid()?)
}

pub fn biased<'a>(x: Tensor<'a>, bias: Option<Tensor<'a>>) -> Result<Tensor<'a>> {
    bias.map_or(Ok(x), |bias| x.add(bias.wide()?))
}

fn approximated_gelu<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    if n.choice("approximate", &["none", "tanh"])? == "none" { gelu(x) } else { tanh_gelu(x) }
}

fn gelu(x: Tensor) -> Result<Tensor> {
    x.mul(0.5)?.mul(x.mul(FRAC_1_SQRT_2)?.erf()?.add(1)?)
}

fn tanh_gelu(x: Tensor) -> Result<Tensor> {
    let inner = x.add(x.mul(x)?.mul(x)?.mul(0.044715)?)?.mul(FRAC_2_PI.sqrt())?;
    x.mul(0.5)?.mul(inner.tanh()?.add(1)?)
}

fn selu<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    let below = x.expm1()?.mul(n.float("alpha", 1.673_263_192)?)?;
    x.greater(0)?.select(x, below)?.mul(n.float("gamma", 1.050_701_022)?)
}

fn shrink<'a>(n: &Node<'a>, x: Tensor<'a>) -> Result<Tensor<'a>> {
    let (bias, limit) = (n.float("bias", 0.0)?, n.float("lambd", 0.5)?);
    let x = if x.is_float() { x } else { x.cast(F64)? };
    x.less(-limit)?.select(x.add(bias)?, x.greater(limit)?.select(x.sub(bias)?, 0)?)
}
