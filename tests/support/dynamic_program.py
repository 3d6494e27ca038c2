"""A TOSA program for any sizes, in which every value knows how NumPy computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tosa_operations import ints, taps
from tosac_tools.program import Array
from tosac_tools.workloads import tensor

Sizes = dict[str, int]


@dataclass(eq=False)
class Value:
    name: str
    type: str
    operands: Sequence["Value"]
    # From the operands' arrays. An argument has none.
    compute: Callable[..., Array] | None

    @property
    def rank(self) -> int:
        return self.type.count("x")


# A number, or an axis of a value.
Dimension = int | tuple[Value, int]


def open_type(rank: int, element: str = "f32") -> str:
    return tensor(["?"] * rank, element)


class DynamicProgram:
    def __init__(self) -> None:
        self.arguments: dict[Value, Sequence[int | str]] = {}
        self.lines: list[str] = []
        # These may be out of range, and so fail a call even if nothing needs them.
        self.slices: list[Value] = []

    def argument(self, *shape: int | str, element: str = "f32") -> Value:
        """A name in the shape is a dynamic size."""
        declared = tensor(["?" if isinstance(size, str) else size for size in shape], element)
        value = Value(f"%a{len(self.arguments)}", declared, (), None)
        self.arguments[value] = shape
        return value

    def operation(
        self,
        name: str,
        operands: Sequence[Value],
        result: str,
        compute: Callable[..., Any],
        **attributes: str,
    ) -> Value:
        value = Value(f"%v{len(self.lines)}", result, operands, compute)
        names, types = (", ".join(getattr(x, it) for x in operands) for it in ("name", "type"))
        listed = ", ".join(f"{key} = {text}" for key, text in attributes.items())
        self.lines.append(
            f'{value.name} = "tosa.{name}"({names}) {{{listed}}} : ({types}) -> {result}'
        )
        return value

    def number(self, value: float, element: str = "f32", rank: int = 1) -> Value:
        ty = tensor([1] * rank, element)
        data = np.full([1] * rank, value)
        return self.operation("const", [], ty, lambda: data, values=f"dense<{value}> : {ty}")

    def dimension(self, size: Dimension) -> Value:
        ty = "!tosa.shape<1>"
        if isinstance(size, int):
            values = f"dense<{size}> : tensor<1xindex>"
            return self.operation("const_shape", [], ty, lambda: [size], values=values)
        x, axis = size
        return self.operation("dim", [x], ty, lambda x: [x.shape[axis]], axis=f"{axis} : i32")

    def shape(self, sizes: Sequence[Dimension]) -> Value:
        parts, ty = [self.dimension(size) for size in sizes], f"!tosa.shape<{len(sizes)}>"
        return self.operation("concat_shape", parts, ty, lambda *parts: [it for (it,) in parts])

    def elementwise(self, name: str, *operands: Value) -> Value:
        functions = {"add": np.add, "sub": np.subtract, "maximum": np.maximum, "exp": np.exp}
        functions |= {"abs": np.abs, "tanh": np.tanh, "reciprocal": np.reciprocal}
        return self.operation(name, operands, open_type(operands[0].rank), functions[name])

    def mul(self, x: Value, y: Value) -> Value:
        operands = [x, y, self.number(0, "i8")]
        return self.operation("mul", operands, open_type(x.rank), lambda x, y, _: x * y)

    def reduce(self, kind: str, x: Value, axis: int) -> Value:
        function, start = {"sum": (np.sum, 0), "max": (np.max, -np.inf), "product": (np.prod, 1)}[
            kind
        ]
        return self.operation(
            f"reduce_{kind}",
            [x],
            tensor([1 if it == axis else "?" for it in range(x.rank)], "f32"),
            lambda x: function(x, axis, keepdims=True, initial=start),
            axis=f"{axis} : i32",
        )

    def matmul(self, x: Value, y: Value) -> Value:
        zero = self.number(0.0)
        return self.operation("matmul", [x, y, zero, zero], open_type(3), lambda x, y, *_: x @ y)

    def softmax(self, x: Value) -> Value:
        axis = x.rank - 1
        powers = self.elementwise("exp", self.elementwise("sub", x, self.reduce("max", x, axis)))
        return self.mul(powers, self.elementwise("reciprocal", self.reduce("sum", powers, axis)))

    def attention(self, queries: Value, keys: Value, values: Value) -> Value:
        return self.matmul(
            self.softmax(self.matmul(queries, self.transpose(keys, 0, 2, 1))), values
        )

    def transpose(self, x: Value, *perms: int) -> Value:
        ty, listed = open_type(x.rank), ints(perms, "i32")
        return self.operation("transpose", [x], ty, lambda x: x.transpose(perms), perms=listed)

    def reverse(self, x: Value, axis: int) -> Value:
        ty = open_type(x.rank)
        return self.operation("reverse", [x], ty, lambda x: np.flip(x, axis), axis=f"{axis} : i32")

    def reshape(self, x: Value, *sizes: Dimension) -> Value:
        return self.operation("reshape", [x, self.shape(sizes)], open_type(len(sizes)), np.reshape)

    def tile(self, x: Value, *multiples: Dimension) -> Value:
        return self.operation("tile", [x, self.shape(multiples)], open_type(x.rank), np.tile)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        def join(*parts: Array) -> Array:
            return np.concatenate(parts, axis)

        return self.operation("concat", parts, open_type(parts[0].rank), join, axis=f"{axis} : i32")

    def pad(self, x: Value, padding: Sequence[int], fill: float) -> Value:
        values, pairs = (
            f"dense<{list(padding)}> : tensor<{len(padding)}xindex>",
            np.reshape(padding, (-1, 2)),
        )
        shape = self.operation(
            "const_shape", [], f"!tosa.shape<{len(padding)}>", list, values=values
        )
        operands = [x, shape, self.number(fill)]
        return self.operation(
            "pad", operands, open_type(x.rank), lambda x, *_: np.pad(x, pairs, constant_values=fill)
        )

    def slice(self, x: Value, axis: int, start: Dimension, size: Dimension) -> Value:
        """A size of -1 takes the rest."""

        def cut(x: Array, starts: list[int], sizes: list[int]) -> Array:
            end = x.shape[axis] if sizes[axis] == -1 else starts[axis] + sizes[axis]
            if not starts[axis] <= end <= x.shape[axis]:
                raise ValueError("the slice is outside its tensor")
            return x.take(np.arange(starts[axis], end), axis)

        starts = self.shape([start if it == axis else 0 for it in range(x.rank)])
        sizes = self.shape([size if it == axis else (x, it) for it in range(x.rank)])
        self.slices.append(self.operation("slice", [x, starts, sizes], open_type(x.rank), cut))
        return self.slices[-1]

    def gather(self, x: Value, indices: Value) -> Value:
        def take(x: Array, indices: Array) -> Array:
            return x[np.arange(len(x))[:, None], indices]

        return self.operation("gather", [x, indices], open_type(3), take)

    def scatter(self, x: Value, indices: Value, updates: Value) -> Value:
        def put(x: Array, indices: Array, updates: Array) -> Array:
            result = x.copy()
            result[np.arange(len(x))[:, None], indices] = updates
            return result

        return self.operation("scatter", [x, indices, updates], open_type(3), put)

    def convolve(self, x: Value, channels: tuple[int, int], stride: int = 1, pad: int = 1) -> Value:
        """3x3, from the first number of channels to the second."""

        def slide(x: Array, weight: Array, bias: Array, *_: Array) -> Array:
            if x.size == 0:
                return np.zeros((*x.shape[:3], channels[1]))
            met = taps(x, (3, 3), [stride] * 2, [pad] * 4)
            return sum(pixels @ weight[:, *tap].T for tap, pixels in met) + bias

        weight, bias = self.argument(channels[1], 3, 3, channels[0]), self.argument(channels[1])
        window = {"stride": ints([stride] * 2), "pad": ints([pad] * 4), "dilation": ints([1, 1])}
        operands = [x, weight, bias, *[self.number(0.0)] * 2]
        return self.operation("conv2d", operands, open_type(4), slide, acc_type="f32", **window)

    def text(self, *results: Value) -> str:
        arguments = ", ".join(f"{it.name}: {it.type}" for it in self.arguments)
        names, types = (", ".join(getattr(x, it) for x in results) for it in ("name", "type"))
        body = "".join(f"  {line}\n" for line in self.lines)
        return (
            f"func.func @main({arguments}) -> ({types}) {{\n{body}  return {names} : {types}\n}}\n"
        )

    def shapes(self, sizes: Sizes) -> list[list[int]]:
        return [
            [sizes[size] if isinstance(size, str) else size for size in shape]
            for shape in self.arguments.values()
        ]

    def inputs(self, sizes: Sizes) -> list[Array]:
        """Floats are small whole numbers, and the integers of a row count from 0."""
        rng = np.random.default_rng(0)
        return [
            rng.integers(-2, 3, shape).astype(np.float32)
            if value.type.endswith("f32>")
            else np.broadcast_to(np.arange(shape[-1], dtype=np.int32), shape).copy()
            for value, shape in zip(self.arguments, self.shapes(sizes), strict=True)
        ]

    def expected(self, inputs: Sequence[Array], *results: Value) -> list[Array]:
        known = dict(zip(self.arguments, inputs, strict=True))

        def array(value: Value) -> Array:
            if value not in known:
                assert value.compute
                known[value] = value.compute(*map(array, value.operands))
            return known[value]

        with np.errstate(all="ignore"):
            return [array(result).astype(np.float32) for result in results]


def fixing(shapes: Sequence[Sequence[int]]) -> list[str]:
    """The flags that fix every dimension."""
    return [
        f"--dim={argument}:{axis}={size}"
        for argument, shape in enumerate(shapes)
        for axis, size in enumerate(shape)
    ]
