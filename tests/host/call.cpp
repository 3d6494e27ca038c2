// Calls a model once for each request on standard input, on the stand-in runtime. It is compiled
// after the model's host function, with MODEL(name), INPUTS, OUTPUTS and DIMENSIONS defined.

#include "requests.h"

// The stand-in's device memory can be read and written in place.
template <size_t... Tensor, size_t... Dimension>
static void answer(MODEL(model)* model, API(Stream_t) stream, std::index_sequence<Tensor...>,
                   std::index_sequence<Dimension...>) {
  [[maybe_unused]] const long long dimensions[] = {((void)Dimension, read_number())..., 0};
  void* tensors[INPUTS + OUTPUTS];
  for (int i = 0; i < INPUTS; ++i) {
    const size_t bytes = read_number();
    API(Malloc)(&tensors[i], bytes);
    require(fread(tensors[i], 1, bytes, stdin) == bytes, "the request is cut short");
  }
  const char* const wrong = MODEL(check)(dimensions[Dimension]...);
  require(!wrong, wrong);

  long long headers[OUTPUTS][16], bytes[OUTPUTS];
  for (int i = 0; i < OUTPUTS; ++i) {
    headers[i][0] = MODEL(output_shape)(dimensions[Dimension]..., i, &headers[i][1]);
    bytes[i] = read_number();
    for (int axis = 1; axis <= headers[i][0]; ++axis) bytes[i] *= headers[i][axis];
    API(Malloc)(&tensors[INPUTS + i], bytes[i]);
  }
  require(MODEL(output_shape)(dimensions[Dimension]..., OUTPUTS, nullptr) == -1, "an extra output");

  const auto run = [&](size_t offset) {
    return MODEL(run)(model, (char*)tensors[Tensor] + offset..., dimensions[Dimension]..., stream);
  };
  require(run(4) == API(ErrorInvalidValue), "it took tensors that are not aligned");
  const API(Error_t) result = run(0);
  require(result != API(ErrorAssert), MODEL(failure)(model));
  require(result == API(Success), "the call failed");
  API(StreamSynchronize)(stream);

  for (int i = 0; i < OUTPUTS; ++i) {
    fwrite(headers[i], sizeof(long long), 1 + headers[i][0], stdout);
    fwrite(tensors[INPUTS + i], 1, bytes[i], stdout);
  }
  for (void* tensor : tensors) API(Free)(tensor);
}

int main(int, char** arguments) {
  MODEL(model)* model;
  API(Stream_t) stream;
  require(MODEL(load)(arguments[1], &model) == API(Success), "the weights were refused");
  API(StreamCreate)(&stream);
  while (ungetc(getchar(), stdin) != EOF) {
    answer(model, stream, std::make_index_sequence<INPUTS + OUTPUTS>(),
           std::make_index_sequence<DIMENSIONS>());
  }
  MODEL(free)(model);
  for (const auto& each : stand_in::allocations) require(!each.start, "device memory was leaked");
}
