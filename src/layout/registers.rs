//! A thread's registers, as loops go through them. Their numbers may be those loops' counters.

use super::{COLUMN, Digit, Layout, count, follows, symbolic_point};
use crate::graph::index::Index;

impl Layout {
    /// How far from the origin a register's element is.
    pub fn offset(&self, register: &Index) -> [Index; 2] {
        let [row, column, _] = symbolic_point(&self.registers, register);
        [row, column]
    }

    /// The reverse of [`Layout::offset`].
    pub fn register_at(&self, offset: &[Index; 2]) -> Index {
        let (mut register, mut place) = (Index::from(0), 1);
        for run in self.registers.chunk_by(follows) {
            let (Digit { axis, stride, .. }, size) = (run[0], count(run));
            register = match offset[axis].as_constant() {
                Some(offset) => register + offset / stride % size * place,
                None => register + offset[axis].quotient(stride).remainder(size) * place,
            };
            place *= size;
        }
        register
    }

    /// One thread's elements with no gaps between them. It has each of its rows with each of its columns.
    pub fn compact(&self) -> Layout {
        let digits = self.registers.iter();
        digits.fold(Layout::single(), |all, digit| all.repeated(digit.axis, digit.size))
    }

    /// With the registers of an aligned `run` along an axis first.
    pub fn leading(mut self, axis: usize, run: i64) -> Layout {
        self.registers.sort_by_key(|digit| !(digit.moves_along(axis) && digit.stride < run));
        self
    }

    /// With a register for so many of the first.
    pub fn packed(&self, together: i64) -> Layout {
        Layout { registers: self.split(together).1.to_vec(), ..self.clone() }
    }

    fn split(&self, lanes: i64) -> (&[Digit], &[Digit]) {
        self.registers.split_at(lanes.ilog2() as usize)
    }

    /// The shape of an array whose items have so many registers each.
    pub fn items(&self, lanes: i64) -> Vec<i64> {
        self.split(lanes).1.chunk_by(|a, b| a.axis == b.axis).map(count).rev().collect()
    }

    /// The counts of the loops that go along a row of that array, outermost first.
    pub fn column_loops(&self, lanes: i64) -> Vec<i64> {
        let in_row = |digits: &[Digit]| {
            digits.iter().filter(|it| it.axis == COLUMN).map(|it| it.size).product()
        };
        let (within, items) = self.split(lanes);
        vec![in_row(items), in_row(within)]
    }
}
