"""Host functions for CUDA, HIP and Metal: compiled with real headers, and run on stand-ins."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from host_program import HOST, Caller, CallError, build_for, compile_model, copier_of
from tosac_tools import ROOT, workloads
from tosac_tools.cases import Case, difference
from tosac_tools.program import run_files, tosac, write_program
from tosac_tools.source_check.compilers import (
    RefusedError,
    clang_as_metal,
    compile_with_real_headers,
)
from tosac_tools.source_check.judge import judge_host_function
from tosac_tools.targets import CUDA, GFX942, GFX1100, HOPPER, METAL

EXAMPLE = ROOT / "examples/host/classify.cpp"
CASES = {
    "static": "models/cnn_bn_pool",
    "bf16": "models/mlp_bf16",
    "dynamic": "models/mlp_dynamic_batch",
    "while": "models/tfl_while_rnn",
    "rotation": "edge/while_that_rotates_its_values",
    "branch": "edge/cond_if_true",
    "for": "edge/scf_for_around_tosa",
}
VARIABLES = """tosa.variable @total = dense<[1.0, 2.0]> : tensor<2xf32>
tosa.variable @last : tensor<2xf32>
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %total = tosa.variable_read @total : tensor<2xf32>
  %last = tosa.variable_read @last : tensor<2xf32>
  %sum = tosa.add %total, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  tosa.variable_write @total, %sum : tensor<2xf32>
  tosa.variable_write @last, %x : tensor<2xf32>
  return %sum, %last : tensor<2xf32>, tensor<2xf32>
}
"""
ADDS_A_CONSTANT = """func.func @NAME(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c = "tosa.const"() <{values = dense<NUMBER> : tensor<4xf32>}> : () -> tensor<4xf32>
  %y = tosa.add %x, %c : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
"""


def on_both(ordinary, full):
    return pytest.mark.on_source(ordinary, full, targets=(CUDA, GFX942, GFX1100))


def with_metal(*others):
    """Metal has a template of its own, and the others share one."""
    return pytest.mark.parametrize("chip", [METAL, *others], ids=str)


def case_of(kind):
    return Case(ROOT / "tests/cases" / CASES[kind])


def assert_results(got, expected, tolerance=1e-4):
    for result, want in zip(got, expected, strict=True):
        assert difference(result, want, tolerance) is None


@pytest.mark.parametrize("chip", [CUDA, GFX942], ids=str)
def test_the_example_and_its_model_compile_with_real_headers(chip, tmp_path):
    bundle = tmp_path / "bundle"
    tosac("compile", ROOT / "examples/mlp.mlir", *chip.flags, "-o", bundle)
    judge_host_function(bundle, chip)
    compile_with_real_headers(EXAMPLE, chip, "-I", bundle)


@pytest.mark.on_source(4, 16, targets=(CUDA, HOPPER, GFX942, METAL))
@pytest.mark.parametrize("kind", ["dynamic", "while", "for", "variables", "much shared memory"])
def test_the_host_function_compiles_with_real_headers(kind, target, tmp_path):
    text = VARIABLES if kind == "variables" else workloads.matmul(4096, 4096, 4096, "f16")
    model = case_of(kind).model if kind in CASES else write_program(tmp_path, text, [])[0]
    tosac("compile", model, *target.flags, "-o", tmp_path / "bundle")
    judge_host_function(tmp_path / "bundle", target)


@pytest.mark.parametrize("chip", [CUDA, GFX942], ids=str)
def test_a_warning_in_host_code_is_noticed(chip, tmp_path):
    (tmp_path / "idle.cpp").write_text("void call(int idle) {}\n")
    with pytest.raises(RefusedError, match="unused parameter"):
        compile_with_real_headers(tmp_path / "idle.cpp", chip)


@on_both(1, 3)
def test_the_example_prints_what_ptx_computes(target, tmp_path):
    model, bundle = ROOT / "examples/mlp.mlir", tmp_path / "bundle"
    unit = compile_model(model, target, bundle)
    program = build_for(target, tmp_path / "classify", "-I", bundle, EXAMPLE, unit)
    printed = subprocess.check_output([program, bundle / "weights.safetensors"], text=True)
    np.save(tmp_path / "x.npy", np.float32([[[1, 0.5, -1, 2], [-0.5, 1.5, 0.25, 0]]]))
    (want,) = run_files(model, [tmp_path / "x.npy"], "--target", "ptx", "--device", "sim")
    assert_results([np.float32(printed.split())], [want.ravel()])


@pytest.mark.on_source(4, 15, targets=(CUDA, GFX942, METAL))
@pytest.mark.parametrize("kind", ["static", "bf16", "rotation", "branch", "for"])
def test_a_case_gives_its_expected_results(kind, target, tmp_path):
    case = case_of(kind)
    (got,) = Caller(case.model, target, tmp_path)([*map(np.load, case.inputs)])
    assert_results(got, map(np.load, case.expected), case.tolerance)


@with_metal(CUDA)
def test_a_while_loop_runs_twice_and_bad_weights_are_refused(chip, tmp_path):
    case = case_of("while")
    call, inputs = Caller(case.model, chip, tmp_path), [*map(np.load, case.inputs)]
    for got in call(inputs, inputs):
        assert_results(got, map(np.load, case.expected), case.tolerance)

    whole = call.weights.read_bytes()
    for damaged in (b"", whole[:20], whole[:-1], whole.replace(b"weight", b"wEight")):
        call.weights.write_bytes(damaged)
        with pytest.raises(CallError, match="the weights were refused"):
            call(inputs)


@with_metal(GFX942)
def test_dynamic_sizes_change_from_call_to_call(chip, tmp_path):
    case = case_of("dynamic")
    (x,), (y,) = map(np.load, case.inputs), map(np.load, case.expected)
    call = Caller(case.model, chip, tmp_path)
    batches = [np.arange(rows) % len(x) for rows in (1, 70, 3)]
    for rows, got in zip(batches, call(*([x[rows]] for rows in batches)), strict=True):
        assert_results(got, [y[rows]], case.tolerance)
    assert call([x[:0]])[0][0].shape == y[:0].shape


@with_metal(GFX1100)
def test_variables_last_from_call_to_call(chip, tmp_path):
    call = Caller(write_program(tmp_path, VARIABLES, [])[0], chip, tmp_path)
    got = call([np.float32([10, 20])], [np.float32([100, 200])])
    np.testing.assert_array_equal(got, [[[11, 22], [0, 0]], [[111, 222], [10, 20]]])


@on_both(1, 2)
def test_two_models_with_kernels_of_one_name_link_into_one_program(target, tmp_path):
    units = []
    for name, number in [("first", "10.0"), ("second", "100.0")]:
        text = ADDS_A_CONSTANT.replace("NAME", name).replace("NUMBER", number)
        units.append(compile_model(write_program(tmp_path, text, [])[0], target, tmp_path / name))
    assert len({unit.read_text().splitlines()[1] for unit in units}) == 1
    program = build_for(target, tmp_path / "both", "-I", tmp_path, HOST / "two_models.cpp", *units)
    printed = subprocess.check_output([program], cwd=tmp_path, text=True)
    assert printed == "9 12 7 14\n99 102 97 104\n"


ODD_BYTES = """func.func @main(%x: tensor<?xi8>, %n: tensor<i32>) -> (tensor<?xi8>, tensor<i32>) {
  %c0 = arith.constant 0 : i32
  %own = tensor.extract %n[] : tensor<i32>
  %holds = arith.cmpi sgt, %own, %c0 : i32
  cf.assert %holds, "n must be positive"
  return %x, %n : tensor<?xi8>, tensor<i32>
}
"""


def test_metal_copies_any_number_of_bytes_and_reports_an_assertion(tmp_path):
    call = Caller(write_program(tmp_path, ODD_BYTES, [])[0], METAL, tmp_path)
    calls = [[np.arange(1, length + 1, dtype=np.int8), np.int32(5)] for length in (1, 4, 71)]
    for (x, _), (y, n) in zip(calls, call(*calls), strict=True):
        assert (y.tolist(), n) == (x.tolist(), 5)
    with pytest.raises(CallError, match="n must be positive"):
        call([np.int8([1]), np.int32(0)])
    clang_as_metal(f"#include <metal_stdlib>\n{copier_of(tmp_path / 'bundle')}")


def test_the_stand_in_has_only_apples_methods():
    """objc2's crates are generated from Apple's headers."""
    command = ["cargo", "metadata", "--format-version=1", "--filter-platform=aarch64-apple-darwin"]
    packages = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    folders = [
        Path(it["manifest_path"]).parent
        for it in packages
        if it["name"] in ("objc2-metal", "objc2-foundation")
    ]
    theirs = "".join(
        file.read_text() for folder in folders for file in folder.glob("src/generated/*.rs")
    )
    header = (HOST / "include/Metal/Metal.h").read_text()
    methods = re.findall(r"^[-+] \(.*?\)(.*?);", header, re.MULTILINE | re.DOTALL)
    selectors = {"".join(re.findall(r"\w+:", it)) or it for it in methods}
    assert len(selectors) > 25
    # A last `_` is an error that objc2 returns.
    assert {it for it in selectors if not re.search(rf"method\({it}_?\)", theirs)} == set()


def test_hoppers_tensor_maps_follow_dynamic_sizes(tmp_path):
    text = workloads.matmul(777, 256, 256, "f16").replace("777", "?")
    call = Caller(write_program(tmp_path, text, [])[0], HOPPER, tmp_path)
    assert "encode_map" in (tmp_path / "bundle/model.cu").read_text()
    rng = np.random.default_rng(0)
    calls = [
        [rng.integers(-2, 3, (1, rows, 256)), rng.integers(-2, 3, (1, 256, 256))]
        for rows in (0, 130, 2100)
    ]
    for (a, b), (got,) in zip(calls, call(*calls), strict=True):
        np.testing.assert_array_equal(got, a @ b)
