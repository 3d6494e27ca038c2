// The kernels of kernels.cu.

#include <metal_stdlib>
using namespace metal;

[[max_total_threads_per_threadgroup(32)]]
kernel void add(device const float* a [[buffer(0)]],
                device const float* b [[buffer(1)]],
                device float* sum [[buffer(2)]],
                uint i [[thread_index_in_threadgroup]]) {
    sum[i] = a[i] + b[i];
}

[[max_total_threads_per_threadgroup(1)]]
kernel void below_ten(device const float* x [[buffer(0)]], device uchar* flag [[buffer(1)]]) {
    *flag = *x < 10;
}

struct Parameters {
    int last, scale, shift;
};

[[max_total_threads_per_threadgroup(32)]]
kernel void reverse(device const float* x [[buffer(0)]],
                    device float* y [[buffer(1)]],
                    constant Parameters const* p [[buffer(2)]],
                    threadgroup float* staged [[threadgroup(0)]],
                    uint i [[thread_index_in_threadgroup]]) {
    staged[i] = x[i];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    y[i] = staged[p->last - i] * p->scale + p->shift;
}
