"""Fourier transforms: an FFT where the length is a power of two, and else a matrix product."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..ir import emit
from ..ir.value import Size
from ..unsupported import UnsupportedError
from .complex_numbers import Parts, joined, parts
from .table import Rules

aten = torch.ops.aten
RULES = Rules()
# The matrices have the square of this.
_LONGEST = 4096


def _transformed(real: Tensor, imaginary: Tensor | None, forward: bool) -> Parts:
    """Along the last axis."""
    length = int(real.shape[-1])
    if length & (length - 1) == 0 and real.dtype == torch.float32:
        shape = math.prod(real.shape[:-1]), 1, length
        both = real, torch.zeros_like(real) if imaginary is None else imaginary
        operands, inverse = [each.reshape(shape) for each in both], str(not forward).lower()
        first, second = emit.operation(
            "fft2d", operands, f"inverse = {inverse}", [(shape, real.dtype)] * 2
        )
        return first.reshape(real.shape), second.reshape(real.shape)
    if length > _LONGEST:
        raise UnsupportedError(f"its length is over {_LONGEST}, and is no power of two in f32")
    with _disable_current_modes():
        steps = torch.arange(length)
        angles = (steps[:, None] * steps % length).double() * (
            (-2 if forward else 2) * math.pi / length
        )
        cosines, sines = angles.cos().to(real.dtype), angles.sin().to(real.dtype)
    if imaginary is None:
        return real @ cosines, real @ sines
    return real @ cosines - imaginary @ sines, real @ sines + imaginary @ cosines


def _along(real: Tensor, imaginary: Tensor | None, dims: Sequence[int], forward: bool) -> Parts:
    for dim in reversed(dims):
        last = None if imaginary is None else imaginary.movedim(dim, -1)
        real, imaginary = (
            it.movedim(-1, dim) for it in _transformed(real.movedim(dim, -1), last, forward)
        )
    return real, torch.zeros_like(real) if imaginary is None else imaginary


def _normalized(x: Tensor, sizes: Sequence[Size], normalization: int) -> Tensor:
    """It is none, by the root of the length, or by the length."""
    return x * int(math.prod(sizes)) ** (-normalization / 2) if normalization else x


@RULES.on_complex(aten._fft_c2c.default)
def of_complex(z: Tensor, dims: Sequence[int], normalization: int, forward: bool) -> Tensor:
    sizes = [z.shape[dim] for dim in dims]
    return joined(
        *(_normalized(it, sizes, normalization) for it in _along(*parts(z), dims, forward))
    )


@RULES.rewrite(aten._fft_r2c.default)
def of_real(x: Tensor, dims: Sequence[int], normalization: int, onesided: bool) -> Tensor:
    real, imaginary = _along(x, None, dims[-1:], True)
    if onesided:
        real, imaginary = (
            it.narrow(dims[-1], 0, x.shape[dims[-1]] // 2 + 1) for it in (real, imaginary)
        )
    sizes = [x.shape[dim] for dim in dims]
    return joined(
        *(_normalized(it, sizes, normalization) for it in _along(real, imaginary, dims[:-1], True))
    )


@RULES.on_complex(aten._fft_c2r.default)
def to_real(z: Tensor, dims: Sequence[int], normalization: int, length: Size) -> Tensor:
    """The other half of the spectrum is the mirror image of this one."""
    last, length = dims[-1], int(length)
    halves = _along(*parts(z.narrow(last, 0, length // 2 + 1)), dims[:-1], False)
    real, imaginary = (
        torch.cat([it, it.narrow(last, 1, (length - 1) // 2).flip(last) * sign], last)
        for it, sign in zip(halves, (1, -1), strict=True)
    )
    result = _along(real, imaginary, [last], False)[0]
    return _normalized(result, [result.shape[dim] for dim in dims], normalization)
