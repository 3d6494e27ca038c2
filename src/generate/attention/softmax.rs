//! The online softmax: what a thread knows of its rows after some blocks of keys.

use std::f64::consts::LOG2_E;

use crate::generate::kernel::Kernel;
use crate::generate::tile::Rows;
use crate::generate::tile::reduce::{Simple, Team};
use crate::graph::attention::lowest;
use crate::graph::index::Index;
use crate::graph::nest::Term;
use crate::graph::scalar::Element::{self, F32, I32};
use crate::graph::scalar::Scalar;
use crate::graph::scalar::ScalarOp::*;
use crate::mlir::Value;
use crate::plan::attention::Work;

/// Weights that are rounded to 16 bits are so many doublings greater, and their total with them.
/// That takes the greatest to the top of f16's range, so that small ones do not underflow.
pub const LIFT: f64 = 15.0;

/// So small a part of a number neither overflows in a sum nor changes that number.
const TRACE: f64 = 1.0 / (1u64 << 40) as f64;

const EXPONENT_BITS: i64 = 0x7f80_0000;
const BITS_OF_ONE: i64 = 0x3f80_0000;

/// What is the same for all rows of a kernel.
#[derive(Clone, Copy)]
pub struct Softmax {
    /// The narrowest type that holds the values.
    pub values: Element,
    /// Whether the weights go to an MMA.
    pub rounds_weights: bool,
    pub zeroes_hidden_rows: bool,
}

/// For each row its maximum, its total and its results. The last two are relative to the maximum.
///
/// A sum of values with f32's range could overflow where their mean does not, so it is kept divided by
/// [`bound`] of the total. Values of f16 need none of that, and beside an MMA it would cost too
/// much. There each thread also keeps its own part of the total.
pub struct Running<'c> {
    pub softmax: Softmax,
    pub maxima: Vec<Value<'c>>,
    pub totals: Vec<Value<'c>>,
    pub results: Rows<'c>,
}

impl Softmax {
    pub fn of(work: &Work, rounds_weights: bool) -> Softmax {
        let values = match work.nest.term(work.parts.value) {
            Term::Apply { op: ExtF, args } => work.nest.terms[args[0]].1,
            _ => F32,
        };
        Softmax {
            values,
            rounds_weights,
            zeroes_hidden_rows: work.attention.weighting.zeroes_hidden_rows,
        }
    }

    /// The maximum starts finite, so that a block of nothing but -inf gives zeros.
    pub fn start<'c>(self, k: &mut Kernel<'_, 'c>, rows: usize, columns: usize) -> Running<'c> {
        Running {
            softmax: self,
            maxima: vec![number(k, lowest(F32)); rows],
            totals: k.zeros(F32, rows),
            results: vec![k.zeros(F32, columns); rows],
        }
    }

    /// The reverse of [`Running::into_values`].
    pub fn resume<'c>(self, values: &[Value<'c>], rows: usize) -> Running<'c> {
        let (firsts, results) = values.split_at(2 * rows);
        let results = results.chunks(results.len() / rows).map(<[_]>::to_vec).collect();
        let (maxima, totals) = (firsts[..rows].to_vec(), firsts[rows..].to_vec());
        Running { softmax: self, maxima, totals, results }
    }

    fn normalizes(self) -> bool {
        self.values != Element::F16 && !self.rounds_weights
    }

    pub fn may_overflow(self) -> bool {
        self.values != Element::F16 && self.rounds_weights
    }

    /// `exp(score - maximum)`, which people call `name`. Taking the difference first keeps scores
    /// of any size in range.
    fn power<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        [score, maximum]: [Value<'c>; 2],
        name: &'static str,
    ) -> Value<'c> {
        // The hardware flushes a subnormal power, which counts beside a huge value. A square is kept.
        let rate = if self.normalizes() { LOG2_E / 2.0 } else { LOG2_E };
        let factors = [k.apply(SubF, &[score, maximum], F32), number(k, rate)];
        let doublings = k.apply(MulF, &factors, F32);
        let root = k.exp2(doublings);
        let power = if self.normalizes() { k.apply(MulF, &[root, root], F32) } else { root };
        k.name_value(power, name);
        power
    }

    fn weight<'c>(self, k: &mut Kernel<'_, 'c>, sides: [Value<'c>; 2]) -> Value<'c> {
        if !self.rounds_weights {
            return self.power(k, sides, "weight");
        }
        let (difference, rate, lift) =
            (k.apply(SubF, &sides, F32), number(k, LOG2_E), number(k, LIFT));
        let doublings = k.multiply_add(difference, rate, lift, F32);
        let weight = k.exp2(doublings);
        k.name_value(weight, "weight");
        weight
    }

    /// What takes results to a new maximum and total, if `shrink` takes them to the maximum.
    fn rescaling<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        shrink: Value<'c>,
        [old_total, total]: [Value<'c>; 2],
    ) -> Value<'c> {
        if !self.normalizes() {
            return shrink;
        }
        let bounds = [bound(k, old_total), inverse_bound(k, total)];
        let ratio = k.apply(MulF, &bounds, F32);
        let factor = k.apply(MulF, &[shrink, ratio], F32);
        k.name_value(factor, "rescale");
        factor
    }
}

