"""Operations that only move elements."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false

from ..ir import emit
from ..ir.value import Shape, Size, is_empty, is_known, is_one, spelling
from .table import Rules
from .types import as_tensor, common_type

aten, prims = torch.ops.aten, torch.ops.prims
RULES = Rules()


def axis_of(x: Tensor, dim: int) -> int:
    return dim % max(x.dim(), 1)


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """A vector that broadcasts along all other axes."""
    return x.reshape(*x.shape, *[1] * (rank - 1 - axis))


@RULES.rewrite(
    aten.view.default, aten._unsafe_view.default, aten.reshape.default, aten._reshape_alias.default
)
def reshape(x: Tensor, shape: Shape, *_: Any) -> Tensor:
    given = [size for size in shape if spelling(size) != -1]
    rest = [math.prod(x.shape) // math.prod(given)] if len(given) < len(shape) else []
    return emit.reshaped(x, [rest[0] if spelling(size) == -1 else size for size in shape])


@RULES.rewrite(aten.squeeze.dims, aten.squeeze.dim, aten.squeeze.default)
def squeeze(x: Tensor, dim: Any = None) -> Tensor:
    given = range(x.dim()) if dim is None else [dim] if isinstance(dim, int) else dim
    axes = {axis_of(x, axis) for axis in given}
    kept = [axis for axis, size in enumerate(x.shape) if axis not in axes or not is_one(size)]
    source = [f"d{kept.index(axis)}" if axis in kept else "0" for axis in range(x.dim())]
    return x if len(kept) == x.dim() else emit.mapped(x, [x.shape[axis] for axis in kept], source)


@RULES.rewrite(aten.unsqueeze.default)
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    axis, source = dim % (x.dim() + 1), emit.loops(x.dim() + 1)
    return emit.mapped(x, [*x.shape[:axis], 1, *x.shape[axis:]], source[:axis] + source[axis + 1 :])


@RULES.rewrite(aten.permute.default)
def permute(x: Tensor, dims: Sequence[int]) -> Tensor:
    order = [axis_of(x, dim) for dim in dims]
    if order == sorted(order):
        return x
    return emit.mapped(
        x, [x.shape[it] for it in order], [f"d{order.index(it)}" for it in range(x.dim())]
    )


@RULES.rewrite(aten.transpose.int)
def transpose(x: Tensor, first: int, second: int) -> Tensor:
    first, second = axis_of(x, first), axis_of(x, second)
    return permute(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.dim())])


RULES.rewrite(aten.t.default)(lambda x: transpose(x, 0, -1))


@RULES.rewrite(aten.expand.default)
def expand(x: Tensor, shape: Shape, **_: Any) -> Tensor:
    shape = [
        x.shape[i] if spelling(it) == -1 else it for i, it in enumerate(shape, x.dim() - len(shape))
    ]
    if [*map(spelling, shape)] == [*map(spelling, x.shape)]:
        return x
    return emit.mapped(x, shape, emit.broadcast_map(x.shape, shape))


@RULES.rewrite(prims.broadcast_in_dim.default)
def broadcast_in_dim(x: Tensor, shape: Shape, axes: Sequence[int]) -> Tensor:
    return x.reshape(
        [x.shape[axes.index(it)] if it in axes else 1 for it in range(len(shape))]
    ).expand(shape)


def _least(a: Size, b: Size) -> Size:
    """Guards keep sizes simple, where their values are known."""
    return a if guard_or_false(a <= b) else b if guard_or_false(a > b) else torch.sym_min(a, b)


def from_start(place: Size, size: Size) -> Size:
    return place + size if guard_or_false(place < 0) else place


def span(size: Size, start: Any, end: Any, step: Size) -> tuple[Size, Size]:
    """Where a slice starts, and its length."""

    def inside(place: Size) -> Size:
        place = from_start(place, size)
        return 0 if guard_or_false(place < 0) else _least(place, size)

    first = 0 if start is None else inside(start)
    last = size if end is None or is_known(end >= sys.maxsize) else inside(end)
    return first, 0 if guard_or_false(last < first) else (last - first + step - 1) // step


@RULES.rewrite(aten.slice.Tensor)
def slice_(x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Size = 1) -> Tensor:
    first, count = span(x.shape[dim], start, end, step)
    is_all = spelling(count) == spelling(x.shape[dim])
    return x if is_all else emit.sliced(x, axis_of(x, dim), first, count, step)


@RULES.rewrite(aten.narrow.default)
def narrow(x: Tensor, dim: int, start: Size, count: Size) -> Tensor:
    return emit.sliced(x, axis_of(x, dim), from_start(start, x.shape[dim]), count)


RULES.rewrite(aten.select.int)(lambda x, dim, index: squeeze(narrow(x, dim, index, 1), dim))


@RULES.rewrite(aten.split_with_sizes.default)
def split(x: Tensor, sizes: Shape, dim: int = 0) -> list[Tensor]:
    return [narrow(x, dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@RULES.rewrite(aten.slice_scatter.default)
def slice_scatter(
    x: Tensor, part: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Size = 1
) -> Tensor:
    first, count = span(x.shape[dim], start, end, step)
    shape = [count if axis == axis_of(x, dim) else size for axis, size in enumerate(x.shape)]
    part = part.to(x.dtype).expand(shape)
    is_all = spelling(count) == spelling(x.shape[dim])
    return part if is_all else emit.inserted(x, part, axis_of(x, dim), first, step)


@RULES.rewrite(aten.select_scatter.default)
def select_scatter(x: Tensor, part: Tensor, dim: int, index: Size) -> Tensor:
    axis = axis_of(x, dim)
    return emit.inserted(x, part.to(x.dtype).unsqueeze(axis), axis, from_start(index, x.shape[dim]))


@RULES.rewrite(aten.repeat.default)
def repeat(x: Tensor, counts: Shape) -> Tensor:
    shape = [1] * (len(counts) - x.dim()) + list(x.shape)
    pairs = list(zip(counts, shape, strict=True))
    source = emit.loops(2 * len(pairs))[1::2][len(pairs) - x.dim() :]
    spread = emit.mapped(x, [n for pair in pairs for n in pair], source)
    return spread.reshape([count * size for count, size in pairs])


@RULES.rewrite(aten.cat.default)
def concatenate(parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    dtype, rank = common_type(*parts), max(part.dim() for part in parts)
    # An empty vector goes with any rank.
    parts = [part.to(dtype) for part in parts if part.dim() == rank]
    filled = [part for part in parts if not is_empty([part.shape[dim]])] or parts[:1]
    return filled[0] if len(filled) == 1 else emit.joined(filled, dim % rank)


RULES.rewrite(aten.clone.default, aten.alias.default, aten.detach.default, aten.contiguous.default)(
    lambda x, **_: x
)
RULES.rewrite(aten.copy.default)(lambda to, x, *_: x.to(to.dtype).expand(to.shape))
RULES.rewrite(aten._neg_view.default)(lambda x: -x)


@RULES.rewrite(aten.flip.default)
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    axes = {axis_of(x, dim) for dim in dims}

    def source(at: list[emit.Index]) -> list[emit.Index]:
        return [emit.Index.of(x.shape[i] - 1) - it if i in axes else it for i, it in enumerate(at)]

    return emit.gathered(x, x.shape, source) if x.dim() else x


@RULES.rewrite(aten.constant_pad_nd.default)
def pad(x: Tensor, padding: Shape, value: Any = 0) -> Tensor:
    widths = [*padding, *[0] * (2 * x.dim() - len(padding))]
    low, high = widths[-2::-2], widths[::-2]
    added = [[0 if it < 0 else it for it in side] for side in (low, high)]
    if any(spelling(it) != 0 for side in added for it in side):
        x = emit.padded(x, added[0], added[1], as_tensor(x.dtype, value))
    for axis, size in enumerate(x.shape):
        before, after = (
            side[axis] - own[axis] for side, own in zip(added, (low, high), strict=True)
        )
        if spelling(before + after) != 0:
            x = emit.sliced(x, axis, before, size - before - after)
    return x


def windows(x: Tensor, counts: Shape, size: Shape, stride: Shape, dilation: Shape) -> Tensor:
    """Of the last axes: first so many windows along each, and then a window's own axes."""
    rank, first = len(counts), x.dim() - len(counts)
    steps = enumerate(zip(stride, dilation, strict=True), first)
    source = [f"d{axis} * {int(a)} + d{axis + rank} * {int(b)}" for axis, (a, b) in steps]
    return emit.mapped(x, [*x.shape[:first], *counts, *size], [*emit.loops(first), *source])


