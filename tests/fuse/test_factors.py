"""What happens to products before they become kernels: siblings, precisions, bytes and layouts."""

import json
import re

import numpy as np
import pytest

import tosa_operations as op
from tosa_program import Program, stored
from tosac_tools.program import run_text, tosac, write_program

anywhere = pytest.mark.on_source(2, 8, and_ptx=True)


@pytest.fixture
def p():
    return Program()


def weight(p, element, *shape, reach=4):
    return p.constant(element, p.whole_numbers(element, shape, reach))


def inspect(p, folder, *flags):
    tosac(write_program(folder, p.text(), [])[0], "-o", folder / "bundle", *flags)
    return json.loads(tosac("inspect", folder / "bundle", "--json"))


def code(folder):
    return (folder / "bundle/kernels.ptx").read_text()


def contractions(bundle):
    schedules = [kernel["schedule"] for kernel in bundle["kernels"]]
    launched = [schedules[step["launch"]["kernel"]] for step in bundle["program"]]
    return [schedule for schedule in launched if schedule.startswith("contract")]


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16"])
def test_projections_of_one_input_are_one_launch(p, element, tmp_path):
    x = p.random(element, 1, 21, 40, reach=2)
    for columns in (48, 16, 24):
        product = op.matmul(x, weight(p, element, 1, 40, columns, reach=2), element=element)
        biased = op.add(op.reshape(product, 21, columns), weight(p, element, 1, columns))
        p.expect(op.reduce("max", biased, 1))
    assert len(contractions(inspect(p, tmp_path))) == 1
    p.check()


def test_sibling_convolutions_and_unlike_followers(p, tmp_path):
    x, window = p.random("f32", 1, 9, 9, 5), ((1, 1), (1, 1, 1, 1), (1, 1))
    outputs = [
        op.convolve(x, weight(p, "f32", channels, 3, 3, 5), weight(p, "f32", channels), *window)
        for channels in (8, 16, 8, 24)
    ]
    outputs[1] = op.apply("abs", outputs[1])
    p.expect(*[op.reduce("sum", each, 1) for each in outputs])
    assert len(contractions(inspect(p, tmp_path))) == 1
    p.check()


def test_siblings_join_before_a_rotary_embedding(p, tmp_path):
    x, cos, sin = (
        p.random("f32", 1, 21, 40),
        weight(p, "f32", 1, 21, 16),
        weight(p, "f32", 1, 21, 16),
    )
    for _ in "qk":
        y = op.matmul(x, weight(p, "f32", 1, 40, 16))
        halves = [op.sliced(y, (0, 0, start), (1, 21, 8)) for start in (8, 0)]
        p.expect(op.add(op.mul(y, cos), op.mul(op.concat(halves, 2), sin)))
    assert len(contractions(inspect(p, tmp_path))) == 1
    p.check()


def test_siblings_stay_apart_where_their_epilogues_would_need_kernels(p, tmp_path):
    x = p.random("f32", 1, 20, 16)
    first, second = (op.matmul(x, weight(p, "f32", 1, 16, it)) for it in (24, 32))
    p.expect(op.apply("abs", first), op.negate(second))
    assert inspect(p, tmp_path)["launch_count"] == 2
    p.check()


@pytest.mark.parametrize("zero", [0, -128, 5])
def test_bytes_go_to_tensor_cores(p, zero, tmp_path):
    x = p.random("i8", 2, 9, 11, 32, reach=127)
    filters, bias = weight(p, "i8", 40, 3, 3, 32, reach=127), weight(p, "i32", 40)
    p.expect(op.convolve(x, filters, bias, (2, 1), (1, 1, 2, 0), (1, 1), (zero, 0)))
    rows = p.random("i8", 1, 37, 70, reach=127)
    p.expect(op.matmul(rows, weight(p, "i8", 1, 70, 35, reach=127), (zero, 0)))
    # The units read these down their columns.
    turned = op.transpose(p.random("i8", 2, 100, 48, reach=127), 0, 2, 1)
    p.expect(op.matmul(turned, p.random("i8", 2, 100, 64, reach=127)))
    bundle = inspect(p, tmp_path)
    assert bundle["launch_count"] == 3
    assert all("MMA" in each for each in contractions(bundle))
    assert ".s32.s8.s8.s32" in code(tmp_path)
    p.check()


