//! Runs the makers' converters, which are Python packages, with the glue in `python/`.

use std::process::{Command, Stdio};
use std::{env, fs, io};

use tempfile::TempDir;
use tosac_text::bytecode::is_bytecode;
use tosac_text::{Blobs, decode, with_line_feeds};

use crate::error::{Error, ErrorKind, Result};
use crate::lifted::Translation;
use crate::source::Source;

macro_rules! files {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("python/", $path)))),*] };
}

/// They are in the program, so that `cargo install` leaves nothing behind.
const FILES: [(&str, &str); 15] = files![
    "__init__.py",
    "__main__.py",
    "refusal.py",
    "tflite/__init__.py",
    "tflite/corrections.py",
    "tflite/fixed_point.py",
    "tflite/lstm.py",
    "tflite/model.py",
    "stablehlo/__init__.py",
    "stablehlo/arithmetic.py",
    "stablehlo/indexing.py",
    "stablehlo/layout.py",
    "stablehlo/reductions.py",
    "stablehlo/text.py",
    "stablehlo/walk.py"
];

/// The exit statuses of `refusal.py`.
const KINDS: [(i32, ErrorKind); 3] =
    [(10, ErrorKind::Invalid), (11, ErrorKind::Unsupported), (12, ErrorKind::OverLimit)];

/// Python must not look for modules in the working folder, and may be told not to beside a script.
const START: &str = "import os, runpy, sys
sys.path.insert(0, os.path.dirname(__file__))
runpy.run_module('tosac_converters')
";

pub fn run(format: &str, source: &Source) -> Result<Translation> {
    let folder = folder_with(format, source).map_err(|why| {
        Error::over_limit(format!("its converter cannot write to the temporary folder: {why}"))
    })?;
    let [start, model, answer] = ["start.py", "model", "answer"].map(|it| folder.path().join(it));
    let python =
        env::var_os("TOSAC_PYTHON").filter(|it| !it.is_empty()).unwrap_or_else(|| "python3".into());
    let mut command = Command::new(&python);
    command.arg(start).arg(format).arg(model).arg(&answer).stdin(Stdio::null());
    let output = command.output().map_err(|why| {
        Error::unsupported(format!(
            "a converter for {format} files must run in Python, and {python:?} could not: {why}; \
             TOSAC_PYTHON names another Python"
        ))
    })?;
    let kind = KINDS.iter().find(|it| output.status.code() == Some(it.0));
    match (fs::read_to_string(answer), kind) {
        (Ok(text), _) if output.status.success() => Ok(Translation { text, blobs: Blobs::new() }),
        (Ok(text), Some(&(_, kind))) => {
            let refusal = |said: &str| Error::new(kind, said.trim()).diagnostics;
            Err(Error { diagnostics: text.split('\0').flat_map(refusal).collect() })
        }
        _ => {
            let said = String::from_utf8_lossy(&output.stderr);
            // A traceback ends in its exception, after the indented lines.
            let last = said
                .rsplit_once("\n    ")
                .map_or(&*said, |(_, end)| end.split_once('\n').map_or(end, |it| it.1));
            Err(Error::invalid(format!(
                "in {python:?}, the converter for {format} files ended with {} and no program. {}",
                output.status,
                last.trim()
            )))
        }
    }
}

fn folder_with(format: &str, source: &Source) -> io::Result<TempDir> {
    let folder = tempfile::tempdir()?;
    for (path, text) in FILES {
        let path = folder.path().join("tosac_converters").join(path);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        fs::write(path, text)?;
    }
    fs::write(folder.path().join("start.py"), START)?;
    let model = folder.path().join("model");
    match format == "stablehlo" && !is_bytecode(source.bytes()) {
        true => fs::write(&model, with_line_feeds(decode(source.bytes()).text).as_bytes())?,
        false => fs::write(&model, source.bytes())?,
    }
    Ok(folder)
}
