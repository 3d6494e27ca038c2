//! `C += A * B` on tiles, with whichever atom.

use super::Tile;
use super::shared::SharedTile;
use crate::generate::kernel::Kernel;
use crate::generate::warpgroups::Panels;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::layout::atom::{Family, Fragment, Shape, Side};
use crate::layout::copy::ldmatrix_lines;
use crate::layout::shared::SharedLayout;
use crate::layout::tiling::Tiling;
use crate::layout::{COLUMN, ROW, SLICE};
use crate::mlir::Value;

/// An operand.
pub enum Matrix<'c> {
    /// In this stage of a tile.
    Shared(SharedTile<'c>, Index),
    /// As f32, with the threads of the operand's layout.
    Registers(Tile<'c>),
}

/// Accumulators as the instructions take them: the values of each atom, in row-major order.
pub type Accumulators<'c> = Vec<Value<'c>>;

pub struct Mma<'c> {
    pub tiling: Tiling,
    pub shape: Shape,
    /// Of A and B, and of C.
    operands: Element,
    pub element: Element,
    pub thread: Index,
    /// Through which opaque accumulators become tiles.
    exchange: Option<SharedTile<'c>>,
}

/// A tile of operands. Shared memory is a memref of vectors where nothing views it at another width.
pub fn operand_tile<'c>(
    k: &mut Kernel<'_, 'c>,
    name: &'static str,
    tiling: Tiling,
    layout: SharedLayout,
) -> SharedTile<'c> {
    let is_viewed = k.machine.async_copy || !tiling.atom.is_scalar();
    SharedTile::new(k, name, layout, if is_viewed { 1 } else { k.vector_width(layout.element) })
}

impl<'c> Mma<'c> {
    pub fn new(
        k: &mut Kernel,
        tiling: Tiling,
        shape: Shape,
        operands: Element,
        thread: &Index,
    ) -> Self {
        let team = thread.quotient(tiling.lanes).unflatten(&[
            tiling.slices + 1,
            tiling.grid[ROW],
            tiling.grid[COLUMN],
        ]);
        let names = match tiling.atom.is_scalar() {
            true => ["thread_row", "thread_column"],
            false => ["subgroup_row", "subgroup_column"],
        };
        k.define(&[(&team[1], names[ROW]), (&team[2], names[COLUMN]), (&team[0], "slice")]);
        let element = if operands.is_float() { Element::F32 } else { Element::I32 };
        Mma { tiling, shape, operands, element, thread: thread.clone(), exchange: None }
    }

    /// With what [`Mma::multiply`] needs if the atom is opaque.
    pub fn with_exchange(self, exchange: Option<SharedTile<'c>>) -> Self {
        Mma { exchange, ..self }
    }

    fn size(&self) -> [i64; 2] {
        [self.shape.m, self.shape.n]
    }

    /// Along M and along N, in one thread.
    fn atoms(&self) -> [usize; 2] {
        let (Tiling { atom, grid, .. }, Shape { m, n, .. }) = (self.tiling, self.shape);
        [m / grid[ROW] / atom.shape.m, n / grid[COLUMN] / atom.shape.n].map(|count| count as usize)
    }

