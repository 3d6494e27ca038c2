//! Offsets as sizes: each tensor lies on the highest of the piles below it. Most piles are seen
//! never to be the highest, so an offset is a sum, or the greatest of a few.

use std::collections::{BTreeMap, HashMap};

use super::ALIGNMENT;
use super::order::{Life, supports};
use crate::graph::size::Size;

/// The most piles in an offset, and in the size of the workspace. Beyond them, low ones are joined.
const PILES_IN_OFFSET: usize = 12;
const PILES_IN_TOTAL: usize = 32;

/// Bytes, and whether they are rounded up. Only the topmost tensor need not be.
type Block = (Size, bool);

/// How many there are of each block.
#[derive(Clone, Default)]
struct Pile(BTreeMap<Block, i64>);

impl Pile {
    /// A tensor is split into equal whole blocks and a rest, so that sums of tensors compare.
    fn with(mut self, bytes: Size, is_rounded: bool) -> Pile {
        let bytes = if bytes.length().is_at_least(0) { bytes } else { bytes.length().max(0) };
        let (unit, scale) = match bytes.terms()[..] {
            [(_, scale @ 1..)] => (bytes.floor_div(scale), scale),
            _ => (bytes.length(), 1),
        };
        let (mut whole, mut rest) = (scale / ALIGNMENT, scale % ALIGNMENT);
        if unit == 1 && is_rounded && rest > 0 {
            (whole, rest) = (whole + 1, 0);
        }
        let parts = [(ALIGNMENT, true, whole), (rest, is_rounded, i64::from(rest > 0))];
        for (scale, is_rounded, count) in parts.into_iter().filter(|it| it.2 > 0 && unit != 0) {
            let known = self.0.entry((unit * scale, is_rounded)).or_default();
            *known = known.saturating_add(count);
        }
        self
    }

    fn bytes(&self) -> Size {
        let bytes = |(&(size, is_rounded), &count): (&Block, &i64)| match is_rounded {
            true => size.length().ceil_div(ALIGNMENT) * ALIGNMENT * count,
            false => size.length() * count,
        };
        self.0.iter().map(bytes).sum()
    }

    fn typical(&self) -> i64 {
        let each = self.0.iter().map(|((size, _), count)| size.typical().saturating_mul(*count));
        each.fold(0, i64::saturating_add)
    }
}

/// The proofs so far.
#[derive(Default)]
struct Comparisons(HashMap<(Size, Size), bool>);

impl Comparisons {
    /// Whether each block of `low` fits into one of its own in `high`.
    fn covers(&mut self, high: &Pile, low: &Pile) -> bool {
        let (mut free, mut wanted) = (high.0.clone(), Vec::new());
        for (block, &count) in &low.0 {
            let own = free.entry(*block).or_default();
            wanted.extend((count > *own).then_some((*block, count - *own)));
            *own -= count.min(*own);
        }
        let mut free: Vec<(Block, i64)> = free.into_iter().filter(|it| it.1 > 0).collect();
        free.sort_by_key(|((size, _), _)| size.typical());
        wanted.sort_by_key(|((size, _), _)| -size.typical());
        wanted.into_iter().all(|((size, is_rounded), mut count)| {
            for ((room, is_whole), left) in &mut free {
                if count.min(*left) > 0 && (*is_whole || !is_rounded) && self.holds(*room, size) {
                    (count, *left) = ((count - *left).max(0), (*left - count).max(0));
                }
            }
            count == 0
        })
    }

    fn holds(&mut self, room: Size, size: Size) -> bool {
        room.typical() >= size.typical()
            && *self.0.entry((room, size)).or_insert_with(|| room.holds(size))
    }

    /// Adds a pile to those of which one is the highest.
    fn add(&mut self, piles: &mut Vec<Pile>, new: Pile, most: usize) {
        if piles.iter().any(|known| self.covers(known, &new)) {
            return;
        }
        piles.retain(|known| !self.covers(&new, known));
        piles.push(new);
        if piles.len() > most {
            piles.sort_by_key(|pile| -pile.typical());
            let mut joined = Pile::default();
            for (block, count) in piles.drain(most - 1..).flat_map(|pile| pile.0) {
                let known = joined.0.entry(block).or_default();
                *known = count.max(*known);
            }
            piles.push(joined);
        }
    }
}

/// Each tensor's offset if they lie in this order, and the size of the workspace.
pub fn stack(lives: &[Life], bytes: &[Size], order: &[usize]) -> (Vec<Size>, Size) {
    let (supports, mut comparisons) = (supports(lives, order), Comparisons::default());
    let (mut floors, mut roof) = (vec![Vec::<Pile>::new(); lives.len()], Vec::new());
    for &tensor in order {
        let mut floor = vec![Pile::default()];
        for &below in &supports[tensor] {
            for pile in &floors[below] {
                comparisons.add(&mut floor, pile.clone().with(bytes[below], true), PILES_IN_OFFSET);
            }
        }
        for pile in &floor {
            comparisons.add(&mut roof, pile.clone().with(bytes[tensor], false), PILES_IN_TOTAL);
        }
        floors[tensor] = floor;
    }
    let mut known = HashMap::new();
    let mut highest = |piles: &Vec<Pile>| {
        let all: Vec<Size> = piles.iter().map(Pile::bytes).collect();
        *(known.entry(all))
            .or_insert_with_key(|all| all.iter().copied().reduce(Size::max).unwrap_or_default())
    };
    (floors.iter().map(&mut highest).collect(), highest(&roof))
}
