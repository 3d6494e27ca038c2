//! Errors as values, and the guard that keeps panics from C.

use std::ffi::c_char;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::{Mutex, Once, PoisonError};

use tosac_runtime::ErrorKind;

use crate::arguments::Store;

/// `tosac_kind`. Callers have these numbers compiled in.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(i32)]
pub enum Kind {
    Ok = 0,
    Usage = 1,
    Invalid = 2,
    Unsupported = 3,
    OverLimit = 4,
    Bundle = 5,
    Tensor = 6,
    Io = 7,
    Unavailable = 8,
    OutOfMemory = 9,
    Fault = 10,
    Interrupted = 11,
    Internal = 12,
}

/// What becomes a `tosac_diagnostic`.
pub struct Message {
    pub kind: Kind,
    pub message: String,
    pub text: String,
    pub file: Option<String>,
    pub line: usize,
    pub column: usize,
}

/// `tosac_diagnostic`.
#[repr(C)]
pub(crate) struct Diagnostic {
    kind: Kind,
    message: *const c_char,
    text: *const c_char,
    file: *const c_char,
    line: usize,
    column: usize,
}

impl Message {
    pub(crate) fn keep_in(&self, store: &mut Store) -> *const Diagnostic {
        let Self { kind, line, column, .. } = *self;
        let (message, text) = (store.text(&self.message), store.text(&self.text));
        let file = self.file.as_ref().map_or(ptr::null(), |file| store.text(file));
        store.array(vec![Diagnostic { kind, message, text, file, line, column }])
    }
}

/// `tosac_error`.
pub struct Error {
    kind: Kind,
    message: *const c_char,
    diagnostics: Vec<*const Diagnostic>,
    _store: Store,
}

/// What a function returns to C: null, or an error.
pub type Status = Option<Box<Error>>;

/// Where and why the latest panic was, which may have been on a thread of the compiler's.
static LAST_PANIC: Mutex<Option<String>> = Mutex::new(None);

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self::with_diagnostics(kind, message.into(), &[])
    }

    pub fn with_diagnostics(kind: Kind, mut message: String, diagnostics: &[Message]) -> Self {
        if kind == Kind::Internal
            && let Some(panic) = LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner).take()
        {
            message = format!("{message}\n{panic}");
        }
        let mut store = Store::default();
        let diagnostics = diagnostics.iter().map(|each| each.keep_in(&mut store)).collect();
        Self { kind, message: store.text(&message), diagnostics, _store: store }
    }
}

impl From<tosac_runtime::Error> for Error {
    fn from(error: tosac_runtime::Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Usage | ErrorKind::Constant => Kind::Usage,
            ErrorKind::Bundle => Kind::Bundle,
            ErrorKind::Tensor => Kind::Tensor,
            ErrorKind::Io => Kind::Io,
            ErrorKind::Unavailable => Kind::Unavailable,
            ErrorKind::OutOfMemory => Kind::OutOfMemory,
            ErrorKind::Interrupted => Kind::Interrupted,
            _ => Kind::Fault,
        };
        Self::new(kind, error.to_string())
    }
}

/// Runs the body of a function that C calls. A panic becomes an error, and prints nothing.
pub fn guard(body: impl FnOnce() -> Result<(), Error>) -> Status {
    // The library has a Rust of its own, so this is not the application's hook.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic.to_string());
        }));
    });
    let panicked = |_| Err(Error::new(Kind::Internal, "internal fault in tosac"));
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked).err().map(Box::new)
}

/// The body of a function that frees a handle.
pub fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn tosac_error_kind(error: Option<&Error>) -> Kind {
    error.map_or(Kind::Ok, |error| error.kind)
}

#[unsafe(no_mangle)]
extern "C" fn tosac_error_message(error: Option<&Error>) -> *const c_char {
    error.map_or(c"".as_ptr(), |error| error.message)
}

#[unsafe(no_mangle)]
extern "C" fn tosac_error_diagnostic(error: Option<&Error>, index: usize) -> *const Diagnostic {
    error.and_then(|error| error.diagnostics.get(index).copied()).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn tosac_error_free(error: Status) {
    drop(error);
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error_that_says_where_it_was() {
        let status = guard(|| panic!("a\0b"));
        drop(panic::take_hook());
        assert_eq!(tosac_error_kind(status.as_deref()), Kind::Internal);
        // SAFETY: the message lasts as long as the error.
        let message = unsafe { CStr::from_ptr(tosac_error_message(status.as_deref())) };
        let message = message.to_string_lossy();
        assert!(message.contains("error.rs") && message.ends_with("a\\0b"), "{message}");
    }
}
