"""`interpolate`. The pixels that each result reads, and their weights, are constant tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from .recording import constant
from .rules import Rules, wide
from .unsupported import UnsupportedError

aten = torch.ops.aten
RULES = Rules()
# No kernel of PyTorch's is chosen by whether there are more.
_MANY_CHANNELS = 4


def linear_weights(fraction: Tensor) -> list[Tensor]:
    return [1 - fraction, fraction]


def cubic_weights(fraction: Tensor) -> list[Tensor]:
    """Keys' cubic convolution, for the two pixels on each side."""
    a = -0.75

    def near(distance: Tensor) -> Tensor:
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1

    def far(distance: Tensor) -> Tensor:
        return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a

    rest: Tensor = 1 - fraction
    return [far(fraction + 1), near(fraction), near(rest), far(rest + 1)]


def _along(axis: int, x: Tensor, table: Sequence[float], dtype: torch.dtype) -> Tensor:
    """A constant that broadcasts along the other axes of `x`."""
    return constant(table, dtype).view(-1, *[1] * (x.dim() - 1 - axis))


def _nearest(operation: Any) -> Callable[..., Tensor]:
    def rule(originals: Sequence[Any], x: Tensor, sizes: Sequence[int], *scales: Any) -> Tensor:
        with _disable_current_modes():
            tables = [
                _nearest_pixels(lambda probe: operation(probe, sizes, *scales), originals[0], axis)
                for axis in range(2, x.dim())
            ]
        places = [_along(axis, x, table, torch.int64) for axis, table in enumerate(tables, 2)]
        return aten.index(x, [None, None, *places])

    return rule


def _nearest_pixels(resize: Callable[[Tensor], Tensor], like: Tensor, axis: int) -> list[int]:
    """Asks eager, by resizing an image of pixel numbers.

    Some of its kernels ignore the scale of an axis whose size stays or doubles. Which one runs
    depends on the device, the sizes and the layout.
    """
    shape = 1, min(like.shape[1], _MANY_CHANNELS), *like.shape[2:]
    layout = torch.channels_last if like.dim() == 4 else torch.channels_last_3d
    if like.dim() == 3 or not like.is_contiguous(memory_format=layout):
        layout = torch.contiguous_format
    probe = torch.empty(shape, dtype=torch.float64, device=like.device, memory_format=layout)
    probe.movedim(axis, -1).copy_(torch.arange(like.shape[axis], device=like.device))
    resized = resize(probe if like.dtype == torch.float64 else probe.float())
    pixels: list[int] = resized.movedim(axis, -1)[(0,) * (like.dim() - 1)].long().tolist()
    return pixels


for _rank in (1, 2, 3):
    for _name in (f"upsample_nearest{_rank}d", f"_upsample_nearest_exact{_rank}d"):
        _operation = getattr(aten, _name).default
        RULES.imitate(_operation)(_nearest(_operation))


@dataclass(frozen=True)
class _Taps:
    """Of one axis. Each has a row for each tap, and a column for each result."""

    places: list[list[int]]
    weights: list[list[float]]
    # Of integer weights, how many bits are a fraction.
    fraction_bits: int = 0


def _taps(
    size: int, count: int, scale: float | None, align_corners: bool, cubic: bool, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The places and weights that resize an axis of `size` pixels to `count`."""
    if align_corners:
        step, centre = (size - 1) / (count - 1) if count > 1 else 0, Fraction(0)
    else:
        step, centre = 1 / scale if scale and scale > 0 else size / count, Fraction(1, 2)
    # Eager rounds the step, and then once more, after a fused multiply-add.
    rounded = Fraction(torch.tensor(step, dtype=dtype, device="cpu").item())
    exact = [float((result + centre) * rounded - centre) for result in range(count)]
    source = torch.tensor(exact, dtype=dtype, device="cpu")
    source = source if cubic else source.clamp(min=0)
    before = source.float().floor().long().clamp(max=size - 1)
    weights = (cubic_weights if cubic else linear_weights)((source - before).clamp(0, 1))
    places = [before + offset for offset in ((-1, 0, 1, 2) if cubic else (0, 1))]
    return torch.stack(places).clamp(0, size - 1), torch.stack(weights)


def _in_fixed_point(places: Tensor, weights: Tensor) -> _Taps:
    """For uint8, eager adds up the weights of one pixel, and makes them as large as int16 holds."""
    is_first = torch.ones_like(places, dtype=torch.bool)
    is_first[1:] = places[1:] != places[:-1]
    weights = ((places[:, None] == places) * weights).sum(1) * is_first
    largest = weights.max().item()
    bits = next((bits for bits in range(22) if largest * 2 ** (bits + 1) + 0.5 >= 2**15), 22)
    rounded = (weights * 2**bits + weights.sign() / 2).long()
    return _Taps(places.tolist(), rounded.tolist(), bits)


def _weighted(cubic: bool) -> Callable[..., Tensor]:
    def rule(
        originals: Sequence[Any], x: Tensor, sizes: Sequence[int], align: bool, *scales: Any
    ) -> Tensor:
        is_cpu, is_bytes = originals[0].is_cpu, x.dtype == torch.uint8
        if not x.is_floating_point() and not (is_bytes and is_cpu and x.dim() == 4):
            raise UnsupportedError(f"it interpolates between pixels of {x.dtype}")
        if not is_cpu and list(x.shape[2:]) == list(sizes):
            return x.clone()

        def taps(size: int, count: int, scale: float | None) -> _Taps:
            if is_cpu and size == count and (is_bytes or not cubic):
                # The scale is ignored. The second tap makes an infinity NaN, as in eager.
                return _Taps([[*range(size)]] * 2, [[1] * size, [0] * size])
            dtype = torch.float64 if is_bytes else wide(x.dtype)
            places, weights = _taps(size, count, scale, align, cubic, dtype)
            if is_bytes:
                return _in_fixed_point(places, weights)
            return _Taps(places.tolist(), weights.tolist())

        with _disable_current_modes():
            axes = list(map(taps, x.shape[2:], sizes, [*scales, None, None, None]))
        return _mix(x, axes, []).to(x.dtype)

    return rule


def _mix(x: Tensor, axes: Sequence[_Taps], chosen: list[Tensor]) -> Tensor:
    """Sums over the taps of the axes whose places are not yet `chosen`, the last axis first."""
    dtype = wide(x.dtype)
    if len(chosen) == len(axes):
        pixels: Tensor = aten.index(x, [None, None, *chosen])
        return pixels.to(dtype)
    axis, taps = 2 + len(chosen), axes[len(chosen)]
    first, *others = (
        _mix(x, axes, [*chosen, _along(axis, x, places, torch.int64)])
        * _along(axis, x, weights, dtype)
        for places, weights in zip(taps.places, taps.weights, strict=True)
    )
    total = sum(others, first)
    if not taps.fraction_bits:
        return total
    return ((total + 2 ** (taps.fraction_bits - 1)) >> taps.fraction_bits).clamp(0, 255)


RULES.imitate(
    aten.upsample_linear1d.default,
    aten.upsample_bilinear2d.default,
    aten.upsample_trilinear3d.default,
)(_weighted(cubic=False))
RULES.imitate(aten.upsample_bicubic2d.default)(_weighted(cubic=True))
