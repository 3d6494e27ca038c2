//! A compiled program, on no device.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{BorrowedFd, RawFd};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tosac_runtime::dlpack;
use tosac_runtime::manifest::{Size, TensorType};

use crate::capsule::{self, Lent};
use crate::error::{self, detached};

/// An element type as MLIR names it, and a shape with `None` for a dynamic size.
pub type Type = (String, Vec<Option<u64>>);

pub fn describe(ty: &TensorType) -> Type {
    (ty.element.to_string(), ty.shape.iter().map(Size::as_fixed).collect())
}

#[pyclass(frozen, module = "tosac._native")]
pub struct Bundle(pub tosac_runtime::Bundle);

#[pymethods]
impl Bundle {
    #[staticmethod]
    fn load(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        detached(py, || tosac_runtime::Bundle::load(folder)).map(Self)
    }

    #[staticmethod]
    fn unpack(py: Python<'_>, packed: &[u8]) -> PyResult<Self> {
        detached(py, || tosac_runtime::Bundle::read_packed(packed)).map(Self)
    }

    /// Unpacks what an open file has from `offset` on, with no copy of it.
    #[staticmethod]
    fn read(py: Python<'_>, descriptor: RawFd, offset: u64) -> PyResult<Self> {
        // SAFETY: the caller's file object keeps it open.
        let own = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
        let file = File::from(own?);
        detached(py, || tosac_runtime::Bundle::open_packed(file, offset)).map(Self)
    }

    fn save(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(folder))
    }

    fn pack<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut packed = Vec::new();
        detached(py, || self.0.write_packed(&mut packed))?;
        Ok(PyBytes::new(py, &packed))
    }

    fn with_entry(&self, name: &str) -> PyResult<Self> {
        self.0.with_entry(name).map(Self).map_err(error::from_runtime)
    }

    fn code(&self) -> BTreeMap<&str, &[u8]> {
        self.0.code().iter().map(|(name, code)| (name.as_str(), code.as_slice())).collect()
    }

    /// The types of the results for these arguments, which it checks.
    fn result_types(&self, arguments: Vec<Lent<'_>>) -> PyResult<Vec<Type>> {
        let inputs = capsule::borrow("input", &arguments)?;
        // SAFETY: `arguments` keeps the tensors valid.
        let types = unsafe { dlpack::output_types(self.0.manifest(), &inputs) };
        Ok(types.map_err(error::from_runtime)?.iter().map(describe).collect())
    }

    #[getter]
    fn target(&self) -> &str {
        &self.0.manifest().target
    }

    #[getter]
    fn arch(&self) -> &str {
        &self.0.manifest().arch
    }

    #[getter]
    fn entry(&self) -> &str {
        &self.0.manifest().entry
    }

    #[getter]
    fn entries(&self) -> Vec<&str> {
        self.0.manifest().entries()
    }

    #[getter]
    fn inputs(&self) -> Vec<Type> {
        self.0.manifest().inputs.iter().map(describe).collect()
    }

    #[getter]
    fn input_names(&self) -> Vec<String> {
        self.0.manifest().input_names.clone()
    }

    #[getter]
    fn output_names(&self) -> Vec<String> {
        self.0.manifest().output_names.clone()
    }

    #[getter]
    fn outputs(&self) -> Vec<Type> {
        self.0.manifest().outputs.iter().map(describe).collect()
    }

    #[getter]
    fn launch_count(&self) -> usize {
        self.0.manifest().launch_count()
    }

    #[getter]
    fn has_variables(&self) -> bool {
        !self.0.manifest().state.is_empty()
    }
}
