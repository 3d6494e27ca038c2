//! What schedules are chosen from: the machine, the tensors, and a guess at dynamic sizes.

use crate::graph::Tensors;
use crate::graph::size::{Factor, Size};
use crate::target::Machine;

/// Values for dynamic sizes. They may affect only speed: every schedule is right for all sizes.
#[derive(Clone, Copy)]
pub enum Guess {
    Typical,
    /// The last dimension that `size` depends on has this value, and its others are 1. Any dimension
    /// that it does not depend on is typical, unless there is a value for the `rest`.
    Probe {
        size: Size,
        value: i64,
        rest: Option<i64>,
    },
}

impl Guess {
    pub fn of(self, size: Size) -> i64 {
        let (Guess::Probe { size: probed, value, rest }, false) = (self, size.is_fixed()) else {
            return size.typical().max(1);
        };
        let leaves = probed.leaves();
        let given = |leaf| match leaf {
            _ if leaves.last() == Some(&leaf) => Some(value.into()),
            _ if leaves.contains(&leaf) => Some(1.into()),
            Factor::Dimension(..) => rest.map(Size::from),
            _ => None,
        };
        size.substitute(&given).typical().max(1)
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub machine: &'a Machine,
    pub tensors: &'a Tensors,
    pub guess: Guess,
    /// Whether to list every schedule that fits, and not only those that are worth timing.
    pub is_exhaustive: bool,
}

pub fn power_of_two(at_least: i64) -> i64 {
    (at_least.clamp(1, 1 << 40) as u64).next_power_of_two() as i64
}
