//! The last words of a command that panics, aborts inside MLIR, or runs out of memory.
//!
//! Most of this runs in a signal's handler, so it takes no lock and allocates nothing.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::ffi::c_int;
use std::panic;

use super::failure::{PLEASE_REPORT, Status};
use super::{interrupt, memory, print, reproducer, stage};

const FATAL_SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGABRT, "aborted"),
    (libc::SIGSEGV, "crashed (SIGSEGV)"),
    (libc::SIGBUS, "crashed (SIGBUS)"),
    (libc::SIGILL, "crashed (SIGILL)"),
    (libc::SIGFPE, "crashed (SIGFPE)"),
    (libc::SIGTRAP, "crashed (SIGTRAP)"),
];

pub fn install() {
    memory::install();
    panic::set_hook(Box::new(report_panic));
    for (signal, _) in FATAL_SIGNALS {
        interrupt::set_action(signal, on_fatal_signal as *const () as usize);
    }
}

extern "C" fn on_fatal_signal(signal: c_int) {
    let stage = stage::current().as_bytes();
    if memory::has_run_out() {
        say(&[b"error: over a limit: out of memory in the stage '", stage, b"'"]);
        exit_now(Status::Refused);
    }
    let what = FATAL_SIGNALS.iter().find(|known| known.0 == signal).map_or("", |known| known.1);
    say(&[b"error: internal fault: tosac ", what.as_bytes(), b" in the stage '", stage, b"'"]);
    reproducer::leave();
    say(&[b"note: ", PLEASE_REPORT.as_bytes()]);
    exit_now(Status::Internal);
}

fn report_panic(info: &panic::PanicHookInfo) {
    print::diagnostic(format_args!("error: internal: tosac {info}"));
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        print::diagnostic(backtrace);
    }
}

/// Writes a line to standard error.
pub fn say(parts: &[&[u8]]) {
    for part in parts.iter().chain([&&b"\n"[..]]) {
        write_all(libc::STDERR_FILENO, part);
    }
}

pub fn write_all(file: c_int, mut data: &[u8]) -> bool {
    while !data.is_empty() {
        // SAFETY: the pointer and the length are those of a slice.
        match unsafe { libc::write(file, data.as_ptr().cast(), data.len()) } {
            written @ 1.. => data = &data[written as usize..],
            _ => return false,
        }
    }
    true
}

fn exit_now(status: Status) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status as c_int) }
}
