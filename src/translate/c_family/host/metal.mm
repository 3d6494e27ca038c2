// The host side of "@ENTRY@": see model.h. Compiled by tosac. It needs C++17, and Metal and Foundation.

#import "model.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include <initializer_list>
#include <string>

#if !__has_feature(objc_arc)
  #error "this file needs automatic reference counting: compile it with -fobjc-arc"
#endif

#define TRY(...) \
  if (NSError* const failure = __VA_ARGS__) return failure

namespace {

struct Place {
  id<MTLBuffer> buffer;
  NSUInteger offset;
};

// The command buffer that a call has come to, and its open encoder.
struct Stream {
  id<MTLCommandBuffer> commands;
  id<MTLComputeCommandEncoder> encoder;
  id<MTLBuffer> spare;

  void end_encoder() {
    [encoder endEncoding];
    encoder = nil;
  }
};

}  // namespace

struct @NAME@_model {
  id<MTLDevice> device;
  id<MTLComputePipelineState> pipelines[@KERNEL_COUNT@];
  id<MTLComputePipelineState> copier;
  Place buffers[@BUFFER_COUNT@];  // the weights, then the variables
  Place workspace;
  id<MTLBuffer> spare;  // takes what the host reads, and stands in for empty tensors
  long long flag;  // the last condition that was read
};

@COMMON@
static NSString* text(const std::string& words) {
  return [NSString stringWithUTF8String:words.c_str()] ?: [NSString stringWithUTF8String:"?"];
}

static NSError* refusal(const std::string& why) {
  NSDictionary* const details = [NSDictionary dictionaryWithObject:text(why)
                                                            forKey:NSLocalizedDescriptionKey];
  return [NSError errorWithDomain:text("tosac") code:1 userInfo:details];
}

static NSError* allocate(id<MTLDevice> device, size_t bytes, MTLResourceOptions options, Place* to) {
  to->buffer = [device newBufferWithLength:bytes ? bytes : 16 options:options];
  return to->buffer ? nil : refusal("there is no memory for " + std::to_string(bytes) + " bytes");
}

//? at
static Place at(Place place, size_t offset) { return {place.buffer, place.offset + offset}; }

//? launch
// An encoder runs its dispatches in order, and Metal tracks what buffers they use.
static NSError* launch(id<MTLComputePipelineState> kernel, unsigned groups, unsigned threads,
                       size_t shared_bytes, Stream& stream, std::initializer_list<Place> places,
                       std::initializer_list<int> sizes) {
  if (groups == 0) return nil;
  if (!stream.encoder) stream.encoder = [stream.commands computeCommandEncoder];
  if (!stream.encoder) return refusal("the command buffer takes no encoder");
  [stream.encoder setComputePipelineState:kernel];
  NSUInteger slot = 0;
  for (const Place& place : places) {
    const bool is_empty = place.offset >= [place.buffer length];
    [stream.encoder setBuffer:is_empty ? stream.spare : place.buffer
                       offset:is_empty ? 0 : place.offset
                      atIndex:slot++];
  }
  if (sizes.size() > 0) {
    [stream.encoder setBytes:sizes.begin() length:sizes.size() * sizeof(int) atIndex:slot];
  }
  if (shared_bytes > 0) [stream.encoder setThreadgroupMemoryLength:shared_bytes atIndex:0];
  [stream.encoder dispatchThreadgroups:MTLSizeMake(groups, 1, 1)
                 threadsPerThreadgroup:MTLSizeMake(threads, 1, 1)];
  return nil;
}

//? copy_bytes
// On macOS a blit is only promised to move whole words, so a kernel copies the last bytes.
static NSError* copy_bytes(@NAME@_model* model, Place to, Place from, size_t bytes, Stream& stream) {
  if (to.buffer == from.buffer && to.offset == from.offset) return nil;
  const size_t whole = (to.offset | from.offset) % 4 == 0 ? bytes / 4 * 4 : 0;
  if (whole > 0) {
    stream.end_encoder();
    id<MTLBlitCommandEncoder> const encoder = [stream.commands blitCommandEncoder];
    if (!encoder) return refusal("the command buffer takes no encoder");
    [encoder copyFromBuffer:from.buffer
               sourceOffset:from.offset
                   toBuffer:to.buffer
          destinationOffset:to.offset
                       size:whole];
    [encoder endEncoding];
  }
  const unsigned rest = unsigned(bytes - whole);
  return launch(model->copier, (rest + 31) / 32, 32, 0, stream, {at(to, whole), at(from, whole)},
                {int(rest)});
}

//? fetch
// Waits for an integer in a buffer.
template <typename T>
static NSError* fetch(@NAME@_model* model, Place from, long long* to, Stream& stream) {
  TRY(copy_bytes(model, {model->spare, 0}, from, sizeof(T), stream));
  stream.end_encoder();
  [stream.commands commit];
  [stream.commands waitUntilCompleted];
  TRY([stream.commands error]);
  stream.commands = [[stream.commands commandQueue] commandBuffer];
  *to = *(const T*)[model->spare contents];
  return stream.commands ? nil : refusal("the queue gives no command buffer");
}

//? read_failure
// `variable` holds the number, from 1, of the first assertion that failed.
static NSError* read_failure(@NAME@_model* model, Place variable, const char* const* messages,
                             Stream& stream) {
  TRY(fetch<int32_t>(model, variable, &model->flag, stream));
  if (model->flag == 0) return nil;
  *(int32_t*)[variable.buffer contents] = 0;
  return refusal(messages[model->flag - 1]);
}

