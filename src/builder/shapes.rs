//! Lists of sizes that the program computes: TOSA's `!tosa.shape`.

use melior::dialect::ods::tosa;

use super::graph::Info;
use super::types::{Size, listed, spelled};
use super::{Builder, DYNAMIC, Value};
use crate::Error;
use crate::runtime::Tensor;

/// A list of sizes in the program being built, which may depend on dynamic dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape(pub(super) Value);

/// A [`Shape`], or a reference to `u64`s that stand for a constant one.
///
/// Only tosac implements it.
pub trait IntoShape: sealed::Sizes {}

mod sealed {
    pub trait Sizes {
        /// The shape, or the sizes to make one of.
        fn shape(&self) -> Result<super::Shape, &[u64]>;
    }
}

impl IntoShape for Shape {}
impl sealed::Sizes for Shape {
    fn shape(&self) -> Result<Shape, &[u64]> {
        Ok(*self)
    }
}

macro_rules! constant_sizes {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> IntoShape for &$ty {}
        impl<$($generics)*> sealed::Sizes for &$ty {
            fn shape(&self) -> Result<Shape, &[u64]> {
                Err(&self[..])
            }
        }
    )*};
}

constant_sizes!([] [u64], [] Vec<u64>, [const N: usize] [u64; N]);

/// How TOSA writes [`DYNAMIC`] in a shape.
pub(super) const REMAINING: Size = Some(-1);

/// Each row is: the method, melior's builder, and the size that follows, if TOSA defines one.
macro_rules! unary {
    ($(#[$doc:meta] $name:ident: $builder:ident, $formula:expr;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, x: impl IntoShape) -> Result<Shape, Error> {
            let sizes = self.sizes(&x)?;
            let formula: fn(i128) -> Size = $formula;
            let result = evaluate(stringify!($name), &[sizes], |x| formula(x[0]))?;
            Ok(Shape(self.operation(&[self.shape_value(&x)?], result, |site| {
                let op = tosa::$builder::new(site.context, site.location).output(site.result());
                op.input(site.operands[0]).build().into()
            })))
        }
    )*};
}

macro_rules! binary {
    ($(#[$doc:meta] $name:ident: $builder:ident, $formula:expr;)*) => {$(
        #[$doc]
        #[track_caller]
        pub fn $name(&self, a: impl IntoShape, b: impl IntoShape) -> Result<Shape, Error> {
            let sizes = [self.sizes(&a)?, self.sizes(&b)?];
            let formula: fn(i128, i128) -> Size = $formula;
            let result = evaluate(stringify!($name), &sizes, |x| formula(x[0], x[1]))?;
            let operands = [self.shape_value(&a)?, self.shape_value(&b)?];
            Ok(Shape(self.operation(&operands, result, |site| {
                let op = tosa::$builder::new(site.context, site.location).output(site.result());
                op.input_1(site.operands[0]).input_2(site.operands[1]).build().into()
            })))
        }
    )*};
}

/// # Shapes
impl Builder {
    unary! {
        /// 2 to the power of each size.
        exp2_shape: Exp2ShapeOperationBuilder, |a| (0..63).contains(&a).then(|| 1 << a);
        /// The base-2 logarithms, rounded up.
        log2_ceil_shape: Log2CeilShapeOperationBuilder,
            |a| (a > 0).then(|| (2 * a - 1).ilog2().into());
        /// The base-2 logarithms, rounded down.
        log2_floor_shape: Log2FloorShapeOperationBuilder, |a| a.checked_ilog2().map(i128::from);
    }

    binary! {
        /// `a + b`.
        add_shape: AddShapeOperationBuilder, |a, b| Some(a + b);
        /// `a / b`, rounded up.
        div_ceil_shape: DivCeilShapeOperationBuilder,
            |a, b| (a >= 0 && b > 0).then(|| (a + b - 1) / b);
        /// `a / b`, rounded down.
        div_floor_shape: DivFloorShapeOperationBuilder, |a, b| (a >= 0 && b > 0).then(|| a / b);
        /// The larger of each pair.
        max_shape: MaxShapeOperationBuilder, |a, b| Some(a.max(b));
        /// The smaller of each pair.
        min_shape: MinShapeOperationBuilder, |a, b| Some(a.min(b));
        /// `a % b`.
        mod_shape: ModShapeOperationBuilder, |a, b| (a >= 0 && b > 0).then(|| a % b);
        /// `a * b`.
        mul_shape: MulShapeOperationBuilder, |a, b| Some(a * b);
        /// `a - b`.
        sub_shape: SubShapeOperationBuilder, |a, b| Some(a - b);
    }

    /// A constant shape. [`DYNAMIC`] becomes TOSA's -1.
    #[track_caller]
    pub fn const_shape(&self, sizes: &[u64]) -> Result<Shape, Error> {
        let known = Info::Shape(self.sizes(&sizes)?);
        let values: Vec<i64> = sizes.iter().map(|&size| size as i64).collect();
        Ok(Shape(self.operation(&[], known, move |site| site.const_shape(&values))))
    }