impl<'c> Running<'c> {
    pub fn into_values(self) -> Vec<Value<'c>> {
        [self.maxima, self.totals, self.results.concat()].concat()
    }

    /// Takes in a block of scores, and returns their weights. A NaN passes
    /// the maximum by, and reaches the results through its weight.
    pub fn advance(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        scores: &Rows<'c>,
        team: &Team<'c>,
    ) -> Rows<'c> {
        let (softmax, mut all) = (self.softmax, Vec::new());
        for (row, scores) in scores.iter().enumerate() {
            let (old, old_total) = (self.maxima[row], self.totals[row]);
            let own = scores.iter().fold(old, |most, &score| k.apply(MaxNum, &[most, score], F32));
            let maximum = team.reduce(k, own, Simple(MaxNum, F32));
            k.name_value(maximum, "row_max");
            let shrink = softmax.power(k, [old, maximum], "shrink");
            let mut weights: Vec<Value> =
                scores.iter().map(|&score| softmax.weight(k, [score, maximum])).collect();
            let sum = weights.iter().copied().reduce(|sum, one| k.apply(AddF, &[sum, one], F32));
            let sum = sum.expect("a row has scores");
            let sum =
                if softmax.normalizes() { team.reduce(k, sum, Simple(AddF, F32)) } else { sum };
            let total = k.multiply_add(old_total, shrink, sum, F32);
            k.name_value(total, "row_sum");
            (self.maxima[row], self.totals[row]) = (maximum, total);
            let factor = softmax.rescaling(k, shrink, [old_total, total]);
            scale(k, &mut self.results[row], factor, "acc");
            if softmax.normalizes() {
                let share = inverse_bound(k, total);
                scale(k, &mut weights, share, "weight");
            }
            all.push(weights);
        }
        all
    }

    /// Adds a key's `value` to a row's results, with a weight from [`Self::advance`].
    pub fn add(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        row: usize,
        weight: Value<'c>,
        value: &[Value<'c>],
    ) {
        for (sum, &element) in self.results[row].iter_mut().zip(value) {
            let new = k.multiply_add(weight, element, *sum, F32);
            *sum = k.update(*sum, new, "acc");
        }
    }

    /// Gives the whole total to each thread of the team.
    pub fn gather(&mut self, k: &mut Kernel<'_, 'c>, team: &Team<'c>) {
        for total in self.totals.iter_mut().filter(|_| !self.softmax.normalizes()) {
            *total = team.reduce(k, *total, Simple(AddF, F32));
        }
    }

    /// Takes in what another thread knows of the same rows, from other keys.
    pub fn absorb(&mut self, k: &mut Kernel<'_, 'c>, other: &Self) {
        let softmax = self.softmax;
        for row in 0..self.results.len() {
            let maxima = [self.maxima[row], other.maxima[row]];
            let totals = [self.totals[row], other.totals[row]];
            let maximum = k.apply(MaxNum, &maxima, F32);
            k.name_value(maximum, "row_max");
            let shrinks = maxima.map(|old| softmax.power(k, [old, maximum], "shrink"));
            let shrunk = k.apply(MulF, &[totals[0], shrinks[0]], F32);
            let total = k.multiply_add(totals[1], shrinks[1], shrunk, F32);
            k.name_value(total, "row_sum");
            (self.maxima[row], self.totals[row]) = (maximum, total);
            let [own, theirs] =
                [0, 1].map(|side| softmax.rescaling(k, shrinks[side], [totals[side], total]));
            scale(k, &mut self.results[row], own, "acc");
            self.add(k, row, theirs, &other.results[row]);
        }
    }

    /// Whether a result is not finite though its row's weights are.
    pub fn has_overflowed(&self, k: &mut Kernel<'_, 'c>) -> Value<'c> {
        let [zero, trace] = [0.0, TRACE].map(|it| number(k, it));
        let mut all = zero;
        for (results, &total) in self.results.iter().zip(&self.totals) {
            let sum = results.iter().fold(all, |sum, &one| k.multiply_add(one, trace, sum, F32));
            let has_weights = k.apply(GeF, &[total, zero], Element::I1);
            all = k.apply(Select, &[has_weights, sum, all], F32);
        }
        let bits = [k.bitcast(all, I32), k.scalar(Scalar::int(I32, EXPONENT_BITS))];
        let exponent = k.apply(And, &bits, I32);
        k.apply(EqI, &[exponent, bits[1]], Element::I1)
    }

    /// What an MMA has summed, as FMAs would have. It is dropped where `is_empty`.
    pub fn normalized_or_empty(self, k: &mut Kernel<'_, 'c>, is_empty: Value<'c>) -> Self {
        let Running { softmax, maxima, mut totals, mut results } = self;
        let (softmax, drop) =
            (Softmax { rounds_weights: false, ..softmax }, number(k, (-LIFT).exp2()));
        scale(k, &mut totals, drop, "row_sum");
        for (results, &total) in results.iter_mut().zip(&totals) {
            let factors = [inverse_bound(k, total), drop];
            let factor = k.apply(MulF, &factors, F32);
            scale(k, results, factor, "acc");
        }
        let rows = totals.len();
        let empty = softmax.start(k, rows, results[0].len()).into_values();
        let own = Running { softmax, maxima, totals, results }.into_values();
        let choose = |(empty, own)| k.apply(Select, &[is_empty, empty, own], F32);
        softmax.resume(&empty.into_iter().zip(own).map(choose).collect::<Vec<_>>(), rows)
    }

    /// The results. The totals must be whole.
    pub fn finish(mut self, k: &mut Kernel<'_, 'c>) -> Rows<'c> {
        let (softmax, least) = (self.softmax, lowest(self.softmax.values));
        let [zero, one, least, greatest, trace] =
            [0.0, 1.0, least, -least, TRACE].map(|it| number(k, it));
        for (results, total) in self.results.iter_mut().zip(self.totals) {
            let unit = if softmax.normalizes() { bound(k, total) } else { one };
            let mut share = k.apply(DivF, &[unit, total], F32);
            if softmax.zeroes_hidden_rows {
                let is_hidden = k.apply(EqF, &[total, zero], Element::I1);
                share = k.apply(Select, &[is_hidden, zero, share], F32);
            }
            k.name_value(share, "share");
            // Rounding could take a mean of finite values past their type's range, so it is clamped.
            // A trace of it, too small to change a finite one, brings back infinity and NaN.
            let trace = k.apply(MulF, &[share, trace], F32);
            k.name_value(trace, "trace");
            for sum in results {
                let mean = k.apply(MulF, &[*sum, share], F32);
                let raised = k.apply(MaxNum, &[mean, least], F32);
                let clamped = k.apply(MinNum, &[raised, greatest], F32);
                let result = k.multiply_add(*sum, trace, clamped, F32);
                *sum = k.update(*sum, result, "acc");
            }
        }
        self.results
    }
}

