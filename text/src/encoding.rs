//! From the ways that editors and shells save text to plain UTF-8.

use std::borrow::Cow;

use crate::bytecode;

const MARK: &[u8] = "\u{FEFF}".as_bytes();

/// The file as UTF-8 with no byte-order mark. What is borrowed is the end of `file`.
/// Anything that is not text comes back as it is.
pub fn decode(file: &[u8]) -> Cow<'_, [u8]> {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    // With no mark, UTF-16 shows in the ASCII that a program starts with.
    let starts_with_ascii = |low: usize| {
        let units = file.as_chunks::<2>().0.get(..4);
        units.is_some_and(|units| units.iter().all(|u| is_text(&u[low]) && u[1 - low] == 0))
    };
    let unit = match file {
        _ if bytecode::is_bytecode(file) => return file.into(),
        [0xFF, 0xFE, 0, 0, ..] => None,
        [0xFF, 0xFE, ..] => Some(u16::from_le_bytes as fn([u8; 2]) -> u16),
        [0xFE, 0xFF, ..] => Some(u16::from_be_bytes as _),
        _ if starts_with_ascii(0) => Some(u16::from_le_bytes as _),
        _ if starts_with_ascii(1) => Some(u16::from_be_bytes as _),
        _ => None,
    };
    let mut text = match unit {
        Some(unit) => {
            let characters = char::decode_utf16(file.as_chunks().0.iter().copied().map(unit));
            let characters = characters.map(|each| each.unwrap_or(char::REPLACEMENT_CHARACTER));
            let mut text = String::with_capacity(file.len() / 2);
            text.extend(characters.skip_while(|&each| each == '\u{FEFF}'));
            Cow::Owned(text.into_bytes())
        }
        None => {
            let marks = file.chunks(MARK.len()).take_while(|chunk| *chunk == MARK).count();
            Cow::Borrowed(&file[marks * MARK.len()..])
        }
    };
    // MLIR takes a carriage return for a space, which suits CRLF but not lines that end in one alone.
    let head = &text[..text.len().min(1 << 16)];
    if head.contains(&b'\r') && !head.contains(&0) && memchr::memchr(b'\n', &text).is_none() {
        text.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    text
}
