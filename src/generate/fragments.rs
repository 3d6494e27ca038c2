//! The kernel layer: the registers of NVIDIA's `mma.sync`. A block is four quarters of eight lines of
//! 16 bytes, and a thread has one word of each: a pair of 16-bit floats, four bytes or an f32.

use super::kernel::Kernel;
use super::matrix::{Position, Side};
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ScalarOp};
use crate::mlir::{Ty, Value};
use crate::target::MatrixUnits::Mma;

/// Where a quarter starts, across and in depth, from the two bits of its number.
fn quarter(side: Side, [second, first]: [Index; 2], element: Element) -> (Index, Index) {
    let line = 16 / element.bytes() as i64;
    if side == Side::Left { (first * 8, second * line) } else { (second * 8, first * line) }
}

impl<'c> Kernel<'_, 'c> {
    pub(super) fn load_quarters(
        &mut self,
        tile: Buffer<'c>,
        side: Side,
        along_depth: bool,
        lane: &Index,
        position: Position,
    ) -> Vec<Value<'c>> {
        // Eight lanes each name a line of one of the four quarters.
        let [second, first, line] = lane.unflatten(&[2, 2, 8]).try_into().expect("three digits");
        let (element, b) = (tile.ty.element, self.b);
        let (across, depth) = quarter(side, [second, first], element);
        let at = if along_depth {
            position(across + line, depth)
        } else {
            position(across, depth + line)
        };
        let (at, word) = (self.item(tile, at), 4 / element.bytes() as i64);
        let quarters = (b.op("nvgpu.ldmatrix").operands(&[tile.value, at]))
            .attr("transpose", b.int(Element::I1, (!along_depth).into()))
            .attr("numTiles", b.int(Element::I32, 4))
            .value(Ty::Vector(vec![4, word], element));
        if self.units() != Mma {
            return vec![quarters];
        }
        let word = |i: i64| self.extract(quarters, &[i], Ty::Vector(vec![word], element));
        let words: Vec<Value> = (0..4).map(word).collect();
        words.into_iter().map(|word| self.as_register(word, element)).collect()
    }

    /// An element at a time, since `ldmatrix` can transpose only those of 16 bits.
    pub(super) fn gather_quarters(
        &mut self,
        tile: Buffer<'c>,
        side: Side,
        lane: &Index,
        position: Position,
    ) -> Vec<Value<'c>> {
        let element = tile.ty.element;
        let word = 4 / element.bytes() as i64;
        let register = |number: i64| {
            let (across, depth) = quarter(side, [number / 2, number % 2].map(Index::from), element);
            let (across, depth) = (across + lane.quotient(4), depth + lane.remainder(4) * word);
            let lanes: Vec<Value> = (0..word)
                .flat_map(|i| self.read(tile, &position(across.clone(), &depth + i), 1))
                .collect();
            let lanes = self.vector(&lanes, vec![word], element);
            self.as_register(lanes, element)
        };
        (0..4).map(register).collect()
    }

    fn vector(&self, lanes: &[Value<'c>], shape: Vec<i64>, element: Element) -> Value<'c> {
        self.b.op("vector.from_elements").operands(lanes).value(Ty::Vector(shape, element))
    }

    /// A word as LLVM's instruction takes it.
    fn as_register(&mut self, word: Value<'c>, element: Element) -> Value<'c> {
        if element == Element::F16 {
            return word;
        }
        let bits = self.b.op("vector.bitcast").operands(&[word]);
        let bits = self.extract(bits.value(Ty::Vector(vec![1], Element::I32)), &[0], Element::I32);
        if element != Element::F32 {
            return bits;
        }
        // The units drop an f32's last 13 bits, which would shrink every sum.
        let b = self.b;
        let value = b.op("arith.bitcast").operands(&[bits]).value(Element::F32);
        (b.op("llvm.call_intrinsic").operand_groups(&[&[value], &[]]))
            .attr("intrin", b.string("llvm.nvvm.f2tf32.rna"))
            .attr("op_bundle_sizes", b.i32_array(&[]))
            .value(Element::I32)
    }

    /// A block's sums as eight values: a pair for each quarter.
    pub fn unpack_sums(&self, sums: &[Value<'c>]) -> Vec<Value<'c>> {
        if self.units() == Mma {
            return sums.to_vec();
        }
        let value = |i: i64| self.extract(sums[i as usize / 4], &[i / 2 % 2, i % 2], Element::F32);
        (0..8).map(value).collect()
    }

    pub fn pack_sums(&self, values: &[Value<'c>]) -> Vec<Value<'c>> {
        if self.units() == Mma {
            return values.to_vec();
        }
        values.chunks(4).map(|half| self.vector(half, vec![2, 2], Element::F32)).collect()
    }

    /// Eight f32 values that lie as sums do, rounded to a left factor, whose layout is the same.
    pub fn left_block(&mut self, values: &[Value<'c>], element: Element) -> Vec<Value<'c>> {
        if self.units() != Mma {
            let narrow = |&value: &Value<'c>| self.b.apply(ScalarOp::TruncF, &[value], element);
            let lanes: Vec<Value> = values.iter().map(narrow).collect();
            return vec![self.vector(&lanes, vec![4, 2], element)];
        }
        let register = |pair: &[Value<'c>]| {
            let pair = self.vector(pair, vec![2], Element::F32);
            let pair = self.b.apply(ScalarOp::TruncF, &[pair], Ty::lanes(element, 2));
            self.as_register(pair, element)
        };
        values.chunks(2).map(register).collect()
    }

    /// MLIR 22 cannot lower `nvgpu.mma.sync` for bf16.
    pub(super) fn multiply_registers(
        &mut self,
        left: &[Value<'c>],
        right: &[Value<'c>],
        sums: &mut [Value<'c>],
        element: Element,
    ) {
        let (b, of_halves) = (self.b, "#nvvm.shape<m = 16, n = 8, k = 16>");
        let (ty, shape) = match element {
            Element::F16 => ("#nvvm.mma_type<f16>", of_halves),
            Element::Bf16 => ("#nvvm.mma_type<bf16>", of_halves),
            Element::F32 => ("#nvvm.mma_type<tf32>", "#nvvm.shape<m = 16, n = 8, k = 8>"),
            _ => ("#nvvm.mma_type<s8>", "#nvvm.shape<m = 16, n = 8, k = 32>"),
        };
        let total = if element == Element::I8 { Element::I32 } else { Element::F32 };
        for (columns, sums) in right.chunks(2).zip(sums.chunks_mut(4)) {
            let mut product = (b.op("nvvm.mma.sync").operand_groups(&[left, columns, sums]))
                .attr("shape", b.keyword(shape))
                .attr("layoutA", b.keyword("#nvvm.mma_layout<row>"))
                .attr("layoutB", b.keyword("#nvvm.mma_layout<col>"))
                .attr("multiplicandAPtxType", b.keyword(ty))
                .attr("multiplicandBPtxType", b.keyword(ty));
            if element == Element::I8 {
                let wraps = b.keyword("#nvvm.mma_int_overflow<wrapped>");
                product = product.attr("intOverflowBehavior", wraps);
            }
            let product = product.value(Ty::Struct(total, 4));
            for (i, sum) in (0..).zip(sums) {
                let field = b.op("llvm.extractvalue").operands(&[product]);
                *sum = field.attr("position", b.i64_array(&[i])).value(total);
            }
        }
    }
}
