//! Turns the recorded graph into verified MLIR.

use std::collections::HashMap;

use melior::Context;
use melior::dialect::ods::{scf, tensor, tosa};
use melior::dialect::{DialectRegistry, func};
use melior::ir::attribute::{ArrayAttribute, StringAttribute, TypeAttribute};
use melior::ir::operation::{OperationLike, OperationMutLike};
use melior::ir::r#type::FunctionType;
use melior::ir::{
    self, Attribute, Block, BlockLike, Identifier, Location, Module, Operation, RegionLike, Type,
    ValueLike,
};
use melior::utility::register_all_dialects;
use tosac_text::{Blob, Blobs};

use super::Value;
use super::graph::{Caller, Definition, Graph, Info, Kind, Node, Region, Symbol};
use super::site::{Site, dense, element_type, indices, tensor_type, value_type};
use crate::graph::weights::LITERAL_LIMIT;
use crate::import::{ENTRY, ORIGIN};
use crate::mlir::collect_errors;
use crate::mlir::write::NAMES;
use crate::runtime::Tensor;
use crate::{Error, ErrorKind};

/// With `blobs`, long constants go there, and the text has only their names.
pub(super) fn module_text(
    graph: &Graph,
    caller: Caller,
    blobs: Option<&mut Blobs>,
) -> Result<String, Error> {
    // Loading every dialect would take longer than building most programs.
    let registry = DialectRegistry::new();
    register_all_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    for dialect in ["arith", "cf", "func", "linalg", "math", "scf", "tensor", "tosa"] {
        context.get_or_load_dialect(dialect);
    }

    let mut emitter = Emitter { context: &context, graph, values: HashMap::new(), blobs };
    let module = Module::new(emitter.location(caller));
    let is_entry = |symbol: &&Symbol| matches!(symbol.definition, Definition::Entry(_));
    let (entries, others): (Vec<_>, Vec<_>) = graph.symbols.iter().partition(is_entry);
    let mut all: Vec<_> = others.into_iter().map(|symbol| emitter.symbol(symbol)).collect();
    if !graph.main.results.is_empty() {
        let mut main = emitter.function("main", &graph.main, true, emitter.location(caller));
        if let Some(names) = &graph.names {
            let list = |items: &[Attribute<'_>]| ArrayAttribute::new(&context, items).to_string();
            let strings = |names: &Vec<String>| {
                let each = names.iter().map(|name| StringAttribute::new(&context, name).into());
                list(&each.collect::<Vec<_>>())
            };
            let text = format!("[{}, {}]", strings(&names[0]), strings(&names[1]));
            main.set_attribute(NAMES, Attribute::parse(&context, &text).expect("MLIR printed it"));
        }
        all.push(main);
    }
    all.extend(entries.into_iter().map(|symbol| emitter.symbol(symbol)));
    for operation in all {
        module.body().append_operation(operation);
    }
    // What the builder's own checks let by is reported at the call that built it.
    collect_errors(&context, ErrorKind::Invalid, || module.as_operation().verify().then_some(()))?;
    Ok(module.as_operation().to_string())
}

struct Emitter<'c, 'a> {
    context: &'c Context,
    graph: &'a Graph,
    values: HashMap<Value, ir::Value<'c, 'a>>,
    blobs: Option<&'a mut Blobs>,
}

/// How a region ends.
#[derive(Clone, Copy)]
enum End {
    Return,
    TosaYield,
    ScfYield,
    /// The first result decides whether the loop goes on.
    ScfCondition,
}

impl<'c: 'a, 'a> Emitter<'c, 'a> {
    fn symbol(&mut self, Symbol { name, definition, caller }: &Symbol) -> Operation<'c> {
        let location = self.location(caller);
        match definition {
            Definition::Variable(initial) => self.variable(name, initial, location),
            Definition::Function(body) => self.function(name, body, false, location),
            Definition::Entry(body) => self.function(name, body, true, location),
        }
    }

    fn variable(&self, name: &str, initial: &Tensor, location: Location<'c>) -> Operation<'c> {
        let shape: Vec<i64> = initial.shape().iter().map(|&size| size as i64).collect();
        tosa::VariableOperationBuilder::new(self.context, location)
            .sym_name(StringAttribute::new(self.context, name))
            .var_shape(indices(self.context, &shape))
            .r#type(TypeAttribute::new(element_type(self.context, initial.element())))
            .initial_value(dense(self.context, initial))
            .build()
            .into()
    }

    fn function(
        &mut self,
        name: &str,
        body: &Region,
        is_entry: bool,
        location: Location<'c>,
    ) -> Operation<'c> {
        let context = self.context;
        let (arguments, results) = (self.types_of(&body.arguments), self.types_of(&body.results));
        let signature = TypeAttribute::new(FunctionType::new(context, &arguments, &results).into());
        let private = StringAttribute::new(context, "private").into();
        let attributes = match (is_entry, self.graph.has_entries()) {
            (false, _) => vec![(Identifier::new(context, "sym_visibility"), private)],
            (true, true) => vec![(Identifier::new(context, ENTRY), Attribute::unit(context))],
            (true, false) => Vec::new(),
        };
        let body = self.region(body, End::Return, location);
        let name = StringAttribute::new(context, name);
        func::func(context, name, signature, body, &attributes, location)
    }

    fn region(&mut self, region: &Region, end: End, location: Location<'c>) -> ir::Region<'c> {
        self.fill(Block::new(&[]), &region.arguments, region, end, location)
    }

    /// The body of an `scf.for`, whose counter is a scalar in MLIR and a tensor in the builder.
    fn counted_region(&mut self, region: &Region, location: Location<'c>) -> ir::Region<'c> {
        let (block, counter) = (Block::new(&[]), region.arguments[0]);
        let scalar = block.add_argument(self.element_of(counter), location);
        let op = tensor::FromElementsOperationBuilder::new(self.context, location);
        let op = op.result(self.types_of(&[counter])[0]).elements(&[scalar]).build();
        let op = block.append_operation(op.into());
        self.values.insert(counter, op.result(0).expect("it has a result").into());
        self.fill(block, &region.arguments[1..], region, End::ScfYield, location)
    }

    fn fill(
        &mut self,
        block: Block<'c>,
        arguments: &[Value],
        region: &Region,
        end: End,
        location: Location<'c>,
    ) -> ir::Region<'c> {
        for (&argument, ty) in arguments.iter().zip(self.types_of(arguments)) {
            self.values.insert(argument, block.add_argument(ty, location));
        }
        for node in &region.nodes {
            // A constant that an operation wanted in another shape has been made anew.
            let is_used = |value| self.graph.used.contains(value) || region.results.contains(value);
            if matches!(node.kind, Kind::Constant(_)) && !is_used(&node.results[0]) {
                continue;
            }
            let mut operation = self.operation(node, &block);
            if let Some(origin) = &node.origin {
                operation.set_attribute(ORIGIN, StringAttribute::new(self.context, origin).into());
            }
            let operation = block.append_operation(operation);
            for (i, ty) in self.types_of(&node.results).into_iter().enumerate() {
                let value = operation.result(i).expect("it has a result for each recorded one");
                // Some generated builders infer their own, and know less about dynamic sizes.
                value.set_type(ty);
                self.values.insert(node.results[i], value.into());
            }
        }
        let (context, results) = (self.context, self.values_of(&region.results));
        block.append_operation(match end {
            End::Return => func::r#return(&results, location),
            End::TosaYield => tosa::r#yield(context, &results, location).into(),
            End::ScfYield => scf::r#yield(context, &results, location).into(),
            End::ScfCondition => {
                let condition = self.extract(region.results[0], &block, location);
                scf::condition(context, condition, &results[1..], location).into()
            }
        });
        let built = ir::Region::new();
        built.append_block(block);
        built
    }

    fn operation(&mut self, node: &Node, block: &Block<'c>) -> Operation<'c> {
        let (context, location) = (self.context, self.location(node.caller));
        let (operands, results) = (&self.values_of(&node.operands), &self.types_of(&node.results));
        match &node.kind {
            Kind::Plain(build) => build(&Site { context, location, operands, results, block }),
            Kind::Constant(tensor) => tosa::ConstOperationBuilder::new(context, location)
                .values(self.contents(tensor))
                .build()
                .into(),
            Kind::WhileLoop([test, body]) => tosa::WhileOperationBuilder::new(context, location)
                .output_list(results)
                .input_list(operands)
                .cond_graph(self.region(test, End::TosaYield, location))
                .body_graph(self.region(body, End::TosaYield, location))
                .build()
                .into(),
            Kind::CondIf([then, otherwise]) => tosa::IfOperationBuilder::new(context, location)
                .output_list(results)
                .condition(operands[0])
                .input_list(&operands[1..])
                .then_graph(self.region(then, End::TosaYield, location))
                .else_graph(self.region(otherwise, End::TosaYield, location))
                .build()
                .into(),
            Kind::ScfWhile([before, after]) => scf::WhileOperationBuilder::new(context, location)
                .results(results)
                .inits(operands)
                .before(self.region(before, End::ScfCondition, location))
                .after(self.region(after, End::ScfYield, location))
                .build()
                .into(),
            Kind::ScfIf([then, otherwise]) => scf::IfOperationBuilder::new(context, location)
                .results(results)
                .condition(self.extract(node.operands[0], block, location))
                .then_region(self.region(then, End::ScfYield, location))
                .else_region(self.region(otherwise, End::ScfYield, location))
                .build()
                .into(),
            Kind::ScfFor(body) => scf::ForOperationBuilder::new(context, location)
                .results(results)
                .lower_bound(self.extract(node.operands[0], block, location))
                .upper_bound(self.extract(node.operands[1], block, location))
                .step(self.extract(node.operands[2], block, location))
                .init_args(&operands[3..])
                .region(self.counted_region(body, location))
                .build()
                .into(),
        }
    }

    fn contents(&mut self, tensor: &Tensor) -> Attribute<'c> {
        let is_long = tensor.shape().iter().product::<u64>() > LITERAL_LIMIT as u64;
        let Some(blobs) = self.blobs.as_mut().filter(|_| is_long) else {
            return dense(self.context, tensor);
        };
        let name = format!("constant{}", blobs.len());
        let ty = tensor_type(self.context, tensor.element(), tensor.shape());
        let resource = Attribute::parse(self.context, &format!("dense_resource<{name}> : {ty}"));
        blobs.insert(name, Blob { data: tensor.shared_bytes(), is_literal: false });
        resource.expect("a resource needs no data")
    }

    /// The element of a tensor of rank 0, since SCF is steered by scalars.
    fn extract(&self, x: Value, block: &Block<'c>, location: Location<'c>) -> ir::Value<'c, 'a> {
        let op = tensor::ExtractOperationBuilder::new(self.context, location);
        let op = op.result(self.element_of(x)).tensor(self.values[&x]).indices(&[]).build();
        block.append_operation(op.into()).result(0).expect("it has a result").into()
    }

    fn values_of(&self, values: &[Value]) -> Vec<ir::Value<'c, 'a>> {
        values.iter().map(|value| self.values[value]).collect()
    }

    fn types_of(&self, values: &[Value]) -> Vec<Type<'c>> {
        values.iter().map(|x| value_type(self.context, &self.graph.infos[x.index])).collect()
    }

    fn element_of(&self, x: Value) -> Type<'c> {
        let Info::Tensor(ty, _) = &self.graph.infos[x.index] else {
            unreachable!("it is a tensor")
        };
        element_type(self.context, ty.element)
    }

    fn location(&self, caller: Caller) -> Location<'c> {
        Location::new(self.context, caller.file(), caller.line() as usize, caller.column() as usize)
    }
}
