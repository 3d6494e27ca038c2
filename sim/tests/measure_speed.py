"""Prints the table of speeds in docs/sim.md."""

import os
import time

import numpy as np
from numpy.typing import NDArray

from witness import Kernel, Out, compile_triton, compile_with_clang, run


def measure(
    name: str, kernel: Kernel, grid: tuple[int, ...], *args: NDArray[np.generic] | Out | int
) -> None:
    seconds = []
    for profiled in (False, True):
        os.environ["NO_PROFILE"] = "1"
        if profiled:
            del os.environ["NO_PROFILE"]
        start = time.perf_counter()
        instructions = run(kernel, grid, *args)["warp_instructions"]
        seconds.append(time.perf_counter() - start)
    print(f"| {name} | {instructions / 1e6:.1f} M | {seconds[0]:.1f} s | {seconds[1]:.1f} s |")


def main() -> None:
    size = 1024
    a = np.ones((size, size), np.float32)
    halves, c = a.astype(np.float16), Out(np.empty_like(a))
    ptx = compile_with_clang("matmul.cu", '-DTYPE="f16"')
    tiled = Kernel(ptx, "register_tiles", 256, 16384)
    measure("f32 matmul, 1024 cubed, 4x4 a thread", tiled, (16, 16), a, a, c, size, size, size)
    types = ["*fp16", "*fp16", "*fp32", "i32", "i32", "i32"]
    mma = compile_triton("matmul", types, a_transposed=0, b_transposed=0)
    measure("f16 matmul, 1024 cubed, `mma`", mma, (16, 16), halves, halves, c, size, size, size)
    x = np.random.default_rng(0).random((4096, size), np.float32)
    softmax = compile_triton("softmax", ["*fp32", "*fp32", "i32"])
    measure("softmax, 4096x1024", softmax, (4096,), x, Out(np.empty_like(x)), size)


if __name__ == "__main__":
    main()
