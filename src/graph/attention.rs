//! The form in which attention becomes one kernel: five nests over batches, queries and keys.
//!
//! ```text
//! products[b, m, n] = sum over d of query * key
//! scores[b, m, n]   = any function of products[b, m, n], and a very low constant outside a band of diagonals
//! maximum[b, m]     = max over n of scores
//! total[b, m]       = sum over n of exp(scores - maximum)
//! result[b, m, e]   = sum over n of exp(scores - maximum) * (1 / total) * value
//! ```

use super::body::Body;
use super::contraction::Contraction;
use super::index::Index;
use super::nest::{Nest, Reduction, Term, TermId};
use super::scalar::ScalarOp::{self, *};
use super::scalar::{Element, ElementExt, Scalar};
use super::size::Size;
use super::{TensorId, Tensors, build};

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
#[derive(Clone, Copy, Default, PartialEq)]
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

    /// `score` inside the band. It is a `Select`, since `score` may be evaluated anywhere.
    pub fn apply(self, body: &mut Body, at: &[Index], score: TermId, outside: f64) -> TermId {
        self.tests(&at[1], &at[2]).into_iter().fold(score, |score, test| {
            let (test, hidden) =
                (body.position(test), body.constant(Scalar::float(Element::F32, outside)));
            let is_shown = body.apply_number(GeI, test, 0);
            body.apply(Select, &[is_shown, score, hidden])
        })
    }

    /// The reverse of [`Band::apply`].
    fn of(scores: &Nest) -> (Band, TermId, f64) {
        let (mut band, mut score, mut outside) = (Band::default(), scores.root(), None);
        let at = Index::loops(&scores.shape);
        let diagonal = &at[2] - &at[1];
        while let Term::Apply { op: Select, args } = scores.term(score)
            && let Term::Constant(hidden) = scores.term(args[2])
            && outside.map_or(hidden.as_float() <= VERY_LOW, |it| it == hidden.as_float())
            && let Term::Apply { op: GeI, args: sides } = scores.term(args[0])
            && *scores.term(sides[1]) == Term::Constant(Scalar::int(Element::I32, 0))
            && let Term::Position(test) = scores.term(sides[0])
        {
            let offsets = [test + &diagonal, &diagonal - test].map(|offset| offset.as_constant());
            match (offsets, band) {
                ([Some(greatest @ 0..), _], Band { greatest: None, least: None }) => {
                    band.greatest = Some(greatest)
                }
                ([_, Some(least)], Band { least: None, greatest })
                    if greatest.is_none_or(|greatest| least <= greatest) =>
                {
                    band.least = Some(least)
                }
                _ => break,
            }
            (score, outside) = (args[1], Some(hidden.as_float()));
        }
        (band, score, outside.unwrap_or(f64::NEG_INFINITY))
    }
}

fn minus_infinity(body: &mut Body) -> TermId {
    body.constant(Scalar::float(Element::F32, f64::NEG_INFINITY))
}

pub fn over(extent: Size, combiner: ScalarOp) -> Option<Reduction> {
    Some(Reduction { extents: vec![extent], combiner })
}

pub fn maximum_nest(tensors: &Tensors, scores: TensorId) -> Nest {
    let shape = tensors.shape(scores);
    build(&shape[..2], over(shape[2], Maximum), |body, at| {
        body.load(scores, at.to_vec(), Element::F32)
    })
}

pub fn total_nest(tensors: &Tensors, scores: TensorId, maximum: TensorId) -> Nest {
    let shape = tensors.shape(scores);
    build(&shape[..2], over(shape[2], AddF), |body, at| power(body, scores, maximum, at))
}

fn power(body: &mut Body, scores: TensorId, maximum: TensorId, at: &[Index]) -> TermId {
    let score = body.load(scores, at.to_vec(), Element::F32);
    let maximum = body.load(maximum, at[..2].to_vec(), Element::F32);
    let difference = body.apply(SubF, &[score, maximum]);
    body.apply(Exp, &[difference])
}

