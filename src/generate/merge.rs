//! A thread's share of a stable merge of two sorted runs, by the method of the merge path: a binary
//! search finds how much of each run comes before its first entry, and it merges on from there alone.

use super::kernel::{INDEX, Kernel};
use super::memory::Buffer;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::Size;
use crate::mlir::Value;

/// No run is 2^32 long.
const MOST_HALVINGS: i64 = 40;

/// A key as a signed integer, and the column that it came from.
#[derive(Clone, Copy)]
pub struct Entry<'c> {
    pub key: Value<'c>,
    pub place: Value<'c>,
}

#[derive(Clone, Copy)]
pub enum Memory<'c> {
    Shared {
        keys: Buffer<'c>,
        places: Buffer<'c>,
    },
    /// A key and its place side by side, in the key's type.
    Global(TensorId),
}

/// A row of entries.
pub struct Entries<'c> {
    pub memory: Memory<'c>,
    pub key: Element,
    /// Where it starts in that memory.
    pub start: Index,
    pub length: Size,
}

/// Which runs to merge. They are `depth << level` entries apart.
pub struct Runs {
    /// A thread gives `depth` entries, and this is its number along the row.
    pub thread: Index,
    pub depth: i64,
    pub level: Index,
    /// No more of a run counts.
    pub kept: Option<i64>,
}

impl<'c> Kernel<'_, 'c> {
    fn integer(&mut self, op: ScalarOp, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.apply(op, &[left, right], if op == GtI { Element::I1 } else { INDEX })
    }

    fn number(&mut self, value: i64) -> Value<'c> {
        self.scalar(Scalar::int(INDEX, value))
    }
}

