//! The sections of a bytecode file, as lists that operations refer to by index.

use super::cursor::Cursor;
use super::since;
use crate::error::{Error, Result};

const STRINGS: usize = 0;
const DIALECTS: usize = 1;
const ENTRIES: usize = 2;
const ENTRY_SIZES: usize = 3;
pub const OPERATIONS: usize = 4;
const RESOURCES: usize = 5;
const RESOURCE_SIZES: usize = 6;
const PROPERTIES: usize = 8;

/// In MLIR 22 none of these has a version, so one that has is encoded in a way that came later.
const UNVERSIONED: [&str; 7] = ["builtin", "func", "tosa", "arith", "linalg", "scf", "tensor"];

pub struct OperationName<'b> {
    pub dialect: &'b [u8],
    pub name: &'b [u8],
    /// Whether the writer knew the operation, and so wrote its properties one by one.
    pub was_registered: bool,
}

/// An attribute or a type.
pub struct Entry<'b> {
    pub dialect: &'b [u8],
    /// Otherwise it is in the dialect's own encoding.
    pub is_text: bool,
    pub data: Cursor<'b>,
}

pub struct Resource<'b> {
    pub dialect: &'b [u8],
    pub name: &'b [u8],
    /// Empty if it was elided.
    pub data: Cursor<'b>,
}

pub struct Tables<'b> {
    pub version: u64,
    pub strings: Vec<&'b [u8]>,
    pub names: Vec<OperationName<'b>>,
    pub attributes: Vec<Entry<'b>>,
    pub types: Vec<Entry<'b>>,
    pub resources: Vec<Resource<'b>>,
    pub properties: Vec<Cursor<'b>>,
    pub operations: Cursor<'b>,
}

impl<'b> Tables<'b> {
    pub fn read(mut file: Cursor<'b>, version: u64) -> Result<Tables<'b>> {
        let mut sections = [None; PROPERTIES + 1];
        // A script may add a line break, which starts no section.
        while !matches!(file.rest(), b"" | b"\n" | b"\r\n") {
            let (number, contents) = file.section()?;
            match sections.get_mut(usize::from(number)) {
                Some(section @ None) => *section = Some(contents),
                _ => return Err(contents.damaged("a section that is unknown or repeated")),
            }
        }
        let section = |number: usize| {
            sections[number].ok_or_else(|| file.damaged("a section is missing; was it cut short?"))
        };
        let strings = strings(section(STRINGS)?)?;
        let (dialects, names) = dialects(section(DIALECTS)?, &strings, version)?;

        let (mut sizes, mut data) = (section(ENTRY_SIZES)?, section(ENTRIES)?);
        let counts = [sizes.number()?, sizes.number()?];
        let mut attributes = groups(sizes, &dialects, |sizes, dialect| {
            let (size, is_encoded) = sizes.flagged()?;
            Ok(Entry { dialect, is_text: !is_encoded, data: data.part(size)? })
        })?;
        if counts[0].checked_add(counts[1]) != Some(attributes.len() as u64) {
            return Err(sizes.damaged("a wrong count of attributes and types"));
        }
        let types = attributes.split_off(counts[0] as usize);

        let resources = match (sections[RESOURCE_SIZES], sections[RESOURCES]) {
            (None, None) => Vec::new(),
            _ => resources(section(RESOURCE_SIZES)?, section(RESOURCES)?, &strings, &dialects)?,
        };
        let properties = match version >= since::PROPERTIES {
            true => section(PROPERTIES)?.list(Cursor::blob)?,
            false => Vec::new(),
        };
        let operations = section(OPERATIONS)?;
        Ok(Tables { version, strings, names, attributes, types, resources, properties, operations })
    }
}

/// The lengths come last string first, and count a closing zero.
fn strings(mut section: Cursor<'_>) -> Result<Vec<&[u8]>> {
    let lengths = section.list(Cursor::number)?;
    let string = |length| Ok(section.part(length)?.rest().split_last().map_or(&[][..], |s| s.1));
    lengths.into_iter().rev().map(string).collect()
}

fn dialects<'b>(
    mut section: Cursor<'b>,
    strings: &[&'b [u8]],
    version: u64,
) -> Result<(Vec<&'b [u8]>, Vec<OperationName<'b>>)> {
    let dialects = section.list(|section| {
        let (index, has_version) = section.flagged_if(version >= since::DIALECT_VERSIONS)?;
        let name = *section.item(strings, index)?;
        if has_version == Some(true) {
            if let Some(name) = UNVERSIONED.iter().find(|known| known.as_bytes() == name) {
                return Err(Error::unsupported(format!(
                    "the dialect '{name}' has a newer encoding"
                )));
            }
            section.section()?;
        }
        Ok(name)
    })?;
    if version >= since::OPTIONAL_LOCATIONS {
        // How many names there are.
        section.number()?;
    }
    let names = groups(section, &dialects, |section, dialect| {
        let (index, was_registered) = section.flagged_if(version >= since::PROPERTIES)?;
        let name = section.item(strings, index)?;
        Ok(OperationName { dialect, name, was_registered: was_registered == Some(true) })
    })?;
    Ok((dialects, names))
}

fn resources<'b>(
    mut sizes: Cursor<'b>,
    mut data: Cursor<'b>,
    strings: &[&'b [u8]],
    dialects: &[&'b [u8]],
) -> Result<Vec<Resource<'b>>> {
    let mut resource = |sizes: &mut Cursor<'b>, dialect| {
        let (name, size, _kind) = (sizes.pick(strings)?, sizes.number()?, sizes.byte()?);
        Ok(Resource { dialect, name, data: data.part(size)? })
    };
    // Those of tools come first, and no attribute refers to them.
    for _ in 0..sizes.number()? {
        let tool = *sizes.pick(strings)?;
        sizes.list(|sizes| resource(sizes, tool))?;
    }
    groups(sizes, dialects, resource)
}

/// To the section's end: a dialect, and a list of its items.
fn groups<'b, T>(
    mut section: Cursor<'b>,
    dialects: &[&'b [u8]],
    mut item: impl FnMut(&mut Cursor<'b>, &'b [u8]) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !section.is_empty() {
        let dialect = *section.pick(dialects)?;
        items.extend(section.list(|section| item(section, dialect))?);
    }
    Ok(items)
}