    /// The size of one of `x`'s dimensions, as a shape of length 1.
    #[track_caller]
    pub fn dim(&self, x: Value, axis: usize) -> Result<Shape, Error> {
        let ty = self.type_of(x)?;
        ty.require_axis("dim", axis)?;
        Ok(Shape(self.operation(&[x], Info::Shape(vec![ty.shape[axis]]), move |site| {
            let op = tosa::DimOperationBuilder::new(site.context, site.location);
            op.output(site.result()).input_1(site.operands[0]).axis(site.axis(axis)).build().into()
        })))
    }

    /// The shapes, one after the other.
    #[track_caller]
    pub fn concat_shape(&self, parts: &[Shape]) -> Result<Shape, Error> {
        ensure!(!parts.is_empty(), "concat_shape needs at least one shape");
        let mut sizes = Vec::new();
        for part in parts {
            let part = self.sizes(part)?;
            ensure!(!part.is_empty(), "concat_shape takes no empty shape");
            sizes.extend(part);
        }
        let parts: Vec<Value> = parts.iter().map(|part| part.0).collect();
        Ok(Shape(self.operation(&parts, Info::Shape(sizes), |site| {
            let op = tosa::ConcatShapeOperationBuilder::new(site.context, site.location);
            op.output(site.result()).input(site.operands).build().into()
        })))
    }

    /// `length` of the sizes, from position `start` on.
    #[track_caller]
    pub fn slice_shape(&self, x: Shape, start: usize, length: usize) -> Result<Shape, Error> {
        let sizes = self.sizes(&x)?;
        let fits = length > 0 && start.saturating_add(length) <= sizes.len();
        ensure!(fits, "slice_shape of {}: it has no {length} sizes from {start}", shown(&sizes));
        let number = |n: usize| Tensor::from_slice(&[1], &[n as i32]).expect("it is one element");
        let operands = [x.0, self.constant(&number(start))?, self.constant(&number(length))?];
        let result = Info::Shape(sizes[start..][..length].to_vec());
        Ok(Shape(self.operation(&operands, result, |site| {
            let op = tosa::SliceShapeOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input(site.operands[0]);
            op.start(site.operands[1]).size(site.operands[2]).build().into()
        })))
    }

    /// What is known of each size. It records nothing.
    #[track_caller]
    pub(super) fn sizes(&self, shape: &impl IntoShape) -> Result<Vec<Size>, Error> {
        match shape.shape() {
            Ok(shape) => match self.info(shape.0)? {
                Info::Shape(sizes) => Ok(sizes),
                Info::Tensor(..) => unreachable!("only operations on shapes make a Shape"),
            },
            Err(sizes) => {
                let fits = sizes.iter().all(|&n| n == DYNAMIC || i64::try_from(n).is_ok());
                ensure!(fits, "a size in {sizes:?} overflows");
                Ok(sizes.iter().map(|&size| Some((size as i64).into())).collect())
            }
        }
    }

    #[track_caller]
    pub(super) fn shape_value(&self, shape: &impl IntoShape) -> Result<Value, Error> {
        match shape.shape() {
            Ok(shape) => Ok(shape.0),
            Err(sizes) => Ok(self.const_shape(sizes)?.0),
        }
    }

    /// As [`Self::dim`], but a constant where it can be.
    #[track_caller]
    pub(super) fn size_of(&self, x: Value, axis: usize) -> Result<Shape, Error> {
        match self.shape(x)?[axis] {
            DYNAMIC => self.dim(x, axis),
            size => self.const_shape(&[size]),
        }
    }

    /// The sizes of `x` from dimension `first` on, after `ones` sizes of 1.
    #[track_caller]
    pub(super) fn sizes_from(&self, x: Value, first: usize, ones: usize) -> Result<Shape, Error> {
        let sizes = [&vec![1; ones], &self.shape(x)?[first..]].concat();
        if !sizes.contains(&DYNAMIC) {
            return self.const_shape(&sizes);
        }
        let mut parts = Vec::new();
        for (i, size) in sizes.into_iter().enumerate() {
            parts.push(match size {
                DYNAMIC => self.dim(x, first + i - ones)?,
                size => self.const_shape(&[size])?,
            });
        }
        self.concat_shape(&parts)
    }
}

pub(super) fn shown(sizes: &[Size]) -> String {
    format!("[{}]", listed(&sizes.iter().copied().map(spelled).collect::<Vec<_>>()))
}

/// Applies `formula` at each position where all the operands are known.
#[track_caller]
fn evaluate(
    operation: &str,
    operands: &[Vec<Size>],
    formula: impl Fn(&[i128]) -> Size,
) -> Result<Info, Error> {
    let all = listed(&operands.iter().map(|sizes| shown(sizes)).collect::<Vec<_>>());
    let length = operands[0].len();
    ensure!(operands.iter().all(|x| x.len() == length), "{operation} of {all}: the lengths differ");
    let mut result = Vec::new();
    for i in 0..length {
        let known: Option<Vec<i128>> = operands.iter().map(|sizes| sizes[i]).collect();
        let size = known.map(|known| formula(&known).filter(|&size| i64::try_from(size).is_ok()));
        ensure!(size != Some(None), "{operation} of {all}: size {i} is out of its range");
        result.push(size.flatten());
    }
    Ok(Info::Shape(result))
}
