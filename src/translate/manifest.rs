//! Reads the host function and the kernels' signatures into a manifest.

use std::collections::HashMap;
use std::num::NonZero;

use melior::ir::{Type, TypeLike};
use tosac_runtime::Tensor;
use tosac_runtime::manifest::{
    Access, Binding, Buffer, Condition, FORMAT_VERSION, Kernel, LoopKind, Manifest, MathMode,
    Operand, Requirement, Size, State, Step, TensorMap, TensorType,
};
use tosac_text::limits::MAX_CONTROL_FLOW;

use super::shared_memory;
use crate::error::{Error, Result};
use crate::generate::{
    CLUSTER, PERSISTENT, READ_ONLY, SCHEDULE, STARTS_EARLY, TENSOR_MAPS, WEIGHT_TYPE,
};
use crate::graph::Origin;
use crate::graph::size::{self, Factor};
use crate::mlir::read::entry;
use crate::mlir::write::{
    COUNTER, INTERNAL, NAMES, NARROWED, RUNS_AHEAD, SIGNATURE, STATE, requirements,
};
use crate::mlir::{Attr, BlockRef, Memref, Op, SIZE, Value, describe_tensor, function_types};
use crate::session::Session;

/// Returns the manifest, and the weights that it names.
pub fn read<'c>(
    session: &Session<'c>,
    module: Op<'c>,
    file: &str,
) -> Result<(Manifest, Vec<Tensor>)> {
    let function = entry(module)?;
    let (inputs, outputs) =
        function.get(SIGNATURE, |signature| function_types(signature.as_type()?))?;
    let globals = module.children_named("memref.global");
    let weights = globals.iter().map(|&global| weight(session, global)).collect::<Result<_>>()?;
    let kernels = shared_memory::kernels(module);

    let args = function.blocks()[0].args();
    let state = function.attr(STATE).and_then(Attr::list).unwrap_or_default();
    let variables = state.iter().zip(args.iter().skip(inputs.len()));
    let buffers = (0..inputs.len())
        .map(Buffer::Input)
        .chain((0..state.len()).map(Buffer::State))
        .chain((0..outputs.len()).map(Buffer::Output));
    let workspace = args.last().map(|&arg| (arg, Buffer::Workspace));
    let numbered =
        |ops: &[Op]| ops.iter().enumerate().map(|(number, op)| (op.symbol(), number)).collect();
    let host = Host {
        buffers: args.iter().copied().zip(buffers).chain(workspace).collect(),
        weights: numbered(&globals),
        kernels: numbered(&kernels),
    };
    if let Some(op) = nested_deeper(function, MAX_CONTROL_FLOW) {
        return Err(Error::over_limit(format!(
            "loops and branches are nested more than {MAX_CONTROL_FLOW} deep"
        ))
        .or_at(op.place()));
    }
    let variable = |(initial, &buffer): (&Attr, &Value)| {
        let messages = initial.list().unwrap_or_default().into_iter().map(Attr::string);
        let initial = initial.string().and_then(|name| host.weights.get(&name).copied());
        let assertions = messages.collect::<Option<_>>()?;
        Some(State { bytes: bytes(buffer)?, initial, assertions, entry: None })
    };
    let requirement = |(holds, otherwise): (size::Size, String)| Requirement {
        holds: holds.expression(),
        otherwise,
    };
    let [input_names, output_names] = names(function, [inputs.len(), outputs.len()])?;
    let narrowed = function.attr(NARROWED).and_then(Attr::list).unwrap_or_default();
    let read = || {
        Some(Manifest {
            format_version: FORMAT_VERSION,
            target: session.options.target.name().into(),
            arch: session.machine.arch.clone(),
            math_mode: MathMode::Safe,
            entry: function.symbol(),
            inputs: inputs.into_iter().map(tensor_type).collect::<Option<_>>()?,
            outputs: outputs.into_iter().map(tensor_type).collect::<Option<_>>()?,
            input_names,
            output_names,
            narrowed: narrowed.into_iter().filter_map(Attr::string).collect(),
            weights: globals.iter().map(|global| global.symbol()).collect(),
            state: variables.map(variable).collect::<Option<_>>()?,
            requirements: requirements(function).into_iter().map(requirement).collect(),
            workspace_bytes: Memref::describe(args.last()?.ty(), || function.attr(SIZE)?.size())?
                .bytes()
                .expression(),
            kernels: kernels.iter().map(|&op| kernel(op, file)).collect::<Option<_>>()?,
            program: host.steps(function.blocks()[0])?,
            other_entries: Vec::new(),
        })
    };
    Ok((
        read().ok_or_else(|| Error::internal("the host function has an unexpected form"))?,
        weights,
    ))
}

