"""Tensors that are made of numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import SymInt, Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..ir import control, emit
from ..ir.value import Size
from ..unsupported import UnsupportedError
from .table import Rule, Rules, wide
from .types import as_tensor, common_type

aten = torch.ops.aten
RULES = Rules()


def _both(*overloads: Any) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.on_complex(*overloads)(RULES.rewrite(*overloads)(rule))


@_both(aten.full.default)
def full(shape: Sequence[Size], value: Any, *, dtype: Any = None, **_: Any) -> Tensor:
    dtype = dtype or common_type(value)
    if dtype.is_complex:
        parts = complex(value).real, complex(value).imag
        return torch.complex(*(full(shape, part, dtype=dtype.to_real()) for part in parts))
    return as_tensor(dtype, value).expand(shape)


@_both(aten.full_like.default)
def full_like(x: Tensor, value: Any, *, dtype: Any = None, **_: Any) -> Tensor:
    return full(x.shape, value, dtype=dtype or x.dtype)


@_both(aten.scalar_tensor.default)
def scalar(value: Any, *, dtype: Any = None, **_: Any) -> Tensor:
    return full((), value, dtype=dtype or torch.get_default_dtype())


@_both(aten.empty.memory_format, aten.empty_strided.default, aten.empty_permuted.default)
def empty(shape: Sequence[Size], *_: Any, dtype: Any = None, **__: Any) -> Tensor:
    return full(shape, 0, dtype=dtype or torch.get_default_dtype())


_both(aten.empty_like.default, aten.zeros_like.default)(lambda x, **named: full_like(x, 0, **named))
_both(aten.ones_like.default)(lambda x, **named: full_like(x, 1, **named))
_both(aten.zeros.default, aten._efficientzerotensor.default)(empty)
_both(aten.zero.default)(lambda x: full_like(x, 0))
_both(aten.fill.Scalar)(full_like)
_both(aten.fill.Tensor)(lambda x, value: value.to(x.dtype).expand(x.shape))
_both(aten.lift_fresh.default, aten.lift_fresh_copy.default, aten.lift.default)(lambda x: x)


@RULES.rewrite(aten.arange.default, aten.arange.start, aten.arange.start_step)
def arange(*bounds: Any, dtype: Any = None, **_: Any) -> Tensor:
    dtype = dtype or common_type(*bounds)
    start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if all(isinstance(each, int | SymInt) for each in (start, end, step)):
        count = (end - start + step - 1) // step if step > 0 else (start - end - step - 1) // -step
        steps: Tensor = emit.positions(count)
        if not (isinstance(step, int) and step == 1):
            steps = steps * step
        return (steps if isinstance(start, int) and not start else steps + start).to(dtype)
    if not dtype.is_floating_point and not all(each == int(each) for each in bounds):
        raise UnsupportedError("it has an integer range with fractional bounds")
    count = math.ceil((end - start) / step)
    if isinstance(count, int):
        return _from_eager(torch.arange, float(start), float(end), float(step), dtype=dtype)
    return (emit.positions(count).to(wide(dtype)) * step + start).to(dtype)


def _from_eager(function: Any, *args: Any, dtype: Any) -> Tensor:
    """Eager works in f64, which not every target has."""
    with _disable_current_modes():
        return emit.constant(function(*args, dtype=dtype, device="cpu"))


@RULES.rewrite(aten.linspace.default)
def linspace(start: Any, end: Any, steps: Size, *, dtype: Any = None, **_: Any) -> Tensor:
    """PyTorch's decomposition gives other integers."""
    return _from_eager(torch.linspace, float(start), float(end), int(steps), dtype=dtype)


@RULES.rewrite(aten.logspace.default)
def logspace(
    start: Any, end: Any, steps: Size, base: float = 10, *, dtype: Any = None, **_: Any
) -> Tensor:
    return _from_eager(torch.logspace, float(start), float(end), int(steps), base, dtype=dtype)


def _fixed(operation: Any) -> Any:
    return lambda *args, dtype=None, **_: _from_eager(
        operation, *(int(it) if isinstance(it, SymInt) else it for it in args), dtype=dtype
    )


for _name in ("bartlett", "blackman", "hamming", "hann", "kaiser"):
    _packet = getattr(aten, f"{_name}_window")
    for _operation in (getattr(_packet, it) for it in _packet.overloads() if "out" not in it):
        RULES.rewrite(_operation)(_fixed(_operation))


for _operation in (aten.tril_indices.default, aten.triu_indices.default):
    RULES.rewrite(_operation)(
        lambda *args, dtype=None, operation=_operation, **_: _fixed(operation)(
            *args, dtype=dtype or torch.int64
        )
    )


@RULES.rewrite(torch.ops.prims.iota.default)
def iota(length: Size, *, start: Size, step: Size, dtype: Any, **_: Any) -> Tensor:
    steps: Tensor = emit.positions(length)
    return (steps * step + start).to(dtype)


@RULES.rewrite(aten._assert_async.default, aten._assert_async.msg)
def assertion(holds: Tensor, otherwise: str = "an assertion failed") -> None:
    control.check(holds.bool(), otherwise)
