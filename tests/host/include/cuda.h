// Stands in for the driver's function that encodes tensor maps, with the limits that its manual gives.
#pragma once

#include "cuda_runtime.h"

#define CUDART_VERSION 13000

using cuuint32_t = unsigned;
using cuuint64_t = unsigned long;
using CUtensorMap = sim::Matrices;

enum CUresult { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE };
enum { cudaEnableDefault };
enum Choice {
  CU_TENSOR_MAP_DATA_TYPE_UINT16,
  CU_TENSOR_MAP_INTERLEAVE_NONE,
  CU_TENSOR_MAP_SWIZZLE_128B,
  CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
};

inline CUresult cuTensorMapEncodeTiled(CUtensorMap* map, Choice, cuuint32_t rank, void* start,
                                       const cuuint64_t* sizes, const cuuint64_t* strides,
                                       const cuuint32_t* box, const cuuint32_t*, Choice, Choice,
                                       Choice, Choice) {
  const bool is_aligned = size_t(map) % 64 == 0 && (size_t(start) | strides[0] | strides[1]) % 16 == 0;
  const bool has_sizes = rank == 3 && sizes[0] && sizes[1] && sizes[2] && box[0] == 64 && box[1] <= 256;
  if (!is_aligned || !has_sizes || !stand_in::is_on_device(start)) return CUDA_ERROR_INVALID_VALUE;
  *map = {(const char*)start, box[1], {sizes[0], sizes[1], sizes[2]}, {strides[0], strides[1]}};
  return CUDA_SUCCESS;
}

inline cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, int,
                                                    void*) {
  *function = strcmp(name, "cuTensorMapEncodeTiled") == 0 ? (void*)cuTensorMapEncodeTiled : nullptr;
  return cudaSuccess;
}
