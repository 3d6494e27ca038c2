// A stand-in for libamdhip64. It has two GPUs, and the thread starts on the first, which is not the
// one to use. Macros choose the second and the faults.

#define PARAM_END (void *)3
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

int hipInit(unsigned flags) { REQUIRE(flags == 0); initialized = !INIT_RESULT; return INIT_RESULT; }
int hipGetDeviceCount(int *count) { REQUIRE(initialized); return *count = 2, 0; }
// The runtime asks before each call, and must have put the thread back after the last.
int hipGetDevice(int *device) { REQUIRE(current == 0); return *device = current, 0; }
int hipSetDevice(int device) { REQUIRE(device == 0 || device == 1); return current = device, 0; }
#ifndef OLD_DRIVER
// The size and the offsets are those that a C compiler gives the header's structure.
int hipGetDevicePropertiesR0600(char *properties, int device) {
    memset(properties, 0x55, 1472);
    strcpy(properties, device ? "Mock GPU" : "Other GPU");
    *(size_t *)(properties + 296) = MAX_SHARED;
    strcpy(properties + 1160, device ? ARCH : "gfx1036");
    return 0;
}
#endif
int hipGetLastError(void) { return 0; }
const char *hipGetErrorString(int error) { return error ? "failed" : ""; }

int hipModuleLoadData(Module **module, const Elf64_Ehdr *image) {
    REQUIRE(is_elf(image) && image->e_machine == EM_AMDGPU);
    if (LOAD_RESULT) return LOAD_RESULT;
    if ((image->e_flags & 0xff) != MACHINE) return NO_BINARY;
    return create_module(module, image, MAX_SHARED);
}
// The real library keeps the image's address, not a copy.
int hipModuleUnload(Module *module) { REQUIRE(is_elf(module->image)); return unload_module(module); }

typedef struct { Size3 block; void **extra; Function *function; Size3 grid; void **parameters; unsigned shared; } KernelNode;

int hipGraphAddKernelNode(Node **node, Graph *graph, Node **after, size_t count, const KernelNode *k) {
    Launch launch = {k->function, k->grid, k->block, k->shared, k->parameters, k->extra};
    return add_launch(node, graph, after, count, launch);
}
int hipGraphAddMemcpyNode1D(Node **node, Graph *graph, Node **after, size_t count, void *to, void *from,
                            size_t bytes, int kind) {
    REQUIRE(kind == 3);
    return add_node(node, graph, after, count, describe_copy(to, from, bytes), NULL);
}
// HIP does not promise that a launch in flight survives this.
int hipGraphExecDestroy(Instance *instance) {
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
EXPORT(begin_capture, hipStreamBeginCapture);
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
EXPORT(elapsed_time, hipEventElapsedTime);
EXPORT(destroy, hipEventDestroy);
