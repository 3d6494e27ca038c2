"""PTX from NVRTC, and from LLVM's back end, gives what NumPy gives."""

import numpy as np
import pytest

from witness import Kernel, Out, SimError, compile_cuda, compile_with_clang, from_half, run, to_half

both_compilers = pytest.mark.parametrize(
    "compiler", [compile_cuda, compile_with_clang], ids=["nvrtc", "clang"]
)
EDGES = [0, 1, -1, 7, 127, -128, 2**15, 2**31, 2**31 - 1, -(2**31), 2**32, 2**63 - 1, -(2**63)]


def integer_pairs():
    rng = np.random.default_rng(0)
    random = rng.integers(-(2**63), 2**63, (2, 256)) >> rng.integers(0, 64, (2, 256))
    edges = np.array(np.meshgrid(EDGES, EDGES)).reshape(2, -1)
    return np.concatenate([edges, random], axis=1)[:, :384].copy()


def wrap(value, bits, signed=True):
    value %= 1 << bits
    return value - (1 << bits) if signed and value >> (bits - 1) else value


def assert_rows(actual, expected_by_thread):
    expected = [[wrap(int(value), 64) for value in row] for row in expected_by_thread]
    np.testing.assert_array_equal(actual, np.array(expected).T)


def run_tensor_cores(ptx, kind, transposed):
    m, n, k = 50, 48, 80
    rng = np.random.default_rng(0)
    # Sums of small multiples of 1/8 are exact in any order.
    a, b = rng.integers(-16, 17, (m, k)) / 8, rng.integers(-16, 17, (k, n)) / 8
    c = np.empty((m, n), np.float32)
    inputs = to_half(a, kind), to_half(b.T if transposed else b, kind)
    assert (from_half(inputs[0], kind) == a).all()
    profile = run(Kernel(ptx, "tensor_cores", 128), (3, 2), *inputs, Out(c), m, n, k)
    np.testing.assert_array_equal(c, a @ b)
    return profile


@both_compilers
@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("kind", ["f16", "bf16"])
def test_tensor_core_matmul(compiler, kind, transposed):
    ptx = compiler("matmul.cu", f'-DTYPE="{kind}"', f"-DB_TRANSPOSED={transposed}")
    assert all(opcode in ptx for opcode in ["mma.sync", "ldmatrix", "cp.async"])
    lines = run_tensor_cores(ptx, kind, transposed)["lines"]
    loads = [line for line in lines if line["opcode"].startswith("ldmatrix")]
    assert any(line["in_main_loop"] for line in loads)
    assert sum(line["bank_conflicts"] for line in loads) == 0


@pytest.mark.parametrize(
    ("bug", "message"), [("NO_WAIT", "before the wait"), ("NO_BARRIER", "races with the read")]
)
def test_planted_bugs_are_found(bug, message):
    ptx = compile_cuda("matmul.cu", '-DTYPE="f16"', f"-D{bug}")
    with pytest.raises(SimError, match=rf"kernel tensor_cores, PTX line \d+, .*thread .*{message}"):
        run_tensor_cores(ptx, "f16", transposed=False)


@both_compilers
def test_register_tiled_matmul(compiler):
    ptx = compiler("matmul.cu", '-DTYPE="f16"', "-DB_TRANSPOSED=0")
    assert "ld.shared.v4" in ptx
    m, n, k = 100, 128, 48
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-99, 99, shape).astype(np.float32) for shape in [(m, k), (k, n)])
    c = np.empty((m, n), np.float32)
    profile = run(Kernel(ptx, "register_tiles", 256, 16384), (2, 2), a, b, Out(c), m, n, k)
    np.testing.assert_array_equal(c, a @ b)
    assert profile["global_bytes_read"] == 2 * a.nbytes + 2 * b.nbytes
    assert profile["global_bytes_written"] == c.nbytes


@both_compilers
@pytest.mark.parametrize("arch", [75, 90])
def test_softmax(compiler, arch):
    x = np.random.default_rng(0).normal(0, 2, (5, 1001)).astype(np.float32)
    y = np.empty_like(x)
    run(Kernel(compiler("softmax.cu", arch=arch), "softmax", 96), (5,), x, Out(y), 1001)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), rtol=3e-6)


