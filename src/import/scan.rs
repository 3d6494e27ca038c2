//! Lifts weights out of the text before MLIR parses it. Parsing them there takes seconds and
//! gigabytes, and the C API could not read them back.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Place, Result};
use crate::source::Source;
use crate::weights::Bytes;

/// Shorter hex literals stay in the text.
const LIFTED_DIGITS: usize = 512;

/// MLIR's parser recurses on brackets.
const MAX_NESTING: usize = 200;

/// Data from the text, whose type only the parsed program tells.
pub struct Blob {
    pub data: Bytes,
    /// A `dense<"0x...">` literal packs `i1` into bits and may be a splat; a resource does neither.
    pub is_literal: bool,
}

#[derive(Default)]
pub struct Lifted {
    /// By the name in `dense_resource<...>`.
    pub blobs: HashMap<String, Blob>,
    /// Lines keep their numbers. On each, from these columns of the shortened text on, the
    /// user's file is this many columns further right.
    shifts: HashMap<usize, Vec<(usize, isize)>>,
}

impl Lifted {
    /// Moves a place in the shortened text to where it is in the user's file.
    pub fn restore(&self, place: &mut Place) {
        let shifts = self.shifts.get(&place.line).filter(|_| place.file.is_none());
        if let Some((_, shift)) =
            shifts.into_iter().flatten().rfind(|(from, _)| *from <= place.column)
        {
            place.column = place.column.saturating_add_signed(*shift);
        }
    }
}

/// Returns the text without its weights, and the weights.
pub fn scan(source: &Source) -> Result<(String, Lifted)> {
    let text = source.text();
    if text.starts_with(b"ML\xefR") {
        return Err(Error::unsupported("MLIR bytecode; print it as text with mlir-opt"));
    }
    let mut scanner = Scanner {
        source,
        text,
        short: Vec::new(),
        copied: 0,
        line: 1,
        line_start: 0,
        lifted: Lifted::default(),
    };
    let outcome = scanner.run().map(|()| scanner.copy_to(text.len()));
    // Weights that were lifted have none, and are too big to go through twice.
    let may_have_zero = outcome.is_err() || scanner.short.contains(&0);
    if let Some(at) = may_have_zero.then(|| memchr::memchr(0, text)).flatten() {
        return Err(Error::invalid("a zero byte; this is not MLIR text").or_at(scanner.place(at)));
    }
    outcome?;
    // Comments and strings may hold any bytes, and none of them matter here.
    let short = String::from_utf8(scanner.short).unwrap_or_else(|error| {
        let replace = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
        error.as_bytes().iter().map(replace).collect()
    });
    Ok((short, scanner.lifted))
}

struct Scanner<'t> {
    source: &'t Source,
    text: &'t [u8],
    short: Vec<u8>,
    /// How much of `text` is accounted for in `short`.
    copied: usize,
    /// The line at the end of `short`, and where it starts there.
    line: usize,
    line_start: usize,
    lifted: Lifted,
}

