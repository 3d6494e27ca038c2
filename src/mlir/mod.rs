//! A small typed layer over melior. All `unsafe` code of the compiler's stages is in here.
//!
//! Handles carry the context's lifetime only. They must not be used after their operation is
//! erased, so passes build the new operations first and erase the old ones last.

mod attribute;
mod build;
mod op;
mod pass;
pub mod read;
mod size;
mod types;
pub mod write;

pub use attribute::{Affine, Attr, Dense, packed_length, unpack};
pub use build::{Builder, Draft};
pub use op::{BlockRef, Op, Value};
pub use pass::{Passes, collect_errors};
pub use size::{SIZE, Sizes};
pub use types::{
    Declared, Memref, Ty, declared, describe_element, describe_shape, describe_tensor,
    describe_value, function_types, has_encoding,
};

use melior::Context;
use melior::dialect::DialectRegistry;
use melior::utility::{register_all_dialects, register_all_llvm_translations, register_all_passes};

/// Asks first, because a cast that fails in melior prints the value, which takes tens of microseconds.
fn cast<V, T: TryFrom<V>>(value: V, is_one: fn(&V) -> bool) -> Option<T> {
    is_one(&value).then(|| T::try_from(value).ok())?
}

/// A context with every dialect loaded.
pub fn new_context() -> Context {
    register_all_passes();
    let registry = DialectRegistry::new();
    register_all_dialects(&registry);
    // Our passes share state that is not `Sync`, and diagnostics keep their order this way.
    let context = Context::new_with_registry(&registry, false);
    register_all_llvm_translations(&context);
    context.load_all_available_dialects();
    context
}
