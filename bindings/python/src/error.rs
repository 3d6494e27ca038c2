//! The runtime's errors as `tosac.Error`.

use pyo3::prelude::*;
use tosac_runtime::ErrorKind;

pyo3::import_exception!(tosac, Error);

pub fn new(kind: &'static str, message: impl Into<String>) -> PyErr {
    Error::new_err((message.into(), kind))
}

pub fn from_runtime(error: tosac_runtime::Error) -> PyErr {
    let kind = match error.kind() {
        ErrorKind::Bundle => "bundle",
        ErrorKind::Tensor | ErrorKind::Constant => "argument",
        ErrorKind::Io => "io",
        ErrorKind::Unavailable => "unavailable",
        ErrorKind::OutOfMemory => "out_of_memory",
        ErrorKind::Usage => "usage",
        _ => "fault",
    };
    new(kind, error.to_string())
}

/// Does the runtime's work while other Python threads run.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, tosac_runtime::Error> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(from_runtime)
}
