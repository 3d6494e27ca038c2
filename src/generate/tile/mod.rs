//! The tile layer. Generators say what happens to tiles, and this says which thread does what.

pub mod convert;
pub mod drain;
pub mod load;
pub mod mma;
pub mod pipeline;
pub mod reduce;
pub mod shared;

use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::layout::{COLUMN, Layout, ROW};
use crate::mlir::Value;

/// A thread's values of a tile, a list for each of its rows.
pub type Rows<'c> = Vec<Vec<Value<'c>>>;

/// A tile in registers, as one thread sees it.
#[derive(Clone)]
pub struct Tile<'c> {
    pub layout: Layout,
    pub element: Element,
    /// In the order of [`Layout::offsets_along`].
    pub rows: Rows<'c>,
}

/// Finds a register's place in [`Rows`].
struct Places([Vec<i64>; 2]);

impl Places {
    fn of(layout: &Layout) -> Places {
        Places([ROW, COLUMN].map(|axis| layout.offsets_along(axis)))
    }

    fn find(&self, offset: &[i64]) -> [usize; 2] {
        [ROW, COLUMN]
            .map(|axis| self.0[axis].binary_search(&offset[axis]).expect("the thread has it"))
    }
}

impl<'c> Tile<'c> {
    /// From a value for each register.
    pub fn new(layout: Layout, element: Element, registers: &[Value<'c>]) -> Self {
        let places = Places::of(&layout);
        let mut rows = vec![vec![registers[0]; places.0[COLUMN].len()]; places.0[ROW].len()];
        for (offset, &value) in layout.offsets().zip(registers) {
            let [row, column] = places.find(&offset);
            rows[row][column] = value;
        }
        Tile { layout, element, rows }
    }

    /// The registers of a `layout` that has the same threads, for the part that starts at `column`.
    pub fn registers(&self, layout: &Layout, column: i64) -> Vec<Value<'c>> {
        let places = Places::of(&self.layout);
        let value = |offset: [i64; 3]| {
            let [row, column] = places.find(&[offset[ROW], offset[COLUMN] + column]);
            self.rows[row][column]
        };
        layout.offsets().map(value).collect()
    }
}

/// A thread's coordinates along one axis of a tile, in the order of [`Rows`].
pub fn coordinates(layout: &Layout, thread: &Index, axis: usize) -> Vec<Index> {
    let origin = &layout.origin(thread)[axis];
    layout.offsets_along(axis).into_iter().map(|offset| origin + offset).collect()
}
