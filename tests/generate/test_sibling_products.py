"""Products of one input with several weights are one launch, whatever follows each."""

import numpy as np
import pytest

import tosa_operations as op
from schedules import HOPPER, check_each, tune
from test_attention import anywhere, inspect
from test_factors import weight
from tosa_program import Program


@pytest.fixture
def p():
    return Program()


def linear(x, columns, make=Program.random, turned=True):
    p, depth = x.program, x.shape[2]
    w = make(p, x.element, 1, *((columns, depth) if turned else (depth, columns)))
    return op.matmul(x, op.transpose(w, 0, 2, 1) if turned else w, element="f32")


def expect_gated(x, columns, make=Program.random):
    gate, up = (linear(x, columns, make) for _ in range(2))
    x.program.expect(op.mul(op.clamp(gate, 0, 50), up))


def expect_projections(x, widths, turned=True):
    """Each has a bias, and all meet in one later kernel."""
    p = x.program
    parts = [op.add(linear(x, it, turned=turned), p.random("f32", 1, 1, it)) for it in widths]
    sums = [op.reduce("max", op.reverse(it, 1), 2) for it in parts]
    p.expect(
        op.concat([op.reduce("sum", it, 1) for it in parts], 2), op.add(sums[0], op.add(*sums[1:]))
    )


def products(bundle):
    return [it["schedule"] for it in bundle["kernels"] if it["schedule"].startswith("contract")]


@anywhere
@pytest.mark.parametrize("make", [Program.random, weight])
@pytest.mark.parametrize(
    ("element", "sizes"), [("f16", (70, 136, 200)), ("f32", (33, 50, 67)), ("bf16", (1, 64, 96))]
)
def test_a_gated_mlp(p, element, sizes, make, tmp_path):
    expect_gated(p.random(element, 1, *sizes[:2]), sizes[2], make)
    assert inspect(p, tmp_path)["launch_count"] == 1
    p.check()


@anywhere
def test_three_with_unlike_epilogues(p, tmp_path):
    x = p.random("f16", 1, 50, 72)
    q, k, v = (linear(x, 88) for _ in range(3))
    p.expect(op.add(q, p.random("f32", 1, 1, 88)), op.cast(k, "f16"), op.transpose(v, 0, 2, 1))
    assert inspect(p, tmp_path)["launch_count"] == 1
    p.check()


def test_one_that_reads_the_other_waits_for_it(p, tmp_path):
    x = p.random("f32", 1, 40, 40, reach=2)
    p.expect(op.matmul(x, op.matmul(x, p.random("f32", 1, 40, 40))))
    assert inspect(p, tmp_path)["launch_count"] == 2
    p.check()


@pytest.mark.parametrize("turned", [True, False])
@pytest.mark.parametrize(("element", "depth"), [("f16", 136), ("f32", 40), ("f16", 4096)])
@pytest.mark.sampled(2)
def test_arguments_of_unlike_widths_are_copied_in_the_background(
    p, element, depth, turned, tmp_path
):
    expect_projections(p.random(element, 1, 19, depth, reach=1), (192, 64, 128), turned)
    assert len(products(inspect(p, tmp_path))) == 1
    assert "cp.async" in (tmp_path / "bundle/kernels.ptx").read_text()
    p.check()


def test_one_row_of_them(p, tmp_path):
    x = p.random("f16", 1, 1, 256)
    parts = [linear(x, it) for it in (192, 64, 64)]
    p.expect(op.concat([op.reverse(it, 2) for it in parts], 2))
    p.check()


@pytest.mark.parametrize("turned", [True, False])
@pytest.mark.sampled(1)
def test_on_hopper(p, turned, tmp_path):
    expect_projections(p.random("f16", 1, 300, 200, reach=2), (256, 128, 128), turned)
    expect_gated(p.random("f16", 1, 300, 200), 136)
    names = [
        "128x128x64 tiles, 4 stages, TMA and wgmma, persistent, clusters of 2",
        "64x64x64 tiles, 3 stages, TMA and wgmma",
    ]
    check_each(p, tmp_path, [f"contract, {it}" for it in names], *HOPPER)


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_every_schedule_agrees(p, element, tmp_path):
    expect_gated(p.random(element, 1, 150, 264), 140)
    _, lines = tune(p, tmp_path)
    assert len(lines) > 3 and np.all([line.endswith(" ms") for line in lines])
