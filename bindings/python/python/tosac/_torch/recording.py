"""Records a function's ATen operations as a graph.

`make_fx` does too, but it marks the whole process as tracing, and a compiled model that another
thread calls meanwhile raises an error.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import Graph, GraphModule
from torch.fx.experimental import proxy_tensor
from torch.utils._python_dispatch import _disable_current_modes


def record(
    function: Callable[..., list[Tensor]],
    examples: Sequence[Tensor],
    decompositions: Mapping[Any, Callable[..., Any]],
) -> GraphModule:
    """The graph takes dense CPU tensors with the shapes and types of `examples`."""
    tracer: Any = proxy_tensor.PythonKeyTracer()
    tracer.root, tracer.graph, tracer.tensor_attrs = torch.nn.Module(), Graph(), {}
    with FakeTensorMode(allow_non_fake_inputs=True, allow_fallback_kernels=False):
        fakes = [torch.empty(each.shape, dtype=each.dtype, device="cpu") for each in examples]
        proxies = [tracer.create_proxy("placeholder", f"arg{i}", (), {}) for i in range(len(fakes))]
        proxy_tensor.track_tensor_tree(fakes, proxies, constant=None, tracer=tracer)
        with (
            proxy_tensor.decompose(decompositions),
            proxy_tensor.ProxyTorchDispatchMode(tracer, "fake"),
        ):
            results = [tracer.unwrap_proxy(result) for result in function(*fakes)]
            tracer.graph.output(tracer.create_arg(results))
    module = GraphModule(tracer.root, tracer.graph)
    module.graph.eliminate_dead_code()
    return module


def verbatim(primitive: Any, *operands: Tensor) -> Tensor:
    """Records it without its rule, for a rule that cannot tell its own operands from a model's."""
    with proxy_tensor.decompose({}):
        result: Tensor = primitive(*operands)
    return result


def constant(values: Any, dtype: torch.dtype) -> Tensor:
    """Of a number, or a list of them. One that is too large becomes infinite."""
    with _disable_current_modes():
        real = torch.tensor(values, dtype=dtype, device="cpu")
    recorded: Tensor = torch.ops.aten.lift_fresh_copy(real)
    return recorded
