//! What we use of `cuda.h`. A test checks each declaration against that header.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::driver::Gpu;
use crate::Error;
use crate::device::gpu::driver::{Calls, EncodedMap, GraphCalls, Handle, Status, UserObjectCalls};
use crate::device::gpu::library::Symbols;

pub const OUT_OF_MEMORY: Status = 2;
pub const STUB_LIBRARY: Status = 34;
pub const DEVICE_UNAVAILABLE: Status = 46;
pub const NO_BINARY_FOR_GPU: Status = 209;
pub const ECC_UNCORRECTABLE: Status = 214;
pub const JIT_COMPILER_NOT_FOUND: Status = 221;
pub const UNSUPPORTED_PTX_VERSION: Status = 222;
pub const JIT_COMPILATION_DISABLED: Status = 223;
pub const LAUNCH_TIMEOUT: Status = 702;

pub const PROCESSORS: c_int = 16;
pub const L2_BYTES: c_int = 38;
pub const CAPABILITY_MAJOR: c_int = 75;
pub const CAPABILITY_MINOR: c_int = 76;
pub const MAX_SHARED_BYTES: c_int = 97;
pub const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
pub const ERROR_LOG: c_int = 5;
pub const ERROR_LOG_BYTES: c_int = 6;
pub const DEVICE_MEMORY: c_int = 2;
pub const PARAM_END: usize = 0;

pub const PROGRAMMATIC_LAUNCH: c_int = 6;
pub const PROGRAMMATIC_PORT: u8 = 1;
pub const PROGRAMMATIC_EDGE: u8 = 1;

pub const MAP_OF_UINT16: c_int = 1;
pub const NO_INTERLEAVE: c_int = 0;
pub const SWIZZLE_128B: c_int = 3;
pub const PROMOTE_128B: c_int = 2;
pub const FILL_WITH_ZEROS: c_int = 0;

/// The functions without `_v2` take this one in every driver. Those with it need CUDA 12.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid_x: c_uint,
    pub grid_y: c_uint,
    pub grid_z: c_uint,
    pub block_x: c_uint,
    pub block_y: c_uint,
    pub block_z: c_uint,
    pub shared_bytes: c_uint,
    pub arguments: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

#[repr(C)]
pub struct LaunchConfig {
    pub grid_x: c_uint,
    pub grid_y: c_uint,
    pub grid_z: c_uint,
    pub block_x: c_uint,
    pub block_y: c_uint,
    pub block_z: c_uint,
    pub shared_bytes: c_uint,
    pub stream: Handle,
    pub attributes: *mut LaunchAttribute,
    pub attribute_count: c_uint,
}

/// One whose value is a number.
#[repr(C, align(8))]
#[derive(Default)]
pub struct LaunchAttribute {
    id: c_int,
    _padding: c_int,
    value: c_int,
    _rest: [c_int; 15],
}

impl LaunchAttribute {
    pub fn programmatic() -> Self {
        Self { id: PROGRAMMATIC_LAUNCH, value: 1, ..Self::default() }
    }
}

#[repr(C)]
#[derive(Default)]
pub struct Edge {
    from_port: u8,
    _to_port: u8,
    kind: u8,
    _reserved: [u8; 5],
}

impl Edge {
    pub fn programmatic() -> Self {
        Self { from_port: PROGRAMMATIC_PORT, kind: PROGRAMMATIC_EDGE, ..Self::default() }
    }
}

/// Of programmatic dependent launch.
pub struct EarlyCalls {
    pub launch: unsafe extern "C" fn(
        *const LaunchConfig,
        Handle,
        *mut *mut c_void,
        *mut *mut c_void,
    ) -> Status,
    pub add_edges:
        unsafe extern "C" fn(Handle, *const Handle, *const Handle, *const Edge, usize) -> Status,
}

/// A graph copies only boxes.
#[repr(C)]
pub struct BoxCopy {
    from: Side,
    to: Side,
    width: usize,
    height: usize,
    depth: usize,
}

#[repr(C)]
#[derive(Default)]
struct Side {
    _corner: [usize; 4],
    memory_type: c_int,
    _host: usize,
    device: u64,
    _array_to_height: [usize; 4],
}

impl BoxCopy {
    /// A single row, which needs no pitch.
    pub fn row(from: u64, to: u64, bytes: usize) -> Self {
        let side = |device| Side { memory_type: DEVICE_MEMORY, device, ..Side::default() };
        Self { from: side(from), to: side(to), width: bytes, height: 1, depth: 1 }
    }
}

pub type AddCopy = unsafe extern "C" fn(
    node: *mut Handle,
    graph: Handle,
    after: *const Handle,
    after_count: usize,
    copy: *const BoxCopy,
    context: Handle,
) -> Status;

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
) -> Status;

type LoadModule = unsafe extern "C" fn(
    module: *mut Handle,
    image: *const u8,
    option_count: c_uint,
    options: *mut c_int,
    values: *mut *mut c_void,
) -> Status;

