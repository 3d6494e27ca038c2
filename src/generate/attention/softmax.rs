//! The online softmax: what a thread knows of its rows after some blocks of keys.

use std::f64::consts::LOG2_E;

use crate::generate::arrays::Array;
use crate::generate::kernel::Kernel;
use crate::generate::tile::reduce::{Simple, Team};
use crate::generate::tile::{Cell, Tile};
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
    /// Whether the weights go to an MMA, in 16 bits.
    pub rounds_weights: bool,
    pub zeroes_hidden_rows: bool,
}

/// For each row its maximum, its total and its results. The last two are relative to the maximum.
///
/// A sum of values with f32's range could overflow where their mean does not, so it is kept divided by
/// [`bound`] of the total. Values of f16 need none of that, and beside an MMA it would cost too
/// much. There each thread also keeps its own part of the total.
pub struct Running {
    pub softmax: Softmax,
    pub maxima: Array,
    pub totals: Array,
    pub results: Tile,
    /// What a [`Deferred`](super::deferred::Deferred) softmax makes of the maxima, if it keeps that.
    pub shifts: Option<Array>,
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

    /// From `results` that are zeros. The maximum starts as the least finite value of its `element`, so that
    /// a block of nothing but -inf gives zeros.
    pub fn start(self, k: &mut Kernel, results: Tile, element: Element) -> Running {
        let [rows, _] = results.counts();
        let maxima = k.filled("row_max", rows, Scalar::float(F32, lowest(element)));
        Running {
            softmax: self,
            maxima,
            totals: k.filled("row_sum", rows, Scalar::float(F32, 0.0)),
            results,
            shifts: None,
        }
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
        k.exp2(doublings)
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

impl Running {
    pub fn arrays(&self) -> Vec<Array> {
        [self.maxima, self.totals, self.results.array].into_iter().chain(self.shifts).collect()
    }

    pub fn rows(&self) -> i64 {
        self.results.counts()[0]
    }

    /// Takes in a block of `scores`, which become their weights. A NaN passes
    /// the maximum by, and reaches the results through its weight.
    pub fn advance<'c>(&self, k: &mut Kernel<'_, 'c>, scores: &Tile, team: &Team<'c>) {
        let softmax = self.softmax;
        k.unroll(self.rows(), |k, row| {
            let [old, old_total] = [self.maxima, self.totals].map(|it| k.get(it, row));
            let own = fold_row(k, scores, row, ("top", old), |k, most, score| {
                k.apply(MaxNum, &[most, score], F32)
            });
            let maximum = team.reduce(k, own, Simple(MaxNum, F32));
            k.name_value(maximum, "new_max");
            let shrink = softmax.power(k, [old, maximum], "shrink");
            scores.change_row(k, row, |k, score| softmax.weight(k, [score, maximum]));
            // Adding to this zero is no instruction.
            let zero = number(k, -0.0);
            let sum = fold_row(k, scores, row, ("sum", zero), |k, sum, one| {
                k.apply(AddF, &[sum, one], F32)
            });
            let sum =
                if softmax.normalizes() { team.reduce(k, sum, Simple(AddF, F32)) } else { sum };
            let total = k.multiply_add(old_total, shrink, sum, F32);
            k.name_value(total, "new_sum");
            let factor = softmax.rescaling(k, shrink, [old_total, total]);
            scale(k, &self.results, row, factor);
            if softmax.normalizes() {
                let share = inverse_bound(k, total);
                scale(k, scores, row, share);
            }
            k.set(self.maxima, row, maximum);
            k.set(self.totals, row, total);
        });
    }

    /// Adds a key's value to a row's results, with a weight from [`Self::advance`]. `value` gives so many
    /// columns `together`.
    pub fn add<'a, 'c>(
        &self,
        k: &mut Kernel<'a, 'c>,
        (row, weight): (&Index, Value<'c>),
        together: i64,
        value: impl Fn(&mut Kernel<'a, 'c>, &[Cell]) -> Vec<Value<'c>>,
    ) {
        self.results.each_in_row(k, row, together, |k, cells| {
            for (cell, element) in cells.iter().zip(value(k, cells)) {
                k.change(self.results.array, &cell.register, |k, sum| {
                    k.multiply_add(weight, element, sum, F32)
                });
            }
        });
    }

    /// Gives the whole total to each thread of the team.
    pub fn gather<'c>(&self, k: &mut Kernel<'_, 'c>, team: &Team<'c>) {
        if !self.softmax.normalizes() {
            k.unroll(self.rows(), |k, row| {
                k.change(self.totals, row, |k, total| team.reduce(k, total, Simple(AddF, F32)));
            });
        }
    }

    /// For one result alone: takes in the maximum, total and sum that another thread has from other keys.
    pub fn absorb<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        [other_maximum, other_total, other_sum]: [Value<'c>; 3],
    ) {
        let (softmax, row) = (self.softmax, &Index::from(0));
        let maxima = [k.get(self.maxima, row), other_maximum];
        let totals = [k.get(self.totals, row), other_total];
        let maximum = k.apply(MaxNum, &maxima, F32);
        k.name_value(maximum, "new_max");
        let shrinks = maxima.map(|old| softmax.power(k, [old, maximum], "shrink"));
        let shrunk = k.apply(MulF, &[totals[0], shrinks[0]], F32);
        let total = k.multiply_add(totals[1], shrinks[1], shrunk, F32);
        k.name_value(total, "new_sum");
        let [own, theirs] =
            [0, 1].map(|side| softmax.rescaling(k, shrinks[side], [totals[side], total]));
        scale(k, &self.results, row, own);
        self.add(k, (row, theirs), 1, |_, _| vec![other_sum]);
        k.set(self.maxima, row, maximum);
        k.set(self.totals, row, total);
    }

    /// Whether a result is not finite though its row's weights are.
    pub fn has_overflowed<'c>(&self, k: &mut Kernel<'_, 'c>) -> Value<'c> {
        let [zero, trace] = [0.0, TRACE].map(|it| number(k, it));
        let all = k.variable("traces", F32, zero);
        k.unroll(self.rows(), |k, row| {
            k.change(all, &0.into(), |k, all| {
                let add = |k: &mut Kernel<'_, 'c>, sum, one| k.multiply_add(one, trace, sum, F32);
                let (sum, total) =
                    (fold_row(k, &self.results, row, ("sum", all), add), k.get(self.totals, row));
                let has_weights = k.apply(GeF, &[total, zero], Element::I1);
                k.apply(Select, &[has_weights, sum, all], F32)
            });
        });
        let all = k.get(all, &0.into());
        let bits = [k.bitcast(all, I32), k.scalar(Scalar::int(I32, EXPONENT_BITS))];
        let exponent = k.apply(And, &bits, I32);
        k.apply(EqI, &[exponent, bits[1]], Element::I1)
    }

    /// What an MMA has summed, as FMAs would have. It is dropped where `is_empty`.
    pub fn normalized_or_empty<'c>(self, k: &mut Kernel<'_, 'c>, is_empty: Value<'c>) -> Self {
        let [drop, zero, least] = [(-LIFT).exp2(), 0.0, lowest(F32)].map(|it| number(k, it));
        let or = |k: &mut Kernel<'_, 'c>, own, empty| k.apply(Select, &[is_empty, empty, own], F32);
        k.unroll(self.rows(), |k, row| {
            let total = k.get(self.totals, row);
            let total = k.apply(MulF, &[total, drop], F32);
            let factors = [inverse_bound(k, total), drop];
            let factor = k.apply(MulF, &factors, F32);
            k.name_value(factor, "rescale");
            self.results.change_row(k, row, |k, sum| {
                let scaled = k.apply(MulF, &[sum, factor], F32);
                or(k, scaled, zero)
            });
            k.change(self.maxima, row, |k, maximum| or(k, maximum, least));
            let total = or(k, total, zero);
            k.set(self.totals, row, total);
        });
        Running { softmax: Softmax { rounds_weights: false, ..self.softmax }, ..self }
    }

