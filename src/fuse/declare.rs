//! Writes the functions of kernels into the module. Equal ones are written once.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::naming::stem;
use crate::graph::nest::Nest;
use crate::graph::operation::Kind;
use crate::graph::{Graph, Origin, TensorId, TensorType};
use crate::mlir::write::write_function;
use crate::mlir::{Builder, Op};
use crate::session::Session;

/// The attribute that makes a function a kernel, and names its generator.
pub const GENERATOR: &str = "tosac.generator";

/// All that makes two kernels the same.
type Identity = (Kind, Vec<TensorType>, Vec<Rc<Nest>>, Vec<TensorId>);

pub struct Declarations<'c> {
    b: Builder<'c>,
    names: HashMap<Identity, String>,
    taken: HashSet<String>,
    /// How many kernels the module had.
    earlier: usize,
}

impl<'c> Declarations<'c> {
    pub fn new(session: &Session<'c>, module: Op<'c>) -> Self {
        let children = module.children();
        Declarations {
            b: Builder::at_end(session.context, module.blocks()[0]),
            names: HashMap::new(),
            earlier: children.iter().filter(|it| it.attr(GENERATOR).is_some()).count(),
            taken: children.into_iter().map(Op::symbol).collect(),
        }
    }

    /// Returns its name.
    pub fn declare(&mut self, kind: Kind, function: &Graph, origins: &[Origin]) -> String {
        let Graph { tensors, body } = function;
        let types = body.args.iter().map(|&id| tensors[id].ty.clone()).collect();
        let nests = body.nests().into_iter().map(|id| tensors.nest(id)).collect();
        let identity = (kind, types, nests, body.results.clone());
        if let Some(name) = self.names.get(&identity) {
            return name.clone();
        }
        let stem = stem(kind, origins);
        let mut names =
            (self.earlier + self.names.len()..).map(|number| format!("{stem}_{number}"));
        let name = names.find(|name| !self.taken.contains(name)).expect("names are endless");
        let b = self.b.locate(origins);
        let op = write_function(b, &name, function, &HashSet::new(), &function.leaves());
        op.set_attr("sym_visibility", b.string("private"));
        op.set_attr(GENERATOR, b.string(kind.name()));
        self.names.insert(identity, name.clone());
        name
    }
}
