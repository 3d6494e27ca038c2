"""The transcendental operations, run on sim and measured in ulp against a wider type."""

import ctypes
import ctypes.util
import itertools
import math

import numpy as np
import pytest

from tosac_tools import program
from tosac_tools.program import run_text
from tosac_tools.targets import SIMULATED
from tosac_tools.testing import f64_is_refused, lacks_f64
from tosac_tools.workloads import function, tensor

pytestmark = pytest.mark.on_source(4, 14, and_ptx=True)

DTYPES = {"f32": np.float32, "f64": np.float64}
COUNT = 1500

# Where long double is wider than f64, it is the reference. The C library's erf has no such form.
Wide = np.longdouble
REFERENCES = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "erf": lambda x: np.array([math.erf(value) for value in x], Wide),
    "sin": np.sin,
    "cos": np.cos,
    "pow": np.power,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": lambda x: 1 / x,
}

# In ulp, for f32 and f64: the table in mlir/math.mlir for the library's functions, and TOSA's own
# bounds for rsqrt and reciprocal. Sigmoid is exp, a sum and a reciprocal.
BOUNDS = {
    "exp": (1.5, 1),
    "log": (1, 1),
    "tanh": (1.5, 1.5),
    "erf": (1.5, 1.5),
    "sin": (2, 2.5),
    "cos": (2, 2.5),
    "pow": (1, 1),
    "sigmoid": (4, 4),
    "rsqrt": (2, 2),
    "reciprocal": (1, 1),
}

# These are not in the library, and may flush f32 subnormals to zero as TOSA allows.
MAY_FLUSH = {"sigmoid", "rsqrt", "reciprocal"}

# Source code leaves these to the vendor's library. On sim that is the C library, whose errors are
# not ours to bound, so the results must be the very same as its.
LEFT_TO_THE_VENDOR = {"tanh", "sin", "cos"}


def in_c_library(operation, x):
    suffix, ty = ("f", ctypes.c_float) if x.dtype == np.float32 else ("", ctypes.c_double)
    function = ctypes.CDLL(ctypes.util.find_library("m"))[operation + suffix]
    function.argtypes, function.restype = [ty], ty
    return np.array([function(value) for value in x.tolist()], Wide)


def run(operation, element, *operands):
    ty = tensor(operands[0].shape, element)
    names = "xy"[: len(operands)]
    uses, types = ", ".join(f"%{name}" for name in names), ", ".join([ty] * len(names))
    line = f"%result = tosa.{operation} {uses} : ({types}) -> {ty}"
    (result,) = run_text(function(dict.fromkeys(names, ty), ty, line), operands, "--device", "sim")
    assert result.dtype == DTYPES[element]
    return result


def errors_in_ulp(got, exact):
    """Infinite where a NaN, an infinity, an exact zero or a sign is wrong."""
    info = np.finfo(got.dtype)
    rounded = exact.astype(got.dtype)
    _, exponent = np.frexp(np.maximum(np.abs(exact), info.tiny))
    errors = np.ldexp(np.abs(got - exact), info.nmant + 1 - exponent)
    special = ~np.isfinite(rounded) | ~np.isfinite(got) | (exact == 0)
    errors[special] = np.where(got == rounded, 0, np.inf)[special]
    errors[np.signbit(got) != np.signbit(exact)] = np.inf
    errors[np.isnan(got) & np.isnan(exact)] = 0
    return errors


def is_refused(operation, element, operand_count):
    """Where there is no f64, the refusal is all there is to check."""
    if element != "f64" or not lacks_f64():
        return False
    with f64_is_refused():
        run(operation, element, *[np.ones(1)] * operand_count)
    return True


