//! Quantization, products of integers, and weights of a few bits.

use super::Rule::{self, Many, One};
use super::convolutions::{biased, convolve};
use super::elementwise::narrowed;
use super::{Node, Tensor};
use crate::builder::{Builder, Combiner};
use crate::error::Result;
use crate::formats::onnx::data::UINT4;
use crate::graph::scalar::ElementExt;
use crate::graph::size::Size;
use crate::runtime::ElementType::{F32, I32, Ui8};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "ConvInteger" => One(|n| integer_convolution(n, [0, 2], [1, 3])),
        "DequantizeLinear" | "com.microsoft.DequantizeLinear" => One(dequantize),
        "DynamicQuantizeLinear" => Many(|n| by_range(n.input(0)?).map(Vec::from)),
        "MatMulInteger" => One(|n| integer_product(n, [0, 2], [1, 3])),
        "QLinearConv" => One(|n| {
            let sums = biased(integer_convolution(n, [0, 2], [3, 5])?, n.optional(8))?;
            requantized(n, sums, n.input(1)?.reshape(&[])?, n.input(4)?.along(1, sums.rank())?)
        }),
        "QLinearMatMul" => One(|n| {
            requantized(n, integer_product(n, [0, 2], [3, 5])?, of_rows(n.input(1)?)?, n.input(4)?)
        }),
        "QuantizeLinear" | "com.microsoft.QuantizeLinear" => One(quantize),
        "com.microsoft.GatherBlockQuantized" => One(gather_blocks),
        "com.microsoft.MatMulNBits" => One(narrow_product),
        _ => return None,
    })
}

/// Scales or zero points, for each element of `x`.
fn spread<'a>(n: &Node<'a>, x: Tensor<'a>, given: Tensor<'a>) -> Result<Tensor<'a>> {
    n.ignore(&["axis"]);
    match n.int("block_size", 0)? {
        ..=0 if given.count() == 1 => given.reshape(&[]),
        ..=0 => given.along(n.axis(x, 1)?, x.rank()),
        block => in_blocks(given, n.axis(x, 1)?, block, x),
    }
}

fn in_blocks<'a>(given: Tensor<'a>, axis: usize, block: i64, x: Tensor<'a>) -> Result<Tensor<'a>> {
    given.repeat(axis, block)?.slice(axis, 0, x.shape()[axis])
}

fn dequantize<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, scale) = (n.input(0)?, n.input(1)?);
    let mut centred = x.wide()?;
    if let Some(zero) = n.optional(2) {
        centred = centred.sub(spread(n, x, zero)?.wide()?)?;
    }
    let y = centred.cast(F32)?.mul(spread(n, x, scale)?.cast(F32)?)?;
    y.cast(n.element("output_dtype")?.unwrap_or(scale.element()))
}

/// Rounds, adds the zero point, and saturates at its type.
pub fn rounded<'a>(x: Tensor<'a>, zero: Tensor<'a>, is_uint4: bool) -> Result<Tensor<'a>> {
    let (least, most) = if is_uint4 { (0, 15) } else { zero.element().range() };
    x.cast(F32)?.round_even()?.add(zero.cast(F32)?)?.clamp(least, most)?.cast(zero.element())
}

fn quantize<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, scale, saturates) = (n.input(0)?, n.input(1)?, n.flag("saturate", true)?);
    let is_uint4 = n.int("output_dtype", 0)? == i64::from(UINT4)
        || n.optional(2).is_some_and(Tensor::is_uint4);
    let zero = match n.optional(2) {
        Some(zero) => spread(n, x, zero)?,
        None => {
            n.w.scalar(if is_uint4 { Ui8 } else { n.element("output_dtype")?.unwrap_or(Ui8) }, 0)?
        }
    };
    let precision =
        n.element("precision")?.or(Some(scale.element())).filter(|it| it.is_float()).unwrap_or(F32);
    let ratio = x.cast(precision)?.div(spread(n, x, scale)?.cast(precision)?)?;
    match zero.element().minifloat() {
        Some(_) => narrowed(ratio.cast(F32)?.add(zero.cast(F32)?)?, zero.element(), saturates),
        None => rounded(ratio, zero, is_uint4),
    }
}

/// As `ui8`, with the scale and the zero point that fit its range.
pub fn by_range(x: Tensor) -> Result<[Tensor; 3]> {
    let all = Vec::from_iter(0..x.rank());
    let least = x.reduce(&all, Combiner::Min)?.without(&all)?.min(0)?;
    let range = x.reduce(&all, Combiner::Max)?.without(&all)?.max(0)?.sub(least)?;
    let scale = range.equal(0)?.not()?.select(range.div(255)?, 1)?;
    let zero = rounded(least.neg()?.div(scale)?, x.w.scalar(Ui8, 0)?, false)?;
    Ok([rounded(x.div(scale)?, zero, false)?, scale, zero])
}

/// A vector has one for each row of a matrix.
pub fn of_rows(given: Tensor) -> Result<Tensor> {
    match given.rank() {
        _ if given.count() == 1 => given.reshape(&[]),
        1 => given.unsqueeze(1),
        _ => Ok(given),
    }
}

