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
