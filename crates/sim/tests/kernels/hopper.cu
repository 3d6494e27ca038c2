// c = a * b in f16 for sm_90a. One warpgroup loads tiles with TMA, and two multiply 64 rows each.
// A_TRANSPOSED and B_TRANSPOSED say that M or N is contiguous, and not the depth.

struct alignas(64) TensorMap {
  char opaque[128];
};
#define MAP const __attribute__((grid_constant)) TensorMap
#define INLINE static __device__ __attribute__((always_inline))

constexpr int STAGES = 3;
// A panel is 64 rows of 64 halves, swizzled. A tile of A, of B or of half of C is two panels.
constexpr unsigned PANEL = 64 * 128;
constexpr unsigned STAGE = 4 * PANEL;

INLINE void wait(unsigned mbarrier, unsigned parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(mbarrier), "r"(parity) : "memory");
}

INLINE void load_tile(unsigned tile, const TensorMap &map, bool transposed, int across, int deep,
                      unsigned mbarrier) {
  for (int panel = 0; panel < 2; panel++, across += 64)
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(tile + panel * PANEL), "l"(&map),
        "r"(transposed ? across : deep), "r"(transposed ? deep : across), "r"(mbarrier) : "memory");
}

// Of the 16 steps of depth that start at `deep`.
INLINE unsigned long long descriptor(unsigned tile, bool transposed, int deep) {
  unsigned long long start = tile + deep * (transposed ? 128 : 2), leading = PANEL, stride = 1024;
  return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | 1ull << 62;
}

#define FOUR(at) "+f"(sums[at]), "+f"(sums[at + 1]), "+f"(sums[at + 2]), "+f"(sums[at + 3])
#define SIXTEEN(at) FOUR(at), FOUR(at + 4), FOUR(at + 8), FOUR(at + 12)
#define SUMS SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
#define TEN(tens)                                                                          \
  "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, %" #tens "5, %" #tens \
  "6, %" #tens "7, %" #tens "8, %" #tens "9, "

extern "C" __global__ __attribute__((launch_bounds(384, 1))) void matmul(MAP a, MAP b, MAP c,
                                                                         int steps) {
  extern __shared__ __attribute__((aligned(1024))) char memory[];
  const unsigned tiles = (unsigned long long)(__attribute__((address_space(3))) char *)memory;
  const unsigned results = tiles + STAGES * STAGE;
  const unsigned full = results + 4 * PANEL, empty = full + 8 * STAGES;
  const int thread = threadIdx.x, group = thread / 128, lane = thread % 32;
  const int row = blockIdx.x * 128, column = blockIdx.y * 128;

  if (thread == 0) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&a));
    for (int stage = 0; stage < STAGES; stage++) {
      asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(full + 8 * stage) : "memory");
      asm volatile("mbarrier.init.shared.b64 [%0], 8;" ::"r"(empty + 8 * stage) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncthreads();

  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (thread != 256) return;
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
      const unsigned stage = step % STAGES, tile = tiles + stage * STAGE, arrived = full + 8 * stage;
      wait(empty + 8 * stage, (step / STAGES + 1) % 2);
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(arrived), "n"(STAGE)
                   : "memory");
      load_tile(tile, a, A_TRANSPOSED, row, step * 64, arrived);
      load_tile(tile + 2 * PANEL, b, B_TRANSPOSED, column, step * 64, arrived);
    }
    return;
  }

  asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
  float sums[64] = {};
  int step = 0;
#pragma unroll 1
  do {
    const unsigned stage = step % STAGES, tile = tiles + stage * STAGE;
    wait(full + 8 * stage, step / STAGES % 2);
    asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
#pragma unroll
    for (int deep = 0; deep < 64; deep += 16)
      asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" TEN() TEN(1) TEN(2)
                       TEN(3) TEN(4) TEN(5) "%60, %61, %62, %63}, %64, %65, 1, 1, 1, %66, %67;"
                   : SUMS
                   : "l"(descriptor(tile + group * PANEL, A_TRANSPOSED, deep)),
                     "l"(descriptor(tile + 2 * PANEL, B_TRANSPOSED, deep)), "n"(A_TRANSPOSED),
                     "n"(B_TRANSPOSED));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (step > 0 && lane == 0)
      asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(empty + 8 * ((step - 1) % STAGES))
                   : "memory");
  } while (++step < steps);
  asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");

  const unsigned result = results + group * 2 * PANEL, line = thread % 128 / 32 * 16 + lane % 16;
#pragma unroll
  for (int sixteen = 0; sixteen < 8; sixteen++) {
    unsigned pairs[4];
    for (int pair = 0; pair < 4; pair++) {
      const float *two = sums + 8 * sixteen + 2 * pair;
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs[pair]) : "f"(two[1]), "f"(two[0]));
    }
    const unsigned piece = (sixteen % 4 * 2 + lane / 16) ^ line % 8;
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     result + sixteen / 4 * PANEL + line * 128 + piece * 16),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]) : "memory");
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("bar.sync %0, 128;" ::"r"(1 + group) : "memory");
  if (thread % 128 == 0) {
    for (int panel = 0; panel < 2; panel++)
      asm volatile(
          "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&c),
          "r"(column + 64 * panel), "r"(row + 64 * group), "r"(result + panel * PANEL) : "memory");
    asm volatile("cp.async.bulk.commit_group;");
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  }
}
