//! Sizes of 0.
//!
//! A tensor's dimension may be 0, yet its factors count as positive. That is true wherever an element
//! is computed or loaded, since no kernel runs over an empty loop, and it is what lets indices cancel.
//! Anywhere else a dimension is a [`Size::length`], of which only that it is not negative is known:
//! in the size of a concatenation, an offset, a guard, a requirement or the value of `tensor.dim`.
//!
//! So a factor that stands outside any `length` is a witness: there, it is not 0.

use std::collections::BTreeSet;

use super::{Factor, Operator, Size};

pub type Witnesses = BTreeSet<Factor>;

impl Factor {
    pub fn counts_as_positive(self) -> bool {
        matches!(
            self,
            Factor::Dimension(..) | Factor::Apply(Operator::Extent | Operator::Broadcast, ..)
        )
    }

    /// What it is the length of.
    pub fn measured(self) -> Option<Factor> {
        if let Factor::Apply(Operator::Length, of, _) = self { of.as_factor() } else { None }
    }
}

impl Size {
    /// The same number, about which proofs hold also where dimensions are 0.
    pub fn length(self) -> Size {
        self.substitute(&|factor| match factor {
            Factor::Apply(Operator::Length, ..) => Some(factor.into()),
            _ if factor.counts_as_positive() => {
                Some(Factor::Apply(Operator::Length, factor.into(), Size::Fixed(0)).into())
            }
            _ => None,
        })
    }

    /// The factors that it takes to be positive, at any depth. A tensor's dimension is 0 if any is.
    pub fn witnesses(self) -> Witnesses {
        let mut found = Witnesses::new();
        for factor in self.factors().filter(|factor| factor.measured().is_none()) {
            found.extend(Some(factor).filter(|factor| factor.counts_as_positive()));
            if let Factor::Apply(_, a, b) = factor {
                found.extend(a.witnesses().into_iter().chain(b.witnesses()));
            }
        }
        found
    }

    pub(super) fn has_lengths(self) -> bool {
        self.factors().any(|factor| match factor {
            Factor::Apply(operator, a, b) => {
                operator == Operator::Length || a.has_lengths() || b.has_lengths()
            }
            _ => false,
        })
    }

    /// The same number, for a place where these factors are not 0.
    pub fn given(self, witnesses: &Witnesses) -> Size {
        if witnesses.is_empty() || self.measured().is_disjoint(witnesses) {
            return self;
        }
        self.with_lengths(&|of| witnesses.contains(&of).then(|| of.into()))
    }

    /// Whether it is seen not to be negative where these factors are not 0.
    pub fn holds_given(self, witnesses: &Witnesses) -> bool {
        let exact = self.length();
        exact.given(witnesses).is_at_least(0) || exact.plain().given(witnesses).is_at_least(0)
    }

    /// The same number, for a call in which no tensor is empty.
    pub fn unless_empty(self) -> Size {
        self.with_lengths(&|of| Some(of.into()))
    }

    /// Whether it is seen to be 0 wherever the tensor dimension `extent` is.
    pub fn vanishes_with(self, extent: Size) -> bool {
        let witnesses = if self.is_product() { self.witnesses() } else { Witnesses::new() };
        let vanishes = |factor: Factor| {
            (Size::from(factor) - 1).holds_given(&witnesses) || self.length().without(factor) == 0
        };
        self == 0 || (extent != 0 && extent.factors().all(vanishes))
    }

    /// Where the length of `factor` is 0.
    fn without(self, factor: Factor) -> Size {
        self.with_lengths(&|of| (of == factor).then_some(Size::Fixed(0)))
    }

    /// An extent keeps its spelling, or it would no longer cancel against a tensor's strides.
    fn with_lengths(self, value: &impl Fn(Factor) -> Option<Size>) -> Size {
        if !self.has_lengths() {
            return self;
        }
        self.substitute(&|factor| match factor.measured() {
            Some(of) => value(of).or(Some(factor.into())),
            None => factor.counts_as_positive().then(|| factor.into()),
        })
    }

    /// What it has the lengths of, outside any extent.
    fn measured(self) -> Witnesses {
        let of = |factor: Factor| match (factor.measured(), factor) {
            (Some(of), _) => Witnesses::from([of]),
            (None, Factor::Apply(_, a, b)) if !factor.counts_as_positive() => {
                &a.measured() | &b.measured()
            }
            _ => Witnesses::new(),
        };
        self.factors().flat_map(of).collect()
    }

    /// A number that is not negative, as a tensor's dimension. Its value is right in every call.
    pub fn to_dimension(self) -> Size {
        let exact = self.length();
        let is_length = |factor: Factor| factor.measured().is_some();
        if exact.terms().len() <= 1 && exact.factors().all(is_length) {
            return exact.unless_empty();
        }
        let exact = exact.plain();
        let mut witnesses = exact.measured();
        witnesses.retain(|&factor| exact.without(factor).is_at_most(0));
        let simple = exact.given(&witnesses).extent();
        // `min(n, 1)` is 0 with `n`, but no longer once it has been simplified.
        let keeps_value = |&factor: &Factor| {
            let [before, after] = [exact, simple.length().plain()].map(|it| it.without(factor));
            before.is_at_most(-1) || before.is_same_as(after)
        };
        if witnesses.iter().all(keeps_value) { simple } else { exact.extent() }
    }

    /// Whether `self` is no less than `other` in every call. Neither is ever negative. Unlike
    /// [`Size::is_at_least`] it compares two products factor by factor.
    pub fn holds(self, other: Size) -> bool {
        let by_factors = || {
            let [(mut mine, most)] = <[_; 1]>::try_from(self.terms()).ok()?;
            let [(mut theirs, scale)] = <[_; 1]>::try_from(other.terms()).ok()?;
            // There is nothing to show where `other` is 0.
            theirs.sort_by_key(|factor| !mine.contains(factor));
            let positive = theirs.iter().filter(|factor| factor.counts_as_positive());
            let witnesses = positive.flat_map(|&factor| Size::from(factor).witnesses()).collect();
            let value = |factor: Factor| Size::from(factor).length().given(&witnesses);
            (0..=most).contains(&scale).then_some(())?;
            for factor in theirs {
                value(factor).is_at_least(0).then_some(())?;
                let greater = || mine.iter().position(|&it| value(it).is_at_least(value(factor)));
                match mine.iter().position(|&own| own == factor).or_else(greater) {
                    Some(position) => drop(mine.remove(position)),
                    None => value(factor).is_at_most(1).then_some(())?,
                }
            }
            mine.into_iter().all(|factor| value(factor).is_at_least(1)).then_some(())
        };
        self == other || by_factors().is_some() || self.length().is_at_least(other.length())
    }
}
