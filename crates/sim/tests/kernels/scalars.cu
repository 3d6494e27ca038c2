// Plain C++, so that the compiler picks the instructions. Each PUT fills one row of the output.
typedef long long i64;
typedef unsigned long long u64;

#define START const int i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x; out += i
#define PUT(value) *out = (value), out += count

template <typename T, typename U>
__device__ void arithmetic(T a, T b, i64*& out, int count) {
    const int bits = 8 * sizeof(T), shift = b & (bits - 1);
    const bool divides = b != 0 && b != T(-1);
    PUT(T(u64(a) + u64(b)));
    PUT(T(u64(a) - u64(b)));
    PUT(T(u64(a) * u64(b) + 3));
    PUT(divides ? T(a / b) : 0);
    PUT(divides ? T(a % b) : 0);
    PUT(T(a / 7));
    PUT(a < b ? a : b);
    PUT(a > b ? a : b);
    PUT(T(a < 0 ? 0 - U(a) : U(a)));
    PUT(T(u64(a) << shift));
    PUT(T(a >> shift));
    PUT(T(U(a) << shift | U(a) >> (-shift & (bits - 1))));
    PUT(T((a & ~b) ^ (b | 0x55)));
    PUT(a >> 3 & 15);
    PUT((a >= b) != (a & 1));
}

extern "C" __global__ void integers(const i64* as, const i64* bs, i64* out) {
    START;
    arithmetic<signed char, unsigned char>(as[i], bs[i], out, count);
    arithmetic<unsigned char, unsigned char>(as[i], bs[i], out, count);
    arithmetic<short, unsigned short>(as[i], bs[i], out, count);
    arithmetic<unsigned short, unsigned short>(as[i], bs[i], out, count);
    arithmetic<int, unsigned>(as[i], bs[i], out, count);
    arithmetic<unsigned, unsigned>(as[i], bs[i], out, count);
    arithmetic<i64, u64>(as[i], bs[i], out, count);
    arithmetic<u64, u64>(as[i], bs[i], out, count);
}

extern "C" __global__ void bits(const i64* __restrict__ as, const i64* __restrict__ bs, i64* out) {
    START;
    i64 a = as[i], b = bs[i];
    unsigned x = a;
    PUT(__popc(x));
    PUT(__popcll(a));
    PUT(__clz(x));
    PUT(__clzll(a));
    PUT(__brev(x));
    PUT(__brevll(a));
    PUT(__mulhi(int(a), int(b)));
    PUT(__mul64hi(a, b));
    PUT(__umul64hi(u64(a), u64(b)));
    PUT(x >> 24 | (x >> 8 & 0xff00) | (x << 8 & 0xff0000) | x << 24);
    PUT(i64(int(a)) * int(b) + a);
    PUT(((__int128)a * b + ((__int128)b << 40) - u64(a)) >> 64);
}

extern "C" __global__ void conversions(const double* ds, const i64* ns, double* out) {
    START;
    double d = ds[i];
    float f = d, g = ds[count - 1 - i];
    i64 n = ns[i];
    PUT(f);
    PUT(rintf(f));
    PUT(floorf(f));
    PUT(ceilf(f));
    PUT(truncf(f));
    PUT(int(f));
    PUT(i64(d * 1e6));
    PUT(unsigned(f < 0 ? -f : f));
    PUT(float(n));
    PUT(float(u64(n)));
    PUT(float(int(n)));
    PUT(float(unsigned(n)));
    PUT(float(short(n)));
    PUT(double(n));
    PUT(f / g);
    PUT(d / g);
    PUT(sqrtf(f));
    PUT(copysignf(f, g));
    PUT(fminf(sqrtf(f), g));
    PUT(!(sqrtf(f) < g));
}

__constant__ int primes[5] = {2, 3, 5, 7, 11};
__device__ short offsets[3] = {-100, 0, 100};

// Divergent loops, a switch, tables and a local array, and then a shuffle that needs all lanes back.
extern "C" __global__ void branches(const int* seeds, int* out) {
    START;
    int n = seeds[i], visits[8] = {};
    for (int step = 0; n != 1; step++) {
        visits[n % 8]++;
        if (step == 40) break;
        if (n % 2 == 0) {
            n /= 2;
            continue;
        }
        switch (n % 7) {
            case 0: n /= 7; break;
            case 1: n += primes[step % 5]; break;
            case 2: while (n % 3 == 0) n /= 3; n += 2; break;
            case 3: n = n * 3 + 1; break;
            case 4: n += 101 + offsets[step % 3]; break;
            default: n -= 1;
        }
    }
    PUT(n);
    PUT(__shfl_xor_sync(~0u, float(visits[seeds[i] % 8]), 1));
}
