// Takes launches on standard input, and answers each with the buffers that it wrote. Every buffer is
// an allocation of exactly its size, so that the address sanitizer sees any access past one.
#pragma once

#include "threads.h"

namespace sim {

// Becomes whatever pointer, or parameter block, the kernel takes.
struct Argument {
  void* address;

  template <typename T>
  operator T*() const {
    return (T*)address;
  }
};

struct Block {
  void* address;

  template <typename T>
  operator T() const {
    return *(T*)address;
  }
};

inline Argument arguments[512];

inline size_t read_number() {
  size_t number;
  if (fread(&number, sizeof number, 1, stdin) != 1) _Exit(0);
  return number;
}

// `call` runs one thread of the kernel with that number.
[[noreturn]] inline void serve(void (*call)(size_t)) {
  static size_t written[512];
  for (;;) {
    const size_t number = read_number(), groups = read_number(), size = read_number();
    const size_t shared_bytes = read_number(), count = read_number();
    if (count > 512) fail("too many arguments");
    for (size_t i = 0; i < count; ++i) {
      const size_t bytes = read_number();
      written[i] = read_number() ? bytes : 0;
      if (posix_memalign(&arguments[i].address, 16, bytes) != 0) fail("out of memory");
      if (fread(arguments[i].address, 1, bytes, stdin) != bytes) _Exit(0);
    }
    launch(groups, size, shared_bytes, [=] { call(number); });
    for (size_t i = 0; i < count; ++i) {
      fwrite(arguments[i].address, 1, written[i], stdout);
      free(arguments[i].address);
    }
    fputc('\n', stdout);
    fflush(stdout);
  }
}

}  // namespace sim
