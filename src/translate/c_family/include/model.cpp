// The host side of "@ENTRY@": see model.h. Compiled by tosac. This is the only file to compile.

#include "model.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
  long long flag;  // the last condition that was read
  const char* failure;
};

//? Size
using Size = __int128;

//? size_min
static Size size_min(Size a, Size b) { return a < b ? a : b; }

//? size_max
static Size size_max(Size a, Size b) { return a < b ? b : a; }

//? size_floordiv
static Size size_floordiv(Size a, Size by) { return by == 0 ? 0 : a / by - (a % by < 0); }

//? size_broadcast
// Negative if they do not broadcast.
static Size size_broadcast(Size a, Size b) { return a == 1 ? b : b == 1 || a == b ? a : -1; }

//? size_exp2
static Size size_exp2(Size a) { return Size(1) << a; }

//? size_log2
static Size size_log2(Size a) { return a < 2 ? 0 : 1 + size_log2(a / 2); }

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
// A safetensors file is the length of a JSON header, the header, and the data that it points into.
static @API@Error_t upload(FILE* file, std::string name, size_t bytes, void** buffer) {
  unsigned long long length = 0, start = 0, end = 0;
  rewind(file);
  if (fread(&length, 8, 1, file) != 1 || length > 100000000) return @API@ErrorInvalidValue;
  std::string text(length, 0);
  if (fread(&text[0], 1, length, file) != length) return @API@ErrorInvalidValue;
  const size_t entry = text.find("\"data_offsets\"", text.find('"' + name + '"'));
  if (entry == std::string::npos ||
      sscanf(&text[entry], "\"data_offsets\":[%llu,%llu]", &start, &end) != 2 ||
      end - start != bytes || fseek(file, long(8 + length + start), SEEK_SET) != 0) {
    return @API@ErrorInvalidValue;
  }
  text.resize(bytes);
  if (fread(&text[0], 1, bytes, file) != bytes) return @API@ErrorInvalidValue;
  TRY(@API@Malloc(buffer, bytes));
  return @API@Memcpy(*buffer, text.data(), bytes, @API@MemcpyHostToDevice);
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

const char* @NAME@_check(@ONLY_DIMENSIONS@) {
@CHECKS@  return nullptr;
}

const char* @NAME@_failure(const @NAME@_model* model) { return model->failure; }

int @NAME@_output_shape(@DIMENSIONS@
    [[maybe_unused]] int output,
    [[maybe_unused]] long long* shape) {
  if (@NAME@_check(@DIMENSION_NAMES@)) return -1;
@SHAPES@  return -1;
}

@API@Error_t @NAME@_run(
    @NAME@_model* model,@TENSORS@@DIMENSIONS@
    [[maybe_unused]] @API@Stream_t stream) {
  if (@NAME@_check(@DIMENSION_NAMES@)) return @API@ErrorInvalidValue;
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
