//! Why a module was refused.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// It is not SPIR-V, or is damaged.
    Invalid(String),
    Unsupported(String),
    Limit(String),
    /// A value was given for a specialization constant that does not exist or cannot hold it.
    Constant(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(why) => write!(f, "invalid SPIR-V: {why}"),
            Self::Unsupported(why) => write!(f, "unsupported: {why}"),
            Self::Limit(why) => write!(f, "over a limit: {why}"),
            Self::Constant(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for Error {}

/// Returns the given kind of [`Error`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use require;
