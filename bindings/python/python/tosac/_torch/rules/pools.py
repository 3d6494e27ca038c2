"""Pools. Each sees its input as windows, whose own axes come last, and reduces those."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._meta_registrations import pooling_output_shape
from torch.nn import functional

from ..ir.value import Shape, Size, is_known, plain, spelling
from .indexing import look_up
from .layout import windows
from .reductions import extreme_values
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()
_NOWHERE = 2**31 - 1


class _Windows:
    def __init__(
        self,
        x: Tensor,
        rank: int,
        size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        ceil_mode: bool,
    ) -> None:
        def listed(given: Any) -> list[int]:
            numbers = [*given] if isinstance(given, Sequence) else [given]
            return numbers * (rank // len(numbers))

        self.size, self.stride, self.padding, self.dilation = map(
            listed, (size, stride or size, padding, dilation)
        )
        self.image = x.shape[-rank:]
        along = [*zip(self.image, self.size, self.padding, self.stride, self.dilation, strict=True)]
        self.counts = [pooling_output_shape(*each, ceil_mode) for each in along]
        # The last window may reach past the padding.
        self.beyond = [
            torch.sym_max((count - 1) * step + apart * (own - 1) + 1 - length - 2 * pad, 0)
            if ceil_mode
            else 0
            for count, (length, own, pad, step, apart) in zip(self.counts, along, strict=True)
        ]

    def of(self, x: Tensor, padding: Any, beyond: Any = None) -> Tensor:
        """With these values around it."""
        x = functional.pad(
            x, [it for pad in self.padding[::-1] for it in (pad, pad)], value=padding
        )
        x = functional.pad(
            x,
            [it for more in self.beyond[::-1] for it in (0, more)],
            value=padding if beyond is None else beyond,
        )
        return windows(x, self.counts, self.size, self.stride, self.dilation)


def _numbered(shape: Shape) -> Tensor:
    return torch.arange(math.prod(shape), dtype=torch.int32).view(shape)


def _greatest(seen: Tensor, places: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """With its first place, or that of the last NaN. Padding has the place -1."""
    axes = [*range(-rank, 0)]
    best = seen.amax(axes, True)
    first = torch.where((seen == best) & (places >= 0), places, _NOWHERE).amin(axes)
    if seen.is_floating_point():
        first = torch.where(
            best.squeeze(axes).isnan(), torch.where(seen.isnan(), places, -1).amax(axes), first
        )
    return best.squeeze(axes), first.long()


def _max_pool(rank: int) -> Callable[..., tuple[Tensor, Tensor]]:
    def rule(
        x: Tensor,
        size: Any,
        stride: Any = (),
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
    ) -> tuple[Tensor, Tensor]:
        own = _Windows(x, rank, size, stride, padding, dilation, ceil_mode)
        return _greatest(
            own.of(x, extreme_values(x.dtype)[0]), own.of(_numbered(own.image), -1), rank
        )

    return rule


def _average_pool(rank: int) -> Callable[..., Tensor]:
    def rule(
        x: Tensor,
        size: Any,
        stride: Any = (),
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor: Any = None,
    ) -> Tensor:
        own, axes = _Windows(x, rank, size, stride, padding, 1, ceil_mode), [*range(-rank, 0)]
        total = own.of(x, 0).to(wide(x.dtype)).sum(axes)
        is_whole = (count_include_pad or not any(own.padding)) and all(
            spelling(it) == 0 for it in own.beyond
        )
        if divisor is None:
            ones = torch.ones(own.image, dtype=torch.int32)
            divisor = (
                math.prod(own.size)
                if is_whole
                else own.of(ones, int(count_include_pad), 0).sum(axes, dtype=torch.int32)
            )
        return torch.div(
            total, divisor, rounding_mode=None if x.is_floating_point() else "trunc"
        ).to(x.dtype)

    return rule


def _adaptive_windows(x: Tensor, counts: Shape) -> tuple[Tensor, Tensor]:
    """They overlap and differ in size, so the second result tells which elements count."""
    rank, indices, is_own = len(counts), [], torch.ones((), dtype=torch.bool)
    sizes = x.shape[-rank:]
    if all(is_known(size % count == 0) for size, count in zip(sizes, counts, strict=True)):
        split = x.reshape(
            *x.shape[:-rank],
            *(
                it
                for size, count in zip(sizes, counts, strict=True)
                for it in (count, size // count)
            ),
        )
        return split.movedim([*range(1 - 2 * rank, 0, 2)], [*range(-rank, 0)]), is_own
    for axis, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        width: Size = size // count + 2
        if isinstance(plain(width), int):
            width = max(((i + 1) * size - 1) // count - i * size // count for i in range(count)) + 1
        window = torch.arange(count).view(count, *[1] * (2 * rank - 1 - axis))
        places = window * size // count + torch.arange(width).view(width, *[1] * (rank - 1 - axis))
        last = ((window + 1) * size - 1) // count
        # A short window repeats its last element.
        indices.append(places.minimum(last))
        is_own = is_own & (places <= last)
    return look_up(x, [*[None] * (x.dim() - rank), *indices]), is_own


@RULES.rewrite(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def adaptive_max_pool(x: Tensor, counts: Shape) -> tuple[Tensor, Tensor]:
    places = _adaptive_windows(_numbered(x.shape[-len(counts) :]), counts)[0]
    return _greatest(_adaptive_windows(x, counts)[0], places, len(counts))


@RULES.rewrite(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def adaptive_average_pool(x: Tensor, counts: Shape) -> Tensor:
    (seen, is_own), axes = _adaptive_windows(x, counts), [*range(-len(counts), 0)]
    if not is_own.dim():
        return seen.mean(axes)
    return (torch.where(is_own, seen, 0).to(wide(x.dtype)).sum(axes) / is_own.sum(axes)).to(x.dtype)


for _rank in (2, 3):
    RULES.rewrite(getattr(aten, f"max_pool{_rank}d_with_indices").default)(_max_pool(_rank))
    RULES.rewrite(getattr(aten, f"avg_pool{_rank}d").default)(_average_pool(_rank))
RULES.rewrite(aten.max_pool1d.default)(lambda *operands: _max_pool(1)(*operands)[0])
