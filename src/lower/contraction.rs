//! Matmul and the convolutions: sums of products.

use super::layout::inside;
use super::{Lowering, accumulated, by_type};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt};

/// How a kernel slides over the spatial dimensions of the first operand.
pub struct Window {
    pub kernel: Vec<i64>,
    input: Vec<i64>,
    stride: Vec<i64>,
    dilation: Vec<i64>,
    pad_before: Vec<i64>,
}

impl Window {
    pub fn of(l: &Lowering, kernel: &[i64]) -> Result<Window> {
        let rank = kernel.len();
        let (stride, pad) = (l.ints("stride")?, l.ints("pad")?);
        let dilation = l.ints("dilation").unwrap_or(vec![1; rank]);
        let positive =
            [kernel, &stride, &dilation].concat().iter().all(|size| (1..1 << 24).contains(size));
        l.require(
            positive && pad.iter().all(|size| (0..1 << 24).contains(size)),
            "its window is out of range",
        )?;
        l.require(
            l.shape(l.inputs[0])[0] == l.result()?.shape[0],
            "its result must have its input's batch size",
        )?;
        let input = l.shape(l.inputs[0])[1..=rank].to_vec();
        let pad_before = pad.iter().copied().step_by(2).collect();
        Ok(Window { kernel: kernel.to_vec(), input, stride, dilation, pad_before })
    }

    /// The input's index for a tap of the kernel, and the conditions for its not being padding.
    pub fn source(
        &self,
        batch: &Index,
        output: &[Index],
        tap: &[Index],
        channel: &Index,
    ) -> (Vec<Index>, Vec<Index>) {
        let along = |i: usize| {
            &output[i] * self.stride[i] + &tap[i] * self.dilation[i] - self.pad_before[i]
        };
        let spatial: Vec<Index> = (0..self.kernel.len()).map(along).collect();
        let conditions = inside(&spatial, &self.input);
        ([vec![batch.clone()], spatial, vec![channel.clone()]].concat(), conditions)
    }

    /// How many taps along `axis` are not padding; at least 1.
    pub fn covered(&self, b: &mut Body, axis: usize, output: &Index) -> TermId {
        let start = output * self.stride[axis] - self.pad_before[axis];
        let end = &start + self.kernel[axis];
        if start.bounds().0 >= 0 && end.bounds().1 <= self.input[axis] {
            return b.number(Element::I32, self.kernel[axis]);
        }
        let (start, end) = (b.position(start), b.position(end));
        let (start, end) =
            (b.apply_number(MaxSI, start, 0), b.apply_number(MinSI, end, self.input[axis]));
        let count = b.apply(SubI, &[end, start]);
        b.apply_number(MaxSI, count, 1)
    }
}

/// `value` in the type of the sum, less its zero point. Floats have none.
pub fn centred(
    l: &Lowering,
    b: &mut Body,
    value: TermId,
    zero_point: TensorId,
    wide: Element,
) -> TermId {
    let value = b.convert(value, wide);
    if wide.is_float() {
        return value;
    }
    let zero = l.only_value(b, zero_point);
    let zero = b.convert(zero, wide);
    b.apply(SubI, &[value, zero])
}

/// The wider of what the first operand and the result call for: i16 operands sum into i48.
pub fn sum_type(l: &Lowering) -> Result<Element> {
    let [from, to] = [l.element(l.inputs[0]), l.result()?.element].map(accumulated);
    Ok(if to.bits() > from.bits() { to } else { from })
}

/// Where a product's two factors come from.
struct Taps {
    input: Vec<Index>,
    /// Elsewhere the input counts as zero.
    when: Vec<Index>,
    weight: Vec<Index>,
}

