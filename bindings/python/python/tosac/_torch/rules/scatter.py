"""Writing by index. Of equal places, the last wins unless they are combined."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..ir import emit
from ..ir.value import Shape, Size, Value, is_empty, is_one, spelling
from ..unsupported import UnsupportedError
from .indexing import Indices, checked, each_index, indexed_axes, is_mask, look_up, segments
from .layout import along, axis_of, from_start, span
from .reductions import extreme_values
from .table import Rules, wide
from .types import as_tensor

aten = torch.ops.aten
RULES = Rules()
_COMBINERS = {
    **{"sum": "add", "add": "add", "mean": "add", "prod": "mul", "multiply": "mul"},
    **{"amax": "max", "amin": "min"},
}
_SUM, _MEAN, _MAX = range(3)


def update(
    x: Tensor,
    axis: int,
    places: Tensor,
    new: Tensor,
    combiner: str | None = None,
    is_distinct: bool = False,
) -> Tensor:
    """`places` is a vector, or has the shape of `new`. One that is out of range changes nothing."""
    if is_empty(new.shape):
        return x
    working = wide(x.dtype) if combiner and not x.is_floating_point() else x.dtype
    options = f"axis={axis}" + (f" combiner={combiner}" if combiner else " unique" * is_distinct)
    operands = x.to(working), places, new.to(x.dtype).to(working)
    return emit.custom("update", options, operands, [(x.shape, working)])[0].to(x.dtype)


def _reducing(
    write: Callable[..., Tensor], x: Tensor, new: Tensor, reduce: str, include_self: bool
) -> Tensor:
    """`write` takes a tensor, new values and a combiner."""
    combiner = _COMBINERS[reduce]
    if not include_self:
        lowest, highest = extreme_values(x.dtype)
        identity = {"add": 0, "mul": 1, "max": lowest, "min": highest}[combiner]
        x = write(x, torch.full_like(new, identity), None)
    result = write(x, new, combiner)
    if reduce != "mean":
        return result
    counts = torch.full(x.shape, int(include_self), dtype=torch.int32)
    counts = write(counts, torch.ones_like(new, dtype=torch.int32), "add").clamp(min=1)
    return (result / counts if x.is_floating_point() else result // counts).to(x.dtype)


@RULES.rewrite(aten.scatter_reduce.two)
def scatter_reduce(
    x: Tensor, dim: int, places: Tensor, new: Any, reduce: str | None, *, include_self: bool = True
) -> Tensor:
    if is_empty(places.shape):
        return x
    whole, places = torch.atleast_1d(x), torch.atleast_1d(places)
    axis, places = axis_of(whole, dim), checked(places, whole.shape[dim])
    new = (
        torch.atleast_1d(new)
        if isinstance(new, Tensor)
        else as_tensor(x.dtype, new).expand(places.shape)
    )
    # The indices may cover only a corner of either.
    corners = [whole]
    for other, size in enumerate(places.shape):
        new = new if spelling(size) == spelling(new.shape[other]) else new.narrow(other, 0, size)
        corners.append(
            corners[-1] if other == axis else corners[-1][(slice(None),) * other + (slice(size),)]
        )

    def write(old: Tensor, values: Tensor, combiner: str | None) -> Tensor:
        return update(old, axis, places, values, combiner)

    result = (
        _reducing(write, corners[-1], new, reduce, include_self)
        if reduce
        else write(corners[-1], new, None)
    )
    for other in reversed(range(whole.dim())):
        result = (
            result
            if other == axis
            else corners[other].slice_scatter(result, other, 0, places.shape[other])
        )
    return result.reshape(x.shape)


RULES.rewrite(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce)(
    lambda x, dim, places, new, reduce=None: scatter_reduce(x, dim, places, new, reduce)
)
RULES.rewrite(aten.scatter_add.default)(functools.partial(scatter_reduce, reduce="sum"))


@RULES.rewrite(aten.index_reduce.default)
def index_reduce(
    x: Tensor,
    dim: int,
    places: Tensor,
    new: Tensor,
    reduce: str | None,
    *,
    include_self: bool = True,
) -> Tensor:
    whole, new = torch.atleast_1d(x), torch.atleast_1d(new)
    places = checked(places.reshape(-1), whole.shape[dim])

    def write(old: Tensor, values: Tensor, combiner: str | None) -> Tensor:
        return update(old, axis_of(whole, dim), places, values, combiner)

    return (
        _reducing(write, whole, new, reduce, include_self) if reduce else write(whole, new, None)
    ).reshape(x.shape)


RULES.rewrite(aten.index_copy.default)(functools.partial(index_reduce, reduce=None))


@RULES.rewrite(aten.index_add.default)
def index_add(x: Tensor, dim: int, places: Tensor, new: Tensor, *, alpha: Any = 1) -> Tensor:
    return index_reduce(x, dim, places, new if alpha == 1 else (new * alpha).to(new.dtype), "sum")


@RULES.rewrite(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(x: Tensor, dim: int, places: Tensor, value: Any) -> Tensor:
    whole = torch.atleast_1d(x)
    indices = [*[None] * axis_of(whole, dim), places.reshape(-1)]
    return assign(whole, indices, as_tensor(x.dtype, value)).reshape(x.shape)


@RULES.rewrite(aten.index_put.default)
def assign(
    x: Tensor,
    indices: Indices,
    new: Tensor,
    accumulate: bool = False,
    is_checked: bool = True,
    is_distinct: bool = False,
) -> Tensor:
    if any(each is not None and is_mask(each) for each in indices):
        return _assign_by_mask(x, indices, new.to(x.dtype), accumulate)
    given, first = indexed_axes(each_index(x, indices, is_checked))
    own = emit.broadcast_shape(*(each.shape for each in given.values()))
    others = [size for axis, size in enumerate(x.shape) if axis not in given]
    new = _expanded(new, [*others[:first], *own, *others[first:]])
    between = [axis for axis in range(min(given), max(given)) if axis not in given]
    if is_distinct and between:
        # With an index for those too, `x` need not be transposed, and may be written in place.
        first, count = min(given), len(between)
        new = new.movedim([*range(len(own))], [*range(first, first + len(own))])
        given = {axis: each.reshape(*each.shape, *[1] * count) for axis, each in given.items()}
        given |= {it: along(torch.arange(x.shape[it]), i, count) for i, it in enumerate(between)}
    return _at_places(x, given, first, new, "add" if accumulate else None, is_distinct)


def _expanded(new: Tensor, shape: Shape) -> Tensor:
    while new.dim() > len(shape):
        new = new.squeeze(0)
    return new.expand(shape)


def _at_places(
    x: Tensor,
    given: dict[int, Tensor],
    first: int,
    new: Tensor,
    combiner: str | None,
    is_distinct: bool,
) -> Tensor:
    """`given` has indices by their axes. Their own axes come in `new` from `first` on."""
    own, axes = emit.broadcast_shape(*(each.shape for each in given.values())), sorted(given)
    others = [axis for axis in range(x.dim()) if axis not in given]
    before, after = ([x.shape[it] for it in side] for side in (others[:first], others[first:]))
    # The indexed axes become one.
    order, count = [*others[:first], *axes, *others[first:]], math.prod(own)
    places = functools.reduce(lambda at, it: at * x.shape[it] + given[it], axes[1:], given[axes[0]])
    # A wrong index must not reach into the next row before its error is raised.
    for axis in axes[1:]:
        places = torch.where((given[axis] >= 0) & (given[axis] < x.shape[axis]), places, -1)
    moved, new = x.permute(order), new.reshape(*before, count, *after)
    flat = moved.reshape(*before, math.prod(x.shape[it] for it in axes), *after)
    flat = update(flat, first, places.expand(own).reshape(count), new, combiner, is_distinct)
    return flat.reshape(moved.shape).permute([*map(order.index, range(x.dim()))])


def _copy_to_distinct(x: Tensor, dim: int, places: Tensor, new: Tensor) -> Tensor:
    whole, new = torch.atleast_1d(x), torch.atleast_1d(new)
    places = checked(places.reshape(-1), whole.shape[dim])
    return update(whole, axis_of(whole, dim), places, new, is_distinct=True).reshape(x.shape)


# In place of the usual rules, where the graph shows that no place repeats.
DISTINCT: dict[Any, Callable[..., Tensor]] = {
    aten.index_copy.default: _copy_to_distinct,
    aten.index_put.default: functools.partial(assign, is_distinct=True),
}


def in_window(
    x: Tensor,
    window: Sequence[Any],
    new: Tensor,
    axis: int = 0,
    places: Tensor | None = None,
    from_end: bool = False,
    is_distinct: bool = True,
) -> Tensor:
    """`x[window] = new`, with `places` for one of the axes that are not cut.

    Each axis has None, an index, or a list of a start, an end and a step. This is an operation of
    the graph too, so PyTorch calls it where tosac cannot translate it.
    """
    if not isinstance(x, Value):
        cuts = [slice(*it or [None]) if isinstance(it, list | None) else it for it in window]
        result = x.clone()
        view, dim = result[tuple(cuts)], sum(isinstance(it, slice) for it in cuts[:axis])
        if places is None:
            view.copy_(new)
        elif from_end:
            aten.index_put_(view, [*[None] * dim, places], new)
        else:
            view.index_copy_(dim, places, new)
        return result
    given = {} if places is None else {axis: checked(places, x.shape[axis], from_end)}
    for own, (cut, size) in enumerate(zip(window, x.shape, strict=True)):
        if isinstance(cut, list):
            start, count = span(size, *cut)
            given[own] = torch.arange(count) * cut[2] + start
        elif cut is not None:
            given[own] = torch.arange(1) + from_start(cut, size)
    first, end = min(given), max(given) + 1
    vectors = [given[it] if it in given else torch.arange(x.shape[it]) for it in range(first, end)]
    shape = [*x.shape[:first], *(each.shape[0] for each in vectors), *x.shape[end:]]
    new = _expanded(
        new, [n for n, it in zip(shape, window, strict=True) if isinstance(it, list | None)]
    )
    grid = {first + i: along(each, i, len(vectors)) for i, each in enumerate(vectors)}
    return _at_places(x, grid, first, new, None, is_distinct)


RULES.rewrite(aten._unsafe_index_put.default)(
    lambda x, indices, new, accumulate=False: assign(x, indices, new, accumulate, False)
)


def _assign_by_mask(x: Tensor, indices: Indices, new: Tensor, accumulate: bool) -> Tensor:
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    if len(given) > 1:
        raise UnsupportedError("it has a mask among several indices")
    axis, mask = given[0][0], given[0][1].bool()
    rest = x.dim() - axis - mask.dim()
    # The axis that counts the selected elements.
    own = new.dim() - rest - 1
    if own >= 0 and is_one(new.shape[own]):
        new = new.reshape(*new.shape[:own], *[1] * mask.dim(), *new.shape[own + 1 :])
    elif own >= 0:
        counts = mask.reshape(-1).cumsum(0)
        aten._assert_async(
            (counts[-1:] == new.shape[own]).all(),
            "a mask selects another number of elements than are assigned",
        )
        new = look_up(new, [*[None] * own, (counts - 1).reshape(mask.shape)])
    return torch.where(
        mask.reshape(*mask.shape, *[1] * rest), x + new if accumulate else new, x
    ).reshape(x.shape)


@RULES.rewrite(aten.put.default)
def put(x: Tensor, places: Tensor, new: Tensor, accumulate: bool = False) -> Tensor:
    return assign(x.reshape(-1), [places.reshape(-1)], new.reshape(-1), accumulate).reshape(x.shape)


@RULES.rewrite(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def embedding_bag(
    table: Tensor,
    ids: Tensor,
    offsets: Tensor,
    _scale: bool = False,
    mode: int = _SUM,
    _sparse: bool = False,
    weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding: int = -1,
) -> tuple[Tensor | None, ...]:
    """The other results serve the backward pass."""
    count: Size = offsets.shape[0] - include_last_offset
    bags = segments(offsets, ids.shape[0])
    bags = torch.where(ids == padding, -1, bags) if padding >= 0 else bags
    rows = aten.embedding(table, ids).to(wide(table.dtype))
    rows = rows if weights is None else rows * weights[:, None]
    start = rows.new_full((count, table.shape[1]), -math.inf if mode == _MAX else 0)
    result = update(start, 0, bags, rows, "max" if mode == _MAX else "add")
    if mode != _SUM:
        ones = torch.ones(ids.shape, dtype=torch.int32)
        sizes = along(update(ones.new_zeros(count), 0, bags, ones, "add"), 0, 2)
        result = result / sizes.clamp(min=1) if mode == _MEAN else torch.where(sizes > 0, result, 0)
    return result.to(table.dtype), None, None, None


@RULES.rewrite(aten.histc.default)
def histogram(x: Tensor, bins: int = 100, min: Any = 0, max: Any = 0) -> Tensor:
    values = x.reshape(-1).to(wide(x.dtype) if x.is_floating_point() else torch.float32)
    low, high = (as_tensor(values.dtype, each) for each in (min, max))
    if min == max and not is_empty(x.shape):
        low, high = values.amin(), values.amax()
    low, high = torch.where(low == high, low - 1, low), torch.where(low == high, high + 1, high)
    places = ((values - low) * bins / (high - low)).long().clamp(max=bins - 1)
    places = torch.where((values >= low) & (values <= high), places, -1)
    ones = torch.ones(places.shape, dtype=torch.int32)
    return update(ones.new_zeros(bins), 0, places, ones, "add").to(x.dtype)
