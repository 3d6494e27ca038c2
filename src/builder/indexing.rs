//! Tensors made from a shape, views of windows, and look-ups along any axis.

use melior::dialect::ods::tosa;
use melior::ir::{self, ValueLike};

use super::shapes::shown;
use super::site::Site;
use super::structured::loops;
use super::types::{Shaped, WIDE_INTEGERS, may_be_equal};
use super::{Builder, IntoShape, Value};
use crate::Error;
use crate::graph::scalar::Scalar;
use crate::runtime::ElementType::I64;

/// Where a look-up takes its index along an axis from.
#[derive(Clone, Copy)]
enum Source {
    Loop(usize),
    /// An element of this one of its tensors of indices.
    Indices(usize),
}

/// # Filling, windows and look-ups
///
/// Indices are `i32` or `i64`. One that is out of range reads some element of the tensor.
impl Builder {
    /// The one element of `value`, everywhere. A size may be 0, and is then dynamic in the type.
    #[track_caller]
    pub fn full(&self, shape: impl IntoShape, value: Value) -> Result<Value, Error> {
        let (sizes, element) = (self.sizes(&shape)?, self.element(value)?);
        let value = self.single("full's value", value, &[element], sizes.len())?;
        let ty =
            Shaped::new(element, sizes.iter().map(|size| size.filter(|&it| it != 0)).collect())?;
        if sizes.is_empty() {
            return Ok(value);
        }
        // MLIR refuses a 0 that it can see.
        let multiples = match sizes.contains(&Some(0)) {
            true => self.add_shape(shape, &vec![0; sizes.len()])?.0,
            false => self.shape_value(&shape)?,
        };
        Ok(self.operation(&[value, multiples], ty, |site| {
            let op = tosa::TileOperationBuilder::new(site.context, site.location);
            let op = op.output(site.result()).input_1(site.operands[0]);
            op.multiples(site.operands[1]).build().into()
        }))
    }

    /// Repeats `x` to the shape that its own and `shape` broadcast to.
    #[track_caller]
    pub fn broadcast(&self, x: Value, shape: impl IntoShape) -> Result<Value, Error> {
        let other = self.full(shape, self.zero(self.element(x)?)?)?;
        self.select(self.scalar(true), x, other)
    }

    /// 0, 1, 2 and so on, as `i64`. `count` has one size.
    #[track_caller]
    pub fn iota(&self, count: impl IntoShape) -> Result<Value, Error> {
        let sizes = self.sizes(&count)?;
        ensure!(sizes.len() == 1, "iota takes one size, not {}", shown(&sizes));
        let start = self.full(count, self.scalar(0i64))?;
        self.generic(&[], &[], start, 0, |site, _| {
            site.value("arith.index_cast", &[site.position(0)], site.ty("i64"), &[])
        })
    }

    /// The size of one of `x`'s dimensions, as an `i64` of rank 0.
    #[track_caller]
    pub fn size(&self, x: Value, axis: usize) -> Result<Value, Error> {
        self.type_of(x)?.require_axis("size", axis)?;
        Ok(self.operation(&[x], Shaped::new(I64, Vec::new())?, move |site| {
            let size = site.dimension(site.operands[0], axis);
            let size = site.value("arith.index_cast", &[size], site.ty("i64"), &[]);
            site.build("tensor.from_elements", &[size], site.results, &[], None)
        }))
    }

    /// Windows of `size` elements that are `dilation` apart, one at every `stride`th place along
    /// `axis`. That axis counts the windows, and a new last one runs within each. Nothing is copied.
    #[track_caller]
    pub fn windows(
        &self,
        x: Value,
        axis: usize,
        size: u32,
        stride: u32,
        dilation: u32,
    ) -> Result<Value, Error> {
        let ty = self.type_of(x)?;
        ty.require_axis("windows", axis)?;
        let is_positive = size > 0 && stride > 0 && dilation > 0;
        ensure!(is_positive, "windows of {ty}: the size, stride and dilation must be positive");
        let (span, step) = (u64::from(size - 1) * u64::from(dilation) + 1, u64::from(stride));
        let fits = ty.shape[axis].is_none_or(|length| length >= span.into());
        ensure!(fits, "windows of {ty}: axis {axis} is shorter than one, which spans {span}");
        let mut sizes = Vec::new();
        for own in 0..ty.rank() {
            sizes.push(self.size_of(x, own)?);
        }
        let room = self.sub_shape(self.add_shape(sizes[axis], &[step])?, &[span])?;
        sizes[axis] = self.div_floor_shape(room, &[step])?;
        sizes.push(self.const_shape(&[size.into()])?);
        let start = self.full(self.concat_shape(&sizes)?, self.zero(ty.element)?)?;
        let mut at = loops(0..ty.rank());
        at[axis] = format!("d{axis} * {stride} + d{} * {dilation}", ty.rank());
        self.generic(&[(x, at)], &[], start, 0, |_, x| x[0])
    }

