//! The tile layer. Generators say what happens to tiles, and this says which thread does what.

pub mod convert;
pub mod drain;
pub mod load;
pub mod mma;
pub mod pipeline;
pub mod reduce;
pub mod shared;

use super::arrays::Array;
use super::kernel::Kernel;
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::layout::{COLUMN, Layout, ROW};
use crate::mlir::Value;

/// A tile in registers, as one thread sees it. A clone has the same registers.
#[derive(Clone)]
pub struct Tile {
    pub layout: Layout,
    pub element: Element,
    /// An element for each register of the layout, in vectors of so many `lanes`.
    pub array: Array,
    lanes: i64,
    /// The layout with no gaps.
    compact: Layout,
}

/// One of a thread's elements.
pub struct Cell {
    pub register: Index,
    /// Among the thread's own rows, and columns.
    pub number: [Index; 2],
    /// From the thread's first element.
    pub offset: [Index; 2],
}

impl Tile {
    /// None of its elements is set.
    pub fn new(
        k: &mut Kernel,
        name: &'static str,
        layout: Layout,
        element: Element,
        lanes: i64,
    ) -> Tile {
        let array = k.array(name, element, &layout.items(lanes), lanes);
        Tile { compact: layout.compact(), layout, element, array, lanes }
    }

    /// Of so many rows and columns, which one thread has alone.
    pub fn plain(
        k: &mut Kernel,
        name: &'static str,
        [rows, columns]: [i64; 2],
        element: Element,
        lanes: i64,
    ) -> Tile {
        let row = Layout::single().repeated(COLUMN, lanes).filling(COLUMN, columns);
        Tile::new(k, name, row.repeated(ROW, rows), element, lanes)
    }

    pub fn cleared(self, k: &mut Kernel) -> Tile {
        k.clear(self.array, self.element);
        self
    }

    /// The thread's rows, and its columns.
    pub fn counts(&self) -> [i64; 2] {
        [ROW, COLUMN].map(|axis| self.compact.shape[axis])
    }

    pub fn cell(&self, number: [Index; 2]) -> Cell {
        let register = self.compact.register_at(&number);
        Cell { offset: self.layout.offset(&register), register, number }
    }

    /// How far the thread's row with this number is from its first.
    pub fn row_offset(&self, row: &Index) -> Index {
        let [offset, _] = self.cell([row.clone(), 0.into()]).offset;
        offset
    }

    /// Visits the first register of each vector.
    pub fn each_item<'a, 'c>(
        &self,
        k: &mut Kernel<'a, 'c>,
        mut visit: impl FnMut(&mut Kernel<'a, 'c>, &Index),
    ) {
        k.unroll_all(&self.layout.items(self.lanes), &mut |k, item| visit(k, &(item * self.lanes)));
    }

    pub fn each<'a, 'c>(
        &self,
        k: &mut Kernel<'a, 'c>,
        mut visit: impl FnMut(&mut Kernel<'a, 'c>, &Cell),
    ) {
        self.each_item(k, |k, first| {
            k.unroll(self.lanes, |k, lane| {
                let register = first + lane;
                let (number, offset) =
                    (self.compact.offset(&register), self.layout.offset(&register));
                visit(k, &Cell { register, number, offset });
            });
        });
    }

    /// Visits one of the thread's rows, so many columns `together`.
    pub fn each_in_row<'a, 'c>(
        &self,
        k: &mut Kernel<'a, 'c>,
        row: &Index,
        together: i64,
        mut visit: impl FnMut(&mut Kernel<'a, 'c>, &[Cell]),
    ) {
        let (mut loops, mut rest) = (self.layout.column_loops(self.lanes), together);
        for count in loops.iter_mut().rev() {
            let taken = rest.min(*count);
            (*count, rest) = (*count / taken, rest / taken);
        }
        k.unroll_all(&loops, &mut |k, group| {
            let cell = |lane: i64| self.cell([row.clone(), group * together + lane]);
            visit(k, &(0..together).map(cell).collect::<Vec<_>>());
        });
    }

    /// Replaces each element of a row by what `change` makes of it.
    pub fn change_row<'a, 'c>(
        &self,
        k: &mut Kernel<'a, 'c>,
        row: &Index,
        mut change: impl FnMut(&mut Kernel<'a, 'c>, Value<'c>) -> Value<'c>,
    ) {
        self.each_in_row(k, row, 1, |k, cells| {
            k.change(self.array, &cells[0].register, &mut change)
        });
    }

    /// The elements at these offsets.
    pub fn at<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        offsets: impl Iterator<Item = [Index; 2]>,
    ) -> Vec<Value<'c>> {
        let registers: Vec<Index> = offsets.map(|it| self.layout.register_at(&it)).collect();
        k.get_all(self.array, &registers)
    }
}

pub fn moved([row, column]: &[Index; 2], by: [Index; 2]) -> [Index; 2] {
    [row + &by[ROW], column + &by[COLUMN]]
}

/// Where a thread's first element is, whichever slice it has. Source has a name for its row, and one for its
/// column over its alignment.
pub fn origin(
    k: &mut Kernel,
    layout: &Layout,
    thread: &Index,
    names: [&'static str; 2],
) -> [Index; 2] {
    let at = layout.origin(thread);
    [ROW, COLUMN].map(|axis| k.named(&at[axis], names[axis]))
}

/// Those of accumulators.
pub const OWN: [&str; 2] = ["own_row", "own_run"];
