"""Elementwise, fixed-point and layout operations, computed by kernels and folded as constants."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tosa_operations as op
from tosa_program import DTYPES, FLOATS, Program, ulp

pytestmark = pytest.mark.on_source(4, 16, and_ptx=True)

INTEGERS = ("i8", "i16", "i32", "i64")
WIDTHS = ("i1", "i8", "f16", "f32", "i64")
NAN_MODES = ("PROPAGATE", "IGNORE")


@pytest.fixture
def p():
    return Program()


@pytest.fixture(params=["argument", "constant"])
def given(request, p):
    """Makes an operand that is known only at run time, or one that the compiler can fold."""
    return getattr(p, request.param)


def special_values(element):
    """No subnormals, which TOSA lets an implementation flush."""
    if element == "i1":
        return np.array([False, True])
    if element in FLOATS:
        info = ml_dtypes.finfo(DTYPES[element])
        sizes = [0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 100.5, float(info.max), np.inf]
        return np.array([*sizes, *np.negative(sizes), np.nan])
    low, high = op.limits(element)
    values = [low, low + 1, -100, -7, -2, -1, 0, 1, 2, 3, 7, 100, high // 2, high - 1, high]
    return np.array([value for value in values if value >= low])


def anything(p, element, shape):
    """Random values over an integer type's whole range, or of every precision around 1."""
    if element in FLOATS:
        return p.rng.normal(0, 3, shape)
    low, high = (0, 1) if element == "i1" else op.limits(element)
    return p.rng.integers(low, high, shape, endpoint=True)


def samples(p, element):
    return np.concatenate([special_values(element), anything(p, element, 40)])


def all_pairs(p, given, element):
    values = samples(p, element)
    return given(element, values[:, None]), given(element, values[None, :])


def expect_unless_overflowed(p, value, exact):
    """TOSA leaves a signed overflow unpredictable."""
    low, high = op.limits(value.element)
    p.expect(value, within=np.where((exact < low) | (exact > high), np.inf, 0))


@pytest.mark.parametrize("element", FLOATS)
def test_float_arithmetic_is_correctly_rounded(p, given, element):
    x, y = all_pairs(p, given, element)
    p.expect(op.add(x, y), op.sub(x, y), op.mul(x, y), op.negate(x))
    p.expect(*(op.apply(name, x) for name in ("abs", "ceil", "floor", "identity")))
    p.expect(*(op.apply(name, x, y) for name in op.COMPARISONS))
    p.expect(op.select(op.apply("greater", x, y), y, x))
    for mode in NAN_MODES:
        p.expect(op.extreme("max", x, y, mode), op.extreme("min", x, y, mode))
        p.expect(op.clamp(x, -1.5, 2, mode), op.clamp(x, 0, 0, mode))
    p.check()


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_a_constant_operand_keeps_nan_and_infinities(p, element):
    x = p.argument(element, special_values(element))
    for number in (0, -0.0, 1, -1, 2, np.inf, -np.inf, np.nan):
        c = p.constant(element, [number])
        p.expect(op.add(x, c), op.sub(c, x), op.sub(x, c), op.mul(x, c), op.mul(c, x))
        p.expect(op.apply("greater_equal", x, c), op.apply("equal", c, x))
        p.expect(*(op.extreme(kind, x, c, mode) for kind, mode in op.EXTREMES))
    p.expect(op.sub(x, x), op.apply("equal", x, x), op.apply("greater_equal", x, x))
    p.check()


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_the_sign_of_zero_survives(p, given, element):
    x = given(element, [0.0, -0.0, -0.25, 0.25])
    zeros = [x, op.negate(x), op.apply("abs", x), op.apply("ceil", x), op.apply("floor", x)]
    zeros += [op.add(x, p.constant(element, [0])), op.mul(x, p.constant(element, [-0.0]))]
    p.expect(*(op.apply("reciprocal", zero) for zero in zeros))
    p.check()


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_transcendental_functions(p, given, element):
    """test_math.py measures the f32 and f64 kernels more closely."""
    x = given(element, [0, -0.0, np.inf, -np.inf, np.nan, *p.rng.uniform(-8, 8, 200)])
    names = ("exp", "log", "tanh", "erf", "sin", "cos", "reciprocal", "rsqrt", "sigmoid")
    results = [op.apply(name, x) for name in names]
    results += [op.apply("pow", x, p.constant(element, [n])) for n in (0, 1, 2, 3, -1, -2)]
    results += [op.apply("pow", op.apply("abs", x), p.constant(element, [0.5]))]
    results += [op.apply("pow", p.constant(element, [1.5]), x)]
    for result in results:
        p.expect(result, within=(4 if element == "f32" else 1) * ulp(result))
    p.check()


