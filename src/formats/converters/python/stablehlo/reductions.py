"""Products, convolutions, reductions and windows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxlib.mlir.dialects import stablehlo

from ..refusal import unsupported
from .arithmetic import converted, negated, ordered, plain, spelled
from .layout import padded, reversed_along, windowed
from .text import Shape, Value, Writer, loops
from .walk import Node, Rule, name_of

_COMMUTATIVE = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")
# The combiner of JAX's argmax and argmin: each operation, and the numbers of its operands.
_LEADER = "compare {} 0 2; compare NE 0 0; or 4 5; compare EQ 0 2; compare LT 1 3; and 7 8; or 6 9; select 6 0 2; select 10 1 3; return 11 12"  # noqa: E501


def _outline(region: Any) -> str:
    known, steps = [*region.blocks[0].arguments], []
    for op in (each.operation for each in region.blocks[0]):
        words = [name_of(op)]
        if words == ["compare"]:
            words += [str(op.attributes["comparison_direction"])[-3:-1]] + ["total"] * (
                "TOTALORDER" in str(op)
            )
        words += [str(known.index(each)) if each in known else "outer" for each in op.operands]
        steps.append(" ".join(words))
        known += op.results
    return "; ".join(steps)


def combiner_of(region: Any, others: Sequence[str] = ()) -> str:
    """The one operation that a region applies to its two arguments, or `later` if it keeps that."""
    outline = _outline(region)
    found = re.fullmatch(r"(\w+) (0 1|1 0); return 2", outline)
    if found and (found[1] in _COMMUTATIVE or (found[1] in others and found[2] == "0 1")):
        return found[1]
    return "later" if outline == "return 1" and "later" in others else ""


def _wide(w: Writer, x: Value, result: Value) -> Value:
    """In the type that products for `result` are summed in."""
    bits = max(32, x.bits, result.bits)
    return converted(w, x, x.of(f"f{bits}" if result.is_float else f"i{bits}"))


def _products(
    n: Node, placed: Sequence[tuple[Value, Sequence[str]]], shape: Shape, reduced: int
) -> Value:
    w, (like,) = n.w, n.results
    widest = max((like, *n.operands), key=lambda it: it.bits)
    placed = [
        (_wide(w, x, like.of(("f" if like.is_float else "i") + str(widest.bits))), at)
        for x, at in placed
    ]
    sums = placed[0][0].shaped(shape)

    def step(names: list[str]) -> str:
        product = w.line(f"{spelled('multiply', sums)} {names[0]}, {names[1]} : {sums.element}")
        return w.line(f"{spelled('add', sums)} {names[2]}, {product} : {sums.element}")

    return converted(w, w.generic(placed, w.full(sums, 0), reduced, step), like)


def _dot(n: Node) -> Value:
    (x, y), w, given = n.operands, n.w, n.get("dot_dimension_numbers")
    batches: tuple[list[int], list[int]] = ([], [])
    summed = ([x.rank - 1], [0])
    if given is not None:
        numbers = stablehlo.DotDimensionNumbers(given)
        batches = numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions
        summed = numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions
    rows, columns = (
        [axis for axis in range(own.rank) if axis not in (*batches[side], *summed[side])]
        for side, own in enumerate((x, y))
    )
    x, y = w.merged(x, batches[0], rows, summed[0]), w.merged(y, batches[1], summed[1], columns)
    made = _products(
        n, [(x, loops([0, 1, 3])), (y, loops([0, 3, 2]))], [*x.shape[:2], y.shape[2]], 1
    )
    return w.reshaped(made, n.results[0].shape)


def _padding(n: Node, rank: int) -> tuple[list[int], list[int]]:
    given = n.get("padding")
    widths = (
        np.zeros((rank, 2), int) if given is None or not rank else np.array(given).reshape(rank, 2)
    )
    return widths[:, 0].tolist(), widths[:, 1].tolist()


def _convolution(n: Node) -> Value:
    (x, weight), (like,), w = n.operands, n.results, n.w
    numbers, rank = stablehlo.ConvDimensionNumbers(n.get("dimension_numbers")), x.rank - 2
    x = w.transposed(
        x,
        [
            numbers.input_batch_dimension,
            numbers.input_feature_dimension,
            *numbers.input_spatial_dimensions,
        ],
    )
    features = [numbers.kernel_output_feature_dimension, numbers.kernel_input_feature_dimension]
    weight = w.transposed(weight, [*features, *numbers.kernel_spatial_dimensions])
    weight = reversed_along(
        w, weight, [2 + it for it, own in enumerate(n.numbers("window_reversal")) if own]
    )
    strides, gaps, dilations = (
        n.numbers(name, [1] * rank) for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    low, high = _padding(n, rank)
    x = padded(
        w, x, w.full(x.shaped([]), 0), [0, 0, *low], [0, 0, *high], [0, 0, *(it - 1 for it in gaps)]
    )

    order = [
        numbers.output_batch_dimension,
        numbers.output_feature_dimension,
        *numbers.output_spatial_dimensions,
    ]
    batch, channels, *places = shape = [like.shape[axis] for axis in order]
    by_batch = n.get("batch_group_count").value
    groups = by_batch * n.get("feature_group_count").value
    grouped = [groups, batch] if by_batch > 1 else [batch, groups]
    x = w.reshaped(x, [*grouped, weight.shape[1], *x.shape[2:]])
    weight = w.reshaped(weight, [groups, channels // groups, *weight.shape[1:]])
    # The loops: the batch, the group, its channel, the places, the taps, the input's channel.
    taps, depth = loops(range(3 + rank, 3 + 2 * rank)), f"d{3 + 2 * rank}"
    seen = [
        *loops([1, 0] if by_batch > 1 else [0, 1]),
        depth,
        *windowed(3 + rank, range(3, 3 + rank), strides, dilations),
    ]
    made = _products(
        n,
        [(x, seen), (weight, ["d1", "d2", depth, *taps])],
        [batch, groups, channels // groups, *places],
        rank + 1,
    )
    return w.transposed(w.reshaped(made, shape), [order.index(axis) for axis in range(like.rank)])


def _scanned(n: Node, values: Sequence[Value], axis: int, is_reverse: bool = False) -> list[Value]:
    """With the operation's region, which keeps the elements' order."""
    w, starts = n.w, n.operands[len(values) :]
    if any(start.name not in w.splats for start in starts):
        raise unsupported(
            f"{w.origin}: a reduction with its own combiner, whose start is no constant"
        )
    singles = [each.shaped([]) for each in values]

    def body(names: list[str]) -> str:
        given = [each.named(name) for each, name in zip(singles * 2, names, strict=True)]
        # A function sees no value from around it.
        outer = dict(n.walk.values)
        for own in {
            each for op in n.op.regions[0].blocks[0] for each in op.operands
        } & outer.keys():
            if outer[own].name in w.splats:
                n.walk.values[own] = w.splat(outer[own], w.splats[outer[own].name])
        results = n.run(0, given[len(values) :] + given[: len(values)] if is_reverse else given)
        n.walk.values.update(outer)
        return f"func.return {', '.join(each.name for each in results)} : {types}"

    name, types = f"combiner{len(w.functions)}", ", ".join(each.type for each in singles)
    region = w.region([each.type for each in singles * 2], body)
    signature = f'function_type = ({types}, {types}) -> ({types}), sym_visibility = "private"'
    w.functions.append(
        f'"func.func"() <{{sym_name = "{name}", {signature}}}> ({region}) : () -> ()'
    )
    options = f"axis={axis}" + " reverse" * is_reverse
    return w.custom("scan", options, [*values, *starts], values, f", tosac.combiner = @{name}")


def _along_last(n: Node, values: Sequence[Value]) -> list[Value]:
    *shape, length = values[0].shape
    if not length:
        return [n.w.spread(start, shape) for start in n.operands[len(values) :]]
    at = [*loops(range(len(shape))), str(length - 1)]
    return [n.w.viewed(each, shape, at) for each in _scanned(n, values, len(shape))]


def _folded(w: Writer, name: str, x: Value, at: Sequence[str], start: Value) -> Value:
    reduced = len({*re.findall(r"d\d+", " ".join(at))} - {*loops(range(start.rank))})
    step = f"{spelled(name, x)} {{}}, {{}} : {x.element}"
    return w.generic(
        [(x, at)], start, reduced, lambda names: w.line(step.format(names[0], names[-1]))
    )


def _reduce(n: Node) -> Value | list[Value]:
    w, axes, values, like = (
        n.w,
        n.numbers("dimensions"),
        n.operands[: len(n.operands) // 2],
        n.results[0],
    )
    values = [converted(w, each, own) for each, own in zip(values, n.results, strict=True)]
    kept, x = [axis for axis in range(values[0].rank) if axis not in axes], values[0]
    at, start = (
        loops([[*kept, *axes].index(axis) for axis in range(x.rank)]),
        n.operands[len(values)],
    )
    start = w.spread(converted(w, start, like), like.shape)
    if len(values) == 1 and (name := combiner_of(n.op.regions[0])):
        return _folded(w, name, x, at, start)
    is_indexed = len(values) == 2 and [w.iotas.get(values[1].name)] == axes and not x.is_empty
    for relation, name in (("GT", "maximum"), ("LT", "minimum")):
        if is_indexed and _outline(n.op.regions[0]) == _LEADER.format(relation):
            key = x if x.is_float else ordered(w, x)
            if relation == "LT":
                key = negated(w, key) if x.is_float else plain(w, "xor", key, -1)
            place = w.one("tosa.argmax", [key], like.of("i32"), f"axis = {axes[0]} : i32")
            return [_folded(w, name, x, at, start), converted(w, place, n.results[1])]
    return _along_last(
        n, [w.merged(each, *([axis] for axis in kept), sorted(axes)) for each in values]
    )


def _is_identity(w: Writer, name: str, start: Value) -> bool:
    """Of a sum, a product or an exclusive or."""
    one = name == "multiply"
    return w.splats.get(start.name) in (f"{one:d}", f"{one:e}", str(one).lower())


def _reduce_window(n: Node) -> Value | list[Value]:
    w, values, like = n.w, n.operands[: len(n.operands) // 2], n.results[0]
    rank, sizes, starts = like.rank, n.numbers("window_dimensions"), n.operands[len(values) :]
    strides, gaps, dilations = (
        n.numbers(name, [1] * rank)
        for name in ("window_strides", "base_dilations", "window_dilations")
    )
    (low, high), name = _padding(n, rank), combiner_of(n.op.regions[0]) if len(values) == 1 else ""

    # JAX writes a cumulative sum as windows as long as the axis, which start in the padding.
    long = [axis for axis in range(rank) if (sizes[axis], low[axis], high[axis]) != (1, 0, 0)]
    if len(long) == 1 and {*strides, *gaps, *dilations} == {1} and like.shape == values[0].shape:
        (axis,) = long
        if sizes[axis] == like.shape[axis] and 0 in (low[axis], high[axis]):
            own = {"add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}.get(name)
            if not name:
                return _scanned(n, values, axis, high[axis] > 0)
            is_idempotent = name in ("maximum", "minimum", "and", "or")
            if is_idempotent or _is_identity(w, name, starts[0]):
                options = f"axis={axis} combiner={own}" + " reverse" * (high[axis] > 0)
                (made,) = (
                    _scanned(n, values, axis, high[axis] > 0)
                    if own is None or (like.is_unsigned and is_idempotent)
                    else w.custom("scan", options, values, values)
                )
                return plain(w, name, made, starts[0]) if is_idempotent else made

    gaps, at = [it - 1 for it in gaps], windowed(rank, range(rank), strides, dilations)
    values = [
        padded(w, each, start, low, high, gaps) for each, start in zip(values, starts, strict=True)
    ]
    seen = [w.viewed(each, [*like.shape, *sizes], at) for each in values]
    if name:
        return _folded(w, name, seen[0], loops(range(2 * rank)), w.spread(starts[0], like.shape))
    return _along_last(
        n, [w.merged(each, *([it] for it in range(rank)), range(rank, 2 * rank)) for each in seen]
    )


def _select_and_scatter(n: Node) -> Value:
    """The gradient of a max-pool: each window's element of `source` goes to its first extreme."""
    (x, source, start), w, rank = n.operands, n.w, n.operands[0].rank
    relation = re.fullmatch(r"compare ([GL])E 0 1; return 2", _outline(n.op.regions[0]))
    if not (relation and x.is_float and combiner_of(n.op.regions[1]) == "add"):
        raise unsupported(f"{w.origin}: any but the gradient of a pool of floats")
    if source.is_empty or x.is_empty:
        return w.spread(start, x.shape)
    ones = [1] * rank
    sizes, strides = n.numbers("window_dimensions", ones), n.numbers("window_strides", ones)

    def windows(of: Value, fill: int) -> Value:
        whole = padded(w, of, w.full(of.shaped([]), fill), *_padding(n, rank), [0] * rank)
        seen = w.viewed(whole, [*source.shape, *sizes], windowed(rank, range(rank), strides, ones))
        return w.merged(seen, range(rank), range(rank, 2 * rank))

    # As integers, so that padding is below every number. The sum makes -0 equal 0.
    key = ordered(w, plain(w, "add", x if relation[1] == "G" else negated(w, x), 0))
    flat, amounts = w.merged(w.spread(start, x.shape), range(rank)), w.merged(source, range(rank))
    keys, places = (
        windows(key, -(1 << (x.bits - 1))),
        windows(w.reshaped(w.iota(flat, 0), x.shape), -1),
    )
    first = converted(w, w.one("tosa.argmax", [keys], amounts.of("i32"), "axis = 1 : i32"), places)
    is_first = w.compare("eq", w.iota(places, 1), w.viewed(first, places.shape, ["d0"]))
    chosen = _folded(w, "maximum", w.select(is_first, places, -1), loops([0, 1]), w.full(first, -1))
    (sums,) = w.custom("update", "axis=0 combiner=add", [flat, chosen, amounts], [flat])
    return w.reshaped(sums, x.shape)


RULES: dict[str, Rule] = {
    "convolution": _convolution,
    "dot": _dot,
    "dot_general": _dot,
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "select_and_scatter": _select_and_scatter,
}