/// Sums over `extents`, adds the bias if there is one, and converts to the result's type.
fn sum_of_products(
    l: &mut Lowering,
    extents: &[i64],
    taps: impl FnOnce(&[Index], &[Index]) -> Taps,
) -> Result<TensorId> {
    let result = l.result()?;
    let wide = sum_type(l)?;
    let (input, weight, bias, input_zero, weight_zero) = match l.inputs[..] {
        [input, weight, bias, a, b] => (input, weight, Some(bias), a, b),
        [input, weight, a, b] => (input, weight, None, a, b),
        _ => unreachable!("MLIR verifies the number of operands"),
    };
    let sums = l.reduce(&result.shape, extents, by_type(wide, AddF, AddI), |l, b, loops| {
        let (output, reduced) = loops.split_at(result.shape.len());
        let taps = taps(output, reduced);
        let (left, right) = (l.load(b, input, &taps.input), l.load(b, weight, &taps.weight));
        let (left, right) =
            (centred(l, b, left, input_zero, wide), centred(l, b, right, weight_zero, wide));
        let zero = b.number(wide, 0);
        let left = b.choose(taps.when, left, zero);
        b.apply(by_type(wide, MulF, MulI), &[left, right])
    })?;
    if bias.is_none() && wide == result.element {
        return Ok(sums);
    }
    l.map(&result.shape, |l, b, at| {
        let mut value = l.load(b, sums, at);
        if let Some(bias) = bias {
            let bias = l.broadcast(b, bias, at);
            let bias = b.convert(bias, wide);
            value = b.apply(by_type(wide, AddF, AddI), &[value, bias]);
        }
        b.convert(value, result.element)
    })
}

pub fn matmul(l: &mut Lowering) -> Result<TensorId> {
    let (left, right) = (l.shape(l.inputs[0]), l.shape(l.inputs[1]));
    let fits = left[0] == right[0]
        && left[2] == right[1]
        && l.result()?.shape == [left[0], left[1], right[2]];
    l.require(fits, "it takes shapes [N, H, C] and [N, C, W], and gives [N, H, W]")?;
    sum_of_products(l, &[left[2]], |at, k| Taps {
        input: vec![at[0].clone(), at[1].clone(), k[0].clone()],
        when: Vec::new(),
        weight: vec![at[0].clone(), k[0].clone(), at[2].clone()],
    })
}

/// The weight's shape, which must be `[output channels, kernel.., input channels]`.
fn filter_shape(l: &Lowering) -> Result<Vec<i64>> {
    let (input, weight) = (l.shape(l.inputs[0]), l.shape(l.inputs[1]));
    let fits = input.last() == weight.last() && l.result()?.shape.last() == weight.first();
    l.require(fits, "the weight's channels differ from the input's or the result's")?;
    Ok(weight)
}

pub fn convolution(l: &mut Lowering) -> Result<TensorId> {
    let filter = filter_shape(l)?;
    let last = filter.len() - 1;
    let window = Window::of(l, &filter[1..last])?;
    sum_of_products(l, &filter[1..], |at, k| {
        let (input, when) = window.source(&at[0], &at[1..last], k, &k[last - 1]);
        Taps { input, when, weight: [&at[last..], k].concat() }
    })
}

pub fn depthwise(l: &mut Lowering) -> Result<TensorId> {
    let filter = l.shape(l.inputs[1]);
    let fits =
        l.shape(l.inputs[0])[3] == filter[2] && l.result()?.shape[3] == filter[2] * filter[3];
    l.require(fits, "the weight's channels differ from the input's or the result's")?;
    let window = Window::of(l, &filter[..2])?;
    sum_of_products(l, &filter[..2], |at, k| {
        let channel = at[3].unflatten(&filter[2..]);
        let (input, when) = window.source(&at[0], &at[1..3], k, &channel[0]);
        Taps { input, when, weight: [k, &channel].concat() }
    })
}

/// Each output gathers the inputs that the specification scatters to it.
pub fn transposed(l: &mut Lowering) -> Result<TensorId> {
    let (filter, shape) = (filter_shape(l)?, l.shape(l.inputs[0]));
    let (stride, pad) = (l.ints("stride")?, l.ints("out_pad")?);
    let in_range = stride.iter().all(|size| (1..1 << 24).contains(size))
        && pad.iter().all(|size| size.abs() < 1 << 24);
    l.require(in_range, "its window is out of range")?;
    sum_of_products(l, &filter[1..], |at, k| {
        let spread = [0, 1].map(|i| &at[1 + i] - pad[2 * i] - &k[i]);
        let spatial = [0, 1].map(|i| spread[i].quotient(stride[i]));
        let mut when = inside(&spatial, &shape[1..3]);
        when.extend([0, 1].map(|i| spread[i].remainder(stride[i]) * -1));
        Taps { input: [&at[..1], &spatial, &k[2..]].concat(), when, weight: [&at[3..], k].concat() }
    })
}
