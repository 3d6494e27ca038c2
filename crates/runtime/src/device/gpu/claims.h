// When a Rust type of ours may stand for a C type of a vendor's. claims.rs writes the rest.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <type_traits>

#define CLAIM(about, ...) if (!(__VA_ARGS__)) puts(about)

using c_void = void;
using i8 = int8_t;
using u8 = uint8_t;
using i32 = int32_t;
using u32 = uint32_t;
using i64 = int64_t;
using u64 = uint64_t;
using usize = size_t;
using f32 = float;
using Callback = void (*)(void*);

template <class T, class = void> constexpr bool is_opaque = true;
template <class T> constexpr bool is_opaque<T, decltype(void(sizeof(T)))> = false;

template <class Ours, class Theirs> constexpr bool agrees() {
  using namespace std;
  if constexpr (is_same_v<Ours, Theirs>) {
    return true;
  } else if constexpr (is_pointer_v<Ours> && is_pointer_v<Theirs>) {
    return agrees<remove_pointer_t<Ours>, remove_cv_t<remove_pointer_t<Theirs>>>();
  } else if constexpr (is_opaque<Theirs>) {
    // A handle, or bytes.
    return is_void_v<Ours> || (is_void_v<Theirs> && is_same_v<Ours, u8>);
  } else if constexpr (!is_integral_v<Ours>) {
    return false;
  } else if constexpr (is_integral_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && (sizeof(Ours) == 1 || is_signed_v<Ours> == is_signed_v<Theirs>);
  } else {
    // A device address is a number to us.
    return sizeof(Ours) == sizeof(Theirs) && (is_enum_v<Theirs> || is_convertible_v<void*, Theirs>);
  }
}

template <class Ours, class Theirs> struct Agrees;
template <class OurResult, class... Ours, class TheirResult, class... Theirs>
struct Agrees<OurResult(Ours...), TheirResult(Theirs...)> {
  static constexpr bool value = [] {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
      return agrees<OurResult, TheirResult>() && (agrees<Ours, Theirs>() && ...);
    }
    return false;
  }();
};
