//! Where the elements of a tile are: in which register of which thread, or where in shared memory.
//!
//! A [`Layout`] reads the number of a register and that of a thread as digits, least significant
//! first. Each digit moves along one axis by a stride of its own, and an element's coordinates are
//! the sum of the moves. Here 4 threads hold a 4x4 tile:
//!
//! ```text
//! t0 t0 t1 t1      registers: 2 along the columns by 1, then 2 along the rows by 2
//! t2 t2 t3 t3      threads:   2 along the columns by 2, then 2 along the rows by 1
//! t0 t0 t1 t1
//! t2 t2 t3 t3
//! ```
//!
//! A digit with no stride makes copies. Digits may have any size, so a tile may be 48 wide.

pub mod atom;
pub mod convert;
pub mod copy;
mod registers;
pub mod shared;
pub mod tiling;

use crate::graph::index::Index;

/// The axes of a tile. An MMA's operand has M or N for its rows, and K for its columns.
pub const ROW: usize = 0;
pub const COLUMN: usize = 1;
/// Split-K within a workgroup: each slice has partial sums of the whole tile.
pub const SLICE: usize = 2;

pub type Point = [i64; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digit {
    pub size: i64,
    pub axis: usize,
    pub stride: i64,
}

impl Digit {
    pub const fn rows(size: i64, stride: i64) -> Digit {
        Digit { size, axis: ROW, stride }
    }

    pub const fn columns(size: i64, stride: i64) -> Digit {
        Digit { size, axis: COLUMN, stride }
    }

    pub const fn copies(size: i64) -> Digit {
        Digit::rows(size, 0)
    }

    pub fn moves_along(self, axis: usize) -> bool {
        self.axis == axis && self.stride != 0
    }
}

/// Its digits have prime sizes, so that equal layouts compare equal.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub shape: Point,
    registers: Vec<Digit>,
    threads: Vec<Digit>,
}

fn push(digits: &mut Vec<Digit>, mut digit: Digit) {
    while let Some(size) = (2..=digit.size).find(|size| digit.size % size == 0) {
        digits.push(Digit { size, ..digit });
        digit = Digit { size: digit.size / size, stride: digit.stride * size, ..digit };
    }
}

fn count(digits: &[Digit]) -> i64 {
    digits.iter().map(|digit| digit.size).product()
}

fn point(digits: &[Digit], mut number: i64) -> Point {
    let mut point = [0; 3];
    for digit in digits {
        point[digit.axis] += number % digit.size * digit.stride;
        number /= digit.size;
    }
    point
}

fn follows(a: &Digit, b: &Digit) -> bool {
    a.axis == b.axis && a.stride * a.size == b.stride
}

/// As [`point`], for a number that only the kernel may know.
fn symbolic_point(digits: &[Digit], number: &Index) -> [Index; 3] {
    if let Some(number) = number.as_constant() {
        return point(digits, number).map(Index::from);
    }
    let (mut point, mut place) = ([0; 3].map(Index::from), 1);
    for run in digits.chunk_by(follows) {
        let (Digit { axis, stride, .. }, size) = (run[0], count(run));
        point[axis] = &point[axis] + number.quotient(place).remainder(size) * stride;
        place *= size;
    }
    point
}

impl Layout {
    pub fn new([rows, columns]: [i64; 2], registers: &[Digit], threads: &[Digit]) -> Layout {
        let mut layout = Layout { shape: [rows, columns, 1], registers: vec![], threads: vec![] };
        registers.iter().for_each(|&digit| push(&mut layout.registers, digit));
        threads.iter().for_each(|&digit| push(&mut layout.threads, digit));
        layout
    }

    /// One thread with one element.
    pub fn single() -> Layout {
        Layout::new([1, 1], &[], &[])
    }

    /// So many of these side by side, in further registers.
    pub fn repeated(mut self, axis: usize, size: i64) -> Layout {
        push(&mut self.registers, Digit { size, axis, stride: self.shape[axis] });
        self.shape[axis] *= size;
        self
    }

    /// Likewise in further threads.
    pub fn spread(mut self, axis: usize, size: i64) -> Layout {
        push(&mut self.threads, Digit { size, axis, stride: self.shape[axis] });
        self.shape[axis] *= size;
        self
    }

    /// The same elements in so many times the threads.
    pub fn copied(mut self, size: i64) -> Layout {
        push(&mut self.threads, Digit::copies(size));
        self
    }

    /// Repeated until it has this extent.
    pub fn filling(self, axis: usize, extent: i64) -> Layout {
        let times = extent / self.shape[axis];
        self.repeated(axis, times)
    }

    pub fn register_count(&self) -> i64 {
        count(&self.registers)
    }

    /// Where a thread's first element is.
    pub fn origin(&self, thread: &Index) -> [Index; 3] {
        symbolic_point(&self.threads, thread)
    }

    /// A thread's elements are aligned runs of this power of two, which is `most` or less.
    pub fn run(&self, axis: usize, most: i64) -> i64 {
        let mut run = 1;
        while run < most && self.registers.contains(&Digit { size: 2, axis, stride: run }) {
            run *= 2;
        }
        run
    }

    /// The digits of a thread's number, each with its place value.
    pub fn thread_digits(&self) -> impl Iterator<Item = (i64, Digit)> {
        self.threads.iter().scan(1, |place, &digit| {
            *place *= digit.size;
            Some((*place / digit.size, digit))
        })
    }

    /// The number that the chosen digits of a thread make, and how many there are.
    pub fn thread_part(
        &self,
        thread: &Index,
        is_chosen: impl Fn(i64, Digit) -> bool,
    ) -> (Index, i64) {
        let mut stride = 1;
        let renumbered = |(place, digit): (i64, Digit)| {
            if !is_chosen(place, digit) {
                return Digit::copies(digit.size);
            }
            stride *= digit.size;
            Digit::rows(digit.size, stride / digit.size)
        };
        let digits: Vec<Digit> = self.thread_digits().map(renumbered).collect();
        let [number, ..] = symbolic_point(&digits, thread);
        (number, stride)
    }
}

#[cfg(test)]
mod tests;
