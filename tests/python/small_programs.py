"""Programs that the tests of the Python package share."""

import subprocess
import sys
import textwrap


def identity(ty):
    return f"func.func @main(%x: tensor<{ty}>) -> tensor<{ty}> {{ return %x : tensor<{ty}> }}"


def binary(operation, ty):
    return f"""func.func @main(%x: tensor<{ty}>, %y: tensor<{ty}>) -> tensor<{ty}> {{
  %z = tosa.{operation} %x, %y : (tensor<{ty}>, tensor<{ty}>) -> tensor<{ty}>
  return %z : tensor<{ty}>
}}"""


SUBTRACT = binary("sub", "?x?xf32")

# Doubles its second argument as often as its first says. A negative count never ends.
LOOP = """
func.func @main(%count: tensor<i64>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = arith.constant dense<0> : tensor<i64>
  %one = arith.constant dense<1> : tensor<i64>
  %rounds, %y = tosa.while_loop (%i = %zero, %a = %x)
      : (tensor<i64>, tensor<4xf32>) -> (tensor<i64>, tensor<4xf32>) {
    %done = tosa.equal %i, %count : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %more = tosa.logical_not %done : (tensor<i1>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: tensor<i64>, %a: tensor<4xf32>):
    %next = tosa.add %i, %one : (tensor<i64>, tensor<i64>) -> tensor<i64>
    %twice = tosa.add %a, %a : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    tosa.yield %next, %twice : tensor<i64>, tensor<4xf32>
  }
  return %y : tensor<4xf32>
}"""

RUNNING_SUM = """
tosa.variable @sum = dense<0> : tensor<1xi32>
func.func @main(%x: tensor<1xi32>) -> tensor<1xi32> {
  %old = tosa.variable_read @sum : tensor<1xi32>
  %new = tosa.add %old, %x : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  tosa.variable_write @sum, %new : tensor<1xi32>
  return %new : tensor<1xi32>
}"""


def run_python(code, *arguments, **options):
    """What a fresh interpreter prints."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
