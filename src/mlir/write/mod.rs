//! Writes a graph as a function of `linalg` and `scf` on tensors.

mod meaning;
mod nest;

use std::collections::{BTreeMap, HashMap, HashSet};

use melior::ir::Type;

use crate::graph::scalar::Element;
use crate::graph::size::{Factor, Size};
use crate::graph::{Block, Definition, Graph, Step, StepKind, TensorId, TensorType, Tensors};
use crate::mlir::{Attr, Builder, Op, Sizes, Ty, Value};
use meaning::write_meaning;
use nest::write_nest;

pub use meaning::OPERATION;

/// Holds the types of the source function, which may be unsigned where ours are not.
pub const SIGNATURE: &str = "tosac.signature";

/// Two lists of strings: the names of the arguments, and of the results.
pub const NAMES: &str = "tosac.names";

/// A sentence for each dimension that is dynamic in the source, and that an operation fixes.
pub const NARROWED: &str = "tosac.narrowed";

/// Says that the last arguments and results are variables, and which weight each starts as. The one
/// that keeps a failed assertion has the list of messages instead.
pub const STATE: &str = "tosac.state";

/// What the dynamic dimensions must satisfy: pairs of a size that must not be negative and a message.
pub const REQUIREMENTS: &str = "tosac.requires";

/// The register that is an `scf.while`'s last carried value, and counts its rounds.
pub const COUNTER: &str = "tosac.counter";

/// On a loop of the host function: once its condition is false, one more round changes nothing.
pub const RUNS_AHEAD: &str = "tosac.runs_ahead";

/// On a loop of the host function: its rounds are the passes of one operation.
pub const INTERNAL: &str = "tosac.internal";

pub type Values<'c> = HashMap<TensorId, Value<'c>>;

/// Replaces the entry function `old` by `graph`, and the module's weights by those that it uses.
pub fn replace_entry<'c>(b: Builder<'c>, module: Op<'c>, old: Op<'c>, mut graph: Graph) {
    let stale = module.children_named("ml_program.global");
    let live = graph.prune();
    let mut weights = BTreeMap::new();
    for id in graph.tensors.ids().filter(|id| live.contains(id)) {
        if let Definition::Weight(name) = &graph.tensors[id].definition {
            weights.insert(name, &graph.tensors[id].ty);
        }
    }
    for (name, ty) in weights {
        declare_weight(b, name, ty);
    }
    let function = write_function(b.located_as(old), &old.symbol(), &graph, &live, &[]);
    for name in [SIGNATURE, NAMES, NARROWED, STATE, REQUIREMENTS] {
        old.attr(name).into_iter().for_each(|value| function.set_attr(name, value.0));
    }
    stale.into_iter().chain([old]).for_each(Op::erase);
}

pub fn requirements(function: Op) -> Vec<(Size, String)> {
    let pairs = function.attr(REQUIREMENTS).and_then(Attr::list).unwrap_or_default();
    let pair = |pair: Attr| match pair.list()?[..] {
        [size, message] => size.size().zip(message.string()),
        _ => None,
    };
    pairs.into_iter().filter_map(pair).collect()
}

pub fn add_requirements<'c>(b: Builder<'c>, function: Op<'c>, new: &[(Size, String)]) {
    let pair = |(size, message): &(Size, String)| b.list(&[b.size_attr(*size), b.string(message)]);
    let pairs: Vec<_> = requirements(function).iter().chain(new).map(pair).collect();
    if !pairs.is_empty() {
        function.set_attr(REQUIREMENTS, b.list(&pairs));
    }
}

pub fn declare_weight(b: Builder, name: &str, ty: &TensorType) {
    b.op("ml_program.global")
        .attr("sym_name", b.string(name))
        .attr("sym_visibility", b.string("private"))
        .attr("type", b.type_attr(b.ty(ty)))
        .attr("value", b.extern_value(ty))
        .finish();
}

pub fn load_weight<'c>(b: Builder<'c>, name: &str, ty: &TensorType) -> Value<'c> {
    b.op("ml_program.global_load_const").attr("global", b.symbol(name)).value(ty)
}

/// `live` holds at least the constants that the function uses. The `leaves` are further arguments;
/// without them, dimensions are those of the function's own arguments.
pub fn write_function<'c>(
    b: Builder<'c>,
    name: &str,
    graph: &Graph,
    live: &HashSet<TensorId>,
    leaves: &[Factor],
) -> Op<'c> {
    let Graph { tensors, body } = graph;
    let inputs = [types(b, tensors, &body.args), vec![b.ty(Ty::Index); leaves.len()]].concat();
    let function = b
        .op("func.func")
        .attr("sym_name", b.string(name))
        .attr("function_type", b.function_type(&inputs, &types(b, tensors, &body.results)))
        .block(&inputs)
        .finish();
    let b = b.inside(function, 0);
    let (mut values, mut sizes, args) = (Values::new(), Sizes::default(), b.block().args());
    for (&leaf, &arg) in leaves.iter().zip(&args[body.args.len()..]) {
        sizes.define(b, leaf, arg);
    }
    for (position, axis) in own_dimensions(graph).into_iter().filter(|_| leaves.is_empty()) {
        let size = b.op("tensor.dim").operands(&[args[position], b.index(axis as i64)]);
        sizes.define(b, Factor::Dimension(position, axis), size.value(Ty::Index));
    }
    for id in tensors.ids().filter(|id| live.contains(id)) {
        let (b, ty) = (b.locate(&tensors[id].origins), &tensors[id].ty);
        match &tensors[id].definition {
            Definition::Literal(data) => values.insert(id, b.constant(b.dense(ty, data))),
            Definition::Weight(name) => values.insert(id, load_weight(b, name, ty)),
            _ => None,
        };
    }
    let results = write_block(b, tensors, body, &mut values, &mut sizes);
    b.op("func.return").operands(&results).finish();
    function
}

