//! The commands and their flags. The doc comments here are the text of `--help`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use tosac::{Cache, Options, Precision, Stage, Target};

use super::{Failure, help, print, stage};

/// A tensor compiler from TOSA to fused, tiled GPU kernels
#[derive(Parser)]
#[command(name = "tosac", version, after_help = help::TOSAC)]
#[command(
    override_usage = "tosac [compile] [OPTIONS] <FILE>\n       tosac <COMMAND> [OPTIONS] ..."
)]
pub enum Command {
    /// Compile a program, and print its code or write a bundle (the default command)
    #[command(after_help = help::COMPILE)]
    Compile(CompileArgs),
    /// Run a program or a bundle
    #[command(after_help = help::RUN)]
    Run(RunArgs),
    /// Time a program or a bundle
    #[command(after_help = help::BENCH)]
    Bench(BenchArgs),
    /// Time each kernel's schedules, and write the fastest to a tuning file
    #[command(after_help = help::TUNE)]
    Tune(super::tune::TuneArgs),
    /// Show the kernels of a bundle or a SPIR-V file, and what they take
    #[command(after_help = help::INSPECT)]
    Inspect(InspectArgs),
    /// Write a web page that shows what the compiler did with a program
    #[command(after_help = help::REPORT)]
    Report(super::report::ReportArgs),
    /// List the devices that each back end finds
    #[command(after_help = help::DEVICES)]
    Devices,
    /// Print SPIR-V as text or as a web page
    #[command(after_help = help::DISASM)]
    Disasm(super::disasm::DisasmArgs),
    /// Run an MLIR pass pipeline on a program, and print the result
    #[command(after_help = help::OPT)]
    Opt(OptArgs),
    /// Print an example program, or list them
    #[command(after_help = help::EXAMPLE)]
    Example(super::example::ExampleArgs),
    /// Print the script that completes tosac's commands in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Compile for the Python package
    #[command(hide = true)]
    Embedded(super::embedded::EmbeddedArgs),
}

/// Answers `--help` and `--version` itself, with `None`. Exits on wrong usage.
pub fn parse() -> Result<Option<Command>, Failure> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let is_command = |word: &str| {
        // A bare word that is no file is a misspelt command, for which clap suggests one.
        let is_bare =
            word.bytes().all(|byte| byte.is_ascii_lowercase()) && !Path::new(word).exists();
        is_bare
            || Command::has_subcommand(word)
            || ["help", "-h", "--help", "-V", "--version"].contains(&word)
    };
    if words.get(1).is_some_and(|word| !word.to_str().is_some_and(is_command)) {
        words.insert(1, "compile".into());
    }
    match Command::try_parse_from(words) {
        Ok(command) => Ok(Some(command)),
        Err(error) if error.use_stderr() => error.exit(),
        Err(answer) => print::written(answer.print()).map(|()| None),
    }
}

/// `-` stands for standard input or output.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// For output that has no place on standard output: a folder, or a file beside printed text.
pub fn named_output() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match is_stream(&path) {
        true => Err("this cannot go to standard output; give it a name, or leave the flag out"),
        false => Ok(path),
    })
}

#[derive(Args)]
pub struct CompileArgs {
    /// A TOSA program as MLIR text or bytecode, or - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub flags: CompileFlags,
}

#[derive(Args)]
pub struct CompileFlags {
    #[command(flatten)]
    pub options: OptionFlags,
    /// Print the program after this stage, as MLIR
    #[arg(long, value_name = "STAGE", value_parser = stages(), conflicts_with = "bundle")]
    pub emit: Option<Stage>,
    /// Write a bundle to this folder
    #[arg(short = 'o', value_name = "DIR", value_parser = named_output())]
    pub bundle: Option<PathBuf>,
    /// Say how long each stage of the compiler took
    #[arg(long)]
    pub timing: bool,
    #[command(flatten)]
    pub cache: CacheFlags,
}

