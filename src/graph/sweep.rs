//! The plain meanings of Aggregate, Scan, Sort and Update. Each element of a result goes through a whole
//! row in order, which is short to say, and is never what runs.

use super::body::Body;
use super::index::Index;
use super::meaning::Meaning;
use super::nest::{Nest, TermId};
use super::operation::{Operation, Repeats, Sort, Update};
use super::scalar::ScalarOp::*;
use super::scalar::{Element, ElementExt, Scalar};
use super::size::Size;
use super::{Definition, TensorId, build};

/// A `linalg.generic` whose body may do anything with what its outputs hold so far.
pub struct Sweep {
    /// Each with the loop for every axis.
    pub inputs: Vec<(TensorId, Vec<usize>)>,
    /// What the results start as. They have the first loops.
    pub starts: Vec<TensorId>,
    pub results: Vec<TensorId>,
    /// Over all loops. Its arguments are the inputs' elements and then the results', and its root is
    /// the tuple of the new ones.
    pub body: Nest,
}

/// The loops of the result, but `inner` in place of `axis`.
pub fn along(rank: usize, axis: usize, inner: usize) -> Vec<usize> {
    (0..rank).map(|own| if own == axis { inner } else { own }).collect()
}

impl Meaning {
    /// `next` takes the loops, the inputs' elements and the results'.
    fn sweep(
        &mut self,
        extents: &[Size],
        inputs: Vec<(TensorId, Vec<usize>)>,
        starts: Vec<TensorId>,
        next: impl FnOnce(&mut Body, &[Index], &[TermId], &[TermId]) -> Vec<TermId>,
    ) -> Vec<TensorId> {
        let tensors = &mut self.graph.tensors;
        let body = build(extents, Operation::Map, |body, loops| {
            let operands = inputs.iter().map(|it| it.0).chain(starts.iter().copied()).enumerate();
            let args: Vec<TermId> =
                operands.map(|(i, id)| body.argument(i, tensors[id].ty.element)).collect();
            let (given, held) = args.split_at(inputs.len());
            let results = next(body, loops, given, held);
            body.tuple(results, Element::I1)
        });
        let like =
            |&id: &TensorId| tensors.add(tensors[id].ty.clone(), Definition::Given, Vec::new());
        let results: Vec<TensorId> = starts.iter().map(like).collect();
        self.sweeps.push(Sweep { inputs, starts, results: results.clone(), body });
        results
    }

    fn filled(&mut self, shape: &[Size], value: Scalar) -> TensorId {
        self.add(build(shape, Operation::Map, |body, _| body.constant(value)))
    }

    /// Of an Aggregate, or of a Scan, which stops at the element's own place.
    pub(super) fn combination(&mut self, nest: &Nest) -> TensorId {
        let (combiner, result) = nest.operation.combined().expect("it has a combiner");
        let (rank, axis, mut extents) = (nest.shape.len(), nest.operation.axis(), nest.extents());
        let own: Vec<usize> = (0..extents.len()).collect();
        let read = axis.map_or(own.clone(), |axis| along(rank, axis, rank));
        extents.extend(axis.map(|axis| nest.shape[axis]));
        let inputs = nest
            .parts()
            .into_iter()
            .map(|it| (self.part(nest, it, &own, &[]), read.clone()))
            .collect();
        let starts = combiner.identity.iter().map(|&it| self.filled(&nest.shape, it)).collect();
        self.sweep(&extents, inputs, starts, |body, loops, given, held| {
            let new = combiner.apply(body, held, given);
            let Some(axis) = axis else { return new };
            let places = [axis, rank].map(|it| body.position(loops[it].clone()));
            let counts = body.apply(GeI, &places);
            new.into_iter()
                .zip(held)
                .map(|(new, &old)| body.apply(Select, &[counts, new, old]))
                .collect()
        })[result]
    }

    /// Each key counts those that come before it, and each place takes the value with that count.
    pub(super) fn sort(
        &mut self,
        nest: &Nest,
        Sort { axis, length, is_descending }: Sort,
    ) -> TensorId {
        let (rank, mut row) = (nest.shape.len(), nest.shape.clone());
        row[axis] = length;
        let read = along(rank, axis, rank);
        let [key, value] = nest.named_parts().map(|it| self.part(nest, it, &read, &[]));
        let starts = [(&row, Element::I32), (&nest.shape, nest.element())];
        let [none, nothing] =
            starts.map(|(shape, element)| self.filled(shape, Scalar::number(element, 0)));

        let keys = vec![(key, (0..rank).collect()), (key, read.clone())];
        let counts = self.sweep(
            &[&row[..], &[length]].concat(),
            keys,
            vec![none],
            |body, loops, keys, held| {
                let [own, other] =
                    if is_descending { [keys[1], keys[0]] } else { [keys[0], keys[1]] };
                let (precedes, follows) = (is_less(body, other, own), is_less(body, own, other));
                let places = [axis, rank].map(|it| body.position(loops[it].clone()));
                let tie = [body.apply_number(Xor, follows, 1), body.apply(GtI, &places)];
                let wins_tie = body.apply(And, &tie);
                let is_before = body.apply(Or, &[precedes, wins_tie]);
                let one = body.apply_as(ExtUI, &[is_before], Element::I32);
                vec![body.apply(AddI, &[held[0], one])]
            },
        );
        let inputs = vec![(counts[0], read.clone()), (value, read)];
        self.sweep(&nest.extents(), inputs, vec![nothing], |body, loops, given, held| {
            let place = body.position(loops[axis].clone());
            let is_here = body.apply(EqI, &[given[0], place]);
            vec![body.apply(Select, &[is_here, given[1], held[0]])]
        })[0]
    }

    pub(super) fn update(&mut self, nest: &Nest, Update { axis, repeats, .. }: Update) -> TensorId {
        let (rank, [old, index, update]) = (nest.shape.len(), nest.named_parts());
        let (old, read) =
            (self.part(nest, old, &(0..rank).collect::<Vec<_>>(), &[]), along(rank, axis, rank));
        let inputs = [index, update].map(|it| (self.part(nest, it, &read, &[]), read.clone()));
        self.sweep(&nest.extents(), inputs.into(), vec![old], |body, loops, given, held| {
            let place = body.position(loops[axis].clone());
            let place = body.convert(place, body.element(given[0]));
            let is_here = body.apply(EqI, &[given[0], place]);
            let new = repeats.updated(body, held[0], given[1]);
            vec![body.apply(Select, &[is_here, new, held[0]])]
        })[0]
    }
}

impl Repeats {
    /// What an element becomes by one update.
    pub fn updated(self, body: &mut Body, old: TermId, update: TermId) -> TermId {
        let Repeats::Combined(op) = self else { return update };
        let wide = body.convert(old, body.element(update));
        let new = body.apply(op, &[wide, update]);
        body.convert(new, body.element(old))
    }
}

/// In the order of a sort.
fn is_less(body: &mut Body, x: TermId, y: TermId) -> TermId {
    if !body.element(x).is_float() {
        return body.apply(GtI, &[y, x]);
    }
    let only_other_is_nan = [body.apply(EqF, &[x, x]), body.apply(NeF, &[y, y])];
    let ways = [body.apply(GtF, &[y, x]), body.apply(And, &only_other_is_nan)];
    body.apply(Or, &ways)
}
