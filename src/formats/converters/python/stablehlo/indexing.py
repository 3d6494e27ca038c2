"""Gathers, scatters and sorts."""

import functools
from collections.abc import Sequence
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ..refusal import unsupported
from .arithmetic import converted, negated, ordered, plain
from .reductions import combiner_of
from .text import Shape, Value, Writer, loops, window
from .walk import Node, Rule, name_of

_DYNAMIC = -(1 << 63)


def _long(w: Writer, indices: Value) -> Value:
    if indices.is_unsigned and indices.bits == 64:
        indices = plain(w, "minimum", indices, (1 << 63) - 1)
    return converted(w, indices, indices.of("i64"))


def _clamped(w: Writer, indices: Value, most: int) -> Value:
    return plain(w, "minimum", plain(w, "maximum", _long(w, indices), 0), most)


def _known(w: Writer, x: Value) -> int | None:
    """A cast that changes only the sign keeps a splat's text."""
    least = 0 if x.is_unsigned else -(1 << (x.bits - 1))
    return (int(w.splats[x.name]) - least) % (1 << x.bits) + least if x.name in w.splats else None


def _slice(
    n: Node, name: str, tensors: Sequence[Value], starts: Sequence[Value], shape: Shape
) -> Value:
    w, whole, offsets, places = n.w, tensors[-1], [], []
    for start, size, own in zip(starts, whole.shape, shape, strict=True):
        known = 0 if size == own else _known(w, start)
        offsets.append(_DYNAMIC if known is None else min(max(known, 0), size - own))
        if known is None:
            place = w.scalar(_clamped(w, start, size - own))
            places.append((w.line(f"arith.index_cast {place} : i64 to index"), "index"))
    attributes = window(offsets, shape, [1] * whole.rank, len(tensors), len(places))
    return w.one(name, [*tensors, *places], n.results[0], attributes)


def _update_slice(n: Node) -> Value:
    x, part, *starts = n.operands
    return x if part.is_empty else _slice(n, "tensor.insert_slice", [part, x], starts, part.shape)


def _components(w: Writer, indices: Value, axis: int) -> list[Value]:
    """The elements of the index vectors, which run along `axis`."""
    if axis == indices.rank:
        return [indices]
    shape, at = [*indices.shape[:axis], *indices.shape[axis + 1 :]], loops(range(indices.rank - 1))
    return [
        w.viewed(indices, shape, [*at[:axis], str(it), *at[axis:]])
        for it in range(indices.shape[axis])
    ]


def _gather(n: Node) -> Value:
    (x, indices), (like,), w = n.operands, n.results, n.w
    numbers = stablehlo.GatherDimensionNumbers(n.get("dimension_numbers"))
    sizes, vector = n.numbers("slice_sizes"), numbers.index_vector_dim
    batch = [axis for axis in range(like.rank) if axis not in numbers.offset_dims]
    dropped = [*numbers.collapsed_slice_dims, *numbers.operand_batching_dims]
    # For each axis of `x`, the loop that moves along it.
    moving = dict(
        zip((it for it in range(x.rank) if it not in dropped), numbers.offset_dims, strict=True)
    )
    for own, other in zip(
        numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True
    ):
        moving[own] = batch[other - (other > vector)]
    starts = {
        axis: _clamped(w, start, x.shape[axis] - sizes[axis])
        for axis, start in zip(
            numbers.start_index_map, _components(w, indices, vector), strict=True
        )
        if sizes[axis] != x.shape[axis]
    }

    def element(names: list[str]) -> str:
        at, given = [], dict(zip(starts, names, strict=False))
        for axis in range(x.rank):
            parts = [w.line(f"linalg.index {moving[axis]} : index")] if axis in moving else []
            if axis in given:
                parts.append(w.line(f"arith.index_cast {given[axis]} : i64 to index"))
            if len(parts) == 2:
                parts = [w.line(f"arith.addi {', '.join(parts)} : index")]
            at.append(parts[0] if parts else w.line("arith.constant 0 : index"))
        return w.line(f"tensor.extract {x.name}[{', '.join(at)}] : {x.type}")

    return w.generic(
        [(start, loops(batch)) for start in starts.values()], w.empty(like), 0, element
    )


