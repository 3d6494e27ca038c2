//! A hidden folder in which files are made whole before they are renamed into place.
//!
//! Its writer holds a lock on a file in it, which the system gives up however the writer ends. So a
//! folder whose lock is free was left by a process that was killed, and the next writer removes it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

const PREFIX: &str = ".tosac-";
const SUFFIX: &str = ".partial";

/// A file, because NFS shares no lock on a folder between machines.
const LOCK: &str = "lock";
const FILES: &str = "files";

/// Dropping it removes all that is still in it.
#[derive(Debug)]
pub struct Scratch {
    folder: PathBuf,
    lock: Option<File>,
}

impl Scratch {
    /// Makes one in `parent`, and removes those that killed writers left there.
    pub fn new_in(parent: &Path) -> io::Result<Scratch> {
        remove_abandoned(parent);
        loop {
            let folder = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempdir_in(parent);
            let folder = folder?.keep();
            let mut scratch = Scratch { folder, lock: None };
            // Until it is locked, another writer may take it for abandoned.
            match scratch.claim() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                claimed => return claimed.map(|()| scratch),
            }
        }
    }

    fn claim(&mut self) -> io::Result<()> {
        let path = self.folder.join(LOCK);
        let lock = self.lock.insert(File::create_new(&path)?);
        // Where the file system has no locks, no other writer gets this one either.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(io::ErrorKind::NotFound.into());
        }
        fs::metadata(path)?;
        fs::create_dir(self.folder.join(FILES))
    }

    /// Where to make a file or a folder of this name.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(FILES).join(name)
    }

    /// Keeps its files for good, and returns the folder that has them.
    pub(crate) fn keep(mut self) -> PathBuf {
        self.lock = None;
        let folder = std::mem::take(&mut self.folder);
        // With no lock to take, only an empty folder is removed.
        let _ = fs::remove_file(folder.join(LOCK));
        folder.join(FILES)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.folder.as_os_str().is_empty() {
            return;
        }
        // The lock goes after the files, so that a removal that is cut short is taken up again.
        let files = fs::remove_dir_all(self.folder.join(FILES));
        if files.is_ok() || files.is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            let _ = fs::remove_file(self.folder.join(LOCK));
        }
        // NFS keeps a removed file in its folder for as long as it is open.
        self.lock = None;
        let _ = fs::remove_dir(&self.folder);
    }
}

/// What cannot be removed, such as another user's folder, is no reason to fail a write.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
        if !entry.file_name().to_str().is_some_and(is_ours)
            || !entry.file_type().is_ok_and(|kind| kind.is_dir())
        {
            continue;
        }
        let folder = entry.path();
        match File::options().read(true).write(true).open(folder.join(LOCK)) {
            Ok(lock) if lock.try_lock().is_ok() => drop(Scratch { folder, lock: Some(lock) }),
            Ok(_) => {}
            Err(_) => _ = fs::remove_dir(folder),
        }
    }
}
