"""`torch.special`. A smooth part of each function is a Chebyshev series, fitted to eager's f64."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from .elementwise import fused_multiply_add, real_type
from .table import Rules, wide

aten, special = torch.ops.aten, torch.special
RULES = Rules()
Function = Callable[[Tensor], Tensor]
_MOST_TERMS = 96
# Maps x >= 0 to x / (x + this), which spreads the bend of a scaled function over most of 0 to 1.
_KNEE = 4.0
# From here on, the asymptotic series of the gamma function's logarithm is exact in f64.
_LARGE = 16
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)


@functools.cache
def _coefficients(function: Function, low: float, high: float, dtype: torch.dtype) -> list[float]:
    def values(t: Any) -> Any:
        return function(torch.from_numpy(low + (t + 1) / 2 * (high - low))).numpy()

    with _disable_current_modes():
        terms = np.polynomial.chebyshev.chebinterpolate(values, _MOST_TERMS)
    # Below this, the terms of f64 are the noise of the values.
    least = abs(terms[0]) * max(torch.finfo(dtype).eps / 8, 1e-14)
    return [*map(float, np.polynomial.chebyshev.chebtrim(terms, least))]


def _series(function: Function, x: Tensor, low: float, high: float) -> Tensor:
    """By Clenshaw's recurrence."""
    t = (x - low) * (2 / (high - low)) - 1
    first, *rest = _coefficients(function, low, high, x.dtype)
    twice, later, sum_ = t * 2, torch.zeros((), dtype=x.dtype), torch.zeros((), dtype=x.dtype)
    for term in reversed(rest):
        sum_, later = fused_multiply_add(twice, sum_, term - later), sum_
    return fused_multiply_add(t, sum_, first - later)


def _on_half_line(function: Function) -> Function:
    """For one that has a limit at infinity."""

    def of_ratio(ratio: Tensor) -> Tensor:
        return function(_KNEE * ratio / (1 - ratio))

    return lambda x: _series(of_ratio, 1 - _KNEE / (x + _KNEE), 0, 1)


def _rule(*operations: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES.rewrite(*operations)(lambda x: function(x.to(wide(real_type(x)))).to(real_type(x)))
        return function

    return register


_scaled_erfcx = _on_half_line(lambda x: special.erfcx(x) * (x + 0.5))
_scaled_i0e = _on_half_line(lambda x: special.i0e(x) * (x + 1).sqrt())
_scaled_i1e = _on_half_line(lambda x: special.i1e(x) * (x + 1).sqrt() * (1 + 1 / x))


def _exp_of_square(x: Tensor, sign: int) -> Tensor:
    """The square's rounding error would show in so steep a function."""
    x = x.clamp(-30, 30)
    square = x * x
    return (square * sign).exp() * (1 + fused_multiply_add(x, x, -square) * sign)


def _tail(x: Tensor) -> Tensor:
    return _scaled_erfcx(x.abs()) / (x.abs() + 0.5)


@_rule(aten.erfc.default)
def erfc(x: Tensor) -> Tensor:
    tail = _tail(x) * _exp_of_square(x, -1)
    return torch.where(x < 0, 2 - tail, tail)


@_rule(aten.special_erfcx.default)
def erfcx(x: Tensor) -> Tensor:
    return torch.where(x < 0, 2 * _exp_of_square(x, 1) - _tail(x), _tail(x))


def _erfinv_ratio(v: Tensor) -> Tensor:
    """erfinv(x) / x, over its growth, where v = log(3 - log(1 - x^2))."""
    w = v.exp() - 3
    x = (-(-w).expm1()).sqrt()
    value = torch.where(
        x < 0.5, special.erfinv(x), -special.ndtri((-w).exp() / (1 + x) / 2) / math.sqrt(2)
    )
    return value / x / (w + 3).sqrt()


def _inverse_error(x: Tensor, complement: Tensor) -> Tensor:
    """`complement` is 1 - x^2."""
    grown, most = 3 - complement.log(), 3 - math.log(torch.finfo(x.dtype).tiny)
    # A subnormal is a little past the end of the series.
    ratio = _series(
        _erfinv_ratio, grown.log(), math.log(3), math.log(most + 20 * (x.dtype == torch.float32))
    )
    return torch.where(complement == 0, x * math.inf, x * ratio * grown.sqrt())


_rule(aten.erfinv.default)(lambda x: _inverse_error(x, (1 - x) * (1 + x)))
_rule(aten.special_ndtri.default)(
    lambda p: _inverse_error(2 * p - 1, 4 * p * (1 - p)) * math.sqrt(2)
)


@_rule(aten.special_i0e.default)
def i0e(x: Tensor) -> Tensor:
    return _scaled_i0e(x.abs()) * (x.abs() + 1).rsqrt()


@_rule(aten.special_i1e.default)
def i1e(x: Tensor) -> Tensor:
    share = torch.where(x.isinf(), x.sign(), x / (x.abs() + 1))
    return _scaled_i1e(x.abs()) * (x.abs() + 1).rsqrt() * share


_rule(aten.i0.default, aten.special_modified_bessel_i0.default)(lambda x: x.abs().exp() * i0e(x))
_rule(aten.special_i1.default, aten.special_modified_bessel_i1.default)(
    lambda x: x.abs().exp() * i1e(x)
)


def _log_gamma_between_roots(v: Tensor) -> Tensor:
    x = v.exp()
    return special.gammaln(x) / ((x - 1) * (x - 2))


def _in_powers(x: Tensor, terms: list[float]) -> Tensor:
    return functools.reduce(
        lambda total, term: total * x + term, reversed(terms), torch.zeros_like(x)
    )


@_rule(aten.lgamma.default)
def log_gamma(x: Tensor) -> Tensor:
    """Below a half it is reflected."""
    y = torch.where(x < 0.5, 1 - x, x)
    near = (
        (y - 1)
        * (y - 2)
        * _series(_log_gamma_between_roots, y.log(), math.log(0.5), math.log(_LARGE))
    )
    terms = [each / (2 * n * (2 * n - 1)) for n, each in enumerate(_BERNOULLI, 1)]
    far = (y - 0.5) * y.log() - y + math.log(2 * math.pi) / 2 + _in_powers(1 / (y * y), terms) / y
    own = torch.where(y < _LARGE, near, far)
    reflected = math.log(math.pi) - ((x - x.round()) * math.pi).sin().abs().log() - own
    return torch.where(x.isinf(), math.inf, torch.where(x < 0.5, reflected, own))


def _digamma_near(v: Tensor) -> Tensor:
    """Without its pole at 0."""
    return special.digamma(v.exp() + 1) + 1


@_rule(aten.digamma.default)
def digamma(x: Tensor) -> Tensor:
    y = torch.where(x < 0.5, 1 - x, x)
    near = _series(_digamma_near, y.log(), math.log(0.5), math.log(_LARGE)) - 1 - 1 / y
    terms = [0, *(each / (2 * n) for n, each in enumerate(_BERNOULLI, 1))]
    own = torch.where(y < _LARGE, near, y.log() - 0.5 / y - _in_powers(1 / (y * y), terms))
    fraction = x - x.round()
    reflected = torch.where(fraction == 0, math.nan, own - math.pi / (fraction * math.pi).tan())
    return torch.where(x == 0, -1 / x, torch.where(x < 0.5, reflected, own))


@RULES.rewrite(aten.polygamma.default)
def polygamma(order: int, x: Tensor) -> Any:
    return NotImplemented if order else x.digamma()
