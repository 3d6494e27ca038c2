// A stand-in for libcuda, which must agree with NVIDIA's cuda.h. Macros choose the GPU and the faults.

#include <cuda.h>
#include <unistd.h>

typedef CUresult Status;
typedef CUdeviceptr Address;
typedef CUstreamCaptureStatus CaptureStatus;
typedef CUstreamCaptureMode CaptureMode;
typedef cuuint64_t CaptureId;
#define FUNCTION CUfunc_st
#define MODULE CUmod_st
#define STREAM CUstream_st
#define EVENT CUevent_st
#define NODE CUgraphNode_st
#define GRAPH CUgraph_st
#define INSTANCE CUgraphExec_st
#define USER_OBJECT CUuserObject_st
#define NO_DESTRUCTOR_SYNC CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
#define MOVE_TO_GRAPH CU_GRAPH_USER_OBJECT_MOVE
#define PARAM(name) CU_LAUNCH_PARAM_##name
#define PER_THREAD_STREAM CU_STREAM_PER_THREAD
#define NON_BLOCKING CU_STREAM_NON_BLOCKING
#define NO_TIMING CU_EVENT_DISABLE_TIMING
#define CAPTURING CU_STREAM_CAPTURE_STATUS_ACTIVE
#define NOT_CAPTURING CU_STREAM_CAPTURE_STATUS_NONE
#define RELAXED_MODE CU_STREAM_CAPTURE_MODE_RELAXED
#include "mock_gpu.h"
#include "mock_graph.h"

#ifndef CAPABILITY
#define CAPABILITY 86
#endif
#ifndef SHARED_KIB
#define SHARED_KIB 99
#endif
#ifndef RETAIN_RESULT
#define RETAIN_RESULT 0
#endif
#ifndef DRIVER_VERSION
#define DRIVER_VERSION CUDA_VERSION
#endif

enum { MAX_SHARED = SHARED_KIB * 1024, L2_BYTES = 1 << 20 };

static __thread int pushed;
static int initialized;
static _Atomic int retained;
#define CONTEXT (CUcontext)&retained

static int is_current(void) { return pushed == 1 && retained > 0; }
__attribute__((destructor)) static void report_context(void) {
    // A thread that frees a program may be about to let go of the context.
    for (int tries = 0; retained && tries < 5000; tries++) usleep(1000);
    REQUIRE(!retained);
}

Status cuInit(unsigned flags) { REQUIRE(flags == 0); initialized = !INIT_RESULT; return INIT_RESULT; }
Status cuDriverGetVersion(int *version) { return *version = DRIVER_VERSION, 0; }
// NVRTC opens the driver too, and calls this without looking whether it is there.
Status cuGetExportTable(const void **table, const CUuuid *id) { return *table = NULL, CUDA_ERROR_NOT_SUPPORTED; }
Status cuDeviceGetCount(int *count) { REQUIRE(initialized); return *count = 1, 0; }
Status cuDeviceGet(CUdevice *device, int ordinal) { REQUIRE(ordinal == 0); return *device = 7, 0; }
Status cuDeviceGetName(char *name, int length, CUdevice device) {
    REQUIRE(device == 7);
    return snprintf(name, length, "Mock GPU"), 0;
}
Status cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    REQUIRE(device == 7);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = CAPABILITY / 10, 0;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = CAPABILITY % 10, 0;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return *value = MAX_SHARED, 0;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = 3, 0;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return *value = L2_BYTES, 0;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
}
Status cuGetErrorName(Status error, const char **name) { return *name = error_name(error), 0; }
Status cuGetErrorString(Status error, const char **words) { return *words = error ? "failed" : "", 0; }

Status cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    UNSAFE_IN_CAPTURE;
    REQUIRE(device == 7);
    if (RETAIN_RESULT) return RETAIN_RESULT;
    return retained++, *context = CONTEXT, 0;
}
Status cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    UNSAFE_IN_CAPTURE;
    REQUIRE(device == 7);
    return retained--, 0;
}
Status cuCtxPushCurrent_v2(CUcontext context) { REQUIRE(context == CONTEXT); return pushed++, 0; }
Status cuCtxPopCurrent_v2(CUcontext *context) { IN_CONTEXT; return pushed--, *context = CONTEXT, 0; }

// Machine code must be for this very GPU. From version 8 of the ABI, its number is a byte higher.
static int fits(const Elf64_Ehdr *cubin) {
    int shift = cubin->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
    return cubin->e_machine == EM_CUDA && (cubin->e_flags >> shift & 0xff) == CAPABILITY;
}
Status cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
    REQUIRE(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    if (LOAD_RESULT) return LOAD_RESULT;
    if (is_elf(image) && !fits(image)) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (!is_elf(image) && !strstr(image, ".version")) {
        snprintf(values[0], (uintptr_t)values[1], "ptxas line 1: cannot parse '%s'\n", (char *)image);
        return CUDA_ERROR_INVALID_PTX;
    }
    return create_module(module, image, 48 * 1024);
}
Status cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    IN_CONTEXT;
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    return value > MAX_SHARED ? CUDA_ERROR_INVALID_VALUE : (function->shared_limit = value, 0);
}

