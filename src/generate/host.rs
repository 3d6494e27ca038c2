//! Writes the host function. Its arguments are the inputs, variables and outputs, as bytes, and then
//! the dynamic dimensions. Every other tensor is a `memref.alloc` until `tosac-plan-memory` places it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Callee;
use super::launch::Interface;
use super::reuse::{Reuse, last_uses};
use crate::error::{Error, Result};
use crate::graph::scalar::{Element, ScalarOp};
use crate::graph::size::{Factor, Size};
use crate::graph::{Block, Definition, Graph, Step, StepKind, TensorId, Tensors, condition};
use crate::mlir::write::{
    INTERNAL, NAMES, NARROWED, REQUIREMENTS, RUNS_AHEAD, SIGNATURE, STATE, own_dimensions,
    write_loop,
};
use crate::mlir::{Attr, Builder, Memref, Op, Sizes, Ty, Value};
use crate::plan::{Launch, Repeat, Variant};
use crate::session::Session;

/// A weight's attribute that holds its type as a tensor.
pub const WEIGHT_TYPE: &str = "tosac.type";

pub(super) fn write<'c>(
    session: &Session<'c>,
    b: Builder<'c>,
    (main, mut graph): (Op<'c>, Graph),
    container: &str,
    callees: &HashMap<String, Callee>,
    reuse: &Reuse,
) -> Result<()> {
    let live = graph.prune();
    let (tensors, body) = (&graph.tensors, &graph.body);
    let bytes = |id: &TensorId| Memref::of_bytes(tensors[*id].ty.bytes());
    let state = main.attr(STATE).and_then(Attr::list).unwrap_or_default();
    let counts =
        body.args.len().checked_sub(state.len()).zip(body.results.len().checked_sub(state.len()));
    let (input_count, output_count) = counts.ok_or_else(|| {
        Error::invalid("there are more variables than arguments or results").or_at(main.place())
    })?;
    let buffers: Vec<Memref> =
        body.args.iter().chain(&body.results[..output_count]).map(bytes).collect();
    let dimensions = own_dimensions(&graph);
    let types =
        buffers.iter().map(|&ty| b.ty(ty)).chain(dimensions.iter().map(|_| b.ty(Ty::Index)));
    let types: Vec<_> = types.collect();
    let signature =
        main.attr(SIGNATURE).or(main.attr("function_type")).expect("a function has a type");
    let function = (b.located_as(main).op("func.func"))
        .attr("sym_name", b.string(&main.symbol()))
        .attr("function_type", b.function_type(&types, &[]))
        .attr(SIGNATURE, signature.0)
        .block(&types)
        .finish();
    for name in [NAMES, NARROWED, STATE, REQUIREMENTS] {
        main.attr(name).into_iter().for_each(|value| function.set_attr(name, value.0));
    }
    let inside = b.inside(function, 0);
    let (mut args, mut sizes) = (inside.block().args(), Sizes::default());
    for ((position, axis), arg) in dimensions.into_iter().zip(args.split_off(buffers.len())) {
        sizes.define(inside, Factor::Dimension(position, axis), arg);
    }
    // A view says how long a dynamic buffer is.
    for (arg, ty) in args.iter_mut().zip(buffers).filter(|(_, ty)| !ty.length.is_fixed()) {
        *arg = view(inside, &mut sizes, *arg, ty);
    }
    let (inputs, outputs) = args.split_at(body.args.len());
    let has_loops = callees.values().any(|it| it.plan.launches().any(|it| it.1.repeat.is_some()));
    let mut host = Host {
        tensors,
        container,
        callees,
        reuse,
        sizes,
        registers: graph.register_count() + usize::from(has_loops),
        conditions: HashMap::new(),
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
    callees: &'a HashMap<String, Callee>,
    reuse: &'a Reuse,
    buffers: HashMap<TensorId, Value<'c>>,
    sizes: Sizes<'c>,
    /// How many are in use.
    registers: usize,
    /// The conditions that the host decides: each holds where its size is not negative.
    conditions: HashMap<TensorId, Size>,
}

impl<'c> Host<'_, 'c> {
    /// Runs a block so that its results end up in `destinations`, which may be its own arguments.
    fn block(&mut self, b: Builder<'c>, block: &Block, destinations: &[Value<'c>]) -> Result<()> {
        let (firsts, mut producers) = (self.reuse.firsts(block), HashMap::new());
        let first = |id: TensorId| *firsts.get(&id).unwrap_or(&id);
        for (position, step) in block.steps.iter().enumerate() {
            producers.extend(step.results.iter().map(|&id| (id, position)));
        }
        let mut needed_until: HashMap<Value, usize> = HashMap::new();
        for (id, last) in last_uses(self.tensors, block) {
            if let Some(&buffer) = self.buffers.get(&first(id)) {
                let until = needed_until.entry(buffer).or_default();
                *until = last.max(*until);
            }
        }
        for (&result, &destination) in block.results.iter().zip(destinations) {
            let result = first(result);
            let Some(&producer) = producers.get(&result) else { continue };
            // A loop's next value may overwrite the current one once nothing needs that any more.
            if needed_until.get(&destination).is_none_or(|&last| last < producer) {
                self.buffers.entry(result).or_insert(destination);
            }
        }
        for step in &block.steps {
            let origins = step.results.first().map_or(&[][..], |&id| &self.tensors[id].origins);
            let place = origins.first().and_then(|origin| origin.place.clone());
            self.step(b.locate(origins), step).map_err(|error| error.or_at(place))?;
        }

        // All results move at once, so one that sits in another's destination is saved first.
        let overwritten: HashSet<Value> = (block.results.iter().zip(destinations))
            .filter_map(|(id, &place)| (self.buffers.get(id) != Some(&place)).then_some(place))
            .collect();
        let mut moves = Vec::new();
        for (&result, &destination) in block.results.iter().zip(destinations) {
            let mut source = self.buffers_of(&[result])?[0];
            if source != destination && overwritten.contains(&source) {
                let saved = self.allocate(b, result);
                copy(b, source, saved);
                source = saved;
            }
            moves.push((source, destination));
        }
        moves.into_iter().for_each(|(source, destination)| copy(b, source, destination));
        Ok(())
    }

    fn allocate(&mut self, b: Builder<'c>, like: TensorId) -> Value<'c> {
        self.allocate_bytes(b, self.tensors[like].ty.bytes())
    }

    fn allocate_bytes(&mut self, b: Builder<'c>, bytes: Size) -> Value<'c> {
        let ty = Memref::of_bytes(bytes);
        b.op("memref.alloc").operand_groups(&[&self.sizes.dynamic(b, &[ty.length]), &[]]).value(ty)
    }

    fn step(&mut self, b: Builder<'c>, step: &Step) -> Result<()> {
        if let Some(id) = step.as_nest() {
            return self.decide(b, id, false);
        }
        for &result in &step.results {
            if let Some(&operand) = self.reuse.earlier.get(&result) {
                self.buffers.insert(result, self.buffers_of(&[operand])?[0]);
            } else if !self.buffers.contains_key(&result) {
                let buffer = self.allocate(b, result);
                self.buffers.insert(result, buffer);
            }
        }
        let results = self.buffers_of(&step.results)?;
        match &step.kind {
            StepKind::Call(name, _) if let Some(callee) = self.callees.get(name) => {
                let (operands, f) = (self.buffers_of(&step.operands)?, &callee.plan.whole);
                let own = f.args.iter().chain(&f.results).copied();
                let buffers: HashMap<_, _> = own.zip(operands.into_iter().chain(results)).collect();
                if let Some(arg) = f.same_as(&callee.plan.tensors) {
                    copy(b, buffers[&arg], buffers[&f.results[0]]);
                }
                self.call(b, callee, &callee.plan.variants, &buffers);
            }
            StepKind::Call(..) | StepKind::Nest => return Err(ungrouped()),
            StepKind::While(counter) => self.repeat(b, step, *counter, &results)?,
            StepKind::If => {
                let (op, outer) =
                    (b.if_op(self.test(b, step.operands[0]), &[]), self.sizes.clone());
                for (side, block) in step.blocks.iter().enumerate() {
                    self.block(b.inside(op, side), block, &results)?;
                    b.inside(op, side).yield_values(&[]);
                    self.sizes = outer.clone();
                }
            }
        }
        Ok(())
    }

    fn buffers_of(&self, ids: &[TensorId]) -> Result<Vec<Value<'c>>> {
        ids.iter().map(|id| self.buffers.get(id).copied().ok_or_else(ungrouped)).collect()
    }

    /// The results' buffers carry the values round the loop.
    fn repeat(
        &mut self,
        b: Builder<'c>,
        step: &Step,
        counter: Option<usize>,
        carried: &[Value<'c>],
    ) -> Result<()> {
        let (start, test) = (self.buffers_of(&step.operands)?, step.blocks[0].results[0]);
        start.into_iter().zip(carried).for_each(|(start, &carried)| copy(b, start, carried));
        for block in &step.blocks {
            self.buffers.extend(block.args.iter().copied().zip(carried.iter().copied()));
        }
        if self.tensors.try_nest(test).is_some() {
            self.decide(b, test, true)?;
        }
        // A body that reads the condition has it from a buffer that lasts through the round.
        let (flag, mut kept) = (step.blocks[1].args.get(carried.len()).copied(), Vec::new());
        if let Some(flag) = flag.filter(|flag| step.inputs(self.tensors).contains(flag)) {
            kept.push(self.allocate(b, flag));
            self.buffers.insert(flag, kept[0]);
        }
        let (mut outer, mut outcome) = (self.sizes.clone(), Ok(()));
        let op = write_loop(b, &[], &[], counter, &mut outer, |b, block, sizes| {
            self.sizes = sizes.clone();
            let done = self.block(b, &step.blocks[block], if block == 0 { &kept } else { carried });
            let test = (block == 0 && done.is_ok()).then(|| self.test(b, test));
            outcome = outcome.clone().and(done);
            test.into_iter().collect()
        });
        flag.into_iter().for_each(|_| op.set_attr(RUNS_AHEAD, b.unit()));
        self.sizes = outer;
        outcome
    }

    /// Works out a condition that was left to the host. Before a loop, it `may_read` what that needs.
    fn decide(&mut self, b: Builder<'c>, id: TensorId, may_read: bool) -> Result<()> {
        if self.conditions.contains_key(&id) {
            return Ok(());
        }
        let mut read = |tensor: TensorId| {
            let (ty, buffer) = (&self.tensors[tensor].ty, *self.buffers.get(&tensor)?);
            (may_read && ty.count() == 1).then_some(())?;
            let scalar = Memref { element: ty.element, ..Memref::of_bytes(1.into()) };
            let scalar = view(b, &mut self.sizes, buffer, scalar);
            let value = b.op("memref.load").operands(&[scalar, b.index(0)]).value(ty.element);
            let value = b.op("arith.index_cast").operands(&[value]).value(Ty::Index);
            self.sizes.define(b, Factor::Register(self.registers), value);
            self.registers += 1;
            Some(Factor::Register(self.registers - 1).into())
        };
        let nest = self.tensors.nest(id);
        let size = condition::as_size(&nest, &mut read).filter(|_| nest.element() == Element::I1);
        self.conditions.insert(id, size.ok_or_else(ungrouped)?);
        Ok(())
    }

    fn test(&mut self, b: Builder<'c>, id: TensorId) -> Value<'c> {
        if let Some(&size) = self.conditions.get(&id) {
            return b.apply(ScalarOp::GeI, &[self.sizes.value(b, size), b.index(0)], Element::I1);
        }
        let byte = b.op("memref.load").operands(&[self.buffers[&id], b.index(0)]);
        b.apply(ScalarOp::TruncI, &[byte.value(Element::I8)], Element::I1)
    }

    /// Runs the first of the `variants` whose guard holds. `buffers` has the plan's tensors.
    fn call(
        &mut self,
        b: Builder<'c>,
        callee: &Callee,
        variants: &[Variant],
        buffers: &HashMap<TensorId, Value<'c>>,
    ) {
        let [first, others @ ..] = variants else { return };
        if !others.is_empty() {
            let margin = self.sizes.value(b, first.guard.margin());
            let op = b.if_op(b.apply(ScalarOp::GeI, &[margin, b.index(0)], Element::I1), &[]);
            let outer = self.sizes.clone();
            for (side, variants) in [&variants[..1], others].into_iter().enumerate() {
                self.call(b.inside(op, side), callee, variants, buffers);
                b.inside(op, side).yield_values(&[]);
                self.sizes = outer.clone();
            }
            return;
        }
        let mut buffers = buffers.clone();
        for &id in &first.scratch {
            // The scratch of few rows would be huge for many.
            let bytes = first.tensors[id].ty.bytes() * first.guard.margin().truth();
            buffers.insert(id, self.allocate_bytes(b, bytes));
        }
        let Some((last, earlier)) = first.launches.split_last() else { return };
        for launches in earlier.chunk_by(|a, b| a.repeat == b.repeat) {
            self.launch_all(b, callee, launches, first.work, &buffers);
        }
        // By now an Update has read all the old values that it needs.
        for (old, result) in callee.plan.copies() {
            copy(b, buffers[&old], buffers[&result]);
        }
        self.launch(b, &last.name, &callee.kernels[&last.name], first.work, &buffers);
    }

    /// They run once, or else in one loop.
    fn launch_all(
        &mut self,
        b: Builder<'c>,
        callee: &Callee,
        launches: &[Launch],
        work: Size,
        buffers: &HashMap<TensorId, Value<'c>>,
    ) {
        let once = |host: &mut Self, b| {
            launches
                .iter()
                .for_each(|it| host.launch(b, &it.name, &callee.kernels[&it.name], work, buffers));
        };
        let Some(Repeat { count, register }) = launches[0].repeat else { return once(self, b) };
        let outer = self.sizes.clone();
        let op = write_loop(b, &[], &[], Some(register), &mut outer.clone(), |b, block, sizes| {
            if block == 0 {
                let left = sizes.value(b, count - Factor::Register(register) - 1);
                return vec![b.apply(ScalarOp::GeI, &[left, b.index(0)], Element::I1)];
            }
            self.sizes = sizes.clone();
            once(self, b);
            Vec::new()
        });
        op.set_attr(INTERNAL, b.unit());
        self.sizes = outer;
    }

    fn launch(
        &mut self,
        b: Builder<'c>,
        name: &str,
        launch: &Interface,
        work: Size,
        buffers: &HashMap<TensorId, Value<'c>>,
    ) {
        let sizes = &mut self.sizes;
        // A launch with an empty grid is skipped.
        let [mut across, down] = launch.groups;
        if !across.vanishes_with(work) {
            across = across * work.length().min(1);
        }
        let [one, across, down, threads] =
            [1.into(), across, down, launch.threads.into()].map(|size| sizes.value(b, size));
        let views = launch.arguments.iter().map(|(ty, id)| view(b, sizes, buffers[id], *ty));
        let mut arguments: Vec<Value> = views.collect();
        for &size in &launch.parameters {
            let value = sizes.value(b, size);
            arguments.push(b.op("arith.index_cast").operands(&[value]).value(Element::I32));
        }
        let none: &[Value] = &[];
        let operands = [
            none,
            &[across],
            &[down],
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

fn ungrouped() -> Error {
    Error::invalid("an operation is in no kernel; run tosac-group-kernels first")
}

/// The start of a buffer, as a memref of type `ty`.
fn view<'c>(b: Builder<'c>, sizes: &mut Sizes<'c>, buffer: Value<'c>, ty: Memref) -> Value<'c> {
    let length = sizes.dynamic(b, &[ty.length]);
    b.op("memref.view").operands(&[buffer, b.index(0)]).operands(&length).value(ty)
}

fn copy<'c>(b: Builder<'c>, from: Value<'c>, to: Value<'c>) {
    if from != to && Memref::of(from).is_none_or(|ty| ty.length != 0) {
        b.op("memref.copy").operands(&[from, to]).finish();
    }
}
