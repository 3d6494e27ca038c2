//! Finds attention by its structure, and makes it one operation.
//!
//! All that lies between the two products is written out as one expression of the second one's
//! loops. Equal terms are shared there, so reshapes and the order of operations no longer show.

use std::collections::{HashMap, HashSet};

use super::masks::{Banded, banded};
use super::scales::{Scales, unwidened};
use super::simplify::simplify_block;
use crate::error::Result;
use crate::graph::attention::{self, Attention, Band, WIDEST_HEAD, Weighting};
use crate::graph::body::Body;
use crate::graph::contraction::factors;
use crate::graph::index::{Index, Var};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::Size;
use crate::graph::weights::Weights;
use crate::graph::{Definition, Graph, Step, TensorId, Tensors, build};
use crate::mlir::Op;
use crate::mlir::read::entry;
use crate::mlir::write::requirements;
use crate::session::Session;

/// Between the two products.
const MOST_NESTS: usize = 40;
const SCORE_SIZE_LIMIT: usize = 120;

type Readers = HashMap<TensorId, Vec<TensorId>>;

pub fn find_attention<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let required: Vec<Size> = requirements(entry(module)?).iter().map(|(size, _)| *size).collect();
    let max_tensors = session.machine.max_tensors;
    session.rewrite_if(module, |graph| {
        let (readers, pinned) = (graph.readers(), graph.body.pinned());
        let (weights, mut found) = (session.weights.borrow(), false);
        let choices = [true, false].map(|with_spread| recomputed(graph, with_spread));
        let (Graph { tensors, body }, scales) = (graph, Scales::of(session));
        body.rewrite(&mut |block| {
            let own: HashSet<TensorId> = block.steps.iter().filter_map(Step::as_nest).collect();
            let is_free = |id: &TensorId| own.contains(id) && !pinned.contains(id);
            let mut before: HashMap<TensorId, [TensorId; 1]> = HashMap::new();
            for first in block.steps.iter().filter_map(Step::as_nest) {
                if let Some((between, last)) = between(tensors, &readers, first)
                    && between.iter().all(is_free)
                    && own.contains(&last)
                    && !before.contains_key(&last)
                    && let Some(parts) = choices
                        .iter()
                        .find_map(|it| Parts::of(tensors, &between, it, &required, scales, last))
                    && let Some(new) = parts.rewrite(tensors, &weights, last, max_tensors)
                {
                    between.iter().for_each(|&id| tensors.absorb_origins(new, id));
                    before.insert(last, [new]);
                }
            }
            found |= !before.is_empty();
            block.put_before_nests(|id| before.remove(&id));
        });
        if found {
            simplify_block(tensors, body);
        }
        found
    })
}

/// The nests that a score works out for itself. Constants and positions alone decide some, such as
/// masks too big to fold. Others only spread smaller tensors, as a padding mask does over the queries.
fn recomputed(graph: &Graph, with_spread: bool) -> HashSet<TensorId> {
    let (tensors, mut found) = (&graph.tensors, HashSet::new());
    for id in graph.body.nests() {
        let nest = tensors.nest(id);
        let count = |id: TensorId| tensors[id].ty.count().typical();
        let is_cheap = with_spread && nest.terms.iter().all(|(term, _)| is_cheap(term));
        let is_known = |(tensor, _): (TensorId, _)| {
            matches!(tensors[tensor].definition, Definition::Literal(_) | Definition::Weight(_))
                || found.contains(&tensor)
                || (is_cheap && count(tensor) <= count(id) / 2)
        };
        if nest.is_map() && nest.loads().all(is_known) {
            found.insert(id);
        }
    }
    found
}

fn is_cheap(term: &Term) -> bool {
    match term {
        Term::Apply { op, .. } => {
            !matches!(op, DivF | DivSI | Exp | Log | Pow | Tanh | Erf | Sin | Cos)
        }
        _ => term.index_terms().is_empty(),
    }
}

fn is_product(nest: &Nest) -> bool {
    factors(nest).is_some() && nest.element() == Element::F32 && nest.reduced().len() == 1
}

/// `first` and all that follows from it before the next product, if there is just one; and that.
fn between(
    tensors: &Tensors,
    readers: &Readers,
    first: TensorId,
) -> Option<(Vec<TensorId>, TensorId)> {
    is_product(&tensors.nest(first)).then_some(())?;
    let (mut found, mut last, mut done) = (vec![first], None, 0);
    while let Some(id) = found.get(done) {
        for &reader in readers.get(id).into_iter().flatten() {
            if is_product(&tensors.nest(reader)) {
                (*last.get_or_insert(reader) == reader).then_some(())?;
            } else if !found.contains(&reader) {
                found.push(reader);
            }
            (found.len() <= MOST_NESTS).then_some(())?;
        }
        done += 1;
    }
    let is_maximum = |id: &TensorId| matches!(tensors.nest(*id).reduction(), Some(it) if matches!(it.combiner, Maximum | MaxNum));
    found.iter().any(is_maximum).then_some((found, last?))
}

