use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Barrier;
use std::thread;

use tempfile::TempDir;
use tosac_runtime::ElementType::*;
use tosac_runtime::{Bundle, ErrorKind, Tensor};

use crate::assert_error;
use crate::samples::*;

/// A scratch folder, and the path of a bundle saved in it.
fn saved(bundle: &Bundle) -> (TempDir, PathBuf) {
    let root = TempDir::new().unwrap();
    let dir = root.path().join("bundle");
    bundle.save(&dir).unwrap();
    (root, dir)
}

fn names(dir: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| name(entry).unwrap()).collect();
    names.sort();
    names
}

fn edit_manifest(dir: &Path, from: &str, to: &str) {
    let path = dir.join("manifest.json");
    let json = fs::read_to_string(&path).unwrap();
    assert!(json.contains(from), "{from} is not in {json}");
    fs::write(path, json.replace(from, to)).unwrap();
}

#[test]
fn what_is_saved_loads_unchanged() {
    let mut varied = count_to_ten();
    varied.code.insert("notes.txt".into(), b"no kernel is in this file".into());
    for element in
        [I1, I8, I16, I32, I64, Ui8, Ui16, F16, Bf16, F32, F64, F8E4M3FN, F8E5M2, F8E8M0FNU]
    {
        for shape in [vec![], vec![0, 2], vec![3, 1]] {
            let bytes = shape.iter().product::<u64>() as usize * element.bytes();
            let data: Vec<u8> = (0..bytes).map(|i| (i % 2) as u8).collect();
            varied.manifest.weights.push(format!("{element} {shape:?}"));
            varied.weights.push(Tensor::new(element, shape, data).unwrap());
        }
    }
    for bundle in [varied, nothing(), nested(32)].map(Parts::bundle) {
        let (_root, dir) = saved(&bundle);
        assert_eq!(Bundle::load(dir).unwrap(), bundle);
    }
}

#[test]
fn an_earlier_bundle_is_replaced_whole() {
    let (root, dir) = saved(&add_two().bundle());
    assert_eq!(names(&dir), ["kernels.ptx", "manifest.json", "weights.safetensors"]);
    nothing().bundle().save(&dir).unwrap();
    assert_eq!(names(&dir), ["manifest.json", "weights.safetensors"]);
    assert_eq!(names(root.path()), ["bundle"]);
}

#[test]
fn writers_and_readers_share_a_folder() {
    let (root, bundles) = (TempDir::new().unwrap(), [add_two(), nothing()].map(Parts::bundle));
    for round in 0..10 {
        let (dir, start) = (root.path().join(format!("bundle{round}")), Barrier::new(6));
        thread::scope(|scope| {
            for bundle in bundles.iter().cycle().take(6) {
                scope.spawn(|| {
                    start.wait();
                    for _ in 0..2 {
                        bundle.save(&dir).unwrap();
                        (0..20)
                            .for_each(|_| assert!(bundles.contains(&Bundle::load(&dir).unwrap())));
                    }
                });
            }
        });
    }
    assert_eq!(names(root.path()).len(), 10);
}

#[test]
fn empty_and_missing_folders_are_used() {
    let (root, bundle) = (TempDir::new().unwrap(), add_two().bundle());
    fs::create_dir(root.path().join("empty")).unwrap();
    for dir in ["empty", "a/b/c/"].map(|name| root.path().join(name)) {
        bundle.save(&dir).unwrap();
        assert_eq!(Bundle::load(dir).unwrap(), bundle);
    }
}

#[test]
fn a_bundle_with_another_file_in_it_is_kept() {
    let (root, dir) = saved(&add_two().bundle());
    fs::write(dir.join("mine.ptx"), "precious").unwrap();
    for path in [dir.clone(), root.path().join("missing/../bundle")] {
        assert_error(nothing().bundle().save(path), ErrorKind::Io, "it holds mine.ptx");
    }
    assert_eq!(fs::read_to_string(dir.join("mine.ptx")).unwrap(), "precious");
    assert_eq!(Bundle::load(dir).unwrap(), add_two().bundle());
}

#[test]
fn what_only_resembles_a_bundle_is_kept() {
    for name in ["manifest.json", "weights.safetensors"] {
        let root = TempDir::new().unwrap();
        let (file, contents) = (root.path().join(name), r#"{"format_version": 1}"#);
        fs::write(&file, contents).unwrap();
        assert_error(nothing().bundle().save(root.path()), ErrorKind::Io, "no whole bundle");
        assert_error(nothing().bundle().save(&file), ErrorKind::Io, "it is not a folder");
        assert_eq!(fs::read_to_string(file).unwrap(), contents);
    }
}

#[test]
fn a_failed_save_leaves_the_earlier_bundle() {
    let (root, dir) = saved(&add_two().bundle());
    let mut unwritable = nothing();
    unwritable.code.insert("x".repeat(5000), Vec::new());
    assert_error(unwritable.bundle().save(&dir), ErrorKind::Io, "cannot write the bundle");
    assert_eq!(Bundle::load(dir).unwrap(), add_two().bundle());
    assert_eq!(names(root.path()), ["bundle"]);
}

#[test]
#[cfg(unix)]
fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let (root, dir) = saved(&add_two().bundle());
    let link = root.path().join("link");
    symlink(&dir, &link).unwrap();
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o750)).unwrap();

    nothing().bundle().save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(Bundle::load(&dir).unwrap(), nothing().bundle());
    assert_eq!(mode(&dir), 0o750);
    assert_eq!(mode(&dir.join("weights.safetensors")), mode(&dir.join("manifest.json")));
}

