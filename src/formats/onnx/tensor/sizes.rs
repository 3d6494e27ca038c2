//! Symbolic sizes as the builder's shapes, and the sizes that operands must agree on.

use std::collections::HashMap;

use super::{Number, Tensor, Writer};
use crate::builder::{Shape, Value};
use crate::error::{Error, Result};
use crate::graph::size::{Factor, Operator, Ratio, Size};
use crate::runtime::ElementType::{self, I64};

#[derive(Clone, Default)]
pub struct Sizes {
    /// A tensor and an axis that have a dynamic size. The compiler then sees that it is the same.
    holders: HashMap<Size, (Value, usize)>,
    shapes: HashMap<Vec<Size>, Shape>,
    /// For the length of a slice, what it is unless the tensor ends first.
    unclamped: HashMap<Size, Size>,
}

impl Sizes {
    pub fn note(&mut self, value: Value, shape: &[Size]) {
        for (axis, size) in shape.iter().enumerate().filter(|it| !it.1.is_fixed()) {
            self.holders.entry(*size).or_insert((value, axis));
        }
    }
}

impl Writer {
    /// Calls `build` in a region, whose values cannot be used after it.
    pub fn in_region<T>(&self, build: impl FnOnce() -> T) -> T {
        let outer = self.sizes.borrow().clone();
        let outcome = build();
        self.sizes.replace(outer);
        outcome
    }

    pub fn shape(&self, sizes: &[Size]) -> Result<Shape> {
        if let Some(&shape) = self.sizes.borrow().shapes.get(sizes) {
            return Ok(shape);
        }
        let plain = sizes.iter().map(|size| u64::try_from(size.as_fixed()?).ok());
        let shape = match (plain.collect::<Option<Vec<u64>>>(), sizes) {
            (Some(plain), _) => self.b.const_shape(&plain)?,
            (None, &[size]) => self.polynomial(size)?,
            _ => {
                let parts: Result<Vec<Shape>> = sizes.iter().map(|&it| self.shape(&[it])).collect();
                self.b.concat_shape(&parts?)?
            }
        };
        self.sizes.borrow_mut().shapes.insert(sizes.to_vec(), shape);
        Ok(shape)
    }

    fn polynomial(&self, size: Size) -> Result<Shape> {
        let (b, holder) = (&self.b, self.sizes.borrow().holders.get(&size).copied());
        if let Some((value, axis)) = holder {
            return b.dim(value, axis);
        }
        if let Some(factor) = size.as_factor() {
            return self.factor(factor.measured().unwrap_or(factor));
        }
        let mut sum = self.shape(&[Size::Fixed(0)])?;
        for (factors, scale) in size.terms() {
            let mut product = self.shape(&[Size::Fixed(scale.saturating_abs())])?;
            for factor in factors {
                product = b.mul_shape(product, self.shape(&[factor.into()])?)?;
            }
            sum = if scale < 0 { b.sub_shape(sum, product) } else { b.add_shape(sum, product) }?;
        }
        Ok(sum)
    }

    fn factor(&self, factor: Factor) -> Result<Shape> {
        let Factor::Apply(operator, x, y) = factor else {
            return Err(Error::internal("a dimension belongs to no argument"));
        };
        let (b, x, y) = (&self.b, x.length(), y.length());
        let of = |size: Size| self.shape(&[size]);
        match operator {
            Operator::Min => b.min_shape(of(x)?, of(y)?),
            Operator::Max => b.max_shape(of(x)?, of(y)?),
            Operator::FloorDiv if x.is_at_least(0) => b.div_floor_shape(of(x)?, of(y)?),
            // TOSA divides nothing negative.
            Operator::FloorDiv => {
                let above = b.div_floor_shape(of(x.max(0))?, of(y)?)?;
                b.sub_shape(above, b.div_ceil_shape(of((-x).max(0))?, of(y)?)?)
            }
            Operator::Broadcast => of(x.max(y) * x.min(y).min(1)),
            Operator::Extent => of(x),
            _ => Err(Error::internal(format!("no size is made by {operator:?}"))),
        }
    }

