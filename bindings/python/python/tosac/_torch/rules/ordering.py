"""Sorts and scans."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..ir import emit
from ..ir.value import Size, plain
from .indexing import take_along
from .layout import along, axis_of
from .reductions import type_of_sum
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()


def _sorted(
    x: Tensor, dim: int, descending: bool, count: int | None = None
) -> tuple[Tensor, Tensor]:
    """It is stable, and NaN is greatest."""
    if not x.dim():
        return x, torch.zeros((), dtype=torch.int64)
    axis, keys = axis_of(x, dim), x if x.dtype.is_signed else x.int()
    shape = [count if it == axis and count is not None else size for it, size in enumerate(x.shape)]
    options = f"axis={axis}" + " descending" * descending + f" k={count}" * bool(count)
    values, places = emit.custom(
        "sort", options, [keys], [(shape, keys.dtype), (shape, torch.int64)]
    )
    return values.to(x.dtype), places


@RULES.rewrite(aten.sort.default, aten.sort.stable)
def sort(x: Tensor, dim: int = -1, descending: bool = False, **_: Any) -> tuple[Tensor, Tensor]:
    return _sorted(x, dim, descending)


@RULES.rewrite(aten.topk.default)
def top_k(x: Tensor, k: Size, dim: int = -1, largest: bool = True, _: bool = True) -> Any:
    if isinstance(plain(k), int):
        return _sorted(x, dim, largest, int(k))
    return [each.narrow(dim, 0, k) for each in _sorted(x, dim, largest)]


@RULES.rewrite(aten.kthvalue.default)
def kth_value(x: Tensor, k: Size, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    if not x.dim():
        return _sorted(x, dim, False)
    values, places = (each.narrow(dim, k - 1, 1) for each in top_k(x, k, dim, False))
    return (values, places) if keepdim else (values.squeeze(dim), places.squeeze(dim))


def _median(skips_nan: bool) -> Callable[..., Any]:
    """The lesser of two middle elements. A NaN that counts is the result."""

    def rule(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            return rule(x.reshape(-1), 0)[0] if x.numel() else x.new_full((), math.nan)
        if not x.dim():
            return _sorted(x, dim, False)
        numbers = (x == x).sum(dim, True)
        middle = (numbers - 1).clamp(min=0) // 2
        middle = middle if skips_nan else torch.where(numbers < x.shape[dim], numbers, middle)
        both = [take_along(each, axis_of(x, dim), middle) for each in _sorted(x, dim, False)]
        return both if keepdim else [each.squeeze(dim) for each in both]

    return rule


RULES.rewrite(aten.median.default, aten.median.dim)(_median(skips_nan=False))
RULES.rewrite(aten.nanmedian.default, aten.nanmedian.dim)(_median(skips_nan=True))


def _scanned(x: Tensor, dim: int, combiner: str) -> Tensor:
    if not x.dim():
        return x
    values, options = x.to(wide(x.dtype)), f"axis={axis_of(x, dim)} combiner={combiner}"
    return emit.custom("scan", options, [values], [(x.shape, values.dtype)])[0].to(x.dtype)


def _cumulative(combiner: str) -> Callable[..., Tensor]:
    return lambda x, dim, dtype=None: _scanned(x.to(type_of_sum(x, dtype)), dim, combiner)


def _running_extreme(combiner: str) -> Callable[..., Any]:
    """With the last place that has it."""

    def rule(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        if not x.dim():
            return x, torch.zeros((), dtype=torch.int64)
        best = _scanned(x, dim, combiner)
        places = along(torch.arange(x.shape[dim], dtype=torch.int32), axis_of(x, dim), x.dim())
        return best, _scanned(torch.where((x == best) | x.isnan(), places, 0), dim, "max").long()

    return rule


RULES.rewrite(aten.cumsum.default)(_cumulative("add"))
RULES.rewrite(aten.cumprod.default)(_cumulative("mul"))
RULES.rewrite(aten.cummax.default)(_running_extreme("max"))
RULES.rewrite(aten.cummin.default)(_running_extreme("min"))


@RULES.rewrite(aten.logcumsumexp.default, aten._logcumsumexp.default)
def cumulative_log_sum(x: Tensor, dim: int) -> Tensor:
    """Each round adds what lies twice as far back."""
    sums, distance = x.to(wide(x.dtype)), 1
    while x.dim() and distance < x.shape[dim]:
        padding = [0, 0] * (x.dim() - 1 - axis_of(x, dim)) + [distance, -distance]
        sums, distance = (
            sums.logaddexp(functional.pad(sums, padding, value=-math.inf)),
            2 * distance,
        )
    return sums.to(x.dtype)
