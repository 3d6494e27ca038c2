//! The command line. Nothing outside this folder prints or exits.

mod args;
mod bench;
mod compare;
mod compile;
mod device;
mod devices;
mod disasm;
mod example;
mod failure;
mod inspect;
mod npy;
mod print;
mod random;
mod run;
mod spirv;
mod staged;
mod tune;
mod values;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic;
use std::process::{self, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

use args::Command;
use failure::{Failure, Status};

pub fn main() -> ExitCode {
    panic::set_hook(Box::new(report_panic));
    let status = match panic::catch_unwind(execute) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(failure)) => {
            print::diagnostic(&failure.text);
            failure.status
        }
        Err(_) => Status::Internal,
    };
    ExitCode::from(status as u8)
}

fn execute() -> Result<(), Failure> {
    match args::parse() {
        Command::Compile(args) => compile::compile(&args),
        Command::Run(args) => run::run(&args),
        Command::Bench(args) => bench::bench(&args),
        Command::Tune(args) => tune::tune(&args),
        Command::Inspect(args) => inspect::inspect(&args),
        Command::Devices => devices::devices(),
        Command::Disasm(args) => disasm::disasm(&args),
        Command::Opt(args) => compile::opt(&args),
        Command::Example(args) => example::example(&args),
    }
}

fn report_panic(info: &panic::PanicHookInfo) {
    // A panic that reaches MLIR's C frames causes a second one, after which Rust would abort.
    static PANICKED: AtomicBool = AtomicBool::new(false);
    if PANICKED.swap(true, Ordering::Relaxed) {
        process::exit(Status::Internal as i32);
    }
    print::diagnostic(format_args!("error: internal: tosac {info}"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        print::diagnostic(backtrace);
    }
    print::note(failure::PLEASE_REPORT);
}
