//! Arithmetic outside any `linalg` operation: it steers SCF, and works out sizes. A scalar is a
//! tensor of rank 0, and an `index` is an i64.

use super::{Lowering, Rule, arithmetic, symbolic, widen};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, ElementExt, Scalar, ScalarOp};
use crate::graph::size::{Ratio, Size};
use crate::graph::weights::LITERAL_LIMIT;
use crate::graph::{Definition, TensorId};
use crate::mlir::{Value, declared};

pub fn rule(name: &str) -> Option<Rule> {
    arithmetic::handles(name).then_some(compute as Rule)
}

fn compute(l: &mut Lowering) -> Result<TensorId> {
    let ratio = l.ratio_of_result();
    if let Some(ratio) =
        ratio.filter(|_| l.op.is("arith.fptosi") && l.result_element().ok() == Some(Element::I64))
    {
        return l.of_size(ratio.whole());
    }
    let id = result(l, 0)?;
    l.ratios.extend(ratio.map(|ratio| (id, ratio)));
    Ok(id)
}

/// The operation's result of this number.
pub fn result(l: &mut Lowering, number: usize) -> Result<TensorId> {
    let (mut shape, element) =
        (Vec::new(), declared(l.op.results()[number].ty())?.element.signless());
    // Only the condition of a select may be a scalar among tensors, and nothing broadcasts.
    for own in l.inputs.iter().map(|&id| l.shape(id)).collect::<Vec<_>>() {
        shape = if shape.is_empty() {
            own
        } else {
            l.same_shape(&shape, &own, "its operands differ in shape")?
        };
    }
    let known: Option<Vec<Index>> = l.inputs.iter().map(|&id| Some(l.size(id)?.into())).collect();
    let size = known
        .filter(|_| l.op.results().len() == 1)
        .and_then(|known| symbolic::apply(l.op, &known)?.as_size());
    let is_large = l.session.machine.expects_large_tensors;
    if let Some(size) = size.filter(|_| is_large && element == Element::I32) {
        l.demand(-size + i64::from(i32::MAX), "a size does not fit its 32 bits")?;
    }
    let count_bits = if is_large { 40 } else { 31 };
    let is_exact = |id: &TensorId| {
        !l.wrapping.contains(id)
            && l.size(*id)
                .is_some_and(|size| size.is_fixed() || !symbolic::may_wrap(size, count_bits))
    };
    if let Some(size) = size.filter(|_| l.inputs.iter().all(is_exact)) {
        return l.of_size(size);
    }
    let id = l.try_nest(&shape, Operation::Map, |l, b, at| {
        let mut load = |&id: &TensorId| {
            let value = l.broadcast(b, id, at);
            widen(b, value)
        };
        let x: Vec<TermId> = l.inputs.iter().map(&mut load).collect();
        let value = arithmetic::apply(b, l.op, &x, number)?;
        Ok(b.convert(value, element))
    })?;
    // It still serves as a dimension, since no tensor is big enough for its sizes to wrap.
    if let Some(size) = size {
        l.sizes.insert(id, vec![size]);
        l.wrapping.insert(id);
    }
    Ok(id)
}

/// A size as an i64. Only its factors pass through the kernel's 32-bit parameters.
pub fn exact(b: &mut Body, size: Size) -> TermId {
    let mut sum = b.number(Element::I64, 0);
    for (factors, scale) in size.terms() {
        let mut product = b.number(Element::I64, scale);
        for factor in factors {
            let factor = b.size(factor.into(), Element::I64);
            product = b.apply(ScalarOp::MulI, &[factor, product]);
        }
        sum = b.apply(ScalarOp::AddI, &[product, sum]);
    }
    sum
}

impl Lowering<'_, '_> {
    /// A float that an exporter makes of a dynamic size, on the way to another size.
    fn ratio_of_result(&self) -> Option<Ratio> {
        let is_wide = |value: Value| declared(value.ty()).is_ok_and(|ty| ty.element.bytes() >= 4);
        let is_scalar = self.inputs.iter().all(|&id| self.shape(id).is_empty());
        (is_scalar && self.op.results().into_iter().all(is_wide)).then_some(())?;
        let operand = |number: usize| {
            let (id, mut body) = (self.inputs[number], Body::default());
            let term = self.load(&mut body, id, &[]);
            let constant = body.as_constant(term).filter(|it| it.element.is_float());
            self.ratios.get(&id).copied().or_else(|| Ratio::of_real(constant?.as_float()))
        };
        match self.op.name().as_str() {
            "arith.sitofp" => self.size(self.inputs[0]).map(Ratio::from),
            "arith.extf" | "arith.truncf" | "arith.fptosi" => operand(0),
            "arith.addf" => operand(0)?.plus(operand(1)?),
            "arith.subf" => operand(0)?.minus(operand(1)?),
            "arith.mulf" => operand(0)?.times(operand(1)?),
            "arith.divf" => operand(0)?.over(operand(1)?),
            "math.floor" => Some(operand(0)?.floor().into()),
            "math.ceil" => Some(operand(0)?.ceil().into()),
            _ => None,
        }
    }

    /// The elements of a few integers that depend on shapes at most.
    pub(super) fn sizes_in(&self, id: TensorId) -> Option<Vec<Size>> {
        let ty = &self.tensors()[id].ty;
        let count = ty.count().as_fixed().filter(|_| !ty.element.is_float())? as usize;
        let size = |value: Scalar| Size::Fixed(value.as_int());
        self.sizes.get(&id).cloned().or_else(|| match &self.tensors()[id].definition {
            _ if count > LITERAL_LIMIT as usize => None,
            Definition::Literal(data) => {
                Some((0..count).map(|i| size(Scalar::read(ty.element, data, i))).collect())
            }
            Definition::Nest(nest) => Some(vec![size(nest.as_splat()?); count]),
            _ => None,
        })
    }

    /// Likewise for a tensor of one element.
    pub(super) fn size(&self, id: TensorId) -> Option<Size> {
        self.sizes_in(id).filter(|sizes| sizes.len() == 1)?.pop()
    }

    pub(super) fn needed_size(&self, id: TensorId) -> Result<Size> {
        self.size(id).ok_or_else(|| self.depends_on_data())
    }

    pub(super) fn depends_on_data(&self) -> Error {
        Error::unsupported(format!(
            "'{}' with a size that is not plain arithmetic on dimensions",
            self.op.name()
        ))
    }

    /// A size as the current operation's scalar result.
    pub(super) fn of_size(&mut self, size: Size) -> Result<TensorId> {
        let element = self.result_element()?;
        let id = self.map(&[], |_, b, _| {
            let value = exact(b, size);
            b.convert(value, element)
        })?;
        self.sizes.insert(id, vec![size]);
        Ok(id)
    }
}
