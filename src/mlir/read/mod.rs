//! Reads a function of `linalg` and `scf` on tensors into a graph.

mod meaning;
mod nest;
mod sweep;

use std::collections::HashMap;
use std::sync::Arc;

use melior::ir::TypeLike;

use super::write::COUNTER;
use crate::error::{Error, Result};
use crate::graph::operation::Operation;
use crate::graph::scalar::{ElementExt, Scalar};
use crate::graph::{
    Block, Definition, Graph, Origin, Step, StepKind, TensorId, TensorType, Tensors, build,
};
use crate::mlir::{Attr, BlockRef, Dense, Op, Value, describe_tensor, describe_value};
use meaning::read_meaning;
use nest::read_nest;

/// The one public function of a module that has been imported.
pub fn entry(module: Op) -> Result<Op> {
    let mut functions = module.children_named("func.func");
    functions.retain(|function| function.is_public());
    match functions[..] {
        [function] => Ok(function),
        _ => Err(Error::invalid("expected one public function; run tosac-select-entry first")),
    }
}

pub fn read_function(function: Op) -> Result<Graph> {
    let mut reader = Reader::default();
    let body =
        read_block(&mut reader, only_block(function)?).map_err(|e| e.or_at(function.place()))?;
    Ok(Graph { tensors: reader.tensors, body })
}

pub fn only_block(function: Op) -> Result<BlockRef> {
    match function.blocks()[..] {
        [block] => Ok(block),
        [] => Err(Error::invalid("this function has no body").or_at(function.place())),
        _ => Err(Error::unsupported("a function with branches; use scf").or_at(function.place())),
    }
}

/// The tensors read so far, by their MLIR values. Lowering shares it.
#[derive(Default)]
pub struct Reader<'c> {
    pub tensors: Tensors,
    pub ids: HashMap<Value<'c>, TensorId>,
}

impl<'c> Reader<'c> {
    pub fn id(&self, value: Value<'c>) -> Result<TensorId> {
        self.ids.get(&value).copied().ok_or_else(|| {
            let name = value.defining_op().map_or("an argument".into(), Op::name);
            Error::unsupported(format!("this use of the value of {name}"))
        })
    }

    pub fn ids(&self, values: &[Value<'c>]) -> Result<Vec<TensorId>> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    pub fn define(
        &mut self,
        value: Value<'c>,
        how: Definition,
        from: &[Origin],
    ) -> Result<TensorId> {
        let id = self.tensors.add(signless_type(value)?, how, from.to_vec());
        self.ids.insert(value, id);
        Ok(id)
    }

    pub fn given(&mut self, values: &[Value<'c>], from: &[Origin]) -> Result<Vec<TensorId>> {
        values.iter().map(|&value| self.define(value, Definition::Given, from)).collect()
    }

    /// Reads an operation that makes a constant tensor. A splat is a nest, and so a step.
    pub fn constant(&mut self, op: Op<'c>, from: &[Origin]) -> Result<Option<Step>> {
        let definition = match op.attr("values").or(op.attr("value")).and_then(Attr::dense) {
            Some(Dense::Bytes(data)) => Definition::Literal(Arc::new(data)),
            Some(Dense::Splat(value)) => splat(&signless_type(op.result())?, value),
            Some(Dense::Resource(_)) => {
                return Err(Error::invalid("a resource is left; run tosac-lift-weights first"));
            }
            None if let Some(value) = op.attr("value").and_then(Attr::scalar) => {
                splat(&signless_type(op.result())?, value)
            }
            None if op.is("ml_program.global_load_const") => {
                Definition::Weight(op.get("global", Attr::string)?)
            }
            None => return Err(Error::unsupported("a constant that is not a dense tensor")),
        };
        let id = self.define(op.result(), definition, from)?;
        Ok(self.tensors.try_nest(id).map(|_| Step::nest(id)))
    }
}

fn splat(ty: &TensorType, value: Scalar) -> Definition {
    Definition::Nest(build(&ty.shape, Operation::Map, |body, _| body.constant(value)).into())
}

pub fn signless_type(value: Value) -> Result<TensorType> {
    let ty = describe_value(value.ty())?;
    Ok(TensorType { element: ty.element.signless(), ..ty })
}

/// The others are sizes, which are read where they are used.
fn tensors(mut values: Vec<Value>) -> Vec<Value> {
    values.retain(|value| !value.ty().is_index());
    values
}

fn read_block<'c>(reader: &mut Reader<'c>, source: BlockRef<'c>) -> Result<Block> {
    let mut block = Block { args: reader.given(&tensors(source.args()), &[])?, ..Block::default() };
    for op in source.ops() {
        match op.name().as_str() {
            "func.return" | "scf.yield" => block.results = reader.ids(&tensors(op.operands()))?,
            "scf.condition" if op.operands()[1..] == source.args() => {
                block.results = vec![condition(reader, op.operand(0))?];
            }
            _ => block.steps.extend(read_step(reader, op).map_err(|e| e.or_at(op.place()))?),
        }
    }
    Ok(block)
}

fn read_step<'c>(reader: &mut Reader<'c>, op: Op<'c>) -> Result<Option<Step>> {
    let origins = op.origins();
    let (kind, operands) = match op.name().as_str() {
        // These are read where they are used.
        "tensor.empty" | "tensor.extract" => return Ok(None),
        _ if op.blocks().is_empty()
            && op.results().first().is_some_and(|value| value.ty().is_index()) =>
        {
            return Ok(None);
        }
        "arith.constant" if describe_tensor(op.result().ty()).is_err() => return Ok(None),
        "arith.constant" | "ml_program.global_load_const" => return reader.constant(op, &origins),
        name @ ("linalg.generic" | "scf.execute_region") => {
            let is_plain = name == "linalg.generic";
            let nest = if is_plain { read_nest(reader, op) } else { read_meaning(reader, op) };
            let nest = Definition::Nest(nest?.into());
            return Ok(Some(Step::nest(reader.define(op.result(), nest, &origins)?)));
        }
        "func.call" => {
            let leaves = op.operands().into_iter().filter_map(|value| value.size()?.as_factor());
            let kind = StepKind::Call(op.get("callee", Attr::string)?, leaves.collect());
            (kind, reader.ids(&tensors(op.operands()))?)
        }
        "scf.while" => {
            let counter = op.attr(COUNTER).and_then(Attr::int).map(|number| number as usize);
            (StepKind::While(counter), reader.ids(&tensors(op.operands()))?)
        }
        "scf.if" => (StepKind::If, vec![condition(reader, op.operand(0))?]),
        name => return Err(Error::unsupported(format!("operation '{name}' at this stage"))),
    };
    let blocks = op.blocks().into_iter().map(|inner| read_block(reader, inner));
    let blocks = blocks.collect::<Result<_>>()?;
    Ok(Some(Step {
        kind,
        operands,
        blocks,
        results: reader.given(&tensors(op.results()), &origins)?,
    }))
}

/// The tensor of one element that a loop or branch tests.
fn condition<'c>(reader: &Reader<'c>, test: Value<'c>) -> Result<TensorId> {
    let extract = test.defining_op().filter(|op| op.is("tensor.extract"));
    let tensor = extract.and_then(|op| reader.id(op.operand(0)).ok());
    tensor
        .filter(|&id| reader.tensors[id].ty.count() == 1)
        .ok_or_else(|| Error::unsupported("a condition that is not a tensor's only element"))
}
