// Metal's own helpers.

//@ sync_threads
HELPER void sync_threads() { threadgroup_barrier(mem_flags::mem_threadgroup); }

//@ leading_zeros
HELPER int leading_zeros(u32 x) { return int(clz(x)); }

//@ leading_zeros_64
HELPER int leading_zeros_64(u64 x) { return int(clz(x)); }

//@ safe_tanh
// Metal's tanh can overflow to NaN. From 10 on the result is 1 anyway.
HELPER float safe_tanh(float x) { return fabs(x) > 10.0f ? copysign(1.0f, x) : precise::tanh(x); }

//@ safe_pow
// As in C: Metal's pow is not to be trusted with a negative base.
HELPER float safe_pow(float x, float y) {
  const bool is_whole = y == rint(y);
  const bool is_odd = is_whole && 0.5f * y != rint(0.5f * y);
  if (y == 0.0f || x == 1.0f) return 1.0f;
  if (x < 0.0f && !is_whole && !isinf(x)) return NAN;
  const float magnitude = fabs(x) == 1.0f ? 1.0f : precise::pow(fabs(x), y);
  return is_odd ? copysign(magnitude, x) : magnitude;
}

//@ error_function
// Metal has no erf. A polynomial up to 1; beyond it 1 - 2^q, where q follows log2(erfc x).
HELPER float error_function(float x) {
  const float a = fabs(x);
  if (!(a > 1.0f)) {
    const float z = x * x;
    float p = fma(7.80690316e-05f, z, -7.99785310e-04f);
    p = fma(p, z, 5.18716220e-03f);
    p = fma(p, z, -2.68533472e-02f);
    p = fma(p, z, 1.12835787e-01f);
    p = fma(p, z, -3.76126260e-01f);
    p = fma(p, z, 1.28379166e-01f);
    return fma(p, x, x);
  }
  const float z = a < 4.0f ? a : 4.0f;
  float q = fma(2.68761272e-04f, z, -4.25127288e-03f);
  q = fma(q, z, 3.15002501e-02f);
  q = fma(q, z, -1.48739815e-01f);
  q = fma(q, z, -9.20662522e-01f);
  q = fma(q, z, -1.62603712e+00f);
  q = fma(q, z, -4.94986307e-04f);
  return copysign(1.0f - precise::exp2(q), x);
}

//@ mma_8x8_f16
// A SIMD-group adds the product of two 8x8 blocks to its sums. Each lane has two neighbours in a row.
HELPER float2 mma_8x8_f16(half2 a, half2 b, float2 c) {
  simdgroup_half8x8 left, right;
  simdgroup_float8x8 sums;
  #pragma unroll
  for (int i = 0; i < 2; ++i) {
    left.thread_elements()[i] = a[i];
    right.thread_elements()[i] = b[i];
    sums.thread_elements()[i] = c[i];
  }
  simdgroup_multiply_accumulate(sums, left, right, sums);
  return float2{sums.thread_elements()[0], sums.thread_elements()[1]};
}

//@ mma_8x8_f32
// A SIMD-group adds the product of two 8x8 blocks to its sums. Each lane has two neighbours in a row.
HELPER float2 mma_8x8_f32(float2 a, float2 b, float2 c) {
  simdgroup_float8x8 left, right;
  simdgroup_float8x8 sums;
  #pragma unroll
  for (int i = 0; i < 2; ++i) {
    left.thread_elements()[i] = a[i];
    right.thread_elements()[i] = b[i];
    sums.thread_elements()[i] = c[i];
  }
  simdgroup_multiply_accumulate(sums, left, right, sums);
  return float2{sums.thread_elements()[0], sums.thread_elements()[1]};
}

//@ mma_8x8_bf16
// Widening is exact, and needs no bfloat of the language or the GPU.
HELPER float2 mma_8x8_bf16(ushort2 a, ushort2 b, float2 c) {
  const uint2 left = uint2{uint(a[0]) << 16, uint(a[1]) << 16};
  const uint2 right = uint2{uint(b[0]) << 16, uint(b[1]) << 16};
  return mma_8x8_f32(as_type<float2>(left), as_type<float2>(right), c);
}
