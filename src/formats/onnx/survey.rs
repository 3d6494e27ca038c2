//! Lists all of a model's operators that have no rule, before any is translated.

use std::collections::{BTreeMap, HashSet};

use tosac_text::onnx::{Function, Graph, Node};

use super::graph::{Model, describe, domain};
use super::operators;
use crate::error::{Error, Result};

/// A real model has far fewer kinds of operator.
const MAX_LISTED: usize = 300;

pub fn check<'a>(model: &Model<'a>, graph: &'a Graph) -> Result<()> {
    let mut lacking: BTreeMap<[&str; 2], (usize, &Node)> = BTreeMap::new();
    let mut called: HashSet<*const Function> = HashSet::new();
    let mut waiting = vec![&graph.nodes];
    while let Some(nodes) = waiting.pop() {
        for node in nodes {
            let mut attributes = Vec::from_iter(&node.attributes);
            match model.callee(node) {
                Some(function) if called.insert(function) => {
                    waiting.push(&function.nodes);
                    attributes.extend(&function.defaults);
                }
                None if operators::rule(node).is_none() => {
                    lacking.entry([domain(&node.domain), &node.operator]).or_insert((0, node)).0 +=
                        1;
                }
                _ => {}
            }
            waiting.extend(attributes.iter().filter_map(|it| Some(&it.graph.as_ref()?.nodes)));
        }
    }
    let refusal = |([domain, name], (count, first)): ([&str; 2], (usize, &Node))| {
        let (dot, first) = (if domain.is_empty() { "" } else { "." }, describe(first));
        let why = operators::why_not(name).filter(|_| domain.is_empty());
        let why = why.map_or(String::new(), |why| format!("; {why}"));
        let nodes = if count == 1 { "1 node:".into() } else { format!("{count} nodes, such as") };
        Error::unsupported(format!("the operator {domain}{dot}{name} ({nodes} {first}){why}"))
    };
    Error::all(lacking.into_iter().take(MAX_LISTED).map(refusal).collect())
}
