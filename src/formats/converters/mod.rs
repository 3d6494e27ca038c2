//! Runs the makers' converters, which are Python packages, with the glue in `python/`.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use tosac_text::bytecode::is_bytecode;
use tosac_text::{Blobs, decode, with_line_feeds};

use crate::error::{Diagnostic, Error, ErrorKind, Result};
use crate::lifted::Translation;
use crate::source::Source;

macro_rules! files {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("python/", $path)))),*] };
}

/// They are in the program, so that `cargo install` leaves nothing behind.
const FILES: [(&str, &str); 13] = files![
    "__init__.py",
    "__main__.py",
    "refusal.py",
    "tflite/__init__.py",
    "tflite/corrections.py",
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

pub fn run(format: &str, source: &Source) -> Result<Translation> {
    let python =
        env::var_os("TOSAC_PYTHON").filter(|it| !it.is_empty()).unwrap_or_else(|| "python3".into());
    let output = converted(&python, format, source).map_err(|why| {
        Error::unsupported(format!(
            "a converter for {format} files must run in Python, and {python:?} could not: {why}; \
             TOSAC_PYTHON names another Python"
        ))
    })?;
    if output.status.success() {
        return Ok(Translation {
            text: String::from_utf8_lossy(&output.stdout).into(),
            blobs: Blobs::new(),
        });
    }
    let refusal = |kind, said: &str| Error::new(kind, said.trim()).diagnostics;
    let diagnostics: Vec<Diagnostic> = match KINDS
        .iter()
        .find(|it| output.status.code() == Some(it.0))
    {
        Some(&(_, kind)) => String::from_utf8_lossy(&output.stdout)
            .split('\0')
            .flat_map(|it| refusal(kind, it))
            .collect(),
        None => {
            let said = String::from_utf8_lossy(&output.stderr);
            // A traceback ends in its exception, after the indented lines.
            let last = said
                .rsplit_once("\n    ")
                .map_or(&*said, |(_, end)| end.split_once('\n').map_or(end, |it| it.1));
            refusal(
                ErrorKind::Invalid,
                &format!("the converter for {format} files ended with {}: {last}", output.status),
            )
        }
    };
    Err(Error { diagnostics })
}

fn converted(python: &OsString, format: &str, source: &Source) -> io::Result<std::process::Output> {
    let folder = tempfile::tempdir()?;
    for (path, text) in FILES {
        let path = folder.path().join("tosac_converters").join(path);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        fs::write(path, text)?;
    }
    let model = folder.path().join("model");
    match format == "stablehlo" && !is_bytecode(source.bytes()) {
        true => fs::write(&model, with_line_feeds(decode(source.bytes()).text).as_bytes())?,
        false => fs::write(&model, source.bytes())?,
    }
    // Run as a file, Python looks for modules beside that and not in the working folder.
    let start = folder.path().join("start.py");
    fs::write(&start, "import runpy\nrunpy.run_module('tosac_converters')\n")?;
    Command::new(python).arg(start).arg(format).arg(model).stdin(Stdio::null()).output()
}
