// Math mode: safe. Do not compile with --use_fast_math, of which nvcc tells the source nothing.

#if defined(__CUDA_ARCH__) && (defined(__FAST_MATH__) || __USE_FAST_MATH__)
  #error "these kernels need safe math: compile them without fast math"
#endif
