//! The generate stage: a `gpu.func` for each kernel, and a host function that launches them.

mod attention;
mod contract;
mod fragments;
mod function;
mod grid;
mod host;
mod kernel;
mod labels;
mod map;
mod matrix;
mod memory;
mod reduce;
mod scatter;
mod site;
mod sizes;
mod summand;
mod warpgroups;
mod window;
mod workspace;

use std::collections::HashMap;

use tosac_text::limits::MAX_ELEMENTS;

use crate::error::{Error, Result};
use crate::fuse::{GENERATOR, Generator};
use crate::graph::contraction::Contraction;
use crate::graph::size::Size;
use crate::graph::{Graph, StepKind, TensorId};
use crate::mlir::read::{entry, read_function};
use crate::mlir::write::add_requirements;
use crate::mlir::{Attr, Builder, Memref, Op, SIZE, describe_tensor};
use crate::session::Session;
use crate::tuning::Choice;
use function::Function;
use kernel::Kernel;

pub use host::WEIGHT_TYPE;
pub use kernel::NOT_NEGATIVE;
pub use labels::{COMMENT, NAME, UPDATES};
pub use warpgroups::{TENSOR_MAP, TENSOR_MAPS};
pub use workspace::{Arena, plan_memory};

/// The `gpu.module` that holds the kernels.
const KERNELS: &str = "kernels";

/// A kernel's attribute that describes its schedule.
pub const SCHEDULE: &str = "tosac.schedule";

/// An argument's attribute that says that the kernel does not write it.
pub const READ_ONLY: &str = "llvm.readonly";

/// An argument's attribute that holds its type as a tensor.
pub const TENSOR_TYPE: &str = "tosac.type";

/// What the host needs to launch a kernel.
struct Launch {
    /// Across and down.
    groups: [Size; 2],
    threads: i64,
    /// Whether the result must start as a copy of the first operand.
    updates: bool,
    /// The results that are written into an operand's memory, by position, each with that operand's.
    in_place: Vec<(usize, usize)>,
    /// For each argument, its type and its position among the call's operands and then results.
    arguments: Vec<(Memref, usize)>,
    parameters: Vec<Size>,
    /// The dynamic sizes that must not exceed the greatest i32.
    extremes: Vec<Size>,
}

pub fn generate_kernels<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let (main, old) = (entry(module)?, module.children());
    check_stored(main)?;
    let b = Builder::at_end(session.context, module.blocks()[0]);
    let name = if main.symbol() == KERNELS { "device_kernels" } else { KERNELS };
    let container = b.op("gpu.module").attr("sym_name", b.string(name)).block(&[]).finish();
    let mut launches = HashMap::new();
    for source in module.children_named("func.func") {
        if let Some(generator) =
            source.attr(GENERATOR).and_then(Attr::string).and_then(|name| Generator::named(&name))
        {
            let launch = generate_kernel(
                session,
                b.inside(container, 0).located_as(source),
                source,
                generator,
            );
            launches.insert(source.symbol(), launch.map_err(|error| error.or_at(source.place()))?);
        }
    }
    let extremes = sizes::greatest(launches.values().flat_map(|launch| launch.extremes.clone()));
    let fits =
        |size: Size| (-size + i64::from(i32::MAX), "a tensor is too big for 32-bit indices".into());
    add_requirements(b, main, &extremes.into_iter().map(fits).collect::<Vec<_>>());
    host::write(session, b, main, name, &launches)?;
    module.set_attr("gpu.container_module", b.unit());
    old.into_iter().for_each(Op::erase);
    Ok(())
}

/// Whatever fusion has left in the host function is in memory, where kernels index it.
fn check_stored(main: Op) -> Result<()> {
    for op in [main].into_iter().chain(main.descendants()) {
        let arguments = op.blocks().into_iter().flat_map(|block| block.args());
        let mut types = arguments.chain(op.results()).flat_map(|it| describe_tensor(it.ty()));
        if let Some(ty) = types.find(|ty| ty.count().is_at_least(MAX_ELEMENTS + 1)) {
            let message = format!("{ty} has more than {MAX_ELEMENTS} elements");
            return Err(Error::over_limit(message).or_at(op.place()));
        }
    }
    Ok(())
}

