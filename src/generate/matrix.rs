//! The kernel layer: how each family of atoms is spelled in MLIR, and how its fragments are held.
//!
//! `mma.sync` has two spellings. For PTX it is on single registers, as LLVM takes it; MLIR 22 could not
//! lower the other for bf16. For source it is on whole fragments, which reads better.

use super::kernel::Kernel;
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, Scalar, ScalarOp};
use crate::layout::COLUMN;
use crate::layout::atom::{Atom, Family, Shape, Side};
use crate::layout::shared::SharedLayout;
use crate::mlir::{Ty, Value};

/// How many elements fill a register.
fn word(element: Element) -> i64 {
    4 / element.bytes() as i64
}

impl<'c> Kernel<'_, 'c> {
    /// Of an atom's accumulators, unless each is a value of its own.
    fn accumulator_type(&self, atom: &Atom) -> Option<Ty> {
        let count = atom.c.len() as i64;
        match atom.family {
            Family::MmaSync if self.machine.is_read => {
                Some(Ty::Vector(vec![count / 2, 2], Element::F32))
            }
            Family::Fma | Family::MmaSync | Family::Wgmma => None,
            Family::Mfma | Family::Wmma => Some(Ty::lanes(Element::F32, count)),
            Family::Cooperative => Some(Ty::Matrix(Element::F32, "COp", atom.shape.m)),
        }
    }

    /// One atom's accumulators, before anything is added.
    pub fn zero_fragment(&mut self, atom: &Atom, element: Element) -> Vec<Value<'c>> {
        let zero = Scalar::number(element, 0);
        match self.accumulator_type(atom) {
            Some(ty @ Ty::Matrix(..)) => {
                vec![
                    self.b
                        .op("gpu.subgroup_mma_constant_matrix")
                        .operands(&[self.scalar(zero)])
                        .value(ty),
                ]
            }
            Some(ty) => vec![self.b.constant(self.b.splat(ty, zero))],
            None => self.zeros(element, atom.c.len()),
        }
    }

    fn vector(&self, lanes: &[Value<'c>], ty: Ty) -> Value<'c> {
        self.b.op("vector.from_elements").operands(lanes).value(ty)
    }

    /// Of one atom.
    pub fn pack_accumulators(&self, atom: &Atom, registers: &[Value<'c>]) -> Vec<Value<'c>> {
        self.accumulator_type(atom)
            .map_or(registers.to_vec(), |ty| vec![self.vector(registers, ty)])
    }

    /// Of any number of atoms.
    pub fn unpack_accumulators(&self, atom: &Atom, values: &[Value<'c>]) -> Vec<Value<'c>> {
        let Some(Ty::Vector(shape, element)) = self.accumulator_type(atom) else {
            return values.to_vec();
        };
        let at = |i: i64| if shape.len() == 2 { vec![i / 2, i % 2] } else { vec![i] };
        let registers =
            values.iter().flat_map(|&value| (0..atom.c.len() as i64).map(move |i| (value, i)));
        registers.map(|(value, i)| self.extract(value, &at(i), element)).collect()
    }

    /// One atom's A or B, from its `registers`. They are rounded if their type is not yet the operand's.
    pub fn pack_operand(
        &mut self,
        atom: &Atom,
        registers: &[Value<'c>],
        [from, to]: [Element; 2],
        name: &'static str,
    ) -> Vec<Value<'c>> {
        let (b, count) = (self.b, registers.len() as i64);
        let rounded = |value: Value<'c>, ty: Ty| {
            if from == to { value } else { b.apply(ScalarOp::TruncF, &[value], ty) }
        };
        let ty = match atom.family {
            Family::Fma => return registers.to_vec(),
            Family::MmaSync if self.machine.is_read => {
                Ty::Vector(vec![count / word(to), word(to)], to)
            }
            Family::MmaSync | Family::Wgmma => {
                let pack = |lanes: &[Value<'c>]| {
                    let [wide, narrow] =
                        [from, to].map(|element| Ty::Vector(vec![word(to)], element));
                    self.as_register(rounded(self.vector(lanes, wide), narrow), to)
                };
                return registers.chunks(word(to) as usize).map(pack).collect();
            }
            _ => Ty::lanes(to, count),
        };
        let lanes: Vec<Value> = registers.iter().map(|&value| rounded(value, to.into())).collect();
        let fragment = self.vector(&lanes, ty);
        self.name_value(fragment, name);
        vec![fragment]
    }

    /// A register of an operand, as inline PTX takes it.
    pub fn as_bits(&self, word: Value<'c>) -> Value<'c> {
        if word.ty() == self.b.ty(Element::I32) {
            word
        } else {
            self.as_register(word, Element::Bf16)
        }
    }

    /// A word as LLVM's instruction takes it.
    fn as_register(&self, word: Value<'c>, element: Element) -> Value<'c> {
        if element == Element::F16 {
            return word;
        }
        let (b, bits) = (self.b, self.b.op("vector.bitcast").operands(&[word]));
        let bits = self.extract(bits.value(Ty::Vector(vec![1], Element::I32)), &[0], Element::I32);
        if element != Element::F32 {
            return bits;
        }
        // Tensor cores drop an f32's last 13 bits, which would shrink every sum.
        let value = b.op("arith.bitcast").operands(&[bits]).value(Element::F32);
        (b.op("llvm.call_intrinsic").operand_groups(&[&[value], &[]]))
            .attr("intrin", b.string("llvm.nvvm.f2tf32.rna"))
            .attr("op_bundle_sizes", b.i32_array(&[]))
            .value(Element::I32)
    }

    /// Four words, as the fragments of atoms that have so many `elements` each. This lane names the
    /// line `at` a position.
    pub fn ldmatrix(
        &mut self,
        from: Buffer<'c>,
        at: Index,
        transposes: bool,
        elements: usize,
        name: &'static str,
    ) -> Vec<Vec<Value<'c>>> {
        let (b, element, at) = (self.b, from.ty.element, self.item(from, at));
        let (word, words) = (word(element), elements as i64 / word(element));
        let all = (b.op("nvgpu.ldmatrix").operands(&[from.value, at]))
            .attr("transpose", b.int(Element::I1, transposes.into()))
            .attr("numTiles", b.int(Element::I32, 4))
            .value(Ty::Vector(vec![4, word], element));
        self.name_value(all, name);
        let register = |i: i64| {
            self.as_register(self.extract(all, &[i], Ty::Vector(vec![word], element)), element)
        };
        let fragment = |first: i64| match self.machine.is_read {
            false => (first..first + words).map(register).collect(),
            true if words == 4 => vec![all],
            true => {
                let numbers = |n: i64| b.list(&[b.int(Element::I64, n)]);
                let slice = (b.op("vector.extract_strided_slice").operands(&[all]))
                    .attr("offsets", numbers(first))
                    .attr("sizes", numbers(words))
                    .attr("strides", numbers(1));
                vec![slice.value(Ty::Vector(vec![words, word], element))]
            }
        };
        (0..4).step_by(words as usize).map(fragment).collect()
    }

    /// The fragment whose corner is `at` a position.
    pub fn load_opaque(
        &mut self,
        atom: &Atom,
        side: Side,
        from: Buffer<'c>,
        layout: SharedLayout,
        at: Index,
        name: &'static str,
    ) -> Value<'c> {
        let (b, operands) = (self.b, [from.value, self.item(from, at)]);
        let mut load = b.op("gpu.subgroup_mma_load_matrix").operands(&operands);
        if (layout.along == COLUMN) != (side == Side::A) {
            load = load.attr("transpose", b.unit());
        }
        let ty =
            Ty::Matrix(layout.element, if side == Side::A { "AOp" } else { "BOp" }, atom.shape.m);
        let fragment = load.attr("leadDimension", b.index_attr(layout.pitch())).value(ty);
        self.name_value(fragment, name);
        fragment
    }

    pub fn store_opaque(
        &mut self,
        fragment: Value<'c>,
        to: Buffer<'c>,
        layout: SharedLayout,
        at: Index,
    ) {
        let operands = [fragment, to.value, self.item(to, at)];
        let store = self.b.op("gpu.subgroup_mma_store_matrix").operands(&operands);
        store.attr("leadDimension", self.b.index_attr(layout.pitch())).finish();
    }

    /// One instruction: `c += a * b`, on operands of this type.
    pub fn mma(
        &mut self,
        atom: &Atom,
        element: Element,
        a: &[Value<'c>],
        b: &[Value<'c>],
        c: &mut [Value<'c>],
    ) {
        let (builder, Shape { m, n, k }) = (self.b, atom.shape);
        let new = match (atom.family, self.accumulator_type(atom)) {
            (Family::Fma, _) => self.multiply_add(a[0], b[0], c[0], element),
            (_, None) => return self.mma_on_registers(atom, element, a, b, c),
            (Family::MmaSync, Some(ty)) => {
                let shape = builder.list(&[m, n, k].map(|side| builder.int(Element::I64, side)));
                builder
                    .op("nvgpu.mma.sync")
                    .operands(&[a[0], b[0], c[0]])
                    .attr("mmaShape", shape)
                    .value(ty)
            }
            (Family::Cooperative, Some(ty)) => {
                builder.op("gpu.subgroup_mma_compute").operands(&[a[0], b[0], c[0]]).value(ty)
            }
            // With B first, as the table's layouts have it.
            (family, Some(ty)) => {
                (builder.op(if family == Family::Mfma { "amdgpu.mfma" } else { "amdgpu.wmma" }))
                    .operands(&[b[0], a[0], c[0]])
                    .attr("m", builder.int(Element::I32, n))
                    .attr("n", builder.int(Element::I32, m))
                    .attr("k", builder.int(Element::I32, k))
                    .value(ty)
            }
        };
        c[0] = self.update(c[0], new, "acc");
    }

    fn mma_on_registers(
        &self,
        atom: &Atom,
        element: Element,
        a: &[Value<'c>],
        b: &[Value<'c>],
        c: &mut [Value<'c>],
    ) {
        let (builder, Shape { m, n, k }) = (self.b, atom.shape);
        let (ty, total) = match element {
            Element::F16 => ("#nvvm.mma_type<f16>", Element::F32),
            Element::Bf16 => ("#nvvm.mma_type<bf16>", Element::F32),
            Element::F32 => ("#nvvm.mma_type<tf32>", Element::F32),
            _ => ("#nvvm.mma_type<s8>", Element::I32),
        };
        let mut product = (builder.op("nvvm.mma.sync").operand_groups(&[a, b, c]))
            .attr("shape", builder.keyword(&format!("#nvvm.shape<m = {m}, n = {n}, k = {k}>")))
            .attr("layoutA", builder.keyword("#nvvm.mma_layout<row>"))
            .attr("layoutB", builder.keyword("#nvvm.mma_layout<col>"))
            .attr("multiplicandAPtxType", builder.keyword(ty))
            .attr("multiplicandBPtxType", builder.keyword(ty));
        if total == Element::I32 {
            product = product
                .attr("intOverflowBehavior", builder.keyword("#nvvm.mma_int_overflow<wrapped>"));
        }
        let product = product.value(Ty::Struct(total, c.len() as _));
        for (i, sum) in (0..).zip(c) {
            let field = builder.op("llvm.extractvalue").operands(&[product]);
            *sum = field.attr("position", builder.i64_array(&[i])).value(total);
        }
    }
}
