//! Reads an ONNX file's messages. Tensors' raw bytes stay where they are.

mod proto;

use std::collections::BTreeSet;

use bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{DecodeError, Message};

pub use self::proto::*;
use crate::error::{Error, Result};
use crate::limits::{MAX_CONTROL_FLOW, MAX_FIELDS};

pub fn read(file: Bytes) -> Result<Model> {
    let damaged = |why: DecodeError| {
        Error::invalid(format!("this ONNX model is damaged or cut short: {why}"))
    };
    // Two bytes of a file may take a hundred in memory.
    let mut fields = 0;
    count(&file, Kind::Model, 0, &mut fields).map_err(damaged)?;
    if fields > MAX_FIELDS {
        return Err(Error::over_limit(format!("the model has more than {MAX_FIELDS} fields")));
    }
    Model::decode(file).map_err(damaged)
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    ValueInfo,
    Type,
    TensorType,
    Shape,
}

impl Kind {
    /// The message in a field, if that has lists of its own.
    fn of_field(self, tag: u32) -> Option<Kind> {
        Some(match (self, tag) {
            (Kind::Model, 7) | (Kind::Attribute, 6) => Kind::Graph,
            (Kind::Model, 25) => Kind::Function,
            (Kind::Function, 7) | (Kind::Graph, 1) => Kind::Node,
            (Kind::Function, 11) | (Kind::Node, 5) => Kind::Attribute,
            (Kind::Graph | Kind::Attribute, 5) => Kind::Tensor,
            (Kind::Graph, 11 | 12) => Kind::ValueInfo,
            (Kind::ValueInfo, 2) => Kind::Type,
            (Kind::Type, 1) => Kind::TensorType,
            (Kind::TensorType, 2) => Kind::Shape,
            _ => return None,
        })
    }
}

/// What is nested too deep, or reaches past its end, is left for the decoder to refuse.
fn count(
    mut data: &[u8],
    kind: Kind,
    depth: usize,
    fields: &mut usize,
) -> std::result::Result<(), DecodeError> {
    while !data.is_empty() && *fields <= MAX_FIELDS {
        let (tag, wire) = decode_key(&mut data)?;
        *fields += usize::from(wire == WireType::LengthDelimited);
        let mut field = data;
        skip_field(wire, tag, &mut data, DecodeContext::default())?;
        if let (WireType::LengthDelimited, Some(inner)) = (wire, kind.of_field(tag))
            && depth < 4 * MAX_CONTROL_FLOW
        {
            let length = decode_varint(&mut field)? as usize;
            count(&field[..length], inner, depth + 1, fields)?;
        }
    }
    Ok(())
}

impl Model {
    /// The files that hold its external data, as it names them.
    pub fn data_files(&self) -> BTreeSet<&str> {
        let mut tensors: Vec<&Tensor> = Vec::new();
        let mut graphs: Vec<&Graph> = self.graph.iter().collect();
        let mut attributes: Vec<&Attribute> = Vec::new();
        for function in &self.functions {
            attributes.extend(function.nodes.iter().flat_map(|node| &node.attributes));
            attributes.extend(&function.defaults);
        }
        while !graphs.is_empty() || !attributes.is_empty() {
            for graph in graphs.drain(..) {
                tensors.extend(&graph.initializers);
                attributes.extend(graph.nodes.iter().flat_map(|node| &node.attributes));
            }
            for attribute in attributes.drain(..) {
                tensors.extend(attribute.tensor.as_deref());
                graphs.extend(attribute.graph.as_deref());
            }
        }
        tensors.into_iter().filter_map(|tensor| tensor.external("location")).collect()
    }
}

impl Tensor {
    /// One of `location`, `offset` and `length`, if its data is in another file.
    pub fn external(&self, key: &str) -> Option<&str> {
        let entry = self.external.iter().find(|entry| self.is_external && entry.key == key)?;
        Some(&entry.value)
    }
}
