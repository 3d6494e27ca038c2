// Math mode: safe.

#if defined(__HIP_DEVICE_COMPILE__) && \
    (defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__CLANG_GPU_APPROX_TRANSCENDENTALS__))
  #error "these kernels need safe math: compile them without -ffast-math and its parts"
#endif

#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>
#endif

#pragma clang fp contract(off) reassociate(off)
