//! Integer terms that count along a loop.

use super::index::{Index, Var};
use super::nest::{Nest, Term, TermId};
use super::scalar::Element::{I32, I64};
use super::scalar::ScalarOp::*;

impl Nest {
    /// What a step of a loop adds to a term, if that is always -1, 0 or 1. That holds in the low 32 bits, and in
    /// all unless one of the terms that are added to `widened` wraps.
    pub fn slope(&self, term: TermId, axis: usize, widened: &mut Vec<TermId>) -> Option<i64> {
        matches!(self.terms[term].1, I32 | I64).then_some(())?;
        let mut of = |term: TermId| self.slope(term, axis, widened);
        let slope = match self.term(term) {
            _ if !self.depends_on(term, axis) => 0,
            own @ Term::Position(index) => {
                let rest = index - &Index::loops(&self.extents())[axis] * index.stride(axis);
                let is_apart = own.index_terms().iter().all(|&it| !self.depends_on(it, axis));
                (is_apart && !rest.uses(|var| var == Var::Loop(axis)))
                    .then(|| index.stride(axis))?
            }
            Term::Apply { op: AddI, args } if args[0] != args[1] => of(args[0])? + of(args[1])?,
            Term::Apply { op: SubI, args } if args[0] != args[1] => of(args[0])? - of(args[1])?,
            Term::Apply { op: TruncI, args } => of(args[0])?,
            Term::Apply { op: ExtSI, args } => {
                let narrow = of(args[0])?;
                widened.push(args[0]);
                narrow
            }
            _ => return None,
        };
        (slope.abs() <= 1).then_some(slope)
    }
}