#[derive(Args)]
pub struct CacheFlags {
    /// Reuse earlier compiles, from TOSAC_CACHE_DIR or ~/.cache/tosac/compiled
    #[arg(long)]
    cache: bool,
    /// Reuse earlier compiles, from this folder
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl CacheFlags {
    pub fn to_cache(&self) -> Result<Option<Cache>, tosac::Error> {
        match &self.cache_dir {
            Some(folder) => Cache::new(folder).with_limit_from_env().map(Some),
            None => self.cache.then(Cache::from_env).transpose(),
        }
    }
}

#[derive(Args)]
pub struct OptionFlags {
    /// The language to generate [default: ptx]
    #[arg(long, value_parser = targets())]
    pub target: Option<Target>,
    /// The architecture, such as sm_90 [default: the GPU's when running on one, else sm_80]
    #[arg(long)]
    pub arch: Option<String>,
    /// The functions to compile, of which the first is run [default: main, or all public ones]
    #[arg(long, value_name = "NAME,...")]
    pub entry: Option<String>,
    /// Narrow no f64 to f32, not even in the norms that torch-mlir writes
    #[arg(long)]
    pub keep_f64: bool,
    /// Make all f64 f32, in arguments and results too, as for a target without f64
    #[arg(long, conflicts_with = "keep_f64")]
    pub narrow_f64: bool,
    /// What the operands of f32 matmuls and convolutions are rounded to [default: full]
    #[arg(long, value_parser = precisions())]
    pub precision: Option<Precision>,
    /// Use the schedules that `tosac tune` found
    #[arg(long, value_name = "TUNING.json")]
    pub tuning: Option<PathBuf>,
    /// Fix a dynamic dimension: 0:1=128 sets axis 1 of argument 0 to 128. May be repeated
    #[arg(long, value_name = "ARG:AXIS=SIZE", value_parser = Options::parse_dimension)]
    pub dim: Vec<((usize, usize), u64)>,
    /// Make a dynamic dimension a specialization constant of SPIR-V. May be repeated
    #[arg(long, value_name = "ARG:AXIS", value_parser = Options::parse_axis)]
    pub specialize: Vec<(usize, usize)>,
    /// Let tensors of dynamic size have more than 2^31 elements, at some cost in speed
    #[arg(long)]
    pub large_tensors: bool,
    /// Give each operation its own kernels, to find faults in fusion
    #[arg(long)]
    pub no_fusion: bool,
}

impl OptionFlags {
    pub fn to_options(&self) -> Result<Options, tosac::Error> {
        let mut options = Options::default();
        options.target = self.target.unwrap_or(options.target);
        options.arch = self.arch.clone();
        options.entry = self.entry.clone();
        options.keep_f64 = self.keep_f64;
        options.narrow_f64 = self.narrow_f64;
        options.specialized_dimensions = self.specialize.iter().copied().collect();
        options.fixed_dimensions = self.dim.iter().copied().collect();
        options.large_tensors = self.large_tensors;
        options.no_fusion = self.no_fusion;
        options.precision = self.precision.unwrap_or_default();
        options.on_stage = Some(stage::begin);
        if let Some(path) = &self.tuning {
            options.read_tuning(path)?;
        }
        Ok(options)
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// A TOSA program, - for standard input, or a bundle
    #[arg(value_name = "FILE|DIR")]
    pub program: PathBuf,
    /// Where to run
    #[arg(long, value_enum, default_value_t = DeviceChoice::Auto)]
    pub device: DeviceChoice,
    /// One for each argument, in order; an .npz gives all its arrays, and - is standard input
    /// [default: seeded random values]
    #[arg(long, value_name = "X.npy")]
    pub input: Vec<PathBuf>,
    /// The seed of the random inputs
    #[arg(long, default_value_t = 0, conflicts_with = "input")]
    pub seed: u64,
    /// Write the results here, as output0.npy, output1.npy...
    #[arg(long, value_name = "DIR", value_parser = named_output())]
    pub output_dir: Option<PathBuf>,
    /// One for each result, in order; exit with 1 if a result differs
    #[arg(long, value_name = "Y.npy")]
    pub expect: Vec<PathBuf>,
    /// A float passes --expect if |got - want| <= T * (|want| + mean|want|)
    #[arg(long, value_name = "T", default_value = "1e-4", value_parser = tolerance)]
    pub tolerance: f64,
    /// Set a specialization constant, by its name or id. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub constant: Vec<(String, String)>,
    /// Write each kernel's memory traffic, as sim counts it
    #[arg(long, value_name = "FILE.json", value_parser = named_output())]
    pub profile: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Compiling")]
    pub compile: CompileFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DeviceChoice {
    /// A GPU if there is one that can run the code, else sim
    Auto,
    /// The first NVIDIA GPU
    Cuda,
    /// The first AMD GPU
    Hip,
    /// The GPU of a Mac with Apple silicon
    Metal,
    /// The first Vulkan device; GPUs come before CPUs
    Vulkan,
    /// An interpreter of the generated code, on the CPU
    Sim,
}

#[derive(Args)]
pub struct BenchArgs {
    /// Timed calls [default: 100 on a GPU, 3 on the CPU]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub runs: Option<u32>,
    /// Untimed calls before them [default: 10 on a GPU, 1 on the CPU]
    #[arg(long, value_name = "N")]
    pub warmup: Option<u32>,
    /// Fill the GPU's L2 cache with other data before each timed call
    #[arg(long)]
    pub cold_l2: bool,
    /// Print the times as JSON
    #[arg(long, conflicts_with = "emit")]
    pub json: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A bundle, a compute shader in SPIR-V, or - for one on standard input
    #[arg(value_name = "DIR|FILE.spv")]
    pub path: PathBuf,
    /// Print JSON instead of tables
    #[arg(long)]
    pub json: bool,
    /// Set a specialization constant of a SPIR-V file. May be repeated
    #[arg(long, value_name = "NAME|ID=VALUE", value_parser = assignment)]
    pub constant: Vec<(String, String)>,
    /// Count a bundle's registers with ptxas, nvcc or hipcc, however long that takes
    #[arg(long)]
    pub registers: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.rsplit_once('=').filter(|(key, value)| !key.is_empty() && !value.is_empty());
    parts.map(|(key, value)| (key.into(), value.into())).ok_or("expected NAME=VALUE or ID=VALUE")
}

#[derive(Args)]
pub struct OptArgs {
    /// An MLIR program, or - for standard input
    #[arg(required_unless_present = "list")]
    pub file: Option<PathBuf>,
    /// The passes to run, written as for mlir-opt
    #[arg(long, value_name = "PIPELINE", required_unless_present = "list")]
    pub pass_pipeline: Option<String>,
    /// List tosac's own passes and pipelines
    #[arg(long, conflicts_with_all = ["file", "pass_pipeline"])]
    pub list: bool,
    #[command(flatten)]
    pub options: OptionFlags,
}

fn targets() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name()))
        .try_map(|name| name.parse::<Target>().map_err(|error| error.to_string()))
}

fn precisions() -> impl TypedValueParser<Value = Precision> {
    PossibleValuesParser::new(Precision::ALL.iter().map(|precision| precision.name()))
        .try_map(|name| name.parse::<Precision>().map_err(|error| error.to_string()))
}

fn stages() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::ALL.iter().map(|stage| stage.name()))
        .try_map(|name| name.parse::<Stage>().map_err(|error| error.to_string()))
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a finite number, 0 or more")
}
