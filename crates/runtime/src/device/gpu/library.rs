//! A vendor's shared library, found at run time, and the text that passes to and from it.

use std::error::Error as _;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::sync::{Mutex, PoisonError};

use crate::{Error, ErrorKind};

/// Keeps each one reachable, or an application's leak checker would report it.
static OPENED: Mutex<Vec<&libloading::Library>> = Mutex::new(Vec::new());

/// It is never unloaded, since these libraries start threads and register exit handlers.
#[derive(Clone, Copy)]
pub struct Library {
    what: &'static str,
    loaded: &'static libloading::Library,
}

impl Library {
    /// The first of `files` that loads. `what` names it in errors.
    pub fn open(what: &'static str, files: &[impl AsRef<OsStr>]) -> Result<Self, Error> {
        let mut message = format!("{what} was not found");
        for file in files {
            // SAFETY: this runs the library's initializers, as any program that links it does.
            match unsafe { libloading::Library::new(file.as_ref()) } {
                Ok(loaded) => {
                    let loaded: &_ = Box::leak(Box::new(loaded));
                    OPENED.lock().unwrap_or_else(PoisonError::into_inner).push(loaded);
                    return Ok(Self { what, loaded });
                }
                Err(error) => {
                    // A file that is there and will not load is worth more than "not found".
                    let reason = error.source().unwrap_or(&error).to_string();
                    let name = file.as_ref().to_string_lossy();
                    if cfg!(target_os = "linux")
                        && !reason.starts_with(&format!("{name}: cannot open"))
                    {
                        message = format!("{what} cannot be loaded: {reason}");
                    }
                }
            }
        }
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

/// Where functions are looked up: in a library, or by a test in its header.
pub trait Symbols {
    /// # Safety
    ///
    /// `F` is a function pointer of the type that the library's header gives `name`.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error>;
}

impl Symbols for Library {
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        let found = unsafe { self.loaded.get::<F>(name.as_bytes()) };
        found.map(|function| *function).map_err(|_| {
            let message = format!("{} is too old: it has no {name}", self.what);
            Error::new(ErrorKind::Unavailable, message)
        })
    }
}

pub fn c_string(bytes: &[u8]) -> Result<CString, Error> {
    CString::new(bytes).map_err(|_| Error::new(ErrorKind::Fault, "the text holds a NUL byte"))
}

/// What a library wrote into a buffer, with or without a NUL at its end.
pub fn text(buffer: &[u8]) -> String {
    let written = CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes);
    String::from_utf8_lossy(written).into_owned()
}

/// # Safety
///
/// `start` is null, or points to text that ends in a NUL.
pub unsafe fn text_at(start: *const c_char) -> String {
    if start.is_null() {
        return "unknown error".into();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}
