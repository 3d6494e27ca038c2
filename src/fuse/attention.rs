//! Finds attention by its structure, and makes it one operation.

use std::collections::{HashMap, HashSet};

use super::masks::{Banded, banded};
use super::scales::Scales;
use super::simplify::simplify_block;
use super::softmax::{Expansion, MOST_NESTS, Softmax, operands};
use crate::error::Result;
use crate::graph::attention::{self, Attention, Band, WIDEST_HEAD, Weighting};
use crate::graph::body::Body;
use crate::graph::contraction::factors;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::Size;
use crate::graph::weights::Weights;
use crate::graph::{Definition, Graph, Step, TensorId, Tensors, build};
use crate::mlir::Op;
use crate::mlir::read::entry;
use crate::mlir::write::requirements;
use crate::session::Session;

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
        Term::Position(_) => true,
        _ => term.index_terms().is_empty(),
    }
}

/// Whether it only moves a tensor's elements, by indices that fewer others give.
fn is_gather(tensors: &Tensors, id: TensorId) -> bool {
    let Some(nest) = tensors.try_nest(id).filter(|it| it.is_map()) else { return false };
    let Term::Load { at, .. } = nest.term(nest.root()) else { return false };
    let is_table = |(tensor, _): (TensorId, _)| {
        tensors[tensor].ty.count().typical() <= nest.count().typical() / 8
    };
    at.iter().any(Index::is_computed) && nest.loads().filter(|&it| !is_table(it)).count() <= 1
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

/// Attention's ingredients. Their loops are the last product's, and then the first one's depth.
struct Parts {
    first: TensorId,
    query: Nest,
    key: Nest,
    value: Nest,
    scale: f64,
    /// It loads the first product at one index.
    score: Nest,
    sink: Option<Nest>,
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
        let (mut body, mut expansion) =
            (Body::default(), Expansion::new(tensors, between, recomputed, required, key));
        let product = expansion.value(&mut body, &outer, &loops);
        let [a, b] = operands(&body, product, MulF)?;
        let (Softmax { score, sink, weighting }, value) = [[a, b], [b, a]]
            .into_iter()
            .find_map(|[weight, value]| Some((expansion.softmax(&mut body, weight)?, value)))?;

        let alone =
            |body: &Body, term: TermId| body.clone().finish(term, Vec::new(), Operation::Map);
        let score = body.convert(score, Element::F32);
        let sink = sink.map(|it| body.convert(it, Element::F32)).map(|it| alone(&body, it));
        let (score, value) = (alone(&body, score), alone(&body, value));
        let is_between = |(tensor, _): &(TensorId, &[Index])| between.contains(tensor);
        let [(tensor, at)] = score.loads().filter(is_between).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_guarded =
            score.accesses().iter().any(|it| it.tensor == first && !it.guards.is_empty());
        let is_plain = tensor == first && !is_guarded && !at.iter().any(Index::is_computed);
        let is_apart = |nest: &Nest| !nest.loads().any(|load| is_between(&load));
        if !is_plain || !is_apart(&value) || sink.iter().any(|it| !is_apart(it) || uses(it, rank)) {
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
            sink,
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
        let (others, columns): (Vec<_>, Vec<_>) = axes()
            .partition(|&axis| self.sink.iter().chain([&self.score]).any(|it| uses(it, axis)));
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
            let sink = self.sink.as_ref().map(|it| body.copy_term(it, it.root(), &point));
            attention::Parts { query, key, score, value, sink }.root(body)
        });
        // A paged cache is read where it lies.
        let cached = self.key.loads().chain(self.value.loads()).map(|it| it.0);
        let pages: Vec<TensorId> = cached.filter(|&id| is_gather(tensors, id)).collect();
        let result = tensors.expanded(&result, &|id| pages.contains(&id))?;
        let loaded: HashSet<TensorId> = result.loads().map(|(tensor, _)| tensor).collect();
        (loaded.len() < max_tensors).then_some(())?;
        // The view does none of the work, so the kernel that reads it must not be said to.
        let origins = std::mem::take(&mut tensors[last].origins);
        let result = tensors.add_nest(result, origins);
        pages.into_iter().for_each(|id| tensors.absorb_origins(result, id));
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
