"""A `cf.assert` that fails, fails the call."""

import json

import numpy as np
import pytest

from host_program import Caller, CallError
from tosac_tools.program import TosacError, run_text, tosac, write_program
from tosac_tools.source_check.judge import judge_host_function
from tosac_tools.targets import CUDA, GFX942

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)
LOOKUP = """func.func @main(%table: tensor<4x3xf32>, %ids: tensor<?xi64>) -> tensor<?x3xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i64
  %size = arith.constant 4 : i64
  %count = tensor.dim %ids, %c0 : tensor<?xi64>
  %empty = tensor.empty(%count) : tensor<?x3xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<?xi64>) outs(%empty : tensor<?x3xf32>) {
  ^bb0(%id: i64, %unused: f32):
    %below = arith.cmpi slt, %id, %size : i64
    cf.assert %below, "the id is \\"too big\\""
    %above = arith.cmpi sge, %id, %zero : i64
    cf.assert %above, "the id is negative"
    %row = arith.index_cast %id : i64 to index
    %column = linalg.index 1 : index
    %value = tensor.extract %table[%row, %column] : tensor<4x3xf32>
    linalg.yield %value : f32
  } -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}"""


def run(text, *inputs):
    return run_text(text, inputs, "--device", "sim")


def fails(message, text, *inputs):
    with pytest.raises(TosacError, match=message) as failure:
        run(text, *inputs)
    assert failure.value.status == 1


@pytest.mark.on_source(1, 4, and_ptx=True)
def test_a_guarded_lookup_gives_its_rows_or_the_message_and_its_place():
    ids = np.int64([3, 0, 1])
    np.testing.assert_array_equal(run(LOOKUP, TABLE, ids)[0], TABLE[ids])
    fails('line 12, column 5 failed: the id is "too big"', LOOKUP, TABLE, np.int64([0, 4]))
    fails("line 14, column 5 failed: the id is negative", LOOKUP, TABLE, np.int64([0] * 999 + [-1]))


def test_an_assertion_counts_though_nothing_uses_its_operation():
    text = LOOKUP.replace("return %y", "return %empty")
    fails("too big", text, TABLE, np.int64([9]))


def scalars(lines, result="%n"):
    return f"""func.func @main(%n: i32) -> i32 {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %five = arith.constant 5 : i32
      %true = arith.constant true
      %false = arith.constant false
      %small = arith.cmpi slt, %n, %five : i32
      %odd = arith.trunci %n : i32 to i1
      {lines}
      return {result} : i32
    }}"""


def test_the_first_failure_is_reported():
    text = scalars('cf.assert %small, "big"\ncf.assert %odd, "even"')
    assert run(text, np.int32(3)) == [3]
    fails("even", text, np.int32(2))
    fails("big", text, np.int32(8))


def test_an_assertion_in_a_branch_holds_only_there():
    text = scalars('scf.if %odd { cf.assert %false, "odd" } else { cf.assert %small, "big" }')
    assert run(text, np.int32(2)) == [2]
    fails("odd", text, np.int32(3))
    fails("big", text, np.int32(8))


@pytest.mark.parametrize("place", ["TEST", "BODY", "BEFORE"])
def test_a_failure_ends_a_loop_that_would_not_end(place):
    text = scalars(
        """BEFORE
        %r = scf.while (%i = %n) : (i32) -> i32 {
          %low = arith.cmpi sle, %i, %five : i32
          TEST
          %other = arith.cmpi ne, %i, %five : i32
          scf.condition(%other) %i : i32
        } do {
        ^bb0(%i: i32):
          %low = arith.cmpi sle, %i, %five : i32
          BODY
          %next = arith.addi %i, %one : i32
          scf.yield %next : i32
        }""",
        "%r",
    )
    text = text.replace(place, f'cf.assert %{"small" if place == "BEFORE" else "low"}, "past five"')
    text = text.replace("TEST", "").replace("BODY", "").replace("BEFORE", "")
    assert run(text, np.int32(1)) == [5]
    fails("past five", text, np.int32(6))


def test_a_counted_loop_does_not_start_after_a_failure_and_reports_its_own():
    lines = """cf.assert %small, "too many"
      %r = scf.for %i = %zero to %n step %one iter_args(%sum = %zero) -> i32 : i32 {
        %fits = arith.cmpi slt, %sum, %one : i32
        cf.assert %fits, "the sum grew"
        %next = arith.addi %sum, %i : i32
        scf.yield %next : i32
      }"""
    assert run(scalars(lines, "%r"), np.int32(2)) == [1]
    fails("the sum grew", scalars(lines, "%r"), np.int32(4))
    fails("too many", scalars(lines, "%r"), np.int32(2**31 - 1))


def test_a_loop_that_makes_no_round_asserts_nothing():
    text = scalars('scf.for %i = %zero to %n step %one : i32 { cf.assert %false, "a round" }')
    assert run(text, np.int32(0)) == [0]
    fails("a round", text, np.int32(1))


