//! Places the host function's intermediate tensors in one workspace, its last argument.
//!
//! If all sizes are fixed, each tensor takes the first gap that holds it. Otherwise only their order
//! is chosen now (`order.rs`), and each lies on top of those below it, whatever their sizes in a call
//! (`heights.rs`).

mod arena;
mod heights;
mod order;

use std::collections::HashMap;

use tosac_runtime::manifest::BUFFER_ALIGNMENT;

use crate::error::{Error, Result};
use crate::graph::size::{Factor, Size};
use crate::mlir::read::{entry, only_block};
use crate::mlir::{Builder, Memref, Op, SIZE, Sizes, Value};
use crate::session::Session;
pub use arena::Arena;
use order::Life;

const ALIGNMENT: i64 = BUFFER_ALIGNMENT as i64;

/// Values of the dimensions at which an order should do well: all alike, and one against the others.
const ALIKE: [i64; 5] = [1, 8, 64, 512, 4096];
const AGAINST: [(i64, i64); 4] = [(4096, 1), (4096, 64), (1, 512), (64, 1)];
/// So many dimensions get a turn against the others.
const VARIED: usize = 4;

pub fn plan_memory<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let function = entry(module)?;
    let block = only_block(function)?;
    let mut found = Allocations::default();
    found.visit(function, 1.into(), &mut Vec::new());
    let (mut types, mut bytes) = (Vec::new(), Vec::new());
    for &(op, is_reached) in &found.all {
        let ty = Memref::of(op.result())
            .ok_or_else(|| Error::unsupported("this kind of memref").or_at(op.place()))?;
        bytes.push(ty.bytes() * is_reached);
        types.push(ty);
    }
    let lives: Vec<Life> = found.all.iter().map(|(op, _)| found.lives[&op.result()]).collect();
    let (offsets, total) = place(&lives, &bytes);

    let (b, dimensions) = (Builder::at_end(session.context, block), Sizes::of_dimensions(function));
    let workspace = block.add_arg(b.ty(Memref::of_bytes(total)));
    let arguments: Vec<_> = block.args().into_iter().map(Value::ty).collect();
    function.set_attr("function_type", b.function_type(&arguments, &[]));
    if !total.is_fixed() {
        function.set_attr(SIZE, b.size_attr(total));
    }
    for (((op, _), ty), offset) in found.all.into_iter().zip(types).zip(offsets) {
        let b = Builder::before(session.context, op);
        let offset = dimensions.clone().value(b, offset);
        let view = b.op("memref.view").operands(&[workspace, offset]).operands(&op.operands());
        op.result().replace_with(view.value(ty));
        op.erase();
    }
    Ok(())
}

/// Each tensor's offset, and the size of the workspace. `lives` come in the order of their births.
fn place(lives: &[Life], bytes: &[Size]) -> (Vec<Size>, Size) {
    if let Some(fixed) = bytes.iter().map(|size| size.as_fixed()).collect::<Option<Vec<_>>>() {
        let (offsets, total) = arena::first_fit(lives, &fixed, ALIGNMENT);
        return (offsets.into_iter().map(Size::Fixed).collect(), total.into());
    }
    let samples = samples(bytes);
    let mut plain: Vec<usize> = (0..lives.len()).collect();
    let (offsets, _) = arena::first_fit(lives, &samples[0], 1);
    plain.sort_by_key(|&tensor| offsets[tensor]);
    heights::stack(lives, bytes, &order::best(lives, &samples, plain))
}

/// The tensors' sizes in some calls, in aligned blocks. The typical call is the first.
fn samples(bytes: &[Size]) -> Vec<Vec<i64>> {
    let blocks = |bytes: i64| (bytes.clamp(1, 1 << 44) - 1) / ALIGNMENT + 1;
    let mut samples = vec![bytes.iter().map(|size| blocks(size.typical())).collect()];
    let mut dimensions: Vec<Factor> = bytes.iter().flat_map(|size| size.leaves()).collect();
    dimensions.sort();
    dimensions.dedup();
    let alike = ALIKE.map(|all| (None, all, all));
    let against = (dimensions.into_iter().take(VARIED))
        .flat_map(|one| AGAINST.map(|(own, others)| (Some(one), own, others)));
    for (one, own, others) in alike.into_iter().chain(against) {
        let value = |argument, axis| match one == Some(Factor::Dimension(argument, axis)) {
            true => own,
            false => others,
        };
        let sample: Option<Vec<i64>> =
            bytes.iter().map(|size| size.value_at(&value).map(blocks)).collect();
        samples.extend(sample.filter(|sample| !samples.contains(sample)));
    }
    samples
}

/// When each allocation is made and last used, counting operations in printed order.
#[derive(Default)]
struct Allocations<'c> {
    /// Each with a size that is 0 in a call whose shapes keep it from being reached, and otherwise 1.
    all: Vec<(Op<'c>, Size)>,
    lives: HashMap<Value<'c>, Life>,
    now: usize,
}

impl<'c> Allocations<'c> {
    /// Adds the allocations that `parent`'s operations use to `used`.
    fn visit(&mut self, parent: Op<'c>, is_reached: Size, used: &mut Vec<Value<'c>>) {
        let holds = test_of_shapes(parent).map(|size| size.length().truth());
        for (side, block) in parent.blocks().into_iter().enumerate() {
            let is_taken = holds.map(|holds| if side == 0 { holds } else { (-holds + 1).max(0) });
            let is_reached = is_taken.map_or(is_reached, |is_taken| is_reached.min(is_taken));
            for op in block.ops() {
                self.now += 1;
                let (start, mut here) =
                    (self.now, op.operands().into_iter().map(underlying).collect::<Vec<_>>());
                if op.is("memref.alloc") {
                    // A bundle's fixed sizes are checked even where no call goes.
                    self.all.push((op, if is_reached == 0 { 1.into() } else { is_reached }));
                    self.lives.insert(op.result(), Life { first: start, last: start });
                }
                // What a loop uses from outside it must last through every round.
                self.visit(op, is_reached, &mut here);
                here.retain(|value| self.lives.get(value).is_some_and(|life| life.first < start));
                for value in &here {
                    self.lives.entry(*value).and_modify(|life| life.last = self.now);
                }
                used.append(&mut here);
            }
        }
    }
}

/// For a branch that the inputs' shapes decide: a size that is not negative where it goes its first way.
fn test_of_shapes(op: Op) -> Option<Size> {
    let test = op.is("scf.if").then(|| op.operand(0))?.defining_op()?;
    let size = test.is("arith.cmpi").then(|| test.operand(0))?.size()?;
    size.leaves().iter().all(|leaf| matches!(leaf, Factor::Dimension(..))).then_some(size)
}

fn underlying(value: Value) -> Value {
    value
        .defining_op()
        .filter(|op| op.is("memref.view"))
        .map_or(value, |view| underlying(view.operand(0)))
}

#[cfg(test)]
mod tests;
