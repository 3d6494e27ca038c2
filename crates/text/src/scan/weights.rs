//! Lifts weights out of the text. MLIR would take seconds and gigabytes to parse them, and the
//! C API could not read them back.

use std::collections::HashMap;
use std::ops::Range;

use super::{Bracket, Scanner};
use crate::error::{Error, Result};
use crate::lex::{Kind, Token, unescape};

/// Shorter hex literals stay in the text.
const LIFTED_DIGITS: usize = 512;

/// A resource starts with its alignment, in four bytes.
const EMPTY_RESOURCE: &str = "\"0x04000000\"";

const LITERAL: &str = "__tosac_literal";
const ELIDED: &str = "__elided__";

/// `"0x01"` for 2 to 8 booleans is their bits to MLIR 22, and a splat to LLVM 24. Only the former
/// ever prints it, so that is its meaning, unless the file shows that it is meant for the latter.
#[derive(Default)]
pub struct Booleans {
    /// Where the first such literal starts.
    one_byte: Option<usize>,
    /// Whether the file has syntax or a splat that MLIR 22 does not read.
    pub is_newer: bool,
}

impl Booleans {
    pub fn check(&self, text: &[u8]) -> Result<()> {
        let Some(start) = self.one_byte.filter(|_| self.is_newer) else { return Ok(()) };
        let message = "to MLIR 22 only the first of these booleans is true, and to LLVM 24 all \
            are; write dense<true>, or list them as in dense<[true, false]>";
        Err(Error::invalid(message).or_at(text, start))
    }
}

/// Data from the file, whose type only the parsed program tells.
pub struct Blob {
    pub data: bytes::Bytes,
    /// A `dense<"0x...">` literal may pack `i1` into bits; a resource never does.
    pub is_literal: bool,
}

/// By the name in `dense_resource<...>`.
pub type Blobs = HashMap<String, Blob>;

/// A resource of one element, which may be a zero point or a shift. MLIR's verifiers read those,
/// and abort on a resource. So it gets room for a literal, which is filled in at the file's end.
pub struct Single<'t> {
    name: Token<'t>,
    is_boolean: bool,
    /// Where the room starts in the changed text.
    room: usize,
}

/// For eight bytes in hex.
const ROOM: usize = r#""0x0123456789ABCDEF""#.len();

impl Single<'_> {
    pub fn fill(&self, text: &[u8], changed: &mut [u8], blobs: &Blobs) -> Result<()> {
        let name = unescape(self.name.unquoted());
        let refuse = |message| Err(Error::invalid(message).or_at(text, self.name.start));
        let digits = match blobs.get(&name).map(|blob| &blob.data[..]) {
            None => return refuse(no_data(&name)),
            Some(&[byte]) if self.is_boolean => faster_hex::hex_string(&[byte.min(1)]),
            Some(data) if (1..=8).contains(&data.len()) => faster_hex::hex_string(data),
            Some(data) => return refuse(format!("{} bytes are not one element", data.len())),
        };
        let literal = format!("\"0x{digits}\"");
        changed[self.room..][..literal.len()].copy_from_slice(literal.as_bytes());
        Ok(())
    }
}

/// The cause and the cure for a resource that is named and not given.
pub fn no_data(name: &str) -> String {
    format!(
        "the file has no data for the resource '{name}'; were its weights elided? Print it again \
         without --mlir-elide-elementsattrs-if-larger or large_elements_limit, and see that its \
         end is not cut off"
    )
}

impl<'t> Scanner<'t> {
    pub(super) fn use_of_resource(&mut self, keyword: Token) -> Result<()> {
        let mut ahead = self.lexer;
        let (opening, name) = (ahead.token(), ahead.token());
        let after = ahead;
        let is_typed = opening.is("<")
            && matches!(name.kind, Kind::Word | Kind::String)
            && !self.is_opaque()
            && ahead.take(&[">", ":"]);
        let Some(shape) = is_typed.then(|| self.tensor_type(ahead)).flatten() else {
            return Ok(());
        };
        // Of such a shape MLIR would say only that it is the wrong kind of attribute.
        if name.is(ELIDED) && shape.element.is("index") {
            return Err(Error::invalid(no_data(ELIDED)));
        }
        if shape.count == 1 {
            self.editor.replace(keyword.range(), "dense");
            let room = self.editor.length_to(name.start);
            self.editor.replace(name.range(), &" ".repeat(ROOM));
            self.singles.push(Single { name, is_boolean: shape.element.is("i1"), room });
            // The bracket that has been passed is closed by the next token.
            self.brackets.push(Bracket { token: opening, ..Bracket::default() });
            self.lexer = after;
        }
        Ok(())
    }

