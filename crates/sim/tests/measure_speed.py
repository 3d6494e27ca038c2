"""Prints the table of speeds in docs/contributing/sim.md."""

import os
import time

import numpy as np

from witness import Argument, Kernel, Out, Tiled, compile_triton, compile_with_clang, run


def measure(name: str, kernel: Kernel, grid: tuple[int, ...], *args: Argument) -> None:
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
    ptx = compile_with_clang("hopper.cu", "-DA_TRANSPOSED=0", "-DB_TRANSPOSED=1", arch="90a")
    wgmma = Kernel(ptx, "matmul", 384, 4 * 32768 + 48)
    maps = [Tiled(tensor, [64, 64], 128) for tensor in (halves, halves, Out(halves.copy()))]
    measure("f16 matmul, 1024 cubed, `wgmma` and TMA", wgmma, (8, 8), *maps, size // 64)
    x = np.random.default_rng(0).random((4096, size), np.float32)
    softmax = compile_triton("softmax", ["*fp32", "*fp32", "i32"])
    measure("softmax, 4096x1024", softmax, (4096,), x, Out(np.empty_like(x)), size)


if __name__ == "__main__":
    main()
