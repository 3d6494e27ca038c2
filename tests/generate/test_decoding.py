"""Few queries and many keys: heads that share keys read them once, and workgroups split them."""

import json

import numpy as np
import pytest

import tosa_operations as op
from schedules import HOPPER, check_each
from test_attention import MASKS, WITHIN, attend, band, expect_attention, heads, inspect, uniform
from tosa_program import Program
from tosac_tools.program import tosac, write_program
from tosac_tools.targets import PORTABLE, SIMULATED, SPIRV

anywhere = pytest.mark.on_source(3, 15, targets=[*SIMULATED, SPIRV, PORTABLE], and_ptx=True)


@pytest.fixture
def p():
    return Program()


def check_split(p, folder, *flags):
    names = [it["schedule"] for it in inspect(p, folder, *flags)["kernels"]]
    assert [it.endswith("keys split") for it in names] == [True, False] * (len(names) // 2)
    p.check_once(flags, dynamic=False)


def grouped(p, element, count, group, queries, keys, width):
    """As exporters write GQA: each head of keys and values is repeated."""

    def shared():
        own = op.reshape(uniform(p, element, count, keys, width), count, 1, keys, width)
        return op.reshape(op.tile(own, (1, group, 1, 1)), count * group, keys, width)

    return uniform(p, element, count * group, queries, width), shared(), shared()


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
@pytest.mark.parametrize(
    "sizes", [(2, 1, 5003, 128), (1, 5, 9001, 40, 24), (1, 20, 6000, 64)], ids=str
)
@pytest.mark.sampled(3)
def test_parts_are_merged(p, element, sizes, tmp_path):
    expect_attention(*heads(p, element, *sizes))
    check_split(p, tmp_path)


def test_on_hopper(p, tmp_path):
    expect_attention(*grouped(p, "f16", 2, 4, 1, 9001, 128))
    expect_attention(*heads(p, "bf16", 1, 60, 9001, 64))
    check_split(p, tmp_path, *HOPPER)


@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.sampled(1)
def test_a_group_of_heads_reads_its_keys_once(p, element, tmp_path):
    q, k, v = grouped(p, element, 4, 4, 1, 16384, 64)
    p.expect(attend(q, k, v))
    model, report = write_program(tmp_path, p.text(), [])[0], tmp_path / "profile.json"
    tosac("run", model, "--device", "sim", "--profile", report)
    stored = 2 * k.array.nbytes // 4
    assert stored <= json.loads(report.read_text())["global_bytes_read"] < 1.25 * stored


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16"])
def test_a_band_follows_its_queries_into_the_group(p, element, tmp_path):
    shown = band(3, 7000, -9999, 6997)
    expect_attention(*grouped(p, element, 1, 2, 3, 7000, 32), lambda x: MASKS["select"](x, shown))
    check_split(p, tmp_path)


@pytest.mark.parametrize("zeroes", [False, True])
@pytest.mark.parametrize("element", ["f32", "f16"])
def test_hidden_parts_hidden_rows_nan_and_a_late_maximum(p, element, zeroes, tmp_path):
    bias = p.rng.uniform(-2, 2, (1, 7, 8000))
    bias[0, 0], bias[0, 1, :7990], bias[0, 2], bias[0, 3, 7999] = -np.inf, -np.inf, -3e38, 500
    bias[0, 4, 3], bias[0, 5, 4070] = np.nan, np.inf
    given = p.argument("f32", bias)
    result = attend(
        *heads(p, element, 1, 7, 8000, 32), lambda x: op.add(x, given), zeroes_hidden_rows=zeroes
    )
    p.expect(result, within=WITHIN if element == "f32" else 1e-3)
    check_split(p, tmp_path)


@pytest.mark.parametrize("element", ["f32", "bf16"])
def test_a_mean_of_the_greatest_values_is_finite(p, element, tmp_path):
    q, k, _ = heads(p, element, 1, 8, 8000, 32)
    greatest = 3.3895313892515355e38
    result = attend(q, k, p.argument(element, np.full((1, 8000, 32), greatest)))
    result.data[...] = greatest
    p.expect(result, within=greatest * (1e-5 if element == "f32" else 2**-7))
    check_split(p, tmp_path)


def test_several_queries_stream_the_keys_together(p, tmp_path):
    expect_attention(*heads(p, "f32", 3, 7, 150, 32))
    names = [f"attention, {count} queries by 16x4 keys, 8 threads a key" for count in (2, 8)]
    check_each(p, tmp_path, names)
