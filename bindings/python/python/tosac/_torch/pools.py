"""Pools. One of three dimensions is two of two dimensions."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .rules import Rules, wide
from .unsupported import UnsupportedError

aten = torch.ops.aten
RULES = Rules(aten.max_pool2d_with_indices.default, aten.avg_pool2d.default)


@RULES.rewrite(aten.max_pool2d_with_indices.default)
def max_pool(x: Tensor, *window: Any) -> Any:
    if not x.is_floating_point():
        raise UnsupportedError("it has a max pool of integers")
    if x.dim() == 4:
        return NotImplemented
    return tuple(each[0] for each in aten.max_pool2d_with_indices(x[None], *window))


@RULES.rewrite(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def adaptive_max_pool(x: Tensor, sizes: Sequence[int]) -> Any:
    even, left = zip(*map(divmod, x.shape[-len(sizes) :], sizes), strict=True)
    if len(sizes) == 2 and not any(left):
        return aten.max_pool2d_with_indices(x, even)
    for axis, count in enumerate(sizes, x.dim() - len(sizes)):
        size, window = x.shape[axis], torch.arange(count, device=x.device)[:, None]
        width = max(((i + 1) * size - 1) // count - i * size // count for i in range(count)) + 1
        places = window * size // count + torch.arange(width, device=x.device)
        # A short window repeats its last element.
        places = places.minimum(((window + 1) * size - 1) // count)
        x = aten.index(x, [*[None] * axis, places]).amax(axis + 1)
    return _with_refused_indices(x)


def _with_refused_indices(x: Tensor) -> tuple[Tensor, Tensor]:
    """`primitives.check` refuses a graph that uses the second."""
    return x, aten.max_pool2d_with_indices(x.reshape(1, 1, 1, -1), [1, 1])[1].reshape(x.shape)


@RULES.rewrite(aten.avg_pool2d.default)
def average_pool(x: Tensor, *window: Any) -> Any:
    if not x.is_floating_point():
        raise UnsupportedError("it has an average pool of integers")
    if x.dim() == 3:
        return aten.avg_pool2d(x[None], *window)[0]
    if x.dtype == wide(x.dtype):
        return NotImplemented
    return aten.avg_pool2d(x.float(), *window).to(x.dtype)


def _in_two_steps(x: Tensor, pool: Callable[[Tensor, bool], Tensor]) -> Tensor:
    """`pool` gets each plane, and then with True each volume as rows, one for each depth."""
    planes = pool(x.reshape(-1, *x.shape[-3:]), False)
    rows = pool(planes.flatten(2)[:, None], True)
    return rows.reshape(*x.shape[:-3], -1, *planes.shape[2:])


def _part(sizes: Sequence[int], of_depth: bool, neutral: int = 1) -> list[int]:
    """What one of those steps takes of a window's sizes."""
    depth, *plane = list(sizes) * (3 // len(sizes))
    return [depth, neutral] if of_depth else plane


@RULES.rewrite(aten.max_pool3d_with_indices.default)
def max_pool_3d(
    x: Tensor,
    size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    def pool(x: Tensor, deep: bool) -> Tensor:
        window = _part(size, deep), _part(stride or size, deep), _part(padding, deep, 0)
        return aten.max_pool2d_with_indices(x, *window, _part(dilation, deep), ceil_mode)[0]

    return _with_refused_indices(_in_two_steps(x, pool))


@RULES.rewrite(aten.avg_pool3d.default)
def average_pool_3d(
    x: Tensor,
    size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    def pool(x: Tensor, deep: bool) -> Tensor:
        window = _part(size, deep), _part(stride or size, deep), _part(padding, deep, 0)
        by = divisor if deep or divisor is None else 1
        return aten.avg_pool2d(x, *window, ceil_mode, count_include_pad, by)

    return _in_two_steps(x.to(wide(x.dtype)), pool).to(x.dtype)


@RULES.rewrite(aten._adaptive_avg_pool3d.default)
def adaptive_average_pool_3d(x: Tensor, sizes: Sequence[int]) -> Tensor:
    def pool(x: Tensor, deep: bool) -> Tensor:
        return aten._adaptive_avg_pool2d(x, _part(sizes, deep, x.shape[-1]))

    return _in_two_steps(x.to(wide(x.dtype)), pool).to(x.dtype)
