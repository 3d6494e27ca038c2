//! A row that is streamed is read once for each reduction. An argmax and a variance are two reductions,
//! of which the second needs the first. Here each becomes one Aggregate.
//!
//! A row that stays in registers is read once anyway, and its two reductions are less arithmetic.

use std::collections::HashMap;
use std::rc::Rc;

use super::context::{Context, Guess};
use super::function::{Function, Member};
use super::inliner::Inliner;
use super::reduce::{Schedule, domain, runs_across};
use crate::graph::body::Body;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::{Aggregate, Kind, Operation};
use crate::graph::scalar::Element::I32;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::{TensorId, Tensors, build};
use crate::target::Machine;

/// The same function with fewer passes over its rows, if they are streamed and there is such a one.
pub fn merged(
    machine: &Machine,
    tensors: &mut Tensors,
    guess: Guess,
    f: &Function,
) -> Option<Function> {
    (f.kind() == Kind::Reduce && f.operations().count() > 1).then_some(())?;
    let cx = Context::new(machine, tensors, guess);
    (!Schedule::choose(cx, f, runs_across(cx, f), 0).resident).then_some(())?;
    let (mut merger, mut is_merged) = (Merger { tensors, f: f.clone() }, false);
    for (id, nest) in &f.members {
        let merged = match nest.reduction().map(|it| it.combiner) {
            Some(MinSI) => merger.argmax(*id),
            Some(AddF) => merger.variance(*id),
            _ => None,
        };
        is_merged |= merged.is_some();
    }
    is_merged.then_some(merger.f)
}

struct Merger<'a> {
    tensors: &'a mut Tensors,
    f: Function,
}

fn operands<const N: usize>(nest: &Nest, term: TermId, wanted: ScalarOp) -> Option<[TermId; N]> {
    match nest.term(term) {
        Term::Apply { op, args } if *op == wanted => args[..].try_into().ok(),
        _ => None,
    }
}

/// One term of a map, as a map.
fn alone(nest: &Nest, term: TermId) -> Nest {
    build(&nest.shape, Operation::Map, |body, at| body.copy_term(nest, term, at))
}

impl Merger<'_> {
    /// What a reduction of one value takes in, as a map that loads no member but those of the row.
    fn summand(&self, id: TensorId) -> Option<Nest> {
        let nest = self.f.nest(id).filter(|nest| nest.reduction().is_some())?;
        let of_row = self.f.members.iter().filter(|(_, nest)| nest.shape.len() == 1);
        let loaded: HashMap<TensorId, TensorId> = of_row.map(|(id, _)| (*id, *id)).collect();
        Some(build(&nest.extents(), Operation::Map, |body, at| {
            Inliner::new(&self.f, at.to_vec(), &loaded).root(body, nest)
        }))
    }

    /// Gives a member another nest, and puts new members before it.
    fn replace(&mut self, id: TensorId, nest: Nest, before: &[TensorId]) {
        let position = self.f.members.iter().position(|it| it.0 == id).expect("it is a member");
        let before = before.iter().map(|&id| (id, self.tensors.nest(id)));
        let new: Vec<Member> = before.chain([(id, Rc::new(nest))]).collect();
        self.f.members.splice(position..=position, new);
    }

    /// A nest for each value. `values` takes the row and the column.
    fn aggregate(
        &self,
        combiner: Combiner,
        values: impl Fn(&mut Body, &[Index]) -> Vec<TermId>,
    ) -> Vec<Nest> {
        let (rows, extents) = (&self.f.main().shape, self.f.main().reduced());
        let nest = |(result, element)| {
            let operation =
                Aggregate { extents: extents.to_vec(), combiner: combiner.clone(), result };
            build(rows, Operation::Aggregate(operation), |body, at| {
                let values = values(body, at);
                body.tuple(values, element)
            })
        };
        combiner.elements().into_iter().enumerate().map(nest).collect()
    }

    /// `min(x == best ? label : none)`, where `best` is the extreme of `x`.
    fn argmax(&mut self, id: TensorId) -> Option<()> {
        let second = self.summand(id)?;
        let ([found, label, none], never) =
            (operands(&second, second.root(), Select)?, MinSI.identity(second.element())?);
        let (equal, nans) =
            operands(&second, found, Or).map_or((found, None), |[equal, nans]| (equal, Some(nans)));
        let [x, best] = operands(&second, equal, EqF).or_else(|| operands(&second, equal, EqI))?;
        if let Some(nans) = nans {
            let tested = operands(&second, nans, And)?.map(|it| operands(&second, it, NeF));
            (tested == [Some([x, x]), Some([best, best])]).then_some(())?;
        }
        let Term::Load { tensor: first, .. } = *second.term(best) else { return None };
        let extreme = self.f.nest(first)?.reduction()?.combiner;
        let fits = matches!(extreme, Maximum | Minimum | MaxNum | MinNum | MaxSI | MinSI)
            && *second.term(none) == Term::Constant(never)
            && alone(&second, label).loads().next().is_none()
            && self.summand(first)? == alone(&second, x);
        fits.then_some(())?;

        let combiner = first_extreme(extreme, second.terms[x].1, never, nans.is_some())?;
        let nests = self.aggregate(combiner, |body, at| {
            [x, label].map(|it| body.copy_term(&second, it, at)).into()
        });
        [first, id].into_iter().zip(nests).for_each(|(id, nest)| self.replace(id, nest, &[]));
        Some(())
    }

    /// `sum((x - centre)^2)`, after `sum(x)`. That is the sum of squared deviations from the mean, plus
    /// `n * (mean - centre)^2`, however the centre was worked out.
    fn variance(&mut self, id: TensorId) -> Option<()> {
        let second = self.summand(id)?;
        let [deviation, same] = operands(&second, second.root(), MulF)?;
        let [x, centre] = operands(&second, deviation, SubF)?;
        (deviation == same && !second.depends_on(centre, 1)).then_some(())?;
        let (x, element, [rows, columns]) = (alone(&second, x), second.element(), domain(&self.f));
        let is_sum = |(id, nest): &&Member| {
            nest.reduction().is_some_and(|it| it.combiner == AddF)
                && self.summand(*id).as_ref() == Some(&x)
        };
        let first = self.f.members.iter().take_while(|it| it.0 != id).find(is_sum)?.0;

        // Elements count from the row's first, so that a large mean costs the running one no digits.
        let at_start = |body: &mut Body, nest: &Nest, term: TermId, row: &Index| {
            body.copy_term(nest, term, &[row.clone(), 0.into()])
        };
        let origin =
            build(&[rows], Operation::Map, |body, at| at_start(body, &x, x.root(), &at[0]));
        let origin = self.tensors.add_nest(origin, Vec::new());
        let [sum, _, mean, squares, least, greatest] =
            <[Nest; 6]>::try_from(self.aggregate(moments(element), |body, at| {
                let sides = [
                    body.copy_term(&x, x.root(), at),
                    body.load(origin, at[..1].to_vec(), element),
                ];
                vec![
                    sides[0],
                    body.number(I32, 1),
                    body.apply(SubF, &sides),
                    body.number(element, 0),
                    sides[0],
                    sides[0],
                ]
            }))
            .ok()?;
        let known =
            [mean, squares, least, greatest].map(|nest| self.tensors.add_nest(nest, Vec::new()));
        let total = build(&[rows], Operation::Map, |body, at| {
            let origin = body.load(origin, at.to_vec(), element);
            let [mean, squares, least, greatest] =
                known.map(|id| body.load(id, at.to_vec(), element));
            let centre = at_start(body, &second, centre, &at[0]);
            let (start, count) = (body.apply(SubF, &[origin, centre]), body.size(columns, I32));
            let (gap, count) =
                (body.apply(AddF, &[mean, start]), body.apply_as(SIToFP, &[count], element));
            let scaled = body.apply(MulF, &[gap, count]);
            let total = body.apply(Fma, &[scaled, gap, squares]);
            // Infinity and overflow make NaN here, but as written only a deviation that is NaN does.
            let ends = [least, greatest].map(|end| {
                let deviation = body.apply(SubF, &[end, centre]);
                body.apply(AbsF, &[deviation])
            });
            let sides =
                [body.apply(AddF, &ends), body.constant(Scalar::float(element, f64::INFINITY))];
            let choice = [body.apply(NeF, &[total, total]), body.apply(AddF, &sides), total];
            body.apply(Select, &choice)
        });
        self.replace(first, sum, &[&[origin], &known[..]].concat());
        self.replace(id, total, &[]);
        Some(())
    }
}

