//! The record of what has been built, and of which values are in scope.

use std::collections::HashSet;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use melior::ir::Operation;

use super::Value;
use super::site::Site;
use super::types::{Shaped, Size};
use crate::runtime::Tensor;

pub(super) type Caller = &'static Location<'static>;
type Build = dyn for<'c> Fn(&Site<'c, '_>) -> Operation<'c>;

pub(super) struct Graph {
    /// By [`Value::index`].
    pub infos: Vec<Info>,
    /// The values that are some operation's operand or some region's result.
    pub used: HashSet<Value>,
    pub symbols: Vec<Symbol>,
    pub main: Region,
    /// Of the arguments and of the results of `main`, if they have any.
    pub names: Option<[Vec<String>; 2]>,
    /// What the next operations stand for in the user's model.
    pub origin: Option<Rc<str>>,
    /// The regions being built inside `main`, innermost last.
    open: Vec<Region>,
    /// Kept to tell a value that left its region from another builder's.
    closed: HashSet<u64>,
}

/// What is known of a value before the program runs.
#[derive(Clone)]
pub(super) enum Info {
    /// A constant has its contents.
    Tensor(Shaped, Option<Tensor>),
    Shape(Vec<Size>),
}

/// Something with a name, beside `main`.
pub(super) struct Symbol {
    pub name: String,
    pub definition: Definition,
    pub caller: Caller,
}

pub(super) enum Definition {
    Variable(Tensor),
    Function(Region),
    Entry(Region),
}

pub(super) struct Region {
    pub number: u64,
    /// A function's body sees nothing outside it.
    is_isolated: bool,
    pub arguments: Vec<Value>,
    pub nodes: Vec<Node>,
    pub results: Vec<Value>,
}

pub(super) struct Node {
    pub kind: Kind,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub caller: Caller,
    pub origin: Option<Rc<str>>,
}

pub(super) enum Kind {
    /// An operation with no region.
    Plain(Box<Build>),
    Constant(Tensor),
    WhileLoop([Region; 2]),
    CondIf([Region; 2]),
    ScfWhile([Region; 2]),
    ScfIf([Region; 2]),
    ScfFor(Region),
}

impl Kind {
    pub fn plain(build: impl for<'c> Fn(&Site<'c, '_>) -> Operation<'c> + 'static) -> Self {
        Self::Plain(Box::new(build))
    }
}

impl From<Shaped> for Info {
    fn from(ty: Shaped) -> Self {
        Self::Tensor(ty, None)
    }
}

impl Region {
    fn new(is_isolated: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        Self { number, is_isolated, arguments: Vec::new(), nodes: Vec::new(), results: Vec::new() }
    }
}

impl Graph {
    pub fn new() -> Self {
        Self {
            infos: Vec::new(),
            used: HashSet::new(),
            symbols: Vec::new(),
            main: Region::new(true),
            names: None,
            origin: None,
            open: Vec::new(),
            closed: HashSet::new(),
        }
    }

    /// Whether there are entry functions besides `main`.
    pub fn has_entries(&self) -> bool {
        self.symbols.iter().any(|symbol| matches!(symbol.definition, Definition::Entry(_)))
    }

    /// What is known of the value, or why it is not in scope.
    pub fn info(&self, value: Value) -> Result<&Info, &'static str> {
        let mut is_visible = true;
        for region in self.open.iter().rev().chain([&self.main]) {
            if region.number == value.region {
                let hidden = "a function cannot use outer values; pass this one as an argument";
                return is_visible.then(|| &self.infos[value.index]).ok_or(hidden);
            }
            is_visible &= !region.is_isolated;
        }
        Err(match self.closed.contains(&value.region) {
            true => "this value was made inside a region that has ended; return it from the region",
            false => "this value belongs to another builder",
        })
    }

    pub fn add_argument(&mut self, ty: Shaped) -> Value {
        let value = self.define(self.main.number, ty.into());
        self.main.arguments.push(value);
        value
    }

    /// Appends an operation to the innermost region.
    pub fn add(
        &mut self,
        kind: Kind,
        operands: &[Value],
        results: Vec<Info>,
        caller: Caller,
    ) -> Vec<Value> {
        let region = self.innermost().number;
        let results: Vec<_> = results.into_iter().map(|info| self.define(region, info)).collect();
        self.used.extend(operands);
        let (operands, origin) = (operands.to_vec(), self.origin.clone());
        let node = Node { kind, operands, results: results.clone(), caller, origin };
        self.innermost().nodes.push(node);
        results
    }

    /// Starts a region, and gives its arguments.
    pub fn open_region(&mut self, arguments: &[Shaped], is_isolated: bool) -> Vec<Value> {
        let mut region = Region::new(is_isolated);
        let arguments: Vec<_> =
            arguments.iter().map(|ty| self.define(region.number, ty.clone().into())).collect();
        region.arguments = arguments.clone();
        self.open.push(region);
        arguments
    }

    pub fn close_region(&mut self, results: &[Value]) -> Region {
        let region = self.open.pop().expect("a region is open");
        self.closed.insert(region.number);
        self.used.extend(results);
        Region { results: results.to_vec(), ..region }
    }

    fn innermost(&mut self) -> &mut Region {
        self.open.last_mut().unwrap_or(&mut self.main)
    }

    fn define(&mut self, region: u64, info: Info) -> Value {
        self.infos.push(info);
        Value { region, index: self.infos.len() - 1 }
    }
}
