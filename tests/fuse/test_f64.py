"""f64 is computed as written, but where f32 gives the same, and in torch-mlir's variance."""

import json
import re

import numpy as np
import pytest

from tosac_tools.program import TosacError, run_files, run_text, tosac, write_program
from tosac_tools.testing import f64_is_refused

F32 = np.float32
TENTH = F32(0.1)
HARD = F32(
    [
        *(0, 1, -3, 1e-45, 1e-30, 3e38, -3e38, 2**24, 1 / 3, np.inf, -np.inf, np.nan),
        *(np.nextafter(TENTH, F32(0)), TENTH, np.nextafter(TENTH, F32(1)), 0.7, -0.1, -0.7),
    ]
)


def elementwise(lines, count, given="f32", result="f32"):
    """Makes %r from %x, whose widening is %w."""
    x, r = (f"tensor<{count}x{element}>" for element in (given, result))
    widen = "extf" if given.startswith("f") else "sitofp"
    return f"""func.func @main(%in: {x}) -> {r} {{
      %empty = tensor.empty() : {r}
      %out = linalg.map ins(%in : {x}) outs(%empty : {r}) (%x: {given}, %unused: {result}) {{
        %w = arith.{widen} %x : {given} to f64
        {lines}
        linalg.yield %r : {result}
      }}
      return %out : {r}
    }}"""


def with_constant(value, operation):
    bits = np.float64(value).view(np.uint64)
    return f"""%c = arith.constant 0x{bits:016X} : f64
        %v = {operation} : f64
        %r = arith.truncf %v : f64 to f32"""


def run(text, *inputs, flags=()):
    with np.errstate(all="ignore"):
        return run_text(text, inputs, "--device", "sim", *flags)


def has_f64(tmp_path, text, *flags):
    model, _ = write_program(tmp_path, text, [])
    return "f64" in tosac(model, "--emit", "gpu", *flags)


def test_a_timestamp_keeps_its_digits():
    lines = """%k = arith.constant 1000.0 : f64
        %q = arith.divf %w, %k : f64
        %r = arith.fptosi %q : f64 to i64"""
    x = np.int64([1_700_000_000_123, 16_777_217_000, -999])
    (got,) = run(elementwise(lines, 3, "i64", "i64"), x)
    np.testing.assert_array_equal(got, [1_700_000_000, 16_777_217, 0])


def test_a_loop_that_needs_f64_ends():
    text = """func.func @main(%a: f32) -> f32 {
      %half = arith.constant 0.5 : f64
      %close = arith.constant 1.0e-12 : f64
      %w = arith.extf %a : f32 to f64
      %root = scf.while (%x = %w) : (f64) -> f64 {
        %square = arith.mulf %x, %x : f64
        %error = arith.subf %square, %w : f64
        %size = math.absf %error : f64
        %more = arith.cmpf ogt, %size, %close : f64
        scf.condition(%more) %x : f64
      } do {
      ^bb0(%x: f64):
        %quotient = arith.divf %w, %x : f64
        %sum = arith.addf %x, %quotient : f64
        %next = arith.mulf %sum, %half : f64
        scf.yield %next : f64
      }
      %r = arith.truncf %root : f64 to f32
      return %r : f32
    }"""
    assert run(text, F32(2)) == [np.sqrt(F32(2))]


@pytest.mark.parametrize(
    ("operation", "function", "constant", "is_narrowed"),
    [
        ("arith.addf", np.add, 0.375, True),
        ("arith.divf", np.divide, 3.0, True),
        ("arith.maximumf", np.maximum, 0.1, True),
        ("arith.minimumf", np.minimum, -1e300, True),
        ("arith.subf", np.subtract, 0.1, False),
        ("arith.mulf", np.multiply, 0.1, False),
        ("arith.mulf", np.multiply, -1.7e308, False),
        ("arith.mulf", np.multiply, 1e-50, False),
    ],
)
def test_one_step_gives_the_bits_of_f64(tmp_path, operation, function, constant, is_narrowed):
    text = elementwise(with_constant(constant, f"{operation} %w, %c"), len(HARD))
    with np.errstate(all="ignore"):
        want = function(HARD.astype(float), constant).astype(F32)
    np.testing.assert_array_equal(run(text, HARD)[0], want)
    assert has_f64(tmp_path, text) != is_narrowed
    assert has_f64(tmp_path, text, "--keep-f64")


