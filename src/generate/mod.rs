//! The generate stage: a `gpu.func` for each launch of each plan, and a host function that launches them.

mod arrays;
mod attention;
mod combiner;
mod contract;
mod epilogue;
mod gemv;
mod grid;
mod halo;
mod helpers;
mod host;
mod kernel;
mod labels;
mod launch;
mod long;
mod map;
mod matrix;
mod members;
mod memory;
mod merge;
mod pairs;
mod reduce;
mod reuse;
mod scan;
mod site;
mod sizes;
mod sort;
mod summand;
mod tile;
mod unrolled;
mod update;
mod warpgroups;
mod wgmma;
mod window;
mod workspace;

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::fuse::GENERATOR;
use crate::graph::size::Size;
use crate::graph::{Definition, Graph, StepKind};
use crate::mlir::read::{entry, read_function};
use crate::mlir::write::{COUNTER, STATE, add_requirements};
use crate::mlir::{Attr, Builder, Op, describe_tensor};
use crate::plan::Plan;
use crate::session::Session;
use launch::Interface;
use reuse::Reuse;

pub use arrays::VECTORS;
pub use grid::{CLUSTER, OCCUPANCY, PERSISTENT};
pub use helpers::{HELPER, UNIFORM};
pub use host::WEIGHT_TYPE;
pub use kernel::NOT_NEGATIVE;
pub use labels::{COMMENT, NAME, UPDATES};
pub use launch::{READ_ONLY, SCHEDULE, TENSOR_TYPE};
pub use unrolled::UNROLLED;
pub use warpgroups::{STARTS_EARLY, TENSOR_MAP, TENSOR_MAPS};
pub use workspace::{Arena, plan_memory};

/// The `gpu.module` that holds the kernels.
const KERNELS: &str = "kernels";

/// A kernel function's plan, and the kernel of each launch by its name.
struct Callee {
    plan: Plan,
    kernels: HashMap<String, Interface>,
}

pub fn generate_kernels<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let (main, old) = (entry(module)?, module.children());
    if !session.machine.has_long_indices() {
        check_stored(main, &session.machine.arch)?;
    }
    let b = Builder::at_end(session.context, module.blocks()[0]);
    let name = if main.symbol() == KERNELS { "device_kernels" } else { KERNELS };
    let container = b.op("gpu.module").attr("sym_name", b.string(name)).block(&[]).finish();
    let (mut callees, mut requirements) = (HashMap::new(), Vec::new());
    let (plans, mut graph) = (plans(session, module)?, read_function(main)?);
    graph.prune();
    let offers =
        plans.iter().map(|(source, plan)| (source.symbol(), plan.offers(&session.machine)));
    let variables = main.attr(STATE).and_then(Attr::list).map_or(0, |state| state.len());
    let reuse = Reuse::of(&graph, variables, &offers.collect());
    let changing = changing_operands(&graph);
    for (source, plan) in plans {
        let (b, mut kernels) = (b.inside(container, 0).located_as(source), HashMap::new());
        let overwrites = reuse.overwriting.get(&source.symbol()).map_or(&[][..], Vec::as_slice);
        let is_constant = |&(operand, _): &_| !changing.contains(&(source.symbol(), operand));
        let constants: Vec<_> =
            plan.whole.args.iter().enumerate().filter(is_constant).map(|it| *it.1).collect();
        for (tensors, launch) in plan.launches() {
            let kernel =
                launch::generate(b, &session.machine, tensors, launch, overwrites, &constants);
            kernels
                .insert(launch.name.clone(), kernel.map_err(|error| error.or_at(source.place()))?);
            session.choices.borrow_mut().extend(launch.choice.clone());
        }
        requirements.extend(plan.requirement().filter(|it| !requirements.contains(it)));
        callees.insert(source.symbol(), Callee { plan, kernels });
    }
    let kernels = callees.values().flat_map(|callee| callee.kernels.values());
    let extremes = sizes::greatest(kernels.flat_map(|kernel| kernel.extremes.clone()));
    let otherwise = match &session.machine {
        it if it.expects_large_tensors => "a position, a loop or a launch does not fit 32 bits",
        it if it.has_long_indices() => {
            "a tensor is too big for 32-bit indices; see --large-tensors"
        }
        _ => "a tensor is too big for 32-bit indices",
    };
    let fits = |size: Size| (-size + i64::from(i32::MAX), otherwise.into());
    requirements.extend(extremes.into_iter().map(fits));
    add_requirements(b, main, &requirements);
    host::write(session, b, (main, graph), name, &callees, &reuse)?;
    module.set_attr("gpu.container_module", b.unit());
    old.into_iter().for_each(Op::erase);
    Ok(())
}

/// The kernel functions' operands, by position, that are no constant in some call.
fn changing_operands(graph: &Graph) -> HashSet<(String, usize)> {
    let mut found = HashSet::new();
    graph.body.walk(&mut |step| {
        for (position, &id) in step.operands.iter().enumerate() {
            if let StepKind::Call(name, _) = &step.kind
                && !matches!(
                    graph.tensors[id].definition,
                    Definition::Literal(_) | Definition::Weight(_)
                )
            {
                found.insert((name.clone(), position));
            }
        }
    });
    found
}

/// Each kernel function, with its plan.
pub fn plans<'c>(session: &Session<'c>, module: Op<'c>) -> Result<Vec<(Op<'c>, Plan)>> {
    let tuning = session.tuning.borrow();
    let counters =
        entry(module)?.descendants().into_iter().filter_map(|op| op.attr(COUNTER)?.int());
    let register = counters.max().map_or(0, |last| last as usize + 1);
    let planned = |source: Op<'c>| {
        let kind = source.attr(GENERATOR)?.string()?;
        let plan = read_function(source).and_then(|graph| {
            Plan::new(&session.machine, &tuning, &source.symbol(), &kind, register, graph)
        });
        Some(plan.map(|plan| (source, plan)).map_err(|error| error.or_at(source.place())))
    };
    module.children_named("func.func").into_iter().filter_map(planned).collect()
}

/// Writes each kernel function's plan into an attribute, for people.
pub fn show_plans<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let b = Builder::at_end(session.context, module.blocks()[0]);
    for (source, plan) in plans(session, module)? {
        let lines: Vec<_> = plan.to_string().lines().map(|line| b.string(line)).collect();
        source.set_attr("tosac.plan", b.list(&lines));
    }
    Ok(())
}

/// Whatever fusion has left in the host function is in memory, where kernels index it.
fn check_stored(main: Op, arch: &str) -> Result<()> {
    // The margin is for tiles that reach past a tensor's end.
    const MOST: i64 = (1 << 31) - (1 << 20);
    for op in [main].into_iter().chain(main.descendants()) {
        let arguments = op.blocks().into_iter().flat_map(|block| block.args());
        let mut types = arguments.chain(op.results()).flat_map(|it| describe_tensor(it.ty()));
        if let Some(ty) = types.find(|ty| ty.count().is_at_least(MOST + 1)) {
            let message = format!("{ty} has more than {MOST} elements, which {arch} cannot index");
            return Err(Error::over_limit(message).or_at(op.place()));
        }
    }
    Ok(())
}
