// What the test kernels need of CUDA's headers, so that clang compiles them without a toolkit.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __align__(n) __attribute__((aligned(n)))
#include <__clang_cuda_builtin_vars.h>

#define __shfl_xor_sync(mask, value, lanes) __nvvm_shfl_sync_bfly_f32(mask, value, lanes, 31)
#define __expf(x) __nvvm_ex2_approx_f((x) * 1.44269504f)
#define expf __expf
#define fmaxf __builtin_fmaxf
#define fminf __builtin_fminf
#define fmaf __builtin_fmaf
#define sqrtf __builtin_sqrtf
#define rintf __builtin_rintf
#define floorf __builtin_floorf
#define ceilf __builtin_ceilf
#define truncf __builtin_truncf
#define copysignf __builtin_copysignf
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __clz(x) __builtin_clzg(unsigned(x), 32)
#define __clzll(x) __builtin_clzg((unsigned long long)(x), 64)
#define __brev __builtin_bitreverse32
#define __brevll __builtin_bitreverse64
#define __mulhi(a, b) int((long long)(a) * (b) >> 32)
#define __mul64hi(a, b) (long long)((__int128)(a) * (b) >> 64)
#define __umul64hi(a, b) (unsigned long long)((unsigned __int128)(a) * (b) >> 64)
