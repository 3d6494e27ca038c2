//! Averages and maxima over windows.

use melior::dialect::ods::tosa;

use super::types::{ACTIVATIONS_OR_FP8, Shaped};
use super::window::{Window, accumulator, positive};
use super::{AvgPool, Builder, MaxPool, Value};
use crate::Error;
use crate::runtime::ElementType::I32;

/// # Pools
///
/// `x` is `[n, h, w, c]`, and `kernel` is a height and a width. Padding takes no part in a result.
impl Builder {
    /// The mean of each window.
    #[track_caller]
    pub fn avg_pool2d(
        &self,
        x: Value,
        kernel: [i64; 2],
        options: &AvgPool,
    ) -> Result<Value, Error> {
        let window = Window::new("avg_pool2d", 2, [&options.pad, &options.stride, &None])?;
        let input = self.type_of(x)?;
        let result = pooled_type("avg_pool2d", &input, kernel, &window)?;
        let accumulator = accumulator("avg_pool2d", &input, I32, options.accumulator)?;
        let input_zp = self.zero_point(options.input_zp, &input)?;
        let output_zp = self.zero_point(options.output_zp, &result)?;
        Ok(self.operation(&[x, input_zp, output_zp], result, move |site| {
            let op = tosa::AvgPool2dOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input(site.operands[0]);
            let op = op.input_zp(site.operands[1]).output_zp(site.operands[2]);
            let op = op.kernel(site.array(&kernel)).stride(site.array(&window.stride));
            op.pad(site.array(&window.pad)).acc_type(site.accumulator(accumulator)).build().into()
        }))
    }

    /// The largest element of each window.
    #[track_caller]
    pub fn max_pool2d(
        &self,
        x: Value,
        kernel: [i64; 2],
        options: &MaxPool,
    ) -> Result<Value, Error> {
        let window = Window::new("max_pool2d", 2, [&options.pad, &options.stride, &None])?;
        let result = pooled_type("max_pool2d", &self.type_of(x)?, kernel, &window)?;
        let nan_mode = options.nan_mode.unwrap_or_default();
        Ok(self.operation(&[x], result, move |site| {
            let op = tosa::MaxPool2dOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input(site.operands[0]);
            let op = op.kernel(site.array(&kernel)).stride(site.array(&window.stride));
            op.pad(site.array(&window.pad)).nan_mode(site.nan_mode(nan_mode)).build().into()
        }))
    }
}

#[track_caller]
fn pooled_type(
    operation: &str,
    input: &Shaped,
    kernel: [i64; 2],
    window: &Window,
) -> Result<Shaped, Error> {
    input.require(operation, ACTIVATIONS_OR_FP8)?;
    input.require_rank(operation, 4)?;
    positive(operation, "kernel", Some(&kernel), 2)?;
    let pad = &window.pad;
    ensure!(
        (0..4).all(|i| pad[i] < kernel[i / 2]),
        "{operation}'s pad {pad:?} must be less than its kernel {kernel:?}"
    );
    let spatial = window.slide(operation, input, &kernel.map(|size| Some(size.into())))?;
    Shaped::new(input.element, vec![input.shape[0], spatial[0], spatial[1], input.shape[3]])
}
