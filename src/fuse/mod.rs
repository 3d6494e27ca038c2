//! The fuse stage: constants are folded, and the rest is gathered into kernels.

mod assertions;
mod attention;
mod concats;
mod evaluate;
mod factors;
mod fold;
mod group;
mod inline;
mod kernel;
mod layout;
mod loops;
mod masks;
mod naming;
mod narrowable;
mod outline;
mod precision;
mod rearrange;
mod reductions;
mod scales;
mod siblings;
mod simplify;
mod softmax;
mod widen;

pub use assertions::drop_assertions;
pub use attention::find_attention;
pub use factors::prepare_factors;
pub use fold::fold_constants;
pub use inline::inline_producers;
pub use loops::simplify_loops;
pub use outline::{GENERATOR, group_kernels, separate_kernels};
pub use precision::{check_f64, narrow_f64};
pub use reductions::reshape_reductions;
pub use siblings::merge_siblings;
pub use simplify::simplify;
pub use widen::widen_reductions;