def to_tf32(values):
    return ((stored(values, "f32").view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


ROUNDINGS = {"full": lambda x: x, "tf32": to_tf32, "half": lambda x: stored(x, "f16")}


@pytest.mark.parametrize("precision", ROUNDINGS)
@pytest.mark.parametrize("turned", [False, True])
def test_precision_rounds_the_factors_and_nothing_else(p, precision, turned, tmp_path):
    x, y = (p.argument("f32", p.rng.uniform(-1, 1, shape)) for shape in [(1, 72, 72), (1, 72, 40)])
    w = p.constant("f32", p.rng.uniform(-1, 1, (1, 72, 50)))
    x = op.transpose(x, 0, 2, 1) if turned else x
    p.expect(op.matmul(x, y), op.matmul(x, w))
    flags = ["--precision", precision]
    results = run_text(*p.source([value for value, _ in p.results]), "--device", "sim", *flags)
    for got, right in zip(results, (y, w), strict=True):
        left, right = (ROUNDINGS[precision](each.data).astype("f8") for each in (x, right))
        np.testing.assert_allclose(got, left @ right, rtol=0, atol=1e-5)
    (stored_weight,) = inspect(p, tmp_path, *flags)["weights"]
    assert stored_weight["element"] == ("f16" if precision == "half" else "f32")
    types = set(re.findall(r"mma\.sync\S*\.f32\.(\w+)\.\w+\.f32", code(tmp_path)))
    assert types == {"full": set(), "tf32": {"tf32"}, "half": {"f16"}}[precision]


@anywhere
def test_half_precision_keeps_padding_and_sums_of_squares(p):
    x = p.random("f32", 1, 7, 7, 8)
    window = ((1, 1), (1, 1, 1, 1), (1, 1))
    p.expect(op.convolve(x, weight(p, "f32", 16, 3, 3, 8), weight(p, "f32", 16), *window))
    big = p.argument("f32", np.full((1, 1, 3), 2.0**20))
    p.expect(op.reduce("sum", op.mul(big, big), 2))
    p.check("--precision", "half")
    # With dynamic sizes this one could have more rows, and is a matmul like any other.
    p.expect(op.matmul(big, op.transpose(big, 0, 2, 1)))
    p.check_once(["--precision", "half"], dynamic=False)


def test_a_weight_is_turned_to_its_aligned_side(p, tmp_path):
    p.expect(op.matmul(p.random("f32", 1, 20, 32), weight(p, "f32", 1, 32, 51)))
    assert [each["shape"] for each in inspect(p, tmp_path)["weights"]] == [[51, 32]]
    assert "cp.async.ca" not in code(tmp_path)
    p.check()


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16", "i8"])
def test_a_small_result_with_a_long_depth_is_summed_in_slices(p, element, tmp_path):
    x, y = p.random(element, 1, 19, 2100, reach=1), p.random(element, 1, 2100, 37, reach=1)
    p.expect(op.matmul(x, y))
    assert element == "i8" or "slices" in contractions(inspect(p, tmp_path))[0]
    p.check()


@pytest.mark.parametrize("element", ["f32", "f16", "i8"])
def test_a_very_long_depth_is_shared_among_workgroups(p, element, tmp_path):
    x, y = p.random(element, 1, 5, 17000, reach=1), p.random(element, 1, 17000, 12, reach=1)
    p.expect(op.matmul(x, y))
    first, _ = (step["launch"] for step in inspect(p, tmp_path)["program"])
    assert first["grid"][0] > 8
    p.check()


@anywhere
@pytest.mark.parametrize("element", ["f32", "i8"])
def test_kernels_write_their_pieces_of_a_concatenation_in_place(p, element, tmp_path):
    window, wide = ((1, 1), (1, 1, 1, 1), (1, 1)), "i32" if element == "i8" else element

    def layer(x, channels):
        """As exporters write it: NCHW outside."""
        x = op.transpose(x, 0, 2, 3, 1)
        filters = weight(p, element, channels, 3, 3, x.shape[3], reach=1)
        sums = op.convolve(x, filters, weight(p, wide, channels), *window)
        return op.transpose(
            op.cast(op.clamp(sums, 0, 6), element) if wide == element else op.cast(sums, element),
            0,
            3,
            1,
            2,
        )

    x = p.random(element, 2, 5, 6, 7)
    pooled = op.transpose(op.max_pool(op.transpose(x, 0, 2, 3, 1), (3, 3), *window[:2]), 0, 3, 1, 2)
    joined = op.concat([layer(x, 3), pooled, layer(op.reverse(x, 2), 9)], 1)
    p.expect(op.concat([layer(joined, 4), layer(op.reverse(joined, 3), 6)], 1))
    bundle = inspect(p, tmp_path)
    assert bundle["launch_count"] == 5
    assert bundle["workspace_bytes"] == joined.array.nbytes
    p.check()
