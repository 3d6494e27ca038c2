// The kernels of kernels.ptx and one more, for both CUDA and HIP.

static_assert(__cplusplus >= 201703L, "kernels are C++17");

extern "C" __global__ void add(const float* a, const float* b, float* sum) {
    sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}

extern "C" __global__ void below_ten(const float* x, unsigned char* flag) {
    *flag = *x < 10;
}

struct Parameters {
    int last, scale, shift;
};

extern "C" __global__ void reverse(const float* x, float* y, Parameters p) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = staged[p.last - threadIdx.x] * p.scale + p.shift;
}
