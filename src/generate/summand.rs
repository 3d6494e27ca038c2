//! One step of a reduction, for both shapes of the reduce generator.

use super::kernel::Kernel;
use super::site::Site;
use super::tile::reduce::Simple;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::scalar::ScalarOp;
use crate::mlir::Value;

/// What a reduction takes in at each column. A sum of products keeps its factors apart, to fuse them.
pub struct Summand<'n> {
    nest: &'n Nest,
    pub combiner: Simple,
    factors: Vec<TermId>,
}

impl<'n> Summand<'n> {
    pub fn of(nest: &'n Nest) -> Self {
        let combiner = nest.reduction().expect("the nest is a reduction").combiner;
        let factors = match (combiner, nest.term(nest.root())) {
            (ScalarOp::AddF, Term::Apply { op: ScalarOp::MulF, args }) => args.clone(),
            _ => vec![nest.root()],
        };
        Summand { nest, combiner: Simple(combiner, nest.element()), factors }
    }

    pub fn identity<'c>(&self, k: &mut Kernel<'_, 'c>) -> Value<'c> {
        let identity = self.combiner.0.identity(self.nest.element());
        k.scalar(identity.expect("reductions are read with their identity"))
    }

    /// Each factor in each lane.
    pub fn factors<'c>(&self, k: &mut Kernel<'_, 'c>, site: &Site<'c>) -> Vec<Vec<Value<'c>>> {
        self.factors.iter().map(|&term| site.evaluate(k, self.nest, term)).collect()
    }

    pub fn add<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        sum: Value<'c>,
        factors: &[Vec<Value<'c>>],
        lane: usize,
    ) -> Value<'c> {
        match factors {
            [left, right] => k.multiply_add(left[lane], right[lane], sum, self.nest.element()),
            _ => k.apply(self.combiner.0, &[sum, factors[0][lane]], self.nest.element()),
        }
    }
}
