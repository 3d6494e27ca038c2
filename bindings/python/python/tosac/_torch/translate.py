"""Translates a graph's nodes. Each becomes a call, and nodes that are alike share a function."""

import operator
import os
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt, Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, guard_or_true
from torch.fx.node import map_aggregate, map_arg

from . import dispatch, rules
from .distinct import has_distinct_places
from .ir import control, emit
from .ir.function import Function, current, quoted
from .ir.value import Value, is_empty, plain, spelling, type_of
from .packed import Weight
from .rules import scatter
from .unsupported import UnsupportedError, summary

aten = torch.ops.aten
SYMBOLIC = (SymInt, SymFloat, SymBool)
_TORCH = os.path.dirname(torch.__file__) + os.sep
_FRAME = re.compile(r'File "(.*)", line (\d+)')


@dataclass(frozen=True)
class Callee:
    name: str
    text: str
    # SymPy's expressions, for the parameters after the tensors.
    sizes: list[Any]
    # For each of the node's results, its type, or None if it is not used.
    results: list[str | None]
    # A flag follows the results for each.
    checks: list[str]
    weights: Mapping[str, Weight]
    callees: Mapping[str, "Callee"]


def value_of(node: Node) -> Any:
    """A number, or tensors that have a layout and no data."""
    if node.op == "get_attr" and "val" not in node.meta:
        return operator.attrgetter(node.target)(node.graph.owning_module)
    return node.meta.get("val")


def is_scalar(node: Node) -> bool:
    """Whether its value follows from the graph's symbols, with no tensor's data."""
    is_number = isinstance(value_of(node), (*SYMBOLIC, int, float))
    return (
        is_number
        and not node.meta.get("unbacked_bindings")
        and node.target is not aten._local_scalar_dense.default
    )


def is_size_assertion(node: Node) -> bool:
    name = getattr(node.target, "__name__", "").partition(".")[0]
    return name in (
        "_assert_scalar",
        "_assert_tensor_metadata",
        "sym_constrain_range",
        "sym_constrain_range_for_size",
    )


def name_of(node: Node) -> str:
    return str(
        getattr(node.target, "overloadpacket", None)
        or getattr(node.target, "__name__", node.target)
    )


def origin(node: Node) -> str:
    return name_of(node) + place_of(node)


def place_of(node: Node) -> str:
    """Its module, and the line that is nearest to it outside PyTorch."""
    words = ""
    stack = [*(node.meta.get("nn_module_stack") or {}).values()]
    if path := stack and re.sub(
        r"^L\['\w+'\]|\._modules\['|'\]", lambda it: "." * ("_mod" in it[0]), stack[-1][0]
    ):
        words += f" in {path.lstrip('.')}"
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    for file, line in ([each for each in frames if not each[0].startswith(_TORCH)] or frames)[-1:]:
        words += f" at {os.path.basename(file)}:{line}"
    return words


def _results(node: Node) -> list[Any]:
    """With None for each that nothing reads."""
    value = value_of(node)
    if not isinstance(value, list | tuple):
        return [] if value is None else [value]
    if any(user.target is not operator.getitem for user in node.users):
        return [*value]
    used = {user.args[1] for user in node.users if user.users}
    return [each if number in used else None for number, each in enumerate(value)]


def _key(operand: Any, with_layout: bool) -> Hashable:
    if isinstance(operand, list | tuple):
        return tuple(_key(each, with_layout) for each in operand)
    if isinstance(operand, Tensor):
        layout = (*operand.stride(), operand.storage_offset()) if with_layout else ()
        return operand.dtype, operand.device, tuple(map(spelling, (*operand.shape, *layout)))
    if isinstance(operand, SYMBOLIC):
        return (operand.node.expr,)
    return operand if isinstance(operand, GraphModule) else repr(operand)


