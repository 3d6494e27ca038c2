"""Traces a graph again: with fixed sizes, on the CPU, and in operations that torch-mlir lowers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_map_only

from . import elementwise, fused, indexing, primitives
from .recording import record
from .unsupported import UnsupportedError

aten = torch.ops.aten
_CPU = torch.device("cpu")
# Their results depend on how their operands lie in memory, which the new trace does not keep.
_READ_STORAGE = (
    aten.as_strided_copy,
    aten.as_strided_scatter,
    aten.resize,
    aten.resize_as,
    aten.set,
)


@dataclass(frozen=True)
class Traced:
    # Returns the wanted tensors, and then a flag for each check.
    module: GraphModule
    # The positions of the arguments that it takes.
    inputs: list[int]
    # For each flag, what is wrong if it is false.
    checks: list[str]


class _Retracer(Interpreter):
    def __init__(self, module: GraphModule, values: Mapping[Node, Any]) -> None:
        super().__init__(module, garbage_collect_values=False)
        self.values = values
        self.checks: dict[str, Tensor] = {}

    def check(self, holds: Tensor, otherwise: str) -> None:
        holds = holds.reshape(-1).all(dim=0, keepdim=True)
        self.checks[otherwise] = (
            holds & self.checks[otherwise] if otherwise in self.checks else holds
        )

    def check_divisor(self, divisor: Tensor | int, dtype: torch.dtype) -> None:
        """Eager raises on the CPU, and gives some value on a GPU."""
        if isinstance(divisor, Tensor):
            self.check(divisor.to(dtype) != 0, "ZeroDivisionError")
        elif divisor % 2 ** (8 * dtype.itemsize) == 0:
            raise UnsupportedError("it divides integers by zero")

    def run_node(self, node: Node) -> Any:
        if not isinstance(node.target, torch._ops.OpOverload):
            return super().run_node(node)
        operation = node.target
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        args, kwargs = tree_map_only(torch.device, lambda _: _CPU, (args, kwargs))
        if formula := fused.FORMULAS.get(operation):
            results = formula(**_by_name(operation, args, kwargs))
            if isinstance(results, tuple) and any(results[i] is None for i in _used(node)):
                raise UnsupportedError(f"it uses what {operation} makes for the backward pass")
            return results
        if torch.Tag.nondeterministic_seeded in operation.tags:
            raise UnsupportedError(f"{operation} draws random numbers; for dropout, call eval()")
        if operation.namespace not in ("aten", "prims") or operation._schema.is_mutable:
            raise UnsupportedError(f"it has the operation {operation}")
        if operation.overloadpacket in _READ_STORAGE:
            raise UnsupportedError(f"it has {operation}, which works on a tensor's storage")
        if operation.overloadpacket is aten._assert_async:
            return self.check(args[0] != 0, args[1] if args[1:] else "an assertion failed")
        if operation is aten._assert_scalar.default and not args[0]:
            raise UnsupportedError(f"an assertion fails: {args[1]}")
        if operation is aten.as_strided.default:
            source = self.values[node.all_input_nodes[0]]
            return indexing.strided_like(args[0], source, self.values[node])
        # Sizes, strides and assertions about them are known by now.
        if operation.name().startswith(("aten::sym_", "aten::_assert_")):
            return self.values[node]
        if operation in (aten.view.default, aten._unsafe_view.default, aten._reshape_alias.default):
            return args[0].reshape(self.values[node].shape)
        for holds in indexing.in_range(operation, *args):
            self.check(holds, "index out of range")
        if operation in elementwise.DIVISIONS and _is_integer_on_cpu(self.values[node]):
            self.check_divisor(args[1], self.values[node].dtype)
        if imitation := primitives.IMITATIONS.get(operation):
            result = imitation(map_arg(node.args, self.values.__getitem__), *args, **kwargs)
        else:
            result = operation(*args, **kwargs)
        _check_types(operation, result, self.values[node])
        return result


def _used(node: Node) -> list[Any]:
    """The positions of those of its results that the graph reads."""
    return [item.args[1] for item in node.users if item.users]


def _is_integer_on_cpu(value: Tensor) -> bool:
    return value.is_cpu and not value.is_floating_point() and not value.is_complex()


def _check_types(operation: Any, result: Any, wanted: Any) -> None:
    """A decomposition must give the type that PyTorch does."""
    is_same = not isinstance(wanted, Tensor) or (
        result.dtype == wanted.dtype and result.shape == wanted.shape
    )
    if not is_same:
        raise UnsupportedError(f"it has {operation} on operands of unusual types")


def _by_name(operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    names = (argument.name for argument in operation._schema.arguments)
    return {**dict(zip(names, args, strict=False)), **kwargs}


def trace(
    module: GraphModule,
    values: Mapping[Node, Any],
    wanted: Sequence[Node],
    arguments: Sequence[Any],
    frozen: set[int],
) -> Traced:
    placeholders = module.graph.find_nodes(op="placeholder")
    sources = [*placeholders, *module.graph.find_nodes(op="get_attr")]
    given = [*arguments, *(values[node] for node in sources[len(arguments) :])]
    tensors = [index for index, each in enumerate(given) if isinstance(each, Tensor)]
    retracer = _Retracer(module, values)

    def run(*fakes: Tensor) -> list[Tensor]:
        known = dict(zip(sources, given, strict=True))
        known.update({sources[index]: fake for index, fake in zip(tensors, fakes, strict=True)})
        retracer.run(initial_env=known, enable_io_processing=False)
        return [*(retracer.env[node] for node in wanted), *retracer.checks.values()]

    traced = record(run, [given[index] for index in tensors], primitives.decompositions())

    inputs = []
    for index, node in zip(tensors, traced.graph.find_nodes(op="placeholder"), strict=True):
        if not node.users:
            traced.graph.erase_node(node)
        elif index in frozen or index >= len(arguments):
            _make_constant(traced, node, given[index])
        else:
            inputs.append(index)
    primitives.check(traced.graph)
    return Traced(traced, inputs, list(retracer.checks))


def _make_constant(module: GraphModule, placeholder: Node, value: Tensor) -> None:
    name = f"constant_{placeholder.name}"
    module.register_buffer(name, value.detach().resolve_neg().cpu().contiguous())
    with module.graph.inserting_after(placeholder):
        constant = module.graph.get_attr(name)
    placeholder.replace_all_uses_with(constant, propagate_meta=True)
    module.graph.erase_node(placeholder)
