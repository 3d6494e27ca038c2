//! Turns each group of nests into a function of its own, in the form that generators expect:
//! every nest runs over the kernel's domain (or its rows), and reads the others at its own point.
//! A result that is stored in another order than the domain's is a view of a nest, at the end.

use std::collections::HashMap;

use super::concats::{self, Piece};
use super::declare::Declarations;
use super::group::{Group, Roles, group, put_bookkeeping_last};
use super::kernel::{Kernel, Member};
use super::layout::{Layout, Storage};
use super::loops::host_conditions;
use crate::error::Result;
use crate::graph::index::{Index, compose, shifted};
use crate::graph::nest::{Nest, inside};
use crate::graph::operation::Operation;
use crate::graph::{
    Block, Definition, Graph, Origin, Step, StepKind, Tensor, TensorId, TensorType, Tensors, build,
};
use crate::mlir::Op;
use crate::session::Session;

pub fn group_kernels<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    outline(session, module, session.machine.max_tensors)
}

/// A kernel's first nest may use any number of tensors, so with a limit of 0 no second one joins.
pub fn separate_kernels<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    outline(session, module, 0)
}

fn outline<'c>(session: &Session<'c>, module: Op<'c>, max_tensors: usize) -> Result<()> {
    session.rewrite(module, |graph| {
        let pieces = if max_tensors > 0 { concats::split(graph) } else { HashMap::new() };
        let readers = graph.readers();
        let roles = Roles {
            pinned: graph.body.pinned(),
            on_host: host_conditions(graph, &readers),
            wholes: pieces.values().map(|piece| piece.whole).collect(),
            pieces,
        };
        let mut outliner = Outliner {
            declarations: Declarations::new(session, module),
            max_tensors,
            roles,
            begun: HashMap::new(),
            tensors: &mut graph.tensors,
            readers,
            storage: Storage::default(),
        };
        outliner.block(&mut graph.body);
        Ok(())
    })
}

struct Outliner<'a, 'c> {
    declarations: Declarations<'c>,
    max_tensors: usize,
    tensors: &'a mut Tensors,
    roles: Roles,
    /// For each whole with pieces to come, how many are in it, and the tensor that has them.
    begun: HashMap<TensorId, (usize, TensorId)>,
    readers: HashMap<TensorId, Vec<TensorId>>,
    storage: Storage,
}

