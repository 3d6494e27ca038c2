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
