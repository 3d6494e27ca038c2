//! The kernel layer: matrix units. A subgroup multiplies 16x16 blocks, which takes one instruction
//! on AMD's GPUs and two on NVIDIA's; on Apple's it multiplies 8x8 ones. Which lane has which elements is as in the
//! PTX manual and in AMD's CDNA and RDNA 3 manuals; Apple's and Vulkan's instructions hide it.

use super::kernel::Kernel;
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::mlir::{Ty, Value};
use crate::target::MatrixUnits::{self, *};

const BLOCK: i64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
}

/// Finds an element of a block in shared memory.
pub type Position<'p> = &'p dyn Fn(Index, Index) -> Index;

/// Where the quarters of a block start.
const QUARTERS: [(i64, i64); 4] = [(0, 0), (8, 0), (0, 8), (8, 8)];

impl MatrixUnits {
    /// Rows, columns and depth of a block.
    pub fn block(self) -> i64 {
        if let Opaque(side) = self { side } else { BLOCK }
    }

    /// How many values a thread holds a block's sums in.
    pub fn sum_values(self) -> usize {
        match self {
            Mma => 8,
            MmaFragments => 2,
            Mfma | Wmma | Opaque(_) => 1,
        }
    }
}

impl<'c> Kernel<'_, 'c> {
    pub fn units(&self) -> MatrixUnits {
        self.machine.matrix_units.expect("the schedule was chosen for matrix units")
    }

    /// How far along the depth a block of this type goes.
    pub fn block_depth(&self, element: Element) -> i64 {
        self.units().block() * 2 / element.bytes() as i64
    }

    fn sum_type(&self) -> Ty {
        match self.units() {
            Mma => Element::F32.into(),
            MmaFragments => Ty::Vector(vec![2, 2], Element::F32),
            Mfma => Ty::lanes(Element::F32, 4),
            Wmma => Ty::lanes(Element::F32, 8),
            Opaque(side) => Ty::Matrix(Element::F32, "COp", side),
        }
    }

    /// The sums of so many blocks, before anything is added.
    pub fn zero_blocks(&mut self, element: Element, count: usize) -> Vec<Value<'c>> {
        let zero = Scalar::number(element, 0);
        let value = match self.sum_type() {
            ty @ Ty::Vector(..) => self.b.constant(self.b.splat(ty, zero)),
            ty @ Ty::Matrix(..) => self
                .b
                .op("gpu.subgroup_mma_constant_matrix")
                .operands(&[self.scalar(zero)])
                .value(ty),
            _ => self.scalar(zero),
        };
        vec![value; count * self.units().sum_values()]
    }

    /// Loads a block of one factor. `position` takes the row or column, and the depth;
    /// `along_depth` says which of the two is contiguous.
    pub fn load_block(
        &mut self,
        tile: Buffer<'c>,
        side: Side,
        along_depth: bool,
        lane: &Index,
        position: Position,
    ) -> Vec<Value<'c>> {
        let values = match self.units() {
            Mma if !tile.ty.element.is_half() && !along_depth => {
                self.gather_quarters(tile, side, lane, position)
            }
            Mma | MmaFragments => self.load_quarters(tile, side, along_depth, lane, position),
            Mfma => vec![self.load_line(
                tile,
                along_depth,
                lane,
                (lane.quotient(BLOCK) * 4, 4),
                position,
            )],
            Wmma => vec![self.load_line(tile, along_depth, lane, (0.into(), BLOCK), position)],
            Opaque(_) => {
                let next = if along_depth {
                    position(1.into(), 0.into())
                } else {
                    position(0.into(), 1.into())
                };
                let pitch = (next - position(0.into(), 0.into())).offset().fixed();
                let operands = [tile.value, self.item(tile, position(0.into(), 0.into()))];
                let mut load = self.b.op("gpu.subgroup_mma_load_matrix").operands(&operands);
                if along_depth != (side == Side::Left) {
                    load = load.attr("transpose", self.b.unit());
                }
                let ty = Ty::Matrix(
                    tile.ty.element,
                    if side == Side::Left { "AOp" } else { "BOp" },
                    self.units().block(),
                );
                vec![load.attr("leadDimension", self.b.index_attr(pitch)).value(ty)]
            }
        };
        values
            .iter()
            .for_each(|&value| self.name_value(value, if side == Side::Left { "a" } else { "b" }));
        values
    }

    /// So many elements along the depth from `first`, of the row or column that is this lane's.
    fn load_line(
        &mut self,
        tile: Buffer<'c>,
        along_depth: bool,
        lane: &Index,
        (first, count): (Index, i64),
        position: Position,
    ) -> Value<'c> {
        let run = if along_depth { count.min(self.vector_width(tile.ty.element)) } else { 1 };
        let read =
            |depth: i64| self.read(tile, &position(lane.remainder(BLOCK), &first + depth), run);
        let lanes: Vec<Value> = (0..count).step_by(run as usize).flat_map(read).collect();
        self.b.op("vector.from_elements").operands(&lanes).value(Ty::lanes(tile.ty.element, count))
    }

    /// Adds the product of two blocks to `sums`.
    pub fn multiply_blocks(
        &mut self,
        left: &[Value<'c>],
        right: &[Value<'c>],
        sums: &mut [Value<'c>],
        element: Element,
    ) {
        let (b, ty) = (self.b, self.sum_type());
        let numbers = |values: &[i64]| {
            b.list(&values.iter().map(|&n| b.int(Element::I64, n)).collect::<Vec<_>>())
        };
        match self.units() {
            Mma => self.multiply_registers(left, right, sums, element),
            MmaFragments => {
                for (half, sum) in (0..).zip(sums) {
                    let columns = (b.op("vector.extract_strided_slice").operands(right))
                        .attr("offsets", numbers(&[2 * half]))
                        .attr("sizes", numbers(&[2]))
                        .attr("strides", numbers(&[1]))
                        .value(Ty::Vector(vec![2, 2], element));
                    let product = b.op("nvgpu.mma.sync").operands(&[left[0], columns, *sum]);
                    let new = product.attr("mmaShape", numbers(&[16, 8, 16])).value(ty.clone());
                    *sum = self.update(*sum, new, "acc");
                }
            }
            units @ (Mfma | Wmma) => {
                let product = b.op(if units == Mfma { "amdgpu.mfma" } else { "amdgpu.wmma" });
                let sized = ["m", "n", "k"]
                    .into_iter()
                    .fold(product, |op, name| op.attr(name, b.int(Element::I32, BLOCK)));
                let new = sized.operands(&[left[0], right[0], sums[0]]).value(ty);
                sums[0] = self.update(sums[0], new, "acc");
            }
            Opaque(_) => {
                let product =
                    b.op("gpu.subgroup_mma_compute").operands(&[left[0], right[0], sums[0]]);
                sums[0] = self.update(sums[0], product.value(ty), "acc");
            }
        }
    }

    /// Writes a block's sums to shared memory, where its rows are `pitch` apart from `corner` on.
    pub fn store_block(
        &mut self,
        to: Buffer<'c>,
        corner: &Index,
        pitch: i64,
        lane: &Index,
        sums: &[Value<'c>],
    ) {
        let at = |row: Index, column: Index| row * pitch + column + corner;
        match self.units() {
            Mma | MmaFragments => {
                for (pair, (row, column)) in self.unpack_sums(sums).chunks(2).zip(QUARTERS) {
                    let at = at(lane.quotient(4) + row, lane.remainder(4) * 2 + column);
                    self.write(to, &at, pair);
                }
            }
            units @ (Mfma | Wmma) => {
                let (count, first, step) = if units == Mfma { (4, 4, 1) } else { (8, 1, 2) };
                for i in 0..count {
                    let (row, sum) = (
                        lane.quotient(BLOCK) * first + i * step,
                        self.extract(sums[0], &[i], Element::F32),
                    );
                    self.write(to, &at(row, lane.remainder(BLOCK)), &[sum]);
                }
            }
            Opaque(_) => {
                let operands = [sums[0], to.value, self.item(to, corner.clone())];
                let store = self.b.op("gpu.subgroup_mma_store_matrix").operands(&operands);
                store.attr("leadDimension", self.b.index_attr(pitch)).finish();
            }
        }
    }
}
