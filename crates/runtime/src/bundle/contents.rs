//! The bytes of a file that has weights. A long one is mapped, so that they take no memory of ours.
//!
//! A map shows every change to its file, and reading past a new end would kill the process. tosac's
//! own writers only ever rename a new file into place, which a map does not notice. Against other
//! writers, the file is checked before each use of the weights.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use memmap2::MmapOptions;

use super::require;
use crate::tensor::reserve;
use crate::{Error, ErrorKind};

/// A shorter file is read, and then nothing that happens to it matters.
pub(super) const LONG_FILE: u64 = 32 << 20;

/// Whether a file is still as it was when it was mapped. It always is if nothing is mapped.
#[derive(Clone, Default)]
pub(super) struct Guard(Option<Arc<Mapped>>);

struct Mapped {
    file: File,
    length: u64,
    modified: Option<SystemTime>,
}

/// Whether a new time of modification shows that a file has changed.
#[derive(PartialEq)]
pub(super) enum Time {
    Counts,
    /// The cache sets it whenever it finds an entry.
    IsIgnored,
}

/// The whole file.
pub(super) fn of(mut file: File, time: Time) -> Result<(Bytes, Guard), Error> {
    let facts = file.metadata().map_err(failed)?;
    let length = facts.len();
    if length >= LONG_FILE
        && let Ok(mapped) = usize::try_from(length)
        // SAFETY: see the top of this file.
        && let Ok(map) = unsafe { MmapOptions::new().len(mapped).map(&file) }
    {
        let modified = facts.modified().ok().filter(|_| time == Time::Counts);
        return Ok((Bytes::from_owner(map), Guard(Some(Mapped { file, length, modified }.into()))));
    }
    let mut data = reserve(length)?;
    file.rewind().and_then(|()| file.take(length).read_to_end(&mut data)).map_err(failed)?;
    Ok((data.into(), Guard::default()))
}

impl Guard {
    /// Runs `work`, which reads the weights, unless they have changed. It fails if they do meanwhile.
    pub fn around<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.check()?;
        let done = work()?;
        self.check().map(|()| done)
    }

    pub fn check(&self) -> Result<(), Error> {
        let Some(mapped) = &self.0 else { return Ok(()) };
        let facts = mapped.file.metadata().map_err(failed)?;
        require!(
            facts.len() == mapped.length
                && mapped.modified.is_none_or(|time| facts.modified().ok() == Some(time)),
            "the file of the bundle's weights has been written to since it was opened; open it again"
        );
        Ok(())
    }
}

/// Where the weights came from does not make a bundle another.
impl PartialEq for Guard {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn failed(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read the weights: {error}"))
}
