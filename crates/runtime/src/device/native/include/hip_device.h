// HIP's device side. Layouts are those of AMD's CDNA and RDNA instruction set manuals.
#pragma once

#include "cuda_words.h"

template <typename T>
T __shfl_xor(T value, int mask) {
  return sim::shuffle_xor(value, mask);
}

inline bool __any(bool test) { return sim::any(test); }

namespace sim {

inline float widen(_Float16 x) { return x; }
inline float widen(short x) { return from_bf16(x); }
inline float widen(float x) { return x; }
inline int widen(signed char x) { return x; }

// A lane's elements of both operands.
template <typename Element, typename Factor>
struct Factors {
  static constexpr int count = sizeof(Factor) / sizeof(Element);
  decltype(widen(Element())) a[count], b[count];

  Factors() = default;

  Factors(Factor left, Factor right) {
    Element own[2][count];
    memcpy(own[0], &left, sizeof left);
    memcpy(own[1], &right, sizeof right);
    for (int i = 0; i < count; ++i) a[i] = widen(own[0][i]), b[i] = widen(own[1][i]);
  }
};

inline float plus(float sum, float product) { return sum + product; }
inline int plus(int sum, int product) { return int(unsigned(sum) + unsigned(product)); }

// The wave is groups of `Side` lanes. Each has a part of the depth, and takes turns at the result's
// rows, `Run` at a time.
template <int Lanes, int Side, int Run, typename Element, typename Factor, typename Sums>
Sums multiply(Factor a, Factor b, Sums c, int = 0, int = 0, int = 0) {
  if (subgroup_size != Lanes) fail("a matrix instruction needs a wave of another size");
  using Own = Factors<Element, Factor>;
  const Own* const all = exchange(Own(a, b));
  for (int i = 0; i < Side * Side / Lanes; ++i) {
    const int row = (i / Run * (Lanes / Side) + lane() / Side) * Run + i % Run;
    auto sum = c[i];
    for (int group = 0; group < Lanes; group += Side) {
      const Own &left = all[group + row], &right = all[group + lane() % Side];
      for (int k = 0; k < Own::count; ++k) sum = plus(sum, left.a[k] * right.b[k]);
    }
    c[i] = sum;
  }
  return c;
}

// In RDNA 3 both halves of the wave have the whole factors, and every other row of the result.
template <typename Element, typename Factor, typename Sums>
Sums multiply_copies(Factor a, Factor b, Sums c) {
  if (subgroup_size != 32) fail("this WMMA needs a wave of 32");
  using Own = Factors<Element, Factor>;
  const Own* const all = exchange(Own(a, b));
  if (memcmp(&all[lane()], &all[lane() ^ 16], sizeof *all) != 0) fail("the halves of a wave differ");
  for (int i = 0; i < 8; ++i) {
    const int row = 2 * i + lane() / 16, column = lane() % 16;
    for (int k = 0; k < 16; ++k) c[i] += all[row].a[k] * all[column].b[k];
  }
  return c;
}

}  // namespace sim

#define __builtin_amdgcn_exp2f(x) ((x) < -126 ? 0 : exp2f(x))
#define __builtin_amdgcn_sched_barrier(mask)

#define SIM_MFMA(side, Element) sim::multiply<64, side, 4, Element>
#define __builtin_amdgcn_mfma_f32_16x16x16f16 SIM_MFMA(16, _Float16)
#define __builtin_amdgcn_mfma_f32_32x32x8f16 SIM_MFMA(32, _Float16)
#define __builtin_amdgcn_mfma_f32_16x16x32_f16 SIM_MFMA(16, _Float16)
#define __builtin_amdgcn_mfma_f32_32x32x16_f16 SIM_MFMA(32, _Float16)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k SIM_MFMA(16, short)
#define __builtin_amdgcn_mfma_f32_32x32x8bf16_1k SIM_MFMA(32, short)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf16 SIM_MFMA(16, short)
#define __builtin_amdgcn_mfma_f32_32x32x16_bf16 SIM_MFMA(32, short)
#define __builtin_amdgcn_mfma_f32_16x16x4f32 SIM_MFMA(16, float)
#define __builtin_amdgcn_mfma_f32_32x32x2f32 SIM_MFMA(32, float)
#define __builtin_amdgcn_mfma_i32_16x16x16i8 SIM_MFMA(16, signed char)
#define __builtin_amdgcn_mfma_i32_32x32x8i8 SIM_MFMA(32, signed char)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8 SIM_MFMA(16, signed char)
#define __builtin_amdgcn_mfma_i32_32x32x16_i8 SIM_MFMA(32, signed char)
#define __builtin_amdgcn_mfma_i32_16x16x64_i8 SIM_MFMA(16, signed char)
#define __builtin_amdgcn_mfma_i32_32x32x32_i8 SIM_MFMA(32, signed char)

#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 sim::multiply_copies<_Float16>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 sim::multiply_copies<short>
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 sim::multiply<32, 16, 8, _Float16>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 sim::multiply<32, 16, 8, short>
