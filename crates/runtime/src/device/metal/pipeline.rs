//! Compiling a bundle's kernels, and holding them to Metal's limits.

use std::collections::BTreeMap;

use objc2::available;
use objc2::runtime::ProtocolObject;
use objc2_foundation::{NSError, NSString};
use objc2_metal::{
    MTLCompileOptions, MTLComputePipelineState, MTLDevice, MTLLanguageVersion, MTLLibrary,
    MTLMathFloatingPointFunctions, MTLMathMode,
};

use super::Object;
use crate::manifest::Kernel;
use crate::{Bundle, Error, ErrorKind};

const MAX_BUFFERS: usize = 31;
/// The most that `setBytes` takes.
const MAX_PARAMETER_BYTES: usize = 4096;
const SIMD_WIDTH: usize = 32;

/// A kernel whose arguments and launch size Metal accepts. It aborts on some that it does not.
pub(super) struct Pipeline {
    pub state: Object<dyn MTLComputePipelineState>,
    pub threads: [u32; 3],
    /// A multiple of 16, as Metal asks.
    pub threadgroup_bytes: usize,
}

/// One pipeline for each of the bundle's kernels.
pub(super) fn compile(
    device: &ProtocolObject<dyn MTLDevice>,
    bundle: &Bundle,
) -> Result<Vec<Pipeline>, Error> {
    let mut libraries = BTreeMap::new();
    let mut pipelines = Vec::new();
    for kernel in &bundle.manifest().kernels {
        let file = &kernel.file;
        if !libraries.contains_key(file) {
            let library = library(device, &bundle.code()[file]);
            libraries.insert(file, library.map_err(|error| error.context(file))?);
        }
        let pipeline = pipeline(device, &libraries[file], kernel)
            .map_err(|error| error.context(format!("{file}: kernel {}", kernel.name)))?;
        pipelines.push(pipeline);
    }
    Ok(pipelines)
}

fn library(
    device: &ProtocolObject<dyn MTLDevice>,
    source: &[u8],
) -> Result<Object<dyn MTLLibrary>, Error> {
    let source = str::from_utf8(source).map_err(|_| fault("the text is not UTF-8"))?;
    let options = MTLCompileOptions::new();
    options.setLanguageVersion(MTLLanguageVersion::Version3_1);
    // Fast math is the default, and loses NaN and infinities. macOS 15 split its switch in two.
    if available!(macos = 15.0) {
        options.setMathMode(MTLMathMode::Safe);
        options.setMathFloatingPointFunctions(MTLMathFloatingPointFunctions::Precise);
    } else {
        #[allow(deprecated)]
        options.setFastMathEnabled(false);
    }
    device
        .newLibraryWithSource_options_error(&NSString::from_str(source), Some(&options))
        .map_err(|error| refused(&error))
}

fn pipeline(
    device: &ProtocolObject<dyn MTLDevice>,
    library: &ProtocolObject<dyn MTLLibrary>,
    kernel: &Kernel,
) -> Result<Pipeline, Error> {
    let function = library.newFunctionWithName(&NSString::from_str(&kernel.name));
    let function = function.ok_or_else(|| fault("the code has no such function"))?;
    let state = device
        .newComputePipelineStateWithFunction_error(&function)
        .map_err(|error| refused(&error))?;

    let threadgroup_bytes = (kernel.shared_bytes as usize).next_multiple_of(16);
    let memory = threadgroup_bytes + state.staticThreadgroupMemoryLength();
    let threads = kernel.workgroup_size.iter().fold(1usize, |n, &m| n.saturating_mul(m as usize));
    let buffers = kernel.bindings.len() + usize::from(!kernel.parameters.is_empty());
    for (needed, limit, what) in [
        (memory, device.maxThreadgroupMemoryLength(), "bytes of threadgroup memory"),
        (threads, state.maxTotalThreadsPerThreadgroup(), "threads in a threadgroup"),
        (buffers, MAX_BUFFERS, "buffers"),
        (size_of::<i32>() * kernel.parameters.len(), MAX_PARAMETER_BYTES, "bytes of parameters"),
    ] {
        if needed > limit {
            let message = format!("it needs {needed} {what}, and this GPU allows {limit}");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
    }
    let width = state.threadExecutionWidth();
    if width != SIMD_WIDTH {
        let message = format!("it needs SIMD groups of {SIMD_WIDTH}, and this GPU gives {width}");
        return Err(Error::new(ErrorKind::Unavailable, message));
    }
    Ok(Pipeline { state, threads: kernel.workgroup_size, threadgroup_bytes })
}

/// The description holds the compiler's log.
fn refused(error: &NSError) -> Error {
    fault(error.localizedDescription().to_string().trim_end())
}

fn fault(message: &str) -> Error {
    Error::new(ErrorKind::Fault, message)
}
