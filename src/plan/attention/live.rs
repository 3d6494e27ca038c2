//! Masks that only a call shows, such as those of padding or of a half-empty cache.
//!
//! A launch ahead finds the first and the last key that each block of queries can see, once for all the
//! heads that share the mask. Attention then skips the keys outside.

use super::{head_groups, operation};
use crate::graph::attention::{BATCH, KEY, Parts, QUERY, lowest};
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::Element::{self, F16, F32, I1, I32};
use crate::graph::scalar::Scalar;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::size::Size;
use crate::graph::{TensorId, Tensors, build};
use crate::plan::function::{Function, Store};
use crate::plan::split::Stage;

/// So many queries have one range. Every schedule's block divides it.
const QUERIES: i64 = 128;

/// The share of the keys that the cost model expects in a range.
pub const LIVE_SHARE: f64 = 0.6;

/// With so many slots, a cache is likely to be empty enough to pay for the launch.
pub const LONG_CACHE: i64 = 512;

/// Beside a key whose mask and bias are above this, one under the lowest value has no weight.
const ORDINARY: f64 = -64.0;

#[derive(Clone)]
pub struct Ranges {
    /// The first keys, and the last.
    pub ends: [TensorId; 2],
    /// So many neighbours in the batch have the same ranges.
    heads: Size,
    /// How many each of them has.
    blocks: Size,
}

impl Ranges {
    pub fn position(&self, batch: &Index, query: &Index) -> Index {
        let block = if self.blocks == 1 { 0.into() } else { query.quotient(QUERIES) };
        batch.quotient(self.heads) * self.blocks + block
    }
}

/// A score without its product.
pub(super) struct Mask<'a> {
    nest: &'a Nest,
    /// The same terms, with 0 for the product.
    level: Nest,
}

impl<'a> Mask<'a> {
    /// If it may hide a key, whatever the product.
    pub fn of(nest: &'a Nest) -> Option<Self> {
        let mut mask = Mask { nest, level: nest.clone() };
        for (term, _) in mask.level.terms.iter_mut().filter(|it| matches!(it.0, Term::Argument(_)))
        {
            *term = Term::Constant(Scalar::float(F32, 0.0));
        }
        let (loops, score) = (Index::loops(&nest.extents()), Parts::of(nest).score);
        mask.is_telling().then(|| mask.hides(&mut Body::default(), score, &loops))??;
        Some(mask)
    }

    fn has_product(&self, term: TermId) -> bool {
        let is_product = |&(id, _): &_| matches!(self.nest.term(id), Term::Argument(_));
        self.nest.reached_from(term).iter().any(is_product)
    }

    /// The terms that lead from the product to the score.
    fn steps(&self) -> impl Iterator<Item = &(Term, Element)> {
        let terms = self.nest.reached_from(Parts::of(self.nest).score).into_iter();
        terms.filter(|(id, _)| self.has_product(*id)).map(|(id, _)| &self.nest.terms[id])
    }

    /// Whether the score at a product of 0 says what it is like at others.
    fn is_telling(&self) -> bool {
        self.steps().all(|(term, _)| match term {
            Term::Argument(_) | Term::Apply { op: ExtF | TruncF | Tanh, .. } => true,
            Term::Apply { op: AddF | MulF, args } => !args.iter().all(|&it| self.has_product(it)),
            Term::Apply { op: SubF | DivF, args } => !self.has_product(args[1]),
            Term::Apply { op: Select, args } => !self.has_product(args[0]),
            _ => false,
        })
    }

