// Executes one matrix instruction as sim models it. The argument names it. Standard input has each
// lane's registers of a, b and c, and standard output gets each lane's result.

#include "cuda_device.h"
#include "hip_device.h"

template <typename T, int N>
struct Vector {
  T lanes[N];
  T operator[](int lane) const { return lanes[lane]; }
};

template <typename T, int N>
using Registers = T __attribute__((ext_vector_type(N)));

template <typename A, typename B, typename C, typename Instruction>
int execute(Instruction instruction) {
  static A a[sim::subgroup_size];
  static B b[sim::subgroup_size];
  static C c[sim::subgroup_size];
  const auto read = [](auto& all) { return fread(all, sizeof all, 1, stdin) == 1; };
  if (!read(a) || !read(b) || !read(c) || getchar() != EOF) return 1;
  sim::launch(1, sim::subgroup_size, 0, [&] {
    const int lane = sim::lane();
    c[lane] = instruction(a[lane], b[lane], c[lane]);
  });
  return fwrite(c, sizeof c, 1, stdout) != 1;
}

#define OFFER(name, A, B, C, call)     \
  if (strcmp(arguments[1], name) == 0) \
  return execute<A, B, C>([](A a, B b, C c) { return call; })

int main(int, char** arguments) {
  using f16x4 = Registers<_Float16, 4>;
  using i16x4 = Registers<short, 4>;
  using f32x4 = Registers<float, 4>;
  OFFER("mfma_f16", f16x4, f16x4, f32x4, __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0));
  OFFER("mfma_bf16", i16x4, i16x4, f32x4,
        __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0));

  using f16x16 = Registers<_Float16, 16>;
  using i16x16 = Registers<short, 16>;
  using f32x8 = Registers<float, 8>;
  OFFER("wmma_f16", f16x16, f16x16, f32x8, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c));
  OFFER("wmma_bf16", i16x16, i16x16, f32x8, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c));

  using FourPairs = Vector<unsigned, 4>;
  using TwoPairs = Vector<unsigned, 2>;
  using Sums = Vector<float, 4>;
  OFFER("mma_f16", FourPairs, TwoPairs, Sums, mma_f16(a, b, c));
  OFFER("mma_bf16", FourPairs, TwoPairs, Sums, mma_bf16(a, b, c));
  OFFER("mma_k8_f16", TwoPairs, unsigned, Sums, mma_k8_f16(a, b, c));
  return 2;
}
