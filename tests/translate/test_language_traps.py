"""Programs that a target's language or compiler would get wrong if left to its own rules."""

import numpy as np
import pytest

import tosa_operations as op
from tosa_program import Program

pytestmark = pytest.mark.on_source(10, 10, and_ptx=True)


def test_a_scaled_row_less_its_maximum_is_zero():
    """As in a softmax of a masked row. Fused with the difference, a product would not cancel."""
    p = Program()
    x = p.argument("f32", np.full((2, 40000), np.finfo(np.float32).min))
    scaled = op.mul(x, p.constant("f32", [[0.17677669]]))
    p.expect(op.reduce("sum", op.sub(scaled, op.reduce("max", scaled, 1)), 1))
    p.check()


def test_a_count_of_leading_zeros_has_a_sign():
    p = Program()
    zeros, other = op.apply("clz", p.random("i32", 40)), p.random("i32", 40, reach=40)
    p.expect(op.apply("greater", zeros, other), op.apply("equal", zeros, zeros))
    p.expect(op.extreme("max", op.apply("clz", other), other))
    p.check()
