"""SPIR-V, WGSL, GLSL and HLSL on lavapipe, under Vulkan's validation layer."""

import json

import numpy as np
import pytest

import tosa_operations as op
from tosa_program import Program
from tosac_tools.cases import find_cases
from tosac_tools.program import TosacError, bench, run_files, tosac, write_program
from tosac_tools.targets import GLSL, HLSL, PORTABLE, SPIRV, WGSL
from tosac_tools.tools import case_folders
from tosac_tools.vulkan import lavapipe, validate_modules

CASES = find_cases(*case_folders())
MODELS = [case for case in CASES if case.folder.parent.name == "models"]


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def kernels(bundle):
    return json.loads((bundle / "manifest.json").read_text())["kernels"]


def compiled(folder, text, inputs, *flags):
    model, paths = write_program(folder, text, inputs)
    tosac("compile", model, *flags, "-o", folder / "bundle")
    return folder / "bundle", paths


@pytest.mark.on_source(10, 200, targets=[SPIRV])
@pytest.mark.parametrize("subgroup", [8, 16])
@named(CASES)
def test_case_at_each_subgroup_size(case, subgroup, target, monkeypatch):
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", str(32 * subgroup))
    assert case.mismatch("--device", "vulkan") is None


@pytest.mark.on_source(6, 100, targets=[WGSL, GLSL, HLSL])
@named(MODELS)
def test_model_in_a_shading_language(case, target, tmp_path):
    tosac("compile", case.model, "-o", tmp_path / "bundle")
    for kernel in kernels(tmp_path / "bundle"):
        text, shader = (tmp_path / "bundle" / kernel["file"]).read_text(), kernel["shader"]
        assert f" {shader['entry_point']}(" in text
        assert all(slot["name"] in text for slot in shader["slots"])
    assert case.mismatch("--device", "vulkan") is None


@pytest.mark.on_source(15, 200, targets=[SPIRV, PORTABLE])
@named(CASES)
def test_modules_are_valid_and_agree_with_the_manifest(case, target, tmp_path):
    try:
        tosac("compile", case.model, "-o", tmp_path / "bundle")
    except TosacError as error:
        assert target == PORTABLE and error.unsupported and "f64" in error.message
        return
    validate_modules(tmp_path / "bundle")


@pytest.mark.on_source(1, 1, targets=[SPIRV])
def test_cooperative_matrices(target, tmp_path, monkeypatch):
    for name, value in lavapipe(newer=True).items():
        monkeypatch.setenv(name, value)
    p = Program()
    x = p.random("f16", 2, 70, 40)
    p.expect(op.matmul(x, p.random("f16", 2, 40, 50)))
    p.expect(op.matmul(x, op.transpose(p.random("f16", 2, 33, 40), 0, 2, 1)))
    flags = ["--target", "spirv", "--arch", "vulkan1.3-coop8"]
    p.check(*flags)
    for arch in ("vulkan1.3-coop8", "vulkan1.3-coop16"):
        bundle, _ = compiled(tmp_path, p.text(), [], "--target", "spirv", "--arch", arch)
        assert "OpCooperativeMatrixMulAddKHR" in tosac("disasm", bundle)
        validate_modules(bundle)


ROWS = """func.func @main(%x: tensor<?x?x4xi32>) -> (tensor<?x1x4xi32>, tensor<?x?x4xi32>) {
  %sums = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<?x?x4xi32>) -> tensor<?x1x4xi32>
  %turned = tosa.reverse %x {axis = 0 : i32} : (tensor<?x?x4xi32>) -> tensor<?x?x4xi32>
  return %sums, %turned : tensor<?x1x4xi32>, tensor<?x?x4xi32>
}"""


@pytest.mark.on_source(3, 3, targets=[SPIRV])
@pytest.mark.parametrize(("axes", "threads"), [([], 1), ([1], 96), ([0, 1], 1024)])
def test_specialization_constants(axes, threads, target, tmp_path):
    x = np.random.default_rng(0).integers(-9, 9, (37, 11, 4), dtype=np.int32)
    bundle, inputs = compiled(tmp_path, ROWS, [x], *[f"--specialize=0:{axis}" for axis in axes])
    names = {each["name"] for kernel in kernels(bundle) for each in kernel["shader"]["constants"]}
    assert names == {"workgroup_size", *(f"arg0_dim{axis}" for axis in axes)}
    assert any(kernel["parameters"] for kernel in kernels(bundle)) == (len(axes) < 2)
    flags = ["--device", "vulkan", f"--constant=workgroup_size={threads}"]
    sums, turned = run_files(bundle, inputs, *flags)
    assert np.array_equal(sums, x.sum(1, keepdims=True)) and np.array_equal(turned, x[::-1])
    with pytest.raises(TosacError, match="arg0_dim1"):
        run_files(bundle, inputs, *flags, "--constant=arg0_dim1=12")


@pytest.mark.on_source(2, 2, targets=[SPIRV])
@pytest.mark.parametrize("count", [17 << 20, "?"])
def test_a_tensor_past_the_buffer_range_in_a_grid_past_one_row(count, target, tmp_path):
    text = f"""func.func @main(%x: tensor<{count}xi64>) -> tensor<{count}xi8> {{
      %y = tosa.cast %x : (tensor<{count}xi64>) -> tensor<{count}xi8>
      %z = tosa.reverse %y {{axis = 0 : i32}} : (tensor<{count}xi8>) -> tensor<{count}xi8>
      return %z : tensor<{count}xi8>
    }}"""
    x = np.arange(17 << 20) % 127
    bundle, inputs = compiled(tmp_path, text, [x])
    shader = kernels(bundle)[0]["shader"]
    assert shader["addressed_file"] if count == "?" else shader["slots"][0]["binding"] is None
    assert np.array_equal(run_files(bundle, inputs, "--device", "vulkan")[0], x[::-1])


@pytest.mark.on_source(1, 1, targets=[PORTABLE])
def test_64_bit_integers_as_pairs_of_words(target):
    p = Program()
    edges = [0, 1, -1, 2**31, 2**32 - 1, -(2**32), 2**40 + 2**16 + 1, -(2**61) - 12345]
    x, y = (p.argument("i64", each) for each in np.meshgrid(edges, edges))
    counts = p.argument("i64", np.arange(64).reshape(8, 8))
    p.expect(op.add(x, y), op.sub(x, y), op.extreme("max", x, y), op.extreme("min", x, y))
    p.expect(*[op.apply(name, x, y) for name in ("equal", "greater", "greater_equal")])
    p.expect(*[op.apply(f"logical_{way}_shift", x, counts) for way in ("left", "right")])
    p.expect(op.arithmetic_right_shift(x, counts, False), op.cast(x, "f32"))
    p.expect(
        op.apply(
            "intdiv",
            x,
            p.argument("i64", np.tile([1, -1, 3, -7, 2**33 + 5, 2**31, 9, -(2**40)], (8, 1)).T),
        )
    )
    p.check()


@pytest.mark.on_source(1, 1, targets=[SPIRV])
def test_devices_lists_lavapipe_and_bench_times_it(target, tmp_path):
    assert "llvmpipe" in tosac("devices")
    model, inputs = write_program(tmp_path, ROWS, [np.ones((3, 5, 4), np.int32)])
    assert bench(model, inputs, "--device", "vulkan")["median_ms"] > 0
