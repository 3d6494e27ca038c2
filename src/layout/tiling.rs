//! An atom laid over a workgroup's tile, and the layouts that follow from that.

use std::fmt;

use super::atom::{Atom, Family, Fragment, Shape, Side};
use super::convert::Conversion;
use super::shared::{BANK_BYTES, SharedLayout, Skew};
use super::{COLUMN, Layout, ROW, SLICE};
use crate::graph::scalar::Element;

/// Where an operand comes from several tensors, each has a multiple of so many rows, for tiles to divide.
pub const PIECE_ROWS: i64 = 64;

/// A team is the threads of one instruction. Teams take turns at the atom's blocks, down and across,
/// so every team has a part of each slab of rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tiling {
    pub atom: &'static Atom,
    /// Threads in a team.
    pub lanes: i64,
    /// Teams along M and along N.
    pub grid: [i64; 2],
    /// Split-K: so many grids each take a part of every K step.
    pub slices: i64,
}

impl Tiling {
    pub fn new(atom: &'static Atom, grid: [i64; 2], subgroup_size: i64) -> Tiling {
        Tiling { atom, lanes: atom.lanes(subgroup_size), grid, slices: 1 }
    }

    pub fn threads(&self) -> i64 {
        self.lanes * self.grid[ROW] * self.grid[COLUMN] * self.slices
    }

    /// Whether its instructions run in the background, on swizzled tiles.
    pub fn is_on_warpgroups(&self) -> bool {
        self.atom.family == Family::Wgmma
    }

    /// How many elements of operands all teams together read for a `tile`: of A, and of B.
    pub fn reads(&self, Shape { m, n, k }: Shape) -> [f64; 2] {
        [m * self.grid[COLUMN] * k, n * self.grid[ROW] * k].map(|it| it as f64)
    }

    /// The rows in which every team has one block.
    pub fn slab_rows(&self) -> i64 {
        self.atom.block.m * self.grid[ROW]
    }

    /// Its atoms are in row-major order.
    pub fn accumulators(&self, [m, n]: [i64; 2]) -> Layout {
        let Atom { shape, block, c, .. } = self.atom;
        (c.layout([shape.m, shape.n], self.lanes))
            .filling(COLUMN, block.n)
            .spread(COLUMN, self.grid[COLUMN])
            .filling(COLUMN, n)
            .filling(ROW, block.m)
            .spread(ROW, self.grid[ROW])
            .filling(ROW, m)
            .spread(SLICE, self.slices)
    }

    /// One block of K of an operand of a `tile`. Its atoms are in row-major order.
    pub fn operand(&self, side: Side, tile: Shape) -> Layout {
        let (atom, [rows, depth]) = (self.atom, self.atom.block.of(side));
        let block = atom.operand(side).layout(atom.shape.of(side), self.lanes);
        let block = block.filling(COLUMN, depth).filling(ROW, rows);
        let all = match side {
            Side::A => block.copied(self.grid[COLUMN]).spread(ROW, self.grid[ROW]),
            Side::B => block.spread(ROW, self.grid[COLUMN]).copied(self.grid[ROW]),
        };
        all.filling(ROW, tile.of(side)[ROW])
    }

    /// Where threads can work on single results. Opaque ones get there through shared memory.
    pub fn results(&self, [m, n]: [i64; 2]) -> Layout {
        if self.atom.c != Fragment::Opaque {
            return self.accumulators([m, n]);
        }
        let row = Layout::single().repeated(COLUMN, 4).spread(COLUMN, self.threads() / m);
        row.spread(ROW, m).filling(COLUMN, n)
    }

    /// How the results of one product become the A of the next, whose K is their N.
    pub fn chaining(&self, [m, n]: [i64; 2], subgroup_size: i64) -> Conversion {
        if self.atom.a == Fragment::Opaque {
            return Conversion::Shared;
        }
        let next = self.operand(Side::A, Shape::new(m, 0, n)).filling(COLUMN, n);
        Conversion::between(&self.results([m, n]), &next, subgroup_size)
    }

    /// For an operand that runs `along` an axis and is written `vector` elements at a time, so that those
    /// who read it together hit different banks.
    pub fn shared(
        &self,
        element: Element,
        shape: [i64; 2],
        along: usize,
        vector: i64,
    ) -> SharedLayout {
        if self.atom.wants_k_major() {
            return SharedLayout { element, shape, along: COLUMN, stages: 1, skew: Skew::Rotating };
        }
        let (line, banks) = (shape[along], BANK_BYTES / element.bytes() as i64);
        let (padding, period) = match () {
            // Opaque loads take lines that are evenly spaced.
            () if self.atom.a == Fragment::Opaque => (vector, line),
            // Neighbouring readers are a block apart.
            () if self.atom.is_scalar() && along == COLUMN => (vector, banks.max(4 * line)),
            // Eight words of each of four lines are read at once.
            () if !self.atom.is_scalar() && element.bytes() == 4 && along == ROW => {
                (2 * vector, line)
            }
            () if self.atom.family == Family::Simdgroup => (banks / 8, line),
            () => (vector, banks.max(line)),
        };
        SharedLayout { element, shape, along, stages: 1, skew: Skew::Padded { padding, period } }
    }

    /// For the results that warps pass through memory of their own, a few columns at a time.
    pub fn outlet(&self) -> SharedLayout {
        self.slab(Element::F32, 32)
    }

    /// For the widest piece of a slab with so many `columns` that fits so many `bytes`, if any does.
    pub fn piece_of_slab(&self, element: Element, columns: i64, bytes: i64) -> SharedLayout {
        let (whole, least) = (self.slab(element, columns), self.atom.block.n * self.grid[COLUMN]);
        match whole.bytes() > bytes && columns % (2 * least) == 0 && self.atom.wants_k_major() {
            true => self.piece_of_slab(element, columns / 2, bytes),
            false => whole,
        }
    }

    /// For one slab of results, with a stage for each slice.
    pub fn slab(&self, element: Element, columns: i64) -> SharedLayout {
        // Rows that are written together start as many banks apart as each is given at once.
        let is_paired = self.accumulators([self.slab_rows(), columns]).run(COLUMN, 4) == 2;
        let padding = if is_paired || self.atom.c == Fragment::Opaque { 8 } else { 4 };
        let skew = Skew::Padded { padding, period: columns };
        let shape = [self.slab_rows(), columns];
        SharedLayout { element, shape, along: COLUMN, stages: self.slices, skew }
    }
}

/// As schedules name one of subgroups.
impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([down, across], Shape { m, n, .. }) = (self.grid, self.atom.shape);
        if self.atom.family == Family::Mfma && m > 16 {
            write!(f, "{m}x{n} ")?;
        }
        write!(f, "MMA in {down}x{across} subgroups")
    }
}
