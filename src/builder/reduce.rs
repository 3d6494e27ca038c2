//! Operations that combine the elements along an axis: reductions and matmul.

use melior::dialect::ods::tosa;

use super::types::{BOOLEAN, FLOATS, NUMBERS, NUMBERS_OF_ANY_WIDTH, Shaped, padded};
use super::{Builder, Value, mistake};
use crate::Error;
use crate::runtime::ElementType::{self, Bf16, F16, F32, F64, I8, I32};

/// Each row is: the method, melior's builder, the element types.
macro_rules! reductions {
    ($(#[$doc:meta] $name:ident: $builder:ident, $allowed:ident;)*) => {$(
        #[$doc]
        /// The axis stays, with size 1.
        #[track_caller]
        pub fn $name(&self, x: Value, axis: usize) -> Result<Value, Error> {
            let ty = self.reduced_type(stringify!($name), x, axis, $allowed)?;
            Ok(self.operation(&[x], ty, move |site| {
                let op = tosa::$builder::new(site.context, site.location);
                op.input(site.operands[0]).axis(site.axis(axis)).build().into()
            }))
        }
    )*};
}

impl Builder {
    reductions! {
        /// Whether all elements along `axis` are true.
        reduce_all: ReduceAllOperationBuilder, BOOLEAN;
        /// Whether any element along `axis` is true.
        reduce_any: ReduceAnyOperationBuilder, BOOLEAN;
        /// The largest element along `axis`, or NaN if any is.
        reduce_max: ReduceMaxOperationBuilder, NUMBERS_OF_ANY_WIDTH;
        /// The smallest element along `axis`, or NaN if any is.
        reduce_min: ReduceMinOperationBuilder, NUMBERS_OF_ANY_WIDTH;
        /// The product along `axis`.
        reduce_product: ReduceProductOperationBuilder, FLOATS;
        /// The sum along `axis`.
        reduce_sum: ReduceSumOperationBuilder, NUMBERS;
    }

    /// `[m, k]` times `[k, n]`, or a batch of them: `[batch, m, k]` times `[batch, k, n]`.
    ///
    /// The result has the type of the sums: `f32` for `f16` and `bf16`, and `i32` for `i8`.
    #[track_caller]
    pub fn matmul(&self, a: Value, b: Value) -> Result<Value, Error> {
        let (left, right) = (self.type_of(a)?, self.type_of(b)?);
        left.require_same_element("matmul", &right)?;
        left.require("matmul", &[I8, F16, Bf16, F32, F64])?;
        let shape = match (&left.shape[..], &right.shape[..]) {
            (&[m, k], &[rows, n]) if k == rows => vec![m, n],
            (&[batch, m, k], &[count, rows, n]) if (batch, k) == (count, rows) => vec![batch, m, n],
            _ => {
                return Err(mistake(format!(
                    "matmul of {left} and {right}: the shapes must be [m, k] and [k, n], \
                     or [batch, m, k] and [batch, k, n]"
                )));
            }
        };
        let element = match left.element {
            I8 => I32,
            F16 | Bf16 => F32,
            same => same,
        };
        // TOSA's matmul always has a batch.
        let batched = Shaped::new(element, &padded(&shape, 3))?;
        let a = self.reshape(a, &padded(&left.shape, 3))?;
        let b = self.reshape(b, &padded(&right.shape, 3))?;
        let product = self.operation(&[a, b, self.zero(left.element)?], batched, |site| {
            let op = tosa::MatMulOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result).a(site.operands[0]).b(site.operands[1]);
            op.a_zp(site.operands[2]).b_zp(site.operands[2]).build().into()
        });
        self.reshape(product, &shape)
    }

    #[track_caller]
    fn reduced_type(
        &self,
        operation: &str,
        x: Value,
        axis: usize,
        allowed: &[ElementType],
    ) -> Result<Shaped, Error> {
        let mut ty = self.type_of(x)?;
        ty.require(operation, allowed)?;
        if axis >= ty.shape.len() {
            return Err(mistake(format!("{operation} of {ty}: it has no axis {axis}")));
        }
        ty.shape[axis] = 1;
        Ok(ty)
    }
}