def test_random_inputs_stay_inside_a_guarded_table(tmp_path):
    model, _ = write_program(tmp_path, LOOKUP, [])
    assert "tensor<99x3xf32>" in tosac("run", model, "--device", "sim", "--dim", "1:0=99")


def test_a_branch_in_scalar_code_guards_its_assertion():
    text = """func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
      %nine = arith.constant 9 : i32
      %y = tensor.generate {
      ^bb0(%i: index):
        %v = tensor.extract %x[%i] : tensor<3xi32>
        %odd = arith.trunci %v : i32 to i1
        scf.if %odd {
          %small = arith.cmpi slt, %v, %nine : i32
          cf.assert %small, "odd and big"
        }
        tensor.yield %v : i32
      } : tensor<3xi32>
      return %y : tensor<3xi32>
    }"""
    np.testing.assert_array_equal(run(text, np.int32([1, 10, 7]))[0], [1, 10, 7])
    fails("odd and big", text, np.int32([1, 10, 11]))


def test_padding_asserts_only_where_it_pads():
    text = """func.func @main(%x: tensor<2xi32>, %banned: index) -> tensor<3xi32> {
      %zero = arith.constant 0 : i32
      %y = tensor.pad %x low[1] high[0] {
      ^bb0(%i: index):
        %allowed = arith.cmpi ne, %i, %banned : index
        cf.assert %allowed, "banned"
        tensor.yield %zero : i32
      } : tensor<2xi32> to tensor<3xi32>
      return %y : tensor<3xi32>
    }"""
    np.testing.assert_array_equal(run(text, np.int32([4, 5]), np.int64(1))[0], [0, 4, 5])
    fails("banned", text, np.int32([4, 5]), np.int64(0))


def summing(tested):
    return f"""func.func @main(%x: tensor<4xi32>) -> tensor<i32> {{
      %zero = arith.constant 0 : i32
      %start = arith.constant dense<0> : tensor<i32>
      %y = linalg.reduce ins(%x : tensor<4xi32>) outs(%start : tensor<i32>) dimensions = [0]
          (%value: i32, %sum: i32) {{
        %holds = arith.cmpi sge, {tested}, %zero : i32
        cf.assert %holds, "negative"
        %next = arith.addi %value, %sum : i32
        linalg.yield %next : i32
      }}
      return %y : tensor<i32>
    }}"""


def test_a_reduction_asserts_of_its_elements_but_not_of_its_running_value():
    assert run(summing("%value"), np.int32([1, 2, 3, 4])) == [10]
    fails("failed: negative", summing("%value"), np.int32([1, 2, -3, 4]))
    fails(r"mlir:7:9: error: unsupported: .* running", summing("%sum"), np.int32([1, 2, 3, 4]))


def test_an_assertion_that_always_holds_costs_nothing(tmp_path):
    text = LOOKUP.replace("%id, %size", "%zero, %size").replace("%id, %zero", "%size, %zero")
    tosac(write_program(tmp_path, text, [])[0], "-o", tmp_path / "bundle")
    manifest = json.loads(tosac("inspect", tmp_path / "bundle", "--json"))
    assert (manifest["launch_count"], manifest["state"]) == (1, [])


def test_an_assertion_about_constants_costs_nothing_unless_it_fails(tmp_path):
    def text(divisor):
        return f"""func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {{
          %zero = arith.constant 0 : i32
          %by = arith.constant dense<[1, {divisor}]> : tensor<2xi32>
          %y = linalg.map ins(%x, %by : tensor<2xi32>, tensor<2xi32>) outs(%x : tensor<2xi32>)
              (%a: i32, %b: i32, %unused: i32) {{
            %holds = arith.cmpi ne, %b, %zero : i32
            cf.assert %holds, "by zero"
            %q = arith.divsi %a, %b : i32
            linalg.yield %q : i32
          }}
          return %y : tensor<2xi32>
        }}"""

    tosac(write_program(tmp_path, text(2), [])[0], "-o", tmp_path / "bundle")
    manifest = json.loads(tosac("inspect", tmp_path / "bundle", "--json"))
    assert (manifest["launch_count"], manifest["state"]) == (1, [])
    fails("by zero", text(0), np.int32([4, 4]))


@pytest.mark.on_source(1, 2, targets=(CUDA, GFX942))
def test_the_host_function_reports_a_failure(target, tmp_path):
    call = Caller(write_program(tmp_path, LOOKUP, [])[0], target, tmp_path)
    judge_host_function(tmp_path / "bundle", target)
    np.testing.assert_array_equal(call([TABLE, np.int64([2])])[0][0], TABLE[2:3])
    with pytest.raises(CallError, match='line 12, column 5 failed: the id is "too big"'):
        call([TABLE, np.int64([2, 7])])
