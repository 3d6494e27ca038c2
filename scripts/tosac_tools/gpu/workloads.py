"""What gpu-check times: each program, its peers in PyTorch, and its goal."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .. import workloads
from ..cases import DEFAULT_TOLERANCE, Case
from ..torch_models import with_seeded_weights
from ..workloads import Shape
from . import instructions as has
from . import models
from .clocks import EventClock
from .instructions import Instruction
from .probes import ATTENTION_TOLERANCE, CAUSAL_TOLERANCE, TF32_TOLERANCE, TOLERANCES
from .report import Goal
from .visit import Subject, Visit

Results: TypeAlias = Tensor | tuple[Tensor, ...]

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
COPY, EAGER, COMPILED = "copy", "eager", "torch.compile"


@dataclass(frozen=True)
class Workload:
    subject: Subject
    goal: Goal
    tolerance: float
    # On the PyTorch device, and the same in every process.
    inputs: Callable[[str], Sequence[Tensor]]
    # Takes the inputs. Computed in float64, and rounded to the results' type.
    reference: Callable[..., Results]
    # Each takes the inputs, and gives what to call.
    peers: dict[str, Callable[..., Callable[[], Results]]]
    work: tuple[float, str] | None = None
    precision: str = "full"
    # Then Hopper times it as portable code too.
    uses_wgmma: bool = False


@dataclass(frozen=True)
class Operation:
    """A program whose operands are all arguments, and the same in PyTorch."""

    name: str
    text: str
    shapes: Sequence[Shape]
    element: str
    in_pytorch: Callable[..., Tensor]
    instructions: Sequence[Instruction] = field(default_factory=list)

    def inputs(self, device: str) -> list[Tensor]:
        generator, dtype = torch.Generator(device).manual_seed(0), DTYPES[self.element]
        return [torch.randn(s, generator=generator, device=device).to(dtype) for s in self.shapes]

    def reference(self, *inputs: Tensor) -> Tensor:
        return self.in_pytorch(*(x.double() for x in inputs)).to(DTYPES[self.element])

    def peer(self, *inputs: Tensor) -> Callable[[], Tensor]:
        return partial(self.in_pytorch, *inputs)

    def workload(
        self, visit: Visit, goal: Goal, flops: int, tolerance: float, precision: str = "full"
    ) -> Workload:
        case = Case(visit.scratch / f"timed {self.name}")
        case.folder.mkdir(exist_ok=True)
        case.model.write_text(self.text)
        flags = () if precision == "full" else ("--precision", precision)
        subject = Subject(self.name, case, flags, dict.fromkeys(self.instructions, 1))
        work, peers = (flops / 1e12, "TFLOP/s"), {goal.peer: self.peer}
        return Workload(
            subject, goal, tolerance, self.inputs, self.reference, {**peers}, work, precision
        )


def copier(size: int, *inputs: Tensor) -> Callable[[], Tensor]:
    """It reads and writes as many bytes, so a share of its speed is one of the bandwidth."""
    source = torch.rand(size // 8, device=inputs[0].device)
    return partial(torch.zeros_like(source).copy_, source)


def beside_a_copy(visit: Visit, operation: Operation, result: Shape, tolerance: float) -> Workload:
    size = sum(map(math.prod, [*operation.shapes, result])) * DTYPES[operation.element].itemsize
    return replace(
        operation.workload(visit, Goal(COPY, 0.85), 0, tolerance),
        peers={COPY: partial(copier, size), EAGER: operation.peer},
        work=(size / 1e9, "GB/s"),
    )


def bandwidth(visit: Visit) -> Iterator[Workload]:
    """At full size each tensor is 256 MiB, several times a GPU's cache."""
    rows, columns = shape = (24, 256) if visit.options.small else (32768, 2048)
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
        operation = Operation(f"{name} {rows}x{columns}", text, shapes, "f32", in_pytorch)
        yield beside_a_copy(visit, operation, shape, DEFAULT_TOLERANCE)

    # Weights, keys and values of 256 MiB too.
    n, k, heads, keys = (64, 256, 2, 256) if visit.options.small else (16384, 8192, 32, 16384)
    for m in (1, 4, 16):
        text, shapes = workloads.matmul(m, n, k, "f16"), [(1, m, k), (1, k, n)]
        operation = Operation(f"f16 matmul {m}x{n}x{k}", text, shapes, "f16", multiply)
        yield beside_a_copy(visit, operation, (m, n), TOLERANCES["f16"])
    for group in (1, 4):
        name = f"f16 decode attention {heads}x{group}x{keys}x128"
        text = workloads.attention(heads, keys, 128, "f16", queries=group)
        shapes = [(heads, count, 128) for count in (group, keys, keys)]
        operation = Operation(name, text, shapes, "f16", partial(attend, False))
        yield beside_a_copy(visit, operation, shapes[0], ATTENTION_TOLERANCE)


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """Not as a batch of one, for which cuBLAS has other kernels."""
    return torch.mm(a[0], b[0])[None]


def matmuls(visit: Visit) -> Iterator[Workload]:
    n, heights = (64, [64]) if visit.options.small else (4096, [128, 1024, 4096, 8192])
    for label, element, share, tolerance, precision, instruction in [
        ("f16", "f16", 0.95, TOLERANCES["f16"], "full", has.MMA_F16),
        ("bf16", "bf16", 0.95, TOLERANCES["bf16"], "full", has.MMA_BF16),
        ("f32", "f32", 0.8, TOLERANCES["f32"], "full", has.TILED_FMA),
        ("TF32", "f32", 0.8, TF32_TOLERANCE, "tf32", has.MMA_TF32),
    ]:
        for m in [n] if element == "f32" else heights:
            name, text = f"{label} matmul {m}x{n}x{n}", workloads.matmul(m, n, n, element)
            shapes, goal = [(1, m, n), (1, n, n)], Goal("cuBLAS", share)
            operation = Operation(name, text, shapes, element, multiply, [instruction])
            workload = operation.workload(visit, goal, 2 * m * n * n, tolerance, precision)
            yield replace(workload, uses_wgmma=element == "f16")