impl Scanner<'_> {
    fn run(&mut self) -> Result<()> {
        let text = self.text;
        let (mut at, mut depth, mut in_resources) = (0, 0usize, false);
        while let Some(&byte) = text.get(at) {
            let rest = &text[at..];
            let mut next = at + 1;
            match byte {
                b'/' if rest.starts_with(b"//") => {
                    next = at + memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                }
                b'"' => {
                    let Some(length) = string_length(rest) else { return Ok(()) };
                    next = at + length;
                    if rest.starts_with(b"\"0x") && in_resources {
                        self.lift_resource(at..next)?;
                    } else if rest.starts_with(b"\"0x") && length >= LIFTED_DIGITS {
                        self.lift_literal(at..next)?;
                    }
                }
                b'(' | b'[' | b'{' | b'<' => {
                    in_resources |= rest.starts_with(b"{-#");
                    depth += 1;
                    if depth > MAX_NESTING {
                        let message = format!("brackets are nested more than {MAX_NESTING} deep");
                        return Err(Error::over_limit(message).or_at(self.place(at)));
                    }
                }
                b'l' if let Some(length) = trailing_location(&text[..at], rest) => {
                    next = at + length;
                    self.replace(at..next, "");
                }
                b'-' if rest.starts_with(b"->") => next += 1,
                b'#' if rest.starts_with(b"#-}") => in_resources = false,
                b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            at = next;
        }
        Ok(())
    }

    /// `dense<"0x...">` becomes a reference to a resource of ours.
    fn lift_literal(&mut self, string: Range<usize>) -> Result<()> {
        let Some(before) = self.text[..string.start].strip_suffix(b"dense<") else { return Ok(()) };
        let data = Arc::new(self.decode(string.start + 3..string.end - 1)?);
        let name = format!("__tosac_literal{}", self.lifted.blobs.len());
        self.replace(before.len()..string.end, &format!("dense_resource<{name}"));
        self.lifted.blobs.insert(name, Blob { data, is_literal: true });
        Ok(())
    }

    /// `name: "0x..."` keeps only its first four bytes, which give the alignment.
    fn lift_resource(&mut self, string: Range<usize>) -> Result<()> {
        let before = self.text[..string.start].trim_ascii_end();
        let digits = string.start + 11..string.end - 1;
        let (Some(before), true) = (before.strip_suffix(b":"), digits.start <= digits.end) else {
            return Ok(());
        };
        let before = before.trim_ascii_end();
        let name = match before.strip_suffix(b"\"") {
            Some(quoted) => quoted.rsplit(|&byte| byte == b'"').next(),
            None => before
                .rsplit(|byte| !byte.is_ascii_alphanumeric() && !b"_$.-".contains(byte))
                .next(),
        };
        let name = String::from_utf8_lossy(name.unwrap_or_default()).into_owned();
        let blob = Blob { data: Arc::new(self.decode(digits.clone())?), is_literal: false };
        self.lifted.blobs.insert(name, blob);
        self.replace(digits, "");
        Ok(())
    }

    fn decode(&mut self, digits: Range<usize>) -> Result<Vec<u8>> {
        let hex = &self.text[digits.clone()];
        let mut data = vec![0; hex.len() / 2];
        if hex.is_empty()
            || (hex.len().is_multiple_of(2) && faster_hex::hex_decode(hex, &mut data).is_ok())
        {
            self.source.release(digits);
            return Ok(data);
        }
        let bad = hex.iter().position(|byte| !byte.is_ascii_hexdigit()).unwrap_or(hex.len());
        let error = Error::invalid("expected pairs of hexadecimal digits");
        Err(error.or_at(self.place(digits.start + bad)))
    }

    fn copy_to(&mut self, end: usize) {
        let part = &self.text[self.copied..end];
        for newline in memchr::memchr_iter(b'\n', part) {
            self.line += 1;
            self.line_start = self.short.len() + newline + 1;
        }
        self.short.extend(part);
        self.copied = end;
    }

    fn replace(&mut self, range: Range<usize>, with: &str) {
        self.copy_to(range.start);
        self.short.extend(with.bytes());
        self.copied = range.end;
        let shifts = self.lifted.shifts.entry(self.line).or_default();
        let shift =
            shifts.last().map_or(0, |last| last.1) + range.len() as isize - with.len() as isize;
        shifts.push((self.short.len() - self.line_start + 1, shift));
    }

    fn place(&self, at: usize) -> Option<Place> {
        let before = &self.text[..at];
        let column = at - memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1) + 1;
        Some(Place { file: None, line: memchr::memchr_iter(b'\n', before).count() + 1, column })
    }
}

/// The length of the string that `text` starts with, quotes included. MLIR reports one with no end.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr3(b'"', b'\\', b'\n', text.get(at..)?)?;
        match text[at] {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => return None,
        }
    }
}

/// The length of the `loc(...)` that `text` starts with, if it ends an operation or an argument.
/// Without it the parser records the place in this file, which is where errors should point.
fn trailing_location(before: &[u8], text: &[u8]) -> Option<usize> {
    let follows_a_gap = text.starts_with(b"loc(") && before.last()?.is_ascii_whitespace();
    if !follows_a_gap || b"=,[(".contains(before.trim_ascii_end().last()?) {
        return None;
    }
    let (mut at, mut depth) = (3, 0);
    loop {
        match *text.get(at)? {
            b'"' => at += string_length(&text[at..])? - 1,
            b'(' => depth += 1,
            b')' if depth == 1 => return Some(at + 1),
            b')' => depth -= 1,
            b'\n' => return None,
            _ => {}
        }
        at += 1;
    }
}
