//! The runtime through its public interface. One binary, since each link costs seconds.

#[cfg(target_os = "linux")]
mod ahead;
mod bundle_checks;
mod bundle_folder;
#[cfg(target_os = "linux")]
mod choice;
#[cfg(target_os = "linux")]
mod cuda;
mod dlpack;
#[cfg(target_os = "linux")]
mod endurance;
mod execution;
mod format_1;
#[cfg(target_os = "linux")]
mod framework;
#[cfg(target_os = "linux")]
mod headers;
#[cfg(target_os = "linux")]
mod hip;
#[cfg(target_os = "linux")]
mod mock;
mod packed;
#[cfg(target_os = "linux")]
mod replay;
mod samples;
mod sizes;
mod source;
#[cfg(target_os = "linux")]
mod streams;
mod tensor;
mod threads;
#[cfg(target_os = "linux")]
mod vulkan;

use std::fmt::{Debug, Display};
use std::io::{self, Write};
use std::thread;

use tosac_runtime::{Error, ErrorKind};

#[track_caller]
fn assert_error<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.expect_err(words);
    assert!(error.to_string().contains(words), "{words:?} is not in {:?}", error.to_string());
    assert_eq!(error.kind(), kind, "{error}");
}

/// Says that the running test is skipped. What `eprintln!` prints would be hidden.
fn skip(reason: impl Display) {
    let line = format!("skipped {}: {reason}\n", thread::current().name().unwrap());
    io::stderr().write_all(line.as_bytes()).unwrap();
}
