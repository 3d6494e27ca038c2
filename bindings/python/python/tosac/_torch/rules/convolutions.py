"""Convolutions, of any rank and with groups."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..ir import emit
from ..ir.value import Shape, is_empty
from .layout import along, windows
from .products import product
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()


@RULES.rewrite(aten.convolution.default, aten._convolution.default)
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
    *_: bool,
) -> Tensor:
    rank = x.dim() - 2
    stride, padding, dilation, output_padding = [
        [*map(int, each or [0])] * (rank // len(each or [0]))
        for each in (stride, padding, dilation, output_padding)
    ]
    if transposed:
        result = _transposed(x, weight, stride, padding, dilation, output_padding, int(groups))
    else:
        widths = [width for each in padding[::-1] for width in (each, each)]
        result = _forward(functional.pad(x, widths), weight, stride, dilation, int(groups))
    return (result if bias is None else result + along(bias, 1, x.dim())).to(x.dtype)


def _forward(x: Tensor, weight: Tensor, stride: Shape, dilation: Shape, groups: int) -> Tensor:
    """Of an input that is padded. The result has a wide type."""
    taps, rank = weight.shape[2:], x.dim() - 2
    counts = [
        (size - apart * (own - 1) - 1) // step + 1
        for size, own, step, apart in zip(x.shape[2:], taps, stride, dilation, strict=True)
    ]
    seen = windows(x.unflatten(1, (groups, x.shape[1] // groups)), counts, taps, stride, dilation)
    places, own = "xyz"[:rank], "uvw"[:rank]
    formula = f"ngc{places}{own},goc{own}->ngo{places}"
    return product(seen, weight.unflatten(0, (groups, weight.shape[0] // groups)), formula).flatten(
        1, 2
    )


def _transposed(
    x: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    added: list[int],
    groups: int,
) -> Tensor:
    rank = x.dim() - 2
    reaches = [step * (size - 1) for step, size in zip(dilation, weight.shape[2:], strict=True)]
    is_plain = groups == 1 and set(dilation) == {1} and rank <= 2 and wide(x.dtype) == torch.float32
    if (
        is_plain
        and not is_empty(x.shape)
        and all(a <= b for a, b in zip(padding, reaches, strict=True))
    ):
        if rank == 2:
            return _without_gaps(x, weight, stride, padding, added)
        return _without_gaps(
            x.unsqueeze(2), weight.unsqueeze(2), [1, *stride], [0, *padding], [0, *added]
        ).squeeze(2)
    widths: list[int] = []
    for reach, cut, more, step in zip(reaches, padding, added, stride, strict=True):
        widths = [reach - cut, reach - cut + more - (step - 1), *widths]
    weight = (
        weight.flip([*range(2, x.dim())]).unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    )
    return _forward(
        functional.pad(_spread(x, stride), widths), weight, [1] * rank, dilation, groups
    )


def _without_gaps(
    x: Tensor, weight: Tensor, stride: list[int], padding: list[int], added: list[int]
) -> Tensor:
    """TOSA's own operation, which multiplies none."""
    dtype = wide(x.dtype)
    ends = [width for cut, more in zip(padding, added, strict=True) for width in (-cut, more - cut)]
    sizes = [
        (x.shape[2 + i] - 1) * stride[i] + sum(ends[2 * i : 2 * i + 2]) + weight.shape[2 + i]
        for i in (0, 1)
    ]
    zero = emit.number(0, dtype).reshape(1)
    operands = (
        x.to(dtype).permute(0, 2, 3, 1),
        weight.to(dtype).permute(1, 2, 3, 0),
        zero,
        zero,
        zero,
    )
    listed = (", ".join(map(str, each)) for each in (ends, stride))
    attributes = "acc_type = f32, out_pad = array<i64: {}>, stride = array<i64: {}>".format(*listed)
    shape = x.shape[0], *sizes, weight.shape[1]
    return emit.operation("transpose_conv2d", operands, attributes, [(shape, dtype)])[0].permute(
        0, 3, 1, 2
    )


def _spread(x: Tensor, stride: Sequence[int]) -> Tensor:
    """Follows each element with zeros, up to the stride."""
    apart = x.reshape(*x.shape[:2], *(n for size in x.shape[2:] for n in (size, 1)))
    apart = functional.pad(apart, [n for step in stride[::-1] for n in (0, step - 1, 0, 0)])
    return apart.reshape(
        *x.shape[:2], *(size * step for size, step in zip(x.shape[2:], stride, strict=True))
    )
