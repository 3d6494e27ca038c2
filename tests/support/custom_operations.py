"""The operations of the domain `tosac`, for a `Program`. NumPy or a loop gives each result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tosa_program import Program, Value, names, types
from tosac_tools.program import Array
from tosac_tools.targets import SHADERS, SIMULATED

EVERY_TARGET = (*SIMULATED, *SHADERS)
UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def custom(
    name: str,
    options: Sequence[str],
    operands: Sequence[Value],
    results: Sequence[tuple[str, Array]],
    function: str = "",
) -> list[Value]:
    p = operands[0].program
    values = [p.value(element, data) for element, data in results]
    combiner = f", tosac.combiner = @{function}" if function else ""
    p.lines.append(
        f'{names(values)} = tosa.custom {names(operands)} {{domain_name = "tosac",'
        f' operator_name = "{name}", implementation_attrs = "{" ".join(filter(None, options))}"'
        f"{combiner}}} : ({types(operands)}) -> ({types(values)})"
    )
    return values


def flags(**given: bool) -> list[str]:
    return [name for name, is_set in given.items() if is_set]


def identity(combiner: str, x: Value) -> float:
    if combiner in ("add", "mul"):
        return int(combiner == "mul")
    if x.is_float or x.element == "i1":
        low, high = (-np.inf, np.inf) if x.is_float else (0, 1)
    else:
        low, high = np.iinfo(x.array.dtype).min, np.iinfo(x.array.dtype).max
    return high if combiner == "min" else low


def scan(
    combiner: str, x: Value, axis: int, reverse: bool = False, exclusive: bool = False
) -> Value:
    rows = np.moveaxis(x.data, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        rows = np.concatenate([np.full_like(rows[:1], identity(combiner, x)), rows[:-1]])
    with np.errstate(all="ignore"):
        rows = UFUNCS[combiner].accumulate(rows, 0, rows.dtype)[:: -1 if reverse else 1]
    options = [f"axis={axis}", f"combiner={combiner}", *flags(reverse=reverse, exclusive=exclusive)]
    return custom("scan", options, [x], [(x.element, np.moveaxis(rows, 0, axis))])[0]


@dataclass
class Combiner:
    """`body` has %a0... and %b0..., and defines %r0... All are scalars of these elements."""

    name: str
    elements: Sequence[str]
    identity: Sequence[float]
    body: str
    step: Callable[..., Sequence[Any]]

    def operands(self, p: Program, values: Sequence[Value]) -> list[Value]:
        numbered = list(enumerate(self.elements))
        arguments = ", ".join(f"%{side}{i}: {ty}" for side in "ab" for i, ty in numbered)
        results, listed = ", ".join(f"%r{i}" for i, _ in numbered), ", ".join(self.elements)
        text = (
            f"func.func private @{self.name}({arguments}) -> ({listed}) {{\n"
            f"{self.body}\n  return {results} : {listed}\n}}\n"
        )
        p.functions += [text] * (text not in p.functions)
        pairs = zip(self.elements, self.identity, strict=True)
        return [*values, *(p.constant(element, value) for element, value in pairs)]

    def running(self, values: Sequence[Value], axis: int) -> list[Array]:
        """One element after the other."""
        rows = [np.moveaxis(value.data, axis, 0).copy() for value in values]
        for i in range(1, len(rows[0])):
            new = self.step(*(row[i - 1] for row in rows), *(row[i] for row in rows))
            for row, column in zip(rows, new, strict=True):
                row[i] = column
        return [np.moveaxis(row, 0, axis) for row in rows]

    def scan(self, values: Sequence[Value], axis: int) -> list[Value]:
        results = list(zip(self.elements, self.running(values, axis), strict=True))
        operands = self.operands(values[0].program, values)
        return custom("scan", [f"axis={axis}"], operands, results, self.name)

    def reduce(self, values: Sequence[Value], axis: int) -> list[Value]:
        last = [np.take(it, [-1], axis) for it in self.running(values, axis)]
        operands, results = (
            self.operands(values[0].program, values),
            zip(self.elements, last, strict=True),
        )
        return custom("reduce", [f"axis={axis}"], operands, list(results), self.name)


def order(keys: Array, axis: int, descending: bool) -> Array:
    """NumPy's stable sort has NaN last. Ties keep their order when descending too."""
    if not descending:
        return np.argsort(keys, axis, kind="stable")
    backwards = np.argsort(np.flip(keys, axis), axis, kind="stable")
    return np.flip(keys.shape[axis] - 1 - backwards, axis)


def sort(
    values: Sequence[Value],
    axis: int,
    descending: bool = False,
    k: int | None = None,
    indices: str = "i32",
) -> list[Value]:
    """The values in the order of the first, and then the indices, unless those have no type."""
    places = order(values[0].data, axis, descending)
    places = np.take(places, range(k), axis) if k else places
    results = [(it.element, np.take_along_axis(it.data, places, axis)) for it in values]
    options = [f"axis={axis}", *flags(descending=descending), f"k={k}" if k else ""]
    return custom("sort", options, values, results + [(indices, places)] * bool(indices))


def update(combiner: str | None, x: Value, axis: int, indices: Value, updates: Value) -> Value:
    given = indices.data
    if given.ndim == 1:
        given = np.expand_dims(given, [it for it in range(x.data.ndim) if it != axis])
    at = list(np.indices(updates.shape))
    at[axis] = np.broadcast_to(given, updates.shape)
    inside, data = (at[axis] >= 0) & (at[axis] < x.shape[axis]), x.data.copy()
    places, new = tuple(it[inside] for it in at), updates.data[inside]
    if combiner:
        with np.errstate(all="ignore"):
            UFUNCS[combiner].at(data, places, new)
    else:
        for *place, value in zip(*places, new, strict=True):
            data[tuple(place)] = value
    options = [f"axis={axis}", f"combiner={combiner}" if combiner else ""]
    return custom("update", options, [x, indices, updates], [(x.element, data)])[0]
