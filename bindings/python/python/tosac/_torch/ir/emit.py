"""The operations that every rule comes down to. They promote no types, and check no operand."""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..packed import Weight
from ..unsupported import UnsupportedError
from .function import current
from .value import ELEMENTS, Shape, Size, Value, is_empty, is_one, plain, spelling, type_of


def result(text: str, shape: Shape, dtype: torch.dtype) -> Value:
    """`text` lacks only the result's type, at its end."""
    return Value(current().add(f"{text} {type_of(shape, dtype)}"), shape, dtype)


def renamed(x: Tensor, dtype: torch.dtype | None = None, shape: Shape | None = None) -> Value:
    """Another value with the same bits and the same type in MLIR."""
    return Value(x.ssa, x.shape if shape is None else shape, dtype or x.dtype)


def conformed(x: Tensor, shape: Shape) -> Value:
    """With its sizes spelled another way."""
    if x.mlir_type == type_of(shape, x.dtype):
        return renamed(x, shape=shape)
    return result(f"tensor.cast {x.ssa} : {x.mlir_type} to", shape, x.dtype)


def _dynamic(shape: Shape) -> str:
    return ", ".join(current().index(size) for size in shape if not isinstance(plain(size), int))


def _mixed(sizes: Iterable[Any]) -> str:
    """Each is a size, or the name of an index."""
    words = (each if isinstance(each, str) else plain(each) for each in sizes)
    listed = (str(it) if isinstance(it, int | str) else current().index(it) for it in words)
    return f"[{', '.join(listed)}]"


def empty(shape: Shape, dtype: torch.dtype) -> Value:
    return Value(
        current().once(f"tensor.empty({_dynamic(shape)}) : {type_of(shape, dtype)}"), shape, dtype
    )


def literal(number: Any, dtype: torch.dtype) -> str:
    """An integer wraps. A float, which is of 32 bits or more, is rounded."""
    if dtype == torch.bool:
        return "true" if number else "false"
    if not dtype.is_floating_point:
        half = 1 << (8 * dtype.itemsize - 1)
        return str((int(number) + half) % (2 * half) - half)
    with np.errstate(over="ignore"):
        value = float(number if dtype == torch.float64 else np.float32(number))
    if math.isfinite(value):
        return np.format_float_scientific(
            value if dtype.itemsize == 8 else np.float32(value), trim="0"
        )
    return "0x" + struct.pack(">d" if dtype == torch.float64 else ">f", value).hex().upper()


def number(value: Any, dtype: torch.dtype) -> Value:
    """Of rank 0."""
    if dtype == torch.float4_e2m1fn_x2:
        if value != 0:
            raise UnsupportedError(f"it has a number of {dtype}")
        return renamed(number(0, torch.int8), dtype)
    if dtype.is_floating_point and dtype.itemsize <= 2:
        return cast("arith.truncf", number(value, torch.float32), dtype)
    text = f"arith.constant dense<{literal(value, dtype)}> : {type_of((), dtype)}"
    return Value(current().once(text), (), dtype)


def size_as_tensor(size: Any) -> Value:
    """`size` is SymPy's."""
    whole = current().once(f"arith.index_cast {current().expression(size)} : index to i64")
    return result(f"tensor.from_elements {whole} :", (), torch.int64)


def resource(name: str, shape: Shape, dtype: torch.dtype) -> Value:
    return result(f"arith.constant dense_resource<{name}> :", shape, dtype)


def constant(tensor: Tensor) -> Value:
    """Of a tensor that has data."""
    if not tensor.numel():
        return empty(tensor.shape, tensor.dtype)
    weight = Weight.of(tensor)
    name = f"constant_{weight.digest()}"
    current().weights[name] = weight
    return resource(name, tensor.shape, tensor.dtype)


