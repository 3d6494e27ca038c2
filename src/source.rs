//! The text of a program.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use crate::error::{Diagnostic, Error, Place, Result};

/// How many bytes of a line an error shows on each side of its place.
const EXCERPT_REACH: usize = 60;

const LONG_PART: usize = 1 << 18;

/// A program in MLIR's text form, with the name that errors call it by.
pub struct Source {
    name: Arc<str>,
    text: Text,
}

enum Text {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl Source {
    /// Opens a file, which must not change while the source is in use.
    pub fn open(path: impl AsRef<Path>) -> Result<Source> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let read = || {
            let mut file = File::open(path)?;
            if file.metadata()?.is_file() {
                // SAFETY: the map is only read, and callers are told to leave the file alone.
                return unsafe { Mmap::map(&file) }.map(Text::Mapped);
            }
            let mut text = Vec::new();
            file.read_to_end(&mut text).map(|_| Text::Owned(text))
        };
        match read() {
            Ok(text) => Ok(Source { name: name.into(), text }),
            Err(error) => {
                Err(Error::invalid(format!("cannot read the file: {error}")).at(&name, 0, 0))
            }
        }
    }

    /// A program in memory. Diagnostics call it `name`.
    pub fn from_text(name: &str, text: impl Into<Vec<u8>>) -> Source {
        Source { name: name.into(), text: Text::Owned(text.into()) }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The program as it was given.
    #[doc(hidden)]
    pub fn bytes(&self) -> &[u8] {
        self.text()
    }

    pub(crate) fn text(&self) -> &[u8] {
        match &self.text {
            Text::Mapped(map) => map,
            Text::Owned(text) => text,
        }
    }

    /// Lets the system take back the memory of a long part, which it reads again if need be.
    pub(crate) fn release(&self, part: Range<usize>) {
        #[cfg(unix)]
        if let (Text::Mapped(map), LONG_PART..) = (&self.text, part.len()) {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the map is of a file and is never written, so its contents stay the same.
            let _ = unsafe { map.unchecked_advise_range(advice, part.start, part.len()) };
        }
    }

    /// Names this file in a diagnostic that is about it, and quotes the line of an error.
    pub(crate) fn annotate(&self, diagnostic: &mut Diagnostic) {
        let place = diagnostic.place.get_or_insert(Place { file: None, line: 0, column: 0 });
        if place.file.is_none() {
            place.file = Some(self.name.clone());
            if diagnostic.kind.is_some() {
                diagnostic.excerpt = self.excerpt(place.line, place.column);
            }
        }
    }

    fn excerpt(&self, line: usize, column: usize) -> Option<(String, usize)> {
        let line = self.text().split(|&byte| byte == b'\n').nth(line.checked_sub(1)?)?;
        let (before, after) = line.split_at_checked(column.checked_sub(1)?)?;
        let shown = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let dots = |cut: bool| if cut { "..." } else { "" };
        let start = before.len().saturating_sub(EXCERPT_REACH);
        let before = format!("{}{}", dots(start > 0), shown(&before[start..]).trim_start());
        let end = after.len().min(EXCERPT_REACH);
        let text = format!("{before}{}{}", shown(&after[..end]), dots(end < after.len()));
        Some((text.trim_end().to_owned(), before.chars().count()))
    }
}
