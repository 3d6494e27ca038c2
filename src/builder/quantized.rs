//! Fixed-point arithmetic, and block-scaled floats.

mod block_scaled;

use melior::dialect::ods::tosa::{RescaleOperationBuilder, TableOperationBuilder};

use super::types::{Shaped, is_unsigned, may_be_equal};
use super::{Builder, Rescale, Rounding, Value};
use crate::Error;
use crate::runtime::ElementType::{self, I8, I16, I32, I48, Ui8, Ui16};

/// # Quantization
impl Builder {
    /// `((x - input_zp) * multiplier >> shift) + output_zp`, rounded, and saturated to `element`.
    ///
    /// `multiplier` is `i32` or `i16`, and only `i16` for an `i48` input; `shift` is `i8`. Both
    /// have one element, or one for each position in the last dimension of `x`.
    #[track_caller]
    pub fn rescale(
        &self,
        x: Value,
        multiplier: Value,
        shift: Value,
        element: ElementType,
        options: &Rescale,
    ) -> Result<Value, Error> {
        let input = self.type_of(x)?;
        input.require("rescale", &[I8, I16, I32, I48, Ui8, Ui16])?;
        let result = Shaped::new(element, input.shape.clone())?;
        result.require("rescale's result", &[I8, I16, I32, Ui8, Ui16])?;
        let what = format!("rescale of {input} to {element}");

        let input_unsigned = options.input_unsigned == Some(true) || is_unsigned(input.element);
        let output_unsigned = options.output_unsigned == Some(true) || is_unsigned(element);
        ensure!(!(input_unsigned && output_unsigned), "{what}: only one side can be unsigned");
        ensure!(
            !(input_unsigned || output_unsigned) || input.element.bytes().max(element.bytes()) <= 2,
            "{what}: with an unsigned side, both have at most 16 bits"
        );

        let per_channel = self.is_per_channel(&input, multiplier, shift)?;
        let scale32 = self.element(multiplier)? == I32;
        ensure!(!scale32 || input.element != I48, "{what}: the multiplier must be i16");
        let rounding = options.rounding.unwrap_or_default();
        ensure!(
            scale32 || rounding != Rounding::Double,
            "{what}: only i32 multipliers round twice"
        );
        let rounding = match rounding {
            Rounding::Single => "SINGLE_ROUND",
            Rounding::Double => "DOUBLE_ROUND",
            Rounding::Inexact => "INEXACT_ROUND",
        };

        let input_zp = self.rescale_zero_point(options.input_zp, &input, input_unsigned)?;
        let output_zp = self.rescale_zero_point(options.output_zp, &result, output_unsigned)?;
        let mut operands = [x, self.with_rank(multiplier, 1)?, self.with_rank(shift, 1)?];
        if per_channel {
            operands = self.with_same_channels(operands)?;
        }
        let [x, multiplier, shift] = operands;
        let result = Shaped::new(element, self.type_of(x)?.shape)?;
        Ok(self.operation(&[x, multiplier, shift, input_zp, output_zp], result, move |site| {
            RescaleOperationBuilder::new(site.context, site.location)
                .output(site.result())
                .input(site.operands[0])
                .multiplier(site.operands[1])
                .shift(site.operands[2])
                .input_zp(site.operands[3])
                .output_zp(site.operands[4])
                .scale_32(site.flag(scale32))
                .rounding_mode(site.case("rounding_mode", rounding))
                .per_channel(site.flag(per_channel))
                .input_unsigned(site.flag(input_unsigned))
                .output_unsigned(site.flag(output_unsigned))
                .build()
                .into()
        }))
    }

    /// Looks each element up: an `i8` among 256 `i8`, or an `i16` between 513 `i16`, which gives
    /// an `i32` with 7 more bits.
    #[track_caller]
    pub fn table(&self, x: Value, table: Value) -> Result<Value, Error> {
        let (input, entries) = (self.type_of(x)?, self.type_of(table)?);
        input.require("table", &[I8, I16])?;
        let (length, element) = if input.element == I8 { (256, I8) } else { (513, I32) };
        let wanted = Shaped::new(input.element, vec![Some(length)])?;
        ensure!(entries == wanted, "the table for {input} must be {wanted}, not {entries}");
        Ok(self.operation(&[x, table], Shaped::new(element, input.shape)?, |site| {
            let op = TableOperationBuilder::new(site.context, site.location).output(site.result());
            op.input_1(site.operands[0]).table(site.operands[1]).build().into()
        }))
    }

    /// Checks a `rescale`'s multiplier and shift.
    #[track_caller]
    fn is_per_channel(
        &self,
        input: &Shaped,
        multiplier: Value,
        shift: Value,
    ) -> Result<bool, Error> {
        let (factors, shifts) = (self.type_of(multiplier)?, self.type_of(shift)?);
        factors.require("rescale's multiplier", &[I16, I32])?;
        shifts.require("rescale's shift", &[I8])?;
        let counts = [factors.element_count(), shifts.element_count()];
        let per_channel = counts != [Some(1); 2];
        let channels = input.shape.last().copied().filter(|_| per_channel).unwrap_or(Some(1));
        ensure!(
            factors.rank().max(shifts.rank()) <= 1
                && (input.rank() > 0 || !per_channel)
                && may_be_equal(counts[0], counts[1])
                && counts.iter().all(|&count| may_be_equal(count, channels)),
            "rescale of {input} by {factors} and {shifts}: both must have one element, \
             or one for each channel"
        );
        for value in self.known_integers(multiplier)? {
            ensure!(value >= 0, "rescale's multiplier {value} is negative");
        }
        for value in self.known_integers(shift)? {
            ensure!((2..=62).contains(&value), "rescale shifts by 2 to 62, not by {value}");
        }
        Ok(per_channel)
    }

    /// MLIR wants the last size to be known in all the operands or in none.
    #[track_caller]
    fn with_same_channels(&self, mut operands: [Value; 3]) -> Result<[Value; 3], Error> {
        let types = self.types_of(&operands)?;
        let Some(channels) = types.iter().find_map(|ty| *ty.shape.last()?) else {
            return Ok(operands);
        };
        for (operand, ty) in operands.iter_mut().zip(&types) {
            if ty.shape.last() == Some(&None) {
                let mut sizes = Vec::new();
                for axis in 0..ty.rank() - 1 {
                    sizes.push(self.dim(*operand, axis)?);
                }
                sizes.push(self.const_shape(&[channels as u64])?);
                *operand = self.reshape(*operand, self.concat_shape(&sizes)?)?;
            }
        }
        Ok(operands)
    }

    #[track_caller]
    fn rescale_zero_point(
        &self,
        given: Option<Value>,
        of: &Shaped,
        unsigned: bool,
    ) -> Result<Value, Error> {
        let Some(given) = given else { return self.zero(of.element) };
        let point = self.single(&format!("the zero point of {of}"), given, &[of.element], 1)?;
        let fits = match self.known_integers(point)?[..] {
            [] | [0] => true,
            [value] if of.element.bytes() == 2 => unsigned && value.abs() == 32768,
            _ => of.element.bytes() == 1,
        };
        ensure!(fits, "the zero point of {of} must be 0, or 32768 for 16 unsigned bits");
        Ok(point)
    }
}
