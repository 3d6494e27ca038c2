"""Reductions, argmax and pools. Whole numbers make most comparisons exact."""

import itertools

import numpy as np
import pytest

import tosa_operations as op
from tosa_program import Program, ulp
from tosac_tools.program import run_text

pytestmark = pytest.mark.on_source(1, 4, and_ptx=True)

NAN_MODES = ("PROPAGATE", "IGNORE")
# Few and many rows, in registers and streamed, of odd and aligned lengths.
SHAPES = [(1, 1), (7, 3), (33, 64), (5, 1001), (900, 40), (2, 20000), (3, 17001), (6, 35, 12)]


@pytest.fixture
def p():
    return Program()


@pytest.mark.parametrize("element", ["i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("kind", ["sum", "max", "argmax"])
@pytest.mark.sampled(8)
def test_each_axis(p, kind, element):
    for shape in SHAPES:
        data = p.whole_numbers(element, shape, 1 if kind == "sum" else 100)
        # Below zero, so that a lane that wrongly contributes 0 shows.
        x = p.argument(element, data if kind == "sum" else data // 2 - 60)
        for axis in range(len(shape)):
            p.expect(op.argmax(x, axis) if kind == "argmax" else op.reduce(kind, x, axis))
    p.check()


def test_all_and_any(p):
    for shape in SHAPES:
        for axis in range(len(shape)):
            rare = p.rng.random(shape) < 0.7 / shape[axis]
            p.expect(op.reduce("any", p.argument("i1", rare), axis))
            p.expect(op.reduce("all", p.argument("i1", ~rare), axis))
    p.check()


@pytest.mark.parametrize("element", ["f16", "f32", "i32"])
def test_product_and_minimum(p, element):
    for shape in SHAPES[:5]:
        for axis in (0, 1):
            sizes = np.where(p.rng.random(shape) < 2 / max(shape[axis], 4), 2, 1)
            x = p.argument(element, sizes * p.rng.choice([-1, 1], shape))
            positive = p.argument(element, p.rng.integers(5, 2000, shape))
            p.expect(op.reduce("product", x, axis), op.reduce("min", positive, axis))
    p.check()


@pytest.mark.parametrize("source", ["argument", "constant"])
@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_nan_and_infinities(p, element, source):
    rows = np.array(list(itertools.product([np.nan, -np.inf, np.inf, -2, 0], repeat=3)))
    for data, axis in [(rows, 1), (np.repeat(rows, 47, 1), 1), (np.repeat(rows.T, 20, 0), 0)]:
        x = getattr(p, source)(element, data)
        p.expect(op.reduce("sum", x, axis))
        p.expect(*(op.reduce(kind, x, axis, mode) for kind, mode in op.EXTREMES))
        p.expect(*(op.argmax(x, axis, mode) for mode in NAN_MODES))
    p.check()


@pytest.mark.parametrize("element", ["i8", "i32", "f32"])
def test_constants(p, element):
    argument = p.random(element, 1, 1)
    for data in (p.whole_numbers(element, (5, 9)), np.full((5, 9), 2), np.full((5, 9), -1)):
        x = p.constant(element, data)
        for axis in (0, 1):
            reduced = [op.reduce(kind, x, axis) for kind in ("sum", "max", "min")]
            p.expect(*reduced, op.argmax(x, axis), op.add(op.sub(*reduced[:2]), argument))
    p.check()


@pytest.mark.parametrize("element", ["f32", "i32"])
def test_several_axes(p, element):
    for kinds in [("sum",) * 3, ("max",) * 3, ("sum", "max", "sum")]:
        for axes in [(2, 3), (3, 2), (1, 2), (0, 3), (0, 2), (3, 0, 1), (1, 1)]:
            x = p.random(element, 3, 10, 7, 12, reach=50)
            for kind, axis in zip(kinds, axes, strict=False):
                x = op.reduce(kind, x, axis)
            p.expect(x)
    p.check()


@pytest.mark.parametrize("element", ["i8", "f16", "f32"])
@pytest.mark.parametrize(("shape", "axis"), [((65536,), 0), ((3, 70001), 1), ((66000, 4), 0)])
@pytest.mark.sampled(3)
def test_long_rows_are_split(p, element, shape, axis):
    x = p.random(element, *shape, reach=1)
    data = p.rng.integers(-100, -50, shape)
    np.moveaxis(data, axis, 0)[[-1, 40000]] = -3
    y = p.argument(element, data)
    p.expect(op.reduce("sum", x, axis), op.reduce("max", y, axis, "IGNORE"), op.argmax(y, axis))
    p.expect(op.sub(y, op.reduce("min", y, axis)))
    p.check()


def test_a_whole_tensor_to_one_number(p):
    x = p.random("f32", 7, 101, 103)
    p.expect(op.reduce("sum", op.reduce("sum", op.reduce("sum", op.mul(x, x), 0), 2), 1))
    p.check()


@pytest.mark.parametrize("arch", ["sm_80", "sm_75"])
@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.sampled(1)
def test_softmax(p, element, arch):
    for shape, axis in [(s, 1) for s in SHAPES] + [((300, 24), 0), ((2100, 5), 0)]:
        data = p.rng.normal(0, 2, shape)
        data[(p.rng.random(shape) < 0.2) & (data < data.max(axis, keepdims=True))] = -np.inf
        x = op.cast(p.argument(element, data), "f32")
        powers = op.apply("exp", op.sub(x, op.reduce("max", x, axis)))
        result = op.mul(powers, op.apply("reciprocal", op.reduce("sum", powers, axis)))
        result = op.cast(result, element)
        p.expect(result, within=ulp(result) + 1e-5 * result.data)
    p.check("--arch", arch)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((9, 770), [1]), ((2, 18000), [1]), ((2, 48, 5, 6), [1]), ((2, 4, 6, 35), [2, 3])],
)
def test_normalization_with_its_statistics_as_results(p, shape, axes):
    def mean(x):
        for axis in axes:
            x = op.reduce("sum", x, axis)
        share = x.data.size / np.prod(shape)
        return op.mul(x, p.constant("f32", np.full([1] * len(shape), share)))

    x = op.add(*(p.argument("f32", p.rng.normal(3, 1, shape)) for _ in "xy"))
    centre = mean(x)
    centred = op.sub(x, centre)
    scale = op.apply("rsqrt", mean(op.mul(centred, centred)))
    p.expect(x)
    p.expect(centre, scale, op.mul(centred, scale), within=1e-5)
    p.check()


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_half_precision_sums_accumulate_in_f32(p, element):
    p.expect(op.reduce("sum", p.argument(element, np.ones((40, 8192))), 1))
    p.expect(op.reduce("sum", p.argument(element, [[60000, 60000, -60000, -60000, 4]]), 1))
    p.check()


def test_the_same_bits_in_every_run(p):
    x = p.argument("f32", p.rng.normal(0, 1, (2, 70000)))
    source = p.source([op.reduce("sum", x, 1)])
    first, second = (run_text(*source, "--device", "sim")[0] for _ in range(2))
    assert first.tobytes() == second.tobytes()


# The input's shape, then kernel, stride and padding.
WINDOWS = [
    ((2, 8, 8, 16), (2, 2), (2, 2), (0, 0, 0, 0)),
    ((1, 9, 11, 3), (3, 3), (2, 2), (1, 1, 1, 1)),
    ((2, 6, 7, 5), (3, 2), (1, 3), (2, 0, 0, 1)),
    ((1, 7, 7, 40), (7, 7), (1, 1), (0, 0, 0, 0)),
    ((1, 2, 3, 1), (5, 5), (1, 1), (4, 4, 2, 3)),
    ((3, 5, 5, 4), (1, 1), (2, 2), (0, 0, 0, 0)),
    ((1, 40, 40, 2), (40, 20), (1, 20), (0, 0, 0, 0)),
]


@pytest.mark.parametrize("source", ["argument", "constant"])
@pytest.mark.parametrize("element", ["i8", "i16", "f16", "bf16", "f32"])
def test_pools(p, element, source):
    for shape, *window in WINDOWS:
        x = getattr(p, source)(element, p.rng.integers(-128, 128, shape))
        mean = op.average_pool(x, *window)
        p.expect(op.max_pool(x, *window))
        p.expect(mean, within=ulp(mean) if x.is_float else 0)
        if element == "i8":
            p.expect(op.average_pool(x, *window, zeros=(-100, 50)))
            p.expect(op.average_pool(x, *window, zeros=[p.argument("i8", [z]) for z in (7, -3)]))
    p.check()


@pytest.mark.parametrize("mode", NAN_MODES)
def test_max_pool_of_nan_and_minus_infinity(p, mode):
    for shape, *window in WINDOWS[:3]:
        data = p.rng.choice([np.nan, -np.inf, -5], shape, p=[0.45, 0.45, 0.1])
        p.expect(op.max_pool(p.argument("f32", data), *window, mode))
    p.check()


def test_pools_of_channels_first_images(p):
    for (n, h, w, c), *window in WINDOWS:
        x = op.transpose(p.random("f32", n, c, h, w, reach=99), 0, 2, 3, 1)
        mean = op.transpose(op.average_pool(x, *window), 0, 3, 1, 2)
        p.expect(op.transpose(op.max_pool(x, *window), 0, 3, 1, 2))
        p.expect(mean, within=ulp(mean))
    p.check()


def test_a_padded_window_over_one_element_without_fusion():
    p = Program()
    p.expect(op.average_pool(p.argument("f32", [[[[3]]]]), (1, 3), (1, 1), (0, 0, 1, 1)))
    p.check_once(["--no-fusion"], dynamic=False)
