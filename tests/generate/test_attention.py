"""Attention as exporters write it: one kernel, with the results of the separate operations."""

import json
import re

import ml_dtypes
import numpy as np
import pytest

import tosa_operations as op
from tosa_program import DTYPES, Program, mismatch, ulp
from tosac_tools.program import tosac, write_program
from tosac_tools.targets import PORTABLE, SIMULATED, SPIRV
from tosac_tools.testing import require_tool
from tosac_tools.tools import assemble

anywhere = pytest.mark.on_source(5, 25, and_ptx=True)

# Of f32, for values of at most 1.
WITHIN = 2e-6

SIZES = [(2, 64, 128, 64), (3, 37, 71, 24), (2, 1, 90, 80, 40), (1, 33, 35, 7, 130)]
FEW_QUERIES = [
    (3, 1, 2, 8),
    (2, 1, 230, 128),
    (2, 3, 77, 7, 130),
    (1, 4, 200, 256, 6),
    (1, 7, 250, 16),
]


@pytest.fixture
def p():
    return Program()


def number(like, value):
    return like.program.constant(like.element, np.full([1] * len(like.shape), value))


def uniform(p, element, *shape):
    return p.argument(element, p.rng.uniform(-1, 1, shape))


def softmax(x, zeroes_hidden_rows=False):
    axis = len(x.shape) - 1
    powers = op.apply("exp", op.sub(x, op.reduce("max", x, axis)))
    weights = op.mul(powers, op.apply("reciprocal", op.reduce("sum", powers, axis)))
    if not zeroes_hidden_rows:
        return weights
    is_hidden = op.reduce("all", op.apply("equal", x, number(x, -np.inf)), axis)
    return op.select(is_hidden, number(x, 0), weights)


def weights_of(q, k, score=lambda x: x, **options):
    scores = op.matmul(q, op.transpose(k, 0, 2, 1), element="f32")
    return softmax(score(op.mul(scores, number(scores, q.shape[2] ** -0.5))), **options)


def weigh(weights, v):
    if v.element == "f32":
        return op.matmul(weights, v)
    return op.cast(op.matmul(op.cast(weights, v.element), v, element="f32"), v.element)


def attend(q, k, v, score=lambda x: x, **options):
    """Each is [heads, positions, width]."""
    return weigh(weights_of(q, k, score, **options), v)


def expect_attention(q, k, v, score=lambda x: x):
    """In 16 bits, within the rounding of each weight, here and in the kernel, and of the result."""
    weights, within = weights_of(q, k, score), WITHIN
    result = weigh(weights, v)
    if v.element != "f32":
        epsilon = float(ml_dtypes.finfo(DTYPES[v.element]).eps)
        # Many roundings add up as a random walk does, and this is ten standard deviations of that.
        walk = 4 * np.sqrt(weights.data**2 @ v.data**2)
        within = epsilon * np.minimum(weights.data @ np.abs(v.data), walk) + ulp(result)
    v.program.expect(result, within=within)


def heads(p, element, count, queries, keys, depth, width=None):
    shapes = [(queries, depth), (keys, depth), (keys, width or depth)]
    return [uniform(p, element, count, *shape) for shape in shapes]


def inspect(p, folder, *flags):
    tosac(write_program(folder, p.text(), [])[0], "-o", folder / "bundle", *flags)
    return json.loads(tosac("inspect", folder / "bundle", "--json"))


def check(p, folder, *flags):
    """Each result is right, and one launch."""
    bundle = inspect(p, folder, *flags)
    assert all(kernel["schedule"].startswith("attention") for kernel in bundle["kernels"])
    assert (bundle["launch_count"], bundle["workspace_bytes"]) == (len(p.results), 0)
    p.check(*flags)
    return bundle


