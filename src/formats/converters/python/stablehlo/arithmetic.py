"""Constants and elementwise operations. Where StableHLO leaves a result open, XLA's is given."""

import numpy as np
from jaxlib.mlir import ir

from ..refusal import unsupported
from .text import Value, Writer
from .walk import Node, Rule

# For floats, for signed integers, and for unsigned ones if that differs.
PLAIN = {
    "add": ("arith.addf", "arith.addi"),
    "subtract": ("arith.subf", "arith.subi"),
    "multiply": ("arith.mulf", "arith.muli"),
    "maximum": ("arith.maximumf", "arith.maxsi", "arith.maxui"),
    "minimum": ("arith.minimumf", "arith.minsi", "arith.minui"),
    "and": ("", "arith.andi"),
    "or": ("", "arith.ori"),
    "xor": ("", "arith.xori"),
    "abs": ("math.absf", "math.absi"),
    "power": ("math.powf", "math.ipowi"),
}
_FUNCTIONS = {
    **{
        name: name
        for name in ("atan2", "cbrt", "ceil", "floor", "log", "rsqrt", "sqrt", "tan", "tanh")
    },
    **{f"chlo.{name}": name for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh")},
    **{f"chlo.{name}": name for name in ("cosh", "erf", "erfc", "sinh", "tan")},
    **{"cosine": "cos", "sine": "sin", "exponential": "exp", "exponential_minus_one": "expm1"},
    **{"log_plus_one": "log1p", "round_nearest_afz": "round", "round_nearest_even": "roundeven"},
    **{"count_leading_zeros": "ctlz", "popcnt": "ctpop", "custom_call @mhlo.erf": "erf"},
}
_ON_BOOLEANS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}


def spelled(name: str, x: Value) -> str:
    """One of `PLAIN`, for the elements of `x`."""
    return x.by_kind(*PLAIN[_ON_BOOLEANS.get(name, name) if x.element == "i1" else name])


def plain(w: Writer, name: str, x: Value, *others: Value | float) -> Value:
    return w.apply(spelled(name, x), x, *others)


def _constant(n: Node) -> Value:
    (like,), given = n.results, n.get("value")
    if not isinstance(given, ir.DenseElementsAttr):
        n.w.has_resources = True
        literal = str(given).rpartition(" : ")[0]
        return n.w.one("arith.constant", [], like, f"value = {literal} : {like.type}")
    if like.is_empty:
        return n.w.empty(like)
    literal = str(given).removeprefix("dense<").rpartition("> : ")[0]
    if like.element == "i1" and not given.is_splat:
        # Versions of MLIR pack booleans in other ways.
        literal = str(np.array(given).tolist()).lower()
    if not literal.startswith(("[", '"')):
        return n.w.splat(like, literal)
    return n.w.one("arith.constant", [], like, f"value = dense<{literal}> : {like.type}")


def converted(w: Writer, x: Value, like: Value) -> Value:
    """A float that becomes an integer saturates, and a NaN gives 0."""
    to = like.shaped(x.shape)
    if to.element == "i1" and x.element != "i1":
        return w.compare("ne", x, 0)
    if x.is_float and to.is_float:
        return w.resized(x, to.element)
    if to.is_float:
        return w.one(x.by_kind("", "arith.sitofp", "arith.uitofp"), [x], to)
    if x.is_float:
        return _whole(w, x if x.bits > 16 else w.resized(x, "f32"), to)
    if x.bits == to.bits:
        return to.named(x.name)
    return w.one(
        "arith.trunci" if x.bits > to.bits else x.by_kind("", "arith.extsi", "arith.extui"), [x], to
    )


def _whole(w: Writer, x: Value, to: Value) -> Value:
    x, end = w.select(w.compare("eq", x, x), x, 0), 1 << (to.bits - (not to.is_unsigned))
    raised = plain(w, "maximum", x, 0 if to.is_unsigned else -end)
    whole = w.one(to.by_kind("", "arith.fptosi", "arith.fptoui"), [raised], to)
    return w.select(w.compare("ge", x, end), end - 1, whole)


def ordered(w: Writer, x: Value) -> Value:
    """Signed integers in the order of `x`, which for floats is the total one."""
    if x.is_float:
        bits = w.one("arith.bitcast", [x], x.of(f"i{x.bits}"))
        return w.select(
            w.compare("lt", bits, 0), plain(w, "xor", bits, (1 << (x.bits - 1)) - 1), bits
        )
    if x.element == "i1":
        return converted(w, x, x.of("i8"))
    return plain(w, "xor", x.of(x.element), -(1 << (x.bits - 1))) if x.is_unsigned else x


