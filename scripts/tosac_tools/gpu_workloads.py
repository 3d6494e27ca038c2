"""What gpu-check times: each program, its peers in PyTorch, and its goal."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from . import workloads
from .cases import DEFAULT_TOLERANCE, Case
from .elision import elide, restore
from .exports import MODELS, SMALL_MODEL, timed_export
from .gpu_report import Goal
from .torch_models import exported_weights, with_seeded_weights
from .workloads import Shape

Results: TypeAlias = Tensor | tuple[Tensor, ...]

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# The sums are in f32, so a 16-bit result may be one unit of its last place from the reference.
TOLERANCES = {"f32": DEFAULT_TOLERANCE, "f16": 2.0**-10, "bf16": 2.0**-7}
# These round operands, or values on the way, to 11 bits.
TF32_TOLERANCE = 2.0**-8
ATTENTION_TOLERANCE = 2.0**-5
ROUNDED_MODEL_TOLERANCE = 2.0**-5
# The first rows average few values, so they and their errors dwarf the mean that the rule uses.
CAUSAL_TOLERANCE = 2.0**-4

COPY, EAGER, COMPILED = "copy", "eager", "torch.compile"


@dataclass(frozen=True)
class Peer:
    name: str
    call: Callable[[], Results]
    # Whether the GPU waits until all calls are queued, so that Python's time is not the library's.
    is_library: bool
    # Its right results, if they are not the workload's.
    want: Results | None = None


@dataclass(frozen=True)
class Problem:
    inputs: Sequence[Tensor]
    # Computed in float64, and rounded to the results' type.
    want: Results
    peers: Sequence[Peer]


@dataclass(frozen=True)
class Workload:
    name: str
    goal: Goal
    tolerance: float
    # Writes the program to the file, and puts the rest on the PyTorch device.
    prepare: Callable[[Path, str], Problem]
    work: tuple[float, str] | None = None
    precision: str = "full"


@dataclass(frozen=True)
class Operation:
    """A program whose operands are all arguments, and the same in PyTorch."""

    text: str
    shapes: Sequence[Shape]
    element: str
    in_pytorch: Callable[..., Tensor]

    def beside_library(self, library: str, model: Path, device: str) -> Problem:
        model.write_text(self.text)
        generator, dtype = torch.Generator(device).manual_seed(0), DTYPES[self.element]
        inputs = [torch.randn(s, generator=generator, device=device).to(dtype) for s in self.shapes]
        want = self.in_pytorch(*(x.double() for x in inputs)).to(dtype)
        return Problem(inputs, want, [Peer(library, partial(self.in_pytorch, *inputs), True)])

    def beside_copy(self, elements: int, model: Path, device: str) -> Problem:
        """The copy reads and writes as many elements, so a share of its speed is of bandwidth."""
        problem = self.beside_library(EAGER, model, device)
        source = torch.rand(elements // 2, device=device)
        copier = Peer(COPY, partial(torch.zeros_like(source).copy_, source), True, source)
        return Problem(problem.inputs, problem.want, [copier, *problem.peers])

    def workload(
        self, name: str, goal: Goal, flops: int, tolerance: float, precision: str = "full"
    ) -> Workload:
        prepare = partial(self.beside_library, goal.peer)
        return Workload(name, goal, tolerance, prepare, (flops / 1e12, "TFLOP/s"), precision)


def bandwidth(small: bool) -> Iterator[Workload]:
    """At full size each tensor is 256 MiB, several times a GPU's cache."""
    rows, columns = shape = (24, 256) if small else (32768, 2048)
    row = (1, columns)
    programs: dict[str, tuple[str, list[Shape], Callable[..., Tensor]]] = {
        "elementwise chain": (
            workloads.elementwise_chain(*shape),
            [shape, shape],
            lambda a, b: torch.tanh(a * b + a) - b,
        ),
        "softmax": (workloads.softmax(*shape), [shape], lambda x: torch.softmax(x, dim=1)),
        "LayerNorm": (
            workloads.layer_norm(*shape),
            [shape, row, row],
            lambda x, scale, bias: functional.layer_norm(x, (columns,), scale[0], bias[0]),
        ),
        "transpose": (workloads.transpose(*shape), [shape], lambda x: x.T.contiguous()),
    }
    for name, (text, shapes, in_pytorch) in programs.items():
        elements = sum(map(math.prod, [*shapes, shape]))
        prepare = partial(Operation(text, shapes, "f32", in_pytorch).beside_copy, elements)
        work = (4 * elements / 1e9, "GB/s")
        yield Workload(
            f"{name} {rows}x{columns}", Goal(COPY, 0.85), DEFAULT_TOLERANCE, prepare, work
        )


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """Not as a batch of one, for which cuBLAS has other kernels."""
    return torch.mm(a[0], b[0])[None]


