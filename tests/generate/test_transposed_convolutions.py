"""A transposed convolution multiplies its inputs, and not the gaps between them."""

import numpy as np
import pytest

import tosa_operations as op
from test_attention import anywhere, inspect
from tosa_program import Program
from tosac_tools.program import tosac


@pytest.fixture
def p():
    return Program()


def expect(p, element, image, kernel, stride, padding, channels=5, zeros=(0, 0)):
    x, filters = (
        p.random(element, *image, reach=2),
        p.random(element, channels, *kernel, image[3], reach=2),
    )
    bias = p.random("i32" if element == "i8" else element, channels)
    p.expect(op.transpose_convolve(x, filters, bias, stride, padding, zeros))


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16", "i8"])
def test_phases_with_as_many_taps(p, element):
    zeros = (3, -2) if element == "i8" else (0, 0)
    expect(p, element, (2, 5, 6, 8), (4, 4), [2, 2], [-1, -1, -1, -1], zeros=zeros)
    expect(p, element, (1, 4, 3, 3), (2, 6), [2, 3], [0, 0, 0, 0], zeros=zeros)
    expect(p, element, (1, 3, 7, 4), (3, 3), [3, 1], [2, 3, -2, 1], zeros=zeros)
    p.check()


@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [((3, 3), [2, 2], [-1, 0, -1, 0]), ((5, 2), [3, 4], [1, 1, -1, 2])],
)
def test_phases_with_unlike_taps_or_none(p, kernel, stride, padding, tmp_path):
    expect(p, "f16", (1, 20, 23, 64), kernel, stride, padding, 72)
    assert inspect(p, tmp_path)["launch_count"] > 1
    p.check_once([], dynamic=False)


def test_an_infinite_input_reaches_only_its_outputs(p):
    x = p.whole_numbers("f32", (1, 24, 24, 64)).astype(float)
    x[0, 7, 9, 3] = np.inf
    filters = p.argument("f32", p.rng.integers(1, 4, (64, 3, 3, 64)))
    result = op.transpose_convolve(
        p.argument("f32", x), filters, p.random("f32", 64), [2, 2], [0] * 4
    )
    assert np.isinf(result.data).sum() == 9 * 64
    p.expect(result)
    p.check_once([], dynamic=False)


def test_the_usual_one_is_one_launch_with_a_quarter_of_the_products(p, tmp_path):
    expect(p, "f16", (1, 16, 16, 64), (4, 4), [2, 2], [-1] * 4, 64)
    assert inspect(p, tmp_path)["launch_count"] == 1
    # The extents of its sum: 2 by 2 taps, and the channels.
    assert "tensor.empty() : tensor<2x2x64xf32>" in tosac(
        tmp_path / "model.mlir", "--emit", "fused"
    )
