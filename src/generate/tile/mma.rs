//! `C += A * B` on tiles, with whichever atom.

use super::load::load_directly;
use super::pipeline::Crew;
use super::shared::SharedTile;
use super::{OWN, Tile, moved, origin};
use crate::generate::arrays::Array;
use crate::generate::kernel::Kernel;
use crate::generate::matrix::word;
use crate::generate::wgmma::{Left, Panels, Product};
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::layout::atom::{Family, Fragment, Shape, Side};
use crate::layout::copy::ldmatrix_lines;
use crate::layout::shared::SharedLayout;
use crate::layout::tiling::Tiling;
use crate::layout::{COLUMN, Layout, ROW, SLICE};
use crate::plan::operand::Operand;

/// What people call the place of a thread's first element in each operand.
const A: [&str; 2] = ["a_row", "a_run"];
const B: [&str; 2] = ["b_row", "b_run"];

/// An operand.
pub enum Matrix<'c> {
    /// In this stage of a tile.
    Shared(SharedTile<'c>, Index),
    /// As f32, with the threads of the operand's layout.
    Registers(Tile),
    /// As the instructions take it.
    Fragments(Tile),
}

pub struct Mma<'c> {
    pub tiling: Tiling,
    pub shape: Shape,
    /// Of A and B, and of C.
    operands: Element,
    pub element: Element,
    pub thread: Index,
    /// The number of the thread's team.
    team: Index,
    /// What people call the fragments of A, and of B.
    names: [&'static str; 2],
    /// Through which opaque accumulators become results.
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
            names: ["a", "b"],
            exchange: None,
            outlet: None,
        }
    }

    pub fn named(self, names: [&'static str; 2]) -> Self {
        Mma { names, ..self }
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

    fn size(&self) -> [i64; 2] {
        [self.shape.m, self.shape.n]
    }

    /// How many registers of a fragment one call of [`Kernel::mma`] takes, along these of its sides.
    fn registers(&self, k: &Kernel, fragment: Fragment, sides: fn(Shape) -> [i64; 2]) -> i64 {
        let atom = self.tiling.atom;
        let [one, all] =
            [atom.shape, k.mma_shape(atom)].map(|it| sides(it).iter().product::<i64>());
        fragment.len() * all / one
    }

    fn sums(&self, k: &Kernel) -> i64 {
        self.registers(k, self.tiling.atom.c, |it| [it.m, it.n])
    }

    /// Likewise of an operand, in elements.
    fn elements(&self, k: &Kernel, side: Side) -> i64 {
        let sides =
            if side == Side::A { |it: Shape| it.of(Side::A) } else { |it: Shape| it.of(Side::B) };
        self.registers(k, self.tiling.atom.operand(side), sides)
    }

    /// The elements in each register of an operand.
    fn word(&self) -> i64 {
        if self.tiling.atom.takes_words() { word(self.operands) } else { 1 }
    }

    /// Accumulators, before anything is added.
    pub fn zeros(&self, k: &mut Kernel<'_, 'c>, name: &'static str) -> Tile {
        let (atom, layout) = (self.tiling.atom, self.tiling.accumulators(self.size()));
        let tile = Tile::new(k, name, layout, self.element, self.sums(k));
        if atom.c != Fragment::Opaque {
            return tile.cleared(k);
        }
        let zeros = k.opaque_zeros(atom);
        tile.each(k, |k, cell| k.set(tile.array, &cell.register, zeros));
        tile
    }

    /// Likewise where threads can work on each element.
    pub fn zero_results(&self, k: &mut Kernel<'_, 'c>, name: &'static str) -> Tile {
        Tile::new(k, name, self.tiling.results(self.size()), self.element, self.sums(k)).cleared(k)
    }

    /// `a * b`, where threads can work on it.
    pub fn multiply(
        &self,
        k: &mut Kernel<'_, 'c>,
        name: &'static str,
        a: &Matrix<'c>,
        b: &Matrix<'c>,
    ) -> Tile {
        let sums = self.zeros(k, name);
        self.accumulate(k, a, &[(b, &sums)]);
        self.to_results(k, sums)
    }

    /// Adds `a * b` to what [`Mma::zero_results`] has made.
    pub fn add_product(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        b: &Matrix<'c>,
        results: &Tile,
    ) {
        if self.exchange.is_none() {
            return self.accumulate(k, a, &[(b, results)]);
        }
        let product = self.multiply(k, "product", a, b);
        results.each(k, |k, cell| {
            let more = product.at(k, [cell.offset.clone()].into_iter())[0];
            k.change(results.array, &cell.register, |k, sum| {
                k.apply(ScalarOp::AddF, &[sum, more], self.element)
            });
        });
    }

    /// Adds `a` times each B to its accumulators. That may still be under way until the next call, or
    /// [`Mma::finish`].
    pub fn accumulate(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        products: &[(&Matrix<'c>, &Tile)],
    ) {
        let (atom, depth) = (self.tiling.atom, self.shape.k / self.tiling.slices);
        let first = k
            .named(&self.tiling.accumulators(self.size()).origin(&self.thread)[SLICE], "slice")
            * depth;
        let blocks = depth / atom.block.k;
        let add = |k: &mut Kernel<'_, 'c>, block: &Index| {
            self.add_block(k, a, products, &(block * atom.block.k + &first));
        };
        match atom.family {
            Family::Wgmma => {
                products.iter().for_each(|(b, c)| self.start(k, a, b, c, true));
                k.await_wgmma(products.len() as i64, &[], &[]);
            }
            // Unrolled, this would be thousands of instructions.
            Family::Fma => {
                let arrays: Vec<Array> = products.iter().map(|it| it.1.array).collect();
                k.change_in_rounds((&blocks.into(), blocks.into()), &arrays, |k, block| {
                    add(k, &block)
                });
            }
            _ => k.unroll(blocks, add),
        }
    }

    /// Starts `a * b` on warpgroups. It `adds` to `c`, or takes its place.
    pub fn start(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        b: &Matrix<'c>,
        c: &Tile,
        adds: bool,
    ) {
        let (atom, element, shape) = (self.tiling.atom, self.operands, self.shape);
        let a = match a {
            Matrix::Fragments(words) => Left::Registers(words.array),
            shared => Left::Shared(panels(k, shared, &self.team * atom.shape.m)),
        };
        let b = panels(k, b, 0.into());
        k.start_wgmma(&Product { atom, element, shape, a, b, c: c.array, adds });
    }

    pub fn finish(&self, k: &mut Kernel<'_, 'c>, c: &[Array]) {
        if self.tiling.is_on_warpgroups() {
            k.await_wgmma(0, c, &[]);
        }
    }

    /// For the block of K that starts at `depth`.
    fn add_block(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Matrix<'c>,
        products: &[(&Matrix<'c>, &Tile)],
        depth: &Index,
    ) {
        let (Tiling { atom, grid, .. }, unit) = (self.tiling, k.mma_shape(self.tiling.atom));
        let (steps, sums) = (atom.block.k / unit.k, self.sums(k));
        let (down, across) =
            (self.shape.m / grid[ROW] / unit.m, self.shape.n / grid[COLUMN] / unit.n);
        let side = |k: &mut Kernel<'_, 'c>, side: Side, matrix: &Matrix<'c>| {
            let layout = self.tiling.operand(side, self.shape);
            let (tile, start) = match matrix {
                Matrix::Fragments(all) => (all.clone(), depth.clone()),
                other => (self.fragments(k, side, other, layout.clone(), depth), 0.into()),
            };
            let (layout, count) =
                (layout.packed(self.word()), self.elements(k, side) / self.word());
            let corner = [0.into(), start];
            move |k: &mut Kernel<'_, 'c>, number: Index| {
                tile.at(
                    k,
                    (0..count).map(|i| moved(&corner, layout.offset(&(&number * count + i)))),
                )
            }
        };
        let a = side(k, Side::A, a);
        for (b, c) in products {
            let b = side(k, Side::B, b);
            k.unroll_all(&[steps, down, across], &mut |k, number| {
                let at = number.unflatten(&[steps, down, across]);
                let (a, b) = (a(k, &at[1] * steps + &at[0]), b(k, &at[2] * steps + &at[0]));
                let first = (&at[1] * across + &at[2]) * sums;
                let mut own =
                    k.get_all(c.array, &(0..sums).map(|i| &first + i).collect::<Vec<_>>());
                k.mma(atom, self.operands, &a, &b, &mut own);
                k.set_all(c.array, &first, &own);
            });
        }
    }

    /// An A in registers, from which any number of products can take it.
    pub fn hold(&self, k: &mut Kernel<'_, 'c>, a: &Matrix<'c>) -> Tile {
        let layout = self.tiling.operand(Side::A, self.shape).filling(COLUMN, self.shape.k);
        self.fragments(k, Side::A, a, layout, &0.into())
    }

    /// Likewise from global memory, with the rows from `top` on. The atom must take plain elements.
    pub fn hold_directly(
        &self,
        k: &mut Kernel<'_, 'c>,
        a: &Operand,
        batch: &Index,
        top: Index,
    ) -> Tile {
        let layout = self.tiling.operand(Side::A, self.shape).filling(COLUMN, self.shape.k);
        let start = moved(&origin(k, &layout, &self.thread, A), [top, 0.into()]);
        let tile = Tile::new(k, self.names[0], layout, self.operands, self.elements(k, Side::A));
        load_directly(k, a, (batch, &start), &tile);
        tile
    }

    /// The part of an operand that has this `layout` and starts at `depth`, as the instructions take it.
    fn fragments(
        &self,
        k: &mut Kernel<'_, 'c>,
        side: Side,
        matrix: &Matrix<'c>,
        layout: Layout,
        depth: &Index,
    ) -> Tile {
        let (atom, name) = (self.tiling.atom, self.names[usize::from(side == Side::B)]);
        let (elements, corner) = (self.elements(k, side), [0.into(), depth.clone()]);
        let empty = |k: &mut Kernel<'_, 'c>| {
            let element = if atom.takes_words() { Element::I32 } else { self.operands };
            Tile::new(k, name, layout.packed(self.word()), element, elements / self.word())
        };
        let packed = |k: &mut Kernel<'_, 'c>, from: &Tile, corner: &[Index; 2]| {
            let fragments = empty(k);
            self.pack(k, from, corner, &fragments);
            fragments
        };
        let (tile, stage) = match matrix {
            Matrix::Shared(tile, stage) => (tile, stage),
            Matrix::Registers(tile) => return packed(k, tile, &corner),
            Matrix::Fragments(tile) => return tile.clone(),
        };
        let along = tile.layout.along;
        let lines = ldmatrix_lines(&layout, self.operands, along).filter(|_| atom.takes_words());
        let names = if side == Side::A { A } else { B };
        let start =
            moved(&origin(k, lines.as_ref().unwrap_or(&layout), &self.thread, names), corner);
        if let Some(lines) = lines {
            let fragments = empty(k);
            k.unroll_all(&lines.items(1), &mut |k, number| {
                let at = tile.position(k, stage, moved(&start, lines.offset(number)));
                let words = k.ldmatrix(tile.buffer, at, along == ROW);
                let words: Vec<_> =
                    words.into_iter().map(|word| k.as_operand(atom, word)).collect();
                k.set_all(fragments.array, &(number * 4), &words);
            });
            return fragments;
        }
        if atom.operand(side) == Fragment::Opaque {
            let fragments = empty(k);
            fragments.each(k, |k, cell| {
                let at = tile.position(k, stage, moved(&start, cell.offset.clone()));
                let value = k.load_opaque(atom, side, tile.buffer, tile.layout, at);
                k.set(fragments.array, &cell.register, value);
            });
            return fragments;
        }
        let loaded = tile.load(k, name, (stage, &start), layout.clone(), elements);
        if atom.takes_words() { packed(k, &loaded, &[0.into(), 0.into()]) } else { loaded }
    }

    /// Fills `fragments` with the part of a tile that has this `corner`.
    pub fn pack(&self, k: &mut Kernel<'_, 'c>, from: &Tile, corner: &[Index; 2], fragments: &Tile) {
        let atom = self.tiling.atom;
        fragments.each(k, |k, cell| {
            let first = moved(corner, cell.offset.clone());
            let lanes = from.at(k, (0..self.word()).map(|i| moved(&first, [0.into(), i.into()])));
            let word = k.pack(atom, &lanes, [from.element, self.operands]);
            k.set(fragments.array, &cell.register, k.as_operand(atom, word));
        });
    }

    /// Threads wait for each other here if the atom is opaque.
    pub fn to_results(&self, k: &mut Kernel<'_, 'c>, sums: Tile) -> Tile {
        let Some(exchange) = self.exchange else { return sums };
        self.store_sums(k, &exchange, &sums, self.shape.n, &[0.into(), 0.into()]);
        k.barrier();
        let layout = self.tiling.results(self.size());
        let start = origin(k, &layout, &self.thread, OWN);
        exchange.load(k, "sums", (&0.into(), &start), layout, 1)
    }

    /// Writes so many `columns` of one slab of accumulators, from this `corner` on.
    pub fn store_sums(
        &self,
        k: &mut Kernel<'_, 'c>,
        to: &SharedTile<'c>,
        sums: &Tile,
        columns: i64,
        corner: &[Index; 2],
    ) {
        let part = self.tiling.accumulators([self.tiling.slab_rows(), columns]);
        if self.tiling.atom.c != Fragment::Opaque {
            return to.store(k, sums, (&part, corner), &self.thread);
        }
        let (start, slice) =
            (origin(k, &part, &self.thread, OWN), &part.origin(&self.thread)[SLICE]);
        k.unroll(part.register_count(), |k, register| {
            let offset = part.offset(register);
            let value = sums.at(k, [moved(corner, offset.clone())].into_iter())[0];
            let at = to.position(k, slice, moved(&start, offset));
            k.store_opaque(value, to.buffer, to.layout, at);
        });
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
