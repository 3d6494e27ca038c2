//! The kernel layer: matrix units. A subgroup multiplies 16x16 blocks, which on NVIDIA's tensor
//! cores is two `mma.m16n8k16`. The lane layouts are those of the PTX manual.

use super::kernel::Kernel;
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::mlir::{Ty, Value};

/// Rows, columns and depth of a block.
pub const BLOCK: i64 = 16;

/// How many values a thread holds a block's sums in.
pub const SUM_VALUES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
}

impl<'c> Kernel<'_, 'c> {
    /// Loads a block of one factor. `position(across, depth)` finds an element of it, where
    /// `across` is the row or column; `along_depth` says which of the two is contiguous.
    pub fn load_block(
        &mut self,
        tile: Buffer<'c>,
        side: Side,
        along_depth: bool,
        lane: &Index,
        position: impl FnOnce(Index, Index) -> Index,
    ) -> [Value<'c>; 4] {
        // Eight lanes each name a line of one of the four 8x8 quarters.
        let [second, first, line] = lane.unflatten(&[2, 2, 8]).try_into().expect("three digits");
        let (across, depth) =
            if side == Side::Left { (first * 8, second * 8) } else { (second * 8, first * 8) };
        let at = if along_depth {
            position(across + line, depth)
        } else {
            position(across, depth + line)
        };
        let at = self.item(tile, at);
        let element = tile.ty.element;
        let quarters = (self.b.op("nvgpu.ldmatrix").operands(&[tile.value, at]))
            .attr("transpose", self.b.int(Element::I1, (!along_depth).into()))
            .attr("numTiles", self.b.int(Element::I32, 4))
            .value(Ty::Vector(vec![4, 2], element));
        [0, 1, 2, 3].map(|quarter| {
            let pair = self.extract(quarters, &[quarter], Ty::lanes(element, 2));
            if element == Element::F16 {
                return pair;
            }
            let word = self
                .b
                .op("vector.bitcast")
                .operands(&[pair])
                .value(Ty::Vector(vec![1], Element::I32));
            self.extract(word, &[0], Element::I32)
        })
    }

    /// Adds the product of two blocks to `sums`. MLIR 22 cannot lower `nvgpu.mma.sync` for bf16.
    pub fn multiply_blocks(
        &mut self,
        left: [Value<'c>; 4],
        right: [Value<'c>; 4],
        sums: &mut [Value<'c>],
        element: Element,
    ) {
        let b = self.b;
        let ty = b.keyword(if element == Element::F16 {
            "#nvvm.mma_type<f16>"
        } else {
            "#nvvm.mma_type<bf16>"
        });
        for (columns, sums) in right.chunks(2).zip(sums.chunks_mut(4)) {
            let product = (b.op("nvvm.mma.sync").operand_groups(&[&left, columns, sums]))
                .attr("shape", b.keyword("#nvvm.shape<m = 16, n = 8, k = 16>"))
                .attr("layoutA", b.keyword("#nvvm.mma_layout<row>"))
                .attr("layoutB", b.keyword("#nvvm.mma_layout<col>"))
                .attr("multiplicandAPtxType", ty)
                .attr("multiplicandBPtxType", ty)
                .value(Ty::Struct(Element::F32, 4));
            for (i, sum) in (0..).zip(sums) {
                let field = b.op("llvm.extractvalue").operands(&[product]);
                *sum = field.attr("position", b.i64_array(&[i])).value(Element::F32);
            }
        }
    }
}

/// Where in its block each pair of a thread's sums starts: row and column.
pub fn pair_places(lane: &Index) -> [(Index, Index); SUM_VALUES / 2] {
    [(0, 0), (8, 0), (0, 8), (8, 8)]
        .map(|(row, column)| (lane.quotient(4) + row, lane.remainder(4) * 2 + column))
}
