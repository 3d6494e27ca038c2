//! The description of a tensor that TMA copies boxes from and to.

use serde::Deserialize;

use crate::error::{Result, error};

/// The size of a `CUtensorMap`.
pub(crate) const MAP_BYTES: usize = 128;
pub(crate) const MAP_ALIGNMENT: u64 = 64;

/// The arguments of `cuTensorMapEncodeTiled`, with no interleaving and with zeros out of bounds.
/// Every list starts at the innermost dimension.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct TensorMap {
    /// 1, 2, 4 or 8. Elements are copied as bits.
    pub element_bytes: u32,
    pub address: u64,
    /// In elements. Their count is the rank.
    pub sizes: Vec<u64>,
    /// In bytes, for each dimension but the innermost.
    pub strides: Vec<u64>,
    pub box_sizes: Vec<u32>,
    /// The step through the box in each dimension. The innermost is 1.
    pub element_strides: Vec<u32>,
    pub swizzle: Swizzle,
}

/// How the 16-byte pieces of a tile's rows are permuted in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Swizzle {
    None,
    Bytes32,
    Bytes64,
    Bytes128,
}

impl Swizzle {
    /// The bytes within which pieces move.
    pub(crate) fn span(self) -> u64 {
        16 << self as u32
    }

    /// The bytes after which the pattern repeats.
    pub(crate) fn period(self) -> u64 {
        8 * self.span()
    }

    /// Where the piece lies that would be at `address` without swizzling.
    #[inline(always)]
    pub(crate) fn apply(self, address: u64) -> u64 {
        address ^ address >> 3 & (self.span() - 16)
    }
}

impl TensorMap {
    /// Holds it to the driver's limits, and to a buffer of `bytes` bytes.
    pub(crate) fn check(&self, bytes: u64) -> Result<()> {
        let TensorMap { element_bytes, address, sizes, strides, box_sizes, swizzle, .. } = self;
        let (rank, steps) = (sizes.len(), &self.element_strides);
        let need = |holds: bool, rule: &str| {
            if holds { Ok(()) } else { Err(error!(Invalid, "a tensor map needs {rule}: {self:?}")) }
        };
        need(matches!(element_bytes, 1 | 2 | 4 | 8), "elements of 1, 2, 4 or 8 bytes")?;
        need((1..=5).contains(&rank), "1 to 5 dimensions")?;
        need(
            [strides.len() + 1, box_sizes.len(), steps.len()] == [rank; 3],
            "a box size and an element stride for each dimension, and one stride less",
        )?;
        need(address.is_multiple_of(16), "an address that is a multiple of 16")?;
        need(sizes.iter().all(|size| (1..=1 << 32).contains(size)), "sizes of 1 to 2^32")?;
        need(
            strides.iter().all(|&stride| stride.is_multiple_of(16) && stride < 1 << 40),
            "strides that are multiples of 16 below 2^40",
        )?;
        need(box_sizes.iter().all(|size| (1..=256).contains(size)), "box sizes of 1 to 256")?;
        need(
            steps[0] == 1 && steps.iter().all(|step| (1..=8).contains(step)),
            "element strides of 1 to 8, and 1 for the innermost",
        )?;
        let row = self.row_bytes();
        need(row.is_multiple_of(16), "box rows of a multiple of 16 bytes")?;
        if *swizzle != Swizzle::None {
            need(row <= swizzle.span(), "box rows no longer than its swizzle")?;
            if row < swizzle.span() {
                return Err(error!(
                    Unsupported,
                    "the layout of box rows shorter than their swizzle is undocumented: {self:?}"
                ));
            }
        }
        let outer = sizes[1..].iter().zip(strides);
        let end = outer.fold(sizes[0] * u64::from(*element_bytes), |end, (size, &stride)| {
            end.saturating_add((size - 1).saturating_mul(stride))
        });
        if end > bytes {
            return Err(error!(
                OutOfBounds,
                "a tensor map spans {end} bytes of a buffer of {bytes}: {self:?}"
            ));
        }
        Ok(())
    }

    pub(crate) fn row_bytes(&self) -> u64 {
        (self.box_sizes[0] * self.element_bytes).into()
    }

    /// How many elements a box takes along an axis.
    fn count(&self, axis: usize) -> u64 {
        self.box_sizes[axis].div_ceil(self.element_strides[axis]).into()
    }

    pub(crate) fn box_bytes(&self) -> u64 {
        (1..self.sizes.len()).fold(self.row_bytes(), |bytes, axis| bytes * self.count(axis))
    }

    /// For each 16 bytes of the box at `corner`, in order: their global address, and how many of
    /// them lie in the tensor. The box must start at a multiple of 16 bytes.
    pub(crate) fn pieces(&self, corner: [i64; 5]) -> impl Iterator<Item = (u64, usize)> {
        let element = i64::from(self.element_bytes);
        (0..self.box_bytes() / self.row_bytes()).flat_map(move |mut row| {
            let mut start = Some(self.address);
            for (axis, &stride) in (1..).zip(&self.strides) {
                let step = row % self.count(axis) * u64::from(self.element_strides[axis]);
                row /= self.count(axis);
                let index = u64::try_from(corner[axis] + step as i64).ok();
                let index = index.filter(|&index| index < self.sizes[axis]);
                start = start.zip(index).map(|(start, index)| start + index * stride);
            }
            let offsets = (corner[0] * element..).step_by(16).take(self.row_bytes() as usize / 16);
            offsets.map(move |offset| match start {
                Some(start) if offset >= 0 => {
                    let left = self.sizes[0] as i64 * element - offset;
                    (start + offset as u64, left.clamp(0, 16) as usize)
                }
                _ => (0, 0),
            })
        })
    }
}
