"""Attention with a sink, which takes a share of each row's softmax and has no value."""

import numpy as np
import pytest

import tosa_operations as op
from schedules import HOPPER, check_each
from test_attention import (
    MASKS,
    WITHIN,
    anywhere,
    band,
    check,
    heads,
    inspect,
    number,
    softmax,
    weigh,
)
from test_hopper import on_warpgroups
from tosa_program import Program

TOLERANCES = {"f32": WITHIN, "f16": 2.0**-10, "bf16": 2.0**-7}


@pytest.fixture
def p():
    return Program()


def as_a_last_column(x, sink):
    """As Hugging Face writes it for gpt-oss."""
    joined = op.concat([x, op.tile(sink, (1, x.shape[1], 1))], 2)
    return op.sliced(softmax(op.sub(joined, op.reduce("max", joined, 2))), (0, 0, 0), x.shape)


def as_a_first_column(x, sink):
    return op.sliced(
        softmax(op.concat([op.tile(sink, (1, x.shape[1], 1)), x], 2)), (0, 0, 1), x.shape
    )


def in_the_total(x, sink):
    maximum = op.extreme("max", op.reduce("max", x, 2), sink)
    powers = op.apply("exp", op.sub(x, maximum))
    total = op.add(op.reduce("sum", powers, 2), op.apply("exp", op.sub(sink, maximum)))
    return op.mul(powers, op.apply("reciprocal", total))


def expect(p, element, sizes, form=as_a_last_column, score=lambda x: x, sinks=(3, -1, 7)):
    q, k, v = heads(p, element, len(sinks), *sizes)
    scores = op.matmul(q, op.transpose(k, 0, 2, 1), element="f32")
    sink = p.argument("f32", np.reshape(sinks, (-1, 1, 1)))
    weights = form(score(op.mul(scores, number(scores, 0.25))), sink)
    p.expect(weigh(weights, v), within=TOLERANCES[element])


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("form", [as_a_last_column, as_a_first_column, in_the_total])
@pytest.mark.sampled(3)
def test_each_form_is_one_kernel(p, element, form, tmp_path):
    expect(p, element, (37, 71, 24), form)
    expect(p, element, (1, 90, 64), form)
    expect(p, element, (70, 70, 32), form, lambda x: MASKS["add"](x, band(70, 70, -9, 0)))
    check(p, tmp_path)


@pytest.mark.parametrize("element", ["f32", "f16"])
def test_extreme_sinks_and_hidden_rows(p, element, tmp_path):
    bias = p.argument(
        "f32", np.where(np.arange(40)[None, :, None] == 5, -np.inf, np.zeros((1, 40, 50)))
    )
    sinks = (0, -np.inf, np.inf, np.nan, 3e38, -3e38)
    expect(p, element, (40, 50, 16), score=lambda x: op.add(x, bias), sinks=sinks)
    check(p, tmp_path)


def test_a_maximum_without_the_sink_leaves_a_hidden_row_nan(p):
    def beside_the_total(x, sink):
        maximum = op.reduce("max", x, 2)
        powers = op.apply("exp", op.sub(x, maximum))
        total = op.add(op.reduce("sum", powers, 2), op.apply("exp", op.sub(sink, maximum)))
        return op.mul(powers, op.apply("reciprocal", total))

    bias = p.argument("f32", np.array([[[0], [-np.inf], [0]]]))
    expect(p, "f32", (3, 50, 16), beside_the_total, lambda x: op.add(x, bias))
    p.check()


@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize("queries", [1, 20])
def test_only_one_part_of_the_keys_has_it(p, element, queries, tmp_path):
    expect(p, element, (queries, 6000, 64), sinks=(9, 0))
    assert inspect(p, tmp_path)["kernels"][0]["schedule"].endswith("keys split")
    p.check_once([], dynamic=False)


def test_with_a_soft_cap_on_hopper(p, tmp_path):
    def cap(x):
        return op.mul(op.apply("tanh", op.mul(x, number(x, 0.5))), number(x, 2))

    expect(p, "f16", (150, 140, 64), score=cap)
    check_each(p, tmp_path, on_warpgroups(64, (128, 64, 2)), *HOPPER)