@RULES.rewrite(aten.unfold.default)
def unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    if not x.dim():
        return x.reshape(1)[:size]
    axis, source = axis_of(x, dim), emit.loops(x.dim())
    source[axis] += f" * {step} + d{x.dim()}"
    shape = [*x.shape[:axis], (x.shape[axis] - size) // step + 1, *x.shape[axis + 1 :], size]
    return emit.mapped(x, shape, source)


@RULES.rewrite(aten.diagonal.default)
def diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    starts = {axis_of(x, dim1): max(-offset, 0), axis_of(x, dim2): max(offset, 0)}
    count = _least(*(x.shape[axis] - start for axis, start in starts.items()))
    others = [axis for axis in range(x.dim()) if axis not in starts]

    def source(at: list[emit.Index]) -> list[emit.Index]:
        return [
            at[-1] + starts[it] if it in starts else at[others.index(it)] for it in range(x.dim())
        ]

    return emit.gathered(x, [*(x.shape[it] for it in others), 0 if count < 0 else count], source)


@RULES.rewrite(aten.diagonal_scatter.default)
def diagonal_scatter(
    x: Tensor, part: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    if is_empty(part.shape):
        return x
    matrices = x.movedim((dim1, dim2), (-2, -1))
    rows, columns = torch.arange(matrices.shape[-2])[:, None], torch.arange(matrices.shape[-1])
    places = (rows if offset >= 0 else columns[None]).clamp(max=part.shape[-1] - 1)
    new = aten._unsafe_index(part.to(x.dtype), [*[None] * (part.dim() - 1), places])
    return torch.where(columns - rows == offset, new, matrices).movedim((-2, -1), (dim1, dim2))


def _triangle(keeps: Any) -> Any:
    def rule(x: Tensor, diagonal: Size = 0) -> Tensor:
        rows, columns = torch.arange(x.shape[-2])[:, None], torch.arange(x.shape[-1])
        return torch.where(keeps(columns - rows, diagonal), x, as_tensor(x.dtype, 0))

    return rule


RULES.rewrite(aten.tril.default)(_triangle(torch.le))
RULES.rewrite(aten.triu.default)(_triangle(torch.ge))


@RULES.rewrite(aten.block_diag.default)
def block_diagonal(blocks: Sequence[Tensor]) -> Tensor:
    matrices = [torch.atleast_2d(each) for each in blocks]
    widths = [each.shape[1] for each in matrices]
    return torch.cat(
        [pad(it, [sum(widths[:i]), sum(widths[i + 1 :])]) for i, it in enumerate(matrices)]
    )