    /// Whether `term` is minus infinity or its type's lowest value, or has that added. None if never.
    fn hides(&self, body: &mut Body, term: TermId, at: &[Index]) -> Option<TermId> {
        let is_positive =
            |id: TermId| matches!(self.nest.term(id), Term::Constant(it) if it.as_float() > 0.0);
        let test = match self.nest.term(term) {
            Term::Apply { op: ExtF, args } => self.hides(body, args[0], at)?,
            _ if !self.has_product(term) => {
                let value = body.copy_term(&self.level, term, at);
                // A score of f32 may make up for the lowest f16.
                let is_own = body.element(value) != F16 || self.steps().any(|it| it.1 == F16);
                is_as_low(body, value, if is_own { body.element(value) } else { F32 })
            }
            Term::Apply { op: TruncF, args } => self.hides(body, args[0], at)?,
            Term::Apply { op: MulF, args } if is_positive(args[1]) => {
                self.hides(body, args[0], at)?
            }
            Term::Apply { op: AddF, args } => {
                let sides: Vec<_> =
                    args.iter().filter_map(|&it| self.hides(body, it, at)).collect();
                sides.into_iter().reduce(|a, b| body.apply(Or, &[a, b]))?
            }
            Term::Apply { op: Select, args } => {
                let (sides, never) =
                    ([1, 2].map(|i| self.hides(body, args[i], at)), body.number(I1, 0));
                let test =
                    sides[0].or(sides[1]).map(|_| body.copy_term(&self.level, args[0], at))?;
                body.apply(Select, &[test, sides[0].unwrap_or(never), sides[1].unwrap_or(never)])
            }
            _ => return None,
        };
        body.as_constant(test).is_none_or(|it| it.as_int() != 0).then_some(test)
    }

    /// Whether a key is hidden, and whether it is sure to outweigh those that are.
    pub fn judge(&self, body: &mut Body, at: &[Index]) -> Option<[TermId; 2]> {
        let score = Parts::of(self.nest).score;
        let (hides, level) = (self.hides(body, score, at)?, body.copy_term(&self.level, score, at));
        // A scale after the mask may have raised it.
        let sides = [hides, is_as_low(body, level, F16)];
        let (ordinary, never) = (body.constant(Scalar::float(F32, ORDINARY)), body.number(I1, 0));
        let is_ordinary = body.apply(GtF, &[level, ordinary]);
        let in_band = operation(self.nest).band.tests(&at[QUERY], &at[KEY]);
        Some([body.apply(And, &sides), body.choose(in_band, is_ordinary, never)])
    }
}

fn is_as_low(body: &mut Body, value: TermId, as_in: Element) -> TermId {
    let sides = [body.constant(Scalar::float(F32, lowest(as_in))), body.convert(value, F32)];
    body.apply(GeF, &sides)
}

/// The same `stages` of attention, after those that find its ranges, if it has a mask that may have any.
pub fn with_ranges(tensors: &mut Tensors, stages: &[Stage]) -> Option<Vec<Stage>> {
    let nest = stages[0].function.main();
    let (mask, extents, score) = (Mask::of(nest)?, nest.extents(), Parts::of(nest).score);
    let point = |batch: Index, query: &Index, key: &Index| {
        [batch, query.clone(), 0.into(), key.clone(), 0.into()]
    };
    let split = |heads: Size| {
        let loops = [extents[BATCH].floor_div(heads), heads, extents[QUERY], extents[KEY]];
        build(&loops, Operation::Map, |body, at| {
            let both = mask.judge(body, &point(&at[0] * heads + &at[1], &at[2], &at[3]));
            body.tuple(both.into_iter().flatten().collect(), I1)
        })
    };
    let uses = |judged: &Nest, axis: usize| judged.depends_on(judged.root(), axis);
    let heads = head_groups(nest, score).into_iter().find(|&it| !uses(&split(it), 1));
    let (heads, judged) = (heads.unwrap_or(1.into()), split(1.into()));
    let queries = if uses(&judged, 2) { extents[QUERY] } else { 1.into() };
    // To look at each score's mask twice costs more than it can save.
    (uses(&judged, 3) && (heads != 1 || queries == 1)).then_some(())?;

    let (groups, keys) = (extents[BATCH].floor_div(heads), extents[KEY]);
    let rows = [groups * queries];
    let mut reduced =
        |combiner: ScalarOp, value: &dyn Fn(&mut Body, [TermId; 2], TermId) -> TermId| {
            let mut is_judged = false;
            let nest = build(&rows, Operation::reduce(&[keys], combiner), |body, loops| {
                let (row, key) =
                    (loops[0].unflatten(&[groups, queries]), body.position(loops[1].clone()));
                let both = mask.judge(body, &point(&row[0] * heads, &row[1], &loops[1]));
                is_judged = both.is_some();
                both.map_or(key, |both| value(body, both, key))
            });
            is_judged.then(|| tensors.add_nest(nest, Vec::new()))
        };
    let whole = |body: &mut Body, end: usize| body.size([0.into(), keys - 1][end], I32);
    let mut members = Vec::new();
    for (end, combiner) in [(0, MinSI), (1, MaxSI)] {
        members.push(reduced(combiner, &|body, [is_hidden, _], key| {
            let choice = [is_hidden, whole(body, 1 - end), key];
            body.apply(Select, &choice)
        })?);
    }
    members.push(reduced(MaxSI, &|body, [_, is_ordinary], _| {
        let choice = [is_ordinary, body.number(I32, 1), body.number(I32, 0)];
        body.apply(Select, &choice)
    })?);
    // Where nothing outweighs the hidden keys, they all count.
    let mut ends = [0, 1].map(|end| {
        let nest = build(&rows, Operation::Map, |body, at| {
            let [own, any] = [members[end], members[2]].map(|id| body.load(id, at.to_vec(), I32));
            let choice = [body.apply_number(GtI, any, 0), own, whole(body, end)];
            body.apply(Select, &choice)
        });
        tensors.add_nest(nest, Vec::new())
    });
    let mut all = vec![stage(tensors, "_ranges", &members, ends)];
    if queries != 1 {
        ends = of_blocks(tensors, [groups, queries, keys], |body, end, [group, query]| {
            body.load(ends[end], vec![group * queries + query], I32)
        });
        all.push(stage(tensors, "_block_ranges", &[], ends));
    }
    all.extend(using(stages, Ranges { ends, heads, blocks: queries.ceil_div(QUERIES) }));
    Some(all)
}

