//! Recognises the softmax between attention's two products.
//!
//! All that lies between them is written out as one expression of the second one's loops. Equal terms
//! are shared there, so reshapes and the order of operations no longer show.

use std::collections::{HashMap, HashSet};

use itertools::iproduct;

use super::scales::unwidened;
use crate::graph::attention::Weighting;
use crate::graph::body::Body;
use crate::graph::index::{Index, Var};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::scalar::Element;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::size::Size;
use crate::graph::{TensorId, Tensors};

/// Between the two products.
pub const MOST_NESTS: usize = 40;

pub struct Softmax {
    pub score: TermId,
    pub sink: Option<TermId>,
    pub weighting: Weighting,
}

/// What is reduced over a row: at each key, and at one more place if there is one.
#[derive(Clone, Copy)]
struct Row {
    each: TermId,
    extra: Option<TermId>,
}

/// Writes nests out as terms of one body. Its loops are the last product's, and then the depth.
pub struct Expansion<'a> {
    tensors: &'a Tensors,
    between: &'a [TensorId],
    recomputed: &'a HashSet<TensorId>,
    /// Sizes that no call lets be negative.
    required: &'a [Size],
    known: HashMap<(TensorId, Vec<Index>), TermId>,
    /// The last product's reduced loop, its number and its extent.
    key: (Index, usize, Size),
    started: usize,
    /// Whether a place that a row has beyond its keys comes before them.
    has_extra_first: bool,
}

impl<'a> Expansion<'a> {
    pub fn new(
        tensors: &'a Tensors,
        between: &'a [TensorId],
        recomputed: &'a HashSet<TensorId>,
        required: &'a [Size],
        key: (Index, usize, Size),
    ) -> Self {
        let (known, started, has_extra_first) = Default::default();
        Expansion { tensors, between, recomputed, required, known, key, started, has_extra_first }
    }

    pub fn value(&mut self, body: &mut Body, nest: &Nest, point: &[Index]) -> TermId {
        body.copy(nest, point, &mut |body, tensor, at, element| {
            if let Some(&known) = self.known.get(&(tensor, at.clone())) {
                return known;
            }
            let is_open = self.between.contains(&tensor) || self.recomputed.contains(&tensor);
            let inner = self.tensors.try_nest(tensor).filter(|nest| nest.is_map());
            let Some(inner) = inner.filter(|_| is_open && self.started < 2 * MOST_NESTS) else {
                return body.load(tensor, at, element);
            };
            self.started += 1;
            let value = self.value(body, &inner, &at);
            self.known.insert((tensor, at), value);
            value
        })
    }

    /// What `term` reduces over the keys, if it does so with one of these combiners.
    fn reduced(&mut self, body: &mut Body, term: TermId, with: &[ScalarOp]) -> Option<Row> {
        // A sink may be joined to the result, and not to the row.
        for (op, (a, b)) in iproduct!(with, [(0, 1), (1, 0)]) {
            if let Some(sides) = operands::<2>(body, term, *op)
                && let Some(Row { each, extra: None }) = self.reduced(body, sides[a], with)
            {
                return Some(Row { each, extra: Some(sides[b]) });
            }
        }
        let Term::Load { tensor, at } = body.term(bare(body, term)).clone() else { return None };
        let nest = self.tensors.try_nest(tensor).filter(|_| self.between.contains(&tensor))?;
        let (key, axis, keys) = self.key.clone();
        let is_of_row =
            !at.iter().any(|it| it.is_computed() || it.uses(|var| var == Var::Loop(axis)));
        // A dynamic mask may broadcast, which gives the same number of keys another expression.
        let is_keys = |own: Size| {
            own.is_same_as(keys) || self.required.contains(&own.length().equals(keys.length()))
        };
        let [length] = *nest.reduced() else { return None };
        (is_of_row && with.contains(&nest.reduction()?.combiner)).then_some(())?;
        let is_first = self.has_extra_first;
        let (is_whole, mut value) = (is_keys(length), |place: Index| {
            self.value(body, &nest, &[&at[..], &[place]].concat())
        });
        if is_whole {
            return Some(Row { each: value(key), extra: None });
        }
        let [each, extra] = if is_first { [key + 1, 0.into()] } else { [key, keys.into()] };
        length.is_same_as(keys + 1).then(|| Row { each: value(each), extra: Some(value(extra)) })
    }

