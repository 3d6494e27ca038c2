//! The import stage: from a file to one checked TOSA function whose weights are out of the IR.
//! All that comes before MLIR's parser is in `tosac-text`.

mod calls;
mod entry;
mod locate;
mod print;
mod read;
mod supported;
mod weights;

pub use entry::select_entry;
pub use print::{adopt_weights, print_with_weights};
pub use read::{Lifted, read};
pub use supported::check_operations;
pub use weights::{inline_weights, lift_weights, resource};
