//! The kernel layer: how each family of atoms is spelled in MLIR, and how its fragments are held.
//!
//! Source calls a helper for a whole block. For PTX `mma.sync` is on single registers, as LLVM takes it;
//! MLIR 22 could not lower nvgpu's for bf16.

use super::kernel::Kernel;
use super::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ElementExt, Scalar, ScalarOp};
use crate::layout::COLUMN;
use crate::layout::atom::{Atom, Family, Shape, Side};
use crate::layout::shared::SharedLayout;
use crate::mlir::{Ty, Value};

/// How many elements fill a register.
pub fn word(element: Element) -> i64 {
    4 / element.bytes() as i64
}

fn opaque_sums(atom: &Atom) -> Ty {
    Ty::Matrix(Element::F32, "COp", [atom.shape.m, atom.shape.n])
}

impl<'c> Kernel<'_, 'c> {
    /// The product that one call of [`Kernel::mma`] makes.
    pub fn mma_shape(&self, atom: &Atom) -> Shape {
        if self.machine.keeps_loops && !atom.is_scalar() { atom.block } else { atom.shape }
    }

    pub fn opaque_zeros(&mut self, atom: &Atom) -> Value<'c> {
        let zero = self.scalar(Scalar::number(Element::F32, 0));
        self.b.op("gpu.subgroup_mma_constant_matrix").operands(&[zero]).value(opaque_sums(atom))
    }

    /// A register of an operand, from its `lanes`. They are rounded if their type is not yet the operand's.
    pub fn pack(
        &mut self,
        atom: &Atom,
        lanes: &[Value<'c>],
        [from, to]: [Element; 2],
    ) -> Value<'c> {
        let rounded = |value: Value<'c>, ty: Ty| {
            if from == to { value } else { self.b.apply(ScalarOp::TruncF, &[value], ty) }
        };
        match atom.family {
            _ if !atom.takes_words() => rounded(lanes[0], to.into()),
            _ if self.machine.keeps_loops => {
                self.call_for(&format!("pack_{to}"), lanes, Element::I32)
            }
            _ => {
                let ty = Ty::Vector(vec![word(to)], to);
                self.as_register(rounded(self.vector(lanes, from), ty), to)
            }
        }
    }

    /// A register of an operand, as the `atom` takes it.
    pub fn as_operand(&self, atom: &Atom, word: Value<'c>) -> Value<'c> {
        if atom.family == Family::Wgmma { self.as_bits(word) } else { word }
    }

    /// A word as inline PTX takes it.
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

    /// Four words. This lane names the line `at` a position.
    pub fn ldmatrix(&mut self, from: Buffer<'c>, at: Index, transposes: bool) -> Vec<Value<'c>> {
        let (b, element, operands) = (self.b, from.ty.element, [from.value, self.item(from, at)]);
        if self.machine.keeps_loops {
            let name = if transposes { "load_matrices_transposed" } else { "load_matrices" };
            let all = self.call_for(name, &operands, Ty::lanes(Element::I32, 4));
            return (0..4).map(|i| self.extract(all, &[i], Element::I32)).collect();
        }
        let all = (b.op("nvgpu.ldmatrix").operands(&operands))
            .attr("transpose", b.int(Element::I1, transposes.into()))
            .attr("numTiles", b.int(Element::I32, 4))
            .value(Ty::Vector(vec![4, word(element)], element));
        let register = |i: i64| self.extract(all, &[i], Ty::Vector(vec![word(element)], element));
        (0..4).map(|i| self.as_register(register(i), element)).collect()
    }

    /// The fragment whose corner is `at` a position.
    pub fn load_opaque(
        &mut self,
        atom: &Atom,
        side: Side,
        from: Buffer<'c>,
        layout: SharedLayout,
        at: Index,
    ) -> Value<'c> {
        let (b, operands) = (self.b, [from.value, self.item(from, at)]);
        let mut load = b.op("gpu.subgroup_mma_load_matrix").operands(&operands);
        if (layout.along == COLUMN) != (side == Side::A) {
            load = load.attr("transpose", b.unit());
        }
        let Shape { m, n, k } = atom.shape;
        let (role, shape) = if side == Side::A { ("AOp", [m, k]) } else { ("BOp", [k, n]) };
        let ty = Ty::Matrix(layout.element, role, shape);
        load.attr("leadDimension", b.index_attr(layout.pitch())).value(ty)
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

    /// `c += a * b`, on operands of this type.
    pub fn mma(
        &mut self,
        atom: &Atom,
        element: Element,
        a: &[Value<'c>],
        b: &[Value<'c>],
        c: &mut [Value<'c>],
    ) {
        match atom.family {
            Family::Fma => c[0] = self.multiply_add(a[0], b[0], c[0], element),
            Family::Cooperative => {
                let product = self.b.op("gpu.subgroup_mma_compute").operands(&[a[0], b[0], c[0]]);
                c[0] = product.value(opaque_sums(atom));
            }
            _ if self.machine.keeps_loops => {
                let own = if atom.takes_words() { Element::I32 } else { element };
                let total = if element.is_float() { Element::F32 } else { Element::I32 };
                let operands = [self.vector(a, own), self.vector(b, own), self.vector(c, total)];
                let ty = Ty::lanes(total, c.len() as i64);
                let sums = self.call_for(&format!("{}_{element}", atom.name), &operands, ty);
                (0..).zip(c).for_each(|(lane, sum)| *sum = self.extract(sums, &[lane], total));
            }
            _ => self.mma_on_registers(atom, element, a, b, c),
        }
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
