//! Tensors with no elements. No kernel runs over an empty loop: a launch with no work is skipped, and
//! an operation that combines nothing has a variant that starts from the identity.

use std::collections::HashMap;

use super::context::{Context, Guess};
use super::function::{Function, Store};
use super::guard::{Guard, Test};
use super::{Launch, Schedule, Variant, map, update};
use crate::graph::Tensors;
use crate::graph::operation::Operation;
use crate::graph::size::Size;
use crate::target::Machine;

/// How many values the main operation takes into each result.
fn combined(tensors: &Tensors, f: &Function) -> Option<Size> {
    match &f.main().operation {
        Operation::Attention(attention) => Some(attention.extents[0]),
        Operation::Reduce(_) | Operation::Aggregate(_) | Operation::Contract(_) => {
            Some(f.main().reduced().iter().product())
        }
        // The host's copy is all that it takes.
        Operation::Update(update) => {
            update::copied(tensors, f.main()).is_none().then_some(update.count)
        }
        Operation::Map | Operation::Scan(_) | Operation::Sort(_) => None,
    }
}

/// The variant for calls in which there is nothing to combine, unless there is then nothing to store.
pub fn variant(
    machine: &Machine,
    tensors: &mut Tensors,
    name: &str,
    f: &Function,
) -> Option<Variant> {
    let (count, rows) = (combined(tensors, f)?, &f.main().shape);
    let work: Size = rows.iter().product();
    let mut stores: Vec<Store> = f.stores.clone();
    stores.retain(|store| tensors.shape(store.member) == rows);
    if stores.is_empty() || work.vanishes_with(count) {
        return None;
    }
    let (mut new, mut members) = (HashMap::new(), Vec::new());
    for (id, nest) in f.members.iter().filter(|(_, nest)| nest.shape == *rows) {
        let nest = match nest.is_map() {
            true => nest.with_loads(|body, tensor, at, element| {
                body.load(*new.get(&tensor).unwrap_or(&tensor), at, element)
            }),
            false => nest.of_nothing(),
        };
        members.push(tensors.add_nest(nest, Vec::new()));
        new.insert(*id, members[members.len() - 1]);
    }
    stores.iter_mut().for_each(|store| store.member = new[&store.member]);
    let function = Function::new(tensors, &members, stores);
    let cx = Context::new(machine, tensors, Guess::TYPICAL);
    let schedule = Schedule::Map(map::Schedule::of(cx, &function));
    let launch = Launch {
        name: format!("{name}_empty"),
        function,
        schedule,
        choice: None,
        repeat: None,
        starts_early: false,
    };
    let (guard, tensors) = (Guard(vec![Test::AtMost(count.length(), 0)]), tensors.clone().into());
    Some(Variant { guard, work, tensors, scratch: Vec::new(), launches: vec![launch] })
}

/// What no variant serves: a size that must not be negative, and what is wrong otherwise.
pub fn requirement(f: &Function) -> Option<(Size, String)> {
    let nest = f.main();
    let Operation::Attention(attention) = &nest.operation else { return None };
    let [keys, depth] = attention.extents;
    let others = nest.shape.iter().product::<Size>() * keys;
    let message = "attention whose queries and keys have a width of 0 is unsupported";
    (!others.vanishes_with(depth))
        .then(|| ((depth.length() - 1).max(-others.length()), message.into()))
}
