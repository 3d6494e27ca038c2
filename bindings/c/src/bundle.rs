//! Bundles: loading, saving, their signature and their code.

use std::ffi::c_char;

use tosac_runtime::Manifest;
use tosac_runtime::dlpack::{self, DLDataType, DLTensor};
use tosac_runtime::manifest::{Size, TensorType};

use crate::arguments::{self, Place, Store, answer, array, create, given};
use crate::error::{Diagnostic, Error, Kind, Message, Status, free, guard};

/// `tosac_bundle`.
pub struct Bundle {
    pub(crate) bundle: tosac_runtime::Bundle,
    info: Info,
    _store: Store,
}

/// `tosac_type`.
#[repr(C)]
struct Type {
    dtype: DLDataType,
    ndim: i32,
    shape: *const i64,
}

/// `tosac_file`.
#[repr(C)]
struct File {
    name: *const c_char,
    data: *const u8,
    size: usize,
}

/// `tosac_bundle_info`.
#[repr(C)]
struct Info {
    entry: *const c_char,
    target: *const c_char,
    arch: *const c_char,
    input_count: usize,
    output_count: usize,
    file_count: usize,
    note_count: usize,
    inputs: *const Type,
    outputs: *const Type,
    files: *const File,
    notes: *const *const Diagnostic,
    entry_count: usize,
    entries: *const *const c_char,
    input_names: *const *const c_char,
    output_names: *const *const c_char,
}

impl Bundle {
    pub fn new(bundle: tosac_runtime::Bundle, notes: &[Message]) -> Self {
        let (mut store, manifest) = (Store::default(), bundle.manifest());
        let file = |(name, data): (&String, &Vec<u8>)| File {
            name: store.text(name),
            data: store.array([data, &[0][..]].concat()),
            size: data.len(),
        };
        let files = bundle.code().iter().map(file).collect();
        let kept_notes = notes.iter().map(|note| note.keep_in(&mut store)).collect();
        let entries = manifest.entries().into_iter().map(|name| store.text(name)).collect();
        let info = Info {
            entry: store.text(&manifest.entry),
            target: store.text(&manifest.target),
            arch: store.text(&manifest.arch),
            input_count: manifest.inputs.len(),
            output_count: manifest.outputs.len(),
            file_count: bundle.code().len(),
            note_count: notes.len(),
            inputs: types(&manifest.inputs, &mut store),
            outputs: types(&manifest.outputs, &mut store),
            files: store.array(files),
            notes: store.array(kept_notes),
            entry_count: manifest.entries().len(),
            entries: store.array(entries),
            input_names: names(&manifest.input_names, &mut store),
            output_names: names(&manifest.output_names, &mut store),
        };
        Self { bundle, info, _store: store }
    }
}

fn types(types: &[TensorType], store: &mut Store) -> *const Type {
    let described = |ty: &TensorType| Type {
        dtype: ty.element.into(),
        ndim: ty.shape.len() as i32,
        shape: store.array(ty.shape.iter().map(size).collect()),
    };
    let types = types.iter().map(described).collect();
    store.array(types)
}

fn names(names: &[String], store: &mut Store) -> *const *const c_char {
    if names.is_empty() {
        return std::ptr::null();
    }
    let names = names.iter().map(|name| store.text(name)).collect();
    store.array(names)
}

fn size(size: &Size) -> i64 {
    size.as_fixed().map_or(-1, |size| size as i64)
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Input,
    Output,
}

/// The inputs or outputs of a call. A wrong count is refused before it is used as a length.
///
/// `start` is null, or has `count` tensors that outlive `'a`.
pub(crate) unsafe fn tensors<'a>(
    manifest: &Manifest,
    side: Side,
    start: *const DLTensor,
    count: usize,
) -> Result<&'a [DLTensor], Error> {
    let (name, verb, types) = match side {
        Side::Input => ("input", "takes", &manifest.inputs),
        Side::Output => ("output", "gives", &manifest.outputs),
    };
    if count != types.len() {
        let (entry, wanted) = (&manifest.entry, types.len());
        let types = types.iter().map(TensorType::to_string).collect::<Vec<_>>().join(", ");
        let message = format!("`{name}_count` is {count}, but @{entry} {verb} {wanted}: ({types})");
        return Err(Error::new(Kind::Tensor, message));
    }
    // SAFETY: the caller vouches for it.
    unsafe { array(&format!("{name}s"), start, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_bundle_load(path: *const c_char, bundle: Place<Bundle>) -> Status {
    guard(|| {
        create("bundle", bundle, || {
            // SAFETY: the header asks for text.
            let path = unsafe { arguments::path("path", path) }?;
            Ok(Bundle::new(tosac_runtime::Bundle::load(path)?, &[]))
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_bundle_save(bundle: Option<&Bundle>, path: *const c_char) -> Status {
    // SAFETY: the header asks for text.
    guard(|| Ok(given("bundle", bundle)?.bundle.save(unsafe { arguments::path("path", path) }?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_bundle_with_entry(
    bundle: Option<&Bundle>,
    entry: *const c_char,
    result: Place<Bundle>,
) -> Status {
    guard(|| {
        create("result", result, || {
            // SAFETY: the header asks for text.
            let entry = unsafe { arguments::text("entry", entry) }?;
            Ok(Bundle::new(given("bundle", bundle)?.bundle.with_entry(entry)?, &[]))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn tosac_bundle_get_info(bundle: Option<&Bundle>, info: Place<Info>) -> Status {
    guard(|| answer("info", info, || Ok(&raw const given("bundle", bundle)?.info)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_bundle_output_shape(
    bundle: Option<&Bundle>,
    inputs: *const DLTensor,
    input_count: usize,
    output: usize,
    shape: *mut i64,
    ndim: i32,
) -> Status {
    guard(|| {
        let manifest = given("bundle", bundle)?.bundle.manifest();
        // SAFETY: the header asks for that many tensors.
        let types = unsafe {
            dlpack::output_types(manifest, tensors(manifest, Side::Input, inputs, input_count)?)?
        };
        let wrong = |message| Err(Error::new(Kind::Usage, message));
        let Some(ty) = types.get(output) else {
            let (entry, count) = (&manifest.entry, types.len());
            return wrong(format!("`output` is {output}, but @{entry} gives {count}"));
        };
        if usize::try_from(ndim) != Ok(ty.shape.len()) {
            return wrong(format!("`ndim` is {ndim}, but output {output} is {ty}"));
        }
        given("shape", (ndim == 0 || !shape.is_null()).then_some(()))?;
        for (axis, value) in ty.shape.iter().map(size).enumerate() {
            // SAFETY: the header asks for room for `ndim` sizes.
            unsafe { shape.add(axis).write(value) };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tosac_bundle_free(bundle: Option<Box<Bundle>>) {
    free(bundle);
}