/// The same `stages`, after one that finds the ranges from each query's `bounds`.
pub fn with_bounds(tensors: &mut Tensors, stages: &[Stage], bounds: &Nest) -> Vec<Stage> {
    let [batches, queries, keys] =
        [BATCH, QUERY, KEY].map(|it| stages[0].function.main().extents()[it]);
    let ends = of_blocks(tensors, [batches, queries, keys], |body, end, at| {
        body.copy_term(bounds, bounds.parts()[end], &at.map(Index::clone))
    });
    let ranges = Ranges { ends, heads: 1.into(), blocks: queries.ceil_div(QUERIES) };
    [vec![stage(tensors, "_ranges", &[], ends)], using(stages, ranges)].concat()
}

/// The ranges of blocks of queries, from an end of the `own` of a group and a query.
fn of_blocks(
    tensors: &mut Tensors,
    [groups, queries, keys]: [Size; 3],
    own: impl Fn(&mut Body, usize, [&Index; 2]) -> TermId,
) -> [TensorId; 2] {
    let blocks = queries.ceil_div(QUERIES);
    [(0, MinSI), (1, MaxSI)].map(|(end, combiner)| {
        let nest = build(
            &[groups * blocks],
            Operation::reduce(&[QUERIES.into()], combiner),
            |body, loops| {
                let place = loops[0].unflatten(&[groups, blocks]);
                let query = &place[1] * QUERIES + &loops[1];
                let (own, nothing) = (
                    own(body, end, [&place[0], &query]),
                    body.size([keys - 1, 0.into()][end], I32),
                );
                body.choose(vec![Index::from(queries - 1) - query], own, nothing)
            },
        );
        tensors.add_nest(nest, Vec::new())
    })
}

fn stage(tensors: &Tensors, suffix: &str, members: &[TensorId], ends: [TensorId; 2]) -> Stage {
    let stores = ends.map(|id| Store::whole(tensors, id)).into();
    Stage::new(suffix, Function::new(tensors, &[members, &ends].concat(), stores))
}

fn using(stages: &[Stage], ranges: Ranges) -> Vec<Stage> {
    let mut stages = stages.to_vec();
    stages[0].function.args.extend(ranges.ends);
    stages[0].function.key_ranges = Some(ranges);
    stages
}
