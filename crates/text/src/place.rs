//! Places in a text, and how they are shown.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

/// How many bytes of a line are shown on each side of a place.
const REACH: usize = 60;

/// Both count from 1. The column counts bytes, as MLIR's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub fn of(text: &[u8], offset: usize) -> Position {
        let before = &text[..offset];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        Position { line, column: offset - line_start + 1 }
    }
}

/// Places count line feeds, so a text whose lines all end in a carriage return alone gets those.
pub fn with_line_feeds(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\n') || !text.contains('\r') { text } else { text.replace('\r', "\n").into() }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The part of the line around the place.
    pub text: String,
    /// How many of a terminal's cells that has before the place.
    pub indent: usize,
    /// The place's column in characters, as an editor counts it.
    pub column: usize,
}

pub fn excerpt(text: &[u8], position: Position) -> Option<Excerpt> {
    let mut starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', text).map(|at| at + 1));
    let line = &text[starts.nth(position.line.checked_sub(1)?)?..];
    let (before, after) = line.split_at_checked(position.column.checked_sub(1)?)?;
    if memchr::memchr(b'\n', before).is_some() {
        return None;
    }
    let starts_a_character = |byte: &u8| byte & 0xC0 != 0x80;
    let cut = |bytes: &[u8], at: usize| {
        let inside = bytes[at..].iter().take(3).take_while(|byte| !starts_a_character(byte));
        at + inside.count()
    };
    let shown = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
    let dots = |is_cut: bool| if is_cut { "..." } else { "" };

    let start = cut(before, before.len().saturating_sub(REACH));
    let left = format!("{}{}", dots(start > 0), shown(&before[start..]).trim_start());
    let ends_the_line = |byte: &u8| b"\r\n".contains(byte);
    let end = after.iter().take(REACH).position(ends_the_line);
    let end = end.unwrap_or_else(|| cut(after, after.len().min(REACH)));
    let is_cut = after.get(end).is_some_and(|byte| !ends_the_line(byte));
    Some(Excerpt {
        text: format!("{left}{}{}", shown(&after[..end]), dots(is_cut)).trim_end().to_owned(),
        indent: left.width(),
        column: before.iter().filter(|byte| starts_a_character(byte)).count() + 1,
    })
}