def _generic(
    operands: Sequence[tuple[Tensor, Sequence[str]]], kinds: Sequence[str], *steps: str
) -> Value:
    """The last operand starts the result. Loops are `d0`..., elements `%x0`..., steps `%y0`..."""
    loops, (*inputs, start) = (
        ", ".join(f"d{i}" for i in range(len(kinds))),
        (it for it, _ in operands),
    )
    if is_empty(start.shape):
        return empty(start.shape, start.dtype)
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(at)})>" for _, at in operands)
    names, types = ", ".join(it.ssa for it in inputs), ", ".join(it.mlir_type for it in inputs)
    elements = ", ".join(f"%x{i}: {ELEMENTS[it.dtype]}" for i, (it, _) in enumerate(operands))
    body = "".join(f"  %y{number} = {step}\n" for number, step in enumerate(steps))
    last = f"%y{len(steps) - 1}" if steps else "%x0"
    listed = ", ".join(f'"{kind}"' for kind in kinds)
    return result(
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{listed}]}}\n"
        f"    ins({names} : {types}) outs({start.ssa} : {start.mlir_type}) {{\n"
        f"^bb0({elements}):\n{body}  linalg.yield {last} : {ELEMENTS[start.dtype]}\n}} ->",
        start.shape,
        start.dtype,
    )


def loops(count: int) -> list[str]:
    return [f"d{number}" for number in range(count)]


def _is_repeated(own: Size, whole: Size) -> bool:
    return spelling(own) != spelling(whole) and is_one(own)


def broadcast_shape(*shapes: Shape) -> list[Size]:
    whole: list[Size] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(whole) - len(shape)):
            if spelling(size) != 1 and _is_repeated(whole[axis], size):
                whole[axis] = size
    return whole


def broadcast_map(own: Shape, whole: Shape) -> list[str]:
    axes = enumerate(own, len(whole) - len(own))
    return ["0" if _is_repeated(size, whole[axis]) else f"d{axis}" for axis, size in axes]


def _pointwise(step: str, dtype: torch.dtype, operands: Sequence[Tensor]) -> Value:
    shape = broadcast_shape(*(each.shape for each in operands))
    placed = [(each, broadcast_map(each.shape, shape)) for each in (*operands, empty(shape, dtype))]
    return _generic(placed, ["parallel"] * len(shape), step)


def elementwise(operation: str, *operands: Tensor) -> Value:
    """Of `arith` or `math`, on operands that broadcast. A comparison comes with its predicate."""
    names, last = ", ".join(f"%x{i}" for i in range(len(operands))), operands[-1].dtype
    is_test = operation.startswith("arith.cmp")
    step = f"{operation}{',' * is_test} {names} : {ELEMENTS[last]}"
    return _pointwise(step, torch.bool if is_test else last, operands)


def cast(operation: str, x: Tensor, dtype: torch.dtype) -> Value:
    return _pointwise(f"{operation} %x0 : {ELEMENTS[x.dtype]} to {ELEMENTS[dtype]}", dtype, [x])


def mapped(x: Tensor, shape: Shape, source: Sequence[str]) -> Value:
    """`source` is an affine expression of the result's loops for each axis of `x`."""
    operands = [(x, source), (empty(shape, x.dtype), loops(len(shape)))]
    return _generic(operands, ["parallel"] * len(shape))


def _filled(shape: Shape, value: Any, dtype: torch.dtype) -> Value:
    return mapped(number(value, dtype), shape, [])


def reduced(x: Tensor, axes: Sequence[int], operation: str, identity: Any) -> Value:
    """The axes are dropped."""
    kept = [axis for axis in range(x.dim()) if axis not in axes]
    start = _filled([x.shape[axis] for axis in kept], identity, x.dtype)
    if is_empty(x.shape):
        return start
    kinds = ["reduction" if axis in axes else "parallel" for axis in range(x.dim())]
    operands = [(x, loops(x.dim())), (start, [f"d{axis}" for axis in kept])]
    return _generic(operands, kinds, f"{operation} %x0, %x1 : {ELEMENTS[x.dtype]}")


def contracted(x: Tensor, y: Tensor, formula: str) -> Value:
    """`formula` is as for `einsum`, with no ellipsis and no broadcasting."""
    *sides, kept = formula.replace("->", ",").split(",")
    sizes = dict(zip(sides[1] + sides[0], (*y.shape, *x.shape), strict=True))
    order = [*dict.fromkeys(kept + sides[0] + sides[1])]
    start = _filled([sizes[letter] for letter in kept], 0, x.dtype)
    if is_empty([*sizes.values()]):
        return start
    maps = ([f"d{order.index(letter)}" for letter in side] for side in (*sides, kept))
    kinds = ["parallel" if letter in kept else "reduction" for letter in order]
    kind, element = "f" if x.is_floating_point() else "i", ELEMENTS[x.dtype]
    steps = f"arith.mul{kind} %x0, %x1 : {element}", f"arith.add{kind} %x2, %y0 : {element}"
    return _generic([*zip((x, y, start), maps, strict=True)], kinds, *steps)