def band(queries, keys, least, greatest):
    diagonal = np.arange(keys) - np.arange(queries)[:, None]
    return ((least <= diagonal) & (diagonal <= greatest))[None]


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.sampled(4)
def test_sizes(p, element, sizes, tmp_path):
    expect_attention(*heads(p, element, *sizes))
    bundle = check(p, tmp_path)
    has_units = bundle["target"] != "spirv" and (bundle["target"], element) != ("metal", "bf16")
    if sizes[1] > 8:
        assert ("MMA" in bundle["kernels"][0]["schedule"]) == (has_units and element != "f32")


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("sizes", FEW_QUERIES, ids=str)
@pytest.mark.sampled(4)
def test_few_queries(p, element, sizes, tmp_path):
    expect_attention(*heads(p, element, *sizes))
    schedule = check(p, tmp_path)["kernels"][0]["schedule"]
    assert element != "f32" or "threads a key" in schedule


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.parametrize("sizes", [*SIZES, *FEW_QUERIES[1:]], ids=str)
def test_a_dropped_block_of_keys_would_fail_those(p, element, sizes):
    """Sixteen keys are the least that a tile or a round has."""
    q, k, v = heads(p, element, *sizes)
    expect_attention(q, k, v)
    ((result, within),) = p.results
    for block in range(sizes[2] // 16):
        is_kept = (np.arange(sizes[2]) // 16 != block).reshape(1, 1, -1)
        faulty = attend(q, k, v, lambda x, it=is_kept: MASKS["add"](x, it))
        assert mismatch(faulty.array, result, within), f"block {block} would go unnoticed"


@pytest.mark.on_source(1, 6, targets=[*SIMULATED, SPIRV, PORTABLE], and_ptx=True)
def test_few_queries_with_an_infinite_last_value_or_a_band(p, tmp_path):
    q, k, v = heads(p, "f32", 4, 2, 101, 64)
    v = p.argument("f32", np.where(np.arange(101 * 64).reshape(101, 64) == 6405, np.inf, v.data))
    p.expect(attend(q, k, v), within=WITHIN)
    q, k, v = heads(p, "f32", 4, 3, 50, 16)
    shown = band(3, 50, 20, 47)
    p.expect(attend(q, k, v, lambda x: MASKS["add"](x, shown)), within=WITHIN)
    assert all("threads a key" in kernel["schedule"] for kernel in check(p, tmp_path)["kernels"])


@pytest.mark.on_source(2, 6, targets=[*SIMULATED, SPIRV, PORTABLE])
def test_the_widest_heads_fit_every_target(p, target, tmp_path):
    expect_attention(*heads(p, "f32", 1, 20, 40, 256))
    expect_attention(*heads(p, "f16", 1, 20, 40, 256))
    check(p, tmp_path)


def test_on_turing(p, tmp_path):
    for element in ("f32", "f16"):
        expect_attention(*heads(p, element, 2, 70, 100, 48))
    check(p, tmp_path, "--arch", "sm_75")


LOWEST = np.finfo(np.float32).min
MASKS = {
    "select": lambda x, shown: op.select(x.program.constant("i1", shown), x, number(x, -np.inf)),
    "add": lambda x, shown: op.add(x, x.program.constant("f32", np.where(shown, 0, -np.inf))),
    "lowest": lambda x, shown: op.add(x, x.program.constant("f32", np.where(shown, 0, LOWEST))),
}


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize(
    ("mask", "queries", "keys", "least", "greatest"),
    [
        ("select", 150, 150, -999, 0),
        ("add", 70, 200, -999, 130),
        ("lowest", 200, 200, -70, 0),
        ("add", 40, 300, 200, 260),
    ],
)
def test_constant_bands_need_no_mask(p, element, mask, queries, keys, least, greatest, tmp_path):
    shown = band(queries, keys, least, greatest)
    expect_attention(*heads(p, element, 1, queries, keys, 16), lambda x: MASKS[mask](x, shown))
    assert inspect(p, tmp_path)["weights"] == []
    p.check()


@pytest.mark.parametrize(("step", "is_band"), [(1, True), (2, False)])
def test_a_mask_too_big_to_fold_is_seen_through(p, step, is_band, tmp_path):
    queries, keys = 72, 60000
    rows = p.constant("i32", (np.arange(queries) * step + 100).reshape(1, queries, 1))
    shown = op.apply("greater_equal", rows, p.constant("i32", np.arange(keys).reshape(1, 1, keys)))
    q, k, v = heads(p, "f32", 1, queries, keys, 4)
    p.expect(attend(q, k, v, lambda x: op.select(shown, x, number(x, -np.inf))), within=2e-6)
    assert (inspect(p, tmp_path)["weights"] == []) == is_band
    p.check_once([], dynamic=False)


def test_scores_may_be_too_many_to_store(p, tmp_path):
    p.expect(attend(*heads(p, "f16", 3, 17, 17, 64)))
    text = p.text().replace("<3x", "<32x").replace("x17", "x16384")
    tosac(write_program(tmp_path, text, [])[0], "-o", tmp_path / "bundle")
    bundle = json.loads(tosac("inspect", tmp_path / "bundle", "--json"))
    assert (bundle["launch_count"], bundle["workspace_bytes"]) == (1, 0)
    assert bundle["outputs"][0]["shape"] == [32, 16384, 64]


def test_hidden_blocks_are_not_read(tmp_path):
    def bytes_read(score):
        p = Program()
        p.expect(attend(*heads(p, "f16", 1, 1024, 1024, 16), score))
        model, report = write_program(tmp_path, p.text(), [])[0], tmp_path / "profile.json"
        tosac("run", model, "--device", "sim", "--profile", report)
        return json.loads(report.read_text())["global_bytes_read"]

    causal = bytes_read(lambda x: MASKS["select"](x, band(1024, 1024, -9999, 0)))
    assert causal < 0.6 * bytes_read(lambda x: x)


def test_masks_that_are_nearly_bands_are_kept(p, tmp_path):
    def expect(score):
        p.expect(attend(*heads(p, "f32", 2, 40, 40, 8), score), within=WITHIN)

    holed = band(40, 40, -99, 0)
    holed[0, 20, 7] = False
    unlike = np.concatenate([band(40, 40, -99, 0), band(40, 40, -99, 1)])
    for shown in (holed, unlike):
        expect(lambda x, it=shown: MASKS["add"](x, it))
    # A mild penalty hides nothing, and neither does a finite one where padding is as low.
    mild = p.constant("f32", np.where(band(40, 40, -99, 0), 0, -3))
    expect(lambda x: op.add(x, mild))
    low = p.constant("f32", np.where(band(40, 40, -99, 0), 0, LOWEST))
    padding = p.argument("f32", np.where(np.arange(40) < 5, LOWEST, 0).reshape(1, 1, 40))
    expect(lambda x: op.add(op.add(x, low), padding))
    check(p, tmp_path)


@anywhere
@pytest.mark.parametrize("zeroes", [False, True])
@pytest.mark.parametrize("queries", [20, 2])
def test_hidden_rows_nan_and_a_late_maximum(p, zeroes, queries, tmp_path):
    bias = p.rng.uniform(-2, 2, (1, 20, 150))
    bias[0, 0], bias[0, 1, :140], bias[0, 2], bias[0, 3, 149] = -np.inf, -np.inf, -3e38, 500
    bias[0, 4, 3], bias[0, 5, 70] = np.nan, np.inf
    bias[0, 6] = np.where(np.arange(150) == 9, np.nan, -np.inf)
    q, k, v = heads(p, "f32", max(2, 20 // queries), queries, 150, 8)
    given = p.argument("f32", bias.reshape(-1, queries, 150))
    result = attend(q, k, v, lambda x: op.add(x, given), zeroes_hidden_rows=zeroes)
    p.expect(result, within=WITHIN)
    check(p, tmp_path)


@anywhere
def test_grouped_heads_from_one_projection_with_capped_scores(p, tmp_path):
    packed = uniform(p, "f32", 2, 19, 10, 8)

    def part(first, count):
        own = op.transpose(op.sliced(packed, (0, 0, first, 0), (2, 19, count, 8)), 0, 2, 1, 3)
        spread = op.tile(op.reshape(own, 2, count, 1, 19, 8), (1, 1, 6 // count, 1, 1))
        return op.reshape(spread, 12, 19, 8)

    q, k, v = part(0, 6), part(6, 2), part(8, 2)
    q, k = (op.mul(each, number(each, 1.5)) for each in (q, k))
    result = attend(q, k, v, lambda x: op.mul(op.apply("tanh", x), number(x, 3)))
    merged = op.transpose(op.reshape(result, 2, 6, 19, 8), 0, 2, 1, 3)
    p.expect(op.reshape(merged, 2, 19, 48), within=WITHIN)
    check(p, tmp_path)


def test_a_padding_mask_is_not_spread_over_the_queries(p, tmp_path):
    is_token = p.argument("i1", p.rng.random((2, 1, 50)) < 0.7)
    is_seen = p.constant("i1", p.rng.random((1, 40, 50)) < 0.8)
    shown = op.apply("logical_and", is_token, is_seen)
    bias = op.select(shown, p.constant("f32", np.zeros((1, 1, 1))), p.constant("f32", [[[-1e30]]]))
    for _ in range(2):
        result = attend(*heads(p, "f32", 2, 40, 50, 8), lambda x: op.add(x, bias))
        p.expect(result, within=WITHIN)
    check(p, tmp_path)


def test_a_scale_that_keeps_a_factor_in_range_stays_with_it(p):
    q, k = (p.argument("f32", p.rng.uniform(-size, size, (1, 20, 8))) for size in (1e22, 1e20))
    q, k = (op.mul(each, number(each, 1e-5)) for each in (q, k))
    v = uniform(p, "f32", 1, 20, 8)
    p.expect(attend(q, k, v, lambda x: op.mul(x, number(x, 1e-32))), within=1e-5)
    p.check()


def test_a_band_that_is_lower_than_its_outside_hides_nothing(p):
    levels = p.constant("f32", np.where(band(20, 20, -99, 0), LOWEST, -1e9))
    result = attend(*heads(p, "f32", 1, 20, 20, 8), lambda x: op.add(x, levels))
    p.expect(result, within=WITHIN)
    p.check()


def test_scores_with_no_scale(p, tmp_path):
    q, k, v = heads(p, "f32", 2, 20, 30, 4)
    p.expect(op.matmul(softmax(op.matmul(q, op.transpose(k, 0, 2, 1))), v), within=WITHIN)
    check(p, tmp_path)


def test_look_alikes_keep_their_meaning(p, tmp_path):
    q, k, v = heads(p, "f32", 2, 24, 24, 8)
    scores = op.matmul(q, op.transpose(k, 0, 2, 1))
    powers = op.apply("exp", op.sub(scores, op.reduce("max", scores, 2)))
    down = op.mul(powers, op.apply("reciprocal", op.reduce("sum", powers, 1)))
    p.expect(op.matmul(down, v), within=1e-5)
    other = op.matmul(q, op.transpose(v, 0, 2, 1))
    p.expect(op.matmul(op.transpose(softmax(other), 0, 2, 1), v), within=1e-5)
    weights = softmax(op.matmul(k, op.transpose(v, 0, 2, 1)))
    p.expect(weights, op.matmul(weights, v), within=1e-5)
    assert not any("attention" in kernel["name"] for kernel in inspect(p, tmp_path)["kernels"])
    p.check()


def test_small_heads_do_not_conflict(p, tmp_path):
    p.expect(attend(*heads(p, "f32", 12, 128, 128, 32)))
    model, report = write_program(tmp_path, p.text(), [])[0], tmp_path / "profile.json"
    tosac("run", model, "--device", "sim", "--profile", report)
    (kernel,) = json.loads(report.read_text())["kernels"]
    assert sum(line["bank_conflicts"] for line in kernel["lines"] if line["in_main_loop"]) == 0


@pytest.mark.parametrize(
    ("element", "width", "arch"),
    [("f16", 64, "sm_80"), ("f16", 128, "sm_90"), ("f32", 64, "sm_80")],
)
def test_big_heads_do_not_spill_or_conflict(p, element, width, arch, tmp_path):
    p.expect(attend(*heads(p, element, 1, 128, 192, width)))
    small = p.text()
    big = re.sub(r"<1x(\d+)x(\d+)x", r"<512x\1x\2x", small).replace("<512x1x1x", "<1x1x1x")
    model, report = write_program(tmp_path, big, [])[0], tmp_path / "profile.json"
    assembled = assemble(require_tool("ptxas"), tosac(model, "--arch", arch), arch)
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in assembled
    write_program(tmp_path, big.replace("<512x", "<108x"), [])
    tosac("run", model, "--device", "sim", "--arch", arch, "--profile", report)
    profile = json.loads(report.read_text())
    (kernel,) = profile["kernels"]
    assert [
        line for line in kernel["lines"] if line["in_main_loop"] and line["bank_conflicts"]
    ] == []
    assert profile["global_sectors"] == profile["global_sectors_minimum"]


def test_the_next_kernel_does_not_name_its_products(p, tmp_path):
    mixed = op.transpose(attend(*heads(p, "f32", 2, 8, 8, 16)), 1, 0, 2)
    p.expect(op.matmul(mixed, uniform(p, "f32", 8, 16, 4)))
    kernels = inspect(p, tmp_path)["kernels"]
    assert [sum("matmul" in source for source in it["sources"]) for it in kernels] == [2, 1]
