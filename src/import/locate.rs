//! Points diagnostics into the user's file.

use tosac_text::{Position, excerpt};

use super::read::{Lifted, Text};
use crate::error::{Diagnostic, ErrorKind};
use crate::source::Source;

/// A message may quote a name or a type of any length.
const MESSAGE_LIMIT: usize = 800;

const ABOUT_LISTINGS: &str = "bytecode has no lines; these are the ones that \
    `mlir-opt --mlir-print-op-generic --mlir-print-local-scope` prints for it";

impl Lifted {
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
        // Finding a line reads all the weights before it again, which a note is not worth.
        if diagnostic.kind.is_some()
            && let Some(excerpt) = excerpt(self.text.bytes(source), position)
        {
            place.column = excerpt.column;
            diagnostic.excerpt = Some((excerpt.text, excerpt.indent));
        }
        if let Text::Listing(_, origins) = &self.text
            && let Some(origin) = origins.get(&place.line)
        {
            diagnostic.message += &format!(" (from {})", origin.replace(char::is_control, " "));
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
