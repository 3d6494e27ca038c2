//! The structures of `dlpack.h`.

use std::ffi::c_void;
use std::fmt;

use crate::ElementType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    /// In elements. Null is dense and row-major.
    pub strides: *mut i64,
    pub byte_offset: u64,
}

// SAFETY: it is plain data, and only unsafe functions follow its pointers.
unsafe impl Send for DLTensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for DLTensor {}

impl DLDevice {
    pub const CPU: i32 = 1;
    pub const CUDA: i32 = 2;
    pub const ROCM: i32 = 10;
    pub(super) const CUDA_HOST: i32 = 3;
    pub(super) const ROCM_HOST: i32 = 11;
    pub(super) const CUDA_MANAGED: i32 = 13;
    pub const HOST: Self = Self { device_type: Self::CPU, device_id: 0 };
}

impl fmt::Display for DLDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device_type {
            Self::CPU | Self::CUDA_HOST | Self::ROCM_HOST => f.write_str("the host"),
            Self::CUDA | Self::CUDA_MANAGED => write!(f, "cuda:{}", self.device_id),
            Self::ROCM => write!(f, "hip:{}", self.device_id),
            other => write!(f, "a device of DLPack's type {other}"),
        }
    }
}

impl From<ElementType> for DLDataType {
    fn from(element: ElementType) -> Self {
        use ElementType::*;
        let code = match element {
            I4 | I8 | I16 | I32 | I48 | I64 => 0,
            // DLPack's own fp4 is packed, two to a byte.
            Ui8 | Ui16 | F4E2M1FN => 1,
            F16 | F32 | F64 => 2,
            Bf16 => 4,
            I1 => 6,
            F8E4M3FN => 10,
            F8E5M2 => 12,
            F8E8M0FNU => 14,
        };
        Self { code, bits: 8 * element.bytes() as u8, lanes: 1 }
    }
}

impl DLDataType {
    /// An integer is itself here, though it may also stand for `i48`, `i4` or `f4E2M1FN`.
    pub fn element(self) -> Option<ElementType> {
        use ElementType::*;
        let all =
            [I1, I8, I16, I32, I64, Ui8, Ui16, F16, Bf16, F32, F64, F8E4M3FN, F8E5M2, F8E8M0FNU];
        all.into_iter().find(|&element| Self::from(element) == self)
    }
}

impl fmt::Display for DLDataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        if let Some(element) = self.element().filter(|it| it.minifloat().is_some()) {
            return element.fmt(f);
        }
        match ["int", "uint", "float", "handle", "bfloat", "complex", "bool"].get(code as usize) {
            Some(name) if lanes == 1 => write!(f, "{name}{bits}"),
            _ => write!(f, "DLPack's type {code} with {bits} bits and {lanes} lanes"),
        }
    }
}
