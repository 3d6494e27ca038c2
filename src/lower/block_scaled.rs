//! The block-scaled operations of the draft of TOSA 1.1: each 32 values along the last axis share
//! an E8M0 scale.

use super::dimensions::MISFIT;
use super::narrow::element_of;
use super::{Lowering, minifloat, widen};
use crate::error::{Error, Result};
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::Element::{self, Bf16, F8E8M0FNU, F32, I32};
use crate::graph::scalar::ScalarOp::*;
use crate::graph::size::Size;
use crate::mlir::declared;

pub const OPERATIONS: [&str; 3] =
    ["tosa.cast_from_block_scaled", "tosa.cast_to_block_scaled", "tosa.matmul_t_block_scaled"];

/// The only size that MLIR 22 has.
const BLOCK: i64 = 32;

pub fn lower(l: &mut Lowering) -> Result<Vec<TensorId>> {
    match l.name().as_str() {
        "cast_from_block_scaled" => Ok(vec![scaled(l, 0, float_result(l)?)?]),
        "cast_to_block_scaled" => quantized(l),
        _ => Ok(vec![matmul(l)?]),
    }
}

fn float_result(l: &Lowering) -> Result<Element> {
    match declared(l.op.result().ty())?.element {
        element @ (Element::F16 | Bf16 | F32 | Element::F64) => Ok(element),
        other => Err(Error::unsupported(format!("'{}' that gives {other}", l.op.name()))),
    }
}

/// Demands that `scales` is the shape of the scales for values of this `shape`.
fn demand_blocks(l: &mut Lowering, shape: &[Size], scales: &[Size]) -> Result<()> {
    let mut whole = scales.to_vec();
    if let Some(last) = whole.last_mut() {
        *last = *last * BLOCK;
    }
    l.require(!shape.is_empty(), MISFIT)?;
    l.same_shape(shape, &whole, "it needs one scale for each 32 values of the last axis").map(drop)
}

fn scale_at(l: &Lowering, b: &mut Body, scales: TensorId, at: &[Index]) -> TermId {
    let (last, outer) = at.split_last().expect("the rank has been checked");
    l.load(b, scales, &[outer, &[last.quotient(BLOCK)]].concat())
}

/// Operand `first` times its scales, which are the next operand.
fn scaled(l: &mut Lowering, first: usize, to: Element) -> Result<TensorId> {
    let (codes, scales) = (l.inputs[first], l.inputs[first + 1]);
    let from = element_of(l.op.operand(first)).expect("it has been lowered");
    demand_blocks(l, &l.shape(codes), &l.shape(scales))?;
    l.map(&l.shape(codes), |l, b, at| {
        let (code, scale) = (l.load(b, codes, at), scale_at(l, b, scales, at));
        let factors = [minifloat::to_f32(b, code, from), minifloat::to_f32(b, scale, F8E8M0FNU)];
        let product = b.apply(MulF, &factors);
        b.convert(product, to)
    })
}

fn quantized(l: &mut Lowering) -> Result<Vec<TensorId>> {
    let (input, to) = (l.inputs[0], declared(l.op.results()[0].ty())?.element);
    let (shape, mut blocks) = (l.shape(input), l.shape(input));
    if let Some(last) = blocks.last_mut() {
        *last = l.extent(last.length().floor_div(BLOCK))?;
    }
    demand_blocks(l, &shape, &blocks)?;
    // As integers, magnitudes are in order, with NaN above all.
    let greatest = l.reduce(&blocks, &[BLOCK.into()], MaxSI, |l, b, loops| {
        let (mut at, last) = (loops[..shape.len()].to_vec(), shape.len() - 1);
        at[last] = &at[last] * BLOCK + &loops[last + 1];
        let value = l.load(b, input, &at);
        let value = widen(b, value);
        let bits = b.apply_as(Bitcast, &[value], I32);
        b.apply_number(And, bits, i32::MAX.into())
    })?;
    let scales = l.map(&blocks, |l, b, at| {
        let greatest = l.load(b, greatest, at);
        minifloat::block_scale(b, greatest, to)
    })?;
    let codes = l.map(&shape, |l, b, at| {
        let (value, scale) = (l.load(b, input, at), scale_at(l, b, scales, at));
        let factors = [widen(b, value), minifloat::reciprocal_of_scale(b, scale)];
        let quotient = b.apply(MulF, &factors);
        minifloat::encode(b, quotient, to)
    })?;
    Ok(vec![codes, scales])
}

/// Values are scaled before they are multiplied. bf16 holds them, and has tensor cores.
fn matmul(l: &mut Lowering) -> Result<TensorId> {
    const OTHERWISE: &str = "it takes shapes [N, H, C] and [N or 1, W, C], and gives [N, H, W]";
    let ([batch, rows, depth], [other_batch, columns, other_depth]) =
        (l.dimensions(0)?, l.dimensions(2)?);
    let (element, depth) = (float_result(l)?, l.same(depth, other_depth, OTHERWISE)?);
    let common = l.broadcast_size(batch, other_batch)?;
    l.same(batch, common, OTHERWISE)?;
    let (left, right, shape) = (scaled(l, 0, Bf16)?, scaled(l, 2, Bf16)?, [batch, rows, columns]);
    let sums = l.reduce(&shape, &[depth], AddF, |l, b, loops| {
        let at = |batch: Index, row: usize| [batch, loops[row].clone(), loops[3].clone()];
        let left = l.load(b, left, &at(loops[0].clone(), 1));
        let right = l.load(b, right, &at(loops[0].remainder(other_batch), 2));
        let factors = [left, right].map(|factor| b.convert(factor, F32));
        b.apply(MulF, &factors)
    })?;
    if element == F32 { Ok(sums) } else { super::reduction::finish(l, sums) }
}
