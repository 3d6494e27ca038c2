// Numbers have 64 bits. A request has the dynamic dimensions, each input's size and bytes, and each
// output's element size. Its answer has each output's rank, shape and bytes.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <utility>

static void require(bool holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  _Exit(1);
}

static long long read_number() {
  long long number;
  require(fread(&number, sizeof number, 1, stdin) == 1, "the request is cut short");
  return number;
}
