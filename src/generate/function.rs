//! A kernel function from `tosac-group-kernels`: its nests, and where their values are stored.

use std::rc::Rc;

use super::kernel::Kernel;
use super::site::Site;
use crate::error::{Error, Result};
use crate::graph::digits::invert;
use crate::graph::index::{Index, compose, shifted};
use crate::graph::nest::{Nest, Term};
use crate::graph::size::Size;
use crate::graph::{Graph, TensorId};

#[derive(Clone)]
pub struct Store {
    pub result: TensorId,
    pub member: TensorId,
    /// The result's element for a point of the member.
    pub at: Vec<Index>,
    /// Whether the member is only a piece of the result, and the argument that has the rest.
    pub is_piece: bool,
    pub rest: Option<TensorId>,
}

pub struct Function {
    /// Producers first.
    pub members: Vec<(TensorId, Rc<Nest>)>,
    pub stores: Vec<Store>,
}

/// A result that is another tensor in one range of one axis.
fn piece(graph: &Graph, result: TensorId) -> Option<Store> {
    let nest = Some(graph.tensors.nest(result)).filter(|nest| nest.reduction.is_none())?;
    let Term::Choose { when, then, otherwise } = nest.term(nest.root()) else { return None };
    let Term::Load { tensor: member, at } = nest.term(*then) else { return None };
    let (axis, _) = when[0].as_cut().filter(|_| graph.body.results.contains(&result))?;
    let (mut shape, mut ends) = (nest.shape.clone(), [0, nest.shape[axis].as_fixed()?]);
    for test in when {
        ends[usize::from(test.stride(axis) < 0)] = test.as_cut().filter(|cut| cut.0 == axis)?.1;
    }
    shape[axis] = (ends[1] - ends[0]).into();
    let from_piece = compose(at, &shifted(&Index::loops(&shape), axis, ends[0]));
    let at = shifted(&invert(&from_piece, &shape, graph.tensors.shape(*member))?, axis, ends[0]);
    let rest =
        if let Term::Load { tensor, .. } = nest.term(*otherwise) { Some(*tensor) } else { None };
    Some(Store { result, member: *member, at, is_piece: true, rest })
}

impl Function {
    pub fn of(graph: &Graph) -> Result<Function> {
        let malformed = || {
            Error::invalid("a kernel function is not in the form that tosac-group-kernels gives")
        };
        let (tensors, nests) = (&graph.tensors, graph.body.nests());
        let (mut members, mut stores) = (Vec::new(), Vec::new());
        for &id in &nests {
            let nest = tensors.nest(id);
            if let Some(store) = piece(graph, id).filter(|store| nests.contains(&store.member)) {
                stores.push(store);
                continue;
            }
            let whole = Index::loops(&nest.shape);
            // A member reads the others at its own point. Any other view of one says how to store it.
            let reorders = |(source, at): &(TensorId, &[Index])| {
                let spreads = tensors[*source].ty.count() != tensors[id].ty.count();
                nests.contains(source)
                    && !spreads
                    && (tensors.shape(*source) != nest.shape || *at != whole)
            };
            if let Some((member, at)) =
                nest.as_view().filter(reorders).filter(|_| graph.body.results.contains(&id))
            {
                let at = invert(at, &nest.shape, tensors.shape(member)).ok_or_else(malformed)?;
                stores.push(Store { result: id, member, at, is_piece: false, rest: None });
                continue;
            }
            if graph.body.results.contains(&id) {
                stores.push(Store {
                    result: id,
                    member: id,
                    at: whole,
                    is_piece: false,
                    rest: None,
                });
            }
            members.push((id, nest));
        }
        if stores.is_empty() || stores.len() != graph.body.results.len() {
            return Err(malformed());
        }
        Ok(Function { members, stores })
    }

    pub fn nest(&self, id: TensorId) -> Option<&Nest> {
        self.members.iter().find(|member| member.0 == id).map(|member| &*member.1)
    }

    /// The loads from memory that `nests` make.
    pub fn loads<'f>(
        &'f self,
        nests: &'f [(TensorId, Rc<Nest>)],
    ) -> impl Iterator<Item = (TensorId, &'f [Index])> {
        nests
            .iter()
            .flat_map(|(_, nest)| nest.loads())
            .filter(|(tensor, _)| self.nest(*tensor).is_none())
    }

    /// Lanes for a thread, so that the biggest tensors that `nests` touch get the widest accesses.
    pub fn width(&self, k: &Kernel, nests: &[(TensorId, Rc<Nest>)]) -> i64 {
        let touched = self
            .loads(nests)
            .map(|(tensor, _)| tensor)
            .chain(self.stores.iter().map(|store| store.result));
        let types: Vec<_> = touched.map(|id| &k.tensors[id].ty).collect();
        let biggest = types
            .iter()
            .map(|ty| ty.count().typical())
            .max()
            .unwrap_or(1)
            .min(self.members[0].1.extents().iter().product::<Size>().typical());
        let big = types.iter().filter(|ty| ty.count().typical() > biggest / 2);
        big.map(|ty| k.vector_width(ty.element)).min().unwrap_or(1)
    }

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
