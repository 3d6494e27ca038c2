//! The Vulkan device, for SPIR-V and for the shading languages that compile to it.

#[allow(unsafe_code)]
mod abilities;
#[allow(unsafe_code)]
mod buffer;
mod command;
mod compile;
#[allow(unsafe_code)]
mod gpu;
#[allow(unsafe_code)]
mod instance;
mod kernel;
mod memory;
#[allow(unsafe_code)]
mod pipeline;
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

/// What `vulkan1.2` code commonly uses, and `vulkan1.1` code does without. f64 is not here, since
/// the lower profile is no help with it.
const USUAL_FEATURES: [&str; 6] = [
    "shaderInt64",
    "storageBuffer8BitAccess",
    "storageBuffer16BitAccess",
    "bufferDeviceAddress",
    "shaderSignedZeroInfNanPreserveFloat32",
    "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
];

pub(super) struct Vulkan(Arc<Gpu>);

impl Vulkan {
    pub fn open(index: u32) -> Result<Self, Error> {
        Gpu::open(index).map(|gpu| Self(Arc::new(gpu))).map_err(|error| {
            Error::new(ErrorKind::Unavailable, format!("no Vulkan device is available: {error}"))
        })
    }

    fn has_profile(&self, arch: &str) -> bool {
        let able = &self.0.abilities;
        let has_matrices = |side, subgroup_size| {
            able.matrix_sides.contains(&side)
                && able.has("shaderFloat16")
                && able.has("vulkanMemoryModel")
                && able.subgroup_sizes.contains(&subgroup_size)
        };
        match arch {
            "vulkan1.1" => true,
            "vulkan1.2" => able.version >= vk::API_VERSION_1_2,
            "vulkan1.3-coop16" => has_matrices(16, 32),
            "vulkan1.3-coop8" => has_matrices(8, 8),
            _ => false,
        }
    }
}

impl Backend for Vulkan {
    fn name(&self) -> &str {
        &self.0.abilities.name
    }

    fn arch(&self) -> Option<&str> {
        if !USUAL_FEATURES.iter().all(|feature| self.0.abilities.has(feature)) {
            return Some("vulkan1.1");
        }
        // A CPU only emulates matrices.
        let faster = |arch: &&str| self.has_profile(arch) && !self.is_simulated();
        ["vulkan1.3-coop16", "vulkan1.3-coop8"].into_iter().find(faster).or(Some("vulkan1.2"))
    }

    fn is_simulated(&self) -> bool {
        self.0.abilities.is_cpu
    }

    fn runs(&self, target: &str, arch: &str) -> bool {
        match target {
            "spirv" => self.has_profile(arch),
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
