//! The kernel layer: matrix units. A subgroup multiplies 16x16 blocks, which on NVIDIA's tensor
//! cores is two `mma.m16n8k16`. The lane layouts are those of the PTX manual.

use super::kernel::Kernel;
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, Scalar};
use crate::mlir::{Ty, Value};

/// Rows, columns and depth of a block.
pub const BLOCK: i64 = 16;

/// How many values a thread holds a block's sums in.
pub const SUM_VALUES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
}

impl<'c> Kernel<'_, 'c> {
    fn zero_vector(&self, shape: [i64; 2], element: Element) -> Value<'c> {
        self.b
            .constant(self.b.splat(Ty::Vector(shape.to_vec(), element), Scalar::number(element, 0)))
    }

    pub fn zero_block(&self) -> [Value<'c>; SUM_VALUES] {
        [self.zero_vector([2, 2], Element::F32); SUM_VALUES]
    }

    /// Loads a block of one factor. `position(across, depth)` finds an element of it, where
    /// `across` is the row or column; `along_depth` says which of the two is contiguous.
    pub fn load_block(
        &mut self,
        tile: Buffer<'c>,
        side: Side,
        along_depth: bool,
        lane: &Index,
        position: impl FnOnce(Index, Index) -> Index,
    ) -> Value<'c> {
        // Eight lanes each name a line of one of the four 8x8 quarters.
        let [second, first, line] = lane.unflatten(&[2, 2, 8]).try_into().expect("three digits");
        let (across, depth) =
            if side == Side::Left { (first * 8, second * 8) } else { (second * 8, first * 8) };
        let at = if along_depth {
            position(across + line, depth)
        } else {
            position(across, depth + line)
        };
        let at = self.index(&at);
        self.b
            .op("nvgpu.ldmatrix")
            .operands(&[tile.value, at])
            .attr("transpose", self.b.int(Element::I1, (!along_depth).into()))
            .attr("numTiles", self.b.int(Element::I32, 4))
            .value(Ty::Vector(vec![4, 2], tile.ty.element))
    }

    /// Adds the product of two blocks to `sums`.
    pub fn multiply_blocks(
        &mut self,
        left: Value<'c>,
        right: Value<'c>,
        sums: &mut [Value<'c>],
        element: Element,
    ) {
        for (half, sum) in (0..).zip(sums) {
            let mut columns = self.zero_vector([2, 2], element);
            for part in 0..2 {
                let pair = self.extract(right, &[2 * half + part], Ty::lanes(element, 2));
                let insert = self.b.op("vector.insert").operands(&[pair, columns]);
                columns = insert
                    .attr("static_position", self.b.i64_array(&[part]))
                    .value(Ty::Vector(vec![2, 2], element));
            }
            let shape = self.b.list(&[16, 8, 16].map(|size| self.b.int(Element::I64, size)));
            let multiply = self.b.op("nvgpu.mma.sync").operands(&[left, columns, *sum]);
            *sum = multiply.attr("mmaShape", shape).value(Ty::Vector(vec![2, 2], Element::F32));
        }
    }

    /// The sums of a block that this thread holds, as runs along a row: row, column and values.
    pub fn block_runs(
        &mut self,
        sums: &[Value<'c>],
        lane: &Index,
    ) -> Vec<(Index, Index, Vec<Value<'c>>)> {
        let mut runs = Vec::new();
        for (half, &sum) in (0..).zip(sums) {
            for lower in 0..2 {
                let values = (0..2).map(|i| self.extract(sum, &[lower, i], Element::F32)).collect();
                runs.push((lane.quotient(4) + 8 * lower, lane.remainder(4) * 2 + 8 * half, values));
            }
        }
        runs
    }
}
