//! Errors and notes, with their places in the user's file.

use std::fmt;
use std::sync::Arc;

/// Whose fault an error is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program is not valid.
    Invalid,
    /// The program is valid, but tosac cannot compile it.
    Unsupported,
    /// The program exceeds one of tosac's or the target's limits.
    OverLimit,
    /// An option is wrong.
    Usage,
    /// A fault in tosac.
    Internal,
}

/// A line and column, from 1. `file` is `None` for the text being compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    pub file: Option<Arc<str>>,
    pub line: usize,
    pub column: usize,
}

/// One message about a program. It prints as `FILE:LINE:COLUMN: error: ...`.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// `None` for a note.
    pub(crate) kind: Option<ErrorKind>,
    pub(crate) message: String,
    /// Line 0 stands for the file as a whole.
    pub(crate) place: Option<Place>,
    /// Part of the line, and how many characters of it come before the place.
    pub(crate) excerpt: Option<(String, usize)>,
}

impl Diagnostic {
    /// The kind of error, or `None` for a note.
    pub fn kind(&self) -> Option<ErrorKind> {
        self.kind
    }

    /// The words alone, without the place or the excerpt. They are for people, and may change.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The source's name, or the Rust file that made a mistake with the builder.
    pub fn file(&self) -> Option<&str> {
        self.place.as_ref()?.file.as_deref()
    }

    /// Counted from 1. A diagnostic about the whole file has none.
    pub fn line(&self) -> Option<usize> {
        self.place.as_ref().map(|place| place.line).filter(|&line| line > 0)
    }

    /// Counted from 1.
    pub fn column(&self) -> Option<usize> {
        self.line().and(self.place.as_ref()).map(|place| place.column)
    }

    pub(crate) fn note(message: impl Into<String>, place: Option<Place>) -> Diagnostic {
        Diagnostic { kind: None, message: message.into(), place, excerpt: None }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(Place { file: Some(file), line: 0, .. }) => write!(f, "{file}: ")?,
            Some(Place { file: Some(file), line, column }) => {
                write!(f, "{file}:{line}:{column}: ")?
            }
            _ => {}
        }
        let label = match self.kind {
            None => "note",
            Some(ErrorKind::Invalid) => "error: invalid",
            Some(ErrorKind::Unsupported) => "error: unsupported",
            Some(ErrorKind::OverLimit) => "error: over a limit",
            Some(ErrorKind::Usage) => "error",
            Some(ErrorKind::Internal) => "error: internal fault in tosac",
        };
        write!(f, "{label}: {}", self.message)?;
        if let Some((text, before)) = &self.excerpt {
            write!(f, "\n  {text}\n  {:before$}^", "")?;
        }
        Ok(())
    }
}

/// Why a program was not compiled: one or more diagnostics.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) diagnostics: Vec<Diagnostic>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The kind of the first diagnostic.
    pub fn kind(&self) -> ErrorKind {
        self.diagnostics.iter().find_map(|each| each.kind).unwrap_or(ErrorKind::Internal)
    }

    /// All that was found, in order. There is at least one.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error {
            diagnostics: vec![Diagnostic { kind: Some(kind), ..Diagnostic::note(message, None) }],
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn over_limit(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::OverLimit, message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Internal, message)
    }

    /// Places the error in a file other than the one being compiled.
    pub(crate) fn at(self, file: &str, line: usize, column: usize) -> Error {
        self.or_at(Some(Place { file: Some(file.into()), line, column }))
    }

    /// Gives `place` to the diagnostics that have none.
    pub(crate) fn or_at(mut self, place: Option<Place>) -> Error {
        for diagnostic in self.diagnostics.iter_mut().filter(|each| each.place.is_none()) {
            diagnostic.place = place.clone();
        }
        self
    }

    /// Fails with all of `errors`, if there are any.
    pub(crate) fn all(errors: Vec<Error>) -> Result<()> {
        let diagnostics: Vec<_> = errors.into_iter().flat_map(|error| error.diagnostics).collect();
        if diagnostics.is_empty() { Ok(()) } else { Err(Error { diagnostics }) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.diagnostics.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}
