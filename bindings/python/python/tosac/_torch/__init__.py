"""The back end of `torch.compile(model, backend="tosac")`.

AOTAutograd turns Dynamo's graph into one of pure ATen operations, which `plan.py` translates. Its
own wrapper stays around ours only for tensor subclasses, and for aliases of what is changed.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._functorch._aot_autograd.schemas import PlainTensorMeta
from torch.fx import GraphModule
from torch.utils.weak import WeakIdKeyDictionary

from .._errors import Error, FallbackWarning
from . import cache, composites
from .options import Options
from .progress import shown
from .rules import recurrent
from .unsupported import UnsupportedError, summary
from .version import Version

_NEEDS_GRADIENTS = (
    "it needs gradients, and tosac is for inference;"
    " call the model under torch.no_grad() or torch.inference_mode()"
)
_warnings_by_model = WeakIdKeyDictionary()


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
        with shown("translating a graph"):
            compiled, lacking = _compiled(module, example_inputs, chosen)
    except (RestartAnalysis, TimeoutError):
        raise
    except Exception as error:
        compiled, lacking = _raising(UnsupportedError, summary(error)), ""
    if lacking and chosen.strict:
        return _raising(Error, f"tosac cannot run {lacking}", "unsupported")
    given = _warnings_given()

    def warn(message: str) -> None:
        if message not in given:
            given.add(message)
            warnings.warn(message, FallbackWarning, stacklevel=4)

    def call(*arguments: Any) -> Any:
        try:
            results = compiled(*arguments)
        except UnsupportedError as error:
            if chosen.strict:
                message = f"tosac cannot run this graph: {error}"
                raise Error(message, "unsupported", error.diagnostics) from None
            warn(f"tosac leaves this graph to PyTorch: {error}")
        else:
            if lacking:
                warn(f"tosac leaves to PyTorch {lacking}")
            return results
        # Nothing has been changed yet: a refusal comes before the first piece runs.
        return module(*arguments)

    return call


def _warnings_given() -> set[str]:
    """Shared by the graphs of one `torch.compile`, which wraps this back end once for them all."""
    try:
        wrapper = InstructionTranslator.current_tx().output.compiler_fn
    except AttributeError:
        # The caller is not Dynamo.
        return set()
    given: set[str] = _warnings_by_model.setdefault(wrapper, set())
    return given


def _compiled(
    module: GraphModule, example_inputs: Sequence[Any], options: Options
) -> tuple[Callable[..., Any], str]:
    """The function, and what it leaves to PyTorch."""
    # AOTAutograd would find this too, but only after tracing the backward pass.
    for node in module.graph.output_node().all_input_nodes:
        if node.op != "placeholder" and getattr(node.meta.get("example_value"), "grad_fn", None):
            raise UnsupportedError(_NEEDS_GRADIENTS)
    entry = cache.Entry(module, example_inputs, options)
    if known := entry.find():
        return _direct(Version(known, example_inputs, (), options)), known.lacking
    recurrent.keep_whole(module)
    made: list[tuple[Version, bool]] = []

    def for_training(*_: Any) -> NoReturn:
        raise UnsupportedError(_NEEDS_GRADIENTS)

    def for_inference(pure: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        facts = torch._guards.TracingContext.get().fw_metadata
        is_direct = len(inputs) == len(example_inputs) and _needs_no_wrapper(facts, example_inputs)
        # A tensor that was made in inference mode has no count of its changes.
        own = example_inputs if len(inputs) == len(example_inputs) else None
        has_inference = any(
            isinstance(it, torch.Tensor) and it.is_inference() for it in example_inputs
        )
        frozen = [
            position
            for position in (facts.static_input_indices if options.freeze else ())
            if not facts.input_info[position].mutates_data
            and not (own[position].is_inference() if own else has_inference)
        ]
        version = Version(pure, inputs, frozen, options)
        made.append((version, is_direct))

        def boxed(arguments: list[Any]) -> Any:
            return version.function_for(arguments)(*arguments)

        boxed._boxed_call = True  # type: ignore[attr-defined]
        return boxed

    trace = aot_autograd(
        fw_compiler=for_training,
        inference_compiler=for_inference,
        keep_inference_input_mutations=True,
    )
    with composites.as_in_eager():
        wrapped: Callable[..., Any] = trace(module, example_inputs)
    ((version, is_direct),) = made
    if not is_direct or (version.plan.lacking and torch._C._is_any_autocast_enabled()):
        return wrapped, version.plan.lacking
    entry.keep(version.plan)
    return _direct(version), version.plan.lacking


def _direct(version: Version) -> Callable[..., Any]:
    return lambda *arguments: version.function_for(arguments)(*arguments)


def _needs_no_wrapper(facts: Any, inputs: Sequence[Any]) -> bool:
    """Whether the pure graph, with its views and last copies, does all that Dynamo's does."""
    tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
    if any(type(each) not in (torch.Tensor, torch.nn.Parameter) for each in tensors):
        return False
    if torch.is_grad_enabled() and any(each.requires_grad for each in tensors):
        return False
    if facts.mutated_inp_runtime_indices or facts.num_intermediate_bases or facts.tokens:
        return False
    if facts.grad_enabled_mutation is not None or any(
        not isinstance(it, PlainTensorMeta) for it in facts.subclass_fw_graph_out_meta
    ):
        return False
    changed = {position for position, each in enumerate(facts.input_info) if each.mutates_data}
    if any(
        each.base_idx in changed and "input" in each.output_type.name for each in facts.output_info
    ):
        return False
    storages = [
        each.untyped_storage()._cdata
        for each in tensors
        if changed and each.layout == torch.strided
    ]
    return all(storages.count(inputs[each].untyped_storage()._cdata) == 1 for each in changed)


def _raising(kind: type[Exception], *words: str) -> Callable[..., NoReturn]:
    def call(*_: Any) -> NoReturn:
        raise kind(*words)

    return call
