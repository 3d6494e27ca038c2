//! Makes one kernel of the GEMVs of a vector, the norm before them, and the tails after them.
//!
//! Where that takes no more than any reduction's kernel can do, they are left to `tosac-group-kernels`.

mod cluster;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::declare::Declarations;
use crate::error::Result;
use crate::graph::nest::Nest;
use crate::graph::operation::Kind;
use crate::graph::{Block, Definition, Graph, Step, StepKind, TensorId, Tensors};
use crate::mlir::Op;
use crate::session::Session;
use cluster::{Cluster, Surroundings};

pub fn group_gemvs<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite_if(module, |graph| {
        let mut around = Surroundings {
            readers: graph.readers(),
            pinned: graph.body.pinned(),
            taken: HashSet::new(),
        };
        let (Graph { tensors, body }, mut found) = (graph, false);
        let mut declarations = Declarations::new(session, module);
        body.rewrite(&mut |block| {
            let mut position = 0;
            while position < block.steps.len() {
                let kernel = [true, false].into_iter().find_map(|with_siblings| {
                    let cluster = Cluster::at(tensors, &around, block, position, with_siblings)?;
                    let (function, operands) = outlined(tensors, &cluster);
                    let fits = operands.len() + cluster.tails.len() <= session.machine.max_tensors;
                    fits.then_some((cluster, function, operands))
                });
                match kernel {
                    Some((cluster, ..)) if cluster.is_plain => around.taken.extend(cluster.members),
                    Some((cluster, function, operands)) => {
                        let all = cluster.members.iter().chain(&cluster.norm);
                        let origins = all.flat_map(|&id| tensors[id].origins.clone());
                        let origins = origins.sorted().dedup().collect_vec();
                        let name = declarations.declare(Kind::Reduce, &function, &origins);
                        let results = cluster.tails.iter().map(|it| it.0).collect_vec();
                        let kind = StepKind::Call(name, function.leaves());
                        let call =
                            Step { kind, operands, results: results.clone(), blocks: vec![] };
                        put(block, position, call, &cluster);
                        for id in results {
                            tensors[id].definition = Definition::Given;
                            tensors[id].origins.clone_from(&origins);
                        }
                        found = true;
                        continue;
                    }
                    None => {}
                }
                position += 1;
            }
        });
        found
    })
}

/// The cluster as a function, and what a call passes to it.
fn outlined(tensors: &Tensors, cluster: &Cluster) -> (Graph, Vec<TensorId>) {
    let (mut function, mut operands) = (Graph::default(), Vec::new());
    let mut inner: HashMap<TensorId, TensorId> = HashMap::new();
    let mut add = |function: &mut Graph, (id, nest): &(TensorId, Nest)| {
        let nest = nest.with_loads(|body, tensor, at, element| {
            let own = *inner.entry(tensor).or_insert_with(|| {
                operands.push(tensor);
                let arg =
                    function.tensors.add(tensors[tensor].ty.clone(), Definition::Given, vec![]);
                function.body.args.push(arg);
                arg
            });
            body.load(own, at, element)
        });
        let own = function.tensors.add_nest(nest, tensors[*id].origins.clone());
        function.body.steps.push(Step::nest(own));
        // A GEMV that is a result is also its own tail's operand.
        inner.entry(*id).or_insert(own);
        own
    };
    for member in cluster.scalars.iter().chain(&cluster.gemvs) {
        add(&mut function, member);
    }
    for tail in &cluster.tails {
        let result = add(&mut function, tail);
        function.body.results.push(result);
    }
    (function, operands)
}

/// Puts the call in place of the cluster's steps: after what it needs, and before what needs it.
fn put(block: &mut Block, first: usize, call: Step, cluster: &Cluster) {
    let is_member = |it: &Step| it.as_nest().is_some_and(|id| cluster.members.contains(&id));
    let end = first + block.steps[first..].iter().rposition(is_member).map_or(0, |it| it + 1);
    let others = block.steps[first..end].iter().filter(|it| !is_member(it)).cloned();
    let (after, before): (Vec<Step>, Vec<Step>) =
        others.partition(|it| it.results.iter().any(|id| cluster.waiting.contains(id)));
    block.steps.splice(first..end, before.into_iter().chain([call]).chain(after));
}
