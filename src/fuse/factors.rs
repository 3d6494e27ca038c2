//! Gives the factors of matmuls and convolutions the types and layouts that their kernels want.

use std::collections::HashMap;

use super::evaluate::evaluate;
use super::fold::fold;
use super::simplify::simplify_block;
use super::unpack::kept;
use crate::error::Result;
use crate::graph::attention::{Attention, Parts, Weighting};
use crate::graph::body::Body;
use crate::graph::contraction::{factors, narrow};
use crate::graph::index::{Index, compose};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::{Kind, Operation};
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::Size;
use crate::graph::weights::Weights;
use crate::graph::{Graph, Origin, TensorId, TensorType, Tensors, build};
use crate::layout::atom::Atom;
use crate::mlir::Op;
use crate::options::Precision;
use crate::session::Session;
use crate::target::Machine;

/// A product of at most so many rows streams its weights.
const SKINNY: i64 = 32;

pub fn prepare_factors<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite_if(module, |graph| {
        let (machine, weights) = (&session.machine, &mut *session.weights.borrow_mut());
        let (Graph { tensors, body }, mut changed) = (&mut *graph, false);
        body.rewrite(&mut |block| {
            let mut halves = HashMap::new();
            block.put_before_nests(|id| {
                let new = match tensors[id].ty.element {
                    Element::F32 if session.options.precision == Precision::Half => {
                        in_half(tensors, id, &mut halves)
                    }
                    Element::I32 if machine.multiplies(Element::I8) => {
                        without_zero_point(tensors, weights, id)
                    }
                    _ => None,
                };
                changed |= new.is_some();
                new
            });
        });
        if changed {
            fold(graph, weights);
            graph.prune();
            simplify_block(&mut graph.tensors, &graph.body);
        }
        let (mut turned, kept) = (HashMap::new(), kept(graph, weights));
        for id in graph.body.nests() {
            if graph.tensors.nest(id).loads().any(|(tensor, _)| kept.contains(&tensor)) {
                continue;
            }
            changed |= lay_out(&mut graph.tensors, weights, machine, id, &mut turned).is_some();
        }
        changed
    })
}

/// Rounds the f32 factors to f16. Returns the nests that must come first: a tensor is rounded where
/// it is made, or at compile time, so that half as much is stored.
fn in_half(
    tensors: &mut Tensors,
    id: TensorId,
    halves: &mut HashMap<TensorId, TensorId>,
) -> Option<Vec<TensorId>> {
    let (nest, mut new) = (tensors.nest(id), Vec::new());
    let is_fourier = |origin: &Origin| origin.name().contains("fft");
    (!tensors[id].origins.iter().any(is_fourier)).then_some(())?;
    let mut round = |body: &mut Body, term: TermId, at: &[Index]| {
        let factor = body.copy_term(&nest, term, at);
        let mut half = |tensor: TensorId| {
            *halves.entry(tensor).or_insert_with(|| {
                let cast = build(tensors.shape(tensor), Operation::Map, |body, at| {
                    let value = body.load(tensor, at.to_vec(), Element::F32);
                    body.convert(value, Element::F16)
                });
                new.push(tensors.add_nest(cast, tensors[id].origins.clone()));
                new[new.len() - 1]
            })
        };
        let narrow = narrowed(body, factor, &mut half);
        body.convert(narrow, Element::F32)
    };
    let rounded = if let Operation::Attention(it) = nest.operation {
        let element = Some(it.weighting.element).filter(|it| it.is_half()).unwrap_or(Element::F16);
        let (weighting, parts) = (Weighting { element, ..it.weighting }, Parts::of(&nest));
        build(&nest.shape, Operation::Attention(Attention { weighting, ..it }), |body, at| {
            let [query, key, value] =
                [parts.query, parts.key, parts.value].map(|it| round(body, it, at));
            Parts { query, key, value, ..Parts::copied(body, &nest, at) }.root(body)
        })
    } else {
        // Not a sum of squares, nor any other product that reuses nothing.
        let sides = factors(&nest).filter(|sides| {
            let differ = |axis| nest.depends_on(sides[0], axis) != nest.depends_on(sides[1], axis);
            (0..nest.shape.len()).any(differ)
        })?;
        build(&nest.shape, nest.operation.clone(), |body, at| {
            let sides = sides.map(|side| round(body, side, at));
            body.apply(MulF, &sides)
        })
    };
    tensors.set_nest(id, rounded);
    Some(new)
}

