//! The geometry of a kernel that slides over the spatial dimensions, and the type of its sums.

use super::types::{FP8, Shaped, Size};
use crate::Error;
use crate::runtime::ElementType::{self, F16, F32, F64, I8, I16, I32};

pub(super) struct Window {
    pub pad: Vec<i64>,
    pub stride: Vec<i64>,
    pub dilation: Vec<i64>,
}

impl Window {
    /// A window in `rank` dimensions. Only `pad` is left for the operation to check.
    #[track_caller]
    pub fn new(
        operation: &str,
        rank: usize,
        [pad, stride, dilation]: [&Option<Vec<i64>>; 3],
    ) -> Result<Self, Error> {
        let pad = numbers(operation, "pad", pad.as_deref(), 2 * rank, 0)?;
        let stride = positive(operation, "stride", stride.as_deref(), rank)?;
        let dilation = positive(operation, "dilation", dilation.as_deref(), rank)?;
        Ok(Self { pad, stride, dilation })
    }

    /// How often `kernel` fits along each spatial dimension of `input`.
    #[track_caller]
    pub fn slide(
        &self,
        operation: &str,
        input: &Shaped,
        kernel: &[Size],
    ) -> Result<Vec<Size>, Error> {
        ensure!(self.pad.iter().all(|&n| n >= 0), "{operation}'s pad {:?} is negative", self.pad);
        let mut sizes = Vec::new();
        for (i, kernel) in kernel.iter().enumerate() {
            let Some((size, kernel)) = input.shape[1 + i].zip(*kernel) else {
                sizes.push(None);
                continue;
            };
            let (padded, stride) = (size + self.padding(i), i128::from(self.stride[i]));
            let span = (kernel - 1) * i128::from(self.dilation[i]) + 1;
            ensure!(
                span <= padded && (padded - span) % stride == 0,
                "{operation} of {input}: a window of {span} in steps of {stride} must exactly \
                 cover dimension {}, which is {padded} with its padding",
                1 + i
            );
            sizes.push(Some((padded - span) / stride + 1));
        }
        Ok(sizes)
    }

    /// The sizes that `kernel` spreads the spatial dimensions of `input` to.
    #[track_caller]
    pub fn spread(
        &self,
        operation: &str,
        input: &Shaped,
        kernel: &[Size],
    ) -> Result<Vec<Size>, Error> {
        ensure!(self.dilation.iter().all(|&n| n == 1), "{operation} has no dilation");
        let fits = |i: usize| kernel[i / 2].is_none_or(|size| -i128::from(self.pad[i]) < size);
        let pad = &self.pad;
        ensure!((0..pad.len()).all(fits), "{operation}'s pad {pad:?} crops a whole kernel");
        let size = |i: usize| {
            let last_start = (input.shape[1 + i]? - 1) * i128::from(self.stride[i]);
            Some(last_start + kernel[i]? + self.padding(i))
        };
        Ok((0..kernel.len()).map(size).collect())
    }

    fn padding(&self, axis: usize) -> i128 {
        (self.pad[2 * axis] + self.pad[2 * axis + 1]).into()
    }
}

/// `length` numbers of 32 bits, as TOSA's attributes are.
#[track_caller]
pub(super) fn numbers(
    operation: &str,
    name: &str,
    given: Option<&[i64]>,
    length: usize,
    default: i64,
) -> Result<Vec<i64>, Error> {
    let numbers = given.map_or(vec![default; length], <[i64]>::to_vec);
    ensure!(
        numbers.len() == length && numbers.iter().all(|&n| i32::try_from(n).is_ok()),
        "{operation}'s {name} must be {length} numbers of 32 bits, not {numbers:?}"
    );
    Ok(numbers)
}

#[track_caller]
pub(super) fn positive(
    operation: &str,
    name: &str,
    given: Option<&[i64]>,
    length: usize,
) -> Result<Vec<i64>, Error> {
    let numbers = numbers(operation, name, given, length, 1)?;
    ensure!(numbers.iter().all(|&n| n > 0), "{operation}'s {name} {numbers:?} must be positive");
    Ok(numbers)
}

/// The type that `input` is summed in. `of_i16` differs between operations.
#[track_caller]
pub(super) fn accumulator(
    operation: &str,
    input: &Shaped,
    of_i16: ElementType,
    chosen: Option<ElementType>,
) -> Result<ElementType, Error> {
    let usual = match input.element {
        I8 => I32,
        I16 => of_i16,
        F64 => F64,
        fp8 if FP8.contains(&fp8) => F16,
        _ => F32,
    };
    let chosen = chosen.unwrap_or(usual);
    let is_fp8_matmul = operation == "matmul" && FP8.contains(&input.element);
    let fits = chosen == usual
        || (input.element, chosen) == (F16, F16)
        || (is_fp8_matmul && chosen == F32);
    ensure!(fits, "{operation} of {input} cannot accumulate in {chosen}");
    Ok(chosen)
}