@pytest.mark.parametrize("bound", [0.1, 0.7, -0.1, 1e300, 1e-300, -np.inf])
def test_a_comparison_with_a_constant_is_exact_in_f32(tmp_path, bound):
    tests = {"oeq": np.equal, "une": np.not_equal, "ogt": np.greater, "oge": np.greater_equal}
    tests |= {"olt": np.less, "ole": np.less_equal}
    lines = [f"%c = arith.constant 0x{np.float64(bound).view(np.uint64):016X} : f64"]
    lines.append("%s0 = arith.constant 0 : i32")
    for i, name in enumerate(tests):
        lines.append(f"""%t{i} = arith.cmpf {name}, %w, %c : f64
        %b{i} = arith.constant {1 << i} : i32
        %p{i} = arith.select %t{i}, %b{i}, %s0 : i32
        %{f"s{i + 1}" if i < 5 else "r"} = arith.ori %s{i}, %p{i} : i32""")
    text = elementwise("\n".join(lines), len(HARD), result="i32")
    want = sum(test(HARD.astype(float), bound) << i for i, test in enumerate(tests.values()))
    np.testing.assert_array_equal(run(text, HARD)[0], want)
    assert not has_f64(tmp_path, text)


@pytest.mark.parametrize(("bound", "is_narrowed"), [(0.0, True), (0.5, True), (2.0**24, False)])
def test_an_integer_is_compared_in_f32_only_with_a_small_constant(tmp_path, bound, is_narrowed):
    lines = f"%c = arith.constant {bound} : f64\n%r = arith.cmpf ogt, %w, %c : f64"
    x = np.int64([0, 1, -1, 2**24, 2**24 + 1, -(2**62)])
    text = elementwise(lines, len(x), "i64", "i1")
    np.testing.assert_array_equal(run(text, x)[0], x > bound)
    assert has_f64(tmp_path, text) != is_narrowed


def test_a_comparison_with_a_folded_constant_is_as_written():
    ty, wide = "tensor<1xf32>", "tensor<1xf64>"
    text = f"""func.func @main(%x: {ty}) -> tensor<1xi1> {{
      %parts = arith.constant dense<[0.1, 0.0]> : tensor<2xf64>
      %tenth = tosa.reduce_sum %parts {{axis = 0 : i32}} : (tensor<2xf64>) -> {wide}
      %w = arith.extf %x : {ty} to {wide}
      %r = arith.cmpf ogt, %w, %tenth : {wide}
      return %r : tensor<1xi1>
    }}"""
    assert run(text, F32([0.1])) == [True]


def test_a_result_in_f16_is_rounded_once():
    lines = with_constant(65520.0, "arith.subf %c, %w").replace("to f32", "to f16")
    assert run(elementwise(lines, 1, result="f16"), F32([1e-4])) == [65504]


X, WIDE, ROW, WIDE_ROW = (f"tensor<2x{n}xf{bits}>" for n in (8, 1) for bits in (32, 64))


def variance(share=0.125, result="variance"):
    return f"""func.func @main(%x: {X}) -> {ROW} {{
      %shift = "tosa.const"() <{{values = dense<0> : tensor<1xi8>}}> : () -> tensor<1xi8>
      %share = "tosa.const"() <{{values = dense<{share}> : {WIDE_ROW}}}> : () -> {WIDE_ROW}
      %w = tosa.cast %x : ({X}) -> {WIDE}
      %sum = tosa.reduce_sum %w {{axis = 1 : i32}} : ({WIDE}) -> {WIDE_ROW}
      %mean = tosa.mul %sum, %share, %shift : ({WIDE_ROW}, {WIDE_ROW}, tensor<1xi8>) -> {WIDE_ROW}
      %off = tosa.sub %w, %mean : ({WIDE}, {WIDE_ROW}) -> {WIDE}
      %square = tosa.mul %off, %off, %shift : ({WIDE}, {WIDE}, tensor<1xi8>) -> {WIDE}
      %total = tosa.reduce_sum %square {{axis = 1 : i32}} : ({WIDE}) -> {WIDE_ROW}
      %variance = tosa.mul %total, %share, %shift
          : ({WIDE_ROW}, {WIDE_ROW}, tensor<1xi8>) -> {WIDE_ROW}
      %root = tosa.rsqrt %variance : ({WIDE_ROW}) -> {WIDE_ROW}
      %r = tosa.cast %{result} : ({WIDE_ROW}) -> {ROW}
      return %r : {ROW}
    }}"""


