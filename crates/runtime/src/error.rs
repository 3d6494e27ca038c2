//! The one error type.

use std::path::Path;
use std::{fmt, io};

/// What went wrong, as a sentence for people and a kind for programs.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    is_of_present_device: bool,
}

/// The classes of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bundle is damaged, inconsistent or of another format version.
    Bundle,
    /// A tensor is malformed, or is not what the program takes.
    Tensor,
    /// A file or folder could not be read or written.
    Io,
    /// The device is missing, or cannot do what was asked.
    Unavailable,
    /// The host or the device has too little memory.
    OutOfMemory,
    /// The device rejected the code, or the code went wrong while it ran.
    Fault,
    /// An [`Interrupter`](crate::Interrupter) stopped the call. Variables may be partly updated.
    Interrupted,
    /// A specialization constant was set by a wrong name, or to a wrong type or value.
    Constant,
    /// A name, such as a device's, is not one that tosac knows.
    Usage,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), is_of_present_device: false }
    }

    /// Whether it comes from opening a device that the driver lists, so that more may follow it.
    pub fn is_of_present_device(&self) -> bool {
        self.is_of_present_device
    }

    pub(crate) fn of_present_device(self) -> Self {
        Self { is_of_present_device: true, ..self }
    }

    pub(crate) fn io(verb: &str, path: &Path, error: io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {verb} {}: {error}", path.display()))
    }

    /// Says where, or while doing what, the error arose.
    pub(crate) fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
