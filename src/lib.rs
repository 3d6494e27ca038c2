//! A tensor compiler: TOSA programs in, fused and tiled GPU kernels out.
//!
//! [`compile`] turns a [`Source`] into a bundle, which [`runtime`] saves, loads and runs.
//! [`builder`] makes programs in Rust.
//!
#![doc = include_str!("../docs/rust.md")]
#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

pub mod builder;

mod cache;
mod compile;
mod error;
mod explain;
mod formats;
mod fuse;
mod generate;
// Only for the table of polynomials.
#[allow(unsafe_code)]
mod graph;
mod import;
mod layout;
mod lifted;
mod lower;
#[allow(unsafe_code)]
mod mlir;
mod options;
mod pipeline;
mod plan;
mod session;
#[allow(unsafe_code)]
mod source;
mod target;
mod translate;
mod trials;
mod tuning;

pub use cache::Cache;
#[doc(hidden)]
pub use compile::run_passes;
pub use compile::{Output, compile, emit};
pub use error::{Diagnostic, Error, ErrorKind};
#[doc(hidden)]
pub use explain::explain;
pub use options::{Options, Precision, Stage, Target};
#[doc(hidden)]
pub use pipeline::passes;
pub use source::Source;
pub use tosac_runtime as runtime;
#[doc(hidden)]
pub use trials::{Trials, compile_trials};
#[doc(hidden)]
pub use tuning::Choice;
pub use tuning::Tuning;
