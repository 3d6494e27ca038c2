//! Whole numbers that are the same for all threads: polynomials in the dynamic dimensions.
//!
//! A tensor's dimension is always one product of positive factors ([`Size::extent`]), so strides
//! divide each other exactly, as fixed ones do. Simplifying is exact but not complete.
//! `empty.rs` says how that goes with tensors that are empty.

mod empty;
mod kept;
mod order;
mod polynomial;
mod ratio;
mod text;

use std::collections::BTreeSet;
use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Neg, Sub};

pub use empty::Witnesses;
use kept::{Question, remembered};
use polynomial::Polynomial;
pub use ratio::Ratio;
pub use tosac_runtime::manifest::Operator;

/// `Ord` only sorts them canonically. [`Size::is_at_most`] compares values.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Size {
    Fixed(i64),
    Dynamic(&'static [Term], kept::OnThisThread),
}

/// Sorted factors, and their coefficient.
pub type Term = (Vec<Factor>, i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    /// An argument and one of its axes. It counts as positive.
    Dimension(usize, usize),
    /// A number that the host program sets, such as a loop's count of rounds.
    Register(usize),
    /// What no polynomial says. An operator of one operand has 0 for the second.
    Apply(Operator, Size, Size),
}

impl Factor {
    fn complexity(self) -> usize {
        match self {
            Factor::Apply(Operator::Length, of, _) => of.complexity(),
            Factor::Apply(_, a, b) => 1 + a.complexity() + b.complexity(),
            _ => 1,
        }
    }
}

impl Size {
    fn from_terms(terms: impl IntoIterator<Item = Term>) -> Size {
        let Polynomial(terms) = Polynomial::new(terms);
        if terms.iter().all(|(factors, _)| factors.is_empty()) {
            return Size::Fixed(terms.first().map_or(0, |term| term.1));
        }
        kept::dynamic(terms)
    }

    pub fn terms(self) -> Vec<Term> {
        match self {
            Size::Fixed(0) => Vec::new(),
            Size::Fixed(value) => vec![(Vec::new(), value)],
            Size::Dynamic(terms, _) => terms.to_vec(),
        }
    }

    pub fn as_fixed(self) -> Option<i64> {
        if let Size::Fixed(value) = self { Some(value) } else { None }
    }

    pub fn is_fixed(self) -> bool {
        self.as_fixed().is_some()
    }

    /// The value of a size that cannot be dynamic, such as a constant's.
    pub fn fixed(self) -> i64 {
        self.as_fixed().expect("this size is never dynamic")
    }

    pub fn as_factor(self) -> Option<Factor> {
        match self {
            Size::Dynamic([(factors, 1)], _) if factors.len() == 1 => Some(factors[0]),
            _ => None,
        }
    }

    /// The term that has no factor.
    pub fn constant_part(self) -> i64 {
        match self {
            Size::Fixed(value) => value,
            Size::Dynamic(terms, _) => terms.iter().find(|t| t.0.is_empty()).map_or(0, |t| t.1),
        }
    }

    pub fn factors(self) -> impl Iterator<Item = Factor> {
        let terms = if let Size::Dynamic(terms, _) = self { terms } else { &[] };
        terms.iter().flat_map(|(factors, _)| factors).copied()
    }

    /// The dimensions and registers in it.
    pub fn leaves(self) -> BTreeSet<Factor> {
        let leaves = |factor| match factor {
            Factor::Apply(_, a, b) => &a.leaves() | &b.leaves(),
            leaf => BTreeSet::from([leaf]),
        };
        self.factors().flat_map(leaves).collect()
    }

    /// How many factors it takes to write this down.
    pub fn complexity(self) -> usize {
        self.factors().map(Factor::complexity).sum()
    }

    /// With the factors for which `value` gives a size replaced, at any depth.
    pub fn substitute(self, value: &impl Fn(Factor) -> Option<Size>) -> Size {
        if self.is_fixed() {
            return self;
        }
        let changed = Polynomial::from(self).map_factors(|factor| match (value(factor), factor) {
            (Some(size), _) => size.into(),
            (None, Factor::Apply(operator, a, b)) => {
                let operands = [a, b].map(|operand| operand.substitute(value));
                if operands == [a, b] {
                    factor.into()
                } else {
                    Size::apply(operator, &operands).into()
                }
            }
            (None, leaf) => leaf.into(),
        });
        Size::from_terms(changed.0)
    }

    /// The same number with no extent in it, in which more terms cancel.
    pub fn plain(self) -> Size {
        self.substitute(&|factor| match factor {
            Factor::Apply(Operator::Extent, of, _) => Some(of.plain()),
            _ => None,
        })
    }

    fn is_product(self) -> bool {
        self.terms().len() <= 1 && self.factors().all(Factor::counts_as_positive)
    }

