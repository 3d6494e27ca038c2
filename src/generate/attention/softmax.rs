//! The online softmax: what a thread knows of its rows after some blocks of keys.

use std::f64::consts::LOG2_E;

use crate::generate::contract::multiply::Rows;
use crate::generate::kernel::Kernel;
use crate::graph::scalar::Element::{self, F32};
use crate::graph::scalar::Scalar;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::mlir::Value;

/// For each row its maximum, this thread's part of its total, and its results. The last two are
/// relative to the maximum.
pub struct Running<'c> {
    maxima: Vec<Value<'c>>,
    totals: Vec<Value<'c>>,
    pub results: Rows<'c>,
}

impl<'c> Running<'c> {
    /// The maximum starts finite, so that a block of nothing but -inf gives zeros.
    pub fn start(k: &mut Kernel<'_, 'c>, rows: usize, columns: usize) -> Self {
        Running {
            maxima: vec![k.scalar(Scalar::float(F32, f32::MIN.into())); rows],
            totals: k.zeros(F32, rows),
            results: vec![k.zeros(F32, columns); rows],
        }
    }

    pub fn into_values(self) -> Vec<Value<'c>> {
        [self.maxima, self.totals, self.results.concat()].concat()
    }

    pub fn from_values(values: &[Value<'c>], rows: usize) -> Self {
        let (firsts, results) = values.split_at(2 * rows);
        let results = results.chunks(results.len() / rows).map(<[_]>::to_vec).collect();
        Running { maxima: firsts[..rows].to_vec(), totals: firsts[rows..].to_vec(), results }
    }

    /// Takes in a block of scores, and returns their weights. `parts` threads share a row. A NaN
    /// passes the maximum by, and reaches the results through its weight.
    pub fn advance(&mut self, k: &mut Kernel<'_, 'c>, scores: &Rows<'c>, parts: i64) -> Rows<'c> {
        let mut all = Vec::new();
        for (row, scores) in scores.iter().enumerate() {
            let old = self.maxima[row];
            let own = scores.iter().fold(old, |most, &score| k.apply(MaxNum, &[most, score], F32));
            let maximum = across_threads(k, own, MaxNum, parts);
            k.name_value(maximum, "row_max");
            let shrink = power(k, old, maximum, "shrink");
            let weights: Vec<Value> =
                scores.iter().map(|&score| power(k, score, maximum, "weight")).collect();
            let total = k.apply(MulF, &[self.totals[row], shrink], F32);
            let total = weights.iter().fold(total, |sum, &one| k.apply(AddF, &[sum, one], F32));
            k.name_value(total, "row_sum");
            (self.maxima[row], self.totals[row]) = (maximum, total);
            scale(k, &mut self.results[row], shrink);
            all.push(weights);
        }
        all
    }

    /// Takes in what another thread knows of the same rows, from other keys.
    pub fn absorb(&mut self, k: &mut Kernel<'_, 'c>, other: &Self) {
        for (row, results) in self.results.iter_mut().enumerate() {
            let maxima = [self.maxima[row], other.maxima[row]];
            let maximum = k.apply(MaxNum, &maxima, F32);
            k.name_value(maximum, "row_max");
            let [own, theirs] = maxima.map(|old| power(k, old, maximum, "shrink"));
            let others = [&other.totals[row]].into_iter().chain(&other.results[row]);
            for (sum, &more) in [&mut self.totals[row]].into_iter().chain(results).zip(others) {
                let shrunk = k.apply(MulF, &[*sum, own], F32);
                *sum = k.multiply_add(more, theirs, shrunk, F32);
            }
            self.maxima[row] = maximum;
        }
    }

    pub fn finish(
        mut self,
        k: &mut Kernel<'_, 'c>,
        parts: i64,
        zeroes_hidden_rows: bool,
    ) -> Rows<'c> {
        let [zero, one] = [0, 1].map(|number| k.scalar(Scalar::number(F32, number)));
        for (results, total) in self.results.iter_mut().zip(self.totals) {
            let total = across_threads(k, total, AddF, parts);
            let mut share = k.apply(DivF, &[one, total], F32);
            if zeroes_hidden_rows {
                let is_hidden = k.apply(EqF, &[total, zero], Element::I1);
                share = k.apply(Select, &[is_hidden, zero, share], F32);
            }
            k.name_value(share, "share");
            scale(k, results, share);
        }
        self.results
    }
}

/// `exp(score - maximum)`, which people call `name`.
fn power<'c>(
    k: &mut Kernel<'_, 'c>,
    score: Value<'c>,
    maximum: Value<'c>,
    name: &'static str,
) -> Value<'c> {
    let factors = [k.apply(SubF, &[score, maximum], F32), k.scalar(Scalar::float(F32, LOG2_E))];
    let doublings = k.apply(MulF, &factors, F32);
    let power = k.exp2(doublings);
    k.name_value(power, name);
    power
}

fn scale<'c>(k: &mut Kernel<'_, 'c>, values: &mut [Value<'c>], by: Value<'c>) {
    for value in values {
        let scaled = k.apply(MulF, &[*value, by], F32);
        *value = k.update(*value, scaled, "acc");
    }
}

pub fn across_threads<'c>(
    k: &mut Kernel<'_, 'c>,
    own: Value<'c>,
    op: ScalarOp,
    parts: i64,
) -> Value<'c> {
    (0..parts.ilog2()).fold(own, |value, bit| {
        let other = k.shuffle(value, F32, 1 << bit);
        k.apply(op, &[value, other], F32)
    })
}
