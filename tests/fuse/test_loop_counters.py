"""The host counts a loop's rounds, and tests what it can without asking the device."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest

from tosac_tools.program import run_files, tosac, write_program
from tosac_tools.tools import tosac_path

pytestmark = pytest.mark.on_source(1, 2, and_ptx=True)

T = "tensor<4xi32>"
X = np.arange(4, dtype=np.int32)


def loop(test, step, start="%start", bound="%bound"):
    """Adds the counter to a tensor in each round, and returns both."""
    return f"""func.func @main(%x: {T}, %start: i32, %bound: i32) -> ({T}, i32) {{
      %zero = arith.constant 0 : i32
      %step = arith.constant {step} : i32
      %r:2 = scf.while (%v = %x, %i = {start}) : ({T}, i32) -> ({T}, i32) {{
        %more = arith.cmpi {test}, %i, {bound} : i32
        scf.condition(%more) %v, %i : {T}, i32
      }} do {{
      ^bb0(%v: {T}, %i: i32):
        %all = tensor.splat %i : {T}
        %next = tosa.add %v, %all : ({T}, {T}) -> {T}
        %j = arith.addi %i, %step : i32
        scf.yield %next, %j : {T}, i32
      }}
      return %r#0, %r#1 : {T}, i32
    }}"""


def run(tmp_path, text, *inputs):
    """The results, and the host program."""
    model, files = write_program(tmp_path, text, [np.asarray(x, np.int32) for x in inputs])
    results = run_files(model, files, "--device", "sim", "-o", tmp_path / "bundle")
    return results, json.loads(tosac("inspect", tmp_path / "bundle", "--json"))["program"]


def only(kind, steps):
    (found,) = (step[kind] for step in steps if kind in step)
    return found


@pytest.mark.parametrize(
    ("test", "step", "start", "bound", "counts"),
    [
        ("slt", 1, 0, 5, range(5)),
        ("slt", 3, 7, 7, []),
        ("sle", 4, -5, 3, [-5, -1, 3]),
        ("sgt", -2, 6, 0, [6, 4, 2]),
        ("ne", 5, 5, 20, [5, 10, 15]),
        ("eq", 1, 2, 2, [2]),
        # The counter wraps, and the host must see that as a kernel would.
        ("sgt", 2**30, 1, 0, [1, 2**30 + 1]),
        ("sge", 1, 2**31 - 2, 0, [2**31 - 2, 2**31 - 1]),
    ],
)
def test_a_counter_takes_no_kernel_and_no_reading_in_a_round(
    tmp_path, test, step, start, bound, counts
):
    (values, last), program = run(tmp_path, loop(test, step), X, start, bound)
    np.testing.assert_array_equal(values, (X.astype(np.int64) + sum(counts)).astype(np.int32))
    assert last == np.int64(start + step * len(counts)).astype(np.int32)
    rounds = only("while", program)
    assert rounds["before"] == []
    assert isinstance(rounds["condition"], str)
    assert [kind for step in rounds["body"] for kind in step] == ["launch"]


@pytest.mark.parametrize(
    ("test", "step", "start", "rounds"),
    [
        ("sgt", 2**61, 2**61, 3),
        ("sge", 1, 2**63 - 2, 2),
        ("slt", -(2**62), -1, 2),
        ("ne", 2**62, 2**62, 3),
        ("slt", 3, -7, 3),
    ],
)
def test_an_i64_counter_wraps_on_the_host(tmp_path, test, step, start, rounds):
    text = """func.func @main(%start: i64, %step: i64) -> (i64, i32) {
      %zero = arith.constant 0 : i64
      %none = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %r:2 = scf.while (%i = %start, %n = %none) : (i64, i32) -> (i64, i32) {
        %more = arith.cmpi TEST, %i, %zero : i64
        scf.condition(%more) %i, %n : i64, i32
      } do {
      ^bb0(%i: i64, %n: i32):
        %j = arith.addi %i, %step : i64
        %m = arith.addi %n, %one : i32
        scf.yield %j, %m : i64, i32
      }
      return %r#0, %r#1 : i64, i32
    }""".replace("TEST", test)
    model, files = write_program(tmp_path, text, [np.int64(start), np.int64(step)])
    results = run_files(model, files, "--device", "sim", "-o", tmp_path / "bundle", timeout=120)
    assert results == [(start + rounds * step + 2**63) % 2**64 - 2**63, rounds]
    program = json.loads(tosac("inspect", tmp_path / "bundle", "--json"))["program"]
    assert isinstance(only("while", program)["condition"], str)


@pytest.mark.parametrize("rows", [5, 2**15 + 2**14])
def test_a_power_of_a_size_wraps_at_64_bits(tmp_path, rows):
    text = """func.func @main(%x: tensor<?xi32>) -> (i1, index) {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %rows = tensor.dim %x, %c0 : tensor<?xi32>
      %square = arith.muli %rows, %rows : index
      %fourth = arith.muli %square, %square : index
      %twice = arith.muli %fourth, %c2 : index
      %positive = arith.cmpi sgt, %twice, %c0 : index
      %greater = arith.maxsi %twice, %c2 : index
      return %positive, %greater : i1, index
    }"""
    wrapped = (2 * rows**4 + 2**63) % 2**64 - 2**63
    assert run(tmp_path, text, np.zeros(rows))[0] == [wrapped > 0, max(wrapped, 2)]


def test_an_inner_loop_starts_from_the_outer_counter_and_hands_on_its_own(tmp_path):
    text = f"""func.func @main(%x: {T}, %n: i32) -> ({T}, i32) {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %r:2 = scf.for %i = %zero to %n step %one iter_args(%v = %x, %total = %zero)
          -> ({T}, i32) : i32 {{
        %s:2 = scf.for %j = %i to %n step %one iter_args(%w = %v, %k = %total)
            -> ({T}, i32) : i32 {{
          %product = arith.muli %j, %k : i32
          %all = tensor.splat %product : {T}
          %next = tosa.add %w, %all : ({T}, {T}) -> {T}
          %more = arith.addi %k, %i : i32
          scf.yield %next, %more : {T}, i32
        }}
        scf.yield %s#0, %s#1 : {T}, i32
      }}
      return %r#0, %r#1 : {T}, i32
    }}"""
    want, total = X, 0
    for i in range(5):
        for j in range(i, 5):
            want, total = want + j * total, total + i
    (values, last), _ = run(tmp_path, text, X, 5)
    np.testing.assert_array_equal(values, want)
    assert last == total


@pytest.mark.parametrize("rows", [5, 40_000])
def test_the_host_wraps_a_product_of_sizes_as_a_kernel_would(tmp_path, rows):
    text = """func.func @main(%x: tensor<?xi32>) -> (i32, i64) {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %scale = arith.constant 60000 : i32
      %rows = tensor.dim %x, %c0 : tensor<?xi32>
      %narrow = arith.index_cast %rows : index to i32
      %product = arith.muli %narrow, %scale : i32
      %positive = arith.cmpi sge, %product, %zero : i32
      %r = scf.if %positive -> i32 { scf.yield %scale : i32 } else { scf.yield %zero : i32 }
      %wide = arith.index_cast %rows : index to i64
      %square = arith.muli %wide, %wide : i64
      %cube = arith.muli %square, %wide : i64
      return %r, %cube : i32, i64
    }"""
    results, program = run(tmp_path, text, np.zeros(rows))
    assert results == [60000 if rows * 60000 % 2**32 < 2**31 else 0, rows**3]
    assert isinstance(only("if", program)["condition"], str)


@pytest.mark.ptx_only
def test_ctrl_c_ends_an_endless_loop_and_writes_nothing(tmp_path):
    model, _ = write_program(tmp_path, loop("eq", 0, "%zero", "%zero"), [])
    command = [tosac_path(), "run", model, "--device", "sim", "--output-dir", tmp_path / "out"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background would pass on that it ignores the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        try:
            assert "random" in running.stderr.readline()
            time.sleep(0.3)
            assert running.poll() is None
            running.send_signal(signal.SIGINT)
            assert running.wait(timeout=20) == -signal.SIGINT
        finally:
            running.kill()
    assert not (tmp_path / "out").exists()
