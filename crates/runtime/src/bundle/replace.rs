//! Puts a bundle's folder in place whole or not at all, and over nothing but an earlier bundle.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Bundle, WEIGHTS_FILE, folder};
use crate::{Error, ErrorKind, Scratch};

const NEW: &str = "new";
const OLD: &str = "old";

pub(super) fn save(bundle: &Bundle, dir: &Path) -> Result<(), Error> {
    let failed = |error| Error::io("write the bundle", dir, error);
    let refused =
        |why| Error::new(ErrorKind::Io, format!("will not replace {}: {why}", dir.display()));

    let place = resolve(dir).map_err(failed)?;
    // The earlier folder's permissions, if there is one and it may go.
    let earlier = || {
        folder::steady(&place, || {
            let Ok(facts) = fs::symlink_metadata(&place) else { return Ok(None) };
            match reason_to_keep(&place) {
                Ok(None) => Ok(Some(facts.permissions())),
                Ok(Some(why)) => Err(refused(why)),
                Err(error) => Err(failed(error)),
            }
        })
    };
    earlier()?;
    let parent = place.parent().ok_or_else(|| refused("it is the root folder".into()))?;

    // Beside the destination, because a rename cannot leave its file system.
    let scratch = Scratch::new_in(parent).map_err(failed)?;
    let (staged, aside) = (scratch.path(NEW), scratch.path(OLD));
    folder::write(bundle, &staged).map_err(failed)?;
    let mut attempts = 1..folder::MOST_ATTEMPTS;
    let error = loop {
        let placed = match earlier()? {
            None => fs::rename(&staged, &place),
            Some(permissions) => fs::set_permissions(&staged, permissions)
                .and_then(|()| swap(&staged, &place, &aside)),
        };
        match placed {
            Ok(()) => return Ok(()),
            Err(error) if is_overtaken(&error) && attempts.next().is_some() => {}
            Err(error) => break error,
        }
    };
    if aside.exists() && !place.exists() && fs::rename(&aside, &place).is_err() {
        let kept = scratch.keep().join(OLD);
        let message = format!("{error}; the earlier bundle is now {}", kept.display());
        return Err(failed(io::Error::other(message)));
    }
    Err(failed(error))
}

/// Whether a rename failed because another writer has just filled the place, or emptied it.
fn is_overtaken(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotFound};
    matches!(error.kind(), AlreadyExists | DirectoryNotEmpty | NotFound)
}

/// Follows links, so that a link to a bundle stays a link.
fn resolve(dir: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && dir.file_name().is_some() => {
            // With its parents made first, a path such as `new/../old` is seen to exist.
            let path = std::path::absolute(dir)?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            Ok(fs::canonicalize(&path).unwrap_or(path))
        }
        resolved => resolved,
    }
}

/// Why `place` must not be replaced, unless it is an empty folder or holds only a bundle.
fn reason_to_keep(place: &Path) -> io::Result<Option<String>> {
    if !place.is_dir() {
        return Ok(Some("it is not a folder".into()));
    }
    if std::env::current_dir().and_then(fs::canonicalize).is_ok_and(|current| current == place) {
        return Ok(Some("it is the current folder; name a folder inside it".into()));
    }
    let own = folder::listed_files(place)?;
    // Other tools write a manifest.json with a format_version too.
    let is_bundle = place.join(WEIGHTS_FILE).is_file();
    for entry in fs::read_dir(place)? {
        let entry = entry?;
        let name = entry.file_name();
        if !is_bundle || entry.file_type()?.is_dir() || !own.iter().any(|own| name == own.as_str())
        {
            let is_partly_one = is_bundle == own.is_empty();
            let name = name.display();
            return Ok(Some(match is_partly_one {
                true => format!(
                    "it holds {name}, but no whole bundle; if it is a damaged one, delete it first"
                ),
                false => format!("it holds {name}, which is not part of a bundle"),
            }));
        }
    }
    Ok(None)
}

/// Puts `staged` in the place of an existing folder, which moves to `staged` or to `aside`.
fn swap(staged: &Path, place: &Path, aside: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, place, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    // Not every file system can exchange two names in one step.
    if aside.exists() {
        fs::remove_dir_all(aside)?;
    }
    fs::rename(place, aside)?;
    fs::rename(staged, place)
}
