//! What a thread does alone after the main loop, for inputs that are too rare to slow that down.
//!
//! - A `select` may put a finite score outside the band. It has weight if a row's own are as low.
//! - Sums of bf16 values on matrix units may overflow. The thread then starts its rows again.

use super::softmax::{Running, Softmax, number, only_if};
use crate::generate::kernel::Kernel;
use crate::generate::site::Site;
use crate::generate::summand::Summand;
use crate::graph::attention::Attention;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, TermId};
use crate::graph::scalar::Element::{F32, I1, I32};
use crate::graph::scalar::ScalarOp::*;
use crate::mlir::Value;

/// The exponential of any less is 0 in f32.
const NO_WEIGHT: f64 = -104.0;

/// A thread's results.
pub struct Fallback<'a> {
    pub attention: &'a Attention,
    /// The second product, and its term for a value.
    pub weighing: &'a Nest,
    pub value: TermId,
    pub batch: &'a Index,
    /// They may lie past the last query.
    pub rows: Vec<Index>,
    pub columns: Vec<Index>,
}

impl Fallback<'_> {
    pub fn is_needed(attention: &Attention, softmax: Softmax) -> bool {
        attention.outside.is_finite() || softmax.may_overflow()
    }

    /// The totals must be whole.
    pub fn run<'c>(&self, k: &mut Kernel<'_, 'c>, mut running: Running<'c>) -> Running<'c> {
        let (keys, starts_again) = (self.weighing.reduced()[0], running.softmax.may_overflow());
        let mut reasons = Vec::new();
        reasons.extend(self.attention.outside.is_finite().then(|| self.sees_outside(k, &running)));
        reasons.extend(starts_again.then(|| running.has_overflowed(k)));
        let Some(is_rare) = reasons.into_iter().reduce(|a, b| k.apply(Or, &[a, b], I1)) else {
            return running;
        };
        if starts_again {
            running = running.normalized_or_empty(k, is_rare);
        }
        let choices = [is_rare, k.index(&keys.into()), k.index(&0.into())];
        let count = k.apply(Select, &choices, I32);
        let (count, softmax) = (k.register(count, keys + 1), running.softmax);

        k.comment("Only for extreme inputs: this thread goes through the keys alone.");
        let values = k.fold_some(&count, keys, running.into_values(), |k, key, running| {
            let mut running = softmax.resume(&running, self.rows.len());
            k.name(&key, "key");
            let inside = match starts_again {
                true => self.scores(k, &key),
                false => vec![number(k, f64::NEG_INFINITY); self.rows.len()],
            };
            let (band, outside) = (self.attention.band, number(k, self.attention.outside));
            let banded = |(row, score)| vec![only_if(k, &band.tests(row, &key), score, outside)];
            let scores = self.rows.iter().zip(inside).map(banded).collect();
            let weights = running.advance(k, &scores, 1);
            let point =
                |column: &Index| vec![self.batch.clone(), 0.into(), column.clone(), key.clone()];
            let site = Site::new(self.columns.iter().map(point));
            let value = site.evaluate(k, self.weighing, self.value);
            for (row, weight) in weights.iter().enumerate() {
                running.add(k, row, weight[0], &value);
            }
            running.into_values()
        });
        softmax.resume(&values, self.rows.len())
    }

    /// Whether the score outside the band has weight in any of the rows.
    fn sees_outside<'c>(&self, k: &mut Kernel<'_, 'c>, running: &Running<'c>) -> Value<'c> {
        let [outside, no_weight, mut least] =
            [self.attention.outside, NO_WEIGHT, f32::MAX.into()].map(|it| number(k, it));
        for (row, &maximum) in self.rows.iter().zip(&running.maxima) {
            let lower = k.apply(MinNum, &[least, maximum], F32);
            least = only_if(k, &[Index::from(self.weighing.shape[1] - 1) - row], lower, least);
        }
        let difference = k.apply(SubF, &[outside, least], F32);
        k.apply(GeF, &[difference, no_weight], I1)
    }

    /// Of one key for each row, without the band.
    fn scores<'c>(&self, k: &mut Kernel<'_, 'c>, key: &Index) -> Vec<Value<'c>> {
        let Attention { inner, score, .. } = self.attention;
        let [products, scores] = [inner[0], inner[1]].map(|id| k.tensors.nest(id));
        let row = |row: &Index| k.clamp(row.clone(), scores.shape[1]).0;
        let rows: Vec<Index> = self.rows.iter().map(row).collect();
        let site = |depth: &[Index]| {
            let point =
                |row: &Index| [&[self.batch.clone(), row.clone(), key.clone()], depth].concat();
            Site::new(rows.iter().map(point))
        };
        let (summand, zeros) = (Summand::of(&products), k.zeros(F32, rows.len()));
        let sums = k.fold(products.reduced()[0], zeros, |k, depth, sums| {
            let factors = summand.factors(k, &site(&[depth]));
            sums.iter().enumerate().map(|(row, &sum)| summand.add(k, sum, &factors, row)).collect()
        });
        let mut site = site(&[]);
        site.members.insert(inner[0], sums);
        site.evaluate(k, &scores, *score)
    }
}
