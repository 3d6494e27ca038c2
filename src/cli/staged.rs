//! Several files, written all together or not at all.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tosac::runtime::Scratch;

use super::args::is_stream;
use super::interrupt::{self, Held};
use super::{Failure, print};

/// Files that are complete but not yet in place. Dropping this discards them.
#[derive(Default)]
pub struct StagedFiles {
    files: Vec<Staged>,
    /// By the folder that each is in, since a rename cannot leave its file system.
    scratches: BTreeMap<PathBuf, Scratch>,
    /// So that Ctrl-C leaves no scratch folder. Dropped last.
    held: Option<Held>,
}

struct Staged {
    place: PathBuf,
    new: PathBuf,
    /// Where the file that it replaces is kept, until all are in place.
    old: PathBuf,
}

impl StagedFiles {
    pub fn add(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        self.held.get_or_insert_with(interrupt::hold);
        let staged =
            self.stage(path, write).map_err(|error| Failure::file("write", path, error))?;
        self.files.extend(staged);
        Ok(())
    }

    pub fn commit(self) -> Result<(), Failure> {
        for (index, file) in self.files.iter().enumerate() {
            if let Err(error) = file.put_in_place() {
                self.files[..index].iter().rev().for_each(Staged::undo);
                return Err(Failure::file("write", &file.place, error));
            }
        }
        Ok(())
    }

    fn stage(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Option<Staged>> {
        let write_to = |path: &Path| {
            let mut file = BufWriter::new(File::create(path)?);
            write(&mut file).and_then(|()| file.flush())
        };
        let earlier = fs::metadata(path).ok();
        // A pipe or a device is written to and never replaced. A folder gives its error here.
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return write_to(path).map(|()| None);
        }
        // A link stays a link.
        let place = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let parent = place.parent().ok_or(io::ErrorKind::IsADirectory)?;
        fs::create_dir_all(parent)?;
        let scratch = match self.scratches.entry(parent.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => room.insert(Scratch::new_in(parent)?),
        };
        let [new, old] =
            ["new", "old"].map(|age| scratch.path(&format!("{age}{}", self.files.len())));
        write_to(&new)?;
        if let Some(earlier) = earlier {
            fs::set_permissions(&new, earlier.permissions())?;
        }
        Ok(Some(Staged { place, new, old }))
    }
}

/// Writes a command's one result to a file, or to standard output if none is named.
pub fn write_or_print(path: Option<&Path>, text: &str) -> Result<(), Failure> {
    let Some(path) = path.filter(|path| !is_stream(path)) else {
        return print::bytes(text.as_bytes());
    };
    let mut files = StagedFiles::default();
    files.add(path, |file| file.write_all(text.as_bytes()))?;
    files.commit()
}

/// Refuses an output file that is the command's own input.
pub fn check_apart(flag: &str, output: Option<&Path>, input: &Path) -> Result<(), Failure> {
    let output = output.and_then(|path| fs::canonicalize(path).ok()).filter(|path| path.is_file());
    if output.is_some() && output == fs::canonicalize(input).ok() {
        return Err(Failure::usage(format_args!(
            "{flag} would replace {}, which this command reads",
            input.display()
        )));
    }
    Ok(())
}

impl Staged {
    fn put_in_place(&self) -> io::Result<()> {
        let Staged { place, new, old } = self;
        if place.is_file() {
            // Not a rename, so that the name always leads to a whole file.
            fs::hard_link(place, old).or_else(|_| fs::copy(place, old).map(drop))?;
        }
        fs::rename(new, place)
    }

    fn undo(&self) {
        let Staged { place, old, .. } = self;
        // The error that led here is the one to report.
        let _ = if old.exists() { fs::rename(old, place) } else { fs::remove_file(place) };
    }
}
