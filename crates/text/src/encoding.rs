//! From a file's bytes to its text.

use std::borrow::Cow;

use crate::error::{Error, Result};

pub(crate) const CURE: &str = "save it as UTF-8, or as UTF-16 with a byte-order mark";

/// A file's text, without its byte-order mark. What is borrowed is the end of the file.
pub struct Decoded<'f> {
    /// It has U+FFFD for what could not be decoded.
    pub text: Cow<'f, str>,
    encoding: &'static encoding_rs::Encoding,
    is_malformed: bool,
}

/// Reads UTF-8, or the UTF-16 that a byte-order mark announces.
pub fn decode(file: &[u8]) -> Decoded<'_> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(file);
    Decoded { text, encoding, is_malformed }
}

impl Decoded<'_> {
    /// Refuses a file in another encoding, where that first shows.
    pub fn check(&self) -> Result<()> {
        if !self.is_malformed {
            return Ok(());
        }
        let (name, at) = (self.encoding.name(), self.text.find(char::REPLACEMENT_CHARACTER));
        let message = format!("this is not {name}, so the file is in another encoding; {CURE}");
        Err(Error::invalid(message).or_at(self.text.as_bytes(), at.unwrap_or(0)))
    }
}
