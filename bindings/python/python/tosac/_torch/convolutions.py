"""Convolutions. torch-mlir takes groups only in forward ones of one or two dimensions."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .rules import Rules
from .unsupported import UnsupportedError

aten = torch.ops.aten
RULES = Rules(aten.convolution.default)


@RULES.rewrite(aten.convolution.default)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    if not x.is_floating_point():
        raise UnsupportedError("it has a convolution of integers")
    rank = x.dim() - 2
    stride, padding, dilation, output_padding = [
        list(each) * (rank // len(each)) for each in (stride, padding, dilation, output_padding)
    ]
    reaches = [step * (size - 1) for step, size in zip(dilation, weight.shape[2:], strict=True)]
    none = [0] * rank
    if groups > 1 and transposed:
        widths: list[int] = []
        for reach, cut, added, step in zip(reaches, padding, output_padding, stride, strict=True):
            widths = [reach - cut, reach - cut + added - (step - 1), *widths]
        x = functional.pad(_spread(x, stride), widths)
        weight = weight.flip([*range(2, x.dim())]).unflatten(0, (groups, -1))
        weight = weight.transpose(1, 2).flatten(0, 1)
        return aten.convolution(x, weight, bias, [1] * rank, none, dilation, False, none, groups)
    if groups > 1 and rank == 3:
        images = _depth_as_channels(x, weight.shape[2], stride[0], padding[0], dilation[0])
        window = stride[1:], padding[1:], dilation[1:]
        planes = aten.convolution(
            images, weight.flatten(1, 2), bias, *window, False, [0, 0], groups
        )
        return planes.unflatten(0, (x.shape[0], -1)).transpose(1, 2).contiguous()
    if not transposed or all(map(operator.le, padding, reaches)):
        return NotImplemented
    # torch-mlir cuts its input wrongly where the padding is wider than the filter.
    whole = aten.convolution(x, weight, None, stride, none, dilation, True, none, groups)
    ends = zip(padding[::-1], output_padding[::-1], strict=True)
    result = functional.pad(whole, [width for cut, added in ends for width in (-cut, added - cut)])
    return result if bias is None else result + bias.view(-1, *[1] * rank)


def _spread(x: Tensor, stride: Sequence[int]) -> Tensor:
    """Follows each element with zeros, up to the stride."""
    apart = x.reshape(*x.shape[:2], *(n for size in x.shape[2:] for n in (size, 1)))
    apart = functional.pad(apart, [n for step in stride[::-1] for n in (0, step - 1, 0, 0)])
    return apart.reshape(*x.shape[:2], *map(operator.mul, x.shape[2:], stride))


def _depth_as_channels(x: Tensor, taps: int, stride: int, padding: int, dilation: int) -> Tensor:
    """An image for each depth of the result, with a channel for each channel and tap."""
    x = functional.pad(x, [0, 0, 0, 0, padding, padding])
    starts = torch.arange(0, x.shape[2] - dilation * (taps - 1), stride, device=x.device)
    places = starts[:, None] + torch.arange(taps, device=x.device) * dilation
    return aten.index(x, [None, None, places]).transpose(1, 2).flatten(2, 3).flatten(0, 1)
