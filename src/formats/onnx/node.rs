//! A node as its rule sees it. An input or attribute that the rule never asks for is refused, since it
//! may be meant to change the result.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use tosac_text::onnx::{self as proto, Attribute, Graph};

use super::data;
use super::graph::Scope;
use super::operators::Rule;
use super::tensor::{Tensor, Writer};
use crate::error::{Error, Result};
use crate::graph::size::{Size, sizes};
use crate::runtime::ElementType;

/// The types of attributes, by ONNX's numbers.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Float = 1,
    Int = 2,
    Text = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Texts = 8,
}

pub struct Node<'a> {
    pub w: &'a Writer,
    pub scope: Rc<Scope<'a>>,
    pub proto: &'a proto::Node,
    inputs: Vec<Option<Tensor<'a>>>,
    attributes: HashMap<&'a str, &'a Attribute>,
    unread_inputs: RefCell<HashSet<usize>>,
    unread_attributes: RefCell<HashSet<&'a str>>,
}

impl<'a> Node<'a> {
    pub fn new(
        scope: Rc<Scope<'a>>,
        proto: &'a proto::Node,
        inputs: Vec<Option<Tensor<'a>>>,
        attributes: HashMap<&'a str, &'a Attribute>,
    ) -> Self {
        let unread_inputs =
            RefCell::new((0..inputs.len()).filter(|&i| inputs[i].is_some()).collect());
        // ONNX keeps the names with two underscores for tools.
        let names = attributes.keys().copied().filter(|name| !name.starts_with("__"));
        let (w, unread_attributes) = (scope.model.writer, RefCell::new(names.collect()));
        Node { w, scope, proto, inputs, attributes, unread_inputs, unread_attributes }
    }