/// One input less another, its zero point, which `placed` gives the shape for that.
pub fn centred<'a>(
    n: &Node<'a>,
    [x, zero]: [usize; 2],
    placed: impl Fn(Tensor<'a>) -> Result<Tensor<'a>>,
) -> Result<Tensor<'a>> {
    let x = n.input(x)?.wide()?;
    n.optional(zero).map_or(Ok(x), |zero| x.sub(placed(zero)?.wide()?))
}

fn integer_product<'a>(n: &Node<'a>, a: [usize; 2], b: [usize; 2]) -> Result<Tensor<'a>> {
    centred(n, a, of_rows)?.matmul(centred(n, b, Ok)?)
}

fn integer_convolution<'a>(n: &Node<'a>, x: [usize; 2], weight: [usize; 2]) -> Result<Tensor<'a>> {
    let rank = n.input(weight[0])?.rank();
    convolve(n, centred(n, x, |it| it.reshape(&[]))?, centred(n, weight, |it| it.along(0, rank))?)
}

/// Sums of products whose factors have these scales, in the result's scale and zero point.
fn requantized<'a>(
    n: &Node<'a>,
    sums: Tensor<'a>,
    left: Tensor<'a>,
    right: Tensor<'a>,
) -> Result<Tensor<'a>> {
    let scale = left.cast(F32)?.mul(right.cast(F32)?)?.div(of_rows(n.input(6)?)?.cast(F32)?)?;
    let (y, zero) = (sums.cast(F32)?.mul(scale)?, of_rows(n.input(7)?)?);
    match zero.element().minifloat() {
        Some(_) => narrowed(y.add(zero.cast(F32)?)?, zero.element(), true),
        None => rounded(y, zero, false),
    }
}

/// The numbers of `bits` bits in each byte along the last axis, the lowest first, as i32.
fn unpacked(bytes: Tensor, bits: i64) -> Result<Tensor> {
    if !matches!(bits, 2 | 4 | 8) {
        unsupported!("weights of {bits} bits")
    }
    ensure!(bytes.element() == Ui8, "its packed numbers are {}", bytes.element());
    if bits == 8 {
        return bytes.wide();
    }
    let (last, shifts) = (bytes.axis(-1)?, bytes.w.iota(8 / bits)?.mul(bits)?.cast(I32)?);
    let moved =
        bytes.wide()?.unsqueeze(last + 1)?.binary(shifts, None, Builder::logical_right_shift)?;
    moved.binary((1i64 << bits) - 1, None, Builder::bitwise_and)?.flatten(last, last + 2)
}

fn narrow_product<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    // It allows a rougher product.
    n.ignore(&["accuracy_level"]);
    if n.flag("weight_prepacked", false)? {
        unsupported!("weights that are packed for one of ONNX Runtime's kernels")
    }
    let (x, bits, block) = (n.input(0)?, n.int("bits", 4)?, n.count("block_size")?);
    let (rows, depth) = (Size::Fixed(n.count("N")?), Size::Fixed(n.count("K")?));
    let blocks = depth.ceil_div(block);
    let by_row = |it: Tensor<'a>| it.reshape(&[rows, it.count().floor_div(rows)]);
    let by_block = |it: Tensor<'a>| it.slice(1, 0, blocks)?.cast(x.element())?.unsqueeze(2);
    let codes = unpacked(by_row(n.input(1)?)?, bits)?.reshape(&[rows, blocks, block.into()])?;
    let zero = match n.optional(3) {
        Some(zero) if zero.is_float() => by_block(by_row(zero)?)?,
        Some(zero) => by_block(unpacked(by_row(zero)?, bits)?)?,
        None => n.w.scalar(x.element(), 1i64 << (bits - 1))?,
    };
    let weight = codes.cast(x.element())?.sub(zero)?.mul(by_block(by_row(n.input(2)?)?)?)?;
    let y = x.matmul(weight.flatten(1, 3)?.slice(1, 0, depth)?.turned()?)?;
    n.optional(5).map_or(Ok(y), |bias| y.add(bias.wide()?))?.cast(x.element())
}

fn gather_blocks<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (table, scales, bits) = (n.input(0)?, n.input(2)?, n.int("bits", 4)?);
    let is_packed = table.element() == Ui8 && !table.is_uint4();
    let whole = |it: Tensor<'a>| if is_packed { unpacked(it, bits) } else { it.wide() };
    let (codes, block) =
        (whole(table)?, if n.has("block_size") { n.count("block_size")? } else { 128 });
    let (gathered, axis) =
        (codes.axis(n.int("gather_axis", 0)?)?, codes.axis(n.int("quantize_axis", 1)?)?);
    let centred = match n.optional(3) {
        Some(zero) => codes.sub(in_blocks(whole(zero)?, axis, block, codes)?)?,
        None => codes.sub(if is_packed { 1i64 << (bits - 1) } else { 0 })?,
    };
    let values = centred.cast(scales.element())?.mul(in_blocks(scales, axis, block, codes)?)?;
    values.take(n.input(1)?.as_indices(codes.shape()[gathered])?, gathered)
}
