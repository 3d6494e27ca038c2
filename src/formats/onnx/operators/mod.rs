//! A rule for each operator, written from ONNX's text, or from ONNX Runtime's for its own domain.

mod activations;
mod attention;
mod control;
mod convolutions;
mod elementwise;
mod fused_attention;
mod fused_quantized;
mod indexing;
mod layout;
mod losses;
mod making;
mod norms;
mod pools;
mod products;
mod quantized;
mod recurrent;
mod reductions;
mod sampling;
mod window;

use tosac_text::onnx as proto;

use super::graph::domain;
use super::node::Node;
use super::tensor::Tensor;
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum Rule {
    One(for<'a> fn(&Node<'a>) -> Result<Tensor<'a>>),
    /// It may give fewer or more outputs than the node wants.
    Many(for<'a> fn(&Node<'a>) -> Result<Vec<Tensor<'a>>>),
}

/// Each takes an operator's name, which outside ONNX's own domain starts with the domain.
const TABLES: [fn(&str) -> Option<Rule>; 18] = [
    activations::rule,
    attention::rule,
    control::rule,
    convolutions::rule,
    elementwise::rule,
    fused_attention::rule,
    fused_quantized::rule,
    indexing::rule,
    layout::rule,
    losses::rule,
    making::rule,
    norms::rule,
    pools::rule,
    products::rule,
    quantized::rule,
    recurrent::rule,
    reductions::rule,
    sampling::rule,
];

pub fn rule(node: &proto::Node) -> Option<Rule> {
    let name = match domain(&node.domain) {
        _ if node.operator.contains('.') => return None,
        "" => node.operator.clone(),
        domain => format!("{domain}.{}", node.operator),
    };
    TABLES.iter().find_map(|table| table(&name))
}

/// Of ONNX's own operators that have no rule for a reason.
pub fn why_not(name: &str) -> Option<&'static str> {
    Some(match name {
        "Compress" | "NonMaxSuppression" | "NonZero" | "Unique" => {
            "its result's shape depends on values"
        }
        "Bernoulli" | "Multinomial" => "it draws random numbers",
        _ if name.starts_with("Random") => "it draws random numbers",
        _ if name.contains("Sequence") || name.starts_with("Optional") => "only tensors compile",
        _ => return None,
    })
}