/// A power of two above a total, by enough for the roundings of a sum, and by about twice at most.
fn bound<'c>(k: &mut Kernel<'_, 'c>, total: Value<'c>) -> Value<'c> {
    let bits = bits_of_bound(k, total);
    let bound = k.bitcast(bits, F32);
    k.name_value(bound, "bound");
    bound
}

/// One over [`bound`], exactly.
fn inverse_bound<'c>(k: &mut Kernel<'_, 'c>, total: Value<'c>) -> Value<'c> {
    let sides = [k.scalar(Scalar::int(I32, 2 * BITS_OF_ONE)), bits_of_bound(k, total)];
    let bits = k.apply(SubI, &sides, I32);
    let inverse = k.bitcast(bits, F32);
    k.name_value(inverse, "inverse_bound");
    inverse
}

fn bits_of_bound<'c>(k: &mut Kernel<'_, 'c>, total: Value<'c>) -> Value<'c> {
    let [one, margin] = [1.0, 2.125].map(|it| number(k, it));
    // Only the total of a row that has seen nothing is less than 1.
    let total = k.apply(MaxNum, &[total, one], F32);
    let above = k.apply(MulF, &[total, margin], F32);
    let sides = [k.bitcast(above, I32), k.scalar(Scalar::int(I32, EXPONENT_BITS))];
    k.apply(And, &sides, I32)
}

pub fn number<'c>(k: &mut Kernel<'_, 'c>, value: f64) -> Value<'c> {
    k.scalar(Scalar::float(F32, value))
}

pub fn only_if<'c>(
    k: &mut Kernel<'_, 'c>,
    condition: &[Index],
    value: Value<'c>,
    otherwise: Value<'c>,
) -> Value<'c> {
    k.test(condition).map_or(value, |test| k.apply(Select, &[test, value, otherwise], F32))
}

fn scale<'c>(k: &mut Kernel<'_, 'c>, values: &mut [Value<'c>], by: Value<'c>, name: &'static str) {
    for value in values {
        let scaled = k.apply(MulF, &[*value, by], F32);
        *value = k.update(*value, scaled, name);
    }
}
