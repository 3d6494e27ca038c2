"""`as_strided`, whose result depends on how its operand lies in memory."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..ir.value import Shape, Size
from ..unsupported import UnsupportedError
from .table import Rules

aten = torch.ops.aten
RULES = Rules()


def _is_row_major(shape: Shape, strides: Shape) -> bool:
    step: Size = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size != 1 and stride != step:
            return False
        step *= size
    return True


def _in_memory(like: Tensor, shape: Shape, strides: Shape, offset: Any) -> tuple[list[int], Size]:
    """The order of the operand's axes, and where in that order the view starts."""
    order = sorted(range(like.dim()), key=like.stride, reverse=True)
    start = 0 if offset is None else offset - like.storage_offset()
    end = start + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    is_dense = _is_row_major([like.shape[i] for i in order], [like.stride(i) for i in order])
    if not is_dense or start < 0 or end >= like.numel():
        raise UnsupportedError("it may reach outside its operand")
    return order, start


def _places(start: Size, shape: Shape, strides: Shape) -> Tensor:
    places = torch.full((), start)
    for size, stride in zip(shape, strides, strict=True):
        places = places.unsqueeze(-1) + torch.arange(size) * stride
    return places


@RULES.imitate(aten.as_strided.default, aten.as_strided_copy.default)
def as_strided(
    originals: Sequence[Any], x: Tensor, shape: Shape, strides: Shape, storage_offset: Any = None
) -> Tensor:
    order, start = _in_memory(originals[0], shape, strides, storage_offset)
    flat = x.permute(order).reshape(-1)
    if _is_row_major(shape, strides):
        return flat.narrow(0, start, torch.Size(shape).numel()).reshape(shape)
    result: Tensor = aten._unsafe_index(flat, [_places(start, shape, strides)])
    return result


RULES.rewrite(aten.as_strided.default)(lambda x, *rest: as_strided([x], x, *rest))


@RULES.imitate(aten.as_strided_scatter.default)
def as_strided_scatter(
    originals: Sequence[Any],
    x: Tensor,
    part: Tensor,
    shape: Shape,
    strides: Shape,
    storage_offset: Any = None,
) -> Tensor:
    order, start = _in_memory(originals[0], shape, strides, storage_offset)
    stored = x.permute(order)
    flat = aten._unsafe_index_put(stored.reshape(-1), [_places(start, shape, strides)], part)
    result: Tensor = flat.reshape(stored.shape).permute([*map(order.index, range(x.dim()))])
    return result


@RULES.imitate(aten.resize.default, aten.resize_as.default, aten.set.source_Tensor)
def _on_storage(*_: Any, **__: Any) -> Tensor:
    raise UnsupportedError("it works on a tensor's storage")
