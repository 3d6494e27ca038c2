// What CUDA and HIP have in common.
#pragma once

#include "threads.h"

// After that, which sets what the system's headers declare.
#include <math.h>

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

namespace sim {
struct Position {
  unsigned x;
};
}  // namespace sim

#define blockIdx (sim::Position{sim::group})
#define gridDim (sim::Position{sim::groups})
#define threadIdx (sim::Position{sim::thread_number})

inline void __syncthreads() { sim::barrier(); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(1ull * a * b >> 32); }

template <typename T>
T min(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
T max(T a, T b) {
  return a < b ? b : a;
}