/// How the weight of a value follows from the softmax.
#[derive(Clone, Copy)]
pub struct Weighting {
    /// Whether a row of nothing but -inf gets zeros, and not NaN.
    pub zeroes_hidden_rows: bool,
    /// The type that weights are rounded to.
    pub element: Element,
}

impl Weighting {
    /// `at` is a point of the scores.
    pub fn weight(
        self,
        body: &mut Body,
        [scores, maximum, total]: [TensorId; 3],
        at: &[Index],
    ) -> TermId {
        let (power, one) = (power(body, scores, maximum, at), body.number(Element::F32, 1));
        let total = body.load(total, at[..2].to_vec(), Element::F32);
        let share = body.apply(DivF, &[one, total]);
        let mut weight = body.apply(MulF, &[power, share]);
        if self.zeroes_hidden_rows {
            let sides = [body.load(maximum, at[..2].to_vec(), Element::F32), minus_infinity(body)];
            let args = [body.apply(EqF, &sides), body.number(Element::F32, 0), weight];
            weight = body.apply(Select, &args);
        }
        let rounded = body.convert(weight, self.element);
        body.convert(rounded, Element::F32)
    }
}

pub struct Attention {
    /// Products, scores, maximum and total.
    pub inner: [TensorId; 4],
    /// The term of the scores' nest that holds inside the band.
    pub score: TermId,
    pub band: Band,
    /// The score outside the band. A finite one has weight in a row whose own scores are as low.
    pub outside: f64,
    pub weighting: Weighting,
}

impl Attention {
    /// Whether this is the result of the form.
    pub fn of(tensors: &Tensors, result: TensorId) -> Option<Attention> {
        let nest = tensors.try_nest(result).filter(|nest| nest.element() == Element::F32)?;
        let combiner = |id: &TensorId| Some(tensors.try_nest(*id)?.reduction.as_ref()?.combiner);
        let loaded = || nest.loads().map(|(tensor, _)| tensor);
        let maximum = loaded().find(|id| combiner(id) == Some(Maximum))?;
        let scores = tensors.nest(maximum).loads().next()?.0;
        let (outer, scoring) = (Contraction::batched(&nest)?, tensors.try_nest(scores)?);
        let shape = [&nest.shape[..2], nest.reduced()].concat();
        let is_scores = scoring.shape == shape && scoring.element() == Element::F32;
        if shape.len() != 3 || !is_scores || scoring.reduction.is_some() {
            return None;
        }
        (*tensors.nest(maximum) == maximum_nest(tensors, scores)).then_some(())?;
        let sum = total_nest(tensors, scores, maximum);
        let total = loaded().find(|&id| tensors.try_nest(id).is_some_and(|nest| *nest == sum))?;

        let (mut body, at) = (Body::default(), Index::loops(&nest.extents()));
        let weight = body.copy_term(&nest, outer.left, &at);
        let point = [at[0].clone(), at[1].clone(), at[3].clone()];
        let ways = [Element::F32, Element::F16, Element::Bf16].into_iter().flat_map(|element| {
            [false, true].map(|zeroes_hidden_rows| Weighting { zeroes_hidden_rows, element })
        });
        let weighting = { ways }
            .find(|way| way.weight(&mut body, [scores, maximum, total], &point) == weight)?;

        let own = Index::loops(&shape);
        let is_products = |&id: &TensorId| {
            tensors.try_nest(id).is_some_and(|inner| {
                inner.shape == shape
                    && inner.element().is_float()
                    && Contraction::batched(&inner).is_some()
                    && scoring.loads().all(|(tensor, at)| tensor != id || at == own)
            })
        };
        let products = scoring.loads().map(|(tensor, _)| tensor).find(is_products)?;
        let inner = [products, scores, maximum, total];
        let reads_inner = |(id, _): &(TermId, _)| matches!(nest.term(*id), Term::Load { tensor, .. } if inner.contains(tensor));
        let (band, score, outside) = Band::of(&scoring);
        (!nest.reached_from(outer.right).iter().any(reads_inner)).then_some(Attention {
            inner,
            score,
            band,
            outside,
            weighting,
        })
    }
}