@pytest.mark.parametrize("element", INTEGERS)
def test_integer_arithmetic(p, given, element):
    x, y = all_pairs(p, given, element)
    a, b = x.data.astype(object), y.data.astype(object)
    expect_unless_overflowed(p, op.add(x, y), a + b)
    expect_unless_overflowed(p, op.sub(x, y), a - b)
    expect_unless_overflowed(p, op.apply("abs", x), abs(a))
    expect_unless_overflowed(p, op.negate(x), -a if op.bits(element) >= 32 else 0)
    p.expect(op.mul(x, y), op.apply("bitwise_not", x), op.apply("clz", x), op.clamp(x, -7, 100))
    p.expect(*(op.apply(f"bitwise_{name}", x, y) for name in ("and", "or", "xor")))
    p.expect(*(op.apply(name, x, y) for name in op.COMPARISONS))
    p.expect(op.extreme("max", x, y), op.extreme("min", x, y))
    p.check()


@pytest.mark.parametrize("element", ["i32", "i64"])
def test_division_truncates_and_never_traps(p, given, element):
    values, low = samples(p, element), op.limits(element)[0]
    x = given(element, values[:, None])
    divisors = [given(element, values[None, :])]
    divisors += [p.constant(element, [[n]]) for n in (0, 1, -1, 2, -4, 7, -10, low)]
    for y in divisors:
        unpredictable = (y.data == 0) | (x.data == low) & (y.data == -1)
        p.expect(op.apply("intdiv", x, y), within=np.where(unpredictable, np.inf, 0))
    p.check()


def test_mul_with_a_shift_rounds(p, given):
    x, y = all_pairs(p, given, "i32")
    for shift in (1, 15, 31, 32, 47, 62):
        exact = op.rounding_shift(x.data * y.data, shift)
        expect_unless_overflowed(p, op.mul(x, y, shift), exact)
        expect_unless_overflowed(p, op.mul(x, y, p.argument("i8", [shift])), exact)
    p.check()


@pytest.mark.parametrize("element", INTEGERS)
def test_shifts(p, given, element):
    x, width = given(element, samples(p, element)[:, None]), op.bits(element)
    amounts = [given(element, np.arange(width)[None, :])]
    for y in amounts + [p.constant(element, [[n]]) for n in (0, 1, width - 1)]:
        p.expect(op.apply("logical_left_shift", x, y), op.apply("logical_right_shift", x, y))
        p.expect(op.arithmetic_right_shift(x, y, False), op.arithmetic_right_shift(x, y, True))
    p.check()


def test_negate_saturates_around_zero_points(p, given):
    x = given("i8", np.arange(-128, 128))
    for zeros in [(0, 0), (-128, 127), (127, 127), (-128, -128), (5, -9)]:
        p.expect(op.negate(x, *zeros), op.negate(x, *(p.argument("i8", [z]) for z in zeros)))
    p.check()


def test_logic(p, given):
    x, y = all_pairs(p, given, "i1")
    p.expect(*(op.apply(f"logical_{name}", x, y) for name in ("and", "or", "xor")))
    p.expect(op.apply("logical_not", x), op.select(x, y, op.apply("logical_not", y)))
    p.check()


