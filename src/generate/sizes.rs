//! The kernel layer: numbers that only the host knows. Each is an `i32` in the parameter block,
//! which follows the kernel's buffers.

use std::collections::HashMap;

use super::kernel::{INDEX, Kernel};
use crate::graph::index::Index;
use crate::graph::scalar::{Scalar, ScalarOp};
use crate::graph::size::{Factor, Size};
use crate::mlir::Value;

impl<'c> Kernel<'_, 'c> {
    pub(super) fn parameter(&mut self, size: Size) -> Value<'c> {
        if let Some(value) = size.as_fixed() {
            return self.scalar(Scalar::int(INDEX, value));
        }
        let is_same = |known: Size| known == size || known.expression() == size.expression();
        if let Some((_, value)) = self.parameters.iter().find(|(known, _)| is_same(*known)) {
            return *value;
        }
        let value = self.function.blocks()[0].add_arg(self.b.ty(INDEX));
        self.parameters.push((size, value));
        value
    }

    /// Notes that an index is computed in 32 bits. The host itself refuses a count that outgrows them.
    pub fn must_fit(&mut self, index: &Index) {
        let (low, high) = index.bounds();
        let counts = high.leaves().iter().any(|leaf| matches!(leaf, Factor::Register(_)));
        let is_open = |size: &Size| !counts && !size.is_at_most(i64::from(i32::MAX));
        self.extremes.extend([high, -low - 1].into_iter().filter(is_open));
    }

    /// `value / by` for a `value` that is not negative. LLVM turns a fixed divisor into a
    /// multiplication. For a dynamic one the host works out the multiplier, by Granlund and
    /// Montgomery's method, since a GPU has no instruction to divide integers.
    pub(super) fn divide(&mut self, value: Value<'c>, by: Size) -> Value<'c> {
        if by.is_fixed() {
            let by = self.index(&by.into());
            return self.apply_to_indices(ScalarOp::DivUI, &[value, by]);
        }
        let shift = by.log2_ceil();
        let multiplier = ((shift.exp2() - by) * (1 << 32)).floor_div(by) + 1;
        // It has 32 bits with no sign, and a parameter has a sign.
        let halves = [multiplier - (1 << 31), (-1 << 31).into()].map(|size| self.parameter(size));
        self.name_value(halves[0], "multiplier");
        let multiplier = self.apply(ScalarOp::Xor, &halves, INDEX);
        let product = self.b.op("arith.mului_extended").operands(&[value, multiplier]);
        let high = product.results(&[self.b.ty(INDEX); 2]).finish().results()[1];
        let parts = [self.apply(ScalarOp::AddI, &[high, value], INDEX), self.parameter(shift)];
        self.name_value(parts[1], "shift");
        self.apply(ScalarOp::ShrUI, &parts, INDEX)
    }
}

/// A few sizes, of which one is at least as great as any of the given ones.
pub fn greatest(sizes: impl IntoIterator<Item = Size>) -> Vec<Size> {
    let mut sizes: Vec<Size> = sizes.into_iter().map(Size::rounded_up).collect();
    sizes.sort_by_key(|&size| (-size.typical(), size));
    sizes.dedup();
    let mut kept: Vec<Size> = Vec::new();
    // A size covers another only if it has all of that one's leaves.
    let mut by_leaf: HashMap<Factor, Vec<Size>> = HashMap::new();
    for size in sizes {
        let leaves = size.leaves();
        let lists = leaves.iter().map(|leaf| by_leaf.get(leaf).map_or(&[][..], Vec::as_slice));
        let rivals = lists.min_by_key(|list| list.len()).unwrap_or(&kept);
        if !rivals.iter().any(|known| known.covers(size)) {
            kept.push(size);
            leaves.into_iter().for_each(|leaf| by_leaf.entry(leaf).or_default().push(size));
        }
    }
    kept
}
