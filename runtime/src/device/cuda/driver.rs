//! The CUDA driver API behind safe functions.
//!
//! cudarc's raw bindings are used, since its safe layer gives no log from the PTX compiler and
//! leaves its context current on the caller's thread.

use std::ffi::{c_int, c_void};
use std::ptr::{self, null_mut};

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUdevice_attribute, CUjit_option, CUresult};

use super::graph;
use crate::device::gpu::driver::{
    Calls, DeviceCopy, Driver, EncodedMap, GraphCalls, Handle, Launch, node_list,
};
use crate::device::gpu::library::{Library, text};
use crate::device::gpu::rtc::Image;
use crate::device::gpu::strided;
use crate::device::tensor_map::FixedMap;
use crate::{Error, ErrorKind};

/// cudarc panics at the first call of a function that the driver lacks, so each is looked up first.
/// Every function called in this file is listed. All are in CUDA 11.0 and later.
const FUNCTIONS: &str = "cuInit cuGetErrorName cuGetErrorString cuDeviceGetCount cuDeviceGet \
    cuDeviceGetName cuDeviceGetAttribute cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 \
    cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuModuleLoadDataEx cuFuncSetAttribute";

/// `cuTensorMapEncodeTiled`, of CUDA 12. Its enumerations are `int`s.
type EncodeTiled = unsafe extern "C" fn(
    map: *mut EncodedMap,
    data_type: c_int,
    rank: u32,
    address: u64,
    sizes: *const u64,
    strides: *const u64,
    box_sizes: *const u32,
    element_strides: *const u32,
    interleave: c_int,
    swizzle: c_int,
    promotion: c_int,
    fill: c_int,
) -> CUresult;

const LOG_BYTES: usize = 16 * 1024;

/// A GPU and its primary context, which is the one that other CUDA libraries in the process use.
pub(super) struct Gpu {
    pub name: String,
    /// 86 for compute capability 8.6.
    pub capability: u32,
    max_shared_bytes: u32,
    device: sys::CUdevice,
    context: sys::CUcontext,
    calls: Calls<CUresult>,
    graph_calls: Option<GraphCalls<Self>>,
    encode_tiled: Option<EncodeTiled>,
}

// SAFETY: the driver API is thread-safe, and a context may be current on several threads at once.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`; no field changes after `open`.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn open(index: u32) -> Result<Self, Error> {
        let library = load_driver()?;
        let (calls, graph_calls) = (find_calls(library)?, graph::find_calls(library).ok());
        // SAFETY: it has the type that `cuda.h` gives it.
        let encode_tiled = unsafe { library.function("cuTensorMapEncodeTiled") }.ok();
        let mut count = 0;
        // SAFETY: the flags must be 0, and `count` is a place for the answer.
        unsafe {
            check(sys::cuInit(0))?;
            check(sys::cuDeviceGetCount(&mut count))?;
        }
        let Some(ordinal) = c_int::try_from(index).ok().filter(|&ordinal| ordinal < count) else {
            return Err(unavailable(format!(
                "the driver finds {count}, so there is no GPU {index}"
            )));
        };

        let (mut device, mut name) = (0, [0u8; 256]);
        // SAFETY: the driver writes one device, and at most the given length of `name`.
        unsafe {
            check(sys::cuDeviceGet(&mut device, ordinal))?;
            check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: `value` is a place for the answer.
            check(unsafe { sys::cuDeviceGetAttribute(&mut value, which, device) })?;
            Ok(value as u32)
        };
        let major = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let max_shared_bytes =
            attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;

        let mut context = null_mut();
        // SAFETY: `context` is a place for the answer. Nothing fails after this, so `drop` releases it.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device) })?;
        let (name, capability) = (text(&name), major * 10 + minor);
        Ok(Self {
            name,
            capability,
            max_shared_bytes,
            device,
            context,
            calls,
            graph_calls,
            encode_tiled,
        })
    }
}

impl Driver for Gpu {
    type Status = CUresult;
    type KernelNode = graph::KernelNode;
    type AddCopy = graph::AddCopy;
    const PARAM_END: usize = 0;

    fn calls(&self) -> &Calls<CUresult> {
        &self.calls
    }

    fn graph_calls(&self) -> Option<&GraphCalls<Self>> {
        self.graph_calls.as_ref()
    }

    fn kernel_node(launch: &Launch) -> graph::KernelNode {
        graph::kernel_node(launch)
    }

    fn max_shared_bytes(&self) -> u32 {
        self.max_shared_bytes
    }

    fn strided_copy(&self) -> Result<Image, Error> {
        Image::ptx(strided::PTX.as_bytes())
    }

