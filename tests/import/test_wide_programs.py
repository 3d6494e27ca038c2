"""Compile time grows in step with the number of results, arguments and operands."""

import resource

import numpy as np
import pytest

from tosac_tools.program import run_text, tosac


def function(arguments, lines, results):
    """`arguments` and `results` are pairs of a value and its type."""
    values, types = (", ".join(part) for part in zip(*results, strict=True))
    head = ", ".join(f"{value}: {ty}" for value, ty in arguments)
    return f"func.func @main({head}) -> ({types}) {{ {' '.join(lines)} return {values} : {types} }}"


def many_results(count, ty="tensor<4xf32>"):
    """Most arguments are unused, so that they cost little but for their number."""
    lines = [f"%r{i} = tosa.abs %x{i} : ({ty}) -> {ty}" for i in range(count)]
    arguments = [(f"%x{i}", ty) for i in range(10 * count)]
    return function(arguments, lines, [(f"%r{i}", ty) for i in range(count)])


def wide_concat(count):
    ty, whole = "tensor<?x4xf32>", f"tensor<?x{4 * count}xf32>"
    values, types = [f"%x{i}" for i in range(count)], ", ".join([ty] * count)
    line = f"%y = tosa.concat {', '.join(values)} {{axis = 1 : i32}} : ({types}) -> {whole}"
    return function([(value, ty) for value in values], [line], [("%y", whole)])


def cpu_seconds(path, text):
    path.write_text(text)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    tosac(path, "--target", "cuda")
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


@pytest.mark.parametrize("make", [many_results, wide_concat])
def test_ten_times_as_wide_takes_about_ten_times_as_long(make, tmp_path):
    """A part that is quadratic takes a hundred times as long, and so soon doubles the ratio."""
    narrow, wide = (cpu_seconds(tmp_path / "model.mlir", make(count)) for count in (800, 8000))
    assert wide < 20 * narrow


def test_a_wide_concat_keeps_its_operands_apart():
    parts = list(np.random.default_rng(0).random((300, 3, 4), np.float32))
    [whole] = run_text(wide_concat(len(parts)), parts, "--device", "sim")
    np.testing.assert_array_equal(whole, np.concatenate(parts, axis=1))