/// Writes nests out as terms of one body. Its loops are the last product's, and then the depth.
struct Expansion<'a> {
    tensors: &'a Tensors,
    between: &'a [TensorId],
    recomputed: &'a HashSet<TensorId>,
    /// Sizes that no call lets be negative.
    required: &'a [Size],
    known: HashMap<(TensorId, Vec<Index>), TermId>,
    /// The last product's reduced loop, its number and its extent.
    key: (Index, usize, Size),
    started: usize,
}

impl Expansion<'_> {
    fn value(&mut self, body: &mut Body, nest: &Nest, point: &[Index]) -> TermId {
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
    fn reduced(&mut self, body: &mut Body, term: TermId, with: &[ScalarOp]) -> Option<TermId> {
        let Term::Load { tensor, at } = body.term(bare(body, term)).clone() else { return None };
        let nest = self.tensors.try_nest(tensor).filter(|_| self.between.contains(&tensor))?;
        let (key, axis, keys) = self.key.clone();
        let is_of_row =
            !at.iter().any(|it| it.is_computed() || it.uses(|var| var == Var::Loop(axis)));
        // A dynamic mask may broadcast, which gives the same number of keys another expression.
        let is_keys = |own: Size| {
            own.is_same_as(keys) || self.required.contains(&own.length().equals(keys.length()))
        };
        let is_whole = matches!(*nest.reduced(), [own] if is_keys(own));
        let fits = with.contains(&nest.reduction()?.combiner) && is_whole;
        (is_of_row && fits).then(|| self.value(body, &nest, &[at, vec![key]].concat()))
    }

    /// Whether `test` is that all scores of the row are -inf.
    fn is_hidden_row(&mut self, body: &mut Body, test: TermId, score: TermId) -> Option<()> {
        let negated = |body: &Body, term| {
            let [value, truth] = operands(body, term, Xor)?;
            (body.as_constant(truth)?.as_int() == 1).then_some(value)
        };
        let each = match negated(body, test) {
            Some(any) => self.reduced(body, any, &[Or]).and_then(|it| negated(body, it))?,
            None => self.reduced(body, test, &[And])?,
        };
        let [value, bound] = operands(body, each, EqF)?;
        let is_lowest = body.as_constant(bound)?.as_float() == f64::NEG_INFINITY;
        // Rounding may make -inf of a finite score.
        (is_lowest && unwidened(body, value) == unwidened(body, score)).then_some(())
    }

    /// The score, if `weight` is its softmax over the keys.
    fn softmax(&mut self, body: &mut Body, weight: TermId) -> Option<(TermId, Weighting)> {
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
        let [difference] = operands(body, power, Exp)?;
        let [score, maximum] = operands(body, difference, SubF)?;
        let summed = self.reduced(body, total, &[AddF])?;
        let greatest = self.reduced(body, maximum, &[Maximum, MaxNum])?;
        let are_same = |a, b| bare(body, a) == bare(body, b);
        (are_same(summed, power) && are_same(greatest, score)).then_some(())?;
        test.map_or(Some(()), |test| self.is_hidden_row(body, test, score))?;
        (body.element(score) != Element::F64 && body.element(summed) != Element::F64)
            .then_some((score, Weighting { zeroes_hidden_rows: test.is_some(), element }))
    }
}

/// Without the casts between floats around it, since intermediates may be wider.
fn bare(body: &Body, term: TermId) -> TermId {
    match body.term(term) {
        Term::Apply { op: ExtF | TruncF, args } => bare(body, args[0]),
        _ => term,
    }
}

fn operands<const N: usize>(body: &Body, term: TermId, wanted: ScalarOp) -> Option<[TermId; N]> {
    match body.term(bare(body, term)) {
        Term::Apply { op, args } if *op == wanted => args[..].try_into().ok(),
        _ => None,
    }
}

/// Attention's ingredients. Their loops are the last product's, and then the first one's depth.
struct Parts {
    first: TensorId,
    query: Nest,
    key: Nest,
    value: Nest,
    scale: f64,
    /// It loads the first product at one index.
    score: Nest,
    weighting: Weighting,
    depth: Size,
}

