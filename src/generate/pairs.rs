//! The kernel layer: two 16-bit floats in one register, and a subgroup's vote.

use super::kernel::Kernel;
use crate::graph::scalar::{Element, Scalar, ScalarOp};
use crate::mlir::{Ty, Value};

impl<'c> Kernel<'_, 'c> {
    /// Of two values of the type `from`, rounded if that is wider.
    pub fn pair(&self, values: &[Value<'c>], [from, to]: [Element; 2]) -> Value<'c> {
        let pair = self.b.op("vector.from_elements").operands(values).value(Ty::lanes(from, 2));
        if from == to { pair } else { self.b.apply(ScalarOp::TruncF, &[pair], Ty::lanes(to, 2)) }
    }

    pub fn halves(&self, pair: Value<'c>, element: Element) -> [Value<'c>; 2] {
        [0, 1].map(|lane| self.extract(pair, &[lane], element))
    }

    pub fn apply_to_pairs(
        &self,
        op: ScalarOp,
        pairs: [Value<'c>; 2],
        element: Element,
    ) -> Value<'c> {
        self.b.apply(op, &pairs, Ty::lanes(element, 2))
    }

    /// With `otherwise` in each half whose test is false. It works on bits, or `ptxas` would keep the
    /// halves apart wherever the pair goes.
    pub fn pair_where(
        &mut self,
        tests: [Option<Value<'c>>; 2],
        pair: Value<'c>,
        otherwise: Scalar,
    ) -> Value<'c> {
        let (b, mut word, fill) = (self.b, self.as_bits(pair), self.scalar(otherwise));
        let both = self.as_bits(self.pair(&[fill; 2], [otherwise.element; 2]));
        for (shift, test) in
            [0, 16].into_iter().zip(tests).filter_map(|(shift, it)| Some((shift, it?)))
        {
            let [own, other] = [0xffff << shift, !(0xffff << shift)]
                .map(|it| self.scalar(Scalar::int(Element::I32, it)));
            let halves =
                [[both, own], [word, other]].map(|it| self.apply(ScalarOp::And, &it, Element::I32));
            let hidden = self.apply(ScalarOp::Or, &halves, Element::I32);
            word = self.apply(ScalarOp::Select, &[test, word, hidden], Element::I32);
        }
        let word =
            b.op("vector.from_elements").operands(&[word]).value(Ty::Vector(vec![1], Element::I32));
        b.op("vector.bitcast").operands(&[word]).value(Ty::lanes(otherwise.element, 2))
    }

    /// Whether `test` is true in any thread of the subgroup, all of which must be here.
    pub fn any(&mut self, test: Value<'c>) -> Value<'c> {
        if self.machine.keeps_loops {
            return self.mark_as_uniform(self.call_for("any_lane", &[test], Element::I1));
        }
        let (b, everyone) = (self.b, self.scalar(Scalar::int(Element::I32, -1)));
        (b.op("llvm.call_intrinsic").operand_groups(&[&[everyone, test], &[]]))
            .attr("intrin", b.string("llvm.nvvm.vote.any.sync"))
            .attr("op_bundle_sizes", b.i32_array(&[]))
            .value(Element::I1)
    }
}
