//! Elementwise operations. Their operands broadcast, and an integer wraps at its own width.

use super::bounds::of_result;
use super::number::Operation;
use super::{Number, Tensor};
use crate::builder::{Builder, Value};
use crate::error::Result;
use crate::graph::scalar::ElementExt;
use crate::runtime::ElementType::{self, F32, I1, I4, I8, I16, I32, Ui8, Ui16};

pub type Unary = fn(&Builder, Value) -> Result<Value>;
pub type Binary = fn(&Builder, Value, Value) -> Result<Value>;

/// A tensor, or a number to be taken in the type of the other operand.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Tensor<'a>) -> Result<Tensor<'a>>;
}

impl<'a> Operand<'a> for Tensor<'a> {
    fn beside(self, _: Tensor<'a>) -> Result<Tensor<'a>> {
        Ok(self)
    }
}

impl<'a, T: Into<Number> + Copy> Operand<'a> for T {
    fn beside(self, other: Tensor<'a>) -> Result<Tensor<'a>> {
        match self.into() {
            number if number.cast(other.element()).is_some() => {
                other.w.scalar(other.element(), number)
            }
            // A dynamic size, as a type that it cannot be followed in.
            number => other.w.scalar(ElementType::I64, number)?.cast(other.element()),
        }
    }
}

/// Each row is: the method, the operation on known numbers, the builder's method.
macro_rules! binary {
    ($($name:ident: $operation:ident, $build:expr;)*) => {$(
        pub fn $name(self, other: impl Operand<'a>) -> Result<Self> {
            self.binary(other, Some(Operation::$operation), $build)
        }
    )*};
}

macro_rules! unary {
    ($($name:ident),*) => {$(
        pub fn $name(self) -> Result<Self> {
            self.unary(Builder::$name)
        }
    )*};
}

impl<'a> Tensor<'a> {
    binary! {
        add: Add, Builder::add;
        sub: Sub, Builder::sub;
        mul: Mul, Builder::mul;
        div: Div, |b, x, y| if b.element(x)?.is_float() { b.div(x, y) } else { b.intdiv(x, y) };
        min: Min, Builder::minimum;
        max: Max, Builder::maximum;
        equal: Equal, Builder::equal;
        greater: Greater, Builder::greater;
        greater_equal: GreaterEqual, Builder::greater_equal;
    }

    unary!(exp, expm1, log, log1p, rsqrt, tanh, sigmoid, erf);

    pub fn sqrt(self) -> Result<Self> {
        self.real(f64::sqrt, Builder::sqrt)
    }

    pub fn round_even(self) -> Result<Self> {
        self.real(f64::round_ties_even, Builder::round_even)
    }

    pub fn reciprocal(self) -> Result<Self> {
        self.real(f64::recip, Builder::reciprocal)
    }

    /// Of floats.
    pub fn pow(self, exponent: Self) -> Result<Self> {
        let fold = |a: Number, b: Number| Some(a.as_real()?.powf(b.as_real()?).into());
        self.pair(exponent, self.element(), fold, Builder::pow)
    }

    pub fn less(self, other: impl Operand<'a>) -> Result<Self> {
        other.beside(self)?.greater(self)
    }

    pub fn less_equal(self, other: impl Operand<'a>) -> Result<Self> {
        other.beside(self)?.greater_equal(self)
    }

    pub fn clamp(self, least: impl Operand<'a>, most: impl Operand<'a>) -> Result<Self> {
        self.max(least)?.min(most)
    }

    pub fn and(self, other: Self) -> Result<Self> {
        self.logical(other, |a, b| a.with(Operation::Min, b), Builder::logical_and)
    }

    pub fn or(self, other: Self) -> Result<Self> {
        self.logical(other, |a, b| a.with(Operation::Max, b), Builder::logical_or)
    }

    pub fn xor(self, other: Self) -> Result<Self> {
        let differ = |a: Number, b| {
            a.with(Operation::Max, b)?.with(Operation::Sub, a.with(Operation::Min, b)?)
        };
        self.logical(other, differ, Builder::logical_xor)
    }

    pub fn not(self) -> Result<Self> {
        ensure!(self.element() == I1, "it takes booleans, not {}", self.element());
        self.each(I1, |x| Number::from(1).with(Operation::Sub, x), Builder::logical_not)
    }

    pub fn is_nan(self) -> Result<Self> {
        self.equal(self)?.not()
    }

    pub fn neg(self) -> Result<Self> {
        match self.is_float() {
            true => self.each(self.element(), |x| Some((-x.as_real()?).into()), Builder::negate),
            false => 0.beside(self)?.sub(self),
        }
    }

    pub fn abs(self) -> Result<Self> {
        match self.element() {
            Ui8 | Ui16 => Ok(self),
            _ if self.is_float() => self.real(f64::abs, Builder::abs),
            _ => self.max(self.neg()?),
        }
    }

    pub fn floor(self) -> Result<Self> {
        self.each(self.element(), |x| x.rounded(false), Builder::floor)
    }

    pub fn ceil(self) -> Result<Self> {
        self.each(self.element(), |x| x.rounded(true), Builder::ceil)
    }

    /// The remainder of integers, with the sign of `by`.
    pub fn modulo(self, by: impl Operand<'a>) -> Result<Self> {
        let by = by.beside(self)?;
        if let Some([Number::Whole(size)]) = by.numbers().as_deref()
            && let Some(numbers) =
                self.numbers().filter(|_| size.is_at_least(1) && by.rank() <= self.rank())
            && let Some(rests) = numbers
                .iter()
                .map(|it| it.as_size().filter(|it| !it.is_fixed()))
                .collect::<Option<Vec<_>>>()
        {
            let rests = rests.into_iter().map(|it| it.modulo(*size).into()).collect();
            return self.w.known(self.element(), self.shape(), rests);
        }
        let rest = self.sub(self.div(by)?.mul(by)?)?;
        let differs =
            rest.less(0)?.and(by.greater(0)?)?.or(rest.greater(0)?.and(by.less(0)?)?)?;
        differs.select(rest.add(by)?, rest)
    }