fn names(function: Op, counts: [usize; 2]) -> Result<[Vec<String>; 2]> {
    let Some(given) = function.attr(NAMES) else { return Ok(Default::default()) };
    let strings = |list: Attr| list.list()?.into_iter().map(Attr::string).collect();
    let lists: Option<Vec<Vec<String>>> =
        given.list().and_then(|it| it.into_iter().map(strings).collect());
    let lists = lists.and_then(|lists| <[Vec<String>; 2]>::try_from(lists).ok());
    lists.filter(|lists| lists.each_ref().map(Vec::len) == counts).ok_or_else(|| {
        let message =
            format!("{NAMES} must list a name for each argument, and then for each result");
        Error::invalid(message).or_at(function.place())
    })
}

fn nested_deeper(op: Op, levels: usize) -> Option<Op> {
    let mut inner = op.children().into_iter().filter(|child| !child.blocks().is_empty());
    inner.find_map(|child| if levels == 0 { Some(child) } else { nested_deeper(child, levels - 1) })
}

fn weight(session: &Session, global: Op) -> Result<Tensor> {
    let (name, ty) = (global.symbol(), describe_tensor(global.get(WEIGHT_TYPE, Attr::as_type)?)?);
    let data = session.weights.borrow().get(&name).ok_or_else(|| {
        let message =
            format!("@{name} has no values that tosac can read; --emit leaves weights out");
        Error::invalid(message).or_at(global.place())
    })?;
    let shape = ty.shape.iter().map(|size| size.fixed() as u64).collect();
    Tensor::sharing(ty.element, shape, data).map_err(|error| Error::internal(error.to_string()))
}

fn bytes(memref: Value) -> Option<Size> {
    Some(Memref::of(memref)?.bytes().expression())
}

fn tensor_type(ty: Type) -> Option<TensorType> {
    let ty = describe_tensor(ty).ok()?;
    Some(TensorType {
        element: ty.element,
        shape: ty.shape.into_iter().map(size::Size::expression).collect(),
    })
}

fn kernel(op: Op, file: &str) -> Option<Kernel> {
    let binding = |(arg, attributes): (Value, Attr)| {
        let access =
            if attributes.field(READ_ONLY).is_some() { Access::Read } else { Access::Write };
        let ty = Memref::describe(arg.ty(), || attributes.field(SIZE)?.size())?;
        Some(Binding { element: ty.element, bytes: ty.bytes().expression(), access })
    };
    let source = |Origin { place, operation }: Origin| match place {
        Some(place) => format!("{operation} {}:{}", place.line, place.column),
        None => operation.to_string(),
    };
    let threads: Vec<u32> =
        op.attr("known_block_size")?.ints()?.into_iter().map(|count| count as u32).collect();
    let args = op.blocks()[0].args().into_iter().zip(op.attr("arg_attrs")?.list()?);
    let (buffers, scalars): (Vec<_>, Vec<_>) = args.partition(|(arg, _)| arg.ty().is_mem_ref());
    let parameter =
        |(_, attributes): (Value, Attr)| Some(attributes.field(SIZE)?.size()?.expression());
    let maps = op.attr(TENSOR_MAPS).and_then(Attr::list).unwrap_or_default();
    Some(Kernel {
        tensor_maps: maps.into_iter().map(tensor_map).collect::<Option<_>>()?,
        persistent: op.attr(PERSISTENT).is_some(),
        cluster: op.attr(CLUSTER).and_then(|it| NonZero::new(*it.ints()?.first()? as u32)),
        starts_early: op.attr(STARTS_EARLY).is_some(),
        name: op.symbol(),
        file: file.into(),
        workgroup_size: threads.try_into().ok()?,
        shared_bytes: shared_memory::layout(op).1 as u32,
        bindings: buffers.into_iter().map(binding).collect::<Option<_>>()?,
        parameters: scalars.into_iter().map(parameter).collect::<Option<_>>()?,
        schedule: op.attr(SCHEDULE)?.string()?,
        sources: op.origins().into_iter().map(source).collect(),
        shader: None,
    })
}

