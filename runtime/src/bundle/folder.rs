//! A bundle as a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::checksums::{self, Checksums};
use super::{Bundle, MANIFEST_FILE, WEIGHTS_FILE, invalid, require, validate, weights};
use crate::{Error, ErrorKind, Manifest};

/// `manifest.json` as it is written. Not every code file holds a kernel, so they are listed.
#[derive(Serialize)]
struct Written<'a> {
    #[serde(flatten)]
    manifest: &'a Manifest,
    code_files: Vec<&'a String>,
    #[serde(flatten)]
    checksums: Checksums,
}

/// The part of `manifest.json` that every format version has.
#[derive(Deserialize)]
struct Version {
    format_version: u32,
}

/// What tells the files of a bundle from others.
#[derive(Deserialize)]
struct Header {
    #[serde(rename = "format_version")]
    _format_version: u32,
    #[serde(default)]
    code_files: Vec<String>,
}

pub(super) fn load(dir: &Path) -> Result<Bundle, Error> {
    let folder = fs::metadata(dir).map_err(|error| Error::io("read", dir, error))?;
    require!(folder.is_dir(), "it is a file, and a bundle is a folder");
    let root = fs::canonicalize(dir).map_err(|error| Error::io("read", dir, error))?;
    let member = |name: &str| {
        let path = dir.join(name);
        // Reading a pipe or a device might never end.
        require!(path.is_file(), "it has no file {name}");
        let real = fs::canonicalize(&path).map_err(|error| Error::io("read", &path, error))?;
        require!(real.starts_with(&root), "{name} is a link that leads outside the folder");
        Ok(path)
    };
    let read = |name: &str| {
        let path = member(name)?;
        fs::read(&path).map_err(|error| Error::io("read", &path, error))
    };

    let json = read(MANIFEST_FILE)?;
    let malformed = |error| invalid(format!("{MANIFEST_FILE}: {error}"));
    let version: Version = serde_json::from_slice(&json).map_err(malformed)?;
    validate::format_version(version.format_version)?;
    let header: Header = serde_json::from_slice(&json).map_err(malformed)?;
    let checksums: Checksums = serde_json::from_slice(&json).map_err(malformed)?;
    let manifest: Manifest = serde_json::from_slice(&json).map_err(malformed)?;

    let mut code = BTreeMap::new();
    for name in header.code_files {
        validate::file_name(&name)?;
        require!(!code.contains_key(&name), "it lists the code file {name} twice");
        let contents = read(&name)?;
        code.insert(name, contents);
    }
    // A name repeated a million times must not be read a million times.
    validate::weight_names(&manifest.weights)?;
    let weights_file = member(WEIGHTS_FILE)?;
    let weights = weights::read(&weights_file, &manifest.weights)?;
    // What is wrong with the structure says more than that something has changed.
    let bundle = Bundle::new(manifest, code, weights)?;
    checksums.check(&json, &bundle.code, &weights_file).map(|()| bundle)
}

pub(super) fn save(bundle: &Bundle, dir: &Path) -> Result<(), Error> {
    let failed = |error| Error::io("write the bundle", dir, error);
    let refused =
        |why| Error::new(ErrorKind::Io, format!("will not replace {}: {why}", dir.display()));

    let place = resolve(dir).map_err(failed)?;
    let earlier = fs::symlink_metadata(&place).ok();
    if earlier.is_some()
        && let Some(why) = reason_to_keep(&place).map_err(failed)?
    {
        return Err(refused(why));
    }
    let parent = place.parent().ok_or_else(|| refused("it is the root folder".into()))?;

    // Beside the destination, because a rename cannot leave its file system.
    let scratch = tempfile::Builder::new().prefix(".tosac-").tempdir_in(parent).map_err(failed)?;
    let staged = scratch.path().join("new");
    write_files(bundle, &staged).map_err(failed)?;
    match earlier {
        None => fs::rename(&staged, &place),
        Some(earlier) => fs::set_permissions(&staged, earlier.permissions())
            .and_then(|()| swap(&staged, &place, scratch)),
    }
    .map_err(failed)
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
    let manifest = place.join(MANIFEST_FILE);
    let json = if manifest.is_file() { fs::read(manifest)? } else { Vec::new() };
    let own = match serde_json::from_slice::<Header>(&json) {
        Ok(header) => [header.code_files, vec![MANIFEST_FILE.into(), WEIGHTS_FILE.into()]].concat(),
        Err(_) => Vec::new(),
    };
    // Other tools write a manifest.json with a format_version too.
    let is_bundle = place.join(WEIGHTS_FILE).is_file();
    for entry in fs::read_dir(place)? {
        let entry = entry?;
        let name = entry.file_name();
        if !is_bundle || entry.file_type()?.is_dir() || !own.iter().any(|own| name == own.as_str())
        {
            let is_partly_one = is_bundle == own.is_empty();
            let advice =
                if is_partly_one { "; if it is a damaged one, delete it first" } else { "" };
            let name = name.display();
            return Ok(Some(format!("it holds {name}, which is not part of a bundle{advice}")));
        }
    }
    Ok(None)
}

fn write_files(bundle: &Bundle, dir: &Path) -> io::Result<()> {
    fs::create_dir(dir)?;
    for (name, contents) in &bundle.code {
        fs::write(dir.join(name), contents)?;
    }
    let weights = dir.join(WEIGHTS_FILE);
    weights::write(&weights, &bundle.manifest.weights, &bundle.weights)?;
    let written = Written {
        manifest: &bundle.manifest,
        code_files: bundle.code.keys().collect(),
        checksums: Checksums::of(&bundle.code, &weights)?,
    };
    let (manifest, json) =
        (dir.join(MANIFEST_FILE), serde_json::to_string_pretty(&written)? + "\n");
    fs::write(&manifest, checksums::seal(json.as_bytes()))?;
    // safetensors leaves its file readable by the owner alone.
    fs::set_permissions(&weights, fs::metadata(&manifest)?.permissions())?;
    // Some file systems report a full disk only now, and the earlier bundle is about to go.
    for entry in fs::read_dir(dir)? {
        File::options().write(true).open(entry?.path())?.sync_all()?;
    }
    Ok(())
}

/// Puts `staged` in the place of an existing folder, which goes away with `scratch`.
fn swap(staged: &Path, place: &Path, scratch: TempDir) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged, CWD, place, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    // Not every file system can exchange two names in one step.
    let aside = scratch.path().join("old");
    fs::rename(place, &aside)?;
    fs::rename(staged, place).map_err(|error| {
        if fs::rename(&aside, place).is_ok() {
            return error;
        }
        let kept = scratch.keep().join("old");
        io::Error::other(format!("{error}; the earlier bundle is now {}", kept.display()))
    })
}
