//! The generator of Sort. A team fills a tile in shared memory with sorted entries, and writes them out.
//!
//! Only keys and places move. The values that follow a key are loaded from its place at the end.
//! Padding has the greatest key and comes last, so a stable sort leaves it behind every real entry.

use super::kernel::{Condition, INDEX, Kernel};
use super::merge::{Entries, Entry, Memory, Runs};
use super::site::Site;
use crate::graph::TensorId;
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::size::{Size, div_ceil};
use crate::mlir::Value;
use crate::plan::function::Function;
use crate::plan::rows::Rows;
use crate::plan::sort::{Pass, Schedule, Tile, key_type, operation};

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    let (Schedule { tile, teams, chunks, .. }, rows, key) =
        (*schedule, Rows::of(f.main()), key_type(f.main()));
    let units = rows.count() * chunks;
    let (group, thread) = k.launch(units.ceil_div(teams), teams * tile.parts);
    let (team, part) = (thread.quotient(tile.parts), thread.remainder(tile.parts));
    // Teams past the last repeat it, for the barriers, and store nothing.
    let (unit, mask) = k.clamp(group * teams + &team, units);
    let (row, chunk) = (unit.quotient(chunks), unit.remainder(chunks));
    k.define(&[(&part, "part"), (&row, "row"), (&chunk, "chunk")]);
    let [keys, places] = [("keys", key), ("places", INDEX)]
        .map(|(name, element)| k.shared(name, element, teams * tile.entries(), 1));
    let shared = Entries {
        memory: Memory::Shared { keys, places },
        key,
        start: team * tile.entries(),
        length: tile.entries().into(),
    };
    let sorter = Sorter { f, schedule, rows, row, chunk, part, mask, shared };
    match schedule.pass {
        Pass::Tiles { from, steps } => drop(k.fold(steps, Vec::new(), |k, step, _| {
            sorter.fill(k, from, step, steps);
            sorter.sort_tile(k);
            Vec::new()
        })),
        Pass::Merge { from, level } => sorter.merge_runs(k, from, level),
    }
    sorter.drain(k);
}

struct Sorter<'f, 'c> {
    f: &'f Function,
    schedule: &'f Schedule,
    rows: Rows,
    row: Index,
    chunk: Index,
    part: Index,
    /// Whether the team has a chunk.
    mask: Condition,
    shared: Entries<'c>,
}

fn listed<'c>(entries: &[Entry<'c>]) -> Vec<Value<'c>> {
    entries.iter().flat_map(|entry| [entry.key, entry.place]).collect()
}

fn paired<'c>(values: &[Value<'c>]) -> Vec<Entry<'c>> {
    values.chunks(2).map(|pair| Entry { key: pair[0], place: pair[1] }).collect()
}

