"""Updates whose indices repeat. Whole numbers make the comparisons exact in any order."""

import numpy as np
import pytest

import custom_operations as ours
import tosa_operations as op
from tosa_program import DTYPES, Program

pytestmark = pytest.mark.on_source(1, 16, targets=ours.EVERY_TARGET, and_ptx=True)


@pytest.fixture
def p():
    return Program()


def operands(p, element, shape, axis, count, per_element=False, reach=4):
    """Some of the indices are out of range."""
    given = (*shape[:axis], count, *shape[axis + 1 :])
    indices = p.rng.integers(-1, shape[axis] + 1, given if per_element else count)
    old, updates = (p.random(element, *it, reach=reach) for it in (shape, given))
    return old, axis, p.argument("i32", indices), updates


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]])
@pytest.mark.parametrize("combiner", [None, "add"])
def test_rows_along_each_axis(p, combiner, flags):
    cases = [
        ((5,), 0, 1),
        ((1, 3), 0, 4),
        ((40, 16), 0, 100),
        ((2, 9, 7), 1, 30),
        ((3, 50), 1, 20),
        ((7,), 0, 20000),
    ]
    for shape, axis, count in cases:
        p.expect(ours.update(combiner, *operands(p, "f32", shape, axis, count)))
    p.check(*flags)


@pytest.mark.parametrize("combiner", [None, "add", "max"])
def test_an_index_for_each_element(p, combiner):
    for shape, axis, count in [((6, 8), 0, 20), ((2, 3, 11), 2, 40), ((2, 100), 1, 5000)]:
        p.expect(ours.update(combiner, *operands(p, "f32", shape, axis, count, per_element=True)))
    old, axis, _, updates = operands(p, "f32", (3, 5, 4), 1, 9)
    p.expect(
        ours.update(
            combiner, old, axis, p.argument("i32", p.rng.integers(0, 5, (3, 9, 1))), updates
        )
    )
    p.check()


@pytest.mark.parametrize("element", DTYPES)
@pytest.mark.sampled(3)
def test_each_combiner_on_each_type(p, element):
    for combiner in (None, *ours.UFUNCS):
        reach = 2 if combiner == "mul" else 100
        p.expect(ours.update(combiner, *operands(p, element, (12, 8), 0, 25, reach=reach)))
    p.check()


@pytest.mark.parametrize("combiner", [None, "add"])
def test_far_indices_change_nothing(p, combiner):
    for element, far in [("i32", [-(2**31), 2**31 - 1]), ("i64", [2**32 + 1, 1 - 2**32, -(2**63)])]:
        indices = p.argument(element, [*far, 2, -1, 5, 2])
        updates = p.random("f32", indices.shape[0], 4)
        p.expect(ours.update(combiner, p.random("f32", 5, 4), 0, indices, updates))
    p.check()


def test_a_nan_stays_in_its_own_row(p):
    updates = p.argument("f32", [1, np.nan, 2, np.inf, 3, -np.inf, 4])
    old, indices = (
        p.argument("f32", [0, 1, 2, 3, np.nan, 5]),
        p.argument("i32", [0, 1, 2, 3, 4, 9, 2]),
    )
    p.expect(
        *(ours.update(combiner, old, 0, indices, updates) for combiner in (None, *ours.UFUNCS))
    )
    p.check()


@pytest.mark.parametrize("combiner", [None, "add"])
def test_with_neighbours(p, combiner):
    old, axis, indices, updates = operands(p, "f32", (20, 20), 0, 20)
    first = ours.update(
        combiner,
        op.transpose(op.mul(old, old), 1, 0),
        axis,
        op.add(indices, indices),
        op.sub(updates, old),
    )
    zeros = p.constant("f32", np.zeros((20, 20)))
    p.expect(op.add(ours.update(combiner, first, 1, indices, first), old), old)
    p.expect(
        ours.update(combiner, zeros, axis, indices, updates),
        ours.update(combiner, old, 0, indices, old),
    )
    p.check()
