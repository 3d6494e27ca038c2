"""Elementwise operations. A primitive's operands are all tensors, and of one wide type."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from .recording import constant, verbatim
from .rules import Rules, wide
from .unsupported import UnsupportedError

aten = torch.ops.aten
RULES = Rules(
    torch.ops.prims.convert_element_type.default,
    aten.where.self,
    aten.div.Tensor_mode,
    aten.logical_not.default,
    aten.bitwise_left_shift.Tensor,
    aten.bitwise_right_shift.Tensor,
)
# Those that can give integers.
DIVISIONS = (
    *(aten.div.Tensor_mode, aten.div.Scalar_mode),
    *(aten.floor_divide.default, aten.floor_divide.Scalar, aten.fmod.Tensor, aten.fmod.Scalar),
    *(aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor),
)

_BINARY_FORMS = ("Tensor", "Scalar", "Tensor_Scalar", "Scalar_Tensor")
_ARITHMETIC = "mul neg abs relu bitwise_and bitwise_or bitwise_xor"
_COMPARISONS = "eq ne lt le gt ge"
_ROUNDINGS = "floor ceil round"
_REAL_FUNCTIONS = """
    div reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 erf sigmoid
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
"""


def common_type(*operands: Any) -> torch.dtype:
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
    return elementwise_dtypes(*operands, type_promotion_kind=kind)[1]


def as_tensor(dtype: torch.dtype, operand: Any) -> Tensor:
    if isinstance(operand, Tensor):
        return operand.to(dtype)
    if dtype.is_floating_point and torch.finfo(dtype).max < abs(operand) < math.inf:
        return constant(operand, dtype)
    if dtype == torch.int32 and not -(2**31) <= operand < 2**31:
        return as_tensor(torch.int64, operand).to(dtype)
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
            return primitive(*(as_tensor(common, each).to(working) for each in operands))
        return primitive(*(as_tensor(working, each) for each in operands)).to(common)

    return rule


def _keep(name: str, family: str) -> None:
    packet = getattr(aten, name)
    forms = [form for form in _BINARY_FORMS if form in packet.overloads()]
    primitive, *others = (
        getattr(packet, each) for each in (forms if "Tensor" in forms else ["default"])
    )
    RULES.primitives.add(primitive)
    RULES.rewrite(primitive, *others)(_plain(primitive, family))


for _family in (_ARITHMETIC, _COMPARISONS, _ROUNDINGS, _REAL_FUNCTIONS):
    for _name in _family.split():
        _keep(_name, _family)


def _shift(primitive: Any) -> Callable[..., Tensor]:
    """A count that is negative, or the width or more, shifts every bit out."""

    def rule(x: Any, count: Any) -> Tensor:
        common = common_type(x, count)
        x, count = _integers(x, count)
        last = 8 * x.dtype.itemsize - 1
        fits = (count >= 0) & (count <= last)
        shifted = verbatim(primitive, x, torch.where(fits, count, last))
        is_left = primitive is aten.bitwise_left_shift.Tensor
        return (torch.where(fits, shifted, 0) if is_left else shifted).to(common)

    return rule


for _packet, _operator in (
    (aten.bitwise_left_shift, aten.__lshift__),
    (aten.bitwise_right_shift, aten.__rshift__),
):
    RULES.rewrite(
        *(_packet.Tensor, _packet.Tensor_Scalar, _packet.Scalar_Tensor),
        *(_operator.Tensor, _operator.Scalar),
    )(_shift(_packet.Tensor))


@RULES.rewrite(aten.eq.Tensor)
def equal(x: Tensor, y: Any) -> Any:
    """torch-mlir takes `x == x` for true, though x may be NaN."""
    if isinstance(y, Tensor) and x.shape == y.shape:
        return (x != y).logical_not()
    return _plain(aten.eq.Tensor, _COMPARISONS)(x, y)


@RULES.rewrite(aten.neg.default)
def negate(x: Tensor) -> Any:
    """torch-mlir takes an integer through f32."""
    return _plain(aten.neg.default, _ARITHMETIC)(x) if x.is_floating_point() else x * -1


def _scaled(primitive: Any) -> Callable[..., Any]:
    def rule(x: Any, y: Any, alpha: Any = 1) -> Any:
        if alpha == 1:
            return _plain(primitive, _ARITHMETIC)(x, y)
        common = common_type(x, y)
        return primitive(as_tensor(wide(common), x), as_tensor(wide(common), y) * alpha).to(common)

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
RULES.rewrite(aten.trunc.default)(lambda x: torch.where(x < 0, x.ceil(), x.floor()))
RULES.rewrite(aten.exp2.default)(lambda x: torch.pow(2.0, x))


@RULES.rewrite(aten.ldexp.Tensor)
def ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    """Two to a whole exponent may overflow where the result does not, so it comes in factors."""
    if exponent.is_floating_point() or not x.is_floating_point():
        is_f32 = x.dtype == torch.float32 or not x.is_floating_point()
        return x * torch.pow(2.0 if is_f32 else x.new_full((), 2), exponent)
    dtype = wide(x.dtype)
    reach = round(-math.log2(torch.finfo(dtype).smallest_normal))
    # A GPU's `pow` need not be exact.
    powers = constant([2.0**n for n in range(-reach, reach + 1)], dtype)
    rest, steps = exponent.int(), []
    for _ in range(3):
        steps.append(rest.clamp(-reach, reach))
        rest = rest - steps[-1]
    result = x.to(dtype)
    # With the largest step last, only that one rounds.
    for step in reversed(steps):
        result = result * aten.index(powers, [step.reshape(-1) + reach]).view(step.shape)
    return result.to(x.dtype)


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
    return as_tensor(common, x).to(wide(common)), as_tensor(common, y).to(wide(common))


def _remainder(rounding_mode: str) -> Callable[..., Tensor]:
    def rule(x: Any, y: Any) -> Tensor:
        a, b = _integers(x, y)
        return (a - torch.div(a, b, rounding_mode=rounding_mode) * b).to(common_type(x, y))

    return rule


RULES.rewrite(aten.fmod.Tensor, aten.fmod.Scalar)(_remainder("trunc"))
RULES.rewrite(aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor)(
    _remainder("floor")
)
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
        return as_tensor(dtype, 1) << as_tensor(dtype, exponent)
    if isinstance(exponent, Tensor) or exponent < 0:
        raise UnsupportedError("it has a power of integers whose exponent is a tensor or negative")
    result: Tensor = base.to(dtype)
    for bit in f"{exponent:b}"[1:]:
        result = result * result * base.to(dtype) if bit == "1" else result * result
    return result