    /// Whether `test` is that all scores of the row are -inf.
    fn is_hidden_row(&mut self, body: &mut Body, test: TermId, score: TermId) -> Option<()> {
        let plain = |row: Row| row.extra.is_none().then_some(row.each);
        let each = match negated(body, test) {
            Some(any) => self.reduced(body, any, &[Or]).and_then(|it| negated(body, plain(it)?))?,
            None => plain(self.reduced(body, test, &[And])?)?,
        };
        let [value, bound] = operands(body, each, EqF)?;
        let is_lowest = body.as_constant(bound)?.as_float() == f64::NEG_INFINITY;
        // Rounding may make -inf of a finite score.
        (is_lowest && unwidened(body, value) == unwidened(body, score)).then_some(())
    }

    /// If `weight` is one over the keys.
    pub fn softmax(&mut self, body: &mut Body, weight: TermId) -> Option<Softmax> {
        let element = match body.term(weight) {
            Term::Apply { op: ExtF, args } => body.element(args[0]),
            _ => Element::F32,
        };
        let (test, weight) = match operands(body, weight, Select) {
            Some([test, zero, weight]) if body.as_constant(zero)?.as_float() == 0.0 => {
                (Some(test), weight)
            }
            _ => (None, weight),
        };
        let scaled = |[power, share]: [TermId; 2]| {
            let [one, total] = operands(body, share, DivF)?;
            (body.as_constant(one)?.as_float() == 1.0).then_some([power, total])
        };
        let [power, total] = operands(body, weight, DivF).or_else(|| {
            operands(body, weight, MulF).and_then(|[a, b]| scaled([a, b]).or(scaled([b, a])))
        })?;
        let mut row = [false, true].into_iter().find_map(|has_extra_first| {
            self.has_extra_first = has_extra_first;
            self.normalized(body, power, total)
        })?;
        if let Some(test) = test {
            // PyTorch's ONNX exporter tells such a row by the NaNs that it gives.
            let sides =
                operands(body, test, NeF).or_else(|| operands(body, negated(body, test)?, EqF));
            let is_nan =
                sides.is_some_and(|it| it.map(|it| bare(body, it)) == [bare(body, weight); 2]);
            row.extra.is_none().then(|| {
                is_nan.then_some(()).or_else(|| self.is_hidden_row(body, test, row.each))
            })??;
        } else {
            // Some models take the maximum off before a softmax that does so again.
            row = self.unshifted(body, row).unwrap_or(row);
        }
        let weighting = Weighting { zeroes_hidden_rows: test.is_some(), element };
        let is_wide =
            [row.each].into_iter().chain(row.extra).any(|it| body.element(it) == Element::F64);
        (!is_wide).then_some(Softmax { score: row.each, sink: row.extra, weighting })
    }

    /// The scores, if `power` is the exponential of one less their maximum, and `total` the sum of all.
    fn normalized(&mut self, body: &mut Body, power: TermId, total: TermId) -> Option<Row> {
        let Row { each, extra } = self.reduced(body, total, &[AddF])?;
        (bare(body, each) == bare(body, power) && body.element(each) != Element::F64)
            .then_some(())?;
        let exponent = |term: TermId| operands(body, term, Exp).map(|[it]| it);
        let extra = extra.map_or(Some(None), |it| exponent(it).map(Some))?;
        let each = exponent(power)?;
        self.unshifted(body, Row { each, extra })
    }

    /// The row before its own maximum was taken off, if that is what it is.
    fn unshifted(&mut self, body: &mut Body, shifted: Row) -> Option<Row> {
        let [each, maximum] = operands(body, shifted.each, SubF)?;
        let greatest = self.reduced(body, maximum, &[Maximum, MaxNum])?;
        let are_same = |a, b| bare(body, a) == bare(body, b);
        let extra = match shifted.extra {
            Some(it) => {
                Some(operands::<2>(body, it, SubF).filter(|it| are_same(it[1], maximum))?[0])
            }
            None => None,
        };
        let is_own = greatest.extra.map(|it| bare(body, it)) == extra.map(|it| bare(body, it));
        (are_same(greatest.each, each) && is_own).then_some(Row { each, extra })
    }
}

fn negated(body: &Body, term: TermId) -> Option<TermId> {
    let [value, truth] = operands(body, term, Xor)?;
    (body.as_constant(truth)?.as_int() == 1).then_some(value)
}

/// Without the casts between floats around it, since intermediates may be wider.
fn bare(body: &Body, term: TermId) -> TermId {
    match body.term(term) {
        Term::Apply { op: ExtF | TruncF, args } => bare(body, args[0]),
        _ => term,
    }
}

pub fn operands<const N: usize>(
    body: &Body,
    term: TermId,
    wanted: ScalarOp,
) -> Option<[TermId; N]> {
    match body.term(bare(body, term)) {
        Term::Apply { op, args } if *op == wanted => args[..].try_into().ok(),
        _ => None,
    }
}
