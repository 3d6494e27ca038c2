//! Compiled programs on disk, by their text, their options and the compiler's build.
//!
//! An entry is one file, which is renamed into place when it is whole. So readers need no lock, and
//! two processes that compile the same program only do the work twice.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use tosac_runtime::{Bundle, Scratch};
use tosac_text::limits::MAX_FILE;

use crate::compile::{Output, compile};
use crate::error::{Diagnostic, Error, ErrorKind, Place, Result};
use crate::options::Options;
use crate::source::Source;

const DEFAULT_LIMIT: u64 = 4 << 30;

const ENTRY: &str = "tosac-entry";

/// The text is hashed in parts of this length, so that only one is in memory.
const PART: usize = 16 << 20;

/// A shorter entry is written before it is measured.
const LONG_ENTRY: u64 = 32 << 20;

const LONGEST_HEADER: u64 = 16 << 20;

/// A note as an entry has it: its message, the file if not the one compiled, its line and column.
type Note = (String, Option<String>, usize, usize);

/// A folder of compiled programs, which any number of threads and processes may share.
///
/// Its entries hold code that is run, so use a folder that others cannot write to.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

/// An entry whose bundle has not been read, and may be damaged.
#[doc(hidden)]
#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    /// Where the packed bundle starts.
    pub offset: u64,
    pub notes: Vec<Diagnostic>,
    file: File,
    start: Instant,
}

impl Entry {
    pub fn read(self) -> Option<Output<Bundle>> {
        let value = Bundle::open_packed(self.file, self.offset).ok()?;
        let timings = vec![("read the cache", self.start.elapsed())];
        Some(Output { value, notes: self.notes, timings, is_cached: true })
    }
}

impl Cache {
    /// A cache of up to 4 GiB in `folder`, which is made when it is first written to.
    pub fn new(folder: impl Into<PathBuf>) -> Cache {
        Cache { folder: folder.into(), limit: DEFAULT_LIMIT }
    }

    /// The user's cache: `TOSAC_CACHE_DIR`, or else `tosac/compiled` in `XDG_CACHE_HOME` or
    /// `~/.cache`. `TOSAC_CACHE_MIB` sets its limit.
    pub fn from_env() -> Result<Cache> {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder = path("TOSAC_CACHE_DIR").or_else(|| Some(caches?.join("tosac/compiled")));
        let missing = || Error::new(ErrorKind::Usage, "there is no home; set TOSAC_CACHE_DIR");
        Cache::new(folder.ok_or_else(missing)?).with_limit_from_env()
    }