/// Of an extreme, and of the least label among the elements that equal it.
fn first_extreme(
    extreme: ScalarOp,
    element: Element,
    never: Scalar,
    nans_are_equal: bool,
) -> Option<Combiner> {
    Some(Combiner::new(vec![extreme.identity(element)?, never], |body, a, b| {
        let best = body.apply(extreme, &[a[0], b[0]]);
        let labels = [a, b].map(|side| {
            let mut found =
                body.apply(if element.is_float() { EqF } else { EqI }, &[side[0], best]);
            if nans_are_equal {
                // If the one is a NaN, so is the other.
                let witness = if matches!(extreme, MaxNum | MinNum) { best } else { side[0] };
                let is_nan = body.apply(NeF, &[witness, witness]);
                found = body.apply(Or, &[found, is_nan]);
            }
            let never = body.constant(never);
            body.apply(Select, &[found, side[1], never])
        });
        vec![best, body.apply(MinSI, &labels)]
    }))
}

/// Of a sum; a count, a mean and the sum of squared deviations from it, by Chan's formula; and the
/// least and the greatest value.
fn moments(element: Element) -> Combiner {
    let identity = [element, I32, element, element].map(|it| Scalar::number(it, 0));
    let ends = [f64::INFINITY, f64::NEG_INFINITY].map(|it| Scalar::float(element, it));
    Combiner::new([&identity[..], &ends].concat(), |body, a, b| {
        let count = body.apply(AddI, &[a[1], b[1]]);
        let divisor = body.apply_number(MaxSI, count, 1);
        let [first, second, all] =
            [a[1], b[1], divisor].map(|it| body.apply_as(SIToFP, &[it], element));
        let (share, gap) = (body.apply(DivF, &[second, all]), body.apply(SubF, &[b[2], a[2]]));
        // The weight comes first, so that beside the identity no square overflows.
        let weight = body.apply(MulF, &[first, share]);
        let (weighted, squares) =
            (body.apply(MulF, &[gap, weight]), body.apply(AddF, &[a[3], b[3]]));
        vec![
            body.apply(AddF, &[a[0], b[0]]),
            count,
            body.apply(Fma, &[gap, share, a[2]]),
            body.apply(Fma, &[weighted, gap, squares]),
            body.apply(Minimum, &[a[4], b[4]]),
            body.apply(Maximum, &[a[5], b[5]]),
        ]
    })
}
