//! The CUDA device. The driver compiles PTX, so only CUDA source needs a part of the toolkit.

#[allow(unsafe_code)]
mod driver;
#[allow(unsafe_code)]
mod graph;
mod nvrtc;

use std::sync::Arc;

use driver::Gpu;

use super::gpu::{self, rtc::Image};
use super::{Backend, Queue, parse_sm};
use crate::dlpack::DLDevice;
use crate::{Bundle, Error, ErrorKind, Manifest};

pub(super) struct Cuda {
    gpu: Arc<Gpu>,
    arch: String,
    index: u32,
}

impl Cuda {
    pub fn open(index: u32) -> Result<Self, Error> {
        let gpu = Gpu::open(index).map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("no CUDA GPU is available: {error}"))
        })?;
        Ok(Self { arch: format!("sm_{}", gpu.capability), gpu: Arc::new(gpu), index })
    }
}

impl Backend for Cuda {
    fn name(&self) -> &str {
        &self.gpu.name
    }

    fn arch(&self) -> Option<&str> {
        Some(&self.arch)
    }

    fn runs(&self, target: &str, arch: &str) -> bool {
        match (target, parse_sm(arch)) {
            ("ptx" | "cuda", Some((needed, ""))) => needed <= self.gpu.capability,
            // Architecture-specific instructions are not carried forward.
            ("ptx" | "cuda", Some((needed, "a"))) => needed == self.gpu.capability,
            _ => false,
        }
    }

    fn place(&self) -> DLDevice {
        DLDevice { device_type: DLDevice::CUDA, device_id: self.index as i32 }
    }

    fn load(&self, bundle: &Bundle) -> Result<Box<dyn Queue>, Error> {
        let Manifest { target, arch, .. } = bundle.manifest();
        gpu::load(&self.gpu, bundle, |file, code| match target.as_str() {
            "cuda" => nvrtc::compile(file, code, arch, &self.arch),
            _ => Image::ptx(code),
        })
    }
}
