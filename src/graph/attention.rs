//! Attention: two products and the softmax between them, as one nest.
//!
//! ```text
//! products[b, m, n] = sum over d of query * key
//! scores[b, m, n]   = score, and a very low constant outside a band of diagonals
//! result[b, m, e]   = sum over n of softmax(scores) * value
//! ```
//!
//! A *sink* is one more score in each row's softmax, which has no value.

use std::rc::Rc;

use super::body::Body;
use super::index::Index;
use super::meaning::Meaning;
use super::nest::{Nest, Term, TermId};
use super::operation::Operation;
use super::scalar::ScalarOp::*;
use super::scalar::{Element, Scalar};
use super::size::Size;
use super::{TensorId, Tensors, build};

/// The nest's loops: `b`, `m`, `e`, `n` and `d`.
pub const BATCH: usize = 0;
pub const QUERY: usize = 1;
pub const COLUMN: usize = 2;
pub const KEY: usize = 3;
pub const DEPTH: usize = 4;

/// Beyond this width of a head, storing the scores costs less than working them out again for each
/// part of the result.
pub const WIDEST_HEAD: i64 = 256;

/// Beside scores of ordinary size, one that is this low has no weight.
pub const VERY_LOW: f64 = -1e3;

/// The least finite value of f16, bf16 or f32.
pub fn lowest(element: Element) -> f64 {
    match element {
        Element::F16 => half::f16::MIN.into(),
        Element::Bf16 => half::bf16::MIN.into(),
        _ => f32::MIN.into(),
    }
}

/// The least and the greatest `n - m` whose scores are not hidden.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Band {
    pub least: Option<i64>,
    pub greatest: Option<i64>,
}

impl Band {
    /// Indices that are all at least zero inside it.
    pub fn tests(self, row: &Index, column: &Index) -> Vec<Index> {
        let above = self.least.map(|least| column - row - least);
        above.into_iter().chain(self.greatest.map(|greatest| row - column + greatest)).collect()
    }
}

/// How the weight of a value follows from the softmax.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Weighting {
    /// Whether a row of nothing but -inf gets zeros, and not NaN.
    pub zeroes_hidden_rows: bool,
    /// The type that weights are rounded to.
    pub element: Element,
}

/// The nest's root is the tuple of its [`Parts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attention {
    /// The keys, and the depth of each.
    pub extents: [Size; 2],
    pub band: Band,
    /// The score outside the band. A finite one has weight in a row whose own scores are as low.
    pub outside: Scalar,
    pub weighting: Weighting,
}

/// All are f32.
#[derive(Clone, Copy)]
pub struct Parts {
    pub query: TermId,
    pub key: TermId,
    /// Inside the band. Its argument is the product of a query and a key.
    pub score: TermId,
    pub value: TermId,
    pub sink: Option<TermId>,
}

impl Parts {
    pub fn of(nest: &Nest) -> Parts {
        let [query, key, score, value, ref sink @ ..] = nest.parts()[..] else {
            unreachable!("the nest is attention")
        };
        Parts { query, key, score, value, sink: sink.first().copied() }
    }

    /// The same of `nest`, at another `point`.
    pub fn copied(body: &mut Body, nest: &Nest, point: &[Index]) -> Parts {
        let (own, mut copy) = (Parts::of(nest), |term| body.copy_term(nest, term, point));
        let [query, key, score, value] = [own.query, own.key, own.score, own.value].map(&mut copy);
        Parts { query, key, score, value, sink: own.sink.map(copy) }
    }

    pub fn root(self, body: &mut Body) -> TermId {
        let parts = [self.query, self.key, self.score, self.value].into_iter().chain(self.sink);
        body.tuple(parts.collect(), Element::F32)
    }
}

