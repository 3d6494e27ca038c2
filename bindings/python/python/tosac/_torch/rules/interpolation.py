"""`interpolate`. With fixed sizes, the pixels to read and their weights are constant tables."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor
from torch._decomp.decompositions import upsample_compute_output_size
from torch.utils._python_dispatch import _disable_current_modes

from ..ir import emit
from ..ir.value import Shape, Size, is_known, plain
from ..unsupported import UnsupportedError
from .elementwise import fused_multiply_add
from .indexing import look_up
from .layout import along
from .table import Rules, wide
from .types import as_tensor, constant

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


def _are_fixed(*sizes: Size) -> bool:
    return all(isinstance(plain(size), int) for size in sizes)


def _step(size: Size, count: Size, scale: float | None, dtype: torch.dtype) -> Tensor:
    """From one result to the next, in pixels."""
    return as_tensor(dtype, 1 / scale) if scale and scale > 0 else as_tensor(dtype, size) / count


def _nearest(operation: Any, is_exact: bool) -> Callable[..., Tensor]:
    def rule(originals: Sequence[Any], x: Tensor, counts: Shape, *given: Any) -> Tensor:
        scales = [*given, None, None, None]
        for axis, (size, count, scale) in enumerate(
            zip(x.shape[2:], counts, scales, strict=False), 2
        ):
            times = next((it for it in (1, 2, 4, 8, 16) if is_known(count == size * it)), None)
            if times and scale in (None, times):
                x = (
                    x.unsqueeze(axis + 1)
                    .expand(*x.shape[: axis + 1], times, *x.shape[axis + 1 :])
                    .flatten(axis, axis + 1)
                )
                continue
            if _are_fixed(*x.shape[2:], *counts) or (scale and count in (size, 2 * size)):
                with _disable_current_modes():
                    resize = lambda probe: operation(probe, [*map(int, counts)], *given)  # noqa: E731
                    table = _nearest_pixels(resize, originals[0], axis)
                places = constant(table, torch.int64)
            else:
                centres = torch.arange(count).float() + is_exact / 2
                places = (
                    (centres * _step(size, count, scale, torch.float32)).long().clamp(max=size - 1)
                )
            x = look_up(x, [*[None] * axis, places])
        return x

    return rule


def _nearest_pixels(resize: Callable[[Tensor], Tensor], like: Tensor, axis: int) -> list[int]:
    """Asks eager, by resizing an image of pixel numbers.

    Some of its kernels ignore the scale of an axis whose size stays or doubles. Which one runs
    depends on the device, the sizes and the layout.
    """
    shape = 1, int(min(like.shape[1], _MANY_CHANNELS)), *map(int, like.shape[2:])
    layout = torch.channels_last if like.dim() == 4 else torch.channels_last_3d
    if like.dim() == 3 or not like.is_contiguous(memory_format=layout):
        layout = torch.contiguous_format
    probe = torch.empty(shape, dtype=torch.float64, device=like.device, memory_format=layout)
    probe.movedim(axis, -1).copy_(torch.arange(shape[axis], device=like.device))
    resized = resize(probe if like.dtype == torch.float64 else probe.float())
    pixels: list[int] = resized.movedim(axis, -1)[(0,) * (like.dim() - 1)].long().tolist()
    return pixels


for _rank in (1, 2, 3):
    for _name in (f"upsample_nearest{_rank}d", f"_upsample_nearest_exact{_rank}d"):
        _operation = getattr(aten, _name).default
        RULES.imitate(_operation)(_nearest(_operation, "exact" in _name))


@dataclass(frozen=True)
class _Taps:
    """Of one axis. Each has a row for each tap, and a column for each result."""

    places: Sequence[Tensor]
    weights: Sequence[Tensor]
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
    return _around(torch.tensor(exact, dtype=dtype, device="cpu"), size, cubic)


def _dynamic_taps(
    size: Size,
    count: Size,
    scale: float | None,
    align_corners: bool,
    cubic: bool,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    """The same, worked out by the program."""
    results = torch.arange(count).to(dtype)
    if align_corners:
        return _around(
            results * _step(size - 1, torch.sym_max(count - 1, 1), None, dtype), size, cubic
        )
    return _around(
        fused_multiply_add(results + 0.5, _step(size, count, scale, dtype), -0.5), size, cubic
    )


def _around(source: Tensor, size: Size, cubic: bool) -> tuple[Tensor, Tensor]:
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
    return _Taps(places.unbind(), rounded.unbind(), bits)


def _weighted(cubic: bool) -> Callable[..., Tensor]:
    def rule(
        originals: Sequence[Any], x: Tensor, sizes: Sequence[int], align: bool, *scales: Any
    ) -> Tensor:
        is_cpu, is_bytes = originals[0].is_cpu, x.dtype == torch.uint8
        if not x.is_floating_point() and not (is_bytes and is_cpu and x.dim() == 4):
            raise UnsupportedError(f"it interpolates between pixels of {x.dtype}")
        if not is_cpu and list(x.shape[2:]) == list(sizes):
            return x

        def taps(size: Size, count: Size, scale: float | None) -> _Taps:
            if is_cpu and (is_bytes or not cubic) and size == count:
                # The scale is ignored. The second tap makes an infinity NaN, as in eager.
                return _Taps([torch.arange(size)] * 2, [torch.ones(size), torch.zeros(size)])
            dtype = torch.float64 if is_bytes else wide(x.dtype)
            if not is_bytes and not _are_fixed(size, count):
                return _Taps(
                    *(it.unbind() for it in _dynamic_taps(size, count, scale, align, cubic, dtype))
                )
            with _disable_current_modes():
                places, weights = _taps(int(size), int(count), scale, align, cubic, dtype)
                return (
                    _in_fixed_point(places, weights)
                    if is_bytes
                    else _Taps(places.unbind(), weights.unbind())
                )

        axes = list(map(taps, x.shape[2:], sizes, [*scales, None, None, None]))
        return _mix(x, axes, []).to(x.dtype)

    return rule


def _mix(x: Tensor, axes: Sequence[_Taps], chosen: list[Tensor]) -> Tensor:
    """Sums over the taps of the axes whose places are not yet `chosen`, the last axis first."""
    dtype = wide(x.dtype)
    if len(chosen) == len(axes):
        return look_up(x, [None, None, *chosen]).to(dtype)
    axis, taps = 2 + len(chosen), axes[len(chosen)]
    first, *others = (
        _mix(x, axes, [*chosen, along(places, axis, x.dim())])
        * along(weights, axis, x.dim()).to(dtype)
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


def _antialiased(operation: Any) -> Callable[..., Tensor]:
    """Asks eager for the weights, by resizing a line for each pixel. A NaN shows who reads it."""

    def taps(
        like: Tensor, axis: int, count: int, align: bool, scale: float | None
    ) -> tuple[Tensor, ...]:
        size = int(like.shape[axis])
        ones = torch.eye(size, dtype=wide(like.dtype), device=like.device)
        probe = torch.stack([ones, ones.masked_fill(ones == 1, math.nan)])[..., None].expand(
            -1, -1, -1, 2
        )
        weights, reads = operation(probe.contiguous(), [count, 2], align, scale, None)[
            ..., 0
        ].mT.cpu()
        reads = reads.isnan()
        places = reads.int().argmax(1, True) + torch.arange(int(reads.sum(1).max()))
        is_read = reads.gather(1, places.clamp(max=size - 1)) & (places < size)
        return places.clamp(max=size - 1), weights.gather(1, places.clamp(max=size - 1)), is_read

    def rule(
        originals: Sequence[Any], x: Tensor, counts: Shape, align: bool, *scales: Any
    ) -> Tensor:
        if not x.is_floating_point():
            raise UnsupportedError(f"it interpolates between pixels of {x.dtype}")
        result = x.to(wide(x.dtype))
        for axis in (3, 2):
            with _disable_current_modes():
                places, weights, is_read = taps(
                    originals[0],
                    axis,
                    int(counts[axis - 2]),
                    align,
                    [*scales, None, None][axis - 2],
                )
            seen = look_up(result.movedim(axis, -1), [None, None, None, emit.constant(places)])
            result = torch.where(is_read, seen * weights, 0).sum(-1).movedim(-1, axis)
        return result.to(x.dtype)

    return rule


for _operation in (aten._upsample_bilinear2d_aa.default, aten._upsample_bicubic2d_aa.default):
    RULES.imitate(_operation)(_antialiased(_operation))
OPERATIONS = [*RULES.imitations]


def with_output_size(whole: Callable[..., Any]) -> Callable[..., Any]:
    """The C++ of an overload `vec`, which cannot take symbolic sizes."""

    def expand(x: Tensor, sizes: Shape | None, *rest: Any) -> Any:
        *align_corners, scales = rest
        sizes = upsample_compute_output_size(x.shape, sizes, scales)
        return whole(x, sizes, *align_corners, *(scales or ()))

    return expand


def _by_scales(rule: Callable[..., Any]) -> Callable[..., Any]:
    return lambda originals, *given: with_output_size(functools.partial(rule, originals))(*given)


for _operation in OPERATIONS:
    RULES.imitate(_operation.overloadpacket.vec)(_by_scales(RULES.imitations[_operation]))
