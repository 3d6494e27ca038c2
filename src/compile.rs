//! The library's entry points: a source and options in, a bundle or MLIR text out.

use std::time::Duration;

use melior::ir::Module;
use tosac_runtime::Bundle;

use crate::error::{Diagnostic, Error, ErrorKind, Result};
use crate::import::scan::{Lifted, scan};
use crate::mlir::{Op, collect_errors, new_context};
use crate::options::{Options, Stage};
use crate::pipeline::{self, run_stage};
use crate::session::{Clock, Session};
use crate::source::Source;
use crate::target::Machine;
use crate::translate;
use crate::tune::{self, Choice};

/// A result, with what the user should know about how it came to be.
#[derive(Debug)]
#[non_exhaustive]
pub struct Output<T> {
    pub value: T,
    pub notes: Vec<Diagnostic>,
    /// How long each stage took, by the clock.
    pub timings: Vec<(&'static str, Duration)>,
}

/// Compiles a program to a bundle that the runtime can save or run.
pub fn compile(source: &Source, options: &Options) -> Result<Output<Bundle>> {
    let Output { value, notes, timings } = compile_with_choices(source, options)?;
    Ok(Output { value: value.0, notes, timings })
}

/// For `tosac tune`.
pub fn compile_with_choices(
    source: &Source,
    options: &Options,
) -> Result<Output<(Bundle, Vec<Choice>)>> {
    with_module(source, options, |session, module| {
        run_through(session, module, Stage::Gpu)?;
        tune::check(session)?;
        let bundle = translate::bundle(session, module)?;
        session.clock.borrow_mut().lap("translate");
        Ok((bundle, session.choices.take()))
    })
}

/// Prints a program as it stands after `stage`.
pub fn emit(source: &Source, options: &Options, stage: Stage) -> Result<Output<String>> {
    with_module(source, options, |session, module| {
        run_through(session, module, stage)?;
        Ok(module.as_operation().to_string())
    })
}

/// Runs passes, ours and upstream's, given as for `mlir-opt --pass-pipeline`, and prints the result.
pub fn run_passes(source: &Source, options: &Options, pipeline: &str) -> Result<Output<String>> {
    with_module(source, options, |session, module| {
        pipeline::run(session, module, pipeline, ErrorKind::Invalid)?;
        Ok(module.as_operation().to_string())
    })
}

fn run_through<'c>(session: &Session<'c>, module: &mut Module<'c>, last: Stage) -> Result<()> {
    let stages = [
        (Stage::Tosa, "import"),
        (Stage::Linalg, "lower"),
        (Stage::Fused, if session.options.no_fusion { "separate" } else { "fuse" }),
        (Stage::Gpu, "generate"),
    ];
    for (stage, pipeline) in stages {
        run_stage(session, module, pipeline)?;
        session.clock.borrow_mut().lap(pipeline);
        if stage == last {
            break;
        }
    }
    Ok(())
}

/// Parses the source, runs `work` on it, and points all diagnostics into the user's file.
fn with_module<T>(
    source: &Source,
    options: &Options,
    work: impl for<'c> FnOnce(&Session<'c>, &mut Module<'c>) -> Result<T>,
) -> Result<Output<T>> {
    let (machine, mut clock) = (Machine::for_options(options)?, Clock::start());
    let locate = |mut diagnostics: Vec<Diagnostic>, lifted: &Lifted| {
        for diagnostic in diagnostics.iter_mut().filter(|each| each.kind != Some(ErrorKind::Usage))
        {
            diagnostic.place.iter_mut().for_each(|place| lifted.restore(place));
            source.annotate(diagnostic);
        }
        diagnostics
    };
    let (text, lifted) = scan(source)
        .map_err(|error| Error { diagnostics: locate(error.diagnostics, &Lifted::default()) })?;

    clock.lap("read weights");
    let context = new_context();
    clock.lap("start MLIR");
    // Exporters leave attributes and operations of their own dialects; we refuse the latter by name.
    context.set_allow_unregistered_dialects(true);
    let session = Session {
        context: &context,
        options,
        machine,
        lifted: &lifted,
        weights: Default::default(),
        clock: clock.into(),
        choices: Default::default(),
        notes: Default::default(),
    };
    let parsed = collect_errors(&context, ErrorKind::Invalid, || Module::parse(&context, &text));
    session.clock.borrow_mut().lap("parse");
    let outcome = parsed.and_then(|mut module| {
        for op in Op::of(&module).children() {
            session.weights.borrow_mut().reserve(&op.symbol());
        }
        work(&session, &mut module)
    });
    match outcome {
        Ok(value) => Ok(Output {
            value,
            notes: locate(session.notes.take(), &lifted),
            timings: session.clock.into_inner().laps,
        }),
        Err(error) => Err(Error { diagnostics: locate(error.diagnostics, &lifted) }),
    }
}
