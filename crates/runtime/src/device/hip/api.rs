//! What we use of `hip_runtime_api.h`. A test checks each declaration against that header.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::driver::Gpu;
use crate::Error;
use crate::device::gpu::driver::{Calls, GraphCalls, Handle, Status, UserObjectCalls};
use crate::device::gpu::library::Symbols;

pub const OUT_OF_MEMORY: Status = 2;
pub const INSUFFICIENT_DRIVER: Status = 35;
pub const NO_BINARY_FOR_GPU: Status = 209;
pub const ECC_NOT_CORRECTABLE: Status = 214;
pub const LAUNCH_TIMEOUT: Status = 702;

pub const DEVICE_TO_DEVICE: c_int = 3;
/// Not a null, as it is in CUDA.
pub const PARAM_END: usize = 3;

/// What we read of `hipDeviceProp_tR0600`. A new layout gets a new name, and so does its function.
#[repr(C)]
pub struct Properties {
    pub name: [u8; 256],
    _uuid_to_global_memory: [u8; 40],
    pub shared_bytes_per_block: usize,
    _registers_to_reserved: [u8; 856],
    /// Such as `gfx90a:sramecc+:xnack-`.
    pub arch_name: [u8; 256],
    _rest: [u8; 56],
}

/// Its fields are not in CUDA's order.
#[repr(C)]
pub struct KernelNode {
    pub block: [u32; 3],
    pub extra: *mut *mut c_void,
    /// From ROCm 6 at the latest, a module's function will do in place of a host symbol.
    pub function: Handle,
    pub grid: [u32; 3],
    pub arguments: *mut *mut c_void,
    pub shared_bytes: c_uint,
}

pub type AddCopy = unsafe extern "C" fn(
    node: *mut Handle,
    graph: Handle,
    after: *const Handle,
    after_count: usize,
    to: u64,
    from: u64,
    bytes: usize,
    kind: c_int,
) -> Status;

pub struct Api {
    pub init: unsafe extern "C" fn(c_uint) -> Status,
    pub device_count: unsafe extern "C" fn(*mut c_int) -> Status,
    pub properties: unsafe extern "C" fn(*mut Properties, c_int) -> Status,
    pub get_device: unsafe extern "C" fn(*mut c_int) -> Status,
    pub set_device: unsafe extern "C" fn(c_int) -> Status,
    pub load_module: unsafe extern "C" fn(*mut Handle, *const u8) -> Status,
    pub take_last_error: unsafe extern "C" fn() -> Status,
    pub error_name: unsafe extern "C" fn(Status) -> *const c_char,
    pub error_string: unsafe extern "C" fn(Status) -> *const c_char,
    pub calls: Calls,
    pub graph_calls: Option<GraphCalls<Gpu>>,
}

impl Api {
    pub fn find(library: &impl Symbols) -> Result<Self, Error> {
        // SAFETY: the fields have the types that the header gives these functions.
        unsafe {
            Ok(Self {
                init: library.function("hipInit")?,
                device_count: library.function("hipGetDeviceCount")?,
                properties: library.function("hipGetDevicePropertiesR0600")?,
                get_device: library.function("hipGetDevice")?,
                set_device: library.function("hipSetDevice")?,
                load_module: library.function("hipModuleLoadData")?,
                take_last_error: library.function("hipGetLastError")?,
                error_name: library.function("hipGetErrorName")?,
                error_string: library.function("hipGetErrorString")?,
                calls: find_calls(library)?,
                graph_calls: find_graph_calls(library).ok(),
            })
        }
    }
}

fn find_calls(library: &impl Symbols) -> Result<Calls, Error> {
    // SAFETY: the fields have the types that the header gives these functions.
    unsafe {
        Ok(Calls {
            create_stream: library.function("hipStreamCreateWithFlags")?,
            synchronize: library.function("hipStreamSynchronize")?,
            capture_status: library.function("hipStreamIsCapturing")?,
            exchange_capture_mode: library.function("hipThreadExchangeStreamCaptureMode").ok(),
            wait_event: library.function("hipStreamWaitEvent")?,
            destroy_stream: library.function("hipStreamDestroy")?,
            find_function: library.function("hipModuleGetFunction")?,
            unload_module: library.function("hipModuleUnload")?,
            launch: library.function("hipModuleLaunchKernel")?,
            alloc: library.function("hipMalloc")?,
            free: library.function("hipFree")?,
            alloc_pinned: library.function("hipHostMalloc")?,
            free_pinned: library.function("hipHostFree")?,
            write: library.function("hipMemcpyHtoDAsync")?,
            read: library.function("hipMemcpyDtoHAsync")?,
            copy: library.function("hipMemcpyDtoDAsync")?,
            create_event: library.function("hipEventCreateWithFlags")?,
            record_event: library.function("hipEventRecord")?,
            synchronize_event: library.function("hipEventSynchronize")?,
            elapsed_time: library.function("hipEventElapsedTime")?,
            destroy_event: library.function("hipEventDestroy")?,
            user_objects: find_user_object_calls(library).ok(),
        })
    }
}

fn find_user_object_calls(library: &impl Symbols) -> Result<UserObjectCalls, Error> {
    // SAFETY: the fields have the types that the header gives these functions.
    unsafe {
        Ok(UserObjectCalls {
            capture_info: library.function("hipStreamGetCaptureInfo_v2")?,
            create: library.function("hipUserObjectCreate")?,
            retain: library.function("hipGraphRetainUserObject")?,
        })
    }
}

fn find_graph_calls(library: &impl Symbols) -> Result<GraphCalls<Gpu>, Error> {
    // SAFETY: the fields have the types that the header gives these functions.
    unsafe {
        Ok(GraphCalls {
            create: library.function("hipGraphCreate")?,
            add_kernel: library.function("hipGraphAddKernelNode")?,
            add_copy: library.function("hipGraphAddMemcpyNode1D")?,
            instantiate: library.function("hipGraphInstantiateWithFlags")?,
            // Each of HIP's updates takes device memory that stays taken while the instance lives.
            update_kernel: None,
            launch: library.function("hipGraphLaunch")?,
            destroy_instance: library.function("hipGraphExecDestroy")?,
            destroy: library.function("hipGraphDestroy")?,
        })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
