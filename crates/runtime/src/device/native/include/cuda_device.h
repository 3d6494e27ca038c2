// CUDA's device side, and the helpers that tosac writes in PTX. Layouts are the PTX manual's.
#pragma once

#include "cuda_words.h"

// Generated code defines this before it calls what is below.
template <typename T, int N>
struct Vector;

template <typename T>
T __shfl_xor_sync(unsigned, T value, int mask) {
  return sim::shuffle_xor(value, mask);
}

inline bool __any_sync(unsigned, bool test) { return sim::any(test); }

template <typename T>
T __fmul_rn(T a, T b) {
#pragma clang fp contract(off)
  return a * b;
}

inline double __dmul_rn(double a, double b) { return __fmul_rn(a, b); }
inline float f16_to_float(unsigned short x) { return sim::from_f16(x); }
inline unsigned short to_f16(float x) { return sim::bits_as<unsigned short>(_Float16(x)); }
inline float fast_exp2(float x) { return x < -126 ? 0 : exp2f(x); }
inline int pack_f16(float low, float high) { return to_f16(low) | unsigned(to_f16(high)) << 16; }

inline int pack_bf16(float low, float high) {
  const auto rounded = [](float x) {
    const unsigned bits = sim::bits_as<unsigned>(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return rounded(low) | rounded(high) << 16;
}

namespace sim {

// Enough for one warp to fill all of shared memory, four bytes at a time.
constexpr unsigned most_copies = sizeof shared_memory / 32 / 4;

// A copy takes effect only when it is waited for, so that a missing wait shows.
struct Copy {
  void* to;
  char data[16];
  int bytes;
  unsigned group;
};

struct Copies {
  Copy queue[most_copies];
  unsigned started, done, groups;
};

inline Copies copies[most_threads];

template <typename Fragment, typename Line>
Fragment load_matrices(Line line, bool transposed) {
  const Line* const lines = exchange(line);
  const int row = lane() / 4, column = lane() % 4 * 2;
  Fragment result;
  for (int m = 0; m < 4; ++m) {
    const auto at = [&](int i) -> unsigned {
      return transposed ? lines[8 * m + column + i][row] : lines[8 * m + row][column + i];
    };
    result.lanes[m] = at(0) | at(1) << 16;
  }
  return result;
}

// Two m16n8k16 side by side. Four m16n8k8 have the same registers.
template <typename Words, typename Sums>
Sums mma(Words a, Words b, Sums c, float (*widen)(unsigned short)) {
  struct Both {
    Words a, b;
  };
  const Both* const all = exchange(Both{a, b});
  for (int i = 0; i < 8; ++i) {
    const int row = lane() / 4 + i % 4 / 2 * 8, column = lane() % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k) {
      const unsigned left = all[row % 8 * 4 + k % 8 / 2].a[row / 8 + k / 8 * 2];
      const unsigned right = all[column * 4 + k % 8 / 2].b[i / 4 * 2 + k / 8];
      c.lanes[i] += widen(left >> k % 2 * 16) * widen(right >> k % 2 * 16);
    }
  }
  return c;
}

}  // namespace sim

template <int N, typename T>
void start_copy(T* to, const T* from, int present) {
  sim::Copies& own = sim::copies[sim::thread_number];
  if (own.started - own.done == sim::most_copies) sim::fail("too many copies are under way");
  if (((size_t)to | (size_t)from) % (N * sizeof(T)) != 0) sim::fail("a copy is not aligned");
  sim::Copy& copy = own.queue[own.started++ % sim::most_copies];
  copy = {to, {}, int(N * sizeof(T)), own.groups};
  memcpy(copy.data, from, present * sizeof(T));
  memset(to, 0xff, copy.bytes);
}

inline void commit_copies() { ++sim::copies[sim::thread_number].groups; }

template <int N>
void wait_for_copies() {
  sim::Copies& own = sim::copies[sim::thread_number];
  for (; own.done != own.started; ++own.done) {
    const sim::Copy& copy = own.queue[own.done % sim::most_copies];
    if (copy.group + N >= own.groups) break;
    memcpy(copy.to, copy.data, copy.bytes);
  }
}

template <typename Word = int>
Vector<Word, 4> load_matrices(const unsigned short* line) {
  return sim::load_matrices<Vector<Word, 4>>(line, false);
}

template <typename Word = int>
Vector<Word, 4> load_matrices_transposed(const unsigned short* line) {
  return sim::load_matrices<Vector<Word, 4>>(line, true);
}

template <typename Words, typename Sums>
Sums mma_f16(Words a, Words b, Sums c) {
  return sim::mma(a, b, c, sim::from_f16);
}

template <typename Words, typename Sums>
Sums mma_k8_f16(Words a, Words b, Sums c) {
  return sim::mma(a, b, c, sim::from_f16);
}

template <typename Words, typename Sums>
Sums mma_bf16(Words a, Words b, Sums c) {
  return sim::mma(a, b, c, sim::from_bf16);
}

#include "hopper.h"
