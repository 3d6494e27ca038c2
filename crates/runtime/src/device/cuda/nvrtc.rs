//! CUDA source, compiled by NVRTC.

use std::sync::LazyLock;

use crate::device::gpu::library::Library;
use crate::device::gpu::rtc::{Compiler, Format, Image};
use crate::device::parse_sm;
use crate::{Error, ErrorKind};

const FILES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

static LIBRARY: LazyLock<Result<Library, Error>> =
    LazyLock::new(|| Library::open("NVRTC (libnvrtc)", FILES));

/// Compiles source that was written for `arch`, so that it runs on a GPU of `gpu_arch`.
pub(super) fn compile(
    file: &str,
    source: &[u8],
    arch: &str,
    gpu_arch: &str,
) -> Result<Image, Error> {
    let library = LIBRARY.clone().map_err(|error| {
        let advice = "put the CUDA toolkit's libraries on the library path, or compile to PTX";
        Error::new(error.kind(), format!("{error}; {advice}"))
    })?;
    let compile_to = |format, arch: &str| {
        Compiler::new(&library, format)?.compile(
            file,
            source,
            &format!("--gpu-architecture={arch}"),
        )
    };
    // Machine code comes first, since a driver refuses the PTX of an NVRTC newer than itself.
    // An architecture such as sm_90a is the GPU's own, with more instructions.
    let machine = if arch.ends_with('a') { arch } else { gpu_arch };
    let mut compiled = compile_to(Format::Cubin, machine);
    // If the GPU is newer than this NVRTC, the driver has to finish the job. So may `arch` be, and the
    // source for those after sm_90 uses nothing that sm_90 lacks.
    let is_after_hopper = parse_sm(arch).is_some_and(|(capability, _)| capability > 90);
    for arch in [arch].into_iter().chain(is_after_hopper.then_some("sm_90")) {
        if compiled.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            compiled = compile_to(Format::Ptx, &arch.replace("sm_", "compute_"));
        }
    }
    compiled
}
