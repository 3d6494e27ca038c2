//! Comparing sizes. `true` is a proof for every value of the dimensions; `false` proves nothing.

use super::empty::Witnesses;
use super::kept::{Question, remembered};
use super::polynomial::Polynomial;
use super::{Factor, Operator, Size, Term, without};

/// No dimension is bigger, since no memory is.
const LONGEST: i128 = 1 << 48;

/// How many steps a proof may take, and how big a polynomial it may work on.
const PROOF_STEPS: usize = 24;
const PROOF_TERMS: usize = 64;

/// What heuristics take a dynamic first axis for, which is mostly a batch, and any other.
const TYPICAL: [i64; 2] = [32, 256];

type Range = (i128, i128);

impl Factor {
    pub(super) fn range(self) -> Range {
        let (operator, (a, b), (c, d)) = match self {
            Factor::Dimension(..) | Factor::Apply(Operator::Extent | Operator::Broadcast, ..) => {
                return (1, LONGEST);
            }
            Factor::Apply(Operator::Length, ..) => return (0, LONGEST),
            Factor::Register(_) => return (i64::MIN.into(), i64::MAX.into()),
            Factor::Apply(operator, first, second) => {
                (operator, range(&first.terms()), range(&second.terms()))
            }
        };
        match operator {
            Operator::Min => (a.min(c), b.min(d)),
            Operator::Max => (a.max(c), b.max(d)),
            Operator::FloorDiv => {
                let (c, d) = (c.max(1), d.max(1));
                (a.div_euclid(c).min(a.div_euclid(d)), b.div_euclid(c).max(b.div_euclid(d)))
            }
            Operator::Exp2 => (1, 1 << b.clamp(0, 126)),
            _ => (0, 127),
        }
    }
}

fn range(terms: &[Term]) -> Range {
    let times = |(a, b): Range, (c, d): Range| {
        let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
        corners.into_iter().fold((i128::MAX, i128::MIN), |r, x| (r.0.min(x), r.1.max(x)))
    };
    let term = |(factors, scale): &Term| {
        factors.iter().map(|factor| factor.range()).fold(((*scale).into(), (*scale).into()), times)
    };
    // An end that has saturated stays open.
    let plus = |a: i128, b: i128, open: i128| match a == open || b == open {
        true => open,
        false => a.saturating_add(b),
    };
    terms
        .iter()
        .map(term)
        .fold((0, 0), |(a, b), (c, d)| (plus(a, c, i128::MIN), plus(b, d, i128::MAX)))
}

