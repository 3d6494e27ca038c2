//! The range that a tensor's integers lie in. Indices that are known to be in range need no check on the
//! device, which would cost launches and a wait.

use itertools::Itertools;

use super::number::Operation;
use super::{Content, Number, Tensor};
use crate::error::{Error, Result};
use crate::graph::size::Size;
use crate::runtime::ElementType::{I32, I64};

/// The most elements of a constant that are looked at.
const MOST_READ: i64 = 1 << 16;

/// The least and the greatest that an element may be.
pub type Bounds = [Size; 2];

impl<'a> Tensor<'a> {
    pub(super) fn bounds(self) -> Option<Bounds> {
        let data = self.data();
        let numbers = match &data.content {
            _ if !matches!(data.element, I32 | I64) => return None,
            Content::Built(_) => return data.bounds,
            Content::Known(numbers) => numbers.clone(),
            Content::Stored(tensor) => Number::all_of(tensor, MOST_READ)?,
        };
        numbers.into_iter().map(|it| Some([it.as_size()?; 2])).reduce(either)?
    }

    /// For a tensor that has just been made.
    pub(super) fn within(self, bounds: Option<Bounds>) -> Self {
        let is_moderate = |size: &Size| size.complexity() <= 8 && size.magnitude().1 < 1 << 20;
        self.changed(|data| data.bounds = bounds.filter(|it| it.iter().all(is_moderate)))
    }

    /// These indices of an axis of `size`, counted from the start. The call fails if one is outside.
    pub fn as_indices(self, size: Size) -> Result<Self> {
        ensure!(matches!(self.element(), I32 | I64), "its indices are {}", self.element());
        if self
            .bounds()
            .is_some_and(|[least, most]| least.is_at_least(0) && most.is_at_most(size - 1))
        {
            return Ok(self);
        }
        let known = self.numbers().into_iter().flatten().filter_map(Number::as_size).collect_vec();
        if let Some(outside) =
            known.iter().find(|it| it.is_at_least(size) || it.is_at_most(-size - 1))
        {
            return Err(Error::invalid(format!(
                "the index {outside:?} is outside an axis of {size:?}"
            )));
        }
        let x = self.cast(I64)?;
        let own = x.less(0)?.select(x.add(size)?, x)?;
        own.greater_equal(0)?.and(own.less(size)?)?.assert("an index is out of range")?;
        Ok(own)
    }
}

pub fn either(a: Option<Bounds>, b: Option<Bounds>) -> Option<Bounds> {
    let ([a, b], [c, d]) = (a?, b?);
    Some([a.min(c), b.max(d)]).filter(|it| it.iter().all(|size| size.complexity() <= 8))
}

pub fn of_result(operation: Operation, [a, b]: Bounds, [c, d]: Bounds) -> Option<Bounds> {
    match operation {
        Operation::Add => Some([a + c, b + d]),
        Operation::Sub => Some([a - d, b - c]),
        Operation::Mul if a.is_at_least(0) && c.is_at_least(0) => Some([a * c, b * d]),
        _ => None,
    }
}
