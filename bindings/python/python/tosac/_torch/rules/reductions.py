"""Reductions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..ir import emit
from ..ir.value import is_empty
from .layout import along
from .table import Rules, wide
from .types import as_tensor

aten = torch.ops.aten
RULES = Rules()
# On floats, and on integers.
_OPERATIONS = {
    "sum": ("arith.addf", "arith.addi"),
    "prod": ("arith.mulf", "arith.muli"),
    "max": ("arith.maximumf", "arith.maxsi"),
    "min": ("arith.minimumf", "arith.minsi"),
}


def extreme_values(dtype: torch.dtype) -> tuple[Any, Any]:
    if dtype.is_floating_point:
        return -math.inf, math.inf
    return (
        (False, True) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )


def type_of_sum(x: Tensor, dtype: torch.dtype | None) -> torch.dtype:
    return dtype or (x.dtype if x.is_floating_point() else torch.int64)


def _axes(x: Tensor, dim: int | Sequence[int] | None) -> list[int]:
    """No dimension means all."""
    given = [dim] if isinstance(dim, int) else dim or range(x.dim())
    return sorted(axis % x.dim() for axis in given) if x.dim() else []


def _with_axes(result: Tensor, x: Tensor, axes: Sequence[int]) -> Tensor:
    """Gives the reduced axes back, with a size of 1."""
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return emit.mapped(result, shape, [f"d{axis}" for axis in range(x.dim()) if axis not in axes])


def _reduce(kind: str, x: Tensor, dim: Any, keepdim: bool) -> Tensor:
    """In a wide type."""
    axes, x = _axes(x, dim), x.to(wide(x.dtype))
    if not axes:
        return x
    identity = {
        "sum": 0,
        "prod": 1,
        **dict(zip(("max", "min"), extreme_values(x.dtype), strict=True)),
    }
    result = emit.reduced(x, axes, _OPERATIONS[kind][not x.is_floating_point()], identity[kind])
    return _with_axes(result, x, axes) if keepdim else result


def _accumulating(kind: str) -> Callable[..., Tensor]:
    def rule(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        dtype = type_of_sum(x, dtype)
        return _reduce(kind, x.to(dtype), dim, keepdim).to(dtype)

    return rule


RULES.rewrite(aten.sum.dim_IntList, aten.sum.default)(_accumulating("sum"))
RULES.rewrite(aten.prod.dim_int, aten.prod.default)(_accumulating("prod"))


@RULES.rewrite(aten.mean.dim, aten.mean.default)
def mean(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    count, dtype = math.prod(x.shape[axis] for axis in _axes(x, dim)), dtype or x.dtype
    return (_reduce("sum", x.to(wide(dtype)), dim, keepdim) / count).to(dtype)


@RULES.rewrite(aten.var_mean.correction)
def variance_and_mean(
    x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    axes, values = _axes(x, dim), x.to(wide(x.dtype))
    count = math.prod(x.shape[axis] for axis in axes)
    freedom = (as_tensor(values.dtype, count) - (1 if correction is None else correction)).clamp(
        min=0
    )
    centre = values.mean(axes, True)
    variance = (values - centre).square().sum(axes, keepdim) / freedom
    return variance.to(x.dtype), (centre if keepdim else centre.squeeze(axes)).to(x.dtype)


RULES.rewrite(aten.var.correction)(lambda *args, **kwargs: variance_and_mean(*args, **kwargs)[0])


def _extreme(kind: str) -> Callable[..., Tensor]:
    return lambda x, dim=None, keepdim=False: _reduce(kind, x, dim, keepdim).to(x.dtype)


def _with_place(kind: str) -> Callable[..., tuple[Tensor, Tensor]]:
    """The extreme, and its first place. A NaN beats any number."""

    def rule(x: Tensor, dim: int | None = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
        values, axis = (x.reshape(-1), 0) if dim is None or not x.dim() else (x, dim % x.dim())
        best, size = _extreme(kind)(values, axis, True), values.shape[axis]
        places = along(torch.arange(size, dtype=torch.int32), axis, values.dim())
        first = torch.where((values == best) | values.isnan(), places, 2**31 - 1).amin(axis, True)
        axes = _axes(x, dim)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdim or i not in axes]
        return best.reshape(shape), first.long().reshape(shape)

    return rule


RULES.rewrite(aten.amax.default, aten.max.default)(_extreme("max"))
RULES.rewrite(aten.amin.default, aten.min.default)(_extreme("min"))
RULES.rewrite(aten.max.dim)(_with_place("max"))
RULES.rewrite(aten.min.dim)(_with_place("min"))
RULES.rewrite(aten.argmax.default)(lambda *args: _with_place("max")(*args)[1])
RULES.rewrite(aten.argmin.default)(lambda *args: _with_place("min")(*args)[1])


def _truth(operation: str, identity: bool) -> Callable[..., Tensor]:
    def rule(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
        # Here alone an empty list means no dimension.
        axes, truth = [] if dim == [] else _axes(x, dim), x.bool()
        if axes:
            truth = emit.reduced(truth, axes, operation, identity)
            truth = _with_axes(truth, x, axes) if keepdim else truth
        return truth.to(torch.uint8 if x.dtype == torch.uint8 else torch.bool)

    return rule


RULES.rewrite(aten.any.default, aten.any.dim, aten.any.dims)(_truth("arith.ori", False))
RULES.rewrite(aten.all.default, aten.all.dim, aten.all.dims)(_truth("arith.andi", True))
RULES.rewrite(aten.count_nonzero.default, aten.count_nonzero.dim_IntList)(
    lambda x, dim=None: (x != 0).sum(dim)
)


def _shifted(x: Tensor, dim: int) -> Tensor:
    values = x.to(wide(x.dtype))
    return values if is_empty(x.shape) else values - values.amax(dim, True)


@RULES.rewrite(aten._softmax.default)
def softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    weights = _shifted(x, dim).exp()
    return (weights / weights.sum(dim, True)).to(torch.float32 if half_to_float else x.dtype)


@RULES.rewrite(aten._log_softmax.default)
def log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    shifted = _shifted(x, dim)
    return (shifted - shifted.exp().sum(dim, True).log()).to(
        torch.float32 if half_to_float else x.dtype
    )


def _distance(differences: Tensor, p: float) -> Any:
    # With these, PyTorch treats a NaN otherwise than a norm does.
    if p == 0:
        return differences.abs().ceil().clamp(max=1).sum(-1)
    if p == math.inf:
        return differences.abs().nan_to_num(0, math.inf).amax(-1)
    return torch.linalg.vector_norm(differences, p, [differences.dim() - 1])


RULES.rewrite(aten._cdist_forward.default)(
    lambda x, y, p, _: _distance(x.unsqueeze(-2) - y.unsqueeze(-3), p)
)


@RULES.rewrite(aten._pdist_forward.default)
def pairwise_distances(x: Tensor, p: float = 2) -> Any:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1).unbind()
    return _distance(aten._unsafe_index(x, [first]) - aten._unsafe_index(x, [second]), p)
