// Two blocks add up the same tiles. Each loads half of every tile for both, and all that orders this is
// CUTLASS's: its pipeline, its multicast and its barrier of the cluster.

#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/copy_sm90_tma.hpp>
#include <cutlass/pipeline/sm90_pipeline.hpp>

constexpr int STAGES = 2, ROWS = 8, COLUMNS = 16, CONSUMERS = 128;
using Pipeline = cutlass::PipelineTmaAsync<STAGES>;

struct alignas(64) TensorMap {
  char opaque[128];
};

extern "C" __global__ __cluster_dims__(2, 1, 1) void sum_tiles(const __grid_constant__ TensorMap x, float *sums,
                                                               int steps) {
  __shared__ alignas(128) float tiles[STAGES][ROWS * COLUMNS];
  __shared__ alignas(8) char memory[sizeof(Pipeline::SharedStorage)];
  auto &barriers = reinterpret_cast<Pipeline::SharedStorage &>(memory);
  const bool consumes = threadIdx.x < CONSUMERS;
  Pipeline::Params params;
  params.transaction_bytes = sizeof tiles[0];
  params.role = consumes ? Pipeline::ThreadCategory::Consumer : Pipeline::ThreadCategory::Producer;
  params.is_leader = threadIdx.x == CONSUMERS;
  params.num_consumers = CONSUMERS;
  Pipeline pipeline(barriers, params, cute::Shape<cute::_2, cute::_1, cute::_1>{});
  cute::cluster_sync();

  if (consumes) {
    float sum = 0;
    Pipeline::PipelineState state;
    for (int step = 0; step < steps; step++, ++state) {
      pipeline.consumer_wait(state);
      sum += tiles[state.index()][threadIdx.x];
      // One thread releases a stage for all, and TMA writes it next.
      cutlass::arch::fence_view_async_shared();
      asm volatile("bar.sync 1, 128;" ::: "memory");
      pipeline.consumer_release(state);
    }
    sums[blockIdx.x * CONSUMERS + threadIdx.x] = sum;
  } else if (params.is_leader) {
    auto state = cutlass::make_producer_start_state<Pipeline>();
    const int top = cute::block_rank_in_cluster() * ROWS / 2;
    for (int step = 0; step < steps; step++, ++state) {
      pipeline.producer_acquire(state);
      cute::SM90_TMA_LOAD_MULTICAST_2D::copy(&x, pipeline.producer_get_barrier(state), 3,
                                             uint64_t(cute::TMA::CacheHintSm90::EVICT_NORMAL),
                                             &tiles[state.index()][top * COLUMNS], blockIdx.x / 2 * COLUMNS,
                                             step * ROWS + top);
    }
    if (HAS_TAIL) pipeline.producer_tail(state);
  }
}
