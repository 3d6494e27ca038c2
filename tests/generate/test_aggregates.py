"""Reductions of several values: with a combiner of their own, and argmax and variance."""

import json

import numpy as np
import pytest

import custom_operations as ours
import tosa_operations as op
from tosa_program import Program
from tosac_tools.program import run_text

pytestmark = pytest.mark.on_source(1, 16, targets=ours.EVERY_TARGET, and_ptx=True)

# The greatest value, how often it occurs, and the sum of another.
PEAKS = ours.Combiner(
    "peaks",
    ["f16", "i32", "f32"],
    [-np.inf, 0, 0],
    """  %r0 = arith.maximumf %a0, %b0 : f16
  %none = arith.constant 0 : i32
  %a_has = arith.cmpf oeq, %a0, %r0 : f16
  %b_has = arith.cmpf oeq, %b0, %r0 : f16
  %a = arith.select %a_has, %a1, %none : i32
  %b = arith.select %b_has, %b1, %none : i32
  %r1 = arith.addi %a, %b : i32
  %r2 = arith.addf %a2, %b2 : f32""",
    lambda a0, a1, a2, b0, b1, b2: (np.maximum(a0, b0), (a0 >= b0) * a1 + (b0 >= a0) * b1, a2 + b2),
)

# Streamed along and across rows, and split over workgroups.
LONG = [((3, 20001), 1), ((20000, 8), 0), ((2, 150_000), 1)]


@pytest.fixture
def p():
    return Program()


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]])
def test_a_combiner_of_three_values(p, flags):
    for shape, axis in [
        ((1, 1), 0),
        ((7, 3), 1),
        ((2, 33, 64), 1),
        ((5, 1001), 1),
        ((20000, 4), 0),
        ((1, 70001), 1),
    ]:
        x, y = p.argument("f16", p.whole_numbers("f16", shape) - 9), p.random("f32", *shape)
        peak, count, total = PEAKS.reduce(
            [x, p.constant("i32", np.ones(shape)), op.mul(y, y)], axis
        )
        p.expect(peak, count, op.sub(y, total))
    p.check(*flags)


@pytest.mark.parametrize("nan_mode", ["PROPAGATE", "IGNORE"])
def test_argmax_of_long_rows_takes_the_first(p, nan_mode):
    for shape, axis in LONG:
        data = np.moveaxis(p.whole_numbers("f32", shape, 3000) - 4000.0, axis, 1)
        data[0, [9000, 17000]] = np.nan
        data[1] = np.nan if axis else -np.inf
        p.expect(op.argmax(p.argument("f32", np.moveaxis(data, 1, axis)), axis, nan_mode))
    p.expect(op.argmax(p.random("i32", 2, 70000, reach=9000), 1))
    p.check()


@pytest.mark.parametrize("length", [20001, 150_000])
def test_argmax_in_linalg_counts_what_comes_before_a_nan(p, length):
    """As torch-mlir writes it."""
    x, best, place = f"tensor<3x{length}xf32>", "tensor<3xf32>", "tensor<3xi64>"
    text = f"""
    #all = affine_map<(i, j) -> (i, j)>
    #row = affine_map<(i, j) -> (i)>
    func.func @main(%x: {x}) -> {place} {{
      %low = arith.constant dense<0xFF800000> : {best}
      %first = arith.constant dense<0> : {place}
      %r:2 = linalg.generic {{indexing_maps = [#all, #row, #row],
          iterator_types = ["parallel", "reduction"]}}
          ins(%x : {x}) outs(%low, %first : {best}, {place}) {{
      ^bb0(%value: f32, %best: f32, %place: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %most = arith.maximumf %value, %best : f32
        %beats = arith.cmpf ogt, %value, %best : f32
        %new = arith.select %beats, %here, %place : i64
        linalg.yield %most, %new : f32, i64
      }} -> ({best}, {place})
      return %r#1 : {place}
    }}"""
    data = p.whole_numbers("f32", (3, length), 3000).astype(np.float32)
    data[1, 900], data[1, 5000], data[2, 0] = np.nan, 9999, np.nan
    (got,) = run_text(text, [data], "--device", "sim")
    assert got.tolist() == [data[0].argmax(), data[1, :900].argmax(), 0]


def variance(p, x, axis):
    """As exporters write it. Returns the deviations too."""
    share = p.constant("f32", np.full((1, 1), 1 / x.shape[axis]))
    deviations = op.sub(x, op.mul(op.reduce("sum", x, axis), share))
    return deviations, op.mul(op.reduce("sum", op.mul(deviations, deviations), axis), share)


@pytest.mark.parametrize("mean", [0, 1e4])
@pytest.mark.parametrize("first", [0, 3e3])
def test_variance_keeps_its_digits(p, mean, first):
    """The first element, which the others count from, may be far from them."""
    for shape, axis in LONG:
        data = p.rng.normal(mean, 1, shape)
        np.moveaxis(data, axis, 0)[0] += first
        x = p.argument("f32", data)
        _, result = variance(p, x, axis)
        result.data = x.data.var(axis, keepdims=True)
        # The program's own mean is a few ulp off, and the square of that is in its result.
        p.expect(result, within=2e-6 * result.data + (4 * 2.0**-23 * mean) ** 2)
    p.check()


def test_squares_about_any_centre(p):
    x = p.random("f32", 3, 20000)
    deviations = op.sub(x, op.reduce("sum", x, 1))
    squares = op.reduce("sum", op.mul(deviations, deviations), 1)
    p.expect(squares, within=1e-6 * squares.data)
    p.check()


def test_variance_of_infinities_and_of_huge_values(p):
    """Powers of two keep the mean exact."""
    data = np.full((4, 2**15), 2.0**100)
    data[1, 0], data[2, 777], data[3, ::2] = np.inf, np.nan, -(2.0**100)
    p.expect(variance(p, p.argument("f32", data), 1)[1])
    p.check()


def test_squares_are_nan_only_where_a_deviation_is(p):
    rows = [[np.inf], [3e38, -3e38], [np.inf, -np.inf], [1, np.nan], [-np.inf], [np.inf], [1]]
    data, centres = np.ones((len(rows), 20000)), [0, 0, 0, 0, np.inf, np.inf, np.inf]
    for row, start in zip(data, rows, strict=True):
        row[: len(start)] = start
    x = p.argument("f32", data)
    deviations = op.sub(x, p.argument("f32", np.reshape(centres, (-1, 1))))
    p.expect(op.reduce("sum", x, 1), within=np.inf)
    p.expect(op.reduce("sum", op.mul(deviations, deviations), 1))
    assert np.isnan(p.results[1][0].data).ravel().tolist() == [0, 0, 0, 1, 0, 1, 0]
    p.check()


@pytest.mark.ptx_only
@pytest.mark.parametrize(("shape", "axis"), LONG)
@pytest.mark.parametrize("kind", ["argmax", "variance"])
def test_a_streamed_row_is_read_once(p, kind, shape, axis, tmp_path):
    x = p.random("f32", *shape)
    result = op.argmax(x, axis) if kind == "argmax" else variance(p, x, axis)[1]
    run_text(*p.source([result]), "--device", "sim", "--profile", tmp_path / "profile.json")
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert profile["launches"] <= 2
    # In sectors, since the lanes that read one value share that.
    assert 32 * profile["global_sectors"] <= 1.2 * x.array.nbytes
