"""The workloads, each with its work, program and peers in Triton. A negative size is dynamic."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..manifest import Shapes
from .counts import Work
from .estimate import Chip
from .programs import attention_program, convolution_program, product_program, rows_program
from .tosa import Program, Value


@dataclass(frozen=True)
class Peer:
    # Its name in triton_kernels.py.
    kernel: str
    # A negative one is passed at run time, as a multiple of 16, which Triton would see in a call.
    sizes: dict[str, int | str]
    blocks: int
    warps: int = 4
    stages: int = 3
    element: str = "fp16"
    tile_rows: int = 1
    launches: int = 1


@dataclass(frozen=True)
class Workload:
    name: str
    work: Work
    program: Callable[[Program], Value]
    # Before Hopper, and on it.
    peers: tuple[Peer, Peer]
    # The best known rate on an H100 SXM, in TFLOPS. A copy of the bytes is the anchor if slower.
    anchor_tflops: float = math.inf

    @property
    def fixed(self) -> str:
        """The name of the same work with fixed sizes, if its own are dynamic."""
        return self.name.partition(" dyn")[0] if " dyn" in self.name else ""

    def write(self, file: Path) -> Shapes:
        """Writes its program, and gives the shapes of the call's arguments."""
        program = Program()
        file.write_text(program.text(self.program(program)))
        return program.shapes

    def anchor_us(self, chip: Chip) -> float:
        copy = self.work.bytes / chip.memory_bytes_per_us + chip.launch_us
        return max(self.work.operations / self.anchor_tflops / 1e6, copy)


