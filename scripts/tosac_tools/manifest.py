"""What a bundle does in a call with arguments of given shapes."""

import ast
import json
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Shapes = Sequence[Sequence[int]]
# A number, or text such as "floordiv(arg0[1] + 127, 128)".
Size = int | str
Json = dict[str, Any]

OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
FUNCTIONS: dict[str, Callable[..., int]] = {
    "floordiv": lambda number, by: number // by if by else 0,
    "min": min,
    "max": max,
    "exp2": lambda power: 1 << power,
    "log2": lambda number: max(number, 1).bit_length() - 1,
    "extent": int,
    "broadcast": lambda a, b: b if a == 1 else a,
}


class DependsOnDataError(ValueError):
    """The size reads a register, which the host program sets as it runs."""


def evaluate(size: Size, shapes: Shapes) -> int:
    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Subscript(ast.Name(argument), axis):
                return shapes[int(argument.removeprefix("arg"))][value(axis)]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return OPERATORS[type(op)](value(left), value(right))
            case ast.Call(ast.Name(function), operands) if function in FUNCTIONS:
                return FUNCTIONS[function](*map(value, operands))
            case ast.Name():
                raise DependsOnDataError(f"the size {size} depends on data")
        raise ValueError(f"{size} is not a size")

    # The manifest's syntax is a part of Python's.
    return value(ast.parse(str(size), mode="eval").body)


def holds(condition: Size | Json, shapes: Shapes) -> bool | None:
    """None if only the data can tell."""
    try:
        return None if isinstance(condition, dict) else evaluate(condition, shapes) >= 0
    except DependsOnDataError:
        return None


def reachable(steps: Sequence[Json], shapes: Shapes) -> Iterator[Json]:
    """A loop's steps come once. A branch on sizes gives the side that runs, one on data both."""
    for step in steps:
        if loop := step.get("while"):
            yield from reachable([*loop["before"], *loop["body"]], shapes)
        elif branch := step.get("if"):
            taken = holds(branch["condition"], shapes)
            if taken is not False:
                yield from reachable(branch["then"], shapes)
            if taken is not True:
                yield from reachable(branch["otherwise"], shapes)
        else:
            yield step


@dataclass(frozen=True)
class Site:
    """A launch in the host program, with its kernel's entry of the manifest."""

    kernel: Json
    grid: Sequence[Size]


@dataclass(frozen=True)
class Call:
    shapes: Shapes
    sites: list[Site]
    # With copies.
    launches: int
    workspace_bytes: int
    # The text of each file that holds a launched kernel, by its name.
    code: dict[str, str]


def read_call(bundle: Path, shapes: Shapes) -> Call:
    manifest = json.loads((bundle / "manifest.json").read_text())
    steps = list(reachable(manifest["program"], shapes))
    launches = [step["launch"] for step in steps if "launch" in step]
    sites = [Site(manifest["kernels"][it["kernel"]], it["grid"]) for it in launches]
    return Call(
        shapes=shapes,
        sites=sites,
        launches=len(sites) + sum("copy" in step for step in steps),
        workspace_bytes=evaluate(manifest["workspace_bytes"], shapes),
        code={file: (bundle / file).read_text() for file in {it.kernel["file"] for it in sites}},
    )