def integer_results(a, b, bits, signed):
    def divide(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    a, b = wrap(a, bits, signed), wrap(b, bits, signed)
    shift, pattern = b % bits, a % (1 << bits)
    divides = wrap(b, bits) not in (0, -1)
    results = [a + b, a - b, a * b + 3]
    results += [divide(a, b), a - divide(a, b) * b] if divides else [0, 0]
    results += [divide(a, 7), min(a, b), max(a, b), abs(a), a << shift, a >> shift]
    results += [pattern << shift | pattern >> (bits - shift), (a & ~b) ^ (b | 0x55)]
    results += [a >> 3 & 15, (a >= b) != (a & 1)]
    return [wrap(result, bits, signed) for result in results]


@both_compilers
def test_integers_of_every_width(compiler):
    pairs = integer_pairs()
    out = np.empty((8 * 15, 384), np.int64)
    run(Kernel(compiler("scalars.cu"), "integers", 128), (3,), *pairs, Out(out))
    types = [(bits, signed) for bits in (8, 16, 32, 64) for signed in (True, False)]
    expected = [
        [result for ty in types for result in integer_results(a, b, *ty)]
        for a, b in pairs.T.tolist()
    ]
    assert_rows(out, expected)


def bit_results(a, b):
    x, whole = a % 2**32, a % 2**64
    product = wrap(a, 32) * wrap(b, 32)
    results = [x.bit_count(), whole.bit_count(), 32 - x.bit_length(), 64 - whole.bit_length()]
    results += [int(f"{x:032b}"[::-1], 2), int(f"{whole:064b}"[::-1], 2)]
    results += [product >> 32, a * b >> 64, whole * (b % 2**64) >> 64]
    results += [int.from_bytes(x.to_bytes(4, "little"), "big"), product + a]
    return [*results, (a * b + (b << 40) - whole) >> 64]


@both_compilers
def test_bit_counts_and_wide_products(compiler):
    pairs = integer_pairs()
    out = np.empty((12, 384), np.int64)
    run(Kernel(compiler("scalars.cu"), "bits", 128), (3,), *pairs, Out(out))
    assert_rows(out, [bit_results(a, b) for a, b in pairs.T.tolist()])


@both_compilers
def test_conversions_and_float_arithmetic(compiler):
    rng = np.random.default_rng(0)
    d = rng.normal(size=384) * 10.0 ** rng.integers(-3, 8, 384)
    d[:8] = [0.5, 1.5, 2.5, -0.5, -2.5, 0.0, -0.0, 1e-42]
    n = integer_pairs()[0]
    out = np.empty((20, 384))
    run(Kernel(compiler("scalars.cu"), "conversions", 128), (3,), d, n, Out(out))
    f = d.astype(np.float32)
    g = f[::-1]
    expected = [f, np.rint(f), np.floor(f), np.ceil(f), np.trunc(f)]
    expected += [f.astype(np.int32), (d * 1e6).astype(np.int64), abs(f).astype(np.uint32)]
    for ty in [np.int64, np.uint64, np.int32, np.uint32, np.int16]:
        expected.append(n.astype(ty).astype(np.float32))
    with np.errstate(all="ignore"):
        root = np.sqrt(f)
        expected += [n.astype(np.float64), f / g, d / g, root, np.copysign(f, g)]
        expected += [np.fmin(root, g), ~(root < g)]
    np.testing.assert_array_equal(out, np.array(expected, np.float64))


def walk(seed):
    n, visits = seed, [0] * 8
    for step in range(41):
        if n == 1:
            break
        visits[n % 8] += 1
        if step == 40:
            break
        stripped = n
        while stripped % 3 == 0:
            stripped //= 3
        odd = [n // 7, n + [2, 3, 5, 7, 11][step % 5], stripped + 2, n * 3 + 1]
        odd += [n + 1 + step % 3 * 100, n - 1, n - 1]
        n = odd[n % 7] if n % 2 else n // 2
    return n, visits[seed % 8]


@both_compilers
def test_divergent_control_flow(compiler):
    seeds = np.random.default_rng(0).integers(1, 10**5, 256, np.int32)
    out = np.empty((2, 256), np.int32)
    profile = run(Kernel(compiler("scalars.cu"), "branches", 128), (2,), seeds, Out(out))
    ends, visits = np.array([walk(seed) for seed in seeds.tolist()]).T
    np.testing.assert_array_equal(out, [ends, visits[np.arange(256) ^ 1]])
    # The lanes are together again for each of the two stores.
    stores = [line for line in profile["lines"] if line["global_bytes_written"]]
    assert sum(line["executions"] for line in stores) == 2 * 8
