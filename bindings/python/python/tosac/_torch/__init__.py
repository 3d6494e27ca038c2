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
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.fx import GraphModule
from torch.utils.weak import WeakIdKeyDictionary

from .._errors import Error, FallbackWarning
from . import composites
from .graph import Graph
from .options import Options
from .unsupported import UnsupportedError, summary

_NEEDS_GRADIENTS = (
    "it needs gradients, and tosac is for inference;"
    " call the model under torch.no_grad() or torch.inference_mode()"
)
_reasons_by_model = WeakIdKeyDictionary()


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
    has_warned, reasons = False, _reasons_given()

    def call(*arguments: Any) -> Any:
        nonlocal has_warned
        try:
            return compiled(*arguments)
        except UnsupportedError as error:
            if chosen.strict:
                message = f"tosac cannot run this graph: {error}"
                raise Error(message, "unsupported", error.diagnostics) from error.__cause__
            if not has_warned and str(error) not in reasons:
                has_warned = True
                reasons.add(str(error))
                message = f"tosac leaves this graph to PyTorch: {error}"
                warnings.warn(message, FallbackWarning, stacklevel=3)
        # Nothing has been changed yet: mutations are applied only after a graph has run.
        return module(*arguments)

    return call


def _reasons_given() -> set[str]:
    """Shared by the graphs of one `torch.compile`, which wraps this back end once for them all."""
    try:
        wrapper = InstructionTranslator.current_tx().output.compiler_fn
    except AttributeError:
        # The caller is not Dynamo.
        return set()
    reasons: set[str] = _reasons_by_model.setdefault(wrapper, set())
    return reasons


def _through_aot_autograd(
    module: GraphModule, example_inputs: Sequence[Any], options: Options
) -> Callable[..., Any]:
    # AOTAutograd would find this too, but only after tracing the backward pass.
    for node in module.graph.output_node().all_input_nodes:
        if node.op != "placeholder" and getattr(node.meta.get("example_value"), "grad_fn", None):
            raise UnsupportedError(_NEEDS_GRADIENTS)

    for node in module.graph.find_nodes(op="call_function", target=torch.lstm):
        node.target = _lstm
        module.recompile()

    def for_training(*_: Any) -> NoReturn:
        raise UnsupportedError(_NEEDS_GRADIENTS)

    def for_inference(pure: GraphModule, _: Any) -> Graph:
        inputs = torch._guards.TracingContext.get().fw_metadata
        changed = set(inputs.mutated_inp_runtime_indices)
        weights = set(inputs.static_input_indices) - changed if options.freeze else set()
        return Graph(pure, sorted(weights), options)

    trace = aot_autograd(fw_compiler=for_training, inference_compiler=for_inference)
    with composites.as_in_eager():
        compiled: Callable[..., Any] = trace(module, example_inputs)
    return compiled


def _lstm(*arguments: Any) -> tuple[torch.Tensor, ...]:
    """Where it cannot use oneDNN, PyTorch's trace gives the last states an axis too many."""
    output, *states = torch.lstm(*arguments)
    return output, *(state.flatten(0, -3) for state in states)


def _raising(kind: type[Exception], *words: str) -> Callable[..., NoReturn]:
    def call(*_: Any) -> NoReturn:
        raise kind(*words)

    return call
