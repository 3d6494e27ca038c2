//! `tosac compile` and `tosac opt`.

use std::io;
use std::path::Path;
use std::time::Duration;

use tosac::runtime::Bundle;
use tosac::{ErrorKind, Options, Output, Source, Target};

use super::args::{CacheFlags, CompileArgs, CompileFlags, OptArgs, is_stream};
use super::{Failure, disasm, interrupt, print, reproducer, stage};

/// What diagnostics call standard input.
pub const STDIN: &str = "<stdin>";

pub fn compile(args: &CompileArgs) -> Result<(), Failure> {
    let options = args.flags.options.to_options()?;
    if let Some(stage) = args.flags.emit {
        let source = read_source(&args.file)?;
        let output = watched(&source, || tosac::emit(&source, &options, stage))?;
        return print::lines(&report(output, &args.flags));
    }
    let output = bundle_of_file(&args.file, &options, &args.flags.cache)?;
    let bundle = report(output, &args.flags);
    if let Some(dir) = &args.flags.bundle {
        return save(&bundle, dir);
    }
    if bundle.manifest().kernels.is_empty() {
        print::note("the program needs no kernel");
    }
    if bundle.manifest().target == Target::Spirv.name() {
        return disasm::print_compiled(&bundle);
    }
    // The host function, where there is one, is only in a bundle.
    let code = bundle.code().iter().filter(|(name, _)| !name.starts_with("model."));
    code.into_iter().try_for_each(|(_, code)| print::bytes(code))
}

pub fn opt(args: &OptArgs) -> Result<(), Failure> {
    let (Some(file), Some(pipeline)) = (&args.file, &args.pass_pipeline) else {
        let rows: Vec<[String; 2]> = tosac::passes().into_iter().map(Into::into).collect();
        return print::lines(&print::table(&rows));
    };
    let (source, options) = (read_source(file)?, args.options.to_options()?);
    print::lines(&print_notes(watched(&source, || tosac::run_passes(&source, &options, pipeline))?))
}

/// Compiles, through the cache if the flags ask for it.
pub fn bundle(
    source: &Source,
    options: &Options,
    flags: &CacheFlags,
) -> Result<Output<Bundle>, tosac::Error> {
    watched(source, || match flags.to_cache()? {
        Some(cache) => cache.compile(source, options),
        None => tosac::compile(source, options),
    })
}

/// Likewise, and opens the file as a source only if the cache lacks it.
pub fn bundle_of_file(
    path: &Path,
    options: &Options,
    flags: &CacheFlags,
) -> Result<Output<Bundle>, tosac::Error> {
    let cache = flags.to_cache()?.filter(|_| !is_stream(path));
    match cache.and_then(|cache| cache.find(path, options)?.read()) {
        Some(found) => Ok(found),
        None => bundle(&read_source(path)?, options, flags),
    }
}

/// Runs the compiler with its progress shown, and leaves a reproducer if it is at fault.
pub fn watched<T>(
    source: &Source,
    work: impl FnOnce() -> Result<T, tosac::Error>,
) -> Result<T, tosac::Error> {
    reproducer::with_input(source.bytes(), || {
        stage::showing("start", work).inspect_err(|error| {
            if error.kind() == ErrorKind::Internal {
                reproducer::leave();
            }
        })
    })
}

pub fn save(bundle: &Bundle, dir: &Path) -> Result<(), Failure> {
    let _held = interrupt::hold();
    Ok(stage::showing("write", || bundle.save(dir))?)
}

pub fn read_source(path: &Path) -> Result<Source, tosac::Error> {
    read_source_as(path, STDIN)
}

/// `name` is what diagnostics call standard input.
pub fn read_source_as(path: &Path, name: &str) -> Result<Source, tosac::Error> {
    reproducer::prepare(path);
    if is_stream(path) { Source::from_reader(name, io::stdin()) } else { Source::open(path) }
}

/// Prints the notes, and the times if they were asked for.
pub fn report<T>(output: Output<T>, flags: &CompileFlags) -> T {
    if flags.timing {
        let total = ("total", output.timings.iter().map(|(_, time)| *time).sum());
        let row = |(stage, time): &(&str, Duration)| {
            [stage.to_string(), format!("{:9.1} ms", time.as_secs_f64() * 1e3)]
        };
        let rows: Vec<_> = output.timings.iter().chain([&total]).map(row).collect();
        print::diagnostic(print::table(&rows));
    }
    print_notes(output)
}

pub fn print_notes<T>(output: Output<T>) -> T {
    output.notes.iter().for_each(print::diagnostic);
    output.value
}