impl Parts {
    fn of(
        tensors: &Tensors,
        between: &[TensorId],
        recomputed: &HashSet<TensorId>,
        required: &[Size],
        scales: Scales,
        last: TensorId,
    ) -> Option<Parts> {
        let (first, outer, inner) = (between[0], tensors.nest(last), tensors.nest(between[0]));
        let (rank, depth) = (outer.shape.len(), inner.reduced()[0]);
        let loops = Index::loops(&[&outer.extents()[..], &[depth]].concat());
        let key = (loops[rank].clone(), rank, outer.reduced()[0]);
        let (mut body, known) = (Body::default(), HashMap::new());
        let mut expansion =
            Expansion { tensors, between, recomputed, required, known, key, started: 0 };
        let product = expansion.value(&mut body, &outer, &loops);
        let [a, b] = operands(&body, product, MulF)?;
        let ((score, weighting), value) = [[a, b], [b, a]]
            .into_iter()
            .find_map(|[weight, value]| Some((expansion.softmax(&mut body, weight)?, value)))?;

        let alone =
            |body: &Body, term: TermId| body.clone().finish(term, Vec::new(), Operation::Map);
        let score = body.convert(score, Element::F32);
        let (score, value) = (alone(&body, score), alone(&body, value));
        let is_between = |(tensor, _): &(TensorId, &[Index])| between.contains(tensor);
        let [(tensor, at)] = score.loads().filter(is_between).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_guarded =
            score.accesses().iter().any(|it| it.tensor == first && !it.guards.is_empty());
        let is_plain = tensor == first && !is_guarded && !at.iter().any(Index::is_computed);
        if !is_plain || value.loads().any(|load| is_between(&load)) {
            return None;
        }
        let point = [at, &loops[rank + 1..]].concat();
        let mut sides = factors(&inner)?.map(|factor| body.copy_term(&inner, factor, &point));
        sides.sort_by_key(|&side| uses(&alone(&body, side), rank));
        let (sides, scale) = scales.place(tensors, &mut body, sides);
        let [query, key] = sides.map(|side| alone(&body, side));
        let is_small = depth.typical() <= WIDEST_HEAD && score.size() <= SCORE_SIZE_LIMIT;
        (is_small && !uses(&query, rank)).then_some(Parts {
            first,
            query,
            key,
            value,
            scale,
            score,
            weighting,
            depth,
        })
    }

    /// Adds the operation, and makes `last` a view of it.
    fn rewrite(
        &self,
        tensors: &mut Tensors,
        weights: &Weights,
        last: TensorId,
        max_tensors: usize,
    ) -> Option<TensorId> {
        let outer = tensors.nest(last);
        let (shape, keys) = (&outer.shape, outer.reduced()[0]);
        let axes = || (0..shape.len()).filter(|&axis| shape[axis] != 1);
        let (others, columns): (Vec<_>, Vec<_>) = axes().partition(|&axis| uses(&self.score, axis));
        let is_row = |&axis: &usize| !uses(&self.key, axis) && !uses(&self.value, axis);
        let rows: Vec<usize> = others.iter().copied().rfind(is_row).into_iter().collect();
        let batch: Vec<usize> = others.into_iter().filter(|axis| !rows.contains(axis)).collect();
        let groups = [batch, rows, columns];
        let extents = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).collect::<Vec<_>>();
        let [batches, queries, width] =
            groups.each_ref().map(|axes| extents(axes).iter().product::<Size>());
        (width.typical() <= WIDEST_HEAD).then_some(())?;

        // A part's value at a batch, query, column, key and depth.
        let zero = &Index::from(0);
        let point = |at: [&Index; 5]| {
            let mut point = vec![Index::from(0); shape.len()];
            for (axes, flat) in groups.iter().zip(at) {
                for (&axis, index) in axes.iter().zip(flat.unflatten(&extents(axes))) {
                    point[axis] = index;
                }
            }
            point.into_iter().chain([at[3].clone(), at[4].clone()]).collect::<Vec<_>>()
        };
        let square = [batches, queries, keys];
        let scores = build(&square, Operation::Map, |body, at| {
            let point = point([&at[0], &at[1], zero, &at[2], zero]);
            body.copy(&self.score, &point, &mut |body, tensor, index, element| {
                if tensor != self.first {
                    return body.load(tensor, index, element);
                }
                let scale = Scalar::float(element, self.scale);
                let sides = [body.argument(0, element), body.constant(scale)];
                body.apply(MulF, &sides)
            })
        });
        let whole =
            || Banded { band: Band::default(), inside: scores.clone(), outside: -f64::INFINITY };
        let Banded { band, inside, outside } =
            banded(tensors, weights, &scores).unwrap_or_else(whole);
        let operation = Operation::Attention(Attention {
            extents: [keys, self.depth],
            band,
            outside: Scalar::float(Element::F32, outside),
            weighting: self.weighting,
        });
        let result = build(&[batches, queries, width], operation, |body, at| {
            let point = point(std::array::from_fn(|axis| &at[axis]));
            let [query, key, value] = [&self.query, &self.key, &self.value]
                .map(|it| body.copy_term(it, it.root(), &point));
            let scored =
                [attention::BATCH, attention::QUERY, attention::KEY].map(|it| at[it].clone());
            let score = body.copy_term(&inside, inside.root(), &scored);
            attention::Parts { query, key, score, value }.root(body)
        });
        let loaded: HashSet<TensorId> = result.loads().map(|(tensor, _)| tensor).collect();
        (loaded.len() < max_tensors).then_some(())?;
        // The view does none of the work, so the kernel that reads it must not be said to.
        let origins = std::mem::take(&mut tensors[last].origins);
        let result = tensors.add_nest(result, origins);
        let loops = Index::loops(shape);
        let flat = |axes: &Vec<usize>| {
            let own: Vec<Index> = axes.iter().map(|&axis| loops[axis].clone()).collect();
            Index::flatten(&own, &extents(axes))
        };
        tensors.set_nest(last, tensors.view(result, groups.iter().map(flat).collect(), shape));
        Some(result)
    }
}

fn uses(part: &Nest, axis: usize) -> bool {
    part.depends_on(part.root(), axis)
}