    /// Picks along `axis`, which gives way to the dimensions of `indices`, as in NumPy's `take`.
    #[track_caller]
    pub fn take(&self, x: Value, indices: Value, axis: usize) -> Result<Value, Error> {
        self.type_of(x)?.require_axis("take", axis)?;
        self.take_nd(x, &[indices], axis, 0)
    }

    /// As [`Self::take`] along several axes from `axis` on, with a tensor of indices for each. These
    /// have one shape, whose first `batch` dimensions are also the first of `x`.
    #[track_caller]
    pub fn take_nd(
        &self,
        x: Value,
        indices: &[Value],
        axis: usize,
        batch: usize,
    ) -> Result<Value, Error> {
        let (ty, types) = (self.type_of(x)?, self.types_of(indices)?);
        let after = axis.saturating_add(types.len());
        let fits = !types.is_empty() && after <= ty.rank() && batch <= axis.min(types[0].rank());
        ensure!(fits, "take of {ty}: it has no {} axes from {axis} after {batch}", types.len());
        let picked = types[0].rank() - batch;
        for own in &types {
            own.require("take's indices", WIDE_INTEGERS)?;
            own.require_rank("take's indices", batch + picked)?;
            for i in 0..own.rank() {
                own.common("take", if i < batch { &ty } else { &types[0] }, [i, i])?;
            }
        }
        let sizes: Vec<(Value, usize)> = ((0..axis).map(|own| (x, own)))
            .chain((batch..batch + picked).map(|own| (indices[0], own)))
            .chain((after..ty.rank()).map(|own| (x, own)))
            .collect();
        let at = loops((0..batch).chain(axis..axis + picked));
        let placed: Vec<_> = indices.iter().map(|&own| (own, at.clone())).collect();
        let sources = ((0..axis).map(Source::Loop))
            .chain((0..indices.len()).map(Source::Indices))
            .chain((axis + picked..sizes.len()).map(Source::Loop))
            .collect();
        self.looked_up(x, &placed, &sizes, sources)
    }

    /// An element for each of `indices`, which has the rank of `x`: the one at that index along
    /// `axis`, and at its own place along the others.
    #[track_caller]
    pub fn take_along_axis(&self, x: Value, indices: Value, axis: usize) -> Result<Value, Error> {
        let (ty, listed) = (self.type_of(x)?, self.type_of(indices)?);
        ty.require_axis("take_along_axis", axis)?;
        listed.require("take_along_axis' indices", WIDE_INTEGERS)?;
        let fits = listed.rank() == ty.rank()
            && (0..ty.rank()).all(|i| i == axis || may_be_equal(ty.shape[i], listed.shape[i]));
        ensure!(fits, "take_along_axis of {ty} at {listed}: they differ outside axis {axis}");
        let sizes: Vec<_> = (0..ty.rank()).map(|own| (indices, own)).collect();
        let source = |own| if own == axis { Source::Indices(0) } else { Source::Loop(own) };
        let sources = (0..ty.rank()).map(source).collect();
        self.looked_up(x, &[(indices, loops(0..ty.rank()))], &sizes, sources)
    }

    #[track_caller]
    fn looked_up(
        &self,
        x: Value,
        indices: &[(Value, Vec<String>)],
        sizes: &[(Value, usize)],
        sources: Vec<Source>,
    ) -> Result<Value, Error> {
        let element = self.element(x)?;
        let start = self.filled_like(sizes, Scalar::number(element, 0))?;
        self.generic(indices, &[x], start, 0, move |site, given| {
            let index = |source: &Source| match *source {
                Source::Loop(number) => site.position(number),
                Source::Indices(number) => {
                    site.value("arith.index_cast", &[given[number]], site.ty("index"), &[])
                }
            };
            let operands: Vec<_> =
                [site.operands[0]].into_iter().chain(sources.iter().map(index)).collect();
            site.value("tensor.extract", &operands, given[given.len() - 1].r#type(), &[])
        })
    }
}

impl<'c, 'a> Site<'c, 'a> {
    /// Inside a `linalg.generic`, the counter of one of its loops.
    fn position(&self, number: usize) -> ir::Value<'c, 'a> {
        self.value("linalg.index", &[], self.ty("index"), &[("dim", self.integer("i64", number))])
    }
}
