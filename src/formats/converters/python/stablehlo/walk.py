"""Walks a function with its calls inlined, and has the rules for control flow."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxlib.mlir import ir

from ..refusal import OVER_LIMIT, RefusalError, unsupported
from .text import Value, Writer

_ELEMENTS = ("i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2")
MOST_DEPTH = 100


def typed(own: Any, name: str = "") -> Value:
    if not isinstance(own, ir.RankedTensorType) or not own.has_static_shape:
        raise unsupported(f"the type {own}; only tensors of fixed shapes compile")
    element = str(own.element_type)
    if element.removeprefix("u") not in _ELEMENTS:
        raise unsupported(f"the element type {element}")
    return Value(name, tuple(own.shape), element.removeprefix("u"), element.startswith("u"))


def descendants(op: Any) -> Iterator[Any]:
    for region in op.regions:
        for block in region:
            for inner in block:
                yield inner.operation
                yield from descendants(inner.operation)


def name_of(op: Any) -> str:
    """Without `stablehlo.`. A custom call has its target's."""
    if op.name == "stablehlo.custom_call":
        return f"custom_call @{op.attributes['call_target_name'].value}"
    return str(op.name).removeprefix("stablehlo.")


def place(op: Any) -> str:
    """Such as ` at model.py:3`, or nothing."""
    found = re.search(r'([^"/]*)":(\d+):\d+', str(op.location))
    if found is None:
        return ""
    return f" at line {found[2]}" if found[1] == "-" else f" at {found[1]}:{found[2]}"


@dataclass(frozen=True)
class Node:
    """An operation as its rule sees it."""

    walk: "Walk"
    op: Any
    operands: list[Value]

    @property
    def w(self) -> Writer:
        return self.walk.w

    @property
    def results(self) -> list[Value]:
        """Their types."""
        return [typed(each.type) for each in self.op.results]

    def get(self, name: str) -> Any:
        attributes = self.op.attributes
        if "composite_attributes" in attributes:
            attributes = attributes["composite_attributes"]
        return attributes[name] if name in attributes else None  # noqa: SIM401

    def numbers(self, name: str, default: Sequence[int] = ()) -> list[int]:
        given = self.get(name)
        return [*(default if given is None else map(int, given))]

    def run(self, region: int, arguments: Sequence[Value]) -> list[Value]:
        return self.walk.run(self.op.regions[region], arguments)


Rule = Callable[[Node], Value | Sequence[Value]]


@dataclass
class Walk:
    w: Writer
    rules: dict[str, Rule]
    functions: dict[str, Any]
    values: dict[Any, Value] = field(default_factory=dict)
    depth: int = 0

    def run(self, region: Any, arguments: Sequence[Value]) -> list[Value]:
        if self.depth >= MOST_DEPTH:
            raise RefusalError(OVER_LIMIT, f"calls and regions are nested over {MOST_DEPTH} deep")
        if len(region.blocks) != 1:
            raise unsupported("a function or region that is not one block")
        self.depth, outer = self.depth + 1, self.w.origin
        self.values |= zip(region.blocks[0].arguments, arguments, strict=True)
        *body, end = (each.operation for each in region.blocks[0])
        for op in body:
            self.w.fresh()
            own = self.w.origin = name_of(op) + (place(op) or "".join(outer.partition(" at ")[1:]))
            node = Node(self, op, [self.values[each] for each in op.operands])
            try:
                results = self.rules[name_of(op)](node)
            except RefusalError as refusal:
                if op.regions or "call" in op.name:
                    raise
                raise RefusalError(refusal.status, f"{own}: {refusal}") from None
            self.values |= zip(
                op.results, [results] if isinstance(results, Value) else results, strict=True
            )
        self.depth, self.w.origin = self.depth - 1, outer
        return [self.values[each] for each in end.operands]


def _call(n: Node, name: str) -> list[Value]:
    return n.walk.run(n.walk.functions[n.op.attributes[name].value].regions[0], n.operands)


def _composite(n: Node) -> Value | Sequence[Value]:
    name = n.op.attributes["name"].value
    is_known = name.startswith("chlo.") and name in n.walk.rules
    return n.walk.rules[name](n) if is_known else _call(n, "decomposition")


def _ended(name: str, values: Sequence[Value], first: Sequence[tuple[str, str]] = ()) -> str:
    pairs = [*first, *((each.name, each.type) for each in values)]
    names, types = (", ".join(pair[side] for pair in pairs) for side in (0, 1))
    return f'"{name}"({names}) : ({types}) -> ()'


def _while(n: Node) -> list[Value]:
    w, types = n.w, [each.type for each in n.operands]

    def carried(names: list[str]) -> list[Value]:
        return [each.named(name) for each, name in zip(n.operands, names, strict=True)]

    def test(names: list[str]) -> str:
        (holds,) = n.run(0, carried(names))
        return _ended("scf.condition", carried(names), [(w.scalar(holds), "i1")])

    body = w.region(types, lambda names: _ended("scf.yield", n.run(1, carried(names))))
    return w.several("scf.while", n.operands, n.operands, regions=[w.region(types, test), body])


def _branch(n: Node, test: Value, *sides: Callable[[], list[Value]]) -> list[Value]:
    def region(side: Callable[[], list[Value]]) -> str:
        return n.w.region([], lambda _: _ended("scf.yield", side()))

    return n.w.several(
        "scf.if", [(n.w.scalar(test), "i1")], n.results, regions=[*map(region, sides)]
    )


def _case(n: Node, first: int = 0) -> list[Value]:
    """Any index that has no branch takes the last."""
    if first + 1 == len(n.op.regions):
        return n.run(first, [])
    test = n.w.compare("eq", n.operands[0], first)
    return _branch(n, test, lambda: n.run(first, []), lambda: _case(n, first + 1))


_UNCHANGED = ("optimization_barrier", "sdy.sharding_constraint", "custom_call @Sharding")

CONTROL: dict[str, Rule] = {
    **dict.fromkeys(_UNCHANGED, lambda n: n.operands),
    "case": _case,
    "composite": _composite,
    "func.call": lambda n: _call(n, "callee"),
    "if": lambda n: _branch(n, n.operands[0], lambda: n.run(0, []), lambda: n.run(1, [])),
    "while": _while,
}
