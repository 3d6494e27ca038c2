//! A program's file.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;
use tosac_text::bytecode::is_bytecode;
use tosac_text::limits::{MAX_FILE, MAX_TEXT};
use tosac_text::{Format, HEAD_LENGTH, check_format, decode, is_packed, onnx, too_much_text};

use crate::error::{Diagnostic, Error, ErrorKind, Place, Result};

const LONG_PART: usize = 1 << 18;
const STREAM_PART: u64 = 64 << 20;

/// A file of this many bytes is kept in a copy on disk, and a shorter one in memory.
const LONG_FILE: u64 = 32 << 20;

/// A program as MLIR's text or bytecode, or a model of another format, with the name that errors call it by.
pub struct Source {
    name: Arc<str>,
    text: Text,
    /// An ONNX model's external data, by the names that it has for the files.
    data_files: BTreeMap<String, Source>,
}

enum Text {
    /// Of a copy that no other process has, since a map shows every change to its file.
    Mapped(Map),
    Owned(Bytes),
}

/// Weights that are parts of it keep it alive.
#[derive(Clone)]
struct Map(Arc<Mmap>);

impl AsRef<[u8]> for Map {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Source {
    /// Reads a file, and an ONNX model's external data. A change to either meanwhile is an error, and a
    /// later one has no effect.
    pub fn open(path: impl AsRef<Path>) -> Result<Source> {
        let mut source = Source::read(path.as_ref(), false)?;
        // What is wrong with the model itself is said when it is compiled.
        if Format::of(source.name(), source.bytes()) == Some(Format::Onnx)
            && let Ok(model) = onnx::read(source.part(0..source.bytes().len()))
        {
            for name in model.data_files() {
                let file =
                    beside(path.as_ref(), name).map_err(|error| error.at(source.name(), 0, 0))?;
                source.data_files.insert(name.into(), Source::read(&file, true)?);
            }
        }
        Ok(source)
    }

    fn read(path: &Path, is_data: bool) -> Result<Source> {
        let name = path.display().to_string();
        let mut file = File::open(path).map_err(|error| unreadable(&name, error))?;
        let facts = file.metadata().map_err(|error| unreadable(&name, error))?;
        if facts.is_dir() {
            let message =
                "this is a folder; name a program's file, or give a bundle to `tosac run`";
            return Err(Error::invalid(message).at(&name, 0, 0));
        }
        check_length(&name, facts.len())?;
        if !facts.is_file() {
            return Source::from_reader(&name, file);
        }
        let copy = (facts.len() >= LONG_FILE)
            .then(|| mapped_copy(&name, &mut file, is_data).ok())
            .flatten();
        let source = match copy {
            Some(map) => Source::new(&name, Text::Mapped(Map(map.into()))),
            // The temporary folder may be full, too.
            None => {
                file.rewind().map_err(|error| unreadable(&name, error))?;
                Source::from_stream(&name, &file, is_data)?
            }
        };
        let after = file.metadata().map_err(|error| unreadable(&name, error))?;
        if (after.len(), after.modified().ok()) != (facts.len(), facts.modified().ok()) {
            let message = "the file changed while it was read; try again once it is written";
            return Err(Error::invalid(message).at(&name, 0, 0));
        }
        Ok(source)
    }

    /// Reads a stream, such as standard input. Diagnostics call it `name`.
    #[doc(hidden)]
    pub fn from_reader(name: &str, reader: impl Read) -> Result<Source> {
        Source::from_stream(name, reader, false)
    }

    fn from_stream(name: &str, mut reader: impl Read, is_data: bool) -> Result<Source> {
        let mut text = Vec::new();
        let mut read = |limit: u64, text: &mut Vec<u8>| {
            reader.by_ref().take(limit).read_to_end(text).map_err(|error| unreadable(name, error))
        };
        let is_long = read(HEAD_LENGTH as u64, &mut text)? == HEAD_LENGTH;
        if is_long && (is_data || may_start_a_program(name, &text)) {
            // Text may have no end either, and is over its limit long before it fills the memory.
            let (mut plain, mut counted) = (0, 0);
            while read(STREAM_PART, &mut text)? == STREAM_PART as usize {
                check_length(name, text.len() as u64)?;
                if text.len() > MAX_TEXT
                    && !is_data
                    && !is_binary_program(name, &text[..HEAD_LENGTH])
                {
                    let is_plain = |byte: &&u8| !byte.is_ascii_hexdigit() && **byte != 0;
                    plain += text[counted..].iter().filter(is_plain).count();
                    counted = text.len();
                }
                if plain > MAX_TEXT {
                    return Err(Error::from(too_much_text()).at(name, 0, 0));
                }
            }
        }
        check_length(name, text.len() as u64)?;
        Ok(Source::from_text(name, text))
    }

