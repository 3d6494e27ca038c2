"""PTX from Triton gives what NumPy gives."""

import numpy as np
import pytest

from witness import Out, compile_triton, from_half, run, to_half

DTYPES = {"fp32": np.float32, "fp64": np.float64, "i8": np.int8, "u8": np.uint8}
DTYPES |= {"i16": np.int16, "i32": np.int32, "i64": np.int64}
HALVES = {"fp16": "f16", "bf16": "bf16"}


def encode(values, ty):
    return to_half(values, HALVES[ty]) if ty in HALVES else values.astype(DTYPES[ty])


def decode(stored, ty):
    return from_half(stored, HALVES[ty]) if ty in HALVES else stored


def run_matmul(ty, a_transposed, b_transposed):
    types = [f"*{ty}", f"*{ty}", "*fp32", "i32", "i32", "i32"]
    kernel = compile_triton("matmul", types, a_transposed=a_transposed, b_transposed=b_transposed)
    m, n, k = 80, 112, 176
    rng = np.random.default_rng(0)
    # Sums of small multiples of 1/8 are exact in any order.
    a, b = rng.integers(-16, 17, (m, k)) / 8, rng.integers(-16, 17, (k, n)) / 8
    c = np.empty((m, n), np.float32)
    inputs = encode(a.T if a_transposed else a, ty), encode(b.T if b_transposed else b, ty)
    profile = run(kernel, (2, 2), *inputs, Out(c), m, n, k)
    np.testing.assert_array_equal(c, a @ b)
    return kernel.ptx, profile


@pytest.mark.parametrize(("a_transposed", "b_transposed"), [(0, 0), (0, 1), (1, 0)])
@pytest.mark.parametrize("ty", ["fp16", "bf16"])
def test_tensor_core_matmul(ty, a_transposed, b_transposed):
    ptx, profile = run_matmul(ty, a_transposed, b_transposed)
    assert all(opcode in ptx for opcode in ["mma.sync", "ldmatrix", "cp.async"])
    assert (".trans." in ptx) == bool(a_transposed or not b_transposed)
    # Triton swizzles its tiles to avoid bank conflicts, so this checks our model of the banks.
    main_loop = [line for line in profile["lines"] if line["in_main_loop"]]
    assert {line["opcode"].split(".")[0] for line in main_loop} == {"ldmatrix", "cp"}
    assert [line for line in main_loop if line["bank_conflicts"]] == []


def test_f32_matmul():
    ptx, _ = run_matmul("fp32", 0, 0)
    assert "fma.rn.f32" in ptx


def test_tf32_matmul_drops_low_bits():
    kernel = compile_triton("one_dot", ["*fp32"] * 3)
    assert "m16n8k8.row.col.f32.tf32.tf32.f32" in kernel.ptx
    rng = np.random.default_rng(0)
    exact = (rng.integers(-16, 17, (2, 64, 64)) / 8).astype(np.float32)
    a, b = (exact.view(np.uint32) | rng.integers(0, 2**13, exact.shape, np.uint32)).view(np.float32)
    c = np.empty_like(a)
    run(kernel, (1,), a, b, Out(c))
    np.testing.assert_array_equal(c, exact[0] @ exact[1])


def test_int8_matmul():
    kernel = compile_triton("one_dot", ["*i8", "*i8", "*i32"])
    assert "m16n8k32.row.col.satfinite.s32.s8.s8.s32" in kernel.ptx
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 64, 64), np.int8)
    c = np.empty(a.shape, np.int32)
    run(kernel, (1,), a, b, Out(c))
    np.testing.assert_array_equal(c, a.astype(np.int32) @ b)


@pytest.mark.parametrize("arch", [80, 90])
def test_softmax(arch):
    x = np.random.default_rng(0).normal(0, 2, (5, 1008)).astype(np.float32)
    y = np.empty_like(x)
    profile = run(compile_triton("softmax", ["*fp32", "*fp32", "i32"], arch), (5,), x, Out(y), 1008)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), rtol=3e-6)
    assert profile["global_bytes_read"] == profile["global_bytes_written"] == x.nbytes
    assert profile["global_sectors"] == profile["global_sectors_minimum"]


def test_prefix_sums():
    x = np.random.default_rng(0).integers(-(2**40), 2**40, 1024)
    y = np.empty_like(x)
    run(compile_triton("prefix_sums", ["*i64", "*i64"]), (1,), x, Out(y))
    np.testing.assert_array_equal(y, x.cumsum())


@pytest.mark.parametrize(
    "pair",
    [
        *["fp32 fp16", "fp32 bf16", "fp16 fp32", "bf16 fp32", "fp16 bf16", "fp64 fp16"],
        *["fp32 i8", "fp16 i32", "bf16 i16", "i8 fp16", "u8 fp32", "i32 bf16", "i8 i64", "i32 i8"],
    ],
)
def test_conversions(pair):
    source, result = pair.split()
    rng = np.random.default_rng(0)
    values = rng.uniform(-127, 127, 1024)
    if source[0] in "fb" and result[0] in "fb":
        values *= 2.0 ** rng.integers(-32, 12, 1024)
    x = encode(abs(values) if source == "u8" else values, source)
    expected = encode(decode(x, source), result)
    y = np.empty_like(expected)
    run(compile_triton("convert", [f"*{source}", f"*{result}"], 90), (1,), x, Out(y))
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("arch", [80, 90])
@pytest.mark.parametrize("ty", ["fp16", "bf16", "i8", "i16"])
def test_narrow_arithmetic(ty, arch):
    x, y = encode(np.random.default_rng(0).uniform(-127, 127, (2, 1024)), ty)
    a, b = decode(x, ty), decode(y, ty)
    expected = np.array([a + b, a * b, np.maximum(a, b), np.where(a < b, abs(a), b - a)])
    out = np.empty_like(x, shape=expected.shape)
    run(compile_triton("arithmetic", [f"*{ty}"] * 3, arch), (1,), x, y, Out(out))
    np.testing.assert_array_equal(out, encode(expected, ty))
