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

template <typename Factor, typename Sums, typename Instruction>
int execute(Instruction instruction) {
  static Factor a[sim::subgroup_size], b[sim::subgroup_size];
  static Sums c[sim::subgroup_size];
  const auto read = [](auto& all) { return fread(all, sizeof all, 1, stdin) == 1; };
  if (!read(a) || !read(b) || !read(c) || getchar() != EOF) return 1;
  sim::launch(1, sim::subgroup_size, 0, [&] {
    const int lane = sim::lane();
    c[lane] = instruction(a[lane], b[lane], c[lane]);
  });
  return fwrite(c, sizeof c, 1, stdout) != 1;
}

#define OFFER(name, function, ...)     \
  if (strcmp(arguments[1], #name) == 0) \
  return execute<__VA_ARGS__>([](auto a, auto b, auto c) { return function(a, b, c); })

// With the bytes of a lane's operand, and its sums.
#define AMD(name, bytes, Sum, sums) \
  OFFER(name, __builtin_amdgcn_##name, Registers<int, bytes / 4>, Registers<Sum, sums>)

int main(int, char** arguments) {
  AMD(mfma_f32_16x16x16f16, 8, float, 4);
  AMD(mfma_f32_32x32x8f16, 8, float, 16);
  AMD(mfma_f32_16x16x32_f16, 16, float, 4);
  AMD(mfma_f32_32x32x16_f16, 16, float, 16);
  AMD(mfma_f32_16x16x16bf16_1k, 8, float, 4);
  AMD(mfma_f32_32x32x8bf16_1k, 8, float, 16);
  AMD(mfma_f32_16x16x32_bf16, 16, float, 4);
  AMD(mfma_f32_32x32x16_bf16, 16, float, 16);
  AMD(mfma_f32_16x16x4f32, 4, float, 4);
  AMD(mfma_f32_32x32x2f32, 4, float, 16);
  AMD(mfma_i32_16x16x16i8, 4, int, 4);
  AMD(mfma_i32_32x32x8i8, 4, int, 16);
  AMD(mfma_i32_16x16x32_i8, 8, int, 4);
  AMD(mfma_i32_32x32x16_i8, 8, int, 16);
  AMD(mfma_i32_16x16x64_i8, 16, int, 4);
  AMD(mfma_i32_32x32x32_i8, 16, int, 16);
  AMD(wmma_f32_16x16x16_f16_w32, 32, float, 8);
  AMD(wmma_f32_16x16x16_bf16_w32, 32, float, 8);
  AMD(wmma_f32_16x16x16_f16_w32_gfx12, 16, float, 8);
  AMD(wmma_f32_16x16x16_bf16_w32_gfx12, 16, float, 8);
  OFFER(mma_16x16x16_f16, mma_f16, Vector<int, 4>, Vector<float, 8>);
  OFFER(mma_16x16x16_bf16, mma_bf16, Vector<int, 4>, Vector<float, 8>);
  return 2;
}
