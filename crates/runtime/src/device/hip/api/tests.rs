use super::*;
use crate::device::gpu::claims::{Claims, Vendor, constants, structure};
use crate::device::gpu::driver::{
    MOVE_TO_GRAPH, NO_DESTRUCTOR_SYNC, NO_TIMING, NON_BLOCKING, NOT_CAPTURING,
    PARAM_BUFFER_POINTER, PARAM_BUFFER_SIZE, RELAXED_CAPTURE,
};

#[test]
fn declarations_are_those_of_hip_runtime_api_h() {
    let claims = Claims::default();
    Api::find(&claims).unwrap();
    constants!(claims, [include_str!("../api.rs"), include_str!("../../gpu/driver.rs")], {
        OUT_OF_MEMORY: "hipErrorOutOfMemory",
        INSUFFICIENT_DRIVER: "hipErrorInsufficientDriver",
        NO_BINARY_FOR_GPU: "hipErrorNoBinaryForGpu",
        ECC_NOT_CORRECTABLE: "hipErrorECCNotCorrectable",
        LAUNCH_TIMEOUT: "hipErrorLaunchTimeOut",
        DEVICE_TO_DEVICE: "hipMemcpyDeviceToDevice",
        NO_TIMING: "hipEventDisableTiming",
        NON_BLOCKING: "hipStreamNonBlocking",
        NOT_CAPTURING: "hipStreamCaptureStatusNone",
        RELAXED_CAPTURE: "hipStreamCaptureModeRelaxed",
        NO_DESTRUCTOR_SYNC: "hipUserObjectNoDestructorSync",
        MOVE_TO_GRAPH: "hipGraphUserObjectMove",
        PARAM_BUFFER_POINTER: "HIP_LAUNCH_PARAM_BUFFER_POINTER",
        PARAM_BUFFER_SIZE: "HIP_LAUNCH_PARAM_BUFFER_SIZE",
        PARAM_END: "HIP_LAUNCH_PARAM_END",
    });
    structure!(claims, Properties is "hipDeviceProp_tR0600" {
        name: "name",
        shared_bytes_per_block: "sharedMemPerBlock",
        arch_name: "gcnArchName",
    });
    structure!(claims, KernelNode is "hipKernelNodeParams" {
        block: "blockDim",
        extra: "extra",
        function: "func",
        grid: "gridDim",
        arguments: "kernelParams",
        shared_bytes: "sharedMemBytes",
    });
    claims.assert_true(Vendor::Hip, "hip/hip_runtime_api.h");
}