def test_false_is_less_than_true(p, given):
    x, y = given("i1", [[0, 0, 1], [0, 1, 1], [0, 1, 1]]), given("i1", [[1], [0], [1]])
    p.expect(*(op.apply(name, x, y) for name in op.COMPARISONS))
    for kind in ("max", "min"):
        p.expect(op.extreme(kind, x, y), op.reduce(kind, x, 0))
    p.expect(op.argmax(x, 1))
    p.check()


@pytest.mark.parametrize("source", DTYPES)
def test_casts_round_to_even_and_saturate(p, given, source):
    values = samples(p, source)
    if source in FLOATS:
        edges = [2.0**n + d for n in (7, 8, 15, 16, 31, 32, 63) for d in (-1.5, -1, -0.5, 0, 0.5)]
        values = np.concatenate([values, edges, np.negative(edges), [65519, 65520, 1 + 2**-8]])
    x, numbers = given(source, values), given(source, values[~np.isnan(values)])
    for to in DTYPES:
        p.expect(op.cast(x if to in (*FLOATS, "i1") else numbers, to))
    p.check("--keep-f64")


def test_casts_just_beside_a_tie_round_away_from_it(p, given):
    ties = 1 + np.array([2.0**-8, 3 * 2.0**-8, 2.0**-11, 3 * 2.0**-11])
    x = given("f32", np.concatenate([ties - 2.0**-23, ties, ties + 2.0**-23]))
    p.expect(op.cast(x, "f16"), op.cast(x, "bf16"))
    p.check()


def test_chains_of_casts_keep_each_rounding(p, given):
    x = given("f32", p.rng.normal(0, 300, 99))
    for first, second in itertools.permutations(["f16", "bf16", "i8", "i32", "i1", "f32"], 2):
        p.expect(op.cast(op.cast(op.cast(x, first), second), "f32"))
    p.check()


def test_unsigned_bytes(p, given):
    x = given("ui8", np.arange(256).reshape(16, 16))
    turned = op.transpose(x, 1, 0)
    p.expect(op.clamp(x, 3, 200), op.clamp(x, 130, 250), op.apply("equal", x, turned))
    p.expect(op.cast(op.concat([op.pad(turned, [(1, 0), (0, 0)], 200), x], 0), "i32"))
    p.check()


@pytest.mark.parametrize("source", ["i8", "i16", "i32"])
@pytest.mark.parametrize("to", ["i8", "i16", "i32"])
def test_rescale(p, given, source, to):
    reach = min(op.limits(source)[1], 2**22)
    x = given(source, p.rng.integers(-reach - 1, reach, (60, 12), endpoint=True))
    zeros = (-77 if source == "i8" else 0, 19 if to == "i8" else 0)
    for kind, mode in [("i32", "SINGLE_ROUND"), ("i32", "DOUBLE_ROUND"), ("i16", "SINGLE_ROUND")]:
        top = op.bits(kind) - 1
        multipliers = [2 ** (top - 1), *p.rng.integers(2 ** (top - 1), 2**top, 11)]
        shifts = np.array([1, -4, -2, -1, 0, 1, 2, 3, 5, 9, 17, 31]) + top
        for channels in (slice(0, 1), slice(6, 7), slice(None)):
            scale = given(kind, multipliers[channels]), given("i8", shifts[channels])
            p.expect(op.rescale(x, to, *scale, zeros, mode))
    p.check()


def test_rescale_of_unsigned_values(p, given):
    scale = p.constant("i32", [3 << 29]), p.constant("i8", [30])
    narrow, wide = given("i8", np.arange(-128, 128)), given("i16", samples(p, "i16"))
    for x, to, zeros, signless in [
        (narrow, "i8", (200, -3), (True, False)),
        (narrow, "i8", (-3, 200), (False, True)),
        (narrow, "i16", (128, 0), (True, False)),
        (wide, "i8", (0, 255), (False, True)),
        (wide, "i16", (32768, 0), (True, False)),
        (wide, "i16", (0, 32768), (False, True)),
    ]:
        p.expect(op.rescale(x, to, *scale, zeros, signless=signless))
    middle = p.constant("i8", [128])
    signed = op.rescale(given("ui8", np.arange(256)), "i8", *scale, (middle, 0), signless=(1, 0))
    p.expect(signed, op.rescale(signed, "ui8", *scale, (0, middle), signless=(0, 1)))
    p.check()


