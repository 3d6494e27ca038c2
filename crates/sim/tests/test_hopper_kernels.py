"""Kernels for sm_90a give what NumPy gives, and fail when their synchronization is broken."""

import re
from dataclasses import replace

import numpy as np
import pytest

from witness import (
    Kernel,
    Out,
    SimError,
    Tiled,
    assemble,
    compile_triton,
    compile_with_clang,
    from_half,
    run,
    to_half,
)


def factors(m, n, k):
    """Sums of their products are exact in f32, in any order."""
    rng = np.random.default_rng(0)
    return rng.integers(-16, 17, (m, k)) / 8, rng.integers(-16, 17, (k, n)) / 8


def halves(matrix, transposed=False, kind="f16"):
    return np.ascontiguousarray(to_half(matrix.T if transposed else matrix, kind))


def edited(kernel, pattern, replacement):
    ptx, count = re.subn(pattern, replacement, kernel.ptx)
    assert count > 0, pattern
    return replace(kernel, ptx=ptx)


def descriptor(ty, *block):
    return f"tensordesc<{ty}[{','.join(map(str, block))}]>"


def described(kernel, *tensors):
    """Triton follows each tensor map with the shape, and the strides in elements."""
    args = []
    for tensor, layout in zip(tensors, kernel.tensor_maps, strict=True):
        array = tensor.array if isinstance(tensor, Out) else tensor
        args += [Tiled(tensor, layout["block_size"], [0, 32, 64, 128][layout["swizzle"]])]
        args += [*array.shape, *(np.int64(stride // array.itemsize) for stride in array.strides)]
    return args


def test_triton_wgmma_after_cp_async_needs_a_proxy_fence():
    types = ["*fp16", "*fp16", "*fp32", "i32", "i32", "i32"]
    kernel = compile_triton("matmul", types, 90, a_transposed=0, b_transposed=0)
    m, n, k = 80, 112, 176
    a, b = factors(m, n, k)
    c = np.empty((m, n), np.float32)
    args = (2, 2), halves(a), halves(b), Out(c), m, n, k
    # The manual puts cp.async in the generic proxy, and Triton leaves the fence out.
    with pytest.raises(SimError, match=r"no fence\.proxy\.async"):
        run(kernel, *args)
    run(edited(kernel, r"cp\.async\.wait_group\s+\d+;", r"\g<0> fence.proxy.async;"), *args)
    np.testing.assert_array_equal(c, a @ b)


def test_triton_wgmma_with_a_in_registers():
    kernel = compile_triton("chained_dots", ["*fp16", "*fp16", "*fp32"], 90)
    assert re.search(r"wgmma\.mma_async\S+ \{[^}]+\}, \{", kernel.ptx)
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 64, 64))
    c = np.empty((64, 64), np.float32)
    run(kernel, (1,), halves(a), halves(b), Out(c))
    np.testing.assert_array_equal(c, a @ b @ b.T)


# The shorter side of a tile picks its swizzle: 32, 64 or 128 bytes.
@pytest.mark.parametrize(
    ("ty", "a_transposed", "b_transposed", "width", "depth"),
    [
        ("fp16", 0, 0, 128, 64),
        ("bf16", 1, 1, 64, 64),
        ("fp16", 0, 0, 256, 64),
        ("fp16", 1, 1, 128, 128),
        ("fp16", 0, 1, 32, 32),
        ("fp16", 1, 0, 32, 16),
        ("bf16", 0, 0, 16, 16),
    ],
)
def test_triton_tma_matmul(ty, a_transposed, b_transposed, width, depth):
    a_block, b_block = (64, depth), (depth, width)
    blocks = a_block[:: -1 if a_transposed else 1], b_block[:: -1 if b_transposed else 1]
    types = [descriptor(ty, *block) for block in (*blocks, (64, width))] + ["i32"]
    kernel = compile_triton(
        "tiled_matmul", types, 90, a_transposed=a_transposed, b_transposed=b_transposed
    )
    assert f", 1, 1, {a_transposed}, {1 - b_transposed};" in kernel.ptx
    assert "stmatrix" in kernel.ptx
    m, n, k, kind = 72, width + 8, 6 * depth + 8, ty.replace("fp", "f")
    a, b = factors(m, n, k)
    c = np.empty((m, n), np.uint16)
    inputs = halves(a, a_transposed, kind), halves(b, b_transposed, kind)
    profile = run(kernel, (2, 2), *described(kernel, *inputs, Out(c)), k)
    np.testing.assert_array_equal(c, to_half(a @ b, kind))
    assert profile["global_bytes_read"] == 2 * sum(matrix.nbytes for matrix in inputs)
    assert profile["global_bytes_written"] == c.nbytes


@pytest.mark.parametrize(("block", "width"), [(128, 64), (64, 128)])
def test_triton_attention_with_weights_in_registers(block, width):
    types = [descriptor("fp16", 1, rows, width) for rows in (64, block, block)] + ["*fp32", "i32"]
    kernel = compile_triton("attention_products", types, 90)
    assert re.search(rf"wgmma\S+m64n{width}k16\S+ \{{[^}}]+\}}, \{{.*, 1, 1, 1;", kernel.ptx)
    rng, keys = np.random.default_rng(0), 3 * block + 9
    q, k, v = (rng.integers(-2, 3, (2, rows, width)) for rows in (64, keys, keys))
    out = np.empty((2, 64, width), np.float32)
    run(kernel, (2,), *described(kernel, *map(halves, (q, k, v))), Out(out), keys)
    np.testing.assert_array_equal(out, q @ k.swapaxes(1, 2) @ v)


def test_triton_box_of_five_dimensions():
    kernel = compile_triton("unpack_box", [descriptor("fp32", 2, 2, 2, 8, 8), "*fp32"], 90)
    x = np.random.default_rng(0).random((2, 3, 4, 9, 8), np.float32)
    y = np.empty((2, 2, 2, 8, 8), np.float32)
    run(kernel, (1,), *described(kernel, x), Out(y))
    np.testing.assert_array_equal(y, np.pad(x, 4)[5:7, 3:5, 4:6, 6:14, 8:16])


def test_triton_warp_specialization():
    types = [descriptor("fp16", 128, 64), descriptor("fp16", 64, 128), "*fp32", "i32"]
    kernel = compile_triton("specialized_matmul", types, 90)
    assert "setmaxnreg" in kernel.ptx
    # Triton initializes mbarriers that it never uses, on top of each other and of a tile.
    inits = re.findall(r"mbarrier\.init\S+ (\[\S+\])", kernel.ptx)
    for address in {address for address in inits if inits.count(address) > 1}:
        kernel = edited(kernel, rf"@\S+ mbarrier\.init\S+ {re.escape(address)}.*", "")
    # All its threads store the same word to tell workers their tasks, which counts as a race.
    first = re.findall(r"(@\S+) mbarrier\.init", kernel.ptx)[0]
    kernel = edited(kernel, r"st\.shared\S+\s+\[global_smem\+", rf"{first} \g<0>")
    k = 7 * 64
    a, b = factors(128, 128, k)
    c = np.empty((128, 128), np.float32)
    args = [*described(kernel, halves(a), halves(b)), Out(c), k]
    # It loads half of A for each consumer, and still asks the host for a box of all of it.
    with pytest.raises(SimError, match="expects 8192 bytes and is sent 16384"):
        run(kernel, (1,), *args)
    args[0] = replace(args[0], box=[64, 64])
    run(kernel, (1,), *args)
    np.testing.assert_array_equal(c, a @ b)


def pipeline(a_transposed=0, b_transposed=0):
    options = f"-DA_TRANSPOSED={a_transposed}", f"-DB_TRANSPOSED={b_transposed}"
    ptx = compile_with_clang("hopper.cu", *options, arch="90a")
    return Kernel(ptx, "matmul", 384, shared_bytes=4 * 32768 + 48)


def run_pipeline(kernel, a_transposed=0, b_transposed=0):
    m, n, k = 200, 136, 8 * 64 - 8
    a, b = factors(m, n, k)
    c = np.empty((m, n), np.uint16)
    tensors = halves(a, a_transposed), halves(b, not b_transposed), Out(c)
    profile = run(kernel, (2, 2), *(Tiled(tensor, [64, 64], 128) for tensor in tensors), 8)
    np.testing.assert_array_equal(from_half(c, "f16"), (a @ b).astype(np.float16))
    return profile


@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0)])
def test_pipeline(transposed):
    profile = run_pipeline(pipeline(*transposed), *transposed)
    assert profile["bank_conflicts"] == 0
    products = [line for line in profile["lines"] if line["opcode"].startswith("wgmma")]
    # 4 blocks of 8 warps take 8 steps, and read A and B.
    assert [(line["shared_accesses"], line["in_main_loop"]) for line in products] == [
        (512, True)
    ] * 4


