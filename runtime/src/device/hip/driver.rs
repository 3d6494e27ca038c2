//! The HIP runtime API behind safe functions. Types and numbers are those of `hip_runtime_api.h`.

use std::ffi::{c_char, c_int, c_uint};
use std::ptr::null_mut;

use super::graph;
use crate::device::gpu::driver::{
    Calls, DeviceCopy, Driver, GraphCalls, Handle, Launch, node_list,
};
use crate::device::gpu::library::{Library, text, text_at};
use crate::device::gpu::rtc::Image;
use crate::device::gpu::strided;
use crate::{Error, ErrorKind};

/// `hipError_t`, and those of its values that are no fault of the code.
pub(super) type Status = c_int;
const OUT_OF_MEMORY: Status = 2;
const INSUFFICIENT_DRIVER: Status = 35;
const NO_BINARY_FOR_GPU: Status = 209;
const ECC_NOT_CORRECTABLE: Status = 214;
const LAUNCH_TIMEOUT: Status = 702;

/// What we read of `hipDeviceProp_tR0600`. A new layout gets a new name, and so does its function.
#[repr(C)]
struct Properties {
    name: [u8; 256],
    _uuid_to_global_memory: [u8; 40],
    shared_bytes_per_block: usize,
    _registers_to_reserved: [u8; 856],
    /// Such as `gfx90a:sramecc+:xnack-`.
    arch_name: [u8; 256],
    _rest: [u8; 56],
}

#[cfg(target_pointer_width = "64")]
const _: () =
    assert!(size_of::<Properties>() == 1472 && std::mem::offset_of!(Properties, arch_name) == 1160);

/// The functions that have no twin in CUDA's driver API.
struct Api {
    init: unsafe extern "C" fn(c_uint) -> Status,
    device_count: unsafe extern "C" fn(*mut c_int) -> Status,
    properties: unsafe extern "C" fn(*mut Properties, c_int) -> Status,
    get_device: unsafe extern "C" fn(*mut c_int) -> Status,
    set_device: unsafe extern "C" fn(c_int) -> Status,
    load_module: unsafe extern "C" fn(*mut Handle, *const u8) -> Status,
    take_last_error: unsafe extern "C" fn() -> Status,
    error_name: unsafe extern "C" fn(Status) -> *const c_char,
    error_string: unsafe extern "C" fn(Status) -> *const c_char,
}

impl Api {
    fn check(&self, status: Status) -> Result<(), Error> {
        let kind = match status {
            0 => return Ok(()),
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            INSUFFICIENT_DRIVER | NO_BINARY_FOR_GPU | ECC_NOT_CORRECTABLE | LAUNCH_TIMEOUT => {
                ErrorKind::Unavailable
            }
            _ => ErrorKind::Fault,
        };
        // SAFETY: none needs a GPU, and the last two take any status and return static text.
        let (words, name) = unsafe {
            // Or else another library on this thread would take the error for its own.
            (self.take_last_error)();
            (text_at((self.error_string)(status)), text_at((self.error_name)(status)))
        };
        Err(Error::new(kind, format!("{words} ({name})")))
    }
}

pub(super) struct Gpu {
    pub name: String,
    /// Such as `gfx90a`.
    pub arch: String,
    max_shared_bytes: u32,
    pub ordinal: c_int,
    api: Api,
    calls: Calls<Status>,
    graph_calls: Option<GraphCalls<Self>>,
}

impl Gpu {
    pub fn open(library: Library, index: u32) -> Result<Self, Error> {
        let (api, calls) = find_functions(library)?;
        let mut count = 0;
        // SAFETY: the flags must be 0, and `count` is a place for the answer.
        unsafe {
            api.check((api.init)(0))?;
            api.check((api.device_count)(&mut count))?;
        }
        let Some(ordinal) = c_int::try_from(index).ok().filter(|&ordinal| ordinal < count) else {
            let message = format!("the driver finds {count}, so there is no GPU {index}");
            return Err(Error::new(ErrorKind::Unavailable, message));
        };

        // SAFETY: it holds only numbers.
        let mut properties: Properties = unsafe { std::mem::zeroed() };
        // SAFETY: `properties` is as big as what this function writes.
        api.check(unsafe { (api.properties)(&mut properties, ordinal) })?;
        let arch = text(&properties.arch_name).split(':').next().unwrap_or_default().to_owned();
        let max_shared_bytes = u32::try_from(properties.shared_bytes_per_block).unwrap_or(u32::MAX);
        let (name, graph_calls) = (text(&properties.name), graph::find_calls(library).ok());
        Ok(Self { name, arch, max_shared_bytes, ordinal, api, calls, graph_calls })
    }
}

impl Driver for Gpu {
    type Status = Status;
    type KernelNode = graph::KernelNode;
    type AddCopy = graph::AddCopy;
    /// Not a null, as it is in CUDA.
    const PARAM_END: usize = 3;

    fn calls(&self) -> &Calls<Status> {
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
        super::compile(&self.arch, "strided.hip", strided::HIP.as_bytes())
    }

    fn call(&self, call: impl FnOnce() -> Status) -> Result<(), Error> {
        let (api, mut before) = (&self.api, 0);
        // SAFETY: `before` is a place for the answer, and HIP checks the ordinal.
        unsafe {
            api.check((api.get_device)(&mut before))?;
            api.check((api.set_device)(self.ordinal))?;
        }
        let status = call();
        // SAFETY: as above.
        let restored = unsafe { (api.set_device)(before) };
        api.check(status).and_then(|()| api.check(restored))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle, Error> {
        let mut module = null_mut();
        // SAFETY: the caller vouches for the image, and `module` is a place for the answer.
        self.call(|| unsafe { (self.api.load_module)(&mut module, image.as_ptr()) })?;
        Ok(module)
    }

    unsafe fn add_copy(
        &self,
        add: &graph::AddCopy,
        node: &mut Handle,
        graph: Handle,
        after: &[Handle],
        DeviceCopy { from, to, bytes }: DeviceCopy,
    ) -> Status {
        // SAFETY: the caller vouches for the graph and its nodes.
        unsafe {
            add(node, graph, node_list(after), after.len(), to, from, bytes, graph::ON_DEVICE)
        }
    }
}

fn find_functions(library: Library) -> Result<(Api, Calls<Status>), Error> {
    // SAFETY: the fields have the types that the header gives these functions.
    unsafe {
        let api = Api {
            init: library.function("hipInit")?,
            device_count: library.function("hipGetDeviceCount")?,
            properties: library.function("hipGetDevicePropertiesR0600")?,
            get_device: library.function("hipGetDevice")?,
            set_device: library.function("hipSetDevice")?,
            load_module: library.function("hipModuleLoadData")?,
            take_last_error: library.function("hipGetLastError")?,
            error_name: library.function("hipGetErrorName")?,
            error_string: library.function("hipGetErrorString")?,
        };
        let calls = Calls {
            create_stream: library.function("hipStreamCreateWithFlags")?,
            synchronize: library.function("hipStreamSynchronize")?,
            synchronize_device: library.function("hipDeviceSynchronize")?,
            capture_status: library.function("hipStreamIsCapturing")?,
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
            elapsed_time: library.function("hipEventElapsedTime")?,
            destroy_event: library.function("hipEventDestroy")?,
        };
        Ok((api, calls))
    }
}
