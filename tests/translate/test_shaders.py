"""SPIR-V, WGSL, GLSL and HLSL on lavapipe, under Vulkan's validation layer."""

import json
import re

import numpy as np
import pytest

import tosa_operations as op
from test_attention import attend, heads
from tosa_program import Program
from tosac_tools.cases import find_cases
from tosac_tools.program import TosacError, bench, run_files, run_text, tosac, write_program
from tosac_tools.targets import GLSL, HLSL, PORTABLE, SPIRV, WGSL
from tosac_tools.tools import case_folders, is_full_run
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
    p.expect(op.matmul(p.random("f16", 1, 40, 600), p.random("f16", 1, 600, 40)))
    p.expect(attend(*heads(p, "f16", 1, 40, 50, 32)), within=3e-3)
    # lavapipe takes minutes to compile these two.
    if is_full_run():
        p.results = p.results[-2:]
        p.check_once(flags, dynamic=False)
    for shape in ("8", "16", "16x8x16-32", "16x8x16-8", "8x16x16-16"):
        arch = f"vulkan1.3-coop{shape}"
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


@pytest.mark.on_source(3, 3, targets=[WGSL, GLSL, HLSL])
def test_exact_steps_of_the_math_library_survive_the_languages_compilers(target):
    ty = "tensor<4096xf32>"
    text = f"""func.func @main(%x: {ty}, %y: {ty}) -> ({ty}, {ty}) {{
      %sine = tosa.sin %x : ({ty}) -> {ty}
      %power = tosa.pow %x, %y : ({ty}, {ty}) -> {ty}
      return %sine, %power : {ty}, {ty}
    }}"""
    x, y = np.geomspace(1, 65000, 4096, dtype="f4"), np.linspace(-7, 7, 4096, dtype="f4")
    sine, power = run_text(text, [x, y], "--device", "vulkan")
    np.testing.assert_allclose(sine, np.sin(x.astype("f8")), rtol=0, atol=2e-7)
    np.testing.assert_allclose(power, x.astype("f8") ** y, rtol=3e-7)


@pytest.mark.on_source(2, 2, targets=[SPIRV, PORTABLE])
def test_a_sum_of_products_with_zero_keeps_nan(target):
    text = """func.func @main(%x: tensor<3x2xf32>) -> tensor<3x1xf32> {
      %zero = "tosa.const"() {values = dense<0.0> : tensor<1x1xf32>} : () -> tensor<1x1xf32>
      %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
      %p = tosa.mul %x, %zero, %shift
          : (tensor<3x2xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<3x2xf32>
      %sum = tosa.reduce_sum %p {axis = 1 : i32} : (tensor<3x2xf32>) -> tensor<3x1xf32>
      return %sum : tensor<3x1xf32>
    }"""
    x = np.array([[1, np.nan], [np.inf, 1], [2, 3]], "f4")
    np.testing.assert_equal(run_text(text, [x], "--device", "vulkan")[0], [[np.nan], [np.nan], [0]])


def test_wgsl_never_binds_one_buffer_both_read_only_and_writable(tmp_path):
    model = next(case for case in MODELS if case.name == "argmax_classifier").model
    tosac("compile", model, *WGSL.flags, "-o", tmp_path / "bundle")
    program = json.loads((tmp_path / "bundle/manifest.json").read_text())["program"]
    shared = 0
    for launch in (step["launch"] for step in program):
        kernel, uses = kernels(tmp_path / "bundle")[launch["kernel"]], []
        text = (tmp_path / "bundle" / kernel["file"]).read_text()
        for operand, slot in zip(launch["operands"], kernel["shader"]["slots"], strict=True):
            assert (f"read_write> {slot['name']}:" in text) == slot["is_writable"]
            uses += [slot["is_writable"]] * (operand["buffer"] == "workspace")
        assert len(set(uses)) <= 1
        shared += len(uses) > 1
    assert shared


def test_wgsl_keeps_the_rules_that_browsers_have_and_naga_lacks(tmp_path):
    ty = "tensor<4xf32>"
    relu = f"""func.func @main(%x: {ty}) -> {ty} {{
      %y = tosa.clamp %x {{min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32}} : ({ty}) -> {ty}
      return %y : {ty}
    }}"""
    text = tosac("compile", write_program(tmp_path, relu, [])[0], *WGSL.flags)
    literals = [float(it) for it in re.findall(r"(?<![\w.])(\d[\d.]*)f\b", text)]
    assert max(literals) <= float(np.finfo("f4").max)
    # A barrier may depend on the workgroup's id only if that comes as a parameter.
    variable = re.search(r"var<private> (WorkgroupId\w*):", text)[1]
    assert re.search(rf"fn \w+\({variable}: vec3<u32>\)", text)
