//! Where the bytes of a strided tensor lie.

use std::ops::Range;

use crate::{Error, ErrorKind};

/// A tensor as runs of neighbouring bytes, in row-major order. It is not empty, no size or offset in
/// it exceeds an `i64`, and all its addresses exist.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// The address of the first element.
    pub start: u64,
    /// The length of each run.
    pub run_bytes: u64,
    /// What leads from run to run, innermost first.
    pub axes: Vec<Axis>,
    /// From the lowest address to past the highest.
    pub extent: Range<u64>,
}

/// Its size is at least 2, and its stride is in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub size: u64,
    pub stride: i64,
}

impl Layout {
    /// `strides` are in elements, and without them the tensor is dense. `None` if it overflows.
    pub fn new(
        start: u64,
        element_bytes: u64,
        shape: &[u64],
        strides: Option<&[i64]>,
    ) -> Option<Self> {
        let bytes = shape.iter().try_fold(element_bytes, |bytes, &size| bytes.checked_mul(size))?;
        i64::try_from(bytes).ok()?;
        let (mut run_bytes, mut axes) = (element_bytes, Vec::<Axis>::new());
        // The stride of a dimension of 1 is never used, and frameworks leave anything there.
        for (axis, &size) in shape.iter().enumerate().rev().filter(|(_, size)| **size > 1) {
            let stride = match strides {
                Some(strides) => strides[axis].checked_mul(element_bytes as i64)?,
                None => run_bytes as i64,
            };
            match axes.last_mut() {
                None if stride == run_bytes as i64 => run_bytes *= size,
                Some(inner) if inner.stride.checked_mul(inner.size as i64) == Some(stride) => {
                    inner.size *= size;
                }
                _ => axes.push(Axis { size, stride }),
            }
        }
        let mut extent = start..start.checked_add(run_bytes)?;
        for Axis { size, stride } in &axes {
            let reach = stride.checked_mul(*size as i64 - 1)?;
            extent.start = extent.start.checked_add_signed(reach.min(0))?;
            extent.end = extent.end.checked_add_signed(reach.max(0))?;
        }
        isize::try_from(extent.end - extent.start).ok()?;
        Some(Self { start, run_bytes, axes, extent })
    }

    pub fn is_dense(&self) -> bool {
        self.axes.is_empty()
    }

    /// The size of a dense copy.
    pub fn bytes(&self) -> u64 {
        self.run_bytes * self.run_count()
    }

    fn run_count(&self) -> u64 {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// Gives `visit` the address of each run, in order.
    pub fn for_each_run(&self, mut visit: impl FnMut(u64)) {
        fn walk(axes: &[Axis], start: u64, visit: &mut impl FnMut(u64)) {
            let Some((outer, inner)) = axes.split_last() else { return visit(start) };
            for index in 0..outer.size as i64 {
                walk(inner, start.wrapping_add_signed(index * outer.stride), visit);
            }
        }
        walk(&self.axes, self.start, &mut visit);
    }

    pub fn extent_meets(&self, other: &Self) -> bool {
        self.extent.start < other.extent.end && other.extent.start < self.extent.end
    }

    /// Whether two of its elements share a byte.
    pub fn overlaps_itself(&self) -> Result<bool, Error> {
        // Nearly always each axis steps over all the finer ones, which settles it.
        let mut axes = self.axes.clone();
        axes.sort_by_key(|axis| axis.stride.unsigned_abs());
        let nested = axes.iter().try_fold(self.run_bytes, |reach, Axis { size, stride }| {
            (stride.unsigned_abs() >= reach).then(|| reach + stride.unsigned_abs() * (size - 1))
        });
        if nested.is_some() { Ok(false) } else { runs_overlap(&[self]) }
    }

    /// Whether the two share a byte, given that neither overlaps itself. Columns of one matrix do not.
    pub fn overlaps(&self, other: &Self) -> Result<bool, Error> {
        if self.extent_meets(other) { runs_overlap(&[self, other]) } else { Ok(false) }
    }
}

fn runs_overlap(layouts: &[&Layout]) -> Result<bool, Error> {
    let all = || layouts.iter();
    let low = all().map(|layout| layout.extent.start).min().unwrap_or(0);
    let high = all().map(|layout| layout.extent.end).max().unwrap_or(0);
    if all().map(|layout| layout.bytes()).sum::<u64>() > high - low {
        return Ok(true);
    }
    let (mut runs, count) = (Vec::new(), all().map(|layout| layout.run_count()).sum::<u64>());
    runs.try_reserve_exact(usize::try_from(count).unwrap_or(usize::MAX)).map_err(|_| {
        Error::new(ErrorKind::OutOfMemory, "no host memory to check that outputs are apart")
    })?;
    for layout in layouts {
        layout.for_each_run(|start| runs.push((start, start + layout.run_bytes)));
    }
    runs.sort_unstable();
    Ok(runs.windows(2).any(|pair| pair[0].1 > pair[1].0))
}
