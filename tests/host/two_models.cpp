// Runs two models on one input. Their headers are both called model.h.

#include <stdio.h>

#include "first/model.h"
#include "second/model.h"

int main() {
  tosac_first_model* first;
  tosac_second_model* second;
  void *input, *output;
  const float x[4] = {-1, 2, -3, 4};
  float y[4];
  if (tosac_first_load("first/weights.safetensors", &first) ||
      tosac_second_load("second/weights.safetensors", &second) || API(Malloc)(&input, sizeof x) ||
      API(Malloc)(&output, sizeof y) || API(Memcpy)(input, x, sizeof x, API(MemcpyHostToDevice))) {
    return 1;
  }
  for (int turn = 0; turn < 2; ++turn) {
    if ((turn == 0 ? tosac_first_run(first, input, output, nullptr)
                   : tosac_second_run(second, input, output, nullptr)) ||
        API(Memcpy)(y, output, sizeof y, API(MemcpyDeviceToHost))) {
      return 1;
    }
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  }
  tosac_first_free(first);
  tosac_second_free(second);
}