def test_only_a_variance_that_ends_in_f32_is_narrowed(tmp_path):
    assert not has_f64(tmp_path, variance())
    x = np.random.default_rng(0).normal(3, 1, (2, 8)).astype(F32)
    np.testing.assert_allclose(run(variance(), x)[0].ravel(), x.astype(float).var(1), rtol=1e-6)
    for other in (variance(share=0.25), variance(result="root"), variance(result="mean")):
        assert has_f64(tmp_path, other)


def test_a_sum_that_cancels_is_exact():
    x = F32([[1e8, 1, -1e8, 1, 0, 0, 0, 1], [3e38, 3e38, -3e38, -3e38, 0, 0, 0, 0]])
    np.testing.assert_array_equal(run(variance(result="sum"), x)[0], [[3], [0]])


def test_a_target_without_f64_names_the_flag(tmp_path):
    text = elementwise(with_constant(0.1, "arith.subf %w, %c"), 2)
    model, _ = write_program(tmp_path, text, [])
    with f64_is_refused():
        tosac(model, "--target", "metal")
    with pytest.raises(TosacError) as refusal:
        tosac(model, "--target", "wgsl")
    (flag,) = re.findall(r"--[\w-]+", refusal.value.message)
    assert "kernel void" in tosac(model, "--target", "metal", flag)
    np.testing.assert_array_equal(run(text, F32([0.1, 1]), flags=[flag])[0], F32([0.1, 1]) - TENTH)


def test_a_target_without_f64_takes_steps_within_the_tolerance_of_f32(tmp_path):
    text = elementwise(with_constant(0.1, "arith.mulf %w, %c"), 2)
    assert not has_f64(tmp_path, text, "--target", "metal")
    with f64_is_refused():
        has_f64(tmp_path, text.replace("mulf", "addf"), "--target", "metal")


def test_constants_are_folded_in_f64_on_any_target(tmp_path):
    wide, ty = "tensor<2xf64>", "tensor<2xf32>"
    text = f"""func.func @main() -> {ty} {{
      %a = arith.constant dense<[1.000000001, 3.000000002]> : {wide}
      %b = tosa.floor %a : ({wide}) -> {wide}
      %d = tosa.sub %a, %b : ({wide}, {wide}) -> {wide}
      %r = tosa.cast %d : ({wide}) -> {ty}
      return %r : {ty}
    }}"""
    np.testing.assert_allclose(run(text)[0], [1e-9, 2e-9], rtol=1e-6)
    assert not has_f64(tmp_path, text, "--target", "metal")


def test_the_flag_narrows_arguments_results_and_variables(tmp_path):
    wide = "tensor<?xf64>"
    text = f"""tosa.variable @start = dense<[0.1, -1.7e308]> : tensor<2xf64>
    func.func @main(%x: {wide}) -> tensor<2xf64> {{
      %start = tosa.variable_read @start : tensor<2xf64>
      %y = tosa.add %x, %start : ({wide}, tensor<2xf64>) -> tensor<2xf64>
      return %y : tensor<2xf64>
    }}"""
    model, files = write_program(tmp_path, text, [F32([1, 2])])
    (got,) = run_files(model, files, "--device", "sim", "--narrow-f64")
    np.testing.assert_array_equal(got, F32([1.1, np.finfo(F32).min]), strict=True)
    tosac(model, "--target", "metal", "--narrow-f64", "-o", tmp_path / "bundle")
    assert "f64" not in json.dumps(json.loads(tosac("inspect", tmp_path / "bundle", "--json")))
