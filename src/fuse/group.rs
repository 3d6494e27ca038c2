//! Decides which nests share a kernel.
//!
//! A kernel has a domain of points, and each point is one thread's work. A nest joins the kernel of
//! a producer if its elements map one-to-one onto the domain so that it needs only values of the
//! same point. A reduce kernel's domain is rows by columns, and members may also be one to a row.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::Generator;
use crate::graph::contraction::Contraction;
use crate::graph::digits::{complement, invert};
use crate::graph::index::{Index, compose};
use crate::graph::nest::Nest;
use crate::graph::{Block, TensorId, Tensors};

const KERNEL_SIZE_LIMIT: usize = 1200;

#[derive(Clone)]
pub struct Member {
    pub id: TensorId,
    /// The kernel's domain, or only its rows.
    pub shape: Vec<i64>,
    /// From the tensor's own indices to points of `shape`, and back.
    pub to_domain: Vec<Index>,
    pub from_domain: Vec<Index>,
}

impl Member {
    fn new(
        tensors: &Tensors,
        id: TensorId,
        to_domain: Vec<Index>,
        shape: &[i64],
    ) -> Option<Member> {
        let from_domain = invert(&to_domain, tensors.shape(id), shape)?;
        Some(Member { id, shape: shape.to_vec(), to_domain, from_domain })
    }
}

pub struct Kernel {
    pub generator: Generator,
    pub domain: Vec<i64>,
    /// Producers first.
    pub members: Vec<Member>,
    tensors: BTreeSet<TensorId>,
    size: usize,
}

pub enum Group {
    Kernel(Kernel),
    /// Control flow, by its position among the block's steps.
    Step(usize),
}

struct Slot {
    group: Group,
    /// Groups run in the order of their times.
    time: usize,
    /// Whether another group reads it. Until then it can be put off.
    is_read: bool,
}

/// The groups of one block, in an order in which they can run.
pub fn group(
    tensors: &Tensors,
    block: &Block,
    is_pinned: &dyn Fn(TensorId) -> bool,
    max_tensors: usize,
) -> Vec<Group> {
    let mut slots: Vec<Slot> = Vec::new();
    let mut slot_of: HashMap<TensorId, usize> = HashMap::new();
    let mut last_reducer: HashMap<TensorId, usize> = HashMap::new();
    for (time, step) in block.steps.iter().enumerate() {
        let inputs = step.inputs(tensors);
        let mut producers: Vec<usize> =
            inputs.iter().filter_map(|id| slot_of.get(id).copied()).collect();
        producers.sort_by_key(|&slot| Reverse(slots[slot].time));
        producers.dedup();
        let ready = producers.first().map_or(0, |&slot| slots[slot].time);

        let reduces = step.as_nest().is_some_and(|id| tensors.nest(id).reduction.is_some());
        let siblings = inputs.iter().filter_map(|id| last_reducer.get(id)).filter(|_| reduces);
        let joined = producers.iter().chain(siblings).copied().find(|&slot| {
            let Slot { group: Group::Kernel(kernel), time, is_read } = &mut slots[slot] else {
                return false;
            };
            let (Some(id), true) = (step.as_nest(), *time >= ready || !*is_read) else {
                return false;
            };
            kernel.try_add(tensors, id, is_pinned(id), max_tensors)
        });
        let slot = joined.unwrap_or_else(|| {
            let group = step
                .as_nest()
                .map_or(Group::Step(time), |id| Group::Kernel(Kernel::start(tensors, id)));
            slots.push(Slot { group, time, is_read: false });
            slots.len() - 1
        });
        if slots[slot].time < ready {
            slots[slot].time = time;
        }
        producers
            .iter()
            .filter(|&&producer| producer != slot)
            .for_each(|&producer| slots[producer].is_read = true);
        slot_of.extend(step.results.iter().map(|&id| (id, slot)));
        last_reducer.extend(inputs.iter().filter(|_| reduces).map(|&id| (id, slot)));
    }
    slots.sort_by_key(|slot| slot.time);
    slots.into_iter().map(|slot| slot.group).collect()
}

/// A reduction's row and column in terms of its loops, and how many there are of each.
fn rows_and_columns(nest: &Nest) -> ([Index; 2], [i64; 2]) {
    let loops = Index::loops(&nest.extents());
    let (kept, reduced) = loops.split_at(nest.shape.len());
    let point = [Index::flatten(kept, &nest.shape), Index::flatten(reduced, nest.reduced())];
    (point, [nest.shape.iter().product(), nest.reduced().iter().product()])
}

/// A member that keeps its elements in their order.
fn in_order(tensors: &Tensors, id: TensorId, shape: &[i64]) -> Member {
    let reshape =
        |from: &[i64], to: &[i64]| Index::flatten(&Index::loops(from), from).unflatten(to);
    let own = tensors.shape(id);
    Member {
        id,
        shape: shape.to_vec(),
        to_domain: reshape(own, shape),
        from_domain: reshape(shape, own),
    }
}

