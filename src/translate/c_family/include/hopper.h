//@ begin_products copy_panel
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
  #error "these kernels need sm_90a: compile them for that, or give tosac the --arch of this GPU"
#endif

//@ TensorMap
// CUDA's CUtensorMap.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

//@ shared_address
#ifdef __CUDACC__
HELPER int shared_address(const void* place) { return int(__cvta_generic_to_shared(place)); }
#endif

//@ same_in_warp
// Tells the compiler that the value is that of the whole warp.
HELPER int same_in_warp(int value) { return __shfl_sync(0xffffffffu, value, 0); }

//@ sync_first
#ifdef __CUDACC__
// A barrier for the first so many threads alone.
HELPER void sync_first(int threads) { asm volatile("bar.sync 1, %0;" :: "r"(threads) : "memory"); }
#endif

//@ raise_registers
#ifdef __CUDACC__
// Gives each thread of the warpgroup N registers, of those that another has given up.
template <int N>
HELPER void raise_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(N)); }
#endif

//@ lower_registers
#ifdef __CUDACC__
template <int N>
HELPER void lower_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(N)); }
#endif

//@ start_barrier
#ifdef __CUDACC__
// A phase of the barrier ends after so many arrivals.
HELPER void start_barrier(int barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
}
#endif

//@ publish_barriers
#ifdef __CUDACC__
// Lets TMA see the barriers that this thread has started.
HELPER void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}
#endif

//@ publish_writes
#ifdef __CUDACC__
// Lets wgmma see what this thread has written, once a barrier has followed.
HELPER void publish_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
#endif

//@ arrive
#ifdef __CUDACC__
HELPER void arrive(int barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" :: "r"(barrier) : "memory");
}
#endif

//@ expect_bytes
#ifdef __CUDACC__
// Arrives, and keeps the phase open until copies have brought so many bytes.
HELPER void expect_bytes(int barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
               :: "r"(barrier), "r"(bytes) : "memory");
}
#endif

//@ wait_for_phase
#ifdef __CUDACC__
// Waits for the end of the phase with this parity. That before the first has ended.
HELPER void wait_for_phase(int barrier, int parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
               "@!done bra again; }" :: "r"(barrier), "r"(parity) : "memory");
}
#endif

//@ copy_panel
#ifdef __CUDACC__
// Starts copying a panel by TMA: lines of 64 elements, swizzled, with zeros outside the matrix.
HELPER void copy_panel(int to, const TensorMap& map, int x, int y, int matrix, int barrier) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%2, %3, %4}], [%5];"
               :: "r"(to), "l"(&map), "r"(x), "r"(y), "r"(matrix), "r"(barrier) : "memory");
}
#endif

//@ describe_panels
// What wgmma needs to know of panels: where they start, how far apart they are, that the next eight
// lines are 1024 bytes on, and that they have the 128-byte swizzle.
HELPER i64 describe_panels(int address, int bytes_apart) {
  return i64(1 << 30 | 1024 / 16) << 32 | i64(bytes_apart / 16 << 16 | (address >> 4 & 16383));
}

//@ WGMMA_SUMS
#define WGMMA_SUMS(c) \
  "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]), "+f"(c[7])

//@ keep_in_place
#ifdef __CUDACC__
// Keeps the compiler from moving any use of these registers past this point.
HELPER void keep_in_place(f32x8& c) { asm volatile("" : WGMMA_SUMS(c) :: "memory"); }

HELPER void keep_in_place(i32x4& a) {
  asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]) :: "memory");
}

template <typename T, int N>
HELPER void keep_in_place(T (&all)[N]) {
  #pragma unroll
  for (int i = 0; i < N; ++i) keep_in_place(all[i]);
}
#endif

//@ begin_products
#ifdef __CUDACC__
// Hands the sums, and any A in registers, over to wgmma.
template <typename... Registers>
HELPER void begin_products(Registers&... registers) {
  (keep_in_place(registers), ...);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
#endif

//@ commit_products
#ifdef __CUDACC__
// Closes the group of the products that were started since the last one.
HELPER void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
#endif

//@ wait_for_products
#ifdef __CUDACC__
// Waits until no more than the last N groups are under way, and takes these registers back.
template <int N, typename... Registers>
HELPER void wait_for_products(Registers&... registers) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(N) : "memory");
  (keep_in_place(registers), ...);
}
#endif