def matmuls(small: bool) -> Iterator[Workload]:
    n = 96 if small else 4096
    for label, element, share, tolerance, precision in [
        ("f16", "f16", 0.9, TOLERANCES["f16"], "full"),
        ("bf16", "bf16", 0.9, TOLERANCES["bf16"], "full"),
        ("f32", "f32", 0.8, TOLERANCES["f32"], "full"),
        ("TF32", "f32", 0.8, TF32_TOLERANCE, "tf32"),
    ]:
        operation = Operation(
            workloads.matmul(n, n, n, element), [(1, n, n)] * 2, element, multiply
        )
        name = f"{label} matmul {n}x{n}x{n}"
        yield operation.workload(name, Goal("cuBLAS", share), 2 * n**3, tolerance, precision)


def convolve(stride: int, image: Tensor, filters: Tensor) -> Tensor:
    """The permutations are views: PyTorch, too, works with the channels last."""
    image, filters = image.permute(0, 3, 1, 2), filters.permute(0, 3, 1, 2)
    return torch.conv2d(image, filters, stride=stride, padding=1).permute(0, 2, 3, 1)


def convolutions(small: bool) -> Iterator[Workload]:
    batch, stages = (2, [(12, 16)]) if small else (32, [(56, 64), (28, 128), (14, 256), (7, 512)])
    for side, channels in stages:
        for stride in (1,) if side % 2 else (1, 2):
            shapes = [(batch, side, side, channels), (channels * stride, 3, 3, channels)]
            text = workloads.resnet_convolution(batch, side, channels, stride)
            yield Operation(text, shapes, "f16", partial(convolve, stride)).workload(
                f"f16 3x3 convolution {batch}x{side}x{side}x{channels}, stride {stride}",
                Goal("cuDNN", 0.8),
                2 * batch * (side // stride) ** 2 * math.prod(shapes[1]),
                TOLERANCES["f16"],
            )


def attend(causal: bool, *operands: Tensor) -> Tensor:
    """Its fused kernels take only operands with a batch axis."""
    return functional.scaled_dot_product_attention(*(x[None] for x in operands), is_causal=causal)[
        0
    ]


def attentions(small: bool) -> Iterator[Workload]:
    heads, positions = (1, 64) if small else (16, 4096)
    for width in (64, 128):
        for causal in (False, True):
            text = workloads.attention(heads, positions, width, "f16", causal)
            shapes = [(heads, positions, width)] * 3
            yield Operation(text, shapes, "f16", partial(attend, causal)).workload(
                f"f16 {'causal' if causal else 'plain'} attention {heads}x{positions}x{width}",
                Goal("SDPA", 0.8),
                (2 if causal else 4) * heads * positions**2 * width,
                CAUSAL_TOLERANCE if causal else ATTENTION_TOLERANCE,
            )


def in_float32(results: Results) -> Results:
    return (
        tuple(each.float() for each in results) if isinstance(results, tuple) else results.float()
    )


def model_problem(name: str, precision: str, file: Path, device: str) -> Problem:
    """One draw of the weights goes to both tosac and PyTorch."""
    case, model = Case(timed_export(name)), with_seeded_weights(name)
    with case.model.open() as source, file.open("w") as out:
        weights = ((w.shape, w.contiguous().numpy().tobytes()) for w in exported_weights(model))
        restore(elide(source), weights, out)
    model.to(device)
    inputs = [torch.from_numpy(np.load(path)).to(device) for path in case.inputs]
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    want = in_float32(copy.deepcopy(model).double()(*wide))

    half = precision == "half"
    for layer in model.modules():
        # Once, as tosac does it, and not by autocast in every call.
        if half and isinstance(layer, nn.Linear | nn.Conv2d):
            layer.half()

    def forward(*arguments: Tensor) -> Results:
        with torch.autocast(device, torch.float16, enabled=half):
            return in_float32(model(*arguments))

    torch.compiler.reset()
    # tosac's inputs stay where they are, so PyTorch's graph need not copy them either.
    for x in inputs:
        torch._dynamo.mark_static_address(x)
    # A rehearsal traces the model alike, but spares the minute that generating CPU code takes.
    how = {"mode": "reduce-overhead"} if device == "cuda" else {"backend": "eager"}
    compiled = torch.compile(forward, fullgraph=True, **how)
    calls = {EAGER: forward, COMPILED: compiled}
    peers = [Peer(peer, partial(call, *inputs), False) for peer, call in calls.items()]
    return Problem(inputs, want, peers)


def models(small: bool, precisions: Sequence[str]) -> Iterator[Workload]:
    for precision in precisions:
        tolerance = DEFAULT_TOLERANCE if precision == "full" else ROUNDED_MODEL_TOLERANCE
        for name in [SMALL_MODEL] if small else MODELS:
            prepare = partial(model_problem, name, precision)
            label = f"{name}, {precision} precision"
            yield Workload(label, Goal(COMPILED, 1.0), tolerance, prepare, None, precision)


def workloads_of(part: str, small: bool, precisions: Sequence[str]) -> Iterator[Workload]:
    parts: dict[str, Callable[[bool], Iterator[Workload]]] = {
        "bandwidth": bandwidth,
        "matmul": matmuls,
        "convolution": convolutions,
        "attention": attentions,
        "models": partial(models, precisions=precisions),
    }
    return parts[part](small)
