"""Narrow weights are stored and read at their own width, and unpacked in their product."""

import numpy as np
import pytest

import tosa_operations as op
from profiles import profile
from test_attention import anywhere, inspect
from tosa_program import Program

ROWS, COLUMNS, GROUP = 96, 192, 64


@pytest.fixture
def p():
    return Program()


def scaled(p, make, codes, element):
    """With a zero point and a scale for each group."""
    groups = op.reshape(op.cast(codes, "i32"), ROWS, -1, GROUP)
    shape = (*groups.shape[:2], 1)
    zeros, scales = (
        make("i8", p.rng.integers(0, 16, shape)),
        make(element, p.rng.integers(1, 4, shape) / 4),
    )
    return op.reshape(
        op.mul(op.cast(op.sub(groups, op.cast(zeros, "i32")), element), scales), 1, ROWS, COLUMNS
    )


def nibbles(p, make, word="i8"):
    count = op.bits(word) // 4
    words = make(word, p.rng.integers(*op.limits(word), (ROWS, COLUMNS // count, 1)))
    moved = [
        op.apply("logical_right_shift", words, p.constant(word, [[[4 * it]]]))
        for it in range(count)
    ]
    return op.concat([op.apply("bitwise_and", it, p.constant(word, [[[15]]])) for it in moved], 2)


def in_bytes(p, make, element):
    return op.cast(make("i8", p.rng.integers(-128, 128, (1, ROWS, COLUMNS))), element), 1


def two_in_a_byte(p, make, element):
    return scaled(p, make, nibbles(p, make), element), 0.5


def eight_in_a_word(p, make, element):
    return scaled(p, make, nibbles(p, make, "i32"), element), 0.5


def small_bytes(p, _, element):
    return scaled(
        p, p.constant, p.constant("i8", p.rng.integers(-8, 8, (ROWS, COLUMNS))), element
    ), 0.5


def from_a_table(p, make, element):
    indices = op.cast(op.reshape(nibbles(p, make), 1, ROWS * COLUMNS), "i32")
    table = p.constant(element, p.rng.permutation(16).reshape(1, 16, 1) / 2 - 3)
    return op.reshape(op.gather(table, indices), 1, ROWS, COLUMNS), 0.5


FORMS = [in_bytes, two_in_a_byte, eight_in_a_word, small_bytes, from_a_table]


def expect_product(p, matrix, tokens):
    x = p.random(matrix.element, 1, tokens, COLUMNS)
    p.expect(op.matmul(x, op.transpose(matrix, 0, 2, 1), element="f32"))


@anywhere
@pytest.mark.parametrize("form", FORMS)
def test_products_are_exact(p, form):
    for make, element, tokens in [
        (p.argument, "f16", 1),
        (p.constant, "f32", 1),
        (p.argument, "f16", 19),
    ]:
        expect_product(p, form(p, make, element)[0], tokens)
    p.check()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("tokens", [1, 70])
def test_nothing_wide_is_stored(p, form, tokens, tmp_path):
    matrix, width = form(p, p.constant, "f16")
    expect_product(p, matrix, tokens)
    bundle = inspect(p, tmp_path)
    assert len(bundle["kernels"]) == 1 and bundle["workspace_bytes"] == 0
    assert (tmp_path / "bundle/weights.safetensors").stat().st_size < (width + 0.1) * ROWS * COLUMNS
    if tokens == 1:
        assert profile(p, tmp_path)["global_bytes_read"] < (width + 0.14) * ROWS * COLUMNS
    else:
        assert "MMA" in bundle["kernels"][0]["schedule"]


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_each_step_of_unpacking_is_rounded(p, element):
    codes = p.argument("i16", p.rng.integers(-9000, 9000, (1, 32, 64)))
    matrix = op.mul(op.cast(codes, element), p.argument(element, p.rng.uniform(0.1, 1, (1, 1, 64))))
    wide = op.cast(matrix, "f32")
    p.expect(op.matmul(p.argument("f32", np.eye(32)[None, 5:6]), wide))
    p.check()


def test_an_embedding_shares_its_narrow_weight_with_a_product(p, tmp_path):
    matrix, _ = small_bytes(p, p.constant, "f16")
    row = op.gather(matrix, p.argument("i32", [[ROWS - 1]]))
    p.expect(op.matmul(op.clamp(row, -2, 2), op.transpose(matrix, 0, 2, 1), element="f32"))
    p.check()
    assert inspect(p, tmp_path)["workspace_bytes"] < ROWS * COLUMNS / 4
    assert (tmp_path / "bundle/weights.safetensors").stat().st_size < 0.6 * ROWS * COLUMNS


@pytest.mark.parametrize("tokens", [1, 70])
def test_a_tied_weight_is_stored_once(p, tokens, tmp_path):
    table = p.constant("f16", p.whole_numbers("f16", (1, ROWS, COLUMNS)))
    rows = op.gather(table, p.argument("i32", p.rng.integers(0, ROWS, (1, tokens))))
    p.expect(op.matmul(rows, op.transpose(table, 0, 2, 1), element="f32"))
    p.check()
    inspect(p, tmp_path)
    assert (tmp_path / "bundle/weights.safetensors").stat().st_size < 2.1 * ROWS * COLUMNS