#if CAPABILITY >= 90
Status cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                              const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                              const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    IN_CONTEXT;
    REQUIRE((uintptr_t)map % _Alignof(CUtensorMap) == 0 && type == CU_TENSOR_MAP_DATA_TYPE_UINT16 && rank == 3);
    REQUIRE(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE && swizzle == CU_TENSOR_MAP_SWIZZLE_128B);
    REQUIRE(promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B && fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    REQUIRE(sizes[0] == 8 && strides[0] == 16 && box[0] == 64 && steps[2] == 1);
    REQUIRE(is_on_device(address, 16));
    return map->opaque[0] = map->opaque[15] = (uintptr_t)address, 0;
}

Status cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **parameters, void **extra) {
    REQUIRE(c->numAttrs == 1 && c->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    REQUIRE(c->attrs->value.programmaticStreamSerializationAllowed == 1);
    mock_counts.early_launches++;
    return launch(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ,
                  c->sharedMemBytes, c->hStream, parameters, extra);
}
Status cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                 const CUgraphEdgeData *edge, size_t count) {
    IN_CONTEXT;
    CUgraphEdgeData wanted = {CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    REQUIRE(count == 1 && !memcmp(edge, &wanted, sizeof wanted));
    REQUIRE((*from)->function && (*to)->function && (*to)->after == -1);
    mock_counts.early_edges++;
    return (*to)->after = *from - graph->nodes, 0;
}
#endif

static Launch as_launch(const CUDA_KERNEL_NODE_PARAMS_v1 *k) {
    Size3 grid = {k->gridDimX, k->gridDimY, k->gridDimZ}, block = {k->blockDimX, k->blockDimY, k->blockDimZ};
    return (Launch){k->func, grid, block, k->sharedMemBytes, k->kernelParams, k->extra};
}
Status cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                            const CUDA_KERNEL_NODE_PARAMS_v1 *kernel) {
    return add_launch(node, graph, after, count, as_launch(kernel));
}
Status cuGraphExecKernelNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                      const CUDA_KERNEL_NODE_PARAMS_v1 *kernel) {
    IN_CONTEXT;
    mock_counts.updates++;
    // The node is named by the graph that the instance was made from, which must still have it.
    Graph *graph = instance->graph;
    REQUIRE(graph && node >= graph->nodes && node < graph->nodes + instance->count && node->function);
    REQUIRE(kernel->func == node->function);
    if (UPDATE_RESULT) return UPDATE_RESULT;
    return describe_launch(&instance->nodes[node - graph->nodes].work, as_launch(kernel));
}
Status cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                            const CUDA_MEMCPY3D *c, CUcontext context) {
    REQUIRE(context == CONTEXT && c->Height == 1 && c->Depth == 1);
    REQUIRE(c->srcMemoryType == CU_MEMORYTYPE_DEVICE && c->dstMemoryType == CU_MEMORYTYPE_DEVICE);
    REQUIRE(!c->srcY && !c->srcZ && !c->srcLOD && !c->srcPitch && !c->reserved0);
    REQUIRE(!c->dstY && !c->dstZ && !c->dstLOD && !c->dstPitch && !c->reserved1);
    char *to = (char *)c->dstDevice + c->dstXInBytes, *from = (char *)c->srcDevice + c->srcXInBytes;
    return add_node(node, graph, after, count, describe_copy(to, from, c->WidthInBytes), NULL);
}

EXPORT(create_graph, cuGraphCreate);
#ifndef NO_GRAPHS
EXPORT(instantiate, cuGraphInstantiateWithFlags);
#endif
EXPORT(launch_graph, cuGraphLaunch);
EXPORT(destroy_instance, cuGraphExecDestroy);
EXPORT(destroy_graph, cuGraphDestroy);
EXPORT(create_stream, cuStreamCreate);
EXPORT(synchronize, cuStreamSynchronize);
EXPORT(synchronize_device, cuCtxSynchronize);
EXPORT(wait_event, cuStreamWaitEvent);
EXPORT(capture_status, cuStreamIsCapturing);
EXPORT(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
EXPORT(begin_capture, cuStreamBeginCapture_v2);
EXPORT(capture_info, cuStreamGetCaptureInfo_v2);
EXPORT(create_user_object, cuUserObjectCreate);
EXPORT(retain_user_object, cuGraphRetainUserObject);
EXPORT(end_capture, cuStreamEndCapture);
EXPORT(destroy_stream, cuStreamDestroy_v2);
EXPORT(find_function, cuModuleGetFunction);
EXPORT(unload_module, cuModuleUnload);
EXPORT(launch, cuLaunchKernel);
EXPORT(allocate, cuMemAlloc_v2);
EXPORT(release, cuMemFree_v2);
EXPORT(allocate_pinned, cuMemHostAlloc);
EXPORT(release_pinned, cuMemFreeHost);
EXPORT(copy_to_device, cuMemcpyHtoDAsync_v2);
EXPORT(copy_to_host, cuMemcpyDtoHAsync_v2);
EXPORT(copy_on_device, cuMemcpyDtoDAsync_v2);
EXPORT(create_event, cuEventCreate);
EXPORT(record_event, cuEventRecord);
EXPORT(synchronize_event, cuEventSynchronize);
EXPORT(elapsed_time, cuEventElapsedTime);
#ifndef OLD_DRIVER
EXPORT(destroy_event, cuEventDestroy_v2);
#endif
