//! The online softmax beside tensor cores, where every instruction for a score counts.
//!
//! A row's weights are relative to a maximum that may be out of date. It is raised, and the results are
//! rescaled, only when some weight of the subgroup would outgrow f16. Scores of 16 bits stay in pairs
//! until their exponentials, and a constant scale joins the exponent's.

use std::f64::consts::LOG2_E;

use super::softmax::{LIFT, Running, Softmax, number};
use crate::generate::kernel::Kernel;
use crate::generate::tile::Rows;
use crate::generate::tile::reduce::{Simple, Team};
use crate::graph::attention::lowest;
use crate::graph::scalar::Element::{self, F16, F32, I1};
use crate::graph::scalar::ScalarOp::*;
use crate::mlir::Value;

/// A weight may be so many doublings above that of the maximum.
const SLACK: f64 = 6.0;

#[derive(Clone, Copy)]
pub struct Deferred {
    /// Of the scores, which the maxima are of too, before their `scale`.
    pub element: Element,
    pub scale: f64,
}

/// What the results are yet to be multiplied by, row by row, if that `is_due`.
pub struct Rescale<'c> {
    is_due: Value<'c>,
    factors: Vec<Value<'c>>,
}

impl Deferred {
    /// The maximum starts finite, so that a block of nothing but -inf gives zeros.
    pub fn start<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        softmax: Softmax,
        rows: usize,
        columns: usize,
    ) -> Running<'c> {
        let maxima = vec![number(k, lowest(self.element)); rows];
        Running { maxima, ..softmax.start(k, rows, columns) }
    }

    fn rate<'c>(self, k: &mut Kernel<'_, 'c>, sign: f64) -> Value<'c> {
        number(k, sign * self.scale * LOG2_E)
    }

    /// What a score's multiple is shifted by. In f16's range it keeps so many digits that one FMA will
    /// do. A wider score takes its difference from the maximum first.
    fn shift<'c>(self, k: &mut Kernel<'_, 'c>, maximum: Value<'c>) -> Value<'c> {
        let (lift, falling) = (number(k, LIFT - SLACK), self.rate(k, -1.0));
        if self.element == F16 { k.apply(Fma, &[maximum, falling, lift], F32) } else { lift }
    }

    /// The exponent of a score's weight.
    fn doublings<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        score: Value<'c>,
        maximum: Value<'c>,
    ) -> Value<'c> {
        let own = if self.element == F16 { score } else { k.apply(SubF, &[score, maximum], F32) };
        let operands = [own, self.rate(k, 1.0), self.shift(k, maximum)];
        k.apply(Fma, &operands, F32)
    }

    /// Of scores, or of pairs of them.
    fn widened<'c>(self, k: &mut Kernel<'_, 'c>, scores: &[Value<'c>]) -> Vec<Value<'c>> {
        if self.element == F32 {
            return scores.to_vec();
        }
        let halves: Vec<Value> = scores.iter().flat_map(|&it| k.halves(it, self.element)).collect();
        halves.into_iter().map(|half| k.apply(ExtF, &[half], F32)).collect()
    }

    fn greatest<'c>(self, k: &mut Kernel<'_, 'c>, scores: &[Value<'c>]) -> Value<'c> {
        let top = tree(scores, |a, b| match self.element {
            F32 => k.apply(MaxNum, &[a, b], F32),
            half => k.apply_to_pairs(MaxNum, [a, b], half),
        });
        tree(&self.widened(k, &[top]), |a, b| k.apply(MaxNum, &[a, b], F32))
    }

    /// Takes in a block of scores, and returns their weights. It leaves the results alone. A NaN passes
    /// the maximum by, and reaches them through its weight.
    pub fn advance<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        running: &mut Running<'c>,
        scores: &Rows<'c>,
        team: &Team<'c>,
    ) -> (Rows<'c>, Rescale<'c>) {
        let (rows, slack) = (scores.len(), number(k, SLACK / (self.scale * LOG2_E)));
        let tops: Vec<Value> = scores.iter().map(|row| self.greatest(k, row)).collect();
        let exceeds = |(&top, &maximum): (&Value<'c>, &Value<'c>)| {
            let gap = k.apply(SubF, &[top, maximum], F32);
            k.apply(GtF, &[gap, slack], I1)
        };
        let tests: Vec<Value> = tops.iter().zip(&running.maxima).map(exceeds).collect();
        let is_due = tree(&tests, |a, b| k.apply(Or, &[a, b], I1));
        let (is_due, ones) = (k.any(is_due), vec![number(k, 1.0); rows]);
        let new = k.provided(is_due, [&running.maxima[..], &running.totals, &ones].concat(), |k| {
            let mut new = [Vec::new(), Vec::new(), Vec::new()];
            for ((&top, &old), &total) in tops.iter().zip(&running.maxima).zip(&running.totals) {
                let own = k.apply(MaxNum, &[old, top], F32);
                let maximum = team.reduce(k, own, Simple(MaxNum, F32));
                let factor = self.shrink(k, old, maximum);
                let values = [maximum, k.apply(MulF, &[total, factor], F32), factor];
                new.iter_mut().zip(values).for_each(|(all, value)| all.push(value));
            }
            new.concat()
        });
        (running.maxima, running.totals) = (new[..rows].to_vec(), new[rows..2 * rows].to_vec());

        let mut all = Vec::new();
        for ((scores, &maximum), total) in
            scores.iter().zip(&running.maxima).zip(&mut running.totals)
        {
            let scores = self.widened(k, scores);
            let weight = |score| {
                let doublings = self.doublings(k, score, maximum);
                k.exp2(doublings)
            };
            let weights: Vec<Value> = scores.into_iter().map(weight).collect();
            *total = weights.iter().fold(*total, |sum, &one| k.apply(AddF, &[sum, one], F32));
            all.push(weights);
        }
        (all, Rescale { is_due, factors: new[2 * rows..].to_vec() })
    }

    /// What takes weights from the `old` maximum to the `new`.
    fn shrink<'c>(self, k: &mut Kernel<'_, 'c>, old: Value<'c>, new: Value<'c>) -> Value<'c> {
        let doublings = if self.element == F16 {
            let shifts = [new, old].map(|it| self.shift(k, it));
            k.apply(SubF, &shifts, F32)
        } else {
            let factors = [k.apply(SubF, &[old, new], F32), self.rate(k, 1.0)];
            k.apply(MulF, &factors, F32)
        };
        k.exp2(doublings)
    }

    /// Makes the maxima those of true scores, whose weight is what [`Softmax`] gives them. The totals
    /// must be whole.
    pub fn settle<'c>(self, k: &mut Kernel<'_, 'c>, running: &mut Running<'c>) {
        let [zero, lift, scale, least] =
            [0.0, LIFT, self.scale, lowest(F32)].map(|it| number(k, it));
        let rows = running.maxima.iter_mut().zip(&mut running.totals).zip(&mut running.results);
        for ((maximum, total), results) in rows {
            let own = self.doublings(k, *maximum, *maximum);
            let missing = k.apply(SubF, &[lift, own], F32);
            let factor = k.exp2(missing);
            let choice =
                [k.apply(EqF, &[*total, zero], I1), least, k.apply(MulF, &[*maximum, scale], F32)];
            *maximum = k.apply(Select, &choice, F32);
            for value in results.iter_mut().chain([total]) {
                *value = k.apply(MulF, &[*value, factor], F32);
            }
        }
    }
}

impl<'c> Rescale<'c> {
    pub fn apply(self, k: &mut Kernel<'_, 'c>, results: Rows<'c>) -> Rows<'c> {
        let scaled = k.provided(self.is_due, results.concat(), |k| {
            let each = results
                .iter()
                .zip(&self.factors)
                .flat_map(|(row, by)| row.iter().map(|it| [*it, *by]));
            each.map(|factors| k.apply(MulF, &factors, F32)).collect()
        });
        scaled.chunks(results[0].len()).map(<[_]>::to_vec).collect()
    }
}

/// Joins values pairwise, so that few steps wait for each other.
fn tree<'c>(
    values: &[Value<'c>],
    mut join: impl FnMut(Value<'c>, Value<'c>) -> Value<'c>,
) -> Value<'c> {
    let mut level = values.to_vec();
    while level.len() > 1 {
        level = level.chunks(2).map(|it| it[1..].iter().fold(it[0], |a, &b| join(a, b))).collect();
    }
    level[0]
}
