"""Scans. Whole numbers make the comparisons exact in any order."""

import numpy as np
import pytest

import custom_operations as ours
import tosa_operations as op
from tosa_program import Program, ulp

pytestmark = pytest.mark.on_source(1, 16, targets=ours.EVERY_TARGET, and_ptx=True)

# In one thread, one subgroup, one workgroup, several tiles and several workgroups; odd and aligned.
SHAPES = [(1, 1), (7, 3), (33, 64), (2, 5, 12), (5, 1001), (2, 3000), (1, 20001), (9000, 4)]

# h = a * h + b. It is not commutative.
RECURRENCE = ours.Combiner(
    "recurrence",
    ["f32", "f32"],
    [1, 0],
    """  %r0 = arith.mulf %a0, %b0 : f32
  %carried = arith.mulf %a1, %b0 : f32
  %r1 = arith.addf %carried, %b1 : f32""",
    lambda a0, a1, b0, b1: (a0 * b0, a1 * b0 + b1),
)

# The last value that is marked.
LAST_MARKED = ours.Combiner(
    "last_marked",
    ["i1", "i64"],
    [0, 0],
    """  %r0 = arith.ori %a0, %b0 : i1
  %r1 = arith.select %b0, %b1, %a1 : i64""",
    lambda a0, a1, b0, b1: (a0 | b0, np.where(b0, b1, a1)),
)


@pytest.fixture
def p():
    return Program()


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]])
def test_sums_along_each_axis(p, flags):
    for shape in SHAPES:
        x = p.random("f32", *shape)
        p.expect(*(ours.scan("add", x, axis) for axis in range(len(shape))))
    p.check(*flags)


@pytest.mark.parametrize("element", ["i1", "i8", "ui8", "i16", "i32", "i64", "f16", "bf16", "f64"])
@pytest.mark.sampled(3)
def test_each_combiner_on_each_type(p, element):
    for shape, axis in [((3, 300), 1), ((70, 8), 0)]:
        x = p.random(element, *shape, reach=100)
        p.expect(*(ours.scan(combiner, x, axis) for combiner in ("add", "min", "max")))
        signs = p.rng.choice([-1, 1], shape) * np.where(p.rng.random(shape) < 0.02, 2, 1)
        p.expect(ours.scan("mul", p.argument(element, signs), axis))
    p.check()


def test_a_nan_stays_and_nothing_leaks_backwards(p):
    data = p.whole_numbers("f32", (4, 9000)).astype(float)
    data[0, 5000], data[1, 77], data[2, 8999], data[3, 0] = np.nan, np.inf, -np.inf, np.nan
    x = p.argument("f32", data)
    p.expect(*(ours.scan(combiner, x, 1) for combiner in ("add", "min", "max")))
    p.check()


@pytest.mark.parametrize(("reverse", "exclusive"), [(True, False), (False, True), (True, True)])
def test_reverse_and_exclusive(p, reverse, exclusive):
    for shape, axis in [((4, 1), 1), ((3, 130), 1), ((50, 8), 0), ((1, 20000), 1)]:
        x = p.random("i32", *shape, reach=1000)
        p.expect(*(ours.scan(it, x, axis, reverse, exclusive) for it in ("add", "max")))
    p.check()


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]])
def test_combiners_of_several_values(p, flags):
    for shape, axis in [
        ((3, 5), 1),
        ((2, 700), 1),
        ((300, 12), 0),
        ((1, 30001), 1),
        ((9000, 2), 0),
    ]:
        decay = p.argument("f32", p.rng.choice([-1, 0, 1], shape, p=[0.4999, 0.0002, 0.4999]))
        p.expect(*RECURRENCE.scan([decay, p.random("f32", *shape)], axis))
        marks = p.rng.random(shape) < 4 / shape[axis]
        values = p.argument("i64", marks * p.whole_numbers("i64", shape, 2**50))
        p.expect(LAST_MARKED.scan([p.argument("i1", marks), values], axis)[1])
    p.check(*flags)


def test_with_neighbours(p):
    for shape in [(6, 50), (2, 20000)]:
        x, y = p.random("f32", *shape), p.random("f32", *shape)
        sums = ours.scan("add", op.mul(x, y), 1)
        p.expect(op.sub(sums, x), op.transpose(sums, 1, 0), op.reduce("max", sums, 1))
        p.expect(op.concat([ours.scan("max", op.transpose(x, 1, 0), 0), op.transpose(y, 1, 0)], 1))
    p.check()


def test_a_long_sum_of_fractions_stays_accurate(p):
    sums = ours.scan("add", p.argument("f32", p.rng.random((1, 100_000))), 1)
    p.expect(sums, within=8 * ulp(sums))
    p.check()
