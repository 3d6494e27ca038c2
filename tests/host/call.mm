// As call.cpp, for Metal's host function. Each tensor lies at an offset in its buffer.

#include <tuple>

#include "requests.h"

constexpr size_t offset = 32;

template <size_t... Tensor, size_t... Dimension>
static void answer(MODEL(model)* model, id<MTLDevice> device, id<MTLCommandQueue> queue,
                   std::index_sequence<Tensor...>, std::index_sequence<Dimension...>) {
  [[maybe_unused]] const long long dimensions[] = {((void)Dimension, read_number())..., 0};
  id<MTLBuffer> tensors[INPUTS + OUTPUTS];
  const auto make = [&](int i, size_t bytes) -> char* {
    if (bytes == 0) return nullptr;
    tensors[i] = [device newBufferWithLength:offset + bytes options:MTLResourceStorageModeShared];
    return (char*)[tensors[i] contents] + offset;
  };
  for (int i = 0; i < INPUTS; ++i) {
    const size_t bytes = read_number();
    require(!bytes || fread(make(i, bytes), 1, bytes, stdin) == bytes, "the request is cut short");
  }
  const char* const wrong = MODEL(check)(dimensions[Dimension]...);
  require(!wrong, wrong);

  long long headers[OUTPUTS][16], bytes[OUTPUTS], all_bytes = 0;
  const char* results[OUTPUTS];
  for (int i = 0; i < OUTPUTS; ++i) {
    headers[i][0] = MODEL(output_shape)(dimensions[Dimension]..., i, &headers[i][1]);
    bytes[i] = read_number();
    for (int axis = 1; axis <= headers[i][0]; ++axis) bytes[i] *= headers[i][axis];
    results[i] = make(INPUTS + i, bytes[i]);
    all_bytes += bytes[i];
  }

  NSError* error = nil;
  const auto run = [&](size_t at) {
    const auto call = [&](auto... places) {
      return MODEL(run)(model, places..., dimensions[Dimension]..., [queue commandBuffer], &error);
    };
    return std::apply(call, std::tuple_cat(std::make_tuple(tensors[Tensor], at)...));
  };
  require(!run(offset + 4) && error, "it took tensors that are not aligned");
  require(all_bytes == 0 || !run(offset + 16), "it took a tensor that leaves its buffer");
  id<MTLCommandBuffer> const commands = run(offset);
  require(commands, [[error localizedDescription] UTF8String]);
  [commands commit];
  [commands waitUntilCompleted];

  for (int i = 0; i < OUTPUTS; ++i) {
    fwrite(headers[i], sizeof(long long), 1 + headers[i][0], stdout);
    if (bytes[i] > 0) fwrite(results[i], 1, bytes[i], stdout);
  }
}

int main(int, char** arguments) {
  @autoreleasepool {
    id<MTLDevice> const device = MTLCreateSystemDefaultDevice();
    id<MTLCommandQueue> const queue = [device newCommandQueue];
    MODEL(model)* const model = MODEL(load)(device, arguments[1], nil, nullptr);
    require(model, "the weights were refused");
    while (ungetc(getchar(), stdin) != EOF) {
      @autoreleasepool {
        answer(model, device, queue, std::make_index_sequence<INPUTS + OUTPUTS>(),
               std::make_index_sequence<DIMENSIONS>());
      }
    }
    MODEL(free)(model);
  }
}
