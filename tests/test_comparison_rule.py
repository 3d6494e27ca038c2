"""Every case is judged by `difference`, so it must be able to say no."""

import numpy as np
import pytest

from tosac_tools.cases import difference

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("got", "want"),
    [
        ([1.00019, 1], [1, 1]),
        ([0.00009, 2], [0, 2]),
        ([NAN, INF, -INF], [NAN, INF, -INF]),
        (3, 3),
        ([], []),
    ],
)
def test_floats_within_the_tolerance_agree(got, want):
    assert difference(np.array(got, np.float32), np.array(want, np.float32)) is None


@pytest.mark.parametrize(
    ("got", "want"),
    [
        ([1, 1.00021], [1, 1]),
        ([2, 0.00011], [2, 0]),
        ([1, NAN], [1, 1]),
        ([1, 1], [1, NAN]),
        ([1, -INF], [1, INF]),
        ([INF, 2], [INF, 1]),
    ],
)
def test_a_wrong_float_is_named(got, want):
    why = difference(np.array(got, np.float32), np.array(want, np.float32))
    assert "1 of 2 values; element 1" in why


def test_integers_must_be_equal():
    assert "element 0" in difference(np.array([10**9 + 1]), np.array([10**9]))


def test_type_and_shape_must_be_equal():
    want = np.zeros(2, np.float32)
    assert difference(np.zeros(2), want) == "is float64[2], not float32[2]"
    assert difference(want[None], want) == "is float32[1, 2], not float32[2]"
