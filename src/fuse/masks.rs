//! Turns a causal or sliding-window mask that no input changes into a band, whose outside a kernel can skip.

use std::collections::HashMap;

use super::evaluate::evaluate;
use crate::graph::attention::{Band, VERY_LOW, lowest};
use crate::graph::index::Index;
use crate::graph::nest::{Access, Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::{Size, sizes};
use crate::graph::weights::{Bytes, Weights};
use crate::graph::{TensorId, Tensors, build};

/// The most elements of a mask to look at.
const MASK_LIMIT: i64 = 1 << 26;

/// The furthest diagonal at which a mask of dynamic size may change.
const FURTHEST: i64 = 1 << 20;

/// A term with one value inside a band and another outside.
struct Mask {
    term: TermId,
    band: Band,
    shown: Scalar,
    hidden: Scalar,
}

/// Scores without their mask.
pub struct Banded {
    pub band: Band,
    pub inside: Nest,
    pub outside: f64,
}

pub fn banded(tensors: &Tensors, weights: &Weights, scores: &Nest) -> Option<Banded> {
    let mut is_known: Vec<bool> = Vec::new();
    for (term, _) in &scores.terms {
        let own = match term {
            Term::Load { tensor, .. } => tensors.data(*tensor, weights).is_some(),
            Term::Argument(_) => false,
            _ => true,
        };
        is_known.push(own && term.operands().iter().all(|&id| is_known[id]));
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
    let outside = match hidden.as_splat().map(Scalar::as_float) {
        Some(selected) => Some(selected).filter(|&it| it <= VERY_LOW)?,
        None => is_hidden_by_addition(&shown, &hidden).then_some(f64::NEG_INFINITY)?,
    };
    Some(Banded { band, inside: shown, outside })
}

/// Only minus infinity and the lowest value of the scores' type hide what they are added to. A score
/// may be great enough to make up for any other.
fn is_hidden_by_addition(shown: &Nest, hidden: &Nest) -> bool {
    let was_half = |&id: &TermId| match hidden.term(id) {
        Term::Apply { op: ExtF, args } => hidden.terms[args[0]].1 == Element::F16,
        _ => hidden.terms[id].1 == Element::F16,
    };
    let is_half = (hidden.terms.iter()).any(
        |(term, _)| matches!(term, Term::Apply { op: AddF, args } if args.iter().any(was_half)),
    );
    // A scale may follow the mask, where that leaves it far from any other score.
    let (types, bound) = match is_half {
        true => (&[Element::F16, Element::F32][..], lowest(Element::F16)),
        false => (&[Element::Bf16, Element::F32][..], lowest(Element::F32) / 1024.0),
    };
    let hides = |it: f64| it == f64::NEG_INFINITY || types.iter().any(|&ty| it == lowest(ty));
    let Some(low) = level(hidden, hidden.root(), &hides) else { return false };
    // A finite value hides nothing from a row that is as low itself, or by a second mask.
    let is_alone = shown.terms.iter().all(|(term, _)| term.indices().is_empty());
    let is_higher = level(shown, shown.root(), &|_| true).is_none_or(|own| own > low / 1024.0);
    low == f64::NEG_INFINITY || (low <= bound && is_alone && is_higher)
}

/// How long a dynamic `axis` can be in a call that stays inside the constants which `term` loads.
fn longest(tensors: &Tensors, scores: &Nest, term: TermId, axis: usize) -> Option<i64> {
    let (own, mut bounds) = (&Index::loops(&scores.shape)[axis], Vec::new());
    for (id, guards) in scores.reached_from(term) {
        if let (Term::Load { tensor, at }, []) = (scores.term(id), &guards[..]) {
            let room =
                |(index, size): (&Index, &Size)| (*size - (index - own).as_size()?).as_fixed();
            bounds.extend(at.iter().zip(tensors.shape(*tensor)).filter_map(room));
        }
    }
    bounds.into_iter().min().filter(|&it| it > 0)
}

/// A mask of dynamic size is judged at a fixed one that shows all that it can do.
fn mask(tensors: &Tensors, weights: &Weights, scores: &Nest, term: TermId) -> Option<Mask> {
    let batches = if scores.depends_on(term, 0) { scores.shape[0].as_fixed()? } else { 1 };
    let bounds =
        [1, 2].map(|axis| scores.shape[axis].as_fixed().or(longest(tensors, scores, term, axis)));
    let part = |shape: [i64; 3]| {
        build(&sizes(&shape), Operation::Map, |body, at| body.copy_term(scores, term, at))
    };
    let whole = part([batches, bounds[0].unwrap_or(FURTHEST), bounds[1].unwrap_or(FURTHEST)]);
    let is_inside = |access: &Access| {
        let mut axes = access.at.iter().zip(tensors.shape(access.tensor));
        axes.all(|(index, &size)| index.is_within(size))
    };
    let is_fixed = scores.shape[1..].iter().all(|size| size.is_fixed());
    (whole.sizes().into_iter().all(Size::is_fixed)
        && (is_fixed || whole.accesses().iter().all(is_inside)))
    .then_some(())?;
    let inputs: Option<HashMap<_, _>> =
        whole.loads().map(|(id, _)| Some((id, tensors.data(id, weights)?))).collect();
    let (inputs, element) = (inputs?, whole.element());
    let reach = reach(tensors, &whole, &inputs);
    let enough = reach.filter(|&it| it < FURTHEST - 2).map(|it| it + 2);
    let (queries, keys) = (bounds[0].or(enough)?, bounds[1].or(enough)?);
    let size = element.bytes();

    // Up the first column and along the first row lies a value of each diagonal.
    let [column, row] =
        [[1, queries, 1], [1, 1, keys]].map(|it| evaluate(tensors, &part(it), &inputs));
    let diagonals: Vec<&[u8]> = column.chunks(size).skip(1).rev().chain(row.chunks(size)).collect();
    let band_of = |shown: &[u8]| {
        let hidden = *diagonals.iter().find(|&&value| value != shown)?;
        let first = diagonals.iter().position(|&value| value == shown)?;
        let last = diagonals.iter().rposition(|&value| value == shown)?;
        let is_right =
            |(at, &value)| value == if (first..=last).contains(&at) { shown } else { hidden };
        let [least, greatest] = [first, last].map(|at| at as i64 + 1 - queries);
        let spare = scores.shape[2] - scores.shape[1];
        let hides_no_row = greatest >= 0 && (first == 0 || spare.is_at_least(least));
        (hides_no_row && diagonals.iter().enumerate().all(is_right))
            .then_some((hidden, least, greatest))
    };
    // The first query sees the first key, or else the last the last.
    let mut corners = [queries - 1, keys - 1].into_iter().map(|at| diagonals[at as usize]);
    let (shown, (hidden, least, greatest)) = corners.find_map(|it| Some((it, band_of(it)?)))?;

    if reach.is_none() {
        (batches.saturating_mul(queries * keys) <= MASK_LIMIT).then_some(())?;
        let (data, diagonals) = (evaluate(tensors, &whole, &inputs), diagonals.concat());
        let follows = |(line, values): (i64, &[u8])| {
            diagonals[(queries - 1 - line % queries) as usize * size..].starts_with(values)
        };
        (0..).zip(data.chunks(keys as usize * size)).all(follows).then_some(())?;
    }
    let band = Band {
        least: Some(least).filter(|&least| least > 1 - queries),
        greatest: Some(greatest).filter(|&greatest| greatest < keys - 1),
    };
    let [shown, hidden] = [shown, hidden].map(|bytes| Scalar::read(element, bytes, 0));
    Some(Mask { term, band, shown, hidden })
}

/// Sees through a mask that compares ranges, which spares looking at all its elements. If the diagonal
/// alone decides it, gives the furthest one at which it may change.
fn reach(tensors: &Tensors, mask: &Nest, inputs: &HashMap<TensorId, Bytes>) -> Option<i64> {
    let at = Index::loops(&mask.shape);
    let is_diagonal =
        |index: &Index| (index - (&at[2] - &at[1]) * index.stride(2)).as_size().is_some();
    // For each term its value, if that is an index, and its reach.
    let mut known: Vec<(Option<Index>, Option<i64>)> = Vec::new();
    for (term, element) in &mask.terms {
        let difference =
            |args: &[TermId]| Some(known[args[0]].0.as_ref()? - known[args[1]].0.as_ref()?);
        let value = match term {
            _ if !matches!(element, Element::I32 | Element::I64) => None,
            Term::Constant(value) => {
                i32::try_from(value.as_int()).ok().map(|it| i64::from(it).into())
            }
            Term::Position(index) => Some(index.clone()),
            Term::Load { tensor, at } => {
                let (data, count) = (&inputs[tensor], tensors[*tensor].ty.count().fixed());
                let value = |at: i64| Scalar::read(*element, data, at as usize).as_int();
                let is_range = (0..count).all(|at| value(at).wrapping_sub(value(0)) == at);
                (is_range && i32::try_from(value(0)).is_ok())
                    .then(|| tensors.position(*tensor, at) + value(0))
            }
            Term::Apply { op: ExtSI | TruncI, args } => known[args[0]].0.clone(),
            Term::Apply { op: SubI, args } => difference(args),
            Term::Apply { op: AddI, args } => {
                known[args[0]].0.as_ref().zip(known[args[1]].0.as_ref()).map(|(a, b)| a + b)
            }
            _ => None,
        };
        // Nothing that small wraps.
        let value =
            value.filter(|it| !it.is_computed() && (it + (1 << 30)).is_within((1 << 31).into()));
        let reach = match (term, &value) {
            (_, Some(index)) if index.as_size().is_some() => Some(0),
            (_, Some(index)) => is_diagonal(index).then_some(i64::MAX),
            (Term::Apply { op: GeI | GtI | EqI | NeI, args }, _)
                if let Some(index) = difference(args) =>
            {
                is_diagonal(&index).then(|| index.offset().fixed().abs() + 1)
            }
            _ if term.indices().is_empty() => {
                term.operands().iter().try_fold(0, |most, &id| Some(known[id].1?.max(most)))
            }
            _ => None,
        };
        known.push((value, reach));
    }
    known[mask.root()].1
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

/// What a term is near to for any score of moderate size, by those constants in it that `count`.
fn level(nest: &Nest, term: TermId, counts: &dyn Fn(f64) -> bool) -> Option<f64> {
    let of = |term: TermId| level(nest, term, counts);
    match nest.term(term) {
        Term::Constant(value) => Some(value.as_float()).filter(|&it| counts(it)),
        Term::Apply { op: ExtF | TruncF, args } => of(args[0]),
        Term::Apply { op: AddF, args } => {
            args.iter().filter_map(|&arg| of(arg)).reduce(|a, b| a + b)
        }
        Term::Apply { op: MulF, args } => match nest.term(args[1]) {
            Term::Constant(scale) => Some(of(args[0])? * scale.as_float()),
            _ => None,
        },
        _ => None,
    }
}
