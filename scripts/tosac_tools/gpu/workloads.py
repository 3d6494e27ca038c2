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

from .. import workloads
from ..cases import DEFAULT_TOLERANCE, Case
from ..torch_models import with_seeded_weights
from ..workloads import Shape
from . import instructions as has
from . import models
from .instructions import Instruction
from .probes import ATTENTION_TOLERANCE, CAUSAL_TOLERANCE, TF32_TOLERANCE, TOLERANCES
from .report import Goal
from .visit import HOPPER, Subject, Visit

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
    # The same for sm_90a, if that has other kernels.
    on_hopper: Subject | None = None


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


def copier(elements: int, *inputs: Tensor) -> Callable[[], Tensor]:
    """It reads and writes as many elements, so a share of its speed is one of the bandwidth."""
    source = torch.rand(elements // 2, device=inputs[0].device)
    return partial(torch.zeros_like(source).copy_, source)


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
        elements = sum(map(math.prod, [*shapes, shape]))
        operation = Operation(f"{name} {rows}x{columns}", text, shapes, "f32", in_pytorch)
        yield replace(
            operation.workload(visit, Goal(COPY, 0.85), 0, DEFAULT_TOLERANCE),
            peers={COPY: partial(copier, elements), EAGER: operation.peer},
            work=(4 * elements / 1e9, "GB/s"),
        )


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """Not as a batch of one, for which cuBLAS has other kernels."""
    return torch.mm(a[0], b[0])[None]


def matmuls(visit: Visit) -> Iterator[Workload]:
    n = 64 if visit.options.small else 4096
    for label, element, share, tolerance, precision, instruction in [
        ("f16", "f16", 0.9, TOLERANCES["f16"], "full", has.MMA_F16),
        ("bf16", "bf16", 0.9, TOLERANCES["bf16"], "full", has.MMA_BF16),
        ("f32", "f32", 0.8, TOLERANCES["f32"], "full", has.TILED_FMA),
        ("TF32", "f32", 0.8, TF32_TOLERANCE, "tf32", has.MMA_TF32),
    ]:
        name, text = f"{label} matmul {n}x{n}x{n}", workloads.matmul(n, n, n, element)
        operation = Operation(name, text, [(1, n, n)] * 2, element, multiply, [instruction])
        workload = operation.workload(visit, Goal("cuBLAS", share), 2 * n**3, tolerance, precision)
        hopper = Subject(
            f"{name}, sm_90a", workload.subject.case, HOPPER, {has.WGMMA: 1, has.TMA: 1}
        )
        yield workload if element == "f32" else replace(workload, on_hopper=hopper)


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
            yield operation.workload(visit, Goal("cuDNN", 0.8), flops, TOLERANCES["f16"])


def attend(causal: bool, *operands: Tensor) -> Tensor:
    """Its fused kernels take only operands with a batch axis."""
    batches = (x[None] for x in operands)
    return functional.scaled_dot_product_attention(*batches, is_causal=causal)[0]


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
            yield operation.workload(visit, Goal("SDPA", 0.8), flops, tolerance)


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
                Goal(COMPILED, 1.0),
                models.tolerance(precision),
                partial(model_inputs, subject.case),
                partial(model_results, subject.case),
                {
                    peer: partial(model_peer, name, half, peer == COMPILED)
                    for peer in (EAGER, COMPILED)
                },
                precision=precision,
                on_hopper=models.on_hopper(subject, name) if half else None,
            )


OF_PART: dict[str, Callable[[Visit], Iterator[Workload]]] = {
    "bandwidth": bandwidth,
    "matmul": matmuls,
    "convolution": convolutions,
    "attention": attentions,
    "models": whole_models,
}
