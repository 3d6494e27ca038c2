//! What Hopper's TMA needs to know of a tensor.

use serde::{Deserialize, Serialize};

use super::Size;

/// A part of a binding as an array with strides, whose boxes go to shared memory with the 128-byte
/// swizzle and with zeros outside it. All is in elements, from the contiguous axis outwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorMap {
    pub binding: usize,
    pub offset: u64,
    pub sizes: [Size; 3],
    /// Of all axes but the first.
    pub strides: [Size; 2],
    pub box_sizes: [u32; 3],
}
