//! Losses of classification.

use super::Rule::{self, Many, One};
use super::reductions::log_softmax;
use super::{Node, Tensor};
use crate::error::Result;
use crate::runtime::ElementType::I64;

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "NegativeLogLikelihoodLoss" => One(|n| likelihood(n, n.input(0)?.wide()?)),
        "SoftmaxCrossEntropyLoss" => Many(|n| {
            let x = n.input(0)?;
            let logs = log_softmax(x.wide()?, x.axis(1)?)?;
            Ok(vec![likelihood(n, logs)?, logs.cast(x.element())?])
        }),
        _ => return None,
    })
}

fn likelihood<'a>(n: &Node<'a>, logs: Tensor<'a>) -> Result<Tensor<'a>> {
    let labels = n.input(1)?.cast(I64)?;
    let counts = labels.equal(n.long("ignore_index")?.unwrap_or(i64::MIN))?.not()?;
    let labels = counts.select(labels, 0)?.as_indices(logs.size(1)?)?;
    let weights = match n.optional(2) {
        Some(weights) => counts.select(weights.wide()?.take(labels, 0)?, 0)?,
        None => counts.cast(logs.element())?,
    };
    let picked = logs.take_along_axis(labels.unsqueeze(1)?, 1)?.squeeze(1)?;
    let (losses, all) =
        (counts.select(picked.neg()?.mul(weights)?, 0)?, Vec::from_iter(0..labels.rank()));
    match n.choice("reduction", &["mean", "sum", "none"])? {
        "mean" => losses.sum(&all)?.div(weights.sum(&all)?)?.without(&all)?,
        "sum" => losses.sum(&all)?.without(&all)?,
        _ => losses,
    }
    .cast(n.input(0)?.element())
}
