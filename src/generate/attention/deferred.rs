//! The online softmax beside tensor cores, where every instruction for a score counts.
//!
//! A row's weights are relative to a maximum that may be out of date. It is raised, and the results are
//! rescaled, only when some weight of the subgroup would outgrow f16. Scores of 16 bits are rounded or widened
//! only for their exponentials, and a constant scale joins the exponent's.

use std::f64::consts::LOG2_E;

use super::scores::{Form, Scores};
use super::softmax::{LIFT, Running, fold_row, number, scale};
use crate::generate::arrays::Array;
use crate::generate::kernel::Kernel;
use crate::generate::tile::Tile;
use crate::generate::tile::reduce::{Simple, Team};
use crate::graph::attention::lowest;
use crate::graph::index::Index;
use crate::graph::scalar::Element::{self, F16, F32, I1};
use crate::graph::scalar::Scalar;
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

/// When the results follow a new maximum.
#[derive(Clone, Copy, PartialEq)]
pub enum Rescaling {
    Now,
    /// Their product is under way.
    Later,
    /// They are still zeros.
    Never,
}

/// What the results are yet to be multiplied by, row by row, if that `is_due`.
pub struct Rescale<'c> {
    is_due: Value<'c>,
    factors: Array,
}

impl Deferred {
    fn rate<'c>(self, k: &mut Kernel<'_, 'c>, sign: f64) -> Value<'c> {
        number(k, sign * self.scale * LOG2_E)
    }

