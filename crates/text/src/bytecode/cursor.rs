//! The numbers, lists and sections that bytecode is made of. Every read is checked.

use std::ops::Range;

use crate::error::{Error, Result};

/// A part of the file that is still to be read.
#[derive(Clone, Copy)]
pub struct Cursor<'b> {
    file: &'b [u8],
    at: usize,
    end: usize,
}

impl<'b> Cursor<'b> {
    pub fn new(file: &'b [u8]) -> Cursor<'b> {
        Cursor { file, at: 0, end: file.len() }
    }

    pub fn damaged(&self, what: &str) -> Error {
        Error::invalid(format!("the bytecode is damaged at byte {}: {what}", self.at))
    }

    pub fn range(&self) -> Range<usize> {
        self.at..self.end
    }

    pub fn rest(&self) -> &'b [u8] {
        &self.file[self.range()]
    }

    pub fn is_empty(&self) -> bool {
        self.at == self.end
    }

    pub fn finish(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(self.damaged("bytes are left over")) }
    }

    pub fn part(&mut self, length: u64) -> Result<Cursor<'b>> {
        if length > self.rest().len() as u64 {
            return Err(self.damaged(match self.end == self.file.len() {
                true => "the file ends too soon; was it cut short?",
                false => "a part reaches past its end",
            }));
        }
        let start = self.at;
        self.at += length as usize;
        Ok(Cursor { at: start, end: self.at, ..*self })
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.part(1)?.rest()[0])
    }

    /// The first byte's trailing zeros say how many more there are.
    pub fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros();
        let high = little_endian(self.part(more.into())?.rest());
        Ok(if more == 8 { high } else { (high << 8 | u64::from(first)) >> (more + 1) })
    }

    pub fn signed(&mut self) -> Result<i64> {
        let (size, is_negative) = self.flagged()?;
        Ok(if is_negative { !size as i64 } else { size as i64 })
    }

    /// A number with a flag in its lowest bit.
    pub fn flagged(&mut self) -> Result<(u64, bool)> {
        self.number().map(|number| (number >> 1, number & 1 == 1))
    }

    /// A number, and the flag that it has only if `has_flag`.
    pub fn flagged_if(&mut self, has_flag: bool) -> Result<(u64, Option<bool>)> {
        match has_flag {
            true => self.flagged().map(|(number, flag)| (number, Some(flag))),
            false => Ok((self.number()?, None)),
        }
    }

    /// A count and so many items. Each must take a byte or more, which bounds the list.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    /// A length and so many bytes.
    pub fn blob(&mut self) -> Result<Cursor<'b>> {
        let length = self.number()?;
        self.part(length)
    }

    pub fn until_zero(&mut self) -> Result<&'b [u8]> {
        let length = memchr::memchr(0, self.rest()).unwrap_or(self.rest().len());
        Ok(&self.part(length as u64 + 1)?.rest()[..length])
    }

    pub fn item<'l, T>(&self, list: &'l [T], index: u64) -> Result<&'l T> {
        let found = usize::try_from(index).ok().and_then(|index| list.get(index));
        found.ok_or_else(|| self.damaged("a reference to an entry that is not there"))
    }

    /// The item whose index comes next.
    pub fn pick<'l, T>(&mut self, list: &'l [T]) -> Result<&'l T> {
        let index = self.number()?;
        self.item(list, index)
    }

    pub fn align(&mut self, alignment: u64) -> Result<()> {
        if !alignment.is_power_of_two() {
            return Err(self.damaged("an alignment that is no power of two"));
        }
        self.part((self.at as u64).wrapping_neg() % alignment).map(drop)
    }

    /// A section's number and contents.
    pub fn section(&mut self) -> Result<(u8, Cursor<'b>)> {
        let (first, length) = (self.byte()?, self.number()?);
        if first & 0x80 != 0 {
            let alignment = self.number()?;
            self.align(alignment)?;
        }
        Ok((first & 0x7F, self.part(length)?))
    }
}

/// Of at most eight bytes.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
}