def test_tables(p, given):
    for make in (p.argument, p.constant):
        p.expect(op.table(given("i8", np.arange(-128, 128)), make("i8", anything(p, "i8", 256))))
        entries = make("i16", p.rng.integers(-16000, 16000, 513))
        p.expect(op.table(given("i16", [*samples(p, "i16"), *range(-300, 300)]), entries))
    p.check()


@pytest.mark.parametrize("element", [*WIDTHS, "i16", "bf16", "f64"])
def test_layout_operations(p, given, element):
    x = given(element, anything(p, element, (3, 5, 8)))
    fill = given(element, special_values(element)[-1:])
    p.expect(op.reshape(x, 4, 30), op.tile(x, [2, 1, 3]), op.reverse(x, 0), op.reverse(x, 2))
    p.expect(op.sliced(x, [1, 0, 1], [2, 5, 4]), op.sliced(x, [2, 4, 7], [1, 1, 1]))
    p.expect(op.pad(x, [(1, 0), (0, 2), (3, 1)], fill), op.pad(x, [(0, 0), (1, 1), (0, 0)], 1))
    p.expect(op.concat([x, op.reverse(x, 1), x], 1), op.concat([x], 0))
    p.expect(op.concat([given(element, anything(p, element, (2, n))) for n in range(1, 20)], 1))
    p.expect(op.transpose(x, 2, 0, 1), op.gather(x, given("i32", p.rng.integers(0, 5, (3, 7)))))
    p.check()


