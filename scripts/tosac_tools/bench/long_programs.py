"""Programs of any number of operations, to see how the cost of compiling grows."""

from itertools import pairwise

from ..workloads import function, tensor

TYPE = tensor((64, 64), "f32")
UNARY = f": ({TYPE}) -> {TYPE}"
BINARY = f": ({TYPE}, {TYPE}) -> {TYPE}"


def names(steps: int) -> list[tuple[str, str]]:
    """What each step reads and what it gives."""
    values = ["%x", *(f"%v{i}" for i in range(1, steps)), "%result"]
    return list(pairwise(values))


def chain(operations: int) -> str:
    """Each value is used once. No two steps fold into one."""
    body = []
    for before, after in names(operations // 2):
        body += [
            f"{after}_tanh = tosa.tanh {before} {UNARY}",
            f"{after} = tosa.add {after}_tanh, %y {BINARY}",
        ]
    return function({"x": TYPE, "y": TYPE}, TYPE, *body)


def diamonds(operations: int) -> str:
    """Two paths part and join again and again, so the paths through the whole double each time."""
    body = []
    for before, after in names(operations // 4):
        body += [
            f"{after}_left = tosa.tanh {before} {UNARY}",
            f"{after}_right = tosa.sub %y, {before} {BINARY}",
            f"{after}_joined = tosa.add {after}_left, {after}_right {BINARY}",
            f"{after} = tosa.abs {after}_joined {UNARY}",
        ]
    return function({"x": TYPE, "y": TYPE}, TYPE, *body)
