"""Scans, sorts and updates of one long row: their launches, and their plans for dynamic sizes."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import custom_operations as ours
import tosa_operations as op
from reports import report
from tosa_program import Program, Value, mismatch, types, ulp, unsized
from tosac_tools import program
from tosac_tools.program import Array, run_files, run_text, tosac, write_program
from tosac_tools.targets import PORTABLE
from tosac_tools.tools import is_full_run

on_all = pytest.mark.on_source(1, 36, targets=ours.EVERY_TARGET, and_ptx=True)
Build = Callable[[Program, int], list[Value]]


def cumsum(p: Program, length: int) -> list[Value]:
    sums = ours.scan("add", p.argument("f32", p.rng.random(length)), 0)
    p.expect(sums, within=8 * ulp(sums))
    return [sums]


def sort(p: Program, length: int) -> list[Value]:
    results = ours.sort([p.argument("f32", p.rng.normal(size=length).round(3))], 0)
    p.expect(*results)
    return results


def top_50(p: Program, length: int) -> list[Value]:
    x = p.argument("f32", p.rng.normal(size=(1, length)).round(2))
    results = ours.sort([x], 1, descending=True, k=50)
    p.expect(*results)
    return results


def index_add(p: Program, length: int) -> list[Value]:
    """A few rows get most of the updates."""
    indices = p.argument("i32", np.minimum(p.rng.zipf(1.3, length), 1000) - 1)
    old, updates = (p.argument("f32", p.rng.random((rows, 8))) for rows in (1000, length))
    sums = ours.update("add", old, 0, indices, updates)
    p.expect(sums, within=8 * ulp(sums))
    return [sums]


def assert_right(p: Program, outputs: list[Array]) -> None:
    pairs = zip(outputs, p.results, strict=True)
    assert [why for got, result in pairs if (why := mismatch(got, *result))] == []


def launches(p: Program, folder: Path, *flags: str) -> list[dict[str, int]]:
    """As the report has them."""
    return [site for site in report(p, folder, *flags)["sites"] if "workgroups" in site]


@on_all
@pytest.mark.parametrize(
    ("build", "length", "most_launches"),
    [(cumsum, 2**20, 2), (sort, 2**20, 11), (top_50, 128_256, 2), (index_add, 2**17, 11)],
)
def test_a_long_row_is_spread_and_always_gives_the_same_bits(
    build: Build, length: int, most_launches: int, tmp_path: Path
) -> None:
    p, scale = Program(), 1 if is_full_run() else 16
    source = p.source(build(p, length // scale))
    first, second = (run_text(*source, "--device", "sim") for _ in range(2))
    assert_right(p, first)
    assert [it.tobytes() for it in first] == [it.tobytes() for it in second]

    flags = program.default_target.flags if program.default_target else []
    groups = [site["workgroups"] for site in launches(p, tmp_path, *flags)]
    assert len(groups) <= most_launches
    # One workgroup chooses among the winners of a top-k.
    assert min(groups[:1] if build is top_50 else groups) >= 32 // scale


@pytest.mark.on_source(0, 9, targets=ours.EVERY_TARGET, and_ptx=True)
@pytest.mark.parametrize("build", [cumsum, sort, top_50, index_add])
@pytest.mark.sampled(1)
def test_one_bundle_serves_every_length(build: Build, tmp_path: Path) -> None:
    """At both sides of each guard, and with 0, 1 and 2 rounds of the loop of merges."""
    p = Program()
    text = p.source(build(p, 777))[0].replace("<777x", "<?x").replace("x777x", "x?x")
    tosac("compile", write_program(tmp_path, text, [])[0], "-o", tmp_path / "bundle")
    lengths = [50, 224, 225, 1792, 1793, 3585, 7169, 15000, 70_001]
    for length in lengths if build is top_50 else [0, 1, *lengths]:
        p = Program(length)
        inputs = write_program(tmp_path, *p.source(build(p, length)))[1]
        assert_right(p, run_files(tmp_path / "bundle", inputs, "--device", "sim"))


@pytest.mark.on_source(1, 4, targets=[PORTABLE])
@pytest.mark.parametrize("build", [cumsum, sort, top_50, index_add])
def test_four_tensors_and_128_threads_are_enough(build: Build) -> None:
    p = Program()
    build(p, 9000)
    p.check_once(("--target", "spirv", "--arch", "vulkan1.1-min"), dynamic=False)


def test_a_loop_of_merges_inside_a_counted_loop() -> None:
    """Both count their rounds. Each round's number goes into the sort, and is added after it."""
    p = Program()
    x = p.random("i32", 9000, reach=1000)
    ty = unsized(types([x]))
    text = f"""
    func.func @main(%x: {ty}) -> {ty} {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %three = arith.constant 3 : i32
      %r = scf.for %i = %zero to %three step %one iter_args(%y = %x) -> {ty} : i32 {{
        %number = tensor.from_elements %i : tensor<1xi32>
        %turned = tosa.bitwise_xor %y, %number : ({ty}, tensor<1xi32>) -> {ty}
        %sorted = tosa.custom %turned {{domain_name = "tosac", operator_name = "sort",
          implementation_attrs = "axis=0"}} : ({ty}) -> {ty}
        %next = tosa.add %sorted, %number : ({ty}, tensor<1xi32>) -> {ty}
        scf.yield %next : {ty}
      }}
      return %r : {ty}
    }}"""
    want = x.array
    for number in range(3):
        want = np.sort(want ^ number) + number
    np.testing.assert_array_equal(run_text(text, [x.array], "--device", "sim")[0], want)


def test_neighbours_add_no_launch(tmp_path: Path) -> None:
    p = Program()
    x, y = p.random("f32", 8, 300), p.random("f32", 8, 300)
    values, indices = ours.sort([op.sub(x, y)], 1, k=4)
    p.expect(op.add(ours.scan("add", op.mul(x, y), 1), y), op.add(values, values), indices)
    assert len(launches(p, tmp_path)) == 2


def test_a_report_shows_the_loop_of_merges(tmp_path: Path) -> None:
    p = Program()
    text = p.source(sort(p, 777))[0].replace("<777x", "<?x")
    data = report(text, tmp_path, "--at", "0:0=15000")
    assert [site["workgroups"] for site in data["sites"]] == [9] * 4
    assert [step["kind"] for step in data["program"]] == ["site", "loop", "site"]


def test_top_k_moves_little_more_than_its_row(tmp_path: Path) -> None:
    p = Program()
    source = p.source(top_50(p, 30_000))
    run_text(*source, "--device", "sim", "--profile", tmp_path / "profile.json")
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert profile["global_bytes_read"] + profile["global_bytes_written"] <= 1.2 * 30_000 * 4
