//! Prepares a program's text for MLIR's parser, without linking MLIR.
//!
//! A file is [bytecode], or is [decoded](decode) and [checked](check_format) to be text. Bytecode
//! is listed as text, and all text goes through the [scan]. So MLIR sees only short text in the
//! syntax of its own version, within the [limits].
//!
//! This crate is a part of tosac, and has no stable interface.

pub mod bytecode;
pub mod limits;
pub mod onnx;
pub mod operations;

mod encoding;
mod error;
mod formats;
mod lex;
mod place;
mod scan;

pub use encoding::{Decoded, decode};
pub use error::{Error, ErrorKind};
pub use formats::{Format, HEAD_LENGTH, check_format, is_packed};
pub use lex::{quote, unescape};
pub use place::{Excerpt, Position, excerpt, with_line_feeds};
pub use scan::{
    Blob, Blobs, Clues, Mention, Scanned, Shifts, before_1_0, no_data, scan, too_much_text,
};

/// Is told of each long part of the file that has been read, so that its memory can be given back.
pub type Release<'r> = &'r dyn Fn(std::ops::Range<usize>);
