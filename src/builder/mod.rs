//! Builds TOSA programs in Rust.
//!
//! ```
//! use tosac::builder::{Builder, DYNAMIC};
//! use tosac::runtime::ElementType;
//!
//! let b = Builder::new();
//! let x = b.argument(ElementType::F32, &[DYNAMIC, 8])?;
//! let relu = b.maximum(x, b.scalar(0f32))?;
//! let program = b.finish(&[relu])?;
//! assert!(program.to_string().contains("tosa.maximum"));
//! # Ok::<(), tosac::Error>(())
//! ```
//!
//! A method has the name of its operation. One that ends in `_with` also takes the parameters that
//! its twin leaves at their defaults.

// Each method checks its operands, infers its result's type and records a graph node. MLIR is made
// only by `finish`, so its lifetimes stay out of the API, and melior's generated builders, which
// panic on bad operands, see only checked ones.

/// Returns a mistake with the formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::builder::mistake(format!($($message)*)));
        }
    };
}

mod checks;
mod contraction;
mod control;
mod custom;
mod elementwise;
mod emit;
mod fourier;
mod graph;
mod indexing;
mod layout;
mod math;
mod operands;
mod options;
mod pool;
mod quantized;
mod reduce;
mod resize;
mod shapes;
mod site;
mod structured;
mod symbols;
#[cfg(test)]
mod tests;
mod types;
mod window;

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;

use melior::ir::Operation;
use tosac_text::Blobs;

pub use self::control::Values;
use self::graph::{Graph, Info, Kind, Node};
pub use self::options::{
    AvgPool, Combiner, Conv, Fft, Matmul, MaxPool, NanMode, Order, Rescale, Resize, ResizeMode,
    Rounding, Scan,
};
pub use self::shapes::{IntoShape, Shape};
use self::site::Site;
pub use self::symbols::{Function, Variable};
use self::types::Shaped;
use crate::runtime::{Element, ElementType, Tensor};
use crate::{Error, ErrorKind, Source};

/// In a shape, a size that is known only when the program runs: MLIR's `?`.
///
/// [`Builder::reshape`] and [`Builder::slice`] take it for "whatever remains".
pub const DYNAMIC: u64 = u64::MAX;

/// Builds the function `main`, with the variables and functions that it uses.
///
/// A mistake is returned as an error that points at the calling Rust code, and the builder stays
/// usable. Methods take `&self`, so that calls can be nested.
pub struct Builder {
    graph: RefCell<Graph>,
}

/// A tensor in the program being built. Only the builder that made it can use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// Starts a `main` with no arguments.
    pub fn new() -> Self {
        Self { graph: RefCell::new(Graph::new()) }
    }

    /// Adds an argument of `main` after the earlier ones. Sizes may be [`DYNAMIC`].
    #[track_caller]
    pub fn argument(&self, element: ElementType, shape: &[u64]) -> Result<Value, Error> {
        let ty = Shaped::declared(element, shape)?;
        Ok(self.graph.borrow_mut().add_argument(ty))
    }

    /// A constant with the tensor's type and contents.
    #[track_caller]
    pub fn constant(&self, tensor: &Tensor) -> Result<Value, Error> {
        let info = Info::Tensor(Shaped::of(tensor)?, Some(tensor.clone()));
        Ok(self.record(Kind::Constant(tensor.clone()), &[], vec![info])[0])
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

    /// The size of each of the value's dimensions, or [`DYNAMIC`].
    #[track_caller]
    pub fn shape(&self, value: Value) -> Result<Vec<u64>, Error> {
        Ok(self.type_of(value)?.dimensions())
    }

    /// Names each argument and each result of `main`. The bundle keeps the names.
    pub fn set_names(&self, arguments: &[&str], results: &[&str]) {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        self.graph.borrow_mut().names = Some([owned(arguments), owned(results)]);
    }

    /// Says what the next operations stand for, such as a layer. The compiler's errors, the kernels'
    /// comments and the report then name that.
    pub fn set_origin(&self, origin: Option<&str>) {
        self.graph.borrow_mut().origin = origin.map(Into::into);
    }

    /// Ends `main`, returning `results` from it.
    #[track_caller]
    pub fn finish(self, results: &[Value]) -> Result<Program, Error> {
        Ok(Program { text: self.into_text(results, None)? })
    }

    /// With `blobs`, long constants go there uncopied, and the text has only their names.
    #[track_caller]
    pub(crate) fn into_text(
        self,
        results: &[Value],
        blobs: Option<&mut Blobs>,
    ) -> Result<String, Error> {
        ensure!(!results.is_empty(), "a program needs at least one result");
        self.types_of(results)?;
        let mut graph = self.graph.into_inner();
        graph.main.results = results.to_vec();
        let counts = [graph.main.arguments.len(), results.len()];
        let fits =
            graph.names.as_ref().is_none_or(|names| names.each_ref().map(Vec::len) == counts);
        ensure!(
            fits,
            "`main` needs a name for each of {} arguments and {} results",
            counts[0],
            counts[1]
        );
        emit::module_text(&graph, Location::caller(), blobs)
    }

    /// How many values have been made.
    pub(crate) fn value_count(&self) -> usize {
        self.graph.borrow().infos.len()
    }

    /// Calls `build`, and leaves what it builds out of the program.
    pub(crate) fn rehearse<T>(&self, build: impl FnOnce() -> T) -> T {
        self.graph.borrow_mut().open_region(&[], false);
        let outcome = build();
        self.graph.borrow_mut().close_region(&[]);
        outcome
    }

    /// Ends a program that has only [entries](Self::entry) with names of their own, and no `main`.
    #[track_caller]
    pub fn finish_entries(self) -> Result<Program, Error> {
        let graph = self.graph.into_inner();
        ensure!(graph.has_entries(), "a program needs at least one entry");
        let is_constant = |node: &Node| matches!(node.kind, Kind::Constant(_));
        let is_empty = graph.main.arguments.is_empty() && graph.main.nodes.iter().all(is_constant);
        ensure!(is_empty, "`main` has been begun, so end the program with `finish`");
        Ok(Program { text: emit::module_text(&graph, Location::caller(), None)? })
    }

    /// Also checks that the value may be used here.
    #[track_caller]
    fn info(&self, value: Value) -> Result<Info, Error> {
        match self.graph.borrow().info(value) {
            Ok(info) => Ok(info.clone()),
            Err(why) => Err(mistake(why)),
        }
    }

    #[track_caller]
    fn type_of(&self, value: Value) -> Result<Shaped, Error> {
        match self.info(value)? {
            Info::Tensor(ty, _) => Ok(ty),
            Info::Shape(_) => unreachable!("a Shape keeps its value to itself"),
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
        result: impl Into<Info>,
        build: impl for<'c> Fn(&Site<'c, '_>) -> Operation<'c> + 'static,
    ) -> Value {
        self.record(Kind::plain(build), operands, vec![result.into()])[0]
    }

    #[track_caller]
    fn record(&self, kind: Kind, operands: &[Value], results: Vec<impl Into<Info>>) -> Vec<Value> {
        let results = results.into_iter().map(Into::into).collect();
        self.graph.borrow_mut().add(kind, operands, results, Location::caller())
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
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