impl<'c> Entries<'c> {
    fn read_key(&self, k: &mut Kernel<'_, 'c>, at: &Index) -> Value<'c> {
        match self.memory {
            Memory::Shared { keys, .. } => k.read(keys, &(&self.start + at), 1)[0],
            Memory::Global(tensor) => k.load(tensor, &[(&self.start + at) * 2], &Vec::new())[0],
        }
    }

    pub fn read(&self, k: &mut Kernel<'_, 'c>, at: &Index) -> Entry<'c> {
        let position = &self.start + at;
        match self.memory {
            Memory::Shared { places, .. } => {
                Entry { key: self.read_key(k, at), place: k.read(places, &position, 1)[0] }
            }
            Memory::Global(tensor) => {
                let pair = k.load(tensor, &[0, 1].map(|field| &position * 2 + field), &Vec::new());
                let place =
                    if self.key == INDEX { pair[1] } else { k.apply(TruncI, &pair[1..], INDEX) };
                Entry { key: pair[0], place }
            }
        }
    }

    pub fn write(&self, k: &mut Kernel<'_, 'c>, at: &Index, Entry { key, place }: Entry<'c>) {
        let position = &self.start + at;
        match self.memory {
            Memory::Shared { keys, places } => {
                k.write(keys, &position, &[key]);
                k.write(places, &position, &[place]);
            }
            Memory::Global(tensor) => {
                let place =
                    if self.key == INDEX { place } else { k.apply(ExtSI, &[place], self.key) };
                k.store(tensor, &[0, 1].map(|field| &position * 2 + field), &[key, place]);
            }
        }
    }

    pub fn select(
        &self,
        k: &mut Kernel<'_, 'c>,
        test: Value<'c>,
        then: Entry<'c>,
        otherwise: Entry<'c>,
    ) -> Entry<'c> {
        Entry {
            key: k.apply(Select, &[test, then.key, otherwise.key], self.key),
            place: k.apply(Select, &[test, then.place, otherwise.place], INDEX),
        }
    }

    /// A merge reads past the end of a run, and makes no use of that.
    fn held(&self, k: &mut Kernel<'_, 'c>, position: Value<'c>) -> Index {
        let last = k.index(&(self.length - 1).into());
        let held = k.integer(MinUI, position, last);
        k.register(held, self.length)
    }

    /// The thread's entries. Its first must exist; any past the end of the pair are no matter.
    pub fn merge(&self, k: &mut Kernel<'_, 'c>, runs: &Runs) -> Vec<Entry<'c>> {
        let [thread, level, length] =
            [&runs.thread, &runs.level, &self.length.into()].map(|it| k.index(it));
        let [one, depth] = [1, runs.depth].map(|it| k.number(it));
        let diagonal = runs.diagonal(k);
        let (own, run) = (k.integer(MulI, thread, depth), k.integer(Shl, depth, level));
        let first = k.integer(SubI, own, diagonal);
        let rest = k.integer(SubI, length, first);
        let gap = k.integer(MinUI, run, rest);
        let (second, rest) = (k.integer(AddI, first, gap), k.integer(SubI, rest, gap));
        let [first_length, second_length] =
            [gap, k.integer(MinUI, run, rest)].map(|length| match runs.kept {
                Some(kept) => {
                    let kept = k.number(kept);
                    k.integer(MinUI, length, kept)
                }
                None => length,
            });

        // Of the entries before this thread's, from `low` to `high` may be of the first run.
        let of_second = k.integer(MinUI, diagonal, second_length);
        let range =
            vec![k.integer(SubI, diagonal, of_second), k.integer(MinUI, diagonal, first_length)];
        let (bits, across) = (|n: i64| i64::from(n.ilog2()) + 1, k.integer(AddI, second, diagonal));
        let halvings = &runs.level + bits(runs.depth);
        let halvings =
            runs.kept.map_or(halvings.clone(), |kept| k.clamp(halvings, (bits(kept) + 1).into()).0);
        k.comment("Search for how many entries of the first run come before this thread's.");
        let taken = k.fold_some(&halvings, MOST_HALVINGS.into(), range, |k, _, range| {
            let (low, high) = (range[0], range[1]);
            let sum = k.integer(AddI, low, high);
            let middle = k.integer(ShrUI, sum, one);
            let next = k.integer(AddI, middle, one);
            let [a, b] =
                [k.integer(AddI, first, middle), k.integer(SubI, across, next)].map(|at| {
                    let at = self.held(k, at);
                    self.read_key(k, &at)
                });
            let (is_past, next) = (k.integer(GtI, a, b), k.integer(MinUI, next, high));
            vec![
                k.apply(Select, &[is_past, low, next], INDEX),
                k.apply(Select, &[is_past, middle, high], INDEX),
            ]
        })[0];

        let ends = [k.integer(AddI, first, first_length), k.integer(AddI, second, second_length)];
        let mut at = [k.integer(AddI, first, taken), k.integer(SubI, across, taken)];
        let read = |k: &mut Kernel<'_, 'c>, at: Value<'c>| {
            let at = self.held(k, at);
            self.read(k, &at)
        };
        let (mut heads, mut merged) = (at.map(|at| read(k, at)), Vec::new());
        for _ in 0..runs.depth {
            let (first_is_done, second_has_more) =
                (k.apply(GeI, &[at[0], ends[0]], Element::I1), k.integer(GtI, ends[1], at[1]));
            let is_less = k.integer(GtI, heads[0].key, heads[1].key);
            let is_next = k.apply(Or, &[first_is_done, is_less], Element::I1);
            let takes_second = k.apply(And, &[second_has_more, is_next], Element::I1);
            merged.push(self.select(k, takes_second, heads[1], heads[0]));
            if (merged.len() as i64) < runs.depth {
                let taken = k.apply(Select, &[takes_second, at[1], at[0]], INDEX);
                let next = k.integer(AddI, taken, one);
                let head = read(k, next);
                heads = [
                    self.select(k, takes_second, heads[0], head),
                    self.select(k, takes_second, head, heads[1]),
                ];
                at = [[at[0], next], [next, at[1]]]
                    .map(|[x, y]| k.apply(Select, &[takes_second, x, y], INDEX));
            }
        }
        merged
    }
}

impl Runs {
    /// How many entries of the merged pair come before the thread's.
    pub fn diagonal<'c>(&self, k: &mut Kernel<'_, 'c>) -> Value<'c> {
        let [thread, level] = [&self.thread, &self.level].map(|it| k.index(it));
        let [one, two, depth] = [1, 2, self.depth].map(|it| k.number(it));
        let threads = k.integer(Shl, two, level);
        let mask = k.integer(SubI, threads, one);
        let within = k.integer(And, thread, mask);
        k.integer(MulI, within, depth)
    }
}