class Tiling(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int


def product(name: str, m: int, weights: str, element: str = "f16") -> Workload:
    n = k = 4096
    rows = abs(m)

    def peer(tiling: Tiling) -> Peer:
        if rows == 1:
            return Peer("vector_kernel", {"K": k, "BN": 4, "BK": 1024}, n // 4, stages=1)
        sizes: dict[str, int | str] = {"M": m, "N": n, "K": k, "TURNED": int(weights != "kn")}
        sizes |= {"BM": tiling.m, "BN": tiling.n, "BK": tiling.k}
        blocks = math.ceil(rows / tiling.m) * n // tiling.n
        return Peer(
            "product_kernel",
            sizes,
            blocks,
            tiling.warps,
            tiling.stages,
            f"fp{element[1:]}",
            tiling.m,
        )

    ampere, hopper = Tiling(128, 128, 32, 4, 4), Tiling(128, 256, 64, 8, 4)
    if element == "f32":
        ampere = hopper = Tiling(128, 128, 16, 8, 3)
    elif rows <= 128:
        ampere = hopper = Tiling(16, 32, 256, 2, 4) if rows <= 16 else Tiling(64, 64, 128, 4, 5)
    work = Work(2 * rows * n * k, (rows * (n + k) + n * k) * int(element[1:]) // 8, rows)
    program = partial(product_program, m=m, n=n, k=k, element=element, weights=weights)
    # cuBLAS: 716 in the worklog "Outperforming cuBLAS on H100"; for f32, 3/4 of the peak, a guess.
    anchor = 50 if element == "f32" else 716
    return Workload(name, work, program, (peer(ampere), peer(hopper)), anchor)


def attention(name: str, length: int, width: int, causal: bool = False) -> Workload:
    heads, positions = 16, abs(length)

    def peer(keys: int) -> Peer:
        hide = "future" if causal else "end" if length < 0 else ""
        sizes: dict[str, int | str] = {"L": length, "D": width, "BM": 128, "BN": keys, "HIDE": hide}
        warps = 4 if width == 64 and keys == 64 else 8
        return Peer("attention_kernel", sizes, heads * positions // 128, warps, tile_rows=128)

    count = (2 if causal else 4) * heads * positions**2 * width
    work = Work(count, 8 * heads * positions * width, positions)
    program = partial(attention_program, sizes=(heads, length, length, width), causal=causal)
    # From FlashAttention-3's paper, for 4,096 positions; 420 is from memory, and unchecked.
    anchor = {(64, False): 476, (64, True): 420, (128, False): 638, (128, True): 579}[width, causal]
    return Workload(name, work, program, (peer(64), peer(64 if width == 64 else 128)), anchor)


def decoding(name: str, keys: int) -> Workload:
    heads, group, width = 8, 4, 128
    sizes: dict[str, int | str] = {"L": keys, "G": group, "D": width, "BN": 64, "SPLITS": 16}
    peer = Peer("decoding_kernel", sizes, heads * 16, tile_rows=16, launches=2)
    work = Work(4 * heads * group * abs(keys) * width, 4 * heads * abs(keys) * width, group)
    program = partial(attention_program, sizes=(heads, group, keys, width), causal=False)
    return Workload(name, work, program, (peer, peer))


def convolution(name: str, batch: int, side: int, channels: int, tiling: Tiling) -> Workload:
    pixels = abs(batch) * side**2
    sizes: dict[str, int | str] = {"B": batch, "S": side, "C": channels}
    sizes |= {"BM": tiling.m, "BN": tiling.n, "BK": tiling.k}
    blocks = math.ceil(pixels / tiling.m) * channels // tiling.n
    peer = Peer(
        "convolution_kernel", sizes, blocks, tiling.warps, tiling.stages, tile_rows=tiling.m
    )
    work = Work(18 * pixels * channels**2, 4 * pixels * channels + 18 * channels**2, pixels)
    program = partial(convolution_program, batch=batch, side=side, channels=channels)
    # No published figure for cuDNN was found, so this is cuBLAS's.
    return Workload(name, work, program, (peer, peer), 716)


def rowwise(name: str, kind: str, rows: int, columns: int) -> Workload:
    elements = abs(rows * columns)
    if kind == "transpose":
        peer = Peer("transpose_kernel", {"M": rows, "N": columns, "BN": 64}, elements // 64**2)
    else:
        span = 1024 if kind == "gelu" else abs(columns)
        peer = Peer("row_kernel", {"N": columns, "BN": span, "KIND": kind}, elements // span)
    program = partial(rows_program, kind=kind, rows=rows, columns=columns)
    return Workload(name, Work(0, 4 * elements, elements=elements), program, (peer, peer))


def workloads() -> Iterator[Workload]:
    yield product("matmul 4096", 4096, "kn")
    yield product("matmul f32 4096", 4096, "kn", "f32")
    for weights, suffix, sign in (("nk", "", 1), ("const", " const", 1), ("nk", " dyn", -1)):
        for m in (1, 16, 128, 2048):
            yield product(f"linear M={m}{suffix}", sign * m, weights)
    yield product("linear M=2048 dyn axis 0", -2048, "flat")
    yield product("matmul f32 4096 dyn", -4096, "kn", "f32")
    for width in (64, 128):
        yield attention(f"attention {width}", 4096, width)
        yield attention(f"attention {width} causal", 4096, width, causal=True)
        yield attention(f"attention {width} dyn", -4096, width)
    yield decoding("decode", 4096)
    yield decoding("decode dyn", -4096)
    yield convolution("conv 32x56x64", 32, 56, 64, Tiling(128, 64, 64, 4, 3))
    yield convolution("conv 32x14x256", 32, 14, 256, Tiling(128, 128, 64, 8, 4))
    yield convolution("conv 1x56x64", 1, 56, 64, Tiling(64, 32, 64, 4, 5))
    yield convolution("conv 1x7x512", 1, 7, 512, Tiling(16, 16, 256, 2, 5))
    yield convolution("conv 32x14x256 dyn batch", -32, 14, 256, Tiling(128, 128, 64, 8, 4))
    yield convolution("conv 32x56x64 dyn", -32, -56, 64, Tiling(128, 64, 64, 4, 3))
    for kind in ("softmax", "layernorm", "rmsnorm", "gelu", "transpose"):
        yield rowwise(kind, kind, 8192, 4096)
        yield rowwise(f"{kind} dyn rows", kind, -8192, 4096)
        yield rowwise(f"{kind} dyn", kind, -8192, -4096)
