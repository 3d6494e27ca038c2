//! Choosing a device, and loading a bundle on it.

use pyo3::prelude::*;
use tosac_runtime::dlpack::repeated;

use crate::bundle::Bundle;
use crate::error::detached;
use crate::program::Program;
use crate::this_process::ThisProcess;

#[pyclass(frozen, module = "tosac._native")]
pub struct DeviceChoice(ThisProcess<tosac_runtime::DeviceChoice>);

#[pymethods]
impl DeviceChoice {
    #[new]
    fn new(py: Python<'_>, name: &str) -> PyResult<Self> {
        detached(py, || tosac_runtime::DeviceChoice::open(name)).map(ThisProcess::new).map(Self)
    }

    fn target(&self) -> &'static str {
        self.0.target()
    }

    fn arch(&self, py: Python<'_>, target: &str) -> Option<String> {
        py.detach(|| self.0.arch(target))
    }

    fn device_for(&self, py: Python<'_>, bundle: &Bundle) -> PyResult<(Device, Option<String>)> {
        let (device, why_sim) = detached(py, || self.0.device_for(bundle.0.manifest()))?;
        Ok((Device(ThisProcess::new(device)), why_sim))
    }
}

#[pyclass(frozen, module = "tosac._native")]
pub struct Device(ThisProcess<tosac_runtime::Device>);

#[pymethods]
impl Device {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    fn load(&self, py: Python<'_>, bundle: &Bundle) -> PyResult<Program> {
        detached(py, || self.0.load(&bundle.0)).map(Program::new)
    }

    fn load_repeated(&self, py: Python<'_>, bundle: &Bundle) -> PyResult<Program> {
        detached(py, || repeated::load(&self.0, &bundle.0)).map(Program::new)
    }
}