impl Attention {
    /// As maps and reductions. Each part is a map of its own, so that no rewrite mixes them.
    pub(super) fn meaning(&self, meaning: &mut Meaning, nest: &Nest) -> TensorId {
        let (parts, [keys, depth], f32) = (Parts::of(nest), self.extents, Element::F32);
        let square = [nest.shape[BATCH], nest.shape[QUERY], keys];
        let query = meaning.part(nest, parts.query, &[BATCH, QUERY, DEPTH], &[]);
        let key = meaning.part(nest, parts.key, &[BATCH, KEY, DEPTH], &[]);
        let load = |body: &mut Body, tensor: TensorId, at: &[Index], axes: &[usize]| {
            body.load(tensor, axes.iter().map(|&axis| at[axis].clone()).collect(), f32)
        };
        let products =
            meaning.add(build(&square, Operation::reduce(&[depth], AddF), |body, at| {
                let sides = [load(body, query, at, &[0, 1, 3]), load(body, key, at, &[0, 2, 3])];
                body.apply(MulF, &sides)
            }));
        let mut scores = meaning.part(nest, parts.score, &[BATCH, QUERY, KEY], &[products]);
        if self.band != Band::default() {
            scores = meaning.add(build(&square, Operation::Map, |body, at| {
                let sides = [load(body, scores, at, &[0, 1, 2]), body.constant(self.outside)];
                body.choose(self.band.tests(&at[1], &at[2]), sides[0], sides[1])
            }));
        }
        let over_keys = |combiner| Operation::reduce(&[keys], combiner);
        let mut maximum = meaning.add(build(&square[..2], over_keys(Maximum), |body, at| {
            load(body, scores, at, &[0, 1, 2])
        }));
        let sink = parts.sink.map(|sink| meaning.part(nest, sink, &[BATCH, QUERY], &[]));
        if let Some(sink) = sink {
            maximum = meaning.add(build(&square[..2], Operation::Map, |body, at| {
                let sides = [maximum, sink].map(|it| load(body, it, at, &[0, 1]));
                body.apply(Maximum, &sides)
            }));
        }
        let powers = meaning.add(build(&square, Operation::Map, |body, at| {
            let sides = [load(body, scores, at, &[0, 1, 2]), load(body, maximum, at, &[0, 1])];
            let difference = body.apply(SubF, &sides);
            body.apply(Exp, &[difference])
        }));
        let total = meaning.add(build(&square[..2], over_keys(AddF), |body, at| {
            load(body, powers, at, &[0, 1, 2])
        }));
        let weights = meaning.add(build(&square, Operation::Map, |body, at| {
            let mut sides = [load(body, powers, at, &[0, 1, 2]), load(body, total, at, &[0, 1])];
            if let Some(sink) = sink {
                let ends = [sink, maximum].map(|it| load(body, it, at, &[0, 1]));
                let difference = body.apply(SubF, &ends);
                let addends = [sides[1], body.apply(Exp, &[difference])];
                sides[1] = body.apply(AddF, &addends);
            }
            let mut weight = body.apply(DivF, &sides);
            if self.weighting.zeroes_hidden_rows {
                let nothing = body.constant(Scalar::float(f32, f64::NEG_INFINITY));
                let sides = [load(body, maximum, at, &[0, 1]), nothing];
                let args = [body.apply(EqF, &sides), body.number(f32, 0), weight];
                weight = body.apply(Select, &args);
            }
            let rounded = body.convert(weight, self.weighting.element);
            body.convert(rounded, f32)
        }));
        let value = meaning.part(nest, parts.value, &[BATCH, KEY, COLUMN], &[]);
        meaning.add(build(&nest.shape, over_keys(AddF), |body, at| {
            let sides = [load(body, weights, at, &[0, 1, 3]), load(body, value, at, &[0, 3, 2])];
            body.apply(MulF, &sides)
        }))
    }

    /// The reverse, from the nests of a meaning. Its extents are theirs, whatever `self` says.
    pub fn recover(self, tensors: &Tensors, inner: &[TensorId]) -> Option<Nest> {
        let reduces = |id: &TensorId| tensors.nest(*id).reduction().is_some();
        let reductions: Vec<TensorId> = inner.iter().copied().filter(reduces).collect();
        let [products, maximum, _, result] = reductions[..] else { return None };
        let loaded = |nest: &Nest, term: TermId| match nest.term(term) {
            Term::Load { tensor, .. } => Some(*tensor),
            _ => None,
        };
        let factors = |id: TensorId| {
            let nest = tensors.nest(id);
            Some(super::contraction::factors(&nest)?.map(|side| loaded(&nest, side)))
        };
        let only_load = |id: TensorId| Some(tensors.try_nest(id)?.loads().next()?.0);
        let ([query, key], [_, value]) = (factors(products)?, factors(result)?);
        let scores = only_load(maximum)?;
        let score = if self.band == Band::default() { scores } else { only_load(scores)? };

        let raises =
            |nest: &Rc<Nest>| nest.shape.len() == 2 && nest.loads().any(|it| it.0 == maximum);
        let sink = match inner.iter().map(|&id| tensors.nest(id)).find(raises) {
            Some(nest) => Some(nest.loads().map(|it| it.0).find(|&id| id != maximum)?),
            None => None,
        };

        let (shape, first) = (tensors.shape(result), tensors.nest(products));
        let [_, _, keys, depth] = first.extents()[..] else { return None };
        let extents = [shape, &[keys, depth]].concat();
        let loops = Some(Index::loops(&extents)).filter(|loops| loops.len() == 5)?;
        let mut body = Body::default();
        let mut part = |id: TensorId, axes: &[usize]| {
            let (ty, shape) = (&tensors[id].ty, axes.iter().map(|&it| &extents[it]));
            (ty.element == Element::F32 && shape.eq(&ty.shape)).then_some(())?;
            let mut load = |body: &mut Body, tensor: TensorId, at, element| match tensor {
                _ if tensor == products => body.argument(0, element),
                _ => body.load(tensor, at, element),
            };
            let at: Vec<Index> = axes.iter().map(|&axis| loops[axis].clone()).collect();
            // Upstream drops a map that only copies.
            Some(match inner.contains(&id) && id != products {
                true => body.copy(&tensors.nest(id), &at, &mut load),
                false => load(&mut body, id, at, Element::F32),
            })
        };
        let parts = Parts {
            query: part(query?, &[BATCH, QUERY, DEPTH])?,
            key: part(key?, &[BATCH, KEY, DEPTH])?,
            score: part(score, &[BATCH, QUERY, KEY])?,
            value: part(value?, &[BATCH, KEY, COLUMN])?,
            sink: sink.map_or(Some(None), |id| part(id, &[BATCH, QUERY]).map(Some))?,
        };
        let (root, operation) =
            (parts.root(&mut body), Attention { extents: [keys, depth], ..self });
        let nest = body.finish(root, shape.to_vec(), Operation::Attention(operation));
        let is_closed = nest.loads().all(|(tensor, _)| !inner.contains(&tensor));
        is_closed.then_some(nest)
    }
}
