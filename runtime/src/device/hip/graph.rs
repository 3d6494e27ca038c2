//! HIP's functions and structures for graphs, as `hip_runtime_api.h` has them.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;

use super::driver::{Gpu, Status};
use crate::Error;
use crate::device::gpu::driver::{GraphCalls, Handle, Launch};
use crate::device::gpu::library::Library;

/// `hipMemcpyDeviceToDevice`.
pub const ON_DEVICE: c_int = 3;

/// `hipKernelNodeParams`, whose fields are not in CUDA's order.
#[repr(C)]
pub struct KernelNode {
    block: [u32; 3],
    extra: *mut *mut c_void,
    /// From ROCm 6 at the latest, a module's function will do in place of a host symbol.
    function: Handle,
    grid: [u32; 3],
    arguments: *mut *mut c_void,
    shared_bytes: c_uint,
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

pub(super) fn find_calls(library: Library) -> Result<GraphCalls<Gpu>, Error> {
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

pub fn kernel_node(launch: &Launch) -> KernelNode {
    let Launch { function, grid, block, shared_bytes, extra, .. } = *launch;
    KernelNode { block, extra, function, grid, arguments: null_mut(), shared_bytes }
}
