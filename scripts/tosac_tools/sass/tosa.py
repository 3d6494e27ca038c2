"""Writes TOSA text, with dynamic sizes and constant weights."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

# None is a dynamic size.
Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    element: str

    @property
    def type(self) -> str:
        if self.element == "shape":
            return f"!tosa.shape<{self.shape[0]}>"
        return "tensor<" + "".join(f"{size or '?'}x" for size in self.shape) + self.element + ">"


class Program:
    """Writes TOSA. An argument's negative size is dynamic, and has that magnitude in the call."""

    def __init__(self) -> None:
        self.arguments: list[Value] = []
        self.shapes: list[list[int]] = []
        self.lines: list[str] = []
        self.resources: list[str] = []

    def argument(self, element: str, *shape: int) -> Value:
        name = f"arg{len(self.arguments)}"
        self.shapes.append([abs(size) for size in shape])
        sizes = tuple(size if size > 0 else None for size in shape)
        self.arguments.append(Value(f"%{name}", sizes, element))
        return self.arguments[-1]

    def op(
        self, name: str, of: Sequence[Value], shape: Shape, element: str, more: str = ""
    ) -> Value:
        result = Value(f"%{len(self.lines)}", shape, element)
        names, types = ", ".join(it.name for it in of), ", ".join(it.type for it in of)
        line = f'{result.name} = "tosa.{name}"({names}) {{{more}}} : ({types}) -> {result.type}'
        self.lines.append(line)
        return result

    def constant(self, values: str, element: str, *shape: int) -> Value:
        return self.op(
            "const", [], shape, element, f"values = {values} : {Value('', shape, element).type}"
        )

    def weights(self, *shape: int) -> Value:
        """Random and finite f16, since equal ones would be folded away."""
        noise = random.Random(0).randbytes(2 * math.prod(shape))
        data = noise.translate(bytes(byte & 0xBF for byte in range(256)))
        self.resources.append(f'w{len(self.resources)}: "0x10000000{data.hex()}"')
        return self.constant(f"dense_resource<w{len(self.resources) - 1}>", "f16", *shape)

    def number(self, value: float, like: Value) -> Value:
        return self.constant(f"dense<{value:.6e}>", like.element, *[1] * len(like.shape))

    def zero(self, element: str) -> Value:
        return self.constant("dense<0>" if element == "i8" else "dense<0.0>", element, 1)

    def map(self, name: str, first: Value, *others: Value | float) -> Value:
        """An elementwise operation, whose result is like its first operand."""
        rest = [it if isinstance(it, Value) else self.number(it, first) for it in others]
        shift = [self.zero("i8")] if name == "mul" else []
        return self.op(name, [first, *rest, *shift], first.shape, first.element)

    def cast(self, x: Value, element: str) -> Value:
        return x if x.element == element else self.op("cast", [x], x.shape, element)

    def reduce(self, name: str, x: Value) -> Value:
        axis = f"axis = {len(x.shape) - 1} : i32"
        return self.op(f"reduce_{name}", [x], (*x.shape[:-1], 1), x.element, axis)

    def transpose(self, x: Value) -> Value:
        """Of the last two of three axes."""
        shape = (x.shape[0], x.shape[2], x.shape[1])
        return self.op("transpose", [x], shape, x.element, "perms = array<i32: 0, 2, 1>")

    def matmul(self, a: Value, b: Value) -> Value:
        zero = self.zero(a.element)
        return self.op("matmul", [a, b, zero, zero], (*a.shape[:2], b.shape[2]), "f32")

    def softmax(self, x: Value) -> Value:
        wide = self.cast(x, "f32")
        powers = self.map("exp", self.map("sub", wide, self.reduce("max", wide)))
        return self.map("mul", powers, self.map("reciprocal", self.reduce("sum", powers)))

    def text(self, result: Value) -> str:
        arguments = ", ".join(f"{it.name}: {it.type}" for it in self.arguments)
        body = "".join(f"  {line}\n" for line in self.lines)
        text = f"func.func @main({arguments}) -> {result.type} {{\n{body}"
        text += f"  return {result.name} : {result.type}\n}}\n"
        if self.resources:
            text += (
                f"{{-# dialect_resources: {{ builtin: {{ {', '.join(self.resources)} }} }} #-}}\n"
            )
        return text