impl Kernel {
    fn start(tensors: &Tensors, id: TensorId) -> Kernel {
        let nest = tensors.nest(id);
        let (generator, domain) = match (&nest.reduction, Contraction::of(&nest)) {
            (None, _) => (Generator::Map, nest.shape.clone()),
            (_, Some(_)) => (Generator::Contract, nest.shape.clone()),
            (_, None) => (Generator::Reduce, rows_and_columns(&nest).1.to_vec()),
        };
        let first = in_order(
            tensors,
            id,
            if generator == Generator::Reduce { &domain[..1] } else { &domain },
        );
        let used = nest.loads().map(|(tensor, _)| tensor).chain([id]).collect();
        Kernel { generator, domain, members: vec![first], tensors: used, size: nest.size() }
    }

    fn try_add(
        &mut self,
        tensors: &Tensors,
        id: TensorId,
        is_pinned: bool,
        max_tensors: usize,
    ) -> bool {
        let nest = tensors.nest(id);
        let mut used = self.tensors.clone();
        used.extend(nest.loads().map(|(tensor, _)| tensor).chain([id]));
        if used.len() > max_tensors || self.size + nest.size() > KERNEL_SIZE_LIMIT {
            return false;
        }
        let member = match nest.reduction {
            Some(_) => self.place_reduction(tensors, id, &nest),
            None => self
                .place_map(tensors, id, &nest)
                .filter(|member| !is_pinned || self.stores_well(tensors, member)),
        };
        let Some(member) = member else { return false };
        self.members.push(member);
        (self.tensors, self.size) = (used, self.size + nest.size());
        true
    }

    fn place_map(&self, tensors: &Tensors, id: TensorId, nest: &Nest) -> Option<Member> {
        let reads = reads(&self.members, nest)?;
        let (shape, point) = reads.iter().max_by_key(|(shape, _)| shape.len())?;
        let mut member = Member::new(tensors, id, point.clone(), shape);
        if member.is_none() && *shape != self.domain {
            // It spreads a value of the row over the columns.
            let (column, _) = complement(&point[0], self.domain[0], &nest.shape)?;
            member = Member::new(tensors, id, vec![point[0].clone(), column], &self.domain);
        }
        member.filter(|member| reads_own_point(&reads, &member.to_domain))
    }

    fn place_reduction(&mut self, tensors: &Tensors, id: TensorId, nest: &Nest) -> Option<Member> {
        let (point, domain) = rows_and_columns(nest);
        let members = match self.generator {
            _ if Contraction::of(nest).is_some() => return None,
            Generator::Reduce if self.domain == domain => self.members.clone(),
            Generator::Map => self.as_rows(tensors, nest, &point, &domain)?,
            _ => return None,
        };
        reads_own_point(&reads(&members, nest)?, &point).then_some(())?;
        (self.generator, self.domain, self.members) = (Generator::Reduce, domain.to_vec(), members);
        Some(in_order(tensors, id, &domain[..1]))
    }

    /// A map kernel's members, moved to the rows and columns of a reduction that reads them.
    fn as_rows(
        &self,
        tensors: &Tensors,
        nest: &Nest,
        point: &[Index],
        domain: &[i64],
    ) -> Option<Vec<Member>> {
        let (_, read) = reads(&self.members, nest)?.pop()?;
        let to_rows = compose(point, &invert(&read, &nest.extents(), &self.domain)?);
        let moved = |member: &Member| {
            Member::new(tensors, member.id, compose(&to_rows, &member.to_domain), domain)
        };
        self.members.iter().map(moved).collect()
    }

    /// A map kernel's neighbouring threads must store side by side. The other kernels turn their
    /// results around, or store little.
    fn stores_well(&self, tensors: &Tensors, member: &Member) -> bool {
        let inner = self.domain.iter().rposition(|&extent| extent > 1);
        self.generator != Generator::Map
            || inner.is_none_or(|axis| {
                tensors.position(member.id, &member.from_domain).stride(axis) == 1
            })
    }
}

type Read = (Vec<i64>, Vec<Index>);

/// For each load of a member, the member's shape in the kernel and the point read. `None` if one
/// is conditional.
fn reads(members: &[Member], nest: &Nest) -> Option<Vec<Read>> {
    let read = |access: crate::graph::nest::Access| {
        let member = members.iter().find(|member| member.id == access.tensor)?;
        Some(
            access
                .guards
                .is_empty()
                .then(|| (member.shape.clone(), compose(&member.to_domain, access.at))),
        )
    };
    nest.accesses().into_iter().filter_map(read).collect()
}

fn reads_own_point(reads: &[Read], point: &[Index]) -> bool {
    reads.iter().all(|(shape, read)| {
        Index::flatten(read, shape) == Index::flatten(&point[..shape.len()], shape)
    })
}
