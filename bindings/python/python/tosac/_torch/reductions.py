"""Reductions and products."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .rules import Rules, wide

aten = torch.ops.aten
RULES = Rules(
    *(aten.sum.dim_IntList, aten.prod.dim_int, aten.amax.default, aten.amin.default),
    *(
        aten.any.dim,
        aten.all.dim,
        aten.mm.default,
        aten.bmm.default,
    ),
)


def _axes(x: Tensor, dim: int | Sequence[int] | None) -> list[int]:
    """No dimension means all."""
    given = [dim] if isinstance(dim, int) else dim or range(x.dim())
    return sorted(axis % x.dim() for axis in given) if x.dim() else []


def _reduce(
    step: Callable[..., Tensor], x: Tensor, dim: Any, keepdim: bool, dtype: torch.dtype
) -> Tensor:
    """`step` reduces a wide tensor over a list of axes, and keeps them."""
    axes, values = _axes(x, dim), x.to(dtype).to(wide(dtype))
    kept = step(values, axes) if axes else values.clone()
    return (kept if keepdim else kept.squeeze(axes)).to(dtype)


def _is_plain(x: Tensor, dim: Any, keepdim: bool, dtype: torch.dtype) -> bool:
    axes = _axes(x, dim)
    return bool(keepdim and axes and axes == dim and x.dtype == dtype == wide(dtype))


def _type_of_sum(x: Tensor, dtype: torch.dtype | None) -> torch.dtype:
    return dtype or (x.dtype if x.is_floating_point() else torch.int64)


@RULES.rewrite(aten.sum.dim_IntList, aten.sum.default)
def total(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    dtype = _type_of_sum(x, dtype)
    if _is_plain(x, dim, keepdim, dtype):
        return NotImplemented
    return _reduce(lambda x, axes: x.sum(axes, True, dtype=x.dtype), x, dim, keepdim, dtype)


@RULES.rewrite(aten.prod.dim_int, aten.prod.default)
def product(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    def step(values: Tensor, axes: list[int]) -> Tensor:
        for axis in axes:
            values = values.prod(axis, True, dtype=values.dtype)
        return values

    dtype = _type_of_sum(x, dtype)
    if _is_plain(x, [dim] if dim is not None else None, keepdim, dtype):
        return NotImplemented
    return _reduce(step, x, dim, keepdim, dtype)


@RULES.rewrite(aten.mean.dim, aten.mean.default)
def mean(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    count = math.prod(x.shape[axis] for axis in _axes(x, dim))
    return _reduce(lambda x, axes: x.sum(axes, True) / count, x, dim, keepdim, dtype or x.dtype)


@RULES.rewrite(aten.var_mean.correction)
def variance_and_mean(
    x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    axes, values = _axes(x, dim), x.to(wide(x.dtype))
    count = math.prod(x.shape[axis] for axis in axes) - (1 if correction is None else correction)
    centre = values.mean(axes, True)
    variance = (values - centre).square().sum(axes, keepdim) / max(count, 0)
    return variance.to(x.dtype), centre.reshape(variance.shape).to(x.dtype)


RULES.rewrite(aten.var.correction)(lambda *args, **kwargs: variance_and_mean(*args, **kwargs)[0])


def _extreme(primitive: Any) -> Callable[..., Any]:
    def rule(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
        if _is_plain(x, dim, keepdim, x.dtype):
            return NotImplemented
        return _reduce(lambda x, axes: primitive(x, axes, True), x, dim, keepdim, x.dtype)

    return rule


def _with_place(primitive: Any) -> Callable[..., tuple[Tensor, Tensor]]:
    """The extreme, and its first place. A NaN beats any number."""

    def rule(x: Tensor, dim: int | None = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
        values, axis = (x.reshape(-1), 0) if dim is None or not x.dim() else (x, dim % x.dim())
        best, size = primitive(values, [axis], True), values.shape[axis]
        places = torch.arange(size, dtype=torch.int32, device=x.device)
        places = places.reshape(size, *[1] * (values.dim() - axis - 1))
        first = torch.where((values == best) | values.isnan(), places, size).amin(axis, True)
        axes = _axes(x, dim)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdim or i not in axes]
        return best.reshape(shape), first.long().reshape(shape)

    return rule


RULES.rewrite(aten.amax.default, aten.max.default)(_extreme(aten.amax.default))
RULES.rewrite(aten.amin.default, aten.min.default)(_extreme(aten.amin.default))
RULES.rewrite(aten.max.dim)(_with_place(aten.amax.default))
RULES.rewrite(aten.min.dim)(_with_place(aten.amin.default))
RULES.rewrite(aten.argmax.default)(lambda *args: _with_place(aten.amax.default)(*args)[1])
RULES.rewrite(aten.argmin.default)(lambda *args: _with_place(aten.amin.default)(*args)[1])


def _truth(primitive: Any) -> Callable[..., Any]:
    def rule(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
        if x.dtype == torch.bool and x.dim() and isinstance(dim, int) and keepdim:
            return NotImplemented
        # Here alone an empty list means no dimension.
        axes, truth = [] if dim == [] else _axes(x, dim), x.bool()
        for axis in axes:
            truth = primitive(truth, axis, True)
        truth = truth.clone() if keepdim else truth.squeeze(axes)
        return truth.to(torch.uint8 if x.dtype == torch.uint8 else torch.bool)

    return rule


for _packet in (aten.any, aten.all):
    RULES.rewrite(_packet.default, _packet.dim, _packet.dims)(_truth(_packet.dim))


@RULES.rewrite(aten.cumsum.default)
def cumulative_sum(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """Each round adds what lies twice as far back."""
    dtype = _type_of_sum(x, dtype)
    sums, distance = x.to(dtype).to(wide(dtype)).clone(), 1
    while x.dim() and distance < x.shape[dim]:
        padding = [0, 0] * (x.dim() - 1 - dim % x.dim()) + [distance, -distance]
        sums, distance = sums + functional.pad(sums, padding), 2 * distance
    return sums.to(dtype)


@RULES.rewrite(aten.mm.default, aten.bmm.default)
def matrix_product(x: Tensor, y: Tensor) -> Any:
    if x.is_floating_point() or x.dtype == wide(x.dtype):
        return NotImplemented
    return (x.int() @ y.int()).to(x.dtype)


@RULES.rewrite(aten._cdist_forward.default)
def distances(x: Tensor, y: Tensor, p: float, _: Any) -> Any:
    # With these, PyTorch treats a NaN otherwise than a norm does.
    if p in (0, math.inf):
        return NotImplemented
    return torch.linalg.vector_norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1)
