//! Places the host function's intermediate tensors in one workspace, its last argument.

use std::collections::{BTreeMap, HashMap, VecDeque};

use tosac_runtime::manifest::BUFFER_ALIGNMENT;

use crate::error::{Error, Result};
use crate::graph::size::{Size, div_ceil};
use crate::mlir::read::{entry, only_block};
use crate::mlir::{Builder, Memref, Op, SIZE, Sizes, Value};
use crate::session::Session;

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

/// Ranges of dynamic size, one after the other. Each serves one tensor at a time.
#[derive(Default)]
struct Slots {
    sizes: Vec<Size>,
    /// By their typical and their exact size, of which even many slots have few.
    free: BTreeMap<(i64, Size), VecDeque<usize>>,
}

impl Slots {
    /// The least free slot that is big enough, or else the greatest that can simply grow.
    fn take(&mut self, bytes: Size) -> usize {
        let holds = self.free.keys().find(|(_, size)| size.is_at_least(bytes));
        let grows = || self.free.keys().rfind(|(_, size)| size.is_at_most(bytes));
        let Some(&key) = holds.or_else(grows) else {
            self.sizes.push(bytes);
            return self.sizes.len() - 1;
        };
        let mut alike = self.free.remove(&key).unwrap_or_default();
        let slot = alike.pop_front().expect("no list of free slots is empty");
        self.free.extend((!alike.is_empty()).then_some((key, alike)));
        self.sizes[slot] = self.sizes[slot].max(bytes);
        slot
    }

    fn give_back(&mut self, slot: usize) {
        let size = self.sizes[slot];
        self.free.entry((size.typical(), size)).or_default().push_back(slot);
    }
}

#[derive(Clone, Copy)]
enum Place {
    Offset(i64),
    Slot(usize),
}

pub fn plan_memory<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let (function, alignment) = (entry(module)?, BUFFER_ALIGNMENT as i64);
    let block = only_block(function)?;
    let mut lives = Lives::default();
    lives.visit(function, &mut Vec::new());

    let (mut arena, mut slots, mut places) = (Arena::new(alignment), Slots::default(), Vec::new());
    let mut ends: BTreeMap<usize, Vec<Place>> = BTreeMap::new();
    for op in &lives.allocations {
        let (born, last_use) = lives.spans[&op.result()];
        while let Some(over) = ends.first_entry().filter(|over| *over.key() < born) {
            over.remove().into_iter().for_each(|place| match place {
                Place::Offset(offset) => arena.give_back(offset),
                Place::Slot(slot) => slots.give_back(slot),
            });
        }
        let ty = Memref::of(op.result())
            .ok_or_else(|| Error::unsupported("this kind of memref").or_at(op.place()))?;
        let place = match ty.bytes() {
            Size::Fixed(bytes) => Place::Offset(arena.take(bytes)),
            bytes => Place::Slot(slots.take(bytes)),
        };
        ends.entry(last_use).or_default().push(place);
        places.push((ty, place));
    }
    let aligned = |bytes: Size| bytes.ceil_div(alignment) * alignment;
    let (mut starts, mut total) = (Vec::new(), Size::Fixed(arena.size));
    for &bytes in &slots.sizes {
        starts.push(aligned(total));
        total = aligned(total) + aligned(bytes);
    }

    let (b, dimensions) = (Builder::at_end(session.context, block), Sizes::of_dimensions(function));
    let workspace = block.add_arg(b.ty(Memref::of_bytes(total)));
    let types: Vec<_> = block.args().into_iter().map(Value::ty).collect();
    function.set_attr("function_type", b.function_type(&types, &[]));
    if !total.is_fixed() {
        function.set_attr(SIZE, b.size_attr(total));
    }
    for (op, (ty, place)) in lives.allocations.into_iter().zip(places) {
        let b = Builder::before(session.context, op);
        let offset = match place {
            Place::Offset(offset) => b.index(offset),
            Place::Slot(slot) => dimensions.clone().value(b, starts[slot]),
        };
        let view = b.op("memref.view").operands(&[workspace, offset]).operands(&op.operands());
        op.result().replace_with(view.value(ty));
        op.erase();
    }
    Ok(())
}

/// When each allocation is made and last used, counting operations in printed order.
#[derive(Default)]
struct Lives<'c> {
    allocations: Vec<Op<'c>>,
    spans: HashMap<Value<'c>, (usize, usize)>,
    now: usize,
}

impl<'c> Lives<'c> {
    /// Adds the allocations that `parent`'s operations use to `used`.
    fn visit(&mut self, parent: Op<'c>, used: &mut Vec<Value<'c>>) {
        for op in parent.children() {
            self.now += 1;
            let (start, mut here) =
                (self.now, op.operands().into_iter().map(underlying).collect::<Vec<_>>());
            if op.is("memref.alloc") {
                self.allocations.push(op);
                self.spans.insert(op.result(), (start, start));
            }
            // What a loop uses from outside it must last through every round.
            self.visit(op, &mut here);
            here.retain(|value| self.spans.get(value).is_some_and(|span| span.0 < start));
            for value in &here {
                self.spans.entry(*value).and_modify(|span| span.1 = self.now);
            }
            used.append(&mut here);
        }
    }
}

fn underlying(value: Value) -> Value {
    value
        .defining_op()
        .filter(|op| op.is("memref.view"))
        .map_or(value, |view| underlying(view.operand(0)))
}
