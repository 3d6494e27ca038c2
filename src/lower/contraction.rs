//! Matmul and the convolutions: sums of products.

use super::dimensions::MISFIT;
use super::{Lowering, accumulated, by_type};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{TermId, inside};
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::Size;

const CHANNELS_DIFFER: &str = "the weight's channels differ from the input's";

/// How a kernel slides over the spatial dimensions of the first operand.
pub struct Window {
    pub kernel: Vec<Size>,
    batch: Size,
    input: Vec<Size>,
    output: Vec<Size>,
    stride: Vec<i64>,
    dilation: Vec<i64>,
    pad_before: Vec<i64>,
}

impl Window {
    /// The first operand's rank must have been checked.
    pub fn of(l: &mut Lowering, kernel: &[Size]) -> Result<Window> {
        let (rank, shape) = (kernel.len(), l.shape(l.inputs[0]));
        let (stride, pad) = (l.ints("stride")?, l.ints("pad")?);
        let dilation = l.ints("dilation").unwrap_or(vec![1; rank]);
        let steps = kernel
            .iter()
            .filter_map(|size| size.as_fixed())
            .chain([&stride[..], &dilation].concat());
        let positive = steps.into_iter().all(|size| (1..1 << 24).contains(&size));
        l.require(
            positive && pad.iter().all(|size| (0..1 << 24).contains(size)),
            "its window is out of range",
        )?;
        let input = shape[1..=rank].to_vec();
        let mut output = Vec::new();
        for i in 0..rank {
            l.demand(kernel[i] - 1, "its window is out of range")?;
            let span = (kernel[i] - 1) * dilation[i] + 1;
            let room = input[i] + pad[2 * i] + pad[2 * i + 1] - span;
            let places = room.length().floor_div(stride[i]) + 1;
            l.demand_unless_empty(places - 1, &input[i..=i], "its result would have no elements")?;
            output.push(l.extent(places)?);
        }
        let (kernel, pad_before) = (kernel.to_vec(), pad.iter().copied().step_by(2).collect());
        Ok(Window { kernel, batch: shape[0], input, output, stride, dilation, pad_before })
    }

    pub fn result_shape(&self, channels: Size) -> Vec<Size> {
        [&[self.batch], &self.output[..], &[channels]].concat()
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
        let (end, length) = (&start + self.kernel[axis], start.beside(self.input[axis]));
        if start.is_never_negative() && end.bounds().1.is_at_most(length) {
            return b.size(self.kernel[axis], Element::I32);
        }
        let (start, ends) = (b.position(start), [b.position(end), b.size(length, Element::I32)]);
        let (start, end) = (b.apply_number(MaxSI, start, 0), b.apply(MinSI, &ends));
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
    let [from, to] = [l.element(l.inputs[0]), l.result_element()?].map(accumulated);
    Ok(if to.bits() > from.bits() { to } else { from })
}

/// Where a product's two factors come from.
pub(super) struct Taps {
    pub input: Vec<Index>,
    /// Elsewhere the input counts as zero.
    pub when: Vec<Index>,
    pub weight: Vec<Index>,
}

/// The operands of a matmul or a convolution.
pub(super) struct Product {
    input: TensorId,
    weight: TensorId,
    bias: Option<TensorId>,
    zero_points: [TensorId; 2],
    /// Of the sums.
    pub wide: Element,
}

impl Product {
    /// For a result of this `shape`.
    pub fn of(l: &mut Lowering, shape: &[Size]) -> Result<Product> {
        let wide = sum_type(l)?;
        let (input, weight, bias, zero_points) = match l.inputs[..] {
            [input, weight, bias, a, b] => (input, weight, Some(bias), [a, b]),
            [input, weight, a, b] => (input, weight, None, [a, b]),
            _ => unreachable!("MLIR verifies the number of operands"),
        };
        l.single(&zero_points, "a zero point must be one value")?;
        if bias.is_some() {
            let ([bias], channels) = (l.dimensions(2)?, shape[shape.len() - 1].length());
            let length = bias.length();
            l.demand(
                length.equals(channels).max(length.equals(1)),
                "its bias needs one value, or one for each channel",
            )?;
        }
        Ok(Product { input, weight, bias, zero_points, wide })
    }

