//! What the shared code needs of the CUDA driver or of the HIP runtime.

use std::ffi::{c_char, c_uint, c_ulonglong, c_void};
use std::ptr;

use super::rtc::Image;
use crate::device::tensor_map::FixedMap;
use crate::{Error, ErrorKind};

/// A stream, module, function, event, graph or node of the driver's.
pub type Handle = *mut c_void;

/// `CU_EVENT_DISABLE_TIMING` and `hipEventDisableTiming`.
pub const NO_TIMING: c_uint = 2;

/// A caller's stream. 1 names the legacy default stream as null does, but not in every ROCm.
pub fn stream_handle(stream: usize) -> Handle {
    if stream == 1 { ptr::null_mut() } else { ptr::with_exposed_provenance_mut(stream) }
}

/// The functions that have one signature in both APIs. `S` is the status they return. A device
/// address is 64 bits, which HIP calls a pointer.
pub struct Calls<S> {
    pub create_stream: unsafe extern "C" fn(*mut Handle, c_uint) -> S,
    pub synchronize: unsafe extern "C" fn(Handle) -> S,
    pub synchronize_device: unsafe extern "C" fn() -> S,
    pub capture_status: unsafe extern "C" fn(Handle, *mut c_uint) -> S,
    pub wait_event: unsafe extern "C" fn(Handle, Handle, c_uint) -> S,
    pub destroy_stream: unsafe extern "C" fn(Handle) -> S,
    pub find_function: unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> S,
    pub unload_module: unsafe extern "C" fn(Handle) -> S,
    pub launch: LaunchKernel<S>,
    pub alloc: unsafe extern "C" fn(*mut u64, usize) -> S,
    pub free: unsafe extern "C" fn(u64) -> S,
    pub alloc_pinned: unsafe extern "C" fn(*mut *mut u8, usize, c_uint) -> S,
    pub free_pinned: unsafe extern "C" fn(*mut u8) -> S,
    pub write: unsafe extern "C" fn(u64, *const u8, usize, Handle) -> S,
    pub read: unsafe extern "C" fn(*mut u8, u64, usize, Handle) -> S,
    pub copy: unsafe extern "C" fn(u64, u64, usize, Handle) -> S,
    pub create_event: unsafe extern "C" fn(*mut Handle, c_uint) -> S,
    pub record_event: unsafe extern "C" fn(Handle, Handle) -> S,
    pub elapsed_time: unsafe extern "C" fn(*mut f32, Handle, Handle) -> S,
    pub destroy_event: unsafe extern "C" fn(Handle) -> S,
}

type LaunchKernel<S> = unsafe extern "C" fn(
    function: Handle,
    grid_x: c_uint,
    grid_y: c_uint,
    grid_z: c_uint,
    block_x: c_uint,
    block_y: c_uint,
    block_z: c_uint,
    shared_bytes: c_uint,
    stream: Handle,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> S;

/// The functions of graphs, which an old driver may lack. What runs is an instance of a graph.
pub struct GraphCalls<D: Driver> {
    pub create: unsafe extern "C" fn(*mut Handle, c_uint) -> D::Status,
    pub add_kernel: AddKernel<D::KernelNode, D::Status>,
    pub add_copy: D::AddCopy,
    pub instantiate: unsafe extern "C" fn(*mut Handle, Handle, c_ulonglong) -> D::Status,
    /// Only where it is cheap, and leaves the launches in flight as they were.
    pub update_kernel: Option<UpdateKernel<D::KernelNode, D::Status>>,
    pub launch: unsafe extern "C" fn(Handle, Handle) -> D::Status,
    pub destroy_instance: unsafe extern "C" fn(Handle) -> D::Status,
    pub destroy: unsafe extern "C" fn(Handle) -> D::Status,
}

type AddKernel<N, S> = unsafe extern "C" fn(
    node: *mut Handle,
    graph: Handle,
    after: *const Handle,
    after_count: usize,
    kernel: *const N,
) -> S;

type UpdateKernel<N, S> =
    unsafe extern "C" fn(instance: Handle, node: Handle, kernel: *const N) -> S;

/// The `after` of a new node. An empty slice's own pointer is not null, but leads nowhere.
pub fn node_list(nodes: &[Handle]) -> *const Handle {
    if nodes.is_empty() { ptr::null() } else { nodes.as_ptr() }
}

/// A launch as both APIs describe it, on a stream or in a graph.
pub struct Launch {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The list that leads to the arguments, or null if there are none.
    pub extra: *mut *mut c_void,
    /// Null, or in place of `extra` a pointer to each argument.
    pub arguments: *mut *mut c_void,
}

/// A `CUtensorMap`.
#[repr(C, align(128))]
pub struct EncodedMap(pub [u8; 128]);

/// A copy within the device. It is not empty.
#[derive(Clone, Copy, PartialEq)]
pub struct DeviceCopy {
    pub from: u64,
    pub to: u64,
    pub bytes: usize,
}

/// One GPU, and what its API does in its own way.
pub trait Driver: Send + Sync + Sized + 'static {
    type Status;
    /// The API's structure for a launch in a graph.
    type KernelNode;
    /// The API's function that adds a copy to a graph.
    type AddCopy;
    /// What ends the `extra` list of a launch.
    const PARAM_END: usize;

    fn calls(&self) -> &Calls<Self::Status>;
    fn graph_calls(&self) -> Option<&GraphCalls<Self>>;
    fn kernel_node(launch: &Launch) -> Self::KernelNode;
    /// The most shared memory that a block may ask for.
    fn max_shared_bytes(&self) -> u32;
    /// The code of [`strided`](super::strided).
    fn strided_copy(&self) -> Result<Image, Error>;
    /// Makes a call on this GPU, and leaves the thread's own current GPU as it was.
    fn call(&self, call: impl FnOnce() -> Self::Status) -> Result<(), Error>;

    /// # Safety
    ///
    /// `image` is a compiler's whole output, or text that ends in a NUL. It outlives the module.
    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle, Error>;

    /// Adds a copy to a graph with `add`, and sets `node` to it.
    ///
    /// # Safety
    ///
    /// The GPU is current, and `after` are nodes of the live `graph`.
    unsafe fn add_copy(
        &self,
        add: &Self::AddCopy,
        node: &mut Handle,
        graph: Handle,
        after: &[Handle],
        copy: DeviceCopy,
    ) -> Self::Status;

    fn encode(&self, _map: &FixedMap, _address: u64) -> Result<EncodedMap, Error> {
        Err(Error::new(ErrorKind::Unavailable, "this GPU has no tensor maps"))
    }

    /// Lets a kernel be launched with this much dynamic shared memory, where that must be asked.
    ///
    /// # Safety
    ///
    /// `function` is in a loaded module.
    unsafe fn allow_shared_bytes(&self, _function: Handle, _bytes: u32) -> Result<(), Error> {
        Ok(())
    }
}