    /// A program in memory. Diagnostics call it `name`.
    pub fn from_text(name: &str, text: impl Into<Vec<u8>>) -> Source {
        Source::new(name, Text::Owned(text.into().into()))
    }

    fn new(name: &str, text: Text) -> Source {
        Source { name: name.into(), text, data_files: BTreeMap::new() }
    }

    pub(crate) fn data_file(&self, name: &str) -> Option<&Source> {
        self.data_files.get(name)
    }

    /// Itself, and then its external data.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Source> {
        [self].into_iter().chain(self.data_files.values())
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The program as it was given.
    #[doc(hidden)]
    pub fn bytes(&self) -> &[u8] {
        match &self.text {
            Text::Mapped(map) => map.as_ref(),
            Text::Owned(text) => text,
        }
    }

    /// Some of its bytes, which are not copied, and which may outlive it.
    pub(crate) fn part(&self, range: Range<usize>) -> Bytes {
        match &self.text {
            Text::Mapped(map) => Bytes::from_owner(map.clone()).slice(range),
            Text::Owned(text) => text.slice(range),
        }
    }

    /// Lets the system take back the memory of a long part, which it reads again if need be.
    pub(crate) fn release(&self, part: Range<usize>) {
        #[cfg(unix)]
        if let (Text::Mapped(Map(map)), LONG_PART..) = (&self.text, part.len()) {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the map is of a file that is never written, so its contents stay the same.
            let _ = unsafe { map.unchecked_advise_range(advice, part.start, part.len()) };
        }
    }

    /// Names this file in a diagnostic that names no other.
    pub(crate) fn annotate(&self, diagnostic: &mut Diagnostic) {
        let place = diagnostic.place.get_or_insert(Place { file: None, line: 0, column: 0 });
        place.file.get_or_insert_with(|| self.name.clone());
    }
}

/// Leaves out the text, which may be gigabytes.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What is no program may be huge or have no end, and its start is enough to refuse it.
fn may_start_a_program(name: &str, head: &[u8]) -> bool {
    let text = decode(head).text;
    is_binary_program(name, head)
        || text.trim_ascii().is_empty()
        || check_format(name, head, text.as_bytes()).is_ok()
}

fn is_binary_program(name: &str, head: &[u8]) -> bool {
    is_bytecode(head)
        || is_packed(head)
        || Format::of(name, head).is_some_and(|it| it != Format::StableHlo)
}

/// The file that a model names, which must be in its folder. Hugging Face's cache has links to both,
/// so the folder that the model's own link leads to counts too.
fn beside(model: &Path, name: &str) -> Result<PathBuf> {
    let folder = |file: &Path| std::path::absolute(file).ok()?.parent()?.canonicalize().ok();
    let folders = [folder(model), model.canonicalize().ok().as_deref().and_then(folder)];
    let outside =
        || Error::invalid(format!("its external data {name:?} is no file in the model's folder"));
    let is_downwards = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(name).components().all(is_downwards) {
        return Err(outside());
    }
    let file = model.with_file_name(name).canonicalize().map_err(|why| {
        Error::invalid(format!(
            "cannot read its external data {name:?}, which must be beside it: {why}"
        ))
    })?;
    let is_inside = folders.iter().flatten().any(|folder| file.starts_with(folder));
    if is_inside && file.is_file() { Ok(file) } else { Err(outside()) }
}

/// The copy has no name, so it goes with the process, however that ends.
fn mapped_copy(name: &str, file: &mut File, is_data: bool) -> io::Result<Mmap> {
    let mut head = [0; HEAD_LENGTH];
    file.read_exact(&mut head)?;
    if !is_data && !may_start_a_program(name, &head) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut copy = tempfile::tempfile()?;
    file.rewind()?;
    io::copy(&mut file.take(MAX_FILE), &mut copy)?;
    // SAFETY: no path leads to the copy, and this function's handle is the only one.
    unsafe { Mmap::map(&copy) }
}

fn unreadable(name: &str, error: io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::OutOfMemory => ErrorKind::OverLimit,
        _ => ErrorKind::Invalid,
    };
    Error::new(kind, format!("cannot read the file: {error}")).at(name, 0, 0)
}

fn check_length(name: &str, length: u64) -> Result<()> {
    if length > MAX_FILE {
        let message = format!("the file has more than {} GiB", MAX_FILE >> 30);
        return Err(Error::over_limit(message).at(name, 0, 0));
    }
    Ok(())
}