@pytest.mark.parametrize("element", WIDTHS)
def test_transposes_through_tiles(p, element):
    for shape in [(64, 96), (33, 65), (8, 1000), (130, 9), (3, 40, 34), (2, 12, 9, 16)]:
        x = p.argument(element, anything(p, element, shape))
        orders = list(itertools.permutations(range(len(shape))))[1:]
        p.expect(*(op.transpose(x, *order) for order in orders[:: 1 + len(orders) // 6]))
    p.check()


def test_many_transposed_operands_of_one_kernel(p):
    total = p.random("f32", 40, 36)
    for element in ["f32", "f16", "i8", "i64"] * 6:
        total = op.add(total, op.cast(op.transpose(p.random(element, 36, 40), 1, 0), "f32"))
    p.expect(total)
    p.check()


@pytest.mark.parametrize("element", WIDTHS)
def test_lengths_that_leave_a_tail(p, element):
    for length in (1, 2, 3, 31, 257, 1022, 16384, 16385, 16399, 20003):
        x, y = (p.argument(element, anything(p, element, length)) for _ in "xy")
        p.expect(op.select(p.random("i1", length), x, op.reverse(y, 0)))
    p.check()


def test_broadcasts_along_every_set_of_axes(p, given):
    shapes = list(itertools.product((1, 3), (1, 5), (1, 8)))
    values = [given("f32", anything(p, "f32", shape)) for shape in shapes]
    p.expect(*(op.sub(x, y) for x, y in itertools.combinations(values, 2)))
    p.check()


def test_rank_zero_and_rank_six(p, given):
    x, deep = given("f32", 2.5), given("i32", anything(p, "i16", (2, 3, 2, 5, 2, 3)))
    p.expect(op.mul(x, x), op.cast(x, "i8"), op.reshape(x, 1, 1), op.reshape(op.reshape(x, 1)))
    p.expect(op.add(op.transpose(deep, 4, 5, 0, 3, 2, 1), deep))
    p.check()


@pytest.mark.parametrize("element", ["i32", "i64"])
def test_gather_out_of_range_stays_inside_its_tensor(p, element):
    indices = p.argument(element, np.tile(special_values(element), (2, 1)))
    outside = (indices.data < 0) | (indices.data >= 7)
    for make, channels in itertools.product((p.argument, p.constant), (1, 8)):
        rows = op.gather(make("f32", anything(p, "f32", (2, 7, channels))), indices)
        p.expect(rows, within=np.where(outside, np.inf, 0)[:, :, None])
    p.check()


@pytest.mark.parametrize("element", ["i8", "f16", "bf16", "f32"])
@pytest.mark.parametrize("mode", ["NEAREST_NEIGHBOR", "BILINEAR"])
def test_resize(p, given, element, mode):
    shape = (2, 5, 7, 3)
    x = given(element, anything(p, "i8", shape) if element == "i8" else p.rng.uniform(1, 2, shape))
    for geometry in [
        ([2, 1, 2, 1], [0, 0], [0, 0]),
        ([4, 2, 4, 2], [-1, -1], [1, 1]),
        ([1, 2, 1, 3], [0, 0], [0, 0]),
        ([7, 3, 5, 4], [-2, 3], [3, 1]),
        ([6, 2, 2, 4], [-6, 1], [4, -3]),
    ]:
        result = op.resize(x, *geometry, mode)
        blends = result.is_float and mode == "BILINEAR"
        p.expect(result, within=(4 if element == "f32" else 1) * ulp(result) if blends else 0)
    p.check()


def test_internal_f64_is_computed_as_written(p, given):
    x = op.cast(given("f32", p.rng.uniform(1, 2, 50)), "f64")
    tiny = p.constant("f64", [2.0**-40])
    p.expect(op.cast(op.sub(op.add(x, tiny), x), "f32"))
    p.check()


def test_results_that_are_arguments_constants_or_repeated(p):
    x, c = p.random("f32", 3, 5), p.constant("i16", [1, 2, 3])
    y = op.add(x, x)
    p.expect(x, y, c, y, x, op.reshape(y, 15), p.constant("f16", np.full((4, 9), 1.5)), c)
    p.check()


def test_more_operands_and_steps_than_one_kernel_takes(p):
    total = p.random("i32", 70)
    for _ in range(300):
        total = op.sub(p.random("i32", 70), total)
    for _ in range(40):
        total = op.extreme("max", op.negate(total), op.reverse(total, 0))
    p.expect(total)
    p.check()


def test_large_constants_of_every_type(p):
    for element in DTYPES:
        c = p.constant(element, p.whole_numbers(element, (70, 301), 100))
        p.expect(c, op.cast(op.sliced(c, [1, 1], [60, 7]), "f32"))
        p.expect(op.select(p.random("i1", 301, 70), op.transpose(c, 1, 0), p.random(element, 1, 1)))
    p.check()


def test_constants_with_equal_bytes_keep_their_own_types(p):
    data = p.rng.integers(0, 2, 16384).astype(np.int8)
    for element, shape in itertools.product(["i8", "i16", "i32", "f16"], [(-1,), (64, -1)]):
        p.expect(p.constant(element, data.view(DTYPES[element]).reshape(shape)))
    p.check()


def test_long_chains_of_layout_changes(p):
    turned = rolled = p.random("f32", 6, 35, reach=99)
    for shape in [(10, 21), (14, 15), (6, 35)] * 12:
        turned = op.reshape(op.transpose(turned, 1, 0), *shape)
        front, back = op.sliced(rolled, [0, 0], [6, 17]), op.sliced(rolled, [0, 17], [6, 18])
        rolled = op.concat([op.negate(back), front], 1)
    p.expect(turned, rolled)
    p.check()


def test_gathers_of_gathered_indices(p, given):
    order = given("i32", p.rng.integers(0, 9, (2, 9, 1)))
    indices = op.reshape(op.gather(order, op.reshape(order, 2, 9)), 2, 9)
    rows = op.gather(p.random("f32", 2, 9, 4), op.pad(indices, [(0, 0), (1, 2)], 3))
    p.expect(op.pad(op.gather(rows, indices), [(1, 1), (1, 1), (0, 4)], 7))
    p.check()
