//! `tosac embedded`: the child process that compiles for the Python package of the same build.
//!
//! Standard output has one line of JSON with the diagnostics, then the packed bundle or a stage's text.
//! If the JSON has an `entry`, the bundle is in that file of the cache instead.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tosac::{Diagnostic, ErrorKind, Output};

use super::args::{CompileFlags, is_stream};
use super::compile::{STDIN, bundle, read_source_as, watched};
use super::{Failure, print};

#[derive(Args)]
pub struct EmbeddedArgs {
    file: PathBuf,
    /// What diagnostics call standard input
    #[arg(long, default_value = STDIN)]
    name: String,
    /// Say where the cache has the bundle, which spares two copies of its weights
    #[arg(long)]
    locate: bool,
    #[command(flatten)]
    flags: CompileFlags,
}

pub fn compile(args: &EmbeddedArgs) -> Result<(), Failure> {
    let options = args.flags.options.to_options().map_err(refuse)?;
    if let Some(stage) = args.flags.emit {
        let source = read_source_as(&args.file, &args.name).map_err(refuse)?;
        let output = watched(&source, || tosac::emit(&source, &options, stage)).map_err(refuse)?;
        return print::bytes(accept(output)?.as_bytes());
    }
    if args.locate
        && !is_stream(&args.file)
        && let Some(cache) = args.flags.cache.to_cache().map_err(refuse)?
        && let Some(entry) = cache.find(&args.file, &options)
        && let Some(path) = entry.path.to_str()
    {
        let mut answer = answer(true, true, &entry.notes);
        answer["entry"] = json!({"path": path, "offset": entry.offset});
        return print::lines(&answer.to_string());
    }
    let source = read_source_as(&args.file, &args.name).map_err(refuse)?;
    let bundle = accept(bundle(&source, &options, &args.flags.cache).map_err(refuse)?)?;
    let mut out = BufWriter::new(io::stdout().lock());
    bundle.write_packed(&mut out).map_err(Failure::refused)?;
    out.flush().map_err(Failure::refused)
}

fn accept<T>(output: Output<T>) -> Result<T, Failure> {
    header(true, output.is_cached, &output.notes).map(|()| output.value)
}

fn refuse(error: tosac::Error) -> Failure {
    header(false, false, error.diagnostics()).err().unwrap_or_else(|| error.into())
}

fn header(ok: bool, cached: bool, diagnostics: &[Diagnostic]) -> Result<(), Failure> {
    print::lines(&answer(ok, cached, diagnostics).to_string())
}

fn answer(ok: bool, cached: bool, diagnostics: &[Diagnostic]) -> Value {
    let diagnostics: Vec<Value> = diagnostics.iter().map(to_json).collect();
    json!({"ok": ok, "cached": cached, "diagnostics": diagnostics})
}

fn to_json(diagnostic: &Diagnostic) -> Value {
    let kind = match diagnostic.kind() {
        None => "note",
        Some(ErrorKind::Invalid) => "invalid",
        Some(ErrorKind::Unsupported) => "unsupported",
        Some(ErrorKind::OverLimit) => "over_limit",
        Some(ErrorKind::Usage) => "usage",
        Some(_) => "internal",
    };
    json!({
        "kind": kind,
        "message": diagnostic.message(),
        "file": diagnostic.file(),
        "line": diagnostic.line(),
        "column": diagnostic.column(),
        "text": diagnostic.to_string(),
    })
}
