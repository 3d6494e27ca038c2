//! The values of a function's members at a site, and the stores of its results.

use super::kernel::Kernel;
use super::site::Site;
use crate::graph::TensorId;
use crate::graph::index::{Index, compose};
use crate::graph::nest::{Nest, TermId};
use crate::plan::function::{Function, Store};

impl Function {
    /// Makes the site know every member that `nest` reads.
    pub fn prepare<'c>(&self, k: &mut Kernel<'_, 'c>, site: &mut Site<'c>, nest: &Nest) {
        for (tensor, _) in nest.loads() {
            self.compute(k, site, tensor);
        }
    }

    /// Makes the site know `id`, if that is a member.
    pub fn compute<'c>(&self, k: &mut Kernel<'_, 'c>, site: &mut Site<'c>, id: TensorId) {
        if let Some(nest) = self.nest(id).filter(|_| !site.members.contains_key(&id)) {
            self.prepare(k, site, nest);
            let values = site.evaluate(k, nest, nest.root());
            site.members.insert(id, values);
        }
    }

    /// Stores the term `new` where the nest chooses it. Elsewhere the result is in memory already.
    fn patch<'c>(&self, k: &mut Kernel<'_, 'c>, site: &mut Site<'c>, nest: &Nest, new: TermId) {
        self.prepare(k, site, nest);
        let (Store { result, at, .. }, mut first) = (&self.stores[0], 0);
        for alike in site.conditions(k, nest).chunk_by(|a, b| a == b) {
            let lanes = first..first + alike.len();
            let mut own = Site::new(site.points[lanes.clone()].iter().cloned());
            own.members
                .extend(site.members.iter().map(|(&id, all)| (id, all[lanes.clone()].to_vec())));
            let position = |point: &Vec<Index>| k.tensors.position(*result, &compose(at, point));
            let positions: Vec<Index> = own.points.iter().map(position).collect();
            k.when(&alike[0], |k| {
                let values = own.evaluate(k, nest, new);
                k.store(*result, &positions, &values);
            });
            first = lanes.end;
        }
    }

    /// Computes the results whose members have `rank` axes, and stores them where `condition` holds.
    pub fn store<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        site: &mut Site<'c>,
        rank: usize,
        condition: &[Index],
    ) {
        if let Some((nest, new)) = k.overwritten.keys().find_map(|&arg| self.patch_of(arg)) {
            return k.when(condition, |k| self.patch(k, site, nest, new));
        }
        let tensors = k.tensors;
        // One result may need the argument that another overwrites.
        if !k.overwritten.is_empty() {
            self.stores.iter().for_each(|store| self.compute(k, site, store.member));
        }
        for store in self.stores.iter().filter(|store| tensors.shape(store.member).len() == rank) {
            self.compute(k, site, store.member);
            let position =
                |point: &Vec<Index>| tensors.position(store.result, &compose(&store.at, point));
            let positions: Vec<Index> = site.points.iter().map(position).collect();
            k.when(condition, |k| k.store(store.result, &positions, &site.members[&store.member]));
        }
    }
}
