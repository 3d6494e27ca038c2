//! The text of attributes and types. The builtin dialect encodes its own, each under its place in
//! the lists of MLIR's `BuiltinDialectBytecode.td`.

use std::rc::Rc;

use super::cursor::{Cursor, little_endian};
use super::tables::{Entry, Tables};
use crate::Release;
use crate::error::{Error, Result};
use crate::lex::{is_in_word, quote};
use crate::limits::{MAX_EXPANSION, MAX_NESTING};
use crate::scan::{Blob, Blobs};

const BUILTIN: &[u8] = b"builtin";

/// Shorter constants are written into the text.
const LIFTED_BYTES: usize = 1024;

/// Makes each text once, when it is first wanted.
pub struct Entries<'b> {
    tables: &'b Tables<'b>,
    /// Of attributes, and of types.
    texts: [Vec<Option<Rc<str>>>; 2],
    depth: usize,
    /// How much text has been handed out.
    length: usize,
    release: Release<'b>,
    pub blobs: Blobs,
}

impl<'b> Entries<'b> {
    pub fn new(tables: &'b Tables<'b>, release: Release<'b>) -> Result<Self> {
        let texts = [&tables.attributes, &tables.types].map(|list| vec![None; list.len()]);
        let blobs = Blobs::new();
        let mut entries = Entries { tables, texts, depth: 0, length: 0, release, blobs };
        for resource in &tables.resources {
            let mut data = resource.data;
            if resource.dialect == BUILTIN && !data.is_empty() {
                let (alignment, length) = (data.number()?, data.number()?);
                data.align(alignment)?;
                entries.charge(resource.name.len())?;
                let name = String::from_utf8_lossy(resource.name).into_owned();
                entries.lift(name, data.part(length)?, false)?;
            }
        }
        Ok(entries)
    }

    fn lift(&mut self, name: String, data: Cursor, is_literal: bool) -> Result<()> {
        let blob = Blob { data: data.rest().to_vec().into(), is_literal };
        (self.release)(data.range());
        match self.blobs.insert(name, blob) {
            Some(_) => Err(data.damaged("two resources have one name")),
            None => Ok(()),
        }
    }

    /// An entry may be used any number of times, also by other entries.
    pub fn charge(&mut self, length: usize) -> Result<()> {
        self.length += length;
        if self.length > MAX_EXPANSION {
            let limit = MAX_EXPANSION >> 20;
            return Err(Error::over_limit(format!(
                "the bytecode stands for over {limit} MiB of text"
            )));
        }
        Ok(())
    }

    /// The attribute whose index comes next.
    pub fn attribute(&mut self, from: &mut Cursor) -> Result<Rc<str>> {
        let index = from.number()?;
        self.text(from, index, false)
    }

    /// The type whose index comes next.
    pub fn ty(&mut self, from: &mut Cursor) -> Result<Rc<str>> {
        let index = from.number()?;
        self.text(from, index, true)
    }

    pub fn text(&mut self, from: &Cursor, index: u64, is_type: bool) -> Result<Rc<str>> {
        let list = if is_type { &self.tables.types } else { &self.tables.attributes };
        let (entry, slot) = (from.item(list, index)?, (usize::from(is_type), index as usize));
        let text = match self.texts[slot.0][slot.1].clone() {
            Some(text) => text,
            // An entry that contains itself ends here too.
            None if self.depth == MAX_NESTING => {
                let message =
                    format!("attributes or types are nested more than {MAX_NESTING} deep");
                return Err(Error::over_limit(message));
            }
            None => {
                self.depth += 1;
                let text: Rc<str> = self.decode(entry, is_type)?.into();
                self.depth -= 1;
                self.texts[slot.0][slot.1].insert(text).clone()
            }
        };
        self.charge(text.len() + 16)?;
        Ok(text)
    }

    fn decode(&mut self, entry: &Entry, is_type: bool) -> Result<String> {
        let mut data = entry.data;
        let text = match (entry.is_text, entry.dialect == BUILTIN, is_type) {
            (true, ..) => {
                String::from_utf8_lossy(data.until_zero()?).replace(char::is_control, " ")
            }
            (false, true, true) => self.builtin_type(&mut data)?,
            (false, true, false) => self.builtin_attribute(&mut data)?,
            // Such a dialect's operations are refused by name, and its other attributes ignored.
            (false, false, _) => {
                let sigil = if is_type { '!' } else { '#' };
                let dialect = entry.dialect.iter().take(60).filter(|byte| is_in_word(byte));
                let dialect: String = dialect.map(|&byte| char::from(byte)).collect();
                return Ok(format!("{sigil}{dialect}.encoded"));
            }
        };
        data.finish().map(|()| text)
    }

