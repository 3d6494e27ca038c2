//! The Vulkan device, for SPIR-V and for the shading languages that compile to it.

#[allow(unsafe_code)]
mod abilities;
#[allow(unsafe_code)]
mod buffer;
mod command;
mod compile;
mod editor;
mod float_controls;
#[allow(unsafe_code)]
mod gpu;
#[allow(unsafe_code)]
mod instance;
mod kernel;
mod loop_limit;
mod memory;
#[allow(unsafe_code)]
mod pipeline;
mod profiles;
mod queue;
#[allow(unsafe_code)]
mod segment;
mod spirv;
#[allow(unsafe_code)]
mod stream;
#[allow(unsafe_code)]
mod timer;
#[allow(unsafe_code)]
mod validation;
mod versions;

use std::sync::Arc;

use ash::vk;
use gpu::Gpu;

use super::{Backend, Queue};
use crate::{Bundle, Error, ErrorKind};

/// With the name of its best profile.
pub(super) struct Vulkan(Arc<Gpu>, String);

impl Vulkan {
    pub fn open(index: u32) -> Result<Self, Error> {
        let with_profile = |gpu: Gpu| {
            let profile = profiles::best(&gpu.abilities);
            Self(Arc::new(gpu), profile)
        };
        Gpu::open(index).map(with_profile).map_err(|error| {
            if error.is_of_present_device() {
                unavailable(format!("Vulkan device {index} does not open: {error}"))
                    .of_present_device()
            } else {
                unavailable(format!("no Vulkan device is available: {error}"))
            }
        })
    }
}

impl Backend for Vulkan {
    fn name(&self) -> &str {
        &self.0.abilities.name
    }

    fn arch(&self) -> Option<&str> {
        Some(&self.1)
    }

    fn is_simulated(&self) -> bool {
        self.0.abilities.is_cpu
    }

    fn runs(&self, target: &str, arch: &str) -> bool {
        match target {
            "spirv" => profiles::may_run(&self.0.abilities, arch),
            "wgsl" if arch.starts_with("webgpu-") => true,
            "wgsl" | "glsl" | "hlsl" => arch == "vulkan1.1",
            _ => false,
        }
    }

    fn load(&self, bundle: &Bundle) -> Result<Box<dyn Queue>, Error> {
        Ok(Box::new(queue::VulkanQueue::new(&self.0, bundle)?))
    }
}

/// Turns the status of a call into an error.
fn failed(doing: &'static str) -> impl Fn(vk::Result) -> Error {
    move |status| {
        let kind = match status {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_TOO_MANY_OBJECTS => ErrorKind::OutOfMemory,
            _ => ErrorKind::Fault,
        };
        Error::new(kind, format!("{doing}: VK_{status:?}"))
    }
}

fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

fn fault(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Fault, message)
}

/// Refuses more of something than the device's limit with this name allows.
fn check_limit(needed: u64, what: &str, name: &str, limit: u32) -> Result<(), Error> {
    if needed <= limit.into() {
        return Ok(());
    }
    Err(unavailable(format!("it needs {needed} {what}, and the device's {name} is {limit}")))
}

/// Whether `name` is among the extensions.
fn offers(extensions: &[vk::ExtensionProperties], name: &std::ffi::CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}
