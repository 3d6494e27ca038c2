//! The checksums in `manifest.json`, which tell a damaged or altered bundle from a whole one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{MANIFEST_FILE, WEIGHTS_FILE, invalid, require};
use crate::Error;

/// Stands for the manifest's own checksum while that is computed.
const BLANK: &str = "0000000000000000";

/// A bundle with neither field is not checked. No one slip removes both.
#[derive(Serialize, Deserialize)]
pub(super) struct Checksums {
    /// Of all other files, by name.
    checksums: Option<BTreeMap<String, String>>,
    manifest_checksum: Option<String>,
}

type Code = BTreeMap<String, Vec<u8>>;

impl Checksums {
    /// All but the manifest's own, which [`seal`] fills in. It must be the last thing in the file.
    pub fn of(code: &Code, weights: &File) -> io::Result<Self> {
        Ok(Self {
            checksums: Some(of_files(code, weights)?),
            manifest_checksum: Some(BLANK.into()),
        })
    }

    pub fn check(
        self,
        manifest: &[u8],
        code: &Code,
        weights: impl Read + Seek,
        path: &Path,
    ) -> Result<(), Error> {
        let altered = |name: &str| {
            invalid(format!(
                "{name} does not match its checksum, so it is damaged or was altered; to use a bundle \
                 that you have edited, delete \"checksums\" and \"manifest_checksum\" from {MANIFEST_FILE}"
            ))
        };
        let (listed, own) = match self {
            Self { checksums: None, manifest_checksum: None } => return Ok(()),
            Self { checksums: Some(listed), manifest_checksum: Some(own) } => (listed, own),
            _ => return Err(altered(MANIFEST_FILE)),
        };
        let blanked = replace_last(manifest, &own, BLANK);
        if blanked.is_none_or(|blanked| text(xxh3_64(&blanked)) != own) {
            return Err(altered(MANIFEST_FILE));
        }
        let found = of_files(code, weights).map_err(|error| Error::io("read", path, error))?;
        for (name, found) in &found {
            require!(listed.contains_key(name), "{MANIFEST_FILE} has no checksum for {name}");
            if listed[name] != *found {
                return Err(altered(name));
            }
        }
        Ok(())
    }
}

/// Puts a manifest's own checksum into its text.
pub(super) fn seal(manifest: &[u8]) -> Vec<u8> {
    replace_last(manifest, BLANK, &text(xxh3_64(manifest))).expect("it has a blank checksum")
}

fn of_files(code: &Code, mut weights: impl Read + Seek) -> io::Result<BTreeMap<String, String>> {
    weights.rewind()?;
    let (mut file, mut hash) = (BufReader::with_capacity(1 << 16, weights), Xxh3::new());
    while let piece @ [_, ..] = file.fill_buf()? {
        let length = piece.len();
        hash.update(piece);
        file.consume(length);
    }
    let code = code.iter().map(|(name, contents)| (name.clone(), text(xxh3_64(contents))));
    Ok(code.chain([(WEIGHTS_FILE.into(), text(hash.digest()))]).collect())
}

fn text(checksum: u64) -> String {
    format!("{checksum:016x}")
}

/// `new` is as long as a checksum.
fn replace_last(json: &[u8], old: &str, new: &str) -> Option<Vec<u8>> {
    let start = json.windows(new.len()).rposition(|window| window == old.as_bytes())?;
    Some([&json[..start], new.as_bytes(), &json[start + new.len()..]].concat())
}
