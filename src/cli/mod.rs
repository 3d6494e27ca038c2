//! The command line. Nothing outside this folder prints or exits.

mod args;
mod bench;
mod compare;
mod compile;
mod crash;
mod device;
mod devices;
mod disasm;
mod embedded;
mod example;
mod failure;
mod help;
mod inspect;
mod interrupt;
mod memory;
mod npy;
mod npz;
mod print;
mod random;
mod report;
mod reproducer;
mod run;
mod spirv;
mod stage;
mod staged;
mod tune;
mod values;

use std::panic;
use std::process::ExitCode;

use args::Command;
use failure::{Failure, Status};

pub fn main() -> ExitCode {
    crash::install();
    interrupt::install();
    let status = match panic::catch_unwind(execute) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(failure)) => {
            print::diagnostic(&failure.text);
            failure.status
        }
        Err(_) => {
            print::note(failure::PLEASE_REPORT);
            Status::Internal
        }
    };
    ExitCode::from(status as u8)
}

fn execute() -> Result<(), Failure> {
    let Some(command) = args::parse()? else { return Ok(()) };
    match command {
        Command::Compile(args) => compile::compile(&args),
        Command::Run(args) => run::run(&args),
        Command::Bench(args) => bench::bench(&args),
        Command::Tune(args) => tune::tune(&args),
        Command::Inspect(args) => inspect::inspect(&args),
        Command::Report(args) => report::report(&args),
        Command::Devices => devices::devices(),
        Command::Disasm(args) => disasm::disasm(&args),
        Command::Opt(args) => compile::opt(&args),
        Command::Example(args) => example::example(&args),
        Command::Completions { shell } => help::completions(shell),
        Command::Embedded(args) => embedded::compile(&args),
    }
}
