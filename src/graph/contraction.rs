//! Contract: a batch of matrix products, as matmuls and convolutions are.

use super::build;
use super::nest::{Nest, Term, TermId};
use super::operation::{Kind, Operation, Reduction};
use super::scalar::ScalarOp;

/// The nest's loops, by the operands that they select from. Its root is the product of A and B.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contraction {
    pub reduction: Reduction,
    pub batch: Vec<usize>,
    /// Those of A alone, and of B alone.
    pub m: Vec<usize>,
    pub n: Vec<usize>,
    /// All that are reduced.
    pub k: Vec<usize>,
}

/// A and B, of a sum of products in 32 bits.
pub fn factors(nest: &Nest) -> Option<[TermId; 2]> {
    let Term::Apply { op, args } = nest.term(nest.root()) else { return None };
    let ops = (nest.reduction()?.combiner, *op);
    let sums_products =
        matches!(ops, (ScalarOp::AddF, ScalarOp::MulF) | (ScalarOp::AddI, ScalarOp::MulI));
    (sums_products && nest.element().bytes() == 4).then(|| [args[0], args[1]])
}

/// The terms before they were widened, if they had one type. Products of 16-bit floats are exact in
/// f32, so an MMA loses nothing.
pub fn narrow<const N: usize>(nest: &Nest, terms: [TermId; N]) -> Option<[TermId; N]> {
    let before = |term: TermId| match nest.term(term) {
        Term::Apply { op: ScalarOp::ExtF | ScalarOp::ExtSI, args } => Some(args[0]),
        _ => None,
    };
    let narrow: Vec<TermId> = terms.into_iter().map(before).collect::<Option<_>>()?;
    let is_alike = |&term: &TermId| nest.terms[term].1 == nest.terms[narrow[0]].1;
    narrow.iter().all(is_alike).then(|| std::array::from_fn(|i| narrow[i]))
}

/// Whether both are contractions that differ only in their B, and not in its type.
pub fn shares_left_factor(first: &Nest, second: &Nest) -> bool {
    let left = |nest: &Nest| {
        let wide = factors(nest).filter(|_| nest.operation.kind() == Kind::Contract)?;
        let [a, _] = narrow(nest, wide).unwrap_or(wide);
        Some(build(&nest.extents(), Operation::Map, |body, at| body.copy_term(nest, a, at)))
    };
    first.operation == second.operation && left(first).is_some_and(|own| Some(own) == left(second))
}

impl Contraction {
    /// A GEMV reuses nothing, and is better off as a plain reduction.
    pub(super) fn recognise(nest: &Nest) -> Option<Contraction> {
        let (sides, rank) = (factors(nest)?, nest.shape.len());
        let (mut batch, mut m, mut n) = (vec![], vec![], vec![]);
        for axis in 0..rank {
            match sides.map(|side| nest.depends_on(side, axis)) {
                [true, false] => m.push(axis),
                [false, true] => n.push(axis),
                _ => batch.push(axis),
            }
        }
        let (reduction, k) = (nest.reduction()?.clone(), (rank..nest.extents().len()).collect());
        (!m.is_empty() && !n.is_empty()).then_some(Contraction { reduction, batch, m, n, k })
    }
}
