//! Goes through a block in order, and puts each nest into the kernel of a producer, of a reduction
//! over the same data, or else a new one.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::concats::Piece;
use super::kernel::{Candidate, Kernel};
use super::layout::Storage;
use crate::graph::operation::Kind;
use crate::graph::{Block, TensorId, Tensors};

pub enum Group {
    Kernel(Kernel),
    /// Control flow or a condition, by its position among the block's steps.
    Step(usize),
}

struct Slot {
    group: Group,
    /// Groups run in the order of their times.
    time: usize,
    /// Whether another group reads it. Until then it can be put off.
    is_read: bool,
}

/// What is known of a function's tensors before it is grouped.
pub struct Roles {
    pub pinned: HashSet<TensorId>,
    pub on_host: HashSet<TensorId>,
    pub pieces: HashMap<TensorId, Piece>,
    /// The tensors that are made of such pieces, and need no kernel.
    pub wholes: HashSet<TensorId>,
}

/// Whether it is a single value that only comes from the block's arguments, as a counter's next is.
fn is_bookkeeping(tensors: &Tensors, block: &Block, id: TensorId) -> bool {
    let nest = tensors.nest(id);
    nest.is_map()
        && nest.count() == 1
        && block.results.contains(&id)
        && nest.loads().all(|(tensor, _)| block.args.contains(&tensor))
}

/// At the end such values share a kernel, and may overwrite what they come from.
pub fn put_bookkeeping_last(
    tensors: &Tensors,
    block: &mut Block,
    readers: &HashMap<TensorId, Vec<TensorId>>,
) {
    let mut needed: HashSet<TensorId> = readers.keys().copied().collect();
    block.walk(&mut |step| {
        needed.extend(step.operands.iter().chain(step.blocks.iter().flat_map(|it| &it.results)));
    });
    let is_last = |id: TensorId| !needed.contains(&id) && is_bookkeeping(tensors, block, id);
    let (last, first): (Vec<_>, Vec<_>) =
        block.steps.iter().cloned().partition(|step| step.as_nest().is_some_and(is_last));
    block.steps = [first, last].concat();
}

/// The groups of one block, in an order in which they can run.
pub fn group(
    tensors: &Tensors,
    block: &Block,
    roles: &Roles,
    storage: &mut Storage,
    max_tensors: usize,
) -> Vec<Group> {
    let Roles { pinned, on_host, pieces, wholes } = roles;
    let mut slots: Vec<Slot> = Vec::new();
    let mut slot_of: HashMap<TensorId, usize> = HashMap::new();
    let mut slot_of_counter: HashMap<usize, usize> = HashMap::new();
    let mut last_reducer: HashMap<TensorId, usize> = HashMap::new();
    let mut bookkeeper: Option<usize> = None;
    let home = |id: TensorId| pieces.get(&id).map_or(id, |piece| piece.whole);
    for (time, step) in block.steps.iter().enumerate() {
        let (inputs, registers) = (step.inputs(tensors), step.registers(tensors));
        let mut producers: Vec<usize> =
            inputs.iter().filter_map(|id| slot_of.get(id).copied()).collect();
        producers.extend(registers.iter().filter_map(|r| slot_of_counter.get(r)));
        producers.sort_by_key(|&slot| Reverse(slots[slot].time));
        producers.dedup();
        let ready = producers.first().map_or(0, |&slot| slots[slot].time);

        let nest = step
            .as_nest()
            .filter(|id| !on_host.contains(id) && !wholes.contains(id))
            .map(|id| (id, tensors.nest(id)));
        let candidate = nest.as_ref().map(|(id, nest)| Candidate {
            tensors,
            storage,
            id: *id,
            nest,
            is_pinned: pinned.contains(&home(*id)),
            home: home(*id),
        });
        let reduces = nest.as_ref().is_some_and(|(_, nest)| {
            matches!(nest.operation.kind(), Kind::Reduce | Kind::Contract | Kind::Scan | Kind::Sort)
        });
        let siblings = inputs.iter().filter_map(|id| last_reducer.get(id)).filter(|_| reduces);
        let joined = producers.iter().chain(siblings).copied().find(|&slot| {
            match (&mut slots[slot], &candidate) {
                (Slot { group: Group::Kernel(kernel), time, is_read }, Some(candidate)) => {
                    (*time >= ready || !*is_read) && kernel.try_add(candidate, max_tensors)
                }
                _ => false,
            }
        });
        let keeps_books = producers.is_empty()
            && nest.as_ref().is_some_and(|(id, _)| is_bookkeeping(tensors, block, *id));
        let joined = joined.or_else(|| match (&mut slots[bookkeeper?].group, &candidate) {
            (Group::Kernel(kernel), Some(next)) if keeps_books => {
                bookkeeper.filter(|_| kernel.try_add(next, max_tensors))
            }
            _ => None,
        });
        let slot = joined.unwrap_or_else(|| {
            let group =
                candidate.map_or(Group::Step(time), |first| Group::Kernel(Kernel::start(&first)));
            slots.push(Slot { group, time, is_read: false });
            slots.len() - 1
        });

        bookkeeper = keeps_books.then_some(slot);
        if slots[slot].time < ready {
            slots[slot].time = time;
        }
        if let Group::Kernel(kernel) = &slots[slot].group {
            storage
                .0
                .extend(kernel.members.last().map(|member| (member.id, member.stored.clone())));
        }
        if let Some(id) = step.as_nest().filter(|id| wholes.contains(id) && !pinned.contains(id)) {
            storage.0.insert(id, storage.following_input(tensors, &tensors.nest(id)));
        }
        for &producer in producers.iter().filter(|&&producer| producer != slot) {
            slots[producer].is_read = true;
        }
        slot_of.extend(step.results.iter().map(|&id| (id, slot)));
        slot_of_counter.extend(step.counter().map(|counter| (counter, slot)));
        last_reducer.extend(inputs.iter().filter(|_| reduces).map(|&id| (id, slot)));
    }
    slots.sort_by_key(|slot| slot.time);
    slots.into_iter().map(|slot| slot.group).collect()
}
