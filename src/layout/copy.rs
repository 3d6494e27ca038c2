//! The instructions that move tiles, and which thread moves what.

use super::{COLUMN, Digit, Layout, ROW};
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::graph::size::div_ceil;

/// The bytes that one `cp.async` may move, most first.
pub const ASYNC_BYTES: [i64; 3] = [16, 8, 4];

/// Threads go through a tile in runs of `unit` elements `along` an axis, so that neighbours move
/// neighbouring memory.
#[derive(Clone, Copy)]
pub struct Raster {
    pub shape: [i64; 2],
    pub along: usize,
    pub unit: i64,
    /// The axis along which the next thread's run is.
    pub next: usize,
    pub threads: i64,
}

impl Raster {
    pub fn along(shape: [i64; 2], along: usize, unit: i64, threads: i64) -> Raster {
        Raster { shape, along, unit, next: along, threads }
    }

    pub fn runs(&self) -> i64 {
        self.shape[ROW] * self.shape[COLUMN] / self.unit
    }

    /// How many runs a thread has at most.
    pub fn steps(&self) -> i64 {
        div_ceil(self.runs(), self.threads)
    }

    /// Where the run with this number starts.
    pub fn start(&self, run: &Index) -> [Index; 2] {
        let mut counts = self.shape;
        counts[self.along] /= self.unit;
        let mut start = [run.quotient(counts[self.next]), run.remainder(counts[self.next])];
        start.rotate_left(1 - self.next);
        start[self.along] = &start[self.along] * self.unit;
        start
    }
}

/// Threads turn a tile whose memory runs along its rows. Each loads a patch as runs of rows, and stores it
/// as runs of columns.
#[derive(Clone, Copy)]
pub struct Patches {
    pub tile: [i64; 2],
    pub shape: [i64; 2],
}

impl Patches {
    /// As square as they can be, with runs of rows that are `most` or less, and of columns likewise.
    pub fn new(tile: [i64; 2], threads: i64, most: [i64; 2]) -> Patches {
        let own = tile[ROW] * tile[COLUMN] / threads;
        let rows = most[ROW].min(own >> (own.ilog2() / 2)).min(tile[ROW]);
        Patches { tile, shape: [rows, most[COLUMN].min(own / rows).min(tile[COLUMN])] }
    }

    /// Where the patch with this number starts. Four neighbours load one stretch of memory, and four
    /// such groups fill the banks.
    pub fn start(&self, patch: &Index) -> [Index; 2] {
        let counts = [ROW, COLUMN].map(|axis| self.tile[axis] / self.shape[axis]);
        let near = counts.map(|count| count.min(4));
        let far = [ROW, COLUMN].map(|axis| counts[axis] / near[axis]);
        let at = patch.unflatten(&[far[COLUMN], far[ROW], near[COLUMN], near[ROW]]);
        [ROW, COLUMN].map(|axis| (&at[1 - axis] * near[axis] + &at[3 - axis]) * self.shape[axis])
    }
}

/// If `ldmatrix` can load this layout from a tile that runs `along` an axis: the line that each lane
/// names, with a register for each instruction.
///
/// It loads four matrices of eight lines of 16 bytes, and gives every lane one word of each. It can
/// transpose them only if their elements have 16 bits.
pub fn ldmatrix_lines(layout: &Layout, element: Element, along: usize) -> Option<Layout> {
    let word = 4 / element.bytes() as i64;
    let given = Layout::new(
        [1, 1],
        &[Digit::columns(word, 1)],
        &[Digit::columns(4, word), Digit::rows(8, 1)],
    );
    let warps = layout.threads.strip_prefix(&given.threads[..])?;
    let words = layout.registers.strip_prefix(&given.registers[..])?;
    let (matrices, instructions) = words.split_at_checked(2)?;
    (super::count(matrices) == 4 && (along == COLUMN || word == 2)).then_some(())?;
    let lanes = [&[Digit { size: 8, axis: 1 - along, stride: 1 }], matrices, warps].concat();
    Some(Layout::new([layout.shape[ROW], layout.shape[COLUMN]], instructions, &lanes))
}