    /// Of a condition. At least one side is a tensor.
    pub fn select(self, then: Self, otherwise: impl Operand<'a>) -> Result<Self> {
        let (w, otherwise) = (self.w, otherwise.beside(then)?);
        ensure!(self.element() == I1, "its condition is {}", self.element());
        ensure!(then.element() == otherwise.element(), "its operands differ in type");
        let shape = w.broadcast_shape(&[self.shape(), then.shape(), otherwise.shape()])?;
        let [test, then, otherwise] =
            [self.aligned(&shape)?, then.aligned(&shape)?, otherwise.aligned(&shape)?];
        let number = |at: &[i64]| match test.at(at)?.as_size()? {
            holds if holds.is_fixed() => if holds == 0 { otherwise } else { then }.at(at),
            holds => {
                let (a, b) = (then.at(at)?.as_size()?, otherwise.at(at)?.as_size()?);
                [a, b]
                    .iter()
                    .all(|it| it.magnitude().1 < 1 << 31)
                    .then(|| (b + (a - b) * holds).into())
            }
        };
        w.derived(then.element(), shape, number, || {
            w.b.select(test.value()?, then.value()?, otherwise.value()?)
        })
    }

    /// As ONNX's: a float that becomes an integer loses its fraction.
    pub fn cast(self, to: ElementType) -> Result<Self> {
        if self.element() == to {
            return Ok(self);
        }
        let is_whole = to != I1 && !to.is_float() && to.minifloat().is_none();
        let from =
            if is_whole && self.element().minifloat().is_some() { self.cast(F32)? } else { self };
        let made = from.w.derived(
            to,
            from.shape(),
            |at| from.at(at),
            || {
                let (b, x) = (&from.w.b, from.value()?);
                b.cast(if is_whole && from.is_float() { b.trunc(x)? } else { x }, to)
            },
        );
        Ok(made?.within(from.bounds()))
    }

    /// In the type to compute in: f32 or i32 for all that are narrower.
    pub fn wide(self) -> Result<Self> {
        match self.element() {
            I1 | I4 | I8 | I16 | Ui8 | Ui16 => self.cast(I32),
            element if element.bytes() < 4 => self.cast(F32),
            _ => Ok(self),
        }
    }

    /// Fails the call unless all of it is true.
    pub fn assert(self, otherwise: &str) -> Result<()> {
        let holds = |it: &Number| it.as_size().is_some_and(|it| it == 1);
        match self.numbers() {
            Some(numbers) if numbers.iter().all(holds) => Ok(()),
            // This is checked before the call.
            Some(numbers)
                if numbers.iter().all(|it| it.as_size().is_some_and(|it| !it.is_fixed())) =>
            {
                let mut sizes = numbers.into_iter().filter_map(Number::as_size);
                sizes.try_for_each(|it| self.w.same(it, 1.into(), otherwise).map(drop))
            }
            _ => self.w.b.assert(self.value()?, otherwise),
        }
    }

    pub fn unary(self, build: Unary) -> Result<Self> {
        self.mapped(self.element(), build)
    }

    /// Narrow integers are widened for `build`, and its result is narrowed again.
    pub fn binary(
        self,
        other: impl Operand<'a>,
        operation: Option<Operation>,
        build: Binary,
    ) -> Result<Self> {
        let (other, element) = (other.beside(self)?, self.element());
        ensure!(element == other.element(), "its operands are {element} and {}", other.element());
        let compares = matches!(
            operation,
            Some(Operation::Equal | Operation::Greater | Operation::GreaterEqual)
        );
        let [x, y] = if self.is_float() { [self, other] } else { [self.wide()?, other.wide()?] };
        let result = if compares { I1 } else { x.element() };
        let bounds = || of_result(operation?, x.bounds()?, y.bounds()?);
        x.pair(y, result, |a, b| a.with(operation?, b), build)?.within(bounds()).cast(if compares {
            I1
        } else {
            element
        })
    }

    fn logical(
        self,
        other: Self,
        fold: fn(Number, Number) -> Option<Number>,
        build: Binary,
    ) -> Result<Self> {
        ensure!([self.element(), other.element()] == [I1; 2], "it takes booleans");
        self.pair(other, I1, fold, build)
    }

    fn pair(
        self,
        other: Self,
        element: ElementType,
        fold: impl Fn(Number, Number) -> Option<Number>,
        build: Binary,
    ) -> Result<Self> {
        let (w, shape) = (self.w, self.w.broadcast_shape(&[self.shape(), other.shape()])?);
        let (x, y) = (self.aligned(&shape)?, other.aligned(&shape)?);
        w.derived(
            element,
            shape,
            |at| fold(x.at(at)?, y.at(at)?),
            || build(&w.b, x.value()?, y.value()?),
        )
    }

    /// A function of floats that exporters apply to sizes too.
    fn real(self, fold: fn(f64) -> f64, build: Unary) -> Result<Self> {
        let number = |x| if let Number::Real(x) = x { Some(fold(x).into()) } else { None };
        self.each(self.element(), number, build)
    }

    fn each(
        self,
        element: ElementType,
        fold: impl Fn(Number) -> Option<Number>,
        build: Unary,
    ) -> Result<Self> {
        self.w.derived(
            element,
            self.shape(),
            |at| fold(self.at(at)?),
            || build(&self.w.b, self.value()?),
        )
    }
}
