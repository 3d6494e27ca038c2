//! ONNX, as calls of the typed builder.
//!
//! `graph` walks the nodes, and `operators` has a rule for each. Rules are written on `tensor`, whose
//! values have symbolic shapes and know the contents of the few numbers that sizes are made of.

/// Refuses an invalid model with the formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::invalid(format!($($message)*)));
        }
    };
}

/// Refuses a valid model with the formatted message.
macro_rules! unsupported {
    ($($message:tt)*) => {
        return Err($crate::error::Error::unsupported(format!($($message)*)))
    };
}

mod data;
mod graph;
mod node;
mod operators;
mod survey;
mod tensor;

use std::collections::HashMap;

use tosac_text::Blobs;
use tosac_text::limits::MAX_ARGUMENTS;
use tosac_text::onnx::{self as proto, ValueInfo};

use self::graph::{Model, Scope};
use self::tensor::{Tensor, Writer};
use crate::builder::Value;
use crate::error::{Error, Result};
use crate::graph::size::{Factor, Size};
use crate::lifted::Translation;
use crate::source::Source;

pub fn translate(source: &Source) -> Result<Translation> {
    let file = proto::read(source.part(0..source.bytes().len()))?;
    let graph =
        file.graph.as_ref().ok_or_else(|| Error::invalid("this ONNX model has no graph"))?;
    ensure!(!graph.outputs.is_empty(), "the model's graph has no outputs");
    let (writer, mut blobs) = (Writer::default(), Blobs::new());
    let results = {
        let model = Model::new(&file, source, &writer);
        survey::check(&model, graph)?;
        main(&model, graph)?
    };
    let text = writer
        .b
        .into_text(&results, Some(&mut blobs))
        .map_err(|error| about("the model", error))?;
    Ok(Translation { text, blobs })
}

fn main<'a>(model: &'a Model<'a>, graph: &'a proto::Graph) -> Result<Vec<Value>> {
    let (scope, w) = (Scope::of_model(model)?, model.writer);
    scope.define_initializers(graph)?;
    // An input that has an initializer may be overridden, which no compiled program allows.
    let inputs: Vec<&ValueInfo> = graph.inputs.iter().filter(|it| !scope.has(&it.name)).collect();
    if inputs.len() > MAX_ARGUMENTS {
        return Err(Error::over_limit(format!("the model has over {MAX_ARGUMENTS} inputs")));
    }
    let mut named = HashMap::new();
    for (number, input) in inputs.iter().enumerate() {
        let what = format!("the input {:?}", input.name);
        w.b.set_origin(Some(&what));
        let tensor = argument(w, input, number, &mut named).map_err(|error| about(&what, error))?;
        scope.define(&input.name, Some(tensor))?;
    }
    let results = scope.run(&graph.nodes, &graph.outputs)?;

    let names = |all: &mut dyn Iterator<Item = &'a ValueInfo>| -> Vec<&'a str> {
        all.map(|it| it.name.as_str()).collect()
    };
    w.b.set_names(&names(&mut inputs.into_iter()), &names(&mut graph.outputs.iter()));
    w.b.set_origin(None);
    let result = |(tensor, output): (Tensor, &ValueInfo)| {
        let declared = output.ty.as_ref().and_then(|ty| ty.tensor.as_ref());
        if let Some(declared) = declared.filter(|it| it.element != 0) {
            let (declared, own) = (data::element(declared.element)?, tensor.element());
            ensure!(declared == own, "it is declared as {declared}, but is {own}");
        }
        tensor.value()
    };
    let located = |pair: (Tensor, &ValueInfo)| {
        result(pair).map_err(|error| about(&format!("the output {:?}", pair.1.name), error))
    };
    results.into_iter().zip(&graph.outputs).map(located).collect()
}

/// Dimensions with one name are one size, which `named` keeps.
fn argument<'a>(
    w: &'a Writer,
    input: &'a ValueInfo,
    number: usize,
    named: &mut HashMap<&'a str, Size>,
) -> Result<Tensor<'a>> {
    let Some(ty) = input.ty.as_ref().and_then(|ty| ty.tensor.as_ref()) else {
        unsupported!("a sequence, a map or an optional value; only tensors compile")
    };
    let Some(proto::Shape { dimensions }) = &ty.shape else {
        unsupported!("a tensor whose rank is unknown")
    };
    let own = |axis| Size::from(Factor::Dimension(number, axis)).length();
    // Some converters write -1 for a dynamic size.
    let size = |(axis, it): (usize, &proto::Dimension)| {
        it.size.filter(|&n| n >= 0).map_or(own(axis), Size::from)
    };
    let mut shape: Vec<Size> = dimensions.iter().enumerate().map(size).collect();
    let value = w.argument(data::element(ty.element)?, &shape)?;
    for (axis, dimension) in dimensions.iter().enumerate() {
        let name = dimension.name.as_str();
        let wanted = match shape[axis] {
            Size::Fixed(0) => Size::Fixed(0),
            Size::Fixed(_) => continue,
            // Paddle2ONNX calls every unknown size "?", and others write "-1" or "None".
            _ if matches!(name, "" | "?" | "-1" | "None") => continue,
            size => *named.entry(name).or_insert(size),
        };
        if wanted != own(axis) {
            let message = match wanted.is_fixed() {
                true => format!("dimension {axis} must be 0"),
                false => format!("dimension {axis} must equal the others that are called {name:?}"),
            };
            w.b.assert_same_size(w.b.dim(value, axis)?, w.shape(&[wanted])?, &message)?;
            shape[axis] = wanted;
        }
    }
    w.made(data::element(ty.element)?, shape, || Ok(value))
}

/// Says what in the model an error is about, in place of a line of this program.
fn about(what: &str, mut error: Error) -> Error {
    for diagnostic in &mut error.diagnostics {
        diagnostic.place = None;
        diagnostic.message = format!("{what}: {}", diagnostic.message);
    }
    error
}