@dataclass(frozen=True)
class Index:
    """A position inside the region of `generated`."""

    ssa: str

    @staticmethod
    def of(value: "Index | Size") -> "Index":
        return value if isinstance(value, Index) else Index(current().index(value))

    def _with(self, operation: str, other: "Index | Size") -> "Index":
        return Index(current().add(f"arith.{operation} {self.ssa}, {Index.of(other).ssa} : index"))

    def __add__(self, other: "Index | Size") -> "Index":
        return self._with("addi", other)

    def __sub__(self, other: "Index | Size") -> "Index":
        return self._with("subi", other)

    def __mul__(self, other: "Index | Size") -> "Index":
        return self._with("muli", other)


def _extract(x: Tensor, at: Sequence[Index | Size]) -> str:
    places = ", ".join(Index.of(each).ssa for each in at)
    return current().add(f"tensor.extract {x.ssa}[{places}] : {x.mlir_type}")


def looked_up(places: Tensor, at: Sequence[Index], whole: Shape) -> Index:
    """An element of a tensor of integers that broadcasts to `whole`."""
    own = [0 if axis == "0" else at[int(axis[1:])] for axis in broadcast_map(places.shape, whole)]
    found = _extract(places, own)
    return Index(current().add(f"arith.index_cast {found} : {ELEMENTS[places.dtype]} to index"))


def _generated(shape: Shape, dtype: torch.dtype, element: Callable[[list[Index]], str]) -> Value:
    if is_empty(shape):
        return empty(shape, dtype)
    at = [Index(current().fresh()) for _ in shape]
    body = current().region(lambda: f"tensor.yield {element(at)} : {ELEMENTS[dtype]}")
    head = ", ".join(f"{each.ssa}: index" for each in at)
    return result(f"tensor.generate {_dynamic(shape)} {{\n^bb0({head}):\n{body}}} :", shape, dtype)


def gathered(
    x: Tensor, shape: Shape, source: Callable[[list[Index]], Sequence[Index | Size]]
) -> Value:
    """A place outside `x` reads some element of it."""
    if is_empty(x.shape):
        return empty(shape, x.dtype)
    return _generated(shape, x.dtype, lambda at: _extract(x, source(at)))


def positions(count: Size) -> Value:
    cast_ = "arith.index_cast {} : index to i64"
    return _generated([count], torch.int64, lambda at: current().add(cast_.format(at[0].ssa)))


def reshaped(x: Tensor, shape: Shape) -> Value:
    old, new = ([*map(spelling, each)] for each in (x.shape, shape))
    if old == new or is_empty(shape) or is_empty(x.shape):
        return renamed(x) if old == new else empty(shape, x.dtype)
    if all(isinstance(size, int) for size in old + new):
        count = len(new)
        values = f"dense<{new or ''}> : tensor<{count}xindex>"
        sizes = current().once(
            f"tosa.const_shape {{values = {values}}} : () -> !tosa.shape<{count}>"
        )
        text = f"tosa.reshape {x.ssa}, {sizes} : ({x.mlir_type}, !tosa.shape<{count}>) ->"
        return result(text, shape, x.dtype)
    if not old or not new:
        return (
            reshaped(conformed(x, [1] * len(old)), shape)
            if old
            else conformed(reshaped(x, [1] * len(new)), shape)
        )
    if len(old) > 1:
        text = f"tensor.collapse_shape {x.ssa} [{[*range(len(old))]}] : {x.mlir_type} into"
        x = result(text, [math.prod(x.shape)], x.dtype)
    x = conformed(x, [math.prod(shape)])
    if len(new) == 1:
        return renamed(x)
    groups = f"[{[*range(len(new))]}] output_shape {_mixed(shape)}"
    return result(f"tensor.expand_shape {x.ssa} {groups} : {x.mlir_type} into", shape, x.dtype)


