//! Reads what `inspect` and `disasm` take: a bundle or a SPIR-V file.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tosac::runtime::Bundle;
use tosac_shaders::{MAX_BYTES, Module, is_spirv};

use super::Failure;
use super::args::is_stream;

pub enum Input {
    Bundle(Box<Bundle>),
    Module(Module),
}

pub fn open(path: &Path) -> Result<Input, Failure> {
    if path.is_dir() && !is_stream(path) {
        return Ok(Input::Bundle(Bundle::load(path)?.into()));
    }
    let bytes = read(path).map_err(|error| Failure::file("read", path, error))?;
    let is_meant = is_stream(path) || path.extension().is_some_and(|it| it == "spv");
    if !is_meant && !is_spirv(&bytes) {
        return Err(refused(name(path), "it is not SPIR-V, and a bundle is a folder"));
    }
    Module::parse(&bytes).map(Input::Module).map_err(|error| refused(name(path), error))
}

/// One byte past the limit is enough to refuse a file, which may have no end.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if is_stream(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn name(path: &Path) -> String {
    if is_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn refused(file: impl Display, why: impl Display) -> Failure {
    Failure::refused(format_args!("{file}: {why}"))
}
