//! The domain of a Scan or a Sort, as rows that run along its axis.

use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::size::Size;

pub struct Rows {
    axis: usize,
    /// The extents of the other axes.
    others: Vec<Size>,
    /// Of a row of the result.
    pub length: Size,
}

impl Rows {
    pub fn of(nest: &Nest) -> Rows {
        let (axis, mut others) =
            (nest.operation.axis().expect("it has an axis"), nest.shape.clone());
        Rows { axis, length: others.remove(axis), others }
    }

    pub fn count(&self) -> Size {
        self.others.iter().product()
    }

    /// How many rows lie side by side in the result.
    pub fn neighbours(&self) -> Size {
        self.others[self.axis..].iter().product()
    }

    pub fn point(&self, row: &Index, column: Index) -> Vec<Index> {
        let mut point = row.unflatten(&self.others);
        point.insert(self.axis, column);
        point
    }
}