def _window(rank: int, axis: int, start: Size | str, shape: Shape, step: Size) -> str:
    starts, steps = (
        [own if it == axis else rest for it in range(rank)] for own, rest in ((start, 0), (step, 1))
    )
    return f"{_mixed(starts)} {_mixed(shape)} {_mixed(steps)}"


def sliced(x: Tensor, axis: int, start: Size | str, count: Size, step: Size = 1) -> Value:
    """`start` may be the name of a loop's counter."""
    shape = [*x.shape[:axis], count, *x.shape[axis + 1 :]]
    if is_empty(shape):
        return empty(shape, x.dtype)
    window = _window(x.dim(), axis, start, shape, step)
    return result(f"tensor.extract_slice {x.ssa}{window} : {x.mlir_type} to", shape, x.dtype)


def inserted(x: Tensor, part: Tensor, axis: int, start: Size | str, step: Size = 1) -> Value:
    if is_empty(part.shape):
        return renamed(x)
    window = _window(x.dim(), axis, start, part.shape, step)
    text = f"tensor.insert_slice {part.ssa} into {x.ssa}{window} : {part.mlir_type} into"
    return result(text, x.shape, x.dtype)


def joined(parts: Sequence[Tensor], axis: int) -> Value:
    shape = [*parts[0].shape]
    shape[axis] = sum(part.shape[axis] for part in parts)
    if is_empty(shape):
        return empty(shape, parts[0].dtype)
    parts = [conformed(it, [*shape[:axis], it.shape[axis], *shape[axis + 1 :]]) for it in parts]
    names, types = ", ".join(it.ssa for it in parts), ", ".join(it.mlir_type for it in parts)
    if not all(isinstance(plain(part.shape[axis]), int) for part in parts):
        # Sizes that vary may have a sum that does not.
        sizes = [
            *shape[:axis],
            next(it.shape[axis] for it in parts if not isinstance(it.shape[axis], int)),
            *shape[axis + 1 :],
        ]
        loose = result(f"tensor.concat dim({axis}) {names} : ({types}) ->", sizes, parts[0].dtype)
        return conformed(loose, shape)
    return result(f"tensor.concat dim({axis}) {names} : ({types}) ->", shape, parts[0].dtype)


def padded(x: Tensor, low: Shape, high: Shape, fill: Tensor) -> Value:
    """No width is negative, and `fill` has rank 0."""
    shape = [sum(each) for each in zip(low, x.shape, high, strict=True)]
    if is_empty(x.shape):
        return mapped(fill, shape, [])
    head = ", ".join(f"%x{axis}: index" for axis in range(x.dim()))
    end = f"tensor.yield {_extract(fill, [])} : {ELEMENTS[x.dtype]}"
    text = f"tensor.pad {x.ssa} low{_mixed(low)} high{_mixed(high)} {{\n^bb0({head}):\n  {end}\n}}"
    return result(f"{text} : {x.mlir_type} to", shape, x.dtype)


def operation(
    name: str,
    operands: Sequence[Tensor],
    attributes: str,
    results: Sequence[tuple[Shape, torch.dtype]],
) -> list[Value]:
    """One of TOSA's, which has no empty tensors."""
    if any(is_empty(shape) for shape, _ in results):
        return [empty(*each) for each in results]
    names, types = ", ".join(it.ssa for it in operands), ", ".join(it.mlir_type for it in operands)
    made = ", ".join(type_of(*each) for each in results)
    text = f'"tosa.{name}"({names}) {{{attributes}}} : ({types}) -> ({made})'
    ssas = current().add_several(text, len(results))
    return [Value(ssa, *each) for ssa, each in zip(ssas, results, strict=True)]


def custom(
    name: str,
    options: str,
    operands: Sequence[Tensor],
    results: Sequence[tuple[Shape, torch.dtype]],
) -> list[Value]:
    """A scan, a sort or an update."""
    attributes = (
        f'domain_name = "tosac", operator_name = "{name}", implementation_attrs = "{options}"'
    )
    return operation("custom", operands, attributes, results)
