//! A compiled program, in memory and as a folder.

mod checksums;
#[allow(unsafe_code)]
mod contents;
mod folder;
mod migrate;
mod packed;
mod replace;
mod shaders;
pub(crate) mod validate;
mod weights;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crate::{Error, ErrorKind, Manifest, Tensor};

const MANIFEST_FILE: &str = "manifest.json";
const WEIGHTS_FILE: &str = "weights.safetensors";

/// A compiled program: its manifest, code and weights, which are known to agree with each other.
#[derive(Clone, PartialEq)]
pub struct Bundle {
    manifest: Manifest,
    code: BTreeMap<String, Vec<u8>>,
    weights: Vec<Tensor>,
    guard: contents::Guard,
}

impl Bundle {
    /// Checks and joins the parts. `code` is keyed by file name, and `weights` are in the order of
    /// [`Manifest::weights`].
    #[doc(hidden)]
    pub fn new(
        manifest: Manifest,
        code: BTreeMap<String, Vec<u8>>,
        weights: Vec<Tensor>,
    ) -> Result<Self, Error> {
        let bundle = Self { manifest, code, weights, guard: Default::default() };
        validate::bundle(&bundle)?;
        Ok(bundle)
    }

    /// Reads the bundle in the folder `dir`, and checks its structure and its checksums.
    ///
    /// Weights of 32 MiB or more are mapped from their file. The folder may be replaced or deleted
    /// meanwhile. If the file itself is written to, the bundle no longer loads on a device or saves.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let dir = dir.as_ref();
        folder::read(dir).map_err(|error| match error.kind() {
            ErrorKind::Bundle => error.context(format!("invalid bundle {}", dir.display())),
            _ => error,
        })
    }

    /// Writes the bundle as the folder `dir`, whole or not at all.
    ///
    /// An earlier bundle there is replaced. A folder that holds anything else is refused. Any
    /// number of threads and processes may save to one folder at once, and the last one's stays.
    pub fn save(&self, dir: impl AsRef<Path>) -> Result<(), Error> {
        self.guard.check()?;
        replace::save(self, dir.as_ref())
    }

    /// Writes the bundle as one stream, which only this version of tosac need read.
    #[doc(hidden)]
    pub fn write_packed(&self, mut to: impl Write) -> Result<(), Error> {
        let failed =
            |error| Error::new(ErrorKind::Io, format!("cannot write a packed bundle: {error}"));
        self.guard.around(|| packed::write(self, &mut to).map_err(failed))
    }

    /// Reads and checks what [`write_packed`](Self::write_packed) wrote, and not a byte more.
    #[doc(hidden)]
    pub fn read_packed(mut from: impl Read) -> Result<Self, Error> {
        packed::read(&mut from)
    }

    /// Likewise for what a file has from `offset` on. A long one is mapped, and must not be written to.
    #[doc(hidden)]
    pub fn open_packed(file: File, offset: u64) -> Result<Self, Error> {
        let (bytes, guard) = contents::of(file, contents::Time::IsIgnored)?;
        let rest = bytes.slice(offset.min(bytes.len() as u64) as usize..);
        Ok(Self { guard, ..packed::read(&mut packed::InMemory(rest))? })
    }

    /// Runs `work`, which reads the weights, unless they are mapped and their file has changed.
    pub(crate) fn reading<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.guard.around(work)
    }

    /// What it takes and gives, and what it was compiled for.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The same bundle with the entry function `name` first, so that the manifest describes that one
    /// and a loaded program starts with it selected. The weights are not copied.
    pub fn with_entry(&self, name: &str) -> Result<Self, Error> {
        Ok(Self { manifest: self.manifest.with_entry(name)?, ..self.clone() })
    }

    /// The code, by file name.
    pub fn code(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.code
    }

    /// The weights, in the order of [`Manifest::weights`].
    #[doc(hidden)]
    pub fn weights(&self) -> &[Tensor] {
        &self.weights
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle")
            .field("manifest", &self.manifest)
            .field("code", &self.code.keys())
            .field("weights", &self.weights)
            .finish()
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Bundle, message)
}

/// Returns an [`ErrorKind::Bundle`] error with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::bundle::invalid(format!($($message)+)));
        }
    };
}
use require;
