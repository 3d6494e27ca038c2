template <typename Combine>
__device__ float reduce(float value, float* partial, Combine combine) {
    for (int lanes = 16; lanes > 0; lanes /= 2) value = combine(value, __shfl_xor_sync(~0u, value, lanes));
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    value = partial[0];
    for (unsigned warp = 1; warp < blockDim.x / 32; warp++) value = combine(value, partial[warp]);
    return value;
}

// A block for each row. Lanes leave the loops at different times, and the output is read back.
extern "C" __global__ void softmax(const float* in, float* out, int columns) {
    __shared__ float maxima[32], sums[32];
    in += blockIdx.x * columns;
    out += blockIdx.x * columns;
    float most = -3e38f, sum = 0;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) most = fmaxf(most, in[i]);
    most = reduce(most, maxima, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += out[i] = expf(in[i] - most);
    sum = reduce(sum, sums, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < columns; i += blockDim.x) out[i] /= sum;
}