fn narrowed(body: &mut Body, term: TermId, half: &mut impl FnMut(TensorId) -> TensorId) -> TermId {
    match body.term(term).clone() {
        Term::Apply { op: ExtF, args } => args[0],
        Term::Load { tensor, at } => body.load(half(tensor), at, Element::F16),
        Term::Choose { when, then, otherwise } if !when.iter().any(Index::is_computed) => {
            let then = narrowed(body, then, half);
            let is_fill = body.as_constant(otherwise).is_some();
            let otherwise = if is_fill { otherwise } else { narrowed(body, otherwise, half) };
            let otherwise = body.convert(otherwise, body.element(then));
            body.choose(when, then, otherwise)
        }
        _ => body.convert(term, Element::F16),
    }
}

/// Tensor cores multiply bytes, and a byte less its zero point is none. So `sum (x - zero) * w`
/// becomes `sum x * w - sum zero * w`, whose second part is a constant. Padding is `zero` then.
fn without_zero_point(
    tensors: &mut Tensors,
    weights: &Weights,
    id: TensorId,
) -> Option<Vec<TensorId>> {
    let nest = tensors.nest(id);
    let [left, right] = factors(&nest).filter(|_| nest.operation.kind() == Kind::Contract)?;
    let constant = |term: TermId| match nest.term(term) {
        Term::Constant(value) => Some(value.as_int()),
        _ => None,
    };
    let byte = |term: TermId| match nest.term(term) {
        Term::Apply { op: ExtSI, args } if nest.terms[args[0]].1 == Element::I8 => Some(args[0]),
        _ => None,
    };
    let (when, centred) = match nest.term(left) {
        Term::Choose { when, then, otherwise } if constant(*otherwise) == Some(0) => {
            (&when[..], *then)
        }
        _ => (&[][..], left),
    };
    let (input, zero) = match nest.term(centred) {
        Term::Apply { op: SubI, args } => (byte(args[0])?, constant(args[1])?),
        _ => (byte(centred)?, 0),
    };
    let is_constant = matches!(nest.term(byte(right)?), Term::Load { tensor, at }
        if tensors.data(*tensor, weights).is_some() && !at.iter().any(Index::is_computed));
    let is_plain = !when.iter().any(Index::is_computed) && i8::try_from(zero).is_ok();
    (is_plain && (zero == 0 || is_constant)).then_some(())?;

    let sum = build(&nest.shape, nest.operation.clone(), |body, at| {
        let (value, fill) = (body.copy_term(&nest, input, at), body.number(Element::I8, zero));
        let padded = body.choose(when.to_vec(), value, fill);
        let sides = [body.convert(padded, Element::I32), body.copy_term(&nest, right, at)];
        body.apply(MulI, &sides)
    });
    if zero == 0 {
        tensors.set_nest(id, sum);
        return Some(Vec::new());
    }
    let varies = |axis: usize| nest.depends_on(right, axis);
    let extent = |(axis, &size)| if varies(axis) { size } else { 1.into() };
    let shape: Vec<Size> = nest.shape.iter().enumerate().map(extent).collect();
    let excess = build(&shape, nest.operation.clone(), |body, at| {
        let weight = body.copy_term(&nest, right, at);
        body.apply_number(MulI, weight, zero)
    });
    let new = [sum, excess].map(|nest| tensors.add_nest(nest, tensors[id].origins.clone()));
    let difference = build(&nest.shape, Operation::Map, |body, at| {
        let own =
            |(axis, index): (usize, &Index)| if varies(axis) { index.clone() } else { 0.into() };
        let places = [at.to_vec(), at.iter().enumerate().map(own).collect()];
        let sides = [0, 1].map(|i| body.load(new[i], places[i].clone(), Element::I32));
        body.apply(SubI, &sides)
    });
    tensors.set_nest(id, difference);
    Some(new.into())
}

