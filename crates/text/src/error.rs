//! Why a file is refused.

use crate::place::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    Unsupported,
    OverLimit,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// `None` for the file as a whole.
    pub position: Option<Position>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error { kind: ErrorKind::Invalid, message: message.into(), position: None }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Error {
        Error { kind: ErrorKind::Unsupported, ..Error::invalid(message) }
    }

    pub(crate) fn over_limit(message: impl Into<String>) -> Error {
        Error { kind: ErrorKind::OverLimit, ..Error::invalid(message) }
    }

    /// Places the error at a byte of `text`, unless it has a place.
    pub(crate) fn or_at(mut self, text: &[u8], offset: usize) -> Error {
        self.position.get_or_insert_with(|| Position::of(text, offset));
        self
    }
}
