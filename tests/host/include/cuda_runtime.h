// Stands in for CUDA's runtime, on the CPU.
#pragma once

#include "cuda_device.h"

#define API(name) cuda##name
#define SHARED_BYTES_UNASKED (48 << 10)
#include "stand_in.h"

enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };

template <typename Function>
cudaError_t cudaFuncSetAttribute(Function* function, cudaFuncAttribute, int bytes) {
  stand_in::kernel_at((const void*)function).most_shared_bytes = bytes;
  return cudaSuccess;
}

enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };

inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }

// So few that a persistent workgroup has several turns.
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  return *value = 3, cudaSuccess;
}
