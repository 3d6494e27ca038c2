// Helpers for every language, in CUDA's words. See src/translate/c_family/helpers.rs.

//@ i8
using i8 = signed char;
//@ u8
using u8 = unsigned char;
//@ i16
using i16 = short;
//@ u16
using u16 = unsigned short;
//@ u32
using u32 = unsigned;
//@ i64
using i64 = long long;
//@ u64
using u64 = unsigned long long;
//@ bf16
using bf16 = u16;  // the upper half of a float's bits

//@ infinity
HELPER float infinity() { return bit_cast<float>(0x7f800000); }

//@ not_a_number
HELPER float not_a_number() { return bit_cast<float>(0x7fc00000); }

//@ bf16_to_float
HELPER float bf16_to_float(bf16 x) { return bit_cast<float>(u32(x) << 16); }

//@ to_bf16
// Rounds to the nearest, ties to even.
HELPER bf16 to_bf16(float x) {
  const u32 bits = bit_cast<u32>(x);
  return bf16(x != x ? 0x7fc0u : (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
}

//@ round_to_odd
// Keeps in its last bit whether any were lost, so that a second rounding is still correct.
HELPER float round_to_odd(double x) {
  const float nearest = float(x);
  if (double(nearest) == x || x != x) return nearest;
  const u32 toward_zero = bit_cast<u32>(nearest) - u32(fabs(double(nearest)) > fabs(x));
  return bit_cast<float>(toward_zero | 1u);
}

//@ min_or_nan
template <typename T>
HELPER T min_or_nan(T a, T b) { return a < b || a != a ? a : b; }

//@ max_or_nan
template <typename T>
HELPER T max_or_nan(T a, T b) { return a > b || a != a ? a : b; }

//@ to_int
// Out of range a plain cast is undefined, even if its value is not used.
template <typename T>
HELPER int to_int(T x) { return x >= -2147483648.0f && x < 2147483648.0f ? int(x) : 0; }

//@ to_i64
// Out of range a plain cast is undefined, even if its value is not used.
template <typename T>
HELPER i64 to_i64(T x) {
  return x >= -9223372036854775808.0f && x < 9223372036854775808.0f ? i64(x) : 0;
}

//@ join
template <typename Whole, typename Half>
HELPER Whole join(Half low, Half high) {
  const struct { Half low, high; } both = {low, high};
  return bit_cast<Whole>(both);
}

//@ widen_f16
template <typename To, typename From>
HELPER To widen_f16(From from) {
  To to = {};
  #pragma unroll
  for (int i = 0; i < int(sizeof(To) / sizeof(float)); ++i) to[i] = f16_to_float(from[i]);
  return to;
}

//@ widen_bf16
template <typename To, typename From>
HELPER To widen_bf16(From from) {
  To to = {};
  #pragma unroll
  for (int i = 0; i < int(sizeof(To) / sizeof(float)); ++i) to[i] = bf16_to_float(from[i]);
  return to;
}

//@ round_to_f16
template <typename To, typename From>
HELPER To round_to_f16(From from) {
  To to = {};
  #pragma unroll
  for (int i = 0; i < int(sizeof(From) / sizeof(float)); ++i) to[i] = to_f16(from[i]);
  return to;
}

//@ round_to_bf16
template <typename To, typename From>
HELPER To round_to_bf16(From from) {
  To to = {};
  #pragma unroll
  for (int i = 0; i < int(sizeof(From) / sizeof(float)); ++i) to[i] = to_bf16(from[i]);
  return to;
}
