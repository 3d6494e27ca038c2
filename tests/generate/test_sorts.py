"""Sort and top-k. Keys repeat, so that the indices show whether a sort is stable."""

import numpy as np
import pytest

import custom_operations as ours
import tosa_operations as op
from tosa_program import DTYPES, FLOATS, Program
from tosac_tools.program import run_text

pytestmark = pytest.mark.on_source(1, 16, targets=ours.EVERY_TARGET, and_ptx=True)

# In one thread, in one tile, and with an odd and an even number of merges after the tiles.
SHAPES = [(1, 1), (7, 3), (20, 64), (2, 10, 12), (3, 1001), (2, 5000), (1, 9001)]


@pytest.fixture
def p():
    return Program()


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]])
def test_each_axis(p, flags):
    for shape in SHAPES:
        x = p.random("f32", *shape, reach=50)
        for axis in range(len(shape)):
            p.expect(*ours.sort([x], axis, descending=bool((axis + shape[0]) % 2)))
    p.check(*flags)


@pytest.mark.parametrize("element", DTYPES)
@pytest.mark.sampled(3)
def test_each_type_with_its_extremes(p, element):
    if element in FLOATS:
        tiny = {"f16": 2.0**-24, "bf16": 2.0**-126, "f32": 2.0**-149, "f64": 5e-324}[element]
        extremes = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, tiny, -tiny, 1.5, -1.5]
    else:
        low, high = (0, 1) if element == "i1" else op.limits(element)
        extremes = [low, high, low + 1, high - 1, 0, 1]
    short, long = (p.argument(element, p.rng.choice(extremes, (2, n))) for n in (100, 4700))
    p.expect(*ours.sort([short], 1), *ours.sort([short], 1, descending=True, indices="i64"))
    p.expect(*ours.sort([long], 1, descending=element in ("f32", "i64", "i8")))
    p.check()


def test_zeros_keep_their_signs(p):
    values, _ = ours.sort([p.argument("f32", p.rng.choice([0.0, -0.0, 1.0], 300))], 0)
    (got,) = run_text(*p.source([values]), "--device", "sim")
    assert got.tobytes() == values.array.tobytes()


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]])
@pytest.mark.sampled(1)
def test_top_k(p, flags):
    cases = [
        ((9, 8), 1, 2),
        ((64, 5), 0, 3),
        ((3, 1000), 1, 1),
        ((2, 30000), 1, 50),
        ((1, 6000), 1, 2000),
        ((20, 5000), 1, 100),
    ]
    for shape, axis, k in cases:
        x = p.random("f32", *shape, reach=shape[axis] // 4)
        p.expect(*ours.sort([x], axis, descending=k != 3, k=k))
    p.check(*flags)


def test_top_k_never_takes_padding(p):
    for length in (5, 3000, 20001):
        x = p.argument("i32", np.full((2, length), 2**31 - 1))
        p.expect(
            *ours.sort([x], 1, k=5),
            *ours.sort([p.argument("f32", np.full(length, np.nan))], 0, k=5),
        )
    p.check()


def test_values_follow_the_key_and_neighbours_fuse(p):
    for shape in [(5, 40), (1, 5000)]:
        x, y = p.random("f32", *shape), p.random("f32", *shape)
        others = [p.random(element, *shape, reach=100) for element in ("i8", "f16", "i64")]
        keys, *rest = ours.sort([op.mul(x, y), *others], 1, indices="")
        p.expect(op.add(keys, x), *rest, op.transpose(ours.sort([op.sub(x, y)], 1)[1], 1, 0))
    p.check()
