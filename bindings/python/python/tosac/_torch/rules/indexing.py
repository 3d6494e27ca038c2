"""Reading by index. A kernel never traps, so a flag tells whether the indices were in range."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..ir import control, emit
from ..ir.value import Size
from ..unsupported import UnsupportedError
from .layout import axis_of
from .table import Rules
from .types import as_tensor

aten = torch.ops.aten
RULES = Rules()
Indices = Sequence[Tensor | None]


def checked(places: Tensor, size: Size, from_end: bool = False) -> Tensor:
    """As places from the start."""
    places = places.long()
    control.check((places >= (-size if from_end else 0)) & (places < size), "index out of range")
    return wrapped(places, size) if from_end else places


def wrapped(places: Tensor, size: Size) -> Tensor:
    return torch.where(places < 0, places + size, places)


def is_mask(index: Tensor) -> bool:
    return index.dtype in (torch.bool, torch.uint8)


def indexed_axes(indices: Indices) -> tuple[dict[int, Tensor], int]:
    """Each index by its axis, and where the indices' own axes come in the result."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    if any(map(is_mask, given.values())):
        raise UnsupportedError("it selects by a mask, so a size depends on values")
    are_neighbours = max(given) - min(given) == len(given) - 1
    return given, min(given) if are_neighbours else 0


def look_up(x: Tensor, indices: Indices) -> Tensor:
    """No index is negative."""
    given, first = indexed_axes(indices)
    own = emit.broadcast_shape(*(each.shape for each in given.values()))
    others = [size for axis, size in enumerate(x.shape) if axis not in given]

    def source(at: list[emit.Index]) -> list[emit.Index]:
        place, rest = at[first : first + len(own)], iter(at[:first] + at[first + len(own) :])
        return [
            emit.looked_up(given[it], place, own) if it in given else next(rest)
            for it in range(x.dim())
        ]

    return emit.gathered(x, [*others[:first], *own, *others[first:]], source)


def each_index(x: Tensor, indices: Indices, is_checked: bool) -> list[Tensor | None]:
    """As places from the start."""
    indexed_axes(indices)
    return [
        None if it is None else checked(it, size, True) if is_checked else wrapped(it.long(), size)
        for it, size in zip(indices, x.shape, strict=False)
    ]


RULES.rewrite(aten.index.Tensor)(lambda x, indices: look_up(x, each_index(x, indices, True)))
RULES.rewrite(aten._unsafe_index.Tensor)(
    lambda x, indices: look_up(x, each_index(x, indices, False))
)
RULES.rewrite(aten.embedding.default)(
    lambda table, ids, *_: look_up(table, [checked(ids, table.shape[0])])
)
RULES.rewrite(aten.take.default)(lambda x, places: aten.index(x.reshape(-1), [places]))


@RULES.rewrite(aten._unsafe_masked_index.default)
def masked_index(x: Tensor, mask: Tensor, indices: Indices, fill: Any) -> Tensor:
    return torch.where(mask, aten._unsafe_index(x, indices), as_tensor(x.dtype, fill))


@RULES.rewrite(aten.index_select.default)
def index_select(x: Tensor, dim: int, places: Tensor) -> Tensor:
    if not x.dim():
        return x
    return look_up(x, [*[None] * axis_of(x, dim), checked(places.reshape(-1), x.shape[dim])])


def take_along(x: Tensor, axis: int, places: Tensor) -> Tensor:
    def source(at: list[emit.Index]) -> list[emit.Index]:
        return [*at[:axis], emit.looked_up(places, at, places.shape), *at[axis + 1 :]]

    return emit.gathered(x, places.shape, source)


@RULES.rewrite(aten.gather.default)
def gather(x: Tensor, dim: int, places: Tensor, **_: Any) -> Tensor:
    x, own = torch.atleast_1d(x), torch.atleast_1d(places)
    return take_along(x, axis_of(x, dim), checked(own, x.shape[dim])).reshape(places.shape)


@RULES.rewrite(aten.masked_scatter.default)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    counts = mask.reshape(-1).cumsum(0, dtype=torch.int32)
    control.check(counts[-1:] <= source.numel(), "masked_scatter has fewer values than places")
    return torch.where(mask, look_up(source.reshape(-1), [counts - 1]).reshape(x.shape), x)


@RULES.rewrite(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def search_sorted(
    rows: Tensor,
    x: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: Any = None,
    sorter: Any = None,
) -> Tensor:
    """A bisection, with eager's own steps, since rows may hold NaN."""
    dtype, length = torch.result_type(rows, x), rows.shape[-1]
    rows, x = (rows if sorter is None else rows.gather(-1, sorter)).to(dtype), as_tensor(dtype, x)
    low, high = (torch.full(x.shape, end, dtype=torch.int32) for end in (0, length))
    # A dimension has no more bits.
    for _ in range(length.bit_length() if isinstance(length, int) else 31):
        middle = low + (high - low >> 1)
        bound = (
            look_up(rows, [middle]) if rows.dim() == 1 else take_along(rows, rows.dim() - 1, middle)
        )
        is_past = ~(bound > x if right or side == "right" else bound >= x) & (low < high)
        low, high = torch.where(is_past, middle + 1, low), torch.where(is_past, high, middle)
    return low if out_int32 else low.long()


RULES.rewrite(aten.bucketize.Tensor, aten.bucketize.Scalar)(
    lambda x, bounds, **named: search_sorted(bounds, x, **named)
)


def segments(starts: Tensor, count: Size) -> Tensor:
    """For each of so many places, the number of the last segment that starts at or before it."""
    marks = torch.zeros(count + 1, dtype=torch.int32)
    ones = torch.ones(starts.shape, dtype=torch.int32)
    marks = aten._unsafe_index_put(marks, [starts.clamp(0, count)], ones, True)
    return marks[:count].cumsum(0) - 1


@RULES.rewrite(aten.repeat_interleave.Tensor)
def repeat_interleave(repeats: Tensor, *, output_size: Size | None = None) -> Tensor:
    if output_size is None:
        raise UnsupportedError("its size depends on values; pass output_size")
    ends = repeats.cumsum(0)
    control.check(
        (repeats >= 0) & (ends[-1:] == output_size),
        "repeats are negative, or do not add up to output_size",
    )
    return segments(ends - repeats, output_size).to(repeats.dtype)


@RULES.rewrite(aten.one_hot.default)
def one_hot(ids: Tensor, num_classes: Size = -1) -> Tensor:
    if num_classes < 0:
        raise UnsupportedError("its size depends on values; pass num_classes")
    return (checked(ids, num_classes).unsqueeze(-1) == torch.arange(num_classes)).long()


@RULES.rewrite(aten.isin.Tensor_Tensor)
def is_in(x: Tensor, others: Tensor, *, invert: bool = False, **_: Any) -> Tensor:
    found = (x.unsqueeze(-1) == others.reshape(math.prod(others.shape))).any(-1)
    return ~found if invert else found
