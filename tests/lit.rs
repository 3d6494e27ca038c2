//! Runs the lit suite, `lit-tests/`, on the program that cargo has just built.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// No test runs without these. `lit.cfg.py` looks for the tools that only some tests need.
const TOOLS: [&str; 6] = ["lit", "FileCheck", "mlir-opt", "mlir-translate", "not", "split-file"];

/// LLVM's own folder comes first, so that the tools are of the version that tosac is built on.
fn tool_folders() -> Vec<PathBuf> {
    let llvm = env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| Path::new(&prefix).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let venv = Path::new(ROOT).join(".venv/bin");
    llvm.into_iter().chain([venv]).chain(env::split_paths(&path)).collect()
}

#[test]
fn lit_suite_passes() {
    let folders = tool_folders();
    let is_missing = |tool: &&str| !folders.iter().any(|folder| folder.join(tool).is_file());
    let missing = TOOLS.into_iter().filter(is_missing).collect::<Vec<_>>().join(", ");
    if !missing.is_empty() {
        let reason = format!("found no {missing} in $MLIR_SYS_220_PREFIX/bin, .venv/bin or PATH");
        assert!(!env::var("CI").is_ok_and(|value| value == "true"), "{reason}");
        // The test harness would hide what eprintln! prints.
        writeln!(io::stderr(), "skipped: the lit suite; {reason}").expect("stderr is writable");
        return;
    }

    let status = Command::new("lit")
        .args(["--succinct", "--verbose", "--no-progress-bar", "--show-unsupported"])
        .arg(concat!("--param=output=", env!("CARGO_TARGET_TMPDIR"), "/lit"))
        .arg(Path::new(ROOT).join("lit-tests"))
        .env("TOSAC", env!("CARGO_BIN_EXE_tosac"))
        .env("PATH", env::join_paths(&folders).expect("the folders can be joined into a PATH"))
        .status()
        .expect("lit starts");
    assert!(status.success(), "lit failed ({status}); its report is above");
}
