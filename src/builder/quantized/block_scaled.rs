//! Narrow floats that share a scale in blocks.

use melior::dialect::ods::tosa;
use melior::ir::Attribute;

use crate::Error;
use crate::builder::graph::Kind;
use crate::builder::site::Site;
use crate::builder::types::{Shaped, Size, may_be_equal};
use crate::builder::{Builder, Value};
use crate::runtime::ElementType::{self, Bf16, F4E2M1FN, F8E4M3FN, F8E5M2, F8E8M0FNU, F32};

const BLOCK: i128 = 32;
const NARROW: &[ElementType] = &[F4E2M1FN, F8E4M3FN, F8E5M2];
const WIDE: &[ElementType] = &[Bf16, F32];

/// # Block-scaled tensors
///
/// Such a tensor is two: values of fp4 or fp8, and an `f8E8M0FNU` scale for each 32 of them along
/// the last axis.
impl Builder {
    /// The values of type `element`, and the least scales with which none overflows.
    #[track_caller]
    pub fn cast_to_block_scaled(
        &self,
        x: Value,
        element: ElementType,
    ) -> Result<[Value; 2], Error> {
        const NAME: &str = "cast_to_block_scaled";
        let ty = self.type_of(x)?;
        ty.require(NAME, WIDE)?;
        let scales = Shaped::new(F8E8M0FNU, blocks(NAME, &ty)?)?;
        let values = Shaped::new(element, ty.shape)?;
        values.require(&format!("{NAME}'s result"), NARROW)?;
        let kind = Kind::plain(|site| {
            let op = tosa::CastToBlockScaledOperationBuilder::new(site.context, site.location);
            let op = op.output_data(site.results[0]).output_scale(site.results[1]);
            op.input_data(site.operands[0]).block_size(block_size(site)).build().into()
        });
        let parts = self.record(kind, &[x], vec![values, scales]);
        Ok([parts[0], parts[1]])
    }

    /// The values times their scales, as `f32` or `bf16`.
    #[track_caller]
    pub fn cast_from_block_scaled(
        &self,
        x: [Value; 2],
        element: ElementType,
    ) -> Result<Value, Error> {
        const NAME: &str = "cast_from_block_scaled";
        let ty = Shaped::new(element, self.block_scaled(NAME, x)?.shape)?;
        ty.require(&format!("{NAME}'s result"), WIDE)?;
        Ok(self.operation(&x, ty, |site| {
            let op = tosa::CastFromBlockScaledOperationBuilder::new(site.context, site.location);
            let op = op.output_data(site.result()).input_data(site.operands[0]);
            op.input_scale(site.operands[1]).block_size(block_size(site)).build().into()
        }))
    }

    /// `[batch, m, k]` times the transpose of `[batch or 1, n, k]`, as `f32`.
    #[track_caller]
    pub fn matmul_t_block_scaled(&self, a: [Value; 2], b: [Value; 2]) -> Result<Value, Error> {
        const NAME: &str = "matmul_t_block_scaled";
        let (left, right) = (self.block_scaled(NAME, a)?, self.block_scaled(NAME, b)?);
        left.require_same_element(NAME, &right)?;
        left.require_rank(NAME, 3)?;
        right.require_rank(NAME, 3)?;
        left.common(NAME, &right, [2, 2])?;
        if right.shape[0] != Some(1) {
            left.common(NAME, &right, [0, 0])?;
        }
        let ty = Shaped::new(F32, vec![left.shape[0], left.shape[1], right.shape[1]])?;
        Ok(self.operation(&[a, b].concat(), ty, |site| {
            let op = tosa::MatmulTBlockScaledOperationBuilder::new(site.context, site.location);
            let op = op.output_data(site.result()).a_data(site.operands[0]);
            let op = op.a_scale(site.operands[1]).b_data(site.operands[2]);
            op.b_scale(site.operands[3]).block_size(block_size(site)).build().into()
        }))
    }

    /// The type of the values, if the scales fit them.
    #[track_caller]
    fn block_scaled(&self, operation: &str, [values, scales]: [Value; 2]) -> Result<Shaped, Error> {
        let (values, scales) = (self.type_of(values)?, self.type_of(scales)?);
        values.require(operation, NARROW)?;
        scales.require(&format!("{operation}'s scale"), &[F8E8M0FNU])?;
        let wanted = blocks(operation, &values)?;
        ensure!(
            wanted.len() == scales.rank()
                && wanted.iter().zip(&scales.shape).all(|(&a, &b)| may_be_equal(a, b)),
            "{operation} of {values}: {scales} is not one scale for each {BLOCK} values of a row"
        );
        Ok(values)
    }
}

/// The shape of the scales for these values.
#[track_caller]
fn blocks(operation: &str, values: &Shaped) -> Result<Vec<Size>, Error> {
    let mut shape = values.shape.clone();
    let last = shape.pop().filter(|size| size.is_none_or(|size| size % BLOCK == 0));
    ensure!(last.is_some(), "{operation} of {values}: its last size must be a multiple of {BLOCK}");
    shape.extend(last.map(|size| size.map(|size| size / BLOCK)));
    Ok(shape)
}

fn block_size<'c>(site: &Site<'c, '_>) -> Attribute<'c> {
    site.case("block_size", "BLOCK_SIZE_32")
}
