"""The back end of `torch.compile(model, backend="tosac")`.

AOTAutograd turns Dynamo's graph into one of pure ATen operations, and itself sees to mutation,
autocast and tensor subclasses. `graph.py` compiles that for each set of sizes that it meets.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch.fx import GraphModule

from .._errors import Error, FallbackWarning
from .graph import Graph
from .options import Options
from .unsupported import UnsupportedError, summary

_NEEDS_GRADIENTS = (
    "it needs gradients, and tosac is for inference;"
    " call the model under torch.no_grad() or torch.inference_mode()"
)


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Raises nothing of ours, since Dynamo would wrap it. The call does that instead."""
    try:
        chosen = Options.parse(options or {}, mode)
    except Error as error:
        return _raising(Error, str(error), error.kind)
    try:
        compiled = _through_aot_autograd(module, example_inputs, chosen)
    except RestartAnalysis:
        raise
    except Exception as error:
        compiled = _raising(UnsupportedError, summary(error))
    has_warned = False

    def call(*arguments: Any) -> Any:
        nonlocal has_warned
        try:
            return compiled(*arguments)
        except UnsupportedError as error:
            if chosen.strict:
                message = f"tosac cannot run this graph: {error}"
                raise Error(message, "unsupported", error.diagnostics) from error.__cause__
            if not has_warned:
                has_warned = True
                message = f"tosac leaves this graph to PyTorch: {error}"
                warnings.warn(message, FallbackWarning, stacklevel=3)
        # Nothing has been changed yet: mutations are applied only after a graph has run.
        return module(*arguments)

    return call


def _through_aot_autograd(
    module: GraphModule, example_inputs: Sequence[Any], options: Options
) -> Callable[..., Any]:
    # AOTAutograd would find this too, but only after tracing the backward pass.
    for node in module.graph.output_node().all_input_nodes:
        if node.op != "placeholder" and getattr(node.meta.get("example_value"), "grad_fn", None):
            raise UnsupportedError(_NEEDS_GRADIENTS)

    def for_training(*_: Any) -> NoReturn:
        raise UnsupportedError(_NEEDS_GRADIENTS)

    def for_inference(pure: GraphModule, _: Any) -> Graph:
        inputs = torch._guards.TracingContext.get().fw_metadata
        changed = set(inputs.mutated_inp_runtime_indices)
        weights = set(inputs.static_input_indices) - changed if options.freeze else set()
        return Graph(pure, sorted(weights), options)

    trace = aot_autograd(fw_compiler=for_training, inference_compiler=for_inference)
    compiled: Callable[..., Any] = trace(module, example_inputs)
    return compiled


def _raising(kind: type[Exception], *words: str) -> Callable[..., NoReturn]:
    def call(*_: Any) -> NoReturn:
        raise kind(*words)

    return call
