// HIP's own helpers. They need no header, since hipRTC has none. Matrix instructions get B first:
// see src/layout/atom.rs.

//@ SUBGROUP_64
#if defined(__HIP_DEVICE_COMPILE__) && !defined(__GFX8__) && !defined(__GFX9__)
  #error "these kernels need waves of 64, as on gfx9: give tosac the --arch of this GPU"
#endif

//@ SUBGROUP_32
// Only waves of 32 have this built-in. No macro gives their size in every version of ROCm.
#ifdef __HIP_DEVICE_COMPILE__
#if !__has_builtin(__builtin_amdgcn_ballot_w32) || defined(__SPIRV__)
  #error "these kernels need waves of 32, as from gfx10 on: give tosac the --arch of this GPU"
#endif
#endif

//@ mfma_16x16x16_f16 mfma_16x16x16_bf16 mfma_16x16x16_f32 mfma_16x16x32_f16 mfma_16x16x32_bf16 mfma_32x32x16_f16 mfma_32x32x16_bf16 mfma_32x32x16_f32 mfma_16x16x64_i8 mfma_32x32x32_i8
#if defined(__HIP_DEVICE_COMPILE__) && !defined(__gfx90a__) && !defined(__gfx940__) && \
    !defined(__gfx941__) && !defined(__gfx942__) && !defined(__gfx950__) && !defined(__gfx9_4_generic__)
  #error "these kernels need the MFMA matrix cores of CDNA 2 to 4: give tosac the --arch of this GPU"
#endif

//@ wmma_rdna3_f16 wmma_rdna3_bf16
#ifdef __HIP_DEVICE_COMPILE__
#if !defined(__GFX11__) || !__has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32)
  #error "these kernels need the WMMA matrix cores of RDNA 3: give tosac the --arch of this GPU"
#endif
#endif

//@ wmma_rdna4_f16 wmma_rdna4_bf16
#ifdef __HIP_DEVICE_COMPILE__
#if !__has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12) || defined(__SPIRV__)
  #error "these kernels need the WMMA matrix cores of RDNA 4: give tosac the --arch of this GPU"
#endif
#endif

//@ KERNEL
#ifndef KERNEL
#define KERNEL extern "C" __global__
#endif

//@ shared_memory
extern __shared__ __attribute__((aligned(128))) unsigned char shared_memory[];

//@ f16
using f16 = _Float16;

//@ VECTORS

//@ bit_cast
template <typename To, typename From>
HELPER To bit_cast(From from) { return __builtin_bit_cast(To, from); }

//@ load_vector
// An offset of 32 bits is part of the instruction, so no address takes 64-bit arithmetic.
template <typename Vector, typename T>
HELPER Vector load_vector(const T* tensor, int position) {
  return *(const Vector*)((const char*)tensor + u32(position) * u32(sizeof(T)));
}

//@ keep_order
// The compiler moves no instruction past this.
HELPER void keep_order() { __builtin_amdgcn_sched_barrier(0); }

//@ mfma_16x16x16_f16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x4 mfma_16x16x16_f16(f16x4 a, f16x4 b, f32x4 c) {
  return __builtin_amdgcn_mfma_f32_16x16x16f16(b, a, c, 0, 0, 0);
}

//@ mfma_16x16x16_bf16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x4 mfma_16x16x16_bf16(bf16x4 a, bf16x4 b, f32x4 c) {
  const i16x4 x = bit_cast<i16x4>(b), y = bit_cast<i16x4>(a);
  return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, c, 0, 0, 0);
}

//@ mfma_16x16x32_f16
// A wave adds the product of a 16x32 and a 32x16 block to its sums.
HELPER f32x4 mfma_16x16x32_f16(f16x8 a, f16x8 b, f32x4 c) {
#ifdef __gfx950__
  return __builtin_amdgcn_mfma_f32_16x16x32_f16(b, a, c, 0, 0, 0);
#else
  c = __builtin_amdgcn_mfma_f32_16x16x16f16(b.lo, a.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16f16(b.hi, a.hi, c, 0, 0, 0);
#endif
}

//@ mfma_16x16x32_bf16
// A wave adds the product of a 16x32 and a 32x16 block to its sums.
HELPER f32x4 mfma_16x16x32_bf16(bf16x8 a, bf16x8 b, f32x4 c) {
#ifdef __gfx950__
  typedef __bf16 Floats __attribute__((ext_vector_type(8)));
  const Floats x = bit_cast<Floats>(b), y = bit_cast<Floats>(a);
  return __builtin_amdgcn_mfma_f32_16x16x32_bf16(x, y, c, 0, 0, 0);
#else
  const i16x8 x = bit_cast<i16x8>(b), y = bit_cast<i16x8>(a);
  c = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x.lo, y.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x.hi, y.hi, c, 0, 0, 0);
#endif
}

