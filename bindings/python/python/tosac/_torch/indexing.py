"""Reading and writing by index, and checks of the indices, since a kernel never traps."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .rules import Rules
from .unsupported import UnsupportedError

aten = torch.ops.aten
RULES = Rules(aten.index.Tensor)
# An assignment compares every index with every place.
MOST_COMPARISONS = 2**24
_ALONG_ONE_AXIS = (
    *(aten.gather.default, aten.index_select.default),
    *(aten.index_copy.default, aten.index_add.default),
)
_FROM_EITHER_END = (aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
_LOWEST_CLASS = {aten.multi_margin_loss.default: 0, aten.multilabel_margin_loss_forward.default: -1}


def in_range(operation: Any, *args: Any) -> Iterator[Tensor]:
    """Masks that are all true unless PyTorch would raise an IndexError."""
    if operation is aten.embedding.default:
        yield (args[1] >= 0) & (args[1] < args[0].shape[0])
    elif operation in _ALONG_ONE_AXIS and args[0].dim():
        yield (args[2] >= 0) & (args[2] < args[0].shape[args[1]])
    elif operation in _FROM_EITHER_END and args[0].dim():
        yield (args[2] >= -args[0].shape[args[1]]) & (args[2] < args[0].shape[args[1]])
    elif operation is aten.take.default:
        yield (args[1] >= -args[0].numel()) & (args[1] < args[0].numel())
    elif operation in (aten.nll_loss_forward.default, aten.nll_loss2d_forward.default):
        target, classes = args[1].long(), args[0].shape[min(args[0].dim() - 1, 1)]
        yield (target == args[4]) | ((target >= 0) & (target < classes))
    elif operation in _LOWEST_CLASS and args[0].dim():
        yield (args[1] >= _LOWEST_CLASS[operation]) & (args[1] < args[0].shape[-1])
    elif operation in (aten.index.Tensor, aten.index_put.default):
        for places, size in zip(args[1], args[0].shape, strict=False):
            if places is not None and not _is_mask(places):
                yield (places >= -size) & (places < size)


def _is_mask(index: Tensor) -> bool:
    return index.dtype in (torch.bool, torch.uint8)


@RULES.rewrite(aten.index.Tensor)
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Any:
    given = [each for each in indices if each is not None]
    if all(each.dtype == torch.int64 for each in given):
        return NotImplemented
    if any(map(_is_mask, given)):
        raise UnsupportedError("it selects by a mask, so a size depends on values")
    return aten.index(x, [each if each is None else each.long() for each in indices])


RULES.rewrite(aten.embedding.default)(lambda table, ids, *_: aten.index(table, [ids]))


@RULES.rewrite(aten.index_select.default)
def index_select(x: Tensor, dim: int, places: Tensor) -> Any:
    if not x.dim():
        return x.clone()
    return aten.index(x, [*[None] * (dim % x.dim()), places.reshape(-1)])


@RULES.rewrite(aten.gather.default)
def gather(x: Tensor, dim: int, places: Tensor, **_: Any) -> Any:
    x, shape = x.reshape(x.shape or [1]), places.shape or [1]
    indices = [
        torch.arange(size, device=x.device).reshape(size, *[1] * (len(shape) - axis - 1))
        for axis, size in enumerate(shape)
    ]
    indices[dim] = places.reshape(shape)
    return aten.index(x, indices).reshape(places.shape)


@RULES.rewrite(aten.index_put.default)
def assign(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Any:
    """`x[mask] = number`, or `x[..., places] = values`. The last of equal places wins."""
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    axis, places = given[0]
    if accumulate or len(given) > 1 or (_is_mask(places) and values.numel() > 1):
        raise UnsupportedError("it has an indexed assignment that adds, or has several indices")
    if _is_mask(places):
        mask = places.bool().reshape(*places.shape, *[1] * (x.dim() - axis - places.dim()))
        return torch.where(mask, values.reshape(()).to(x.dtype), x)
    size, count = x.shape[axis], places.numel()
    if size * count > MOST_COMPARISONS:
        raise UnsupportedError(f"it assigns to {count} places out of {size}")
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    values = values.to(x.dtype).broadcast_to((*before, *places.shape, *after))
    hits = places.reshape(count, 1) % size == torch.arange(size, device=x.device)
    last = torch.where(hits, torch.arange(count, device=x.device)[:, None], -1).amax(0)
    chosen = values.reshape(*before, count, *after).index_select(axis, last.clamp(min=0))
    return torch.where((last >= 0).reshape(size, *[1] * len(after)), chosen, x)


def strided_like(values: Tensor, source: Tensor, view: Tensor) -> Tensor:
    """The elements of `view`, if `source` held `values`. Only the layouts of those two count."""
    return _gather(values, source, view.shape, view.stride(), view.storage_offset())


@RULES.rewrite(aten.as_strided.default)
def as_strided(x: Tensor, shape: Any, strides: Any, offset: int | None = None) -> Tensor:
    return _gather(x, x, shape, strides, x.storage_offset() if offset is None else offset)


def _gather(values: Tensor, source: Tensor, shape: Any, strides: Any, offset: Any) -> Tensor:
    order = sorted(range(source.dim()), key=source.stride, reverse=True)
    start = offset - source.storage_offset()
    end = start + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    is_dense = _is_row_major([source.shape[i] for i in order], [source.stride(i) for i in order])
    if not is_dense or start < 0 or end >= source.numel():
        raise UnsupportedError("it has an as_strided that may reach outside its operand")
    flat = values.permute(order).reshape(-1)
    if _is_row_major(shape, strides):
        return flat[start : end + 1].reshape(shape)
    places = torch.full((), start, device=values.device)
    for size, stride in zip(shape, strides, strict=True):
        places = places.unsqueeze(-1) + torch.arange(size, device=values.device) * stride
    return flat.index_select(0, places.reshape(-1)).reshape(shape)


def _is_row_major(shape: Any, strides: Any) -> bool:
    step = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size != 1 and stride != step:
            return False
        step *= size
    return True