def _compare(n: Node) -> Value:
    x, y = n.operands
    if "TOTALORDER" in str(n.get("compare_type")):
        x, y = ordered(n.w, x), ordered(n.w, y)
    return n.w.compare(str(n.get("comparison_direction"))[-3:-1].lower(), x, y)


def _quotient(n: Node, real: str, signed: str, unsigned: str, by_zero: Value | int) -> Value:
    x, y = n.operands
    made = n.w.apply(x.by_kind(real, signed, unsigned), x, y)
    return made if x.is_float else n.w.select(n.w.compare("eq", y, 0), by_zero, made)


def _power(n: Node) -> Value:
    (x, y), w = n.operands, n.w
    if not x.is_unsigned:
        return plain(w, "power", x, y)
    # `ipowi` takes the top bit for a sign. To that power, an odd base gives 1 and an even one 0.
    low = plain(w, "and", y, (1 << (y.bits - 1)) - 1)
    factor = w.select(w.compare("eq", low, y), 1, plain(w, "and", x, 1))
    return plain(w, "multiply", plain(w, "power", x, low), factor)


def _shift(n: Node, name: str) -> Value:
    (x, by), w = n.operands, n.w
    is_within = w.compare("lt", by.of(by.element, is_unsigned=True), x.bits)
    if name == "arith.shrsi":
        return w.apply(name, x, w.select(is_within, by, x.bits - 1))
    return w.select(is_within, w.apply(name, x, by), 0)


def _sign(n: Node) -> Value:
    (x,), w = n.operands, n.w
    return w.select(w.compare("gt", x, 0), 1, w.select(w.compare("lt", x, 0), -1, x))


def negated(w: Writer, x: Value) -> Value:
    return w.apply("arith.negf", x) if x.is_float else w.apply("arith.subi", 0, x)


def _bitcast(n: Node) -> Value:
    x, to = n.operands[0], n.results[0].shaped(n.operands[0].shape)
    if x.bits != to.bits:
        raise unsupported(f"the bits of {x.element} as {to.element}")
    return to.named(x.name) if x.element == to.element else n.w.one("arith.bitcast", [x], to)


def _reduce_precision(n: Node) -> Value:
    (x,), bits = n.operands, (n.get("exponent_bits").value, n.get("mantissa_bits").value)
    element = {(5, 10): "f16", (8, 7): "bf16", (8, 23): "f32", (11, 52): "f64"}.get(bits)
    if element is None:
        raise unsupported("a precision that is no float type's")
    rounded = n.w.resized(n.w.resized(x, element), x.element)
    if element != "f16" or x.element == "f16":
        return rounded
    # The narrower exponent has no subnormals.
    is_tiny = n.w.compare("lt", plain(n.w, "abs", rounded), 2.0**-14)
    return n.w.select(is_tiny, plain(n.w, "multiply", rounded, 0), rounded)


def _plain_rule(name: str) -> Rule:
    return lambda n: plain(n.w, name, *n.operands)


def _function(name: str) -> Rule:
    return lambda n: n.w.apply(f"math.{name}", *n.operands)


RULES: dict[str, Rule] = {
    **{name: _plain_rule(name) for name in PLAIN},
    **{name: _function(own) for name, own in _FUNCTIONS.items()},
    "bitcast_convert": _bitcast,
    "chlo.square": lambda n: plain(n.w, "multiply", n.operands[0], n.operands[0]),
    "clamp": lambda n: plain(
        n.w, "minimum", plain(n.w, "maximum", n.operands[1], n.operands[0]), n.operands[2]
    ),
    "compare": _compare,
    "constant": _constant,
    "convert": lambda n: converted(n.w, n.operands[0], n.results[0]),
    "divide": lambda n: _quotient(n, "arith.divf", "arith.divsi", "arith.divui", -1),
    "is_finite": lambda n: n.w.apply("math.isfinite", *n.operands, like=n.results[0]),
    "logistic": lambda n: n.w.apply("tosa.sigmoid", *n.operands),
    "negate": lambda n: negated(n.w, n.operands[0]),
    "not": lambda n: plain(n.w, "xor", n.operands[0], 1 if n.operands[0].bits == 1 else -1),
    "power": _power,
    "reduce_precision": _reduce_precision,
    "remainder": lambda n: _quotient(n, "arith.remf", "arith.remsi", "arith.remui", n.operands[0]),
    "select": lambda n: n.w.select(*n.operands),
    "shift_left": lambda n: _shift(n, "arith.shli"),
    "shift_right_arithmetic": lambda n: _shift(n, "arith.shrsi"),
    "shift_right_logical": lambda n: _shift(n, "arith.shrui"),
    "sign": _sign,
}
