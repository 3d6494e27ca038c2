//! Masks that compare a key's position with what only a call shows, such as the length of a cache. They bound
//! the keys of a query with no look at each.

use itertools::iproduct;

use super::live::Mask;
use crate::graph::attention::{BATCH, KEY, QUERY};
use crate::graph::body::Body;
use crate::graph::build;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::Element::{I1, I32};
use crate::graph::scalar::ScalarOp::*;
use crate::graph::size::Size;

/// No sum or difference of a few numbers below this wraps.
const SMALL: i64 = 1 << 29;

/// The keys' loop in a nest of scores.
const KEYS: usize = 2;

/// A comparison whose outcome a visible key must have.
struct Limit {
    sides: [TermId; 2],
    /// The key is visible only where `sign * (left - right) + offset` is not negative.
    sign: i64,
    offset: i64,
    /// What the next key adds to that.
    slope: i64,
    /// The terms that rise with the key as long as they do not wrap.
    wrapping: Vec<TermId>,
}

/// A Map of the batch and the queries. Its root is the tuple of the first and the last key that may have weight.
pub fn of(nest: &Nest) -> Option<Nest> {
    let (mask, extents) = (Mask::of(nest)?, nest.extents());
    let (shape, keys) = ([BATCH, QUERY].map(|it| extents[it]), extents[KEY]);
    let judge = |body: &mut Body, at: &[Index], key: &Index| {
        let point = [at[0].clone(), at[1].clone(), 0.into(), key.clone(), 0.into()];
        mask.judge(body, &point).unwrap_or_else(|| [body.number(I1, 0); 2])
    };
    let hidden = build(&[shape[0], shape[1], keys], Operation::Map, |body, at| {
        judge(body, at, &at[KEYS])[0]
    });
    let limits = iproduct!(0..hidden.terms.len(), [false, true]);
    let limits: Vec<Limit> =
        limits.filter_map(|(term, holds)| Limit::of(&hidden, term, holds)).collect();
    // Sizes alone give no more than a band does.
    let is_open = |it: &(TermId, _)| match hidden.term(it.0) {
        Term::Position(index) => {
            index.is_computed()
                || !index
                    .offset()
                    .leaves()
                    .is_subset(&extents.iter().flat_map(|it| it.leaves()).collect())
        }
        other => matches!(other, Term::Load { .. }),
    };
    let mut sides = limits.iter().flat_map(|it| it.sides);
    sides.any(|side| hidden.reached_from(side).iter().any(is_open)).then_some(())?;

    Some(build(&shape, Operation::Map, |body, at| {
        let whole = [0.into(), keys - 1].map(|it| body.size(it, I32));
        let mut ends = whole;
        for limit in &limits {
            let (end, (key, is_sure)) =
                (usize::from(limit.slope < 0), limit.key(body, &hidden, at, keys));
            let tighter = body.apply([MaxSI, MinSI][end], &[ends[end], key]);
            ends[end] = body.apply(Select, &[is_sure, tighter, ends[end]]);
        }
        // Where nothing outweighs the hidden keys, they all count.
        let are_ordinary = ends.map(|end| {
            let key = body.index(end, keys);
            judge(body, at, &key)[1]
        });
        let tests = [body.apply(Or, &are_ordinary), body.apply(GeI, &[ends[1], ends[0]])];
        let holds = body.apply(And, &tests);
        let ends = [0, 1].map(|end| body.apply(Select, &[holds, ends[end], whole[end]]));
        body.tuple(ends.into(), I32)
    }))
}

impl Limit {
    /// If a key is `hidden` wherever this term is not as it `holds`.
    fn of(hidden: &Nest, term: TermId, holds: bool) -> Option<Limit> {
        let Term::Apply { op: op @ (GeI | GtI), args } = hidden.term(term) else { return None };
        let (sides, mut wrapping) = ([args[0], args[1]], args.clone());
        let rise = hidden.slope(sides[0], KEYS, &mut wrapping)?
            - hidden.slope(sides[1], KEYS, &mut wrapping)?;
        (rise.abs() == 1).then_some(())?;
        let otherwise =
            hidden.with_terms(
                |body, old, new| if old == term { body.number(I1, (!holds).into()) } else { new },
            );
        let (sign, is_strict) = (if holds { 1 } else { -1 }, (*op == GtI) == holds);
        let limit =
            Limit { sides, sign, offset: -i64::from(is_strict), slope: sign * rise, wrapping };
        (otherwise.as_splat()?.as_int() == 1).then_some(limit)
    }

    /// The last key that it allows or else the first, and whether that can be trusted.
    fn key(&self, body: &mut Body, hidden: &Nest, at: &[Index], keys: Size) -> (TermId, TermId) {
        let point = [at[0].clone(), at[1].clone(), 0.into()];
        let mut values: Vec<TermId> =
            self.wrapping.iter().map(|&it| body.copy_term(hidden, it, &point)).collect();
        values.push(body.size(keys, I32));
        let mut is_sure = body.number(I1, 1);
        for value in values {
            let bound = body.number(body.element(value), SMALL);
            for test in [body.apply_number(GtI, value, -SMALL), body.apply(GtI, &[bound, value])] {
                is_sure = body.apply(And, &[is_sure, test]);
            }
        }
        let mut sides = self.sides.map(|side| {
            let value = body.copy_term(hidden, side, &point);
            body.convert(value, I32)
        });
        sides.rotate_left(usize::from(self.sign * self.slope > 0));
        let difference = body.apply(SubI, &sides);
        (body.apply_number(AddI, difference, -self.slope * self.offset), is_sure)
    }
}
