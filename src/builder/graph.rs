//! The record of what has been built, and of which values are in scope.

use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

use melior::ir::Operation;

use super::Value;
use super::emit::Site;
use super::types::Shaped;

pub(super) type Caller = &'static Location<'static>;
type Build = dyn for<'c> Fn(&Site<'c, '_>) -> Operation<'c>;

pub(super) struct Graph {
    /// By [`Value::index`].
    types: Vec<Shaped>,
    function: Region,
    /// The regions being built inside the function, innermost last.
    open: Vec<Region>,
    /// Kept to tell a value that left its region from another builder's.
    closed: Vec<u64>,
}

pub(super) struct Region {
    number: u64,
    pub arguments: Vec<Value>,
    pub nodes: Vec<Node>,
    pub results: Vec<Value>,
}

pub(super) struct Node {
    pub kind: Kind,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub caller: Caller,
}

pub(super) enum Kind {
    /// An operation with one result and no region.
    Plain(Box<Build>),
    While {
        condition: Region,
        body: Region,
    },
}

impl Region {
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        Self { number, arguments: Vec::new(), nodes: Vec::new(), results: Vec::new() }
    }
}

impl Graph {
    pub fn new() -> Self {
        Self { types: Vec::new(), function: Region::new(), open: Vec::new(), closed: Vec::new() }
    }

    /// The value's type, or why it is not in scope.
    pub fn type_of(&self, value: Value) -> Result<&Shaped, &'static str> {
        if self.open.iter().chain([&self.function]).any(|region| region.number == value.region) {
            Ok(&self.types[value.index])
        } else if self.closed.contains(&value.region) {
            Err("this value was made inside a region that has ended; return it from the region")
        } else {
            Err("this value belongs to another builder")
        }
    }

    pub fn add_argument(&mut self, ty: Shaped) -> Value {
        let value = self.define(self.function.number, ty);
        self.function.arguments.push(value);
        value
    }

    /// Appends an operation to the innermost region.
    pub fn add<const N: usize>(
        &mut self,
        kind: Kind,
        operands: &[Value],
        results: [Shaped; N],
        caller: Caller,
    ) -> [Value; N] {
        let region = self.innermost().number;
        let results = results.map(|ty| self.define(region, ty));
        let node = Node { kind, operands: operands.to_vec(), results: results.to_vec(), caller };
        self.innermost().nodes.push(node);
        results
    }

    /// Starts a region, and gives its arguments.
    pub fn open_region<const N: usize>(&mut self, arguments: [Shaped; N]) -> [Value; N] {
        let mut region = Region::new();
        let arguments = arguments.map(|ty| self.define(region.number, ty));
        region.arguments = arguments.to_vec();
        self.open.push(region);
        arguments
    }

    pub fn close_region(&mut self) -> Region {
        let region = self.open.pop().expect("a region is open");
        self.closed.push(region.number);
        region
    }

    /// The function, and the type of every value.
    pub fn finish(mut self, results: &[Value]) -> (Region, Vec<Shaped>) {
        self.function.results = results.to_vec();
        (self.function, self.types)
    }

    fn innermost(&mut self) -> &mut Region {
        self.open.last_mut().unwrap_or(&mut self.function)
    }

    fn define(&mut self, region: u64, ty: Shaped) -> Value {
        self.types.push(ty);
        Value { region, index: self.types.len() - 1 }
    }
}
