//! Loads and runs tosac bundles. Needs neither MLIR nor LLVM.

mod bundle;
mod error;
pub mod manifest;
mod tensor;

pub use bundle::Bundle;
pub use error::{Error, ErrorKind};
pub use manifest::{ElementType, Manifest};
pub use tensor::{Element, Tensor};
