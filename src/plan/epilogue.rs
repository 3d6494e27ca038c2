//! How the results of Contract and Attention are gone through, for what is fused after them.

use super::context::Context;
use super::function::Function;
use super::operand::Axes;
use crate::graph::index::compose;
use crate::graph::nest::Term;
use crate::graph::scalar::ScalarOp::{ExtF, TruncF};
use crate::layout::{COLUMN, ROW};

pub struct Epilogue {
    pub axes: Axes,
    /// Neighbouring columns that a thread takes at once.
    pub width: i64,
    /// The axis along which the next thread works: that along which the result runs in memory. For a
    /// convolution in NCHW it is the rows.
    pub next: usize,
    /// Whether it does more than convert and store, for which a thread needs registers.
    pub has_work: bool,
}

impl Epilogue {
    pub fn of(cx: Context, f: &Function, axes: Axes) -> Epilogue {
        let (nest, store) = (f.main(), &f.stores[0]);
        let maps: Vec<_> = f.members.iter().filter(|(_, nest)| nest.is_map()).cloned().collect();
        let widest = f.width(cx.machine, cx.tensors, &maps).min(8);
        let position =
            cx.tensors.position(store.result, &compose(&store.at, &axes.any_point(nest)));
        let runs_down = position.stride(1) == 1 && position.stride(2) != 1;
        let width = axes.extents(nest)[COLUMN].alignment(widest);
        let is_conversion = |(term, _): &(Term, _)| match term {
            Term::Load { tensor, .. } => f.nest(*tensor).is_some(),
            _ => matches!(term, Term::Apply { op: ExtF | TruncF, .. }),
        };
        let has_work = f.operations().count() > 1
            || !maps.iter().flat_map(|it| &it.1.terms).all(is_conversion);
        Epilogue { has_work, axes, width, next: if runs_down { ROW } else { COLUMN } }
    }
}
