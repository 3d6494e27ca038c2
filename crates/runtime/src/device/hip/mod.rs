//! The HIP device, for AMD's GPUs. It needs ROCm 6 or later, whose hipRTC compiles the source.

#[allow(unsafe_code)]
mod api;
#[allow(unsafe_code)]
mod driver;

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use driver::Gpu;

use super::gpu::library::Library;
use super::gpu::rtc::{Compiler, Format, Image};
use super::{Backend, Queue, gpu};
use crate::dlpack::DLDevice;
use crate::{Bundle, Error};

/// Those that the compiler has code for.
pub(super) const ARCHITECTURES: [&str; 10] = [
    "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1151", "gfx1200",
    "gfx1201",
];

static RUNTIME: LazyLock<Result<Library, Error>> =
    LazyLock::new(|| Library::open("ROCm's HIP library (libamdhip64)", &rocm_files("amdhip64")));
static HIPRTC: LazyLock<Result<Library, Error>> =
    LazyLock::new(|| Library::open("hipRTC (libhiprtc)", &rocm_files("hiprtc")));

/// On the library path, and then in ROCm's folder, which its packages leave off that path. The name
/// with no version comes last in all, since it may be that of a ROCm that is too old.
fn rocm_files(library: &str) -> Vec<PathBuf> {
    let rocm = PathBuf::from(env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into()));
    let (path, own) = (PathBuf::new(), rocm.join("lib"));
    let places =
        [(&path, ".7"), (&path, ".6"), (&own, ".7"), (&own, ".6"), (&path, ""), (&own, "")];
    places.map(|(folder, version)| folder.join(format!("lib{library}.so{version}"))).into()
}

pub(super) struct Hip(Arc<Gpu>);

impl Hip {
    pub fn open(index: u32) -> Result<Self, Error> {
        let gpu = RUNTIME.clone().and_then(|library| Gpu::open(library, index));
        gpu.map(|gpu| Self(Arc::new(gpu))).map_err(|error| gpu::not_opened("HIP", index, &error))
    }
}

impl Backend for Hip {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn arch(&self) -> Option<&str> {
        Some(&self.0.arch)
    }

    /// The source is written for one wave size and one set of matrix instructions.
    fn runs(&self, target: &str, arch: &str) -> bool {
        target == "hip" && arch == self.0.arch
    }

    fn why_no_architecture(&self) -> Option<&'static str> {
        static WHY: LazyLock<String> = LazyLock::new(|| {
            format!("tosac has no code for this GPU, only for {}", ARCHITECTURES.join(", "))
        });
        Some(&WHY)
    }

    fn place(&self) -> DLDevice {
        DLDevice { device_type: DLDevice::ROCM, device_id: self.0.ordinal }
    }

    fn load(&self, bundle: &Bundle) -> Result<Box<dyn Queue>, Error> {
        gpu::load(&self.0, bundle, |file, source| compile(&self.0.arch, file, source))
    }
}

/// Without `:xnack` and `:sramecc` in `arch`, the code suits any setting of them.
fn compile(arch: &str, file: &str, source: &[u8]) -> Result<Image, Error> {
    let compiler = Compiler::new(&HIPRTC.clone()?, Format::AmdCodeObject)?;
    compiler.compile(file, source, &format!("--offload-arch={arch}"))
}
