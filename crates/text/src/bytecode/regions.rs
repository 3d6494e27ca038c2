//! Lists the operations of a bytecode file.

use std::collections::HashMap;
use std::rc::Rc;

use super::attributes::Entries;
use super::cursor::Cursor;
use super::tables::{OPERATIONS, Tables};
use super::{Listing, since};
use crate::error::{Error, Result};
use crate::lex::quote;
use crate::limits::{MAX_NESTING, MAX_OPERATIONS};
use crate::operations::{Operation, Operations};
use crate::scan::too_many_operations;

/// The bits that say which parts an operation has.
mod has {
    pub const ATTRIBUTES: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 16;
    pub const USE_ORDERS: u8 = 32;
    pub const PROPERTIES: u8 = 64;
}

const SEGMENTS: &str = "operandSegmentSizes";

#[derive(Clone)]
struct Value {
    number: usize,
    ty: Rc<str>,
}

/// An open region. Its values have the indices that follow those of the region around it.
struct Scope {
    first: u64,
    count: u64,
    defined: Vec<Value>,
}

struct Lister<'b> {
    tables: &'b Tables<'b>,
    entries: Entries<'b>,
    known: Operations,
    scopes: Vec<Scope>,
    depth: usize,
    values: usize,
    operations: usize,
    lines: usize,
    text: String,
    origins: HashMap<usize, String>,
}

pub fn list<'b>(
    tables: &'b Tables<'b>,
    entries: Entries<'b>,
    known: Operations,
) -> Result<Listing> {
    let mut lister = Lister {
        tables,
        entries,
        known,
        scopes: vec![Scope { first: 0, count: 0, defined: Vec::new() }],
        depth: 0,
        values: 0,
        operations: 0,
        lines: 0,
        text: String::new(),
        origins: HashMap::new(),
    };
    let mut data = tables.operations;
    lister.block(&mut data, 0)?;
    data.finish()?;
    Ok(Listing { text: lister.text, blobs: lister.entries.blobs, origins: lister.origins })
}

fn names(values: &[Value]) -> String {
    values.iter().map(|value| format!("%{}", value.number)).collect::<Vec<_>>().join(", ")
}

fn types(values: &[Value]) -> String {
    values.iter().map(|value| &*value.ty).collect::<Vec<_>>().join(", ")
}

