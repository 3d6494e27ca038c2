// Calls both entries of tests/support/entries_program.py. Three rows come from standard input, and
// all results go to standard output. The stand-in's device memory can be used in place.

#include <stdio.h>
#include <string.h>

#include "bundle/model.h"

int main() {
  const size_t row = 32 * sizeof(float);
  tosac_fill_model* model;
  void *n, *x, *y, *next, *old;
  if (tosac_fill_load("bundle/weights.safetensors", &model) || API(Malloc)(&n, sizeof(int)) ||
      API(Malloc)(&x, 3 * row) || API(Malloc)(&y, 3 * row) || API(Malloc)(&next, row) ||
      API(Malloc)(&old, row) || fread(x, row, 3, stdin) != 3) {
    return 1;
  }
  *(int*)n = 1;
  if (tosac_fill_run(model, x, n, y, 3, nullptr) || tosac_step_run(model, n, next, old, nullptr)) {
    return 2;
  }
  fwrite(y, row, 3, stdout), fwrite(next, row, 1, stdout), fwrite(old, row, 1, stdout);
  *(int*)n = 0;
  if (tosac_step_run(model, n, next, old, nullptr) != API(ErrorAssert) ||
      !strstr(tosac_fill_failure(model), "step needs")) {
    return 3;
  }
  tosac_fill_free(model);
}
