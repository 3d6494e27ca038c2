//! What the shared code needs of the CUDA driver or of the HIP runtime.

use std::ffi::{c_char, c_int, c_uint, c_ulonglong, c_void};
use std::ptr;

use super::rtc::Image;
use crate::device::tensor_map::FixedMap;
use crate::{Error, ErrorKind};

/// A stream, module, function, event, graph or node of the driver's.
pub type Handle = *mut c_void;

/// `CUresult` or `hipError_t`. Success is 0.
pub type Status = c_int;

// These are alike in both APIs.
pub const NO_TIMING: c_uint = 2;
pub const NON_BLOCKING: c_uint = 1;
pub const NOT_CAPTURING: c_uint = 0;
pub const RELAXED_CAPTURE: c_uint = 2;
pub const NO_DESTRUCTOR_SYNC: c_uint = 1;
pub const MOVE_TO_GRAPH: c_uint = 1;
pub const PARAM_BUFFER_POINTER: usize = 1;
pub const PARAM_BUFFER_SIZE: usize = 2;

/// A caller's stream. 1 names the legacy default stream as null does, but not in every ROCm.
pub fn stream_handle(stream: usize) -> Handle {
    if stream == 1 { ptr::null_mut() } else { ptr::with_exposed_provenance_mut(stream) }
}

/// The functions that have one signature in both APIs. A device address is 64 bits, which HIP calls
/// a pointer. There is no wait for the whole GPU, which would spoil any capture on it in any mode.
pub struct Calls {
    pub create_stream: unsafe extern "C" fn(*mut Handle, c_uint) -> Status,
    pub synchronize: unsafe extern "C" fn(Handle) -> Status,
    pub capture_status: unsafe extern "C" fn(Handle, *mut c_uint) -> Status,
    pub exchange_capture_mode: Option<unsafe extern "C" fn(*mut c_uint) -> Status>,
    pub wait_event: unsafe extern "C" fn(Handle, Handle, c_uint) -> Status,
    pub destroy_stream: unsafe extern "C" fn(Handle) -> Status,
    pub find_function: unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> Status,
    pub unload_module: unsafe extern "C" fn(Handle) -> Status,
    pub launch: LaunchKernel,
    pub alloc: unsafe extern "C" fn(*mut u64, usize) -> Status,
    pub free: unsafe extern "C" fn(u64) -> Status,
    pub alloc_pinned: unsafe extern "C" fn(*mut *mut u8, usize, c_uint) -> Status,
    pub free_pinned: unsafe extern "C" fn(*mut u8) -> Status,
    pub write: unsafe extern "C" fn(u64, *const u8, usize, Handle) -> Status,
    pub read: unsafe extern "C" fn(*mut u8, u64, usize, Handle) -> Status,
    pub copy: unsafe extern "C" fn(u64, u64, usize, Handle) -> Status,
    pub create_event: unsafe extern "C" fn(*mut Handle, c_uint) -> Status,
    pub record_event: unsafe extern "C" fn(Handle, Handle) -> Status,
    pub synchronize_event: unsafe extern "C" fn(Handle) -> Status,
    pub elapsed_time: unsafe extern "C" fn(*mut f32, Handle, Handle) -> Status,
    pub destroy_event: unsafe extern "C" fn(Handle) -> Status,
    pub user_objects: Option<UserObjectCalls>,
}

/// The functions that make a graph, while it is captured, the owner of something of ours.
#[derive(Clone, Copy)]
pub struct UserObjectCalls {
    pub capture_info: unsafe extern "C" fn(
        stream: Handle,
        status: *mut c_uint,
        id: *mut u64,
        graph: *mut Handle,
        last_nodes: *mut *const Handle,
        last_count: *mut usize,
    ) -> Status,
    pub create: unsafe extern "C" fn(
        object: *mut Handle,
        data: *mut c_void,
        release: unsafe extern "C" fn(*mut c_void),
        references: c_uint,
        flags: c_uint,
    ) -> Status,
    pub retain: unsafe extern "C" fn(Handle, Handle, c_uint, c_uint) -> Status,
}

impl Calls {
    /// Makes a call in the relaxed capture mode. In the default mode, to allocate, free, load or wait
    /// fails while any stream is captured, on any thread, and spoils that capture.
    pub fn relaxed(&self, call: impl FnOnce() -> Status) -> Status {
        let mut mode = RELAXED_CAPTURE;
        // SAFETY: it swaps `mode` with the thread's own.
        let mut swap =
            || self.exchange_capture_mode.is_some_and(|it| unsafe { it(&mut mode) } == 0);
        let is_swapped = swap();
        let status = call();
        if is_swapped {
            swap();
        }
        status
    }
}

type LaunchKernel = unsafe extern "C" fn(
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
) -> Status;

/// The functions of graphs, which an old driver may lack. What runs is an instance of a graph.
pub struct GraphCalls<D: Driver> {
    pub create: unsafe extern "C" fn(*mut Handle, c_uint) -> Status,
    pub add_kernel: AddKernel<D::KernelNode>,
    pub add_copy: D::AddCopy,
    pub instantiate: unsafe extern "C" fn(*mut Handle, Handle, c_ulonglong) -> Status,
    /// Only where it is cheap, and leaves the launches in flight as they were.
    pub update_kernel: Option<UpdateKernel<D::KernelNode>>,
    pub launch: unsafe extern "C" fn(Handle, Handle) -> Status,
    pub destroy_instance: unsafe extern "C" fn(Handle) -> Status,
    pub destroy: unsafe extern "C" fn(Handle) -> Status,
}

type AddKernel<N> = unsafe extern "C" fn(
    node: *mut Handle,
    graph: Handle,
    after: *const Handle,
    after_count: usize,
    kernel: *const N,
) -> Status;

type UpdateKernel<N> =
    unsafe extern "C" fn(instance: Handle, node: Handle, kernel: *const N) -> Status;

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
    /// Whether it may start before the kernel ahead of it has ended.
    pub is_early: bool,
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
    /// The API's structure for a launch in a graph.
    type KernelNode;
    /// The API's function that adds a copy to a graph.
    type AddCopy;
    /// What ends the `extra` list of a launch.
    const PARAM_END: usize;

    fn calls(&self) -> &Calls;
    fn graph_calls(&self) -> Option<&GraphCalls<Self>>;
    fn kernel_node(launch: &Launch) -> Self::KernelNode;
    /// The most shared memory that a block may ask for.
    fn max_shared_bytes(&self) -> u32;
    /// The code of [`strided`](super::strided).
    fn strided_copy(&self) -> Result<Image, Error>;
    /// Makes a [relaxed](Calls::relaxed) call on this GPU, and leaves the thread as it was.
    fn call(&self, call: impl FnOnce() -> Status) -> Result<(), Error>;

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
    ) -> Status;

    /// Whether it has programmatic dependent launch, which the next two need.
    fn launches_early(&self) -> bool {
        false
    }

    /// # Safety
    ///
    /// The GPU is current, the stream is live, and so are the launch's pointers.
    unsafe fn launch_early(&self, _launch: &Launch, _stream: Handle) -> Status {
        unreachable!("no launch is early on this GPU")
    }

    /// Lets the kernel `to` start when `from` says that it may.
    ///
    /// # Safety
    ///
    /// The GPU is current, and both are kernel nodes of the live `graph`.
    unsafe fn add_early_edge(&self, _graph: Handle, _from: Handle, _to: Handle) -> Status {
        unreachable!("no launch is early on this GPU")
    }

    fn processors(&self) -> Option<u32> {
        None
    }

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