#[test]
fn a_missing_file_is_named() {
    for name in ["manifest.json", "weights.safetensors", "kernels.ptx"] {
        let (_root, dir) = saved(&add_two().bundle());
        fs::remove_file(dir.join(name)).unwrap();
        assert_error(Bundle::load(dir), ErrorKind::Bundle, &format!("it has no file {name}"));
    }
}

#[test]
fn every_truncation_is_refused() {
    for name in ["manifest.json", "weights.safetensors", "kernels.ptx"] {
        let (_root, dir) = saved(&add_two().bundle());
        let whole = fs::read(dir.join(name)).unwrap();
        for length in 0..whole.len() {
            fs::write(dir.join(name), &whole[..length]).unwrap();
            assert_error(Bundle::load(&dir), ErrorKind::Bundle, name);
        }
    }
}

#[test]
fn an_altered_manifest_is_refused() {
    for (from, to, words) in [
        ("\"kernels.ptx\"", "\"../kernels.ptx\"", "cannot name a code file"),
        ("\"ones\"", "\"twos\"", "has no tensor \"twos\""),
        ("\"workspace_bytes\": 768", "\"workspace_bytes\": 8", "reach past"),
    ] {
        let (_root, dir) = saved(&add_two().bundle());
        edit_manifest(&dir, from, to);
        assert_error(Bundle::load(dir), ErrorKind::Bundle, words);
    }
}

#[test]
fn a_newer_format_is_named_before_its_contents_are_read() {
    let (_root, dir) = saved(&add_two().bundle());
    edit_manifest(&dir, "\"format_version\": 2", "\"format_version\": 3");
    edit_manifest(&dir, "\"launch\"", "\"teleport\"");
    edit_manifest(&dir, "\"code_files\": [", "\"code_files\": [{},");
    assert_error(Bundle::load(dir), ErrorKind::Bundle, "its format is version 3, which is newer");
}

#[test]
fn a_change_to_any_byte_of_any_file_is_refused() {
    let (_root, dir) = saved(&add_two().bundle());
    for name in names(&dir) {
        let whole = fs::read(dir.join(&name)).unwrap();
        let mut file = fs::File::options().write(true).open(dir.join(&name)).unwrap();
        for (place, &byte) in whole.iter().enumerate() {
            let mut put = |byte| {
                file.seek(SeekFrom::Start(place as u64)).and_then(|_| file.write_all(&[byte]))
            };
            // A space becomes a tab, which leaves the JSON as good as it was.
            put(if byte == b' ' { b'\t' } else { byte ^ 1 }).unwrap();
            assert_error(Bundle::load(&dir), ErrorKind::Bundle, "invalid bundle");
            put(byte).unwrap();
        }
    }
    Bundle::load(dir).unwrap();
}

#[test]
fn the_file_that_fails_its_checksum_is_named() {
    for name in ["manifest.json", "weights.safetensors", "kernels.ptx"] {
        let (_root, dir) = saved(&add_two().bundle());
        let mut contents = fs::read(dir.join(name)).unwrap();
        *contents.last_mut().unwrap() = b' ';
        fs::write(dir.join(name), contents).unwrap();
        let words = format!("{name} does not match its checksum");
        assert_error(Bundle::load(dir), ErrorKind::Bundle, &words);
    }
}

#[test]
fn a_bundle_may_be_edited_once_both_checksum_fields_are_gone() {
    let (_root, dir) = saved(&add_two().bundle());
    fs::write(dir.join("kernels.ptx"), "mine").unwrap();
    edit_manifest(&dir, "\"checksums\"", "\"unused\"");
    assert_error(Bundle::load(&dir), ErrorKind::Bundle, "manifest.json does not match");
    edit_manifest(&dir, "\"manifest_checksum\"", "\"unused too\"");
    assert_eq!(Bundle::load(&dir).unwrap().code()["kernels.ptx"], b"mine");
}

#[test]
#[cfg(unix)]
fn a_link_out_of_the_folder_is_refused() {
    for name in ["manifest.json", "weights.safetensors", "kernels.ptx"] {
        let (root, dir) = saved(&add_two().bundle());
        fs::rename(dir.join(name), root.path().join("moved")).unwrap();
        std::os::unix::fs::symlink("../moved", dir.join(name)).unwrap();
        let words = format!("{name} is a link that leads outside");
        assert_error(Bundle::load(dir), ErrorKind::Bundle, &words);
    }
}
