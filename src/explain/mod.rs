//! Collects what the compiler did with a program, as plain data for `tosac report`.
//!
//! The code and the IR come from an ordinary compile. Which operation went where comes from a
//! second way through fusion, on a copy whose operations are numbered.

mod elide;
mod fates;
mod lives;
mod operations;
mod program;
mod shapes;
mod trace;
mod work;

use std::path::Path;

use tosac_report::{Kernel, Listing, Report};
use tosac_runtime::manifest::TensorType;
use tosac_runtime::{Bundle, Manifest};

use crate::compile::{Output, with_module};
use crate::error::{Error, ErrorKind, Result};
use crate::mlir::Op;
use crate::options::{Options, Stage};
use crate::pipeline::run_stage;
use crate::source::Source;
use crate::translate;
use shapes::Shapes;
use trace::Trace;

/// Compiles a program, and says what that did. The figures hold for inputs of the types that
/// `choose` gives. The kernels' code and times, the flags and the notes are left to the caller.
pub fn explain(
    source: &Source,
    options: &Options,
    choose: impl Send + FnOnce(&Manifest) -> Result<Vec<TensorType>, String>,
) -> Result<Output<(Bundle, Report)>> {
    with_module(source, options, |session, module| {
        let mut stages = Vec::new();
        let mut run = |module: &mut _, stage: Stage, pipeline| {
            session.clock.begin(pipeline);
            run_stage(session, module, pipeline)?;
            let text = module.as_operation().to_string();
            stages.push(Listing { name: stage.name().into(), text: elide::without_weights(&text) });
            Ok::<_, Error>(text)
        };
        let text = run(module, Stage::Tosa, "import")?;
        let mut found = operations::read(session, source, Op::of(module), &text)?;
        let numbered = trace::numbered(session, module, &found.owners)?;
        let fusion = if options.no_fusion { "separate" } else { "fuse" };
        run(module, Stage::Linalg, "lower")?;
        run(module, Stage::Fused, fusion)?;
        run(module, Stage::Gpu, "generate")?;
        let lives = lives::read(Op::of(module))?;
        session.check_tuning()?;
        session.clock.begin("translate");
        let bundle = translate::bundle(session, module, &[], run_stage)?;

        let manifest = bundle.manifest();
        let inputs = choose(manifest).map_err(|why| Error::new(ErrorKind::Usage, why))?;
        let shapes = Shapes::of(&inputs);
        session.clock.begin("explain");
        let trace = Trace::take(session, numbered, fusion)?;
        let program::Program { steps: program, mut sites, numbers } =
            program::read(manifest, &trace, &shapes)?;
        let kernels: Vec<_> = manifest.kernels.iter().map(kernel).collect();
        fates::decide(&mut found, &mut sites, &kernels, &trace);

        let name = Path::new(source.name()).file_name().unwrap_or_default();
        let report = Report {
            version: env!("CARGO_PKG_VERSION").into(),
            file: name.to_string_lossy().into(),
            entry: manifest.entry.clone(),
            target: manifest.target.clone(),
            arch: manifest.arch.clone(),
            flags: Vec::new(),
            notes: Vec::new(),
            dimensions: shapes.dynamic_in(manifest),
            weight_bytes: bundle.weights().iter().map(|it| it.bytes().len() as u64).sum(),
            workspace_bytes: shapes.expression(&manifest.workspace_bytes) as u64,
            operations: found.operations,
            program,
            sites,
            kernels,
            allocations: lives.iter().filter_map(|life| life.at(&shapes, &numbers)).collect(),
            stages,
            files: Vec::new(),
            timing: None,
        };
        Ok((bundle, report))
    })
}

fn kernel(kernel: &tosac_runtime::manifest::Kernel) -> Kernel {
    let (generator, schedule) = kernel.schedule.split_once(", ").unwrap_or((&kernel.schedule, ""));
    Kernel {
        name: kernel.name.clone(),
        generator: generator.into(),
        schedule: schedule.into(),
        threads: kernel.workgroup_size.iter().product(),
        shared_bytes: kernel.shared_bytes,
        code: None,
        seconds: None,
    }
}