def _scatter(n: Node) -> Value:
    """As an update of rows: those of the axes that every window covers whole."""
    if len(n.operands) != 3:
        raise unsupported("a scatter into several tensors at once")
    (x, indices, updates), w = n.operands, n.w
    if updates.is_empty or x.is_empty:
        return x
    numbers = stablehlo.ScatterDimensionNumbers(n.get("scatter_dimension_numbers"))
    vector, dropped = (
        numbers.index_vector_dim,
        [*numbers.inserted_window_dims, *numbers.input_batching_dims],
    )
    batch = [axis for axis in range(updates.rank) if axis not in numbers.update_window_dims]
    # For each axis of `x`, the axis of the updates that moves along it.
    moving = dict(
        zip(
            (it for it in range(x.rank) if it not in dropped),
            numbers.update_window_dims,
            strict=True,
        )
    )
    sizes = [updates.shape[moving[axis]] if axis in moving else 1 for axis in range(x.rank)]
    starts = dict(
        zip(
            numbers.scattered_dims_to_operand_dims,
            _components(w, _long(w, indices), vector),
            strict=True,
        )
    )
    whole = [axis for axis in moving if sizes[axis] == x.shape[axis] and axis not in starts]
    for own, other in zip(
        numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True
    ):
        moving[own] = batch[other - (other > vector)]
    addressed = [axis for axis in range(x.rank) if axis not in whole]
    listed = [axis for axis in range(updates.rank) if axis not in [moving[it] for it in whole]]

    like = Value("", tuple(updates.shape[axis] for axis in listed), "i64")
    row, inside = w.full(like, 0), []
    for axis in addressed:
        row = plain(w, "multiply", row, x.shape[axis])
        if axis in moving:
            row = plain(w, "add", row, w.iota(like, listed.index(moving[axis])))
        if axis in starts:
            start = w.viewed(starts[axis], like.shape, loops([listed.index(it) for it in batch]))
            # A window that reaches outside is left out whole.
            inside.append(
                w.compare("le", start.of("i64", is_unsigned=True), x.shape[axis] - sizes[axis])
            )
            row = plain(w, "add", row, start)
    row = functools.reduce(lambda row, holds: w.select(holds, row, -1), inside, row)

    name = combiner_of(n.op.regions[0], ("subtract", "later"))
    if name == "subtract":
        name, updates = "add", negated(w, updates)
    names = {"add": "add", "multiply": "mul", "minimum": "min", "maximum": "max"}
    names |= {"or": "max", "and": "min"} if x.element == "i1" else {}
    if name != "later" and name not in names:
        raise unsupported(
            f"{w.origin}: a scatter that neither sets, adds, multiplies nor takes an extreme"
        )
    # tosac compares them as signed.
    turns_sign = x.is_unsigned and name in ("minimum", "maximum")
    if turns_sign:
        x, updates = ordered(w, x), ordered(w, updates)
    option = (
        f"combiner={names[name]}"
        if name != "later"
        else "unique" * ("true" in str(n.get("unique_indices")))
    )
    rows = w.merged(x, addressed, whole)
    operands = [
        rows,
        w.merged(row, range(row.rank)),
        w.merged(updates, listed, [moving[it] for it in whole]),
    ]
    (rows,) = w.custom("update", f"axis=0 {option}", operands, [rows])
    order = [*addressed, *whole]
    if turns_sign:
        rows = (
            n.results[0]
            .shaped(rows.shape)
            .named(ordered(w, rows.of(x.element, is_unsigned=True)).name)
        )
    made = w.reshaped(rows, [x.shape[axis] for axis in order])
    return w.transposed(made, [order.index(axis) for axis in range(x.rank)])


def _formula(value: Any, side: int) -> Any:
    """Equal for a comparator's values that are the same function of the elements on their sides."""
    if isinstance(value.owner, ir.Block):
        number = ir.BlockArgument(value).arg_number
        return number // 2 if number % 2 == side else object()
    op = value.owner.operation
    attributes = [str(op.attributes[name]) for name in op.attributes]
    return op.name, attributes, str(value.type), [_formula(each, side) for each in op.operands]


def _relation(value: Any, relations: Sequence[str]) -> Any:
    """The comparison that gives `value`, if it is of one key on both sides."""
    op = None if isinstance(value.owner, ir.Block) else value.owner.operation
    if (
        op
        and name_of(op) == "compare"
        and _formula(op.operands[0], 0) == _formula(op.operands[1], 1)
    ):
        return op if str(op.attributes["comparison_direction"])[-3:-1] in relations else None
    return None


def _keys(value: Any) -> list[Any]:
    """The comparisons of `a0 < b0 or (a0 == b0 and (a1 < b1 or ...))`."""
    if last := _relation(value, ("LT", "GT")):
        return [last]

    def sides(value: Any, name: str) -> Any:
        is_it = not isinstance(value.owner, ir.Block) and name_of(value.owner.operation) == name
        return value.owner.operands if is_it else None

    if (either := sides(value, "or")) and (both := sides(either[1], "and")):
        first, tie = _relation(either[0], ("LT", "GT")), _relation(both[0], ("EQ",))
        if first and tie and _formula(first.operands[0], 0) == _formula(tie.operands[0], 0):
            return [first, *_keys(both[1])]
    raise unsupported("a sort whose comparator is not `<` or `>` of one key after another")


def _sort(n: Node) -> list[Value]:
    w, values, given = n.w, n.operands, n.get("dimension")
    axis = (-1 if given is None else given.value) % values[0].rank
    end = [*n.op.regions[0].blocks[0]][-1].operation
    # Each sort is stable, so the last one decides first.
    for key in reversed(_keys(end.operands[0])):
        n.run(0, [each for each in values for _ in range(2)])
        own = n.walk.values[key.operands[0]]
        if not own.is_float or "TOTALORDER" in str(key):
            own = ordered(w, own)
        operands = [w.spread(own, values[0].shape), *values]
        options = f"axis={axis}" + " descending" * (
            "GT" in str(key.attributes["comparison_direction"])
        )
        values = w.custom("sort", options, operands, operands)[1:]
    return values


def _top_k(n: Node) -> list[Value]:
    (x,), (values, places) = n.operands, n.results
    key = ordered(n.w, x)
    options = f"axis={x.rank - 1} descending k={values.shape[-1]}"
    return n.w.custom("sort", options, [key, x], [key.shaped(values.shape), values, places])[1:]


RULES: dict[str, Rule] = {
    "chlo.top_k": _top_k,
    "custom_call @mhlo.topk": _top_k,
    "dynamic_slice": lambda n: _slice(
        n, "tensor.extract_slice", n.operands[:1], n.operands[1:], n.results[0].shape
    ),
    "dynamic_update_slice": _update_slice,
    "gather": _gather,
    "scatter": _scatter,
    "sort": _sort,
}
