//! Writes a graph as a function of `linalg` and `scf` on tensors.

use std::collections::{BTreeMap, HashMap, HashSet};

use melior::ir::Type;

use super::scalar::Element;
use super::write_nest::write_nest;
use super::{Block, Definition, Graph, Step, StepKind, TensorId, TensorType, Tensors};
use crate::mlir::{Builder, Op, Value};

/// Holds the types of the source function, which may be unsigned where ours are not.
pub const SIGNATURE: &str = "tosac.signature";

/// Says that the last arguments and results are variables, and which weight each starts as.
pub const STATE: &str = "tosac.state";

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
    let function = write_function(b.located_as(old), &old.symbol(), &graph, &live);
    for name in [SIGNATURE, STATE] {
        old.attr(name).into_iter().for_each(|value| function.set_attr(name, value.0));
    }
    stale.into_iter().chain([old]).for_each(Op::erase);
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

/// `live` holds at least the constants that the function uses.
pub fn write_function<'c>(
    b: Builder<'c>,
    name: &str,
    graph: &Graph,
    live: &HashSet<TensorId>,
) -> Op<'c> {
    let Graph { tensors, body } = graph;
    let inputs = types(b, tensors, &body.args);
    let function = b
        .op("func.func")
        .attr("sym_name", b.string(name))
        .attr("function_type", b.function_type(&inputs, &types(b, tensors, &body.results)))
        .block(&inputs)
        .finish();
    let b = b.inside(function, 0);
    let mut values = Values::new();
    for id in tensors.ids().filter(|id| live.contains(id)) {
        let (b, ty) = (b.locate(&tensors[id].origins), &tensors[id].ty);
        match &tensors[id].definition {
            Definition::Literal(data) => values.insert(id, b.constant(b.dense(ty, data))),
            Definition::Weight(name) => values.insert(id, load_weight(b, name, ty)),
            _ => None,
        };
    }
    let results = write_block(b, tensors, body, &mut values);
    b.op("func.return").operands(&results).finish();
    function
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
) -> Vec<Value<'c>> {
    values.extend(block.args.iter().copied().zip(b.block().args()));
    for step in &block.steps {
        let origins = step.results.first().map_or(&[][..], |&id| &tensors[id].origins);
        let results = write_step(b.locate(origins), tensors, step, values);
        values.extend(step.results.iter().copied().zip(results));
    }
    block.results.iter().map(|id| values[id]).collect()
}

fn write_step<'c>(
    b: Builder<'c>,
    tensors: &Tensors,
    step: &Step,
    values: &mut Values<'c>,
) -> Vec<Value<'c>> {
    let operands: Vec<Value> = step.operands.iter().map(|id| values[id]).collect();
    let results = types(b, tensors, &step.results);
    let op = match &step.kind {
        StepKind::Nest => write_nest(b, tensors, &tensors.nest(step.results[0]), values),
        StepKind::Scatter => b.op("tosa.scatter").operands(&operands).results(&results).finish(),
        StepKind::Call(callee) => {
            let call = b.op("func.call").attr("callee", b.symbol(callee));
            call.operands(&operands).results(&results).finish()
        }
        StepKind::While => {
            let draft = b.op("scf.while").operands(&operands).results(&results);
            let op = draft.block(&results).block(&results).finish();
            let (before, after) = (b.inside(op, 0), b.inside(op, 1));
            let test = write_block(before, tensors, &step.blocks[0], values)[0];
            let test = only_element(before, test, tensors.shape(step.blocks[0].results[0]));
            before.op("scf.condition").operands(&[test]).operands(&before.block().args()).finish();
            after.yield_values(&write_block(after, tensors, &step.blocks[1], values));
            op
        }
        StepKind::If => {
            let op =
                b.if_op(only_element(b, operands[0], tensors.shape(step.operands[0])), &results);
            for (side, block) in step.blocks.iter().enumerate() {
                let inner = b.inside(op, side);
                inner.yield_values(&write_block(inner, tensors, block, values));
            }
            op
        }
    };
    op.results()
}

fn only_element<'c>(b: Builder<'c>, condition: Value<'c>, shape: &[i64]) -> Value<'c> {
    let zeros: Vec<Value> = shape.iter().map(|_| b.index(0)).collect();
    b.op("tensor.extract").operands(&[condition]).operands(&zeros).value(Element::I1)
}
