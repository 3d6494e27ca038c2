//! Walks graphs and functions, and keeps what their names stand for.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use tosac_text::limits::{MAX_CALL_DEPTH, MAX_OPERATIONS};
use tosac_text::onnx::{self as proto, Attribute, Function, Graph, Opset, ValueInfo};

use super::node::Node;
use super::tensor::{Tensor, Writer};
use super::{about, data, operators};
use crate::error::{Error, Result};
use crate::source::Source;

/// A later one may give an operator another meaning.
const LATEST_OPSET: i64 = 29;

pub struct Model<'a> {
    file: &'a proto::Model,
    source: &'a Source,
    pub writer: &'a Writer,
    functions: HashMap<[&'a str; 3], &'a Function>,
    /// How many nodes have been translated. Functions may double that with each level.
    visited: Cell<usize>,
}

impl<'a> Model<'a> {
    pub fn new(file: &'a proto::Model, source: &'a Source, writer: &'a Writer) -> Self {
        let keyed = |it: &'a Function| ([domain(&it.domain), &it.name, &it.overload], it);
        let functions = file.functions.iter().map(keyed).collect();
        Model { file, source, writer, functions, visited: Cell::new(0) }
    }

    /// The model's own function that a node calls.
    pub fn callee(&self, node: &'a proto::Node) -> Option<&'a Function> {
        self.functions.get(&[domain(&node.domain), &node.operator, &node.overload]).copied()
    }
}

/// ONNX's own has two names.
pub fn domain(name: &str) -> &str {
    if name == "ai.onnx" { "" } else { name }
}

/// Such as `Conv "stem/conv"`. A node with no name goes by its first output.
pub fn describe(node: &proto::Node) -> String {
    let name = [&node.name].into_iter().chain(&node.outputs).find(|name| !name.is_empty());
    format!("{:.100} {:?}", node.operator, format!("{:.200}", name.map_or("", String::as_str)))
}

/// A graph's names. It sees those of the graphs around it, up to the model's or a function's.
pub struct Scope<'a> {
    pub model: &'a Model<'a>,
    pub opset: i64,
    /// `None` stands for an input that a function's caller left out.
    values: RefCell<HashMap<&'a str, Option<Tensor<'a>>>>,
    outer: Option<Rc<Scope<'a>>>,
    /// Of the call that this is in.
    attributes: Rc<HashMap<&'a str, &'a Attribute>>,
    outputs: Cell<&'a [ValueInfo]>,
    depth: usize,
}

impl<'a> Scope<'a> {
    pub fn of_model(model: &'a Model<'a>) -> Result<Rc<Self>> {
        // A model of nothing but other domains' operators need not name ONNX's.
        let opset = opset(&model.file.opsets)?.unwrap_or(LATEST_OPSET);
        let (values, attributes, outputs) = Default::default();
        Ok(Rc::new(Scope { model, opset, values, outer: None, attributes, outputs, depth: 0 }))
    }

    fn inner(self: &Rc<Self>) -> Result<Self> {
        if self.depth >= MAX_CALL_DEPTH {
            let message = format!("functions and graphs are nested over {MAX_CALL_DEPTH} deep");
            return Err(Error::over_limit(message));
        }
        let (outer, attributes, depth) =
            (Some(self.clone()), self.attributes.clone(), self.depth + 1);
        let (values, outputs) = Default::default();
        Ok(Scope {
            model: self.model,
            opset: self.opset,
            values,
            outer,
            attributes,
            outputs,
            depth,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.borrow().contains_key(name)
    }

    pub fn define(&self, name: &'a str, tensor: Option<Tensor<'a>>) -> Result<()> {
        let is_new = name.is_empty() || self.values.borrow_mut().insert(name, tensor).is_none();
        ensure!(is_new, "the value {name:?} is defined twice");
        Ok(())
    }

    fn find(&self, name: &str) -> Result<Option<Tensor<'a>>> {
        match (self.values.borrow().get(name), &self.outer) {
            _ if name.is_empty() => Ok(None),
            (Some(&found), _) => Ok(found),
            (None, Some(outer)) => outer.find(name),
            (None, None) => {
                Err(Error::invalid(format!("the value {name:?} is not defined before its use")))
            }
        }
    }

    pub fn constant(&self, given: &proto::Tensor) -> Result<Tensor<'a>> {
        let tensor = self.model.writer.constant(data::tensor(given, self.model.source)?);
        Ok(if given.element == data::UINT4 { tensor.as_uint4() } else { tensor })
    }

    pub fn define_initializers(&self, graph: &'a Graph) -> Result<()> {
        if !graph.sparse_initializers.is_empty() {
            unsupported!("a sparse initializer")
        }
        graph.initializers.iter().try_for_each(|it| {
            let located = |error| about(&format!("the initializer {:?}", it.name), error);
            self.define(&it.name, Some(self.constant(it).map_err(located)?))
        })
    }

