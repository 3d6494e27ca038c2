//! Places the host function's intermediate tensors in one workspace, its last argument.

use std::collections::{BTreeMap, HashMap};

use tosac_runtime::manifest::BUFFER_ALIGNMENT;

use crate::error::{Error, Result};
use crate::graph::index::div_ceil;
use crate::graph::read::{entry, only_block};
use crate::mlir::{Builder, Memref, Op, Value};
use crate::session::Session;

/// Hands out ranges of bytes, each in the first gap that holds it.
pub struct Arena {
    alignment: i64,
    /// Start and end of the ranges in use.
    taken: BTreeMap<i64, i64>,
    /// The most that was ever needed.
    pub size: i64,
}

impl Arena {
    pub fn new(alignment: i64) -> Arena {
        Arena { alignment, taken: BTreeMap::new(), size: 0 }
    }

    pub fn take(&mut self, bytes: i64) -> i64 {
        let mut start = 0;
        for (&next, &end) in &self.taken {
            if start + bytes <= next {
                break;
            }
            start = div_ceil(end, self.alignment) * self.alignment;
        }
        self.taken.insert(start, start + bytes);
        self.size = self.size.max(start + bytes);
        start
    }

    pub fn give_back(&mut self, start: i64) {
        self.taken.remove(&start);
    }
}

pub fn plan_memory<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let function = entry(module)?;
    let block = only_block(function)?;
    let mut lives = Lives::default();
    lives.visit(function, &mut Vec::new());

    let (mut arena, mut offsets) = (Arena::new(BUFFER_ALIGNMENT as i64), Vec::new());
    let mut ends: BTreeMap<usize, Vec<i64>> = BTreeMap::new();
    for op in &lives.allocations {
        let (born, last_use) = lives.spans[&op.result()];
        while let Some(over) = ends.first_entry().filter(|over| *over.key() < born) {
            over.remove().into_iter().for_each(|offset| arena.give_back(offset));
        }
        let ty = Memref::describe(op.result().ty())
            .ok_or_else(|| Error::unsupported("this kind of memref").or_at(op.place()))?;
        let offset = arena.take(ty.bytes());
        ends.entry(last_use).or_default().push(offset);
        offsets.push((ty, offset));
    }

    let b = Builder::at_end(session.context, block);
    let workspace = block.add_arg(b.ty(Memref::of_bytes(arena.size)));
    let types: Vec<_> = block.args().into_iter().map(Value::ty).collect();
    function.set_attr("function_type", b.function_type(&types, &[]));
    for (op, (ty, offset)) in lives.allocations.into_iter().zip(offsets) {
        let b = Builder::before(session.context, op);
        op.result()
            .replace_with(b.op("memref.view").operands(&[workspace, b.index(offset)]).value(ty));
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
        .map_or(value, |view| underlying(view.operands()[0]))
}
