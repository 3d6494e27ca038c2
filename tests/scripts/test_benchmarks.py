"""The benchmarks' figures are only as good as the code that measures and judges them."""

import io
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from tosac_tools import ROOT
from tosac_tools.bench.chart import svg
from tosac_tools.bench.goals import judge
from tosac_tools.bench.measuring import Bench, checksum
from tosac_tools.bench.narrowing import narrow
from tosac_tools.bench.tables import markdown
from tosac_tools.bench.usage import CommandError, usage_of
from tosac_tools.elision import elide, restore, weight_shapes
from tosac_tools.program import run_text

MIB = 2**20

EXPORT = """func.func @main() -> (tensor<2xf32>, tensor<2xi64>) {
  %0 = "tosa.const"() <{values = dense_resource<late> : tensor<2xf32>}> : () -> tensor<2xf32>
  %1 = "tosa.const"() <{values = dense<"0x0000803F00000040"> : tensor<2xf32>}> : () -> tensor<2xf32>
  %2 = "tosa.const"() <{values = dense_resource<ids> : tensor<2xi64>}> : () -> tensor<2xi64>
  %3 = tosa.sub %1, %0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %3, %2 : tensor<2xf32>, tensor<2xi64>
}
{-#
  dialect_resources: {
    builtin: {
      ids: "0x080000000700000000000000FEFFFFFFFFFFFFFF",
      late: "0x040000000000404000008040"
    }
  }
#-}
"""


def compiled(seconds, launches=1):
    return {"cpu_seconds": seconds, "peak_bytes": MIB, "launches": launches, "scratch_bytes": 0}


def compared(name, ours, theirs, checksum=0):
    figures = {"tosac": ours, "iree": theirs, "iree_reused_from": None}
    return {"name": name, "checksum": checksum, **figures}


def results(date="today", **parts):
    setting = {"date": date, "machine": "a <CPU>", "tosac": "tosac", "runs": 1, "launch_limit": 9}
    return {**setting, **parts}


def test_usage_counts_a_grandchild_and_not_the_caller():
    ballast = np.ones(200 * MIB, np.uint8)
    work = "import time; held = b'x' * (50 << 20)\nwhile time.process_time() < 0.2: pass"
    usage = usage_of(["/bin/sh", "-c", '"$0" -c "$1"; true', sys.executable, work])
    assert usage.cpu_seconds >= 0.2
    assert 50 * MIB < usage.peak_bytes < ballast.nbytes


def test_a_failed_command_has_no_usage():
    with pytest.raises(CommandError, match=r"^no such op$"):
        usage_of(["/bin/sh", "-c", "echo 'a.mlir:1:1: error: no such op' >&2; exit 1"])


def test_narrowing_keeps_values_and_saturates():
    def program(values, element):
        ty = f"tensor<2x{element}>"
        line = f'%0 = "tosa.const"() <{{values = dense<{values}> : {ty}}}> : () -> {ty}'
        return f"func.func @main() -> {ty} {{\n{line}\nreturn %0 : {ty}\n}}"

    def narrowed(text):
        return run_text("".join(narrow(io.StringIO(text))), [], "--device", "sim")[-1]

    low = np.finfo(np.float32).min
    for text, want in [
        (EXPORT, np.int32([7, -2])),
        (program(f"[-3, {2**40}]", "i64"), np.int32([-3, 2**31 - 1])),
        (program("[0xFFF0000000000000, -1.0e300]", "f64"), np.float32([-np.inf, low])),
        (program(f'"0x{np.float64([0.1, 2]).tobytes().hex()}"', "f64"), np.float32([0.1, 2])),
    ]:
        np.testing.assert_array_equal(narrowed(text), want, strict=True)


def test_goals_leave_out_only_what_iree_refuses():
    models = [
        compared("a", compiled(1, 3), compiled(2, 4)),
        compared("b", compiled(1, 4), compiled(32, 6)),
        compared("c", compiled(50, 5), "no f64"),
    ]
    verdicts = [(v.result, v.met) for v in judge(results(models=models))]
    assert verdicts == [("0.125", True), ("7 (IREE: 10)", None), ("12", False)]
    models[0]["tosac"] = "a fault"
    assert [v.met for v in judge(results(models=models))] == [False]


def test_reused_figures_are_marked_in_tables_and_chart():
    model = ROOT / "examples/mlp.mlir"
    earlier = results("long ago", models=[compared("a", "", compiled(7), checksum(model))])
    now = results()
    now["models"] = [Bench(now, earlier).compare("a", model)]
    assert now["models"][0]["iree"] == compiled(7)
    note = "reused from a run of long ago on a <CPU>"
    assert note in markdown(now)
    assert note in "".join(ElementTree.fromstring(svg(now)).itertext())


def test_weights_are_replaced_in_the_order_of_their_use():
    elided = elide(io.StringIO(EXPORT))
    assert "803F" not in elided and "8040" not in elided
    assert elide(io.StringIO(elided)) == elided
    assert weight_shapes(elided) == [(2,), (2,)]

    text = io.StringIO()
    restore(elided, [((2,), np.float32(w).tobytes()) for w in ([10, 20], [1, 4])], text)
    difference, ids = run_text(text.getvalue(), [], "--device", "sim")
    assert (difference.tolist(), ids.tolist()) == ([9, 16], [7, -2])
    with pytest.raises(ValueError, match="weight 0"):
        restore(elided, [((3,), bytes(12))] * 2, io.StringIO())
