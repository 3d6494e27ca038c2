"""Operations that make tensors, or only move their elements."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from .elementwise import common_type
from .recording import constant
from .rules import Rules, wide
from .unsupported import UnsupportedError

aten = torch.ops.aten
RULES = Rules(
    *(aten.view.default, aten.permute.default, aten.expand.default, aten.clone.default),
    *(aten.slice.Tensor, aten.cat.default, aten.flip.default, aten.constant_pad_nd.default),
    *(aten.slice_scatter.default, aten.full.default, aten.arange.default),
    aten.lift_fresh_copy.default,
)


@RULES.rewrite(aten.squeeze.dims, aten.squeeze.dim, aten.squeeze.default)
def squeeze(x: Tensor, dim: Any = None) -> Tensor:
    given = range(x.dim()) if dim is None else [dim] if isinstance(dim, int) else dim
    axes = {axis % max(x.dim(), 1) for axis in given}
    return x.view([size for axis, size in enumerate(x.shape) if size != 1 or axis not in axes])


@RULES.rewrite(aten.unsqueeze.default)
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    axis = dim % (x.dim() + 1)
    return x.view(*x.shape[:axis], 1, *x.shape[axis:])


@RULES.rewrite(aten.expand.default)
def expand(x: Tensor, shape: Sequence[int], **_: Any) -> Any:
    """torch-mlir fails on some that add dimensions."""
    if x.dim() == len(shape):
        return NotImplemented
    return x.view(*[1] * (len(shape) - x.dim()), *x.shape).expand(shape)


@RULES.rewrite(aten.select.int)
def select(x: Tensor, dim: int, index: int) -> Tensor:
    return x.narrow(dim, index, 1).squeeze(dim)


@RULES.rewrite(aten.split_with_sizes.default)
def split(x: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    return [x.narrow(dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@RULES.rewrite(aten.repeat.default)
def repeat(x: Tensor, counts: Sequence[int]) -> Tensor:
    shape = [1] * (len(counts) - x.dim()) + list(x.shape)
    pairs = list(zip(counts, shape, strict=True))
    spread = x.reshape([n for size in shape for n in (1, size)])
    spread = spread.expand([n for pair in pairs for n in pair])
    return spread.reshape([count * size for count, size in pairs])


@RULES.rewrite(aten.cat.default)
def concatenate(parts: Sequence[Tensor], dim: int = 0) -> Any:
    dtype = common_type(*parts)
    filled = [part for part in parts if part.numel()]
    if not filled or (len(filled) == len(parts) and all(part.dtype == dtype for part in parts)):
        return NotImplemented
    return torch.cat([part.to(dtype) for part in filled], dim)


@RULES.rewrite(aten.clone.default)
def clone(x: Tensor, *, memory_format: Any = None) -> Any:
    is_plain = memory_format in (None, torch.contiguous_format)
    return NotImplemented if is_plain else x.clone(memory_format=torch.contiguous_format)


RULES.rewrite(aten.alias.default, aten.detach.default)(lambda x: x.view(x.shape))
RULES.rewrite(aten.copy.default)(lambda to, x, *_: x.to(to.dtype).expand(to.shape).clone())


@RULES.rewrite(aten.select_scatter.default)
def select_scatter(x: Tensor, part: Tensor, dim: int, index: int) -> Tensor:
    start = index % x.shape[dim]
    return x.slice_scatter(part.unsqueeze(dim), dim, start, start + 1)


@RULES.rewrite(aten.slice_scatter.default)
def slice_scatter(
    x: Tensor, part: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    if part.dtype == x.dtype and part.numel():
        return NotImplemented
    return x.slice_scatter(part.to(x.dtype), dim, start, end, step) if part.numel() else x.clone()


@RULES.rewrite(aten.constant_pad_nd.default)
def pad(x: Tensor, padding: Sequence[int], value: Any = 0) -> Any:
    # torch-mlir drops a padding that keeps the shape, so what is negative is sliced off.
    if any(width < 0 for width in padding):
        x = aten.constant_pad_nd(x, [max(width, 0) for width in padding], value)
        for position, width in enumerate(padding):
            axis, cut = -1 - position // 2, max(-width, 0)
            x = x.narrow(axis, 0 if position % 2 else cut, x.shape[axis] - cut)
        return x
    if x.is_floating_point() or x.dtype == wide(x.dtype):
        return NotImplemented
    return aten.constant_pad_nd(x.int(), padding, value).to(x.dtype)


@RULES.rewrite(aten.full.default)
def full(shape: Sequence[int], value: Any, *, dtype: Any = None, **_: Any) -> Any:
    """Only a single number is made, in its own type, and expanded."""
    dtype = dtype or common_type(value)
    number = (
        float(value)
        if dtype.is_floating_point
        else int(bool(value) if dtype == torch.bool else value)
    )
    if not shape and dtype == wide(dtype) and type(value) is type(number):
        return NotImplemented
    return torch.full((), number, dtype=wide(dtype), device="cpu").to(dtype).expand(shape).clone()


@RULES.rewrite(aten.full_like.default)
def full_like(x: Tensor, value: Any, *, dtype: Any = None, **_: Any) -> Tensor:
    return torch.full(x.shape, value, dtype=dtype or x.dtype, device="cpu")


@RULES.rewrite(aten.scalar_tensor.default)
def scalar(value: Any, *, dtype: Any = None, **_: Any) -> Tensor:
    return torch.full((), value, dtype=dtype or torch.get_default_dtype(), device="cpu")


@RULES.rewrite(aten.empty.memory_format, aten.empty_strided.default, aten.empty_permuted.default)
def empty(shape: Sequence[int], *_: Any, dtype: Any = None, **__: Any) -> Tensor:
    return torch.full(shape, 0, dtype=dtype or torch.get_default_dtype(), device="cpu")


@RULES.rewrite(aten.arange.default, aten.arange.start, aten.arange.start_step)
def arange(*bounds: Any, dtype: Any = None, **_: Any) -> Any:
    dtype = dtype or common_type(*bounds)
    if len(bounds) == 1 and type(bounds[0]) is int and dtype == torch.int64:
        return NotImplemented
    start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not dtype.is_floating_point and not all(each == int(each) for each in bounds):
        raise UnsupportedError("it has an integer range with fractional bounds")
    steps = torch.arange(math.ceil((end - start) / step), dtype=torch.int64, device="cpu")
    if dtype.is_floating_point:
        return (steps.to(wide(dtype)) * step + start).to(dtype)
    return (steps * int(step) + int(start)).to(dtype)


@RULES.rewrite(aten.linspace.default)
def linspace(start: Any, end: Any, steps: int, *, dtype: Any = None, **_: Any) -> Tensor:
    """Eager's own values. PyTorch's decomposition gives other integers, and needs f64 for them."""
    with _disable_current_modes():
        values = torch.linspace(start, end, steps, dtype=dtype, device="cpu")
        numbers = values.tolist()
    return constant(numbers, values.dtype)


@RULES.rewrite(torch.ops.prims.iota.default)
def iota(length: int, *, start: int, step: int, dtype: Any, **_: Any) -> Any:
    return torch.arange(start, start + length * step, step, dtype=dtype, device="cpu")
