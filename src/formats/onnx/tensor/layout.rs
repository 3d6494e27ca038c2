//! Operations that move elements.

use itertools::Itertools;

use super::bounds::either;
use super::{Content, Number, Operand, Tensor, Writer};
use crate::builder::{Combiner, Value};
use crate::error::Result;
use crate::graph::size::Size;
use crate::runtime::ElementType::{self, I64};

/// `shape` with another size along `axis`.
fn resized(shape: &[Size], axis: usize, size: Size) -> Vec<Size> {
    [&shape[..axis], &[size], &shape[axis + 1..]].concat()
}

fn moved(index: &[i64], axis: usize, place: i64) -> Vec<i64> {
    [&index[..axis], &[place], &index[axis + 1..]].concat()
}

impl Writer {
    pub fn full(
        &self,
        element: ElementType,
        shape: &[Size],
        value: impl Into<Number>,
    ) -> Result<Tensor<'_>> {
        self.scalar(element, value)?.broadcast(shape)
    }

    /// 0, 1, 2 and so on, as i64.
    pub fn iota(&self, count: impl Into<Size>) -> Result<Tensor<'_>> {
        let count = count.into();
        let made = self.derived(
            I64,
            vec![count],
            |at| Some(at[0].into()),
            || self.b.iota(self.shape(&[count])?),
        );
        Ok(made?.within(Some([Size::Fixed(0), count - 1])))
    }

    pub fn concat<'a>(&'a self, parts: &[Tensor<'a>], axis: usize) -> Result<Tensor<'a>> {
        let (element, mut shape) = (parts[0].element(), parts[0].shape());
        let mut starts = vec![Size::Fixed(0)];
        for part in parts {
            let fits = part.element() == element && part.rank() == shape.len();
            ensure!(fits, "the tensors that it joins differ in type or rank");
            for (own, size) in part.shape().into_iter().enumerate().filter(|it| it.0 != axis) {
                shape[own] =
                    self.same(shape[own], size, "the tensors that it joins differ in shape")?;
            }
            starts.push(starts[starts.len() - 1] + part.shape()[axis]);
        }
        shape[axis] = starts[parts.len()];
        let number = |at: &[i64]| {
            let part = starts.iter().rposition(|start| start.is_at_most(at[axis]))?;
            parts[part].at(&moved(at, axis, at[axis] - starts[part].as_fixed()?))
        };
        let made = self.derived(element, shape, number, || {
            let values = parts.iter().filter(|it| !it.is_empty()).map(|it| it.value());
            match values.collect::<Result<Vec<Value>>>()?[..] {
                [only] => Ok(only),
                ref values => self.b.concat(values, axis),
            }
        })?;
        let made = made.within(parts.iter().map(|it| it.bounds()).reduce(either).flatten());
        Ok(made
            .changed(|data| data.parts = Some((axis, parts.iter().map(|it| it.number).collect()))))
    }

    /// Joins them along a new axis.
    pub fn stack<'a>(&'a self, parts: &[Tensor<'a>], axis: usize) -> Result<Tensor<'a>> {
        self.concat(&parts.iter().map(|it| it.unsqueeze(axis)).collect::<Result<Vec<_>>>()?, axis)
    }
}

impl<'a> Tensor<'a> {
    fn moved(
        self,
        shape: Vec<Size>,
        source: impl Fn(&[i64]) -> Option<Vec<i64>>,
        build: impl FnOnce(Value) -> Result<Value>,
    ) -> Result<Self> {
        let made = self.w.derived(
            self.element(),
            shape,
            |at| self.at(&source(at)?),
            || build(self.value()?),
        );
        Ok(made?.within(self.bounds()))
    }

    pub fn reshape(self, shape: &[Size]) -> Result<Self> {
        let (w, own) = (self.w, self.shape());
        if own == shape {
            return Ok(self);
        }
        w.check(shape)?;
        let counts = [self.count(), shape.iter().product()];
        if counts.iter().all(|it| it.is_fixed()) || counts.contains(&Size::Fixed(0)) {
            w.same(counts[0], counts[1], "it cannot change the number of elements")?;
        }
        match (&self.data().content, shape.iter().all(|it| it.is_fixed())) {
            (content @ Content::Known(_), true) => {
                Ok(w.add(self.element(), shape.to_vec(), content.clone()))
            }
            _ => self.moved(shape.to_vec(), |_| None, |x| w.b.reshape(x, w.shape(shape)?)),
        }
    }

    /// With one axis in the place of those from `first` to before `end`.
    pub fn flatten(self, first: usize, end: usize) -> Result<Self> {
        let shape = self.shape();
        self.reshape(
            &[&shape[..first], &[shape[first..end].iter().product()], &shape[end..]].concat(),
        )
    }

    /// Splits an axis in two, of which the first has `parts` elements.
    pub fn unflatten(self, axis: usize, parts: impl Into<Size>) -> Result<Self> {
        let (parts, size, shape) = (parts.into(), self.size(axis as i64)?, self.shape());
        ensure!(parts != 0, "it splits an axis into no parts");
        self.reshape(
            &[&shape[..axis], &[parts, size.floor_div(parts)], &shape[axis + 1..]].concat(),
        )
    }

    pub fn unsqueeze(self, axis: usize) -> Result<Self> {
        ensure!(axis <= self.rank(), "a tensor of rank {} has no axis {axis}", self.rank());
        let shape = self.shape();
        self.reshape(&[&shape[..axis], &[Size::Fixed(1)], &shape[axis..]].concat())
    }

    pub fn squeeze(self, axis: usize) -> Result<Self> {
        self.w.same(
            self.size(axis as i64)?,
            1.into(),
            "an axis that it drops must have one element",
        )?;
        let shape = self.shape();
        self.reshape(&[&shape[..axis], &shape[axis + 1..]].concat())
    }

    /// Its elements along `axis` of a tensor of `rank`, to broadcast along the others.
    pub fn along(self, axis: usize, rank: usize) -> Result<Self> {
        ensure!(axis < rank, "a tensor of rank {rank} has no axis {axis}");
        self.reshape(&resized(&vec![Size::Fixed(1); rank], axis, self.count()))
    }

    pub fn transpose(self, order: &[usize]) -> Result<Self> {
        let own = self.shape();
        let fits = order.len() == own.len() && (0..own.len()).all(|axis| order.contains(&axis));
        ensure!(fits, "{order:?} is no order of the axes of {own:?}");
        let source = |at: &[i64]| {
            (0..at.len()).map(|axis| Some(at[order.iter().position(|&it| it == axis)?])).collect()
        };
        self.moved(order.iter().map(|&axis| own[axis]).collect(), source, |x| {
            self.w.b.transpose(x, order)
        })
    }

    /// The other axes keep their order.
    pub fn move_axis(self, from: usize, to: usize) -> Result<Self> {
        let mut order: Vec<usize> = (0..self.rank()).filter(|&axis| axis != from).collect();
        order.insert(to.min(order.len()), from);
        self.transpose(&order)
    }

    /// Swaps the last two axes.
    pub fn turned(self) -> Result<Self> {
        self.move_axis(self.axis(-1)?, self.axis(-2)?)
    }

    pub fn reverse(self, axis: usize) -> Result<Self> {
        let last = self.size(axis as i64)? - 1;
        let source = |at: &[i64]| Some(moved(at, axis, last.as_fixed()? - at[axis]));
        self.moved(self.shape(), source, |x| self.w.b.reverse(x, axis))
    }

    pub fn slice(
        self,
        axis: usize,
        start: impl Into<Size>,
        count: impl Into<Size>,
    ) -> Result<Self> {
        let (w, start, count, size) = (self.w, start.into(), count.into(), self.size(axis as i64)?);
        if start == 0 && count == size {
            return Ok(self);
        }
        let is_outside = start.is_at_most(-1) || (start + count - size).is_at_least(1);
        ensure!(!is_outside, "an axis of {size:?} has no {count:?} elements from {start:?} on");
        let shape = resized(&self.shape(), axis, count);
        let source = |at: &[i64]| Some(moved(at, axis, at[axis] + start.as_fixed()?));
        self.moved(shape.clone(), source, |x| {
            let starts = resized(&vec![Size::Fixed(0); shape.len()], axis, start);
            w.b.slice(x, w.shape(&starts)?, w.shape(&shape)?)
        })
    }

    /// The part at one place of an axis, which is dropped.
    pub fn pick(self, axis: usize, place: impl Into<Size>) -> Result<Self> {
        let place = place.into();
        let part = self.slice(axis, place, 1)?;
        // Tuples of indices are put together from parts, each of which has its own bounds.
        if let (Some((own, parts)), Size::Fixed(place)) = (&self.data().parts, place)
            && *own == axis
            && parts.iter().all(|&number| Tensor { number, ..self }.shape()[axis] == 1)
        {
            part.within(Tensor { number: parts[place as usize], ..self }.bounds());
        }
        part.squeeze(axis)
    }

    /// Every `step`th element, from the first.
    pub fn stepped(self, axis: usize, step: i64) -> Result<Self> {
        if step == 1 {
            return Ok(self);
        }
        let shape = resized(&self.shape(), axis, self.size(axis as i64)?.ceil_div(step));
        self.moved(
            shape.clone(),
            |at| Some(moved(at, axis, at[axis] * step)),
            |_| self.windows(axis, 1, step, 1)?.reshape(&shape)?.value(),
        )
    }

    /// As the builder's. The numbers are positive, and of 32 bits.
    pub fn windows(self, axis: usize, size: i64, stride: i64, dilation: i64) -> Result<Self> {
        let room = self.size(axis as i64)? + stride - (size - 1) * dilation - 1;
        let shape =
            [resized(&self.shape(), axis, room.floor_div(stride)), vec![size.into()]].concat();
        let [size, stride, dilation] = [size, stride, dilation].map(|it| it as u32);
        self.w.made(self.element(), shape, || {
            self.w.b.windows(self.value()?, axis, size, stride, dilation)
        })
    }

    /// To the shape that its own and `shape` broadcast to.
    pub fn broadcast(self, shape: &[Size]) -> Result<Self> {
        let (w, shape) = (self.w, self.w.broadcast_shape(&[self.shape(), shape.to_vec()])?);
        let own = self.aligned(&shape)?;
        if own.shape() == shape {
            return Ok(own);
        }
        own.moved(
            shape.clone(),
            |at| Some(at.to_vec()),
            |x| match own.count() == 1 {
                true => w.b.full(w.shape(&shape)?, x),
                false => w.b.broadcast(x, w.shape(&shape)?),
            },
        )
    }

    /// Says each element along `axis` so many times over.
    pub fn repeat(self, axis: usize, times: impl Into<Size>) -> Result<Self> {
        let (times, apart) = (times.into(), self.unsqueeze(axis + 1)?);
        if times == 1 {
            return Ok(self);
        }
        apart.broadcast(&resized(&apart.shape(), axis + 1, times))?.flatten(axis, axis + 2)
    }

    /// Adds elements before and after an axis. A negative number takes them off.
    pub fn pad(self, axis: usize, [low, high]: [Size; 2], fill: impl Operand<'a>) -> Result<Self> {
        let (w, fill, cuts) =
            (self.w, fill.beside(self)?.reshape(&[])?, [low, high].map(|it| (-it).max(0)));
        ensure!(
            fill.element() == self.element(),
            "it pads {} with {}",
            self.element(),
            fill.element()
        );
        let whole = self.size(axis as i64)? + low + high;
        if !low.is_fixed() || !high.is_fixed() || self.is_empty() || cuts != [Size::Fixed(0); 2] {
            let side = |size: Size| fill.broadcast(&resized(&self.shape(), axis, size.max(0)));
            return w.concat(&[side(low)?, self, side(high)?], axis)?.slice(axis, cuts[0], whole);
        }
        if low == 0 && high == 0 {
            return Ok(self);
        }
        let mut padding = vec![Size::Fixed(0); 2 * self.rank()];
        padding[2 * axis..][..2].copy_from_slice(&[low, high]);
        w.made(self.element(), resized(&self.shape(), axis, whole), || {
            w.b.pad(self.value()?, w.shape(&padding)?, fill.value()?)
        })
    }

    /// As NumPy's, of indices that are in range.
    pub fn take(self, indices: Self, axis: usize) -> Result<Self> {
        if let (Some(&[Number::Whole(place)]), 0) = (indices.numbers().as_deref(), indices.rank()) {
            return self.pick(axis, place);
        }
        self.take_nd(&[indices], axis, 0)
    }

    /// As the builder's.
    pub fn take_nd(self, indices: &[Self], axis: usize, batch: usize) -> Result<Self> {
        let (own, picked, after) = (self.shape(), indices[0].shape(), axis + indices.len());
        ensure!(after <= own.len() && batch <= picked.len(), "its indices do not fit {own:?}");
        let shape = [&own[..axis], &picked[batch..], &own[after..]].concat();
        let end = axis + picked.len() - batch;
        let source = |at: &[i64]| {
            let place =
                |it: &Self| it.at(&[&at[..batch], &at[axis..end]].concat())?.as_size()?.as_fixed();
            Some(
                [&at[..axis], &indices.iter().map(place).collect::<Option<Vec<_>>>()?, &at[end..]]
                    .concat(),
            )
        };
        self.moved(shape, source, |x| {
            let values: Vec<Value> = indices.iter().map(|it| it.value()).collect::<Result<_>>()?;
            self.w.b.take_nd(x, &values, axis, batch)
        })
    }

    /// As NumPy's. Along other axes than `axis`, the indices may be fewer than the elements.
    pub fn take_along_axis(mut self, indices: Self, axis: usize) -> Result<Self> {
        ensure!(self.rank() == indices.rank(), "its indices must have the tensor's rank");
        for (own, size) in indices.shape().into_iter().enumerate().filter(|it| it.0 != axis) {
            self = self.slice(own, 0, size)?;
        }
        let source = |at: &[i64]| Some(moved(at, axis, indices.at(at)?.as_size()?.as_fixed()?));
        self.moved(indices.shape(), source, |x| self.w.b.take_along_axis(x, indices.value()?, axis))
    }

    /// As the builder's `update`.
    pub fn update(
        self,
        axis: usize,
        indices: Self,
        updates: Self,
        combiner: Option<Combiner>,
    ) -> Result<Self> {
        if updates.is_empty() {
            return Ok(self);
        }
        let (indices, updates) = (indices.value()?, updates.value()?);
        self.mapped(self.element(), |b, x| b.update(x, axis, indices, updates, combiner))
    }

    /// Likewise, where no index repeats.
    pub fn overwrite(self, axis: usize, indices: Self, updates: Self) -> Result<Self> {
        if updates.is_empty() {
            return Ok(self);
        }
        let (indices, updates) = (indices.value()?, updates.value()?);
        self.mapped(self.element(), |b, x| b.update_unique(x, axis, indices, updates))
    }

    /// Whether its elements are constant integers that all differ.
    pub fn is_distinct(self) -> bool {
        let fixed = |number: Number| number.as_size()?.as_fixed();
        let all: Option<Vec<i64>> =
            self.numbers().and_then(|all| all.into_iter().map(fixed).collect());
        all.is_some_and(|all| all.iter().all_unique())
    }
}
