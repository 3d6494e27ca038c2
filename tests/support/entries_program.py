"""A program of two entry functions with one weight and one variable, and what they compute."""

import numpy as np

WEIGHT = np.random.default_rng(0).integers(-3, 4, (32, 32)).astype(np.float32)
START = np.arange(32, dtype=np.float32).reshape(1, 1, 32)

# `fill` adds the product's rows to the variable. `step` multiplies it, and drops its signs.
TEXT = """!row = tensor<1x1x32xf32>
!rows = tensor<1x?x32xf32>
!w = tensor<1x32x32xf32>
!z = tensor<1xf32>
tosa.variable @sum = dense<"0xSTART"> : !row
func.func private @weight() -> !w {
  %w = "tosa.const"() <{values = dense<"0xWEIGHT"> : !w}> : () -> !w
  return %w : !w
}
func.func private @positive(%n: tensor<i32>) -> i1 {
  %c0 = arith.constant 0 : i32
  %own = tensor.extract %n[] : tensor<i32>
  %holds = arith.cmpi sgt, %own, %c0 : i32
  return %holds : i1
}
func.func @fill(%x: !rows, %n: tensor<i32>) -> !rows {
  %holds = call @positive(%n) : (tensor<i32>) -> i1
  cf.assert %holds, "fill needs a positive n"
  %z = "tosa.const"() <{values = dense<0.0> : !z}> : () -> !z
  %w = call @weight() : () -> !w
  %y = tosa.matmul %x, %w, %z, %z : (!rows, !w, !z, !z) -> !rows
  %all = tosa.reduce_sum %y {axis = 1 : i32} : (!rows) -> !row
  %old = tosa.variable_read @sum : !row
  %new = tosa.add %old, %all : (!row, !row) -> !row
  tosa.variable_write @sum, %new : !row
  return %y : !rows
}
func.func @step(%n: tensor<i32>) -> (!row, !row) {
  %holds = call @positive(%n) : (tensor<i32>) -> i1
  cf.assert %holds, "step needs a positive n"
  %z = "tosa.const"() <{values = dense<0.0> : !z}> : () -> !z
  %w = call @weight() : () -> !w
  %old = tosa.variable_read @sum : !row
  %y = tosa.matmul %old, %w, %z, %z : (!row, !w, !z, !z) -> !row
  %new = tosa.abs %old : (!row) -> !row
  tosa.variable_write @sum, %new : !row
  return %y, %old : !row, !row
}
""".replace("START", START.tobytes().hex()).replace("WEIGHT", WEIGHT.tobytes().hex())

ONE = np.array(1, np.int32)


def rows(count):
    return np.random.default_rng(count).integers(-3, 4, (1, count, 32)).astype(np.float32)


# In an order in which each call sees what the other entry left.
CALLS = [("step", [ONE]), ("fill", [rows(3), ONE]), ("step", [ONE]), ("fill", [rows(70), ONE])]
CALLS += [("step", [ONE]), ("step", [ONE]), ("fill", [rows(3), ONE]), ("step", [ONE])]


def expected(calls=CALLS):
    """Each call's results. All values are small integers, so they are exact."""
    state, results = START, []
    for entry, inputs in calls:
        if entry == "fill":
            results.append([inputs[0] @ WEIGHT])
            state = state + results[-1][0].sum(axis=1, keepdims=True)
        else:
            results.append([state @ WEIGHT, state])
            state = abs(state)
    return results
