//! What it takes to move a tile from one layout to another.

use super::{Digit, Layout};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    /// Every thread has its elements already.
    Registers,
    /// Each gets the rest from the thread whose number differs by `mask`. They are a `digit` away.
    Shuffle {
        mask: i64,
        digit: Digit,
    },
    Shared,
}

impl Layout {
    /// With a digit of the threads moved to the end of the registers.
    pub fn gathering(&self, digit: Digit) -> Layout {
        let mut gathered = self.clone();
        for own in gathered.threads.iter_mut().filter(|own| **own == digit) {
            *own = Digit::copies(digit.size);
        }
        gathered.registers.push(digit);
        gathered
    }
}

impl Conversion {
    /// The layouts have one shape and as many threads.
    pub fn between(from: &Layout, to: &Layout, subgroup_size: i64) -> Conversion {
        let differ = |((_, own), (_, wanted)): &((i64, Digit), (i64, Digit))| own != wanted;
        let differences: Vec<_> =
            from.thread_digits().zip(to.thread_digits()).filter(differ).collect();
        match differences[..] {
            [] => Conversion::Registers,
            // More shuffles would multiply the registers that a thread needs.
            [((mask, digit), (_, wanted))]
                if wanted == Digit::copies(2) && mask < subgroup_size && mask.count_ones() == 1 =>
            {
                Conversion::Shuffle { mask, digit }
            }
            _ => Conversion::Shared,
        }
    }
}
