//! How a plan can write a result into the memory of an argument.

use itertools::iproduct;

use super::function::{Function, Store};
use super::{Plan, Schedule, update};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Kind;
use crate::graph::{TensorId, Tensors};
use crate::target::Machine;

/// By their positions among the function's results and arguments.
#[derive(Clone, Copy, PartialEq)]
pub struct Offer {
    pub result: usize,
    pub operand: usize,
    pub how: InPlace,
}

#[derive(Clone, Copy, PartialEq)]
pub enum InPlace {
    /// It must: it writes one piece of a concatenation, and the argument has the earlier ones.
    Piece,
    /// It writes some elements, or none. Unless it may have the argument, the host copies that first.
    Update,
    /// It may: the thread that reads an element is the one that writes it.
    Overwrite,
    /// Likewise, and then it touches only a part, as `tensor.insert_slice` does.
    Patch,
}

impl Function {
    /// The argument whose bytes are the one result's, as in a reshape.
    pub fn same_as(&self, tensors: &Tensors) -> Option<TensorId> {
        let ([(_, nest)], [store]) = (&self.members[..], &self.stores[..]) else { return None };
        let (arg, at) = nest.as_view().filter(|_| !store.is_piece)?;
        (tensors[arg].ty.count() == tensors[store.result].ty.count()
            && tensors.position(arg, at) == tensors.position(store.result, &store.at))
        .then_some(arg)
    }

    /// If its one result is `arg` but where a choice holds: the nest of that choice, and the new value.
    pub fn patch_of(&self, arg: TensorId) -> Option<(&Nest, TermId)> {
        let nest = self.nest(self.stores[0].member).filter(|_| self.stores.len() == 1)?;
        let Term::Choose { then, otherwise, .. } = nest.term(nest.root()) else { return None };
        let is_old = matches!(nest.term(*otherwise), Term::Load { tensor, .. } if *tensor == arg);
        is_old.then_some((nest, *then))
    }
}

impl Plan {
    /// Each argument that the host copies to a result before the last launch, with that result.
    pub fn copies(&self) -> Vec<(TensorId, TensorId)> {
        let members = self.whole.members.iter();
        members.filter_map(|(id, nest)| Some((update::copied(&self.tensors, nest)?, *id))).collect()
    }

    pub fn offers(&self, machine: &Machine) -> Vec<Offer> {
        let f = &self.whole;
        let offer = |result: TensorId, arg: TensorId, how: InPlace| {
            let position = |among: &[TensorId], id| among.iter().position(|&known| known == id);
            Some(Offer {
                result: position(&f.results, result)?,
                operand: position(&f.args, arg)?,
                how,
            })
        };
        let mut copies = self.copies();
        copies.extend(f.same_as(&self.tensors).map(|old| (old, f.results[0])));
        if !copies.is_empty() {
            // The launch that writes may not take its indices or its updates from there.
            let writers = || self.variants.iter().filter_map(|it| it.launches.last());
            copies.retain(|(old, _)| writers().all(|it| !it.function.args.contains(old)));
            let offered = |(old, result)| offer(result, old, InPlace::Update);
            return copies.into_iter().filter_map(offered).collect();
        }
        let pieces = f.stores.iter().filter_map(|it| offer(it.result, it.rest?, InPlace::Piece));
        let overwritten =
            iproduct!(&f.stores, &f.args).filter(|it| self.can_overwrite(machine, it.0, *it.1));
        let how = |arg| if f.patch_of(arg).is_some() { InPlace::Patch } else { InPlace::Overwrite };
        pieces
            .chain(overwritten.filter_map(|(store, &arg)| offer(store.result, arg, how(arg))))
            .collect()
    }

    /// Of several results, only single values may.
    fn can_overwrite(&self, machine: &Machine, store: &Store, arg: TensorId) -> bool {
        let (f, tensors) = (&self.whole, &self.tensors);
        let is_linear =
            |schedule: &Schedule| matches!(schedule, Schedule::Map(it) if it.transpose.is_none());
        let (old, new) = (&tensors[arg].ty, &tensors[store.result].ty);
        let written = tensors.position(store.result, &store.at);
        f.kind() == Kind::Map
            && (f.stores.len() == 1 || new.count() == 1)
            && self.launches().all(|(_, launch)| is_linear(&launch.schedule))
            && !store.is_piece
            && (old.element, old.count()) == (new.element, new.count())
            && !machine.may_repeat_workgroups(new.count())
            && f.loads(&f.members).all(|(id, at)| id != arg || tensors.position(id, at) == written)
    }
}