fn generate_kernel<'c>(
    session: &Session<'c>,
    b: Builder<'c>,
    source: Op<'c>,
    generator: Generator,
) -> Result<Launch> {
    let mut graph = read_function(source)?;
    graph.prune();
    let tuning = session.tuning.borrow();
    let mut k = Kernel::new(b, &source.symbol(), &session.machine, &graph.tensors);
    let key = tuning_key(generator, &graph);
    k.wish = tuning.schedule(&key);
    let schedule = write_body(&mut k, &graph, generator)?;
    let stores = Function::of(&graph).map(|f| f.stores).unwrap_or_default();
    let mut schedules = std::mem::take(&mut k.schedules);
    // Tuning compares whole results.
    schedules.retain(|_| !stores.iter().any(|store| store.is_piece));
    session.choices.borrow_mut().push(Choice { kernel: source.symbol(), key, schedules });
    k.b.op("gpu.return").finish();

    // Tensors never overlap while both are live, and a kernel never reads what it writes.
    let promises = |binding: &memory::Binding| {
        let length = binding.buffer.ty.length;
        let mut promises = vec![("llvm.noalias", b.unit())];
        promises.extend((!binding.writes).then(|| (READ_ONLY, b.unit())));
        promises.extend((!length.is_fixed()).then(|| (SIZE, b.size_attr(length))));
        if k.machine.is_read {
            let (stem, among) = if binding.writes {
                ("out", &graph.body.results)
            } else {
                ("in", &graph.body.args)
            };
            let number = among.iter().position(|&id| id == binding.tensor).unwrap_or_default();
            let role = k.tensor_names.get(&binding.tensor).map(|name| name.to_string());
            // Not `input0`, which is the model's own in the host function.
            let name =
                if among.len() > 1 { format!("{stem}{number}") } else { format!("{stem}put") };
            promises.push((NAME, b.string(&role.unwrap_or(name))));
            promises.push((TENSOR_TYPE, b.type_attr(b.ty(&graph.tensors[binding.tensor].ty))));
        }
        b.dictionary(&promises)
    };
    let meanings = k.parameters.iter().map(|(size, value)| {
        let name = k.argument_names.get(value).map(|name| (NAME, b.string(name)));
        b.dictionary(&[(SIZE, b.size_attr(*size))].into_iter().chain(name).collect::<Vec<_>>())
    });
    let attributes: Vec<_> = k.bindings.iter().map(promises).chain(meanings).collect();
    let types: Vec<_> = k.function.blocks()[0].args().iter().map(|arg| arg.ty()).collect();
    let (threads, groups) = k.launch;
    k.function.set_attr("function_type", b.function_type(&types, &[]));
    k.function.set_attr("arg_attrs", b.list(&attributes));
    k.function.set_attr("known_block_size", b.i32_array(&[threads as i32, 1, 1]));
    k.function.set_attr(SCHEDULE, b.string(&schedule));
    if k.extremes.iter().any(|size| size.is_at_least(1 << 31)) {
        return Err(Error::over_limit("an index of this operation does not fit 32 bits"));
    }
    if k.machine.pointer_casts && k.bindings.len() > k.machine.max_tensors {
        let (count, arch, most) = (k.bindings.len(), k.machine.arch, k.machine.max_tensors);
        return Err(Error::over_limit(format!(
            "this operation uses {count} tensors, and {arch} allows {most}"
        )));
    }
    let tensors = [&graph.body.args[..], &graph.body.results].concat();
    let argument = |binding: &memory::Binding| {
        let position = tensors.iter().position(|&id| id == binding.tensor);
        Ok((
            binding.buffer.ty,
            position
                .ok_or_else(|| Error::invalid("a kernel function may load only its arguments"))?,
        ))
    };
    let in_place = |store: &function::Store| {
        let position = |among: &[_], id| among.iter().position(|&known| known == id);
        position(&graph.body.results, store.result).zip(position(&graph.body.args, store.rest?))
    };
    Ok(Launch {
        in_place: stores.iter().filter_map(in_place).collect(),
        groups,
        parameters: k.parameters.iter().map(|(size, _)| *size).collect(),
        extremes: k.extremes.iter().copied().collect(),
        threads,
        updates: generator == Generator::Scatter,
        arguments: k.bindings.iter().map(argument).collect::<Result<_>>()?,
    })
}

/// Returns the schedule, for people.
fn write_body(k: &mut Kernel, graph: &Graph, generator: Generator) -> Result<String> {
    if let (Generator::Scatter, [step]) = (generator, &graph.body.steps[..])
        && step.kind == StepKind::Scatter
        && step.operands == graph.body.args
    {
        return Ok(scatter::generate(k, step.operands[1], step.operands[2], step.results[0]));
    }
    let f = Function::of(graph)?;
    if generator == Generator::Attention
        && let Some(schedule) = attention::generate(k, &f)
    {
        return Ok(schedule);
    }
    let reduced =
        f.members.iter().find(|(_, nest)| nest.reduction.is_some()).map(|(_, nest)| nest.extents());
    match (generator, reduced.as_deref(), Contraction::of(&f.members[0].1)) {
        (Generator::Map, None, _) => Ok(map::generate(k, &f)),
        (Generator::Reduce, Some(&[rows, columns]), _) => {
            Ok(reduce::generate(k, &f, rows, columns))
        }
        (Generator::Contract, _, Some(contraction)) => Ok(contract::generate(k, &f, &contraction)),
        _ => Err(Error::invalid(format!(
            "this function is no work for the {} generator",
            generator.name()
        ))),
    }
}

/// What decides a kernel's best schedule. It leaves out the fused arithmetic, so that an entry
/// outlasts small changes to a model and to the compiler.
fn tuning_key(generator: Generator, function: &Graph) -> String {
    let Graph { tensors, body } = function;
    let types = |ids: &[TensorId]| {
        let all = ids.iter().map(|&id| tensors[id].ty.to_string().replace("tensor", ""));
        all.collect::<Vec<_>>().join(" ")
    };
    let nests = body.nests().into_iter().map(|id| tensors.nest(id));
    let loops = { nests }.find(|nest| nest.reduction.is_some()).map(|nest| nest.extents());
    let loops: Vec<String> = loops.iter().flatten().map(ToString::to_string).collect();
    let (name, loops) = (generator.name(), loops.join(", "));
    format!("{name} [{loops}] {} -> {}", types(&body.args), types(&body.results))
}
