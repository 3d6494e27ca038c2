//! Operations that rearrange elements.

use melior::dialect::ods::tosa::{ReshapeOperationBuilder, TransposeOperationBuilder};
use melior::ir::attribute::DenseI32ArrayAttribute;

use super::types::Shaped;
use super::{Builder, Value, mistake};
use crate::Error;

impl Builder {
    /// The same elements, in row-major order, in another shape.
    #[track_caller]
    pub fn reshape(&self, x: Value, shape: &[u64]) -> Result<Value, Error> {
        let from = self.type_of(x)?;
        let to = Shaped::new(from.element, shape)?;
        if from == to {
            return Ok(x);
        }
        if from.element_count() != to.element_count() {
            return Err(mistake(format!("reshape of {from} to {to}: the element counts differ")));
        }
        let shape = shape.to_vec();
        Ok(self.operation(&[x], to, move |site| {
            let op = ReshapeOperationBuilder::new(site.context, site.location);
            op.input_1(site.operands[0]).shape(site.constant_shape(&shape)).build().into()
        }))
    }

    /// Reorders dimensions: the result's dimension `i` is dimension `permutation[i]` of `x`.
    #[track_caller]
    pub fn transpose(&self, x: Value, permutation: &[usize]) -> Result<Value, Error> {
        let from = self.type_of(x)?;
        let rank = from.shape.len();
        if permutation.len() != rank || !(0..rank).all(|axis| permutation.contains(&axis)) {
            return Err(mistake(format!(
                "transpose of {from}: {permutation:?} does not name each dimension once"
            )));
        }
        if permutation.is_sorted() {
            return Ok(x);
        }
        let shape = permutation.iter().map(|&axis| from.shape[axis]).collect();
        let permutation: Vec<i32> = permutation.iter().map(|&axis| axis as i32).collect();
        Ok(self.operation(&[x], Shaped { shape, ..from }, move |site| {
            let op = TransposeOperationBuilder::new(site.context, site.location);
            let perms = DenseI32ArrayAttribute::new(site.context, &permutation);
            op.output(site.result).input_1(site.operands[0]).perms(perms).build().into()
        }))
    }
}
