"""Fused attention is right for every finite input on which the separate operations are."""

import json

import ml_dtypes
import numpy as np
import pytest

import tosa_operations as op
from test_attention import band, check, number, softmax, uniform
from tosa_program import DTYPES, Program, ulp
from tosac_tools.program import tosac, write_program

anywhere = pytest.mark.on_source(2, 12, and_ptx=True)
few_and_many = pytest.mark.parametrize("queries", [2, 20])

# Of a weight, relative to itself.
ERROR = {"f32": 2e-5, "f16": 2**-10, "bf16": 2**-7}


@pytest.fixture
def p():
    return Program()


def greatest(element):
    return float(ml_dtypes.finfo(DTYPES[element]).max)


def product(q, k):
    return op.matmul(q, op.transpose(k, 0, 2, 1), element="f32")


def widened(x):
    return x if x.element == "f32" else op.cast(x, "f32")


def scaled(x, scale):
    return op.mul(x, number(x, scale))


def expect_mean(scores, v):
    """With weights that are not rounded, as PyTorch writes `scaled_dot_product_attention`."""
    weights = softmax(widened(scores))
    result = op.matmul(weights, widened(v))
    result = result if v.element == "f32" else op.cast(result, v.element)
    assert np.isfinite(result.data).all()
    within = ERROR[v.element] * (weights.data @ np.abs(v.data)) + ulp(result)
    v.program.expect(result, within=within)


def whole(p, element, positions, times=1.0, low=-2, high=2):
    """Queries or keys whose products are exact."""
    values = p.rng.integers(low, high, (1, positions, 16), endpoint=True)
    return p.argument(element, values * float(times))


@anywhere
@few_and_many
@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
@pytest.mark.sampled(2)
def test_the_greatest_and_the_least_values(p, element, queries, tmp_path):
    least = 8 * float(ml_dtypes.finfo(DTYPES[element]).tiny)
    sizes = [greatest(element)] * 8 + [-greatest(element)] * 4 + [1] * 2 + [least] * 2
    shares = p.rng.uniform(0.5, 1, (1, 150, 16))
    shares[..., 0] = 1
    # The first query weighs all keys alike, and the second gives one of them all the weight.
    q = np.concatenate([np.zeros((1, 1, 16)), np.ones((1, queries - 1, 16)) / 8], axis=1)
    q[0, 1] = 64
    k = p.rng.integers(-2, 2, (1, 150, 16), endpoint=True)
    k[0, 100] = 3
    scores = product(p.argument(element, q), p.argument(element, k))
    weights = softmax(scores)
    v = p.argument(element, shares * sizes)
    # The weights' sum may be rounded to more than 1, and the mean of the greatest value is itself.
    exact = weights.data / weights.data.sum(2, keepdims=True) @ v.data
    result = op.matmul(weights, widened(v))
    result = result if element == "f32" else op.cast(result, element)
    result.data = exact
    p.expect(result, within=2 * ERROR[element] * np.abs(exact))
    check(p, tmp_path)


@few_and_many
@pytest.mark.parametrize(("element", "gap"), [("f32", 89), ("bf16", 89), ("f16", 18)])
def test_tiny_weights_count_beside_huge_values(p, element, gap, queries, tmp_path):
    q, k = np.zeros((1, queries, 16)), np.zeros((1, 150, 16))
    q[..., 0], k[0, 70, 0] = 1, gap
    v = np.full((1, 150, 16), greatest(element))
    v[0, 70] = 0
    expect_mean(product(p.argument(element, q), p.argument(element, k)), p.argument(element, v))
    check(p, tmp_path)


@anywhere
@few_and_many
@pytest.mark.parametrize("element", ["f32", "bf16"])
def test_scores_at_both_ends_of_the_range(p, element, queries, tmp_path):
    q, k = whole(p, element, queries, 2**61), whole(p, element, 100, 2**60)
    expect_mean(scaled(product(q, k), 1.9), uniform(p, element, 1, 100, 16))
    check(p, tmp_path)


def added(scores, shown, level):
    return op.add(scores, scores.program.constant(scores.element, np.where(shown, 0, level)))


def selected(scores, shown, level):
    return op.select(scores.program.constant("i1", shown), scores, number(scores, level))


@few_and_many
@pytest.mark.parametrize("level", [-1e4, -65504, -1e9, -3e38])
def test_a_finite_mask_is_added_as_written(p, level, queries, tmp_path):
    size = 2.0 ** min(np.ceil(np.log2(-level)) - 4, 121)
    q = whole(p, "f32", queries, size, 2, 2)
    k = p.argument("f32", np.repeat(np.where(np.arange(80) < 70, -3, 3), 16).reshape(1, 80, 16))
    scores = added(product(q, k), band(queries, 80, -999, 0), level)
    assert (scores.data.argmax(2) == 70).all()
    expect_mean(scores, uniform(p, "f32", 1, 80, 16))
    check(p, tmp_path)


def test_a_finite_mask_that_f16_cannot_hold_is_added_before_the_rounding(p, tmp_path):
    keys = np.where(np.arange(20) < 19, 0, 2**13)
    q, k = whole(p, "f32", 19, 1, 1, 1), p.argument("f32", keys.repeat(16).reshape(1, 20, 16))
    scores = op.cast(added(product(q, k), band(19, 20, -99, 0), -1e5), "f16")
    assert (scores.data.argmax(2) == 19).all()
    expect_mean(scores, whole(p, "f32", 20))
    check(p, tmp_path)


