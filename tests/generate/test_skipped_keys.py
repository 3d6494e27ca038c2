"""Attention skips the keys that a mask hides, also where only the call shows the mask."""

import json

import numpy as np
import pytest

import tosa_operations as op
from schedules import HOPPER
from test_attention import WITHIN, attend, band, expect_attention, heads, inspect, number
from tosa_program import Program
from tosac_tools.program import run_files, tosac, write_program
from tosac_tools.targets import PORTABLE, SIMULATED, SPIRV

LOWEST = {"f32": float(np.finfo(np.float32).min), "f16": float(np.finfo(np.float16).min)}


@pytest.fixture
def p():
    return Program()


def for_heads(mask, count):
    """One mask for so many neighbouring heads."""
    batch, *rest = mask.shape
    spread = op.tile(op.reshape(mask, batch, 1, *rest), (1, count, 1, 1))
    return op.reshape(spread, batch * count, *rest)


def between(firsts, ends, keys):
    key = np.arange(keys)
    return (np.array(firsts)[..., None] <= key) & (key < np.array(ends)[..., None])


def check_ranged(p, folder, *flags):
    names = [it["name"] for it in inspect(p, folder, *flags)["kernels"]]
    assert names[0].endswith("_ranges")
    p.check_once(flags, dynamic=False)


@pytest.mark.parametrize("flags", [(), HOPPER], ids=["sm_80", "sm_90a"])
@pytest.mark.sampled(1)
def test_padding_at_either_end_and_a_sequence_of_nothing_else(p, flags, tmp_path):
    shown = between([[0], [1030], [0]], [[130], [2000], [0]], 2000)
    mask = for_heads(p.argument("f32", np.where(shown, 0, LOWEST["f32"])), 2)
    expect_attention(*heads(p, "f16", 6, 600, 2000, 64), lambda x: op.add(x, mask))
    check_ranged(p, tmp_path, *flags)


@pytest.mark.on_source(2, 6, targets=[*SIMULATED, SPIRV, PORTABLE], and_ptx=True)
@pytest.mark.parametrize("zeroes", [False, True])
def test_a_mask_for_each_query(p, zeroes, tmp_path):
    ends = np.arange(300) * 3 + 200
    shown = between([ends - 190], [ends], 1100)
    shown[0, 299] = False
    mask = p.argument("i1", shown)

    def hide(x):
        return op.select(mask, x, number(x, -np.inf))

    p.expect(
        attend(*heads(p, "f32", 8, 300, 1100, 32), hide, zeroes_hidden_rows=zeroes), within=WITHIN
    )
    check_ranged(p, tmp_path)


@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.sampled(1)
def test_decoding_reads_only_what_a_cache_holds(p, element, tmp_path):
    keys, bias = 16000, np.zeros((4, 1, 16000))
    mask = for_heads(p.argument("f32", bias), 4)
    q, k, v = heads(p, element, 16, 1, keys, 64)
    p.expect(attend(q, k, v, lambda x: op.add(x, mask)))
    shown = between([[0], [0], [9000], [15999]], [[1], [700], [9100], [16000]], keys)
    bias = np.where(shown, 0, LOWEST["f32"]).astype(np.float32)
    model, inputs = write_program(tmp_path, p.text(), [bias, q.array, k.array, v.array])
    (got,) = run_files(model, inputs, "--device", "sim", "--profile", tmp_path / "profile.json")
    want = attend(q, k, v, lambda x: op.add(x, for_heads(p.argument("f32", bias), 4)))
    np.testing.assert_allclose(got, want.data, atol=WITHIN if element == "f32" else 1e-3)
    read = json.loads((tmp_path / "profile.json").read_text())["global_bytes_read"]
    assert read < 2 * k.array.nbytes / 4


def with_great_first_keys(p, value):
    q, k, v = heads(p, "f32", 4, 600, 2000, 16)
    return q, p.argument("f32", np.where(np.arange(2000)[:, None] < 50, value, k.data)), v


def test_beside_keys_that_are_nearly_as_low_the_lowest_count(p, tmp_path):
    bias = np.full((1, 1, 2000), LOWEST["f16"])
    bias[..., 900:910] += 32
    mask = p.argument("f16", bias)

    def in_half(x):
        return op.cast(op.add(op.cast(x, "f16"), mask), "f32")

    p.expect(attend(*with_great_first_keys(p, 32), in_half), within=WITHIN)
    check_ranged(p, tmp_path)


def test_the_lowest_f16_hides_no_score_of_f32(p):
    mask = p.argument("f16", np.where(between([[900]], [[1000]], 2000), 0, LOWEST["f16"]))
    _, k, v = with_great_first_keys(p, 32768)
    q = p.argument("f32", np.ones((4, 600, 16)))
    p.expect(attend(q, k, v, lambda x: op.add(x, op.cast(mask, "f32"))), within=WITHIN)
    p.check_once([], dynamic=False)


