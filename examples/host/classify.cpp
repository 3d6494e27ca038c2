// Calls examples/mlp.mlir through the host function in its bundle. No part of tosac is needed then.
//
//   tosac examples/mlp.mlir --target cuda -o mlp
//   nvcc -std=c++17 -arch=sm_80 -Imlp examples/host/classify.cpp mlp/model.cu -o classify
// or
//   tosac examples/mlp.mlir --target hip --arch gfx942 -o mlp
//   hipcc -std=c++17 --offload-arch=gfx942 -Imlp examples/host/classify.cpp mlp/model.hip -o classify
// and then
//   ./classify mlp/weights.safetensors

#include <stdio.h>
#include <stdlib.h>

#include "model.h"

// The two runtimes differ only in how their names begin.
#ifdef __HIP_PLATFORM_AMD__
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

static void check(GPU(Error_t) error) {
  if (error == GPU(Success)) return;
  fprintf(stderr, "error: %s\n", GPU(GetErrorString)(error));
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 2) {
    fprintf(stderr, "usage: classify WEIGHTS\n");
    return 2;
  }
  const float features[2][4] = {{1.0f, 0.5f, -1.0f, 2.0f}, {-0.5f, 1.5f, 0.25f, 0.0f}};
  float probabilities[2][3];

  tosac_main_model* model;
  GPU(Stream_t) stream;
  void *input, *output;
  check(tosac_main_load(arguments[1], &model));
  check(GPU(StreamCreate)(&stream));
  check(GPU(Malloc)(&input, sizeof features));
  check(GPU(Malloc)(&output, sizeof probabilities));

  check(GPU(MemcpyAsync)(input, features, sizeof features, GPU(MemcpyHostToDevice), stream));
  check(tosac_main_run(model, input, output, stream));
  check(GPU(MemcpyAsync)(probabilities, output, sizeof probabilities, GPU(MemcpyDeviceToHost), stream));
  check(GPU(StreamSynchronize)(stream));
  for (const float* row : probabilities) printf("%.6f %.6f %.6f\n", row[0], row[1], row[2]);

  check(GPU(Free)(input));
  check(GPU(Free)(output));
  check(GPU(StreamDestroy)(stream));
  tosac_main_free(model);
}