    /// The same number as a product of factors that count as positive. The caller must have made
    /// sure that it is, wherever it is used.
    pub fn extent(self) -> Size {
        let plain = if self.is_product() { self } else { self.plain() };
        if plain.is_product() {
            return plain;
        }
        let (mut common, scale) = plain.gcd(0).terms().remove(0);
        common.retain(|factor| matches!(factor, Factor::Dimension(..)));
        let common = Size::from_terms([(common, scale)]);
        common * Factor::Apply(Operator::Extent, plain.split(common).0, Size::Fixed(0))
    }

    fn apply(operator: Operator, operands: &[Size]) -> Size {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match operator {
            Operator::Add => operands.iter().sum(),
            Operator::Multiply => operands.iter().product(),
            Operator::Negate => -a,
            Operator::FloorDiv => a.floor_div(b),
            Operator::Min => a.min(b),
            Operator::Max => a.max(b),
            Operator::Extent => a.extent(),
            Operator::Broadcast => a.broadcast(b),
            Operator::Length => a.length(),
            _ => {
                let value = a.as_fixed().and_then(|a| operator.evaluate(&[a.into()]));
                let value = value.and_then(|value| i64::try_from(value).ok());
                value.map_or_else(|| Factor::Apply(operator, a, Size::Fixed(0)).into(), Size::Fixed)
            }
        }
    }

    /// The size that two dimensions broadcast to. The caller must have made sure that they do.
    pub fn broadcast(self, other: Size) -> Size {
        let mut sizes = &self.broadcast_from() | &other.broadcast_from();
        sizes.remove(&Size::Fixed(1));
        let join = |a, b| Factor::Apply(Operator::Broadcast, a, b).into();
        let decides = sizes.iter().copied().find(|size| size.is_never_1());
        decides.or_else(|| sizes.into_iter().reduce(join)).unwrap_or(Size::Fixed(1))
    }

    /// Of a tensor's dimension.
    pub fn is_never_1(self) -> bool {
        self == 0 || self.is_at_least(2)
    }

    /// The sizes that it is the broadcast of, or else itself.
    pub fn broadcast_from(self) -> BTreeSet<Size> {
        match self.as_factor() {
            Some(Factor::Apply(Operator::Broadcast, a, b)) => {
                &a.broadcast_from() | &b.broadcast_from()
            }
            _ => BTreeSet::from([self]),
        }
    }

    pub fn is_multiple_of(self, other: Size) -> bool {
        self.divided(other).is_some()
            || (!other.is_fixed() && other.broadcast_from().is_subset(&self.broadcast_from()))
    }

    pub fn exp2(self) -> Size {
        Size::apply(Operator::Exp2, &[self])
    }

    pub fn log2_floor(self) -> Size {
        Size::apply(Operator::Log2, &[self])
    }

    pub fn log2_ceil(self) -> Size {
        (self * 2 - 1).log2_floor()
    }

    /// A product of positive factors that divides both; the greatest, if both are such products.
    pub fn gcd(self, other: impl Into<Size>) -> Size {
        let other = other.into();
        if let (Size::Fixed(a), Size::Fixed(b)) = (self, other) {
            return Size::Fixed(gcd(a, b));
        }
        remembered(Question::Gcd, [self, other], || self.common_factor(other))
    }

    fn common_factor(self, other: Size) -> Size {
        let mut terms = [self.terms(), other.terms()].concat();
        let scale = terms.iter().fold(0, |common, term| gcd(common, term.1));
        let mut common = Vec::new();
        for factor in terms[0].0.clone().into_iter().filter(|factor| factor.range().0 >= 1) {
            if terms.iter().all(|(factors, _)| factors.contains(&factor)) {
                common.push(factor);
                for (factors, _) in &mut terms {
                    *factors = without(factors, &[factor]).expect("it is among them");
                }
            }
        }
        Size::from_terms([(common, scale)])
    }

    /// The greatest divisor of `width` that is seen to divide this.
    pub fn alignment(self, width: i64) -> i64 {
        self.gcd(width).fixed()
    }

    /// `(whole, rest)` with `self == whole * by + rest`, and no multiple of `by` left in `rest`.
    pub fn split(self, by: Size) -> (Size, Size) {
        let (divisor, scale) = match (self, by) {
            (Size::Fixed(a), Size::Fixed(by @ 1..)) => {
                return (a.div_euclid(by).into(), a.rem_euclid(by).into());
            }
            (_, Size::Fixed(scale @ 1..)) => (&[][..], scale),
            (_, Size::Dynamic([(factors, scale @ 1..)], _)) => (&factors[..], *scale),
            _ => return (Size::Fixed(0), self),
        };
        let share = |(factors, value): Term| {
            let divides = value % scale == 0 || factors.is_empty();
            Some((without(&factors, divisor).filter(|_| divides)?, value.div_euclid(scale)))
        };
        let whole = remembered(Question::Whole, [self, by], || {
            Size::from_terms(self.terms().into_iter().filter_map(share))
        });
        (whole, self - whole * by)
    }

