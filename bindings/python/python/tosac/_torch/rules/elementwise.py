"""Elementwise operations. Each promotes its operands to one wide type, and rounds once."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..ir import control, emit
from ..unsupported import UnsupportedError
from .table import Rules, wide
from .types import as_tensor, common_type, constant, convert

aten, prims = torch.ops.aten, torch.ops.prims
RULES = Rules()

_FORMS = ("default", "Tensor", "Scalar", "Tensor_Scalar", "Scalar_Tensor")
# On floats, and on integers.
_ARITHMETIC = {
    "add": ("arith.addf", "arith.addi"),
    "sub": ("arith.subf", "arith.subi"),
    "mul": ("arith.mulf", "arith.muli"),
    "abs": ("math.absf", "math.absi"),
    "maximum": ("arith.maximumf", "arith.maxsi"),
    "minimum": ("arith.minimumf", "arith.minsi"),
    "fmax": ("arith.maxnumf", "arith.maxsi"),
    "fmin": ("arith.minnumf", "arith.minsi"),
}
_COMPARISONS = {
    **{"eq": ("oeq", "eq"), "ne": ("une", "ne"), "lt": ("olt", "slt")},
    **{"le": ("ole", "sle"), "gt": ("ogt", "sgt"), "ge": ("oge", "sge")},
}
_ROUNDINGS = {"floor": "floor", "ceil": "ceil", "round": "roundeven", "trunc": "trunc"}
_REAL_FUNCTIONS = """
    sqrt rsqrt exp exp2 expm1 log log1p log2 log10 erf
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
"""


def _overloads(name: str) -> list[Any]:
    packet = getattr(aten, name)
    forms = (getattr(packet, form) for form in _FORMS if form in packet.overloads())
    # Some are TorchScript's, on plain numbers.
    return [each for each in forms if str(each._schema.returns[0].type) == "Tensor"]


def real_type(*operands: Any) -> torch.dtype:
    common = common_type(*operands)
    return common if common.is_floating_point else torch.get_default_dtype()


def _computed(operation: str, dtype: torch.dtype, *operands: Any) -> Tensor:
    """Arithmetic keeps a number's precision."""
    return convert(
        emit.elementwise(operation, *(as_tensor(wide(dtype), it) for it in operands)), dtype
    )


def _arithmetic(name: str, *operands: Any) -> Tensor:
    common = common_type(*operands)
    if not common.is_floating_point:
        operands = tuple(as_tensor(common, each) for each in operands)
    return _computed(_ARITHMETIC[name][not common.is_floating_point], common, *operands)


def _comparison(name: str, x: Any, y: Any) -> Tensor:
    """A number is rounded first."""
    common = common_type(x, y)
    test = (
        f"arith.cmpf {_COMPARISONS[name][0]}"
        if common.is_floating_point
        else f"arith.cmpi {_COMPARISONS[name][1]}"
    )
    return emit.elementwise(test, *(convert(as_tensor(common, it), wide(common)) for it in (x, y)))


def _bitwise(name: str, x: Any, y: Any) -> Tensor:
    common = common_type(x, y)
    return emit.elementwise(f"arith.{name}i", as_tensor(common, x), as_tensor(common, y))


def _rounding(name: str, x: Tensor) -> Tensor:
    return _computed(f"math.{_ROUNDINGS[name]}", x.dtype, x) if x.is_floating_point() else x


def _real_function(name: str, *operands: Any) -> Tensor:
    return _computed(f"math.{name}", real_type(*operands), *operands)


