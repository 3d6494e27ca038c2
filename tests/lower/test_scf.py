"""SCF loops and branches, and the scalars that steer them."""

import numpy as np
import pytest

from tosac_tools.program import run_text

pytestmark = pytest.mark.on_source(1, 2, and_ptx=True)

T = "tensor<5x3xi32>"
X = np.arange(15, dtype=np.int32).reshape(5, 3) - 4


def run(text, *inputs):
    return run_text(text, [np.asarray(value) for value in inputs], "--device", "sim")


@pytest.mark.parametrize("bounds", [(0, 5, 1), (1, 5, 3), (3, 3, 1), (4, 2, 1)])
def test_for_counts_between_run_time_bounds_and_indexes_with_its_counter(bounds):
    text = f"""
    func.func @main(%x: {T}, %from: index, %to: index, %by: index) -> ({T}, i32) {{
      %one = arith.constant 1 : index
      %zero = arith.constant 0 : i32
      %r:2 = scf.for %i = %from to %to step %by iter_args(%v = %x, %odd = %zero) -> ({T}, i32) {{
        %e = tensor.extract %x[%i, %one] : {T}
        %all = tensor.splat %e : {T}
        %next = tosa.add %v, %all : ({T}, {T}) -> {T}
        %two = arith.constant 2 : i32
        %number = arith.index_cast %i : index to i32
        %bit = arith.remsi %number, %two : i32
        %count = arith.addi %odd, %bit : i32
        scf.yield %next, %count : {T}, i32
      }}
      return %r#0, %r#1 : {T}, i32
    }}"""
    values, odd = run(text, X, *map(np.int64, bounds))
    np.testing.assert_array_equal(values, X + sum(X[i, 1] for i in range(*bounds)))
    assert odd == sum(i % 2 for i in range(*bounds))


@pytest.mark.parametrize("limit", [-5, 2, 1000])
def test_while_hands_its_body_and_results_what_the_test_computed(limit):
    text = f"""
    func.func @main(%x: {T}, %limit: i32) -> ({T}, i32) {{
      %two = arith.constant 2 : index
      %r:2 = scf.while (%v = %x) : ({T}) -> ({T}, i32) {{
        %doubled = tosa.add %v, %v : ({T}, {T}) -> {T}
        %e = tensor.extract %doubled[%two, %two] : {T}
        %more = arith.cmpi slt, %e, %limit : i32
        scf.condition(%more) %doubled, %e : {T}, i32
      }} do {{
      ^bb0(%v: {T}, %e: i32):
        %next = tosa.add %v, %x : ({T}, {T}) -> {T}
        scf.yield %next : {T}
      }}
      return %r#0, %r#1 : {T}, i32
    }}"""
    want = 2 * X
    while want[2, 2] < limit:
        want = 2 * (want + X)
    values, last = run(text, X, np.int32(limit))
    np.testing.assert_array_equal(values, want)
    assert last == want[2, 2]


@pytest.mark.parametrize("rounds", [0, 1, 6])
def test_a_branch_inside_a_while_swaps_what_it_carries(rounds):
    text = f"""
    func.func @main(%x: {T}, %y: {T}, %n: i32) -> ({T}, {T}) {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %r:3 = scf.while (%i = %n, %a = %x, %b = %y) : (i32, {T}, {T}) -> (i32, {T}, {T}) {{
        %more = arith.cmpi sle, %one, %i : i32
        scf.condition(%more) %i, %a, %b : i32, {T}, {T}
      }} do {{
      ^bb0(%i: i32, %a: {T}, %b: {T}):
        %bit = arith.andi %i, %one : i32
        %even = arith.cmpi eq, %bit, %zero : i32
        %s:2 = scf.if %even -> ({T}, {T}) {{
          scf.yield %b, %a : {T}, {T}
        }} else {{
          %less = tosa.sub %a, %b : ({T}, {T}) -> {T}
          scf.yield %less, %b : {T}, {T}
        }}
        %j = arith.subi %i, %one : i32
        scf.yield %j, %s#0, %s#1 : i32, {T}, {T}
      }}
      return %r#1, %r#2 : {T}, {T}
    }}"""
    a, b = X, X * X
    for i in range(rounds, 0, -1):
        a, b = (b, a) if i % 2 == 0 else (a - b, b)
    np.testing.assert_array_equal(run(text, X, X * X, np.int32(rounds)), [a, b])