@anywhere
@pytest.mark.parametrize(
    ("element", "level", "size"),
    [("f32", -1e9, 2**26), ("bf16", -1e4, 2**9), ("f16", -65504, 2**12)],
)
@pytest.mark.parametrize(
    ("queries", "least", "most"), [(3, -999, 80), (70, -999, 80), (70, 60, 130)]
)
@pytest.mark.sampled(3)
def test_a_selected_constant_has_weight_in_rows_that_are_as_low(
    p, element, level, size, queries, least, most, tmp_path
):
    # Every other row's own scores are all lower than the mask's. In f16 they overflow.
    q = np.where(np.arange(queries) % 2, size, 0.25).repeat(16).reshape(1, queries, 16)
    scores = product(p.argument(element, q), whole(p, element, 200, 1, -3, -1))
    scores = scores if element == "f32" else op.cast(scores, element)
    scores = selected(scores, band(queries, 200, least, most), level)
    expect_mean(scores, uniform(p, element, 1, 200, 24))
    assert check(p, tmp_path)["weights"] == []


@pytest.mark.parametrize(
    ("element", "mask", "level"),
    [("f32", selected, -1e4), ("f32", added, -greatest("f32")), ("f16", added, -65504)],
)
def test_blocks_are_skipped_under_a_select_or_the_lowest_value(element, mask, level, tmp_path):
    def bytes_read(mask):
        p = Program()
        scores = product(*(uniform(p, "f16", 1, 512, 16) for _ in range(2)))
        scores = scores if element == "f32" else op.cast(scores, element)
        expect_mean(mask(scores), uniform(p, "f16", 1, 512, 16))
        model, report = write_program(tmp_path, p.text(), [])[0], tmp_path / "profile.json"
        tosac("run", model, "--device", "sim", "--profile", report)
        return json.loads(report.read_text())["global_bytes_read"]

    causal = bytes_read(lambda x: mask(x, band(512, 512, -999, 0), level))
    assert causal < 0.7 * bytes_read(lambda x: x)


@few_and_many
@pytest.mark.parametrize("mask", [added, selected])
def test_a_row_that_two_masks_hide_whole_weighs_all_keys(p, mask, queries, tmp_path):
    lowest = -greatest("f32")
    scores = product(whole(p, "f32", queries), whole(p, "f32", 80))
    padding = p.argument("f32", np.where(np.arange(80) < 10, lowest, 0).reshape(1, 1, 80))
    scores = mask(op.add(scores, padding), band(queries, 80, -999, 0), lowest)
    expect_mean(scores, uniform(p, "f32", 1, 80, 16))
    check(p, tmp_path)


@anywhere
@few_and_many
@pytest.mark.parametrize("element", ["f32", "bf16"])
def test_scales_keep_products_in_range(p, element, queries, tmp_path):
    v = uniform(p, element, 1, 80, 16)
    for scales in [(1 / 4, 1 / 4), (1, 1 / 16), (1 / 16, 1)]:
        # Without their scales, all of these products overflow.
        q, k = (whole(p, element, count, 2**62, 1, 2) for count in (queries, 80))
        sides = [scaled(widened(x), scale) for x, scale in zip((q, k), scales, strict=True)]
        expect_mean(product(*sides), v)
    check(p, tmp_path)


def test_a_scale_keeps_products_from_underflowing(p, tmp_path):
    q, k = (scaled(whole(p, "f32", count, 2.0**-76), 16) for count in (20, 80))
    scores = scaled(scaled(product(q, k), 2.0**70), 2.0**71)
    expect_mean(scores, uniform(p, "f32", 1, 80, 16))
    check(p, tmp_path)


@anywhere
@few_and_many
@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_a_scale_in_16_bits_is_rounded_where_it_is_written(p, element, queries, tmp_path):
    # The keys differ by so little that their scale rounds some of them to the same number.
    step = float(ml_dtypes.finfo(DTYPES[element]).eps)
    k = p.argument(element, 1.5 + step * p.rng.integers(0, 8, (1, 80, 16)))
    q = p.argument(element, np.eye(16)[np.arange(queries) % 16][None] / step)
    expect_mean(product(scaled(q, 2), scaled(k, 0.7)), uniform(p, element, 1, 80, 16))
    check(p, tmp_path)


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_widened_factors_with_scales_stay_on_tensor_cores(p, element, tmp_path):
    q, k = (scaled(widened(uniform(p, element, 1, 40, 32)), 32**-0.25) for _ in range(2))
    expect_mean(product(q, k), uniform(p, element, 1, 40, 32))
    assert "MMA" in check(p, tmp_path)["kernels"][0]["schedule"]


def test_a_row_that_only_a_rounding_hides_gets_zeros(p):
    scores = product(whole(p, "f32", 20, 2**14, 1, 2), whole(p, "f32", 20, 1, -2, -1))
    rounded = op.cast(scores, "f16")
    is_hidden = op.reduce("all", op.apply("equal", rounded, number(rounded, -np.inf)), 2)
    weights = op.select(is_hidden, number(scores, 0), softmax(scores))
    p.expect(op.matmul(weights, uniform(p, "f32", 1, 20, 16)))
    p.check()
