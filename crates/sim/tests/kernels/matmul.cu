// C = A * B through double-buffered shared memory. TYPE is "f16" or "bf16".
// NO_WAIT and NO_BARRIER each plant a bug that hardware would often hide.

__device__ unsigned shared_address(const void* pointer) {
    unsigned long long address;
    asm("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(pointer));
    return address;
}

__device__ void copy16(void* to, const void* from, bool inside) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(shared_address(to)), "l"(from), "r"(inside ? 16 : 0) : "memory");
}

__device__ void commit() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

__device__ void wait_for_all_but_the_newest_tile() {
#ifndef NO_WAIT
    asm volatile("cp.async.wait_group 1;" ::: "memory");
#endif
    __syncthreads();
}

// A block of four warps computes 32x16 of C. B is k x n, or n x k with B_TRANSPOSED.
extern "C" __global__ void tensor_cores(const short* a, const short* b, float* c, int m, int n, int k) {
    // A row of 16 values is padded to 24, which spreads eight rows over all banks.
    __shared__ __align__(16) short as[2][32][24], bs[2][16][24];
    int t = threadIdx.x, lane = t % 32, top = blockIdx.y * 32, left = blockIdx.x * 16;
    int warp_top = t / 64 * 16, warp_left = t / 32 % 2 * 8;
    auto fetch = [&](int stage, int from) {
        int row = t % 64 / 2, column = t % 2 * 8;
        if (t < 64)
            copy16(&as[stage][row][column], a + (top + row) * k + from + column, top + row < m && from < k);
        else if (t < 96)
#if B_TRANSPOSED
            copy16(&bs[stage][row][column], b + (left + row) * k + from + column, from < k);
#else
            copy16(&bs[stage][row][column], b + (from + row) * n + left + column, from < k);
#endif
        commit();
    };
    float d[4] = {};
    fetch(0, 0);
    for (int from = 0, stage = 0; from < k; from += 16, stage ^= 1) {
        fetch(stage ^ 1, from + 16);
        wait_for_all_but_the_newest_tile();
        unsigned x[4], y[2];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                     : "r"(shared_address(&as[stage][warp_top + lane % 16][lane / 16 * 8])));
#if B_TRANSPOSED
        for (int half = 0; half < 2; half++) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                         : "=r"(y[half]) : "r"(shared_address(&bs[stage][warp_left + lane % 8][half * 8])));
            asm("mma.sync.aligned.m16n8k8.row.col.f32." TYPE "." TYPE ".f32"
                " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                : "r"(x[2 * half]), "r"(x[2 * half + 1]), "r"(y[half]));
        }
#else
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                     : "=r"(y[0]), "=r"(y[1]) : "r"(shared_address(&bs[stage][lane % 16][warp_left])));
        asm("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32"
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
#endif
#ifndef NO_BARRIER
        __syncthreads();
#endif
    }
    for (int i = 0; i < 4; i++) {
        int row = top + warp_top + lane / 4 + i / 2 * 8;
        if (row < m) c[row * n + left + warp_left + lane % 4 * 2 + i % 2] = d[i];
    }
}

struct __align__(16) Four {
    float at[4];
};

// A block of 256 threads computes 64x64 of C, 4x4 in each thread, in 16 KiB of dynamic shared memory.
extern "C" __global__ void register_tiles(const Four* a, const Four* b, Four* c, int m, int n, int k) {
    extern __shared__ Four tiles[][2][256];
    int t = threadIdx.x, x = t % 16, y = t / 16, top = blockIdx.y * 64, left = blockIdx.x * 64;
    auto fetch = [&](int stage, int from) {
        copy16(&tiles[stage][0][t], a + ((top + t / 4) * k + from) / 4 + t % 4, top + t / 4 < m && from < k);
        copy16(&tiles[stage][1][t], b + ((from + y) * n + left) / 4 + x, from < k);
        commit();
    };
    Four sums[4] = {};
    fetch(0, 0);
    for (int from = 0, stage = 0; from < k; from += 16, stage ^= 1) {
        fetch(stage ^ 1, from + 16);
        wait_for_all_but_the_newest_tile();
#pragma unroll
        for (int step = 0; step < 4; step++) {
            Four as[4], bs[4];
            for (int i = 0; i < 4; i++) {
                as[i] = tiles[stage][0][(y * 4 + i) * 4 + step];
                bs[i] = tiles[stage][1][(step * 4 + i) * 16 + x];
            }
#pragma unroll
            for (int p = 0; p < 64; p++) {
                float& sum = sums[p / 4 % 4].at[p % 4];
                sum = fmaf(as[p / 4 % 4].at[p / 16], bs[p / 16].at[p % 4], sum);
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        if (top + y * 4 + i < m) c[((top + y * 4 + i) * n + left) / 4 + x] = sums[i];
}
