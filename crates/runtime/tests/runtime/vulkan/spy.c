// Stands in for the Vulkan loader, passes every call on to it, and counts some of them.

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef void *P;
typedef uint32_t U;

enum { RECORDINGS, BARRIERS, DISPATCHES, PIPELINES_BUILT, PIPELINES, POOLS, ALLOCATIONS, COUNTS };
_Atomic int64_t spy_counts[COUNTS];

#define SPY(result, name, count, parameters, arguments) \
  static result(*real_##name) parameters;               \
  static result name parameters {                       \
    count;                                              \
    return real_##name arguments;                       \
  }
#define MAKE(name, count) SPY(int, name, spy_counts[count]++, (P a, P b, P c, P d), (a, b, c, d))
#define DESTROY(name, count) SPY(void, name, spy_counts[count] -= !!b, (P a, P b, P c), (a, b, c))

MAKE(vkAllocateMemory, ALLOCATIONS)
DESTROY(vkFreeMemory, ALLOCATIONS)
MAKE(vkCreateCommandPool, POOLS)
DESTROY(vkDestroyCommandPool, POOLS)
DESTROY(vkDestroyPipeline, PIPELINES)
SPY(int, vkCreateComputePipelines, (spy_counts[PIPELINES_BUILT]++, spy_counts[PIPELINES]++),
    (P a, P b, U c, P d, P e, P f), (a, b, c, d, e, f))
SPY(int, vkBeginCommandBuffer, spy_counts[RECORDINGS]++, (P a, P b), (a, b))
SPY(void, vkCmdDispatch, spy_counts[DISPATCHES]++, (P a, U x, U y, U z), (a, x, y, z))

// A barrier for the host ends every recording, and is not counted.
enum { HOST_STAGE = 0x4000 };
SPY(void, vkCmdPipelineBarrier,
    if (!(c & HOST_STAGE)) {
      if (getenv("SPY_DROP_BARRIERS")) return;
      spy_counts[BARRIERS]++;
    },
    (P a, U b, U c, U d, U e, P f, U g, P h, U i, P j), (a, b, c, d, e, f, g, h, i, j))

// shaderInt64 is the 41st member of VkPhysicalDeviceFeatures, which follows a 16-byte header.
static void (*real_vkGetPhysicalDeviceFeatures2)(P, U *);
static void vkGetPhysicalDeviceFeatures2(P device, U *features) {
  real_vkGetPhysicalDeviceFeatures2(device, features);
  if (getenv("SPY_HIDE_INT64")) features[4 + 40] = 0;
}

// A variable SPY_name sets the word at this byte of VkPhysicalDeviceProperties.
enum { LIMITS = 296 };
static const struct {
  const char *variable;
  int offset;
} PROPERTIES[] = {
    {"SPY_apiVersion", 0},
    {"SPY_maxPerStageDescriptorStorageBuffers", LIMITS + 76},
    {"SPY_maxComputeSharedMemorySize", LIMITS + 216},
    {"SPY_maxComputeWorkGroupInvocations", LIMITS + 232},
    {"SPY_maxComputeWorkGroupSize", LIMITS + 236},
};
static void (*real_vkGetPhysicalDeviceProperties)(P, U *);
static void vkGetPhysicalDeviceProperties(P device, U *properties) {
  real_vkGetPhysicalDeviceProperties(device, properties);
  for (size_t i = 0; i < sizeof PROPERTIES / sizeof *PROPERTIES; i++) {
    const char *value = getenv(PROPERTIES[i].variable);
    if (value) properties[PROPERTIES[i].offset / 4] = (U)atol(value);
  }
}

#define SWAP(function) \
  if (found && !strcmp(name, #function)) return real_##function = found, (P)function;

static P (*real_vkGetDeviceProcAddr)(P, const char *);
static P vkGetDeviceProcAddr(P device, const char *name) {
  P found = real_vkGetDeviceProcAddr(device, name);
  SWAP(vkAllocateMemory) SWAP(vkFreeMemory) SWAP(vkCreateCommandPool) SWAP(vkDestroyCommandPool)
  SWAP(vkCreateComputePipelines) SWAP(vkDestroyPipeline) SWAP(vkBeginCommandBuffer)
  SWAP(vkCmdDispatch) SWAP(vkCmdPipelineBarrier)
  return found;
}

P vkGetInstanceProcAddr(P instance, const char *name) {
  static P (*real)(P, const char *);
  if (!real) real = dlsym(dlopen(LOADER, RTLD_NOW | RTLD_DEEPBIND), "vkGetInstanceProcAddr");
  P found = real(instance, name);
  SWAP(vkGetDeviceProcAddr) SWAP(vkGetPhysicalDeviceFeatures2) SWAP(vkGetPhysicalDeviceProperties)
  return found;
}
