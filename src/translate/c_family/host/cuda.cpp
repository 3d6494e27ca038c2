// The host side of "@ENTRY@": see model.h. Compiled by tosac. This is the only file to compile.

#include "model.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <string>

// The kernels stay private, so that two models can be in one program.
#define KERNEL static __global__
#include "@KERNELS@"

#define TRY(...) \
  if (const @API@Error_t error = __VA_ARGS__; error != @API@Success) return error

struct @NAME@_model {
  void* buffers[@BUFFER_COUNT@];  // the weights, then the variables
  void* workspace;
  size_t workspace_bytes;
  unsigned processors;
  long long flag;  // the last condition that was read
  const char* failure;
};

@COMMON@
//? at
static void* at(const void* buffer, size_t offset) { return (char*)buffer + offset; }

//? launch
template <typename... Arguments>
static @API@Error_t launch(void (*kernel)(Arguments...), unsigned groups, unsigned threads,
                          size_t shared_bytes, @API@Stream_t stream, Arguments... arguments) {
  if (groups == 0) return @API@Success;
  void* pointers[] = {&arguments...};
  return @API@LaunchKernel((const void*)kernel, dim3(groups), dim3(threads), pointers,
                           shared_bytes, stream);
}

//? cuuint64_t
#include <cuda.h>

//? TensorMapAt
// Matrices of 16-bit floats, from the contiguous axis outwards, and the lines of a panel.
struct TensorMapAt {
  const void* start;
  cuuint64_t sizes[3], stride_bytes[2];
  cuuint32_t lines;
};

//? encode_map
// The runtime finds the driver's function, so that there is no other library to link.
static cudaError_t encode_map(TensorMap* map, const TensorMapAt& at) {
  const char* const name = "cuTensorMapEncodeTiled";
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  TRY(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr));
#else
  TRY(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, nullptr));
#endif
  if (!function) return cudaErrorInvalidValue;
  const cuuint32_t box[] = {64, at.lines, 1}, steps[] = {1, 1, 1};
  const CUresult result = ((decltype(cuTensorMapEncodeTiled)*)function)(
      (CUtensorMap*)map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, (void*)at.start, at.sizes,
      at.stride_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

//? count_processors
static cudaError_t count_processors(unsigned* processors) {
  int device = 0;
  TRY(cudaGetDevice(&device));
  return cudaDeviceGetAttribute((int*)processors, cudaDevAttrMultiProcessorCount, device);
}

//? copy_bytes
static @API@Error_t copy_bytes(void* to, const void* from, size_t bytes, @API@Stream_t stream) {
  if (bytes == 0 || to == from) return @API@Success;
  return @API@MemcpyAsync(to, from, bytes, @API@MemcpyDeviceToDevice, stream);
}

//? fetch
// Waits for an integer in device memory.
template <typename T>
static @API@Error_t fetch(const void* from, long long* to, @API@Stream_t stream) {
  T value = 0;
  TRY(@API@MemcpyAsync(&value, from, sizeof value, @API@MemcpyDeviceToHost, stream));
  TRY(@API@StreamSynchronize(stream));
  *to = value;
  return @API@Success;
}

//? read_failure
// `variable` holds the number, from 1, of the first assertion that failed.
static @API@Error_t read_failure(@NAME@_model* model, void* variable, const char* const* messages,
                                @API@Stream_t stream) {
  @API@StreamCaptureStatus capture = @API@StreamCaptureStatusNone;
  TRY(@API@StreamIsCapturing(stream, &capture));
  if (capture != @API@StreamCaptureStatusNone) return @API@Success;
  TRY(fetch<int32_t>(variable, &model->flag, stream));
  if (model->flag == 0) return @API@Success;
  model->failure = messages[model->flag - 1];
  TRY(@API@MemsetAsync(variable, 0, sizeof(int32_t), stream));
  TRY(@API@StreamSynchronize(stream));
  return @API@ErrorAssert;
}

//? zeros
static @API@Error_t zeros(size_t bytes, void** buffer) {
  if (bytes == 0) return @API@Success;
  TRY(@API@Malloc(buffer, bytes));
  return @API@Memset(*buffer, 0, bytes);
}

//? upload
static @API@Error_t upload(FILE* file, const char* name, size_t bytes, void** buffer) {
  if (!seek_weight(file, name, bytes)) return @API@ErrorInvalidValue;
  std::string data(bytes, 0);
  if (fread(&data[0], 1, bytes, file) != bytes) return @API@ErrorInvalidValue;
  TRY(@API@Malloc(buffer, bytes));
  return @API@Memcpy(*buffer, data.data(), bytes, @API@MemcpyHostToDevice);
}

static @API@Error_t fill([[maybe_unused]] FILE* file, [[maybe_unused]] @NAME@_model* model) {
@LOAD@  // A copy or a fill may return before it is done, and calls run on other streams.
  return @API@DeviceSynchronize();
}

@API@Error_t @NAME@_load(const char* weights_file, @NAME@_model** model) {
  *model = nullptr;
  FILE* const file = fopen(weights_file, "rb");
  if (!file) return @API@ErrorInvalidValue;
  @NAME@_model* const loaded = new @NAME@_model{};
  const @API@Error_t result = fill(file, loaded);
  fclose(file);
  if (result == @API@Success) {
    *model = loaded;
  } else {
    @NAME@_free(loaded);
  }
  return result;
}

void @NAME@_free(@NAME@_model* model) {
  if (!model) return;
  for (void* buffer : model->buffers) (void)@API@Free(buffer);
  (void)@API@Free(model->workspace);
  delete model;
}

const char* @NAME@_failure(const @NAME@_model* model) { return model->failure; }
@EACH_ENTRY@

@API@Error_t @CALL@_run(
    @NAME@_model* model,@TENSORS@@DIMENSIONS@
    [[maybe_unused]] @API@Stream_t stream) {
  if (@CALL@_check(@DIMENSION_NAMES@)) return @API@ErrorInvalidValue;
  const void* const pointers[] = {@ADDRESSES@model->workspace};
  for (const void* pointer : pointers) {
    if (uintptr_t(pointer) % 16 != 0) return @API@ErrorInvalidValue;
  }
  size_t workspace_bytes = size_t(@WORKSPACE_BYTES@);
  if (model->workspace_bytes < workspace_bytes) {
    TRY(@API@Free(model->workspace));
    model->workspace = nullptr;
    model->workspace_bytes = 0;
    TRY(@API@Malloc(&model->workspace, workspace_bytes));
    model->workspace_bytes = workspace_bytes;
  }
@RUN@  return @API@Success;
}
@EACH_ENTRY@
