//! The import stage: from a file to one checked TOSA function whose weights are out of the IR.
//! All that comes before MLIR's parser is in `tosac-text`.

mod calls;
mod entry;
mod packed;
mod print;
mod read;
#[cfg(test)]
mod scan_tests;
mod supported;
mod weights;

use tosac_text::operations::Operations;

pub use entry::{ENTRY, count_entries, select_entry};
pub use print::{adopt_weights, print_with_weights};
pub use read::read;
pub use supported::check_operations;
pub use weights::{inline_weights, lift_weights};

/// What an operation stands for in the user's model.
pub const ORIGIN: &str = "tosac.origin";

/// What TableGen says of the operations that a program may use.
const OPERATIONS: Operations = include!(concat!(env!("OUT_DIR"), "/operations.rs"));
