//! What a thread does alone after the main loop, for inputs that are too rare to slow that down.
//!
//! - A `select` may put a finite score outside the band. It has weight if a row's own are as low.
//! - Sums of bf16 values in an MMA may overflow. The thread then starts its rows again.

use super::scores::Head;
use super::softmax::{Running, Softmax, number, only_if};
use crate::generate::kernel::Kernel;
use crate::generate::tile::reduce::Team;
use crate::graph::index::Index;
use crate::graph::scalar::Element::{F32, I1, I32};
use crate::graph::scalar::ScalarOp::*;
use crate::mlir::Value;
use crate::plan::attention::Work;

/// The exponential of any less is 0 in f32.
const NO_WEIGHT: f64 = -104.0;

/// A thread's results.
pub struct Fallback<'a> {
    pub head: &'a Head<'a>,
    /// They may lie past the last query.
    pub rows: Vec<Index>,
    pub columns: Vec<Index>,
    /// The first of the workgroup's keys, and how many it has.
    pub keys: (Index, Index),
}

impl Fallback<'_> {
    pub fn is_needed(work: &Work, softmax: Softmax) -> bool {
        work.attention.outside.as_float().is_finite() || softmax.may_overflow()
    }

    /// The totals must be whole.
    pub fn run<'c>(&self, k: &mut Kernel<'_, 'c>, mut running: Running<'c>) -> Running<'c> {
        let (keys, starts_again) = (self.head.work.keys, running.softmax.may_overflow());
        let (band, outside) =
            (self.head.work.attention.band, self.head.work.attention.outside.as_float());
        let mut reasons = Vec::new();
        reasons.extend(outside.is_finite().then(|| self.sees_outside(k, &running)));
        reasons.extend(starts_again.then(|| running.has_overflowed(k)));
        let Some(is_rare) = reasons.into_iter().reduce(|a, b| k.apply(Or, &[a, b], I1)) else {
            return running;
        };
        if starts_again {
            running = running.normalized_or_empty(k, is_rare);
        }
        let choices = [is_rare, k.index(&self.keys.1), k.index(&0.into())];
        let count = k.apply(Select, &choices, I32);
        let (count, softmax) = (k.register(count, keys + 1), running.softmax);

        k.comment("Only for extreme inputs: this thread goes through the keys alone.");
        let values = k.fold_some(&count, keys, running.into_values(), |k, key, running| {
            let mut running = softmax.resume(&running, self.rows.len());
            let (key, _) = k.clamp(key + &self.keys.0, keys);
            k.name(&key, "key");
            let inside = match starts_again {
                true => self.scores(k, &key),
                false => vec![number(k, f64::NEG_INFINITY); self.rows.len()],
            };
            let outside = number(k, outside);
            let banded = |(row, score)| vec![only_if(k, &band.tests(row, &key), score, outside)];
            let scores = self.rows.iter().zip(inside).map(banded).collect();
            let weights = running.advance(k, &scores, &Team::alone());
            let value = self.head.value(k, &key, &self.columns);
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
            [self.head.work.attention.outside.as_float(), NO_WEIGHT, f32::MAX.into()]
                .map(|it| number(k, it));
        for (row, &maximum) in self.rows.iter().zip(&running.maxima) {
            let lower = k.apply(MinNum, &[least, maximum], F32);
            least = only_if(k, &[Index::from(self.head.work.queries - 1) - row], lower, least);
        }
        let difference = k.apply(SubF, &[outside, least], F32);
        k.apply(GeF, &[difference, no_weight], I1)
    }

    /// Of one key for each row, without the band.
    fn scores<'c>(&self, k: &mut Kernel<'_, 'c>, key: &Index) -> Vec<Value<'c>> {
        let rows: Vec<Index> =
            self.rows.iter().map(|row| k.clamp(row.clone(), self.head.work.queries).0).collect();
        let zeros = k.zeros(F32, rows.len());
        let products = k.fold(self.head.work.depth, zeros, |k, depth, sums| {
            let (head, at) = (&self.head, [depth]);
            let of_key = head.key(k, key, &at)[0];
            let add = |(row, sum)| {
                let of_query = head.query(k, row, &at)[0];
                k.multiply_add(of_query, of_key, sum, F32)
            };
            rows.iter().zip(sums).map(add).collect()
        });
        self.head.scores(k, &rows.iter().map(|row| (row, key)).collect::<Vec<_>>(), products)
    }
}
