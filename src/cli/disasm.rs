//! `tosac disasm`, and the text of SPIR-V that `tosac compile` prints.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tosac::Target;
use tosac::runtime::Bundle;
use tosac_shaders::disassemble::{Disassembly, coloured, disassemble, html, plain};
use tosac_shaders::{Error, Module};

use super::spirv::{self, Input};
use super::staged;
use super::{Failure, print};

#[derive(Args)]
pub struct DisasmArgs {
    /// A SPIR-V file, - for standard input, or a bundle for --target spirv
    #[arg(value_name = "FILE.spv|DIR")]
    path: PathBuf,
    /// When to colour the text
    #[arg(long, value_enum, value_name = "WHEN", default_value_t = Color::Auto)]
    color: Color,
    /// Write a web page, in which ids are links
    #[arg(long, conflicts_with = "color")]
    html: bool,
    /// Write to this file
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Color {
    /// On a terminal, unless NO_COLOR is set
    Auto,
    Always,
    Never,
}

type Modules = Vec<(String, Disassembly)>;

pub fn disasm(args: &DisasmArgs) -> Result<(), Failure> {
    staged::check_apart("-o", args.output.as_deref(), &args.path)?;
    let name = spirv::name(&args.path);
    let modules = match spirv::open(&args.path)? {
        Input::Module(module) => vec![(String::new(), disassemble(&module))],
        Input::Bundle(bundle) => {
            let target = &bundle.manifest().target;
            if target != Target::Spirv.name() {
                let why = format!("the bundle holds no SPIR-V; its target is {target:?}");
                return Err(spirv::refused(name, why));
            }
            modules(&bundle)
                .map_err(|(file, error)| spirv::refused(args.path.join(file).display(), error))?
        }
    };
    let text = match args.color {
        _ if args.html => {
            // Without its folder, so that the page is the same wherever it is made.
            let title = args.path.file_name().unwrap_or(name.as_ref());
            html(&title.to_string_lossy(), &modules)
        }
        Color::Always => coloured(&modules),
        Color::Auto if args.output.is_none() => for_standard_output(&modules),
        Color::Auto | Color::Never => plain(&modules),
    };
    staged::write_or_print(args.output.as_deref(), &text)
}

/// For a bundle that has just been compiled, where a damaged module is our own fault.
pub fn print_compiled(bundle: &Bundle) -> Result<(), Failure> {
    let blame = |(file, error)| Failure::internal(format_args!("{file}: {error}"));
    print::bytes(for_standard_output(&modules(bundle).map_err(blame)?).as_bytes())
}

/// In the order of the kernels, and then any other `.spv` file.
fn modules(bundle: &Bundle) -> Result<Modules, (&str, Error)> {
    let of_kernels = bundle.manifest().kernels.iter().map(|kernel| &kernel.file);
    let others = bundle.code().keys().filter(|file| file.ends_with(".spv"));
    let mut seen = HashSet::new();
    let files = of_kernels.chain(others).filter(|file| seen.insert(*file));
    files
        .map(|file| match Module::parse(&bundle.code()[file]) {
            Ok(module) => Ok((file.clone(), disassemble(&module))),
            Err(error) => Err((file.as_str(), error)),
        })
        .collect()
}

fn for_standard_output(modules: &Modules) -> String {
    if print::has_colour(&io::stdout()) { coloured(modules) } else { plain(modules) }
}
