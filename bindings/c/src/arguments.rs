//! C's pointers as Rust's values. Each function takes the argument's name, for the error if it is null.
//!
//! A handle arrives as `Option<&T>`, or to be freed as `Option<Box<T>>`, which both are pointers to C.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::path::Path;
use std::{ptr, slice};

use crate::error::{Error, Kind};

/// Where the caller wants a pointer to go.
pub type Place<'a, T> = Option<&'a mut MaybeUninit<*const T>>;

pub fn given<T>(name: &str, argument: Option<T>) -> Result<T, Error> {
    argument.ok_or_else(|| Error::new(Kind::Usage, format!("the argument `{name}` is null")))
}

/// Puts the result of `make` in the place, or null if that fails.
pub fn answer<T>(
    name: &str,
    place: Place<T>,
    make: impl FnOnce() -> Result<*const T, Error>,
) -> Result<(), Error> {
    let place = given(name, place)?.write(ptr::null());
    make().map(|made| *place = made)
}

/// The same for a new handle, which the caller owns.
pub fn create<T>(
    name: &str,
    place: Place<T>,
    make: impl FnOnce() -> Result<T, Error>,
) -> Result<(), Error> {
    answer(name, place, || make().map(|made| Box::into_raw(Box::new(made)).cast_const()))
}

/// `start` is null, or has `count` elements that outlive `'a`.
pub unsafe fn array<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T], Error> {
    if count == 0 {
        return Ok(&[]);
    }
    given(name, (!start.is_null()).then_some(()))?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Error::new(Kind::Usage, format!("`{name}` cannot have {count} elements")));
    }
    // SAFETY: the caller vouches for it.
    Ok(unsafe { slice::from_raw_parts(start, count) })
}

/// `start` is null, or text that ends in a NUL and outlives `'a`.
unsafe fn bytes<'a>(name: &str, start: *const c_char) -> Result<&'a [u8], Error> {
    // SAFETY: the caller vouches for it.
    given(name, (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_bytes()))
}

/// `start` is null, or text that ends in a NUL and outlives `'a`.
pub unsafe fn text<'a>(name: &str, start: *const c_char) -> Result<&'a str, Error> {
    // SAFETY: the caller vouches for it.
    str::from_utf8(unsafe { bytes(name, start) }?)
        .map_err(|_| Error::new(Kind::Usage, format!("the argument `{name}` is not UTF-8")))
}

/// Like [`text`], but on Unix any bytes will do.
pub unsafe fn path<'a>(name: &str, start: *const c_char) -> Result<&'a Path, Error> {
    // SAFETY: the caller vouches for it.
    #[cfg(unix)]
    let path = unsafe { bytes(name, start) }.map(std::os::unix::ffi::OsStrExt::from_bytes);
    // SAFETY: the caller vouches for it.
    #[cfg(not(unix))]
    let path = unsafe { text(name, start) }.map(std::ffi::OsStr::new);
    path.map(Path::new::<std::ffi::OsStr>)
}

/// Owns what the structures that C reads point to. Nothing in it moves or changes.
#[derive(Default)]
pub(crate) struct Store(Vec<Box<dyn std::any::Any>>);

impl Store {
    pub fn array<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let start = items.as_ptr();
        self.0.push(Box::new(items));
        start
    }

    /// A NUL, which a program's names may hold, would cut the text short.
    pub fn text(&mut self, text: &str) -> *const c_char {
        let text = CString::new(text.replace('\0', "\\0")).unwrap_or_default();
        self.array(text.into_bytes_with_nul()).cast()
    }
}
