//! Writes the host function. Its arguments are the inputs, variables and outputs, as bytes; every
//! other tensor is a `memref.alloc` until `tosac-plan-memory` places it.

use std::collections::{BTreeSet, HashMap};

use super::Launch;
use crate::error::{Error, Result};
use crate::graph::read::read_function;
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::write::{SIGNATURE, STATE};
use crate::graph::{Block, Definition, Step, StepKind, TensorId, Tensors};
use crate::mlir::{Attr, Builder, Memref, Op, Value};
use crate::session::Session;

/// A weight's attribute that holds its type as a tensor.
pub const WEIGHT_TYPE: &str = "tosac.type";

pub(super) fn write<'c>(
    session: &Session<'c>,
    b: Builder<'c>,
    main: Op<'c>,
    container: &str,
    launches: &HashMap<String, Launch>,
) -> Result<()> {
    let mut graph = read_function(main)?;
    let live = graph.prune();
    let (tensors, body) = (&graph.tensors, &graph.body);
    let bytes = |id: &TensorId| Memref::of_bytes(tensors[*id].ty.bytes());
    let state = main.attr(STATE).and_then(Attr::list).unwrap_or_default();
    let counts =
        body.args.len().checked_sub(state.len()).zip(body.results.len().checked_sub(state.len()));
    let (input_count, output_count) = counts.ok_or_else(|| {
        Error::invalid("there are more variables than arguments or results").or_at(main.place())
    })?;
    let types: Vec<_> =
        body.args.iter().chain(&body.results[..output_count]).map(|id| b.ty(bytes(id))).collect();
    let signature =
        main.attr(SIGNATURE).or(main.attr("function_type")).expect("a function has a type");
    let function = (b.located_as(main).op("func.func"))
        .attr("sym_name", b.string(&main.symbol()))
        .attr("function_type", b.function_type(&types, &[]))
        .attr(SIGNATURE, signature.0)
        .block(&types)
        .finish();
    main.attr(STATE).into_iter().for_each(|state| function.set_attr(STATE, state.0));
    let inside = b.inside(function, 0);
    let args = inside.block().args();
    let (inputs, outputs) = args.split_at(body.args.len());
    let mut host = Host {
        tensors,
        container,
        launches,
        buffers: body.args.iter().copied().zip(inputs.iter().copied()).collect(),
    };

    let (globals, mut declared) = (Builder::before(session.context, function), BTreeSet::new());
    let mut declare = |name: &str, id: TensorId| {
        if declared.insert(name.to_owned()) {
            (globals.locate(&tensors[id].origins).op("memref.global"))
                .attr("sym_name", b.string(name))
                .attr("sym_visibility", b.string("private"))
                .attr("type", b.type_attr(b.ty(bytes(&id))))
                .attr("constant", b.unit())
                .attr(WEIGHT_TYPE, b.type_attr(b.ty(&tensors[id].ty)))
                .finish();
        }
    };
    for (initial, &id) in state.iter().zip(&body.args[input_count..]) {
        initial.string().iter().for_each(|name| declare(name, id));
    }
    for id in tensors.ids().filter(|id| live.contains(id)) {
        let name = match &tensors[id].definition {
            Definition::Weight(name) => name.clone(),
            Definition::Literal(data) => {
                session.weights.borrow_mut().intern(&tensors[id].ty, data.clone())
            }
            _ => continue,
        };
        declare(&name, id);
        let global = inside.op("memref.get_global").attr("name", b.symbol(&name));
        host.buffers.insert(id, global.value(bytes(&id)));
    }
    // A variable's new value goes where its old one was.
    host.block(inside, body, &[outputs, &inputs[input_count..]].concat())?;
    inside.op("func.return").finish();
    Ok(())
}

struct Host<'a, 'c> {
    tensors: &'a Tensors,
    container: &'a str,
    launches: &'a HashMap<String, Launch>,
    buffers: HashMap<TensorId, Value<'c>>,
}