    pub(super) fn is_in_resources(&self) -> bool {
        self.brackets.first().is_some_and(|bracket| bracket.token.is("{-#"))
    }

    pub(super) fn hex_string(&mut self, string: Token<'t>) -> Result<()> {
        match self.previous {
            [colon, name] if colon.is(":") && self.is_in_resources() => self.resource(name, string),
            [opening, dense] if opening.is("<") && dense.is("dense") => self.literal(dense, string),
            _ => Ok(()),
        }
    }

    /// `dense<"0x...">` becomes a reference to a resource of ours.
    fn literal(&mut self, dense: Token, string: Token) -> Result<()> {
        let (mut ahead, digits) = (self.lexer, string.start + 3..string.end() - 1);
        let shape = ahead.take(&[">", ":"]).then(|| self.tensor_type(ahead)).flatten();
        // One byte is a splat to LLVM 24. To MLIR 22 it is up to eight elements, or a splat if all ones.
        let is_newer = self.brackets.iter().any(|bracket| bracket.is_value);
        if let Some(shape) = shape.filter(|shape| shape.element.is("i1") && shape.count > 1)
            && string.is("\"0x01\"")
            && !self.is_opaque()
        {
            if is_newer || shape.count > 8 {
                self.editor.replace(string.range(), "true");
                self.booleans.is_newer = true;
            } else {
                self.booleans.one_byte.get_or_insert(string.start);
            }
            return Ok(());
        }
        let is_lifted = match shape {
            // Verifiers read zero points and shapes.
            Some(shape) if shape.count == 1 => false,
            Some(shape) if shape.element.is("index") && shape.count <= 1024 => false,
            // LLVM 24 writes a byte for each element, and MLIR 22 expects a bit.
            Some(shape) if shape.element.is("i1") && digits.len() as u64 / 2 == shape.count => true,
            _ => digits.len() >= LIFTED_DIGITS,
        };
        if is_lifted && !self.is_opaque() {
            let data = self.decode(digits)?.into();
            let name = format!("{LITERAL}{}", self.blobs.len());
            self.editor.replace(dense.range(), "dense_resource");
            self.editor.replace(string.range(), &name);
            self.keep(name, Blob { data, is_literal: true })?;
        }
        Ok(())
    }

    fn keep(&mut self, name: String, blob: Blob) -> Result<()> {
        let why = match name.starts_with(LITERAL) {
            true => "names that start with __tosac_ are tosac's own; rename the file's resources",
            false => "an earlier resource has this name too",
        };
        self.blobs.insert(name, blob).map_or(Ok(()), |_| Err(Error::invalid(why)))
    }

    /// `name: "0x..."` loses its data.
    fn resource(&mut self, name: Token, string: Token) -> Result<()> {
        if string.text.len() < EMPTY_RESOURCE.len() {
            return Ok(());
        }
        let data = self.decode(string.start + EMPTY_RESOURCE.len() - 1..string.end() - 1)?.into();
        let keys: Vec<&[u8]> = self.brackets[1..].iter().map(|bracket| bracket.key).collect();
        if keys == [&b"dialect_resources"[..], b"builtin"] {
            let blob = Blob { data, is_literal: false };
            self.keep(unescape(name.unquoted()), blob)
                .map_err(|error| error.or_at(self.text, name.start))?;
        }
        self.editor.replace(string.range(), EMPTY_RESOURCE);
        Ok(())
    }

    fn decode(&self, digits: Range<usize>) -> Result<Vec<u8>> {
        let hex = &self.text[digits.clone()];
        let mut data = vec![0; hex.len() / 2];
        if hex.is_empty()
            || (hex.len().is_multiple_of(2) && faster_hex::hex_decode(hex, &mut data).is_ok())
        {
            (self.release)(digits);
            return Ok(data);
        }
        let bad = hex.iter().position(|byte| !byte.is_ascii_hexdigit()).unwrap_or(hex.len());
        let error = Error::invalid("expected pairs of hexadecimal digits");
        Err(error.or_at(self.text, digits.start + bad))
    }

    /// Older printers write `opaque<"_", "0xDEADBEEF">` for what they leave out, and people `...`.
    pub(super) fn check_not_elided(&self, keyword: Token) -> Result<()> {
        let mut ahead = self.lexer;
        if self.is_opaque() || !ahead.take(&["<"]) {
            return Ok(());
        }
        ahead.skip_gap();
        let is_opaque = keyword.is("opaque") && ahead.peek().kind == Kind::String;
        if is_opaque || ahead.rest().starts_with(b"...") {
            return Err(Error::invalid(
                "these weights were elided when the file was printed; print it again in full",
            ));
        }
        Ok(())
    }
}
