"""Elementwise operations. A primitive's operands are all tensors, and of one wide type."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from .rules import Rules, wide
from .unsupported import UnsupportedError

aten = torch.ops.aten
RULES = Rules(
    torch.ops.prims.convert_element_type.default,
    aten.where.self,
    aten.div.Tensor_mode,
    aten.logical_not.default,
)

_BINARY_FORMS = ("Tensor", "Scalar", "Tensor_Scalar", "Scalar_Tensor")
_ARITHMETIC = "mul neg abs relu bitwise_and bitwise_or bitwise_xor"
_SHIFTS = "bitwise_left_shift bitwise_right_shift"
_COMPARISONS = "eq ne lt le gt ge"
_ROUNDINGS = "floor ceil round trunc"
_REAL_FUNCTIONS = """
    div reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 erf sigmoid
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
"""


def common_type(*operands: Any) -> torch.dtype:
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
    return elementwise_dtypes(*operands, type_promotion_kind=kind)[1]


def _as(dtype: torch.dtype, operand: Any) -> Tensor:
    if isinstance(operand, Tensor):
        return operand.to(dtype)
    if dtype.is_floating_point and torch.finfo(dtype).max < abs(operand) < math.inf:
        return torch.full((), operand, dtype=torch.float64, device="cpu").to(dtype)
    return torch.full((), operand, dtype=dtype, device="cpu")


def _are_all(dtype: torch.dtype, operands: tuple[Any, ...]) -> bool:
    return all(isinstance(each, Tensor) and each.dtype == dtype for each in operands)


def _plain(primitive: Any, family: str) -> Callable[..., Any]:
    """The rule that makes type promotion explicit."""
    is_bitwise = family == _ARITHMETIC and primitive.name().startswith("aten::bitwise")

    def rule(*operands: Any) -> Any:
        common = common_type(*operands)
        if not common.is_floating_point and family == _ROUNDINGS:
            return operands[0].clone()
        if not common.is_floating_point and family == _REAL_FUNCTIONS:
            common = torch.get_default_dtype()
        working = common if is_bitwise and common == torch.bool else wide(common)
        if _are_all(working, operands):
            return NotImplemented
        # Arithmetic keeps a scalar's precision, but a comparison rounds it first.
        if family == _COMPARISONS:
            return primitive(*(_as(common, each).to(working) for each in operands))
        return primitive(*(_as(working, each) for each in operands)).to(common)

    return rule


def _keep(name: str, family: str) -> None:
    packet = getattr(aten, name)
    forms = [form for form in _BINARY_FORMS if form in packet.overloads()]
    primitive, *others = (
        getattr(packet, each) for each in (forms if "Tensor" in forms else ["default"])
    )
    RULES.primitives.add(primitive)
    RULES.rewrite(primitive, *others)(_plain(primitive, family))


for _family in (_ARITHMETIC, _SHIFTS, _COMPARISONS, _ROUNDINGS, _REAL_FUNCTIONS):
    for _name in _family.split():
        _keep(_name, _family)

RULES.rewrite(aten.__lshift__.Tensor, aten.__lshift__.Scalar)(torch.bitwise_left_shift)
RULES.rewrite(aten.__rshift__.Tensor, aten.__rshift__.Scalar)(torch.bitwise_right_shift)


@RULES.rewrite(aten.eq.Tensor)
def equal(x: Tensor, y: Any) -> Any:
    """torch-mlir takes `x == x` for true, though x may be NaN."""
    if isinstance(y, Tensor) and x.shape == y.shape:
        return (x != y).logical_not()
    return _plain(aten.eq.Tensor, _COMPARISONS)(x, y)


def _scaled(primitive: Any) -> Callable[..., Any]:
    def rule(x: Any, y: Any, alpha: Any = 1) -> Any:
        if alpha == 1:
            return _plain(primitive, _ARITHMETIC)(x, y)
        common = common_type(x, y)
        return primitive(_as(wide(common), x), _as(wide(common), y) * alpha).to(common)

    return rule


for _packet in (aten.add, aten.sub):
    RULES.primitives.add(_packet.Tensor)
    RULES.rewrite(_packet.Tensor, _packet.Scalar)(_scaled(_packet.Tensor))


@RULES.rewrite(aten.where.self)
def where(condition: Tensor, x: Tensor, y: Tensor) -> Any:
    common = common_type(x, y)
    if condition.dtype == torch.bool and _are_all(common, (x, y)):
        return NotImplemented
    return torch.where(condition.bool(), x.to(common), y.to(common))


@RULES.rewrite(aten.logical_not.default)
def logical_not(x: Tensor) -> Any:
    return NotImplemented if x.dtype == torch.bool else x == 0


@RULES.rewrite(aten.bitwise_not.default)
def bitwise_not(x: Tensor) -> Tensor:
    return x.logical_not() if x.dtype == torch.bool else x ^ -1


RULES.rewrite(aten.logical_and.default)(lambda x, y: x.bool() & y.bool())
RULES.rewrite(aten.logical_or.default)(lambda x, y: x.bool() | y.bool())
RULES.rewrite(aten.logical_xor.default)(lambda x, y: x.bool() ^ y.bool())
RULES.rewrite(aten.isnan.default)(lambda x: x != x)
RULES.rewrite(aten.sign.default)(lambda x: ((x > 0).int() - (x < 0).int()).to(x.dtype))
RULES.rewrite(aten.maximum.default)(lambda x, y: torch.where((x > y) | (x != x), x, y))
RULES.rewrite(aten.minimum.default)(lambda x, y: torch.where((x < y) | (x != x), x, y))
RULES.rewrite(aten.fmax.default)(lambda x, y: torch.where((x > y) | (y != y), x, y))
RULES.rewrite(aten.fmin.default)(lambda x, y: torch.where((x < y) | (y != y), x, y))
RULES.rewrite(aten.exp2.default)(lambda x: torch.pow(2.0, x))


@RULES.rewrite(aten.div.Tensor_mode, aten.div.Scalar_mode)
def divide(x: Any, y: Any, *, rounding_mode: str | None) -> Any:
    if rounding_mode is None:
        return aten.div.Tensor(x, y)
    common = common_type(x, y)
    if common.is_floating_point and rounding_mode == "trunc":
        return aten.div.Tensor(x, y).trunc()
    if rounding_mode == "trunc" and _are_all(wide(common), (x, y)):
        return NotImplemented
    x, y = _integers(x, y)
    quotient = torch.div(x, y, rounding_mode="trunc")
    if rounding_mode == "floor":
        quotient = quotient - ((quotient * y != x) & ((x < 0) != (y < 0))).to(x.dtype)
    return quotient.to(common)


def _integers(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    common = common_type(x, y)
    if common.is_floating_point:
        raise UnsupportedError("it has a remainder or a floor division of floats")
    return _as(common, x).to(wide(common)), _as(common, y).to(wide(common))


def _remainder(rounding_mode: str) -> Callable[..., Tensor]:
    def rule(x: Any, y: Any) -> Tensor:
        a, b = _integers(x, y)
        return (a - torch.div(a, b, rounding_mode=rounding_mode) * b).to(common_type(x, y))

    return rule


RULES.rewrite(aten.fmod.Tensor, aten.fmod.Scalar)(_remainder("trunc"))
RULES.rewrite(aten.remainder.Tensor, aten.remainder.Scalar)(_remainder("floor"))
RULES.rewrite(aten.floor_divide.default, aten.floor_divide.Scalar)(
    lambda x, y: divide(x, y, rounding_mode="floor")
)
RULES.primitives.add(aten.pow.Tensor_Tensor)


@RULES.rewrite(aten.pow.Tensor_Tensor, aten.pow.Tensor_Scalar, aten.pow.Scalar)
def power(base: Any, exponent: Any) -> Any:
    common = common_type(base, exponent)
    if not isinstance(exponent, Tensor) and exponent in (0, 1, 2, 3, 4, 0.5, -0.5):
        x = base.to(wide(common))
        if abs(exponent) == 0.5:
            return (x.sqrt() if exponent > 0 else x.rsqrt()).to(common)
        product = math.prod([x] * int(exponent - 1), start=x) if exponent else torch.ones_like(x)
        return product.to(common)
    if not common.is_floating_point:
        return _whole_power(base, exponent, wide(common)).to(common)
    return _plain(aten.pow.Tensor_Tensor, _REAL_FUNCTIONS)(base, exponent)


def _whole_power(base: Any, exponent: Any, dtype: torch.dtype) -> Tensor:
    """It wraps, and a fraction becomes 0."""
    if not isinstance(base, Tensor) and base == 2:
        count, last = exponent.to(dtype), 8 * dtype.itemsize - 1
        return ((count >= 0) & (count <= last)).to(dtype) << count.clamp(0, last)
    if isinstance(exponent, Tensor) or exponent < 0:
        raise UnsupportedError("it has a power of integers whose exponent is a tensor or negative")
    result: Tensor = base.to(dtype)
    for bit in f"{exponent:b}"[1:]:
        result = result * result * base.to(dtype) if bit == "1" else result * result
    return result
