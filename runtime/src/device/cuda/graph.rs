//! The CUDA driver's functions and structures for graphs.

use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUmemorytype, CUresult};

use super::driver::Gpu;
use crate::Error;
use crate::device::gpu::driver::{DeviceCopy, GraphCalls, Handle, Launch};
use crate::device::gpu::library::Library;

/// The functions without `_v2` take this one in every driver. Those with it need CUDA 12.
pub type KernelNode = sys::CUDA_KERNEL_NODE_PARAMS_v1;

pub type AddCopy = unsafe extern "C" fn(
    node: *mut Handle,
    graph: Handle,
    after: *const Handle,
    after_count: usize,
    copy: *const sys::CUDA_MEMCPY3D_v2,
    context: sys::CUcontext,
) -> CUresult;

/// All are in CUDA 11.4 and later.
pub(super) fn find_calls(library: Library) -> Result<GraphCalls<Gpu>, Error> {
    // SAFETY: the fields have the types that `cudaTypedefs.h` gives these functions' first versions.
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

pub fn kernel_node(launch: &Launch) -> KernelNode {
    KernelNode {
        func: launch.function.cast(),
        gridDimX: launch.grid[0],
        gridDimY: launch.grid[1],
        gridDimZ: launch.grid[2],
        blockDimX: launch.block[0],
        blockDimY: launch.block[1],
        blockDimZ: launch.block[2],
        sharedMemBytes: launch.shared_bytes,
        kernelParams: launch.arguments,
        extra: launch.extra,
    }
}

/// A graph copies only boxes. This one is a single row, so it needs no pitch.
pub fn copy_node(copy: DeviceCopy) -> sys::CUDA_MEMCPY3D_v2 {
    sys::CUDA_MEMCPY3D_v2 {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcHost: null(),
        srcDevice: copy.from,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: 0,
        srcHeight: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        dstHost: null_mut(),
        dstDevice: copy.to,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: 0,
        dstHeight: 0,
        WidthInBytes: copy.bytes,
        Height: 1,
        Depth: 1,
    }
}