    /// Of rank 0.
    pub(super) fn number_value(&self, element: ElementType, number: Number) -> Result<Value> {
        let b = &self.b;
        let positive = |size: Size| b.size(b.full(self.shape(&[size])?, b.scalar(false))?, 0);
        match number {
            Number::Whole(size) | Number::Ratio(Ratio { size, by: 1 }) if !size.is_fixed() => {
                let whole = match size.is_at_least(0) {
                    true => positive(size)?,
                    false => b.sub(positive(size.max(0))?, positive((-size).max(0))?)?,
                };
                b.cast(whole, element)
            }
            Number::Ratio(Ratio { size, by }) => {
                let whole = b.cast(self.number_value(I64, size.into())?, element)?;
                b.div(whole, self.scalar(element, by)?.value()?)
            }
            constant => self.scalar(element, constant)?.value(),
        }
    }

    pub fn note_unclamped(&self, length: Size, unclamped: Size) {
        if length != unclamped && !length.is_fixed() {
            self.sizes.borrow_mut().unclamped.insert(length, unclamped);
        }
    }

    /// Demands that two sizes are equal, and gives the simpler.
    pub fn same(&self, a: Size, b: Size, otherwise: &str) -> Result<Size> {
        if !a.is_same_as(b) {
            ensure!(!a.is_fixed() || !b.is_fixed(), "{otherwise}: {a:?} and {b:?}");
            self.b.assert_same_size(self.shape(&[a])?, self.shape(&[b])?, otherwise)?;
        }
        Ok(if b.complexity() < a.complexity() { b } else { a })
    }

    /// The shape that these broadcast to, as in NumPy.
    pub fn broadcast_shape(&self, shapes: &[Vec<Size>]) -> Result<Vec<Size>> {
        let mut whole = vec![Size::Fixed(1); shapes.iter().map(Vec::len).max().unwrap_or(0)];
        for shape in shapes {
            for (whole, &own) in whole.iter_mut().rev().zip(shape.iter().rev()) {
                let Some(size) = self.broadcast_size(*whole, own) else {
                    return Err(Error::invalid(format!("the shapes {shapes:?} do not broadcast")));
                };
                *whole = size;
            }
        }
        Ok(whole)
    }

    fn broadcast_size(&self, a: Size, b: Size) -> Option<Size> {
        Some(match (a, b) {
            (Size::Fixed(1), size) | (size, Size::Fixed(1)) => size,
            _ if a.is_same_as(b) => a,
            (Size::Fixed(_), Size::Fixed(_)) => return None,
            (fixed @ Size::Fixed(_), _) | (_, fixed @ Size::Fixed(_)) => fixed,
            _ if self.is_cut_to(a, b) => b,
            _ if self.is_cut_to(b, a) => a,
            _ => a.to_dimension().broadcast(b.to_dimension()).length(),
        })
    }

    /// Whether `own` is the length of a slice that was meant to have the length `wanted`, as of a table
    /// of positions. Where the two meet, the table must have been long enough.
    fn is_cut_to(&self, own: Size, wanted: Size) -> bool {
        self.sizes.borrow().unclamped.get(&own).is_some_and(|it| it.is_same_as(wanted))
    }
}

impl Tensor<'_> {
    /// With the sizes of `whole`, which it broadcasts to, wherever it must have them.
    pub(super) fn aligned(mut self, whole: &[Size]) -> Result<Self> {
        let whole = &whole[whole.len() - self.rank()..];
        for (axis, (own, &wanted)) in self.shape().into_iter().zip(whole).enumerate() {
            if !wanted.is_fixed() && self.w.is_cut_to(own, wanted) {
                self.w.same(own, wanted, "an operand is a slice of a tensor that is too short")?;
                self = self.slice(axis, 0, wanted)?;
            }
        }
        Ok(self)
    }

    /// Demands that it has a shape, and spells its own so.
    pub fn conformed(mut self, shape: &[Size], otherwise: &str) -> Result<Self> {
        ensure!(self.rank() == shape.len(), "{otherwise}: {:?} and {shape:?}", self.shape());
        for (axis, (own, &wanted)) in self.shape().into_iter().zip(shape).enumerate() {
            self.w.same(own, wanted, otherwise)?;
            self = self.slice(axis, 0, wanted)?;
        }
        Ok(self)
    }
}
