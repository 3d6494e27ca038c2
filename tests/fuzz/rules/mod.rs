//! What a step can do to its operand. A rule works out the facts of its value.

mod control;
mod custom;
mod elementwise;
mod functions;
mod integers;
mod layers;
mod layout;
mod reductions;

use crate::maker::{Item, Made, Maker};

pub type Rule = fn(&Maker, Item) -> Made;

/// Those that fusion has most to do with are here more than once.
pub const RULES: &[Rule] = &[
    control::variable,
    custom::reduce,
    custom::scan,
    custom::sort,
    custom::update,
    elementwise::arithmetic,
    elementwise::arithmetic,
    elementwise::arithmetic,
    elementwise::arithmetic,
    elementwise::cast,
    elementwise::clamp,
    elementwise::compare,
    elementwise::extreme,
    elementwise::logic,
    elementwise::round,
    elementwise::select,
    elementwise::sign,
    functions::function,
    functions::function,
    functions::normalize,
    functions::pow,
    functions::softmax,
    integers::bits,
    integers::divide,
    integers::rescale,
    integers::shift,
    integers::table,
    layers::convolution,
    layers::convolution,
    layers::fourier,
    layers::matmul,
    layers::matmul,
    layers::pool,
    layers::resize,
    layout::concat,
    layout::gather,
    layout::pad,
    layout::reshape,
    layout::reshape,
    layout::reverse,
    layout::scatter,
    layout::slice,
    layout::tile,
    layout::transpose,
    layout::transpose,
    reductions::argmax,
    reductions::extreme,
    reductions::product,
    reductions::sum,
    reductions::sum,
];
