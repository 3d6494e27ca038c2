//! Lists MLIR's bytecode as text in the generic form, which then takes the way of any text.
//!
//! MLIR's own reader trusts the counts and sizes in a file, so a damaged one can crash it, and it
//! runs the verifiers before any limit could be checked.

mod affine;
mod attributes;
mod cursor;
mod regions;
mod tables;

use std::collections::HashMap;

use crate::Release;
use crate::error::{Error, ErrorKind, Result};
use crate::operations::Operations;
use crate::scan::Blobs;
use attributes::Entries;
use cursor::Cursor;
use tables::Tables;

const MAGIC: &[u8] = b"ML\xEFR";

/// The version of MLIR whose operations the table has.
const MLIR: u32 = 22;

/// The versions of the format, by what each added.
mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const SPARSE_SEGMENTS: u64 = 6;
    pub const NEWEST: u64 = SPARSE_SEGMENTS;
}

pub struct Listing {
    /// Its lines are those of `mlir-opt --mlir-print-op-generic --mlir-print-local-scope`.
    pub text: String,
    pub blobs: Blobs,
    /// By an operation's line: where the file says that it came from.
    pub origins: HashMap<usize, String>,
}

pub fn is_bytecode(file: &[u8]) -> bool {
    file.starts_with(MAGIC)
}

pub fn list(file: &[u8], known: Operations, release: Release) -> Result<Listing> {
    let mut cursor = Cursor::new(file);
    cursor.part(MAGIC.len() as u64)?;
    let (version, producer) = (cursor.number()?, cursor.until_zero()?);
    let producer = producer[..producer.len().min(60)].escape_ascii().to_string();
    let major = producer.strip_prefix("MLIR").and_then(|rest| rest.split('.').next()?.parse().ok());
    let is_newer = version > since::NEWEST || major > Some(MLIR);
    let read = || {
        if version > since::NEWEST {
            return Err(Error::unsupported(format!("the format has version {version}")));
        }
        let tables = Tables::read(cursor, version)?;
        regions::list(&tables, Entries::new(&tables, release)?, known)
    };
    read().map_err(|error| {
        let age = match error.kind {
            ErrorKind::OverLimit => return error,
            // What looks damaged may only be different.
            _ if is_newer => "a newer",
            _ if major.is_some_and(|major| major < MLIR) => "an older",
            ErrorKind::Unsupported => "another",
            ErrorKind::Invalid => return error,
        };
        Error::unsupported(format!(
            "bytecode from {age} MLIR ({producer}; tosac is built on {MLIR}): {}. Have the tool \
             that wrote it print it as text, as `tosa-opt model.mlirbc -o model.mlir` does",
            error.message
        ))
    })
}
