"""Times programs beside PyTorch, and checks their results against PyTorch in float64."""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from . import workloads
from .cases import DEFAULT_TOLERANCE, difference
from .program import Array, bench, run_files, write_program

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# The sums are in f32, so a 16-bit result may be one unit of its last place from the reference.
TOLERANCES = {"f32": DEFAULT_TOLERANCE, "f16": 2.0**-10, "bf16": 2.0**-7}
WARM_UP_RUNS = 5
TIMED_RUNS = 30


@dataclass(frozen=True)
class Workload:
    name: str
    element: str
    text: str
    shapes: list[workloads.Shape]
    in_pytorch: Callable[..., Tensor]


@dataclass(frozen=True)
class Timing:
    mismatch: str | None
    tosac_ms: float | None
    pytorch_ms: float | None


def convolve(image: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
    """The permutations are views: PyTorch, too, works with the channels last."""
    image, filters = image.permute(0, 3, 1, 2), filters.permute(0, 3, 1, 2)
    return torch.conv2d(image, filters, bias, padding=1).permute(0, 2, 3, 1)


def all_workloads(small: bool) -> list[Workload]:
    """At full size, the tensors of softmax and the chain are larger than any GPU's cache."""
    n = 96 if small else 4096
    batch, side, channels = (2, 12, 16) if small else (32, 56, 64)
    rows, columns = (24, 256) if small else (16384, 2048)
    matmuls = [
        Workload(
            f"matmul {n}x{n}x{n}",
            element,
            workloads.matmul(n, n, n, element),
            [(1, n, n)] * 2,
            torch.matmul,
        )
        for element in ("f32", "f16", "bf16")
    ]
    convolutions = [
        Workload(
            f"conv 3x3 {batch}x{side}x{side}x{channels}",
            element,
            workloads.convolution(batch, side, channels, element),
            [(batch, side, side, channels), (channels, 3, 3, channels), (channels,)],
            convolve,
        )
        for element in ("f32", "f16")
    ]
    softmax = Workload(
        f"softmax {rows}x{columns}",
        "f32",
        workloads.softmax(rows, columns),
        [(rows, columns)],
        lambda x: torch.softmax(x, dim=1),
    )
    chain = Workload(
        f"elementwise chain {rows}x{columns}",
        "f32",
        workloads.elementwise_chain(rows, columns),
        [(rows, columns)] * 2,
        lambda a, b: torch.tanh(a * b + a) - b,
    )
    return [*matmuls, *convolutions, softmax, chain]


def to_numpy(values: Tensor) -> Array:
    """bf16 travels as float32, as `tosac run` expects."""
    array: Array = (values.float() if values.dtype == torch.bfloat16 else values).cpu().numpy()
    return array


def pytorch_median_ms(workload: Workload, inputs: list[Tensor]) -> float:
    # tosac computes f32 in f32, so PyTorch must too. It may pick its fastest convolution.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    spans = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        workload.in_pytorch(*inputs)
        end.record()
        spans.append((start, end))
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in spans[WARM_UP_RUNS:]))


def measure(workload: Workload, device: str, timeout: float) -> Timing:
    """Gives times only for right results on a GPU. Raises TosacError."""
    on_gpu = device == "cuda"
    dtype = DTYPES[workload.element]
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.randn(shape, generator=generator).to("cuda" if on_gpu else "cpu", dtype)
        for shape in workload.shapes
    ]
    want = to_numpy(workload.in_pytorch(*(x.double() for x in inputs)).to(dtype))
    with tempfile.TemporaryDirectory() as folder:
        files = write_program(Path(folder), workload.text, [to_numpy(x) for x in inputs])
        (got,) = run_files(*files, "--device", device, timeout=timeout / 2)
        if mismatch := difference(got, want, TOLERANCES[workload.element]):
            return Timing(f"the result {mismatch}", None, None)
        # Also on sim, to rehearse the command.
        tosac_ms = bench(*files, "--device", device, timeout=timeout / 2)["median_ms"]
    if not on_gpu:
        return Timing(None, None, None)
    return Timing(None, tosac_ms, pytorch_median_ms(workload, inputs))
