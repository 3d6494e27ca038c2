//! Sums of products: matmul and the convolutions.

use melior::dialect::ods::tosa;

use super::types::{ACTIVATIONS_OR_FP8, FLOATS, FP8, Shaped, Size, may_be_equal};
use super::window::{Window, accumulator};
use super::{Builder, Conv, Matmul, Value};
use crate::Error;
use crate::runtime::ElementType::{self, I4, I8, I48};

/// A checked convolution.
struct Convolution {
    /// The input, the weight, the bias and the two zero points.
    operands: [Value; 5],
    result: Shaped,
    window: Window,
    accumulator: ElementType,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Depthwise,
    Transposed,
}

/// Each row is: the method, melior's builder, the spatial dimensions, the form, and TOSA's names
/// for the window's attributes.
macro_rules! convolutions {
    ($($(#[$doc:meta])* $name:ident: $builder:ident, $rank:literal, $form:ident,
        $($attribute:ident = $field:ident),*;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(
            &self,
            x: Value,
            weight: Value,
            bias: Value,
            options: &Conv,
        ) -> Result<Value, Error> {
            let given = [x, weight, bias];
            let Convolution { operands, result, window, accumulator } =
                self.convolution(stringify!($name), $rank, Form::$form, given, options)?;
            let local_bound = options.local_bound == Some(true);
            Ok(self.operation(&operands, result, move |site| {
                let op = tosa::$builder::new(site.context, site.location).output(site.result());
                let op = op.input(site.operands[0]).weight(site.operands[1]).bias(site.operands[2]);
                let op = op.input_zp(site.operands[3]).weight_zp(site.operands[4]);
                let op = op$(.$attribute(site.array(&window.$field)))*;
                let op = op.acc_type(site.accumulator(accumulator));
                if local_bound { op.local_bound(site.flag(true)) } else { op }.build().into()
            }))
        }
    )*};
}

/// # Contractions
///
/// A convolution of floats has one element type throughout, but that of fp8 has a bias and result
/// of `f16`. One of `i8` or `i16` has an `i8` weight, and a bias and result of `i32` or `i48`; with
/// `i8` the weight may be `i4`. The bias has one element for each channel of the result, or one
/// for all.
impl Builder {
    convolutions! {
        /// `x` is `[n, h, w, c]`, and `weight` is `[result's channels, kh, kw, c]`.
        conv2d: Conv2DOperationBuilder, 2, Plain, pad = pad, stride = stride, dilation = dilation;
        /// `x` is `[n, d, h, w, c]`, and `weight` is `[result's channels, kd, kh, kw, c]`.
        conv3d: Conv3DOperationBuilder, 3, Plain, pad = pad, stride = stride, dilation = dilation;
        /// `x` is `[n, h, w, c]`, and `weight` is `[kh, kw, c, m]`. It gives `c * m` channels.
        depthwise_conv2d: DepthwiseConv2DOperationBuilder, 2, Depthwise,
            pad = pad, stride = stride, dilation = dilation;
        /// `x` is `[n, h, w, c]`, and `weight` is `[result's channels, kh, kw, c]`.
        transpose_conv2d: TransposeConv2DOperationBuilder, 2, Transposed,
            out_pad = pad, stride = stride;
    }

    /// `[m, k]` times `[k, n]`, or a batch of them: `[batch, m, k]` times `[batch, k, n]`.
    ///
    /// The result has the type of the sums: `f32` for `f16` and `bf16`, `f16` for fp8, `i32` for
    /// `i8`, and `i48` for `i16`.
    #[track_caller]
    pub fn matmul(&self, a: Value, b: Value) -> Result<Value, Error> {
        self.matmul_with(a, b, &Matmul::new())
    }

    /// As [`Self::matmul`], with zero points or another accumulator.
    #[track_caller]
    pub fn matmul_with(&self, a: Value, b: Value, options: &Matmul) -> Result<Value, Error> {
        let (left, right) = (self.type_of(a)?, self.type_of(b)?);
        left.require_same_element("matmul", &right)?;
        left.require("matmul", ACTIVATIONS_OR_FP8)?;
        let shape = match (&left.shape[..], &right.shape[..]) {
            (&[m, k], &[rows, n]) if may_be_equal(k, rows) => Some(vec![Some(1), m, n]),
            (&[batch, m, k], &[count, rows, n]) => (may_be_equal(batch, count)
                && may_be_equal(k, rows))
            .then(|| vec![batch.or(count), m, n]),
            _ => None,
        };
        ensure!(
            shape.is_some(),
            "matmul of {left} and {right}: the shapes must be [m, k] and [k, n], \
             or [batch, m, k] and [batch, k, n]"
        );
        let element = accumulator("matmul", &left, I48, options.accumulator)?;
        let ty = Shaped::new(element, shape.unwrap_or_default())?;
        let points =
            [self.zero_point(options.a_zp, &left)?, self.zero_point(options.b_zp, &right)?];
        // TOSA's matmul always has a batch.
        let operands = [self.with_rank(a, 3)?, self.with_rank(b, 3)?, points[0], points[1]];
        let product = self.operation(&operands, ty, |site| {
            let op = tosa::MatMulOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).a(site.operands[0]).b(site.operands[1]);
            op.a_zp(site.operands[2]).b_zp(site.operands[3]).build().into()
        });
        match left.rank() {
            2 => self.reshape(product, self.sizes_from(product, 1, 0)?),
            _ => Ok(product),
        }
    }

    #[track_caller]
    fn convolution(
        &self,
        operation: &str,
        rank: usize,
        form: Form,
        [x, weight, bias]: [Value; 3],
        options: &Conv,
    ) -> Result<Convolution, Error> {
        let (input, filter, offsets) =
            (self.type_of(x)?, self.type_of(weight)?, self.type_of(bias)?);
        input.require(operation, ACTIVATIONS_OR_FP8)?;
        input.require_rank(operation, rank + 2)?;
        let accumulator = accumulator(operation, &input, I48, options.accumulator)?;
        let (factors, element) = match input.element {
            float if FLOATS.contains(&float) => (vec![float], float),
            fp8 if FP8.contains(&fp8) => (vec![fp8], accumulator),
            I8 => (vec![I8, I4], accumulator),
            _ => (vec![I8], accumulator),
        };
        filter.require(&format!("{operation}'s weight"), &factors)?;
        filter.require_rank(&format!("{operation}'s weight"), rank + 2)?;
        offsets.require(&format!("{operation}'s bias"), &[element])?;

        let (kernel, channels): (&[Size], Size) = if form == Form::Depthwise {
            let channels = input.common(operation, &filter, [3, 2])?;
            (&filter.shape[..2], channels.zip(filter.shape[3]).map(|(c, m)| c * m))
        } else {
            input.common(operation, &filter, [rank + 1; 2])?;
            (&filter.shape[1..=rank], filter.shape[0])
        };
        let count = offsets.element_count();
        ensure!(
            offsets.rank() <= 1 && (count == Some(1) || may_be_equal(count, channels)),
            "{operation}'s bias must have one element, or one for each channel, not {offsets}"
        );
        let window =
            Window::new(operation, rank, [&options.pad, &options.stride, &options.dilation])?;
        let spatial = match form {
            Form::Transposed => window.spread(operation, &input, kernel)?,
            _ => window.slide(operation, &input, kernel)?,
        };
        let result = Shaped::new(element, [&input.shape[..1], &spatial, &[channels]].concat())?;
        let input_zp = self.zero_point(options.input_zp, &input)?;
        let weight_zp = self.zero_point(options.weight_zp, &filter)?;
        let operands = [x, weight, self.with_rank(bias, 1)?, input_zp, weight_zp];
        Ok(Convolution { operands, result, window, accumulator })
    }
}
