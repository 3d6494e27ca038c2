//! Turns a constant causal or sliding-window mask into a band, whose outside a kernel can skip.

use std::collections::HashMap;

use super::evaluate::evaluate;
use crate::graph::attention::Band;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::Size;
use crate::graph::{Tensors, build};
use crate::weights::Weights;

/// The most elements of a mask to look at.
const MASK_LIMIT: i64 = 1 << 26;

/// Exporters hide scores with the least number of a type, or with this one.
const VERY_LOW: f64 = -1e9;

/// A term with one value inside a band and another outside.
struct Mask {
    term: TermId,
    band: Band,
    shown: Scalar,
    hidden: Scalar,
}

/// The same scores without their mask, inside its band.
pub fn banded(tensors: &Tensors, weights: &Weights, scores: &Nest) -> Option<Nest> {
    scores.shape.iter().all(|size| size.is_fixed()).then_some(())?;
    let mut is_known: Vec<bool> = Vec::new();
    for (term, _) in &scores.terms {
        let own = match term {
            Term::Load { tensor, .. } => tensors.data(*tensor, weights).is_some(),
            _ => true,
        };
        let is_fixed = term.indices().iter().flat_map(|it| it.sizes()).all(Size::is_fixed);
        is_known.push(own && is_fixed && term.operands().iter().all(|&id| is_known[id]));
    }
    let open = scores.terms.iter().zip(&is_known).filter(|(_, is_known)| !**is_known);
    let mut candidates: Vec<TermId> = open.flat_map(|((term, _), _)| term.operands()).collect();
    candidates.retain(|&id| is_known[id] && scores.depends_on(id, 1) && scores.depends_on(id, 2));
    candidates.sort();
    candidates.dedup();
    let mut masks: Vec<Mask> =
        candidates.into_iter().filter_map(|id| mask(tensors, weights, scores, id)).collect();
    let band = masks.first()?.band;
    masks.retain(|mask| mask.band == band);

    let shown = settled(scores, &masks, |mask| mask.shown);
    let hidden = settled(scores, &masks, |mask| mask.hidden);
    let lowest = level(&hidden, hidden.root())?;
    // A finite value hides nothing from a row that a second mask brings as low.
    let is_half = scores.terms.iter().any(|(_, element)| *element == Element::F16);
    let is_low = lowest <= if is_half { f64::from(half::f16::MIN) } else { VERY_LOW };
    (lowest == f64::NEG_INFINITY || (is_low && shown.loads().count() == 1)).then(|| {
        build(&scores.shape, None, |body, at| {
            let score = body.copy_term(&shown, shown.root(), at);
            band.apply(body, at, score)
        })
    })
}

fn mask(tensors: &Tensors, weights: &Weights, scores: &Nest, term: TermId) -> Option<Mask> {
    let batches = if scores.depends_on(term, 0) { scores.shape[0] } else { 1.into() };
    let shape = [batches, scores.shape[1], scores.shape[2]];
    (shape.iter().product::<Size>().fixed() <= MASK_LIMIT).then_some(())?;
    let nest = build(&shape, None, |body, at| body.copy_term(scores, term, at));
    let inputs: Option<HashMap<_, _>> =
        nest.loads().map(|(id, _)| Some((id, tensors.data(id, weights)?))).collect();
    let (data, element) = (evaluate(tensors, &nest, &inputs?), nest.element());
    let (queries, keys, size) = (shape[1].fixed(), shape[2].fixed(), element.bytes());
    let at = |position: i64| &data[position as usize * size..][..size];

    // The last query sees the last key, and every query sees some.
    let shown = at(queries * keys - 1);
    let is_shown = |row: i64, column: i64| at(row * keys + column) == shown;
    let greatest = (0..keys).rfind(|&column| is_shown(0, column))?;
    let least = (0..keys).find(|&column| is_shown(queries - 1, column))? - (queries - 1);
    let other = (0..queries * keys).find(|&position| at(position) != shown)?;
    let hidden = at(other);
    let follows = (0..).zip(data.chunks(keys as usize * size)).all(|(line, values)| {
        let row = line % queries;
        let within = row + least..=row + greatest;
        let is_right =
            |(column, value)| value == if within.contains(&column) { shown } else { hidden };
        (0..).zip(values.chunks(size)).all(is_right)
    });
    let band = Band {
        least: Some(least).filter(|&least| least > 1 - queries),
        greatest: Some(greatest).filter(|&greatest| greatest < keys - 1),
    };
    let [shown, hidden] = [shown, hidden].map(|bytes| Scalar::read(element, bytes, 0));
    (follows && least <= greatest).then_some(Mask { term, band, shown, hidden })
}

/// With a constant in the place of each mask.
fn settled(scores: &Nest, masks: &[Mask], value: impl Fn(&Mask) -> Scalar) -> Nest {
    let mut nest = scores.clone();
    for mask in masks {
        nest.terms[mask.term].0 = Term::Constant(value(mask));
        // Adding zero changes only the sign of a zero, which no softmax can tell.
        for (term, _) in nest.terms.iter_mut().filter(|_| value(mask).as_int() == 0) {
            if let Term::Apply { op: op @ AddF, args } = term
                && args[1] == mask.term
            {
                *op = SubF;
            }
        }
    }
    nest.rebuilt()
}

/// The constant that a term is, or is near to for any score of moderate size.
fn level(nest: &Nest, term: TermId) -> Option<f64> {
    match nest.term(term) {
        Term::Constant(value) => Some(value.as_float()),
        Term::Apply { op: ExtF | TruncF, args } => level(nest, args[0]),
        Term::Apply { op: AddF, args } => {
            args.iter().filter_map(|&arg| level(nest, arg)).reduce(|a, b| a + b)
        }
        Term::Apply { op: MulF, args } => match nest.term(args[1]) {
            Term::Constant(scale) => Some(level(nest, args[0])? * scale.as_float()),
            _ => None,
        },
        _ => None,
    }
}
