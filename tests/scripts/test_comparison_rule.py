"""Every case is judged by `difference`, so it must be able to say no, as `--expect` does."""

import subprocess

import numpy as np
import pytest

from tosac_tools.cases import difference
from tosac_tools.tools import tosac_path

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


LOGITS = np.linspace(-8, 9, 50)
LOWEST = float(np.finfo(np.float32).min)


# Each has the first value that is wanted, and the greatest error that it may have, within a tenth.
@pytest.mark.parametrize(
    ("want", "allowed"),
    [
        pytest.param([1, 2, 3, -1e9], 3e-4, id="one mask"),
        pytest.param([1] + [-1e9] * 999, 2e-4, id="nearly all mask"),
        pytest.param([1, 3] + [1e30] * 99, 3e-4, id="positive masks"),
        pytest.param([1, 59, *(LOGITS - 1e4)], 31e-4, id="a mask that was added"),
        pytest.param([1, *[-1e4, -1e9, -2e9, LOWEST] * 9], 2e-4, id="several masks"),
        pytest.param([-110] * 10 + [-1e4] * 90, 220e-4, id="a mask near the logits"),
        pytest.param([1] + [-65504, -1e4] * 45, 2e-4, id="masks near each other"),
        pytest.param([0, 0, 4, LOWEST, LOWEST, -INF], 1.33e-4, id="zeros"),
        pytest.param([1] * 20 + [10.0**i for i in range(4, 12)], 2e-4, id="a few outliers"),
        pytest.param([0, 1e6, 2e6, 5e6], 200, id="all large"),
        pytest.param([1e-9, 2, 3, 5], 2.5e-4, id="one near zero"),
        pytest.param([1e-9] * 9 + [1], 1e-5, id="probabilities"),
    ],
)
def test_huge_values_do_not_widen_the_tolerance_of_others(want, allowed, tmp_path):
    want, ty = np.array(want, np.float32), f"tensor<{len(want)}xf32>"
    program = f"func.func @main(%x: {ty}) -> {ty} {{ return %x : {ty} }}"
    np.save(tmp_path / "want.npy", want)
    for share, is_right in [(0.9, True), (1.1, False)]:
        got = want.copy()
        got[0] += share * allowed
        assert (difference(got, want) is None) == is_right
        np.save(tmp_path / "got.npy", got)
        command = [tosac_path(), "run", "-", "--device=sim", "--input=got.npy", "--expect=want.npy"]
        done = subprocess.run(command, input=program, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == (not is_right), done.stderr
        assert ("results match" if is_right else "element 0") in done.stderr


def test_integers_must_be_equal():
    assert "element 0" in difference(np.array([10**9 + 1]), np.array([10**9]))


def test_type_and_shape_must_be_equal():
    want = np.zeros(2, np.float32)
    assert difference(np.zeros(2), want) == "is float64[2], not float32[2]"
    assert difference(want[None], want) == "is float32[1, 2], not float32[2]"