    pub fn sums(
        &self,
        l: &mut Lowering,
        shape: &[Size],
        extents: &[Size],
        taps: impl FnOnce(&[Index], &[Index]) -> Taps,
    ) -> Result<TensorId> {
        let Product { input, weight, zero_points: [input_zero, weight_zero], wide, .. } = *self;
        l.reduce(shape, extents, by_type(wide, AddF, AddI), |l, b, loops| {
            let (output, reduced) = loops.split_at(shape.len());
            let taps = taps(output, reduced);
            let (left, right) = (l.load(b, input, &taps.input), l.load(b, weight, &taps.weight));
            let (left, right) =
                (centred(l, b, left, input_zero, wide), centred(l, b, right, weight_zero, wide));
            let zero = b.number(wide, 0);
            let left = b.choose(taps.when, left, zero);
            b.apply(by_type(wide, MulF, MulI), &[left, right])
        })
    }

    /// Adds the bias to each `sum`, and converts that to the result's type.
    pub fn result(
        &self,
        l: &mut Lowering,
        shape: &[Size],
        sum: impl FnOnce(&Lowering, &mut Body, &[Index]) -> TermId,
    ) -> Result<TensorId> {
        let element = l.result_element()?;
        l.map(shape, |l, b, at| {
            let mut value = sum(l, b, at);
            if let Some(bias) = self.bias {
                let bias = l.broadcast(b, bias, at);
                let bias = b.convert(bias, self.wide);
                value = b.apply(by_type(self.wide, AddF, AddI), &[value, bias]);
            }
            b.convert(value, element)
        })
    }
}

pub(super) fn sum_of_products(
    l: &mut Lowering,
    shape: &[Size],
    extents: &[Size],
    taps: impl FnOnce(&[Index], &[Index]) -> Taps,
) -> Result<TensorId> {
    let (element, product) = (l.result_element()?, Product::of(l, shape)?);
    let sums = product.sums(l, shape, extents, taps)?;
    if product.bias.is_none() && product.wide == element {
        return Ok(sums);
    }
    product.result(l, shape, |l, b, at| l.load(b, sums, at))
}

pub fn matmul(l: &mut Lowering) -> Result<TensorId> {
    const OTHERWISE: &str = "it takes shapes [N, H, C] and [N, C, W], and gives [N, H, W]";
    let ([batch, rows, depth], [other_batch, other_depth, columns]) =
        (l.dimensions(0)?, l.dimensions(1)?);
    let (batch, depth) =
        (l.same(batch, other_batch, OTHERWISE)?, l.same(depth, other_depth, OTHERWISE)?);
    sum_of_products(l, &[batch, rows, columns], &[depth], |at, k| Taps {
        input: vec![at[0].clone(), at[1].clone(), k[0].clone()],
        when: Vec::new(),
        weight: vec![at[0].clone(), k[0].clone(), at[2].clone()],
    })
}

/// The weight's shape, which must be `[output channels, kernel.., input channels]`.
pub(super) fn filter_shape(l: &mut Lowering) -> Result<Vec<Size>> {
    let (input, mut weight) = (l.shape(l.inputs[0]), l.shape(l.inputs[1]));
    let last = if l.op.is("tosa.conv3d") { 4 } else { 3 };
    l.require([input.len(), weight.len()] == [last + 1; 2], MISFIT)?;
    weight[last] = l.same(input[last], weight[last], CHANNELS_DIFFER)?;
    Ok(weight)
}

pub fn convolution(l: &mut Lowering) -> Result<TensorId> {
    let filter = filter_shape(l)?;
    let last = filter.len() - 1;
    let window = Window::of(l, &filter[1..last])?;
    sum_of_products(l, &window.result_shape(filter[0]), &filter[1..], |at, k| {
        let (input, when) = window.source(&at[0], &at[1..last], k, &k[last - 1]);
        Taps { input, when, weight: [&at[last..], k].concat() }
    })
}

pub fn depthwise(l: &mut Lowering) -> Result<TensorId> {
    let ([_, _, _, channels], mut filter) = (l.dimensions(0)?, l.dimensions::<4>(1)?);
    filter[2] = l.same(channels, filter[2], CHANNELS_DIFFER)?;
    let window = Window::of(l, &filter[..2])?;
    sum_of_products(l, &window.result_shape(filter[2] * filter[3]), &filter[..2], |at, k| {
        let channel = at[3].unflatten(&filter[2..]);
        let (input, when) = window.source(&at[0], &at[1..3], k, &channel[0]);
        Taps { input, when, weight: [k, &channel].concat() }
    })
}