    pub fn apply(self, rule: Rule) -> Result<Vec<Tensor<'a>>> {
        let outputs = match rule {
            Rule::One(rule) => vec![rule(&self)?],
            Rule::Many(rule) => rule(&self)?,
        };
        if let Some(name) = self.unread_attributes.take().into_iter().min() {
            unsupported!("its attribute {name:?}")
        }
        if let Some(number) = self.unread_inputs.take().into_iter().min() {
            unsupported!("its input {number}, {:?}", self.proto.inputs[number])
        }
        Ok(outputs)
    }

    pub fn operator(&self) -> &'a str {
        &self.proto.operator
    }

    pub fn opset(&self) -> i64 {
        self.scope.opset
    }

    pub fn wants(&self, output: usize) -> bool {
        self.proto.outputs.get(output).is_some_and(|name| !name.is_empty())
    }

    pub fn optional(&self, number: usize) -> Option<Tensor<'a>> {
        self.unread_inputs.borrow_mut().remove(&number);
        self.inputs.get(number).copied().flatten()
    }

    pub fn input(&self, number: usize) -> Result<Tensor<'a>> {
        self.optional(number)
            .ok_or_else(|| Error::invalid(format!("its input {number} is missing")))
    }

    /// All from `first` on.
    pub fn inputs(&self, first: usize) -> Result<Vec<Tensor<'a>>> {
        (first..self.inputs.len()).map(|number| self.input(number)).collect()
    }

    /// Sizes from an input, which was an attribute in earlier opsets.
    pub fn sizes(&self, number: usize, name: &str) -> Result<Option<Vec<Size>>> {
        match self.optional(number) {
            Some(given) => given.sizes(name).map(Some),
            None => Ok(self.attribute(name, Kind::Ints)?.map(|it| sizes(&it.ints))),
        }
    }

    /// Likewise, of numbers that do not depend on dynamic dimensions.
    pub fn numbers(&self, number: usize, name: &str) -> Result<Option<Vec<i64>>> {
        let Some(sizes) = self.sizes(number, name)? else { return Ok(None) };
        match sizes.iter().map(|size| size.as_fixed()).collect() {
            None => unsupported!("its {name}, which depends on a dynamic dimension"),
            numbers => Ok(numbers),
        }
    }

    /// For attributes that change no result.
    pub fn ignore(&self, names: &[&str]) {
        self.unread_attributes.borrow_mut().retain(|name| !names.contains(name));
    }

    fn attribute(&self, name: &str, kind: Kind) -> Result<Option<&'a Attribute>> {
        self.ignore(&[name]);
        let found = self.attributes.get(name).copied();
        let fits = found.is_none_or(|it| it.kind == kind as i32);
        ensure!(fits, "its attribute {name:?} must be of the type {kind:?}");
        Ok(found)
    }

    pub fn has(&self, name: &str) -> bool {
        self.attributes.contains_key(name)
    }

    /// Of any size.
    pub fn long(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.attribute(name, Kind::Int)?.map(|it| it.int))
    }

    /// Of 32 bits, so that arithmetic on a few does not overflow.
    pub fn int(&self, name: &str, default: i64) -> Result<i64> {
        moderate(name, self.long(name)?.unwrap_or(default))
    }

    /// One that must be given, and be positive.
    pub fn count(&self, name: &str) -> Result<i64> {
        let count = self.int(name, 0)?;
        ensure!(count > 0, "it needs a positive {name}");
        Ok(count)
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.long(name)?.map_or(default, |it| it != 0))
    }

    pub fn longs(&self, name: &str) -> Result<Option<&'a [i64]>> {
        Ok(self.attribute(name, Kind::Ints)?.map(|it| &it.ints[..]))
    }

    pub fn ints(&self, name: &str) -> Result<Option<Vec<i64>>> {
        self.longs(name)?.map(|all| all.iter().map(|&it| moderate(name, it)).collect()).transpose()
    }

    /// One of `x`'s.
    pub fn axis(&self, x: Tensor, default: i64) -> Result<usize> {
        x.axis(self.int("axis", default)?)
    }

    pub fn float(&self, name: &str, default: f64) -> Result<f64> {
        Ok(self
            .attribute(name, Kind::Float)?
            .map_or(f64::from(default as f32), |it| it.float.into()))
    }

    pub fn floats(&self, name: &str) -> Result<Option<Vec<f64>>> {
        Ok(self
            .attribute(name, Kind::Floats)?
            .map(|it| it.floats.iter().map(|&it| it.into()).collect()))
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self.attribute(name, Kind::Text)?.map(|it| String::from_utf8_lossy(&it.text).into()))
    }

    pub fn texts(&self, name: &str) -> Result<Option<Vec<String>>> {
        let all = |it: &Attribute| {
            it.texts.iter().map(|text| String::from_utf8_lossy(text).into()).collect()
        };
        Ok(self.attribute(name, Kind::Texts)?.map(all))
    }

    /// One of `choices`, and by default the first.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let Some(given) = self.text(name)? else { return Ok(choices[0]) };
        match choices.iter().find(|it| **it == given) {
            Some(choice) => Ok(choice),
            None => unsupported!("the {name} {given:?}; it may be {}", choices.join(", ")),
        }
    }

    /// An element type, unless it is left out or 0.
    pub fn element(&self, name: &str) -> Result<Option<ElementType>> {
        Some(self.int(name, 0)? as i32).filter(|&code| code != 0).map(data::element).transpose()
    }

    pub fn tensor(&self, name: &str) -> Result<Option<Tensor<'a>>> {
        let given = self.attribute(name, Kind::Tensor)?.and_then(|it| it.tensor.as_ref());
        given.map(|it| self.scope.constant(it)).transpose()
    }

    pub fn graph(&self, name: &str) -> Result<&'a Graph> {
        let given = self.attribute(name, Kind::Graph)?.and_then(|it| it.graph.as_deref());
        given.ok_or_else(|| Error::invalid(format!("it needs a graph as its {name}")))
    }
}

fn moderate(name: &str, value: i64) -> Result<i64> {
    ensure!(i32::try_from(value).is_ok(), "its {name} is {value}, which is out of range");
    Ok(value)
}
