"""The text of one function, while it is written."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..packed import Weight
from .value import Size, Value, spelling

_NAME = re.compile(r"%\w+")
_writing = threading.local()
Own = TypeVar("Own", bound="Function")


@dataclass(frozen=True)
class Statement:
    text: str
    # Of its results. One with none is there for its effect.
    name: str = ""


class Function:
    """Its sizes are parameters, which its caller works out."""

    def __init__(self) -> None:
        self.parameters: list[tuple[str, str]] = []
        # By SymPy's expression.
        self.sizes: dict[Any, str] = {}
        # For each message, a flag that is false if it must be raised.
        self.checks: dict[str, Tensor] = {}
        self.weights: dict[str, Weight] = {}
        self.callees: dict[str, Any] = {}
        self._constants: dict[str, str] = {}
        self._prologue: list[Statement] = []
        self._blocks: list[list[Statement]] = [[]]
        self._count = 0

    @contextmanager
    def as_current(self: Own) -> Iterator[Own]:
        outer = getattr(_writing, "function", None)
        _writing.function = self
        try:
            yield self
        finally:
            _writing.function = outer

    @property
    def is_in_region(self) -> bool:
        return len(self._blocks) > 1

    def fresh(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def parameter(self, shape: Sequence[Size], dtype: torch.dtype) -> Value:
        value = Value(f"%arg{len(self.parameters)}", shape, dtype)
        value.is_shared = True
        self.parameters.append((value.ssa, value.mlir_type))
        return value

    def add(self, text: str) -> str:
        """An operation with one result, which it names."""
        return self.add_several(text, 1)[0]

    def add_several(self, text: str, count: int) -> list[str]:
        name = self.fresh() if count else ""
        head = {0: "", 1: f"{name} = "}.get(count, f"{name}:{count} = ")
        self._blocks[-1].append(Statement(head + text, name))
        return [name] if count == 1 else [f"{name}#{number}" for number in range(count)]

    def once(self, text: str) -> str:
        """An operation on nothing but parameters and its like, which all regions may use."""
        if text not in self._constants:
            name = self._constants[text] = self.fresh()
            self._prologue.append(Statement(f"{name} = {text}", name))
        return self._constants[text]

    def index(self, size: Size) -> str:
        return self.expression(spelling(size))

    def expression(self, size: Any) -> str:
        if isinstance(size, int) or size.is_Integer:
            return self.once(f"arith.constant {int(size)} : index")
        return self.sizes.setdefault(size, f"%size{len(self.sizes)}")

    def region(self, fill: Callable[[], str]) -> str:
        """What `fill` adds, and the terminator that it returns."""
        self._blocks.append([])
        try:
            end = fill()
        finally:
            statements = self._blocks.pop()
        return _indented([*statements, Statement(end)])

    def text(self, head: str, results: Sequence[tuple[str, str]]) -> str:
        """`head` is all before the parameters. What no result needs is left out."""
        parameters = [*self.parameters, *((name, "index") for name in self.sizes.values())]
        names, types = (", ".join(each[side] for each in results) for side in (0, 1))
        end = Statement(f"return {names} : {types}" if results else "return")
        declared = ", ".join(f"{name}: {type_}" for name, type_ in parameters)
        body = _indented(_live([*self._prologue, *self._blocks[0], end]))
        return f"{head}({declared}) -> ({types}) {{\n{body}}}\n"


def _indented(statements: Sequence[Statement]) -> str:
    return "".join("  " + each.text.replace("\n", "\n  ") + "\n" for each in statements)


def _live(statements: Sequence[Statement]) -> list[Statement]:
    used: set[str] = set()
    kept = []
    for statement in reversed(statements):
        if not statement.name or statement.name in used or "cf.assert" in statement.text:
            used.update(_NAME.findall(statement.text))
            kept.append(statement)
    return kept[::-1]


def current() -> Function:
    function: Function = _writing.function
    return function


def quoted(text: str) -> str:
    """As a string of MLIR."""
    is_plain = range(32, 127)
    letters = (
        chr(it) if it in is_plain and it not in b'"\\' else f"\\{it:02X}" for it in text.encode()
    )
    return f'"{"".join(letters)}"'