    /// Takes the limit from `TOSAC_CACHE_MIB`, if that is set.
    #[doc(hidden)]
    pub fn with_limit_from_env(self) -> Result<Cache> {
        let Some(text) = env::var_os("TOSAC_CACHE_MIB").filter(|text| !text.is_empty()) else {
            return Ok(self);
        };
        let mebibytes: u64 = text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
            let message = format!("TOSAC_CACHE_MIB is {text:?}, which is not a whole number");
            Error::new(ErrorKind::Usage, message)
        })?;
        Ok(self.with_limit(mebibytes.saturating_mul(1 << 20)))
    }

    /// Keeps the entries within this many bytes, by removing those that were used longest ago.
    pub fn with_limit(self, bytes: u64) -> Cache {
        Cache { limit: bytes, ..self }
    }

    /// As [`compile`], but takes the result from the cache or leaves it there.
    ///
    /// A damaged entry is compiled again. If the result cannot be kept, a note says why.
    pub fn compile(&self, source: &Source, options: &Options) -> Result<Output<Bundle>> {
        let start = Instant::now();
        let key = key(options, |hasher| {
            for (position, file) in source.files().enumerate() {
                // A program with no other file has the key that `find` works out.
                if position > 0 {
                    hasher.update(&file.bytes().len().to_le_bytes());
                }
                for (number, part) in file.bytes().chunks(PART).enumerate() {
                    hasher.update(part);
                    file.release(number * PART..number * PART + part.len());
                }
            }
            Ok(())
        });
        if let Some(found) =
            key.as_ref().ok().and_then(|key| self.open(key, source.name(), start)?.read())
        {
            return Ok(found);
        }
        let search = start.elapsed();
        let mut output = compile(source, options)?;
        let start = Instant::now();
        if let Err(why) = key.and_then(|key| self.write(&key, &output, source)) {
            let message = format!("not kept in the cache {}: {why}", self.folder.display());
            output.notes.push(Diagnostic::note(message, None));
        }
        output.timings.push(("write the cache", search + start.elapsed()));
        Ok(output)
    }

    /// What the cache has for a file. This spares the copy that [`Source::open`] makes: if the file
    /// changes meanwhile, the bytes that were read still get their own entry or none.
    #[doc(hidden)]
    pub fn find(&self, file: &Path, options: &Options) -> Option<Entry> {
        let start = Instant::now();
        // A pipe can be read only once, and a file over the limit is refused unread.
        fs::metadata(file).ok().filter(|facts| facts.is_file() && facts.len() <= MAX_FILE)?;
        let key = key(options, |hasher| hasher.update_reader(File::open(file)?).map(drop)).ok()?;
        self.open(&key, &file.display().to_string(), start)
    }

    fn entry(&self, key: &str) -> PathBuf {
        self.folder.join(key).with_extension(ENTRY)
    }

    /// `name` is the program's, and the search for it began at `start`.
    fn open(&self, key: &str, name: &str, start: Instant) -> Option<Entry> {
        let path = self.entry(key);
        // Opening a pipe would wait.
        path.is_file().then_some(())?;
        let (file, mut line) = (File::open(&path).ok()?, String::new());
        BufReader::new(&file).take(LONGEST_HEADER).read_line(&mut line).ok()?;
        let notes: Vec<Note> = serde_json::from_str(line.split_once(' ')?.1).ok()?;
        (line == header(key, &notes)).then_some(())?;
        // The time orders the entries for removal. A cache that is read-only serves all the same.
        let _ = file.set_modified(SystemTime::now());
        let note = |(message, file, line, column): Note| {
            Diagnostic::note(
                message,
                Some(Place { file: Some(file.as_deref().unwrap_or(name).into()), line, column }),
            )
        };
        let notes = notes.into_iter().map(note).collect();
        Some(Entry { path, offset: line.len() as u64, notes, file, start })
    }

    fn write(&self, key: &str, output: &Output<Bundle>, source: &Source) -> io::Result<()> {
        let note = |note: &Diagnostic| -> Note {
            let file = note.file().filter(|file| *file != source.name()).map(String::from);
            (note.message.clone(), file, note.line().unwrap_or(0), note.column().unwrap_or(0))
        };
        let notes: Vec<Note> = output.notes.iter().map(note).collect();
        make_private(&self.folder)?;
        // Gigabytes are not written only to be thrown away.
        let weights: u64 = output.value.weights().iter().map(|it| it.bytes().len() as u64).sum();
        if weights > self.limit.max(LONG_ENTRY) {
            let limit = self.limit;
            let why = format!("its weights take {weights} bytes, and the limit is {limit}");
            return self.trim().and(Err(io::Error::other(why)));
        }
        let scratch = Scratch::new_in(&self.folder)?;
        let partial = scratch.path("entry");
        let mut writer = BufWriter::new(create_private(&partial)?);
        writer.write_all(header(key, &notes).as_bytes())?;
        output.value.write_packed(&mut writer).map_err(io::Error::other)?;
        let bytes = writer.into_inner()?.metadata()?.len();
        let outcome = if bytes > self.limit {
            let limit = self.limit;
            Err(io::Error::other(format!("it takes {bytes} bytes, and the limit is {limit}")))
        } else {
            fs::rename(partial, self.entry(key))
        };
        self.trim().and(outcome)
    }

    /// Removes the oldest entries beyond the limit. It touches no file of another kind.
    fn trim(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        // Other processes remove files too, so one that is gone is no fault.
        for path in fs::read_dir(&self.folder)?.flatten().map(|file| file.path()) {
            let Ok(facts) = fs::metadata(&path) else { continue };
            if path.extension().is_some_and(|kind| kind == ENTRY) {
                entries.push((facts.modified()?, facts.len(), path));
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.limit {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn key(
    options: &Options,
    add_program: impl FnOnce(&mut blake3::Hasher) -> io::Result<()>,
) -> io::Result<String> {
    let unknown = || io::Error::other("this program has no build ID; link it with --build-id");
    let build = buildid::build_id().ok_or_else(unknown)?;
    // `Debug` shows every option, and any that is added later.
    let options = format!("{:?}", Options { on_stage: None, ..options.clone() });
    let mut hasher = blake3::Hasher::new();
    for part in [build, options.as_bytes()] {
        hasher.update(&part.len().to_le_bytes()).update(part);
    }
    add_program(&mut hasher)?;
    Ok(hasher.finalize().to_string())
}

/// An entry's first line: a hash that ties the notes to the key, and the notes.
fn header(key: &str, notes: &[Note]) -> String {
    let notes = serde_json::json!(notes);
    format!("{} {notes}\n", blake3::hash(format!("{key}{notes}").as_bytes()))
}

fn create_private(file: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(file)
}

fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
