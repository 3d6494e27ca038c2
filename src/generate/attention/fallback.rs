//! What a thread does alone after the main loop, for inputs that are too rare to slow that down.
//!
//! - A `select` may put a finite score outside the band. It has weight if a row's own are as low.
//! - Sums of bf16 values in an MMA may overflow. The thread then starts its rows again.

use super::scores::{Head, columns_within, together};
use super::softmax::{Running, Softmax, number, only_if};
use crate::generate::kernel::Kernel;
use crate::generate::tile::Tile;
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
    /// Of each of its rows, which may lie past the last.
    pub query: &'a dyn Fn(&Index) -> Index,
    /// Its first column.
    pub left: &'a Index,
    /// The first of the workgroup's keys, and how many it has.
    pub keys: (Index, Index),
}

impl Fallback<'_> {
    pub fn is_needed(work: &Work, softmax: Softmax) -> bool {
        work.attention.outside.as_float().is_finite() || softmax.may_overflow()
    }

    /// The totals must be whole.
    pub fn run(&self, k: &mut Kernel, mut running: Running) -> Running {
        let (work, starts_again) = (self.head.work, running.softmax.may_overflow());
        let (keys, band, outside) =
            (work.keys, work.attention.band, work.attention.outside.as_float());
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
        let (count, rows) = (k.register(count, keys + 1), running.rows());

        k.comment("Only for extreme inputs: this thread goes through the keys alone.");
        k.change_in_rounds((&count, keys), &running.arrays(), |k, key| {
            let (key, _) = k.clamp(key + &self.keys.0, keys);
            k.name(&key, "key");
            let scores = Tile::plain(k, "scores", [rows, 1], F32, 1);
            if starts_again {
                self.multiply(k, &key, &scores);
            }
            k.unroll(rows, |k, row| {
                let query = (self.query)(row);
                let inside = if starts_again {
                    let (query, product) =
                        (k.clamp(query.clone(), work.queries).0, k.get(scores.array, row));
                    self.head.scores(k, &[(&query, &key)], vec![product])[0]
                } else {
                    number(k, f64::NEG_INFINITY)
                };
                let outside = number(k, outside);
                let score = only_if(k, &band.tests(&query, &key), inside, outside);
                k.set(scores.array, row, score);
            });
            running.advance(k, &scores, &Team::alone());
            let layout = &running.results.layout;
            k.unroll(rows, |k, row| {
                let weight = k.get(scores.array, row);
                let at_once = if k.machine.keeps_loops { 1 } else { together(layout, work.width) };
                running.add(k, (row, weight), at_once, |k, cells| {
                    let columns = columns_within(k, layout, cells, self.left, work.width);
                    self.head.value(k, &key, &columns, &[])
                });
            });
        });
        running
    }

    /// Whether the score outside the band has weight in any of the rows.
    fn sees_outside<'c>(&self, k: &mut Kernel<'_, 'c>, running: &Running) -> Value<'c> {
        let [outside, no_weight, greatest] =
            [self.head.work.attention.outside.as_float(), NO_WEIGHT, f32::MAX.into()]
                .map(|it| number(k, it));
        let least = k.variable("least_max", F32, greatest);
        k.unroll(running.rows(), |k, row| {
            let (maximum, query) = (k.get(running.maxima, row), (self.query)(row));
            k.change(least, &0.into(), |k, least| {
                let lower = k.apply(MinNum, &[least, maximum], F32);
                only_if(k, &[Index::from(self.head.work.queries - 1) - query], lower, least)
            });
        });
        let sides = [outside, k.get(least, &0.into())];
        let difference = k.apply(SubF, &sides, F32);
        k.apply(GeF, &[difference, no_weight], I1)
    }

    /// Sets each row's product with one key.
    fn multiply(&self, k: &mut Kernel, key: &Index, products: &Tile) {
        let (head, Work { queries, depth, .. }) = (self.head, self.head.work);
        k.clear(products.array, F32);
        k.change_in_rounds((&(*depth).into(), *depth), &[products.array], |k, depth| {
            k.name(&depth, "depth");
            let at = [depth];
            let of_key = head.key(k, key, &at, &[])[0];
            k.unroll(products.counts()[0], |k, row| {
                let (query, _) = k.clamp((self.query)(row), *queries);
                let of_query = head.query(k, &query, &at)[0];
                k.change(products.array, row, |k, sum| k.multiply_add(of_query, of_key, sum, F32));
            });
        });
    }
}