def _named(rule: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    return lambda *operands: rule(name, *operands)


for _rule, _names in (
    (_arithmetic, _ARITHMETIC),
    (_comparison, _COMPARISONS),
    (_rounding, _ROUNDINGS),
    (_real_function, _REAL_FUNCTIONS.split()),
):
    for _name in _names:
        RULES.rewrite(*_overloads(_name))(_named(_rule, _name))
for _name in ("and", "or", "xor"):
    RULES.rewrite(*_overloads(f"bitwise_{_name}"))(_named(_bitwise, _name))
    RULES.rewrite(getattr(aten, f"logical_{_name}").default)(
        lambda x, y, name=_name: _bitwise(name, x.bool(), y.bool())
    )


def _scaled(name: str) -> Callable[..., Tensor]:
    def rule(x: Any, y: Any, alpha: Any = 1) -> Tensor:
        if isinstance(alpha, int | float) and alpha == 1:
            return _arithmetic(name, x, y)
        common = common_type(x, y)
        scaled = as_tensor(wide(common), y) * alpha
        return _arithmetic(name, as_tensor(wide(common), x), scaled).to(common)

    return rule


for _name in ("add", "sub"):
    RULES.rewrite(*_overloads(_name))(_scaled(_name))

RULES.rewrite(*_overloads("rsub"))(lambda x, y, alpha=1: _scaled("sub")(y, x, alpha))
RULES.rewrite(*_overloads("div"))(lambda x, y: _computed("arith.divf", real_type(x, y), x, y))
RULES.rewrite(aten.reciprocal.default)(lambda x: _computed("arith.divf", real_type(x), 1, x))
RULES.rewrite(aten.logical_not.default)(lambda x: _bitwise("xor", x.bool(), True))
RULES.rewrite(aten.bitwise_not.default)(lambda x: x ^ (True if x.dtype == torch.bool else -1))
RULES.rewrite(aten.relu.default)(lambda x: _arithmetic("maximum", x, 0))
RULES.rewrite(aten.isnan.default)(lambda x: x != x)
RULES.rewrite(aten.sign.default)(lambda x: ((x > 0).int() - (x < 0).int()).to(x.dtype))
RULES.rewrite(prims.convert_element_type.default)(convert)


@RULES.rewrite(aten._to_copy.default)
def to_copy(x: Tensor, *, dtype: Any = None, **_: Any) -> Tensor:
    return convert(x, dtype or x.dtype)


@RULES.rewrite(aten.neg.default)
def negate(x: Tensor) -> Tensor:
    return _computed("arith.negf", x.dtype, x) if x.is_floating_point() else x * -1


@RULES.rewrite(aten.sigmoid.default)
def sigmoid(x: Tensor) -> Tensor:
    dtype = real_type(x)
    return (1 + (-x.to(wide(dtype))).exp()).reciprocal().to(dtype)


@RULES.rewrite(aten.where.self)
def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    common = common_type(x, y)
    return emit.elementwise(
        "arith.select", condition.bool(), as_tensor(common, x), as_tensor(common, y)
    )


RULES.rewrite(aten.where.ScalarOther, aten.where.ScalarSelf, aten.where.Scalar)(where)
RULES.rewrite(aten.masked_fill.Scalar, aten.masked_fill.Tensor)(
    lambda x, mask, value: where(mask, as_tensor(x.dtype, value), x)
)


@RULES.rewrite(aten.clamp.default, aten.clamp.Tensor)
def clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    common = common_type(x, *(each for each in (min, max) if each is not None))
    x = x.to(common)
    for name, bound in (("maximum", min), ("minimum", max)):
        if isinstance(bound, int) and not common.is_floating_point and common != torch.bool:
            bound = sorted((torch.iinfo(common).min, bound, torch.iinfo(common).max))[1]
        x = x if bound is None else _arithmetic(name, x, as_tensor(common, bound))
    return x


RULES.rewrite(aten.clamp_min.default, aten.clamp_min.Tensor)(clamp)
RULES.rewrite(aten.clamp_max.default, aten.clamp_max.Tensor)(lambda x, max: clamp(x, None, max))


def fused_multiply_add(x: Any, y: Any, z: Any) -> Tensor:
    return _computed("math.fma", common_type(x, y, z), x, y, z)


@RULES.rewrite(aten.round.decimals)
def round_to_decimals(x: Tensor, *, decimals: int) -> Tensor:
    if not x.is_floating_point():
        raise UnsupportedError("it rounds integers")
    scale, value = 10.0 ** abs(decimals), x.to(wide(x.dtype))
    return (
        (value * scale).round() / scale if decimals >= 0 else (value / scale).round() * scale
    ).to(x.dtype)


@RULES.rewrite(aten.view.dtype)
def view_as_type(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Of several elements that make a wider one, the first is its lowest."""
    ints = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    own, wanted = x.dtype.itemsize, dtype.itemsize
    if x.dtype == dtype:
        return x
    if torch.float64 in (x.dtype, dtype):
        raise UnsupportedError("it takes the bits of a double")
    bits = emit.cast("arith.bitcast", x, ints[own]) if x.is_floating_point() else x.to(ints[own])
    if own > wanted:
        bits = (bits.unsqueeze(-1) >> torch.arange(own // wanted) * (8 * wanted)).flatten(-2)
    elif own < wanted:
        parts = bits.unflatten(-1, (-1, wanted // own)).to(ints[wanted]) & (1 << 8 * own) - 1
        bits = (parts << torch.arange(wanted // own) * (8 * own)).sum(-1)
    bits = bits.to(ints[wanted])
    return emit.cast("arith.bitcast", bits, dtype) if dtype.is_floating_point else bits.to(dtype)


@RULES.rewrite(aten.signbit.default)
def sign_bit(x: Tensor) -> Tensor:
    if not x.is_floating_point():
        return x < 0
    narrow = x.float() if x.dtype == torch.float64 else x
    return view_as_type(narrow, torch.int32 if narrow.dtype == torch.float32 else torch.int16) < 0


@RULES.rewrite(aten.copysign.Tensor, aten.copysign.Scalar)
def copy_sign(x: Tensor, y: Any) -> Tensor:
    size = x.to(real_type(x, y)).abs()
    return torch.where(as_tensor(size.dtype, y).signbit(), -size, size)


@RULES.rewrite(aten.hypot.default)
def hypotenuse(x: Tensor, y: Tensor) -> Tensor:
    common = common_type(x, y)
    x, y = x.to(wide(common)).abs(), y.to(wide(common)).abs()
    long, ratio = x.maximum(y), x.minimum(y) / x.maximum(y)
    length = torch.where(long == 0, 0, long * (1 + ratio * ratio).sqrt())
    return torch.where((x == math.inf) | (y == math.inf), math.inf, length).to(common)


@RULES.rewrite(aten.angle.default)
def angle(x: Tensor) -> Tensor:
    x = x.to(real_type(x))
    return torch.where(x.isnan(), x, (x < 0).to(x.dtype) * math.pi)


def _shift(operation: str) -> Callable[..., Tensor]:
    """A count that is negative, or the width or more, shifts every bit out."""

    def rule(x: Any, count: Any) -> Tensor:
        common = common_type(x, count)
        x, count = _widened(x, count)
        last = 8 * x.dtype.itemsize - 1
        fits = (count >= 0) & (count <= last)
        shifted = emit.elementwise(operation, x, torch.where(fits, count, last))
        return (torch.where(fits, shifted, 0) if operation == "arith.shli" else shifted).to(common)

    return rule


RULES.rewrite(*_overloads("bitwise_left_shift"), *_overloads("__lshift__"))(_shift("arith.shli"))
RULES.rewrite(*_overloads("bitwise_right_shift"), *_overloads("__rshift__"))(_shift("arith.shrsi"))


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
        result = result * aten._unsafe_index(powers, [step + reach])
    return result.to(x.dtype)


def _widened(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    common = common_type(x, y)
    return as_tensor(common, x).to(wide(common)), as_tensor(common, y).to(wide(common))


@RULES.rewrite(*_overloads("fmod"))
def truncated_remainder(x: Any, y: Any) -> Tensor:
    a, b = _widened(x, y)
    rest = emit.elementwise("arith.remf" if a.is_floating_point() else "arith.remsi", a, b)
    return rest.to(common_type(x, y))


@RULES.rewrite(*_overloads("remainder"))
def remainder(x: Any, y: Any) -> Tensor:
    (_, b), rest = _widened(x, y), truncated_remainder(x, y)
    return torch.where((rest != 0) & ((rest < 0) != (b < 0)), (rest + b).to(rest.dtype), rest)


@RULES.rewrite(aten.div.Tensor_mode, aten.div.Scalar_mode)
def divide(x: Any, y: Any, *, rounding_mode: str | None) -> Tensor:
    common = common_type(x, y)
    if rounding_mode is None or (common.is_floating_point and rounding_mode == "trunc"):
        quotient = _computed("arith.divf", real_type(x, y), x, y)
        return quotient.trunc() if rounding_mode else quotient
    if not common.is_floating_point:
        operation = "arith.divsi" if rounding_mode == "trunc" else "arith.floordivsi"
        return emit.elementwise(operation, *_widened(x, y)).to(common)
    # As Python does it, which takes the remainder off first.
    a, b = as_tensor(wide(common), x), as_tensor(wide(common), y)
    rest = emit.elementwise("arith.remf", a, b)
    near = (a - rest) / b - ((rest != 0) & ((rest < 0) != (b < 0))).to(a.dtype)
    whole = near.floor() + (near - near.floor() > 0.5).to(a.dtype)
    return torch.where(b == 0, a / b, torch.where(near == 0, near.copysign(a / b), whole)).to(
        common
    )


RULES.rewrite(*_overloads("floor_divide"))(lambda x, y: divide(x, y, rounding_mode="floor"))


def checking_divisor(rule: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Eager raises for an integer 0 on the CPU, and gives some value on a GPU."""

    def checked(originals: Any, x: Any, y: Any, **named: Any) -> Tensor:
        result = rule(originals, x, y, **named)
        is_cpu = all(each.is_cpu for each in originals if isinstance(each, Tensor))
        is_whole = not (result.is_floating_point() or result.is_complex())
        if (
            is_cpu
            and is_whole
            and not (isinstance(y, int) and y % 2 ** (8 * result.dtype.itemsize))
        ):
            control.check(as_tensor(result.dtype, y) != 0, "ZeroDivisionError")
        return result

    return checked


for _operation in (*_overloads("floor_divide"), *_overloads("fmod"), *_overloads("remainder")):
    RULES.imitate(_operation)(
        checking_divisor(lambda _, x, y, operation=_operation: operation(x, y))
    )


@RULES.rewrite(aten.pow.Tensor_Tensor, aten.pow.Tensor_Scalar, aten.pow.Scalar)
def power(base: Any, exponent: Any) -> Tensor:
    common = common_type(base, exponent)
    if isinstance(exponent, int | float) and exponent in (0, 1, 2, 3, 4, 0.5, -0.5):
        x = base.to(wide(common))
        if abs(exponent) == 0.5:
            return (x.sqrt() if exponent > 0 else x.rsqrt()).to(common)
        product = math.prod([x] * int(exponent - 1), start=x) if exponent else torch.ones_like(x)
        return product.to(common)
    if not common.is_floating_point:
        return _whole_power(base, exponent, wide(common)).to(common)
    return _computed("math.powf", common, base, exponent)


def _whole_power(base: Any, exponent: Any, dtype: torch.dtype) -> Tensor:
    """It wraps, and a fraction becomes 0."""
    if isinstance(base, int) and base == 2:
        return as_tensor(dtype, 1) << as_tensor(dtype, exponent)
    base = result = as_tensor(dtype, base)
    if isinstance(exponent, int) and exponent >= 0:
        for bit in f"{exponent:b}"[1:]:
            result = result * result * base if bit == "1" else result * result
        return result
    exponent, result, square = as_tensor(dtype, exponent), as_tensor(dtype, 1), base
    for place in range(8 * dtype.itemsize - 1):
        result, square = (
            torch.where(exponent & (1 << place) != 0, result * square, result),
            square * square,
        )
    return torch.where((exponent < 0) & (base.abs() != 1), 0, result)