def convolve(stride: int, image: Tensor, filters: Tensor) -> Tensor:
    """The permutations are views: PyTorch, too, works with the channels last."""
    image, filters = image.permute(0, 3, 1, 2), filters.permute(0, 3, 1, 2)
    return torch.conv2d(image, filters, stride=stride, padding=1).permute(0, 2, 3, 1)


def convolutions(visit: Visit) -> Iterator[Workload]:
    resnet = [(56, 64), (28, 128), (14, 256), (7, 512)]
    batch, stages = (2, [(8, 16)]) if visit.options.small else (32, resnet)
    for side, channels in stages:
        for stride in (1,) if side % 2 else (1, 2):
            name = f"f16 3x3 convolution {batch}x{side}x{side}x{channels}, stride {stride}"
            shapes = [(batch, side, side, channels), (channels * stride, 3, 3, channels)]
            text = workloads.resnet_convolution(batch, side, channels, stride)
            operation = Operation(
                name, text, shapes, "f16", partial(convolve, stride), [has.MMA_F16]
            )
            flops = 2 * batch * (side // stride) ** 2 * math.prod(shapes[1])
            workload = operation.workload(visit, Goal("cuDNN", 0.85), flops, TOLERANCES["f16"])
            yield replace(workload, uses_wgmma=True)


def attend(causal: bool, *operands: Tensor) -> Tensor:
    """Its fused kernels take only operands with a batch axis."""
    batches = (x[None] for x in operands)
    return functional.scaled_dot_product_attention(*batches, is_causal=causal)[0]


def fastest_attention(causal: bool, *operands: Tensor) -> Callable[[], Tensor]:
    """With the backend that is quickest on these operands. PyTorch's own choice may not be."""

    def call(backend: SDPBackend) -> Tensor:
        with sdpa_kernel(backend):
            return attend(causal, *operands)

    def time(backend: SDPBackend) -> float:
        try:
            call(backend)
        except RuntimeError:
            # This GPU or this build lacks it.
            return math.inf
        return min(
            EventClock(operands[0].device.type, head_start=True)(partial(call, backend), 5, False)
        )

    fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
    return partial(call, min(fused, key=time))


def attentions(visit: Visit) -> Iterator[Workload]:
    heads, positions = (1, 64) if visit.options.small else (16, 4096)
    for width in (64, 128):
        for causal in (False, True):
            name = f"f16 {'causal' if causal else 'plain'} attention {heads}x{positions}x{width}"
            text = workloads.attention(heads, positions, width, "f16", causal)
            shapes = [(heads, positions, width)] * 3
            operation = Operation(name, text, shapes, "f16", partial(attend, causal), [has.MMA_F16])
            flops = (2 if causal else 4) * heads * positions**2 * width
            tolerance = CAUSAL_TOLERANCE if causal else ATTENTION_TOLERANCE
            workload = operation.workload(visit, Goal("SDPA", 1.0), flops, tolerance)
            yield replace(
                workload, peers={"SDPA": partial(fastest_attention, causal)}, uses_wgmma=True
            )


def model_inputs(case: Case, device: str) -> list[Tensor]:
    return [torch.from_numpy(np.load(path)).to(device) for path in case.inputs]


def model_results(case: Case, *_: Tensor) -> Results:
    return tuple(torch.from_numpy(np.load(path)) for path in case.expected)


def model_peer(name: str, half: bool, compiled: bool, *inputs: Tensor) -> Callable[[], Results]:
    """With the weights of the model's case."""
    device = inputs[0].device.type
    model = with_seeded_weights(name).to(device)
    for layer in model.modules():
        # Once, as tosac does it, and not by autocast in every call.
        if half and isinstance(layer, nn.Linear | nn.Conv2d):
            layer.half()

    def forward(*arguments: Tensor) -> Results:
        with torch.autocast(device, torch.float16, enabled=half):
            results = model(*arguments)
        return tuple(x.float() for x in results) if isinstance(results, tuple) else results.float()

    if not compiled:
        return partial(forward, *inputs)
    # A rehearsal traces the model alike, but spares the minute that generating CPU code takes.
    how = {"mode": "reduce-overhead"} if device == "cuda" else {"backend": "eager"}
    function = torch.compile(forward, fullgraph=True, **how)
    # tosac's inputs stay where they are, so PyTorch's graph need not copy them either.
    for x in inputs:
        torch._dynamo.mark_static_address(x)
    return partial(function, *inputs)


def whole_models(visit: Visit) -> Iterator[Workload]:
    for precision in visit.options.precisions or ["full"]:
        for name in models.names(visit):
            subject, half = models.subject(visit, "models", name, precision), precision == "half"
            yield Workload(
                subject,
                Goal(COMPILED, 1.15),
                models.tolerance(precision),
                partial(model_inputs, subject.case),
                partial(model_results, subject.case),
                {
                    peer: partial(model_peer, name, half, peer == COMPILED)
                    for peer in (EAGER, COMPILED)
                },
                precision=precision,
                uses_wgmma=half,
            )


OF_PART: dict[str, Callable[[Visit], Iterator[Workload]]] = {
    "bandwidth": bandwidth,
    "matmul": matmuls,
    "convolution": convolutions,
    "attention": attentions,
    "models": whole_models,
}
