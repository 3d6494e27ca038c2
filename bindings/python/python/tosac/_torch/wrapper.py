"""Writes the Python function that allocates results, calls the pieces, and does the rest."""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.utils._sympy.printers import PythonPrinter

from .ir.value import spelling
from .partition import base_of
from .translate import SYMBOLIC, is_scalar, value_of
from .unsupported import UnsupportedError

_TEMPORARY = re.compile(r"\bt\d+\b")


def load(source: str, pieces: Sequence[Any], held: Sequence[Any]) -> Callable[..., Any]:
    names = {"torch": torch, "math": math, "operator": operator, "pieces": pieces, "held": held}
    exec(compile(source, "<tosac>", "exec"), names)
    call: Callable[..., Any] = names["call"]
    return call


class Wrapper:
    def __init__(self, module: GraphModule) -> None:
        self.held: list[Any] = []
        self._module = module
        self._lines: list[str] = []
        self._devices: dict[torch.device, str] = {}
        self._names: dict[Node, str] = {}
        self._has_run: set[Node] = set()
        # For each symbol, the code that gives it, until that has been used.
        self._symbols: dict[Any, str | None] = {}
        self._arguments = module.graph.find_nodes(op="placeholder")
        for number, node in enumerate(self._arguments):
            self._names[node] = f"a{number}"
            self._learn(f"a{number}", value_of(node))

    def _learn(self, code: str, value: Any) -> None:
        if isinstance(value, list | tuple):
            for number, each in enumerate(value):
                self._learn(f"{code}[{number}]", each)
        elif isinstance(value, Tensor) and value.layout == torch.strided and not value.is_nested:
            self._learn(f"{code}.shape", value.shape)
            self._learn(f"{code}.stride()", value.stride())
            self._learn(f"{code}.storage_offset()", value.storage_offset())
        elif isinstance(value, SYMBOLIC) and value.node.expr.is_Symbol:
            self._symbols.setdefault(value.node.expr, code)

    def _assign(self, code: str) -> str:
        name = f"t{len(self._lines)}"
        self._lines.append(f"{name} = {code}")
        return name

    def _formula(self, expression: Any) -> str:
        for symbol in sorted(expression.free_symbols, key=str):
            if symbol not in self._symbols:
                raise UnsupportedError(f"no argument gives its size {symbol}")
            if code := self._symbols[symbol]:
                self._lines.append(f"{symbol} = {code}")
                self._symbols[symbol] = None
        return f"({PythonPrinter().doprint(expression)})"

    def _code(self, value: Any) -> str:
        if isinstance(value, Node):
            return self.name(value)
        if isinstance(value, SYMBOLIC):
            return self._formula(value.node.expr)
        if isinstance(value, list | tuple):
            items = "".join(f"{self._code(each)}, " for each in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, torch.device):
            return self._devices.setdefault(value, f"device{len(self._devices)}")
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if isinstance(value, torch._ops.OpOverload) and value.namespace in ("aten", "prims"):
            return f"torch.ops.{value}"
        if value is operator.getitem:
            return "operator.getitem"
        is_literal = isinstance(
            value, int | float | str | torch.dtype | torch.layout | torch.memory_format
        )
        if is_literal or value is None:
            return repr(value)
        self.held.append(value)
        return f"held[{len(self.held) - 1}]"

    def name(self, node: Node) -> str:
        """A view is made when it is first needed."""
        if node not in self._names:
            if node.op == "get_attr":
                self._names[node] = self._code(operator.attrgetter(node.target)(self._module))
            elif is_scalar(node):
                return self._code(value_of(node))
            else:
                self._call(node)
        return self._names[node]

    def has_run(self, node: Node) -> bool:
        return node in self._has_run

    def run(self, node: Node) -> None:
        """Has PyTorch do it now."""
        self._has_run.add(node)
        self._call(node)
        self._learn(self._names[node], value_of(node))

    def find_in(self, node: Node, argument: Node) -> None:
        """A piece has written its value there."""
        self._has_run.add(node)
        self._names[node] = self._names[argument]

    def _call(self, node: Node) -> None:
        if node.target is torch.ops.aten.as_strided.default:
            base = base_of(node)
            # A computed tensor starts its storage, whatever PyTorch's would do.
            if base.op != "placeholder" and spelling(value_of(base).storage_offset()) != 0:
                raise UnsupportedError("it has an as_strided view of a part of a tensor")
        named = [f"{name}={self._code(each)}" for name, each in node.kwargs.items()]
        operands = ", ".join([*map(self._code, node.args), *named])
        self._names[node] = self._assign(f"{self._code(node.target)}({operands})")

    def allocate(self, node: Node) -> str:
        """With the strides that PyTorch would give, which the code after a graph relies on."""
        like = value_of(node)
        kind = f"dtype={like.dtype}, device={self._code(like.device)}"
        shape, layout = self._code(tuple(like.shape)), zip(like.shape, like.stride(), strict=True)
        if any(spelling(stride) == 0 and spelling(size) != 1 for size, stride in layout):
            code = f"torch.empty({shape}, {kind})"
        else:
            code = f"torch.empty_strided({shape}, {self._code(like.stride())}, {kind})"
        return self._names.setdefault(node, self._assign(code))

    def lent(self, name: str, like: Tensor, order: Sequence[int]) -> str:
        """A tensor as a piece takes it."""
        code = name + ".resolve_conj()" * like.is_conj() + ".resolve_neg()" * like.is_neg()
        code += f".permute({order})" * (order != sorted(order))
        # DLPack would count its halves.
        code += ".view(torch.int8)" * (like.dtype == torch.float4_e2m1fn_x2)
        return f"torch.view_as_real({code})" if like.is_complex() else code

    def flag(self, device: torch.device) -> str:
        return self._assign(f"torch.empty((), dtype=torch.bool, device={self._code(device)})")

    def carrier(self, size: Any, device: torch.device) -> str:
        kind = f"dtype=torch.int8, device={self._code(device)}"
        return f"torch.empty(({self._formula(size)}, 0), {kind})"

    def call(
        self,
        piece: int,
        inputs: Sequence[str],
        outputs: Sequence[str],
        flags: Mapping[str, str],
        changed: Sequence[Node],
    ) -> None:
        """`changed` are the arguments among the outputs."""
        if changed:
            # Autograd and frozen graphs watch these counts.
            self._lines.append(f"torch.autograd.graph.increment_version({self._code([*changed])})")
        sides = (
            "".join(f"{each}, " for each in side) for side in (inputs, [*outputs, *flags.values()])
        )
        self._lines.append("pieces[{}](({}), ({}))".format(piece, *sides))
        self._lines += [f"torch._assert_async({flag}, {words!r})" for words, flag in flags.items()]

    def source(self) -> str:
        end = f"return {self._code(tuple(self._module.graph.output_node().args[0]))}"
        needed = set(_TEMPORARY.findall(end))
        lines = [end]
        for line in reversed(self._lines):
            # Memory is given back as soon as PyTorch would.
            if last := set(_TEMPORARY.findall(re.sub(r"""(['"]).*?\1""", "", line))) - needed:
                lines.append(f"del {', '.join(sorted(last))}")
            needed |= last
            lines.append(line)
        devices = "".join(f"{name} = torch.device('{it}')\n" for it, name in self._devices.items())
        head = f"def call({', '.join(self._names[each] for each in self._arguments)}):"
        return devices + "\n    ".join([head, *reversed(lines)]) + "\n"
