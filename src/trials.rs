//! Compiles what `tosac tune` times: each kernel by itself, once for each of its schedules.
//!
//! The program is read and fused once. A schedule's code holds no other kernel, since a driver
//! compiles all that it is given.

use std::collections::HashSet;

use melior::ir::Module;
use tosac_runtime::Bundle;

use crate::compile::{Output, copy_of, run_through, with_module};
use crate::error::Result;
use crate::mlir::read::entry;
use crate::mlir::{Attr, Builder, Op};
use crate::options::{Options, Stage};
use crate::pipeline::run_stage;
use crate::session::Session;
use crate::source::Source;
use crate::translate;
use crate::tuning::{Choice, Tuning};

/// A program's kernels that have more than one schedule. Of those with equal keys, the first.
#[derive(Debug)]
pub struct Trials {
    /// The program with no kernel, which says what machine the others are for.
    pub empty: Bundle,
    /// For each schedule, the program without its other kernels and their launches.
    pub kernels: Vec<(Choice, Vec<Bundle>)>,
}

/// It ignores the options' tuning.
pub fn compile_trials(source: &Source, options: &Options) -> Result<Output<Trials>> {
    with_module(source, options, |session, fused| {
        run_through(session, fused, Stage::Fused)?;
        let (mut generated, mut choices) = generate(session, fused, Tuning::default())?;
        let empty = translate_alone(session, &generated, None)?;
        let mut keys = HashSet::new();
        choices.retain(|it| keys.insert(it.key.clone()) && it.schedules.len() > 1);

        let ranks = choices.iter().map(|it| it.schedules.len()).max().unwrap_or(0);
        let mut kernels: Vec<_> = choices.into_iter().map(|it| (it, Vec::new())).collect();
        for rank in 0..ranks {
            if rank > 0 {
                let wish = |(it, _): &(Choice, Vec<Bundle>)| {
                    Some((it.key.clone(), it.schedules.get(rank)?.clone()))
                };
                let tuning = Tuning::new(None, kernels.iter().filter_map(wish).collect());
                generated = generate(session, fused, tuning)?.0;
            }
            for (choice, bundles) in &mut kernels {
                if rank < choice.schedules.len() {
                    bundles.push(translate_alone(session, &generated, Some(&choice.kernel))?);
                }
            }
        }
        Ok(Trials { empty, kernels })
    })
}

fn generate<'c>(
    session: &Session<'c>,
    fused: &Module<'c>,
    tuning: Tuning,
) -> Result<(Module<'c>, Vec<Choice>)> {
    session.clock.begin("generate");
    let mut module = copy_of(fused);
    session.tuning.replace(tuning);
    run_stage(session, &mut module, "generate")?;
    Ok((module, session.choices.take()))
}

fn translate_alone<'c>(
    session: &Session<'c>,
    generated: &Module<'c>,
    kernel: Option<&str>,
) -> Result<Bundle> {
    session.clock.begin("translate");
    let mut module = Module::new(Op::of(generated).location());
    let top = Op::of(&module);
    let b = Builder::at_end(session.context, top.blocks()[0]);
    top.set_attr("gpu.container_module", b.unit());
    for op in Op::of(generated).children() {
        if op.is("gpu.module") {
            let container = b.op("gpu.module").attr("sym_name", b.string(&op.symbol()));
            let block = container.block(&[]).finish().blocks()[0];
            let is_kept = |it: &Op| !it.is("gpu.func") || Some(&*it.symbol()) == kernel;
            op.children().into_iter().filter(is_kept).for_each(|it| it.copy_to(block));
        } else {
            op.copy_to(b.block());
        }
    }
    let launches_another = |op: &Op| {
        op.is("gpu.launch_func") && op.attr("kernel").and_then(Attr::string).as_deref() != kernel
    };
    entry(top)?.descendants().into_iter().filter(launches_another).for_each(Op::erase);
    translate::bundle(session, &mut module, &[], run_stage)
}
