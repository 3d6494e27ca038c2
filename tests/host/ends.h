// Runs the last workgroups of a kernel, on buffers of which only the end is in memory.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <initializer_list>

#include "serve.h"

struct End {
  size_t bytes;
  const char* file;
};

// Any access before the page in which a file's bytes start is a fault.
template <typename Kernel>
void run_last(unsigned first, unsigned groups, unsigned threads, size_t shared_bytes,
              std::initializer_list<End> ends, Kernel kernel) {
  struct {
    char* start;
    ssize_t length;
    int file;
  } parts[64];
  size_t count = 0;
  for (const End& end : ends) {
    const int file = open(end.file, O_RDWR);
    const ssize_t length = lseek(file, 0, SEEK_END);
    char* const all = (char*)mmap(0, end.bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const size_t start = end.bytes - length, page = start - start % getpagesize();
    if (all == MAP_FAILED || mprotect(all + page, end.bytes - page, PROT_READ | PROT_WRITE) != 0 ||
        pread(file, all + start, length, 0) != length) {
      sim::fail("a buffer cannot be made");
    }
    sim::arguments[count].address = all;
    parts[count++] = {all + start, length, file};
  }
  sim::launch(groups, threads, shared_bytes, [=] {
    if (sim::group < first) sim::group = first;
    kernel();
  });
  while (count--) {
    const auto [start, length, file] = parts[count];
    if (pwrite(file, start, length, 0) != length) sim::fail("a buffer cannot be saved");
  }
}
