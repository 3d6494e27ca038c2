//! Reads from the host function where each tensor lies in the workspace, and for how long.

use std::collections::HashMap;

use tosac_report::Allocation;

use super::shapes::Shapes;
use crate::error::{Error, Result};
use crate::graph::size::Size;
use crate::mlir::read::{entry, only_block};
use crate::mlir::{Memref, Op, Value};

pub struct Life {
    offset: Size,
    bytes: Size,
    /// The first and the last site, counting launches and copies in printed order.
    sites: [usize; 2],
}

impl Life {
    /// Among the sites with these `numbers`, if any of them is in its span.
    pub fn at(&self, shapes: &Shapes, numbers: &[usize]) -> Option<Allocation> {
        let first = numbers.partition_point(|&number| number < self.sites[0]);
        let last = numbers.partition_point(|&number| number <= self.sites[1]).checked_sub(1)?;
        let (offset, bytes) = (shapes.count(self.offset), shapes.count(self.bytes));
        (first <= last).then_some(Allocation { offset, bytes, first, last })
    }
}

pub fn read(module: Op) -> Result<Vec<Life>> {
    let function = entry(module)?;
    let workspace = only_block(function)?.args().pop();
    let mut reader = Reader { workspace, numbers: HashMap::new(), lives: Vec::new(), sites: 0 };
    reader.visit(function).ok_or_else(|| Error::internal("a view has an unexpected form"))?;
    Ok(reader.lives)
}

struct Reader<'c> {
    workspace: Option<Value<'c>>,
    /// The life that each view of the workspace belongs to.
    numbers: HashMap<Value<'c>, usize>,
    lives: Vec<Life>,
    /// How many are past.
    sites: usize,
}

impl<'c> Reader<'c> {
    /// Returns the lives that the operations in `parent` use.
    fn visit(&mut self, parent: Op<'c>) -> Option<Vec<usize>> {
        let mut used = Vec::new();
        for op in parent.children() {
            let operands = op.operands();
            if op.is("memref.view") {
                if Some(operands[0]) == self.workspace {
                    let (offset, bytes) = (operands[1].size()?, Memref::of(op.result())?.bytes());
                    self.numbers.insert(op.result(), self.lives.len());
                    self.lives.push(Life { offset, bytes, sites: [self.sites; 2] });
                } else if let Some(&number) = self.numbers.get(&operands[0]) {
                    self.numbers.insert(op.result(), number);
                }
                continue;
            }
            self.sites += usize::from(op.is("gpu.launch_func") || op.is("memref.copy"));
            // What a loop or a branch uses from outside is kept until its end.
            let outside = self.lives.len();
            let mut here = self.visit(op)?;
            here.retain(|&number| number < outside);
            here.extend(operands.iter().filter_map(|value| self.numbers.get(value)));
            for &number in &here {
                let last = &mut self.lives[number].sites[1];
                *last = self.sites.saturating_sub(1).max(*last);
            }
            used.append(&mut here);
        }
        Some(used)
    }
}
