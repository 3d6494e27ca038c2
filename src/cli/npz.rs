//! NumPy's `.npz` files: zip archives of `.npy` files.

use std::io::{Cursor, Read};
use std::path::Path;

use zip::ZipArchive;

use super::npy::{self, Array};
use super::{Failure, print};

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
    }

    let read = |(name, index): (String, usize)| {
        let mut data = Vec::new();
        let mut member = archive.by_index(index).map_err(|why| damaged(&why))?;
        member.read_to_end(&mut data).map_err(|why| damaged(&why))?;
        let tensor = npy::parse(data).map_err(|why| format!("its array {name}: {why}"))?;
        Ok(Array { name: format!("{file}:{name}"), key: wanted.is_none().then_some(name), tensor })
    };
    members.into_iter().map(read).collect()
}

/// Arrays that are called as the program's tensors are go by those `names`, and others by their order.
pub fn in_order_of(names: &[String], mut arrays: Vec<Array>) -> Result<Vec<Array>, Failure> {
    let place = |array: &Array| names.iter().position(|name| Some(name) == array.key.as_ref());
    let keys: Vec<&str> = arrays.iter().filter_map(|it| it.key.as_deref()).collect();
    if names.iter().all(|name| keys.contains(&name.as_str())) && names.len() == arrays.len() {
        arrays.sort_by_key(place);
    } else if arrays.iter().enumerate().any(|(own, it)| place(it).is_some_and(|place| place != own))
    {
        return Err(Failure::refused(format!(
            "the arrays {keys:?} are not those of the program, {names:?}"
        )));
    } else {
        note_order(&arrays);
    }
    Ok(arrays)
}

fn note_order(arrays: &[Array]) {
    let file =
        |it: &Array| Some(it.name.strip_suffix(it.key.as_deref()?)?.strip_suffix(':')?.to_owned());
    for own in arrays.chunk_by(|a, b| file(a) == file(b)) {
        let keys: Vec<&str> = own.iter().filter_map(|it| it.key.as_deref()).collect();
        if let Some(file) = file(&own[0])
            && keys.len() > 1
            && !keys.iter().all(|key| is_numbered_like(key, keys[0]))
        {
            print::note(format_args!(
                "{file} gives {}, in that order; {file}:NAME gives one",
                keys.join(", ")
            ));
        }
    }
}

/// The parts of a name that says which argument or result it is, such as `arr_0` or `input12`.
fn numbered(name: &str) -> Option<(&'static str, u64)> {
    let split = |stem: &'static str| Some((stem, name.strip_prefix(stem)?.parse().ok()?));
    ["arr_", "input", "output", "expected"].into_iter().find_map(split)
}

fn is_numbered_like(name: &str, other: &str) -> bool {
    numbered(name).zip(numbered(other)).is_some_and(|(a, b)| a.0 == b.0)
}