    fn call(&self, call: impl FnOnce() -> CUresult) -> Result<(), Error> {
        // SAFETY: the context is retained for as long as `self` lives.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.context) })?;
        let result = call();
        // SAFETY: this pops what was pushed above, into a place of the right type.
        let popped = unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        check(result).and_then(|()| check(popped))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle, Error> {
        let (mut module, mut log) = (null_mut(), vec![0u8; LOG_BYTES]);
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        // A number travels in the pointer itself.
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the image is whole, both arrays have two entries, and the log has the size given.
        let loaded = self.call(|| unsafe {
            sys::cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), 2, options, values)
        });
        loaded.map_err(|error| {
            Error::new(error.kind(), format!("{error}\n{}", text(&log)).trim_end())
        })?;
        Ok(module.cast())
    }

    unsafe fn add_copy(
        &self,
        add: &graph::AddCopy,
        node: &mut Handle,
        graph: Handle,
        after: &[Handle],
        copy: DeviceCopy,
    ) -> CUresult {
        let copy = graph::copy_node(copy);
        // SAFETY: the caller vouches for the graph and its nodes, and the context is retained.
        unsafe { add(node, graph, node_list(after), after.len(), &copy, self.context) }
    }

    fn encode(&self, map: &FixedMap, address: u64) -> Result<EncodedMap, Error> {
        const UINT16: c_int = 1;
        const SWIZZLE_128B: c_int = 3;
        const PROMOTE_128B: c_int = 2;
        let encode = self.encode_tiled.filter(|_| map.element_bytes == 2).ok_or_else(|| {
            unavailable("tensor maps need 16-bit elements, and a driver for CUDA 12".into())
        })?;
        let (mut encoded, steps) = (EncodedMap([0; 128]), [1; 3]);
        let (sizes, strides, box_sizes) =
            (map.sizes.as_ptr(), map.stride_bytes.as_ptr(), map.box_sizes.as_ptr());
        // SAFETY: the lists have the lengths for rank 3, and the driver checks their values.
        self.call(|| unsafe {
            encode(
                &mut encoded,
                UINT16,
                3,
                address,
                sizes,
                strides,
                box_sizes,
                steps.as_ptr(),
                0,
                SWIZZLE_128B,
                PROMOTE_128B,
                0,
            )
        })?;
        Ok(encoded)
    }

    /// Without this, static and dynamic shared memory together may not pass 48 KiB.
    unsafe fn allow_shared_bytes(&self, function: Handle, bytes: u32) -> Result<(), Error> {
        if bytes == 0 {
            return Ok(());
        }
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the caller vouches for the function, and the driver checks the value.
        self.call(|| unsafe { sys::cuFuncSetAttribute(function.cast(), limit, bytes as c_int) })
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: this pairs with the retain in `open`. Each stream holds the `Gpu`, so none is left.
        let _ = unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// Loads the driver's library, and checks that it has every function in [`FUNCTIONS`].
fn load_driver() -> Result<Library, Error> {
    // SAFETY: this runs the initializers of the NVIDIA driver's library, as any CUDA program does.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable("the NVIDIA driver's library (libcuda) was not found".into()));
    }
    // SAFETY: as above. cudarc never unloads it.
    let library = Library::new("the NVIDIA driver", unsafe { sys::culib() });
    for name in FUNCTIONS.split_whitespace() {
        // SAFETY: the address is not used.
        unsafe { library.function::<*const c_void>(name) }?;
    }
    Ok(library)
}

fn find_calls(library: Library) -> Result<Calls<CUresult>, Error> {
    // SAFETY: the fields have the types that `cuda.h` gives these functions.
    unsafe {
        Ok(Calls {
            create_stream: library.function("cuStreamCreate")?,
            synchronize: library.function("cuStreamSynchronize")?,
            synchronize_device: library.function("cuCtxSynchronize")?,
            capture_status: library.function("cuStreamIsCapturing")?,
            wait_event: library.function("cuStreamWaitEvent")?,
            destroy_stream: library.function("cuStreamDestroy_v2")?,
            find_function: library.function("cuModuleGetFunction")?,
            unload_module: library.function("cuModuleUnload")?,
            launch: library.function("cuLaunchKernel")?,
            alloc: library.function("cuMemAlloc_v2")?,
            free: library.function("cuMemFree_v2")?,
            alloc_pinned: library.function("cuMemHostAlloc")?,
            free_pinned: library.function("cuMemFreeHost")?,
            write: library.function("cuMemcpyHtoDAsync_v2")?,
            read: library.function("cuMemcpyDtoHAsync_v2")?,
            copy: library.function("cuMemcpyDtoDAsync_v2")?,
            create_event: library.function("cuEventCreate")?,
            record_event: library.function("cuEventRecord")?,
            // `cuEventElapsedTime_v2` would need a 12.8 driver.
            elapsed_time: library.function("cuEventElapsedTime")?,
            destroy_event: library.function("cuEventDestroy_v2")?,
        })
    }
}

fn check(result: CUresult) -> Result<(), Error> {
    let (kind, advice) = match result {
        CUresult::CUDA_SUCCESS => return Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            (ErrorKind::Unavailable, "; update the NVIDIA driver")
        }
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU
        | CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND
        | CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED
        | CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE
        | CUresult::CUDA_ERROR_ECC_UNCORRECTABLE
        | CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => (ErrorKind::Unavailable, ""),
        _ => (ErrorKind::Fault, ""),
    };
    // The toolkit's stub of the library fails these two calls as well.
    let error = DriverError(result);
    let message = match (error.error_string(), error.error_name()) {
        (Ok(words), Ok(name)) => {
            format!("{} ({}){advice}", words.to_string_lossy(), name.to_string_lossy())
        }
        _ => format!("CUDA error {}{advice}", result as u32),
    };
    Err(Error::new(kind, message))
}

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}
