//! The attention generator: two products and the softmax between them, whose scores are never stored.

mod decoding;
mod fallback;
mod products;
mod schedule;
mod softmax;
mod tiled;

use either::Either;

use super::contract::operand::Factor;
use super::function::Function;
use super::kernel::Kernel;
use super::matrix::Side;
use crate::graph::attention::Attention;
use crate::graph::contraction::Contraction;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::scalar::{Element, ScalarOp};
use schedule::{Schedule, Work};
use softmax::Softmax;

/// Returns the schedule, for people, unless the function is not attention.
pub fn generate(k: &mut Kernel, f: &Function) -> Option<String> {
    let (inner, outer) = f.members.split_at_checked(4)?;
    let attention = Attention::of(k.tensors, outer.first()?.0)?;
    inner.iter().all(|(id, _)| attention.inner.contains(id)).then_some(())?;
    let f = &Function { members: outer.to_vec(), stores: f.stores.clone() };
    let (first, last) = (&*k.tensors.nest(attention.inner[0]), &*outer[0].1);
    let (scoring, weighing) = (Contraction::batched(first)?, Contraction::batched(last)?);

    let narrow = for_matrix_units(k, f, &attention, (first, &scoring), &weighing);
    let [query, key, value] = narrow.unwrap_or([scoring.left, scoring.right, weighing.right]);
    let factors = [
        Factor::new(k, first, &scoring, Side::Left, query),
        Factor::new(k, first, &scoring, Side::Right, key),
        Factor::new(k, last, &weighing, Side::Right, value),
    ];
    for (factor, name) in factors.iter().zip(["query", "key", "value"]) {
        let is_alone = factors.iter().filter(|it| it.tensor == factor.tensor).count() == 1;
        let name = if is_alone { name } else { "heads" };
        k.tensor_names.extend(factor.tensor.map(|tensor| (tensor, name)));
    }
    let [batches, queries, keys, depth] = scoring.sizes();
    let (width, on_matrix_units) = (last.shape[2], narrow.is_some());
    let work =
        Work { sizes: [batches, queries, keys, depth, width], factors: &factors, on_matrix_units };
    let streamed =
        decoding::Schedule::candidates(k, &work, attention.band).into_iter().map(Either::Left);
    let tiles = k
        .candidates(|machine| Schedule::candidates(k, machine, &work))
        .into_iter()
        .map(Either::Right);
    let candidates: Vec<_> = streamed.chain(tiles).collect();
    let schedule = (!candidates.is_empty()).then(|| k.pick(candidates))?;
    let softmax = Softmax {
        values: match last.term(weighing.right) {
            Term::Apply { op: ScalarOp::ExtF, args } => last.terms[args[0]].1,
            _ => Element::F32,
        },
        rounds_weights: on_matrix_units && schedule.is_right(),
        zeroes_hidden_rows: attention.weighting.zeroes_hidden_rows,
    };
    match schedule {
        Either::Left(it) => decoding::generate(k, f, &attention, &weighing, softmax, it),
        Either::Right(it) => tiled::generate(k, f, &attention, &weighing, &work, softmax, it),
    }
    Some(schedule.to_string())
}

/// The query, key and value as 16-bit floats. The weights must then be rounded to that type too,
/// which does no harm if the program rounds them or else its results.
fn for_matrix_units(
    k: &Kernel,
    f: &Function,
    attention: &Attention,
    (first, scoring): (&Nest, &Contraction),
    weighing: &Contraction,
) -> Option<[TermId; 3]> {
    let (last, [query, key]) = (&f.members[0].1, scoring.narrow_factors(first)?);
    let Term::Apply { op: ScalarOp::ExtF, args } = last.term(weighing.right) else { return None };
    let element = first.terms[query].1;
    let is_rounded = attention.weighting.element == element
        || f.stores.iter().all(|store| k.tensors[store.result].ty.element == element);
    (is_rounded && last.terms[args[0]].1 == element && k.machine.multiplies(element))
        .then_some([query, key, args[0]])
}
