//! Turns the recorded graph into verified MLIR.

use std::collections::HashMap;

use melior::Context;
use melior::dialect::func;
use melior::dialect::ods::tosa::{
    ConstShapeOperationBuilder, WhileOperationBuilder, YieldOperationBuilder,
};
use melior::ir::attribute::{
    DenseElementsAttribute, IntegerAttribute, StringAttribute, TypeAttribute,
};
use melior::ir::operation::OperationLike;
use melior::ir::r#type::{FunctionType, IntegerType, RankedTensorType};
use melior::ir::{self, Block, BlockLike, Location, Module, Operation, RegionLike, Type};

use super::Value;
use super::graph::{Caller, Kind, Node, Region};
use super::types::Shaped;
use crate::graph::TensorType;
use crate::mlir::{Ty, collect_errors, new_context};
use crate::runtime::{ElementType, Tensor};
use crate::{Error, ErrorKind};

/// What an operation of one result is built from.
pub(super) struct Site<'c, 'a> {
    pub context: &'c Context,
    pub location: Location<'c>,
    pub operands: &'a [ir::Value<'c, 'a>],
    pub result: Type<'c>,
    block: &'a Block<'c>,
}

impl<'c, 'a> Site<'c, 'a> {
    pub fn axis(&self, axis: usize) -> IntegerAttribute<'c> {
        IntegerAttribute::new(IntegerType::new(self.context, 32).into(), axis as i64)
    }

    /// Puts a `tosa.const_shape` before the operation.
    pub fn constant_shape(&self, shape: &[u64]) -> ir::Value<'c, 'a> {
        let rank = shape.len();
        let sizes = RankedTensorType::new(&[rank as u64], Type::index(self.context), None);
        let bytes: Vec<u8> = shape.iter().flat_map(|size| size.to_ne_bytes()).collect();
        // MLIR's C API has no constructor for this type.
        let ty = Type::parse(self.context, &format!("!tosa.shape<{rank}>"));
        let op = ConstShapeOperationBuilder::new(self.context, self.location)
            .output(ty.expect("the TOSA dialect is loaded"))
            .values(DenseElementsAttribute::raw_buffer(sizes.into(), &bytes).into());
        self.block.append_operation(op.build().into()).result(0).expect("it has a result").into()
    }
}

/// The tensor's contents as an attribute.
pub(super) fn dense<'c>(context: &'c Context, tensor: &Tensor) -> DenseElementsAttribute<'c> {
    let ty = tensor_type(context, tensor.element(), tensor.shape());
    if tensor.element() == ElementType::I1 {
        // MLIR packs booleans eight to a byte, so ours cannot be handed over as they are.
        let values: Vec<i32> = tensor.bytes().iter().copied().map(i32::from).collect();
        return DenseElementsAttribute::bool_values(ty, &values);
    }
    DenseElementsAttribute::raw_buffer(ty, tensor.bytes())
}

fn tensor_type<'c>(context: &'c Context, element: ElementType, shape: &[u64]) -> Type<'c> {
    let shape = shape.iter().map(|&size| size as i64).collect();
    Ty::Tensor(TensorType { element, shape }).to_type(context)
}

/// The text of a module whose `main` is `function`. `types` is indexed by [`Value::index`].
pub(super) fn module_text(
    function: &Region,
    types: &[Shaped],
    caller: Caller,
) -> Result<String, Error> {
    let context = new_context();
    let mut emitter = Emitter { context: &context, types, values: HashMap::new() };
    let location = emitter.location(caller);
    let signature = FunctionType::new(
        &context,
        &emitter.types_of(&function.arguments),
        &emitter.types_of(&function.results),
    );
    let body = emitter.region(function, location, |results| func::r#return(results, location));
    let name = StringAttribute::new(&context, "main");
    let main =
        func::func(&context, name, TypeAttribute::new(signature.into()), body, &[], location);
    let module = Module::new(location);
    module.body().append_operation(main);
    // What the builder's own checks let by is reported at the call that built it.
    collect_errors(&context, ErrorKind::Invalid, || module.as_operation().verify().then_some(()))?;
    Ok(module.as_operation().to_string())
}

struct Emitter<'c, 'a> {
    context: &'c Context,
    types: &'a [Shaped],
    /// By [`Value::index`].
    values: HashMap<usize, ir::Value<'c, 'a>>,
}

impl<'c: 'a, 'a> Emitter<'c, 'a> {
    fn region(
        &mut self,
        region: &Region,
        location: Location<'c>,
        terminator: impl FnOnce(&[ir::Value<'c, 'a>]) -> Operation<'c>,
    ) -> ir::Region<'c> {
        let block = Block::new(&[]);
        for (argument, ty) in region.arguments.iter().zip(self.types_of(&region.arguments)) {
            self.values.insert(argument.index, block.add_argument(ty, location));
        }
        for node in &region.nodes {
            let operation = block.append_operation(self.operation(node, &block));
            for (i, result) in node.results.iter().enumerate() {
                let value = operation.result(i).expect("it has a result for each recorded one");
                self.values.insert(result.index, value.into());
            }
        }
        block.append_operation(terminator(&self.values_of(&region.results)));
        let built = ir::Region::new();
        built.append_block(block);
        built
    }

    fn operation(&mut self, node: &Node, block: &Block<'c>) -> Operation<'c> {
        let (context, location) = (self.context, self.location(node.caller));
        let (operands, results) = (self.values_of(&node.operands), self.types_of(&node.results));
        let yielding = |values: &[ir::Value<'c, 'a>]| {
            YieldOperationBuilder::new(context, location).inputs(values).build().into()
        };
        match &node.kind {
            Kind::Plain(build) => {
                build(&Site { context, location, operands: &operands, result: results[0], block })
            }
            Kind::While { condition, body } => WhileOperationBuilder::new(context, location)
                .output_list(&results)
                .input_list(&operands)
                .cond_graph(self.region(condition, location, yielding))
                .body_graph(self.region(body, location, yielding))
                .build()
                .into(),
        }
    }

    fn values_of(&self, values: &[Value]) -> Vec<ir::Value<'c, 'a>> {
        values.iter().map(|value| self.values[&value.index]).collect()
    }

    fn types_of(&self, values: &[Value]) -> Vec<Type<'c>> {
        let types = values.iter().map(|value| &self.types[value.index]);
        types.map(|ty| tensor_type(self.context, ty.element, &ty.shape)).collect()
    }

    fn location(&self, caller: Caller) -> Location<'c> {
        Location::new(self.context, caller.file(), caller.line() as usize, caller.column() as usize)
    }
}
