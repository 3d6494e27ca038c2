// A stand-in for libcuda. Macros choose the GPU and the faults.

#define PARAM_END NULL
#include "mock_gpu.h"
#include "mock_graph.h"

#ifndef CAPABILITY
#define CAPABILITY 86
#endif

enum { INVALID_PTX = 218, MAX_SHARED = 99 * 1024 };

static __thread int pushed;
static int initialized, retained;

static int is_current(void) { return pushed == 1 && retained > 0; }
__attribute__((destructor)) static void report_context(void) { REQUIRE(!retained); }

int cuInit(unsigned flags) { REQUIRE(flags == 0); initialized = !INIT_RESULT; return INIT_RESULT; }
int cuDeviceGetCount(int *count) { REQUIRE(initialized); return *count = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { REQUIRE(ordinal == 0); return *device = 7, 0; }
int cuDeviceGetName(char *name, int length, int device) {
    REQUIRE(device == 7);
    return snprintf(name, length, "Mock GPU"), 0;
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    REQUIRE(device == 7 && (attribute == 75 || attribute == 76 || attribute == 97));
    *value = attribute == 75 ? CAPABILITY / 10 : attribute == 76 ? CAPABILITY % 10 : MAX_SHARED;
    return 0;
}
int cuGetErrorName(int error, const char **name) { return *name = error_name(error), 0; }
int cuGetErrorString(int error, const char **words) { return *words = error ? "failed" : "", 0; }

int cuDevicePrimaryCtxRetain(void **context, int device) {
    REQUIRE(device == 7);
    return retained++, *context = &retained, 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { REQUIRE(device == 7); return retained--, 0; }
int cuCtxPushCurrent_v2(void *context) { REQUIRE(context == &retained); return pushed++, 0; }
int cuCtxPopCurrent_v2(void **context) { IN_CONTEXT; return pushed--, *context = &retained, 0; }

// Machine code must be for this very GPU. From version 8 of the ABI, its number is a byte higher.
static int fits(const Elf64_Ehdr *cubin) {
    int shift = cubin->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
    return cubin->e_machine == EM_CUDA && (cubin->e_flags >> shift & 0xff) == CAPABILITY;
}
int cuModuleLoadDataEx(Module **module, const void *image, unsigned count, int *options, void **values) {
    REQUIRE(count == 2 && options[0] == 5 && options[1] == 6);
    if (LOAD_RESULT) return LOAD_RESULT;
    if (is_elf(image) && !fits(image)) return NO_BINARY;
    if (!is_elf(image) && !strstr(image, ".version")) {
        snprintf(values[0], (uintptr_t)values[1], "ptxas line 1: cannot parse '%s'\n", (char *)image);
        return INVALID_PTX;
    }
    return create_module(module, image, 48 * 1024);
}
int cuFuncSetAttribute(Function *function, int attribute, int value) {
    IN_CONTEXT;
    REQUIRE(attribute == 8);
    return value > MAX_SHARED ? INVALID_VALUE : (function->shared_limit = value, 0);
}

#if CAPABILITY >= 90
int cuTensorMapEncodeTiled(void **map, int type, unsigned rank, void *address, const uint64_t *sizes,
                           const uint64_t *strides, const unsigned *box, const unsigned *steps,
                           int interleave, int swizzle, int promotion, int fill) {
    IN_CONTEXT;
    REQUIRE((uintptr_t)map % 64 == 0 && type == 1 && rank == 3 && !interleave && swizzle == 3 && !fill);
    REQUIRE(sizes[0] == 8 && strides[0] == 16 && box[0] == 64 && steps[2] == 1 && promotion <= 3);
    REQUIRE(is_on_device(address, 16));
    return map[0] = map[15] = address, 0;
}
#endif

// CUDA_KERNEL_NODE_PARAMS_v1 has the fields of a `Launch`, in its order.
int cuGraphAddKernelNode(Node **node, Graph *graph, Node **after, size_t count, const Launch *launch) {
    return add_launch(node, graph, after, count, *launch);
}
int cuGraphExecKernelNodeSetParams(Instance *instance, Node *node, const Launch *launch) {
    IN_CONTEXT;
    mock_counts.updates++;
    // The node is named by the graph that the instance was made from, which must still have it.
    Graph *graph = instance->graph;
    REQUIRE(graph && node >= graph->nodes && node < graph->nodes + instance->count && node->function);
    REQUIRE(launch->function == node->function);
    return UPDATE_RESULT ? UPDATE_RESULT : describe_launch(&instance->nodes[node - graph->nodes].work, *launch);
}

// CUDA_MEMCPY3D_v2, which has one `Side` for the source and one for the destination.
typedef struct { size_t x, y, z, lod; int type; void *host, *device, *array, *reserved; size_t pitch, height; } Side;
typedef struct { Side from, to; size_t width, height, depth; } Copy3D;

static void *start_of_row(Side side, size_t width) {
    REQUIRE(side.type == 2 && !side.y && !side.z && !side.lod && !side.reserved);
    REQUIRE(!side.pitch || side.pitch >= side.x + width);
    return (char *)side.device + side.x;
}
int cuGraphAddMemcpyNode(Node **node, Graph *graph, Node **after, size_t count, const Copy3D *copy,
                         void *context) {
    REQUIRE(context == &retained && copy->height == 1 && copy->depth == 1);
    void *to = start_of_row(copy->to, copy->width), *from = start_of_row(copy->from, copy->width);
    return add_node(node, graph, after, count, describe_copy(to, from, copy->width), NULL);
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
EXPORT(begin_capture, cuStreamBeginCapture_v2);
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
EXPORT(elapsed_time, cuEventElapsedTime);
#ifndef OLD_DRIVER
EXPORT(destroy, cuEventDestroy_v2);
#endif