impl<'c> Host<'_, 'c> {
    /// Runs a block so that its results end up in `destinations`, which may be its own arguments.
    fn block(&mut self, b: Builder<'c>, block: &Block, destinations: &[Value<'c>]) -> Result<()> {
        for (&result, &destination) in block.results.iter().zip(destinations) {
            let Some(producer) = block.steps.iter().position(|step| step.results.contains(&result))
            else {
                continue;
            };
            // A loop's next value may overwrite the current one once nothing needs that any more.
            let is_needed =
                block.args.iter().filter(|arg| self.buffers[arg] == destination).any(|arg| {
                    block.results.contains(arg)
                        || block.steps[producer..]
                            .iter()
                            .any(|step| step.inputs(self.tensors).contains(arg))
                });
            if !is_needed {
                self.buffers.entry(result).or_insert(destination);
            }
        }
        for step in &block.steps {
            let origins = step.results.first().map_or(&[][..], |&id| &self.tensors[id].origins);
            let place = origins.first().and_then(|origin| origin.place.clone());
            self.step(b.locate(origins), step).map_err(|error| error.or_at(place))?;
        }

        // All results move at once, so one that sits in another's destination is saved first.
        let mut moves = Vec::new();
        for (&result, &destination) in block.results.iter().zip(destinations) {
            let mut source = self.buffers[&result];
            let is_overwritten = |(other, &place): (&TensorId, &Value<'c>)| {
                place == source && self.buffers[other] != place
            };
            if source != destination && block.results.iter().zip(destinations).any(is_overwritten) {
                let saved = self.allocate(b, result);
                copy(b, source, saved);
                source = saved;
            }
            moves.push((source, destination));
        }
        moves.into_iter().for_each(|(source, destination)| copy(b, source, destination));
        Ok(())
    }

    fn allocate(&self, b: Builder<'c>, like: TensorId) -> Value<'c> {
        b.op("memref.alloc")
            .operand_groups(&[&[], &[]])
            .value(Memref::of_bytes(self.tensors[like].ty.bytes()))
    }

    fn step(&mut self, b: Builder<'c>, step: &Step) -> Result<()> {
        for &result in &step.results {
            if !self.buffers.contains_key(&result) {
                self.buffers.insert(result, self.allocate(b, result));
            }
        }
        let [operands, results] = [&step.operands, &step.results]
            .map(|ids| ids.iter().map(|id| self.buffers[id]).collect::<Vec<_>>());
        match &step.kind {
            StepKind::Call(name) if let Some(launch) = self.launches.get(name) => {
                if launch.updates {
                    copy(b, operands[0], results[0]);
                }
                self.launch(b, name, launch, &[operands, results].concat());
            }
            StepKind::Call(_) | StepKind::Nest | StepKind::Scatter => {
                return Err(Error::invalid(
                    "an operation is in no kernel; run tosac-group-kernels first",
                ));
            }
            StepKind::While => {
                // The results' buffers carry the values round the loop.
                operands
                    .iter()
                    .zip(&results)
                    .for_each(|(&start, &carried)| copy(b, start, carried));
                for block in &step.blocks {
                    self.buffers.extend(block.args.iter().copied().zip(results.iter().copied()));
                }
                let op = b.op("scf.while").block(&[]).block(&[]).finish();
                let (before, after) = (b.inside(op, 0), b.inside(op, 1));
                self.block(before, &step.blocks[0], &[])?;
                let test = read_condition(before, self.buffers[&step.blocks[0].results[0]]);
                before.op("scf.condition").operands(&[test]).finish();
                self.block(after, &step.blocks[1], &results)?;
                after.yield_values(&[]);
            }
            StepKind::If => {
                let op = b.if_op(read_condition(b, operands[0]), &[]);
                for (side, block) in step.blocks.iter().enumerate() {
                    self.block(b.inside(op, side), block, &results)?;
                    b.inside(op, side).yield_values(&[]);
                }
            }
        }
        Ok(())
    }

    fn launch(&self, b: Builder<'c>, name: &str, launch: &Launch, buffers: &[Value<'c>]) {
        let [zero, one, groups, threads] =
            [0, 1, launch.groups, launch.threads].map(|number| b.index(number));
        let view = |&(ty, position): &(Memref, usize)| {
            b.op("memref.view").operands(&[buffers[position], zero]).value(ty)
        };
        let arguments: Vec<Value> = launch.arguments.iter().map(view).collect();
        let none: &[Value] = &[];
        let operands = [
            none,
            &[groups],
            &[one],
            &[one],
            &[threads],
            &[one],
            &[one],
            none,
            none,
            none,
            none,
            &arguments,
            none,
        ];
        b.op("gpu.launch_func")
            .attr("kernel", b.nested_symbol(self.container, name))
            .operand_groups(&operands)
            .finish();
    }
}

fn copy<'c>(b: Builder<'c>, from: Value<'c>, to: Value<'c>) {
    if from != to {
        b.op("memref.copy").operands(&[from, to]).finish();
    }
}

fn read_condition<'c>(b: Builder<'c>, buffer: Value<'c>) -> Value<'c> {
    let byte = b.op("memref.load").operands(&[buffer, b.index(0)]).value(Element::I8);
    b.apply(ScalarOp::TruncI, &[byte], Element::I1)
}
