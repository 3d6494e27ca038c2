//! A kernel's tensor maps with the sizes of a call, checked against its bindings.

use super::Span;
use crate::manifest::{Kernel, Size};
use crate::{Error, ErrorKind};

/// As `cuTensorMapEncodeTiled` takes it, but for the address.
#[derive(Clone, Debug)]
pub struct FixedMap {
    pub binding: usize,
    pub offset_bytes: u64,
    pub element_bytes: u32,
    pub sizes: [u64; 3],
    pub stride_bytes: [u64; 2],
    pub box_sizes: [u32; 3],
}

impl FixedMap {
    /// Those of a kernel whose sizes are fixed.
    pub fn all(kernel: &Kernel) -> Result<Vec<FixedMap>, Error> {
        let fixed = |map: &crate::manifest::TensorMap| {
            let binding = kernel.bindings.get(map.binding)?;
            let bytes = binding.element.bytes() as u64;
            let number = |size: &Size| size.as_fixed().filter(|&size| (1..1 << 32).contains(&size));
            let [width, height, count] = map.sizes.each_ref().map(number);
            let stride =
                |size: &Size| size.as_fixed().filter(|it| (1..(1 << 40) / bytes).contains(it));
            let [line, matrix] = map.strides.each_ref().map(stride);
            let (sizes, strides) = ([width?, height?, count?], [line?, matrix?]);
            let [lines, matrices] = [0, 1].map(|i| (sizes[i + 1] - 1).checked_mul(strides[i]));
            let reaches = [map.offset, sizes[0], lines?, matrices?];
            let end = reaches.into_iter().try_fold(0, u64::checked_add)?.checked_mul(bytes)?;
            (end <= binding.bytes.as_fixed()?).then(|| FixedMap {
                binding: map.binding,
                offset_bytes: map.offset * bytes,
                element_bytes: bytes as u32,
                sizes,
                stride_bytes: strides.map(|stride| stride * bytes),
                box_sizes: map.box_sizes,
            })
        };
        kernel.tensor_maps.iter().map(fixed).collect::<Option<_>>().ok_or_else(|| {
            let message = format!("a tensor map of kernel {} leaves its binding", kernel.name);
            Error::new(ErrorKind::Bundle, message)
        })
    }

    /// From its first element to the end of its operand.
    pub fn span(&self, operands: &[Span]) -> Span {
        let whole @ Span { offset, bytes, .. } = operands[self.binding];
        Span { offset: offset + self.offset_bytes, bytes: bytes - self.offset_bytes, ..whole }
    }
}
