// Runs a workgroup's threads on the CPU, as fibers. One subgroup runs up to the next barrier before
// another starts, so a missing barrier shows as a wrong value, and shared memory starts as NaN.
#pragma once

// macOS hides contexts without the first, and with it would hide its own extensions.
#ifdef __APPLE__
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#endif

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(...)
#define ASAN_UNPOISON_MEMORY_REGION(...)
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

alignas(1024) inline unsigned char shared_memory[256 << 10];

namespace sim {

constexpr int subgroup_size = SUBGROUP_SIZE, most_threads = 1024, stack_bytes = 256 << 10;

enum class Wait { nothing, others, subgroup, barrier, end };

struct Thread {
  jmp_buf resume;
  char* stack;
  Wait wait;
  unsigned exchanges;
};

inline Thread threads[most_threads];
inline unsigned group, groups, thread_number;
// Counts whatever may end a wait for others.
inline unsigned long events;
inline jmp_buf scheduler;
inline const void* scheduler_stack;
inline size_t scheduler_stack_bytes;
inline void (*body)(void*);
inline void* body_data;

[[noreturn]] inline void fail(const char* message) {
  fprintf(stderr, "workgroup %u, thread %u: %s\n", group, thread_number, message);
  _Exit(1);
}

inline int lane() { return thread_number % subgroup_size; }

__attribute__((noinline)) inline void pause(Wait wait) {
  Thread& self = threads[thread_number];
  self.wait = wait;
  if (_setjmp(self.resume) == 0) {
    __sanitizer_start_switch_fiber(nullptr, scheduler_stack, scheduler_stack_bytes);
    _longjmp(scheduler, 1);
  }
  __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
}

inline void live() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack, &scheduler_stack_bytes);
  for (;;) {
    body(body_data);
    pause(Wait::end);
  }
}

// A context only starts a fiber: switching between contexts would cost a system call.
__attribute__((noinline)) inline void resume(unsigned number) {
  Thread& next = threads[thread_number = number];
  if (_setjmp(scheduler) == 0) {
    if (next.stack) {
      __sanitizer_start_switch_fiber(nullptr, next.stack, stack_bytes);
      _longjmp(next.resume, 1);
    }
    static ucontext_t first;
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    getcontext(&first);
    first.uc_stack.ss_sp = next.stack = (char*)malloc(stack_bytes);
    first.uc_stack.ss_size = stack_bytes;
    makecontext(&first, live, 0);
    __sanitizer_start_switch_fiber(nullptr, next.stack, stack_bytes);
    setcontext(&first);
  }
  __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
}

// Runs a subgroup until it reaches a barrier, ends, or has a thread that waits for others.
inline Wait advance(unsigned first) {
  for (Thread* const lanes = threads + first;;) {
    bool is_held = false;
    for (int i = 0; i < subgroup_size; ++i) {
      if (lanes[i].wait <= Wait::others) resume(first + i);
      is_held |= lanes[i].wait == Wait::others;
    }
    if (is_held) return Wait::others;
    const Wait wait = lanes[0].wait;
    for (int i = 0; i < subgroup_size; ++i) {
      if (lanes[i].wait != wait) fail("its subgroup has diverged");
      if (wait == Wait::subgroup) lanes[i].wait = Wait::nothing;
    }
    if (wait != Wait::subgroup) return wait;
  }
}

// Runs so many threads until all have reached a barrier, or have ended.
inline Wait advance_all(unsigned count) {
  for (unsigned i = 0; i < count; ++i) threads[i].wait = Wait::nothing;
  for (bool is_held = true; is_held;) {
    const unsigned long before = events;
    is_held = false;
    for (unsigned first = 0; first < count; first += subgroup_size) {
      is_held |= advance(first) == Wait::others;
    }
    if (is_held && events == before) fail("threads wait for each other for ever");
  }
  for (unsigned i = 0; i < count; i += subgroup_size) {
    if (threads[i].wait != threads[0].wait) fail("only some threads reach a barrier");
  }
  return threads[0].wait;
}

template <typename Kernel>
void launch(unsigned grid, unsigned count, size_t shared_bytes, Kernel kernel) {
  if (count % subgroup_size != 0 || count > most_threads || shared_bytes > sizeof shared_memory) {
    fail("the workgroup is not whole subgroups, or is too big");
  }
  body = [](void* data) { (*(Kernel*)data)(); };
  body_data = &kernel;
  ASAN_POISON_MEMORY_REGION(shared_memory, sizeof shared_memory);
  ASAN_UNPOISON_MEMORY_REGION(shared_memory, shared_bytes);
  for (group = 0, groups = grid; group < groups; ++group) {
    memset(shared_memory, 0xff, shared_bytes);
    while (advance_all(count) != Wait::end) {}
  }
}

inline void barrier() { pause(Wait::barrier); }

// Gives every lane the values of all lanes. They last until the exchange after the next.
template <typename T>
const T* exchange(const T& value) {
  static T slots[most_threads / subgroup_size][2][subgroup_size];
  T* const all = slots[thread_number / subgroup_size][threads[thread_number].exchanges++ % 2];
  all[lane()] = value;
  pause(Wait::subgroup);
  return all;
}

template <typename T>
T shuffle_xor(T value, int mask) {
  return exchange(value)[lane() ^ mask];
}

inline bool any(bool test) {
  return memchr(exchange(test), true, subgroup_size);
}

template <typename To, typename From>
To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}

inline float from_f16(unsigned short bits) { return bits_as<_Float16>(bits); }
inline float from_bf16(unsigned short bits) { return bits_as<float>(unsigned(bits) << 16); }

}  // namespace sim
