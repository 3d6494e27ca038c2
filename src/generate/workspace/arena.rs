//! Ranges of fixed size.

use std::collections::{BTreeMap, HashMap};

use super::order::Life;
use crate::graph::size::div_ceil;

/// Hands out ranges of bytes, each in the first gap that holds it.
pub struct Arena {
    alignment: i64,
    /// The end of each range in use, by its start. All are aligned.
    taken: HashMap<i64, i64>,
    /// Likewise of the gaps, of which no two touch. The last has no end.
    gaps: BTreeMap<i64, i64>,
    /// The most that was ever needed.
    pub size: i64,
}

impl Arena {
    pub fn new(alignment: i64) -> Arena {
        Arena { alignment, taken: HashMap::new(), gaps: [(0, i64::MAX)].into(), size: 0 }
    }

    pub fn take(&mut self, bytes: i64) -> i64 {
        let length = div_ceil(bytes.max(1), self.alignment) * self.alignment;
        let gap = self.gaps.iter().find(|&(start, end)| end - start >= length);
        let (&start, &end) = gap.expect("the last gap has no end");
        self.gaps.remove(&start);
        self.gaps.extend((start + length < end).then_some((start + length, end)));
        self.taken.insert(start, start + length);
        self.size = self.size.max(start + bytes);
        start
    }

    pub fn give_back(&mut self, start: i64) {
        let Some(end) = self.taken.remove(&start) else { return };
        let before = self.gaps.range(..start).next_back().filter(|&(_, end)| *end == start);
        let start = before.map_or(start, |(&start, _)| start);
        let end = self.gaps.remove(&end).unwrap_or(end);
        self.gaps.insert(start, end);
    }
}

/// The offsets of tensors that come in the order of their births, and the bytes that all take.
pub fn first_fit(lives: &[Life], bytes: &[i64], alignment: i64) -> (Vec<i64>, i64) {
    let (mut arena, mut offsets) = (Arena::new(alignment), Vec::new());
    let mut ends: BTreeMap<usize, Vec<i64>> = BTreeMap::new();
    for (life, &bytes) in lives.iter().zip(bytes) {
        while let Some(over) = ends.first_entry().filter(|over| *over.key() < life.first) {
            over.remove().into_iter().for_each(|offset| arena.give_back(offset));
        }
        let offset = arena.take(bytes);
        ends.entry(life.last).or_default().push(offset);
        offsets.push(offset);
    }
    (offsets, arena.size)
}
