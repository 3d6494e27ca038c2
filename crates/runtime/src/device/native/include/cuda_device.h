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

template <typename T>
T __fmul_rn(T a, T b) {
#pragma clang fp contract(off)
  return a * b;
}

inline double __dmul_rn(double a, double b) { return __fmul_rn(a, b); }
inline float f16_to_float(unsigned short x) { return sim::from_f16(x); }
inline unsigned short to_f16(float x) { return sim::bits_as<unsigned short>(_Float16(x)); }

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

// A lane has as many bytes of A as the product is deep.
template <typename A, typename B, typename C>
C mma(A a, B b, C c, float (*widen)(unsigned short)) {
  struct Both {
    A a;
    B b;
  };
  const Both* const all = exchange(Both{a, b});
  for (int i = 0; i < 4; ++i) {
    const int row = lane() / 4 + i / 2 * 8, column = lane() % 4 * 2 + i % 2;
    for (int k = 0; k < int(sizeof a); ++k) {
      const unsigned left = all[row % 8 * 4 + k % 8 / 2].a[row / 8 + k / 8 * 2];
      const unsigned right = all[column * 4 + k % 8 / 2].b[k / 8];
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

template <typename Word = unsigned>
Vector<Word, 4> load_matrices(const unsigned short* line) {
  return sim::load_matrices<Vector<Word, 4>>(line, false);
}

template <typename Word = unsigned>
Vector<Word, 4> load_matrices_transposed(const unsigned short* line) {
  return sim::load_matrices<Vector<Word, 4>>(line, true);
}

template <typename A, typename B, typename C>
C mma_f16(A a, B b, C c) {
  return sim::mma(a, b, c, sim::from_f16);
}

template <typename A, typename C>
C mma_k8_f16(A a, unsigned b, C c) {
  struct Word {
    unsigned word;
    unsigned operator[](int) const { return word; }
  };
  return sim::mma(a, Word{b}, c, sim::from_f16);
}

template <typename A, typename B, typename C>
C mma_bf16(A a, B b, C c) {
  return sim::mma(a, b, c, sim::from_bf16);
}
