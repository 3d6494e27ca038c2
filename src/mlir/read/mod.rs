//! Reads a function of `linalg` and `scf` on tensors into a graph.

mod control;
mod meaning;
mod nest;
mod scalars;
mod sweep;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use melior::ir::TypeLike;

use crate::error::{Error, Result};
use crate::graph::index::Index;
use crate::graph::operation::Operation;
use crate::graph::scalar::{ElementExt, Scalar};
use crate::graph::size::Size;
use crate::graph::{
    Block, Definition, Graph, Origin, Step, StepKind, TensorId, TensorType, Tensors, build,
};
use crate::mlir::{Attr, BlockRef, Dense, Op, Value, describe_value};
pub use meaning::read_meaning;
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
    /// The values that count a loop's rounds.
    counters: HashMap<Value<'c>, Size>,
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
            Some(Dense::Bytes(data)) => Definition::Literal(data.into()),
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
    let args = reader.given(&tensors(source.args()), &[])?;
    Ok(Block { args, ..read_body(reader, source)? })
}

/// Of a block whose arguments are known.
fn read_body<'c>(reader: &mut Reader<'c>, source: BlockRef<'c>) -> Result<Block> {
    let mut block = Block::default();
    for op in source.ops() {
        let mut read = || {
            match op.name().as_str() {
                "func.return" | "scf.yield" => {
                    block.results = reader.ids(&tensors(op.operands()))?
                }
                "scf.condition" => {
                    block.results =
                        vec![control::condition(reader, op.operand(0), &mut block.steps)?]
                }
                "scf.while" => control::read_loop(reader, op, &mut block.steps)?,
                "scf.if" | "arith.select" if op.results().iter().any(|it| it.ty().is_tensor()) => {
                    control::read_branch(reader, op, &mut block.steps)?
                }
                _ => block.steps.extend(read_step(reader, op)?),
            }
            Ok(())
        };
        read().map_err(|error: Error| error.or_at(op.place()))?;
    }
    Ok(block)
}

fn read_step<'c>(reader: &mut Reader<'c>, op: Op<'c>) -> Result<Option<Step>> {
    let origins = op.origins();
    let nest = match op.name().as_str() {
        // Scalars and empty tensors are read where they are used.
        "tensor.empty" => return Ok(None),
        _ if !op.results().is_empty() && !op.results().iter().any(|it| it.ty().is_tensor()) => {
            return Ok(None);
        }
        "arith.constant" | "ml_program.global_load_const" => return reader.constant(op, &origins),
        "linalg.generic" => read_nest(reader, op)?,
        "scf.execute_region" => read_meaning(reader, op)?,
        // Upstream leaves this of a copy that spells equal sizes in another way.
        "tensor.cast" => {
            let shape = signless_type(op.result())?.shape;
            reader.tensors.view(reader.id(op.operand(0))?, Index::loops(&shape), &shape)
        }
        "func.call" => {
            let size = |value: Value<'c>| {
                value.size().or(reader.counters.get(&value).copied())?.as_factor()
            };
            return Ok(Some(Step {
                kind: StepKind::Call(
                    op.get("callee", Attr::string)?,
                    op.operands().into_iter().filter_map(size).collect(),
                ),
                operands: reader.ids(&tensors(op.operands()))?,
                results: reader.given(&tensors(op.results()), &origins)?,
                blocks: Vec::new(),
            }));
        }
        name => return Err(Error::unsupported(format!("operation '{name}' at this stage"))),
    };
    Ok(Some(Step::nest(reader.define(op.result(), Definition::Nest(nest.into()), &origins)?)))
}
