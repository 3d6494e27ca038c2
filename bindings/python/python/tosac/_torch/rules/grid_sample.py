"""`grid_sample`. A pixel outside the image is never read, so no NaN of another can leak."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..ir.value import Size
from ..unsupported import UnsupportedError
from .elementwise import fused_multiply_add
from .indexing import look_up
from .interpolation import cubic_weights, linear_weights
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()
_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


@dataclass(frozen=True)
class _Tap:
    # Within the image, also where `is_inside` is false.
    place: Tensor
    is_inside: Tensor
    weight: Tensor | None


@dataclass(frozen=True)
class _Axis:
    size: Size
    padding: int
    align_corners: bool
    # The pixel to which padding takes a coordinate that is NaN.
    nan_place: Size
    # Whether eager finds a coordinate with a fused multiply-add.
    is_fused: bool

    def taps(self, normalized: Tensor, mode: int) -> list[_Tap]:
        source = self._in_pixels(normalized)
        if mode == _NEAREST:
            return [self._tap(self._padded(source).round(), None)]
        if mode == _LINEAR:
            source = self._padded(source)
        before = source.floor()
        if mode == _LINEAR:
            weights = enumerate(linear_weights(source - before))
            return [self._tap(before + offset, weight) for offset, weight in weights]
        weights = enumerate(cubic_weights(source - before), -1)
        return [self._tap(self._padded(before + offset), weight) for offset, weight in weights]

    def _in_pixels(self, normalized: Tensor) -> Tensor:
        """The last bit decides between two nearest pixels, and whether a NaN next door is read."""
        x = normalized + 1
        scale = x.new_full((), self.size - int(self.align_corners)) / 2
        if self.align_corners or not self.is_fused:
            return x * scale if self.align_corners else x * scale - 0.5
        return fused_multiply_add(x, scale, -0.5)

    def _padded(self, source: Tensor) -> Tensor:
        if self.padding == _ZEROS:
            return source
        if self.padding == _REFLECTION:
            low, period = (0, 2 * self.size - 2) if self.align_corners else (-0.5, 2 * self.size)
            distance = (source - low).abs()
            rest = distance - (distance / period).trunc() * period
            source = rest.minimum(period - rest) + low
        return torch.where(source.isnan(), self.nan_place, source.clamp(0, self.size - 1))

    def _tap(self, place: Tensor, weight: Tensor | None) -> _Tap:
        is_inside = (place >= 0) & (place.to(wide(place.dtype)) < self.size)
        return _Tap(torch.where(is_inside, place, 0).long(), is_inside, weight)


@RULES.imitate(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default)
def grid_sample(
    originals: Sequence[Any], x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool
) -> Tensor:
    if not x.is_floating_point() or x.dtype != grid.dtype or (mode == _CUBIC and x.dim() == 5):
        raise UnsupportedError("PyTorch refuses it")
    is_cpu, dtype = originals[0].is_cpu, wide(x.dtype)
    # Eager's kernels differ in their rounding, and on coordinates that are not finite.
    grid = grid if is_cpu else grid.to(dtype)
    skips_outside = mode == _LINEAR and not (is_cpu and x.dim() == 4)
    is_cpu_volume = is_cpu and x.dim() == 5
    is_fused = grid.dtype == dtype and not is_cpu_volume
    # The grid names the last axis first.
    coordinates = grid.unsqueeze(1).unbind(-1)[::-1]
    axes = [
        _Axis(size, padding, align_corners, (size - 1) * int(is_cpu_volume), is_fused).taps(
            each, mode
        )
        for size, each in zip(x.shape[2:], coordinates, strict=True)
    ]
    images, channels = (
        torch.arange(x.shape[axis]).view(-1, *[1] * (x.dim() - 1 - axis)) for axis in (0, 1)
    )

    def mix(chosen: list[_Tap]) -> Tensor:
        if len(chosen) == len(axes):
            pixels = look_up(x, [images, channels, *(tap.place for tap in chosen)]).to(dtype)
            is_inside = chosen[0].is_inside
            for tap in chosen[1:]:
                is_inside = is_inside & tap.is_inside
            return torch.where(is_inside, pixels, 0)
        terms = []
        for tap in axes[len(chosen)]:
            term = mix([*chosen, tap])
            term = term if tap.weight is None else term * tap.weight
            terms.append(torch.where(tap.is_inside, term, 0) if skips_outside else term)
        return sum(terms[1:], terms[0])

    return mix([]).to(x.dtype)


RULES.imitate(aten.grid_sampler.default)(grid_sample)
RULES.imitate(aten.cudnn_grid_sampler.default)(
    lambda originals, x, grid: grid_sample(originals, x, grid, _LINEAR, _ZEROS, True)
)
