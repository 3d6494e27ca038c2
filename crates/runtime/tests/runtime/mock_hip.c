// A stand-in for libamdhip64, which must agree with AMD's header. It has two GPUs, and the thread
// starts on the first, which is not the one to use. Macros choose the second and the faults.

#include <hip/hip_runtime_api.h>

typedef hipError_t Status;
typedef hipDeviceptr_t Address;
typedef hipStreamCaptureStatus CaptureStatus;
typedef hipStreamCaptureMode CaptureMode;
typedef unsigned long long CaptureId;
#define FUNCTION ihipModuleSymbol_t
#define MODULE ihipModule_t
#define STREAM ihipStream_t
#define EVENT ihipEvent_t
#define NODE hipGraphNode
#define GRAPH ihipGraph
#define INSTANCE hipGraphExec
#define USER_OBJECT hipUserObject
#define NO_DESTRUCTOR_SYNC hipUserObjectNoDestructorSync
#define MOVE_TO_GRAPH hipGraphUserObjectMove
#define PARAM(name) HIP_LAUNCH_PARAM_##name
#define PER_THREAD_STREAM hipStreamPerThread
#define NON_BLOCKING hipStreamNonBlocking
#define NO_TIMING hipEventDisableTiming
#define CAPTURING hipStreamCaptureStatusActive
#define NOT_CAPTURING hipStreamCaptureStatusNone
#define RELAXED_MODE hipStreamCaptureModeRelaxed
#include "mock_gpu.h"
#include "mock_graph.h"

// The name of the architecture, and its number in the flags of a code object.
#ifndef ARCH
#define ARCH "gfx942:sramecc+:xnack-"
#define MACHINE 0x4c
#endif

enum { MAX_SHARED = 64 * 1024 };

static __thread int current;
static int initialized;

static int is_current(void) { return current == 1; }

Status hipInit(unsigned flags) { REQUIRE(flags == 0); initialized = !INIT_RESULT; return INIT_RESULT; }
Status hipGetDeviceCount(int *count) { REQUIRE(initialized); return *count = 2, 0; }
// The runtime asks before each call, and must have put the thread back after the last.
Status hipGetDevice(int *device) { REQUIRE(current == 0); return *device = current, 0; }
Status hipSetDevice(int device) { REQUIRE(device == 0 || device == 1); return current = device, 0; }
#ifndef OLD_DRIVER
Status hipGetDevicePropertiesR0600(hipDeviceProp_t *properties, int device) {
    memset(properties, 0x55, sizeof *properties);
    strcpy(properties->name, device ? "Mock GPU" : "Other GPU");
    properties->sharedMemPerBlock = MAX_SHARED;
    strcpy(properties->gcnArchName, device ? ARCH : "gfx1036");
    return 0;
}
#endif
Status hipGetLastError(void) { return 0; }
const char *hipGetErrorString(Status error) { return error ? "failed" : ""; }

Status hipModuleLoadData(Module **module, const void *code) {
    const Elf64_Ehdr *image = code;
    REQUIRE(is_elf(image) && image->e_machine == EM_AMDGPU);
    if (LOAD_RESULT) return LOAD_RESULT;
    if ((image->e_flags & 0xff) != MACHINE) return hipErrorNoBinaryForGpu;
    return create_module(module, image, MAX_SHARED);
}
// The real library keeps the image's address, not a copy.
Status hipModuleUnload(Module *module) { REQUIRE(is_elf(module->image)); return unload_module(module); }

static Size3 as_size(dim3 size) { return (Size3){size.x, size.y, size.z}; }
Status hipGraphAddKernelNode(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after, size_t count,
                             const hipKernelNodeParams *k) {
    Launch launch = {k->func, as_size(k->gridDim), as_size(k->blockDim), k->sharedMemBytes, k->kernelParams, k->extra};
    return add_launch(node, graph, after, count, launch);
}
Status hipGraphAddMemcpyNode1D(hipGraphNode_t *node, hipGraph_t graph, const hipGraphNode_t *after, size_t count,
                               void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
    REQUIRE(kind == hipMemcpyDeviceToDevice);
    return add_node(node, graph, after, count, describe_copy(to, (void *)from, bytes), NULL);
}
// HIP does not promise that a launch in flight survives this.
Status hipGraphExecDestroy(Instance *instance) {
    REQUIRE(!instance->stream || instance->stream->done >= instance->end);
    return destroy_instance(instance);
}

EXPORT(create_graph, hipGraphCreate);
#ifndef NO_GRAPHS
EXPORT(instantiate, hipGraphInstantiateWithFlags);
#endif
EXPORT(launch_graph, hipGraphLaunch);
EXPORT(destroy_graph, hipGraphDestroy);
EXPORT(error_name, hipGetErrorName);
EXPORT(create_stream, hipStreamCreateWithFlags);
EXPORT(synchronize, hipStreamSynchronize);
EXPORT(synchronize_device, hipDeviceSynchronize);
EXPORT(wait_event, hipStreamWaitEvent);
EXPORT(capture_status, hipStreamIsCapturing);
EXPORT(exchange_capture_mode, hipThreadExchangeStreamCaptureMode);
EXPORT(begin_capture, hipStreamBeginCapture);
EXPORT(capture_info, hipStreamGetCaptureInfo_v2);
EXPORT(create_user_object, hipUserObjectCreate);
EXPORT(retain_user_object, hipGraphRetainUserObject);
EXPORT(end_capture, hipStreamEndCapture);
EXPORT(destroy_stream, hipStreamDestroy);
EXPORT(find_function, hipModuleGetFunction);
EXPORT(launch, hipModuleLaunchKernel);
EXPORT(allocate, hipMalloc);
EXPORT(release, hipFree);
EXPORT(allocate_pinned, hipHostMalloc);
EXPORT(release_pinned, hipHostFree);
EXPORT(copy_to_device, hipMemcpyHtoDAsync);
EXPORT(copy_to_host, hipMemcpyDtoHAsync);
EXPORT(copy_on_device, hipMemcpyDtoDAsync);
EXPORT(create_event, hipEventCreateWithFlags);
EXPORT(record_event, hipEventRecord);
EXPORT(synchronize_event, hipEventSynchronize);
EXPORT(elapsed_time, hipEventElapsedTime);
EXPORT(destroy_event, hipEventDestroy);
