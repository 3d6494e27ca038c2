//! A result in GPU memory of the runtime's.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};
use tosac_runtime::dlpack;

use crate::bundle::{self, Type};
use crate::capsule::{self, Shared};
use crate::error::detached;
use crate::this_process::ThisProcess;

#[pyclass(frozen, module = "tosac._native")]
pub struct GpuTensor(Shared);

impl GpuTensor {
    pub fn new(tensor: dlpack::GpuTensor) -> Self {
        Self(Arc::new(ThisProcess::new(tensor)))
    }
}

#[pymethods]
impl GpuTensor {
    #[getter]
    fn r#type(&self) -> Type {
        bundle::describe(self.0.ty())
    }

    #[getter]
    fn device(&self) -> (i32, i32) {
        let device = self.0.device();
        (device.device_type, device.device_id)
    }

    /// `stream`, if there is one, waits for the call that makes the tensor.
    fn export<'py>(
        &self,
        py: Python<'py>,
        stream: Option<usize>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        if let Some(stream) = stream {
            // SAFETY: `__dlpack__`'s caller promises a live stream.
            detached(py, || unsafe { self.0.ready_on(stream) })?;
        }
        capsule::export(py, &self.0)
    }

    fn download<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, detached(py, || self.0.to_host())?.bytes()))
    }
}
