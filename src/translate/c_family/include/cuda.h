// CUDA's own helpers. They need no header, so that NVRTC needs no toolkit. What is written in PTX
// stands under __CUDACC__, and the sim device has functions of the same names.

//@ start_copy mma_f16 mma_bf16
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  #error "these kernels need sm_80 or later: give tosac the --arch of this GPU"
#endif

//@ KERNEL
#ifndef KERNEL
#define KERNEL extern "C" __global__
#endif

//@ shared_memory
extern __shared__ __attribute__((aligned(1024))) unsigned char shared_memory[];

//@ f16
using f16 = u16;  // the bits of a half

//@ Vector
// Aligned as a whole, so that one instruction moves it.
template <typename T, int N>
struct alignas(sizeof(T) * N) Vector {
  T lanes[N];
  HELPER T& operator[](int lane) { return lanes[lane]; }
  HELPER T operator[](int lane) const { return lanes[lane]; }
};

//@ VECTORS

//@ bit_cast
template <typename To, typename From>
HELPER To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

//@ shuffle_xor
template <typename T>
HELPER T shuffle_xor(T value, int mask) {
  return __shfl_xor_sync(0xffffffffu, value, mask);
}

//@ any_lane
HELPER bool any_lane(bool test) { return __any_sync(0xffffffffu, test); }

//@ fast_exp2
#ifdef __CUDACC__
// The hardware's own approximation.
HELPER float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif

//@ f16_to_float
#ifdef __CUDACC__
HELPER float f16_to_float(f16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
  return wide;
}
#endif

//@ to_f16
#ifdef __CUDACC__
HELPER f16 to_f16(float x) {
  f16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(x));
  return narrow;
}
#endif

//@ start_copy
#ifdef __CUDACC__
// Starts copying N elements to shared memory. Those after the first `present` become zeros.
template <int N, typename T>
HELPER void start_copy(T* to, const T* from, int present) {
  const u32 address = u32(__cvta_generic_to_shared(to));
  const int bytes = present * int(sizeof(T));
  if constexpr (N * sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(address), "l"(__cvta_generic_to_global(from)), "r"(bytes) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :: "r"(address), "l"(__cvta_generic_to_global(from)), "n"(N * int(sizeof(T))),
                    "r"(bytes) : "memory");
  }
}
#endif

//@ commit_copies
#ifdef __CUDACC__
// Closes the group of the copies that were started since the last one.
HELPER void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
#endif

//@ wait_for_copies
#ifdef __CUDACC__
// Waits until no more than the last N groups are under way.
template <int N>
HELPER void wait_for_copies() { asm volatile("cp.async.wait_group %0;" :: "n"(N) : "memory"); }
#endif

//@ load_matrices
#ifdef __CUDACC__
// Each lane names one line of four 8x8 matrices, and gets two elements of each.
HELPER i32x4 load_matrices(const u16* line) {
  i32x4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.lanes[0]), "=r"(m.lanes[1]), "=r"(m.lanes[2]), "=r"(m.lanes[3])
               : "r"(u32(__cvta_generic_to_shared(line))) : "memory");
  return m;
}
#endif

//@ load_matrices_transposed
#ifdef __CUDACC__
// Each lane names one line of four 8x8 matrices, and gets two elements of each one's transpose.
HELPER i32x4 load_matrices_transposed(const u16* line) {
  i32x4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.lanes[0]), "=r"(m.lanes[1]), "=r"(m.lanes[2]), "=r"(m.lanes[3])
               : "r"(u32(__cvta_generic_to_shared(line))) : "memory");
  return m;
}
#endif

//@ pack_f16
#ifdef __CUDACC__
HELPER int pack_f16(float low, float high) {
#if __CUDA_ARCH__ >= 800
  int pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return int(u32(to_f16(low)) | u32(to_f16(high)) << 16);
#endif
}
#endif

//@ pack_bf16
#ifdef __CUDACC__
HELPER int pack_bf16(float low, float high) {
  int pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
#endif

//@ mma_f16
#ifdef __CUDACC__
// A warp adds the product of two 16x16 blocks to its sums.
HELPER f32x8 mma_f16(i32x4 a, i32x4 b, f32x8 c) {
  #pragma unroll
  for (int i = 0; i < 2; ++i) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[4 * i]), "+f"(c[4 * i + 1]), "+f"(c[4 * i + 2]), "+f"(c[4 * i + 3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
  }
  return c;
}
#endif

//@ mma_bf16
#ifdef __CUDACC__
// A warp adds the product of two 16x16 blocks to its sums.
HELPER f32x8 mma_bf16(i32x4 a, i32x4 b, f32x8 c) {
  #pragma unroll
  for (int i = 0; i < 2; ++i) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[4 * i]), "+f"(c[4 * i + 1]), "+f"(c[4 * i + 2]), "+f"(c[4 * i + 3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
  }
  return c;
}
#endif

//@ mma_k8_f16
#ifdef __CUDACC__
// A warp adds the product of two 16x16 blocks to its sums, with Turing's instruction.
HELPER f32x8 mma_k8_f16(i32x4 a, i32x4 b, f32x8 c) {
  #pragma unroll
  for (int step = 0; step < 4; ++step) {
    const int i = step % 2, k = step / 2;
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(c[4 * i]), "+f"(c[4 * i + 1]), "+f"(c[4 * i + 2]), "+f"(c[4 * i + 3])
                 : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(b[2 * i + k]));
  }
  return c;
}
#endif