//@ mfma_32x32x16_f16
// A wave adds the product of a 32x16 and a 16x32 block to its sums.
HELPER f32x16 mfma_32x32x16_f16(f16x8 a, f16x8 b, f32x16 c) {
#ifdef __gfx950__
  return __builtin_amdgcn_mfma_f32_32x32x16_f16(b, a, c, 0, 0, 0);
#else
  c = __builtin_amdgcn_mfma_f32_32x32x8f16(b.lo, a.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_32x32x8f16(b.hi, a.hi, c, 0, 0, 0);
#endif
}

//@ mfma_32x32x16_bf16
// A wave adds the product of a 32x16 and a 16x32 block to its sums.
HELPER f32x16 mfma_32x32x16_bf16(bf16x8 a, bf16x8 b, f32x16 c) {
#ifdef __gfx950__
  typedef __bf16 Floats __attribute__((ext_vector_type(8)));
  const Floats x = bit_cast<Floats>(b), y = bit_cast<Floats>(a);
  return __builtin_amdgcn_mfma_f32_32x32x16_bf16(x, y, c, 0, 0, 0);
#else
  const i16x8 x = bit_cast<i16x8>(b), y = bit_cast<i16x8>(a);
  c = __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x.lo, y.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x.hi, y.hi, c, 0, 0, 0);
#endif
}

//@ mfma_16x16x16_f32
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x4 mfma_16x16x16_f32(f32x4 a, f32x4 b, f32x4 c) {
  #pragma unroll
  for (int i = 0; i < 4; ++i) c = __builtin_amdgcn_mfma_f32_16x16x4f32(b[i], a[i], c, 0, 0, 0);
  return c;
}

//@ mfma_32x32x16_f32
// A wave adds the product of a 32x16 and a 16x32 block to its sums.
HELPER f32x16 mfma_32x32x16_f32(f32x8 a, f32x8 b, f32x16 c) {
  #pragma unroll
  for (int i = 0; i < 8; ++i) c = __builtin_amdgcn_mfma_f32_32x32x2f32(b[i], a[i], c, 0, 0, 0);
  return c;
}

//@ mfma_16x16x64_i8
// A wave adds the product of a 16x64 and a 64x16 block to its sums.
HELPER i32x4 mfma_16x16x64_i8(i8x16 a, i8x16 b, i32x4 c) {
#if defined(__gfx950__)
  return __builtin_amdgcn_mfma_i32_16x16x64_i8(bit_cast<i32x4>(b), bit_cast<i32x4>(a), c, 0, 0, 0);
#elif defined(__gfx90a__)
  const i32x4 x = bit_cast<i32x4>(b), y = bit_cast<i32x4>(a);
  #pragma unroll
  for (int i = 0; i < 4; ++i) c = __builtin_amdgcn_mfma_i32_16x16x16i8(x[i], y[i], c, 0, 0, 0);
  return c;
#else
  const i64x2 x = bit_cast<i64x2>(b), y = bit_cast<i64x2>(a);
  c = __builtin_amdgcn_mfma_i32_16x16x32_i8(x[0], y[0], c, 0, 0, 0);
  return __builtin_amdgcn_mfma_i32_16x16x32_i8(x[1], y[1], c, 0, 0, 0);
#endif
}

//@ mfma_32x32x32_i8
// A wave adds the product of two 32x32 blocks to its sums.
HELPER i32x16 mfma_32x32x32_i8(i8x16 a, i8x16 b, i32x16 c) {
#if defined(__gfx950__)
  return __builtin_amdgcn_mfma_i32_32x32x32_i8(bit_cast<i32x4>(b), bit_cast<i32x4>(a), c, 0, 0, 0);
#elif defined(__gfx90a__)
  const i32x4 x = bit_cast<i32x4>(b), y = bit_cast<i32x4>(a);
  #pragma unroll
  for (int i = 0; i < 4; ++i) c = __builtin_amdgcn_mfma_i32_32x32x8i8(x[i], y[i], c, 0, 0, 0);
  return c;
#else
  const i64x2 x = bit_cast<i64x2>(b), y = bit_cast<i64x2>(a);
  c = __builtin_amdgcn_mfma_i32_32x32x16_i8(x[0], y[0], c, 0, 0, 0);
  return __builtin_amdgcn_mfma_i32_32x32x16_i8(x[1], y[1], c, 0, 0, 0);
#endif
}

//@ wmma_rdna3_f16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x8 wmma_rdna3_f16(f16x16 a, f16x16 b, f32x8 c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(b, a, c);
}

//@ wmma_rdna3_bf16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x8 wmma_rdna3_bf16(bf16x16 a, bf16x16 b, f32x8 c) {
  const i16x16 x = bit_cast<i16x16>(b), y = bit_cast<i16x16>(a);
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(x, y, c);
}

//@ wmma_rdna4_f16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x8 wmma_rdna4_f16(f16x8 a, f16x8 b, f32x8 c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(b, a, c);
}

//@ wmma_rdna4_bf16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x8 wmma_rdna4_bf16(bf16x8 a, bf16x8 b, f32x8 c) {
  const i16x8 x = bit_cast<i16x8>(b), y = bit_cast<i16x8>(a);
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(x, y, c);
}
