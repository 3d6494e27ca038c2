//! NumPy's `.npz` files: zip archives of `.npy` files.

use std::io::{Cursor, Read};
use std::path::Path;

use zip::ZipArchive;

use super::npy::{self, Array};
use super::print;

/// The archive and the array of `FILE.npz:NAME`, unless a file has that whole name.
pub fn split(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists());
    match text.and_then(|text| Some(text.split_at(text.rfind(".npz:")? + ".npz".len()))) {
        Some((archive, member)) => (Path::new(archive), Some(&member[1..])),
        None => (path, None),
    }
}

/// The array called `wanted`, or else all of them in order.
pub fn parse(contents: &[u8], file: &str, wanted: Option<&str>) -> Result<Vec<Array>, String> {
    let damaged = |why: &dyn std::error::Error| format!("it is not a whole .npz archive: {why}");
    let mut archive = ZipArchive::new(Cursor::new(contents)).map_err(|why| damaged(&why))?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(|why| damaged(&why))?;
        let name = String::from_utf8_lossy(member.name_raw());
        let other = || format!("it holds {name:?}, so NumPy did not write it; use np.savez");
        members.push((name.strip_suffix(".npy").ok_or_else(other)?.to_owned(), index));
    }
    let list = |members: &[(String, usize)]| {
        members.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    };
    if members.is_empty() {
        return Err("it holds no array".into());
    } else if let Some(wanted) = wanted {
        let missing = format!("it has no array called {wanted}, only {}", list(&members));
        members = vec![members.into_iter().find(|(name, _)| name == wanted).ok_or(missing)?];
    } else if members.iter().all(|(name, _)| is_numbered_like(name, &members[0].0)) {
        members.sort_by_key(|(name, _)| numbered(name).map(|(_, number)| number));
    } else if members.len() > 1 {
        // NumPy saves the arrays that have keywords before those that came first in the call.
        members.sort_by_key(|(name, _)| match numbered(name) {
            Some(("arr_", number)) => number,
            _ => u64::MAX,
        });
        let names = list(&members);
        print::note(format_args!("{file} gives {names}, in that order; {file}:NAME gives one"));
    }

    let read = |(name, index): (String, usize)| {
        let mut data = Vec::new();
        let mut member = archive.by_index(index).map_err(|why| damaged(&why))?;
        member.read_to_end(&mut data).map_err(|why| damaged(&why))?;
        let tensor = npy::parse(data).map_err(|why| format!("its array {name}: {why}"))?;
        Ok(Array { name: format!("{file}:{name}"), tensor })
    };
    members.into_iter().map(read).collect()
}

/// The parts of a name that says which argument or result it is, such as `arr_0` or `input12`.
fn numbered(name: &str) -> Option<(&'static str, u64)> {
    let split = |stem: &'static str| Some((stem, name.strip_prefix(stem)?.parse().ok()?));
    ["arr_", "input", "output", "expected"].into_iter().find_map(split)
}

fn is_numbered_like(name: &str, other: &str) -> bool {
    numbered(name).zip(numbered(other)).is_some_and(|(a, b)| a.0 == b.0)
}
