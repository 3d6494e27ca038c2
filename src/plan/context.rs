//! What schedules are chosen from: the machine, the tensors, and a guess at dynamic sizes.

use crate::graph::size::{Factor, Size};
use crate::graph::{TensorId, Tensors};
use crate::target::Machine;

/// Values for dynamic sizes. They may affect only speed, unless they are said to be a bound.
#[derive(Clone, Copy, Default)]
pub struct Guess {
    /// The last dimension that this size depends on has this value, and its others are 1.
    pub probe: Option<(Size, i64)>,
    /// Of every other dimension, if they are not to be typical.
    pub rest: Option<i64>,
    /// A size whose dimensions are at least the probed value, as keys are at least as many as queries.
    pub follower: Option<Size>,
    /// Whether a guard keeps the probed size from being greater.
    pub is_bound: bool,
}

impl Guess {
    pub const TYPICAL: Guess = Guess { probe: None, rest: None, follower: None, is_bound: false };

    pub fn at(size: Size, value: i64) -> Guess {
        Guess { probe: Some((size, value)), ..Guess::TYPICAL }
    }

    pub fn of(self, size: Size) -> i64 {
        let Some((probed, value)) = self.probe.filter(|_| !size.is_fixed()) else {
            return size.typical().max(1);
        };
        let leaves = probed.leaves();
        let given = |leaf| match leaf {
            _ if leaves.last() == Some(&leaf) => value,
            _ if leaves.contains(&leaf) => 1,
            _ => {
                let follows = self.follower.is_some_and(|it| it.leaves().contains(&leaf));
                self.rest.unwrap_or_else(|| Size::from(leaf).typical()).max(if follows {
                    value
                } else {
                    0
                })
            }
        };
        let value = size.value_at(&|argument, axis| given(Factor::Dimension(argument, axis)));
        value.unwrap_or_else(|| size.typical()).max(1)
    }

    /// The greatest value that `size` can have, if that is known.
    pub fn bound(self, size: Size) -> Option<i64> {
        let is_bound = self.is_bound && self.probe.is_some_and(|(probed, _)| probed == size);
        size.as_fixed().or(is_bound.then(|| self.of(size)))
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

impl<'a> Context<'a> {
    pub fn new(machine: &'a Machine, tensors: &'a Tensors, guess: Guess) -> Self {
        Context { machine, tensors, guess, is_exhaustive: false }
    }

    /// Of these tensors together.
    pub fn bytes(&self, ids: impl IntoIterator<Item = TensorId>) -> f64 {
        ids.into_iter().map(|id| self.guess.of(self.tensors[id].ty.bytes()) as f64).sum()
    }
}

pub fn power_of_two(at_least: i64) -> i64 {
    (at_least.clamp(1, 1 << 40) as u64).next_power_of_two() as i64
}
