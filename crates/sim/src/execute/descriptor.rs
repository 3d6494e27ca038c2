//! Where a `wgmma` operand lies in shared memory.
//!
//! An operand is made of 8x8 tiles, each of eight 16-byte rows. A row runs along the depth, or, if
//! the operand is transposed, across it.

use crate::error::{Result, error};
use crate::tensor_map::Swizzle;

const FIELD: u64 = 0x3fff;
const BASE_OFFSET: u64 = 7 << 49;
const DEFINED: u64 = FIELD | FIELD << 16 | FIELD << 32 | BASE_OFFSET | 3 << 62;

pub(super) struct Descriptor {
    start: u64,
    leading: u64,
    stride: u64,
    swizzle: Swizzle,
    transposed: bool,
}

impl Descriptor {
    pub fn new(bits: u64, transposed: bool) -> Result<Self> {
        if bits & !DEFINED != 0 {
            return Err(error!(Invalid, "the matrix descriptor {bits:#018x} sets reserved bits"));
        } else if bits & BASE_OFFSET != 0 {
            return Err(error!(
                Unsupported,
                "the matrix descriptor {bits:#018x} has a base offset"
            ));
        }
        let [start, leading, stride] = [0, 16, 32].map(|shift| (bits >> shift & FIELD) << 4);
        let modes = [Swizzle::None, Swizzle::Bytes128, Swizzle::Bytes64, Swizzle::Bytes32];
        Ok(Descriptor { start, leading, stride, swizzle: modes[(bits >> 62) as usize], transposed })
    }

    /// The addresses of the rows of one tile. `across` counts tiles along M or N.
    #[inline(always)]
    pub fn tile(&self, across: u64, deep: u64) -> Result<[u64; 8]> {
        let &Descriptor { start, leading, stride, swizzle, transposed } = self;
        let (span, period) = (swizzle.span(), swizzle.period());
        let first = start
            + match (swizzle, transposed) {
                (Swizzle::None, _) => across * stride + deep * leading,
                (_, false) => across * stride + deep * 16,
                (_, true) => across * 16 / span * leading + across * 16 % span + deep * stride,
            };
        if swizzle != Swizzle::None && first % period >= span {
            return Err(error!(
                Misaligned,
                "eight rows of a matrix start at {first:#x}, which is not in the first row of a \
                {period}-byte swizzle pattern"
            ));
        }
        Ok(std::array::from_fn(|row| swizzle.apply(first + row as u64 * span)))
    }
}
