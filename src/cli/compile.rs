//! `tosac compile` and `tosac opt`.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use tosac::{Output, Source, Target};

use super::args::{CompileArgs, CompileFlags, OptArgs};
use super::{Failure, disasm, print};

pub fn compile(args: &CompileArgs) -> Result<(), Failure> {
    let source = read_source(&args.file)?;
    let options = args.flags.options.to_options()?;
    if let Some(stage) = args.flags.emit {
        return print::lines(&report(tosac::emit(&source, &options, stage)?, &args.flags));
    }
    let bundle = report(tosac::compile(&source, &options)?, &args.flags);
    if let Some(dir) = &args.flags.bundle {
        return Ok(bundle.save(dir)?);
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
    let output = tosac::run_passes(&read_source(file)?, &args.options.to_options()?, pipeline)?;
    print::lines(&print_notes(output))
}

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn read_source(path: &Path) -> Result<Source, Failure> {
    if !is_standard_input(path) {
        return Ok(Source::open(path)?);
    }
    let mut text = Vec::new();
    io::stdin()
        .read_to_end(&mut text)
        .map_err(|error| Failure::refused(format_args!("cannot read standard input: {error}")))?;
    Ok(Source::from_text("<stdin>", text))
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
