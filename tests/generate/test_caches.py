"""A KV cache is written at one position, and read only as far as a length that the call gives."""

import numpy as np
import pytest

import custom_operations as custom
import tosa_operations as op
from profiles import profile
from test_attention import anywhere, expect_attention, inspect, number, uniform
from test_skipped_keys import LOWEST, for_heads
from tosa_program import Program

SLOTS, DEPTH = 1500, 32


@pytest.fixture
def p():
    return Program()


def positions(p, count, axis=2):
    return p.constant(
        "i32", np.arange(count).reshape([count if it == axis else 1 for it in range(3)])
    )


def selecting(shown):
    return lambda x: op.select(shown, x, number(x, -np.inf))


def adding(shown):
    return lambda x: op.add(x, op.select(shown, number(x, 0), number(x, LOWEST["f32"])))


def expect_cached(p, lasts, queries, hide, window=None, cache=None):
    """Each sequence has one head of keys and three of queries. Its first query is at `lasts`."""
    count = len(lasts)
    own = op.add(p.argument("i32", np.reshape(lasts, (-1, 1, 1))), positions(p, queries, 1))
    shown = op.apply("greater_equal", own, positions(p, SLOTS))
    if window:
        recent = op.apply("greater", number(own, window), op.sub(own, positions(p, SLOTS)))
        shown = op.apply("logical_and", shown, recent)
    k, v = (for_heads((cache or uniform)(p, "f16", count, SLOTS, DEPTH), 3) for _ in range(2))
    expect_attention(uniform(p, "f16", 3 * count, queries, DEPTH), k, v, hide(for_heads(shown, 3)))


@anywhere
@pytest.mark.parametrize(
    ("queries", "hide", "window"), [(1, selecting, None), (2, adding, 70), (40, adding, None)]
)
def test_each_sequence_has_its_own_length(p, queries, hide, window):
    """Some see no key, and some have lengths at which sums wrap."""
    expect_cached(
        p,
        [0, 127, 128, 700, SLOTS - 1, SLOTS + 9, -50, 2**31 - 50, -(2**31) + 9],
        queries,
        hide,
        window,
    )
    p.check()


def paged(p, element, count, slots, depth):
    pool = uniform(p, element, 1, count * slots // 20, 20 * depth)
    table = p.argument("i32", p.rng.permutation(pool.shape[1])[None])
    return op.reshape(op.gather(pool, table), count, slots, depth)


@pytest.mark.parametrize(
    ("cache", "window", "live"), [(None, None, 400), (None, 200, 300), (paged, None, 400)]
)
def test_only_live_keys_are_read(p, cache, window, live, tmp_path):
    expect_cached(p, [99, 1299 if window else 299], 1, selecting, window, cache)
    p.check()
    counted = profile(p, tmp_path)
    assert counted["launches"] == 2
    assert counted["global_bytes_read"] < 2 * live * 2 * DEPTH * 2


def test_a_prompt_reads_only_the_keys_before_it(p, tmp_path):
    def read(start):
        p.results.clear()
        expect_cached(p, [start], 100, adding)
        return profile(p, tmp_path)["global_bytes_read"]

    assert read(20) < 0.6 * read(SLOTS - 100)


def test_a_row_of_a_constant_triangle_is_a_length(p, tmp_path):
    triangle = p.constant("i8", np.tri(SLOTS)[None])
    shown = op.cast(op.gather(triangle, p.argument("i32", [[200]])), "i1")
    expect_attention(
        *(uniform(p, "f16", 1, it, DEPTH) for it in (1, SLOTS, SLOTS)), selecting(shown)
    )
    p.check()
    assert profile(p, tmp_path)["global_bytes_read"] < SLOTS * DEPTH * 2


@pytest.mark.parametrize("places", [(3, 39), (-1, 40)])
def test_a_select_at_one_position_is_an_update(p, places, tmp_path):
    is_here = op.apply(
        "equal", positions(p, 40, 1), p.argument("i32", np.reshape(places, (2, 1, 1)))
    )
    p.expect(op.select(is_here, p.random("f32", 2, 1, 8), p.random("f32", 2, 40, 8)))
    p.check()
    assert [it["schedule"].split(",")[0] for it in inspect(p, tmp_path)["kernels"]] == ["update"]


@pytest.mark.parametrize("start", [5, -7, 30])
def test_positions_that_count_need_no_sort(p, start, tmp_path):
    places = op.reshape(op.add(positions(p, 20), p.argument("i32", [[[start]]])), 20)
    p.expect(custom.update(None, p.random("f32", 2, 40, 8), 1, places, p.random("f32", 2, 20, 8)))
    p.check()
    assert not any("sort" in it["schedule"] for it in inspect(p, tmp_path)["kernels"])
