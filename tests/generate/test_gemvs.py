"""A vector's norm, its products and their tails are one launch, which reads little twice."""

import numpy as np
import pytest

import custom_operations as custom
import tosa_operations as op
from profiles import profile
from schedules import check_each, tune
from test_attention import anywhere, inspect
from test_factors import weight
from test_sibling_products import linear
from tosa_program import Program


@pytest.fixture
def p():
    return Program()


def normed(p, element, width):
    """With two reductions, of which the second needs the first. All values stay whole."""
    x = op.cast(p.random(element, 1, 1, width, reach=2), "f32")
    centred = op.sub(x, op.reduce("max", x, 2))
    scale = op.clamp(op.reduce("sum", op.mul(centred, centred), 2), -2, 2)
    return op.cast(op.mul(op.mul(centred, scale), weight(p, "f32", 1, 1, width, reach=1)), element)


def halves_turned(x, depth):
    low, high = (op.sliced(x, (0, 0, it), (x.shape[0], 1, depth // 2)) for it in (0, depth // 2))
    return op.concat([op.negate(high), low], 2)


def pairs_turned(x, depth):
    pairs = op.reshape(x, x.shape[0], depth // 2, 2)
    even, odd = (op.sliced(pairs, (0, 0, it), (*pairs.shape[:2], 1)) for it in (0, 1))
    return op.reshape(op.concat([op.negate(odd), even], 2), *x.shape)


def expect_projections(x, project, turned, place):
    """Q, K and V of 6, 2 and 2 heads. K and V go to their caches."""
    p, depth = x.program, 12
    q, k, v = (op.reshape(it, -1, 1, depth) for it in project(x, [6 * depth, 2 * depth, 2 * depth]))
    cos, sin = (p.random("f32", 1, 1, depth) for _ in range(2))
    q, k = (op.add(op.mul(it, cos), op.mul(turned(it, depth), sin)) for it in (q, k))
    index = p.argument("i32", [place])
    p.expect(q, *(custom.update(None, p.random("f32", 2, 9, depth), 1, index, it) for it in (k, v)))


def apart(x, widths):
    return [linear(x, it, make=weight) for it in widths]


def untransposed(x, widths):
    return [linear(x, it, turned=False) for it in widths]


def sliced(x, widths):
    whole = op.add(linear(x, sum(widths)), x.program.random("f32", 1, 1, sum(widths)))
    starts = np.cumsum([0, *widths]).tolist()
    return [
        op.sliced(whole, (0, 0, start), (1, 1, it))
        for start, it in zip(starts, widths, strict=False)
    ]


@anywhere
@pytest.mark.parametrize("element", ["f32", "f16", "i8"])
def test_any_shape_in_either_layout(p, element):
    for rows, columns, turned in [
        (8, 32, True),
        (77, 203, True),
        (77, 203, False),
        (264, 1160, False),
        (40, 4672, True),
    ]:
        x = p.random(element, 1, 1, columns)
        w = p.random(element, 1, *((rows, columns) if turned else (columns, rows)))
        w = op.transpose(w, 0, 2, 1) if turned else w
        p.expect(op.matmul(x, w, element="i32" if element == "i8" else "f32"))
    p.check_once((), dynamic=False)


@anywhere
@pytest.mark.parametrize(
    ("project", "turned", "place"),
    [
        (apart, halves_turned, 4),
        (untransposed, halves_turned, 9),
        (sliced, pairs_turned, 8),
        (untransposed, pairs_turned, -1),
    ],
)
def test_norm_projections_rotation_and_caches(p, project, turned, place, tmp_path, target):
    expect_projections(normed(p, "f16", 200), project, turned, place)
    p.check()
    if target is None:
        assert len(inspect(p, tmp_path)["kernels"]) == 1


def test_a_rotation_of_part_of_a_head_is_left_to_another_kernel(p):
    y = op.reshape(linear(normed(p, "f32", 64), 80), 4, 1, 20)
    front, rest = op.sliced(y, (0, 0, 0), (4, 1, 8)), op.sliced(y, (0, 0, 8), (4, 1, 12))
    p.expect(op.concat([op.add(front, halves_turned(front, 8)), rest], 2), op.reverse(y, 2))
    p.check()


def test_a_tail_that_only_swaps_twins_of_one_load_each(p):
    x = p.random("f16", 1, 1, 32)
    codes = p.constant("i8", p.rng.integers(0, 16, (1, 64, 32)))
    y = op.matmul(x, op.transpose(op.cast(codes, "f16"), 0, 2, 1), element="f32")
    p.expect(op.reverse(op.reshape(y, 32, 2), 1), op.reverse(op.reshape(y, 4, 2, 8), 1))
    p.check()


def test_a_tail_that_waits_for_other_work_on_the_product(p):
    x = normed(p, "f32", 48)
    a, b = linear(x, 48), linear(x, 48)
    p.expect(op.sub(a, op.reduce("max", b, 2)), op.add(b, linear(op.clamp(a, -1, 1), 48)), a, x)
    p.check()


def test_a_cache_that_the_kernel_also_reads_keeps_its_old_values(p):
    cache, index = p.random("f32", 1, 6, 40), p.argument("i32", [2])
    row = linear(op.sliced(cache, (0, 2, 0), (1, 1, 40)), 40)
    p.expect(custom.update(None, cache, 1, index, row))
    p.check()


def test_a_gated_layer_reads_little_but_its_weights(p, tmp_path):
    x = normed(p, "f16", 512)
    hidden = op.mul(op.clamp(linear(x, 1024), 0, 1), op.clamp(linear(x, 1024), -4, 4))
    p.expect(op.add(linear(op.cast(hidden, "f16"), 512), p.random("f32", 1, 1, 512)))
    p.check()
    counted = profile(p, tmp_path)
    assert counted["launches"] == 2
    assert counted["global_bytes_read"] < 1.1 * 3 * 1024 * 512 * 2
    assert counted["bank_conflicts"] == 0


def test_a_matrix_with_rows_enough_fills_the_gpu(p, tmp_path):
    p.expect(linear(p.random("f16", 1, 1, 512), 2048, make=weight))
    (step,) = inspect(p, tmp_path, "--arch", "sm_90")["program"]
    assert step["launch"]["grid"][0] >= 120


def test_every_schedule(p, tmp_path):
    p.expect(op.clamp(linear(normed(p, "f16", 328), 100), 0, 90))
    names = [it.split(": ")[1] for it in tune(p, tmp_path)[1]]
    assert len(names) > 2 and all("GEMV" in it for it in names)
    check_each(p, tmp_path, names)
