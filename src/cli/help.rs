//! The examples at the end of `--help`, and completions for shells.

use clap::CommandFactory;
use clap_complete::Shell;

use super::args::Command;
use super::{Failure, print};

pub const TOSAC: &str = "\
Examples:
  tosac model.mlir                     print the PTX
  tosac model.mlir -o bundle           write a bundle
  tosac run bundle --input x.npy --output-dir results
  tosac bench model.mlir --device cuda";

pub const COMPILE: &str = "\
Examples:
  tosac model.mlir --target metal      print Metal source
  tosac model.mlir --emit fused        see which operations share a kernel
  tosac model.mlir --arch sm_90 -o bundle";

pub const RUN: &str = "\
Examples:
  tosac run model.mlir                 on random inputs
  tosac run bundle --input x.npy --input mask.npy --output-dir results
  tosac run model.mlir --input inputs.npz --expect y.npy";

pub const BENCH: &str = "\
Examples:
  tosac bench model.mlir
  tosac bench bundle --device cuda --runs 1000 --json";

pub const TUNE: &str = "\
Examples:
  tosac tune model.mlir -o tuning.json
  tosac model.mlir --tuning tuning.json -o bundle";

pub const INSPECT: &str = "\
Examples:
  tosac inspect bundle
  tosac inspect shader.spv --json";

pub const REPORT: &str = "\
Examples:
  tosac report model.mlir -o report.html
  tosac report model.mlir --target cuda --device cuda -o report.html
  tosac report model.mlir --at 0:1=128 -o report.html";

pub const DEVICES: &str = "\
Examples:
  tosac devices";

pub const DISASM: &str = "\
Examples:
  tosac disasm shader.spv
  tosac disasm shader.spv --html -o shader.html";

pub const OPT: &str = "\
Examples:
  tosac opt --list
  tosac opt model.mlir --pass-pipeline tosac-import-pipeline,tosac-lower-pipeline";

pub const EXAMPLE: &str = "\
Examples:
  tosac example lstm | tosac run -";

pub const COMPLETIONS: &str = "\
Examples:
  tosac completions bash > ~/.local/share/bash-completion/completions/tosac
  tosac completions zsh > ~/.zfunc/_tosac
  tosac completions fish > ~/.config/fish/completions/tosac.fish";

pub fn completions(shell: Shell) -> Result<(), Failure> {
    let all = Command::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    // `compile` may be left out, so its file and flags are also those of `tosac` itself.
    let compile = all.find_subcommand("compile").into_iter().flat_map(clap::Command::get_arguments);
    let mut command = clap::Command::new("tosac")
        .version(env!("CARGO_PKG_VERSION"))
        .args(compile.map(|argument| argument.clone().required(false)))
        .subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "tosac", &mut script);
    print::bytes(&script)
}