//? zeros
// A new buffer has nothing else.
static NSError* zeros(@NAME@_model* model, size_t bytes, Place* to) {
  return allocate(model->device, bytes, MTLResourceStorageModeShared, to);
}

//? upload
static NSError* upload(@NAME@_model* model, FILE* file, const char* name, size_t bytes, Place* to) {
  TRY(allocate(model->device, bytes, MTLResourceStorageModeShared, to));
  const bool is_read =
      seek_weight(file, name, bytes) && fread([to->buffer contents], 1, bytes, file) == bytes;
  return is_read ? nil : refusal(std::string("weights.safetensors has no fitting ") + name);
}

static NSError* prepare(id<MTLLibrary> library, const char* name, unsigned threads,
                        __strong id<MTLComputePipelineState>* pipeline) {
  id<MTLFunction> const function = [library newFunctionWithName:text(name)];
  if (!function) return refusal(std::string("the library has no kernel ") + name);
  NSError* error = nil;
  *pipeline = [[library device] newComputePipelineStateWithFunction:function error:&error];
  if (!*pipeline) return error;
  const bool fits = [*pipeline threadExecutionWidth] == 32 &&
                    [*pipeline maxTotalThreadsPerThreadgroup] >= threads;
  return fits ? nil : refusal(std::string("this GPU has no room for kernel ") + name);
}

static NSError* compile(id<MTLDevice> device, NSString* source, __strong id<MTLLibrary>* library) {
  MTLCompileOptions* const options = [MTLCompileOptions new];
  // Fast math loses NaN and infinities. Its successor, mathMode, needs macOS 15 or iOS 18.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  [options setFastMathEnabled:NO];
#pragma clang diagnostic pop
  NSError* error = nil;
  *library = [device newLibraryWithSource:source options:options error:&error];
  return *library ? nil : error;
}

static const char* const copier_source =
    "kernel void copy(device unsigned char* to [[buffer(0)]],\n"
    "                 device const unsigned char* from [[buffer(1)]],\n"
    "                 constant unsigned& bytes [[buffer(2)]],\n"
    "                 unsigned byte [[thread_position_in_grid]]) {\n"
    "  if (byte < bytes) to[byte] = from[byte];\n"
    "}\n";

static NSError* fill(@NAME@_model* model, const std::string& folder, id<MTLLibrary> library,
                     [[maybe_unused]] FILE* file) {
  if (![model->device supportsFamily:MTLGPUFamilyApple7]) {
    return refusal("these kernels need an Apple GPU from the M1 or the A14 on");
  }
  if (!library) {
    NSError* error = nil;
    NSString* const source = [NSString stringWithContentsOfFile:text(folder + "/@KERNELS@")
                                                       encoding:NSUTF8StringEncoding
                                                          error:&error];
    if (!source) return error;
    TRY(compile(model->device, source, &library));
  }
  id<MTLLibrary> own = nil;
  TRY(compile(model->device, text(copier_source), &own));
  TRY(prepare(own, "copy", 32, &model->copier));
  Place spare = {};
  TRY(allocate(model->device, 16, MTLResourceStorageModeShared, &spare));
  model->spare = spare.buffer;
@LOAD@  return nil;
}

@NAME@_model* @NAME@_load(id<MTLDevice> device, const char* folder, id<MTLLibrary> library,
                          NSError** error) {
  const std::string weights = std::string(folder) + "/weights.safetensors";
  FILE* const file = fopen(weights.c_str(), "rb");
  @NAME@_model* const model = new @NAME@_model{};
  model->device = device;
  NSError* const failure = file ? fill(model, folder, library, file) : refusal("cannot read " + weights);
  if (file) fclose(file);
  if (!failure) return model;
  if (error) *error = failure;
  delete model;
  return nullptr;
}

void @NAME@_free(@NAME@_model* model) { delete model; }

//? check_place
static NSError* check_place(const char* name, Place place, size_t bytes) {
  const size_t length = [place.buffer length];
  if (place.offset % 16 != 0) return refusal(std::string(name) + "'s offset is no multiple of 16");
  if (bytes == 0 || (place.offset <= length && bytes <= length - place.offset)) return nil;
  return refusal(std::string(name) + "'s buffer has no room for " + std::to_string(bytes) + " bytes");
}
@EACH_ENTRY@

static NSError* @CALL@_encode(
    @NAME@_model* model,@PLACES@@DIMENSIONS@
    [[maybe_unused]] Stream& stream) {
  if (const char* const wrong = @CALL@_check(@DIMENSION_NAMES@)) return refusal(wrong);
@PLACE_CHECKS@  const size_t workspace_bytes = size_t(@WORKSPACE_BYTES@);
  if (size_t([model->workspace.buffer length]) < workspace_bytes) {
    model->workspace.buffer = nil;
    TRY(allocate(model->device, workspace_bytes, MTLResourceStorageModePrivate, &model->workspace));
  }
@RUN@  return nil;
}

id<MTLCommandBuffer> @CALL@_run(
    @NAME@_model* model,@TENSORS@@DIMENSIONS@
    id<MTLCommandBuffer> commands,
    NSError** error) {
  Stream stream = {commands, nil, model->spare};
  NSError* const failure = @CALL@_encode(
      model,@ADDRESSES@
      stream);
  stream.end_encoder();
  if (failure && error) *error = failure;
  return failure ? nil : stream.commands;
}
@EACH_ENTRY@
