//! Operations that combine the elements along an axis.

use melior::dialect::ods::tosa;

use super::types::{BOOLEAN, FLOATS, FP8, NUMBERS, NUMBERS_OF_ANY_WIDTH, Shaped};
use super::{Builder, NanMode, Value};
use crate::Error;
use crate::runtime::ElementType;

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

/// Each row is: the method, its twin, melior's builder.
macro_rules! extremes {
    ($(#[$doc:meta] $name:ident, $with:ident: $builder:ident;)*) => {$(
        #[$doc]
        /// The axis stays, with size 1.
        #[track_caller]
        pub fn $name(&self, x: Value, axis: usize) -> Result<Value, Error> {
            self.$with(x, axis, NanMode::Propagate)
        }

        #[doc = concat!("As [`Self::", stringify!($name), "`], with a choice about NaN.")]
        #[track_caller]
        pub fn $with(&self, x: Value, axis: usize, nan_mode: NanMode) -> Result<Value, Error> {
            let ty = self.reduced_type(stringify!($name), x, axis, NUMBERS_OF_ANY_WIDTH)?;
            Ok(self.operation(&[x], ty, move |site| {
                let op = tosa::$builder::new(site.context, site.location).input(site.operands[0]);
                op.axis(site.axis(axis)).nan_mode(site.nan_mode(nan_mode)).build().into()
            }))
        }
    )*};
}

/// # Reductions
impl Builder {
    reductions! {
        /// Whether all elements along `axis` are true.
        reduce_all: ReduceAllOperationBuilder, BOOLEAN;
        /// Whether any element along `axis` is true.
        reduce_any: ReduceAnyOperationBuilder, BOOLEAN;
        /// The product along `axis`.
        reduce_product: ReduceProductOperationBuilder, FLOATS;
        /// The sum along `axis`.
        reduce_sum: ReduceSumOperationBuilder, NUMBERS;
    }

    extremes! {
        /// The largest element along `axis`, or NaN if any is.
        reduce_max, reduce_max_with: ReduceMaxOperationBuilder;
        /// The smallest element along `axis`, or NaN if any is.
        reduce_min, reduce_min_with: ReduceMinOperationBuilder;
    }

    /// The first position of the largest element, or of a NaN, as an `i32`. The axis is dropped.
    #[track_caller]
    pub fn argmax(&self, x: Value, axis: usize) -> Result<Value, Error> {
        self.argmax_with(x, axis, NanMode::Propagate)
    }

    /// As [`Self::argmax`], with a choice about NaN.
    #[track_caller]
    pub fn argmax_with(&self, x: Value, axis: usize, nan_mode: NanMode) -> Result<Value, Error> {
        let allowed = [NUMBERS_OF_ANY_WIDTH, FP8].concat();
        let mut shape = self.reduced_type("argmax", x, axis, &allowed)?.shape;
        shape.remove(axis);
        Ok(self.operation(&[x], Shaped::new(ElementType::I32, shape)?, move |site| {
            let op = tosa::ArgMaxOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input(site.operands[0]);
            op.axis(site.axis(axis)).nan_mode(site.nan_mode(nan_mode)).build().into()
        }))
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
        ty.require_axis(operation, axis)?;
        ty.shape[axis] = Some(1);
        Ok(ty)
    }
}
