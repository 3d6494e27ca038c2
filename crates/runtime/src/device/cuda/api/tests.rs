use super::*;
use crate::device::gpu::claims::{Claims, Vendor, constants, structure};
use crate::device::gpu::driver::{
    MOVE_TO_GRAPH, NO_DESTRUCTOR_SYNC, NO_TIMING, NON_BLOCKING, NOT_CAPTURING,
    PARAM_BUFFER_POINTER, PARAM_BUFFER_SIZE, RELAXED_CAPTURE,
};

#[test]
fn declarations_are_those_of_cuda_h() {
    let claims = Claims::default();
    Api::find(&claims).unwrap();
    constants!(claims, [include_str!("../api.rs"), include_str!("../../gpu/driver.rs")], {
        OUT_OF_MEMORY: "CUDA_ERROR_OUT_OF_MEMORY",
        STUB_LIBRARY: "CUDA_ERROR_STUB_LIBRARY",
        DEVICE_UNAVAILABLE: "CUDA_ERROR_DEVICE_UNAVAILABLE",
        NO_BINARY_FOR_GPU: "CUDA_ERROR_NO_BINARY_FOR_GPU",
        ECC_UNCORRECTABLE: "CUDA_ERROR_ECC_UNCORRECTABLE",
        JIT_COMPILER_NOT_FOUND: "CUDA_ERROR_JIT_COMPILER_NOT_FOUND",
        UNSUPPORTED_PTX_VERSION: "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        JIT_COMPILATION_DISABLED: "CUDA_ERROR_JIT_COMPILATION_DISABLED",
        LAUNCH_TIMEOUT: "CUDA_ERROR_LAUNCH_TIMEOUT",
        PROCESSORS: "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
        L2_BYTES: "CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE",
        CAPABILITY_MAJOR: "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
        CAPABILITY_MINOR: "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
        MAX_SHARED_BYTES: "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
        MAX_DYNAMIC_SHARED_BYTES: "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
        ERROR_LOG: "CU_JIT_ERROR_LOG_BUFFER",
        ERROR_LOG_BYTES: "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES",
        DEVICE_MEMORY: "CU_MEMORYTYPE_DEVICE",
        PROGRAMMATIC_LAUNCH: "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION",
        PROGRAMMATIC_PORT: "CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC",
        PROGRAMMATIC_EDGE: "CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC",
        MAP_OF_UINT16: "CU_TENSOR_MAP_DATA_TYPE_UINT16",
        NO_INTERLEAVE: "CU_TENSOR_MAP_INTERLEAVE_NONE",
        SWIZZLE_128B: "CU_TENSOR_MAP_SWIZZLE_128B",
        PROMOTE_128B: "CU_TENSOR_MAP_L2_PROMOTION_L2_128B",
        FILL_WITH_ZEROS: "CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE",
        NO_TIMING: "CU_EVENT_DISABLE_TIMING",
        NON_BLOCKING: "CU_STREAM_NON_BLOCKING",
        NOT_CAPTURING: "CU_STREAM_CAPTURE_STATUS_NONE",
        RELAXED_CAPTURE: "CU_STREAM_CAPTURE_MODE_RELAXED",
        NO_DESTRUCTOR_SYNC: "CU_USER_OBJECT_NO_DESTRUCTOR_SYNC",
        MOVE_TO_GRAPH: "CU_GRAPH_USER_OBJECT_MOVE",
        PARAM_BUFFER_POINTER: "CU_LAUNCH_PARAM_BUFFER_POINTER",
        PARAM_BUFFER_SIZE: "CU_LAUNCH_PARAM_BUFFER_SIZE",
        PARAM_END: "CU_LAUNCH_PARAM_END",
    });
    structure!(claims, EncodedMap is "CUtensorMap" {});
    structure!(claims, KernelNode is "CUDA_KERNEL_NODE_PARAMS_v1" {
        function: "func",
        grid_x: "gridDimX",
        grid_y: "gridDimY",
        grid_z: "gridDimZ",
        block_x: "blockDimX",
        block_y: "blockDimY",
        block_z: "blockDimZ",
        shared_bytes: "sharedMemBytes",
        arguments: "kernelParams",
        extra: "extra",
    });
    structure!(claims, LaunchAttribute is "CUlaunchAttribute" {
        id: "id",
        value: "value.programmaticStreamSerializationAllowed",
    });
    structure!(claims, LaunchConfig is "CUlaunchConfig" {
        grid_x: "gridDimX",
        grid_y: "gridDimY",
        grid_z: "gridDimZ",
        block_x: "blockDimX",
        block_y: "blockDimY",
        block_z: "blockDimZ",
        shared_bytes: "sharedMemBytes",
        stream: "hStream",
        attributes: "attrs",
        attribute_count: "numAttrs",
    });
    structure!(claims, Edge is "CUgraphEdgeData" { from_port: "from_port", kind: "type", });
    structure!(claims, BoxCopy is "CUDA_MEMCPY3D" {
        from.memory_type: "srcMemoryType",
        from.device: "srcDevice",
        to.memory_type: "dstMemoryType",
        to.device: "dstDevice",
        width: "WidthInBytes",
        height: "Height",
        depth: "Depth",
    });
    claims.assert_true(Vendor::Cuda, "cuda.h");
}
