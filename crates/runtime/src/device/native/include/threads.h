// Runs a workgroup's threads on the CPU, as fibers. One subgroup runs up to the next barrier before
// another starts, so a missing barrier shows as a wrong value, and shared memory starts as NaN.
#pragma once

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

alignas(128) inline unsigned char shared_memory[256 << 10];

namespace sim {

constexpr int subgroup_size = SUBGROUP_SIZE, most_threads = 1024, stack_bytes = 256 << 10;

enum class Wait { start, subgroup, barrier, end };

struct Thread {
  jmp_buf resume;
  char* stack;
  Wait wait;
  unsigned exchanges;
};

inline Thread threads[most_threads];
inline unsigned group, thread_number;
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
    getcontext(&first);
    first.uc_stack.ss_sp = next.stack = (char*)malloc(stack_bytes);
    first.uc_stack.ss_size = stack_bytes;
    makecontext(&first, live, 0);
    __sanitizer_start_switch_fiber(nullptr, next.stack, stack_bytes);
    setcontext(&first);
  }
  __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
}

// Runs a subgroup until it reaches a barrier or ends.
inline Wait advance(unsigned first) {
  do {
    for (int i = 0; i < subgroup_size; ++i) {
      resume(first + i);
      if (threads[first + i].wait != threads[first].wait) fail("its subgroup has diverged");
    }
  } while (threads[first].wait == Wait::subgroup);
  return threads[first].wait;
}

template <typename Kernel>
void launch(unsigned groups, unsigned count, size_t shared_bytes, Kernel kernel) {
  if (count % subgroup_size != 0 || count > most_threads || shared_bytes > sizeof shared_memory) {
    fail("the workgroup is not whole subgroups, or is too big");
  }
  body = [](void* data) { (*(Kernel*)data)(); };
  body_data = &kernel;
  ASAN_POISON_MEMORY_REGION(shared_memory, sizeof shared_memory);
  ASAN_UNPOISON_MEMORY_REGION(shared_memory, shared_bytes);
  for (group = 0; group < groups; ++group) {
    memset(shared_memory, 0xff, shared_bytes);
    for (bool ended = false; !ended;) {
      ended = advance(0) == Wait::end;
      for (unsigned first = subgroup_size; first < count; first += subgroup_size) {
        if ((advance(first) == Wait::end) != ended) fail("only some threads reach a barrier");
      }
    }
  }
}

inline void barrier() { pause(Wait::barrier); }

// Gives every lane the values of all lanes. They last until the exchange after the next.
template <typename T>
const T* exchange(const T& value) {
  static T slots[2][subgroup_size];
  T* const all = slots[threads[thread_number].exchanges++ % 2];
  all[lane()] = value;
  pause(Wait::subgroup);
  return all;
}

template <typename T>
T shuffle_xor(T value, int mask) {
  return exchange(value)[lane() ^ mask];
}

template <typename To, typename From>
To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}

inline float from_f16(unsigned short bits) { return bits_as<_Float16>(bits); }
inline float from_bf16(unsigned short bits) { return bits_as<float>(unsigned(bits) << 16); }

}  // namespace sim
