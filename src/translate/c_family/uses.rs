//! Which values of a kernel are needed, how often, and where. What nothing needs is not printed,
//! since compilers warn of it.

use std::collections::{HashMap, HashSet};

use crate::mlir::{Op, Value};

/// A block, by its position among the kernel's blocks.
type BlockId = usize;

#[derive(Default)]
pub struct Uses<'c> {
    /// The blocks that a value is used in, once for each use.
    used_in: HashMap<Value<'c>, Vec<BlockId>>,
    defined_in: HashMap<Value<'c>, BlockId>,
    /// The uses that a value's being needed brings with it.
    needs: HashMap<Value<'c>, Vec<(Value<'c>, BlockId)>>,
    /// Values that are needed together: a loop's result and what it carries.
    twins: HashMap<Value<'c>, Value<'c>>,
    needed: HashSet<Value<'c>>,
    pending: Vec<(Value<'c>, BlockId)>,
    blocks: usize,
}

/// Whether the operation writes memory or waits, itself or in its blocks.
pub fn has_effect(op: Op) -> bool {
    let is_own = |op: &Op| {
        let is_quiet = ["scf.yield", "memref.dealloc", "gpu.return"].iter().any(|name| op.is(name));
        (op.results().is_empty() && op.blocks().is_empty() && !is_quiet)
            || op.is("nvgpu.device_async_copy")
    };
    is_own(&op) || op.descendants().iter().any(is_own)
}

impl<'c> Uses<'c> {
    pub fn of(kernel: Op<'c>) -> Uses<'c> {
        let mut uses = Uses::default();
        uses.visit(kernel);
        while let Some((value, block)) = uses.pending.pop() {
            uses.used_in.entry(value).or_default().push(block);
            for value in [value].into_iter().chain(uses.twins.get(&value).copied()) {
                if uses.needed.insert(value) {
                    uses.pending.extend(uses.needs.remove(&value).unwrap_or_default());
                }
            }
        }
        uses
    }

    /// Returns what each block of `parent` yields, with that block.
    fn visit(&mut self, parent: Op<'c>) -> Vec<(Vec<Value<'c>>, BlockId)> {
        let mut yields = Vec::new();
        for block in parent.blocks() {
            self.blocks += 1;
            let id = self.blocks;
            self.defined_in.extend(block.args().into_iter().map(|arg| (arg, id)));
            block.ops().into_iter().for_each(|op| self.operation(op, id));
            yields.push((block.ops().last().map(|end| end.operands()).unwrap_or_default(), id));
        }
        yields
    }

    fn operation(&mut self, op: Op<'c>, block: BlockId) {
        let (yields, results) = (self.visit(op), op.results());
        let mut operands: Vec<_> = op.operands().into_iter().map(|value| (value, block)).collect();
        let starts = if op.is("scf.for") { operands.split_off(3) } else { Vec::new() };
        if has_effect(op) {
            self.pending.append(&mut operands);
        }
        for (i, &result) in results.iter().enumerate() {
            let yielded = yields.iter().map(|(values, inner)| (values[i], *inner));
            let needs = operands.iter().copied().chain(starts.get(i).copied()).chain(yielded);
            self.needs.insert(result, needs.collect());
            self.defined_in.insert(result, block);
            if op.is("scf.for") {
                let carried = op.blocks()[0].args()[i + 1];
                self.twins.extend([(result, carried), (carried, result)]);
            }
        }
    }

    pub fn is_needed(&self, value: Value<'c>) -> bool {
        self.needed.contains(&value)
    }

    /// Whether it has one use, in the block that defines it.
    pub fn is_used_once(&self, value: Value<'c>) -> bool {
        matches!(self.used_in.get(&value).map(Vec::as_slice), Some([block]) if Some(block) == self.defined_in.get(&value))
    }
}