    /// The results. The totals must be whole.
    pub fn finish(self, k: &mut Kernel) -> Tile {
        let (softmax, least) = (self.softmax, lowest(self.softmax.values));
        let [zero, one, least, greatest, trace] =
            [0.0, 1.0, least, -least, TRACE].map(|it| number(k, it));
        k.unroll(self.rows(), |k, row| {
            let total = k.get(self.totals, row);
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
            self.results.change_row(k, row, |k, sum| {
                let mean = k.apply(MulF, &[sum, share], F32);
                let raised = k.apply(MaxNum, &[mean, least], F32);
                let clamped = k.apply(MinNum, &[raised, greatest], F32);
                k.name_value(clamped, "mean");
                k.multiply_add(sum, trace, clamped, F32)
            });
        });
        self.results
    }
}

/// Takes a row's elements into a running value, which has a name and a start.
pub fn fold_row<'a, 'c>(
    k: &mut Kernel<'a, 'c>,
    tile: &Tile,
    row: &Index,
    (name, start): (&'static str, Value<'c>),
    join: impl Fn(&mut Kernel<'a, 'c>, Value<'c>, Value<'c>) -> Value<'c>,
) -> Value<'c> {
    let all = k.variable(name, F32, start);
    tile.each_in_row(k, row, 1, |k, cells| {
        let one = k.get(tile.array, &cells[0].register);
        k.change(all, &0.into(), |k, all| join(k, all, one));
    });
    k.get(all, &0.into())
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

pub fn scale<'c>(k: &mut Kernel<'_, 'c>, tile: &Tile, row: &Index, by: Value<'c>) {
    tile.change_row(k, row, |k, value| k.apply(MulF, &[value, by], F32));
}
