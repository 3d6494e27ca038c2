//! The CUDA device. The driver compiles PTX, so only CUDA source needs a part of the toolkit.

#[allow(unsafe_code)]
mod api;
#[allow(unsafe_code)]
mod driver;
mod nvrtc;

use std::sync::{Arc, LazyLock};

use driver::Gpu;

use super::gpu::driver::Driver;
use super::gpu::library::Library;
use super::gpu::{self, rtc::Image};
use super::{Backend, Queue, parse_sm};
use crate::dlpack::DLDevice;
use crate::{Bundle, Error, Manifest};

/// The name with no version comes last, since it may be the toolkit's stub for the linker.
const FILES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

static DRIVER: LazyLock<Result<Library, Error>> =
    LazyLock::new(|| Library::open("the NVIDIA driver's library (libcuda)", FILES));

/// What the compiler's code for an architecture may need.
struct Needs {
    arch: &'static str,
    shared_kib: u32,
    /// The first driver that reads its version of PTX.
    driver_version: u32,
}

const NEEDS: [Needs; 8] = [
    Needs { arch: "sm_75", shared_kib: 64, driver_version: 11000 },
    Needs { arch: "sm_80", shared_kib: 99, driver_version: 11000 },
    Needs { arch: "sm_86", shared_kib: 99, driver_version: 11010 },
    Needs { arch: "sm_89", shared_kib: 99, driver_version: 11080 },
    Needs { arch: "sm_90", shared_kib: 99, driver_version: 11080 },
    Needs { arch: "sm_90a", shared_kib: 227, driver_version: 12000 },
    Needs { arch: "sm_100", shared_kib: 99, driver_version: 12070 },
    Needs { arch: "sm_120", shared_kib: 99, driver_version: 12080 },
];

pub(super) struct Cuda {
    gpu: Arc<Gpu>,
    arch: String,
    index: u32,
}

impl Cuda {
    pub fn open(index: u32) -> Result<Self, Error> {
        let gpu = DRIVER
            .clone()
            .and_then(|library| Gpu::open(library, index))
            .map_err(|error| gpu::not_opened("CUDA", index, &error))?;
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

    fn has_room_for(&self, arch: &str) -> bool {
        NEEDS.iter().filter(|needs| needs.arch == arch).all(|needs| {
            needs.shared_kib << 10 <= self.gpu.max_shared_bytes()
                && self.gpu.driver_version.is_none_or(|version| needs.driver_version <= version)
        })
    }

    fn why_no_architecture(&self) -> Option<&'static str> {
        Some("this GPU is too old: tosac needs compute capability 7.5 (a T4 or an RTX 20) or later")
    }

    fn cache_bytes(&self) -> Option<u64> {
        Some(self.gpu.l2_bytes.into())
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