impl<'c> Sorter<'_, 'c> {
    fn scratch(&self, k: &Kernel, tensor: TensorId) -> Entries<'c> {
        let length = k.tensors.shape(tensor)[1];
        Entries {
            memory: Memory::Global(tensor),
            key: self.shared.key,
            start: &self.row * length,
            length,
        }
    }

    fn padding(&self, k: &mut Kernel<'_, 'c>) -> Entry<'c> {
        let key = self.shared.key;
        Entry { key: k.scalar(Scalar::int(key, key.range().1)), place: k.zeros(INDEX, 1)[0] }
    }

    /// The site of the element at `place`, for a column of the result.
    fn site(&self, column: Index, place: Index) -> Site<'c> {
        Site::new([[self.rows.point(&self.row, column), vec![place]].concat()])
    }

    /// With an integer for its key that ascends in the order wanted.
    fn entry_at(&self, k: &mut Kernel<'_, 'c>, column: Index) -> Entry<'c> {
        let (nest, int, place) = (self.f.main(), self.shared.key, k.index(&column));
        let (term, greatest) = (nest.parts()[0], self.padding(k).key);
        let mut key = self.site(0.into(), column).evaluate(k, nest, term)[0];
        if nest.terms[term].1.is_float() {
            // From a sign and a magnitude, which makes both zeros 0. Every NaN is the greatest.
            let infinity = if int == INDEX {
                f32::INFINITY.to_bits().into()
            } else {
                f64::INFINITY.to_bits() as i64
            };
            let ([zero, infinity], bits) =
                ([0, infinity].map(|it| k.scalar(Scalar::int(int, it))), k.bitcast(key, int));
            let magnitude = k.apply(And, &[bits, greatest], int);
            let [is_negative, is_nan] = [[zero, bits], [magnitude, infinity]]
                .map(|sides| k.apply(GtI, &sides, Element::I1));
            let negated = k.apply(SubI, &[zero, magnitude], int);
            let signed = k.apply(Select, &[is_negative, negated, magnitude], int);
            key = k.apply(Select, &[is_nan, greatest, signed], int);
        }
        if operation(self.f).is_descending {
            let ones = k.scalar(Scalar::int(int, -1));
            key = k.apply(Xor, &[key, ones], int);
        }
        Entry { key, place }
    }

    /// Loads the tile, but for what is kept of the step before. Neighbouring threads take neighbours.
    fn fill(&self, k: &mut Kernel<'_, 'c>, from: Option<TensorId>, step: Index, steps: Size) {
        let (Schedule { tile, kept, .. }, from) =
            (*self.schedule, from.map(|it| self.scratch(k, it)));
        let length = from.as_ref().map_or(operation(self.f).length, |it| it.length);
        let start = &self.chunk * self.schedule.span(steps) + &step * (tile.entries() - kept);
        let first_new = k.clamp(step, 2.into()).0 * kept;
        k.repeat(tile.depth, |k, round| {
            let slot = round * tile.parts + &self.part;
            k.when(&[&slot - &first_new], |k| {
                let (column, exists) = k.clamp(&start + &slot, length);
                let load = |k: &mut Kernel<'_, 'c>| match &from {
                    Some(from) => listed(&[from.read(k, &column)]),
                    None => listed(&[self.entry_at(k, column.clone())]),
                };
                let entry = k.choose(&exists, &[self.shared.key, INDEX], load, |k| {
                    listed(&[self.padding(k)])
                });
                self.shared.write(k, &slot, paired(&entry)[0]);
            });
        });
        k.barrier();
    }

    fn own_slot(&self, number: i64) -> Index {
        &self.part * self.schedule.tile.depth + number
    }

    fn write_own(&self, k: &mut Kernel<'_, 'c>, entries: &[Entry<'c>]) {
        (0..)
            .zip(entries)
            .for_each(|(number, &entry)| self.shared.write(k, &self.own_slot(number), entry));
    }

    fn sort_tile(&self, k: &mut Kernel<'_, 'c>) {
        let (Tile { depth, parts }, shared) = (self.schedule.tile, &self.shared);
        // Each thread sorts its own. Only neighbours change places, which is stable.
        let mut own: Vec<Entry> =
            (0..depth).map(|number| shared.read(k, &self.own_slot(number))).collect();
        for round in 0..own.len() {
            for pair in own[round % 2..].chunks_exact_mut(2) {
                let (a, b) = (pair[0], pair[1]);
                let swaps = k.apply(GtI, &[a.key, b.key], Element::I1);
                pair.copy_from_slice(&[
                    shared.select(k, swaps, b, a),
                    shared.select(k, swaps, a, b),
                ]);
            }
        }
        self.write_own(k, &own);
        k.barrier();
        if parts == 1 {
            return;
        }
        let kept = Some(self.schedule.kept).filter(|&kept| kept < depth * parts);
        k.comment("Merge the sorted runs in pairs, until one is left.");
        k.repeat(parts.ilog2().into(), |k, level| {
            let runs = Runs { thread: self.part.clone(), depth, level, kept };
            let is_wanted = |kept: i64| {
                let diagonal = runs.diagonal(k);
                Index::from(kept - 1) - k.register(diagonal, shared.length)
            };
            let (is_wanted, types): (Condition, _) = (
                kept.map(is_wanted).into_iter().collect(),
                [shared.key, INDEX].repeat(depth as usize),
            );
            let idle = |k: &mut Kernel<'_, 'c>| listed(&vec![self.padding(k); depth as usize]);
            let merged = k.choose(&is_wanted, &types, |k| listed(&shared.merge(k, &runs)), idle);
            k.barrier();
            k.when(&is_wanted, |k| self.write_own(k, &paired(&merged)));
            k.barrier();
        });
    }

    /// The tile is a piece of the merge of two runs of the scratch.
    fn merge_runs(&self, k: &mut Kernel<'_, 'c>, from: TensorId, level: Size) {
        let (Tile { depth, parts }, from) = (self.schedule.tile, self.scratch(k, from));
        let thread = &self.chunk * parts + &self.part;
        k.when(&[Index::from(from.length - 1) - &thread * depth], |k| {
            let merged = from
                .merge(k, &Runs { thread: thread.clone(), depth, level: level.into(), kept: None });
            self.write_own(k, &merged);
        });
        k.comment("The tile leaves through shared memory, so that its stores are coalesced.");
        k.barrier();
    }

    fn drain(&self, k: &mut Kernel<'_, 'c>) {
        let (Schedule { tile, kept, to, .. }, f) = (*self.schedule, self.f);
        let to = to.map(|it| self.scratch(k, it));
        k.repeat(div_ceil(kept, tile.parts), |k, round| {
            let (slot, is_kept) = k.clamp(round * tile.parts + &self.part, kept.into());
            let (column, exists) = k.clamp(
                &self.chunk * kept + &slot,
                to.as_ref().map_or(self.rows.length, |it| it.length),
            );
            k.when(&[&self.mask[..], &is_kept, &exists].concat(), |k| {
                let entry = self.shared.read(k, &slot);
                if let Some(to) = &to {
                    return to.write(k, &column, entry);
                }
                let mut site = self.site(column, k.register(entry.place, operation(f).length));
                for (id, nest) in f.members.iter().filter(|(_, nest)| !nest.is_map()) {
                    let values = site.evaluate(k, nest, nest.parts()[1]);
                    site.members.insert(*id, values);
                }
                f.store(k, &mut site, f.main().shape.len(), &[]);
            });
        });
    }
}