/// Those that are not optional are all in CUDA 11.0 and later.
pub struct Api {
    pub init: unsafe extern "C" fn(c_uint) -> Status,
    pub error_name: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
    pub error_string: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
    pub version: Option<unsafe extern "C" fn(*mut c_int) -> Status>,
    pub device_count: unsafe extern "C" fn(*mut c_int) -> Status,
    pub device: unsafe extern "C" fn(*mut c_int, c_int) -> Status,
    pub device_name: unsafe extern "C" fn(*mut u8, c_int, c_int) -> Status,
    pub device_attribute: unsafe extern "C" fn(*mut c_int, c_int, c_int) -> Status,
    pub retain_context: unsafe extern "C" fn(*mut Handle, c_int) -> Status,
    pub release_context: unsafe extern "C" fn(c_int) -> Status,
    pub push_context: unsafe extern "C" fn(Handle) -> Status,
    pub pop_context: unsafe extern "C" fn(*mut Handle) -> Status,
    pub load_module: LoadModule,
    pub set_function_attribute: unsafe extern "C" fn(Handle, c_int, c_int) -> Status,
    /// From CUDA 12 on.
    pub encode_tiled: Option<EncodeTiled>,
    pub calls: Calls,
    /// From CUDA 11.4 on.
    pub graph_calls: Option<GraphCalls<Gpu>>,
    /// From CUDA 12.3 on, the first that can capture such a launch.
    pub early_calls: Option<EarlyCalls>,
}

impl Api {
    pub fn find(library: &impl Symbols) -> Result<Self, Error> {
        // SAFETY: the fields have the types that the header gives these functions.
        unsafe {
            Ok(Self {
                init: library.function("cuInit")?,
                error_name: library.function("cuGetErrorName")?,
                error_string: library.function("cuGetErrorString")?,
                version: library.function("cuDriverGetVersion").ok(),
                device_count: library.function("cuDeviceGetCount")?,
                device: library.function("cuDeviceGet")?,
                device_name: library.function("cuDeviceGetName")?,
                device_attribute: library.function("cuDeviceGetAttribute")?,
                retain_context: library.function("cuDevicePrimaryCtxRetain")?,
                release_context: library.function("cuDevicePrimaryCtxRelease_v2")?,
                push_context: library.function("cuCtxPushCurrent_v2")?,
                pop_context: library.function("cuCtxPopCurrent_v2")?,
                load_module: library.function("cuModuleLoadDataEx")?,
                set_function_attribute: library.function("cuFuncSetAttribute")?,
                encode_tiled: library.function("cuTensorMapEncodeTiled").ok(),
                calls: find_calls(library)?,
                graph_calls: find_graph_calls(library).ok(),
                early_calls: find_early_calls(library).ok(),
            })
        }
    }
}

fn find_calls(library: &impl Symbols) -> Result<Calls, Error> {
    // SAFETY: the fields have the types that the header gives these functions.
    unsafe {
        Ok(Calls {
            create_stream: library.function("cuStreamCreate")?,
            synchronize: library.function("cuStreamSynchronize")?,
            capture_status: library.function("cuStreamIsCapturing")?,
            exchange_capture_mode: library.function("cuThreadExchangeStreamCaptureMode").ok(),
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
            synchronize_event: library.function("cuEventSynchronize")?,
            // `cuEventElapsedTime_v2` would need a 12.8 driver.
            elapsed_time: library.function("cuEventElapsedTime")?,
            destroy_event: library.function("cuEventDestroy_v2")?,
            user_objects: find_user_object_calls(library).ok(),
        })
    }
}

fn find_user_object_calls(library: &impl Symbols) -> Result<UserObjectCalls, Error> {
    // SAFETY: the fields have the types that the header gives these functions.
    unsafe {
        Ok(UserObjectCalls {
            capture_info: library.function("cuStreamGetCaptureInfo_v2")?,
            create: library.function("cuUserObjectCreate")?,
            retain: library.function("cuGraphRetainUserObject")?,
        })
    }
}

fn find_early_calls(library: &impl Symbols) -> Result<EarlyCalls, Error> {
    // SAFETY: the fields have the types that the header gives these functions.
    unsafe {
        Ok(EarlyCalls {
            launch: library.function("cuLaunchKernelEx")?,
            add_edges: library.function("cuGraphAddDependencies_v2")?,
        })
    }
}

fn find_graph_calls(library: &impl Symbols) -> Result<GraphCalls<Gpu>, Error> {
    // SAFETY: the fields have the types that the header gives these functions' first versions.
    unsafe {
        Ok(GraphCalls {
            create: library.function("cuGraphCreate")?,
            add_kernel: library.function("cuGraphAddKernelNode")?,
            add_copy: library.function("cuGraphAddMemcpyNode")?,
            instantiate: library.function("cuGraphInstantiateWithFlags")?,
            update_kernel: Some(library.function("cuGraphExecKernelNodeSetParams")?),
            launch: library.function("cuGraphLaunch")?,
            destroy_instance: library.function("cuGraphExecDestroy")?,
            destroy: library.function("cuGraphDestroy")?,
        })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
