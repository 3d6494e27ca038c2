//! The library's entry points: a source and options in, a bundle or MLIR text out.

use std::thread;
use std::time::Duration;

use melior::ir::Module;
use tosac_runtime::Bundle;

use crate::error::{Diagnostic, Error, ErrorKind, Result};
use crate::lifted::Lifted;
use crate::mlir::{Op, new_context};
use crate::options::{Options, Stage};
use crate::pipeline::{self, run_stage};
use crate::session::{Clock, Session};
use crate::source::Source;
use crate::target::Machine;
use crate::{formats, import, translate};

/// MLIR and our passes recurse as deep as a program nests.
const STACK_BYTES: usize = 64 << 20;

/// A result, with what the user should know about how it came to be.
#[derive(Debug)]
#[non_exhaustive]
pub struct Output<T> {
    /// The bundle, or the text.
    pub value: T,
    /// Such as that f64 was computed in f32.
    pub notes: Vec<Diagnostic>,
    /// How long each stage took, by the clock. The names are for people, and may change.
    pub timings: Vec<(&'static str, Duration)>,
    /// Whether it came from a [`Cache`](crate::Cache).
    pub is_cached: bool,
}

/// Compiles a program to a bundle that the runtime can save or run.
pub fn compile(source: &Source, options: &Options) -> Result<Output<Bundle>> {
    with_module(source, options, |session, module| {
        let others = run_entries(session, module, Stage::Gpu)?;
        session.check_tuning()?;
        session.clock.begin("translate");
        translate::bundle(session, module, &others, run_stage)
    })
}

/// Prints a program as it stands after `stage`, with a module for each entry function. The text is
/// MLIR, and may differ between versions.
pub fn emit(source: &Source, options: &Options, stage: Stage) -> Result<Output<String>> {
    with_module(source, options, |session, module| {
        let others = run_entries(session, module, stage)?;
        Ok([&*module].into_iter().chain(&others).map(|it| it.as_operation().to_string()).collect())
    })
}

/// Runs passes, ours and upstream's, given as for `mlir-opt --pass-pipeline`, and prints the result.
pub fn run_passes(source: &Source, options: &Options, pipeline: &str) -> Result<Output<String>> {
    with_module(source, options, |session, module| {
        session.clock.begin("passes");
        import::inline_weights(session, Op::of(module))?;
        pipeline::run(session, module, pipeline, ErrorKind::Invalid)?;
        Ok(import::print_with_weights(session, module))
    })
}

/// Takes each entry function through the stages by itself: the first in `module`, and the others in
/// the copies that it returns.
fn run_entries<'c>(
    session: &Session<'c>,
    module: &mut Module<'c>,
    last: Stage,
) -> Result<Vec<Module<'c>>> {
    let count = import::count_entries(session.options, Op::of(module))?;
    let mut others: Vec<_> = (1..count).map(|_| copy_of(module)).collect();
    for (turn, own) in [module].into_iter().chain(&mut others).enumerate() {
        session.entry.set(Some(turn));
        run_through(session, own, last)?;
    }
    Ok(others)
}

pub(crate) fn copy_of<'c>(module: &Module<'c>) -> Module<'c> {
    let copy = Module::new(Op::of(module).location());
    Op::of(module).children().into_iter().for_each(|op| op.copy_to(Op::of(&copy).blocks()[0]));
    copy
}

pub(crate) fn run_through<'c>(
    session: &Session<'c>,
    module: &mut Module<'c>,
    last: Stage,
) -> Result<()> {
    let stages = [
        (Stage::Tosa, "import"),
        (Stage::Linalg, "lower"),
        (Stage::Fused, if session.options.no_fusion { "separate" } else { "fuse" }),
        (Stage::Gpu, "generate"),
    ];
    for (stage, pipeline) in stages {
        session.clock.begin(pipeline);
        run_stage(session, module, pipeline)?;
        if stage == last {
            break;
        }
    }
    Ok(())
}

/// Parses the source and runs `work` on it. That takes a thread of its own, so that the caller's
/// stack need not be deep, and a panic is an error.
pub(crate) fn with_module<T: Send>(
    source: &Source,
    options: &Options,
    work: impl Send + for<'c> FnOnce(&Session<'c>, &mut Module<'c>) -> Result<T>,
) -> Result<Output<T>> {
    let builder = thread::Builder::new().name("tosac".into()).stack_size(STACK_BYTES);
    thread::scope(|scope| {
        let thread = builder.spawn_scoped(scope, || in_new_context(source, options, work));
        let thread =
            thread.map_err(|why| Error::over_limit(format!("cannot start a thread: {why}")))?;
        thread.join().unwrap_or_else(|_| Err(Error::internal("the compiler panicked")))
    })
}

fn in_new_context<T>(
    source: &Source,
    options: &Options,
    work: impl for<'c> FnOnce(&Session<'c>, &mut Module<'c>) -> Result<T>,
) -> Result<Output<T>> {
    let (machine, clock) = (Machine::for_options(options)?, Clock::new(options));
    clock.begin("start MLIR");
    let (context, mut lifted) = (new_context(), Lifted::default());
    let mut module = formats::translate(source, &clock)
        .and_then(|translation| import::read(&context, source, translation, &mut lifted, &clock))
        .map_err(|error| Error { diagnostics: lifted.locate(error.diagnostics, source) })?;
    let session = Session {
        context: &context,
        options,
        machine,
        lifted: &lifted,
        weights: Default::default(),
        entry: Default::default(),
        clock: &clock,
        tuning: options.tuning.clone().into(),
        choices: Default::default(),
        notes: Default::default(),
    };
    for op in Op::of(&module).children() {
        session.weights.borrow_mut().reserve(&op.symbol());
    }
    let value = import::adopt_weights(&session, Op::of(&module))
        .and_then(|()| work(&session, &mut module))
        .map_err(|error| Error { diagnostics: lifted.locate(error.diagnostics, source) })?;
    let notes = lifted.locate(session.notes.take(), source);
    Ok(Output { value, notes, timings: clock.timings(), is_cached: false })
}
