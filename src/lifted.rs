//! What the scan took out of a source, and the way from MLIR's places back to the user's file.

use std::collections::HashMap;

use tosac_text::{Blobs, Position, Shifts, excerpt};

use crate::error::{Diagnostic, Error, ErrorKind, Result};
use crate::graph::TensorType;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::weights::Bytes;
use crate::mlir::{packed_length, unpack};
use crate::source::Source;

/// A message may quote a name or a type of any length.
const MESSAGE_LIMIT: usize = 800;

const ABOUT_LISTINGS: &str = "bytecode has no lines; these are the ones that \
    `mlir-opt --mlir-print-op-generic --mlir-print-local-scope` prints for it";

/// What was taken out of a source before MLIR saw it.
#[derive(Default)]
pub struct Lifted {
    pub blobs: Blobs,
    pub shifts: Shifts,
    /// The text whose lines errors count.
    pub text: Text,
    /// By line: where the file says that its operation came from.
    pub origins: HashMap<usize, String>,
}

/// A model of another format, as MLIR.
pub struct Translation {
    pub text: String,
    pub blobs: Blobs,
}

pub enum Text {
    /// The source's own bytes, from here on.
    After(usize),
    Decoded(String),
    /// Of bytecode.
    Listing(String),
    /// Of another format. Its lines mean nothing to the user.
    Translation(String),
}

impl Default for Text {
    fn default() -> Text {
        Text::After(0)
    }
}

impl Text {
    pub fn bytes<'a>(&'a self, source: &'a Source) -> &'a [u8] {
        match self {
            Text::After(start) => &source.bytes()[*start..],
            Text::Decoded(text) | Text::Listing(text) | Text::Translation(text) => text.as_bytes(),
        }
    }
}

impl Lifted {
    /// The values that the scan lifted under `name`.
    pub fn resource(&self, name: &str, ty: &TensorType) -> Result<Bytes> {
        let blob = self.blobs.get(name).ok_or_else(|| Error::invalid(tosac_text::no_data(name)))?;
        let (data, count) = (&blob.data, ty.count().fixed() as usize);
        // A literal has a bit for each boolean in MLIR 22, and a byte in LLVM 24.
        let has_bits = blob.is_literal && ty.element == Element::I1 && data.len() != count;
        let packed = matches!(ty.element.bits(), 4 | 48) || has_bits;
        let wanted =
            if packed { packed_length(ty.element, count) } else { ty.bytes().fixed() as usize };
        if data.len() != wanted {
            let given = data.len();
            return Err(Error::invalid(format!(
                "the constant has {given} bytes, but its type needs {wanted}"
            )));
        }
        Ok(match ty.element.bits() {
            _ if packed => unpack(ty.element, data, count).into(),
            1 => data.iter().map(|&byte| u8::from(byte != 0)).collect(),
            _ => data.clone(),
        })
    }

    /// Gives each diagnostic the file's name and its place there, and each error its excerpt.
    pub fn locate(&self, mut diagnostics: Vec<Diagnostic>, source: &Source) -> Vec<Diagnostic> {
        let is_listed = |each: &Diagnostic| each.excerpt.is_some();
        let is_about_the_file = |each: &&mut Diagnostic| each.kind != Some(ErrorKind::Usage);
        for diagnostic in diagnostics.iter_mut().filter(is_about_the_file) {
            tame(&mut diagnostic.message);
            self.restore(diagnostic, source);
            source.annotate(diagnostic);
        }
        if matches!(self.text, Text::Listing(..)) && diagnostics.iter().any(is_listed) {
            let mut note = Diagnostic::note(ABOUT_LISTINGS, None);
            source.annotate(&mut note);
            diagnostics.push(note);
        }
        diagnostics
    }

    fn restore(&self, diagnostic: &mut Diagnostic, source: &Source) {
        let Some(place) = diagnostic.place.as_mut().filter(|place| place.file.is_none()) else {
            return;
        };
        let position = self.shifts.restore(Position { line: place.line, column: place.column });
        place.column = position.column;
        let is_translation = matches!(self.text, Text::Translation(_));
        // Finding a line reads all the weights before it again, which a note is not worth.
        if diagnostic.kind.is_some()
            && !is_translation
            && let Some(excerpt) = excerpt(self.text.bytes(source), position)
        {
            place.column = excerpt.column;
            diagnostic.excerpt = Some((excerpt.text, excerpt.indent));
        }
        if let Some(origin) = self.origins.get(&place.line) {
            diagnostic.message += &format!(" (from {})", origin.replace(char::is_control, " "));
        }
        if is_translation {
            place.line = 0;
        }
    }
}

/// Keeps what a file says from flooding or steering a terminal.
fn tame(message: &mut String) {
    if message.len() > MESSAGE_LIMIT {
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        *message += "...";
    }
    *message = message.replace(|each: char| each.is_control() && each != '\n', " ");
}
