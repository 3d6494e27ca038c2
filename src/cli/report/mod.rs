//! `tosac report`.

mod code;
mod times;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, value_parser};
use tosac::Options;
use tosac::runtime::Manifest;
use tosac::runtime::manifest::{Size, TensorType};

use super::args::{DeviceChoice, OptionFlags};
use super::compile::{print_notes, read_source, watched};
use super::device::Candidate;
use super::staged;
use super::{Failure, random};

const ABOUT_BYTECODE: &str = "Bytecode has no lines. These are the ones that \
    mlir-opt --mlir-print-op-generic --mlir-print-local-scope prints for it.";

#[derive(Args)]
pub struct ReportArgs {
    /// A TOSA program, or - for standard input
    file: PathBuf,
    /// The page to write [default: standard output]
    #[arg(short = 'o', value_name = "REPORT.html")]
    output: Option<PathBuf>,
    /// The size to show a dimension at, which stays dynamic. May be repeated
    #[arg(long, value_name = "ARG:AXIS=SIZE", value_parser = Options::parse_dimension)]
    at: Vec<((usize, usize), u64)>,
    /// Time each kernel there [default: run nothing]
    #[arg(long, value_enum)]
    device: Option<DeviceChoice>,
    /// Timed launches of each kernel [default: 30 on a GPU, 1 on the CPU]
    #[arg(long, value_name = "N", requires = "device")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    runs: Option<u32>,
    #[command(flatten, next_help_heading = "Compiling")]
    options: OptionFlags,
}

pub fn report(args: &ReportArgs) -> Result<(), Failure> {
    check_paths(args)?;
    let source = read_source(&args.file)?;
    let candidate = args.device.map(|choice| Candidate::open(choice, false)).transpose()?;
    let options = match &candidate {
        Some(candidate) => candidate.options_for(&args.options)?,
        None => args.options.to_options()?,
    };
    let at = args.at.iter().copied().collect();
    let choose = |manifest: &Manifest| input_types(manifest, &at);
    let output = watched(&source, || tosac::explain(&source, &options, choose))?;
    let notes = output.notes.iter().map(|note| match note.line() {
        Some(line) => format!("Line {line}: {}", note.message()),
        None => note.message().into(),
    });
    let is_bytecode = tosac_text::bytecode::is_bytecode(source.bytes());
    let notes = notes.chain(is_bytecode.then(|| ABOUT_BYTECODE.into())).collect();
    let (bundle, mut report) = print_notes(output);
    (report.notes, report.flags) = (notes, flags(&args.options));
    code::add(&mut report, &bundle)?;
    if let Some(candidate) = candidate {
        times::add(&mut report, &bundle, &candidate.settle(bundle.manifest())?, args.runs)?;
    }

    staged::write_or_print(args.output.as_deref(), &report.to_html())
}

fn check_paths(args: &ReportArgs) -> Result<(), Failure> {
    let name = args.file.display();
    if args.file.join("manifest.json").is_file() {
        return Err(Failure::refused(format_args!(
            "{name} is a bundle, which keeps neither its source nor its IR; give the program that \
             it was compiled from, or use tosac inspect"
        )));
    }
    staged::check_apart("-o", args.output.as_deref(), &args.file)
}

fn input_types(
    manifest: &Manifest,
    at: &BTreeMap<(usize, usize), u64>,
) -> Result<Vec<TensorType>, String> {
    for &(input, axis) in at.keys() {
        let why = match manifest.inputs.get(input).and_then(|ty| ty.shape.get(axis)) {
            Some(size) if *size == (Size::Dimension { input, axis }) => continue,
            Some(size) => format!("is not free to choose: it is {size}"),
            None => "does not exist".into(),
        };
        return Err(format!("--at: dimension {axis} of input {input} {why}"));
    }
    random::types(manifest, at).or_else(|_| {
        // Once more, for the cause.
        let types = manifest.input_types(|input, axis| *at.get(&(input, axis)).unwrap_or(&1));
        types.map_err(|why| match at.is_empty() {
            true => format!("found no sizes that the program takes; give --at ({why})"),
            false => format!("found no sizes that the program takes with this --at ({why})"),
        })
    })
}

/// Those that change the code, but for the target and the architecture.
fn flags(given: &OptionFlags) -> Vec<String> {
    let mut flags = Vec::new();
    flags.extend(given.precision.map(|precision| format!("--precision {precision}")));
    let tuning = given.tuning.as_ref().and_then(|path| path.file_name());
    flags.extend(tuning.map(|name| format!("--tuning {}", name.display())));
    flags.extend(given.dim.iter().map(|((arg, axis), size)| format!("--dim {arg}:{axis}={size}")));
    flags.extend(given.specialize.iter().map(|(arg, axis)| format!("--specialize {arg}:{axis}")));
    flags.extend(given.keep_f64.then(|| "--keep-f64".into()));
    flags.extend(given.narrow_f64.then(|| "--narrow-f64".into()));
    flags.extend(given.large_tensors.then(|| "--large-tensors".into()));
    flags.extend(given.no_fusion.then(|| "--no-fusion".into()));
    flags
}