    /// The quotient, if the division is seen to be exact.
    pub fn divided(self, by: impl Into<Size>) -> Option<Size> {
        let (whole, rest) = self.split(by.into());
        (rest == 0).then_some(whole)
    }

    /// Rounds down. `by` must be positive; 0, the size of an empty tensor, gives some number.
    pub fn floor_div(self, by: impl Into<Size>) -> Size {
        let by = by.into();
        remembered(Question::Quotient, [self, by], || self.quotient(by))
    }

    fn quotient(self, by: Size) -> Size {
        let (whole, rest) = self.split(by);
        if rest == 0 || by == 0 || (rest.is_at_least(0) && rest.is_at_most(by - 1)) {
            return whole;
        }
        if rest.is_at_most(-1) && rest.is_at_least(-by) {
            return whole - 1;
        }
        // A fixed factor of all but the constant part can cancel too.
        let constant = if by.is_fixed() { rest.constant_part() } else { 0 };
        let common = (rest - constant).gcd(by);
        whole
            + match (rest - constant).as_factor() {
                _ if common != 1 && by.is_at_least(1) => {
                    rest.split(common).0.floor_div(by.split(common).0)
                }
                Some(Factor::Apply(Operator::FloorDiv, of, first)) => {
                    (of + first * constant).floor_div(first * by)
                }
                _ => Factor::Apply(Operator::FloorDiv, rest, by).into(),
            }
    }

    pub fn ceil_div(self, by: impl Into<Size>) -> Size {
        let by = by.into();
        (self + by - 1).floor_div(by)
    }

    pub fn modulo(self, by: impl Into<Size>) -> Size {
        let by = by.into();
        self - self.floor_div(by) * by
    }

    /// A key that sorts a product before its multiples.
    pub fn magnitude(self) -> (usize, u64) {
        let own = |(factors, scale): &Term| (factors.len(), scale.unsigned_abs());
        match self {
            Size::Fixed(value) => (0, value.unsigned_abs()),
            Size::Dynamic(terms, _) => terms.iter().map(own).max().unwrap_or_default(),
        }
    }
}

/// `factors` less each of `divisor`, if it has them all.
fn without(factors: &[Factor], divisor: &[Factor]) -> Option<Vec<Factor>> {
    let mut rest = factors.to_vec();
    for factor in divisor {
        rest.remove(rest.iter().position(|own| own == factor)?);
    }
    Some(rest)
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a.wrapping_rem(b)) }
}

pub fn div_ceil(a: i64, b: i64) -> i64 {
    a.saturating_add(b - 1) / b
}

/// Fixed sizes.
pub fn sizes(values: &[i64]) -> Vec<Size> {
    values.iter().copied().map(Size::Fixed).collect()
}

impl Default for Size {
    fn default() -> Size {
        Size::Fixed(0)
    }
}

impl From<i64> for Size {
    fn from(value: i64) -> Size {
        Size::Fixed(value)
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Size {
        *size
    }
}

impl From<Factor> for Size {
    fn from(factor: Factor) -> Size {
        Size::from_terms([(vec![factor], 1)])
    }
}

impl PartialEq<i64> for Size {
    fn eq(&self, other: &i64) -> bool {
        self.as_fixed() == Some(*other)
    }
}

/// Arithmetic saturates. A size that big is refused before it reaches a kernel.
impl<T: Into<Size>> Add<T> for Size {
    type Output = Size;
    fn add(self, other: T) -> Size {
        match (self, other.into()) {
            (Size::Fixed(a), Size::Fixed(b)) => Size::Fixed(a.saturating_add(b)),
            (Size::Fixed(0), size) | (size, Size::Fixed(0)) => size,
            (a, b) => remembered(Question::Sum, [a, b], || {
                Size::from_terms([a.terms(), b.terms()].concat())
            }),
        }
    }
}

impl<T: Into<Size>> Mul<T> for Size {
    type Output = Size;
    fn mul(self, other: T) -> Size {
        match (self, other.into()) {
            (Size::Fixed(a), Size::Fixed(b)) => Size::Fixed(a.saturating_mul(b)),
            (Size::Fixed(1), size) | (size, Size::Fixed(1)) => size,
            (a, b) => remembered(Question::Product, [a, b], || {
                Size::from_terms(Polynomial::from(a).times(&b.into()).0)
            }),
        }
    }
}

impl<T: Into<Size>> Sub<T> for Size {
    type Output = Size;
    fn sub(self, other: T) -> Size {
        self + -other.into()
    }
}

impl Neg for Size {
    type Output = Size;
    fn neg(self) -> Size {
        self * -1
    }
}

impl<T: Into<Size>> Sum<T> for Size {
    fn sum<I: Iterator<Item = T>>(sizes: I) -> Size {
        sizes.fold(Size::Fixed(0), Size::add)
    }
}

impl<T: Into<Size>> Product<T> for Size {
    fn product<I: Iterator<Item = T>>(sizes: I) -> Size {
        sizes.fold(Size::Fixed(1), Size::mul)
    }
}

#[cfg(test)]
pub mod tests;