    pub fn zeros(&self, k: &mut Kernel<'_, 'c>) -> Accumulators<'c> {
        k.zero_fragment(self.tiling.atom, self.element).repeat(self.atoms().iter().product())
    }

    /// `c + a * b`, where threads can work on it. With no `c`, just the product.
    pub fn multiply(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        b: &Matrix<'c>,
        c: Option<Tile<'c>>,
    ) -> Tile<'c> {
        let start = match c.as_ref().filter(|_| self.exchange.is_none()) {
            Some(c) => {
                let registers = c.registers(&c.layout, 0);
                let atoms = registers.chunks(self.tiling.atom.c.len());
                atoms.flat_map(|values| k.pack_accumulators(self.tiling.atom, values)).collect()
            }
            None => self.zeros(k),
        };
        let sums = self.accumulate(k, a, b, start);
        let mut tile = self.to_tile(k, &sums);
        let earlier = c.iter().filter(|_| self.exchange.is_some()).flat_map(|c| c.rows.concat());
        for (new, old) in tile.rows.iter_mut().flatten().zip(earlier) {
            *new = k.apply(ScalarOp::AddF, &[old, *new], self.element);
        }
        tile
    }

    /// Adds `a * b`. That may still be under way until the next call, or [`Mma::finish`].
    pub fn accumulate(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        b: &Matrix<'c>,
        mut c: Accumulators<'c>,
    ) -> Accumulators<'c> {
        let (atom, depth) = (self.tiling.atom, self.shape.k / self.tiling.slices);
        let first = &self.tiling.accumulators(self.size()).origin(&self.thread)[SLICE] * depth;
        match atom.family {
            Family::Wgmma => {
                let panels = [self.panels(k, Side::A, a), self.panels(k, Side::B, b)];
                k.wgmma(atom, self.operands, panels, &c)
            }
            // Unrolled, this would be thousands of instructions.
            Family::Fma => k.fold(depth / atom.block.k, c, |k, block, mut c| {
                self.add_block(k, [a, b], &(block * atom.block.k + first), &mut c);
                c
            }),
            _ => {
                for start in (0..depth).step_by(atom.block.k as usize) {
                    self.add_block(k, [a, b], &(&first + start), &mut c);
                }
                c
            }
        }
    }

    pub fn finish(&self, k: &mut Kernel<'_, 'c>, c: Accumulators<'c>) -> Accumulators<'c> {
        if self.tiling.atom.family == Family::Wgmma { k.await_wgmma(&c) } else { c }
    }

    /// For the block of K that starts at `depth`.
    fn add_block(
        &self,
        k: &mut Kernel<'_, 'c>,
        [a, b]: [&Matrix<'c>; 2],
        depth: &Index,
        c: &mut [Value<'c>],
    ) {
        let (atom, [down, across]) = (self.tiling.atom, self.atoms());
        let (a, b) = (self.fragments(k, Side::A, a, depth), self.fragments(k, Side::B, b, depth));
        let (steps, values) = ((atom.block.k / atom.shape.k) as usize, c.len() / (down * across));
        for step in 0..steps {
            for (number, c) in c.chunks_mut(values).enumerate() {
                let (a, b) =
                    (&a[number / across * steps + step], &b[number % across * steps + step]);
                k.mma(atom, self.operands, a, b, c);
            }
        }
    }

    /// An operand's values for each atom.
    fn fragments(
        &self,
        k: &mut Kernel<'_, 'c>,
        side: Side,
        matrix: &Matrix<'c>,
        depth: &Index,
    ) -> Vec<Vec<Value<'c>>> {
        let (atom, layout) = (self.tiling.atom, self.tiling.operand(side, self.shape));
        let (fragment, name) = (atom.operand(side), if side == Side::A { "a" } else { "b" });
        let (registers, element) = match matrix {
            Matrix::Registers(tile) => (
                tile.registers(&layout, depth.as_constant().expect("the loop is unrolled")),
                tile.element,
            ),
            Matrix::Shared(tile, stage) => {
                let (along, is_opaque) = (tile.layout.along, fragment == Fragment::Opaque);
                let lines = ldmatrix_lines(&layout, self.operands, along)
                    .filter(|_| atom.family == Family::MmaSync);
                let [row, column, _] = lines.as_ref().unwrap_or(&layout).origin(&self.thread);
                let column = column + depth;
                if let Some(starts) = lines.as_ref().or(is_opaque.then_some(&layout)) {
                    let load = |offset: [i64; 3]| {
                        let at =
                            tile.position(k, stage, [&row + offset[ROW], &column + offset[COLUMN]]);
                        match is_opaque {
                            true => vec![vec![k.load_opaque(
                                atom,
                                side,
                                tile.buffer,
                                tile.layout,
                                at,
                                name,
                            )]],
                            false => {
                                k.ldmatrix(tile.buffer, at, along == ROW, fragment.len(), name)
                            }
                        }
                    };
                    return starts.offsets().flat_map(load).collect();
                }
                (
                    tile.load(k, stage, layout.clone(), [&row, &column]).registers(&layout, 0),
                    self.operands,
                )
            }
        };
        let pack = |values| k.pack_operand(atom, values, [element, self.operands], name);
        registers.chunks(fragment.len()).map(pack).collect()
    }

    fn panels(&self, k: &mut Kernel<'_, 'c>, side: Side, matrix: &Matrix<'c>) -> Panels {
        let Matrix::Shared(tile, stage) = matrix else { unreachable!("wgmma reads shared memory") };
        let [row, ..] = self.tiling.operand(side, self.shape).origin(&self.thread);
        Panels { start: tile.address(k, stage, [row, 0.into()]), along: tile.layout.along }
    }

    /// Threads wait for each other here if the atom is opaque.
    pub fn to_tile(&self, k: &mut Kernel<'_, 'c>, c: &[Value<'c>]) -> Tile<'c> {
        let layout = self.tiling.results(self.size());
        let Some(exchange) = self.exchange else {
            return Tile::new(layout, self.element, &k.unpack_accumulators(self.tiling.atom, c));
        };
        self.store_slab(k, &exchange, c);
        k.barrier();
        let [row, column, _] = layout.origin(&self.thread);
        exchange.load(k, &0.into(), layout, [&row, &column])
    }

    /// Writes the accumulators of one slab of rows.
    pub fn store_slab(&self, k: &mut Kernel<'_, 'c>, to: &SharedTile<'c>, c: &[Value<'c>]) {
        let (atom, layout) =
            (self.tiling.atom, self.tiling.accumulators([self.tiling.slab_rows(), self.shape.n]));
        if atom.c != Fragment::Opaque {
            let tile = Tile::new(layout, self.element, &k.unpack_accumulators(atom, c));
            return to.store(k, &tile, &self.thread);
        }
        let [row, column, slice] = layout.origin(&self.thread);
        for (offset, &value) in layout.offsets().zip(c) {
            let at = to.position(k, &slice, [&row + offset[ROW], &column + offset[COLUMN]]);
            k.store_opaque(value, to.buffer, to.layout, at);
        }
    }
}
