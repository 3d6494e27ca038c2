"""Attention whose scores are rounded to 16 bits, which NVIDIA's kernels keep in pairs."""

import ml_dtypes
import numpy as np
import pytest

import tosa_operations as op
from schedules import HOPPER, check_each
from test_attention import band, check, number, softmax, uniform, weigh
from test_hopper import on_warpgroups
from tosa_program import DTYPES, Program, ulp


@pytest.fixture
def p():
    return Program()


def expect(q, k, v, score):
    """The products are whole numbers, so that the kernel must round just as the program does."""
    scores = op.cast(op.matmul(q, op.transpose(k, 0, 2, 1), element="f32"), q.element)
    weights = softmax(op.cast(score(scores), "f32"))
    result, epsilon = weigh(weights, v), float(ml_dtypes.finfo(DTYPES[v.element]).eps)
    v.program.expect(result, within=epsilon * (weights.data @ np.abs(v.data)) + ulp(result))


def expect_all(p, element):
    def operands(queries, keys, reach=4):
        q, k = (p.random(element, 2, count, 64, reach=reach) for count in (queries, keys))
        return q, k, uniform(p, element, 2, keys, 64)

    def scaled(by):
        return lambda x: op.mul(x, number(x, by))

    shown = p.constant("i1", band(150, 150, -70, 0))
    bias = p.argument(element, p.rng.uniform(-3, 3, (1, 70, 131)))
    expect(*operands(70, 131), scaled(0.125))
    expect(*operands(70, 131), lambda x: op.add(scaled(0.0884)(x), bias))
    # The scores are so great that their rounding decides the weights.
    expect(*operands(70, 131, reach=40), scaled(0.3))
    expect(*operands(150, 150), lambda x: op.select(shown, scaled(0.1)(x), number(x, -np.inf)))
    # The maximum rises with each block of keys, by less and by more than a kernel lets pass.
    rising = np.arange(250) * np.linspace(0, 0.3, 40)[:, None]
    expect(*operands(40, 250, reach=1), lambda x: op.add(x, p.argument(element, rising[None])))


@pytest.mark.parametrize(
    ("element", "arch"), [("f16", "sm_75"), ("f16", "sm_80"), ("bf16", "sm_80")]
)
@pytest.mark.sampled(1)
def test_with_mma(p, element, arch, tmp_path):
    expect_all(p, element)
    assert all("MMA" in it["schedule"] for it in check(p, tmp_path, "--arch", arch)["kernels"])


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.sampled(1)
def test_with_wgmma(p, element, tmp_path):
    expect_all(p, element)
    check_each(p, tmp_path, on_warpgroups(64, (128, 64, 3)), *HOPPER)


def test_the_schedules_of_long_sequences(p, tmp_path):
    expect_all(p, "f16")
    forms = [
        "128 queries by 64 keys, 64 deep, 64 wide, 3",
        "128 queries by 32 keys, 64 deep, 64 wide, 2",
    ]
    check_each(p, tmp_path, [f"attention, {it} stages, MMA in 4x1 subgroups" for it in forms])
