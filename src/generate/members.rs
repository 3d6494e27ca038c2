//! The values of a function's members at a site, and the stores of its results.

use super::kernel::Kernel;
use super::site::Site;
use crate::graph::TensorId;
use crate::graph::index::{Index, compose};
use crate::graph::nest::Nest;
use crate::plan::function::Function;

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

    /// Computes the results whose members have `rank` axes, and stores them where `condition` holds.
    pub fn store<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        site: &mut Site<'c>,
        rank: usize,
        condition: &[Index],
    ) {
        let tensors = k.tensors;
        for store in self.stores.iter().filter(|store| tensors.shape(store.member).len() == rank) {
            self.compute(k, site, store.member);
            let position =
                |point: &Vec<Index>| tensors.position(store.result, &compose(&store.at, point));
            let positions: Vec<Index> = site.points.iter().map(position).collect();
            k.when(condition, |k| k.store(store.result, &positions, &site.members[&store.member]));
        }
    }
}