/// The arguments and axes of the entry function whose sizes are symbols of their own.
pub fn own_dimensions(graph: &Graph) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    for (position, &id) in graph.body.args.iter().enumerate() {
        let shape = graph.tensors.shape(id);
        let is_own =
            |&axis: &usize| shape[axis].as_factor() == Some(Factor::Dimension(position, axis));
        found.extend((0..shape.len()).filter(is_own).map(|axis| (position, axis)));
    }
    found
}

/// An `scf.while` that carries `start`, and after them the count of its rounds if it has a `counter`.
/// `fill` builds one of its two blocks, and returns the condition or the next values. The condition is
/// followed by values of the types `handed_on`, which the body gets after those that are carried.
pub fn write_loop<'c>(
    b: Builder<'c>,
    start: &[Value<'c>],
    handed_on: &[Type<'c>],
    counter: Option<usize>,
    sizes: &mut Sizes<'c>,
    mut fill: impl FnMut(Builder<'c>, usize, &mut Sizes<'c>) -> Vec<Value<'c>>,
) -> Op<'c> {
    let carried = start.len();
    let start: Vec<Value> = start.iter().copied().chain(counter.map(|_| b.index(0))).collect();
    let types: Vec<Type> = start.iter().map(|value| value.ty()).collect();
    let after = [&types[..carried], handed_on, &types[carried..]].concat();
    let op =
        b.op("scf.while").operands(&start).results(&after).block(&types).block(&after).finish();
    let counter = counter.map(|number| (number, Factor::Register(number)));
    for block in 0..2 {
        let (b, mut sizes) = (b.inside(op, block), sizes.clone());
        let args = b.block().args();
        counter.iter().for_each(|(_, leaf)| sizes.define(b, *leaf, args[args.len() - 1]));
        let mut values = fill(b, block, &mut sizes);
        if block == 0 {
            let all = [&values[..1], &args[..carried], &values[1..], &args[carried..]].concat();
            b.op("scf.condition").operands(&all).finish();
        } else {
            values.extend(counter.map(|(_, leaf)| sizes.value(b, Size::from(leaf) + 1)));
            b.yield_values(&values);
        }
    }
    if let Some((number, leaf)) = counter {
        op.set_attr(COUNTER, b.int(Element::I64, number as i64));
        sizes.define(b, leaf, op.results()[after.len() - 1]);
    }
    op
}

fn types<'c>(b: Builder<'c>, tensors: &Tensors, ids: &[TensorId]) -> Vec<Type<'c>> {
    ids.iter().map(|&id| b.ty(&tensors[id].ty)).collect()
}

/// Fills the builder's block but for its terminator, and returns the values of its results.
fn write_block<'c>(
    b: Builder<'c>,
    tensors: &Tensors,
    block: &Block,
    values: &mut Values<'c>,
    sizes: &mut Sizes<'c>,
) -> Vec<Value<'c>> {
    values.extend(block.args.iter().copied().zip(b.block().args()));
    for step in &block.steps {
        let origins = step.results.first().map_or(&[][..], |&id| &tensors[id].origins);
        let results = write_step(b.locate(origins), tensors, step, values, sizes);
        values.extend(step.results.iter().copied().zip(results));
    }
    block.results.iter().map(|id| values[id]).collect()
}

fn write_step<'c>(
    b: Builder<'c>,
    tensors: &Tensors,
    step: &Step,
    values: &mut Values<'c>,
    sizes: &mut Sizes<'c>,
) -> Vec<Value<'c>> {
    let operands: Vec<Value> = step.operands.iter().map(|id| values[id]).collect();
    let results = types(b, tensors, &step.results);
    let op = match &step.kind {
        StepKind::Nest => match &*tensors.nest(step.results[0]) {
            nest if nest.is_map() || nest.reduction().is_some() => {
                write_nest(b, tensors, nest, values, sizes)
            }
            nest => write_meaning(b, tensors, nest, values, sizes),
        },
        StepKind::Call(callee, leaves) => {
            let call = b.op("func.call").attr("callee", b.symbol(callee));
            let leaves: Vec<Size> = leaves.iter().copied().map(Size::from).collect();
            call.operands(&operands).operands(&sizes.dynamic(b, &leaves)).results(&results).finish()
        }
        StepKind::While(counter) => {
            let flag = types(b, tensors, &step.blocks[1].args[operands.len()..]);
            write_loop(b, &operands, &flag, *counter, sizes, |b, block, sizes| {
                let results = write_block(b, tensors, &step.blocks[block], values, sizes);
                if block == 1 {
                    return results;
                }
                let test = only_element(b, results[0], tensors.shape(step.blocks[0].results[0]));
                [&[test], &results[..flag.len()]].concat()
            })
        }
        StepKind::If => {
            let op =
                b.if_op(only_element(b, operands[0], tensors.shape(step.operands[0])), &results);
            for (side, block) in step.blocks.iter().enumerate() {
                let inner = b.inside(op, side);
                inner.yield_values(&write_block(inner, tensors, block, values, &mut sizes.clone()));
            }
            op
        }
    };
    op.results()
}

fn only_element<'c>(b: Builder<'c>, condition: Value<'c>, shape: &[Size]) -> Value<'c> {
    let zeros: Vec<Value> = shape.iter().map(|_| b.index(0)).collect();
    b.op("tensor.extract").operands(&[condition]).operands(&zeros).value(Element::I1)
}