/// Turns a weight that is the right factor, if it then loads in wider accesses or longer runs. `turned` has
/// those that were turned before.
fn lay_out(
    tensors: &mut Tensors,
    weights: &mut Weights,
    machine: &Machine,
    id: TensorId,
    turned: &mut HashMap<Nest, TensorId>,
) -> Option<()> {
    let nest = tensors.nest(id);
    let (sides, last) = (factors(&nest)?, nest.shape.len().checked_sub(1)?);
    let [other, term] = narrow(&nest, sides).unwrap_or(sides);
    let (Term::Load { tensor, at }, element) = &nest.terms[term] else { return None };
    let (data, deep) =
        (tensors.data(*tensor, weights)?, Vec::from_iter(last + 1..nest.extents().len()));
    let (columns, depth) = (nest.shape[last], nest.volume(&deep));
    let is_whole = tensors[*tensor].ty.count() == columns * depth
        && !nest.depends_on(other, last)
        && (0..=last).all(|axis| nest.depends_on(term, axis) == (axis == last))
        && at.iter().all(|index| !index.is_computed() && index.is_affine());
    is_whole.then_some(())?;
    // With few rows a workgroup takes few columns, which are then no long runs of memory.
    let rows: Size = nest.shape[..last].iter().product();
    let may_be_skinny = !rows.is_at_least(SKINNY + 1) && depth.is_at_least(8 * SKINNY);

    let source = |column: &Index, along: &Index| {
        compose(at, &nest.point(&[(&[last], column), (&deep, along)]))
    };
    let any = Index::loops(&[columns, depth]);
    let along_depth = tensors.position(*tensor, &source(&any[0], &any[1])).stride(1) == 1;
    let (vector, mma) = (machine.vector_bytes / element.bytes() as i64, machine.mma(*element));
    let wants_depth = match depth.alignment(vector).cmp(&columns.alignment(vector)) {
        // `ldmatrix` can turn only elements of 16 bits, and AMD's loads none.
        _ if mma.is_some_and(|it| it.takes_words() && element.bytes() != 2) => true,
        _ if mma.is_some_and(Atom::wants_k_major) && depth.alignment(vector) == vector => true,
        std::cmp::Ordering::Equal => along_depth || may_be_skinny,
        order => order.is_gt(),
    };
    (wants_depth != along_depth).then_some(())?;

    let ordered = |column, deep| if wants_depth { vec![column, deep] } else { vec![deep, column] };
    let shape = if wants_depth { vec![columns, depth] } else { vec![depth, columns] };
    let view = build(&shape, Operation::Map, |body, loops| {
        let own = ordered(loops[0].clone(), loops[1].clone());
        body.load(*tensor, source(&own[0], &own[1]), *element)
    });
    let new = *turned.entry(view).or_insert_with_key(|view| {
        let data = evaluate(tensors, view, &HashMap::from([(*tensor, data)]));
        let ty = TensorType { element: *element, shape };
        let definition = weights.define(&ty, data);
        tensors.add(ty, definition, Vec::new())
    });
    let (mut changed, loops) = (Nest::clone(&nest), Index::loops(&nest.extents()));
    let at = ordered(loops[last].clone(), Index::flatten(&loops[last + 1..], nest.reduced()));
    changed.terms[term].0 = Term::Load { tensor: new, at };
    tensors.set_nest(id, changed.rebuilt());
    Some(())
}
