//! Builds TOSA programs in Rust.
//!
//! ```
//! use tosac::builder::Builder;
//! use tosac::runtime::ElementType;
//!
//! let b = Builder::new();
//! let x = b.argument(ElementType::F32, &[2, 8])?;
//! let relu = b.maximum(x, b.scalar(0f32))?;
//! let program = b.finish(&[relu])?;
//! assert!(program.to_string().contains("tosa.maximum"));
//! # Ok::<(), tosac::Error>(())
//! ```
//!
//! Each method checks its operands, infers its result's type and records a graph node. MLIR is
//! made only by [`Builder::finish`], so its lifetimes stay out of the API, and melior's generated
//! builders, which panic on bad operands, see only checked ones.

mod control;
mod elementwise;
mod emit;
mod graph;
mod layout;
mod reduce;
#[cfg(test)]
mod tests;
mod types;

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;

use melior::dialect::ods::tosa::ConstOperationBuilder;
use melior::ir::Operation;

use self::emit::Site;
use self::graph::{Graph, Kind};
use self::types::Shaped;
use crate::runtime::{Element, ElementType, Tensor};
use crate::{Error, ErrorKind, Source};

/// Builds one function, `main`.
///
/// A mistake is returned as an error that points at the calling Rust code, and the builder stays
/// usable. Methods take `&self`, so that calls can be nested.
pub struct Builder {
    graph: RefCell<Graph>,
}

/// A tensor in the program being built. Only the builder that made it can use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// The region that defines it. No two regions in the process have the same number.
    region: u64,
    index: usize,
}

/// A finished and verified program. It displays as MLIR.
#[derive(Clone, Debug)]
pub struct Program {
    text: String,
}

impl Builder {
    /// Starts a function with no arguments.
    pub fn new() -> Self {
        Self { graph: RefCell::new(Graph::new()) }
    }

    /// Adds an argument after the earlier ones.
    #[track_caller]
    pub fn argument(&self, element: ElementType, shape: &[u64]) -> Result<Value, Error> {
        let ty = Shaped::new(element, shape)?;
        Ok(self.graph.borrow_mut().add_argument(ty))
    }

    /// A constant with the tensor's type and contents.
    #[track_caller]
    pub fn constant(&self, tensor: &Tensor) -> Result<Value, Error> {
        let ty = Shaped::new(tensor.element(), tensor.shape())?;
        let tensor = tensor.clone();
        Ok(self.operation(&[], ty, move |site| {
            let values = emit::dense(site.context, &tensor).into();
            ConstOperationBuilder::new(site.context, site.location).values(values).build().into()
        }))
    }

    /// A constant of rank 0, which broadcasts to any shape.
    #[track_caller]
    pub fn scalar<T: Element>(&self, value: T) -> Value {
        let tensor = Tensor::from_slice(&[], &[value]).expect("rank 0 holds one element");
        self.constant(&tensor).expect("rank 0 is a valid shape")
    }

    /// The type of the value's elements.
    #[track_caller]
    pub fn element(&self, value: Value) -> Result<ElementType, Error> {
        Ok(self.type_of(value)?.element)
    }

    /// The size of each of the value's dimensions.
    #[track_caller]
    pub fn shape(&self, value: Value) -> Result<Vec<u64>, Error> {
        Ok(self.type_of(value)?.shape)
    }

    /// Ends the function, returning `results` from it.
    #[track_caller]
    pub fn finish(self, results: &[Value]) -> Result<Program, Error> {
        if results.is_empty() {
            return Err(mistake("a program needs at least one result"));
        }
        self.types_of(results)?;
        let (function, types) = self.graph.into_inner().finish(results);
        Ok(Program { text: emit::module_text(&function, &types, Location::caller())? })
    }

    /// Also checks that the value may be used here.
    #[track_caller]
    fn type_of(&self, value: Value) -> Result<Shaped, Error> {
        match self.graph.borrow().type_of(value) {
            Ok(ty) => Ok(ty.clone()),
            Err(why) => Err(mistake(why)),
        }
    }

    #[track_caller]
    fn types_of(&self, values: &[Value]) -> Result<Vec<Shaped>, Error> {
        // A closure would hide the caller's location.
        let mut types = Vec::new();
        for &value in values {
            types.push(self.type_of(value)?);
        }
        Ok(types)
    }

    /// Records an operation of one result, whose operands have been checked.
    #[track_caller]
    fn operation(
        &self,
        operands: &[Value],
        result: Shaped,
        build: impl for<'c> Fn(&Site<'c, '_>) -> Operation<'c> + 'static,
    ) -> Value {
        let kind = Kind::Plain(Box::new(build));
        let [value] = self.graph.borrow_mut().add(kind, operands, [result], Location::caller());
        value
    }

    /// A `tensor<1xT>` of zero, as TOSA wants for the zero points and shifts of plain arithmetic.
    #[track_caller]
    fn zero(&self, element: ElementType) -> Result<Value, Error> {
        let tensor = Tensor::new(element, vec![1], vec![0; element.bytes()]);
        self.constant(&tensor.expect("the bytes are those of one element"))
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Program {
    /// The program as input for [`compile`](crate::compile).
    pub fn source(&self) -> Source {
        Source::from_text("<builder>", self.text.as_str())
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// An error at the nearest caller outside the builder.
#[track_caller]
fn mistake(message: impl Into<String>) -> Error {
    let caller = Location::caller();
    let (line, column) = (caller.line() as usize, caller.column() as usize);
    Error::new(ErrorKind::Invalid, message).at(caller.file(), line, column)
}
