// HIP's own helpers. They need no header, since hipRTC has none.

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

//@ mfma_f16 mfma_bf16
#if defined(__HIP_DEVICE_COMPILE__) && !defined(__gfx90a__) && !defined(__gfx940__) && \
    !defined(__gfx941__) && !defined(__gfx942__) && !defined(__gfx950__) && !defined(__gfx9_4_generic__)
  #error "these kernels need the MFMA matrix cores of CDNA 2 to 4: give tosac the --arch of this GPU"
#endif

//@ wmma_f16 wmma_bf16
#ifdef __HIP_DEVICE_COMPILE__
#if !defined(__GFX11__) || !__has_builtin(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32)
  #error "these kernels need the WMMA matrix cores of RDNA 3: give tosac the --arch of this GPU"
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

//@ mfma_f16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x4 mfma_f16(f16x4 a, f16x4 b, f32x4 c) {
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
}

//@ mfma_bf16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x4 mfma_bf16(bf16x4 a, bf16x4 b, f32x4 c) {
  return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(bit_cast<i16x4>(a), bit_cast<i16x4>(b), c, 0, 0, 0);
}

//@ wmma_f16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x8 wmma_f16(f16x16 a, f16x16 b, f32x8 c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
}

//@ wmma_bf16
// A wave adds the product of two 16x16 blocks to its sums.
HELPER f32x8 wmma_bf16(bf16x16 a, bf16x16 b, f32x8 c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(bit_cast<i16x16>(a), bit_cast<i16x16>(b), c);
}