def _tensors(operand: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_aggregate(operand, lambda each: found.append(each) if isinstance(each, Tensor) else None)
    return found


class Translator:
    """Its methods need `dispatch.translating`."""

    def __init__(self) -> None:
        self._callees: dict[Hashable, Callee | str] = {}
        self._by_node: dict[Node, Callee] = {}

    def callee(self, node: Node) -> Callee:
        """Raises `UnsupportedError` with the cause."""
        if node in self._by_node:
            return self._by_node[node]
        args, kwargs = map_arg((node.args, node.kwargs), value_of)
        results = _results(node)
        if node.meta.get("unbacked_bindings"):
            raise UnsupportedError("it makes a size or a number of a tensor's values")
        for tensor in _tensors((args, kwargs, results)):
            if tensor.layout != torch.strided or tensor.is_nested:
                raise UnsupportedError("it has a sparse or nested tensor")
            if tensor.device.type not in ("cpu", "cuda"):
                raise UnsupportedError(f"it has a tensor on the device {tensor.device}")
        operands = _key((args, [*kwargs.items()]), node.target in rules.IMITATIONS)
        target = scatter.DISTINCT[node.target] if has_distinct_places(node) else node.target
        key = target, operands, _key(results, False)
        if key not in self._callees:
            try:
                self._callees[key] = self._translated(node, target, args, kwargs, results)
            except TimeoutError:
                # The user's alarm.
                raise
            except Exception as error:
                self._callees[key] = summary(error)
        found = self._callees[key]
        if isinstance(found, str):
            raise UnsupportedError(found)
        return self._by_node.setdefault(node, found)

    def knows(self, node: Node) -> bool:
        return node in self._by_node

    def _translated(
        self, node: Node, target: Any, args: Any, kwargs: Any, wanted: Sequence[Any]
    ) -> Callee:
        with Function().as_current() as function:

            def stand_in(operand: Any) -> Any:
                if isinstance(operand, Tensor):
                    return function.parameter(operand.shape, operand.dtype)
                if isinstance(operand, torch.device):
                    return torch.device("cpu")
                return plain(operand) if isinstance(operand, SymInt) else operand

            own, named = map_aggregate((args, kwargs), stand_in)
            made = self._apply(target, args, _as_lists(own), {**named}, wanted)
            made = [*made] if isinstance(made, list | tuple) else [made]
            results = [
                _conformed(made[i], it) if it is not None else None for i, it in enumerate(wanted)
            ]
        for size in function.sizes:
            if not size.is_nonnegative and any(
                not _is_length(it, node) for it in free_unbacked_symbols(size)
            ):
                raise UnsupportedError("it takes a number from a tensor's values")
        returned = [each for each in (*results, *function.checks.values()) if each is not None]
        stem = re.sub(r"\W", "_", name_of(node).rpartition(".")[2]).strip("_")
        name = f"{stem}_{len(self._callees)}"
        text = function.text(
            f"func.func private @{name}", [(it.ssa, it.mlir_type) for it in returned]
        )
        types = [None if each is None else each.mlir_type for each in results]
        return Callee(
            name,
            text,
            [*function.sizes],
            types,
            [*function.checks],
            function.weights,
            function.callees,
        )

    def _apply(
        self, operation: Any, originals: Any, args: Any, kwargs: Any, wanted: Sequence[Any]
    ) -> Any:
        if operation is torch.ops.higher_order.cond:
            return self._branch(wanted, *args)
        if operation is torch.ops.higher_order.while_loop:
            return self._loop(*args)
        if operation is scatter.in_window or operation in scatter.DISTINCT.values():
            return operation(*args, **kwargs)
        if not isinstance(operation, torch._ops.OpOverload):
            raise UnsupportedError("it is no operation of ATen")
        if rule := rules.CUSTOM.get(operation.name()):
            return rule(*args, **kwargs)
        if operation.namespace not in ("aten", "prims"):
            # An export keeps even those that are only a name for others, as torchao's are.
            if (
                operation._schema.is_mutable
                or (made := operation.decompose(*args, **kwargs)) is NotImplemented
            ):
                raise UnsupportedError("it is a custom operation")
            return made
        if operation._schema.is_mutable:
            raise UnsupportedError("it changes its operand")
        tensors = [each for each in wanted if each is not None]
        if tensors and all(isinstance(it, Tensor) and is_empty(it.shape) for it in tensors):
            return [None if it is None else emit.empty(it.shape, it.dtype) for it in wanted]
        if imitation := rules.IMITATIONS.get(operation):
            return imitation(originals, *args, **kwargs)
        return dispatch.apply(operation, args, kwargs)

    def _branch(
        self, wanted: Any, test: Any, then: GraphModule, otherwise: GraphModule, operands: Any
    ) -> Any:
        if not isinstance(test, Tensor):
            return self.inline(then if test else otherwise, operands)
        used = [number for number, each in enumerate(wanted) if each is not None]

        def side(module: GraphModule) -> Callable[[], list[Tensor]]:
            return lambda: [*map(self.inline(module, operands).__getitem__, used)]

        like = [Value("", wanted[number].shape, wanted[number].dtype) for number in used]
        results = dict(
            zip(used, control.chosen(test.bool(), side(then), side(otherwise), like), strict=True)
        )
        return [results.get(number) for number in range(len(wanted))]

    def _loop(self, test: GraphModule, body: GraphModule, start: Any, others: Any) -> Any:
        if not all(isinstance(each, Tensor) for each in start):
            raise UnsupportedError("it carries a number that is no tensor")
        return control.repeated(
            start,
            lambda *carried: self.inline(test, [*carried, *others])[0].bool(),
            lambda *carried: self.inline(body, [*carried, *others]),
        )

    def inline(self, module: GraphModule, arguments: Sequence[Any]) -> list[Any]:
        """A whole graph's results, in the current function."""
        values = dict(zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True))
        for node in module.graph.nodes:
            if node.op == "get_attr" and isinstance(
                held := operator.attrgetter(node.target)(module), Tensor
            ):
                values[node] = emit.constant(held)
            elif node.op == "call_function" and not is_scalar(node) and not is_size_assertion(node):
                try:
                    values[node] = self.call(node, values.__getitem__)
                except UnsupportedError as error:
                    raise UnsupportedError(f"{origin(node)}: {error}") from None
        results = map_arg(
            module.graph.output_node().args[0], lambda it: values.get(it, value_of(it))
        )
        return [*results] if isinstance(results, list | tuple) else [results]

    def call(self, node: Node, value: Callable[[Node], Any]) -> Any:
        """Adds a node to the current function. `value` gives its operands that are tensors."""
        if node.target is operator.getitem:
            return value(node.args[0])[node.args[1]]
        callee, function = self.callee(node), current()
        has_tensors = [each for each in node.all_input_nodes if _tensors([value_of(each)])]
        given = {each: value(each) for each in has_tensors}
        tensors = _tensors(map_arg((node.args, node.kwargs), given.get))
        names = [*(each.ssa for each in tensors), *map(function.expression, callee.sizes)]
        taken = [*(each.mlir_type for each in tensors), *["index"] * len(callee.sizes)]
        made = [*filter(None, callee.results), *["tensor<i1>"] * len(callee.checks)]
        place = f"{{tosac.origin = {quoted(origin(node))}}}"
        text = f"func.call @{callee.name}({', '.join(names)}) {place}"
        ssas = iter(
            function.add_several(f"{text} : ({', '.join(taken)}) -> ({', '.join(made)})", len(made))
        )
        function.callees |= {**callee.callees, callee.name: callee}
        function.weights |= callee.weights
        results = [
            None if it is None else Value(next(ssas), it.shape, it.dtype) for it in _results(node)
        ]
        for message, ssa in zip(callee.checks, ssas, strict=True):
            control.add_flag(Value(ssa, (), torch.bool), message)
        return results if isinstance(value_of(node), list | tuple) else next(iter(results), None)


def _as_lists(operand: Any) -> Any:
    """FX's own lists are immutable."""
    return [*map(_as_lists, operand)] if isinstance(operand, list | tuple) else operand


def _is_length(symbol: Any, node: Node) -> bool:
    """Whether it is a dimension of one of the node's operands."""
    tensors = _tensors(map_arg((node.args, node.kwargs), value_of))
    return any(symbol in free_unbacked_symbols(each.shape) for each in tensors)


def _conformed(result: Any, wanted: Any) -> Value:
    if not isinstance(wanted, Tensor):
        raise UnsupportedError("its result is no tensor")
    if result is None:
        raise UnsupportedError("a result is used that serves the backward pass")
    if not isinstance(result, Value):
        result = emit.constant(result)
    pairs = zip(result.shape, wanted.shape, strict=False)
    agree = all(spelling(a) == spelling(b) or guard_or_true(a == b) for a, b in pairs)
    if result.dtype != wanted.dtype or result.dim() != wanted.dim() or not agree:
        raise UnsupportedError(f"its rule gives no {type_of(wanted.shape, wanted.dtype)}")
    return emit.conformed(result, wanted.shape)
