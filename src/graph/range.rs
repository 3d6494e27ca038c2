//! The least and the greatest value that a term can have, where that is a whole number.

use super::TensorId;
use super::nest::{Nest, Term};
use super::scalar::ScalarOp::{self, *};
use super::scalar::{Element, ElementExt};

/// Integers count as signed, and a boolean as 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub least: i128,
    pub greatest: i128,
}

impl Range {
    pub fn new(least: impl Into<i128>, greatest: impl Into<i128>) -> Range {
        Range { least: least.into(), greatest: greatest.into() }
    }

    /// The whole numbers that a type holds without a gap.
    pub fn of(element: Element) -> Range {
        let digits = match element {
            Element::Bf16 => 8,
            Element::F16 => 11,
            Element::F32 | Element::F64 => 24,
            _ => return Range::new(element.range().0, element.range().1),
        };
        Range::new(-(1 << digits), 1 << digits)
    }

    pub fn contains(self, other: Range) -> bool {
        self.least <= other.least && other.greatest <= self.greatest
    }

    pub fn as_single(self) -> Option<i64> {
        (self.least == self.greatest).then_some(self.least as i64)
    }

    fn or(self, other: Range) -> Range {
        Range::new(self.least.min(other.least), self.greatest.max(other.greatest))
    }

    fn as_unsigned(self, element: Element) -> Range {
        if self.least >= 0 { self } else { Range::new(0, (1i128 << element.bits()) - 1) }
    }

    /// Of an operation that rises or falls with each operand.
    fn at_corners(self, other: Range, value: impl Fn(i128, i128) -> i128) -> Range {
        let corners = [self.least, self.greatest]
            .map(|a| [other.least, other.greatest].map(|b| value(a, b)).map(|v| Range::new(v, v)));
        corners.as_flattened().iter().copied().reduce(Range::or).expect("there are four")
    }
}

/// One for each term. A float has one only if it is always whole.
pub fn ranges(nest: &Nest, stored: impl Fn(TensorId) -> Option<Range>) -> Vec<Option<Range>> {
    let mut all: Vec<Option<Range>> = Vec::with_capacity(nest.terms.len());
    for (term, element) in &nest.terms {
        let found = match term {
            Term::Constant(value) if element.is_float() => Some(value.as_float())
                .filter(|it| it.fract() == 0.0)
                .map(|it| Range::new(it as i64, it as i64)),
            Term::Constant(value) => Some(Range::new(value.as_int(), value.as_int())),
            Term::Position(index) => {
                let (least, greatest) = index.bounds();
                least.as_fixed().zip(greatest.as_fixed()).map(|(a, b)| Range::new(a, b))
            }
            Term::Load { tensor, .. } => stored(*tensor),
            Term::Choose { then, otherwise, .. } => {
                all[*then].zip(all[*otherwise]).map(|(a, b)| a.or(b))
            }
            Term::Apply { op, args } => {
                let operands: Option<Vec<Range>> = args.iter().map(|&id| all[id]).collect();
                operands.and_then(|operands| applied(*op, &operands, nest.terms[args[0]].1))
            }
            Term::Argument(_) | Term::Tuple(_) => None,
        };
        // What does not fit has wrapped, or been rounded.
        let whole = Range::of(*element);
        let fitting = found.filter(|it| whole.contains(*it));
        all.push(fitting.or((!element.is_float()).then_some(whole)));
    }
    all
}

fn applied(op: ScalarOp, operands: &[Range], first: Element) -> Option<Range> {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let (is_natural, is_shift) =
        (a.least >= 0 && b.least >= 0, Range::new(0, first.bits() - 1).contains(b));
    let test = |always: bool, never: bool| Range::new(always, !never);
    let are_apart = a.greatest < b.least || b.greatest < a.least;
    let are_equal = a == b && a.as_single().is_some();
    Some(match op {
        Select => operands[1].or(b),
        And if first == Element::I1 => a.at_corners(b, i128::min),
        Or if first == Element::I1 => a.at_corners(b, i128::max),
        Xor if first == Element::I1 => a.at_corners(b, |a, b| a ^ b),
        ExtUI | UIToFP => a.as_unsigned(first),
        // As a signed number, a true boolean is -1.
        _ if first == Element::I1 => return None,
        ExtSI | TruncI | SIToFP | ExtF | TruncF | FPToSI => a,
        AddI | AddF => a.at_corners(b, |a, b| a + b),
        SubI | SubF => a.at_corners(b, |a, b| a - b),
        MulI | MulF => a.at_corners(b, |a, b| a * b),
        MinSI => a.at_corners(b, i128::min),
        MaxSI => a.at_corners(b, i128::max),
        MinUI => a.as_unsigned(first).at_corners(b.as_unsigned(first), i128::min),
        And => Range::new(0, [a, b].iter().filter(|it| it.least >= 0).map(|it| it.greatest).min()?),
        Or | Xor if is_natural => {
            Range::new(0, (a.greatest.max(b.greatest) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        Shl if is_shift => a.at_corners(b, |a, b| a << b),
        ShrSI if is_shift => a.at_corners(b, |a, b| a >> b),
        ShrUI if is_shift => a.as_unsigned(first).at_corners(b, |a, b| a >> b),
        RemUI if b.least > 0 => Range::new(0, b.greatest - 1),
        DivSI | DivUI if is_natural && b.least > 0 => a.at_corners(b, |a, b| a / b),
        GeI => test(a.least >= b.greatest, a.greatest < b.least),
        GtI => test(a.least > b.greatest, a.greatest <= b.least),
        EqI => test(are_equal, are_apart),
        NeI => test(are_apart, are_equal),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::graph::scalar::Scalar;

    #[test]
    fn every_result_of_bytes_is_in_its_range() {
        let ends = [-128, -9, -1, 0, 1, 4, 7, 15, 127];
        let all: Vec<Range> =
            iproduct!(ends, ends).filter(|(a, b)| a <= b).map(|(a, b)| Range::new(a, b)).collect();
        let samples = |it: Range| {
            let inside = ends.into_iter().chain([-8, 2, 3, 8, 64]);
            inside.filter(move |&v| it.contains(Range::new(v, v)))
        };
        let ops = [
            AddI, SubI, MulI, MinSI, MaxSI, MinUI, And, Or, Xor, Shl, ShrSI, ShrUI, RemUI, DivSI,
            DivUI, GeI, GtI, EqI, NeI,
        ];
        for (op, &a, &b) in iproduct!(ops, &all, &all) {
            let fits = |it: &Range| Range::of(Element::I8).contains(*it);
            let Some(range) = applied(op, &[a, b], Element::I8).filter(fits) else { continue };
            for (x, y) in iproduct!(samples(a), samples(b)) {
                let result = op.evaluate(Element::I8, &[x, y].map(|v| Scalar::int(Element::I8, v)));
                let result = result.as_int();
                assert!(range.contains(Range::new(result, result)), "{op:?} of {x} and {y}");
            }
        }
    }
}
