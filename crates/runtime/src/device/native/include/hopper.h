// Hopper's barriers, TMA and wgmma, as tosac's helpers have them. A copy lands at once and a product
// only when it is waited for, so that a stage that is given back too early shows as a wrong value.
#pragma once

#include "threads.h"

#define __grid_constant__

namespace sim {

template <typename Condition>
void wait_until(Condition holds) {
  while (!holds()) pause(Wait::others);
  ++events;
}

struct Barrier {
  int bytes;
  unsigned char expected, missing, parity;

  void count(int arrivals, int more_bytes) {
    if (expected == 0xff || arrivals > missing) fail("a barrier is not started, or is overrun");
    missing -= arrivals;
    bytes += more_bytes;
    if (missing == 0 && bytes == 0) missing = expected, parity ^= 1;
    ++events;
  }
};

inline Barrier& barrier_at(int address) { return *(Barrier*)(shared_memory + address); }

// The 128-byte swizzle is one of addresses.
inline unsigned short& swizzled(int address) {
  return *(unsigned short*)(shared_memory + (address ^ (address >> 7 & 7) << 4));
}

// What stands in a TensorMap here.
struct Matrices {
  const char* start;
  unsigned long long lines, sizes[3], stride_bytes[2];
};

// From an argument that has a binding's number, an offset in it, and the rest.
template <typename Map, typename Argument>
Map tensor_map(const Argument* arguments, int number) {
  const unsigned long long* const words = arguments[number];
  Map map;
  memcpy(&map, words + 1, sizeof(Matrices));
  ((Matrices*)&map)->start = (const char*)arguments[words[0]].address + words[1];
  return map;
}

struct Panels {
  long long descriptor;
  bool is_turned;

  unsigned short at(int line, int k) const {
    const auto field = [&](int shift) { return int(descriptor >> shift & 16383) * 16; };
    if (descriptor >> 62 != 1) fail("a descriptor lacks the 128-byte swizzle");
    const int offset = is_turned ? line / 64 * field(16) + k / 8 * field(32) + k % 8 * 128 + line % 64 * 2
                                 : line / 8 * field(32) + line % 8 * 128 + k * 2;
    return swizzled(field(0) + offset);
  }
};

struct Product {
  Panels a, b;
  // This lane's two rows of A, if that is in registers.
  unsigned short rows[2][16];
  float (*widen)(unsigned short);
  float* sums;
  int count;
  bool adds;
  unsigned group;

  void finish() const {
    const int top = thread_number % 128 / 32 * 16 + lane() / 4;
    float left[2][16], right[16];
    for (int i = 0; i < 32; ++i) {
      left[i / 16][i % 16] = widen(a.descriptor ? a.at(top + i / 16 * 8, i % 16) : rows[i / 16][i % 16]);
    }
    for (int column = 0; column < count / 2; ++column) {
      for (int k = 0; k < 16; ++k) right[k] = widen(b.at(column / 2 * 8 + lane() % 4 * 2 + column % 2, k));
      for (int row = 0; row < 2; ++row) {
        float& sum = sums[column / 2 * 4 + row * 2 + column % 2];
        if (!adds) sum = 0;
        for (int k = 0; k < 16; ++k) sum += left[row][k] * right[k];
      }
    }
  }
};

constexpr unsigned most_products = 64;

struct Products {
  Product queue[most_products];
  unsigned started, done, groups;
};

inline Products products[most_threads];

inline void hold(Product& product, long long descriptor) { product.a.descriptor = descriptor; }

template <typename Words>
void hold(Product& product, Words words) {
  const Words* const all = exchange(words);
  for (int i = 0; i < 32; ++i) {
    const int row = i / 16, k = i % 16;
    product.rows[row][k] = unsigned(all[lane() / 4 * 4 + k % 8 / 2][row + k / 8 * 2]) >> k % 2 * 16;
  }
}

template <typename A>
void start_product(Product product, A a) {
  Products& own = products[thread_number];
  if (own.started - own.done == most_products) fail("too many products are under way");
  product.group = own.groups;
  hold(product, a);
  own.queue[own.started++ % most_products] = product;
}

}  // namespace sim

inline int shared_address(const void* place) { return (const unsigned char*)place - shared_memory; }
inline int __shfl_sync(unsigned, int value, int lane) { return sim::exchange(value)[lane]; }
inline void __syncwarp() { sim::pause(sim::Wait::subgroup); }
inline void publish_barriers() {}
inline void publish_writes() {}

template <int N>
void raise_registers() {}

template <int N>
void lower_registers() {}

inline void sync_first(int threads) {
  static unsigned long arrivals, releases;
  const unsigned long before = releases;
  if (++arrivals == unsigned(threads)) arrivals = 0, ++releases;
  ++sim::events;
  sim::wait_until([=] { return releases != before; });
}

inline void start_barrier(int barrier, unsigned char arrivals) {
  sim::barrier_at(barrier) = {0, arrivals, arrivals, 0};
}

inline void arrive(int barrier) { sim::barrier_at(barrier).count(1, 0); }
inline void expect_bytes(int barrier, int bytes) { sim::barrier_at(barrier).count(1, bytes); }

inline void wait_for_phase(int barrier, int parity) {
  sim::wait_until([=] { return sim::barrier_at(barrier).parity != parity; });
}

template <typename Map>
void copy_panel(int to, const Map& map, int left, int top, int matrix, int barrier) {
  const auto& [start, lines, sizes, stride_bytes] = (const sim::Matrices&)map;
  for (unsigned i = 0; i < 64 * lines; ++i) {
    const unsigned long long x = left + (long long)(i % 64), y = top + (long long)(i / 64), z = matrix;
    unsigned short& element = sim::swizzled(to + 2 * i) = 0;
    if (x < sizes[0] && y < sizes[1] && z < sizes[2]) {
      memcpy(&element, start + 2 * x + y * stride_bytes[0] + z * stride_bytes[1], 2);
    }
  }
  sim::barrier_at(barrier).count(0, -128 * int(lines));
}

template <typename... Registers>
void begin_products(Registers&...) {}

inline void commit_products() { ++sim::products[sim::thread_number].groups; }

template <int N, typename... Registers>
void wait_for_products(Registers&...) {
  sim::Products& own = sim::products[sim::thread_number];
  for (; own.done != own.started; ++own.done) {
    const sim::Product& product = own.queue[own.done % sim::most_products];
    if (product.group + N >= own.groups) break;
    product.finish();
  }
  __syncwarp();
}

#define SIM_WGMMA(element)                                                                       \
  template <int TurnsA, int TurnsB, typename A, typename Sums, int N>                            \
  void wgmma_##element(A a, long long b, Sums (&c)[N], bool adds) {                              \
    const auto widen = sim::from_##element;                                                      \
    sim::start_product({{0, TurnsA}, {b, TurnsB}, {}, widen, (float*)c, 8 * N, adds, 0}, a);     \
  }
SIM_WGMMA(f16) SIM_WGMMA(bf16)
