//! How the results of Contract and Attention are gone through, for what is fused after them.

use super::context::Context;
use super::function::Function;
use super::operand::Axes;
use crate::graph::index::compose;
use crate::layout::{COLUMN, ROW};

pub struct Epilogue {
    pub axes: Axes,
    /// Neighbouring columns that a thread takes at once.
    pub width: i64,
    /// The axis along which the next thread works: that along which the result runs in memory. For a
    /// convolution in NCHW it is the rows.
    pub next: usize,
}

impl Epilogue {
    pub fn of(cx: Context, f: &Function, axes: Axes) -> Epilogue {
        let (nest, store) = (f.main(), &f.stores[0]);
        let widest = f.width(cx.machine, cx.tensors, &f.members[1..]).min(8);
        let position =
            cx.tensors.position(store.result, &compose(&store.at, &axes.any_point(nest)));
        let runs_down = position.stride(1) == 1 && position.stride(2) != 1;
        let width = axes.extents(nest)[COLUMN].alignment(widest);
        Epilogue { axes, width, next: if runs_down { ROW } else { COLUMN } }
    }
}
