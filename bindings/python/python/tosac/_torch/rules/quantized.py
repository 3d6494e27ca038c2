"""Products of quantized operands, and the operations that PT2E leaves. Weights stay narrow."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..ir.value import is_one
from ..unsupported import UnsupportedError
from .layout import along, axis_of
from .products import product
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()


@RULES.rewrite(aten._weight_int8pack_mm.default)
def int8_weight(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    return (product(x, weight.to(x.dtype), "mk,nk->mn") * scales).to(x.dtype)


@RULES.imitate(aten._scaled_mm.default)
def scaled_product(
    originals: Sequence[Any],
    x: Tensor,
    y: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Tensor:
    dtype = out_dtype or x.dtype
    if dtype.itemsize == 1 and not originals[0].is_cpu:
        raise UnsupportedError("it gives fp8, which cuBLAS scales and rounds in its own way")
    result = product(x, y, "mk,kn->mn")
    for scale, shape in ((scale_a, (x.shape[0], 1)), (scale_b, (1, y.shape[1]))):
        is_single = all(map(is_one, scale.shape))
        if scale.dtype != torch.float32 or not (is_single or scale.shape == shape):
            raise UnsupportedError("it has scales for blocks, and not for tensors or rows")
        result = result * (scale.reshape(()) if is_single else scale)
    if bias is not None:
        result = result + bias.reshape(-1)
    # Eager takes no notice of this scale unless fp8 is asked for by name.
    if scale_result is not None and out_dtype and dtype.itemsize == 1:
        result = result / scale_result.reshape(())
    return result.to(dtype)


def _single(operand: Any) -> Any:
    """A number, or a tensor that promotes as one does."""
    return operand.reshape(()) if isinstance(operand, Tensor) else operand


def _quantize(x: Tensor, scale: Any, zero: Any, least: Any, most: Any, dtype: Any) -> Tensor:
    steps = (x.to(wide(x.dtype)) * (1.0 / scale)).round() + zero
    return steps.clamp(least, most).to(dtype)


def _quantize_tensor(x: Tensor, *rest: Any) -> Tensor:
    scale, *others = map(_single, rest)
    if isinstance(scale, Tensor):
        scale = scale.to(wide(scale.dtype))
    return _quantize(x.to(wide(x.dtype)).unsqueeze(0), scale, *others).squeeze(0)


def _quantize_channels(x: Tensor, scales: Tensor, zeros: Tensor, axis: int, *rest: Any) -> Tensor:
    own = axis_of(x, axis), x.dim()
    return _quantize(x, along(scales, *own), along(zeros, *own), *rest)


def _dequantize_tensor(x: Tensor, scale: Any, zero: Any, *_: Any, out_dtype: Any = None) -> Tensor:
    dtype = out_dtype or torch.float32
    centred = (x.to(dtype) - _single(zero)).to(torch.promote_types(dtype, torch.float32))
    return (centred * _single(scale)).to(dtype)


def _dequantize(x: Tensor, scales: Tensor, zeros: Tensor | None, dtype: Any) -> Tensor:
    return ((x if zeros is None else x - zeros) * scales).to(dtype or torch.float32)


def _dequantize_channels(
    x: Tensor, scales: Tensor, zeros: Tensor | None, axis: int, *_: Any, out_dtype: Any = None
) -> Tensor:
    own = axis_of(x, axis), x.dim()
    return _dequantize(
        x, along(scales, *own), zeros if zeros is None else along(zeros, *own), out_dtype
    )


def _dequantize_groups(x: Tensor, scales: Tensor, zeros: Tensor | None, *rest: Any) -> Tensor:
    *_, size, dtype = rest
    grouped = x.reshape(x.shape[0], -1, x.shape[1] if size > x.shape[1] else size)
    shape = *grouped.shape[:2], 1
    own = zeros if zeros is None else zeros.reshape(shape)
    return _dequantize(grouped, scales.reshape(shape), own, dtype).reshape(x.shape)


_PER_TENSOR = ("per_tensor", "per_tensor.tensor", "per_tensor.tensor2")
_DECOMPOSED: dict[str, Callable[..., Tensor]] = {
    **{f"quantize_{each}": _quantize_tensor for each in _PER_TENSOR},
    **{f"dequantize_{each}": _dequantize_tensor for each in _PER_TENSOR},
    "quantize_per_channel": _quantize_channels,
    "dequantize_per_channel": _dequantize_channels,
    "dequantize_per_channel_group": _dequantize_groups,
    "dequantize_per_token": lambda x, scales, zeros, *rest: _dequantize(x, scales, zeros, rest[-1]),
}
DECOMPOSED = {f"quantized_decomposed::{name}": rule for name, rule in _DECOMPOSED.items()}