    fn string(&mut self, data: &mut Cursor) -> Result<String> {
        let bytes = data.pick(&self.tables.strings)?;
        self.charge(bytes.len()).map(|()| quote(bytes))
    }

    /// A string attribute where MLIR writes a name, with quotes only if it needs them.
    fn name(&mut self, data: &mut Cursor) -> Result<String> {
        let text = self.attribute(data)?;
        let is_word = |name: &&str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic())
                && name.as_bytes().iter().all(is_in_word)
        };
        let bare = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(is_word);
        Ok(bare.unwrap_or(&text).to_owned())
    }

    fn types(&mut self, data: &mut Cursor) -> Result<String> {
        Ok(data.list(|data| self.ty(data))?.join(", "))
    }

    fn builtin_attribute(&mut self, data: &mut Cursor) -> Result<String> {
        Ok(match data.number()? {
            0 => format!("[{}]", data.list(|data| self.attribute(data))?.join(", ")),
            1 => {
                let entry = |data: &mut Cursor| {
                    Ok(format!("{} = {}", self.name(data)?, self.attribute(data)?))
                };
                format!("{{{}}}", data.list(entry)?.join(", "))
            }
            2 => self.string(data)?,
            3 => format!("{} : {}", self.string(data)?, self.ty(data)?),
            4 => format!("@{}", self.name(data)?),
            5 => format!("@{}::{}", self.name(data)?, data.list(|d| self.attribute(d))?.join("::")),
            6 => self.ty(data)?.to_string(),
            7 => "unit".into(),
            8 | 9 => {
                let ty = self.ty(data)?;
                let bits =
                    match width(&ty).ok_or_else(|| data.damaged("a number of no such type"))? {
                        ..=8 => data.byte()?.into(),
                        9..=64 => data.signed()? as u64,
                        _ => return passed_over(data, "#bytecode.wide_number"),
                    };
                format!(
                    "{}{}",
                    number(bits, &ty),
                    if &*ty == "i1" { "".into() } else { format!(" : {ty}") }
                )
            }
            10..=15 | 22 => passed_over(data, "loc(unknown)")?,
            16 => {
                let (ty, resource) = (self.ty(data)?, data.pick(&self.tables.resources)?);
                self.charge(resource.name.len())?;
                format!("dense_resource<{}> : {ty}", quote(resource.name))
            }
            17 => self.array(data)?,
            18 => self.dense(data)?,
            19 => passed_over(data, "#bytecode.strings")?,
            20 => passed_over(data, "#bytecode.sparse")?,
            21 => format!("distinct[{}]<{}>", data.range().start, self.attribute(data)?),
            23 => super::affine::map(data)?,
            24 => passed_over(data, "#bytecode.integer_set")?,
            _ => return Err(data.damaged("an unknown kind of attribute")),
        })
    }

    fn array(&mut self, data: &mut Cursor) -> Result<String> {
        let (ty, count, bytes) = (self.ty(data)?, data.number()?, data.blob()?.rest());
        let fits = |size: &u32| {
            (1..=8).contains(size) && count.checked_mul((*size).into()) == Some(bytes.len() as u64)
        };
        let size = width(&ty).map(|bits| bits.div_ceil(8)).filter(fits);
        let size = size.ok_or_else(|| data.damaged("an array of the wrong size"))?;
        self.charge(bytes.len() * 32)?;
        let items = bytes.chunks(size as usize).map(|item| number(little_endian(item), &ty));
        let colon = if count == 0 { "" } else { ": " };
        Ok(format!("array<{ty}{colon}{}>", items.collect::<Vec<_>>().join(", ")))
    }

    /// MLIR checks a literal's length against its type, and the import a resource's.
    fn dense(&mut self, data: &mut Cursor) -> Result<String> {
        let (ty, values) = (self.ty(data)?, data.blob()?);
        Ok(match values.rest() {
            [] => format!("dense<> : {ty}"),
            bytes if bytes.len() < LIFTED_BYTES => {
                format!("dense<\"0x{}\"> : {ty}", faster_hex::hex_string(bytes))
            }
            _ => {
                let name = format!("__tosac_constant{}", self.blobs.len());
                let text = format!("dense_resource<{name}> : {ty}");
                self.lift(name, values, true).map(|()| text)?
            }
        })
    }

    fn builtin_type(&mut self, data: &mut Cursor) -> Result<String> {
        let code = data.number()?;
        // An encoding or a memory space is stored first and printed last.
        let last = match code {
            11 | 14 | 17 => format!(", {}", self.attribute(data)?),
            _ => String::new(),
        };
        Ok(match code {
            0 => {
                let number = data.number()?;
                format!("{}{}", data.item(&["i", "si", "ui"], number & 3)?, number >> 2)
            }
            1 => "index".into(),
            2 => format!("({}) -> ({})", self.types(data)?, self.types(data)?),
            3..=8 => ["bf16", "f16", "f32", "f64", "f80", "f128"][code as usize - 3].into(),
            9 => format!("complex<{}>", self.ty(data)?),
            10 | 11 => {
                let (shape, element) = (self.shape(data)?, self.ty(data)?);
                format!("memref<{shape}{element}, {}{last}>", self.attribute(data)?)
            }
            12 => "none".into(),
            13 | 14 => format!("tensor<{}{}{last}>", self.shape(data)?, self.ty(data)?),
            15 => format!("tuple<{}>", self.types(data)?),
            16 | 17 => format!("memref<*x{}{last}>", self.ty(data)?),
            18 => format!("tensor<*x{}>", self.ty(data)?),
            19 => format!("vector<{}{}>", self.shape(data)?, self.ty(data)?),
            20 => passed_over(data, "!bytecode.scalable_vector")?,
            22 => "f8E5M2".into(),
            24 => "f8E4M3FN".into(),
            29 => "f4E2M1FN".into(),
            32 => "f8E8M0FNU".into(),
            _ => return Err(data.damaged("an unknown kind of type")),
        })
    }

    fn shape(&mut self, data: &mut Cursor) -> Result<String> {
        let size = |data: &mut Cursor| {
            let size = data.signed()?;
            self.charge(32)?;
            Ok(if size == i64::MIN { "?x".into() } else { format!("{size}x") })
        };
        Ok(data.list(size)?.concat())
    }

    /// The file and line, or else the name, that a location starts with. It is only for messages,
    /// so one that cannot be read is no error.
    pub fn origin(&self, mut index: u64) -> Option<String> {
        let entry = |index: u64| {
            let entry = self.tables.attributes.get(usize::try_from(index).ok()?)?;
            let mut data = entry.data;
            (entry.dialect == BUILTIN && !entry.is_text).then_some((data.number().ok()?, data))
        };
        let string = |data: &mut Cursor| {
            let (2, mut data) = entry(data.number().ok()?)? else { return None };
            let bytes = data.pick(&self.tables.strings).ok()?;
            Some(String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(200)..]).into_owned())
        };
        let mut name = None;
        for _ in 0..16 {
            let (code, mut data) = entry(index)?;
            match code {
                10 => {}
                11 => {
                    let (file, line) = (string(&mut data)?, data.number().ok()?);
                    return Some(format!("{file}:{line}:{}", data.number().ok()?));
                }
                12 | 13 if data.number().ok()? > 0 => {}
                14 => name = name.or(string(&mut data)),
                _ => break,
            }
            index = data.number().ok()?;
        }
        name
    }
}

/// Stands in for what no supported operation reads.
fn passed_over(data: &mut Cursor, text: &str) -> Result<String> {
    data.part(data.rest().len() as u64).map(|_| text.into())
}

/// The bits of a scalar type, which are the first number in its name.
fn width(ty: &str) -> Option<u32> {
    match ty {
        "index" => Some(64),
        "tf32" => Some(19),
        _ => {
            let rest = ["i", "si", "ui", "f", "bf"].iter().find_map(|kind| {
                ty.strip_prefix(kind).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            })?;
            rest.split('E').next()?.parse().ok()
        }
    }
}

/// A float is given by its bits, which is exact.
fn number(bits: u64, ty: &str) -> String {
    let unused = 64 - width(ty).unwrap_or(64).clamp(1, 64);
    match ty.as_bytes() {
        b"i1" => (bits != 0).to_string(),
        [b'u', ..] => bits.to_string(),
        [b'i' | b's', ..] => ((bits as i64) << unused >> unused).to_string(),
        _ => format!("0x{bits:X}"),
    }
}
