//! The C interface to tosac's runtime. `include/tosac.h` declares and documents it.
//!
//! What is public in Rust is only for `tosac-c-compiler`, which adds the compiler to the same library.
//! It is not stable.

// The header has each function's contract: every pointer is null, or is what it says there.
#![allow(clippy::missing_safety_doc)]

#[doc(hidden)]
pub mod arguments;
#[doc(hidden)]
pub mod bundle;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod program;

use std::ffi::c_char;

#[unsafe(no_mangle)]
extern "C" fn tosac_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
