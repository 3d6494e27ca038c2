"""Plans with several launches, and with variants among which the host chooses at each call."""

import json
import re

import numpy as np
import pytest

import tosa_operations as op
from schedules import HOPPER
from test_attention import attend, expect_attention, heads
from tosa_program import Program, mismatch, ulp, unsized
from tosac_tools.manifest import reachable
from tosac_tools.program import run_files, run_text, tosac, write_program

pytestmark = pytest.mark.on_source(1, 3, and_ptx=True)


def with_dynamic(p, *axes):
    """The text and the inputs. Each of `axes` is an argument's number and its dynamic axis."""
    text, inputs = p.source([value for value, _ in p.results], dynamic=True)
    declared, casts = [], []
    for number, value in enumerate(p.arguments):
        sizes = ["?" if (number, axis) in axes else size for axis, size in enumerate(value.shape)]
        own = f"tensor<{'x'.join(map(str, sizes))}x{value.element}>"
        declared.append(f"{value.name}_given: {own}")
        cast = f"tensor.cast {value.name}_given : {own} to {unsized(value.type)}"
        casts.append(f"  {value.name} = {cast}")
    header, *lines = text.splitlines()
    header = f"func.func @main({', '.join(declared)}) ->{header.partition('->')[2]}"
    return "\n".join([header, *casts, *lines[len(casts) :]]), inputs


def launched(folder, text, inputs):
    """The schedules of the kernels that these inputs launch."""
    tosac(write_program(folder, text, [])[0], "-o", folder / "bundle")
    manifest = json.loads((folder / "bundle/manifest.json").read_text())
    steps = reachable(manifest["program"], [it.shape for it in inputs])
    return [manifest["kernels"][it["launch"]["kernel"]]["schedule"] for it in steps]


def check(p, folder, *axes):
    text, inputs = with_dynamic(p, *axes)
    for got, result in zip(run_text(text, inputs, "--device", "sim"), p.results, strict=True):
        assert mismatch(got, *result) is None
    return launched(folder, text, inputs)


def test_a_linear_layer_has_a_kernel_for_each_range_of_rows(tmp_path, target):
    kinds = []
    for rows in (1, 3, 40):
        p = Program()
        x, weight = p.random("f16", 1, rows, 1024, reach=1), p.random("f16", 1, 512, 1024, reach=1)
        product = op.matmul(x, op.transpose(weight, 0, 2, 1))
        p.expect(op.add(product, p.random("f32", 1, 1, 512)))
        kinds += [it.partition(",")[0] for it in check(p, tmp_path, (0, 1))]
    assert (kinds[0], kinds[-1]) == ("reduce", "contract")


def test_attention_streams_the_keys_only_for_few_queries(tmp_path):
    chosen = []
    for queries in (1, 70):
        p = Program()
        p.expect(attend(*heads(p, "f32", 2, queries, 1024, 32)), within=1e-5)
        chosen.append(check(p, tmp_path, (0, 1))[0])
    assert ["one query" in it for it in chosen] == [True, False]


def test_a_row_is_split_only_if_it_is_long(tmp_path):
    counts = []
    for length in (5, 300_001):
        p = Program()
        p.expect(op.reduce("sum", p.random("i32", 2, length), 1))
        counts.append(len(check(p, tmp_path, (0, 1))))
    assert counts == [1, 2]


@pytest.mark.parametrize(("shape", "axis"), [((2, 150_001), 1), ((150_001, 2), 0)])
def test_a_split_softmax_stores_its_statistics_too(shape, axis, tmp_path):
    p = Program()
    x = p.argument("f32", p.rng.normal(0, 2, shape))
    peak = op.reduce("max", x, axis)
    powers = op.apply("exp", op.sub(x, peak))
    total = op.reduce("sum", powers, axis)
    result = op.mul(powers, op.apply("reciprocal", total))
    p.expect(op.concat([peak, op.reduce("min", x, axis)], axis))
    for value in (total, result):
        p.expect(value, within=ulp(value) + 1e-5 * np.abs(value.data))
    assert len(launched(tmp_path, *p.source([result]))) == 5
    p.check()


def edges(bundle):
    """Each bound in a kernel's name, and its neighbours."""
    names = [it["name"] for it in json.loads((bundle / "manifest.json").read_text())["kernels"]]
    bounds = {int(it) for name in names for it in re.findall(r"_(?:upto|from)(\d+)", name)}
    assert bounds
    return sorted({it + step for it in bounds for step in (-1, 0, 1, 8)} - {0})


def check_edges(folder, make, axes, flags=(), most=5000):
    """`make` gives the program for a size, which is that of the dynamic `axes`."""
    text, _ = with_dynamic(make(77), *axes)
    tosac(write_program(folder, text, [])[0], "-o", folder / "bundle", *flags)
    for size in (it for it in edges(folder / "bundle") if it <= most):
        p = make(size)
        _, files = write_program(folder, "", [it.array for it in p.arguments])
        for got, result in zip(
            run_files(folder / "bundle", files, "--device", "sim"), p.results, strict=True
        ):
            assert mismatch(got, *result) is None, size


ON_BOTH = pytest.mark.parametrize("flags", [(), HOPPER], ids=["sm_80", "sm_90a"])


@pytest.mark.ptx_only
@ON_BOTH
@pytest.mark.sampled(1)
def test_a_linear_layer_at_each_guards_edge(flags, tmp_path):
    def make(rows):
        p = Program()
        x, weight = p.random("f16", 1, rows, 1024, reach=1), p.random("f16", 1, 256, 1024, reach=1)
        p.expect(op.matmul(x, op.transpose(weight, 0, 2, 1)))
        return p

    check_edges(tmp_path, make, [(0, 1)], flags, most=600)


@pytest.mark.ptx_only
@ON_BOTH
@pytest.mark.parametrize("axes", [[(0, 1)], [(1, 1), (2, 1)]], ids=["queries", "keys"])
def test_attention_at_each_guards_edge(axes, flags, tmp_path):
    def make(size):
        p = Program()
        expect_attention(*heads(p, "f16", 2, *((size, 520) if len(axes) == 1 else (3, size)), 64))
        return p

    check_edges(tmp_path, make, axes, flags, most=300 if len(axes) == 1 else 5000)


def test_a_norm_at_each_guards_edge(tmp_path):
    """The row's length is also that of the scale, unless that is 1."""

    def make(length):
        p = Program()
        x, scale = p.random("f32", 3, length), p.random("f32", 1, length)
        p.expect(op.mul(op.sub(x, op.reduce("max", x, 1)), scale))
        return p

    check_edges(tmp_path, make, [(0, 0), (0, 1), (1, 1)], most=40_000)
    for shapes in [((3, 1), (1, 9)), ((3, 16), (1, 1)), ((3, 0), (1, 0)), ((3, 1), (1, 0))]:
        x, scale = (np.arange(np.prod(it), dtype="f4").reshape(it) for it in shapes)
        (got,) = run_files(
            tmp_path / "bundle", write_program(tmp_path, "", [x, scale])[1], "--device", "sim"
        )
        np.testing.assert_array_equal(got, (x - x.max(1, keepdims=True, initial=-9)) * scale)