fn tensor_map(map: Attr) -> Option<TensorMap> {
    let sizes = |name: &str| -> Option<Vec<Size>> {
        map.field(name)?.list()?.into_iter().map(|it| Some(it.size()?.expression())).collect()
    };
    let box_sizes: Vec<u32> = map.field("box")?.ints()?.into_iter().map(|it| it as u32).collect();
    Some(TensorMap {
        binding: map.field("binding")?.int()? as usize,
        offset: map.field("offset")?.int()? as u64,
        sizes: sizes("sizes")?.try_into().ok()?,
        strides: sizes("strides")?.try_into().ok()?,
        box_sizes: box_sizes.try_into().ok()?,
    })
}

struct Host<'c> {
    buffers: HashMap<Value<'c>, Buffer>,
    weights: HashMap<String, usize>,
    kernels: HashMap<String, usize>,
}

impl<'c> Host<'c> {
    fn steps(&self, block: BlockRef<'c>) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        for op in block.ops() {
            let operands = op.operands();
            let inner = |number: usize| self.steps(op.blocks()[number]);
            steps.push(match op.name().as_str() {
                "gpu.launch_func" => Step::Launch {
                    kernel: *self.kernels.get(&op.attr("kernel")?.string()?)?,
                    grid: [operands[0].size()?, operands[1].size()?, operands[2].size()?]
                        .map(size::Size::expression),
                    operands: operands[6..]
                        .iter()
                        .filter(|value| value.ty().is_mem_ref())
                        .map(|&value| self.operand(value))
                        .collect::<Option<_>>()?,
                },
                "memref.copy" => Step::Copy {
                    from: self.operand(operands[0])?,
                    to: self.operand(operands[1])?,
                    bytes: bytes(operands[0])?,
                },
                "scf.while" => {
                    let condition = self.condition(op.blocks()[0].ops().last()?.operand(0))?;
                    let counter =
                        op.attr(COUNTER).and_then(Attr::int).map(|number| number as usize);
                    let kind = match (op.attr(RUNS_AHEAD), op.attr(INTERNAL)) {
                        (Some(_), _) => LoopKind::RunsAhead,
                        (_, Some(_)) => LoopKind::Internal,
                        _ => LoopKind::Plain,
                    };
                    Step::While { counter, before: inner(0)?, condition, body: inner(1)?, kind }
                }
                "scf.if" => Step::If {
                    condition: self.condition(operands[0])?,
                    then: inner(0)?,
                    otherwise: inner(1)?,
                },
                "arith.index_cast"
                    if let Some(Factor::Register(register)) =
                        op.result().size().and_then(size::Size::as_factor) =>
                {
                    let scalar = operands[0].defining_op()?.operand(0);
                    Step::Read {
                        from: self.operand(scalar)?,
                        element: Memref::of(scalar)?.element,
                        register,
                    }
                }
                // Views, sizes and the loads of conditions are read where they are used.
                _ => continue,
            });
        }
        Some(steps)
    }

    fn condition(&self, test: Value<'c>) -> Option<Condition> {
        let tested = *test.defining_op()?.operands().first()?;
        Some(match tested.size() {
            Some(size) => Condition::NotNegative(size.expression()),
            None => Condition::Flag(self.operand(*tested.defining_op()?.operands().first()?)?),
        })
    }

    fn operand(&self, mut memref: Value<'c>) -> Option<Operand> {
        let mut offset = size::Size::Fixed(0);
        while let Some(view) = memref.defining_op().filter(|op| op.is("memref.view")) {
            offset = offset + view.operand(1).size()?;
            memref = view.operand(0);
        }
        let buffer = match memref.defining_op() {
            Some(global) => Buffer::Weight(*self.weights.get(&global.attr("name")?.string()?)?),
            None => *self.buffers.get(&memref)?,
        };
        Some(Operand { buffer, offset: offset.expression() })
    }
}