impl Outliner<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        if self.max_tensors > 0 {
            put_bookkeeping_last(self.tensors, block, &self.readers);
        }
        let groups = group(self.tensors, block, &self.roles, &mut self.storage, self.max_tensors);
        let steps = std::mem::take(&mut block.steps);
        for group in groups {
            block.steps.push(match group {
                Group::Kernel(kernel) => self.kernel(&kernel),
                Group::Step(position)
                    if steps[position]
                        .as_nest()
                        .is_some_and(|id| self.roles.wholes.contains(&id)) =>
                {
                    continue;
                }
                Group::Step(position) => {
                    let mut step = steps[position].clone();
                    step.blocks.iter_mut().for_each(|inner| self.block(inner));
                    step
                }
            });
        }
    }

    fn kernel(&mut self, kernel: &Kernel) -> Step {
        let mut function = Graph::default();
        let (mut operands, mut members) = (Vec::new(), HashMap::new());
        for member in &kernel.members {
            let nest = self.moved(kernel, member, &members, &mut function, &mut operands);
            let id = function.tensors.add_nest(nest, self.tensors[member.id].origins.clone());
            function.body.steps.push(Step::nest(id));
            members.insert(member.id, id);
        }

        let mut origins: Vec<Origin> = (kernel.members.iter())
            .flat_map(|member| self.tensors[member.id].origins.clone())
            .collect();
        origins.sort();
        origins.dedup();
        let mut results = Vec::new();
        for member in &kernel.members {
            if let Some(&piece) = self.roles.pieces.get(&member.id) {
                let place = (member, members[&member.id], piece);
                let result = self.put_in_place(place, &mut function, &mut operands);
                self.tensors[result].origins.clone_from(&origins);
                results.push(result);
                continue;
            }
            let is_pinned = self.roles.pinned.contains(&member.id);
            let mut readers = self.readers.get(&member.id).into_iter().flatten();
            if !is_pinned && readers.all(|reader| members.contains_key(reader)) {
                continue;
            }
            let (mut inner, shape) = (members[&member.id], &member.stored.shape);
            if *shape != member.placed.shape || member.source != Index::loops(shape) {
                let view = function.tensors.view(inner, member.source.clone(), shape);
                inner = function.tensors.add_nest(view, Vec::new());
                function.body.steps.push(Step::nest(inner));
            }
            // From here on the tensor has its stored shape, and `moved` adjusts the loads of it.
            let ty = function.tensors[inner].ty.clone();
            self.tensors[member.id] =
                Tensor { ty, definition: Definition::Given, origins: origins.clone() };
            function.body.results.push(inner);
            results.push(member.id);
        }
        let name = self.declarations.declare(kernel.kind, &function, &origins);
        Step {
            kind: StepKind::Call(name, function.leaves()),
            operands,
            results,
            blocks: Vec::new(),
        }
    }

    /// Gives the function a result that is the whole with this piece in it. Elsewhere it is what an
    /// earlier kernel left, which is an operand. Returns the tensor for it.
    fn put_in_place(
        &mut self,
        (member, inner, piece): (&Member, TensorId, Piece),
        function: &mut Graph,
        operands: &mut Vec<TensorId>,
    ) -> TensorId {
        let Piece { whole, axis, start, count } = piece;
        let own = Layout::identity(self.tensors.shape(whole));
        let (layout, element) =
            (self.storage.0.get(&whole).unwrap_or(&own), self.tensors[whole].ty.element);
        let (ty, earlier) =
            (TensorType { element, shape: layout.shape.clone() }, self.begun.remove(&whole));
        let before = earlier.map(|(_, id)| {
            operands.push(id);
            function.body.args.push(function.tensors.add(
                ty.clone(),
                Definition::Given,
                Vec::new(),
            ));
            function.body.args[operands.len() - 1]
        });
        let nest = build(&layout.shape, Operation::Map, |body, loops| {
            let at = shifted(&layout.back, axis, -start);
            let when = inside(&at[axis..=axis], &self.tensors.shape(member.id)[axis..=axis]);
            let value = body.load(inner, compose(&member.placed.forward, &at), element);
            let elsewhere = match before {
                Some(before) => body.load(before, loops.to_vec(), element),
                None => body.number(element, 0),
            };
            body.choose(when, value, elsewhere)
        });
        let result = function.tensors.add_nest(nest, Vec::new());
        function.body.steps.push(Step::nest(result));
        function.body.results.push(result);

        let done = earlier.map_or(1, |(done, _)| done + 1);
        if done == count {
            self.tensors[whole] = Tensor { ty, definition: Definition::Given, origins: Vec::new() };
            return whole;
        }
        let id = self.tensors.add(ty, Definition::Given, Vec::new());
        self.begun.insert(whole, (done, id));
        id
    }

    /// A member's nest over the kernel's domain. What it loads from outside becomes an argument.
    fn moved(
        &self,
        kernel: &Kernel,
        member: &Member,
        members: &HashMap<TensorId, TensorId>,
        function: &mut Graph,
        operands: &mut Vec<TensorId>,
    ) -> Nest {
        let nest = self.tensors.nest(member.id);
        let operation = nest.operation.over(kernel.domain.get(1..).unwrap_or_default());
        build(&member.placed.shape, operation, |body, loops| {
            let reduced = match &loops[member.placed.shape.len()..] {
                [column] => column.unflatten(nest.reduced()),
                several => several.to_vec(),
            };
            body.copy(
                &nest,
                &[&member.placed.back[..], &reduced].concat(),
                &mut |body, tensor, at, element| {
                    if let Some(&inner) = members.get(&tensor) {
                        return body.load(
                            inner,
                            loops[..function.tensors.shape(inner).len()].to_vec(),
                            element,
                        );
                    }
                    let at = match self.storage.0.get(&tensor) {
                        Some(layout) => compose(&layout.forward, &at),
                        None => at,
                    };
                    let position =
                        operands.iter().position(|&known| known == tensor).unwrap_or_else(|| {
                            let ty = self.tensors[tensor].ty.clone();
                            function.body.args.push(function.tensors.add(
                                ty,
                                Definition::Given,
                                Vec::new(),
                            ));
                            operands.push(tensor);
                            operands.len() - 1
                        });
                    body.load(function.body.args[position], at, element)
                },
            )
        })
    }
}
