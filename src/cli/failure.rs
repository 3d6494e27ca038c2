//! Why a command failed, and the exit status that says so.

use std::fmt::Display;
use std::path::Path;

use tosac::runtime;

pub const PLEASE_REPORT: &str = "this is a bug in tosac; please report it with the input";

#[derive(Clone, Copy, Debug)]
pub enum Status {
    /// The input was refused, or the results are not the expected ones.
    Refused = 1,
    Usage = 2,
    /// Our own fault. The number is `EX_SOFTWARE` of `sysexits.h`.
    Internal = 70,
}

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    /// Complete lines, for standard error.
    pub text: String,
}

impl Failure {
    pub fn refused(message: impl Display) -> Self {
        Self { status: Status::Refused, text: format!("error: {message}") }
    }

    pub fn usage(message: impl Display) -> Self {
        Self { status: Status::Usage, text: format!("error: {message}") }
    }

    pub fn internal(message: impl Display) -> Self {
        let text = format!("error: internal: {message}\nnote: {PLEASE_REPORT}");
        Self { status: Status::Internal, text }
    }

    pub fn file(verb: &str, path: &Path, why: impl Display) -> Self {
        Self::refused(format_args!("cannot {verb} {}: {why}", path.display()))
    }
}

impl From<tosac::Error> for Failure {
    fn from(error: tosac::Error) -> Self {
        let status = match error.kind() {
            tosac::ErrorKind::Usage => Status::Usage,
            tosac::ErrorKind::Internal => Status::Internal,
            _ => Status::Refused,
        };
        let mut text = error.to_string();
        if let Status::Internal = status {
            text += &format!("\nnote: {PLEASE_REPORT}");
        }
        Self { status, text }
    }
}

impl From<runtime::Error> for Failure {
    fn from(error: runtime::Error) -> Self {
        Self::refused(error)
    }
}