def check(operation, element, *operands):
    if is_refused(operation, element, len(operands)):
        return
    info = np.finfo(DTYPES[element])
    with np.errstate(all="ignore"):
        operands = [np.asarray(operand).astype(info.dtype) for operand in operands]
        got = run(operation, element, *operands)
        exact = REFERENCES[operation](*(operand.astype(Wide) for operand in operands))
        is_vendors = program.default_target in SIMULATED and operation in LEFT_TO_THE_VENDOR
        if is_vendors:
            exact = in_c_library(operation, *operands)
        errors = errors_in_ulp(got, exact)
        if operation in MAY_FLUSH:
            (x,) = operands
            flushed = np.where(np.abs(x) < info.tiny, np.copysign(0, x), x).astype(Wide)
            errors = np.minimum(errors, errors_in_ulp(got, REFERENCES[operation](flushed)))
            errors[(got == 0) & (np.abs(exact) < info.tiny)] = 0

    bound = BOUNDS[operation][element == "f64"]
    if element == "f64" and (operation == "erf" or np.finfo(Wide).nmant == info.nmant):
        bound += 1  # The reference's own error.
    if is_vendors:
        bound = 0
    worst = errors.argmax()
    arguments = ", ".join(str(operand[worst]) for operand in operands)
    assert errors[worst] <= bound, (
        f"{operation}({arguments}) is {got[worst]}, not {exact[worst]}: {errors[worst]:.2f} ulp"
    )


def with_both_signs(values):
    return [sign * float(value) for value in values for sign in (1, -1)]


def special_values(element):
    info = np.finfo(DTYPES[element])
    extremes = [info.smallest_subnormal, info.tiny / 3, info.tiny, info.eps, info.max]
    largest_odd = 2 ** (info.nmant + 1) - 1
    return with_both_signs([0, 0.5, 1, 2, 2.5, 3, largest_odd, math.inf, math.nan, *extremes])


def of_every_size(rng, element):
    """Random bit patterns, which spread evenly over the exponents."""
    dtype = np.dtype(DTYPES[element])
    values = np.frombuffer(rng.bytes(COUNT * dtype.itemsize), dtype)
    return values[np.isfinite(values)]


def past_underflow(element):
    return 1.02 * -math.log(np.finfo(DTYPES[element]).smallest_subnormal)


@pytest.fixture(params=DTYPES)
def element(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("operation", [name for name in REFERENCES if name != "pow"])
def test_accuracy_and_special_values(operation, element, rng):
    reaches = (1e-3, 1.5, 6, past_underflow(element))
    ranges = [rng.uniform(-reach, reach, COUNT) for reach in reaches]
    near_one = 1 + rng.uniform(-1e-4, 1e-4, COUNT)
    x = np.concatenate([special_values(element), of_every_size(rng, element), near_one, *ranges])
    check(operation, element, x)


@pytest.mark.parametrize("operation", ["sin", "cos"])
def test_angles_close_to_multiples_of_a_quarter_turn(operation, element, rng):
    multiples = np.concatenate([np.arange(1, 200), rng.integers(200, 10**5, COUNT)]) * math.pi / 2
    # Huge values of each type that lie within 2^-29 and 2^-60 of a multiple.
    closest = float.fromhex("0x1.f37c8ap+95" if element == "f32" else "0x1.6ac5b262ca1ffp+849")
    check(operation, element, with_both_signs([*multiples, closest]))


def test_pow_of_special_values_is_as_in_c(element):
    check("pow", element, *zip(*itertools.product(special_values(element), repeat=2), strict=True))


def test_pow_over_its_whole_range(element, rng):
    bases = np.abs(np.concatenate([of_every_size(rng, element), rng.uniform(0.5, 2, COUNT)]))
    reach = past_underflow(element)
    exponents = rng.uniform(-reach, reach, len(bases)) / np.log(bases)
    check("pow", element, [*bases, *-bases], [*exponents, *np.round(exponents)])


def test_pow_is_exact_when_the_result_fits(element):
    if is_refused("pow", element, 2):
        return
    pairs = [(x, y) for x in range(-40, 41) for y in range(25) if abs(x**y) <= 2**24]
    bases, exponents = np.array(pairs, DTYPES[element]).T.copy()
    got = run("pow", element, bases, exponents)
    np.testing.assert_array_equal(got, [x**y for x, y in pairs])