    /// The size along `axis` that the graph declares for one of its outputs.
    pub fn declared_size(&self, name: &str, axis: usize) -> Option<i64> {
        let output = self.outputs.get().iter().find(|it| it.name == name)?;
        output.ty.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dimensions.get(axis)?.size
    }

    pub fn run(
        self: &Rc<Self>,
        nodes: &'a [proto::Node],
        outputs: &'a [ValueInfo],
    ) -> Result<Vec<Tensor<'a>>> {
        self.outputs.set(outputs);
        self.run_nodes(nodes)?;
        let missing = || Error::invalid("a graph's output has no value");
        outputs.iter().map(|it| self.find(&it.name)?.ok_or_else(missing)).collect()
    }

    /// The outputs of a branch or of a loop's body.
    pub fn run_inner(
        self: &Rc<Self>,
        graph: &'a Graph,
        inputs: &[Tensor<'a>],
    ) -> Result<Vec<Tensor<'a>>> {
        let (scope, count) = (Rc::new(self.inner()?), graph.inputs.len());
        ensure!(count == inputs.len(), "its graph takes {count} inputs, not {}", inputs.len());
        graph
            .inputs
            .iter()
            .zip(inputs)
            .try_for_each(|(own, &it)| scope.define(&own.name, Some(it)))?;
        scope.define_initializers(graph)?;
        scope.run(&graph.nodes, &graph.outputs)
    }

    fn run_nodes(self: &Rc<Self>, nodes: &'a [proto::Node]) -> Result<()> {
        for node in nodes {
            if self.model.visited.replace(self.model.visited.get() + 1) >= MAX_OPERATIONS {
                return Err(Error::over_limit(format!(
                    "the model has over {MAX_OPERATIONS} nodes"
                )));
            }
            let origin = describe(node);
            self.model.writer.b.set_origin(Some(&origin));
            // A limit that is met deep inside would name every call on the way.
            let located = |error: Error| match error.diagnostics[0].message.len() {
                ..400 => about(&origin, error),
                _ => error,
            };
            self.run_node(node).map_err(located)?;
        }
        Ok(())
    }

    fn run_node(self: &Rc<Self>, node: &'a proto::Node) -> Result<()> {
        let inputs = node.inputs.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>()?;
        let mut attributes = HashMap::new();
        for own in &node.attributes {
            let value = if own.reference.is_empty() {
                Some(own)
            } else {
                self.attributes.get(own.reference.as_str()).copied()
            };
            attributes.extend(value.map(|value| (own.name.as_str(), value)));
        }
        let outputs = match self.model.callee(node) {
            Some(function) => self.call(function, &inputs, attributes)?,
            None => {
                let rule = operators::rule(node).expect("the survey found a rule for each node");
                Node::new(self.clone(), node, inputs, attributes)
                    .apply(rule)?
                    .into_iter()
                    .map(Some)
                    .collect()
            }
        };
        for (number, name) in node.outputs.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let Some(&output) = outputs.get(number) else { unsupported!("its output {number}") };
            self.define(name, output)?;
        }
        Ok(())
    }

    fn call(
        self: &Rc<Self>,
        function: &'a Function,
        inputs: &[Option<Tensor<'a>>],
        mut attributes: HashMap<&'a str, &'a Attribute>,
    ) -> Result<Vec<Option<Tensor<'a>>>> {
        let count = function.inputs.len();
        ensure!(inputs.len() <= count, "the function takes {count} inputs, not {}", inputs.len());
        if attributes.values().any(|it| it.graph.is_some()) {
            unsupported!("a graph as a function's attribute")
        }
        for default in &function.defaults {
            attributes.entry(&default.name).or_insert(default);
        }
        let (opset, attributes) =
            (opset(&function.opsets)?.unwrap_or(self.opset), Rc::new(attributes));
        let scope = Rc::new(Scope { opset, attributes, outer: None, ..self.inner()? });
        for (number, name) in function.inputs.iter().enumerate() {
            scope.define(name, inputs.get(number).copied().flatten())?;
        }
        scope.run_nodes(&function.nodes)?;
        function.outputs.iter().map(|name| scope.find(name)).collect()
    }
}

fn opset(imports: &[Opset]) -> Result<Option<i64>> {
    let version =
        imports.iter().filter(|it| domain(&it.domain).is_empty()).map(|it| it.version).max();
    if let Some(newer) = version.filter(|&it| it > LATEST_OPSET) {
        unsupported!("opset {newer}; export the model for opset {LATEST_OPSET} or an earlier one")
    }
    Ok(version)
}
