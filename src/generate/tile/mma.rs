//! `C += A * B` on tiles, with whichever atom.

use super::Tile;
use super::pipeline::Crew;
use super::shared::SharedTile;
use crate::generate::kernel::Kernel;
use crate::generate::warpgroups::{Left, Panels};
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
    /// As the instructions take it, block after block of K.
    Fragments(Vec<Value<'c>>),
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
    /// The number of the thread's team.
    team: Index,
    /// Through which opaque accumulators become tiles.
    exchange: Option<SharedTile<'c>>,
    /// Through which each warp's results leave, where there can be no barrier of the workgroup.
    pub(super) outlet: Option<SharedTile<'c>>,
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
        let team = thread.quotient(tiling.lanes);
        let is_addressed = tiling.is_on_warpgroups() && team.as_size().is_none();
        let team = if is_addressed { k.uniform(&team) } else { team };
        Mma {
            tiling,
            shape,
            operands,
            element,
            thread: thread.clone(),
            team,
            exchange: None,
            outlet: None,
        }
    }

    /// With what [`Mma::multiply`] needs if the atom is opaque.
    pub fn with_exchange(self, exchange: Option<SharedTile<'c>>) -> Self {
        Mma { exchange, ..self }
    }

    /// With what [`Mma::drain`] needs if the crew has producers. Outside all loops and branches.
    pub fn with_outlet(self, k: &mut Kernel<'_, 'c>, crew: &Crew) -> Self {
        let outlet = || SharedTile::new(k, "result_tile", self.tiling.outlet(), 1);
        Mma { outlet: (crew.producers > 0).then(outlet), ..self }
    }

    /// An A in registers, from which any number of products can take it.
    pub fn hold(&self, k: &mut Kernel<'_, 'c>, a: &Matrix<'c>) -> Vec<Value<'c>> {
        let blocks = (0..self.shape.k).step_by(self.tiling.atom.block.k as usize);
        let values: Vec<Value> = blocks
            .flat_map(|depth| self.fragments(k, Side::A, a, &depth.into()).concat())
            .collect();
        let is_inline = self.tiling.is_on_warpgroups();
        values.into_iter().map(|value| if is_inline { k.as_bits(value) } else { value }).collect()
    }

    /// Starts `c + a * b` on warpgroups. With no `c`, just the product.
    pub fn start(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        b: &Matrix<'c>,
        c: Option<&[Value<'c>]>,
    ) -> Accumulators<'c> {
        let a = match a {
            Matrix::Fragments(words) => Left::Registers(words),
            shared => Left::Shared(panels(k, shared, &self.team * self.tiling.atom.shape.m)),
        };
        let b = panels(k, b, 0.into());
        k.start_wgmma(self.tiling.atom, (self.operands, self.shape), (a, b), c)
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
        let sums = self.accumulate(k, a, std::slice::from_ref(b), start);
        let mut tile = self.to_tile(k, &sums);
        let earlier = c.iter().filter(|_| self.exchange.is_some()).flat_map(|c| c.rows.concat());
        for (new, old) in tile.rows.iter_mut().flatten().zip(earlier) {
            *new = k.apply(ScalarOp::AddF, &[old, *new], self.element);
        }
        tile
    }

    /// Adds `a` times each of `b` to its share of `c`. That may still be under way until the next call, or
    /// [`Mma::finish`].
    pub fn accumulate(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        b: &[Matrix<'c>],
        mut c: Accumulators<'c>,
    ) -> Accumulators<'c> {
        let (atom, depth) = (self.tiling.atom, self.shape.k / self.tiling.slices);
        let first = &self.tiling.accumulators(self.size()).origin(&self.thread)[SLICE] * depth;
        match atom.family {
            Family::Wgmma => {
                let products = b.iter().zip(c.chunks(c.len() / b.len()));
                let sums = products.flat_map(|(b, c)| self.start(k, a, b, Some(c))).collect();
                k.await_wgmma(b.len() as i64, &[], &[]);
                sums
            }
            // Unrolled, this would be thousands of instructions.
            Family::Fma => k.fold(depth / atom.block.k, c, |k, block, mut c| {
                self.add_block(k, (a, b), &(block * atom.block.k + first), &mut c);
                c
            }),
            _ => {
                for start in (0..depth).step_by(atom.block.k as usize) {
                    self.add_block(k, (a, b), &(&first + start), &mut c);
                }
                c
            }
        }
    }

    pub fn finish(&self, k: &mut Kernel<'_, 'c>, c: Accumulators<'c>) -> Accumulators<'c> {
        if self.tiling.atom.family == Family::Wgmma { k.await_wgmma(0, &c, &[]) } else { c }
    }

    /// For the block of K that starts at `depth`.
    fn add_block(
        &self,
        k: &mut Kernel<'_, 'c>,
        (a, b): (&Matrix<'c>, &[Matrix<'c>]),
        depth: &Index,
        c: &mut [Value<'c>],
    ) {
        let (atom, [down, across]) = (self.tiling.atom, self.atoms());
        let (a, each) = (self.fragments(k, Side::A, a, depth), c.len() / b.len());
        let (steps, values) = ((atom.block.k / atom.shape.k) as usize, each / (down * across));
        for (b, c) in b.iter().zip(c.chunks_mut(each)) {
            let b = self.fragments(k, Side::B, b, depth);
            for step in 0..steps {
                for (number, c) in c.chunks_mut(values).enumerate() {
                    let (a, b) =
                        (&a[number / across * steps + step], &b[number % across * steps + step]);
                    k.mma(atom, self.operands, a, b, c);
                }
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
            Matrix::Fragments(all) => {
                let in_block = all.len() / (self.shape.k / atom.block.k) as usize;
                let block = depth.as_constant().expect("the loop is unrolled") / atom.block.k;
                let own = all[block as usize * in_block..][..in_block].chunks(fragment.len() / 2);
                return own.map(<[_]>::to_vec).collect();
            }
            Matrix::Registers(tile) => (
                tile.registers(&layout, depth.as_constant().expect("the loop is unrolled")),
                tile.element,
            ),
            Matrix::Shared(tile, stage) => {
                let (along, is_opaque) = (tile.layout.along, fragment == Fragment::Opaque);
                let lines = ldmatrix_lines(&layout, self.operands, along)
                    .filter(|_| matches!(atom.family, Family::MmaSync | Family::Wgmma));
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

/// Those that start at the row `top`.
fn panels<'c>(k: &mut Kernel<'_, 'c>, matrix: &Matrix<'c>, top: Index) -> Panels {
    let Matrix::Shared(tile, stage) = matrix else {
        unreachable!("wgmma reads it in shared memory")
    };
    let SharedLayout { shape, along, .. } = tile.layout;
    Panels { start: tile.address(k, stage, [top, 0.into()]), along, lines: shape[1 - along] }
}
