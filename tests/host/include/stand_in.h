// What the runtimes of CUDA and HIP have in common, under the names that API() makes.
//
// Work on a stream is put off until something waits for it, so that a missing wait, or work on the
// wrong stream, gives wrong values. Device memory comes from the heap, for the address sanitizer.
#pragma once

#include <utility>

#include "threads.h"

enum API(Error_t) { API(Success), API(ErrorInvalidValue), API(ErrorAssert) = 710 };
enum API(StreamCaptureStatus) { API(StreamCaptureStatusNone) };
enum API(MemcpyKind) { API(MemcpyHostToDevice), API(MemcpyDeviceToHost), API(MemcpyDeviceToDevice) };

struct dim3 {
  unsigned x;
  dim3(unsigned x) : x(x) {}
};

namespace stand_in {

struct Work {
  Work* next = nullptr;
  virtual void run() = 0;
  virtual ~Work() = default;
};

struct Stream {
  Work *first, *last;

  template <typename Action>
  void add(Action action) {
    struct Queued : Work {
      Action action;
      Queued(Action action) : action(action) {}
      void run() override { action(); }
    };
    Work* const work = new Queued(action);
    (first ? last->next : first) = work;
    last = work;
  }

  void finish() {
    while (Work* const work = first) {
      first = work->next;
      work->run();
      delete work;
    }
  }
};

// The first is the default stream. The others do not wait for it.
inline Stream streams[8];
inline int stream_count = 1;

inline Stream& or_default(Stream* stream) { return stream ? *stream : streams[0]; }

struct Allocation {
  const char* start;
  size_t bytes;
};

inline Allocation allocations[1024];

inline bool is_on_device(const void* address) {
  for (const Allocation& each : allocations) {
    if (size_t(address) - size_t(each.start) < each.bytes) return true;
  }
  return false;
}

struct Kernel {
  const void* address;
  void (*queue)(const void*, unsigned, unsigned, void**, size_t, Stream&);
  size_t most_shared_bytes;
};

inline Kernel kernels[256];
inline int kernel_count;

inline Kernel& kernel_at(const void* address) {
  for (Kernel& kernel : kernels) {
    if (kernel.address == address) return kernel;
  }
  sim::fail("that is no kernel");
}

template <typename... Arguments, size_t... Numbers>
auto with_copies(void (*kernel)(Arguments...), void** arguments, std::index_sequence<Numbers...>) {
  const auto bind = [=](Arguments... copies) { return [=] { kernel(copies...); }; };
  return bind(*(Arguments*)arguments[Numbers]...);
}

// A launch knows only a kernel's address, so each must be registered, as a real compiler does.
template <typename... Arguments>
bool register_kernel(void (*kernel)(Arguments...)) {
  const auto queue = [](const void* address, unsigned groups, unsigned threads, void** arguments,
                        size_t shared_bytes, Stream& stream) {
    const auto call = with_copies((void (*)(Arguments...))address, arguments,
                                  std::index_sequence_for<Arguments...>());
    stream.add([=] { sim::launch(groups, threads, shared_bytes, call); });
  };
  kernels[kernel_count++] = {(const void*)kernel, queue, SHARED_BYTES_UNASKED};
  return true;
}

}  // namespace stand_in

using API(Stream_t) = stand_in::Stream*;

inline const char* API(GetErrorString)(API(Error_t) error) {
  return error == API(Success) ? "no error" : "invalid argument";
}

inline API(Error_t) API(StreamCreate)(API(Stream_t)* stream) {
  *stream = &stand_in::streams[stand_in::stream_count++];
  return API(Success);
}

inline API(Error_t) API(StreamSynchronize)(API(Stream_t) stream) {
  stand_in::or_default(stream).finish();
  return API(Success);
}

inline API(Error_t) API(StreamDestroy)(API(Stream_t) stream) {
  return API(StreamSynchronize)(stream);
}

inline API(Error_t) API(DeviceSynchronize)() {
  for (stand_in::Stream& stream : stand_in::streams) stream.finish();
  return API(Success);
}

inline API(Error_t) API(Malloc)(void** address, size_t bytes) {
  for (stand_in::Allocation& each : stand_in::allocations) {
    if (each.start) continue;
    if (posix_memalign(address, 256, bytes) != 0) break;
    each = {(const char*)memset(*address, 0xff, bytes), bytes};
    return API(Success);
  }
  sim::fail("out of memory");
}

inline API(Error_t) API(Free)(void* address) {
  if (!address) return API(Success);
  API(DeviceSynchronize)();
  for (stand_in::Allocation& each : stand_in::allocations) {
    if (each.start != address) continue;
    each = {};
    free(address);
    return API(Success);
  }
  sim::fail("that was not allocated");
}

inline API(Error_t) API(MemcpyAsync)(void* to, const void* from, size_t bytes, API(MemcpyKind) kind,
                                     API(Stream_t) stream) {
  if (stand_in::is_on_device(to) == (kind == API(MemcpyDeviceToHost)) ||
      stand_in::is_on_device(from) == (kind == API(MemcpyHostToDevice))) {
    return API(ErrorInvalidValue);
  }
  stand_in::or_default(stream).add([=] { memcpy(to, from, bytes); });
  return API(Success);
}

inline API(Error_t) API(Memcpy)(void* to, const void* from, size_t bytes, API(MemcpyKind) kind) {
  const API(Error_t) error = API(MemcpyAsync)(to, from, bytes, kind, nullptr);
  stand_in::streams[0].finish();
  return error;
}

inline API(Error_t) API(MemsetAsync)(void* to, int value, size_t bytes, API(Stream_t) stream) {
  stand_in::or_default(stream).add([=] { memset(to, value, bytes); });
  return API(Success);
}

inline API(Error_t) API(Memset)(void* to, int value, size_t bytes) {
  return API(MemsetAsync)(to, value, bytes, nullptr);
}

inline API(Error_t) API(StreamIsCapturing)(API(Stream_t), API(StreamCaptureStatus)* status) {
  *status = API(StreamCaptureStatusNone);
  return API(Success);
}

inline API(Error_t) API(LaunchKernel)(const void* address, dim3 groups, dim3 threads,
                                      void** arguments, size_t shared_bytes, API(Stream_t) stream) {
  const stand_in::Kernel& kernel = stand_in::kernel_at(address);
  if (groups.x == 0 || shared_bytes > kernel.most_shared_bytes) return API(ErrorInvalidValue);
  kernel.queue(address, groups.x, threads.x, arguments, shared_bytes, stand_in::or_default(stream));
  return API(Success);
}
