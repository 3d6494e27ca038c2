//! Reflection and disassembly of SPIR-V, for the `tosac` command. The API is not stable.
//!
//! spirq and spirt trust their input: a damaged module can make them panic, loop or recurse without
//! end. So they only ever see a [`Module`], whose structure has been checked.

#![forbid(unsafe_code)]

pub mod disassemble;
mod error;
mod guard;
mod module;
pub mod reflect;

pub use error::Error;
pub use module::{MAX_BYTES, Module, is_spirv};
