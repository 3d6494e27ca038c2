//! `tosac._native`, the extension module of tosac's Python package. It wraps the runtime, and
//! `python/tosac` makes the public interface of it.

mod bundle;
mod capsule;
mod device;
mod error;
mod exchange;
mod gpu_tensor;
mod program;
mod signals;
mod this_process;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::{
        bundle::Bundle,
        device::{Device, DeviceChoice},
        exchange::Exchange,
        gpu_tensor::GpuTensor,
        program::Program,
    };
}