def test_padding_counts_where_the_scores_hide_all_else(p):
    mask = p.argument("f32", np.where(between([[0]], [[3]], 2000), 0, LOWEST["f32"]))

    def positive(x):
        is_kept = op.apply("greater_equal", x, number(x, 0))
        return op.add(op.select(is_kept, x, number(x, -np.inf)), mask)

    q, k, v = (p.random("f32", 4, count, 16) for count in (600, 2000, 2000))
    p.expect(attend(q, k, v, positive), within=4 * WITHIN)
    p.check_once([], dynamic=False)


SELF_ATTENTION = """
!rows = tensor<2x?x16xf32>
!scores = tensor<2x?x?xf32>
#all = affine_map<(h, m, n) -> (h, m, n)>
func.func @main(%x: !rows) -> !rows {{
  %zero = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{{values = dense<0> : tensor<1xi8>}}> : () -> tensor<1xi8>
  %keys = tosa.transpose %x {{perms = array<i32: 0, 2, 1>}} : (!rows) -> tensor<2x16x?xf32>
  %dots = tosa.matmul %x, %keys, %zero, %zero
    : (!rows, tensor<2x16x?xf32>, tensor<1xf32>, tensor<1xf32>) -> !scores
  %hidden = arith.constant 0xFF800000 : f32
  {mask}
  %max = tosa.reduce_max %masked {{axis = 2 : i32}} : (!scores) -> tensor<2x?x1xf32>
  %shifted = tosa.sub %masked, %max : (!scores, tensor<2x?x1xf32>) -> !scores
  %exp = tosa.exp %shifted : (!scores) -> !scores
  %sum = tosa.reduce_sum %exp {{axis = 2 : i32}} : (!scores) -> tensor<2x?x1xf32>
  %share = tosa.reciprocal %sum : (tensor<2x?x1xf32>) -> tensor<2x?x1xf32>
  %weights = tosa.mul %exp, %share, %shift
    : (!scores, tensor<2x?x1xf32>, tensor<1xi8>) -> !scores
  %result = tosa.matmul %weights, %x, %zero, %zero
    : (!scores, !rows, tensor<1xf32>, tensor<1xf32>) -> !rows
  return %result : !rows
}}
"""
BY_POSITIONS = """
  %masked = linalg.generic {{indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}}
      ins(%dots : !scores) outs(%dots : !scores) {{
  ^bb0(%score: f32, %old: f32):
    %m = linalg.index 1 : index
    %n = linalg.index 2 : index
    %query = arith.index_cast %m : index to i64
    %key = arith.index_cast %n : index to i64
    %window = arith.constant {window} : i64
    %oldest = arith.subi %query, %window : i64
    %is_past = arith.cmpi sle, %key, %query : i64
    %is_near = arith.cmpi sge, %key, %oldest : i64
    %is_shown = arith.andi %is_past, %is_near : i1
    %new = arith.select %is_shown, %score, %hidden : f32
    linalg.yield %new : f32
  }} -> !scores
"""
BY_A_BUFFER = """
  %buffer = arith.constant dense<{values}> : tensor<400x400xi1>
  %one = arith.constant 1 : index
  %length = tensor.dim %x, %one : !rows
  %part = tensor.extract_slice %buffer[0, 0] [%length, %length] [1, 1]
    : tensor<400x400xi1> to tensor<?x?xi1>
  %masked = linalg.generic {{indexing_maps = [#all, affine_map<(h, m, n) -> (m, n)>, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}}
      ins(%dots, %part : !scores, tensor<?x?xi1>) outs(%dots : !scores) {{
  ^bb0(%score: f32, %is_shown: i1, %old: f32):
    %new = arith.select %is_shown, %score, %hidden : f32
    linalg.yield %new : f32
  }} -> !scores
"""


def from_buffer(shown):
    return BY_A_BUFFER.format(values=str(shown.tolist()).lower())


@pytest.mark.parametrize(
    ("mask", "shown", "is_band"),
    [
        (BY_POSITIONS.format(window=70), band(400, 400, -70, 0)[0], True),
        (BY_POSITIONS.format(window=4096), np.tri(400, dtype=bool), True),
        (None, np.tri(400, dtype=bool), True),
        (None, np.tri(400, dtype=bool) | (np.arange(400) == 390), False),
    ],
    ids=["window", "causal", "buffer", "no band"],
)
def test_a_mask_of_dynamic_size(mask, shown, is_band, tmp_path):
    model, _ = write_program(tmp_path, SELF_ATTENTION.format(mask=mask or from_buffer(shown)), [])
    assert ("greatest = 0" in tosac(model, "--emit", "fused")) == is_band
    tosac(model, "-o", tmp_path / "bundle")
    for length in (1, 65, 400):
        x = np.random.default_rng(0).uniform(-1, 1, (2, length, 16)).astype(np.float32)
        weights = np.exp(x @ x.swapaxes(1, 2).astype(float)) * shown[:length, :length]
        (got,) = run_files(
            tmp_path / "bundle", write_program(tmp_path, "", [x])[1], "--device", "sim"
        )
        np.testing.assert_allclose(got, weights / weights.sum(2, keepdims=True) @ x, atol=WITHIN)
