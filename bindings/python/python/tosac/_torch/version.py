"""A graph compiled for one set of sizes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.convert_frame import compile_lock
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import GraphModule, Interpreter, Node

from .. import _pytorch
from .._compile import compile
from .._errors import Error
from .._program import Program
from .._types import Lent
from . import export
from .options import Options
from .tracing import Traced, trace
from .unsupported import UnsupportedError
from .views import split_off_views

# Errors of these kinds are the graph's fault, or ours.
_REFUSALS = ("invalid", "unsupported", "over_limit", "internal")
# A CUDA graph replays their code on their memory, and nothing tells us when it is gone.
_captured: set[Program] = set()


class Version:
    def __init__(
        self, module: GraphModule, arguments: Sequence[Any], frozen: set[int], options: Options
    ) -> None:
        for argument in arguments:
            if isinstance(argument, Tensor) and (problem := _pytorch.why_not_plain(argument)):
                raise UnsupportedError(f"a tensor {problem}")
        # Tracing changes global state, as Dynamo's own does.
        with compile_lock, torch.inference_mode(False), torch.no_grad():
            values = _propagate(module, arguments)
            bases, self._make_outputs = split_off_views(module, values)
            traced = trace(module, values, bases, arguments, frozen)
        self._results = [_layout(values[base]) for base in bases]
        self._inputs, self._checks = traced.inputs, traced.checks
        self._device = _one_device([*map(values.get, bases), *arguments])
        self._program = None
        if self._results or self._checks:
            self._program = _compile(traced, self._device, options)

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        results = [torch.empty_strided(*sizes, **kind) for sizes, kind in self._results]
        flags = [torch.empty(1, dtype=torch.bool, device=self._device) for _ in self._checks]
        if self._program:
            if _pytorch.is_capturing(self._device):
                _captured.add(self._program)
            inputs = [_export(arguments[index]) for index in self._inputs]
            outputs = [_export(each) for each in results + flags]
            self._program._call_into(inputs, outputs, _pytorch.home_on(self._device).stream)
        for flag, message in zip(flags, self._checks, strict=True):
            torch._assert_async(flag, message)
        return list(self._make_outputs(arguments, results))


def _export(tensor: Tensor) -> Lent:
    """torch-mlir's integers have no sign."""
    return _pytorch.export(tensor.view(torch.int8) if tensor.dtype == torch.uint8 else tensor)


def _propagate(module: GraphModule, arguments: Sequence[Any]) -> dict[Node, Any]:
    """Each node's value: a number, or a tensor that has a layout and no data."""
    for node in module.graph.nodes:
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            raise UnsupportedError(f"it has the higher-order operation {node.target}")
        if node.meta.get("unbacked_bindings"):
            raise UnsupportedError(f"{node.target} makes a size or a number of a tensor's values")
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    fakes = [mode.from_tensor(x.detach()) if isinstance(x, Tensor) else x for x in arguments]
    interpreter = Interpreter(module, garbage_collect_values=False)
    with mode:
        interpreter.run(*fakes)
    values: dict[Node, Any] = interpreter.env
    return values


def _layout(tensor: Tensor) -> tuple[tuple[Any, Any], dict[str, Any]]:
    """The strides are those that PyTorch would give, which the code after a graph relies on."""
    return (tensor.shape, tensor.stride()), {"dtype": tensor.dtype, "device": tensor.device}


def _one_device(values: Sequence[Any]) -> torch.device:
    gpus = {each.device for each in values if isinstance(each, Tensor) and not each.is_cpu}
    if len(gpus) > 1 or any(gpu.type != "cuda" for gpu in gpus):
        raise UnsupportedError(f"its tensors are on {' and '.join(sorted(map(str, gpus)))}")
    return gpus.pop() if gpus else torch.device("cpu")


def _compile(traced: Traced, device: torch.device, options: Options) -> Program:
    # PyTorch for ROCm calls its GPUs cuda too.
    gpu = f"{'hip' if torch.version.hip else 'cuda'}:{device.index}"
    name = options.device or ("auto" if device.type == "cpu" else gpu)
    text = export.to_mlir(traced.module)
    try:
        return compile(text, device=name, keep_f64=True, **options.compiler)
    except Error as error:
        if error.kind not in _REFUSALS:
            raise
        first = next(each for each in error.diagnostics if each.kind != "note")
        raise UnsupportedError(
            f"it cannot be compiled: {first.message}", error.diagnostics
        ) from None
