//! The files of a bundle's folder, read and written.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor};
use std::path::Path;

use same_file::Handle;
use serde::{Deserialize, Serialize};

use super::checksums::{self, Checksums};
use super::contents::{self, LONG_FILE, Time};
use super::{Bundle, MANIFEST_FILE, WEIGHTS_FILE, invalid, require, validate, weights};
use crate::{Error, Manifest};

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

/// How often a step is tried that other writers get in the way of.
pub(super) const MOST_ATTEMPTS: usize = 1000;

/// What `look` finds in one folder. It looks again if a writer has put another at `dir` meanwhile.
pub(super) fn steady<T>(dir: &Path, look: impl Fn() -> T) -> T {
    // While a folder is open, no new one gets its number. Opening a pipe would wait.
    let identity = || dir.is_dir().then(|| Handle::from_path(dir).ok()).flatten();
    for _ in 1..MOST_ATTEMPTS {
        let (before, found) = (identity(), look());
        if before == identity() {
            return found;
        }
    }
    look()
}

/// All of a bundle but its weights, whose file is open and so outlasts its folder.
struct Opened {
    json: Vec<u8>,
    manifest: Manifest,
    checksums: Checksums,
    code: BTreeMap<String, Vec<u8>>,
    weights: File,
}

pub(super) fn read(dir: &Path) -> Result<Bundle, Error> {
    let Opened { json, manifest, checksums, code, weights: file } = steady(dir, || open(dir))?;
    let path = dir.join(WEIGHTS_FILE);
    let own = file.try_clone().map_err(|error| Error::io("read", &path, error))?;
    let (bytes, guard) = contents::of(own, Time::Counts)?;
    let weights = weights::read(&bytes, &manifest.weights)?;
    // What is wrong with the structure says more than that something has changed.
    let bundle = Bundle { guard, ..Bundle::new(manifest, code, weights)? };
    // A short file is checked as it was read. A long one is read again, which keeps it out of memory.
    match bytes.len() as u64 {
        ..LONG_FILE => checksums.check(&json, &bundle.code, Cursor::new(bytes), &path)?,
        _ => bundle.guard.around(|| checksums.check(&json, &bundle.code, &file, &path))?,
    }
    Ok(bundle)
}

fn open(dir: &Path) -> Result<Opened, Error> {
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
    let mut manifest: Manifest = serde_json::from_slice(&json).map_err(malformed)?;
    super::migrate::manifest(&mut manifest);

    let mut code = BTreeMap::new();
    for name in header.code_files {
        validate::file_name(&name)?;
        require!(!code.contains_key(&name), "it lists the code file {name} twice");
        let contents = read(&name)?;
        code.insert(name, contents);
    }
    // A name repeated a million times must not be read a million times.
    validate::weight_names(&manifest.weights)?;
    let path = member(WEIGHTS_FILE)?;
    let weights = File::open(&path).map_err(|error| Error::io("read", &path, error))?;
    Ok(Opened { json, manifest, checksums, code, weights })
}

/// Makes the folder `dir`, and returns once its files are on the disk.
pub(super) fn write(bundle: &Bundle, dir: &Path) -> io::Result<()> {
    fs::create_dir(dir)?;
    for (name, contents) in &bundle.code {
        fs::write(dir.join(name), contents)?;
    }
    let weights = dir.join(WEIGHTS_FILE);
    weights::write(&weights, &bundle.manifest.weights, &bundle.weights)?;
    bundle.guard.check().map_err(io::Error::other)?;
    let written = Written {
        manifest: &bundle.manifest,
        code_files: bundle.code.keys().collect(),
        checksums: Checksums::of(&bundle.code, &File::open(&weights)?)?,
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

/// The files that the manifest in `dir` claims, itself among them. Without a manifest there are none.
pub(super) fn listed_files(dir: &Path) -> io::Result<Vec<String>> {
    let manifest = dir.join(MANIFEST_FILE);
    let json = if manifest.is_file() { fs::read(manifest)? } else { Vec::new() };
    Ok(match serde_json::from_slice::<Header>(&json) {
        Ok(header) => [header.code_files, vec![MANIFEST_FILE.into(), WEIGHTS_FILE.into()]].concat(),
        Err(_) => Vec::new(),
    })
}
