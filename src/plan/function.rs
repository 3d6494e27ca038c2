//! The work of one launch: its nests, and where their values are stored.

use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::attention::live::Ranges;
use crate::error::{Error, Result};
use crate::graph::digits::invert;
use crate::graph::gemv::Gemv;
use crate::graph::index::{Index, compose, shifted};
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::{Kind, Operation};
use crate::graph::size::Size;
use crate::graph::{Graph, TensorId, Tensors, build};
use crate::target::Machine;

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

pub type Member = (TensorId, Rc<Nest>);

/// Its members all run over one domain, or over only the rows of a reduction's, and read each other
/// at their own point.
#[derive(Clone)]
pub struct Function {
    /// The tensors in memory that it reads, and that it writes.
    pub args: Vec<TensorId>,
    pub results: Vec<TensorId>,
    /// Producers first.
    pub members: Vec<Member>,
    pub stores: Vec<Store>,
    /// Of attention, if an earlier launch has found them. They are among its arguments.
    pub key_ranges: Option<Ranges>,
}

impl Store {
    /// Of a member that is a result as it stands.
    pub fn whole(tensors: &Tensors, id: TensorId) -> Store {
        let at = Index::loops(tensors.shape(id));
        Store { result: id, member: id, at, is_piece: false, rest: None }
    }
}

/// A result that is another tensor in one range of one axis.
fn piece(graph: &Graph, result: TensorId) -> Option<Store> {
    let nest = Some(graph.tensors.nest(result)).filter(|nest| nest.is_map())?;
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
    /// Of a function from `tosac-group-kernels`.
    pub fn of(graph: &Graph) -> Result<Function> {
        let malformed = || {
            Error::invalid("a kernel function is not in the form that tosac-group-kernels gives")
        };
        let (args, results) = (graph.body.args.clone(), graph.body.results.clone());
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
                if let Some(at) = invert(at, &nest.shape, tensors.shape(member)) {
                    stores.push(Store { result: id, member, at, is_piece: false, rest: None });
                    continue;
                }
                // A GEMV's tail may do no more than swap twins.
                Gemv::of(tensors, &tensors.nest(member)).ok_or_else(malformed)?;
            }
            if graph.body.results.contains(&id) {
                stores.push(Store::whole(tensors, id));
            }
            members.push((id, nest));
        }
        if stores.is_empty() || stores.len() != graph.body.results.len() {
            return Err(malformed());
        }
        Ok(Function { args, results, members, stores, key_ranges: None })
    }

    /// One that reads what these members load.
    pub fn new(tensors: &Tensors, members: &[TensorId], stores: Vec<Store>) -> Function {
        let members: Vec<Member> = members.iter().map(|&id| (id, tensors.nest(id))).collect();
        let results = stores.iter().map(|store| store.result).unique().collect();
        let f = Function { args: Vec::new(), results, members, stores, key_ranges: None };
        let rests = f.stores.iter().filter_map(|store| store.rest);
        let args = f.loads(&f.members).map(|(tensor, _)| tensor).chain(rests).unique().collect();
        Function { args, ..f }
    }

    /// With `first` in place of its first member, and all over that one's shape. Points keep their order.
    pub fn with_first(&self, tensors: &mut Tensors, first: Nest) -> Function {
        let shape = first.shape.clone();
        let point = Index::flatten(&Index::loops(&shape), &shape).unflatten(&self.main().shape);
        let mut new = HashMap::from([(self.members[0].0, tensors.add_nest(first, Vec::new()))]);
        for (id, nest) in &self.members[1..] {
            let moved = build(&shape, Operation::Map, |body, own| {
                body.copy(nest, &point, &mut |body, tensor, at, element| match new.get(&tensor) {
                    Some(&member) => body.load(member, own.to_vec(), element),
                    None => body.load(tensor, at, element),
                })
            });
            new.insert(*id, tensors.add_nest(moved, Vec::new()));
        }
        let moved =
            |it: &Store| Store { member: new[&it.member], at: compose(&it.at, &point), ..*it };
        let members: Vec<TensorId> = self.members.iter().map(|(id, _)| new[id]).collect();
        Function::new(tensors, &members, self.stores.iter().map(moved).collect())
    }

    /// The operation that decides its schedule. The others are fused into that.
    pub fn main(&self) -> &Rc<Nest> {
        &self.members.iter().find(|(_, nest)| !nest.is_map()).unwrap_or(&self.members[0]).1
    }

    pub fn kind(&self) -> Kind {
        self.main().operation.kind()
    }

    /// The members that are no maps. Of those that share their work, the first.
    pub fn operations(&self) -> impl Iterator<Item = &Member> {
        let is_first = |(i, (_, nest)): &(usize, &Member)| {
            !nest.is_map()
                && !self.members[..*i].iter().any(|(_, earlier)| earlier.is_sibling(nest))
        };
        self.members.iter().enumerate().filter(is_first).map(|(_, member)| member)
    }

    pub fn nest(&self, id: TensorId) -> Option<&Nest> {
        self.members.iter().find(|member| member.0 == id).map(|member| &*member.1)
    }

    /// The loads from memory that `nests` make.
    pub fn loads<'f>(
        &'f self,
        nests: &'f [Member],
    ) -> impl Iterator<Item = (TensorId, &'f [Index])> {
        nests
            .iter()
            .flat_map(|(_, nest)| nest.loads())
            .filter(|(tensor, _)| self.nest(*tensor).is_none())
    }

    /// Lanes for a thread, so that the biggest tensors that `nests` touch get the widest accesses.
    pub fn width(&self, machine: &Machine, tensors: &Tensors, nests: &[Member]) -> i64 {
        let touched = self
            .loads(nests)
            .map(|(tensor, _)| tensor)
            .chain(self.stores.iter().map(|store| store.result));
        let types: Vec<_> = touched.map(|id| &tensors[id].ty).collect();
        let biggest = types
            .iter()
            .map(|ty| ty.count().typical())
            .max()
            .unwrap_or(1)
            .min(self.main().extents().iter().product::<Size>().typical());
        let big = types.iter().filter(|ty| ty.count().typical() > biggest / 2);
        big.map(|ty| machine.vector_width(ty.element)).min().unwrap_or(1)
    }
}