fn typical(terms: &[Term]) -> i64 {
    let factor = |factor: &Factor| match *factor {
        Factor::Dimension(_, axis) => TYPICAL[axis.min(1)],
        Factor::Register(_) => 0,
        Factor::Apply(Operator::Broadcast, a, b) => a.typical().max(b.typical()),
        Factor::Apply(Operator::Extent | Operator::Length, of, _) => of.typical().max(1),
        Factor::Apply(operator, a, b) => {
            let operands = [a, b].map(|operand| i128::from(operand.typical()));
            let value = operator.evaluate(&operands).or(operator.evaluate(&operands[..1]));
            value.map_or(1, |value| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        }
    };
    let term =
        |(factors, scale): &Term| factors.iter().map(factor).fold(*scale, i64::saturating_mul);
    terms.iter().map(term).fold(0, i64::saturating_add)
}

impl Size {
    /// The value, or a likely one. It guides choices of speed only.
    pub fn typical(self) -> i64 {
        if let Size::Dynamic(terms, _) = self { typical(terms) } else { self.fixed() }
    }

    /// The value for these dimensions, by argument and axis, unless they do not fit together.
    pub fn value_at(self, dimension: &impl Fn(usize, usize) -> i64) -> Option<i64> {
        let factor = |factor: &Factor| match *factor {
            Factor::Dimension(argument, axis) => Some(dimension(argument, axis)),
            Factor::Register(_) => None,
            Factor::Apply(operator, a, b) => {
                let operands = [a.value_at(dimension)?.into(), b.value_at(dimension)?.into()];
                operator.evaluate(&operands).or(operator.evaluate(&operands[..1]))?.try_into().ok()
            }
        };
        let term = |(factors, scale): &Term| {
            factors.iter().try_fold(*scale, |product, it| product.checked_mul(factor(it)?))
        };
        self.terms().iter().try_fold(0i64, |sum, it| sum.checked_add(term(it)?))
    }

    /// A size that is no less, without the terms that can only lower it.
    pub fn rounded_up(self) -> Size {
        let may_add = |term: &Term| range(std::slice::from_ref(term)).1 > 0;
        Size::from_terms(self.terms().into_iter().filter(may_add))
    }

    /// A quick, weak [`Size::is_at_least`]: each term of `other` has a greater one of its own here.
    /// It takes only the factors of `other` to be positive.
    pub fn covers(self, other: Size) -> bool {
        let (mut unused, witnesses) = (self.terms(), other.witnesses());
        let is_positive = |factor: &Factor| {
            factor.range().0 >= 1 && Size::from(*factor).witnesses().is_subset(&witnesses)
        };
        let mut take = |(factors, scale): &Term| {
            let covers = |(own, most): &Term| {
                (own, most) == (factors, scale)
                    || ((0..=*most).contains(scale)
                        && without(own, factors).is_some()
                        && own.iter().all(is_positive))
            };
            unused.iter().position(covers).map(|position| unused.remove(position)).is_some()
        };
        other.terms().iter().rev().all(&mut take) && range(&unused).0 >= 0
    }

    pub fn is_at_least(self, other: impl Into<Size>) -> bool {
        let other = other.into();
        remembered(Question::IsAtLeast, [self, other], || {
            i64::from(self.proves_at_least(other)).into()
        }) == 1
    }

    fn proves_at_least(self, other: Size) -> bool {
        match (self, other) {
            (Size::Fixed(a), Size::Fixed(b)) => a >= b,
            // A difference from a huge bound could saturate.
            (a, b) if range(&a.terms()).0 >= range(&b.terms()).1 => true,
            (a, b) => {
                let has_lengths = a.has_lengths() || b.has_lengths();
                let witnesses = has_lengths.then(|| &a.witnesses() | &b.witnesses());
                let witnesses = witnesses.unwrap_or_default();
                let [a, b] = [a, b].map(|size| Polynomial::from(size.given(&witnesses)));
                a.plus(&b, -1).is_not_negative(&witnesses, &mut { PROOF_STEPS })
            }
        }
    }

    pub fn is_at_most(self, other: impl Into<Size>) -> bool {
        other.into().is_at_least(self)
    }

    pub fn is_same_as(self, other: Size) -> bool {
        self == other || (self.is_at_least(other) && other.is_at_least(self))
    }

    pub fn min(self, other: impl Into<Size>) -> Size {
        self.extreme(other.into(), Operator::Min)
    }

    pub fn max(self, other: impl Into<Size>) -> Size {
        self.extreme(other.into(), Operator::Max)
    }

    fn extreme(self, other: Size, operator: Operator) -> Size {
        let least = match () {
            () if self.is_at_most(other) => self,
            () if other.is_at_most(self) => other,
            () => {
                return Factor::Apply(operator, Ord::min(self, other), Ord::max(self, other))
                    .into();
            }
        };
        if (least == self) == (operator == Operator::Min) { self } else { other }
    }

    /// A size that is 0 where the two are equal, and negative elsewhere.
    pub fn equals(self, other: impl Into<Size>) -> Size {
        let difference = self - other;
        difference.min(-difference)
    }

    /// 1 where this is not negative, and 0 elsewhere.
    pub fn truth(self) -> Size {
        (self + 1).max(0).min(1)
    }
}

impl Polynomial {
    /// Takes the outermost factor apart, until what is left is plain to see.
    fn is_not_negative(&self, witnesses: &Witnesses, steps: &mut usize) -> bool {
        let is_small =
            |(factors, scale): &Term| factors.len() <= 8 && scale.unsigned_abs() < 1 << 48;
        if range(&self.0).0 >= 0 {
            return true;
        }
        if typical(&self.0) < 0
            || *steps == 0
            || self.0.len() > PROOF_TERMS
            || !self.0.iter().all(is_small)
        {
            return false;
        }
        *steps -= 1;
        if self.grows_from_zero() {
            return true;
        }
        let outermost = self.factors().max_by_key(|factor| factor.complexity());
        let Some(factor) = outermost else { return false };
        let Factor::Apply(operator, a, b) = factor.measured().unwrap_or(factor) else {
            return false;
        };
        let is_length = factor.measured().is_some();
        let [a, b] = [a, b].map(|it| if is_length { it.length() } else { it }.given(witnesses));
        let mut holds = |polynomial: Polynomial| polynomial.is_not_negative(witnesses, steps);
        let with =
            |value: Size| self.map_factors(|f| if f == factor { value.into() } else { f.into() });
        let divided = |(factors, scale): &Term| Some((without(factors, &[factor])?, *scale));
        let slope = Polynomial::new(self.0.iter().filter_map(divided));
        let (is_linear, (least, most)) =
            (slope.factors().all(|other| other != factor), range(&slope.0));
        let (rises, falls) = (is_linear && least >= 0, is_linear && most <= 0);
        // The whole times the divisor, with a bound on the quotient times the divisor put in.
        let undivided =
            |bound: Size| with(0.into()).times(&b.into()).plus(&slope.times(&bound.into()), 1);
        match operator {
            Operator::Extent => holds(with(a)),
            Operator::Max | Operator::Broadcast if rises && !is_length => {
                holds(with(a)) || holds(with(b))
            }
            Operator::Min if falls => holds(with(a)) || holds(with(b)),
            Operator::Min | Operator::Max | Operator::Broadcast => holds(with(a)) && holds(with(b)),
            Operator::FloorDiv if rises => holds(undivided(a - b + 1)),
            Operator::FloorDiv if falls => holds(undivided(a)),
            _ => false,
        }
    }

    /// Whether no coefficient is negative once each factor is counted from its least value.
    fn grows_from_zero(&self) -> bool {
        let least = |factor: Factor| i64::from(i16::try_from(factor.range().0).unwrap_or(-1));
        let shifted =
            |factor: Factor| Polynomial::new([(vec![factor], 1), (vec![], least(factor))]);
        self.factors().all(|factor| least(factor) >= 0)
            && self.map_factors(shifted).0.iter().all(|(_, scale)| *scale >= 0)
    }
}
