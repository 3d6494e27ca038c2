// HIP's device side. Layouts are those of AMD's CDNA and RDNA 3 instruction set manuals.
#pragma once

#include "cuda_words.h"

template <typename T>
T __shfl_xor(T value, int mask) {
  return sim::shuffle_xor(value, mask);
}

namespace sim {

inline float widen(_Float16 x) { return x; }
inline float widen(short x) { return from_bf16(x); }

template <typename Factor>
struct Factors {
  Factor a, b;
};

// Each quarter of the wave has a quarter of the depth, and of the result's rows.
template <typename Factor, typename Sums>
Sums mfma(Factor a, Factor b, Sums c, int, int, int) {
  if (subgroup_size != 64) fail("MFMA needs a wave of 64");
  const Factors<Factor>* const all = exchange(Factors<Factor>{a, b});
  for (int i = 0; i < 4; ++i) {
    const int row = lane() / 16 * 4 + i, column = lane() % 16;
    for (int k = 0; k < 16; ++k) {
      c[i] += widen(all[k / 4 * 16 + row].a[k % 4]) * widen(all[k / 4 * 16 + column].b[k % 4]);
    }
  }
  return c;
}

// Both halves of the wave have the whole factors, and every other row of the result.
template <typename Factor, typename Sums>
Sums wmma(Factor a, Factor b, Sums c) {
  if (subgroup_size != 32) fail("this WMMA needs a wave of 32");
  const Factors<Factor>* const all = exchange(Factors<Factor>{a, b});
  if (memcmp(&all[lane()], &all[lane() ^ 16], sizeof *all) != 0) fail("the halves of a wave differ");
  for (int i = 0; i < 8; ++i) {
    const int row = 2 * i + lane() / 16, column = lane() % 16;
    for (int k = 0; k < 16; ++k) c[i] += widen(all[row].a[k]) * widen(all[column].b[k]);
  }
  return c;
}

}  // namespace sim

#define __builtin_amdgcn_mfma_f32_16x16x16f16 sim::mfma
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k sim::mfma
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 sim::wmma
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 sim::wmma
