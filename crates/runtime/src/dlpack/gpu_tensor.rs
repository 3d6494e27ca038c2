//! A result that the runtime allocated on a GPU.

use std::{fmt, ptr};

use super::{DLDevice, DLTensor};
use crate::device::Lease;
use crate::manifest::TensorType;
use crate::program::{bytes, zeros};
use crate::{Error, Tensor};

/// A dense result in a GPU's memory. It may outlive its program, and may be dropped while any stream
/// still reads it.
pub struct GpuTensor {
    ty: TensorType,
    device: DLDevice,
    memory: Box<dyn Lease>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl GpuTensor {
    pub(super) fn new(ty: TensorType, device: DLDevice, memory: Box<dyn Lease>) -> Self {
        let shape: Vec<i64> = ty.dimensions().into_iter().flatten().map(|n| n as i64).collect();
        let mut strides = vec![1i64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
        }
        Self { ty, device, memory, shape, strides }
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    pub fn device(&self) -> DLDevice {
        self.device
    }

    /// Its pointers are valid for as long as `self` lives.
    pub fn describe(&self) -> DLTensor {
        DLTensor {
            data: ptr::with_exposed_provenance_mut(self.memory.lend() as usize),
            device: self.device,
            ndim: self.shape.len() as i32,
            dtype: self.ty.element.into(),
            shape: self.shape.as_ptr().cast_mut(),
            strides: self.strides.as_ptr().cast_mut(),
            byte_offset: 0,
        }
    }

    /// Makes later work on `stream` wait for the call that fills it. The host does not wait.
    ///
    /// # Safety
    ///
    /// `stream` is a default stream, or a live one.
    pub unsafe fn ready_on(&self, stream: usize) -> Result<(), Error> {
        // SAFETY: the caller vouches for it.
        unsafe { self.memory.ready_on(stream) }
    }

    /// Waits for the call that fills it.
    pub fn wait(&self) -> Result<(), Error> {
        self.memory.read(&mut [])
    }

    /// Waits for the call, and copies the result.
    pub fn to_host(&self) -> Result<Tensor, Error> {
        let mut data = zeros(bytes(&self.ty))?;
        self.memory.read(&mut data)?;
        Tensor::new(self.ty.element, self.ty.dimensions().unwrap_or_default(), data)
    }
}

impl fmt::Debug for GpuTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GpuTensor({} on {})", self.ty, self.device)
    }
}