impl Lister<'_> {
    fn line(&mut self, line: &str) -> Result<()> {
        self.lines += 1;
        self.text.extend([line, "\n"]);
        self.entries.charge(16)
    }

    fn define(&mut self, data: &Cursor, ty: Rc<str>) -> Result<Value> {
        let has_room = |scope: &&mut Scope| (scope.defined.len() as u64) < scope.count;
        let scope = self.scopes.last_mut().filter(has_room);
        let value = Value { number: self.values, ty };
        scope
            .ok_or_else(|| data.damaged("a region has too many values"))?
            .defined
            .push(value.clone());
        self.values += 1;
        Ok(value)
    }

    fn operand(&mut self, data: &mut Cursor) -> Result<Value> {
        let index = data.number()?;
        let scope = self.scopes.iter().rfind(|scope| scope.first <= index);
        let value = scope.and_then(|scope| data.item(&scope.defined, index - scope.first).ok());
        let value = value.ok_or_else(|| data.damaged("a value is used before it is defined"))?;
        self.entries.charge(value.ty.len() + 16).map(|()| value.clone())
    }

    fn block(&mut self, data: &mut Cursor, position: u64) -> Result<()> {
        let (count, has_arguments) = data.flagged()?;
        let mut arguments = Vec::new();
        if has_arguments {
            arguments = data.list(|data| self.argument(data))?;
            if self.tables.version >= since::USE_ORDERS && data.byte()? != 0 {
                skip_use_orders(data, arguments.len())?;
            }
        }
        if has_arguments || position > 0 || (count == 0 && self.depth > 0) {
            self.line(&format!("^bb{position}({}):", arguments.join(", ")))?;
        }
        (0..count).try_for_each(|_| self.operation(data))
    }

    fn argument(&mut self, data: &mut Cursor) -> Result<String> {
        let (ty, has_location) =
            data.flagged_if(self.tables.version >= since::OPTIONAL_LOCATIONS)?;
        if has_location != Some(false) {
            data.number()?;
        }
        let ty = self.entries.text(data, ty, true)?;
        self.define(data, ty).map(|value| format!("%{}: {}", value.number, value.ty))
    }

    fn operation(&mut self, data: &mut Cursor) -> Result<()> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(too_many_operations());
        }
        let (id, parts, location) = (data.pick(&self.tables.names)?, data.byte()?, data.number()?);
        let has = |part: u8| parts & part != 0;
        self.entries.charge(id.dialect.len() + id.name.len())?;
        let name = [id.dialect, b".", id.name].concat();
        self.origins.extend(self.entries.origin(location).map(|origin| (self.lines + 1, origin)));

        let mut attributes = String::new();
        if has(has::ATTRIBUTES) {
            attributes = format!(" {}", self.entries.attribute(data)?);
        }
        let mut properties = String::new();
        if has(has::PROPERTIES) {
            let stored = *data.pick(&self.tables.properties)?;
            // Any other operation is refused by its name.
            if let Some(operation) = self.known.find(&name) {
                properties = self.properties(operation, stored, id.was_registered)?;
            }
        }
        let (mut results, mut operands, mut successors) = (Vec::new(), Vec::new(), String::new());
        if has(has::RESULTS) {
            results = data.list(|data| self.entries.ty(data))?;
        }
        if has(has::OPERANDS) {
            operands = data.list(|data| self.operand(data))?;
        }
        if has(has::SUCCESSORS) {
            let block = |data: &mut Cursor| {
                self.entries.charge(32)?;
                Ok(format!("^bb{}", data.number()?))
            };
            successors = format!("[{}]", data.list(block)?.join(", "));
        }
        if has(has::USE_ORDERS) && self.tables.version >= since::USE_ORDERS {
            skip_use_orders(data, results.len())?;
        }
        let (regions, is_isolated) = if has(has::REGIONS) { data.flagged()? } else { (0, false) };
        let results = results.into_iter().map(|ty| self.define(data, ty));
        let results = results.collect::<Result<Vec<_>>>()?;

        let equals = if results.is_empty() { "" } else { " = " };
        let (defined, name, used) = (names(&results), quote(&name), names(&operands));
        let head = format!("{defined}{equals}{name}({used}){successors}{properties}");
        let tail = format!("{attributes} : ({}) -> ({})", types(&operands), types(&results));
        if regions == 0 {
            return self.line(&format!("{head}{tail}"));
        }
        self.line(&format!("{head} ({{"))?;
        self.regions(data, regions, is_isolated)?;
        self.line(&format!("}}){tail}"))
    }

    fn regions(&mut self, data: &mut Cursor, count: u64, is_isolated: bool) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING / 2 {
            let limit = MAX_NESTING / 2;
            return Err(Error::over_limit(format!("regions are nested more than {limit} deep")));
        }
        // Regions that use no outer value number their own from zero.
        let outer = is_isolated.then(|| std::mem::take(&mut self.scopes));
        let mut section = None;
        for position in 0..count {
            if position > 0 {
                self.line("}, {")?;
            }
            if is_isolated && self.tables.version >= since::REGION_SECTIONS && position == 0 {
                let (number, contents) = data.section()?;
                if usize::from(number) != OPERATIONS {
                    return Err(contents.damaged("a region in the wrong kind of section"));
                }
                section = Some(contents);
            }
            self.region(section.as_mut().unwrap_or(data))?;
        }
        section.iter().try_for_each(Cursor::finish)?;
        if let Some(outer) = outer {
            self.scopes = outer;
        }
        self.depth -= 1;
        Ok(())
    }

    fn region(&mut self, data: &mut Cursor) -> Result<()> {
        let blocks = data.number()?;
        if blocks > 0 {
            let first = self.scopes.last().map_or(0, |last| last.first.saturating_add(last.count));
            self.scopes.push(Scope { first, count: data.number()?, defined: Vec::new() });
            (0..blocks).try_for_each(|position| self.block(data, position))?;
            self.scopes.pop();
        }
        Ok(())
    }

    /// An operation's own attributes are stored without names, in the order of their names.
    fn properties(
        &mut self,
        operation: &Operation,
        mut data: Cursor,
        was_registered: bool,
    ) -> Result<String> {
        let differs = || Error::unsupported(format!("'{}' has other attributes", operation.name));
        if !was_registered {
            return Err(differs());
        }
        let is_sparse = self.tables.version >= since::SPARSE_SEGMENTS;
        let mut names: Vec<_> =
            operation.attributes.iter().map(|a| (a.name, a.is_optional)).collect();
        if operation.has_segments && !is_sparse {
            names.push((SEGMENTS, false));
        }
        names.sort_unstable();
        let mut entries = Vec::new();
        for (name, is_optional) in names {
            let (index, is_present) = data.flagged_if(is_optional).map_err(|_| differs())?;
            if is_present != Some(false) {
                entries.push(format!("{name} = {}", self.entries.text(&data, index, false)?));
            }
        }
        if operation.has_segments && is_sparse {
            let sizes = segments(&mut data, operation.operands.len())?;
            entries.push(format!("{SEGMENTS} = array<i32: {}>", sizes.join(", ")));
        }
        // Where it is left unset, the operation means what it did.
        if GAINED_AN_ATTRIBUTE.contains(&operation.name) && data.clone().finish().is_err() {
            data.number().ok().filter(|&unset| unset == 0).ok_or_else(differs)?;
        }
        data.finish().map_err(|_| differs())?;
        Ok(if entries.is_empty() {
            String::new()
        } else {
            format!(" <{{{}}}>", entries.join(", "))
        })
    }
}

/// LLVM 24 gives each of these one more, which is optional and sorts last: `roundingmode` or `nonNeg`.
const GAINED_AN_ATTRIBUTE: [&str; 7] = [
    "arith.addf",
    "arith.divf",
    "arith.extui",
    "arith.index_castui",
    "arith.mulf",
    "arith.subf",
    "arith.uitofp",
];

/// The first sizes, or those that are not zero, each with its index in its low bits.
fn segments(data: &mut Cursor, length: usize) -> Result<Vec<String>> {
    let mut sizes = vec![0; length];
    let (count, has_indices) = data.flagged()?;
    let bits = if has_indices && count > 0 { data.number()?.min(32) } else { 0 };
    for position in 0..count {
        let number = data.number()?;
        let index = if has_indices { number % (1 << bits) } else { position };
        data.item(&sizes, index)?;
        sizes[index as usize] = number >> bits;
    }
    Ok(sizes.iter().map(u64::to_string).collect())
}

/// The order of a value's uses has no meaning for results.
fn skip_use_orders(data: &mut Cursor, values: usize) -> Result<()> {
    for _ in 0..if values > 1 { data.number()? } else { 1 } {
        if values > 1 {
            data.number()?;
        }
        (0..data.flagged()?.0).try_for_each(|_| data.number().map(drop))?;
    }
    Ok(())
}