def test_ptxas_takes_the_pipeline_as_it_is():
    report = assemble(pipeline().ptx, "sm_90a")
    # It reports a loss of performance where it serializes wgmma or drops setmaxnreg.
    assert "Performance Loss" not in report
    assert "Used 168 registers" in report
    assert " 0 bytes spill stores" in report


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"(expect_tx.*), 32768;", r"\1, 32784;", "expects 32784 bytes and is sent 32768"),
        (r"(expect_tx.*), 32768;", r"\1, 32752;", "too many bytes"),
        (r"(expect_tx.*), 32768;", r"\1, 24576;", "the copy is one too many"),
        (r"(mbarrier\.init.*), 8;", r"\1, 9;", "the wait never ends"),
        (r"(mbarrier\.init.*), 8;", r"\1, 4;", "one too many|before the wait for the wgmma|races"),
        (r"wait_group\.sync\.aligned 1", "wait_group.sync.aligned 2", "wait for the wgmma|races"),
        (r"wgmma\.wait_group\.sync\.aligned 0;", "", "a register of the wgmma"),
        (r"wgmma\.fence\.sync\.aligned;", "", r"no wgmma\.fence"),
        (r"fence\.proxy\.async\.shared::cta;", "", r"no fence\.proxy\.async"),
        (r"bar\.sync \S+, 128;", "", "never written|races"),
        (r"bar\.sync\s+0;", "", "races"),
        (r"@!done bra again;", "", "one too many"),
        (r"cp\.async\.bulk\.wait_group\.read 0;", "", "ends before the wait for this copy"),
        (r"u32 232;", "u32 240;", "not given up enough registers"),
    ],
)
def test_broken_pipeline(pattern, replacement, message):
    with pytest.raises(SimError, match=rf"PTX line \d+, block .*({message})"):
        run_pipeline(edited(pipeline(), pattern, replacement))
