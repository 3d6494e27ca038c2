// Math mode: safe. Metal's default loses NaN and infinities.

#ifdef __METAL_VERSION__
// The first pragma came with Metal 3.2's compiler, as did this macro. It turns contraction on.
#if defined(__FAST_MATH__) && __METAL_VERSION__ < 320 && !defined(__METAL_MATH_FP32_FUNCTIONS_FAST__)
  #error "these kernels need safe math: compile them with -fno-fast-math"
#endif
#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)
#endif

#include <metal_stdlib>
using namespace metal;