    /// What a score's multiple is shifted by. In f16's range it keeps so many digits that one FMA will
    /// do. A wider score takes its difference from the maximum first.
    fn shift<'c>(self, k: &mut Kernel<'_, 'c>, maximum: Value<'c>) -> Value<'c> {
        let (lift, falling) = (number(k, LIFT - SLACK), self.rate(k, -1.0));
        if self.element == F16 { k.apply(Fma, &[maximum, falling, lift], F32) } else { lift }
    }

    /// Source keeps each row's shift. If it follows the rare branch instead, LLVM copies all results in
    /// each round.
    pub fn first_shifts(self, k: &mut Kernel, running: &Running) -> Option<Array> {
        (k.machine.keeps_loops && self.element == F16).then(|| {
            let shifts = k.array("row_shift", F32, &[running.rows()], 1);
            k.unroll(running.rows(), |k, row| {
                let maximum = k.get(running.maxima, row);
                let shift = self.shift(k, maximum);
                k.set(shifts, row, shift);
            });
            shifts
        })
    }

    fn set_maximum<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        running: &Running,
        row: &Index,
        maximum: Value<'c>,
    ) {
        k.set(running.maxima, row, maximum);
        if let Some(shifts) = running.shifts {
            let shift = self.shift(k, maximum);
            k.set(shifts, row, shift);
        }
    }

    /// The exponent of a score's weight.
    fn doublings<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        score: Value<'c>,
        [maximum, shift]: [Value<'c>; 2],
    ) -> Value<'c> {
        let own = if self.element == F16 { score } else { k.apply(SubF, &[score, maximum], F32) };
        let operands = [own, self.rate(k, 1.0), shift];
        k.apply(Fma, &operands, F32)
    }

    /// The scores that a register holds in this `form`.
    fn widened<'c>(self, k: &mut Kernel<'_, 'c>, form: &Form, held: Value<'c>) -> Vec<Value<'c>> {
        let narrow = match form {
            Form::Whole => return vec![held],
            Form::Unfinished(steps) => {
                vec![steps.iter().fold(held, |value, it| it.apply(k, value))]
            }
            Form::Pairs => k.halves(held, self.element).into(),
        };
        narrow.into_iter().map(|half| k.apply(ExtF, &[half], F32)).collect()
    }

    /// Of a row.
    fn greatest<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        Scores { tile, form }: &Scores,
        row: &Index,
    ) -> Value<'c> {
        let max = |k: &mut Kernel<'_, 'c>, a, b| k.apply(MaxNum, &[a, b], F32);
        let top = if k.machine.keeps_loops {
            let first = k.get(tile.array, &tile.cell([row.clone(), 0.into()]).register);
            fold_row(k, tile, row, ("top", first), max)
        } else {
            let mut all = Vec::new();
            tile.each_in_row(k, row, 1, |k, cells| all.push(k.get(tile.array, &cells[0].register)));
            tree(&all, |a, b| match form {
                Form::Pairs => k.apply_to_pairs(MaxNum, [a, b], self.element),
                _ => max(k, a, b),
            })
        };
        tree(&self.widened(k, form, top), |a, b| max(k, a, b))
    }

    /// Takes in a block of `scores`, and sets their `weights`, which may be the same tile. A NaN passes
    /// the maximum by, and reaches the results through its weight.
    pub fn advance<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        running: &Running,
        (scores, weights): (&Scores, &Tile),
        team: &Team<'c>,
        rescaling: Rescaling,
    ) -> Option<Rescale<'c>> {
        let rows = running.rows();
        let raise = |k: &mut Kernel<'_, 'c>, row: &Index, top: Value<'c>| {
            let old = k.get(running.maxima, row);
            let own = k.apply(MaxNum, &[old, top], F32);
            (old, team.reduce(k, own, Simple(MaxNum, F32)))
        };
        let mut rescale = None;
        if rescaling == Rescaling::Never {
            k.unroll(rows, |k, row| {
                let top = self.greatest(k, scores, row);
                let (_, maximum) = raise(k, row, top);
                self.set_maximum(k, running, row, maximum);
            });
        } else {
            let (tops, is_due) = self.check(k, running, scores);
            let factors = (rescaling == Rescaling::Later)
                .then(|| k.filled("rescale", rows, Scalar::float(F32, 1.0)));
            let mut changed =
                vec![running.maxima, running.totals, factors.unwrap_or(running.results.array)];
            changed.extend(running.shifts);
            k.comment("A row's maximum is raised only when some weight would outgrow f16.");
            k.change_if(is_due, &changed, |k| {
                k.unroll(rows, |k, row| {
                    let top = k.get(tops, row);
                    let (old, maximum) = raise(k, row, top);
                    let factor = self.shrink(k, old, maximum);
                    k.name_value(factor, "shrink");
                    self.set_maximum(k, running, row, maximum);
                    k.change(running.totals, row, |k, total| k.apply(MulF, &[total, factor], F32));
                    match factors {
                        Some(all) => k.set(all, row, factor),
                        None => scale(k, &running.results, row, factor),
                    }
                });
            });
            rescale = factors.map(|factors| Rescale { is_due, factors });
        }

        k.unroll(rows, |k, row| {
            let maximum = k.get(running.maxima, row);
            let shift = match running.shifts {
                Some(all) => k.get(all, row),
                None => self.shift(k, maximum),
            };
            scores.tile.each_in_row(k, row, 1, |k, cells| {
                let held = k.get(scores.tile.array, &cells[0].register);
                let all = self.widened(k, &scores.form, held);
                for (lane, &score) in (0..).zip(&all) {
                    let doublings = self.doublings(k, score, [maximum, shift]);
                    let weight = k.exp2(doublings);
                    k.name_value(weight, "weight");
                    k.change(running.totals, row, |k, sum| k.apply(AddF, &[sum, weight], F32));
                    k.set(weights.array, &(&cells[0].register * all.len() as i64 + lane), weight);
                }
            });
        });
        rescale
    }

    /// The thread's greatest score in each row, and whether any of the subgroup's is too far above its maximum.
    fn check<'c>(
        self,
        k: &mut Kernel<'_, 'c>,
        running: &Running,
        scores: &Scores,
    ) -> (Array, Value<'c>) {
        let (rows, slack) = (running.rows(), number(k, SLACK / (self.scale * LOG2_E)));
        let (exceeds, tops) =
            (k.filled("exceeds", 1, Scalar::int(I1, 0)), k.array("block_max", F32, &[rows], 1));
        k.unroll(rows, |k, row| {
            let top = self.greatest(k, scores, row);
            k.set(tops, row, top);
            let sides = [tops, running.maxima].map(|it| k.get(it, row));
            let gap = k.apply(SubF, &sides, F32);
            let own = k.apply(GtF, &[gap, slack], I1);
            k.change(exceeds, &0.into(), |k, others| k.apply(Or, &[others, own], I1));
        });
        let exceeds = k.get(exceeds, &0.into());
        let is_due = k.any(exceeds);
        k.name_value(is_due, "is_due");
        (tops, is_due)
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
    pub fn settle(self, k: &mut Kernel, running: &Running) {
        let [zero, lift, own_scale, least] =
            [0.0, LIFT, self.scale, lowest(F32)].map(|it| number(k, it));
        k.unroll(running.rows(), |k, row| {
            let [maximum, total] = [running.maxima, running.totals].map(|it| k.get(it, row));
            let shift = self.shift(k, maximum);
            let own = self.doublings(k, maximum, [maximum, shift]);
            let missing = k.apply(SubF, &[lift, own], F32);
            let factor = k.exp2(missing);
            k.name_value(factor, "rescale");
            let choice = [
                k.apply(EqF, &[total, zero], I1),
                least,
                k.apply(MulF, &[maximum, own_scale], F32),
            ];
            let [maximum, total] =
                [k.apply(Select, &choice, F32), k.apply(MulF, &[total, factor], F32)];
            k.set(running.maxima, row, maximum);
            k.set(running.totals, row, total);
            scale(k, &running.results, row, factor);
        });
    }
}

impl<'c> Rescale<'c> {
    pub fn apply(self, k: &mut Kernel<'_, 'c>, results: &Tile) {
        k.change_if(self.is_due, &[results.array], |k| {
            results.each(k, |k, cell| {
                let by = k.get(self.factors, &cell.number[0]);
                k.change(results.array, &cell.register, |k, sum| k.apply(MulF, &[sum, by], F32));
            });
        });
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
