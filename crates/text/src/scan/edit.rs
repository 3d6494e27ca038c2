//! The changed text, and the way back from its places to the file's.

use std::ops::Range;

use crate::place::Position;

/// One replacement, within a line.
struct Shift {
    /// Where it starts in the changed text.
    start: Position,
    new_length: usize,
    old_length: usize,
}

/// Lines keep their numbers, so only columns shift.
#[derive(Default)]
pub struct Shifts(Vec<Shift>);

impl Shifts {
    /// Where a place of the changed text is in the file. New text stands for what it replaced.
    pub fn restore(&self, position: Position) -> Position {
        let first = self.0.partition_point(|shift| shift.start.line < position.line);
        let (mut added, mut removed) = (0, 0);
        for shift in self.0[first..].iter().take_while(|shift| shift.start <= position) {
            let passed = position.column - shift.start.column;
            added += passed.min(shift.new_length);
            if passed >= shift.new_length {
                removed += shift.old_length;
            }
        }
        Position { column: position.column + removed - added, ..position }
    }
}

/// Takes changes in the order of the text.
pub struct Editor<'t> {
    text: &'t [u8],
    changed: Vec<u8>,
    /// How much of `text` is accounted for in `changed`.
    copied: usize,
    /// The line at the end of `changed`, and where it starts there.
    line: usize,
    line_start: usize,
    shifts: Shifts,
}

impl<'t> Editor<'t> {
    pub fn new(text: &'t [u8]) -> Editor<'t> {
        let shifts = Shifts::default();
        Editor { text, changed: Vec::new(), copied: 0, line: 1, line_start: 0, shifts }
    }

    /// How long the changed text is up to this byte of the file.
    pub fn length_to(&self, end: usize) -> usize {
        self.changed.len() + end.saturating_sub(self.copied)
    }

    /// Where this byte of the file is in the changed text.
    pub fn position(&mut self, at: usize) -> Position {
        let part = &self.text[self.copied..at];
        for newline in memchr::memchr_iter(b'\n', part) {
            self.line += 1;
            self.line_start = self.changed.len() + newline + 1;
        }
        self.changed.extend(part);
        self.copied = at;
        Position { line: self.line, column: self.changed.len() - self.line_start + 1 }
    }

    /// Neither the old text nor the new may have a line break.
    pub fn replace(&mut self, range: Range<usize>, with: &str) {
        let start = self.position(range.start);
        self.changed.extend(with.bytes());
        self.copied = range.end;
        self.shifts.0.push(Shift { start, new_length: with.len(), old_length: range.len() });
    }

    /// As `replace`, but the old text may have line breaks, which stay.
    pub fn replace_lines(&mut self, mut range: Range<usize>, mut with: &str) {
        while let Some(length) = memchr::memchr(b'\n', &self.text[range.clone()]) {
            self.replace(range.start..range.start + length, std::mem::take(&mut with));
            range.start += length + 1;
        }
        self.replace(range, with);
    }

    pub fn finish(mut self) -> (Vec<u8>, Shifts) {
        self.position(self.text.len());
        (self.changed, self.shifts)
    }
}
